//! Reads a page's graphs for an export, and gives the reports what a crawl did not leave for them.

use std::io;

use serde_json::value::to_raw_value;

use super::exporter::Existing;
use crate::analysis::{Analysis, Digest, Knowledge, load};
use crate::graph::{PageGraph, ReadError};
use crate::output::report::{View, write_into_scan};
use crate::scan::{Entry, Scan, ScanError, view_of};

/// How many pages to read at once.
pub fn batch_size() -> usize {
    8 * rayon::current_num_threads()
}

/// Graphs that were deleted to save space are left out, and so are those of a scan that is known to be damaged.
pub fn graphs_of<'e>(
    scan: &Scan,
    entry: &'e Entry,
    existing: Existing,
) -> Result<Vec<(&'e str, PageGraph)>, ScanError> {
    let mut graphs = Vec::new();
    for path in &entry.graphs {
        match load(&scan.file(path)?) {
            Ok(graph) => graphs.push((&**path, graph)),
            Err(ReadError::Unreadable(cause)) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(_) if existing == Existing::Keep => {}
            Err(error) => return Err(scan.cannot_read(path)(io::Error::other(error))),
        }
    }
    Ok(graphs)
}

pub struct Digester<'a> {
    pub scan: &'a Scan,
    pub wants_views: bool,
}

impl Digester<'_> {
    /// Also gives the paths of the files that it wrote.
    pub fn digest(&self, path: &str, analysis: &Analysis) -> Result<(Digest, Vec<String>), ScanError> {
        if !self.wants_views {
            return Ok((Digest::of(path, analysis), Vec::new()));
        }
        let view = View::new(analysis, path);
        write_into_scan(&view, self.scan).map(|files| (view.digest, files))
    }

    pub fn complete(&self, entry: &mut Entry, knowledge: &Knowledge, existing: Existing) -> Result<(), ScanError> {
        let has_view = |path: &String| self.scan.file(&view_of(path)).is_ok_and(|file| file.exists());
        let is_complete =
            entry.digests.len() == entry.graphs.len() && (!self.wants_views || entry.graphs.iter().all(has_view));
        if is_complete && !knowledge.has_users_lists || entry.awaits_pipeline {
            return Ok(());
        }
        let graphs = graphs_of(self.scan, entry, existing)?;
        let digests: Vec<_> = graphs
            .iter()
            .map(|(path, graph)| self.digest(path, &Analysis::knowing(graph, knowledge)))
            .collect::<Result<_, _>>()?;
        if !digests.is_empty() {
            entry.digests = digests.iter().filter_map(|(digest, _)| to_raw_value(digest).ok()).collect();
        }
        Ok(())
    }
}
