//! Archives the bodies of a visit: as HAR, and as WARC with its index.

mod bodies;
mod files;
mod har;
mod index;
mod lookup;
mod payloads;
mod wanted;
mod warc;

pub use bodies::missing_bodies;
pub use files::WarcFiles;
pub use har::write_har;
pub use index::write_index;
pub use payloads::Payloads;
pub use wanted::{Wanted, named_by, wanted_for};
pub use warc::write_warc;
