//! The one way to the graphs of a file or a scan.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::graph::{self, PageGraph, ReadError};
use crate::scan::{Scan, ScanError};

/// Graphs are read this many at a time, so that answers stream and memory stays bounded.
const BATCH: usize = 64;

/// A scan's graphs in the order of their URLs. `page` keeps the page with that URL, or else those that have it in theirs.
pub fn graph_paths(scan: &Scan, page: Option<&str>) -> Result<Vec<PathBuf>, ScanError> {
    let mut pages = Vec::new();
    for entry in scan.entries()? {
        let entry = entry?;
        if page.is_none_or(|text| entry.task.url.contains(text)) {
            pages.push((entry.task.url, entry.graphs));
        }
    }
    pages.sort();
    if let Some(exact) = pages.iter().position(|(url, _)| Some(&**url) == page) {
        pages = vec![pages.swap_remove(exact)];
    }
    pages.iter().flat_map(|(_, graphs)| graphs).map(|path| scan.file(path)).collect()
}

/// Refuses a graph with a cycle, which no query could follow.
pub fn load(path: &Path) -> Result<PageGraph, ReadError> {
    let page = graph::read_file(path)?;
    graph::find_cycle(&page).map_or(Ok(page), |fault| Err(ReadError::Invalid(fault.to_string())))
}

/// Asks something of each graph on all cores, and gives the answers in order.
pub fn walk<T: Send>(
    paths: &[PathBuf],
    ask: impl Fn(&Path, Result<PageGraph, ReadError>) -> T + Sync,
) -> impl Iterator<Item = T> {
    paths.chunks(BATCH).flat_map(move |batch| batch.par_iter().map(|path| ask(path, load(path))).collect::<Vec<_>>())
}
