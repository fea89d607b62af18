//! The offline pages that we show to people: a scan's report, and a graph's viewer.

pub(super) mod html;
mod offline;
mod view;

pub use view::{Detail, write_view};
