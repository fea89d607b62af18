//! Draws documents, nodes and attributes.

use super::output::Output;
use super::quirks::origin_in;
use crate::capture::Text;
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Document, DocumentId, Home, NodeId, Shape};
use crate::graph::build::resolve::Actor;
use crate::graph::{Data, EdgeType, Key, NodeType};
use crate::recorder::Via;

pub fn draw_document(out: &mut Output, by: &Attribution<Actor>, id: DocumentId, document: &Document) {
    let origin_of =
        |other: DocumentId| out.graph[out.dom_node(out.documents[other.0 as usize].0)].text(Key::SecurityOrigin);
    let own_origin = origin_in(&document.url);
    let (origin, made_in, shares_parser_with) = match document.home {
        Home::Frame { parent, initial, .. } => {
            let origin = own_origin.unwrap_or(origin_of(parent));
            (Some(origin), Some(parent), initial.filter(|&initial| origin_of(initial) == origin))
        }
        Home::Detached { maker } => (own_origin, Some(maker), Some(maker)),
        Home::Top | Home::LostFrame => (own_origin, None, None),
    };
    let origin = origin.unwrap_or("null");
    // Readers take the last attached root with no owner for the page's own.
    let is_attached = matches!(document.home, Home::Top | Home::Frame { .. });
    let data = Data::default().with(Key::TagName, "#document").with(Key::Url, document.url.shared());
    let data = data.with(Key::SecurityOrigin, origin).with(Key::IsAttached, is_attached);
    let true_origin = document.origin.as_deref().filter(|own| *own != origin);
    let root = out.add_dom_node(NodeType::DomRoot, data.with_some(Key::Origin, true_origin));
    let parser = shares_parser_with.map(|other| out.parser_of(other)).unwrap_or_else(|| {
        let [parser, extensions] = [NodeType::Parser, NodeType::Extensions].map(|kind| out.node(kind, Data::default()));
        out.edge(parser, EdgeType::Structure, extensions, Data::default());
        out.edge(parser, EdgeType::Structure, root, Data::default());
        parser
    });
    out.documents.push((document.root, parser));
    if let Home::Frame { owner, .. } = document.home {
        out.edge(out.dom_node(owner), EdgeType::CrossDom, root, Data::default());
    }
    let data = Data::default().with(Key::FrameId, made_in.map_or(0, |other| out.frame_id(other)));
    let (source, data) = out.source(by, EdgeType::CreateNode, id, data);
    out.edge(source, EdgeType::CreateNode, root, data);
}

pub fn draw_node(out: &mut Output, by: &Attribution<Actor>, document: DocumentId, shape: &Shape) {
    let data = Data::default();
    let (kind, data) = match shape {
        Shape::Element { name, namespace, is_frame_owner } => (
            if *is_frame_owner { NodeType::FrameOwner } else { NodeType::HtmlElement },
            data.with_text(Key::TagName, name)
                .with_some(Key::Namespace, (!namespace.is_empty()).then(|| namespace.shared())),
        ),
        Shape::Doctype { name } => {
            (NodeType::HtmlElement, data.with_text(Key::TagName, name).with(Key::Kind, "doctype"))
        }
        Shape::Text { text, kind, replaces } => {
            let data = data.with_text(Key::Text, text).with_some(Key::Replaces, replaces.map(NodeId::number));
            (NodeType::TextNode, data.with_some(Key::Kind, *kind))
        }
        Shape::Fragment { host } => {
            let data = data.with(Key::TagName, "#document-fragment");
            let hosted = |data: Data, (host, kind): &(NodeId, Text)| {
                data.with(Key::Kind, kind.shared()).with(Key::Host, host.number())
            };
            (NodeType::HtmlElement, host.iter().fold(data, hosted))
        }
    };
    let node = out.add_dom_node(kind, data);
    out.act(by, EdgeType::CreateNode, node, document, Data::default());
}

pub fn attribute_edge(name: &Text, value: Option<&Text>, via: &Via) -> (EdgeType, Data) {
    let data = Data::default().with_text(Key::Key, name);
    let (kind, mut data) = match value {
        Some(value) => (EdgeType::SetAttribute, data.with_text(Key::Value, value)),
        None => (EdgeType::DeleteAttribute, data),
    };
    if let (Via::StyleProperty(property), "style") = (via, &**name) {
        data.set(Key::StyleProperty, &*css_name(property));
    }
    (kind, data.with(Key::IsStyle, false))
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
