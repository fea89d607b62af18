//! Answers questions from a graph, ours or Brave's.

mod blocking;
mod cause;
mod cookies;
pub mod diff;
mod fingerprinting;
mod joined;
mod leaks;
mod navigation;
mod parties;
mod stored;
mod summary;
pub mod tables;
mod walk;
mod why;

pub use fingerprinting::technique_of;
pub use joined::{Analysis, Link};
pub use summary::{PartySummary, changes_dom, merge_summaries};
pub use walk::{graph_paths, load, walk};
pub use why::{Explanation, Subject};
