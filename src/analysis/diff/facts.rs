//! Reads from a scan what a diff compares for each page.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

use super::Kind;
use super::stable::{self, Ports};
use crate::analysis::{Analysis, Link, load, technique_of};
use crate::capture::ResourceKind;
use crate::graph::{EdgeType, Key, PageGraph};
use crate::scan::{Entry, Meta, Scan, ScanError};
use crate::task::Task;
use crate::urls::party_of_text;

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
        let chain = || {
            analysis
                .causes(relation, link)
                .into_iter()
                .map(|cause| format!("{} {}", cause.relation, cause.name))
                .collect()
        };
        page.facts.entry((kind, identity)).or_insert_with(|| (name.into(), chain()));
    };
    for (index, request) in analysis.requests.iter().enumerate() {
        let is_the_page = request.kind() == ResourceKind::Document && analysis.cause(Link::Request(index)).is_none();
        for party in request
            .sent_hops()
            .iter()
            .filter_map(|(_, url)| party_of_text(url))
            .filter(|party| *party != analysis.party && !is_the_page)
        {
            add(Kind::ThirdParty, party.clone(), &party, Some("contacted for"), Link::Request(index));
        }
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
            format!("{} {}", access.party, stable::name(&access.key)),
            &access.key,
            Some("set by"),
            access.actor,
        );
    }
    for (source, edge, target) in graph.edges().filter(|(_, edge, _)| edge.kind == EdgeType::JsCall) {
        let api = graph.graph[target].text(Key::Method);
        if technique_of(api).is_some() {
            let actor = analysis.actor(source, edge);
            add(Kind::Fingerprinting, format!("{} {api}", analysis.party_of(actor)), api, Some("called by"), actor);
        }
    }
}
