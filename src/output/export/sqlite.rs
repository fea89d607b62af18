//! `<slug>.db`: the tables of a study, a child table for each list in a record, and full-text search.

use std::io;
use std::path::Path;

use rusqlite::types::{Assign, Null};
use rusqlite::{Connection, ToSql, params_from_iter};
use serde_json::Value;

use super::exporter::{Record, items, members};
use crate::analysis::tables::{ColumnType, Listing};
use crate::output::tables::{Cell, PAGES, PageRows, TABLES, Table};

enum Shape {
    /// An object or a list of them, with a column for each of these keys.
    Objects(&'static [&'static str]),
    /// A list of plain values, in a column of this name.
    Values(&'static str),
    /// A map from names to a value or a list of them.
    Pairs([&'static str; 2]),
}

/// Each table has the name of its key in the record.
const CHILDREN: [(&str, Shape); 24] = [
    ("links", Shape::Objects(&["url", "text", "type", "rel"])),
    ("images", Shape::Objects(&["src", "alt", "title", "width", "height"])),
    ("tables", Shape::Objects(&["caption", "headers", "rows"])),
    ("lists", Shape::Objects(&["type", "items"])),
    ("forms", Shape::Objects(&["action", "method", "enctype", "fields"])),
    ("code_blocks", Shape::Objects(&["tag", "language", "content"])),
    ("social_links", Shape::Objects(&["platform", "url"])),
    ("default_creds", Shape::Objects(&["vendor", "panel", "username", "password", "reference"])),
    ("files", Shape::Objects(&["kind", "url", "path"])),
    ("paragraphs", Shape::Values("text")),
    ("structured_data", Shape::Values("json")),
    ("emails", Shape::Values("email")),
    ("phone_numbers", Shape::Values("number")),
    ("third_parties", Shape::Values("domain")),
    ("blocked_popups", Shape::Values("url")),
    ("not_archived", Shape::Values("url")),
    ("steps", Shape::Objects(&["step", "outcome"])),
    ("consent", Shape::Objects(&["banner", "outcome", "reason", "tcf_string"])),
    ("meta", Shape::Pairs(["name", "content"])),
    ("open_graph", Shape::Pairs(["name", "content"])),
    ("twitter_card", Shape::Pairs(["name", "content"])),
    ("headings", Shape::Pairs(["level", "text"])),
    ("media", Shape::Pairs(["kind", "url"])),
    ("targeted_data", Shape::Pairs(["name", "value"])),
];

impl Shape {
    fn columns(&self) -> &[&'static str] {
        match self {
            Self::Objects(columns) => columns,
            Self::Values(column) => std::slice::from_ref(column),
            Self::Pairs(columns) => columns,
        }
    }

    fn rows(&self, value: &Value) -> Vec<Vec<Cell>> {
        match self {
            Self::Objects(keys) => {
                let objects = if value.is_object() { std::slice::from_ref(value) } else { items(value) };
                objects.iter().map(|item| keys.iter().map(|key| cell_of(&item[key])).collect()).collect()
            }
            Self::Values(_) => items(value).iter().map(|item| vec![cell_of(item)]).collect(),
            Self::Pairs(_) => {
                let rows = members(value).flat_map(|(name, value)| {
                    let values = if value.is_array() { items(value) } else { std::slice::from_ref(value) };
                    values.iter().map(|value| vec![Cell::Text(name.clone()), cell_of(value)])
                });
                rows.collect()
            }
        }
    }
}

fn cell_of(value: &Value) -> Cell {
    match value {
        Value::Null => Cell::Null,
        Value::String(text) => Cell::Text(text.clone()),
        other => other.as_i64().map_or_else(|| Cell::Text(other.to_string()), Cell::Integer),
    }
}

impl ToSql for Cell {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => Null.to_sql(place),
            Self::Text(text) => text.to_sql(place),
            Self::Integer(number) => number.to_sql(place),
            Self::Boolean(flag) => flag.to_sql(place),
            Self::Time(time) => time.to_string().to_sql(place),
        }
    }
}

fn definition_of(table: &Table) -> String {
    let columns = table.columns.iter().map(|column| {
        let kind = match (table.name, column.name, column.kind) {
            (PAGES, "id", _) => "INTEGER PRIMARY KEY",
            (_, "page_id", _) => "INTEGER NOT NULL REFERENCES pages (id)",
            (.., ColumnType::Integer) => "INTEGER",
            (.., ColumnType::Boolean) => "BOOLEAN",
            (.., ColumnType::Text | ColumnType::Time) => "TEXT",
        };
        format!("\"{}\" {kind}", column.name)
    });
    format!("CREATE TABLE {} ({});", table.name, Vec::from_iter(columns).join(", "))
}

pub struct Sqlite(Connection);

impl Sqlite {
    pub fn new(path: &Path) -> io::Result<Self> {
        // The file is a draft until it is whole, so it needs no journal of its own.
        let mut schema = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;".to_owned();
        schema.extend(TABLES.iter().map(definition_of));
        schema +=
            "CREATE VIRTUAL TABLE pages_fts USING fts5(title, markdown, content = 'pages', content_rowid = 'id');";
        for (table, shape) in &CHILDREN {
            let columns = shape.columns().join("\", \"");
            schema += &format!("CREATE TABLE {table} (page_id INTEGER NOT NULL REFERENCES pages (id), \"{columns}\");");
        }
        let connection = Connection::open(path).map_err(io::Error::other)?;
        connection.execute_batch(&schema).map_err(io::Error::other)?;
        connection.set_prepared_statement_cache_capacity(CHILDREN.len() + TABLES.len());
        Ok(Self(connection))
    }

    fn insert(&self, table: &str, rows: &[Vec<Cell>]) -> io::Result<()> {
        let Some(width) = rows.first().map(Vec::len) else { return Ok(()) };
        let sql = format!("INSERT INTO {table} VALUES (?{})", ", ?".repeat(width - 1));
        let mut statement = self.0.prepare_cached(&sql).map_err(io::Error::other)?;
        rows.iter().try_for_each(|row| statement.execute(params_from_iter(row)).map(drop)).map_err(io::Error::other)
    }

    pub fn add(&self, id: i64, record: &Record, rows: &PageRows) -> io::Result<()> {
        TABLES.iter().zip(rows).try_for_each(|(table, rows)| self.insert(table.name, rows))?;
        CHILDREN.iter().try_for_each(|(table, shape)| {
            let mut rows = shape.rows(&record.value()[table]);
            rows.iter_mut().for_each(|row| row.insert(0, Cell::Integer(id)));
            self.insert(table, &rows)
        })
    }

    pub fn finish(self) -> io::Result<()> {
        let by_page = CHILDREN.iter().map(|(table, _)| *table).chain(Listing::ALL.map(Listing::name));
        let mut indexes =
            String::from_iter(by_page.map(|table| format!("CREATE INDEX {table}_by_page ON {table} (page_id);")));
        indexes += "CREATE INDEX pages_by_url ON pages (url); CREATE INDEX pages_by_status ON pages (status);
            CREATE INDEX links_by_url ON links (url); CREATE INDEX third_parties_by_domain ON third_parties (domain);
            CREATE UNIQUE INDEX sources_by_hash ON sources (hash);
            INSERT INTO pages_fts (pages_fts) VALUES ('rebuild'); COMMIT;";
        self.0.execute_batch(&indexes).map_err(io::Error::other)
    }
}
