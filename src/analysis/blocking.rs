//! What an EasyList-style list would block, and what would then never have been asked for.

use adblock::Engine;
use adblock::lists::{FilterSet, ParseOptions};

use super::{Analysis, Link};
use crate::capture::ResourceKind;
use crate::graph::{EdgeType, Key};

pub struct FilterLists(Engine);

/// `directly` and the rule, or `indirectly` and the blocked URL that led here.
type Verdict = Option<(&'static str, String)>;

impl FilterLists {
    pub fn new(lists: &[String]) -> Self {
        let mut set = FilterSet::new(true);
        for list in lists {
            set.add_filter_list(list.replace('\r', "\n"), ParseOptions::default());
        }
        Self(Engine::new_with_filter_set_no_optimize(set))
    }

    pub(super) fn judge(&self, analysis: &Analysis) -> Vec<Verdict> {
        let rules: Vec<_> = (0..analysis.requests.len()).map(|index| self.rule_for(analysis, index)).collect();
        let blocked_url = |link: Link| {
            let index = match link {
                Link::Request(index) => index,
                Link::Script(node) => analysis.scripts.get(&node)?.request?,
                Link::Document(root) => *analysis.navigations.get(&root)?,
                _ => return None,
            };
            rules[index].as_ref().map(|_| analysis.requests[index].url().to_owned())
        };
        let blocked_behind = |link: Link| analysis.chain(link).find_map(|(_, link)| blocked_url(link));
        // Whoever navigated a frame, it needs its owner.
        let owner = |index: usize| {
            let request = &analysis.requests[index];
            let root = analysis.frame_of(request.start()).filter(|_| request.kind() == ResourceKind::Document)?;
            let (_, owner) = analysis.owner_of(root)?;
            Some(Link::Element(owner, u64::MAX))
        };
        let verdict = |index: usize| match &rules[index] {
            Some(rule) => Some(("directly", rule.clone())),
            None => blocked_behind(Link::Request(index))
                .or_else(|| blocked_behind(owner(index)?))
                .map(|url| ("indirectly", url)),
        };
        (0..rules.len()).map(verdict).collect()
    }

    fn rule_for(&self, analysis: &Analysis, index: usize) -> Option<String> {
        let request = &analysis.requests[index];
        let mut source = analysis.frame_of(request.start());
        let kind = match request.kind() {
            ResourceKind::Document => {
                // The page that the user asked for is not the list's to block.
                let (_, owner) = analysis.owner_of(source?)?;
                source = analysis
                    .page
                    .edges_into(owner, EdgeType::CreateNode)
                    .first()
                    .and_then(|(edge, _)| analysis.frame_of(&analysis.page.graph[*edge]));
                "sub_frame".into()
            }
            ResourceKind::Stylesheet => "stylesheet".into(),
            ResourceKind::Fetch | ResourceKind::EventSource => "xmlhttprequest".into(),
            ResourceKind::Ping => "ping".into(),
            ResourceKind::Media => "media".into(),
            _ => request.kind_name().to_lowercase(),
        };
        let source = source
            .and_then(|root| analysis.page.graph[root].data.text(Key::SecurityOrigin))
            .unwrap_or(&analysis.page.description.url);
        request.hops.iter().find_map(|(edge, url)| {
            let method = edge.data.text(Key::HttpMethod).unwrap_or("GET");
            let result =
                self.0.check_network_request(&adblock::request::Request::new(url, source, &kind, method).ok()?);
            result.should_block().then(|| result.filter.and_then(|filter| filter.raw_line).unwrap_or_default())
        })
    }
}
