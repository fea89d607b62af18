//! Follows the DOM through the recorder's events, and draws an edge for each change.

use ego_tree::{NodeRef as TreeRef, Tree};
use foldhash::{HashMap, HashSet};

use super::Builder;
use super::actors::{Actor, Who};
use crate::capture::{HubId, NodeRef, Text, Via};
use crate::graph::replay::place;
use crate::graph::{Data, EdgeType, Key, NodeIndex, NodeType};

pub type DomId = ego_tree::NodeId;

const DOM_INSTRUCTION: u8 = 7;
const DOM_COMMENT: u8 = 8;
const DOM_DOCTYPE: u8 = 10;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Other,
    Script,
    FrameOwner,
    /// Text, as opposed to a comment.
    Text,
}

#[derive(Default)]
pub struct DomNode {
    pub index: NodeIndex,
    node_id: i64,
    pub role: Role,
    /// None only for the tree's own root, which stands for nothing.
    document: Option<DomId>,
    /// Whether it is in a document that has a window.
    pub connected: bool,
    shadow_root: Option<DomId>,
    pub host: Option<DomId>,
    attributes: Vec<(Text, Text)>,
    text: Option<Text>,
}

pub struct Dom {
    pub tree: Tree<DomNode>,
    by_ref: HashMap<(HubId, NodeRef), DomId>,
    parsers: HashMap<DomId, NodeIndex>,
    last_node_id: i64,
}

impl Default for Dom {
    fn default() -> Self {
        Self {
            tree: Tree::new(DomNode::default()),
            by_ref: HashMap::default(),
            parsers: HashMap::default(),
            last_node_id: 0,
        }
    }
}

impl Dom {
    pub fn at(&self, id: DomId) -> TreeRef<'_, DomNode> {
        self.tree.get(id).expect("ids come from this tree")
    }

    pub fn get(&self, id: DomId) -> &DomNode {
        self.at(id).value()
    }

    fn change<T>(&mut self, id: DomId, change: impl FnOnce(&mut DomNode) -> T) -> T {
        change(self.tree.get_mut(id).expect("ids come from this tree").value())
    }

    pub fn find(&self, hub: HubId, node: NodeRef) -> Option<DomId> {
        self.by_ref.get(&(hub, node)).copied()
    }

    pub fn bind(&mut self, hub: HubId, node: NodeRef, id: DomId) {
        self.by_ref.insert((hub, node), id);
    }

    pub fn node_id(&self, id: DomId) -> i64 {
        self.get(id).node_id
    }

    pub fn document_of(&self, id: DomId) -> DomId {
        self.get(id).document.unwrap_or(id)
    }

    pub fn parser_of(&self, document: DomId) -> NodeIndex {
        self.parsers[&document]
    }

    pub fn set_parser(&mut self, document: DomId, parser: NodeIndex) {
        self.parsers.insert(document, parser);
    }

    pub fn attribute(&self, element: DomId, name: &str) -> Option<&Text> {
        self.get(element).attributes.iter().find(|(other, _)| &**other == name).map(|(_, value)| value)
    }

    pub fn child_text(&self, element: DomId) -> String {
        let texts = self.at(element).children().map(|child| child.value()).filter(|child| child.role == Role::Text);
        texts.filter_map(|child| child.text.as_deref()).collect()
    }

    fn parent_of(&self, id: DomId) -> Option<DomId> {
        self.at(id).parent().map(|parent| parent.id())
    }

    fn previous_of(&self, id: DomId) -> Option<DomId> {
        self.at(id).prev_sibling().map(|sibling| sibling.id())
    }
}

impl Builder<'_> {
    pub(super) fn node(&self, node: NodeRef) -> Option<DomId> {
        self.dom.find(self.hub, node)
    }

    pub(super) fn document_for(&self, document: NodeRef, parent: NodeRef) -> Option<DomId> {
        self.node(parent).map(|parent| self.dom.document_of(parent)).or_else(|| self.node(document))
    }

    fn add_graph_node(&mut self, kind: NodeType, data: Data) -> (NodeIndex, i64) {
        self.dom.last_node_id += 1;
        let node_id = self.dom.last_node_id;
        (self.out.node(kind, data.with(Key::NodeId, node_id).with(Key::IsDeleted, false)), node_id)
    }

    /// Adds a `DOM root`. Its parser and `create node` edge are the caller's to add.
    pub(super) fn add_root(&mut self, url: &str, origin: &str, has_window: bool) -> DomId {
        let data = Data::default().with(Key::TagName, "#document").with(Key::Url, url);
        let data = data.with(Key::SecurityOrigin, origin).with(Key::IsAttached, has_window);
        let (index, node_id) = self.add_graph_node(NodeType::DomRoot, data);
        self.dom.tree.orphan(DomNode { index, node_id, connected: has_window, ..DomNode::default() }).id()
    }

    fn create(&mut self, kind: NodeType, document: DomId, data: Data, node: DomNode) -> DomId {
        let (index, node_id) = self.add_graph_node(kind, data);
        self.act(EdgeType::CreateNode, index, document, Data::default());
        self.dom.tree.orphan(DomNode { index, node_id, document: Some(document), ..node }).id()
    }

    pub(super) fn create_element(&mut self, document: DomId, name: &Text, namespace: &Text) -> DomId {
        let is = |tags: &[&str]| tags.iter().any(|tag| tag.eq_ignore_ascii_case(name));
        let (kind, role) = if namespace.is_empty() && is(&["iframe", "frame", "object", "embed"]) {
            (NodeType::FrameOwner, Role::FrameOwner)
        } else {
            (NodeType::HtmlElement, if is(&["script"]) { Role::Script } else { Role::Other })
        };
        let data = Data::default()
            .with_text(Key::TagName, name)
            .with_some(Key::Namespace, (!namespace.is_empty()).then(|| namespace.shared()));
        let element = self.create(kind, document, data, DomNode { role, ..DomNode::default() });
        if role == Role::Script {
            self.note_script_element(element);
        }
        element
    }

    pub(super) fn add_element(&mut self, id: NodeRef, document: DomId, name: &Text, namespace: &Text) {
        let element = self.create_element(document, name, namespace);
        self.dom.bind(self.hub, id, element);
    }

    pub(super) fn add_leaf(&mut self, id: NodeRef, document: DomId, node_type: u8, text: Text) {
        let (kind, key, label, role) = match node_type {
            DOM_DOCTYPE => (NodeType::HtmlElement, Key::TagName, Some("doctype"), Role::Other),
            DOM_COMMENT => (NodeType::TextNode, Key::Text, Some("comment"), Role::Other),
            DOM_INSTRUCTION => (NodeType::TextNode, Key::Text, Some("instruction"), Role::Other),
            _ => (NodeType::TextNode, Key::Text, None, Role::Text),
        };
        let data = Data::default().with_text(key, &text).with_some(Key::Kind, label);
        let leaf = self.create(kind, document, data, DomNode { role, text: Some(text), ..DomNode::default() });
        self.dom.bind(self.hub, id, leaf);
    }

    pub(super) fn add_fragment(&mut self, id: NodeRef, document: DomId, host: Option<DomId>, kind: &str) {
        let data = Data::default().with(Key::TagName, "#document-fragment");
        let data =
            data.with_some(Key::Kind, host.map(|_| kind)).with_some(Key::Host, host.map(|host| self.dom.node_id(host)));
        let shadow_host = host.filter(|_| kind != "template");
        let connected = shadow_host.is_some_and(|host| self.dom.get(host).connected);
        let fragment = self.create(
            NodeType::HtmlElement,
            document,
            data,
            DomNode { host: shadow_host, connected, ..DomNode::default() },
        );
        if let Some(host) = shadow_host {
            self.dom.change(host, |host| host.shadow_root = Some(fragment));
        }
        self.dom.bind(self.hub, id, fragment);
    }

    pub(super) fn insert_reported(&mut self, node: NodeRef, parent: NodeRef, previous: NodeRef) -> Option<()> {
        self.insert(self.node(node)?, self.node(parent)?, self.node(previous));
        Some(())
    }

    /// A move is a removal and an insertion.
    pub(super) fn insert(&mut self, node: DomId, parent: DomId, previous: Option<DomId>) {
        if let Some(old_parent) = self.dom.parent_of(node) {
            if old_parent == parent && self.dom.previous_of(node) == previous {
                return;
            }
            self.remove_from(node, old_parent);
        }
        if !place(&mut self.dom.tree, node, parent, previous) {
            return;
        }
        self.draw_insertion(node, parent);
        self.propagate(node, self.dom.document_of(parent), self.dom.get(parent).connected);
        if self.dom.get(parent).role == Role::Script {
            self.note_script_change(parent);
        }
    }

    fn draw_insertion(&mut self, node: DomId, parent: DomId) {
        let before = self.dom.previous_of(node).map(|previous| self.dom.node_id(previous));
        let data = Data::default().with(Key::Parent, self.dom.node_id(parent)).with_some(Key::Before, before);
        self.act(EdgeType::InsertNode, self.dom.get(node).index, self.dom.document_of(parent), data);
    }

    pub(super) fn remove_from(&mut self, node: DomId, parent: DomId) {
        if self.dom.parent_of(node) != Some(parent) {
            return;
        }
        let document = self.dom.document_of(node);
        self.act(EdgeType::RemoveNode, self.dom.get(node).index, document, Data::default());
        self.dom.tree.get_mut(node).expect("ids come from this tree").detach();
        self.propagate(node, document, false);
    }

    pub(super) fn adopt(&mut self, node: DomId, document: DomId) {
        self.propagate(node, document, false);
    }

    /// Tells a subtree, shadow trees included, where it now is.
    fn propagate(&mut self, top: DomId, document: DomId, connected: bool) {
        let (mut next, mut waiting) = (Some(top), Vec::new());
        while let Some(id) = next {
            let was = self.dom.change(id, |node| {
                (node.document.replace(document), std::mem::replace(&mut node.connected, connected))
            });
            if was != (Some(document), connected) {
                let at = self.dom.at(id);
                waiting.extend(at.children().rev().map(|child| child.id()).chain(at.value().shadow_root));
                match at.value().role {
                    Role::Script if connected => self.note_script_change(id),
                    Role::FrameOwner if connected => self.note_frame_owner(id),
                    _ => {}
                }
            }
            next = waiting.pop();
        }
    }

    pub(super) fn set_children(&mut self, parent: DomId, children: &[NodeRef]) {
        let wanted: Vec<_> = children.iter().filter_map(|&child| self.node(child)).collect();
        let kept: HashSet<_> = wanted.iter().collect();
        let gone: Vec<_> =
            self.dom.at(parent).children().map(|child| child.id()).filter(|id| !kept.contains(id)).collect();
        gone.into_iter().for_each(|child| self.remove_from(child, parent));
        let mut previous = None;
        for &child in &wanted {
            self.insert(child, parent, previous);
            previous = Some(child);
        }
    }

    pub(super) fn set_attribute(&mut self, element: DomId, name: Text, value: Option<Text>) {
        let data = Data::default().with_text(Key::Key, &name);
        let (kind, mut data) = match &value {
            Some(value) => (EdgeType::SetAttribute, data.with_text(Key::Value, value)),
            None if self.dom.attribute(element, &name).is_some() => (EdgeType::DeleteAttribute, data),
            None => return,
        };
        if let (Via::StyleProperty(property), "style") = (&self.via, &*name) {
            data.set(Key::StyleProperty, &*css_name(property));
        }
        self.act(kind, self.dom.get(element).index, self.dom.document_of(element), data.with(Key::IsStyle, false));
        self.dom.change(element, |node| match (node.attributes.iter().position(|(other, _)| *other == name), value) {
            (Some(at), Some(value)) => node.attributes[at].1 = value,
            (Some(at), None) => drop(node.attributes.remove(at)),
            (None, value) => node.attributes.extend(value.map(|value| (name, value))),
        });
        if self.dom.get(element).role == Role::FrameOwner {
            self.note_frame_source(element);
        }
    }

    /// Draws edges for just those attributes that differ from what we knew.
    pub(super) fn set_attributes(&mut self, element: DomId, attributes: Vec<(Text, Text)>) {
        let known = self.dom.get(element).attributes.clone();
        for (name, _) in known.iter().filter(|(name, _)| attributes.iter().all(|(other, _)| other != name)) {
            self.set_attribute(element, name.clone(), None);
        }
        for (name, value) in attributes.into_iter().filter(|attribute| !known.contains(attribute)) {
            self.set_attribute(element, name, Some(value));
        }
    }

    /// The format has no edge for an edit, so the node is replaced by a successor that names it.
    pub(super) fn edit_text(&mut self, node: DomId, text: Text) {
        let old = self.dom.get(node);
        if old.text.as_ref() == Some(&text) && self.actor.who == Who::Parser {
            return;
        }
        let (old_index, document, parent) = (old.index, self.dom.document_of(node), self.dom.parent_of(node));
        let data = Data::default().with_text(Key::Text, &text).with(Key::Replaces, old.node_id);
        let data = data.with_some(Key::Kind, self.out.graph[old_index].data.get(Key::Kind).cloned());
        if parent.is_some() {
            self.act(EdgeType::RemoveNode, old_index, document, Data::default());
        }
        let (index, node_id) = self.add_graph_node(NodeType::TextNode, data);
        self.act(EdgeType::CreateNode, index, document, Data::default());
        self.dom.change(node, |node| (node.index, node.node_id, node.text) = (index, node_id, Some(text)));
        if let Some(parent) = parent {
            self.draw_insertion(node, parent);
            if self.dom.get(parent).role == Role::Script {
                self.note_script_change(parent);
            }
        }
    }

    /// What the browser puts in a blank document.
    pub(super) fn fill_blank(&mut self, document: DomId, actor: Actor) {
        self.acting_as(actor, |this| {
            let [html, head, body] =
                ["HTML", "HEAD", "BODY"].map(|name| this.create_element(document, &name.into(), &Text::default()));
            this.insert(html, document, None);
            this.insert(head, html, None);
            this.insert(body, html, Some(head));
        });
    }

    pub(super) fn add_final_tree(&mut self) {
        for parent in self.dom.tree.nodes() {
            let shadow_root = parent.value().shadow_root.map(|root| self.dom.at(root));
            for child in shadow_root.into_iter().chain(parent.children()) {
                self.out.edge(parent.value().index, EdgeType::Document, child.value().index, Data::default());
            }
        }
    }
}

/// `backgroundColor` as `background-color`.
fn css_name(property: &str) -> String {
    if property.contains('-') {
        return property.into();
    }
    let mut name = String::from(if property.starts_with("webkit") { "-" } else { "" });
    for character in property.chars() {
        if character.is_ascii_uppercase() {
            name.push('-');
        }
        name.push(character.to_ascii_lowercase());
    }
    name
}
