//! Who acts on a page, by party.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use serde::Serialize;

use super::{Analysis, Link};
use crate::graph::{Edge, EdgeType, Key, NodeType};
use crate::urls::host_of_text;

#[derive(Clone, Debug, Default, Serialize)]
pub struct PartySummary {
    pub party: String,
    pub owner: Option<String>,
    /// Those of its hosts that were contacted.
    pub categories: BTreeSet<String>,
    pub third_party: bool,
    pub pages: u64,
    pub scripts: u64,
    /// To this party, each hop of a redirect counted.
    pub requests: u64,
    pub bytes: i64,
    pub cookies: BTreeSet<String>,
    /// By its scripts.
    pub dom_changes: u64,
    /// By those of its scripts that fingerprint.
    pub fingerprinting_calls: u64,
    pub techniques: BTreeSet<&'static str>,
}

pub fn changes_dom(kind: EdgeType) -> bool {
    matches!(
        kind,
        EdgeType::CreateNode
            | EdgeType::InsertNode
            | EdgeType::RemoveNode
            | EdgeType::SetAttribute
            | EdgeType::DeleteAttribute
    )
}

impl Analysis<'_> {
    pub fn summary(&self) -> Vec<PartySummary> {
        let mut parties: HashMap<String, PartySummary> = HashMap::new();
        let actors = self
            .scripts
            .keys()
            .map(|&node| (node, Link::Script(node)))
            .chain(self.page.nodes_of(NodeType::UnknownActor).map(|node| (node, Link::Unknown)));
        for (node, actor) in actors {
            let summary = parties.entry(self.party_of(actor)).or_default();
            summary.scripts += u64::from(actor != Link::Unknown);
            summary.dom_changes +=
                self.edges_from(node).iter().filter(|(edge, _)| changes_dom(edge.kind)).count() as u64;
        }
        for found in self.fingerprinters() {
            let summary = parties.entry(self.party_of(found.script)).or_default();
            let times = |call: &Edge| call.data.int(Key::Repeats).unwrap_or_default().max(0) as u64 + 1;
            summary.fingerprinting_calls += found.calls.iter().map(|(_, call)| times(call)).sum::<u64>();
            summary.techniques.extend(found.techniques_of_calls());
        }
        for request in &self.requests {
            for (hop, (_, url)) in request.sent_hops().iter().enumerate() {
                let host = host_of_text(url).unwrap_or(self.host.clone());
                let summary = parties.entry(self.party_at(&host)).or_default();
                summary.categories.extend(self.ownership(&host).category.map(String::from));
                summary.owner = summary.owner.take().or(self.ownership(&host).owner.map(String::from));
                summary.requests += 1;
                summary.bytes = summary
                    .bytes
                    .saturating_add(request.size().filter(|_| hop + 1 == request.hops.len()).unwrap_or_default());
            }
        }
        for access in self.cookies_set() {
            parties.entry(self.party_at(&access.host)).or_default().cookies.insert(access.key);
        }
        merge_summaries(parties.into_iter().map(|(party, summary)| PartySummary {
            third_party: party != self.party,
            owner: self.ownership(&party).owner.map(String::from).or(summary.owner.clone()),
            party,
            pages: 1,
            ..summary
        }))
    }
}

/// First parties first, and then the most widespread and the busiest.
pub fn merge_summaries(summaries: impl IntoIterator<Item = PartySummary>) -> Vec<PartySummary> {
    let mut merged: IndexMap<_, PartySummary> = IndexMap::new();
    for one in summaries {
        let empty = || PartySummary {
            party: one.party.clone(),
            owner: one.owner.clone(),
            third_party: one.third_party,
            ..PartySummary::default()
        };
        let all = merged.entry((one.party.clone(), one.third_party)).or_insert_with(empty);
        all.pages += one.pages;
        all.scripts += one.scripts;
        all.requests += one.requests;
        all.bytes = all.bytes.saturating_add(one.bytes);
        all.dom_changes += one.dom_changes;
        all.fingerprinting_calls += one.fingerprinting_calls;
        all.categories.extend(one.categories);
        all.cookies.extend(one.cookies);
        all.techniques.extend(one.techniques);
    }
    merged.sort_by_cached_key(|_, all| {
        (all.third_party, std::cmp::Reverse((all.pages, all.requests)), all.party.clone())
    });
    merged.into_values().collect()
}
