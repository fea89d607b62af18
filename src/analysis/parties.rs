//! Says where each script came from, and which party anything belongs to.

use std::cell::LazyCell;

use foldhash::HashMap;
use petgraph::visit::EdgeRef;

use super::joined::{Analysis, Link, Script};
use crate::capture::{ResourceKind, body_hash};
use crate::graph::{EdgeType, Key, NodeIndex, NodeType, PageGraph};
use crate::urls::party_of_text;

const UNKNOWN_PARTY: &str = "(unknown)";

impl<'a> Analysis<'a> {
    pub fn new(page: &'a PageGraph) -> Self {
        let mut this = Self::join(page);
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
        let behind = || self.actor_behind(Link::Script(node)).map(|actor| self.party_of(actor));
        let request = self.request_behind(node, url);
        let served_from = request.map_or(url, |request| self.requests[request].last_url());
        let party = party_of_text(served_from).or_else(behind).unwrap_or_else(|| self.party.clone());
        Script { url, request, party, frame }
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

    pub fn party_of(&self, link: Link) -> String {
        let found = match link {
            Link::Script(node) => self.scripts.get(&node).map(|script| script.party.clone()),
            Link::Request(index) => party_of_text(self.requests[index].url()),
            Link::Document(root) => {
                [Key::Url, Key::SecurityOrigin].iter().find_map(|key| party_of_text(self.page.graph[root].text(*key)))
            }
            Link::Element(..) => self.actor_behind(link).map(|actor| self.party_of(actor)),
            Link::Unknown => Some(UNKNOWN_PARTY.into()),
        };
        found.unwrap_or_else(|| self.party.clone())
    }
}
