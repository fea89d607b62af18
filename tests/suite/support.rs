mod archive;
mod graph;
mod programs;
mod run;
mod site;

pub use archive::*;
pub use graph::*;
pub use programs::*;
pub use run::*;
pub use site::*;
