//! Answers questions from a graph, ours or Brave's.

mod adverts;
mod blocking;
mod cause;
mod cookie_line;
pub mod diff;
mod digest;
mod findings;
mod fingerprinting;
mod flows;
mod go_betweens;
mod jar;
mod joined;
mod knowledge;
mod navigation;
mod parties;
pub mod policy;
mod session_replay;
mod stable;
mod stored;
mod summary;
pub mod tables;
mod techniques;
mod walk;
mod why;

pub use adverts::advert_texts;
pub use digest::Digest;
pub use findings::RULES;
pub use joined::{Analysis, Link};
pub use knowledge::{Knowledge, ListFiles};
pub use summary::{PartySummary, changes_dom, merge_summaries};
pub use techniques::technique_of;
pub use walk::{graph_paths, load, walk};
pub use why::{Cause, Explanation, Subject};
