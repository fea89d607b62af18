//! What a report needs of a graph. A crawl keeps it in the journal, so that its exports need not read the graph again.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tables::{Filter, Listing};
use super::{Analysis, PartySummary};
use crate::graph::PageGraph;

/// The keys of a row of `cookies` that the report shows.
const COOKIE_KEYS: [&str; 9] =
    ["id", "name", "domain", "party", "owner", "purpose", "lifetime", "phase", "third_party"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    /// The graph's path in its scan.
    pub graph: String,
    /// Why the graph is partial.
    pub gaps: Vec<String>,
    pub findings: Vec<Value>,
    /// Those that were kept.
    pub cookies: Vec<Value>,
    pub third_parties: Vec<Contact>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contact {
    pub party: String,
    pub owner: Option<String>,
    pub categories: Vec<String>,
    pub requests: u64,
}

impl Digest {
    pub fn of(path: &str, analysis: &Analysis) -> Self {
        let [cookies, findings] = analysis.list([Listing::Cookies, Listing::Findings], &Filter::default());
        Self::from_rows(path, analysis.page, &cookies, findings, &analysis.summary())
    }

    pub fn from_rows(
        path: &str,
        page: &PageGraph,
        cookies: &[Value],
        findings: Vec<Value>,
        parties: &[PartySummary],
    ) -> Self {
        let brief = |cookie: &Value| Value::from_iter(COOKIE_KEYS.map(|key| (key, cookie[key].clone())));
        let contact = |party: &PartySummary| Contact {
            party: party.party.clone(),
            owner: party.owner.clone(),
            categories: party.categories.iter().cloned().collect(),
            requests: party.requests,
        };
        Self {
            graph: path.into(),
            gaps: gaps_of(page),
            findings,
            cookies: cookies.iter().filter(|cookie| cookie["kept"] == true).map(brief).collect(),
            third_parties: parties
                .iter()
                .filter(|party| party.third_party && party.requests > 0)
                .map(contact)
                .collect(),
        }
    }
}

fn gaps_of(page: &PageGraph) -> Vec<String> {
    let counted = [
        ("events_dropped", "events were not recorded"),
        ("calls_dropped", "calls or console messages were not recorded"),
        ("sources_missing", "scripts have no source"),
        ("recorder_faults", "events were lost to a fault of webvac's"),
    ];
    let early = page.description.notes.get("ended_early").map(|reason| format!("the recording ended early: {reason}"));
    let counts = counted
        .iter()
        .filter(|(note, _)| page.count(note) > 0)
        .map(|(note, words)| format!("{} {words}", page.count(note)));
    let gaps: Vec<_> = early.into_iter().chain(counts).filter(|_| page.is_partial()).collect();
    if gaps.is_empty() && page.is_partial() { vec!["the graph does not say why".into()] } else { gaps }
}
