//! What comes of trying a URL.

use std::time::Duration;

use url::Url;

use crate::capture::Capture;
use crate::record::{PageRecord, SavedFile, Status};
use crate::scan::{Entry, Outcome};
use crate::task::{Skip, Task};
use crate::urls::UrlKey;

pub enum Attempt {
    Visited(Box<Visit>),
    Skipped(Skip),
    Retry(Duration),
    /// For an outage to end. It uses up no try.
    Wait(Duration),
}

/// A visited page on its way to the scan.
pub struct Visit {
    pub url: Url,
    pub capture: Capture,
    pub entry: Entry,
    /// Made early if the tab needs its links.
    pub record: Option<PageRecord>,
    pub assets: Vec<SavedFile>,
    /// It was redirected to a page that the crawl has under another URL.
    pub is_duplicate: bool,
}

impl Visit {
    pub fn new(task: &Task, url: Url, capture: Capture, claims: Vec<UrlKey>) -> Box<Self> {
        let entry = Entry { claims, ..Entry::new(task.clone(), Outcome::Recorded(Status::Failed)) };
        Box::new(Self { url, capture, entry, record: None, assets: Vec::new(), is_duplicate: false })
    }
}
