//! pagegraph-query cannot load a graph unless each frame owner leads to a `DOM root`, through the
//! final tree or through the parents of first insertions. An owner that was removed for good after
//! passing through a fragment does neither, so that detour is left out.

use foldhash::{HashMap, HashSet};
use petgraph::Direction;
use petgraph::visit::EdgeRef;

use super::output::Output;
use crate::graph::build::index::NodeId;
use crate::graph::{Data, Edge, EdgeIndex, EdgeType, Key, Node, NodeIndex, NodeType};

type Graph = petgraph::graph::DiGraph<Node, Edge>;

/// Each path leads from such an owner to its root, with the number of moves that each node had by then.
pub fn keep_frame_owners_reachable(out: &mut Output, paths: &[Vec<(NodeId, u32)>]) {
    let mut omitted = HashSet::default();
    for path in paths {
        if !reaches_root(out, path[0].0, &omitted) {
            path.iter().for_each(|&(node, moves)| straighten(out, node, moves as usize, &mut omitted));
        }
    }
    if !omitted.is_empty() {
        omit(&mut out.graph, &omitted);
    }
}

/// The edges into a node as networkx lists them: by source, in the order that sources first appear.
fn incoming(graph: &Graph, node: NodeIndex) -> Vec<EdgeIndex> {
    let edges: Vec<_> =
        graph.edges_directed(node, Direction::Incoming).map(|edge| (edge.id(), edge.source())).collect();
    let first_from: HashMap<_, _> = edges.iter().map(|&(edge, source)| (source, edge)).collect();
    let mut ordered: Vec<_> = edges.iter().map(|(edge, source)| (first_from[source], *edge)).collect();
    ordered.sort();
    ordered.into_iter().map(|(_, edge)| edge).collect()
}

fn reaches_root(out: &Output, owner: NodeId, omitted: &HashSet<EdgeIndex>) -> bool {
    let (graph, mut node, mut visited) = (&out.graph, out.dom_node(owner), HashSet::default());
    while graph[node].kind != NodeType::DomRoot {
        let is_insertion = |edge: &EdgeIndex| graph[*edge].kind == EdgeType::InsertNode && !omitted.contains(edge);
        match incoming(graph, node).into_iter().find(is_insertion).and_then(|edge| graph[edge].data.int(Key::Parent)) {
            Some(parent) if visited.insert(parent) => node = out.dom_node(NodeId(parent as u32 - 1)),
            _ => return false,
        }
    }
    true
}

/// Makes the last of a node's first `count` moves its first.
fn straighten(out: &mut Output, node: NodeId, count: usize, omitted: &mut HashSet<EdgeIndex>) {
    let (graph, node) = (&out.graph, out.dom_node(node));
    let is_move = |edge: &EdgeIndex| matches!(graph[*edge].kind, EdgeType::InsertNode | EdgeType::RemoveNode);
    let mut moves: Vec<_> = incoming(graph, node).into_iter().filter(is_move).collect();
    if let Some(host) = graph[node].data.int(Key::Host).filter(|_| moves.is_empty()) {
        // A shadow root is never inserted, so its maker is shown attaching it.
        let creation = incoming(graph, node)[0];
        let (maker, _) = graph.edge_endpoints(creation).expect("the edge was just listed");
        let data = Data::default().with_some(Key::FrameId, graph[creation].data.int(Key::FrameId));
        out.edge(maker, EdgeType::InsertNode, node, data.with(Key::Parent, host));
    }
    moves.sort();
    omitted.extend(moves.into_iter().take(count.saturating_sub(1)));
}

/// Drops edges, and mends the `before` of siblings that were placed after a node now left out.
fn omit(graph: &mut Graph, omitted: &HashSet<EdgeIndex>) {
    let mut stand_ins: HashMap<(Option<i64>, Option<i64>), Option<i64>> = HashMap::default();
    for edge in graph.edge_indices() {
        let (_, target) = graph.edge_endpoints(edge).expect("the index is the graph's own");
        let node_id = graph[target].data.int(Key::NodeId);
        let weight = &mut graph[edge];
        if weight.kind != EdgeType::InsertNode {
            continue;
        }
        let parent = weight.data.int(Key::Parent);
        match stand_ins.get(&(parent, weight.data.int(Key::Before))) {
            Some(Some(before)) => weight.data.set(Key::Before, *before),
            Some(None) => weight.data.remove(Key::Before),
            None => {}
        }
        if omitted.contains(&edge) {
            stand_ins.insert((parent, node_id), weight.data.int(Key::Before));
        } else {
            stand_ins.remove(&(parent, node_id));
        }
    }
    *graph = std::mem::take(graph)
        .filter_map_owned(|_, node| Some(node), |edge, weight| (!omitted.contains(&edge)).then_some(weight));
}
