//! The growing graph, with its id counter, its clock and the nodes that exist only once.

use std::sync::Arc;

use foldhash::HashMap;
use petgraph::graph::DiGraph;

use crate::capture::Millis;
use crate::graph::{Data, Edge, EdgeIndex, EdgeType, Item, Key, Node, NodeIndex, NodeType};

pub struct Output {
    pub graph: DiGraph<Node, Edge>,
    last_id: u64,
    started_at: Millis,
    now: u64,
    /// By type, and by URL or method where there are several of a type.
    shared: HashMap<NodeType, HashMap<Arc<str>, NodeIndex>>,
    pub unattributed: u64,
    pub ambiguous: u64,
}

impl Output {
    /// Opens with the shield and storage nodes, as Brave's files do.
    pub fn new(started_at: Millis) -> Self {
        use NodeType::*;
        let mut out = Self {
            graph: DiGraph::new(),
            last_id: 0,
            started_at,
            now: 0,
            shared: HashMap::default(),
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

    pub fn since_start(&self, at: Millis) -> u64 {
        (at - self.started_at).max(0.0) as u64
    }

    /// The clock never goes back, so timestamps are in id order.
    pub fn advance_to(&mut self, at: Millis) {
        self.now = self.now.max(self.since_start(at));
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn last_id(&self) -> u64 {
        self.last_id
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

    /// Marks and counts an edge whose source is only the likeliest.
    pub fn with_doubt(&mut self, data: Data, in_doubt: bool) -> Data {
        self.ambiguous += u64::from(in_doubt);
        data.with_some(Key::Attribution, in_doubt.then_some("ambiguous"))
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
        let name: Arc<str> = name.into();
        let node = self.node(kind, Data(key.map(|key| (key, name.clone().into())).into_iter().collect()));
        self.shared.entry(kind).or_default().insert(name, node);
        node
    }

    pub fn into_graph(self) -> DiGraph<Node, Edge> {
        self.graph
    }
}
