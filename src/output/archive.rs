//! Archives the bodies of a visit: as HAR, and as WARC with its index.

mod bodies;
mod files;
mod har;
mod index;
mod warc;

pub use bodies::count_missing_bodies;
pub use files::WarcFiles;
pub use har::write_har;
pub use index::write_index;
pub use warc::{Payloads, write_warc};
