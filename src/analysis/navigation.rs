//! What sent a frame to a document, where the browser names no script.

use petgraph::visit::{Dfs, EdgeFiltered, EdgeRef, Walker};
use url::Url;

use super::joined::{URL_ATTRIBUTES, headers_of};
use super::{Analysis, Link};
use crate::graph::{EdgeIndex, EdgeType, Key, NodeIndex};
use crate::urls::without_fragment;

/// Chromium nests frames no deeper, but a file can have a cycle.
const MAX_FRAMES: usize = 1000;

impl Analysis<'_> {
    /// The documents that hold this one's frame, innermost first.
    pub(super) fn documents_above(&self, root: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        let holder = |&root: &NodeIndex| {
            let &(edge, _) = self.page.edges_into(root, EdgeType::CreateNode).first()?;
            self.frame_of(&self.page.graph[edge])
        };
        std::iter::successors(holder(&root), holder).take(MAX_FRAMES)
    }

    /// The frame's owner if it was given a URL since the last navigation, else a refresh that names this URL.
    /// A link or a form's button leaves no trace. The page's own document has no cause.
    pub(super) fn navigator(&self, request: usize, root: NodeIndex) -> Option<Link> {
        let graph = &self.page.graph;
        let (shown, owner) = self.owner_of(root)?;
        let earlier = graph.edges(owner).filter(|edge| edge.weight().kind == EdgeType::CrossDom && edge.id() < shown);
        let left =
            earlier.max_by_key(|edge| edge.id()).filter(|edge| graph[edge.target()].text(Key::Url) != "about:blank");
        // A navigation that brings no document is drawn in the one that stays.
        let (since, left) = match self.navigations.get(&root) == Some(&request) {
            true => (left.map_or(0, |edge| edge.weight().id), left.map(|edge| edge.target())),
            false => (graph[shown].id, Some(root)),
        };
        let start = self.requests[request].start().id;
        if self.settings(owner, start, &URL_ATTRIBUTES).last().is_some_and(|(edge, _)| graph[*edge].id > since) {
            return Some(Link::Element(owner, start));
        }
        Some(left.and_then(|left| self.refresh_in(left, request)).unwrap_or(Link::Unknown))
    }

    fn inserted_at(&self, element: NodeIndex) -> Option<EdgeIndex> {
        Some(self.page.edges_into(element, EdgeType::InsertNode).first()?.0)
    }

    /// In the order that they were inserted.
    fn elements_in(&self, document: NodeIndex, tag: &str) -> Vec<NodeIndex> {
        let graph = &self.page.graph;
        let tree = EdgeFiltered::from_fn(graph, |edge| edge.weight().kind == EdgeType::Document);
        let has_tag = |&node: &NodeIndex| graph[node].text(Key::TagName) == tag;
        let mut elements: Vec<_> = Dfs::new(&tree, document).iter(&tree).filter(has_tag).collect();
        elements.sort_by_cached_key(|&element| self.inserted_at(element));
        elements
    }

    /// The base URL when an element was inserted. A blank document or a `srcdoc` starts from that of its holder.
    fn base_for(&self, element: NodeIndex, document: NodeIndex) -> Option<Url> {
        let documents: Vec<_> = [document].into_iter().chain(self.documents_above(document)).collect();
        documents.into_iter().rev().fold(None, |outer, root| {
            let own = Url::parse(self.page.graph[root].text(Key::Url)).ok().filter(|url| url.scheme() != "about");
            let url = own.or(outer)?;
            let href = |base| self.attributes(base, u64::MAX).get("href").and_then(|href| url.join(href).ok());
            let is_earlier = |&base: &NodeIndex| self.inserted_at(base) < self.inserted_at(element);
            self.elements_in(root, "BASE").into_iter().take_while(is_earlier).find_map(href).or(Some(url))
        })
    }

    fn refresh_in(&self, document: NodeIndex, request: usize) -> Option<Link> {
        let request = &self.requests[request];
        if request.start().data.text(Key::HttpMethod).is_some_and(|method| method != "GET") {
            return None;
        }
        let own = Url::parse(self.page.graph[document].text(Key::Url)).ok();
        let names_it = |refresh: &str, base: &Option<Url>| {
            let target = target_of(refresh);
            let url = if target.is_empty() { &own } else { base }.as_ref().and_then(|base| base.join(target).ok());
            url.is_some_and(|url| without_fragment(url.as_str()) == request.url())
        };
        let is_refresh = |&element: &NodeIndex| {
            let attributes = self.attributes(element, u64::MAX);
            attributes.get("http-equiv").is_some_and(|name| name.eq_ignore_ascii_case("refresh"))
                && attributes.get("content").is_some_and(|content| names_it(content, &self.base_for(element, document)))
        };
        let meta = self.elements_in(document, "META").into_iter().find(is_refresh);
        meta.map(|meta| Link::Element(meta, u64::MAX)).or_else(|| {
            let brought = *self.navigations.get(&document)?;
            let headers = headers_of(self.requests[brought].answer?, Key::Headers);
            let refreshes = headers.iter().any(|header| header.name == "refresh" && names_it(&header.value, &own));
            refreshes.then_some(Link::Request(brought))
        })
    }
}

/// The URL in `5; url='next'`. An empty one is the document's own.
fn target_of(refresh: &str) -> &str {
    let given = refresh.trim().split_once([';', ',', ' ']).unwrap_or_default().1.trim_start_matches([';', ',', ' ']);
    let named = given.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("url"));
    named.map_or(given, |(_, url)| url).trim().trim_matches(['\'', '"'])
}
