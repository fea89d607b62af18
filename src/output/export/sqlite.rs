//! `<slug>.db`: a `pages` table, a child table for each list in a record, and full-text search.

use std::io;
use std::path::Path;

use rusqlite::types::Value as Sql;
use rusqlite::{Connection, params_from_iter};
use serde_json::Value;

use super::exporter::{Exporter, Record, items, members};

const PAGE_COLUMNS: [&str; 13] = [
    "/url",
    "/final_url",
    "/status",
    "/http_status",
    "/error",
    "/depth",
    "/scraped_at",
    "/title",
    "/word_count",
    "/markdown",
    "/screenshot",
    "/html",
    "/graph/path",
];

enum Shape {
    /// An object or a list of them, with a column for each of these keys.
    Objects(&'static [&'static str]),
    /// A list of plain values, in a column of this name.
    Values(&'static str),
    /// A map from names to a value or a list of them.
    Pairs([&'static str; 2]),
}

/// Each table has the name of its key in the record.
const CHILDREN: [(&str, Shape); 23] = [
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

    fn rows(&self, value: &Value) -> Vec<Vec<Sql>> {
        match self {
            Self::Objects(keys) => {
                let objects = if value.is_object() { std::slice::from_ref(value) } else { items(value) };
                objects.iter().map(|item| keys.iter().map(|key| to_sql(&item[key])).collect()).collect()
            }
            Self::Values(_) => items(value).iter().map(|item| vec![to_sql(item)]).collect(),
            Self::Pairs(_) => {
                let rows = members(value).flat_map(|(name, value)| {
                    let values = if value.is_array() { items(value) } else { std::slice::from_ref(value) };
                    values.iter().map(|value| vec![Sql::Text(name.clone()), to_sql(value)])
                });
                rows.collect()
            }
        }
    }
}

fn to_sql(value: &Value) -> Sql {
    match value {
        Value::Null => Sql::Null,
        Value::String(text) => Sql::Text(text.clone()),
        other => other.as_i64().map_or_else(|| Sql::Text(other.to_string()), Sql::Integer),
    }
}

struct Sqlite(Connection);

pub fn start(path: &Path) -> io::Result<Box<dyn Exporter>> {
    // The file is a draft until it is whole, so it needs no journal of its own.
    let mut schema =
        format!("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;\n{}", include_str!("schema.sql"));
    for (table, shape) in &CHILDREN {
        schema += &format!(
            "CREATE TABLE {table} (page_id INTEGER NOT NULL REFERENCES pages (id), \"{}\");",
            shape.columns().join("\", \"")
        );
        schema += &format!("CREATE INDEX {table}_by_page ON {table} (page_id);");
    }
    let connection = Connection::open(path)
        .and_then(|connection| connection.execute_batch(&schema).map(|()| connection))
        .map_err(io::Error::other)?;
    connection.set_prepared_statement_cache_capacity(CHILDREN.len() + 1);
    Ok(Box::new(Sqlite(connection)))
}

impl Sqlite {
    fn insert(&self, table: &str, first: Sql, rows: Vec<Vec<Sql>>) -> rusqlite::Result<()> {
        let Some(width) = rows.first().map(Vec::len) else { return Ok(()) };
        let mut statement = self.0.prepare_cached(&format!("INSERT INTO {table} VALUES (?{})", ", ?".repeat(width)))?;
        rows.iter().try_for_each(|row| statement.execute(params_from_iter([&first].into_iter().chain(row))).map(drop))
    }
}

impl Exporter for Sqlite {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        let added = Value::from_iter(record.added().map(|(key, value)| (key.clone(), value.clone())));
        let page =
            PAGE_COLUMNS.iter().map(|at| record.value().pointer(at).map_or(Sql::Null, to_sql)).chain([to_sql(&added)]);
        self.insert("pages", Sql::Null, vec![page.collect()]).map_err(io::Error::other)?;
        let id = self.0.last_insert_rowid();
        CHILDREN
            .iter()
            .try_for_each(|(table, shape)| self.insert(table, id.into(), shape.rows(&record.value()[table])))
            .map_err(io::Error::other)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        let indexes = "CREATE INDEX pages_by_url ON pages (url); CREATE INDEX pages_by_status ON pages (status);
            CREATE INDEX links_by_url ON links (url); CREATE INDEX third_parties_by_domain ON third_parties (domain);
            INSERT INTO pages_fts (pages_fts) VALUES ('rebuild'); COMMIT;";
        self.0.execute_batch(indexes).map_err(io::Error::other)
    }
}
