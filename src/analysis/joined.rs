//! Joins a graph's edges into requests and scripts, on which every query builds.

use std::cell::OnceCell;

use foldhash::HashMap;
use indexmap::IndexMap;
use petgraph::Direction;
use petgraph::visit::EdgeRef;

use super::knowledge::Knowledge;
use crate::capture::{Header, Headers, ResourceKind};
use crate::graph::{Edge, EdgeIndex, EdgeType, Key, NodeIndex, NodeType, PageGraph};
use crate::urls::{host_of_text, party_of_text};

pub(super) const URL_ATTRIBUTES: [&str; 6] = ["src", "href", "srcset", "data", "poster", "srcdoc"];
const REQUESTING_APIS: [&str; 4] =
    ["XMLHttpRequest.open", "Window.fetch", "WorkerGlobalScope.fetch", "Navigator.sendBeacon"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// An index into [`Analysis::requests`].
    Request(usize),
    Script(NodeIndex),
    /// A wrapper or a shared library, as it acted for another script.
    Relayed {
        by: NodeIndex,
        wanted_by: NodeIndex,
    },
    /// As it stood before the edge with this id.
    Element(NodeIndex, u64),
    /// The document's HTML, by way of its parser.
    Document(NodeIndex),
    Unknown,
}

impl Link {
    /// The actor as the graph has it.
    pub fn innermost(self) -> Self {
        if let Self::Relayed { by, .. } = self { Self::Script(by) } else { self }
    }

    /// The actor that wanted the thing done.
    pub fn author(self) -> Self {
        if let Self::Relayed { wanted_by, .. } = self { Self::Script(wanted_by) } else { self }
    }
}

/// An edge and its source.
pub type Drawn = (EdgeIndex, NodeIndex);

pub struct Analysis<'a> {
    pub page: &'a PageGraph,
    pub(super) knowledge: &'a Knowledge,
    /// The page's own party, and its host.
    pub party: String,
    pub(super) host: String,
    pub requests: Vec<Request<'a>>,
    pub scripts: IndexMap<NodeIndex, Script<'a>>,
    /// By `frame id`.
    roots: HashMap<i64, NodeIndex>,
    dom: OnceCell<HashMap<i64, NodeIndex>>,
    pub(super) by_script_id: HashMap<i64, NodeIndex>,
    /// The requests that started at each URL.
    by_url: HashMap<&'a str, Vec<usize>>,
    /// The request that brought each document.
    pub(super) navigations: HashMap<NodeIndex, usize>,
    /// The calls that name a URL to request, oldest first, each with its caller.
    pub(super) network_calls: Vec<(NodeIndex, &'a Edge)>,
}

pub struct Request<'a> {
    pub requester: NodeIndex,
    /// The start and each redirect, with the URL that it leads to.
    pub hops: Vec<(&'a Edge, &'a str)>,
    pub answer: Option<&'a Edge>,
}

pub struct Script<'a> {
    /// Empty unless it came from a file of its own.
    pub url: &'a str,
    /// The request that brought it.
    pub request: Option<usize>,
    pub party: String,
    /// The host within that party.
    pub host: String,
    pub frame: Option<NodeIndex>,
    /// Finding it can mean reading a megabyte of minified code, and each of thousands of actions has a row with it.
    pub(super) name: OnceCell<String>,
    pub(super) is_library: OnceCell<bool>,
    /// Whether it replaces each kind of native.
    pub(super) wraps: [OnceCell<bool>; 4],
}

impl<'a> Request<'a> {
    pub fn start(&self) -> &'a Edge {
        self.hops[0].0
    }

    pub fn url(&self) -> &'a str {
        self.hops[0].1
    }

    pub fn last_url(&self) -> &'a str {
        self.hops[self.hops.len() - 1].1
    }

    /// The rule that blocked it during the visit.
    pub fn blocked_by(&self) -> Option<&'a str> {
        self.answer?.data.text(Key::BlockedBy)
    }

    pub fn sent_hops(&self) -> &[(&'a Edge, &'a str)] {
        &self.hops[..self.hops.len() - usize::from(self.blocked_by().is_some())]
    }

    /// As the graph has it.
    pub fn kind_name(&self) -> &'a str {
        self.start().text(Key::ResourceType)
    }

    pub fn kind(&self) -> ResourceKind {
        ResourceKind::from_graph_name(self.kind_name())
    }

    /// Each hop that was answered, with the edge that holds its response.
    pub fn responses(&self) -> impl Iterator<Item = (&'a str, &'a Edge)> {
        self.hops.iter().map(|(_, url)| *url).zip(self.hops.iter().skip(1).map(|(edge, _)| *edge).chain(self.answer))
    }

    pub fn size(&self) -> Option<i64> {
        self.answer?.data.int(Key::Size).filter(|size| *size >= 0)
    }
}

pub fn headers_of(edge: &Edge, key: Key) -> Vec<Header> {
    serde_json::from_str(edge.text(key)).unwrap_or_default()
}

/// Of an answer or of a redirect.
pub fn response_headers(edge: &Edge) -> Headers {
    Headers(headers_of(edge, if edge.kind == EdgeType::RequestRedirect { Key::ResponseHeaders } else { Key::Headers }))
}

/// A request's body, or as much of it as the graph has.
pub fn body_of(hop: &Edge) -> &str {
    hop.data.text(Key::Body).unwrap_or(hop.text(Key::BodyExcerpt))
}

impl<'a> Analysis<'a> {
    /// With no scripts yet, as finding their parties needs the causes.
    pub(super) fn join(page: &'a PageGraph, knowledge: &'a Knowledge) -> Self {
        let party = party_of_text(&page.description.url).unwrap_or_else(|| page.description.url.clone());
        let by_id =
            |kind, key| page.nodes_of(kind).filter_map(|node| Some((page.graph[node].data.int(key)?, node))).collect();
        let mut this = Self {
            page,
            knowledge,
            host: host_of_text(&page.description.url).unwrap_or_else(|| party.clone()),
            party,
            requests: Vec::new(),
            scripts: IndexMap::new(),
            roots: by_id(NodeType::DomRoot, Key::NodeId),
            dom: OnceCell::new(),
            by_script_id: by_id(NodeType::Script, Key::ScriptId),
            by_url: HashMap::default(),
            navigations: HashMap::default(),
            network_calls: Vec::new(),
        };
        this.join_requests();
        // Of a document's requests the first brought it, and is to win.
        let navigations =
            this.requests.iter().enumerate().rev().filter(|(_, request)| request.kind() == ResourceKind::Document);
        this.navigations =
            navigations.filter_map(|(index, request)| Some((this.frame_of(request.start())?, index))).collect();
        this
    }

    fn join_requests(&mut self) {
        let mut open = HashMap::default();
        for (source, edge, target) in self.page.edges() {
            let (id, url) = (|| edge.text(Key::RequestId), || self.page.graph[target].text(Key::Url));
            match edge.kind {
                EdgeType::RequestStart => {
                    open.insert(id(), self.requests.len());
                    self.by_url.entry(url()).or_default().push(self.requests.len());
                    self.requests.push(Request { requester: source, hops: vec![(edge, url())], answer: None });
                }
                EdgeType::RequestRedirect => {
                    open.get(id()).into_iter().for_each(|&index| self.requests[index].hops.push((edge, url())))
                }
                EdgeType::RequestComplete | EdgeType::RequestError => {
                    open.get(id()).into_iter().for_each(|&index| self.requests[index].answer = Some(edge))
                }
                EdgeType::JsCall if REQUESTING_APIS.contains(&self.page.graph[target].text(Key::Method)) => {
                    self.network_calls.push((source, edge))
                }
                _ => {}
            }
        }
    }

    pub(super) fn requests_for(&self, url: &str) -> impl Iterator<Item = usize> + Clone {
        self.by_url.get(url).into_iter().flatten().copied()
    }

    pub fn frame_of(&self, edge: &Edge) -> Option<NodeIndex> {
        self.roots.get(&edge.data.int(Key::FrameId)?).copied()
    }

    pub(super) fn dom_node(&self, id: i64) -> Option<NodeIndex> {
        self.dom.get_or_init(|| self.page.dom_nodes()).get(&id).copied()
    }

    /// The element whose frame shows a document, and the edge that says so.
    pub(super) fn owner_of(&self, root: NodeIndex) -> Option<(EdgeIndex, NodeIndex)> {
        self.page.edges_into(root, EdgeType::CrossDom).first().copied()
    }

    /// The edges that leave a node, oldest first, each with its target.
    pub fn edges_from(&self, node: NodeIndex) -> Vec<(&'a Edge, NodeIndex)> {
        let mut edges: Vec<_> = self
            .page
            .graph
            .edges_directed(node, Direction::Outgoing)
            .map(|edge| (edge.weight(), edge.target()))
            .collect();
        edges.reverse();
        edges
    }

    /// The edges before `id` that set one of these attributes, oldest first.
    pub(super) fn settings(&self, node: NodeIndex, id: u64, keys: &[&str]) -> Vec<Drawn> {
        let (graph, mut edges) = (&self.page.graph, self.page.edges_into(node, EdgeType::SetAttribute));
        edges.retain(|(edge, _)| graph[*edge].id < id && keys.contains(&graph[*edge].text(Key::Key)));
        edges
    }

    /// Each call of a watched API, with the node that made it and the API's name.
    pub(super) fn calls(&self) -> impl Iterator<Item = (NodeIndex, &'a Edge, &'a str)> + use<'a> {
        let page = self.page;
        let calls = page.edges().filter(|(_, edge, _)| edge.kind == EdgeType::JsCall);
        calls.map(|(source, edge, target)| (source, edge, page.graph[target].text(Key::Method)))
    }

    /// In Unix seconds, by the page's clock. A graph's date is the real one of its end.
    pub(super) fn time_of(&self, edge: &Edge) -> f64 {
        let description = &self.page.description;
        let end = description.date + self.page.count("fast_forwarded_ms") as f64 / 1000.0;
        end - description.duration_ms.saturating_sub(edge.timestamp) as f64 / 1000.0
    }

    pub fn id(&self, node: NodeIndex) -> String {
        format!("n{}", self.page.graph[node].id)
    }

    /// The value of each attribute that an element had before the edge with this id, where the graph has it whole.
    pub(super) fn attributes(&self, element: NodeIndex, before: u64) -> IndexMap<&'a str, &'a str> {
        let mut edges: Vec<_> =
            self.page.graph.edges_directed(element, Direction::Incoming).map(|edge| edge.weight()).collect();
        edges.retain(|edge| edge.id < before);
        let mut attributes = IndexMap::new();
        for edge in edges.into_iter().rev() {
            match edge.kind {
                EdgeType::SetAttribute if edge.data.get(Key::Splice).is_none() => {
                    attributes.insert(edge.text(Key::Key), edge.text(Key::Value));
                }
                EdgeType::SetAttribute | EdgeType::DeleteAttribute => {
                    attributes.shift_remove(edge.text(Key::Key));
                }
                _ => {}
            }
        }
        attributes
    }
}

pub fn edge_id(edge: &Edge) -> String {
    format!("e{}", edge.id)
}
