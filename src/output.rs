//! All that a crawl writes besides graphs: the scan in progress, archives, exports, and pages for people.

pub mod archive;
pub mod export;
pub mod findings;
pub mod report;
mod storage;
pub mod tables;

pub use storage::{Storage, recount};
