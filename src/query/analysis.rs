//! Joins a graph's edges into requests and scripts, and says which party each belongs to.

use std::cell::LazyCell;

use foldhash::HashMap;
use indexmap::IndexMap;
use petgraph::Direction;
use petgraph::visit::EdgeRef;

use super::Link;
use crate::capture::{Header, body_hash};
use crate::graph::{Edge, EdgeIndex, EdgeType, Key, NodeIndex, NodeType, PageGraph};
use crate::site::site_of_text;

pub const UNKNOWN_PARTY: &str = "(unknown)";

pub struct Analysis<'a> {
    pub page: &'a PageGraph,
    /// The page's own party.
    pub site: String,
    pub requests: Vec<Request<'a>>,
    pub scripts: IndexMap<NodeIndex, Script<'a>>,
    pub(super) dom: HashMap<i64, NodeIndex>,
    pub(super) by_script_id: HashMap<i64, NodeIndex>,
    /// The requests that started at each URL.
    by_url: HashMap<&'a str, Vec<usize>>,
    /// The request that brought each document.
    pub(super) navigations: HashMap<NodeIndex, usize>,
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
    pub frame: Option<NodeIndex>,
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

    pub fn kind(&self) -> &'a str {
        self.start().text(Key::ResourceType)
    }

    pub fn size(&self) -> Option<i64> {
        self.answer?.data.int(Key::Size).filter(|size| *size >= 0)
    }
}

pub fn headers_of(edge: &Edge, key: Key) -> Vec<Header> {
    serde_json::from_str(edge.text(key)).unwrap_or_default()
}

impl<'a> Analysis<'a> {
    pub fn new(page: &'a PageGraph) -> Self {
        let site = site_of_text(&page.description.url).unwrap_or_else(|| page.description.url.clone());
        let by_script_id = page
            .nodes_of(NodeType::Script)
            .filter_map(|node| Some((page.graph[node].data.int(Key::ScriptId)?, node)))
            .collect();
        let mut this = Self {
            page,
            site,
            requests: Vec::new(),
            scripts: IndexMap::new(),
            dom: page.dom_nodes(),
            by_script_id,
            by_url: HashMap::default(),
            navigations: HashMap::default(),
        };
        this.join_requests();
        // Of a document's requests the first brought it, and is to win.
        let navigations = this.requests.iter().enumerate().rev().filter(|(_, request)| request.kind() == "Document");
        this.navigations =
            navigations.filter_map(|(index, request)| Some((this.frame_of(request.start())?, index))).collect();
        let by_hash: HashMap<_, _> = this
            .requests
            .iter()
            .rev()
            .filter_map(|request| Some((request.answer?.text(Key::ResponseHash), request.url())))
            .collect();
        for node in page.nodes_of(NodeType::Script) {
            let script = this.read_script(node, &by_hash);
            this.scripts.insert(node, script);
        }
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
                _ => {}
            }
        }
    }

    /// A script with no URL belongs to whoever put it there.
    fn read_script(&self, node: NodeIndex, by_hash: &HashMap<&str, &'a str>) -> Script<'a> {
        let graph = &self.page.graph;
        let execution = self.page.executions(node).first().copied();
        let frame = execution.and_then(|(edge, _)| self.frame_of(&graph[edge]));
        // Brave leaves `url` empty, and its requests are the only clue.
        let requested = || {
            let starts = graph.edges(execution?.1).filter(|edge| edge.weight().kind == EdgeType::RequestStart);
            let own = starts
                .last()
                .filter(|_| graph[node].text(Key::ScriptType) == "external file")
                .map(|edge| graph[edge.target()].text(Key::Url));
            own.or_else(|| by_hash.get(&*body_hash(graph[node].text(Key::Source).as_bytes())).copied())
        };
        let url = match (graph[node].text(Key::Url), graph[node].text(Key::ScriptType)) {
            ("", "external file" | "module") => requested().unwrap_or_default(),
            (url, _) => url,
        };
        let behind = || self.actor_behind(Link::Script(node)).map(|actor| self.party_of(actor));
        let request = self.request_behind(node, url);
        let served_from = request.map_or(url, |request| self.requests[request].last_url());
        let party = site_of_text(served_from).or_else(behind).unwrap_or_else(|| self.site.clone());
        Script { url, request, party, frame }
    }

    pub(super) fn requests_for(&self, url: &str) -> impl Iterator<Item = usize> + Clone {
        self.by_url.get(url).into_iter().flatten().copied()
    }

    /// One URL can redirect to another party each time, so this is the request that brought this very script.
    fn request_behind(&self, script: NodeIndex, url: &str) -> Option<usize> {
        let real = self.requests_for(url).filter(|&index| self.requests[index].start().text(Key::Cache) != "shared");
        let executor = self.page.executions(script).first().map(|(_, executor)| *executor);
        let hash = LazyCell::new(|| body_hash(self.page.graph[script].text(Key::Source).as_bytes()));
        let brought_source =
            |index: &usize| self.requests[*index].answer.is_some_and(|answer| answer.text(Key::ResponseHash) == *hash);
        let mut for_code = real.clone().filter(|&index| matches!(self.requests[index].kind(), "Script" | "Resource"));
        let own = for_code.clone().find(|&index| Some(self.requests[index].requester) == executor);
        own.or_else(|| real.clone().find(brought_source)).or_else(|| for_code.next())
    }

    pub fn frame_of(&self, edge: &Edge) -> Option<NodeIndex> {
        self.dom.get(&edge.data.int(Key::FrameId)?).copied()
    }

    /// The element whose frame shows a document, and the edge that says so.
    pub(super) fn owner_of(&self, root: NodeIndex) -> Option<(EdgeIndex, NodeIndex)> {
        self.page.edges_into(root, EdgeType::CrossDom).first().copied()
    }

    pub fn party_of(&self, link: Link) -> String {
        let found = match link {
            Link::Script(node) => self.scripts.get(&node).map(|script| script.party.clone()),
            Link::Request(index) => site_of_text(self.requests[index].url()),
            Link::Document(root) => {
                [Key::Url, Key::SecurityOrigin].iter().find_map(|key| site_of_text(self.page.graph[root].text(*key)))
            }
            Link::Element(..) => self.actor_behind(link).map(|actor| self.party_of(actor)),
            Link::Unknown => Some(UNKNOWN_PARTY.into()),
        };
        found.unwrap_or_else(|| self.site.clone())
    }

    /// The edges that leave a node, oldest first, each with its target.
    pub(super) fn edges_from(&self, node: NodeIndex) -> Vec<(&'a Edge, NodeIndex)> {
        let mut edges: Vec<_> = self
            .page
            .graph
            .edges_directed(node, Direction::Outgoing)
            .map(|edge| (edge.weight(), edge.target()))
            .collect();
        edges.reverse();
        edges
    }

    pub fn id(&self, node: NodeIndex) -> String {
        format!("n{}", self.page.graph[node].id)
    }

    /// The value of each attribute that an element had before the edge with this id.
    pub(super) fn attributes(&self, element: NodeIndex, before: u64) -> IndexMap<&'a str, &'a str> {
        let mut edges: Vec<_> =
            self.page.graph.edges_directed(element, Direction::Incoming).map(|edge| edge.weight()).collect();
        edges.retain(|edge| edge.id < before);
        let mut attributes = IndexMap::new();
        for edge in edges.into_iter().rev() {
            match edge.kind {
                EdgeType::SetAttribute => drop(attributes.insert(edge.text(Key::Key), edge.text(Key::Value))),
                EdgeType::DeleteAttribute => drop(attributes.shift_remove(edge.text(Key::Key))),
                _ => {}
            }
        }
        attributes
    }
}
