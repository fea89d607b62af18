//! The queries that list things, as a table, JSON or CSV.

use std::io;

use clap::Args;
use serde_json::Value;

use super::exit::{Exit, Usage};
use super::output::{self, Stdout};
use super::source::{Source, say_if_none};
use crate::analysis::tables::{Column, Filter, Listing, as_json};
use crate::analysis::{Analysis, Knowledge, ListFiles};
use crate::output::export::csv_cell;

#[derive(Args)]
pub struct ListingArgs {
    #[command(flatten)]
    pub source: Source,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    lists: ListFiles,
}

/// Each column's heading, and where in a row its value is.
fn columns_for_people(listing: Listing) -> Vec<(&'static str, &'static str)> {
    let (id, time, party, url) = (("ID", "/id"), ("MS", "/time"), ("PARTY", "/party"), ("URL", "/url"));
    let own = match listing {
        Listing::Requests => vec![
            time,
            ("TYPE", "/type"),
            ("STATUS", "/status"),
            ("BYTES", "/size"),
            url,
            ("REDIRECTED TO", "/redirected_to"),
        ],
        Listing::Scripts => vec![id, time, party, ("BYTES", "/size"), ("SCRIPT", "/name")],
        Listing::Storage => vec![time, ("AREA", "/area"), ("ACTION", "/action"), ("KEY", "/key"), ("VALUE", "/value")],
        Listing::Calls => vec![time, ("API", "/api"), ("ARGUMENTS", "/args"), ("RESULT", "/result")],
        Listing::Frames => vec![id, ("PARENT", "/parent"), time, party, url],
        Listing::Cookies => vec![
            ("NAME", "/name"),
            ("DOMAIN", "/domain"),
            ("EXPIRES", "/expires"),
            ("PURPOSE", "/purpose"),
            ("KEPT", "/kept"),
            ("REFUSED FOR", "/blocked_reason"),
            party,
        ],
        Listing::Flows | Listing::Findings => vec![
            ("FROM", "/from"),
            ("KEY", "/key"),
            ("TO", "/party"),
            ("IN", "/where"),
            ("AS", "/encoding"),
            ("TOKEN", "/token"),
            ("SENT BY", "/sent_by/name"),
        ],
    };
    let last =
        [("BY", "/wanted_by/name"), ("THROUGH", "/through"), ("BLOCKED", "/blocked"), ("BECAUSE OF", "/blocked_by")];
    own.into_iter().chain(last).collect()
}

/// Third parties come first. A column that no row has a value for is left out.
fn write_for_people(listing: Listing, rows: &[Value], out: &mut Stdout) -> io::Result<()> {
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| row["third_party"] != true);
    for row in rows.iter_mut().filter(|row| row["actor"] != row["wanted_by"]) {
        row["through"] = row["actor"]["name"].clone();
    }
    let mut columns = columns_for_people(listing);
    columns.retain(|(_, at)| rows.iter().any(|row| row.pointer(at).is_some_and(|value| !value.is_null())));
    columns.extend(rows.iter().any(|row| row["phase"] != "before consent").then_some(("PHASE", "/phase")));
    output::write_table(&columns, &rows, out)
}

fn write_csv(listing: Listing, rows: impl Iterator<Item = Value>, out: &mut Stdout) -> io::Result<()> {
    let columns: Vec<_> = Column::list("page").chain(listing.columns()).collect();
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        Value::String(text) => csv_cell(text),
        nested => csv_cell(&nested.to_string()),
    };
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut out = csv::Writer::from_writer(out);
    out.write_record(columns.iter().map(|column| column.name)).map_err(as_io)?;
    for row in rows {
        out.write_record(columns.iter().map(|column| cell(column.value_in(&row)))).map_err(as_io)?;
    }
    out.flush()
}

impl ListingArgs {
    pub fn run(&self, listing: Listing, with_source: bool) -> anyhow::Result<Exit> {
        let knowledge = Knowledge::read(&self.lists).map_err(Usage)?;
        let ask = |page: &Analysis| match with_source {
            true => as_json(page.script_rows(&self.filter, true)),
            false => page.list([listing], &self.filter).into_iter().flatten().collect(),
        };
        Ok(say_if_none(match self.csv {
            true => self.source.stream(&knowledge, ask, |pages, _, out| write_csv(listing, pages.flatten(), out))?,
            false => self.source.answer(&knowledge, ask, |rows, out| write_for_people(listing, rows, out))?,
        }))
    }
}
