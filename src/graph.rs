//! The PageGraph: one model that the builder fills, the writer and reader carry, and queries walk.

mod build;
mod format;
mod model;
mod replay;
mod splice;
mod validate;
mod vocabulary;

pub use build::{Built, build};
pub use format::*;
pub use model::{Data, Description, Edge, Item, Node, PageGraph, Value};
pub use petgraph::graph::{EdgeIndex, NodeIndex};
pub use replay::{Replay, is_void};
pub use splice::Splice;
pub use validate::{Fault, find_cycle, validate};
pub use vocabulary::{EdgeType, Key, NodeType};
