//! Says where each script came from, and which party anything belongs to.

use std::cell::LazyCell;
use std::sync::LazyLock;

use foldhash::HashMap;
use petgraph::visit::EdgeRef;

use super::joined::{Analysis, Link, Script};
use super::knowledge::{Knowledge, Ownership};
use crate::capture::{ResourceKind, body_hash};
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType, PageGraph};
use crate::urls::{host_of_text, party_of_host};

const UNKNOWN_PARTY: &str = "(unknown)";

impl<'a> Analysis<'a> {
    /// With only the built-in tables.
    pub fn new(page: &'a PageGraph) -> Self {
        static BUILT_IN: LazyLock<Knowledge> = LazyLock::new(Knowledge::default);
        Self::knowing(page, &BUILT_IN)
    }

    pub fn knowing(page: &'a PageGraph, knowledge: &'a Knowledge) -> Self {
        let mut this = Self::join(page, knowledge);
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
        let behind = || self.actor_behind(Link::Script(node)).map(|actor| self.host_of(actor.author()));
        let request = self.request_behind(node, url);
        let served_from = request.map_or(url, |request| self.requests[request].last_url());
        let host = host_of_text(served_from).or_else(behind).unwrap_or_else(|| self.host.clone());
        let (name, is_library, wraps) = Default::default();
        Script { url, request, party: self.party_at(&host), host, frame, name, is_library, wraps }
    }

    /// One URL can redirect to another party each time, so this is the request that brought this very script.
    fn request_behind(&self, script: NodeIndex, url: &str) -> Option<usize> {
        let real = self.requests_for(url).filter(|&index| self.requests[index].start().text(Key::Cache) != "shared");
        let executor = self.page.executions(script).first().map(|(_, executor)| *executor);
        let hash = LazyCell::new(|| body_hash(self.page.graph[script].text(Key::Source).as_bytes()));
        let brought_source =
            |index: &usize| self.requests[*index].answer.is_some_and(|answer| answer.text(Key::ResponseHash) == *hash);
        let mut for_code = real
            .clone()
            .filter(|&index| matches!(self.requests[index].kind(), ResourceKind::Script | ResourceKind::Other));
        let own = for_code.clone().find(|&index| Some(self.requests[index].requester) == executor);
        own.or_else(|| real.clone().find(brought_source)).or_else(|| for_code.next())
    }

    pub fn host_of(&self, link: Link) -> String {
        let found = match link {
            Link::Script(node) | Link::Relayed { by: node, .. } => {
                self.scripts.get(&node).map(|script| script.host.clone())
            }
            Link::Request(index) => host_of_text(self.requests[index].url()),
            Link::Document(root) => {
                [Key::Url, Key::SecurityOrigin].iter().find_map(|key| host_of_text(self.page.graph[root].text(*key)))
            }
            Link::Element(..) => self.actor_behind(link).map(|actor| self.host_of(actor.author())),
            Link::Unknown => Some(UNKNOWN_PARTY.into()),
        };
        found.unwrap_or_else(|| self.host.clone())
    }

    pub fn party_of(&self, link: Link) -> String {
        self.party_at(&self.host_of(link))
    }

    pub fn party_at(&self, host: &str) -> String {
        if host == self.host { &self.party } else { party_of_host(host) }.into()
    }

    pub fn ownership(&self, host: &str) -> Ownership<'a> {
        self.knowledge.ownership(host)
    }

    /// Whether a host belongs to someone other than the site's owner.
    pub(super) fn is_outsider(&self, host: &str) -> bool {
        host != UNKNOWN_PARTY && !self.knowledge.have_one_owner(host, &self.host)
    }

    /// Each hop to a third party, with its request and its host. The way to the page itself is none.
    pub(super) fn third_party_hops(&self) -> impl Iterator<Item = (usize, &'a Edge, String)> {
        let is_the_page = |index: usize| {
            self.requests[index].kind() == ResourceKind::Document && self.cause(Link::Request(index)).is_none()
        };
        let hops_of = |index: usize| {
            self.requests[index]
                .sent_hops()
                .iter()
                .filter_map(move |(edge, url)| Some((index, *edge, host_of_text(url)?)))
        };
        let hops = (0..self.requests.len()).filter(move |&index| !is_the_page(index)).flat_map(hops_of);
        hops.filter(|(.., host)| party_of_host(host) != self.party)
    }
}
