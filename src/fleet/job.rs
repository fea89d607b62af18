//! What a fleet's parts share: the job, its errors, and patience with a service that is away.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::config::{CrawlOptions, Span};
use crate::crawl::CrawlError;
use crate::scan::Meta;

/// How long Redis or the store may be away before a worker gives up.
const OUTAGE_LIMIT: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("{0}")]
    Usage(String),
    #[error("{}", explain(.0))]
    Redis(#[from] ::redis::RedisError),
    #[error(
        "the store failed: {0}\nhint: a folder must be at the same path on every machine; for S3, check the AWS_* variables"
    )]
    Store(#[from] object_store::Error),
    #[error("the queue or the store holds something that this webvac cannot read: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(transparent)]
    Scan(#[from] crate::scan::ScanError),
    #[error(transparent)]
    Export(#[from] crate::output::export::ExportError),
}

fn explain(error: &::redis::RedisError) -> String {
    match (error.redirect_node(), error.code()) {
        (Some((node, _)), _) => format!(
            "this Redis is part of a cluster, which keeps the crawl on another node\nhint: give {node} in --queue"
        ),
        (_, Some("GONE" | "NOGROUP")) => "the crawl is gone from Redis, which lost or evicted its keys\n\
            hint: run Redis with `appendonly yes` and `maxmemory-policy noeviction`, and submit the crawl again"
            .into(),
        (_, Some("OOM")) => "Redis is out of memory\nhint: raise its maxmemory, and start the workers again".into(),
        _ => format!("Redis failed: {error}\nhint: check --queue, its password, and that the server runs"),
    }
}

impl From<QueueError> for CrawlError {
    fn from(error: QueueError) -> Self {
        Self::Frontier(error.to_string())
    }
}

/// All that `submit` tells the workers. It holds no secret and no command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub options: CrawlOptions,
    pub meta: Meta,
    pub store: String,
    pub lease: Span,
}

/// Tries again for as long as an outage may last.
pub async fn riding_out<T, E: std::fmt::Display, F: Future<Output = Result<T, E>>>(
    service: &str,
    is_transient: impl Fn(&E) -> bool,
    action: impl Fn() -> F,
) -> Result<T, E> {
    let (deadline, mut wait) = (Instant::now() + OUTAGE_LIMIT, Duration::from_millis(100));
    loop {
        match action().await {
            Err(error) if is_transient(&error) && Instant::now() < deadline => {
                if wait == Duration::from_millis(800) {
                    tracing::warn!("waiting for {service}: {error}");
                }
                tokio::time::sleep(wait).await;
                wait = (wait * 2).min(Duration::from_secs(3));
            }
            result => return result,
        }
    }
}
