//! The recorder: the script that runs in every page and worker, and the events that it sends.

mod assemble;
mod batch;
mod rewritable;
mod schema;

pub use assemble::{Message, Recorder, RecorderOptions, code_lines};
pub use batch::{Batch, count_fields};
pub use rewritable::{Rewritable, Slots};
pub use schema::*;
