//! What caused what: from any request, script, element or frame back to the page's HTML.

use std::collections::HashSet;

use petgraph::visit::EdgeRef;

use super::joined::{Analysis, Drawn, Link, URL_ATTRIBUTES, edge_id};
use crate::capture::ResourceKind;
use crate::graph::{Edge, EdgeType, Key, Node, NodeIndex, NodeType};
use crate::text::shortened;

/// Real chains have under 40 links. With no limit, a page that is one long chain would cost its length squared.
pub const MAX_CHAIN: usize = 100;

/// How the step before depends on this one, and this one.
pub type Step = (&'static str, Link);

fn script_name(script: &Node, url: &str) -> String {
    if !url.is_empty() {
        return format!("script {}", shortened(url, 300));
    }
    let words: Vec<_> = script.text(Key::Source).split_whitespace().take(20).collect();
    let kind = Some(script.text(Key::ScriptType)).filter(|kind| *kind != "unknown").unwrap_or("handler");
    format!("{kind} script `{}`", shortened(&words.join(" "), 50))
}

impl<'a> Analysis<'a> {
    /// What an edge's source stands for.
    pub fn actor(&self, source: NodeIndex, edge: &'a Edge) -> Link {
        self.actor_on(source, edge, "")
    }

    /// For a request or a call, whose URL or API helps to say who wanted it.
    pub(super) fn actor_on(&self, source: NodeIndex, edge: &'a Edge, target: &'a str) -> Link {
        match self.page.graph[source].kind {
            _ if edge.text(Key::Attribution) == "unknown" => Link::Unknown,
            NodeType::Script => self.relayed(source, edge, target),
            NodeType::DomRoot => Link::Document(source),
            NodeType::Parser => self.frame_of(edge).map_or(Link::Unknown, Link::Document),
            NodeType::HtmlElement | NodeType::FrameOwner => Link::Element(source, edge.id),
            _ => Link::Unknown,
        }
    }

    pub fn cause(&self, link: Link) -> Option<Step> {
        let graph = &self.page.graph;
        match link {
            Link::Request(index) => self.cause_of_request(index),
            Link::Script(node) => {
                let &(edge, source) = self.page.executions(node).first()?;
                Some((
                    if graph[edge].kind == EdgeType::Execute { "run by" } else { "handler of" },
                    self.actor(source, &graph[edge]),
                ))
            }
            Link::Relayed { wanted_by, .. } => Some(("on behalf of", Link::Script(wanted_by))),
            Link::Element(node, before) => Some(self.cause_of_element(node, before)),
            Link::Document(root) => match self.owner_of(root) {
                Some((edge, owner)) => Some(("shown in", Link::Element(owner, graph[edge].id))),
                None => {
                    let &(edge, maker) = self.page.edges_into(root, EdgeType::CreateNode).first()?;
                    (graph[maker].kind == NodeType::Script).then(|| ("made by", self.actor(maker, &graph[edge])))
                }
            },
            Link::Unknown => None,
        }
    }

    fn cause_of_request(&self, index: usize) -> Option<Step> {
        let (request, start) = (&self.requests[index], self.requests[index].start());
        let is_sheet = |&sheet: &usize| sheet != index && self.requests[sheet].kind() == ResourceKind::Stylesheet;
        let sheet = self.requests_for(start.text(Key::Initiator)).find(is_sheet);
        let script = start.data.int(Key::InitiatorScript).and_then(|id| self.by_script_id.get(&id));
        let element = start.data.int(Key::Element).and_then(|id| self.dom_node(id));
        Some(match (sheet, script, element, self.actor_on(request.requester, start, request.url())) {
            (Some(sheet), ..) => ("named by", Link::Request(sheet)),
            (_, Some(&script), ..) => ("requested by", Link::Script(script)),
            (_, _, Some(element), _) => ("requested by", Link::Element(element, start.id)),
            (.., Link::Document(root)) if request.kind() == ResourceKind::Document => {
                ("requested by", self.navigator(index, root)?)
            }
            (.., actor) => ("requested by", actor),
        })
    }

    /// Moving an element does not make one its cause, but giving it another URL does.
    fn cause_of_element(&self, node: NodeIndex, before: u64) -> Step {
        let graph = &self.page.graph;
        let first = |kind| {
            self.page
                .edges_into(node, kind)
                .first()
                .map(|&(edge, source)| (graph[edge].id, self.actor(source, &graph[edge])))
        };
        let origin = match (first(EdgeType::InsertNode).filter(|(id, _)| *id < before), first(EdgeType::CreateNode)) {
            (Some((_, html @ Link::Document(_))), _) => ("written in", html),
            (Some((_, inserter)), _) => ("inserted by", inserter),
            (None, maker) => ("created by", maker.map_or(Link::Unknown, |(_, maker)| maker)),
        };
        let (relation, setter) = match self.namer(node, before) {
            Some((relation, (edge, source))) => (relation, self.actor(source, &graph[edge])),
            None => origin,
        };
        if setter.author() == origin.1.author() || matches!(setter, Link::Document(_)) {
            origin
        } else {
            (relation, setter)
        }
    }

    /// The edge that gave an element the URL or handler which it used in the edge with this id.
    fn namer(&self, node: NodeIndex, id: u64) -> Option<(&'static str, Drawn)> {
        if id == u64::MAX {
            return None;
        }
        let graph = &self.page.graph;
        let used = graph.edges(node).find(|edge| edge.weight().id == id);
        if let Some(name) = used.and_then(|edge| edge.weight().data.text(Key::AttrName)) {
            return Some(("given its handler by", self.settings(node, id, &[name]).pop()?));
        }
        let own = self.settings(node, id, &URL_ATTRIBUTES).pop();
        // URLs are written relative and escaped in many ways, but mostly keep their last part.
        let file = used.and_then(|edge| graph[edge.target()].text(Key::Url).rsplit('/').next());
        let is_elsewhere =
            |file: &&str| !file.is_empty() && !own.is_some_and(|(edge, _)| graph[edge].text(Key::Value).contains(file));
        let elsewhere = file.filter(is_elsewhere).and_then(|file| self.namer_in_style_or_source(node, id, file));
        Some(("given its URL by", elsewhere.or(own)?))
    }

    fn namer_in_style_or_source(&self, node: NodeIndex, id: u64, file: &str) -> Option<Drawn> {
        let graph = &self.page.graph;
        let is = |node: NodeIndex, tag: &str| graph[node].text(Key::TagName) == tag;
        let children =
            |node| graph.edges(node).filter(|edge| edge.weight().kind == EdgeType::Document).map(|edge| edge.target());
        if is(node, "STYLE") {
            let text = children(node).find(|&child| graph[child].text(Key::Text).contains(file))?;
            return self.page.edges_into(text, EdgeType::InsertNode).first().copied();
        }
        let parent = self.page.edges_into(node, EdgeType::Document).pop().map(|(_, parent)| parent);
        let holder = parent.filter(|&parent| is(parent, "PICTURE")).unwrap_or(node);
        let sources = children(holder).filter(|&child| is(child, "SOURCE"));
        let mut settings = self
            .settings(node, id, &["style"])
            .into_iter()
            .chain(sources.flat_map(|source| self.settings(source, id, &URL_ATTRIBUTES)));
        settings.find(|(edge, _)| graph[*edge].text(Key::Value).contains(file))
    }

    /// Nearest first. It ends early in a file whose causes form a cycle.
    pub fn chain(&self, link: Link) -> impl Iterator<Item = Step> {
        let mut seen = HashSet::from([link]);
        std::iter::successors(self.cause(link), |(_, link)| self.cause(*link))
            .take_while(move |(_, link)| seen.insert(*link))
            .take(MAX_CHAIN)
    }

    /// The nearest script or document in the chain.
    pub fn actor_behind(&self, link: Link) -> Option<Link> {
        self.chain(link).map(|(_, link)| link).find(|link| !matches!(link, Link::Element(..) | Link::Request(_)))
    }

    pub fn describe(&self, link: Link) -> String {
        let graph = &self.page.graph;
        match link {
            Link::Request(index) => {
                format!("{} request for {}", self.requests[index].kind_name(), self.requests[index].url())
            }
            Link::Script(node) | Link::Relayed { by: node, .. } => match self.scripts.get(&node) {
                Some(script) => script.name.get_or_init(|| script_name(&graph[node], script.url)).clone(),
                None => script_name(&graph[node], ""),
            },
            Link::Element(node, before) => {
                let attributes = self.attributes(node, before);
                let shown = ["id", "class", "name"]
                    .iter()
                    .filter_map(|name| Some(format!(" {name}=\"{}\"", shortened(attributes.get(name)?, 40))));
                format!("<{}{}>", graph[node].text(Key::TagName).to_lowercase(), shown.take(1).collect::<String>())
            }
            Link::Document(root) => format!("the HTML of {}", shortened(graph[root].text(Key::Url), 300)),
            Link::Unknown => "an unknown actor".into(),
        }
    }

    /// The graph's own id for a link.
    pub fn id_of(&self, link: Link) -> Option<String> {
        match link {
            Link::Request(index) => Some(edge_id(self.requests[index].start())),
            Link::Script(node) | Link::Relayed { by: node, .. } | Link::Element(node, _) | Link::Document(node) => {
                Some(self.id(node))
            }
            Link::Unknown => None,
        }
    }
}
