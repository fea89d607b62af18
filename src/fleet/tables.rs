//! Writes a finished crawl's tables to its store, so that they can be queried with no graph collected.
//! The pages are cut into fixed parts, which the workers share out. So a part that is written twice is the same files.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use rayon::prelude::*;

use super::frontier::stored_name;
use super::{Job, Queue, QueueError, Store};
use crate::analysis::{Knowledge, load};
use crate::output::export::exporter::Record;
use crate::output::tables::{PAGES, ParquetFiles, RowMaker, TABLES};
use crate::scan::{Entry, Ranks, Scan};

const PAGES_IN_A_PART: usize = 2000;
const PAGES_AT_ONCE: usize = 16;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

fn part_name(table: &str, part: usize) -> String {
    format!("tables/{table}-{part:05}.parquet")
}

/// Returns once every part is in the store, whoever wrote it.
pub async fn write_tables(queue: &Queue, job: &Job, staging: &Scan) -> Result<(), QueueError> {
    let (store, attempts) = (Store::open(job)?, queue.attempts().await?);
    let ranks = Ranks::new(store.seeds().await?, &store.ranks().await?);
    let writer = PartWriter { queue, store: &store, staging, ranks: &ranks, lease: job.lease.0 };
    let mut open: Vec<_> = attempts.chunks(PAGES_IN_A_PART).enumerate().collect();
    while !open.is_empty() {
        for (part, attempts) in std::mem::take(&mut open) {
            if store.has(&part_name(PAGES, part)).await? {
                continue;
            }
            match queue.hold_part(part, writer.lease, "NX").await? {
                true => tokio::select! {
                    written = writer.write(part, attempts) => written?,
                    error = writer.keep_holding(part) => return Err(error),
                },
                false => open.push((part, attempts)),
            }
        }
        tokio::time::sleep(if open.is_empty() { Duration::ZERO } else { POLL_INTERVAL }).await;
    }
    Ok(())
}

struct PartWriter<'a> {
    queue: &'a Queue,
    store: &'a Store,
    staging: &'a Scan,
    ranks: &'a Ranks,
    lease: Duration,
}

impl PartWriter<'_> {
    async fn keep_holding(&self, part: usize) -> QueueError {
        loop {
            tokio::time::sleep(self.lease / 4).await;
            if let Err(error) = self.queue.hold_part(part, self.lease, "XX").await {
                return error;
            }
        }
    }

    /// Leaves the entry's graphs in the staging folder.
    async fn fetch(&self, attempt: &str) -> Result<Entry, QueueError> {
        let entry = self.store.entry(attempt).await?;
        for path in &entry.graphs {
            let bytes = self.store.get(&stored_name(attempt, path)).await?;
            self.staging.write(path, |out| std::io::Write::write_all(out, &bytes))?;
        }
        Ok(entry)
    }

    async fn write(&self, part: usize, attempts: &[String]) -> Result<(), QueueError> {
        let (staging, knowledge) = (self.staging, Knowledge::default());
        let (maker, cannot_write) = (RowMaker::new(self.ranks, &knowledge), staging.cannot_write("tables"));
        let drafts = TABLES.iter().map(|_| staging.draft()).collect::<Result<Vec<_>, _>>()?;
        let files = drafts.iter().map(|draft| draft.reopen()).collect::<Result<_, _>>();
        let mut files = files.and_then(ParquetFiles::new).map_err(&cannot_write)?;
        for (batch, attempts) in attempts.chunks(PAGES_AT_ONCE).enumerate() {
            let entries: Vec<_> =
                stream::iter(attempts).map(|attempt| self.fetch(attempt)).buffered(PAGES_AT_ONCE).try_collect().await?;
            let rows_of = |(place, entry): (usize, &Entry)| {
                let read = |path: &String| load(&staging.file(path).ok()?).inspect(|_| staging.remove(path)).ok();
                let graphs: Vec<_> = entry.graphs.iter().filter_map(|path| Some((&**path, read(path)?))).collect();
                let id = 1 + part * PAGES_IN_A_PART + batch * PAGES_AT_ONCE + place;
                Some(maker.rows_of(id as i64, entry, &Record::of(entry)?, &graphs))
            };
            let pages: Vec<_> =
                tokio::task::block_in_place(|| entries.par_iter().enumerate().filter_map(rows_of).collect());
            pages.into_iter().try_for_each(|rows| files.add(rows)).map_err(&cannot_write)?;
        }
        files.finish().map_err(&cannot_write)?;
        // `pages` goes last, and so says that its part is whole.
        for (table, draft) in TABLES.iter().zip(drafts).rev() {
            let bytes = tokio::fs::read(draft.path()).await.map_err(staging.cannot_read("tables"))?;
            self.store.put(&part_name(table.name, part), bytes).await?;
        }
        Ok(())
    }
}
