//! The queries that list things, and the columns that each has as a table.

mod columns;
mod filter;
mod listings;
mod rows;

use std::cell::LazyCell;

pub use columns::{Column, ColumnType};
pub use filter::Filter;
pub use rows::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::Analysis;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listing {
    Requests,
    Scripts,
    Storage,
    Cookies,
    Calls,
    Frames,
    Flows,
    Findings,
}

pub fn as_json(rows: Vec<impl Serialize>) -> Vec<Value> {
    rows.iter().map(|row| json!(row)).collect()
}

impl Analysis<'_> {
    /// The rows of each listing. What several of them need is made once.
    pub fn list<const N: usize>(&self, listings: [Listing; N], filter: &Filter) -> [Vec<Value>; N] {
        let accesses = LazyCell::new(|| self.accesses());
        let sent = LazyCell::new(|| self.all_sent());
        let jar = LazyCell::new(|| self.jar(&accesses));
        let flows = LazyCell::new(|| self.flows(&accesses, &sent, None));
        listings.map(|listing| match listing {
            Listing::Requests => as_json(self.request_rows(filter)),
            Listing::Scripts => as_json(self.script_rows(filter, false)),
            Listing::Storage => as_json(self.storage_rows(filter, &accesses)),
            Listing::Cookies => as_json(self.cookie_rows(filter, &jar)),
            Listing::Calls => as_json(self.call_rows(filter)),
            Listing::Frames => as_json(self.frame_rows(filter)),
            Listing::Flows => as_json(self.flow_rows(filter, &flows)),
            Listing::Findings => as_json(self.findings(&jar, &sent, &flows)),
        })
    }
}
