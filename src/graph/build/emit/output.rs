//! The growing graph, with its id counter, its clock and the nodes that exist only once.

use ecow::EcoString;
use foldhash::HashMap;
use petgraph::graph::DiGraph;

use super::quirks::may_leave_unknown_actor;
use crate::capture::{DocumentLog, Millis, ScriptIndex};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{DocumentId, NodeId};
use crate::graph::build::resolve::Actor;
use crate::graph::{Data, Edge, EdgeIndex, EdgeType, Item, Key, Node, NodeIndex, NodeType};

pub struct Output {
    pub graph: DiGraph<Node, Edge>,
    last_id: u64,
    started_at: Millis,
    /// The time of each skip, and the sum of the skips so far.
    skips: Vec<(Millis, u64)>,
    now: u64,
    /// By type, and by URL or method where there are several of a type.
    shared: HashMap<NodeType, HashMap<EcoString, NodeIndex>>,
    dom_nodes: Vec<NodeIndex>,
    /// The root and the parser of each document.
    pub documents: Vec<(NodeId, NodeIndex)>,
    pub scripts: HashMap<ScriptIndex, NodeIndex>,
    pub unattributed: u64,
    pub ambiguous: u64,
}

/// V8's own ids repeat from one process to the next, and a page can span several.
pub fn script_id(script: ScriptIndex) -> i64 {
    script.0 as i64 + 1
}

impl Output {
    /// Opens with the shield and storage nodes, as Brave's files do.
    pub fn new(log: &DocumentLog) -> Self {
        use NodeType::*;
        let running_sum = |sum: &mut u64, &(at, span): &(Millis, u64)| {
            *sum += span;
            Some((at, *sum))
        };
        let mut out = Self {
            graph: DiGraph::new(),
            last_id: 0,
            started_at: log.started_at,
            skips: log.skips.iter().scan(0, running_sum).collect(),
            now: 0,
            shared: HashMap::default(),
            dom_nodes: Vec::new(),
            documents: Vec::new(),
            scripts: HashMap::default(),
            unattributed: 0,
            ambiguous: 0,
        };
        let shields = [AdsShield, TrackersShield, JavascriptShield, FingerprintingShield];
        let areas = [CookieJar, LocalStorage, SessionStorage];
        for (head, edge, members) in
            [(BraveShields, EdgeType::Shield, &shields[..]), (Storage, EdgeType::StorageBucket, &areas)]
        {
            let head = out.only(head);
            for member in members.iter().map(|&kind| out.only(kind)).collect::<Vec<_>>() {
                out.edge(head, edge, member, Data::default());
            }
        }
        out
    }

    /// By the page's clock.
    pub fn since_start(&self, at: Millis) -> u64 {
        let earlier_skips = &self.skips[..self.skips.partition_point(|(skip, _)| *skip <= at)];
        (at - self.started_at).max(0.0) as u64 + earlier_skips.last().map_or(0, |(_, sum)| *sum)
    }

    /// The clock never goes back, so timestamps are in id order.
    pub fn advance_to(&mut self, at: Millis) {
        self.now = self.now.max(self.since_start(at));
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    fn item<T>(&mut self, kind: T, data: Data) -> Item<T> {
        self.last_id += 1;
        Item { id: self.last_id, timestamp: self.now, kind, data }
    }

    pub fn node(&mut self, kind: NodeType, data: Data) -> NodeIndex {
        let node = self.item(kind, data);
        self.graph.add_node(node)
    }

    pub fn edge(&mut self, source: NodeIndex, kind: EdgeType, target: NodeIndex, data: Data) -> EdgeIndex {
        let edge = self.item(kind, data);
        self.graph.add_edge(source, target, edge)
    }

    /// DOM nodes are drawn in the order of their ids.
    pub fn add_dom_node(&mut self, kind: NodeType, data: Data) -> NodeIndex {
        let id = NodeId(self.dom_nodes.len() as u32);
        let node = self.node(kind, data.with(Key::NodeId, id.number()).with(Key::IsDeleted, false));
        self.dom_nodes.push(node);
        node
    }

    pub fn dom_node(&self, id: NodeId) -> NodeIndex {
        self.dom_nodes[id.0 as usize]
    }

    pub fn frame_id(&self, document: DocumentId) -> i64 {
        self.documents[document.0 as usize].0.number()
    }

    pub fn parser_of(&self, document: DocumentId) -> NodeIndex {
        self.documents[document.0 as usize].1
    }

    /// Says on an edge's data how sure its end is, and counts that.
    pub fn mark<T>(&mut self, attribution: &Attribution<T>, data: Data) -> Data {
        let (count, word) = match attribution {
            Attribution::Known(_) => return data,
            Attribution::Likeliest(_) => (&mut self.ambiguous, "ambiguous"),
            Attribution::Unknown => (&mut self.unattributed, "unknown"),
        };
        *count += 1;
        data.with(Key::Attribution, word)
    }

    /// The one way to an edge's actor: its node, and the edge's data with what qualifies it.
    pub fn source(
        &mut self,
        by: &Attribution<Actor>,
        kind: EdgeType,
        document: DocumentId,
        data: Data,
    ) -> (NodeIndex, Data) {
        let found = by.get().and_then(|actor| match actor {
            Actor::Parser => Some((self.parser_of(document), None)),
            Actor::Element(element) => Some((*self.dom_nodes.get(element.0 as usize)?, None)),
            Actor::Script(caller) => Some((*self.scripts.get(&caller.script)?, caller.outer.as_ref())),
        });
        let Some((node, outer)) = found else {
            let node = if may_leave_unknown_actor(kind) {
                self.only(NodeType::UnknownActor)
            } else {
                self.parser_of(document)
            };
            return (node, self.mark(&Attribution::<()>::Unknown, data));
        };
        let stack = outer.map(|outer| serde_json::Value::from_iter(outer.iter().copied().map(script_id)).to_string());
        (node, self.mark(by, data).with_some(Key::Stack, stack.as_deref()))
    }

    /// Draws an edge from an actor who is acting on `document`, and gives its source.
    pub fn act(
        &mut self,
        by: &Attribution<Actor>,
        kind: EdgeType,
        target: NodeIndex,
        document: DocumentId,
        data: Data,
    ) -> NodeIndex {
        let (source, data) = self.source(by, kind, document, data.with(Key::FrameId, self.frame_id(document)));
        self.edge(source, kind, target, data);
        source
    }

    /// The one node of this type.
    pub fn only(&mut self, kind: NodeType) -> NodeIndex {
        self.named(kind, None, "")
    }

    /// The one node of this type that has `name` under `key`.
    pub fn named(&mut self, kind: NodeType, key: Option<Key>, name: &str) -> NodeIndex {
        if let Some(&node) = self.shared.get(&kind).and_then(|nodes| nodes.get(name)) {
            return node;
        }
        let name: EcoString = name.into();
        let node = self.node(kind, Data(key.map(|key| (key, name.clone().into())).into_iter().collect()));
        self.shared.entry(kind).or_default().insert(name, node);
        node
    }
}
