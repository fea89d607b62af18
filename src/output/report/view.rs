//! The viewer: one offline HTML file. All that the page recorded is data in it, and is shown only as text.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use askama::Template;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::offline::{STYLE, policy_for};
use crate::analysis::{Analysis, Link, PartySummary, changes_dom, technique_of};
use crate::capture::ResourceKind;
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType, PageGraph};
use crate::text::shortened;

const SCRIPT: &str = include_str!("view.js");
const TIMELINE_BINS: u64 = 120;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Small enough to write beside every graph: each script's first actions, and the start of its source.
    Brief,
    Full,
}

#[derive(Template)]
#[template(config = "src/askama.toml", path = "output/report/view.html")]
struct View<'a> {
    policy: String,
    style: &'a str,
    script: &'a str,
    page: &'a PageGraph,
    parties: Vec<PartySummary>,
    data: String,
}

pub fn write_view(page: &PageGraph, detail: Detail, out: &mut impl Write) -> io::Result<()> {
    let analysis = Analysis::new(page);
    let data = json!({ "items": analysis.view_items(detail), "timeline": timeline(page), "duration": duration(page) });
    let data = data.to_string().replace('<', "\\u003c");
    View { policy: policy_for(SCRIPT), style: STYLE, script: SCRIPT, page, parties: analysis.summary(), data }
        .write_into(out)
}

fn duration(page: &PageGraph) -> u64 {
    page.graph.edge_weights().map(|edge| edge.timestamp).max().unwrap_or_default().saturating_add(1)
}

fn category(kind: EdgeType) -> Option<&'static str> {
    match kind {
        _ if changes_dom(kind) => Some("DOM"),
        EdgeType::RequestStart => Some("requests"),
        EdgeType::Execute | EdgeType::ExecuteFromAttribute => Some("scripts"),
        EdgeType::StorageSet | EdgeType::ReadStorageCall | EdgeType::DeleteStorage | EdgeType::ClearStorage => {
            Some("storage")
        }
        EdgeType::JsCall => Some("API calls"),
        EdgeType::AddEventListener | EdgeType::RemoveEventListener | EdgeType::EventListener => Some("listeners"),
        _ => None,
    }
}

fn timeline(page: &PageGraph) -> BTreeMap<&'static str, Vec<u32>> {
    let (mut lanes, duration) = (BTreeMap::new(), u128::from(duration(page)));
    for edge in page.graph.edge_weights() {
        let bin = (u128::from(edge.timestamp) * u128::from(TIMELINE_BINS) / duration).min(u128::from(TIMELINE_BINS) - 1)
            as usize;
        category(edge.kind)
            .into_iter()
            .for_each(|lane| lanes.entry(lane).or_insert_with(|| vec![0; TIMELINE_BINS as usize])[bin] += 1);
    }
    lanes
}

impl Analysis<'_> {
    /// Documents, scripts and requests, each with the index of the one that loaded it.
    fn view_items(&self, detail: Detail) -> Vec<Value> {
        let graph = &self.page.graph;
        let is_shown = |root: &NodeIndex| {
            Some(*root) == self.page.page_root() || !self.page.edges_into(*root, EdgeType::CrossDom).is_empty()
        };
        let mut links: IndexSet<_> =
            self.page.nodes_of(NodeType::DomRoot).filter(is_shown).map(Link::Document).collect();
        links.extend(
            self.scripts.keys().map(|&node| Link::Script(node)).chain((0..self.requests.len()).map(Link::Request)),
        );
        let ran: HashMap<_, _> = self.scripts.iter().map(|(node, script)| (script.url, node)).collect();
        let (most_actions, most_source) = if detail == Detail::Brief { (100, 4000) } else { (usize::MAX, usize::MAX) };
        let item = |&link: &Link| {
            let party = self.party_of(link);
            let mut item = json!({
                "name": self.describe(link), "third": party != self.party, "party": party,
                "parent": self.chain(link).find_map(|(_, cause)| links.get_index_of(&cause)),
                "chain": Value::from_iter(self.chain(link).take(30).map(|(relation, cause)| format!("{relation} {}", self.describe(cause)))),
            });
            let own = match link {
                Link::Request(index) => {
                    let request = &self.requests[index];
                    let status = request.answer.and_then(|edge| {
                        edge.data
                            .int(Key::HttpStatus)
                            .map(|status| status.to_string())
                            .or(edge.data.text(Key::Error).map(String::from))
                    });
                    let is_drawn = request.kind() != ResourceKind::Document && !ran.contains_key(request.url());
                    json!({ "kind": "request", "time": request.start().timestamp, "drawn": is_drawn, "facts": format!("{} · {} bytes", status.unwrap_or_default(), request.size().unwrap_or_default()) })
                }
                Link::Script(node) => {
                    let (edges, source) = (self.edges_from(node), graph[node].text(Key::Source));
                    let actions = edges.iter().take(most_actions).map(|(edge, target)| {
                        json!([
                            edge.timestamp,
                            edge.kind.name(),
                            self.action(edge, *target),
                            edge.data.int(Key::ScriptPosition)
                        ])
                    });
                    let is_cut = edges.len() > most_actions || source.len() > most_source;
                    json!({
                        "kind": "script", "time": graph[node].timestamp, "drawn": true, "facts": format!("{} actions · {} bytes", edges.len(), source.len()),
                        "actions": Value::from_iter(actions), "source": shortened(source, most_source), "cut": is_cut,
                    })
                }
                Link::Document(root) | Link::Element(root, _) => {
                    json!({ "kind": "document", "time": graph[root].timestamp, "drawn": true, "facts": "" })
                }
                Link::Unknown | Link::Relayed { .. } => Value::Null,
            };
            own.as_object().into_iter().flatten().for_each(|(key, value)| item[key] = value.clone());
            item
        };
        links.iter().map(item).collect()
    }

    fn action(&self, edge: &Edge, target: NodeIndex) -> String {
        let node = &self.page.graph[target];
        let name = match node.kind {
            NodeType::Script => self.describe(Link::Script(target)),
            kind if kind.is_container() => format!("<{}>", node.text(Key::TagName).to_lowercase()),
            NodeType::TextNode => format!("“{}”", shortened(node.text(Key::Text), 80)),
            kind => [Key::Method, Key::Url].iter().find_map(|key| node.data.text(*key)).unwrap_or(kind.name()).into(),
        };
        let details = [Key::Key, Key::Value, Key::Args]
            .into_iter()
            .filter_map(|key| edge.data.text(key))
            .map(|text| shortened(text, 200));
        let technique = technique_of(node.text(Key::Method)).map(|technique| format!("(fingerprinting: {technique})"));
        std::iter::once(shortened(&name, 300)).chain(details).chain(technique).collect::<Vec<_>>().join(" ")
    }
}
