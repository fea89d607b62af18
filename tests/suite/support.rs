mod archive;
mod graph;
mod programs;
mod run;
mod site;
mod window;

pub use archive::*;
pub use graph::*;
pub use programs::*;
pub use run::*;
pub use site::*;
pub use window::*;
