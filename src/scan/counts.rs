//! What became of the URLs that a crawl met, in numbers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::capture::ReplayCounts;
use crate::task::Skip;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub pages: PageCounts,
    /// Distinct URLs with no record, by reason.
    pub skipped: BTreeMap<Skip, u64>,
    pub named_urls_failed: u64,
    pub pages_with_timers_pending: u64,
    pub partial_graphs: u64,
    pub bodies_not_archived: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplayCounts>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PageCounts {
    pub total: u64,
    pub success: u64,
    pub auth_wall: u64,
    pub failed: u64,
}

impl Counts {
    pub fn skip(&mut self, reason: Skip, count: u64) {
        if count > 0 {
            *self.skipped.entry(reason).or_default() += count;
        }
    }
}
