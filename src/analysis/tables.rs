//! The queries that list things: requests, scripts, storage accesses, calls and frames.

mod filter;
mod listings;
mod rows;

pub use filter::Filter;
pub use rows::*;
