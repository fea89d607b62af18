//! The typed tables of a study. One pass over a scan's graphs makes their rows, for SQLite and Parquet alike.

mod cells;
mod parquet;

use std::collections::HashSet;
use std::sync::LazyLock;

pub use cells::Cell;
use cells::Shape;
use parking_lot::Mutex;
pub use parquet::ParquetFiles;
use serde::Serialize;
use serde_json::{Value, json};

use super::export::exporter::Record;
use crate::analysis::tables::{Column, Filter, Form, Listing};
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

/// One page's rows, for each of [`TABLES`].
pub type PageRows = Vec<Vec<Vec<Cell>>>;

/// A listing's rows as cells, each after those of [`KEY_COLUMNS`].
struct AfterKeys([Cell; 3]);

impl Form for AfterKeys {
    type Row = Vec<Cell>;

    fn rows(&self, listing: Listing, rows: Vec<impl Serialize>) -> Vec<Vec<Cell>> {
        let columns = &TABLES[2 + listing as usize].columns;
        let shape = Shape::new(columns.iter().enumerate().skip(self.0.len()));
        let cells_of = |row| {
            let mut cells = vec![Cell::Null; columns.len()];
            cells[..self.0.len()].clone_from_slice(&self.0);
            shape.fill(&mut cells, &row);
            cells
        };
        rows.into_iter().map(cells_of).collect()
    }
}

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
        let is_whole = graphs.len() == entry.graphs.len() && graphs.iter().all(|(_, graph)| !graph.is_partial());
        let added = Value::from_iter(record.added().map(|(key, value)| (key.clone(), value.clone())));
        let own = json!({ "id": id, "extra": added, "list_rank": self.ranks.of(&entry.task), "whole": is_whole && !graphs.is_empty() });
        let page = TABLES[0].columns.iter().map(|column| {
            Cell::new(own.get(column.name).unwrap_or_else(|| column.value_in(record.value())).clone(), column.kind)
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
            let listings =
                Analysis::knowing(graph, self.knowledge).list_as(&AfterKeys(keys), Listing::ALL, &Filter::default());
            rows[2..].iter_mut().zip(listings).for_each(|(rows, listed)| rows.extend(listed));
        }
        rows
    }
}
