//! Says which of a recording's URLs are its pages, where it has no list of them.

use std::collections::{HashMap, HashSet};

use super::record::{Record, Role};

const MAX_REDIRECTS: usize = 20;

/// The first request of each page, in the order of time.
pub fn infer(records: &[Record]) -> Vec<&Record> {
    let mut records: Vec<_> = records.iter().filter(|record| &*record.method == "GET").collect();
    records.sort_by(|one, other| one.at.total_cmp(&other.at));
    // A crawler such as wget fetches frames and links alike, so each of its documents counts.
    let is_by_browser = records.iter().any(|record| matches!(record.role, Role::Page | Role::Subresource));
    let mut by_url = HashMap::new();
    for record in &records {
        let known = by_url.entry(&*record.url).or_insert(*record);
        if known.redirects_to.is_some() && record.redirects_to.is_none() {
            *known = record;
        }
    }
    let (mut named_pages, mut framed_hosts, mut reached) = (HashSet::new(), HashSet::new(), HashSet::new());
    let (mut page_hosts, mut pages) = (HashSet::new(), Vec::new());
    for record in records {
        let host = host_of(record);
        let next = |hop: &&Record| by_url.get(hop.redirects_to.as_deref()?).copied();
        let hops: Vec<_> = std::iter::successors(Some(record), next).take(MAX_REDIRECTS).collect();
        let landed = hops[hops.len() - 1];
        let is_document = landed.is_html && landed.status < 300;
        let is_candidate = is_document && record.role != Role::Subresource;
        let opens_named_page = is_candidate && record.page.as_ref().is_some_and(|page| named_pages.insert(page));
        let is_page = match record.role {
            Role::Page => true,
            // A frame in a frame may be sent no referrer.
            Role::UnreferredNavigation if is_by_browser => is_document && !framed_hosts.contains(&host),
            _ => is_document && !is_by_browser,
        };
        if (is_page || opens_named_page) && !reached.contains(&*record.url) {
            reached.extend(hops.iter().map(|hop| &*hop.url));
            page_hosts.insert(host_of(landed));
            pages.push(record);
        } else if record.role == Role::OtherNavigation && !page_hosts.contains(&host) {
            framed_hosts.insert(host);
        }
    }
    pages
}

fn host_of(record: &Record) -> &str {
    record.url.split('/').nth(2).unwrap_or_default()
}
