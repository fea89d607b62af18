//! `<slug>.wacz`: the WARC files, their index and a list of pages, packed as WACZ 1.1.1.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::exporter::{Exporter, Output, Record, read_back};
use crate::record::readable_text;
use crate::scan::{ARCHIVE_INDEX, Meta, Scan};

struct Wacz {
    zip: ZipWriter<Output>,
    pages: Output,
    scan: Scan,
    meta: Meta,
}

pub fn start(out: Output, pages: Output, scan: &Scan, meta: &Meta) -> Box<dyn Exporter> {
    Box::new(Wacz { zip: ZipWriter::new(out), pages, scan: scan.clone(), meta: meta.clone() })
}

/// Stored, not compressed, so that a reader can fetch a range of it. Gives the manifest's entry.
fn add(zip: &mut ZipWriter<Output>, path: &str, mut content: impl BufRead) -> io::Result<Value> {
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    zip.start_file(path, options.large_file(path.ends_with(".gz")))?;
    let (mut hash, mut bytes) = (Sha256::new(), 0);
    while let chunk @ [_, ..] = content.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        zip.write_all(chunk)?;
        content.consume(length);
        bytes += length;
    }
    Ok(
        json!({ "name": path.rsplit('/').next(), "path": path, "hash": format!("sha256:{}", hex::encode(hash.finalize())), "bytes": bytes }),
    )
}

impl Exporter for Wacz {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        let (Some(html), Ok(url)) = (record.value()["html"].as_str(), record.text("url").parse()) else {
            return Ok(());
        };
        let html = self.scan.file(html).ok().and_then(|file| std::fs::read_to_string(file).ok());
        let text = readable_text(&html.unwrap_or_default(), &url);
        let page = json!({ "id": uuid::Uuid::new_v4(), "url": url, "ts": record.text("scraped_at"), "title": record.text("title"), "text": text });
        writeln!(self.pages, "{page}")
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let open = |path: &str| File::open(self.scan.file(path).map_err(io::Error::other)?).map(BufReader::new);
        let parts = self.scan.entries().and_then(|entries| {
            entries.filter_map(|entry| entry.map(|entry| Some(entry.archive?.path)).transpose()).collect()
        });
        let warcs: BTreeSet<String> = parts.map_err(io::Error::other)?;
        let header = "{\"format\":\"json-pages-1.0\",\"id\":\"pages\",\"title\":\"All Pages\",\"hasText\":true}\n";
        let mut resources = vec![
            add(&mut self.zip, "pages/pages.jsonl", io::Read::chain(header.as_bytes(), read_back(self.pages)?))?,
            add(&mut self.zip, "indexes/index.cdx", open(ARCHIVE_INDEX)?)?,
        ];
        for path in warcs {
            resources.push(add(&mut self.zip, &path, open(&path)?)?);
        }
        let manifest = json!({
            "profile": "data-package", "wacz_version": "1.1.1", "title": self.meta.domain, "resources": resources,
            "created": format!("{:.0}", self.meta.started_at), "software": format!("webvac {}", self.meta.webvac_version),
        });
        let hash = add(&mut self.zip, "datapackage.json", manifest.to_string().as_bytes())?["hash"].take();
        add(
            &mut self.zip,
            "datapackage-digest.json",
            json!({ "path": "datapackage.json", "hash": hash }).to_string().as_bytes(),
        )?;
        self.zip.finish()?.flush()
    }
}
