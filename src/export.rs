//! Writes a scan's records in the formats that people read. They stream from the journal, so memory
//! does not grow with the scan.

mod csv;
mod html;
mod json;
mod markdown;
mod sqlite;
mod wacz;

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, BufWriter};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::scan::{Folder, Meta, Scan, ScanError, slug};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Html,
    Csv,
    #[value(alias = "md")]
    Markdown,
    Sqlite,
    /// The five above
    All,
    /// For ReplayWeb.page; needs --warc
    Wacz,
}

impl Format {
    pub fn expand(formats: &[Self]) -> indexmap::IndexSet<Self> {
        let members = |format: &Self| {
            if *format == Self::All {
                vec![Self::Json, Self::Html, Self::Csv, Self::Markdown, Self::Sqlite]
            } else {
                vec![*format]
            }
        };
        formats.iter().flat_map(members).collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Scan(#[from] ScanError),
    #[error("this scan has no WARC to pack as WACZ\nhint: crawl with --warc")]
    NoWarc,
}

trait Exporter {
    fn write(&mut self, record: &Record) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// A record as the pipeline left it, so any key may be missing, added or of another type.
struct Record<'a> {
    json: &'a str,
    value: OnceCell<Value>,
}

/// The keys that every record starts with. Any other was added by a pipeline.
const STANDARD_KEYS: [&str; 34] = [
    "url",
    "final_url",
    "http_status",
    "depth",
    "scraped_at",
    "status",
    "error",
    "title",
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
    "files",
];

impl Record<'_> {
    fn value(&self) -> &Value {
        self.value.get_or_init(|| serde_json::from_str(self.json).unwrap_or_default())
    }

    fn text(&self, key: &str) -> String {
        plain(&self.value()[key])
    }

    fn items(&self, key: &str) -> &[Value] {
        items(&self.value()[key])
    }

    fn added(&self) -> impl Iterator<Item = (&String, &Value)> {
        members(self.value()).filter(|(key, _)| !STANDARD_KEYS.contains(&key.as_str()))
    }

    /// What the user asked for by name: extracted values, and keys that a pipeline added.
    fn extras(&self) -> impl Iterator<Item = (&String, &Value)> {
        members(&self.value()["targeted_data"]).chain(self.added())
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A value for people: a string as it is, a list of strings joined, anything else as JSON.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().map(plain).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}

/// Gives the paths written, relative to the scan.
pub fn export(scan: &Scan, meta: &Meta, formats: &[Format]) -> Result<Vec<String>, ExportError> {
    let mut jobs = Vec::new();
    for format in Format::expand(formats) {
        let draft = scan.draft()?;
        let out = || draft.reopen().map(|file| BufWriter::with_capacity(1 << 16, file));
        let scratch = || tempfile::tempfile_in(scan.scratch()).map(BufWriter::new);
        let name = slug(&meta.slug);
        let (name, extension, exporter) = match format {
            Format::Json => ("data", "json", out().map(json::start)),
            Format::Html => ("report", "html", out().and_then(|out| Ok(html::start(out, scratch()?, scan, meta)))),
            Format::Csv => ("data", "csv", out().and_then(|out| Ok(csv::start(out, scratch()?)))),
            Format::Markdown => ("report", "md", out().and_then(|out| markdown::start(out, meta))),
            Format::Sqlite => (&*name, "db", sqlite::start(draft.path())),
            Format::Wacz if !scan.file(crate::scan::ARCHIVE_INDEX)?.exists() => return Err(ExportError::NoWarc),
            Format::Wacz => (&*name, "wacz", out().and_then(|out| Ok(wacz::start(out, scratch()?, scan, meta)))),
            Format::All => continue,
        };
        let path = Folder::Exports.file(name, extension);
        let exporter = exporter.map_err(scan.cannot_write(&path))?;
        jobs.push((exporter, draft, path));
    }
    for entry in scan.entries()? {
        let Some(json) = entry?.record else { continue };
        let record = Record { json: json.get(), value: OnceCell::new() };
        for (exporter, _, path) in &mut jobs {
            exporter.write(&record).map_err(scan.cannot_write(path))?;
        }
    }
    let finish = |(exporter, draft, path): (Box<dyn Exporter>, _, String)| {
        exporter.finish().map_err(scan.cannot_write(&path))?;
        scan.publish(draft, &path).map(|()| path)
    };
    Ok(jobs.into_iter().map(finish).collect::<Result<_, _>>()?)
}

type Output = BufWriter<File>;

/// For what must wait in a scratch file until every record has been seen.
fn read_back(scratch: Output) -> io::Result<io::BufReader<File>> {
    let mut file = scratch.into_inner()?;
    io::Seek::rewind(&mut file)?;
    Ok(io::BufReader::new(file))
}
