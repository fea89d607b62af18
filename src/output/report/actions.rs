//! What each script did, in words, and when things happened on the page.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::analysis::{Analysis, Link, changes_dom};
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType, PageGraph};
use crate::text::shortened;

/// Cookies and stored items have their whole values on their own pages.
const MAX_DETAIL: usize = 1000;
const TIMELINE_BINS: u64 = 100;

/// Its edge's id, its time, its verb, what it was done to, and its place in the source.
#[derive(Serialize)]
pub struct Action(pub u64, u64, &'static str, String, Option<i64>);

pub struct Narrator<'s, 'a> {
    analysis: &'s Analysis<'a>,
    /// What each write of a cookie really did, by its edge.
    cookie_actions: HashMap<u64, &'static str>,
}

impl<'s, 'a> Narrator<'s, 'a> {
    pub fn new(analysis: &'s Analysis<'a>) -> Self {
        let accesses = analysis.accesses().into_iter().filter(|access| access.cookie.is_some());
        Self { analysis, cookie_actions: accesses.map(|access| (access.edge.id, access.action)).collect() }
    }

    pub fn actions_of(&self, script: NodeIndex) -> Vec<Action> {
        let action = |(edge, target): (&Edge, NodeIndex)| {
            let position = edge.data.int(Key::ScriptPosition);
            Action(edge.id, edge.timestamp, self.verb(edge), self.detail(edge, target), position)
        };
        self.analysis.edges_from(script).into_iter().map(action).collect()
    }

    fn verb(&self, edge: &Edge) -> &'static str {
        match edge.kind {
            EdgeType::StorageSet => match self.cookie_actions.get(&edge.id) {
                Some(&"delete") => "deleted",
                Some(&"blocked") => "tried to set",
                _ => "set",
            },
            EdgeType::ReadStorageCall => "read",
            EdgeType::DeleteStorage => "deleted",
            EdgeType::ClearStorage => "cleared",
            EdgeType::CreateNode => "created",
            EdgeType::InsertNode => "inserted",
            EdgeType::RemoveNode => "removed",
            EdgeType::SetAttribute => "changed",
            EdgeType::DeleteAttribute => "removed from",
            EdgeType::AddEventListener => "listened on",
            EdgeType::RemoveEventListener => "stopped listening on",
            EdgeType::RequestStart => "requested",
            EdgeType::JsCall => "called",
            EdgeType::Execute => "ran",
            other => other.name(),
        }
    }

    fn detail(&self, edge: &Edge, target: NodeIndex) -> String {
        let node = &self.analysis.page.graph[target];
        let mut detail = match node.kind {
            NodeType::Script => self.analysis.describe(Link::Script(target)),
            NodeType::DomRoot => edge.data.text(Key::Target).unwrap_or("document").into(),
            NodeType::CookieJar if edge.kind == EdgeType::ReadStorageCall => return "the cookies".into(),
            NodeType::CookieJar => "cookie".into(),
            kind if kind.is_container() => format!("<{}>", node.text(Key::TagName).to_lowercase()),
            NodeType::TextNode => format!("“{}”", shortened(node.text(Key::Text), MAX_DETAIL)),
            kind => shortened(
                [Key::Method, Key::Url].iter().find_map(|key| node.data.text(*key)).unwrap_or(kind.name()),
                MAX_DETAIL,
            ),
        };
        for (key, before) in [(Key::Key, " "), (Key::Value, " = "), (Key::Args, " ")] {
            if let Some(text) = edge.data.text(key).filter(|text| !["[]", "null"].contains(text)) {
                detail.extend([before, &shortened(text, MAX_DETAIL)]);
            }
        }
        detail
    }
}

#[derive(Serialize)]
pub struct Timeline {
    /// How many milliseconds each count is for.
    step: u64,
    lanes: BTreeMap<&'static str, Vec<u32>>,
}

pub fn timeline(page: &PageGraph) -> Timeline {
    let step = page.graph.edge_weights().map(|edge| edge.timestamp).max().unwrap_or_default() / TIMELINE_BINS + 1;
    let mut lanes = BTreeMap::new();
    for edge in page.graph.edge_weights() {
        let lane = match edge.kind {
            kind if changes_dom(kind) => "DOM",
            EdgeType::RequestStart => "Requests",
            EdgeType::Execute | EdgeType::ExecuteFromAttribute => "Scripts",
            EdgeType::StorageSet | EdgeType::ReadStorageCall | EdgeType::DeleteStorage | EdgeType::ClearStorage => {
                "Storage"
            }
            EdgeType::JsCall => "Calls",
            _ => continue,
        };
        lanes.entry(lane).or_insert_with(|| vec![0; TIMELINE_BINS as usize])[(edge.timestamp / step) as usize] += 1;
    }
    Timeline { step, lanes }
}
