//! A worker's side of a shared frontier. A page is acknowledged only once its files are in the store.

use parking_lot::Mutex;
use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use uuid::Uuid;

use super::redis::ticket;
use super::{Queue, QueueError, Store};
use crate::crawl::{CrawlError, Frontier, Lease};
use crate::scan::{Entry, Folder, Outcome, Scan};
use crate::task::Task;
use crate::urls::UrlKey;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct QueueFrontier {
    queue: Queue,
    store: Store,
    /// Where this worker's files wait to be uploaded.
    staging: Scan,
    worker: String,
    held: Mutex<HashSet<String>>,
    /// Downloads that are in the store.
    uploaded: Mutex<HashSet<String>>,
}

/// A download is stored once, however many pages name it.
pub(super) fn stored_name(attempt: &str, path: &str) -> String {
    format!("{}/{path}", if Folder::is_shared(path) { "shared" } else { attempt })
}

pub(super) fn files_of(entry: &Entry) -> impl Iterator<Item = &String> {
    entry.files.iter().chain(entry.archive.as_ref().map(|part| &part.path))
}

impl QueueFrontier {
    pub fn new(queue: Queue, store: Store, staging: Scan) -> Self {
        Self {
            queue,
            store,
            staging,
            worker: Uuid::new_v4().to_string(),
            held: Mutex::default(),
            uploaded: Mutex::default(),
        }
    }

    /// Runs until it is dropped, or Redis is gone for good.
    pub async fn renew_leases(&self, lease: Duration) -> QueueError {
        loop {
            tokio::time::sleep(lease / 4).await;
            let held = self.held.lock().iter().cloned().collect();
            if let Err(error) = self.queue.step::<()>("renew", &[vec![self.worker.clone()], held].concat()).await {
                return error;
            }
        }
    }

    pub async fn leave(&self) {
        let _ = tokio::time::timeout(
            Duration::from_secs(2),
            self.queue.step::<()>("leave", std::slice::from_ref(&self.worker)),
        )
        .await;
    }

    /// Tells Redis that an attempt is in the store. Says false if another worker's came first.
    pub async fn acknowledge(&self, lease: Lease, entry: &Entry, attempt: String) -> Result<bool, QueueError> {
        let outcome = match entry.outcome {
            Outcome::Recorded(status) => status.name(),
            Outcome::Skipped(_) => "skipped",
        };
        let facts = [lease.id.clone(), lease.task.key().to_string(), attempt, outcome.into()];
        let accepted = self
            .queue
            .step("finish", &facts.into_iter().chain(entry.found.iter().map(ticket)).collect::<Vec<_>>())
            .await?;
        self.held.lock().remove(&lease.id);
        Ok(accepted)
    }

    async fn upload(&self, attempt: &str, path: &str) -> Result<(), QueueError> {
        if self.uploaded.lock().contains(path) {
            return Ok(());
        }
        let bytes = tokio::fs::read(self.staging.file(path)?).await.map_err(self.staging.cannot_read(path))?;
        self.store.put(&stored_name(attempt, path), bytes).await?;
        if Folder::is_shared(path) {
            self.uploaded.lock().insert(path.into());
        } else {
            self.staging.remove(path);
        }
        Ok(())
    }
}

impl Frontier for QueueFrontier {
    async fn next(&self, _host: Option<&str>) -> Result<Option<Lease>, CrawlError> {
        loop {
            match &self.queue.step::<Vec<String>>("take", std::slice::from_ref(&self.worker)).await?[..] {
                [id, ticket, losses] => {
                    let mut task: Task = serde_json::from_str(ticket.splitn(5, ' ').last().unwrap_or_default())
                        .map_err(QueueError::from)?;
                    task.losses += losses.parse::<u32>().unwrap_or_default();
                    self.held.lock().insert(id.clone());
                    return Ok(Some(Lease { task, id: id.clone() }));
                }
                [word] if word == "finished" => return Ok(None),
                _ => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    async fn claim(&self, set: UrlKey, member: UrlKey, limit: u32) -> Result<bool, CrawlError> {
        Ok(self.queue.step("claim", &[set.to_string(), member.to_string(), limit.to_string()]).await?)
    }

    async fn pause_host(&self, host: &str, span: Duration) -> Result<(), CrawlError> {
        Ok(self.queue.step("pause", &[host.into(), span.as_millis().to_string()]).await?)
    }

    async fn book_turn(&self, host: &str, gap: Duration) -> Result<Duration, CrawlError> {
        Ok(Duration::from_millis(self.queue.step("book", &[host.into(), gap.as_millis().to_string()]).await?))
    }

    async fn note_answer(&self, host: &str) -> Result<(), CrawlError> {
        Ok(self.queue.step("answered", &[host.into()]).await?)
    }

    async fn note_silence(&self, host: &str) -> Result<Option<Duration>, CrawlError> {
        Ok(self.queue.step::<Option<u64>>("silent", &[host.into()]).await?.map(Duration::from_millis))
    }

    async fn retry(&self, lease: Lease, after: Duration) -> Result<(), CrawlError> {
        self.held.lock().remove(&lease.id);
        Ok(self.queue.step("retry", &[lease.id, ticket(&lease.task), after.as_millis().to_string()]).await?)
    }

    async fn finish(&self, lease: Lease, entry: &mut Entry) -> Result<bool, CrawlError> {
        // Another worker's pipeline may be sound.
        if entry.awaits_pipeline {
            return self.retry(lease, Duration::ZERO).await.map(|()| false);
        }
        let attempt = format!("{}-{}", jiff::Timestamp::now().as_millisecond(), Uuid::new_v4().simple());
        try_join_all(files_of(entry).map(|path| self.upload(&attempt, path))).await?;
        self.store.put(&format!("{attempt}/entry.json"), serde_json::to_vec(entry).map_err(QueueError::from)?).await?;
        Ok(self.acknowledge(lease, entry, attempt).await?)
    }
}
