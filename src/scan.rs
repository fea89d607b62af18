//! A scan on disk. This module alone knows the layout, which `docs/scans.md` describes.

mod counts;
mod damage;
mod journal;
mod layout;
mod loading;
mod meta;
mod names;
mod seeds;
mod tally;

pub use counts::{Counts, PageCounts};
pub use journal::{ArchivePart, Entry, Journal, Outcome};
pub use layout::{ARCHIVE_INDEX, Scan, ScanError};
pub use loading::Loading;
pub use meta::{Meta, Target, names_secrets};
pub use names::{Folder, file_name, slug, view_of};
pub use seeds::Ranks;
pub use tally::Tally;
