//! Answers questions from a graph, ours or Brave's. Each answer is a list of JSON rows.

mod analysis;
mod blocking;
mod cause;
mod classic;
mod cookies;
mod export;
mod fingerprinting;
mod leaks;
mod listings;
mod navigation;
mod stored;
mod summary;
mod view;
mod why;

pub use analysis::Analysis;
pub use blocking::FilterLists;
pub use cause::Link;
pub use classic::to_classic;
pub use export::{write_dot, write_json};
pub use fingerprinting::technique_of;
pub use listings::{Filter, Row};
pub use summary::{PartySummary, merge_summaries};
pub use view::{Detail, write_view};
pub use why::{Explanation, Subject};
