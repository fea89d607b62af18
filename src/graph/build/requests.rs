//! Draws each request from its requester: start, redirects, and the answer.

use foldhash::HashMap;
use serde_json::json;

use super::actors::Actor;
use super::claims::style_sheet_behind;
use super::dom::{DomId, Role};
use super::scripts::script_id;
use super::senders::Senders;
use super::{Builder, Patience, Task};
use crate::capture::{
    DocumentLog, Exchange, Hop, LoadOutcome, Millis, NodeRef, Outcome, Realm, RealmId, Replayed, Response, ServedBy,
};
use crate::graph::{Data, EdgeType, Key, NodeIndex, NodeType};
use crate::site::without_fragment;

/// Loads that made no request are numbered from here, clear of the ids that archives share.
const FIRST_SHARED_LOAD_ID: u64 = 1_000_000;

#[derive(Clone)]
enum Requester {
    Element(DomId),
    Actor(Actor, DomId),
}

#[derive(Clone)]
struct Started {
    requester: Requester,
    node: NodeIndex,
    frame_id: i64,
    /// How many hops have been drawn.
    hops: usize,
}

pub struct Requests {
    started: Vec<Option<Started>>,
    /// Under both the URL that was asked for and the one that answered.
    by_url: HashMap<String, Vec<usize>>,
    shared_loads: u64,
    pub bodies_missing: u64,
    pub pending: u64,
}

impl Requests {
    pub fn new(log: &DocumentLog) -> Self {
        let mut by_url: HashMap<_, Vec<_>> = HashMap::default();
        for (index, exchange) in log.exchanges.iter().enumerate() {
            let redirected_to = exchange.hops[1..].last().map(|hop| &*hop.url);
            for url in redirected_to.into_iter().chain([exchange.url()]) {
                by_url.entry(url.to_owned()).or_default().push(index);
            }
        }
        let started = vec![None; log.exchanges.len()];
        Self { started, by_url, shared_loads: 0, bodies_missing: 0, pending: 0 }
    }

    fn with_url(&self, url: &str) -> impl Iterator<Item = usize> {
        self.by_url.get(url).into_iter().flatten().copied()
    }

    pub fn was_redirected(&self, from: &str, to: &str, log: &DocumentLog) -> bool {
        self.with_url(to).any(|index| log.exchanges[index].url() == from)
    }

    /// The first request for a script's URL, from its own realm and not a prefetch if there is one.
    pub fn first_for(&self, url: &str, realm: RealmId, log: &DocumentLog, senders: &Senders) -> Option<usize> {
        let for_code =
            self.with_url(url).filter(|&index| matches!(log.exchanges[index].kind.as_str(), "Script" | "Other"));
        for_code.min_by_key(|&index| {
            (!senders.is_from(&log.exchanges[index], realm), log.exchanges[index].kind != "Script")
        })
    }
}

/// Blink's names, which are what readers know, for the browser's resource types.
fn resource_type(kind: &str) -> &str {
    match kind {
        "Stylesheet" => "CSS stylesheet",
        "XHR" => "XMLHttpRequest",
        "TextTrack" => "Text track",
        "Prefetch" => "Link prefetch resource",
        "Ping" => "Beacon",
        "Other" | "" => "Resource",
        same => same,
    }
}

impl Builder<'_> {
    /// Draws a request's next edge and schedules the one after. Gives none if it has to wait.
    pub(super) fn advance_request(&mut self, index: usize, patience: Patience) -> Option<()> {
        let exchange = &self.log.exchanges[index];
        let started = match self.requests.started[index].clone() {
            None => {
                let (requester, data) = self.requester_of(index, patience)?;
                let sent_at = self.out.since_start(exchange.hops[0].sent_at);
                let data = data.with_some(Key::SentAt, (sent_at < self.out.now()).then_some(sent_at as i64));
                self.draw_start(exchange, exchange.id, requester, data)
            }
            Some(started) if started.hops < exchange.hops.len() => self.draw_redirect(exchange, started),
            Some(started) => {
                self.draw_answer(exchange, exchange.id, &started, Data::default());
                return Some(());
            }
        };
        match next_step_at(exchange, started.hops) {
            Some(at) => self.schedule(at, Task::Request(index)),
            None => self.requests.pending += 1,
        }
        self.requests.started[index] = Some(started);
        Some(())
    }

    fn requester_of(&mut self, index: usize, patience: Patience) -> Option<(Requester, Data)> {
        let exchange = &self.log.exchanges[index];
        let may_wait = patience == Patience::MayWait;
        if let Some((hub, element)) = self.claims.element_for(index) {
            match self.dom.find(hub, element) {
                Some(element) => {
                    let data = self.out.with_doubt(Data::default(), self.claims.is_in_doubt(index));
                    return Some((Requester::Element(element), data));
                }
                None if may_wait => return None,
                None => {}
            }
        }
        let document = self.document_behind(exchange, patience)?;
        let named_by =
            Data::default().with_some(Key::Initiator, exchange.initiator.url.as_deref().filter(|url| !url.is_empty()));
        let sheet = style_sheet_behind(exchange, self.log);
        if let Some((sheet, in_doubt)) = sheet.filter(|_| !self.claims.is_from_added_rule(exchange)) {
            let applier = self.claims.applier_of(sheet, self.log).and_then(|(hub, link)| self.dom.find(hub, link));
            let started = || Some(self.requests.started[sheet].as_ref()?.requester.clone());
            match applier.map(Requester::Element).or_else(started) {
                Some(requester) => return Some((requester, self.out.with_doubt(named_by, in_doubt))),
                None if may_wait => return None,
                None => {}
            }
        }

        let importer = self.importing_script(index);
        let script = importer.as_ref().and_then(Actor::script);
        for script in exchange.initiator.stack.iter().rev().map(|frame| frame.script).chain(script) {
            if self.place_script(script, None, patience).is_none() && may_wait {
                return None;
            }
        }
        let by_script = Data::default().with_some(Key::InitiatorScript, script.map(script_id));
        if exchange.kind == "Document" {
            let data = if exchange.position == 0 {
                named_by
            } else if script.is_none()
                && let Some(submitter) = self.queued.take_submitter(exchange.url())
            {
                self.out.with_doubt(
                    by_script.with_some(Key::InitiatorScript, submitter.script().map(script_id)),
                    submitter.ambiguous,
                )
            } else {
                by_script
            };
            return Some((Requester::Actor(Actor::PARSER, document), data));
        }
        // pagegraph-query finds a module's URL among the requests of the element that heads its imports.
        let is_module = exchange.kind == "Script" && exchange.worker.is_none();
        if let Some(element) = script.and_then(|script| self.scripts.heading_element(script)).filter(|_| is_module) {
            let in_doubt = importer.is_some_and(|importer| importer.ambiguous);
            return Some((Requester::Element(element), self.out.with_doubt(by_script, in_doubt)));
        }
        let actor = match importer {
            Some(_) if !exchange.initiator.stack.is_empty() => self.actor_from_frames(&exchange.initiator.stack),
            Some(importer) => importer,
            None => self.actor_with_no_stack(exchange, document, patience)?,
        };
        // The sheet's own rules may name the URL as well.
        let actor = Actor { ambiguous: actor.ambiguous || sheet.is_some(), ..actor };
        Some((Requester::Actor(actor, document), Data::default()))
    }

    /// The script that said it would load the URL, else the parser if it can have, else nobody.
    fn actor_with_no_stack(&self, exchange: &Exchange, document: DomId, patience: Patience) -> Option<Actor> {
        let url = exchange.url();
        let is_for_worker = |realm: &Realm| matches!(realm, Realm::Worker { url: own, .. } if own == url);
        let needs_script = matches!(exchange.kind.as_str(), "Fetch" | "XHR" | "WebSocket" | "EventSource")
            || exchange.initiator.is_script
            || self.log.realms.iter().any(is_for_worker)
            || self.queued.has_load(url)
            || self.claims.is_named_by_script(url);
        match self.starter_of_request(exchange, document, patience) {
            None if needs_script && patience == Patience::MayWait => None,
            // The parser's would have an element. These come of rules, animations and calls that no hook saw.
            None if needs_script || matches!(exchange.kind.as_str(), "Image" | "Font" | "Ping") => Some(Actor::UNKNOWN),
            None => Some(Actor::PARSER),
            starter => starter,
        }
    }

    /// The document that made a request, or for a navigation, the one that it brought.
    fn document_behind(&self, exchange: &Exchange, patience: Patience) -> Option<DomId> {
        let by_script = || self.document_of_realm(self.log.scripts[exchange.initiator.stack.first()?.script.0].realm);
        let found = match (exchange.worker, &exchange.frame) {
            (Some(worker), _) => self.document_of_realm(worker),
            _ if self.frames.will_commit(&exchange.loader) => self.frames.brought_by(&exchange.loader),
            (None, Some(frame)) if self.frames.is_known(frame) => self.frames.shown_in(frame),
            (None, _) => by_script().or(Some(self.frames.top())),
        };
        found.or_else(|| (patience == Patience::LastChance).then(|| self.frames.top()))
    }

    fn resource(&mut self, hop: &Hop) -> NodeIndex {
        self.out.named(NodeType::Resource, Some(Key::Url), &hop.url)
    }

    fn draw_start(&mut self, exchange: &Exchange, id: u64, requester: Requester, data: Data) -> Started {
        let (node, document, data) = match &requester {
            // No request edge may touch a frame owner, so `<object>` and `<embed>` are named in a key.
            &Requester::Element(element) if self.dom.get(element).role == Role::FrameOwner => {
                let document = self.dom.document_of(element);
                (self.dom.parser_of(document), document, data.with(Key::Element, self.dom.node_id(element)))
            }
            &Requester::Element(element) => (self.dom.get(element).index, self.dom.document_of(element), data),
            Requester::Actor(actor, document) => {
                let (node, data) = self.source_for(actor, EdgeType::RequestStart, *document, data);
                (node, *document, data)
            }
        };
        let started = Started { requester, node, frame_id: self.dom.node_id(document), hops: 1 };
        let resource = self.resource(&exchange.hops[0]);
        let data = with_request(identified(data, exchange, id, &started, "started"), &exchange.hops[0]);
        self.out.edge(node, EdgeType::RequestStart, resource, data);
        started
    }

    fn draw_redirect(&mut self, exchange: &Exchange, started: Started) -> Started {
        let (from, to) = (&exchange.hops[started.hops - 1], &exchange.hops[started.hops]);
        let data = with_request(identified(Data::default(), exchange, exchange.id, &started, "redirect"), to);
        let headers = from.response.as_ref().map(|response| json!(response.headers).to_string());
        let data = with_response(data, from.response.as_ref()).with_some(Key::ResponseHeaders, headers.as_deref());
        let (old, new) = (self.resource(from), self.resource(to));
        self.out.edge(old, EdgeType::RequestRedirect, new, data);
        Started { hops: started.hops + 1, ..started }
    }

    fn draw_answer(&mut self, exchange: &Exchange, id: u64, started: &Started, overrides: Data) {
        let response = exchange.last_hop().response.as_ref();
        let hash = exchange.body().map_or("", |body| &body.hash);
        let (kind, status, data) = match &exchange.outcome {
            // The page saw a 404, which is not what the server would have said.
            _ if response.is_some_and(|response| response.replayed == Some(Replayed::Miss)) => (
                EdgeType::RequestError,
                "error",
                Data::default().with(Key::Size, -1).with(Key::Error, "not in the archive"),
            ),
            Outcome::Failed { error, .. } => {
                (EdgeType::RequestError, "error", Data::default().with(Key::Size, -1).with(Key::Error, &**error))
            }
            outcome => {
                let size = if let Outcome::Complete { size, .. } = outcome { Some(*size as i64) } else { None };
                self.requests.bodies_missing += u64::from(hash.is_empty());
                let data = Data::default().with(Key::Size, size.unwrap_or_default()).with(Key::ResponseHash, hash);
                (EdgeType::RequestComplete, "complete", data.with_flag(Key::Unfinished, size.is_none()))
            }
        };
        let headers = exchange
            .last_hop()
            .served_response()
            .map_or_else(|| "[]".into(), |response| json!(response.headers).to_string());
        let mut data =
            with_response(identified(data, exchange, id, started, status), response).with(Key::Headers, &*headers);
        if !overrides.0.is_empty() {
            data.remove(Key::Cookies);
            overrides.0.into_iter().for_each(|(key, value)| data.set(key, value));
        }
        let resource = self.resource(exchange.last_hop());
        self.out.edge(resource, kind, started.node, data);
    }

    /// An element has loaded a URL. If another's request served it, it gets edges of its own, marked as such.
    pub(super) fn add_shared_load(&mut self, element: NodeRef, url: &str, outcome: LoadOutcome) -> Option<()> {
        let url = without_fragment(url);
        if outcome == LoadOutcome::Pending || !self.claims.was_served_by_another((self.hub, element), url) {
            return None;
        }
        let is_answered = |&index: &usize| {
            let exchange = &self.log.exchanges[index];
            exchange.url() == url && exchange.kind != "Document" && !matches!(exchange.outcome, Outcome::Unanswered)
        };
        let original = self.requests.with_url(url).find(is_answered)?;
        self.draw_shared_load(original, self.node(element)?, Data::default());
        Some(())
    }

    pub(super) fn draw_shared_load(&mut self, original: usize, element: DomId, data: Data) {
        let original = &self.log.exchanges[original];
        self.requests.shared_loads += 1;
        let id = FIRST_SHARED_LOAD_ID + self.requests.shared_loads;
        let hop = Hop {
            url: original.url().into(),
            method: "GET".into(),
            response: original.last_hop().response.clone(),
            ..Hop::default()
        };
        let exchange = Exchange { hops: vec![hop], ..original.clone() };
        let started = self.draw_start(&exchange, id, Requester::Element(element), data.with(Key::Cache, "shared"));
        self.draw_answer(&exchange, id, &started, Data::default().with(Key::Cache, "shared"));
    }
}

/// When the edge after the first `hops` is due, if there is one. A stream is answered by its headers.
fn next_step_at(exchange: &Exchange, hops: usize) -> Option<Millis> {
    match (exchange.hops.get(hops), &exchange.outcome) {
        (Some(hop), _) => Some(hop.sent_at),
        (None, Outcome::Complete { at, .. } | Outcome::Failed { at, .. }) => Some(*at),
        (None, Outcome::Unanswered) => exchange.last_hop().response.as_ref().map(|response| response.received_at),
    }
}

fn identified(data: Data, exchange: &Exchange, id: u64, started: &Started, status: &str) -> Data {
    data.with(Key::FrameId, started.frame_id)
        .with(Key::RequestId, &*id.to_string())
        .with(Key::Status, status)
        .with(Key::ResourceType, resource_type(&exchange.kind))
}

fn with_request(data: Data, hop: &Hop) -> Data {
    let data = data
        .with(Key::Headers, &*json!(hop.headers).to_string())
        .with(Key::Size, hop.body.as_ref().map_or(0, |body| body.size as i64))
        .with(Key::HttpMethod, &*hop.method);
    hop.body_text.iter().fold(data, |data, text| data.with_text(Key::Body, text))
}

fn with_response(data: Data, response: Option<&Response>) -> Data {
    let Some(response) = response else { return data };
    if response.replayed == Some(Replayed::Miss) {
        return data.with(Key::Replay, Replayed::Miss.name());
    }
    let cookies = (!response.cookies.is_empty()).then(|| json!(response.cookies).to_string());
    let stand_in = match &response.replayed {
        Some(Replayed::Inexact(url)) if !url.is_empty() => Some(&**url),
        _ => None,
    };
    let cache = response.served_by.map(ServedBy::name);
    data.with(Key::HttpStatus, i64::from(response.status))
        .with_some(Key::Cookies, cookies.as_deref())
        .with_some(Key::Cache, cache)
        .with_some(Key::Replay, response.replayed.as_ref().map(Replayed::name))
        .with_some(Key::ReplayedFrom, stand_in)
}
