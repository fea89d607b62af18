//! Redraws a graph in the layout that older descriptions of PageGraph give. `docs/queries.md` lists the differences.

use foldhash::{HashMap, HashSet};

use petgraph::graph::DiGraph;

use crate::graph::{Data, Edge, EdgeType, Item, Key, Node, NodeIndex, NodeType, PageGraph};

struct Redraw<'a> {
    page: &'a PageGraph,
    /// Starts with the same nodes at the same indices.
    out: DiGraph<Node, Edge>,
    last_id: u64,
    dom: HashMap<i64, NodeIndex>,
    /// By document.
    parsers: HashMap<NodeIndex, NodeIndex>,
    /// The script of each handler attribute, by element, name and code.
    handlers: HashMap<(NodeIndex, &'a str, &'a str), NodeIndex>,
    /// By listener id.
    callbacks: HashMap<i64, NodeIndex>,
    request_types: HashMap<&'a str, &'a str>,
}

pub fn to_classic(page: &PageGraph) -> PageGraph {
    let graph = &page.graph;
    let mut out = DiGraph::new();
    graph.node_weights().for_each(|node| _ = out.add_node(classic_node(node)));
    let last_id = graph
        .node_weights()
        .map(|node| node.id)
        .chain(graph.edge_weights().map(|edge| edge.id))
        .max()
        .unwrap_or_default();
    let handlers = page.edges().filter(|(_, edge, _)| edge.kind == EdgeType::ExecuteFromAttribute);
    let handlers = handlers
        .map(|(element, edge, script)| ((element, edge.text(Key::AttrName), graph[script].text(Key::Source)), script))
        .collect();
    let mut redraw = Redraw {
        page,
        out,
        last_id,
        dom: page.dom_nodes(),
        parsers: HashMap::default(),
        handlers,
        callbacks: HashMap::default(),
        request_types: HashMap::default(),
    };
    redraw.give_each_document_a_parser();
    page.edges().for_each(|(source, edge, target)| redraw.edge(source, edge, target));

    // The writer wants edges in id order.
    let (nodes, mut edges) = redraw.out.into_nodes_edges();
    edges.sort_by_key(|edge| edge.weight.id);
    let mut graph = DiGraph::new();
    nodes.into_iter().for_each(|node| _ = graph.add_node(node.weight));
    edges.into_iter().for_each(|edge| _ = graph.add_edge(edge.source(), edge.target(), edge.weight));
    let mut description = page.description.clone();
    description.notes.insert("layout".into(), "classic".into());
    PageGraph { description, graph }
}

fn classic_node(node: &Node) -> Node {
    let mut data = node.data.clone().with_some(Key::Tag, node.data.get(Key::TagName).cloned());
    data.remove(Key::SecurityOrigin);
    if node.kind != NodeType::FrameOwner {
        data.remove(Key::TagName);
    }
    if node.kind == NodeType::JsBuiltin {
        data.set(Key::Method, &*builtin_name(node.text(Key::Method)));
    }
    Item { data, ..*node }
}

/// `DateNow` as `Date.now()`.
fn builtin_name(v8_name: &str) -> String {
    let Some((owner, member)) = v8_name
        .strip_prefix("Json")
        .map(|rest| ("JSON", rest))
        .or(v8_name.strip_prefix("Date").map(|rest| ("Date", rest)))
    else {
        return v8_name.into();
    };
    let (path, member) = member.strip_prefix("Prototype").map_or((".", member), |rest| (".prototype.", rest));
    match member.split_at_checked(1) {
        _ if member == "Constructor" => format!("{owner}()"),
        Some((first, rest)) if member != "UTC" => {
            format!("{owner}{path}{}{}()", first.to_lowercase(), rest.replace("Json", "JSON"))
        }
        _ => format!("{owner}{path}{member}()"),
    }
}

impl<'a> Redraw<'a> {
    fn item<T>(&mut self, kind: T, timestamp: u64, data: Data) -> Item<T> {
        self.last_id = self.last_id.saturating_add(1);
        Item { id: self.last_id, timestamp, kind, data }
    }

    fn add_node(&mut self, kind: NodeType, timestamp: u64, data: Data) -> NodeIndex {
        let node = self.item(kind, timestamp, data);
        self.out.add_node(node)
    }

    fn add_edge(&mut self, source: NodeIndex, kind: EdgeType, target: NodeIndex, timestamp: u64, data: Data) {
        let edge = self.item(kind, timestamp, data);
        self.out.add_edge(source, target, edge);
    }

    fn give_each_document_a_parser(&mut self) {
        let (page, mut taken) = (self.page, HashSet::default());
        for root in page.nodes_of(NodeType::DomRoot) {
            let timestamp = page.graph[root].timestamp;
            let own = page
                .edges_into(root, EdgeType::Structure)
                .first()
                .map(|(_, parser)| *parser)
                .filter(|parser| taken.insert(*parser));
            let parser = own.unwrap_or_else(|| {
                let [parser, extensions] = [NodeType::Parser, NodeType::Extensions]
                    .map(|kind| self.add_node(kind, timestamp, Data::default()));
                self.add_edge(parser, EdgeType::Structure, extensions, timestamp, Data::default());
                parser
            });
            self.parsers.insert(root, parser);
        }
    }

    fn handler_script(&mut self, source: &str, timestamp: u64) -> NodeIndex {
        let id = i64::try_from(self.last_id).unwrap_or_default();
        self.add_node(
            NodeType::Script,
            timestamp,
            Data::default().with(Key::ScriptId, id).with(Key::ScriptType, "unknown").with(Key::Source, source),
        )
    }

    fn edge(&mut self, mut source: NodeIndex, edge: &'a Edge, mut target: NodeIndex) {
        let graph = &self.page.graph;
        let (from, to) = (&graph[source], &graph[target]);
        let frame = edge.data.int(Key::FrameId).and_then(|id| self.dom.get(&id)).copied();
        for end in [&mut source, &mut target].into_iter().filter(|end| graph[**end].kind == NodeType::Parser) {
            *end = frame.and_then(|root| self.parsers.get(&root)).copied().unwrap_or(*end);
        }
        let (mut kind, mut data) = (edge.kind, edge.data.clone());
        data.remove(Key::FrameId);
        match edge.kind {
            EdgeType::Structure if to.kind == NodeType::DomRoot => return,
            EdgeType::Document => kind = EdgeType::Structure,
            EdgeType::CrossDom => target = self.parsers.get(&target).copied().unwrap_or(target),
            EdgeType::CreateNode if to.kind == NodeType::DomRoot => source = self.parsers[&target],
            EdgeType::Execute if from.text(Key::TagName).eq_ignore_ascii_case("script") => {
                self.add_edge(source, EdgeType::CreateNode, target, edge.timestamp, Data::default())
            }
            EdgeType::SetAttribute => {
                data = data.with_some(Key::ScriptId, from.data.int(Key::ScriptId));
                let (name, code) = (edge.text(Key::Key), edge.text(Key::Value));
                if self.is_handler(name) && !self.handlers.contains_key(&(target, name, code)) {
                    let script = self.handler_script(code, edge.timestamp);
                    self.handlers.insert((target, name, code), script);
                    self.add_edge(
                        target,
                        EdgeType::ExecuteFromAttribute,
                        script,
                        edge.timestamp,
                        Data::default().with(Key::AttrName, name),
                    );
                }
            }
            EdgeType::AddEventListener | EdgeType::RemoveEventListener => {
                data = data.with_some(Key::ScriptId, from.data.int(Key::ScriptId))
            }
            // The callback becomes a script of its own, which names the one that defines it.
            EdgeType::EventListener if to.text(Key::ScriptType) != "unknown" => {
                let listener = edge.data.int(Key::EventListenerId).unwrap_or_default();
                target =
                    self.callbacks.get(&listener).copied().unwrap_or_else(|| self.handler_script("", edge.timestamp));
                self.callbacks.insert(listener, target);
                self.out[target].data.set(Key::InitiatorScript, to.data.int(Key::ScriptId).unwrap_or_default());
            }
            EdgeType::RequestStart => {
                _ = self.request_types.insert(edge.text(Key::RequestId), edge.text(Key::ResourceType))
            }
            EdgeType::RequestRedirect | EdgeType::RequestComplete | EdgeType::RequestError => {
                data = data.with_some(Key::ResourceType, self.request_types.get(edge.text(Key::RequestId)).copied());
            }
            EdgeType::StorageSet | EdgeType::ReadStorageCall | EdgeType::StorageReadResult => {
                if let Ok(plain) = serde_json::from_str::<String>(edge.text(Key::Value)) {
                    data.set(Key::Value, &*plain);
                }
                let reads_cookies =
                    edge.kind != EdgeType::StorageSet && [from.kind, to.kind].contains(&NodeType::CookieJar);
                let origin = frame.filter(|_| reads_cookies).and_then(|root| graph[root].data.get(Key::SecurityOrigin));
                data = data.with_some(Key::Key, origin.cloned());
            }
            _ => {}
        }
        self.out.add_edge(source, target, Item { kind, data, ..*edge });
    }

    /// Attributes such as `one` and `online` only look like handlers.
    fn is_handler(&self, name: &str) -> bool {
        name.strip_prefix("on").is_some_and(|event| {
            event.len() > 2
                && event.bytes().all(|byte| byte.is_ascii_lowercase())
                && !["line", "set", "tology"].contains(&event)
        })
    }
}
