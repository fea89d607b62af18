//! Follows the DOM, and turns what the recorder reports of it into single steps.

use ego_tree::{NodeRef as TreeRef, Tree};
use foldhash::{HashMap, HashSet};

use super::facts::{Change, Document, DocumentId, Home, NodeId, Scope, Shape};
use super::rewrites::{Rewrites, Slot};
use super::timeline::Timeline;
use crate::capture::Text;
use crate::graph::replay::place;

/// A node of the page's DOM. It keeps this id when an edit gives it a new [`NodeId`].
pub type DomId = ego_tree::NodeId;

const DOM_INSTRUCTION: u8 = 7;
const DOM_COMMENT: u8 = 8;
const DOM_DOCTYPE: u8 = 10;

#[derive(Default)]
pub struct DomNode {
    pub id: NodeId,
    pub document: DocumentId,
    /// Whether it is in a document that has a window.
    pub is_connected: bool,
    pub is_frame_owner: bool,
    /// Whether it goes into [`Dom::touched`].
    is_followed: bool,
    shadow_root: Option<DomId>,
    host: Option<DomId>,
    attributes: Vec<(Text, Text)>,
    /// The text of a leaf, and its kind unless it is plain text.
    text: Option<(Text, Option<&'static str>)>,
    /// How many times it has been inserted or removed.
    moves: u32,
}

pub struct Dom {
    pub timeline: Timeline,
    pub rewrites: Rewrites,
    pub documents: Vec<Document>,
    /// The followed elements that have moved, or whose children have changed, for the reader to take.
    pub touched: Vec<DomId>,
    /// The frame owners that have just come into a document, likewise.
    pub new_owners: Vec<DomId>,
    tree: Tree<DomNode>,
    roots: Vec<DomId>,
    node_count: u32,
}

impl Dom {
    pub fn new(timeline: Timeline) -> Self {
        let tree = Tree::new(DomNode::default());
        Self {
            timeline,
            rewrites: Rewrites::default(),
            documents: Vec::new(),
            touched: Vec::new(),
            new_owners: Vec::new(),
            tree,
            roots: Vec::new(),
            node_count: 0,
        }
    }

    fn at(&self, id: DomId) -> TreeRef<'_, DomNode> {
        self.tree.get(id).expect("ids come from this tree")
    }

    pub fn get(&self, id: DomId) -> &DomNode {
        self.at(id).value()
    }

    fn change<T>(&mut self, id: DomId, change: impl FnOnce(&mut DomNode) -> T) -> T {
        change(self.tree.get_mut(id).expect("ids come from this tree").value())
    }

    pub fn document(&self, id: DocumentId) -> &Document {
        &self.documents[id.0 as usize]
    }

    pub fn root_of(&self, document: DocumentId) -> DomId {
        self.roots[document.0 as usize]
    }

    pub fn follow(&mut self, element: DomId) {
        self.change(element, |node| node.is_followed = true);
    }

    pub fn attribute(&self, element: DomId, name: &str) -> Option<&Text> {
        self.get(element).attributes.iter().find(|(other, _)| &**other == name).map(|(_, value)| value)
    }

    pub fn child_text(&self, element: DomId) -> String {
        let leaves = self.at(element).children().filter_map(|child| child.value().text.as_ref());
        leaves.filter(|(_, kind)| kind.is_none()).map(|(text, _)| &**text).collect()
    }

    fn parent_of(&self, id: DomId) -> Option<DomId> {
        self.at(id).parent().map(|parent| parent.id())
    }

    fn previous_of(&self, id: DomId) -> Option<DomId> {
        self.at(id).prev_sibling().map(|sibling| sibling.id())
    }

    /// A node and all that holds it, each with its number of moves so far.
    pub fn path_from(&self, id: DomId) -> Vec<(NodeId, u32)> {
        let path = std::iter::successors(Some(id), |&node| self.parent_of(node).or(self.get(node).host));
        path.map(|node| (self.get(node).id, self.get(node).moves)).collect()
    }

    /// Each parent with each of its children, a shadow root first.
    pub fn tree_edges(&self) -> Vec<(NodeId, NodeId)> {
        let edges = self.tree.nodes().flat_map(|parent| {
            let shadow_root = parent.value().shadow_root.map(|root| self.at(root));
            shadow_root.into_iter().chain(parent.children()).map(move |child| (parent.value().id, child.value().id))
        });
        let circling = self.owners_inside_their_frames();
        edges.filter(|(_, child)| !circling.contains(child)).collect()
    }

    /// A script can put a frame's element into the document that the frame showed. In the graph, where the element
    /// still leads to that document, it would be its own ancestor.
    fn owners_inside_their_frames(&self) -> HashSet<NodeId> {
        let owner_of =
            |document: &Document| if let Home::Frame { owner, .. } = document.home { Some(owner) } else { None };
        let owners: HashSet<_> = self.documents.iter().filter_map(owner_of).collect();
        let nodes = self.tree.values().filter(|node| owners.contains(&node.id));
        let above: HashMap<_, _> =
            nodes.filter_map(|node| Some((node.id, owner_of(self.document(node.document))?))).collect();
        let outward = |owner| std::iter::successors(above.get(owner), |outer| above.get(*outer)).take(above.len());
        above.keys().filter(|owner| outward(owner).any(|outer| outer == *owner)).copied().collect()
    }

    fn step(&mut self, document: DocumentId, change: Change) {
        self.timeline.push(Scope::Document(document), change);
    }

    fn next_id(&mut self) -> NodeId {
        self.node_count += 1;
        NodeId(self.node_count - 1)
    }

    pub fn open_document(&mut self, url: Text, home: Home) -> DocumentId {
        let (document, root) = (DocumentId(self.documents.len() as u32), self.next_id());
        self.step(document, Change::OpenDocument(document));
        self.documents.push(Document { root, url, origin: None, home, opened: self.timeline.now() });
        let is_connected = !matches!(home, Home::Detached { .. });
        self.roots.push(self.tree.orphan(DomNode { id: root, document, is_connected, ..DomNode::default() }).id());
        document
    }

    fn create(&mut self, document: DocumentId, shape: Shape, node: DomNode) -> DomId {
        self.step(document, Change::Create(shape));
        let id = self.next_id();
        self.tree.orphan(DomNode { id, document, ..node }).id()
    }

    pub fn create_element(&mut self, document: DocumentId, name: Text, local_name: &str, namespace: Text) -> DomId {
        let is_frame_owner = namespace.is_empty()
            && ["iframe", "frame", "object", "embed"].iter().any(|tag| tag.eq_ignore_ascii_case(local_name));
        let node = DomNode { is_frame_owner, ..DomNode::default() };
        self.create(document, Shape::Element { name, namespace, is_frame_owner }, node)
    }

    pub fn create_leaf(&mut self, document: DocumentId, node_type: u8, text: Text) -> DomId {
        let kind = match node_type {
            DOM_DOCTYPE => return self.create(document, Shape::Doctype { name: text }, DomNode::default()),
            DOM_COMMENT => Some("comment"),
            DOM_INSTRUCTION => Some("instruction"),
            _ => None,
        };
        let node = DomNode { text: Some((text.clone(), kind)), ..DomNode::default() };
        self.create(document, Shape::Text { text, kind, replaces: None }, node)
    }

    pub fn create_fragment(&mut self, document: DocumentId, host: Option<DomId>, kind: Text) -> DomId {
        let shadow_host = host.filter(|_| &*kind != "template");
        let is_connected = shadow_host.is_some_and(|host| self.get(host).is_connected);
        let shape = Shape::Fragment { host: host.map(|host| (self.get(host).id, kind)) };
        let fragment = self.create(document, shape, DomNode { host: shadow_host, is_connected, ..DomNode::default() });
        if let Some(host) = shadow_host {
            self.change(host, |host| host.shadow_root = Some(fragment));
        }
        fragment
    }

    /// What the browser puts in a blank document.
    pub fn fill_blank(&mut self, document: DocumentId) {
        let [html, head, body] =
            ["HTML", "HEAD", "BODY"].map(|name| self.create_element(document, name.into(), name, Text::default()));
        self.insert(html, self.root_of(document), None);
        self.insert(head, html, None);
        self.insert(body, html, Some(head));
    }

    /// A move is a removal and an insertion.
    pub fn insert(&mut self, node: DomId, parent: DomId, previous: Option<DomId>) {
        if let Some(old_parent) = self.parent_of(node) {
            if old_parent == parent && self.previous_of(node) == previous {
                return;
            }
            self.remove(node, old_parent);
        }
        if place(&mut self.tree, node, parent, previous) {
            self.note_insertion(node, parent);
            self.propagate(node, self.get(parent).document, self.get(parent).is_connected);
        }
    }

    fn note_insertion(&mut self, node: DomId, parent: DomId) {
        let before = self.previous_of(node).map(|previous| self.get(previous).id);
        self.step(
            self.get(parent).document,
            Change::Insert { node: self.get(node).id, parent: self.get(parent).id, before },
        );
        self.change(node, |node| node.moves += 1);
        self.touched.extend(self.get(parent).is_followed.then_some(parent));
    }

    pub fn remove(&mut self, node: DomId, parent: DomId) {
        if self.parent_of(node) != Some(parent) {
            return;
        }
        let DomNode { id, document, .. } = *self.get(node);
        self.step(document, Change::Remove(id));
        self.change(node, |node| node.moves += 1);
        self.tree.get_mut(node).expect("ids come from this tree").detach();
        self.propagate(node, document, false);
    }

    pub fn adopt(&mut self, node: DomId, document: DocumentId) {
        self.propagate(node, document, false);
    }

    /// Tells a subtree, shadow trees included, where it now is.
    fn propagate(&mut self, top: DomId, document: DocumentId, is_connected: bool) {
        let (mut next, mut waiting) = (Some(top), Vec::new());
        while let Some(id) = next {
            let node = self.get(id);
            if (node.document, node.is_connected) != (document, is_connected) {
                waiting.extend(self.at(id).children().rev().map(|child| child.id()).chain(node.shadow_root));
                let (is_followed, gets_frame) = (node.is_followed, node.is_frame_owner && is_connected);
                self.touched.extend(is_followed.then_some(id));
                self.new_owners.extend(gets_frame.then_some(id));
                self.change(id, |node| (node.document, node.is_connected) = (document, is_connected));
            }
            next = waiting.pop();
        }
    }

    pub fn set_children(&mut self, parent: DomId, children: &[DomId]) {
        let kept: HashSet<_> = children.iter().collect();
        let gone: Vec<_> = self.at(parent).children().map(|child| child.id()).filter(|id| !kept.contains(id)).collect();
        gone.into_iter().for_each(|child| self.remove(child, parent));
        let mut previous = None;
        for &child in children {
            self.insert(child, parent, previous);
            previous = Some(child);
        }
    }

    pub fn set_attribute(&mut self, element: DomId, name: Text, value: Option<Text>) {
        let DomNode { id, document, ref attributes, .. } = *self.get(element);
        let at = attributes.iter().position(|(other, _)| *other == name);
        if at.is_some() || value.is_some() {
            let value =
                self.rewrites.shorten(|| Slot::Attribute(id, name.clone()), value.as_ref(), self.timeline.now());
            self.step(document, Change::Attribute { element: id, name: name.clone(), value });
        }
        self.change(element, |node| match (at, value) {
            (Some(at), Some(value)) => node.attributes[at].1 = value,
            (Some(at), None) => drop(node.attributes.remove(at)),
            (None, value) => node.attributes.extend(value.map(|value| (name, value))),
        });
    }

    /// Makes steps for just those attributes that differ from what we knew.
    pub fn set_attributes(&mut self, element: DomId, attributes: Vec<(Text, Text)>) {
        let known = self.get(element).attributes.clone();
        for (name, _) in known.iter().filter(|(name, _)| attributes.iter().all(|(other, _)| other != name)) {
            self.set_attribute(element, name.clone(), None);
        }
        for (name, value) in attributes.into_iter().filter(|attribute| !known.contains(attribute)) {
            self.set_attribute(element, name, Some(value));
        }
    }

    pub fn has_text(&self, node: DomId, text: &Text) -> bool {
        self.get(node).text.as_ref().is_some_and(|(own, _)| own == text)
    }

    pub fn edit_text(&mut self, node: DomId, text: Text) {
        let (DomNode { id: old, document, text: old_text, .. }, parent) = (self.get(node), self.parent_of(node));
        let (old, document, kind) = (*old, *document, old_text.as_ref().and_then(|(_, kind)| *kind));
        if parent.is_some() {
            self.step(document, Change::Remove(old));
        }
        let held = self.rewrites.shorten(|| Slot::Text(node), Some(&text), self.timeline.now()).unwrap_or_default();
        self.step(document, Change::Create(Shape::Text { text: held, kind, replaces: Some(old) }));
        let id = self.next_id();
        self.change(node, |node| (node.id, node.text) = (id, Some((text, kind))));
        if let Some(parent) = parent {
            self.note_insertion(node, parent);
        }
    }
}
