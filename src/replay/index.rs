//! All the archives' records, by URL and by resource. Bodies stay on disk.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use indexmap::IndexSet;

use super::fields::resource_key;
use super::files::{self, Recording, ReplayError};
use super::pages;
use super::record::{Place, Record, normal_url};

#[derive(Default)]
pub struct Index {
    pub records: Vec<Record>,
    by_url: HashMap<Box<str>, Vec<usize>>,
    by_resource: HashMap<u64, Vec<usize>>,
    /// The archives' own pages.
    pub pages: IndexSet<String>,
    /// The first record of each load of those.
    page_starts: HashSet<usize>,
}

/// Gives each revisit the payload that it repeats, which may be in another file, and drops those that have none.
fn resolve_revisits(recordings: &mut [Recording]) {
    let wanted = recordings.iter().flat_map(|recording| &recording.responses);
    let wanted: HashSet<String> = wanted
        .filter_map(|one| Some(one.digest.clone().into_iter().chain([one.refers_to.clone()?])))
        .flatten()
        .collect();
    let mut payloads = HashMap::new();
    for response in recordings.iter().flat_map(|recording| &recording.responses) {
        if let (Place::Warc { head, .. }, None, false) =
            (&response.record.place, &response.refers_to, response.record.lacks_body)
        {
            let url = (response.record.status == 200).then_some(&*response.record.url);
            for key in response.digest.as_deref().into_iter().chain(url).filter(|key| wanted.contains(*key)) {
                payloads.entry(key.to_owned()).or_insert_with(|| (head.clone(), response.digest.clone()));
            }
        }
    }
    let algorithm =
        |digest: &Option<String>| digest.as_ref().and_then(|digest| Some(digest.split_once(':')?.0.to_owned()));
    for recording in recordings {
        recording.responses.retain_mut(|response| {
            let (Some(url), Place::Warc { payload, .. }) = (&response.refers_to, &mut response.record.place) else {
                return true;
            };
            // Under its URL may lie another version, which comparable digests would show.
            let by_url = || {
                payloads
                    .get(url)
                    .filter(|(_, digest)| digest.is_none() || algorithm(digest) != algorithm(&response.digest))
            };
            *payload = response
                .digest
                .as_ref()
                .and_then(|digest| payloads.get(digest))
                .or_else(by_url)
                .map(|(found, _)| found.clone());
            payload.is_some() || response.record.redirects_to.is_some()
        });
    }
}

impl Index {
    pub fn open(paths: &[PathBuf]) -> Result<Self, ReplayError> {
        let mut recordings = files::read_all(paths)?;
        resolve_revisits(&mut recordings);
        let mut index = Self::default();
        for (number, Recording { responses, pages }) in recordings.into_iter().enumerate() {
            let first = index.records.len();
            responses.into_iter().for_each(|response| index.add(Record { recording: number, ..response.record }));
            let inferred = || pages::infer(&index.records[first..]).iter().map(|page| page.url.to_string()).collect();
            for page in pages.filter(|pages| !pages.is_empty()).unwrap_or_else(inferred) {
                let loads = normal_url(&page).map_or(&[][..], |url| index.with_url(url.as_str()));
                let loads = &loads[loads.partition_point(|&load| load < first)..];
                let start = loads
                    .iter()
                    .copied()
                    .min_by_key(|&load| (&*index.records[load].method != "GET", index.records[load].at as i64));
                if let Some(start) = start {
                    index.page_starts.insert(start);
                    index.pages.insert(page);
                }
            }
        }
        if index.records.is_empty() { Err(ReplayError::Empty) } else { Ok(index) }
    }

    fn add(&mut self, record: Record) {
        self.by_url.entry(record.url.clone()).or_default().push(self.records.len());
        if let Ok(url) = record.url.parse() {
            self.by_resource.entry(resource_key(&url, record.at)).or_default().push(self.records.len());
        }
        self.records.push(record);
    }

    pub fn with_url(&self, url: &str) -> &[usize] {
        self.by_url.get(url).map_or(&[], Vec::as_slice)
    }

    pub fn of_resource(&self, key: u64) -> &[usize] {
        self.by_resource.get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn starts_page(&self, record: usize) -> bool {
        self.page_starts.contains(&record)
    }
}
