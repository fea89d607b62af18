//! The offline site that we show to people: a scan's report, and a viewer for each graph.

mod actions;
mod details;
pub(super) mod html;
mod offline;
mod overview;
mod view;

pub use view::{View, write_into_scan};
