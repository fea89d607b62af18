//! Matches requests to the elements that asked for them. The browser does not say which that is,
//! and often requests a URL before its element exists, so this looks over the whole log first.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use url::Url;

use crate::capture::{
    Batch, DocumentLog, Entry, Event, Exchange, FrameId, HubId, LoadOutcome, NodeRef, PARSER_SITE, Realm, Text, Via,
};
use crate::site::without_fragment;

type ElementRef = (HubId, NodeRef);

/// An element's wish for a URL.
struct Claim {
    element: ElementRef,
    by_css: bool,
    by_parser: bool,
    /// The hub's batch before the one that told of it. A request older than that was not its doing.
    after_entry: usize,
    ended: Option<(usize, LoadOutcome)>,
    request: Option<usize>,
}

#[derive(Default)]
struct Element {
    tag: String,
    /// Every `rel` that it has had.
    relations: String,
    is_lazy: bool,
    after_entry: usize,
    by_parser: bool,
}

#[derive(Default)]
pub struct Claims {
    by_url: HashMap<String, Vec<Claim>>,
    elements: HashMap<ElementRef, Element>,
    /// The window document that each node was last put in, as far as can be told without a tree.
    documents: HashMap<ElementRef, NodeRef>,
    frames: HashMap<ElementRef, FrameId>,
    matched: HashMap<usize, ElementRef>,
}

const LOADING_TAGS: [&str; 17] = [
    "img", "script", "link", "video", "audio", "source", "track", "input", "embed", "object", "image", "use",
    "feimage", "body", "table", "td", "th",
];

impl Claims {
    pub fn new(log: &DocumentLog, batches: &[Option<Batch>]) -> Self {
        let mut claims = Self::default();
        let mut last_batches = HashMap::default();
        for (index, (entry, batch)) in log.entries.iter().zip(batches).enumerate() {
            let (Entry::Batch { realm, .. }, Some(Batch(hub, events))) = (entry, batch) else { continue };
            let after_entry = last_batches.insert(*hub, index).unwrap_or_default();
            let mut by_parser = false;
            for event in events {
                match event {
                    Event::Act(site, _, via) => {
                        by_parser = *site == PARSER_SITE || Via::from(&**via) == Via::DocumentWrite
                    }
                    Event::WindowDocument(id, ..) => {
                        claims.documents.insert((*hub, *id), *id);
                        if let Realm::Window { frame } = &log.realms[realm.0] {
                            claims.frames.insert((*hub, *id), frame.clone());
                        }
                    }
                    _ => claims.read(*hub, event, (after_entry, index), by_parser),
                }
            }
        }
        for (index, exchange) in log.exchanges.iter().enumerate() {
            claims.assign(index, exchange, log);
        }
        claims
    }

    fn read(&mut self, hub: HubId, event: &Event, (after_entry, entry): (usize, usize), by_parser: bool) {
        let claim = |id: &NodeRef, by_css| Claim {
            element: (hub, *id),
            by_css,
            by_parser,
            after_entry,
            ended: None,
            request: None,
        };
        match event {
            Event::Element(id, document, parent, _, name, _) => {
                self.follow(hub, *id, if *parent == 0 { *document } else { *parent });
                if LOADING_TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name)) {
                    let element =
                        Element { tag: name.to_ascii_lowercase(), after_entry, by_parser, ..Element::default() };
                    self.elements.insert((hub, *id), element);
                }
            }
            Event::Fragment(id, document, ..) => self.follow(hub, *id, *document),
            Event::Insert(id, parent, _) => self.follow(hub, *id, *parent),
            Event::Attribute(id, name, Some(value)) => {
                if let Some(element) = self.elements.get_mut(&(hub, *id)) {
                    element.note_attribute(name, value);
                }
            }
            Event::WantsUrl(id, url) => self.claims_on(url).push(claim(id, false)),
            Event::StyleText(id, css, base) => {
                for url in css_urls(css, base) {
                    let claims = self.claims_on(url.as_str());
                    if claims.last().is_none_or(|last| last.element != (hub, *id)) {
                        claims.push(claim(id, true));
                    }
                }
            }
            Event::Loaded(id, url, outcome) => {
                let born = self
                    .elements
                    .get(&(hub, *id))
                    .map_or((after_entry, false), |element| (element.after_entry, element.by_parser));
                let claims = self.claims_on(url);
                let ended = (*outcome != LoadOutcome::Pending).then_some((entry, *outcome));
                match claims.iter_mut().rfind(|claim| claim.element == (hub, *id) && !claim.by_css) {
                    Some(own) => own.ended = own.ended.or(ended),
                    // Chosen from a `srcset` or a `<source>`.
                    None => claims.push(Claim { after_entry: born.0, by_parser: born.1, ended, ..claim(id, false) }),
                }
            }
            _ => {}
        }
    }

    fn follow(&mut self, hub: HubId, node: NodeRef, into: NodeRef) {
        if let Some(&document) = self.documents.get(&(hub, into)) {
            self.documents.insert((hub, node), document);
        }
    }

    fn claims_on(&mut self, url: &str) -> &mut Vec<Claim> {
        self.by_url.entry(without_fragment(url).to_owned()).or_default()
    }

    /// Gives a request to the earliest element that could have made it and had not loaded the URL already.
    fn assign(&mut self, index: usize, exchange: &Exchange, log: &DocumentLog) {
        let Some(claims) = self.by_url.get_mut(exchange.url()).filter(|_| exchange.worker.is_none()) else { return };
        let initiator = &exchange.initiator;
        let is_import = initiator.is_script && initiator.stack.is_empty() && initiator.url.is_some();
        if is_import || style_sheet_behind(exchange, log).is_some() {
            return;
        }
        let could_have = |claim: &&mut Claim| {
            let in_time = claim.after_entry < exchange.position || claim.by_parser && !initiator.is_script;
            let loads_kind = match self.elements.get(&claim.element) {
                _ if claim.by_css => matches!(exchange.kind.as_str(), "Image" | "Font" | "Stylesheet"),
                element => element.is_some_and(|element| element.loads(&exchange.kind)),
            };
            claim.request.is_none()
                && in_time
                && loads_kind
                && claim.ended.is_none_or(|(entry, _)| entry >= exchange.position)
        };
        let unlikelihood = |claim: &&mut Claim| {
            let frame =
                self.documents.get(&claim.element).and_then(|document| self.frames.get(&(claim.element.0, *document)));
            let is_lazy = self.elements.get(&claim.element).is_some_and(|element| element.is_lazy);
            (frame != exchange.frame.as_ref(), claim.ended.is_none(), is_lazy)
        };
        if let Some(claim) = claims.iter_mut().filter(could_have).min_by_key(unlikelihood) {
            claim.request = Some(index);
            self.matched.insert(index, claim.element);
        }
    }

    pub fn element_for(&self, request: usize) -> Option<ElementRef> {
        self.matched.get(&request).copied()
    }

    /// Whether an element that loaded a URL did so with no request of its own.
    pub fn was_served_by_another(&self, element: ElementRef, url: &str) -> bool {
        let claims = self.by_url.get(url).map_or(&[][..], Vec::as_slice);
        !claims.iter().any(|claim| claim.element == element && claim.request.is_some())
    }
}

impl Element {
    fn note_attribute(&mut self, name: &Text, value: &Text) {
        match &**name {
            "rel" => self.relations += &format!(" {}", value.to_ascii_lowercase()),
            "loading" => self.is_lazy = value.eq_ignore_ascii_case("lazy"),
            _ => {}
        }
    }

    /// Whether it can make a request of one of the browser's resource types.
    fn loads(&self, kind: &str) -> bool {
        let related = |relation| self.relations.split_whitespace().any(|given| given == relation);
        match (self.tag.as_str(), kind) {
            (_, "Document" | "Preflight" | "Ping") => false,
            ("link", _) if related("preload") || related("prefetch") => true,
            ("link", "Stylesheet") => related("stylesheet"),
            ("link", "Script") => related("modulepreload"),
            ("link", "Manifest") => related("manifest"),
            ("link", "Other") => self.relations.contains("icon") || related("compression-dictionary"),
            ("script", "Script") | ("track", "TextTrack") | ("video" | "audio" | "source", "Media") => true,
            ("use" | "feimage" | "embed" | "object", "Other") => true,
            (tag, "Image") => !matches!(tag, "link" | "script" | "track" | "audio" | "source"),
            _ => false,
        }
    }
}

/// The request for the style sheet that named this request's URL.
pub fn style_sheet_behind(exchange: &Exchange, log: &DocumentLog) -> Option<usize> {
    let url = exchange
        .initiator
        .url
        .as_deref()
        .filter(|url| !exchange.initiator.is_script && *url != without_fragment(&log.url))?;
    let earlier = log.exchanges.iter().take_while(|other| other.id != exchange.id).enumerate();
    let sheets = earlier.filter(|(_, other)| other.kind == "Stylesheet" && other.hops.iter().any(|hop| hop.url == url));
    sheets.min_by_key(|(_, sheet)| sheet.frame != exchange.frame).map(|(index, _)| index)
}

fn css_urls(css: &str, base: &str) -> Vec<Url> {
    static URLS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:url\(|@import)\s*(?:"([^"]*)"|'([^']*)')|url\(\s*([^)\s]*)"#).expect("the pattern is valid")
    });
    let Ok(base) = Url::parse(base) else { return Vec::new() };
    let written = URLS.captures_iter(css).filter_map(|found| found.iter().skip(1).flatten().next());
    written.filter(|url| !url.as_str().starts_with("data:")).filter_map(|url| base.join(url.as_str()).ok()).collect()
}
