//! What each format implements, and the record as it meets it.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, BufWriter};

use serde_json::Value;
use serde_json::value::RawValue;

use crate::analysis::Digest;
use crate::scan::Entry;

pub trait Exporter {
    fn write(&mut self, record: &Record) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// A record as the pipeline left it, so any key may be missing, added or of another type.
pub struct Record<'a> {
    pub json: &'a str,
    value: OnceCell<Value>,
    digests: &'a [Box<RawValue>],
}

/// The keys that every record starts with. Any other was added by a pipeline.
const STANDARD_KEYS: [&str; 40] = [
    "url",
    "final_url",
    "http_status",
    "depth",
    "scraped_at",
    "status",
    "error",
    "title",
    "language",
    "author",
    "published_at",
    "word_count",
    "markdown",
    "meta",
    "open_graph",
    "twitter_card",
    "structured_data",
    "headings",
    "paragraphs",
    "links",
    "images",
    "tables",
    "lists",
    "forms",
    "media",
    "code_blocks",
    "emails",
    "phone_numbers",
    "social_links",
    "default_creds",
    "targeted_data",
    "screenshot",
    "html",
    "graph",
    "third_parties",
    "blocked_popups",
    "consent",
    "steps",
    "not_archived",
    "files",
];

impl<'a> Record<'a> {
    /// None for a record that has not passed the pipeline, which may be there to take something out.
    pub fn of(entry: &'a Entry) -> Option<Self> {
        let json = entry.record.as_ref().filter(|_| !entry.awaits_pipeline)?.get();
        Some(Self { json, value: OnceCell::new(), digests: &entry.digests })
    }

    pub fn digests(&self) -> Vec<Digest> {
        self.digests.iter().filter_map(|json| serde_json::from_str(json.get()).ok()).collect()
    }

    pub fn value(&self) -> &Value {
        self.value.get_or_init(|| serde_json::from_str(self.json).unwrap_or_default())
    }

    pub fn text(&self, key: &str) -> String {
        plain(&self.value()[key])
    }

    pub fn items(&self, key: &str) -> &[Value] {
        items(&self.value()[key])
    }

    pub fn added(&self) -> impl Iterator<Item = (&String, &Value)> {
        members(self.value()).filter(|(key, _)| !STANDARD_KEYS.contains(&key.as_str()))
    }

    /// What the user asked for by name: extracted values, and keys that a pipeline added.
    pub fn extras(&self) -> impl Iterator<Item = (&String, &Value)> {
        members(&self.value()["targeted_data"]).chain(self.added())
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A value for people: a string as it is, a list of strings joined, anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().map(plain).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}

pub type Output = BufWriter<File>;

/// For what must wait in a scratch file until every record has been seen.
pub fn read_back(scratch: Output) -> io::Result<io::BufReader<File>> {
    let mut file = scratch.into_inner()?;
    io::Seek::rewind(&mut file)?;
    Ok(io::BufReader::new(file))
}

/// What to do with an export that is already there.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Replace,
    /// It may hold pages that a damaged scan has since lost.
    Keep,
}
