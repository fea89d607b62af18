//! What an EasyList-style list would block, and what would then never have been asked for.

use super::go_betweens::Natives;
use super::{Analysis, Link};
use crate::capture::ResourceKind;
use crate::filters::{Asker, FilterLists, Filtered};
use crate::graph::{EdgeType, Key, NodeType};

/// `directly` and the rule, or `indirectly` and the blocked URL that led here.
type Verdict = Option<(&'static str, String)>;

impl Analysis<'_> {
    /// A verdict for each request. Gives none if there are no lists, and nothing was blocked during the visit.
    pub(super) fn blocking(&self) -> Option<Vec<Verdict>> {
        let lists = self.knowledge.filters.as_ref();
        let rule =
            |index: usize| self.requests[index].blocked_by().map(String::from).or_else(|| self.rule_for(lists?, index));
        let rules: Vec<_> = (0..self.requests.len()).map(rule).collect();
        let is_wrapper =
            |script| [Natives::Network, Natives::Dom].into_iter().any(|natives| self.wraps(script, natives));
        let blocked_url = |link: Link| {
            let index = match link {
                Link::Request(index) => index,
                Link::Script(node) => self.scripts.get(&node)?.request?,
                // Without a wrapper, its callers would reach the browser's own function.
                Link::Relayed { by, .. } if self.is_library(by) || !is_wrapper(by) => self.scripts.get(&by)?.request?,
                Link::Document(root) => *self.navigations.get(&root)?,
                _ => return None,
            };
            rules[index].as_ref().map(|_| self.requests[index].url().to_owned())
        };
        let blocked_behind = |link: Link| self.chain(link).find_map(|(_, link)| blocked_url(link));
        // Whoever navigated a frame, it needs its owner.
        let owner = |index: usize| {
            let request = &self.requests[index];
            let root = self.frame_of(request.start()).filter(|_| request.kind() == ResourceKind::Document)?;
            let (_, owner) = self.owner_of(root)?;
            Some(Link::Element(owner, u64::MAX))
        };
        let verdict = |index: usize| match &rules[index] {
            Some(rule) => Some(("directly", rule.clone())),
            None => blocked_behind(Link::Request(index))
                .or_else(|| blocked_behind(owner(index)?))
                .map(|url| ("indirectly", url)),
        };
        (lists.is_some() || rules.iter().any(Option::is_some)).then(|| (0..rules.len()).map(verdict).collect())
    }

    pub(super) fn rule_for(&self, lists: &FilterLists, index: usize) -> Option<String> {
        let (request, graph) = (&self.requests[index], &self.page.graph);
        let mut source = self.frame_of(request.start());
        let mut asker = match graph[request.requester].kind {
            _ if request.start().data.get(Key::Element).is_some() => Asker::Object,
            NodeType::Script => Asker::Script,
            _ => Asker::Other,
        };
        if request.kind() == ResourceKind::Document {
            // The page that the user asked for is not the list's to block.
            let (_, owner) = self.owner_of(source?)?;
            source = self
                .page
                .edges_into(owner, EdgeType::CreateNode)
                .first()
                .and_then(|(edge, _)| self.frame_of(&graph[*edge]));
            if Asker::is_object_tag(graph[owner].text(Key::TagName)) {
                asker = Asker::Object;
            }
        }
        let page = &self.page.description.url;
        let source = source.and_then(|root| {
            [Key::Url, Key::SecurityOrigin]
                .map(|key| graph[root].text(key))
                .into_iter()
                .find(|url| url.starts_with("http"))
        });
        request.hops.iter().find_map(|(edge, url)| {
            let method = edge.data.text(Key::HttpMethod).unwrap_or("GET");
            lists.rule_for(&Filtered { url, method, kind: request.kind(), asker, source: source.unwrap_or(page), page })
        })
    }
}
