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

/// A form that the rows of any listing can be given.
pub trait Form {
    type Row;
    fn rows(&self, listing: Listing, rows: Vec<impl Serialize>) -> Vec<Self::Row>;
}

struct Json;

impl Form for Json {
    type Row = Value;

    fn rows(&self, _: Listing, rows: Vec<impl Serialize>) -> Vec<Value> {
        as_json(rows)
    }
}

impl Analysis<'_> {
    pub fn list<const N: usize>(&self, listings: [Listing; N], filter: &Filter) -> [Vec<Value>; N] {
        self.list_as(&Json, listings, filter)
    }

    /// The rows of each listing. What several of them need is made once.
    pub fn list_as<F: Form, const N: usize>(
        &self,
        form: &F,
        listings: [Listing; N],
        filter: &Filter,
    ) -> [Vec<F::Row>; N] {
        let accesses = LazyCell::new(|| self.accesses());
        let sent = LazyCell::new(|| self.all_sent());
        let jar = LazyCell::new(|| self.jar(&accesses));
        let flows = LazyCell::new(|| self.flows(&accesses, &sent, None));
        listings.map(|listing| match listing {
            Listing::Requests => form.rows(listing, self.request_rows(filter)),
            Listing::Scripts => form.rows(listing, self.script_rows(filter, false)),
            Listing::Storage => form.rows(listing, self.storage_rows(filter, &accesses)),
            Listing::Cookies => form.rows(listing, self.cookie_rows(filter, &jar)),
            Listing::Calls => form.rows(listing, self.call_rows(filter)),
            Listing::Frames => form.rows(listing, self.frame_rows(filter)),
            Listing::Flows => form.rows(listing, self.flow_rows(filter, &flows)),
            Listing::Findings => form.rows(listing, self.findings(&jar, &sent, &flows)),
        })
    }
}
