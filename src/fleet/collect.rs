//! Gathers a fleet's results into an ordinary scan.

use std::io::Write;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::frontier::{files_of, stored_name};
use super::{Job, Queue, QueueError, Store};
use crate::output::Storage;
use crate::output::export::Format;
use crate::scan::{Meta, Scan};
use crate::task::Skip;

const PAGES_AT_ONCE: usize = 16;

/// A crawl that is still running gives an interrupted scan of what is finished so far.
pub async fn collect(queue: &Queue, job: &Job, output: &Path, formats: &[Format]) -> Result<(Scan, Meta), QueueError> {
    let (store, status) = (Store::open(job)?, queue.status().await?);
    let (browser, withheld_options) = queue.workers_facts().await?;
    let mut meta = Meta { browser_version: browser.unwrap_or_default(), withheld_options, ..job.meta.renewed() };
    let scan = Scan::plan(output, &mut meta);
    scan.create(meta.used_secrets())?;
    let mut unvisited: Vec<_> = meta.counts.skipped.clone().into_iter().collect();
    let mut storage = Storage::open(&scan, scan.lock()?, meta, drop)?;
    scan.write_seeds(store.seeds().await?.iter(), &store.ranks().await?)?;

    let fetch = async |attempt: String| {
        let entry = store.entry(&attempt).await?;
        for path in files_of(&entry).filter(|path| !scan.file(path).is_ok_and(|file| file.exists())) {
            let bytes = store.get(&stored_name(&attempt, path)).await?;
            scan.write(path, |out| out.write_all(&bytes))?;
        }
        Ok::<_, QueueError>(entry)
    };
    let mut entries = stream::iter(queue.attempts().await?).map(fetch).buffered(PAGES_AT_ONCE);
    while let Some(mut entry) = entries.try_next().await? {
        storage.commit(&mut entry)?;
    }
    if status.finished {
        let is_full = job.options.max_pages.is_some_and(|limit| storage.pages().total >= limit);
        unvisited.push((if is_full { Skip::PageLimit } else { Skip::TimeLimit }, status.queued));
    }
    let meta = storage.save(formats, !status.finished, &unvisited)?;
    drop(entries);
    Ok((scan, meta))
}
