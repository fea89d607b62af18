//! EasyList-style lists, for `--block` during a visit and for `--filter-list` after it.

use std::path::PathBuf;

use adblock::Engine;
use adblock::lists::{FilterSet, ParseOptions};
use adblock::request::Request;
use adblock::url_parser::{ResolvesDomain, set_domain_resolver};

use crate::capture::ResourceKind;

pub struct FilterLists(Engine);

impl std::fmt::Debug for FilterLists {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("FilterLists")
    }
}

/// What asked for a URL, where the request's own kind does not say.
#[derive(Clone, Copy, PartialEq)]
pub enum Asker {
    /// A worker, or a script that starts one.
    Script,
    /// An `<object>` or an `<embed>`.
    Object,
    Other,
}

impl Asker {
    /// For an element that holds a frame.
    pub fn is_object_tag(tag: &str) -> bool {
        ["OBJECT", "EMBED"].contains(&tag)
    }
}

pub struct Filtered<'a> {
    pub url: &'a str,
    pub method: &'a str,
    pub kind: ResourceKind,
    pub asker: Asker,
    /// The document that asks, or for a frame, the one that holds it.
    pub source: &'a str,
    pub page: &'a str,
}

/// So that a list's third parties are the graph's.
struct Parties;

impl ResolvesDomain for Parties {
    fn get_host_domain(&self, host: &str) -> (usize, usize) {
        (host.len() - crate::urls::party_of_host(host).len(), host.len())
    }
}

impl FilterLists {
    /// Gives none for no paths.
    pub fn read(paths: &[PathBuf]) -> Result<Option<Self>, String> {
        let _ = set_domain_resolver(Box::new(Parties));
        let mut set = FilterSet::new(true);
        for path in paths {
            let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            set.add_filter_list(encoding_rs::UTF_8.decode(&bytes).0.replace('\r', "\n"), ParseOptions::default());
        }
        Ok((!paths.is_empty()).then(|| Self(Engine::new_with_filter_set_no_optimize(set))))
    }

    /// The rule that blocks a request, if any does.
    pub fn rule_for(&self, request: &Filtered) -> Option<String> {
        let kind = match (request.kind, request.asker) {
            (_, Asker::Object) => "object",
            (ResourceKind::Script, _) | (ResourceKind::Other, Asker::Script) => "script",
            (ResourceKind::Document, _) => "sub_frame",
            (ResourceKind::Stylesheet, _) => "stylesheet",
            (ResourceKind::Xhr | ResourceKind::Fetch | ResourceKind::EventSource | ResourceKind::Preflight, _) => {
                "xmlhttprequest"
            }
            (ResourceKind::Image, _) => "image",
            (ResourceKind::Font, _) => "font",
            (ResourceKind::Ping, _) => "ping",
            (ResourceKind::Media | ResourceKind::TextTrack, _) => "media",
            (ResourceKind::WebSocket, _) => "websocket",
            _ => "other",
        };
        let result =
            self.0.check_network_request(&Request::new(request.url, request.source, kind, request.method).ok()?);
        let is_blocked = result.should_block() && !self.exempts(request.page) && !self.exempts(request.source);
        is_blocked.then(|| result.filter.and_then(|filter| filter.raw_line).unwrap_or_default())
    }

    /// Whether an `@@…$document` rule lets a document load all that it likes.
    fn exempts(&self, document: &str) -> bool {
        let Ok(request) = Request::new(document, document, "document", "GET") else { return false };
        let rule = self.0.check_network_request_subset(&request, true, true).exception.and_then(|rule| rule.raw_line);
        let options = rule.as_deref().and_then(|rule| rule.rsplit_once('$')).map_or("", |(_, options)| options);
        options.split(',').any(|option| ["document", "doc"].contains(&option.trim()))
    }
}
