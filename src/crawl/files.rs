//! Turns a visit into the page's files and its journal entry. It runs off the browser's threads.

use std::io::Write;
use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};

use super::scope::Links;
use super::visit::Visit;
use super::{CrawlError, Crawler, Frontier, Lease, Stop};
use crate::analysis::{Analysis, advert_texts};
use crate::capture::{Capture, DocumentLog, ReplayCounts};
use crate::config::OnAuthWall;
use crate::graph::{self, Built, PageGraph};
use crate::output::archive::{missing_bodies, write_har, write_warc};
use crate::output::export::{Digester, Format};
use crate::record::{GraphSummary, PageRecord, SavedFile, Status};
use crate::scan::{Entry, Folder, Outcome, ScanError, file_name};
use crate::task::Skip;

/// Such a page's graph and record are made one after the other, as the two at once could pass its budget of memory.
const LARGE_HTML_BYTES: usize = 3 << 20;

/// What was written for one top-level document.
#[derive(Default)]
struct Document {
    graph: Option<GraphSummary>,
    html: Option<String>,
    digest: Option<Box<RawValue>>,
    view_files: Vec<String>,
    advert_texts: Vec<String>,
}

impl<F: Frontier> Crawler<F> {
    pub(super) async fn store(self: &Arc<Self>, lease: Lease, visit: Box<Visit>) -> Result<(), CrawlError> {
        let (this, is_duplicate) = (self.clone(), visit.is_duplicate);
        let written = tokio::task::spawn_blocking(move || this.write_files(*visit)).await;
        let mut entry = match written {
            Ok(written) => written?,
            Err(_) => self.unprocessed(&lease),
        };
        // Many pages may redirect to one login or error page, and each deserves its record.
        if is_duplicate && entry.outcome == Outcome::Recorded(Status::Success) {
            entry.found.clear();
            self.discard(&mut entry, Skip::Duplicate);
        }
        let is_wall = entry.outcome == Outcome::Recorded(Status::AuthWall);
        let piped = self.pipeline.apply(&mut entry.record).await;
        entry.awaits_pipeline = piped.is_err() && entry.record.is_some();
        if entry.record.is_none() && matches!(entry.outcome, Outcome::Recorded(_)) {
            self.discard(&mut entry, Skip::DroppedByPipeline);
        }
        if is_wall && self.config.options.on_auth_wall == OnAuthWall::Abort {
            self.stop(Stop::AuthWall(lease.task.url.clone()));
        }
        if self.finish(lease, &mut entry).await? {
            entry.archive.iter().for_each(|part| self.payloads.remember(&part.index));
            tokio::task::block_in_place(|| (self.on_page)(&entry));
        }
        Ok(piped?)
    }

    /// Hands an entry to the frontier. Says false if another worker's result came first.
    pub(super) async fn finish(&self, lease: Lease, entry: &mut Entry) -> Result<bool, CrawlError> {
        let secrets = &self.config.secrets;
        let anchors = entry.found.iter_mut().filter_map(|task| task.anchor.as_mut());
        for url in
            anchors.chain(&mut entry.task.anchor).chain([&mut entry.task.url]).filter(|url| secrets.occur_in(url))
        {
            *url = secrets.text(url).into();
        }
        self.scan.note_sizes(entry);
        self.frontier.finish(lease, entry).await
    }

    /// A fault of ours on one page costs only that page.
    fn unprocessed(&self, lease: &Lease) -> Entry {
        let capture = Capture { failure: Some(crate::capture::Failure::Unprocessed), ..Capture::default() };
        let record = lease
            .task
            .url
            .parse()
            .ok()
            .and_then(|url| to_raw_value(&self.config.records.build(&url, lease.task.depth, &capture)).ok());
        Entry { record, ..Entry::new(lease.task.clone(), Outcome::Recorded(Status::Failed)) }
    }

    fn discard(&self, entry: &mut Entry, reason: Skip) {
        let archive = entry.archive.take().map(|part| part.path);
        entry.discard(reason).iter().chain(&archive).for_each(|path| self.scan.remove(path));
    }

    fn write_files(&self, visit: Visit) -> Result<Entry, ScanError> {
        let Visit { url, mut capture, mut entry, record, assets, .. } = visit;
        let (options, secrets) = (&self.config.options, &self.config.secrets);
        let name = file_name(&secrets.text(url.as_str()));
        secrets.fields_of(&mut capture);
        let last = capture.documents.len().saturating_sub(1);
        let write_document = |(number, log)| {
            self.write_document(log, &if number == last { name.clone() } else { format!("{name}-{}", number + 1) })
        };
        let make_record = || record.unwrap_or_else(|| self.config.records.build(&url, entry.task.depth, &capture));
        let write_documents =
            || capture.documents.iter().enumerate().map(write_document).collect::<Result<Vec<_>, _>>();
        let (documents, mut record) = match capture.html().map_or(0, str::len) < LARGE_HTML_BYTES {
            true => rayon::join(write_documents, make_record),
            false => (write_documents(), make_record()),
        };
        let mut documents = documents?;
        // Few pages have any, and the rest need not wait for their graph.
        if let Some((snapshot, document)) = capture.snapshot.as_mut().zip(documents.last_mut())
            && !document.advert_texts.is_empty()
        {
            snapshot.advert_texts = std::mem::take(&mut document.advert_texts);
            record = self.config.records.build(&url, entry.task.depth, &capture);
        }
        record.files = assets;
        for (number, (document, log)) in documents.into_iter().zip(&capture.documents).enumerate() {
            let graph = document.graph.as_ref().map(|graph| graph.path.clone());
            entry.graphs.extend(graph.clone());
            entry.digests.extend(document.digest);
            entry.files.extend([graph.clone(), document.html.clone()].into_iter().flatten().chain(document.view_files));
            if number == last {
                (record.graph, record.html) = (document.graph, document.html);
            } else {
                record.files.extend(graph.map(|path| SavedFile { kind: "graph", url: log.url.clone(), path }));
            }
        }
        if let Some(png) = &capture.screenshot {
            let path = record.screenshot.insert(Folder::Screenshots.file(&name, "png"));
            self.scan.write(path, |out| out.write_all(png))?;
        }
        self.write_archives(&capture, &name, &mut record, &mut entry)?;
        entry.files.extend(
            record
                .files
                .iter()
                .filter(|file| file.kind != "graph")
                .map(|file| file.path.clone())
                .chain(record.screenshot.clone()),
        );

        let landed = capture.loaded_url().unwrap_or(url.clone());
        if record.status == Status::Success && options.depth > 0 {
            let mut links = Links::new(&self.config, &entry.task, &url, &landed, capture.reached_public);
            record.content.links.iter().for_each(|link| links.add(&link.url, &link.text, false, &mut entry));
        }
        entry.outcome = Outcome::Recorded(record.status);
        entry.has_timers_pending = capture.snapshot.as_ref().is_some_and(|snapshot| snapshot.timers_pending > 0);
        entry.is_partial = record.graph.as_ref().is_some_and(|graph| graph.partial);
        entry.replay = self.config.tabs.replay.as_ref().map(|_| ReplayCounts::of(capture.exchanges()));
        entry.record = match secrets.is_empty() {
            true => to_raw_value(&record).ok(),
            false => serde_json::to_value(&record).ok().and_then(|mut value| {
                secrets.json(&mut value);
                to_raw_value(&value).ok()
            }),
        };
        Ok(entry)
    }

    fn write_document(&self, log: &DocumentLog, name: &str) -> Result<Document, ScanError> {
        let (options, secrets) = (&self.config.options, &self.config.secrets);
        let (mut document, mut left_html) = (Document::default(), None);
        if options.save_captures {
            let json = serde_json::to_vec(log).expect("a log is plain data");
            self.scan.write(&Folder::Captures.file(name, "json"), |out| out.write_all(&secrets.bytes(&json)))?;
        }
        if !options.no_graph {
            let Built { mut graph, last_html, .. } = graph::build(log);
            secrets.graph(&mut graph);
            let path = Folder::Graphs
                .file(name, &format!("graphml{}", options.compress.map_or("", graph::Compression::extension)));
            let write = || self.scan.write(&path, |out| graph::write_compressed(&graph, options.compress, out));
            let (written, analysed) = rayon::join(write, || self.analyse(&graph, &path));
            document = written.and(analysed)?;
            let (nodes, edges) = (graph.graph.node_count(), graph.graph.edge_count());
            document.graph = Some(GraphSummary {
                path,
                nodes,
                edges,
                partial: graph.is_partial(),
                unattributed: graph.count("unattributed"),
            });
            left_html = last_html;
        }
        if let Some(html) = log.html.as_ref().or(left_html.as_ref()) {
            self.scan.write(document.html.insert(Folder::Pages.file(name, "html")), |out| {
                out.write_all(&secrets.bytes(html.as_bytes()))
            })?;
        }
        Ok(document)
    }

    /// What the reports and the record need of a graph.
    fn analyse(&self, graph: &PageGraph, path: &str) -> Result<Document, ScanError> {
        let (analysis, formats) = (Analysis::new(graph), Format::expand(&self.config.options.format));
        let mut document = Document { advert_texts: advert_texts(&analysis), ..Document::default() };
        if formats.iter().any(|format| format.shows_findings()) {
            let digester = Digester { scan: &self.scan, wants_views: formats.contains(&Format::Html) };
            let (digest, files) = digester.digest(path, &analysis)?;
            (document.digest, document.view_files) = (to_raw_value(&digest).ok(), files);
        }
        Ok(document)
    }

    fn write_archives(
        &self,
        capture: &Capture,
        name: &str,
        record: &mut PageRecord,
        entry: &mut Entry,
    ) -> Result<(), ScanError> {
        let (options, secrets) = (&self.config.options, &self.config.secrets);
        if options.har {
            let path = Folder::Archive.file(name, "har");
            self.scan.write(&path, |out| write_har(capture, &self.browsers.product, secrets, out))?;
            record.files.push(SavedFile { kind: "har", url: record.url.clone(), path });
        }
        if options.warc {
            let path = Folder::Scratch.file(name, "warc.gz");
            entry.archive =
                Some(self.scan.write(&path, |out| write_warc(capture, name, &path, &self.payloads, secrets, out))?);
        }
        if options.har || options.warc {
            record.not_archived = missing_bodies(capture, &self.payloads);
            entry.bodies_not_archived = record.not_archived.len() as u64;
        }
        Ok(())
    }
}
