//! Reads from a scan what a diff compares for each page.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

use super::Kind;
use crate::analysis::stable::{self, Ports};
use crate::analysis::{Analysis, Link, load};
use crate::graph::{EdgeType, Key, PageGraph};
use crate::scan::{Entry, Meta, Scan, ScanError};
use crate::task::Task;

pub struct Page {
    pub url: String,
    /// In the form that pages are matched by.
    pub landed: String,
    pub status: String,
    pub error: String,
    pub title: String,
    pub text: String,
    /// By kind and stable identity: the name to show, and the chain of causes.
    pub facts: BTreeMap<(Kind, String), (String, Vec<String>)>,
}

pub fn read(scan: &Scan, meta: &Meta, with_graphs: bool) -> Result<BTreeMap<String, Page>, ScanError> {
    let ports = Ports::of(meta);
    let identity = |url: &str| Task::seed(ports.remove(url)).key().to_string();
    let page = |entry: Result<Entry, ScanError>| {
        let entry = entry?;
        let Some(record) = entry.record.and_then(|json| serde_json::from_str::<Value>(json.get()).ok()) else {
            return Ok(None);
        };
        let [landed, status, error, title, markdown] = ["final_url", "status", "error", "title", "markdown"]
            .map(|key| record[key].as_str().unwrap_or_default().to_owned());
        let text = stable::text(&ports.remove(&format!("{title}\n{markdown}\n")));
        let mut page = Page {
            url: entry.task.url,
            landed: identity(&stable::query_of(&landed)),
            status,
            error,
            title,
            text,
            facts: BTreeMap::new(),
        };
        for path in entry.graphs.iter().filter(|_| with_graphs) {
            let graph =
                load(&scan.file(path)?).map_err(|error| scan.cannot_read(path)(std::io::Error::other(error)))?;
            add_facts(&graph, &ports, &mut page);
        }
        for party in record["third_parties"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            page.facts.entry((Kind::ThirdParty, party.into())).or_insert((party.into(), Vec::new()));
        }
        Ok(Some((identity(&page.url), page)))
    };
    scan.entries()?.par_bridge().filter_map(|entry| page(entry).transpose()).collect()
}

fn add_facts(graph: &PageGraph, ports: &Ports, page: &mut Page) {
    let analysis = Analysis::new(graph);
    let mut add = |kind, identity: String, name: &str, relation, link| {
        page.facts.entry((kind, identity)).or_insert_with(|| (name.into(), analysis.causes_in_words(relation, link)));
    };
    for (index, _, host) in analysis.third_party_hops() {
        let party = analysis.party_at(&host);
        add(Kind::ThirdParty, party.clone(), &party, Some("contacted for"), Link::Request(index));
    }
    for (&node, script) in &analysis.scripts {
        let identity = if script.url.starts_with("http") {
            stable::script_url(&ports.remove(script.url))
        } else {
            stable::code(graph.graph[node].text(Key::Source))
        };
        let name = analysis.describe(Link::Script(node));
        add(Kind::Script, identity, name.trim_start_matches("script "), None, Link::Script(node));
    }
    for access in analysis.cookies_set() {
        add(
            Kind::Cookie,
            format!("{} {}", analysis.party_at(&access.host), stable::name(&access.key)),
            &access.key,
            Some("set by"),
            access.actor,
        );
    }
    for found in analysis.fingerprinters() {
        // A test of fonts by the size of elements calls no watched API.
        let by_styles = found.techniques.iter().filter(|(_, edge)| edge.kind != EdgeType::JsCall);
        for (name, _) in found.calls.iter().chain(by_styles) {
            let identity = format!("{} {name}", analysis.party_of(found.script));
            add(Kind::Fingerprinting, identity, name, Some("called by"), found.script);
        }
    }
}
