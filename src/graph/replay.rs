//! Rebuilds the DOM from a graph's insert, remove and attribute edges alone, and writes it as
//! Chromium would.

use std::collections::HashMap;
use std::fmt::Write;

use ego_tree::iter::Edge as Step;
use ego_tree::{NodeId, NodeRef, Tree};
use indexmap::IndexMap;

use super::{Edge, EdgeType, Key, Node, NodeIndex, NodeType, PageGraph, Splice};
use crate::capture::Text;

const RAW_TEXT: [&str; 8] = ["script", "style", "xmp", "iframe", "noembed", "noframes", "plaintext", "noscript"];

pub fn is_void(tag: &str) -> bool {
    const VOID: [&str; 18] = [
        "area", "base", "basefont", "bgsound", "br", "col", "embed", "frame", "hr", "img", "input", "keygen", "link",
        "meta", "param", "source", "track", "wbr",
    ];
    VOID.contains(&tag)
}

#[derive(Default)]
struct Replayed {
    node: Option<NodeIndex>,
    attributes: IndexMap<Text, Text>,
    /// A text node's text, if the graph has that as a splice.
    spliced: Option<String>,
    /// A shadow root or a template's content.
    hosted: Option<NodeId>,
}

pub struct Replay<'a> {
    page: &'a PageGraph,
    tree: Tree<Replayed>,
    by_index: HashMap<NodeIndex, NodeId>,
    by_node_id: HashMap<i64, NodeId>,
}

impl<'a> Replay<'a> {
    /// The DOM once every event up to `at_ms` has happened, or with none, at the end.
    pub fn new(page: &'a PageGraph, at_ms: Option<u64>) -> Self {
        let has_happened = |timestamp: u64| at_ms.is_none_or(|at| timestamp <= at);
        let tree = Tree::new(Replayed::default());
        let mut replay = Self { page, tree, by_index: HashMap::new(), by_node_id: HashMap::new() };
        for index in page.graph.node_indices() {
            let node = &page.graph[index];
            let Some(node_id) = node.data.int(Key::NodeId).filter(|_| node.kind.is_dom()) else { continue };
            let id = replay.tree.orphan(Replayed { node: Some(index), ..Replayed::default() }).id();
            let host = node.data.int(Key::Host).and_then(|host| replay.by_node_id.get(&host));
            if let Some(mut host) =
                host.and_then(|&host| replay.tree.get_mut(host)).filter(|_| has_happened(node.timestamp))
            {
                host.value().hosted = Some(id);
            }
            replay.by_index.insert(index, id);
            replay.by_node_id.insert(node_id, id);
        }
        for (_, edge, target) in page.edges().filter(|(_, edge, _)| has_happened(edge.timestamp)) {
            replay.apply(edge, target);
        }
        replay
    }

    fn apply(&mut self, edge: &Edge, target: NodeIndex) -> Option<()> {
        let id = *self.by_index.get(&target)?;
        let node = &self.page.graph[target];
        match edge.kind {
            EdgeType::InsertNode if node.data.int(Key::Host).is_none() && node.kind != NodeType::DomRoot => {
                let named = |key| self.by_node_id.get(&edge.data.int(key)?).copied();
                let (parent, before) = (named(Key::Parent)?, named(Key::Before));
                place(&mut self.tree, id, parent, before);
            }
            EdgeType::RemoveNode => self.tree.get_mut(id)?.detach(),
            EdgeType::SetAttribute if !edge.data.flag(Key::IsStyle) => {
                let (name, mut value) =
                    (edge.data.exact_text(Key::Key)?, edge.data.exact_text(Key::Value).unwrap_or_default());
                if let Some(splice) = Splice::of(edge) {
                    let mut whole = self.tree.get(id)?.value().attributes.get(&name)?.to_string();
                    splice.apply(&mut whole, &value);
                    value = Text::from(&*whole);
                }
                self.tree.get_mut(id)?.value().attributes.insert(name, value);
            }
            EdgeType::CreateNode => {
                let (splice, old) = (Splice::of(edge)?, *self.by_node_id.get(&node.data.int(Key::Replaces)?)?);
                let written = self.node(self.tree.get(old)?);
                let whole = self.tree.get_mut(old)?.value().spliced.take();
                let mut whole = whole.or_else(|| Some(written.data.exact_text(Key::Text)?.to_string()))?;
                splice.apply(&mut whole, &node.data.exact_text(Key::Text)?);
                self.tree.get_mut(id)?.value().spliced = Some(whole);
            }
            EdgeType::DeleteAttribute if !edge.data.flag(Key::IsStyle) => {
                self.tree.get_mut(id)?.value().attributes.shift_remove(&edge.data.exact_text(Key::Key)?);
            }
            _ => {}
        }
        Some(())
    }

    pub fn attributes(&self, node: NodeIndex) -> impl Iterator<Item = (&Text, &Text)> {
        self.at(node).into_iter().flat_map(|at| &at.value().attributes)
    }

    pub fn children(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.at(node).into_iter().flat_map(|at| at.children()).filter_map(|child| child.value().node)
    }

    pub fn parent(&self, node: NodeIndex) -> Option<NodeIndex> {
        self.at(node)?.parent()?.value().node
    }

    fn at(&self, node: NodeIndex) -> Option<NodeRef<'_, Replayed>> {
        self.tree.get(*self.by_index.get(&node)?)
    }

    /// A node and all under it as HTML. Shadow roots are written as `<template shadowrootmode>`.
    pub fn html(&self, node: NodeIndex) -> String {
        self.html_marking(node, None)
    }

    /// As [`Self::html`], with each element's index in the graph as an attribute of this name.
    pub fn html_marking(&self, node: NodeIndex, marker: Option<&str>) -> String {
        let mut html = String::new();
        // One walk for each fragment that we are inside, and whether scripts can run there.
        let mut walks: Vec<_> = self.at(node).map(|top| (top.traverse(), true)).into_iter().collect();
        while let Some((walk, scripting)) = walks.last_mut() {
            let scripting = *scripting;
            match walk.next() {
                Some(Step::Open(at)) => {
                    self.open(at, scripting, marker, &mut html);
                    // A hostile file could host a fragment inside itself.
                    let hosted = at.value().hosted.and_then(|id| self.tree.get(id)).filter(|id| id.parent().is_none());
                    if let Some(fragment) = hosted.filter(|_| walks.len() <= self.by_index.len()) {
                        walks.push((
                            fragment.traverse(),
                            scripting && self.node(fragment).text(Key::Kind) != "template",
                        ));
                    }
                }
                Some(Step::Close(at)) => self.close(at, &mut html),
                None => drop(walks.pop()),
            }
        }
        html
    }

    fn node(&self, at: NodeRef<Replayed>) -> &'a Node {
        &self.page.graph[at.value().node.expect("only the tree's own root has no node")]
    }

    fn open(&self, at: NodeRef<Replayed>, scripting: bool, marker: Option<&str>, html: &mut String) {
        let node = self.node(at);
        let spliced = || at.value().spliced.as_deref().map(Text::from);
        let text = || spliced().or_else(|| node.data.exact_text(Key::Text)).unwrap_or_default();
        let _ = match (node.kind, node.text(Key::Kind)) {
            (NodeType::TextNode, "comment") => write!(html, "<!--{}-->", &*text()),
            (NodeType::TextNode, "instruction") => write!(html, "<?{}?>", &*text()),
            (NodeType::TextNode, _) => {
                let parent = at.parent().and_then(|parent| html_tag(self.node(parent)));
                let is_raw = parent.is_some_and(|tag| RAW_TEXT.contains(&&*tag) && (scripting || tag != "noscript"));
                if is_raw { html.write_str(&text()) } else { escape(&text(), false, html) }
            }
            (_, "doctype") => write!(html, "<!DOCTYPE {}>", node.text(Key::TagName)),
            (_, mode @ ("open" | "closed")) => write!(html, "<template shadowrootmode=\"{mode}\">"),
            _ => {
                let Some(tag) = tag(node) else { return };
                let _ = write!(html, "<{tag}");
                if let Some((marker, index)) = marker.zip(at.value().node) {
                    let _ = write!(html, " {marker}=\"{}\"", index.index());
                }
                for (name, value) in &at.value().attributes {
                    let _ = write!(html, " {}=\"", &**name).and(escape(value, true, html)).and(html.write_char('"'));
                }
                html.write_char('>')
            }
        };
    }

    fn close(&self, at: NodeRef<Replayed>, html: &mut String) {
        let node = self.node(at);
        if matches!(node.text(Key::Kind), "open" | "closed") {
            html.push_str("</template>");
        } else if let Some(tag) = tag(node).filter(|_| !html_tag(node).is_some_and(|tag| is_void(&tag))) {
            let _ = write!(html, "</{tag}>");
        }
    }
}

/// Moves a node after `before`, or to the front. A move that would make a cycle is not made.
pub(super) fn place<T>(tree: &mut Tree<T>, node: NodeId, parent: NodeId, before: Option<NodeId>) -> bool {
    let at = |id| tree.get(id).expect("ids come from this tree");
    if node == parent || at(node).has_children() && at(parent).ancestors().any(|ancestor| ancestor.id() == node) {
        return false;
    }
    let sibling =
        before.map(|before| (before, before != node && at(before).parent().is_some_and(|its| its.id() == parent)));
    tree.get_mut(node).expect("ids come from this tree").detach();
    let anchor = sibling.and_then(|(before, is_there)| is_there.then_some(before));
    let mut anchor_node = tree.get_mut(anchor.unwrap_or(parent)).expect("ids come from this tree");
    match (sibling, anchor) {
        (_, Some(_)) => anchor_node.insert_id_after(node),
        (Some(_), None) => anchor_node.append_id(node),
        (None, None) => anchor_node.prepend_id(node),
    };
    true
}

/// An element's name as markup has it. Other nodes have none.
fn tag(node: &Node) -> Option<String> {
    let name =
        node.data.exact_text(Key::TagName).filter(|name| !name.starts_with('#') && node.text(Key::Kind).is_empty())?;
    Some(if node.data.get(Key::Namespace).is_some() { name.to_string() } else { name.to_ascii_lowercase() })
}

fn html_tag(node: &Node) -> Option<String> {
    tag(node).filter(|_| node.data.get(Key::Namespace).is_none())
}

fn escape(text: &str, in_attribute: bool, html: &mut String) -> std::fmt::Result {
    text.chars().try_for_each(|character| match character {
        '&' => html.write_str("&amp;"),
        '<' => html.write_str("&lt;"),
        '>' => html.write_str("&gt;"),
        '\u{a0}' => html.write_str("&nbsp;"),
        '"' if in_attribute => html.write_str("&quot;"),
        _ => html.write_char(character),
    })
}
