//! Writes a scan's records in the formats that people read. They stream from the journal, so memory
//! does not grow with the scan.

mod csv;
pub(super) mod exporter;
mod json;
mod markdown;
mod sqlite;
mod wacz;

use std::cell::OnceCell;
use std::io::BufWriter;

use exporter::{Exporter, Record};
use serde::{Deserialize, Serialize};

use super::report::html;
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

/// What to do with an export that is already there.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Replace,
    /// It may hold pages that a damaged scan has since lost.
    Keep,
}

/// Gives the paths written, relative to the scan.
pub fn export(scan: &Scan, meta: &Meta, formats: &[Format], existing: Existing) -> Result<Vec<String>, ExportError> {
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
        if existing == Existing::Keep && scan.file(&path)?.exists() {
            continue;
        }
        let exporter = exporter.map_err(scan.cannot_write(&path))?;
        jobs.push((exporter, draft, path));
    }
    for entry in scan.entries()? {
        let entry = entry?;
        // The pipeline may be there to take something out.
        let Some(json) = entry.record.filter(|_| !entry.awaits_pipeline) else { continue };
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
