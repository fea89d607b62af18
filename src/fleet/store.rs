//! Where workers leave their results: a shared folder, or an S3 bucket.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientConfigKey, Error, ObjectStore, ObjectStoreExt, PutPayload, RetryConfig};

use super::job::{Job, QueueError, riding_out};
use crate::scan::Entry;

const SEEDS: &str = "seeds.txt";
const RANKS: &str = "ranks.json";
const LONGEST_TRANSFER: Duration = Duration::from_secs(3600);
/// An upload gets a minute, and more by its size at this speed. After that it is taken for stalled.
const SLOWEST_BYTES_PER_SECOND: usize = 32 << 10;

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    prefix: String,
}

fn is_transient(error: &Error) -> bool {
    matches!(error, Error::Generic { .. })
}

impl Store {
    /// Makes a folder if it must, and gives the location as every machine should read it.
    pub fn locate(given: &str) -> Result<String, QueueError> {
        if given.starts_with("s3://") {
            return Ok(given.into());
        }
        if given.contains("://") {
            return Err(QueueError::Usage("--store takes a folder or s3://BUCKET/PREFIX".into()));
        }
        let path = std::fs::create_dir_all(given).and_then(|()| std::fs::canonicalize(given));
        Ok(path.map_err(|cause| crate::scan::ScanError::Write { path: given.into(), cause })?.to_string_lossy().into())
    }

    pub fn open(job: &Job) -> Result<Self, QueueError> {
        let Some(rest) = job.store.strip_prefix("s3://") else {
            return Ok(Self {
                objects: Arc::new(LocalFileSystem::new_with_prefix(&job.store)?),
                prefix: job.meta.scan_id.to_string(),
            });
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_set = |name| std::env::var_os(name).is_some();
        // With no keys, the client would ask the cloud's metadata address unbidden.
        if ![
            "AWS_ACCESS_KEY_ID",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            "AWS_METADATA_ENDPOINT",
        ]
        .into_iter()
        .any(is_set)
        {
            return Err(QueueError::Usage("S3 needs credentials\nhint: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_METADATA_ENDPOINT for an instance role".into()));
        }
        let retry = RetryConfig { max_retries: 2, ..RetryConfig::default() };
        let timeout = AmazonS3ConfigKey::Client(ClientConfigKey::Timeout);
        let builder = AmazonS3Builder::from_env().with_config(timeout, format!("{}s", LONGEST_TRANSFER.as_secs()));
        let objects = builder.with_bucket_name(bucket).with_allow_http(true).with_retry(retry).build()?;
        Ok(Self { objects: Arc::new(objects), prefix: format!("{prefix}/{}", job.meta.scan_id) })
    }

    /// For a crawl with credentials, in a folder: only its owner may read it.
    pub fn keep_to_owner(job: &Job) {
        let folder = std::path::Path::new(&job.store).join(job.meta.scan_id.to_string());
        let _ = std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    }

    fn path(&self, name: &str) -> Path {
        Path::from(format!("{}/{name}", self.prefix))
    }

    pub(super) async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<(), QueueError> {
        let (path, payload) = (self.path(name), PutPayload::from(bytes));
        let limit = Duration::from_secs(60 + (payload.content_length() / SLOWEST_BYTES_PER_SECOND) as u64);
        let upload = || async {
            let outcome = tokio::time::timeout(limit, self.objects.put(&path, payload.clone())).await;
            outcome.map_err(|stall| Error::Generic { store: "upload", source: stall.into() })?
        };
        Ok(riding_out("the store", is_transient, upload).await.map(drop)?)
    }

    pub(super) async fn get(&self, name: &str) -> Result<Vec<u8>, QueueError> {
        let path = self.path(name);
        Ok(riding_out("the store", is_transient, || async { self.objects.get(&path).await?.bytes().await })
            .await?
            .into())
    }

    /// Tried once, so that a store that is wrong is found at once.
    pub async fn put_seeds(&self, seeds: &[String], ranks: &[u64]) -> Result<(), QueueError> {
        self.objects.put(&self.path(RANKS), serde_json::to_vec(ranks)?.into()).await?;
        Ok(self.objects.put(&self.path(SEEDS), seeds.join("\n").into()).await.map(drop)?)
    }

    pub(super) async fn has(&self, name: &str) -> Result<bool, QueueError> {
        let path = self.path(name);
        match riding_out("the store", is_transient, || self.objects.head(&path)).await {
            Err(Error::NotFound { .. }) => Ok(false),
            found => Ok(found.map(|_| true)?),
        }
    }

    pub(super) async fn entry(&self, attempt: &str) -> Result<Entry, QueueError> {
        Ok(serde_json::from_slice(&self.get(&format!("{attempt}/entry.json")).await?)?)
    }

    pub(super) async fn ranks(&self) -> Result<Vec<u64>, QueueError> {
        Ok(if self.has(RANKS).await? { serde_json::from_slice(&self.get(RANKS).await?)? } else { Vec::new() })
    }

    pub async fn seeds(&self) -> Result<Vec<String>, QueueError> {
        Ok(String::from_utf8_lossy(&self.get(SEEDS).await?).lines().map(String::from).collect())
    }
}
