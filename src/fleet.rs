//! One crawl over many machines: Redis holds the work, and a folder or a bucket holds the results.

mod collect;
mod frontier;
mod job;
mod redis;
mod store;
mod tables;

pub use collect::collect;
pub use frontier::QueueFrontier;
pub use job::{Job, QueueError};
pub use redis::{Queue, Status};
pub use store::Store;
pub use tables::write_tables;
