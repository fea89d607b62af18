//! The forms that a graph is written in. Only GraphML is read back.

mod classic;
mod dot;
mod json;
mod read_graphml;
mod write_graphml;

pub use classic::to_classic;
pub use dot::write_dot;
pub use json::write_json;
pub use read_graphml::{ReadError, read, read_file};
pub use write_graphml::{Compression, write, write_compressed};
