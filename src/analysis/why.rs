//! Explains a request, cookie, element or script by its chain of causes.

use std::cell::LazyCell;

use scraper::{Html, Selector};
use serde::Serialize;

use super::cause::MAX_CHAIN;
use super::{Analysis, Link};
use crate::graph::{Key, NodeIndex, NodeType, Replay};
use crate::text::shortened;

pub enum Subject {
    Request(String),
    /// A cookie's name, or a key in local or session storage.
    Stored(String),
    Element(Selector),
    Script(String),
}

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub subject: String,
    pub id: Option<String>,
    /// Nearest first.
    pub chain: Vec<Cause>,
    pub leaks: Vec<Leak>,
}

#[derive(Debug, Serialize)]
pub struct Cause {
    pub relation: &'static str,
    pub name: String,
    pub id: Option<String>,
    pub party: String,
}

/// A stored value that left in a request to another party.
#[derive(Debug, Serialize)]
pub struct Leak {
    pub stored: String,
    pub url: String,
    pub party: String,
    pub place: &'static str,
}

impl Analysis<'_> {
    pub fn why(&self, subject: &Subject) -> Vec<Explanation> {
        let mut writes = self.accesses();
        writes.retain(|access| matches!((access.area, access.action), (_, "set" | "blocked") | ("cookie", "delete")));
        let name_of = |access: &super::stored::Access| {
            format!("{}{} {}", access.area, if access.area == "cookie" { "" } else { " storage" }, access.key)
        };
        let is_asked = |&index: &usize| match subject {
            Subject::Request(text) => self.requests[index].hops.iter().any(|(_, url)| url.contains(text)),
            _ => true,
        };
        let asked = (0..self.requests.len()).filter(is_asked);
        let sent = LazyCell::new(|| self.sent_in(asked.clone()));
        let leaks = |access| {
            self.leaks_of(access, &sent).into_iter().map(move |(hop, place)| {
                (hop.request, Leak { stored: name_of(access), url: hop.url.into(), party: hop.party.clone(), place })
            })
        };
        let explain = |link| Explanation {
            subject: self.describe(link),
            id: self.id_of(link),
            chain: self.causes(None, link),
            leaks: Vec::new(),
        };
        match subject {
            Subject::Request(_) => {
                let mut found: indexmap::IndexMap<_, _> =
                    asked.clone().map(|index| (index, explain(Link::Request(index)))).collect();
                let mut traced = std::collections::HashSet::new();
                let distinct = writes.iter().filter(|access| traced.insert((access.area, &access.key, &access.value)));
                for (index, leak) in distinct.take(if found.is_empty() { 0 } else { 1000 }).flat_map(leaks) {
                    found.entry(index).and_modify(|explanation| explanation.leaks.push(leak));
                }
                found.into_values().collect()
            }
            Subject::Stored(name) => {
                let explain = |access| Explanation {
                    subject: format!(
                        "{} = {}",
                        name_of(access),
                        shortened(access.value.as_deref().unwrap_or_default(), 80)
                    ),
                    id: Some(format!("e{}", access.edge.id)),
                    chain: self.causes(
                        Some(match access.action {
                            "set" => "set by",
                            "delete" => "deleted by",
                            _ => "refused from",
                        }),
                        access.actor,
                    ),
                    leaks: leaks(access).map(|(_, leak)| leak).collect(),
                };
                writes.iter().filter(|access| access.key.trim() == name).map(explain).collect()
            }
            Subject::Element(selector) => {
                self.select(selector).into_iter().map(|node| explain(Link::Element(node, u64::MAX))).collect()
            }
            Subject::Script(text) => self.scripts_matching(text).into_iter().map(explain).collect(),
        }
    }

    /// With `relation`, the link itself comes first.
    pub fn causes(&self, relation: Option<&'static str>, link: Link) -> Vec<Cause> {
        let cause = |(relation, link)| Cause {
            relation,
            name: self.describe(link),
            id: self.id_of(link),
            party: self.party_of(link),
        };
        let mut chain: Vec<_> = self.chain(link).collect();
        if chain.len() == MAX_CHAIN && self.cause(chain[MAX_CHAIN - 1].1).is_some() {
            chain.extend(self.page.page_root().map(|root| ("through further causes from", Link::Document(root))));
        }
        relation.map(|relation| (relation, link)).into_iter().chain(chain).map(cause).collect()
    }

    /// In every frame as it stood at the end. If nothing there matches, among the elements that were removed or never inserted.
    fn select(&self, selector: &Selector) -> Vec<NodeIndex> {
        const MARKER: &str = "webvac-node";
        let (replay, graph) = (Replay::new(self.page, None), &self.page.graph);
        let matches_under = |top: NodeIndex| {
            let html = replay.html_marking(top, Some(MARKER));
            let parsed = if graph[top].kind == NodeType::DomRoot {
                Html::parse_document(&html)
            } else {
                Html::parse_fragment(&format!("<template>{html}"))
            };
            let indices = parsed.select(selector).filter_map(|element| element.attr(MARKER)?.parse().ok());
            indices.filter(|&index| index < graph.node_count()).map(NodeIndex::new).collect::<Vec<_>>()
        };
        let shown: Vec<_> = self.page.nodes_of(NodeType::DomRoot).flat_map(matches_under).collect();
        if !shown.is_empty() {
            return shown;
        }
        let is_loose = |node: &NodeIndex| replay.parent(*node).is_none() && graph[*node].data.get(Key::Host).is_none();
        self.page
            .nodes_of(NodeType::HtmlElement)
            .chain(self.page.nodes_of(NodeType::FrameOwner))
            .filter(is_loose)
            .flat_map(matches_under)
            .collect()
    }
}
