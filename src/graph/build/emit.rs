//! The third stage: puts the answers in order and draws them. It decides nothing.

mod calls;
mod dom;
mod output;
mod page;
mod quirks;
mod reachability;
mod requests;
mod schedule;

pub use page::{Drawing, emit};
