//! Matches requests to the elements that asked for them. The browser does not say which that is,
//! and often requests a URL before its element exists, so this looks over the whole log first.

mod loader;

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use loader::Loader;
use regex::Regex;
use url::Url;

use super::senders::Senders;
use crate::capture::{
    Batch, DocumentLog, Entry, Event, Exchange, HubId, LoadOutcome, NodeRef, Outcome, PARSER_SITE, RealmId, Via,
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
    /// The batch that told of its `load` or `error` event.
    ended: Option<usize>,
    /// The batch in which the element was given another URL.
    replaced_in: Option<usize>,
    request: Option<usize>,
}

#[derive(Default)]
pub struct Claims {
    by_url: HashMap<String, Vec<Claim>>,
    elements: HashMap<ElementRef, Loader>,
    loads: usize,
    /// URLs in the rules and fonts that scripts made, each with the URLs of the sheets or documents that they went into.
    named_by_scripts: HashMap<String, HashSet<String>>,
    /// The window document that each node was last put in, as far as can be told without a tree.
    documents: HashMap<ElementRef, NodeRef>,
    realms: HashMap<ElementRef, RealmId>,
    /// Each request's element, and whether another fits as well.
    matched: HashMap<usize, (ElementRef, bool)>,
}

impl Claims {
    pub fn new(log: &DocumentLog, batches: &[Option<Batch>], senders: &Senders) -> Self {
        let mut claims = Self::default();
        let mut last_batches = HashMap::default();
        for (index, (entry, batch)) in log.entries.iter().zip(batches).enumerate() {
            let (Entry::Batch { realm, .. }, Some(Batch(hub, events))) = (entry, batch) else { continue };
            let after_entry = last_batches.insert(*hub, index).unwrap_or_default();
            let (mut by_parser, mut via) = (false, Via::Plain);
            for event in events {
                match event {
                    Event::Act(site, _, how) => {
                        via = Via::from(&**how);
                        by_parser = *site == PARSER_SITE || via == Via::DocumentWrite;
                    }
                    Event::WindowDocument(id, ..) => {
                        claims.documents.insert((*hub, *id), *id);
                        claims.realms.insert((*hub, *id), *realm);
                    }
                    _ => claims.read(*hub, event, (after_entry, index), by_parser, &via),
                }
            }
        }
        for (index, exchange) in log.exchanges.iter().enumerate() {
            claims.assign(index, exchange, log, senders);
        }
        claims
    }

    fn read(&mut self, hub: HubId, event: &Event, (after_entry, entry): (usize, usize), by_parser: bool, via: &Via) {
        let claim = |id: &NodeRef, by_css| Claim {
            element: (hub, *id),
            by_css,
            by_parser,
            after_entry,
            ended: None,
            replaced_in: None,
            request: None,
        };
        match event {
            Event::Element(id, document, parent, _, name, _) => {
                self.follow(hub, *id, if *parent == 0 { *document } else { *parent });
                if let Some(mut element) = Loader::new(name, after_entry, by_parser, via) {
                    element.inserted_after = (*parent != 0).then_some(after_entry);
                    self.elements.insert((hub, *id), element);
                }
            }
            Event::Fragment(id, document, ..) => self.follow(hub, *id, *document),
            Event::Insert(id, parent, _) => {
                self.follow(hub, *id, *parent);
                if let Some(element) = self.elements.get_mut(&(hub, *id)) {
                    element.inserted_after.get_or_insert(after_entry);
                }
            }
            Event::Attribute(id, name, value) => {
                if let Some(element) = self.elements.get_mut(&(hub, *id)) {
                    element.note_attribute(name, value.as_ref());
                }
            }
            Event::WantsUrl(id, url) => {
                let element = self.elements.get_mut(&(hub, *id)).filter(|element| element.tag != "video");
                if let Some(old) = element.and_then(|element| element.wanted.replace(url.clone()))
                    && let Some(own) = self.own_claim((hub, *id), &old)
                {
                    own.replaced_in = Some(entry);
                }
                self.claims_on(url).push(claim(id, false));
            }
            Event::StyleText(0, css, base) => {
                for url in css_urls(css, base) {
                    self.named_by_scripts.entry(url.into()).or_default().insert(base.to_string());
                }
            }
            Event::StyleText(id, css, base) => {
                for url in css_urls(css, base) {
                    let claims = self.claims_on(url.as_str());
                    if claims.last().is_none_or(|last| last.element != (hub, *id)) {
                        claims.push(claim(id, true));
                    }
                }
            }
            Event::Loaded(id, url, outcome) => {
                let ended = (*outcome != LoadOutcome::Pending).then_some(entry);
                let mut born = (after_entry, false);
                if let Some(element) = self.elements.get_mut(&(hub, *id)) {
                    self.loads += 1;
                    element.load_rank = element.load_rank.or(ended.and(Some(self.loads)));
                    born = (element.born_after, element.by_parser);
                }
                match self.own_claim((hub, *id), url) {
                    Some(own) => own.ended = own.ended.or(ended),
                    // Chosen from a `srcset` or a `<source>`.
                    None => self.claims_on(url).push(Claim {
                        after_entry: born.0,
                        by_parser: born.1,
                        ended,
                        ..claim(id, false)
                    }),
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

    fn own_claim(&mut self, element: ElementRef, url: &str) -> Option<&mut Claim> {
        self.claims_on(url).iter_mut().rfind(|claim| claim.element == element && !claim.by_css)
    }

    fn realm_of(&self, (hub, node): ElementRef) -> Option<RealmId> {
        self.realms.get(&(hub, *self.documents.get(&(hub, node))?)).copied()
    }

    fn could_have_made(&self, claim: &Claim, exchange: &Exchange) -> bool {
        let initiator = &exchange.initiator;
        // The parser looks ahead for URLs, also in text being written, where it gives a place as well as a stack.
        let is_early = claim.by_parser && (!initiator.is_script || initiator.place.is_some());
        let is_after = |entry: usize| entry < exchange.position || is_early;
        let mut ends = claim.ended.into_iter().chain(claim.replaced_in);
        if claim.request.is_some() || !is_after(claim.after_entry) || ends.any(|entry| entry < exchange.position) {
            return false;
        }
        match self.elements.get(&claim.element) {
            _ if claim.by_css => matches!(exchange.kind.as_str(), "Image" | "Font" | "Stylesheet"),
            Some(element) if element.tag == "script" && !element.inserted_after.is_some_and(is_after) => false,
            Some(element) => {
                // An image that waits to be seen, or is in a template, would have told of an answer.
                let is_idle_image = element.tag == "img"
                    && (element.is_lazy || self.realm_of(claim.element).is_none())
                    && claim.replaced_in.is_none()
                    && !matches!(exchange.outcome, Outcome::Unanswered);
                element.loads(&exchange.kind) && (claim.ended.is_some() || !is_idle_image && !element.is_idle_script())
            }
            None => false,
        }
    }

    /// Gives a request to the earliest element that could have made it and had not loaded the URL already.
    fn assign(&mut self, index: usize, exchange: &Exchange, log: &DocumentLog, senders: &Senders) -> Option<()> {
        let claims = self.by_url.get(exchange.url()).filter(|_| exchange.worker.is_none())?;
        let initiator = &exchange.initiator;
        let is_import = initiator.is_script && initiator.stack.is_empty() && initiator.url.is_some();
        if is_import || style_sheet_behind(exchange, log).is_some() {
            return None;
        }
        let fitting = || claims.iter().enumerate().filter(|(_, claim)| self.could_have_made(claim, exchange));
        let is_elsewhere =
            |claim: &Claim| !self.realm_of(claim.element).is_some_and(|realm| senders.is_from(exchange, realm));
        let (place, best) = fitting().min_by_key(|(_, claim)| {
            let is_lazy = self.elements.get(&claim.element).is_some_and(|element| element.is_lazy);
            (is_elsewhere(claim), claim.ended.is_none(), is_lazy)
        })?;
        // CSS loads only what is shown, and no event says that it did.
        let is_rival = |other: &Claim| {
            other.element != best.element && (best.by_css || other.by_css) && is_elsewhere(other) == is_elsewhere(best)
        };
        let in_doubt = best.ended.is_none()
            && (self.is_named_by_script(exchange.url()) || fitting().any(|(_, other)| is_rival(other)));
        self.matched.insert(index, (best.element, in_doubt));
        self.claims_on(exchange.url())[place].request = Some(index);
        Some(())
    }

    pub fn element_for(&self, request: usize) -> Option<ElementRef> {
        Some(self.matched.get(&request)?.0)
    }

    pub fn is_in_doubt(&self, request: usize) -> bool {
        self.matched.get(&request).is_some_and(|(_, in_doubt)| *in_doubt)
    }

    pub fn is_named_by_script(&self, url: &str) -> bool {
        self.named_by_scripts.contains_key(url)
    }

    /// Whether a script put this request's URL in the sheet that the browser says named it.
    pub fn is_from_added_rule(&self, exchange: &Exchange) -> bool {
        let sheets = self.named_by_scripts.get(exchange.url());
        sheets.zip(exchange.initiator.url.as_ref()).is_some_and(|(sheets, sheet)| sheets.contains(sheet))
    }

    pub fn load_rank(&self, element: ElementRef) -> usize {
        self.elements.get(&element).and_then(|element| element.load_rank).unwrap_or(usize::MAX)
    }

    /// The link that applies a style sheet, where another only preloaded it.
    pub fn applier_of(&self, sheet: usize, log: &DocumentLog) -> Option<ElementRef> {
        let applies = |link: &ElementRef| self.elements.get(link).is_some_and(|link| link.is_related("stylesheet"));
        let preloader = self.element_for(sheet).filter(|element| !applies(element))?;
        let links = self.by_url.get(log.exchanges[sheet].url())?.iter().map(|claim| claim.element);
        links.filter(applies).find(|&link| self.realm_of(link) == self.realm_of(preloader))
    }

    /// Whether an element that loaded a URL did so with no request of its own.
    pub fn was_served_by_another(&self, element: ElementRef, url: &str) -> bool {
        let claims = self.by_url.get(url).map_or(&[][..], Vec::as_slice);
        !claims.iter().any(|claim| claim.element == element && claim.request.is_some())
    }
}

/// The latest request for the style sheet that named this request's URL, and whether another fits as well.
pub fn style_sheet_behind(exchange: &Exchange, log: &DocumentLog) -> Option<(usize, bool)> {
    let url = exchange
        .initiator
        .url
        .as_deref()
        .filter(|url| !exchange.initiator.is_script && *url != without_fragment(&log.url))?;
    let earlier = log.exchanges.iter().take_while(|other| other.id != exchange.id).enumerate();
    let is_named = |other: &Exchange| other.kind == "Stylesheet" && other.hops.iter().any(|hop| hop.url == url);
    let nearness = |sheet: &Exchange| (sheet.frame == exchange.frame, sheet.loader == exchange.loader);
    let sheets: Vec<_> =
        earlier.filter(|(_, other)| is_named(other)).map(|(index, sheet)| (nearness(sheet), index)).collect();
    let &(nearest, index) = sheets.iter().max()?;
    Some((index, sheets.iter().filter(|(nearness, _)| *nearness == nearest).count() > 1))
}

pub fn css_urls(css: &str, base: &str) -> Vec<Url> {
    static URLS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:url\(|@import)\s*(?:"([^"]*)"|'([^']*)')|url\(\s*([^)\s]*)"#).expect("the pattern is valid")
    });
    let Ok(base) = Url::parse(base) else { return Vec::new() };
    let written = URLS.captures_iter(css).filter_map(|found| found.iter().skip(1).flatten().next());
    written.filter(|url| !url.as_str().starts_with("data:")).filter_map(|url| base.join(url.as_str()).ok()).collect()
}
