//! What a crawl's archive already holds. Only committed records are here, so a revisit never points at one that a kill
//! took away.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use serde_json::Value;

use crate::urls::UrlKey;

/// Past this many, the memory of what is stored starts over.
const MAX_REMEMBERED: usize = 200_000;

#[derive(Default)]
pub struct Payloads {
    /// The URL and date of the record that holds each body, by digest.
    records: Mutex<HashMap<String, (String, String)>>,
    urls: Mutex<HashSet<UrlKey>>,
}

impl Payloads {
    pub fn remember(&self, index: &[(String, Value)]) {
        let (mut records, mut urls) = (self.records.lock(), self.urls.lock());
        if records.len().max(urls.len()) > MAX_REMEMBERED {
            (*records, *urls) = Default::default();
        }
        for (_, fields) in index {
            let [digest, url, date] =
                ["digest", "url", "date"].map(|name| fields[name].as_str().unwrap_or_default().to_owned());
            urls.extend(fields["method"].is_null().then(|| UrlKey::of_text(&url)));
            if fields["mime"] != "warc/revisit" && fields["redacted"].is_null() && url.starts_with("http") {
                records.entry(digest).or_insert((url, date));
            }
        }
    }

    pub(super) fn find(&self, digest: &str) -> Option<(String, String)> {
        self.records.lock().get(digest).cloned()
    }

    pub fn has_url(&self, url: &str) -> bool {
        self.urls.lock().contains(&UrlKey::of_text(url))
    }
}
