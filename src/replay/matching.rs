//! Finds the record that answers a request.
//!
//! As in pywb and wabac.js, an equal URL and body win, then the most similar parameters, and among equals the record
//! nearest to the page in time. Unlike them, it would rather miss than answer with what is plainly another resource,
//! as a wrong script would draw wrong edges.

use std::cmp::Reverse;
use std::collections::HashSet;

use url::Url;

use super::fields::{Difference, SentBody, resource_key, url_fields};
use super::index::Index;
use super::record::Record;
use crate::capture::{Millis, now};

/// Where an archive does not name its page loads, a record this soon after a page is taken for that page's.
const PAGE_LOAD_MS: Millis = 120_000.0;
/// A resource can have millions of records, of which only the nearest are compared.
const MAX_COMPARED: usize = 1000;
/// A request that agrees in more values than this is taken for the same, though like a beacon it differs in many.
const BEACON_FIELDS: usize = 3;
/// The query of such a file seldom does more than name its version.
const STATIC_ENDINGS: [&str; 14] =
    ["js", "css", "gif", "jpg", "jpeg", "png", "webp", "svg", "ico", "woff", "woff2", "ttf", "mp4", "webm"];

pub struct Wanted {
    pub method: String,
    pub url: Url,
    pub sent: SentBody,
    /// The first byte, and the last if the request names one.
    pub range: Option<(u64, Option<u64>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    pub record: usize,
    pub is_exact: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    SamePage,
    SameRecording,
    Elsewhere,
}

/// The state of one page's replay.
#[derive(Default)]
pub struct Playback {
    /// The URL that was asked for, until it has been answered.
    opening: Option<Url>,
    /// The record that the page was loaded from.
    anchor: Option<usize>,
    served: HashSet<usize>,
}

impl Playback {
    pub fn of_page(url: Option<Url>) -> Self {
        Self { opening: url, ..Self::default() }
    }

    pub fn opens_with(&self, url: &Url) -> bool {
        self.opening.as_ref() == Some(url)
    }

    /// A page that is archived under another URL is opened again there.
    pub fn reopen_at(&mut self, url: Url) {
        *self = Self::of_page(Some(url));
    }

    pub fn find(&mut self, index: &Index, wanted: &Wanted) -> Option<Found> {
        let found = self.find_equal(index, wanted).or_else(|| self.find_similar(index, wanted))?;
        if self.opening.take_if(|url| *url == wanted.url).is_some() {
            self.anchor = Some(found.record);
        }
        self.served.insert(found.record);
        Some(found)
    }

    fn nearness(&self, index: &Index, record: &Record) -> Nearness {
        let Some(page) = self.anchor.map(|anchor| &index.records[anchor]) else { return Nearness::Elsewhere };
        let is_of_page = match (&page.page, &record.page) {
            (Some(own), Some(other)) => own == other,
            _ => (-1000.0..PAGE_LOAD_MS).contains(&(record.at - page.at)),
        };
        match (record.recording == page.recording, is_of_page) {
            (true, true) => Nearness::SamePage,
            (true, false) => Nearness::SameRecording,
            (false, _) => Nearness::Elsewhere,
        }
    }

    /// Lower is better. A page's own records of one URL are given in their order, and the last from then on.
    fn rank(&self, index: &Index, number: usize) -> impl Ord + use<> {
        let record = &index.records[number];
        let (nearness, is_served) = (self.nearness(index, record), self.served.contains(&number));
        let (at, position) = (record.at as i64, number as i64);
        let order = match self.anchor {
            None => (!index.starts_page(number), -at, position),
            Some(_) if nearness == Nearness::SamePage && is_served => (true, -at, -position),
            Some(_) if nearness == Nearness::SamePage => (false, at, position),
            Some(anchor) => (false, (at - index.records[anchor].at as i64).abs(), position),
        };
        (record.lacks_body && record.status < 300, nearness, order)
    }

    fn find_equal(&self, index: &Index, wanted: &Wanted) -> Option<Found> {
        let is_equal = |number: &usize| {
            let record = &index.records[*number];
            can_answer(record, wanted) && record.sent.as_ref().is_some_and(|sent| sent.digest == wanted.sent.digest)
        };
        let record = index
            .with_url(wanted.url.as_str())
            .iter()
            .copied()
            .filter(is_equal)
            .min_by_key(|&number| self.rank(index, number))?;
        let Record { lacks_body, status, .. } = index.records[record];
        Some(Found { record, is_exact: !lacks_body || status >= 300 })
    }

    fn find_similar(&self, index: &Index, wanted: &Wanted) -> Option<Found> {
        let at = now();
        let mut candidates = index.of_resource(resource_key(&wanted.url, at)).to_vec();
        // A redirect from `http:` or to `www.` would send the request back to itself.
        candidates.retain(|&number| {
            let record = &index.records[number];
            can_answer(record, wanted) && record.redirects_to.as_deref() != Some(wanted.url.as_str())
        });
        candidates.sort_by_cached_key(|&number| self.rank(index, number));
        let in_url = url_fields(&wanted.url, at);
        let is_static = wanted.method == "GET"
            && wanted.url.path().rsplit_once('.').is_some_and(|(_, ending)| STATIC_ENDINGS.contains(&ending));
        let compare = |number: usize| {
            let record = &index.records[number];
            let of_url = Difference::between(&in_url, &url_fields(&record.url.parse().ok()?, record.at));
            let of_body = record
                .sent
                .as_ref()
                .map(|sent| Difference::between(&wanted.sent.fields, &sent.fields))
                .unwrap_or_default();
            let (equal, tokens, plain) =
                (of_url.equal + of_body.equal, of_url.tokens + of_body.tokens, of_url.plain + of_body.plain);
            let is_acceptable = match self.nearness(index, record) {
                Nearness::Elsewhere => tokens + plain == 0,
                _ if record.status == 204 => true,
                _ => !of_url.has_other_id && (plain == 0 || equal > plain.min(BEACON_FIELDS) || is_static),
            };
            is_acceptable.then_some((number, (2 * plain + tokens, Reverse(equal))))
        };
        let (record, _) =
            candidates.into_iter().take(MAX_COMPARED).filter_map(compare).min_by_key(|(_, distance)| *distance)?;
        Some(Found { record, is_exact: false })
    }
}

fn can_answer(record: &Record, wanted: &Wanted) -> bool {
    let has_range = record.range.is_none_or(|(first, last)| {
        wanted.range.is_some_and(|(from, to)| from == first && to.is_none_or(|to| to == last))
    });
    // A player would ask for an empty range again and again.
    has_range
        && !(record.status == 206 && record.lacks_body)
        && (*record.method == wanted.method || wanted.method == "HEAD" && &*record.method == "GET")
}
