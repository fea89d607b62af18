//! Script sources that the browser has already handed over, by hash, so that each crosses once.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::capture::Text;

const MAX_BYTES: usize = 24 << 20;

#[derive(Debug, Default)]
pub struct SourceCache(Mutex<(HashMap<String, Text>, usize)>);

impl SourceCache {
    pub fn get(&self, hash: &str) -> Option<Text> {
        self.0.lock().0.get(hash).cloned()
    }

    /// Starts over when full: what a site still uses comes back with its next page.
    pub fn insert(&self, hash: &str, source: &Text) {
        let (sources, bytes) = &mut *self.0.lock();
        *bytes += source.len() + 200;
        if *bytes > MAX_BYTES {
            sources.clear();
            *bytes = source.len();
        }
        sources.insert(hash.into(), source.clone());
    }
}
