//! What a crawl needs of the place that holds its URLs and takes its results.

use std::time::Duration;

use crate::crawl::CrawlError;
use crate::scan::Entry;
use crate::task::Task;
use crate::urls::UrlKey;

/// In place of a host's name: the machine's own network, or the proxy.
pub const NETWORK: &str = "*";

/// A task that one worker holds until it retries or finishes it.
#[derive(Debug)]
pub struct Lease {
    pub task: Task,
    pub id: String,
}

/// A frontier hands out each URL once, within the page limit and each host's pace. It holds a
/// page's links back while a shallower page of its group is open, so that depths are the true ones.
pub trait Frontier: Send + Sync + 'static {
    /// Waits for a task, of `host` if it can. Gives none once the crawl is finished.
    fn next(&self, host: Option<&str>) -> impl Future<Output = Result<Option<Lease>, CrawlError>> + Send;

    /// Puts `member` in a set that takes `limit` members, and says whether it is in.
    fn claim(&self, set: UrlKey, member: UrlKey, limit: u32) -> impl Future<Output = Result<bool, CrawlError>> + Send;

    /// The lease makes no more requests, though its files are yet to be written.
    fn leave_host(&self, _lease: &Lease) {}

    /// Starts none of a host's pages or downloads for this long. [`NETWORK`] stands for every host.
    fn pause_host(&self, host: &str, span: Duration) -> impl Future<Output = Result<(), CrawlError>> + Send;

    /// Books one request to a host, keeps `gap` free after it, and says how long it has to wait.
    fn book_turn(&self, host: &str, gap: Duration) -> impl Future<Output = Result<Duration, CrawlError>> + Send;

    /// The host has answered, and so has the [`NETWORK`].
    fn note_answer(&self, host: &str) -> impl Future<Output = Result<(), CrawlError>> + Send;

    /// The host has failed. Says for how long it has done nothing else, unless it has never answered.
    fn note_silence(&self, host: &str) -> impl Future<Output = Result<Option<Duration>, CrawlError>> + Send;

    fn retry(&self, lease: Lease, after: Duration) -> impl Future<Output = Result<(), CrawlError>> + Send;

    /// Stores the entry and queues its links. Says false if another worker's result came first.
    fn finish(&self, lease: Lease, entry: &mut Entry) -> impl Future<Output = Result<bool, CrawlError>> + Send;
}
