//! Explains a request, cookie, element or script by its chain of causes.

use std::cell::LazyCell;

use indexmap::IndexMap;
use scraper::{Html, Selector};
use serde::Serialize;

use super::cause::{MAX_CHAIN, Step};
use super::flows::Flow;
use super::joined::edge_id;
use super::stored::Access;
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
    pub token: String,
    pub encoding: String,
}

impl Analysis<'_> {
    pub fn why(&self, subject: &Subject) -> Vec<Explanation> {
        let accesses = LazyCell::new(|| self.accesses());
        let sent = LazyCell::new(|| self.all_sent());
        let asked_for = if let Subject::Stored(name) = subject { Some(&**name) } else { None };
        let flows = LazyCell::new(|| self.flows(&accesses, &sent, asked_for));
        let explain = |link| Explanation {
            subject: self.describe(link),
            id: self.id_of(link),
            chain: self.causes(None, link),
            leaks: Vec::new(),
        };
        match subject {
            Subject::Request(text) => {
                let is_asked = |&index: &usize| self.requests[index].hops.iter().any(|(_, url)| url.contains(text));
                let mut found: IndexMap<_, _> = (0..self.requests.len())
                    .filter(is_asked)
                    .map(|index| (index, explain(Link::Request(index))))
                    .collect();
                for flow in if found.is_empty() { &[][..] } else { &flows } {
                    found.entry(flow.sent.request).and_modify(|explanation| explanation.leaks.push(self.leak(flow)));
                }
                found.into_values().collect()
            }
            Subject::Stored(name) => {
                let is_write = |access: &&Access| {
                    matches!((access.area, access.action), (_, "set" | "blocked") | ("cookie", "delete"))
                };
                let writes = accesses.iter().filter(is_write).filter(|access| access.key.trim() == name);
                writes.map(|access| self.explain_write(access, &flows)).collect()
            }
            Subject::Element(selector) => {
                self.select(selector).into_iter().map(|node| explain(Link::Element(node, u64::MAX))).collect()
            }
            Subject::Script(text) => self.scripts_matching(text).into_iter().map(explain).collect(),
        }
    }

    fn explain_write(&self, access: &Access, flows: &[Flow]) -> Explanation {
        let relation = match access.action {
            "set" => "set by",
            "delete" => "deleted by",
            _ => "refused from",
        };
        let is_of_this_value = |flow: &&Flow| {
            (flow.item.source, &flow.item.key) == (access.source(), &access.key)
                && (flow.stored.is_some_and(|edge| edge.id == access.edge.id)
                    || flow.sent.edge.id > access.edge.id && access.bare_value().contains(&flow.token))
        };
        let value = shortened(access.value.as_deref().unwrap_or_default(), 80);
        Explanation {
            subject: format!("{} {} = {value}", access.source(), access.key),
            id: Some(edge_id(access.edge)),
            chain: self.causes(Some(relation), access.actor),
            leaks: flows.iter().filter(is_of_this_value).map(|flow| self.leak(flow)).collect(),
        }
    }

    fn leak(&self, flow: &Flow) -> Leak {
        Leak {
            stored: format!("{} {}", flow.item.source, flow.item.key),
            url: flow.sent.url.into(),
            party: self.party_at(&flow.sent.host),
            place: match flow.place {
                "url" | "location" => "URL",
                "body" => "body",
                _ => "headers",
            },
            token: flow.token.clone(),
            encoding: flow.encoding.clone(),
        }
    }

    pub fn causes_in_words(&self, relation: Option<&'static str>, link: Link) -> Vec<String> {
        self.causes(relation, link).into_iter().map(|cause| format!("{} {}", cause.relation, cause.name)).collect()
    }

    /// With `relation`, the link itself comes first.
    pub fn causes(&self, relation: Option<&'static str>, link: Link) -> Vec<Cause> {
        let mut chain: Vec<_> = self.chain(link).collect();
        if chain.len() == MAX_CHAIN && self.cause(chain[MAX_CHAIN - 1].1).is_some() {
            chain.extend(self.page.page_root().map(|root| ("through further causes from", Link::Document(root))));
        }
        relation.map(|relation| (relation, link)).into_iter().chain(chain).map(|step| self.cause_at(step)).collect()
    }

    pub fn cause_at(&self, (relation, link): Step) -> Cause {
        Cause { relation, name: self.describe(link), id: self.id_of(link), party: self.party_of(link) }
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
