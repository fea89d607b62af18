//! Writes a scan's records in the formats that people read. They stream from the journal, so memory
//! does not grow with the scan.

mod csv;
pub mod exporter;
mod graphs;
mod json;
mod markdown;
mod sqlite;
mod tabular;
mod wacz;

use std::io::BufWriter;

pub use csv::cell as csv_cell;
pub use exporter::Existing;
use exporter::{Exporter, Record};
pub use graphs::Digester;
use graphs::batch_size;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tabular::{Tabular, parquet_paths};

use super::report::html;
use crate::analysis::Knowledge;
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
    /// The tables of a study, for DuckDB, Spark or pandas
    Parquet,
}

impl Format {
    pub fn shows_findings(self) -> bool {
        matches!(self, Self::Html | Self::Markdown)
    }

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

/// Gives the paths written, relative to the scan.
pub fn export(
    scan: &Scan,
    meta: &Meta,
    formats: &[Format],
    existing: Existing,
    knowledge: &Knowledge,
) -> Result<Vec<String>, ExportError> {
    let (formats, name, mut jobs) = (Format::expand(formats), slug(&meta.slug), Vec::new());
    let is_kept = |path: &str| existing == Existing::Keep && scan.file(path).is_ok_and(|file| file.exists());
    for format in &formats {
        let draft = scan.draft()?;
        let out = || draft.reopen().map(|file| BufWriter::with_capacity(1 << 16, file));
        let scratch = || tempfile::tempfile_in(scan.scratch()).map(BufWriter::new);
        let (name, extension, exporter) = match format {
            Format::Json => ("data", "json", out().map(json::start)),
            Format::Html => ("report", "html", out().and_then(|out| Ok(html::start(out, scratch()?, scan, meta)))),
            Format::Csv => ("data", "csv", out().and_then(|out| Ok(csv::start(out, scratch()?)))),
            Format::Markdown => ("report", "md", out().and_then(|out| markdown::start(out, meta))),
            Format::Wacz if !scan.file(crate::scan::ARCHIVE_INDEX)?.exists() => return Err(ExportError::NoWarc),
            Format::Wacz => (&*name, "wacz", out().and_then(|out| Ok(wacz::start(out, scratch()?, scan, meta)))),
            Format::All | Format::Sqlite | Format::Parquet => continue,
        };
        let path = Folder::Exports.file(name, extension);
        if is_kept(&path) {
            continue;
        }
        let exporter = exporter.map_err(scan.cannot_write(&path))?;
        jobs.push((exporter, draft, path));
    }
    let database =
        Some(Folder::Exports.file(&name, "db")).filter(|path| formats.contains(&Format::Sqlite) && !is_kept(path));
    let wants_parquet = formats.contains(&Format::Parquet) && !parquet_paths().any(|path| is_kept(&path));
    let tables = Tabular { scan, knowledge, existing, database, wants_parquet }.write(meta)?;
    let digester = Digester { scan, wants_views: formats.contains(&Format::Html) };
    let mut entries = scan.entries()?.peekable();
    while !jobs.is_empty() && entries.peek().is_some() {
        let mut batch: Vec<_> = entries.by_ref().take(batch_size()).collect::<Result<_, _>>()?;
        if formats.iter().any(|format| format.shows_findings()) {
            batch.par_iter_mut().with_max_len(1).try_for_each(|entry| digester.complete(entry, knowledge, existing))?;
        }
        for record in batch.iter().filter_map(Record::of) {
            jobs.iter_mut()
                .try_for_each(|(exporter, _, path)| exporter.write(&record).map_err(scan.cannot_write(path)))?;
        }
    }
    let finish = |(exporter, draft, path): (Box<dyn Exporter>, _, String)| {
        exporter.finish().map_err(scan.cannot_write(&path))?;
        Ok::<_, ScanError>((draft, path))
    };
    let drafts = jobs.into_iter().map(finish).collect::<Result<Vec<_>, _>>()?.into_iter().chain(tables);
    Ok(drafts.map(|(draft, path)| scan.publish(draft, &path).map(|()| path)).collect::<Result<_, _>>()?)
}
