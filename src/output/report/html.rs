//! `report.html`: an overview that needs no script, the rows of its tables, and the pages' details in parts.

use std::io::{self, Write};

use askama::Template;

use super::details::{details_of, view_link};
use super::offline::{Part, Program, REPORT, STYLE, embedded};
use super::overview::{Overview, RuleSection};
use crate::output::export::exporter::{Exporter, Output, Record, read_back};
use crate::scan::{Folder, Meta, Scan};

/// Of JSON. A page's details then open at once.
const PART_BYTES: usize = 1 << 20;
/// Up to here the report is one file, which can be sent alone. Later parts are files beside it.
const MAX_EMBEDDED_BYTES: usize = 8 << 20;

struct Html {
    out: Output,
    /// The overview stands above the pages' rows, and is known only after them.
    rows: Output,
    scan: Scan,
    meta: Meta,
    overview: Overview,
    pages: usize,
    /// The details that wait for their part, as the start of a JSON array.
    waiting: Vec<u8>,
    parts: usize,
    embedded_parts: String,
}

pub fn start(out: Output, rows: Output, scan: &Scan, meta: &Meta) -> Box<dyn Exporter> {
    let (overview, pages, waiting, parts, embedded_parts) = Default::default();
    Box::new(Html {
        out,
        rows,
        scan: scan.clone(),
        meta: meta.clone(),
        overview,
        pages,
        waiting,
        parts,
        embedded_parts,
    })
}

#[derive(Template)]
#[template(config = "src/askama.toml", path = "output/report/report.html")]
struct Top<'a> {
    program: &'a Program,
    style: &'a str,
    meta: &'a Meta,
    overview: &'a Overview,
    rules: Vec<RuleSection<'a>>,
}

impl Html {
    fn end_part(&mut self) -> io::Result<()> {
        self.waiting.push(b']');
        let part = Part::new(format!("report/{}", self.parts), &std::mem::take(&mut self.waiting));
        if self.embedded_parts.len() < MAX_EMBEDDED_BYTES {
            self.embedded_parts += &part.as_element();
        } else {
            let path = Folder::ReportParts.file(&self.parts.to_string(), "js");
            self.scan.write(&path, |out| out.write_all(part.as_file().as_bytes())).map_err(io::Error::other)?;
        }
        self.parts += 1;
        Ok(())
    }
}

impl Exporter for Html {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        let digests = record.digests();
        let mut row = self.overview.add(self.pages, record, &digests, |digest| view_link(&self.scan, digest));
        row["part"] = self.parts.into();
        writeln!(self.rows, "{}{}", if self.pages == 0 { "" } else { "," }, embedded(&row))?;
        self.pages += 1;
        self.waiting.push(if self.waiting.is_empty() { b'[' } else { b',' });
        serde_json::to_writer(&mut self.waiting, &details_of(&self.scan, record, &digests))?;
        if self.waiting.len() > PART_BYTES { self.end_part() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if !self.waiting.is_empty() {
            self.end_part()?;
        }
        let Self { mut out, rows, meta, overview, embedded_parts, .. } = *self;
        Top { program: &REPORT, style: STYLE, meta: &meta, overview: &overview, rules: overview.rules() }
            .write_into(&mut out)?;
        write!(
            out,
            r#"<script id="data" type="application/json">{{"tables":{},"pages":["#,
            embedded(&overview.tables())
        )?;
        io::copy(&mut read_back(rows)?, &mut out)?;
        writeln!(out, "]}}</script>\n{embedded_parts}<script>{}</script></body></html>", REPORT.script)?;
        out.flush()
    }
}
