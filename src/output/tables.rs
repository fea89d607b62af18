//! The typed tables of a study. One pass over a scan's graphs makes their rows, for SQLite and Parquet alike.

mod parquet;

use std::collections::HashSet;
use std::sync::LazyLock;

use parking_lot::Mutex;
pub use parquet::ParquetFiles;
use serde_json::{Value, json};

use super::export::exporter::Record;
use crate::analysis::tables::{Column, ColumnType, Filter, Listing};
use crate::analysis::{Analysis, Knowledge};
use crate::capture::body_hash;
use crate::graph::{Key, NodeType, PageGraph};
use crate::scan::{Entry, Ranks};

pub const PAGES: &str = "pages";
/// Its rank is not called `rank`, which a join with the full-text index already has.
const PAGE_COLUMNS: &str = "id:integer url final_url status http_status:integer error depth:integer scraped_at title \
    word_count:integer markdown screenshot html graph=graph.path extra list_rank:integer consent=consent.outcome whole:boolean \
    language author published_at";
/// Before each listing's own. With `id`, they name one node or edge in one file.
const KEY_COLUMNS: &str = "page_id:integer page graph";

pub struct Table {
    pub name: &'static str,
    pub columns: Vec<Column>,
}

/// `pages`, `sources`, and then the listings.
pub static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let own = [(PAGES, PAGE_COLUMNS), ("sources", "hash source")];
    let own = own.map(|(name, columns)| Table { name, columns: Column::list(columns).collect() });
    let table = |listing: Listing| Table {
        name: listing.name(),
        columns: Column::list(KEY_COLUMNS).chain(listing.columns()).collect(),
    };
    own.into_iter().chain(Listing::ALL.map(table)).collect()
});

#[derive(Clone, Debug)]
pub enum Cell {
    Null,
    Text(String),
    Integer(i64),
    Boolean(bool),
    Time(jiff::Timestamp),
}

impl Cell {
    /// A pipeline can have put anything in a record. What does not fit its column is null.
    fn new(value: &Value, kind: ColumnType) -> Self {
        let cell = match (kind, value) {
            (_, Value::Null) => None,
            (ColumnType::Text, Value::String(text)) => Some(Self::Text(text.clone())),
            (ColumnType::Text, other) => Some(Self::Text(other.to_string())),
            (ColumnType::Integer, _) => value.as_i64().map(Self::Integer),
            (ColumnType::Boolean, _) => value.as_bool().map(Self::Boolean),
            (ColumnType::Time, _) => value.as_str().and_then(|time| time.parse().ok()).map(Self::Time),
        };
        cell.unwrap_or(Self::Null)
    }
}

/// One page's rows, for each of [`TABLES`].
pub type PageRows = Vec<Vec<Vec<Cell>>>;

pub struct RowMaker<'a> {
    ranks: &'a Ranks,
    knowledge: &'a Knowledge,
    /// The hashes of the scripts whose source has a row already.
    sources: Mutex<HashSet<String>>,
}

impl<'a> RowMaker<'a> {
    pub fn new(ranks: &'a Ranks, knowledge: &'a Knowledge) -> Self {
        Self { ranks, knowledge, sources: Mutex::default() }
    }

    /// `graphs` has those of the entry's that could be read, each with its path.
    pub fn rows_of(&self, id: i64, entry: &Entry, record: &Record, graphs: &[(&str, PageGraph)]) -> PageRows {
        let cells = |row: &Value, columns: &[Column]| -> Vec<_> {
            columns.iter().map(|column| Cell::new(column.value_in(row), column.kind)).collect()
        };
        let is_whole = graphs.len() == entry.graphs.len() && graphs.iter().all(|(_, graph)| !graph.is_partial());
        let added = Value::from_iter(record.added().map(|(key, value)| (key.clone(), value.clone())));
        let own = json!({ "id": id, "extra": added, "list_rank": self.ranks.of(&entry.task), "whole": is_whole && !graphs.is_empty() });
        let page = TABLES[0].columns.iter().map(|column| {
            Cell::new(own.get(column.name).unwrap_or_else(|| column.value_in(record.value())), column.kind)
        });
        let mut rows: PageRows = vec![Vec::new(); TABLES.len()];
        rows[0].push(page.collect());
        for (path, graph) in graphs {
            for source in graph.nodes_of(NodeType::Script).map(|script| graph.graph[script].text(Key::Source)) {
                let hash = body_hash(source.as_bytes());
                if self.sources.lock().insert(hash.clone()) {
                    rows[1].push(vec![Cell::Text(hash), Cell::Text(source.into())]);
                }
            }
            let keys = [Cell::Integer(id), Cell::Text(record.text("url")), Cell::Text((*path).into())];
            let listings = Analysis::knowing(graph, self.knowledge).list(Listing::ALL, &Filter::default());
            for ((listed, table), rows) in listings.iter().zip(&TABLES[2..]).zip(&mut rows[2..]) {
                rows.extend(
                    listed
                        .iter()
                        .map(|row| keys.iter().cloned().chain(cells(row, &table.columns[keys.len()..])).collect()),
                );
            }
        }
        rows
    }
}
