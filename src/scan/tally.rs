//! Counts what became of every URL that a crawl met.

use std::collections::HashMap;

use super::{Counts, Entry, Outcome, PageCounts};
use crate::capture::ReplayCounts;
use crate::record::Status;
use crate::task::Skip;
use crate::urls::UrlKey;

#[derive(Default)]
pub struct Tally {
    counts: Counts,
    /// A link that one page skips may be crawled by way of another, and is then none.
    fates: HashMap<UrlKey, Option<Skip>>,
}

impl Tally {
    pub fn has_met(&self, key: UrlKey) -> bool {
        self.fates.contains_key(&key)
    }

    pub fn add(&mut self, entry: &Entry) {
        let counts = &mut self.counts;
        let fate = match entry.outcome {
            Outcome::Skipped(reason) => Some(reason),
            Outcome::Recorded(status) => {
                counts.pages.total += 1;
                *match status {
                    Status::Success => &mut counts.pages.success,
                    Status::AuthWall => &mut counts.pages.auth_wall,
                    Status::Failed => &mut counts.pages.failed,
                } += 1;
                counts.named_urls_failed += u64::from(status == Status::Failed && entry.task.is_named());
                counts.pages_with_timers_pending += u64::from(entry.has_timers_pending);
                counts.partial_graphs += u64::from(entry.is_partial);
                counts.bodies_not_archived += entry.bodies_not_archived;
                if let Some(ReplayCounts { exact, inexact, missed }) = entry.replay {
                    let all = counts.replay.get_or_insert_default();
                    (all.exact, all.inexact, all.missed) =
                        (all.exact + exact, all.inexact + inexact, all.missed + missed);
                }
                None
            }
        };
        self.fates.insert(entry.task.key(), fate);
        for (key, reason) in &entry.skipped {
            self.fates.entry(*key).or_insert(Some(*reason));
        }
    }

    pub fn pages(&self) -> PageCounts {
        self.counts.pages
    }

    pub fn counts(&self) -> Counts {
        let mut counts = self.counts.clone();
        self.fates.values().flatten().for_each(|reason| counts.skip(*reason, 1));
        counts
    }
}
