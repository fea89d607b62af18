//! Turns the browser's network events into exchanges, and knows which requests still hold the page.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::request::{Request, response_from};
use super::{Bodies, Progress, VisitLog};
use crate::browser::cdp::protocol::{self, ExtraInfo, RequestEvent, RequestWillBeSent, ResponseReceived, parse};
use crate::browser::cdp::{Link, SessionId};
use crate::browser::clock;
use crate::capture::{ABORTED, Capture, Exchange, Failure, Hop, Initiator, Millis, Outcome, ResourceKind, now};
use crate::urls::without_fragment;

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const MAX_REQUESTS: usize = 100_000;
/// A request that has been silent this long is taken for a long poll.
const SILENCE_LIMIT: Duration = Duration::from_secs(3);
/// A response of unknown length that a script is still reading after this long is taken for a stream.
const STREAM_LIMIT: Duration = Duration::from_secs(1);

/// A request that has had no answer for this long no longer keeps time from being skipped.
const ANSWER_LIMIT: Duration = Duration::from_secs(10);

/// What an unfinished request keeps the page from, and until when.
struct Hold {
    idling: Instant,
    skipping: Instant,
}

impl Hold {
    fn lasting(idling: Duration, skipping: Duration) -> Self {
        let now = clock::now();
        Self { idling: now + idling, skipping: now + skipping }
    }
}

#[derive(Default)]
pub struct NetworkLog {
    pub requests: IndexMap<String, Request>,
    /// Requests that the browser made for itself, and that were stopped.
    pub left_out: HashSet<String>,
    holding: HashMap<String, Hold>,
    /// The URL of each service worker, by the id of the request for its script.
    service_workers: HashMap<String, String>,
    /// The true URL and the rule, by the URL that a blocked WebSocket was sent to.
    blocked_sockets: HashMap<String, (String, String)>,
    /// Turns the browser's monotonic seconds into wall-clock ones. As with the recorder's clock, it is set once
    /// for each top document.
    clock_offset: f64,
}

impl NetworkLog {
    pub fn quiet_at(&self) -> Option<Instant> {
        self.holding.values().map(|hold| hold.idling).max()
    }

    /// Until when an answer is taken to be on its way.
    pub fn awaited_until(&self) -> Option<Instant> {
        self.holding.values().map(|hold| hold.skipping).max()
    }

    pub fn release(&mut self, request: &str) {
        self.holding.remove(request);
    }

    /// A worker's own script is requested under its target's id, and nothing says when it has come.
    pub fn target_attached(&mut self, target: &protocol::TargetInfo) {
        self.release(&target.target_id);
        if target.r#type == "service_worker" {
            self.service_workers.insert(target.target_id.clone(), target.url.clone());
        }
    }

    pub fn release_frame(&mut self, frame: &str) {
        self.holding.retain(|id, _| self.requests[id].exchange.frame.as_deref() != Some(frame));
    }

    pub fn release_all_but(&mut self, request: &str) {
        self.holding.retain(|id, _| id == request);
    }

    /// The browser may not have told of the request yet.
    pub fn note_blocked(&mut self, request: Option<String>, rule: String) {
        if let Some(id) = request {
            self.requests.entry(id).or_default().blocked_by = Some(rule);
        }
    }

    /// Gives the URL to open in its place.
    pub fn block_socket(&mut self, url: &url::Url, rule: String) -> String {
        const REFUSED_PORT: u16 = 1;
        let mut stand_in = url.clone();
        let _ = stand_in.set_port(Some(REFUSED_PORT));
        self.blocked_sockets.insert(stand_in.to_string(), (url.to_string(), rule));
        stand_in.into()
    }

    pub fn error_of(&self, request: &str) -> Option<&str> {
        match &self.requests.get(request)?.exchange.outcome {
            Outcome::Failed { error, .. } => Some(error),
            _ => None,
        }
    }

    pub fn started(&mut self, id: &str) -> Option<&mut Request> {
        self.requests.get_mut(id).filter(|request| !request.exchange.hops.is_empty())
    }

    fn wall_time(&self, timestamp: f64) -> Millis {
        (timestamp + self.clock_offset) * 1000.0
    }

    /// Gives each exchange to its document. `loaders` names the navigation that brought each.
    pub fn file_into(mut self, capture: &mut Capture, loaders: &[String]) {
        self.requests.retain(|id, _| !self.left_out.contains(id));
        for index in 0..self.requests.len() {
            let actual = self.requests[index].preflight_for.as_ref().and_then(|id| self.requests.get(id));
            if let Some(Exchange { initiator, frame, loader, worker, .. }) =
                actual.map(|actual| actual.exchange.clone())
            {
                let preflight = &mut self.requests[index].exchange;
                (preflight.initiator, preflight.frame, preflight.loader, preflight.worker) =
                    (initiator, frame, loader, worker);
            }
        }
        let last_navigation = self.requests.values().rposition(|request| request.is_top_navigation);
        for (index, mut request) in self.requests.into_values().enumerate() {
            if request.exchange.hops.is_empty() {
                continue;
            }
            request.drop_unfollowed_redirect();
            request.merge_extra_info();
            let mut exchange = request.exchange;
            (exchange.id, exchange.blocked_by) = (index as u64 + 1, request.blocked_by);
            let by_loader = loaders.iter().position(|loader| *loader == exchange.loader);
            if by_loader != request.document && by_loader.is_some() {
                // Its stack speaks of another document's scripts.
                let stack = std::mem::take(&mut exchange.initiator.stack);
                let sender = stack
                    .first()
                    .zip(request.document)
                    .map(|(frame, from)| &capture.documents[from].scripts[frame.script.0]);
                if request.is_top_navigation {
                    exchange.initiator.url = sender.map(|script| script.url.clone());
                }
            }
            match (by_loader, request.document) {
                (Some(document), _) if request.is_top_navigation => {
                    let log = &mut capture.documents[document];
                    log.started_at = exchange.hops[0].sent_at;
                    log.exchanges.insert(0, exchange);
                }
                (None, _) if Some(index) == last_navigation && (capture.failure.is_some() || loaders.is_empty()) => {
                    capture.dead_end = Some(exchange);
                }
                (Some(document), _) | (None, Some(document)) => capture.documents[document].exchanges.push(exchange),
                (None, None) => {}
            }
        }
    }
}

/// A network event's view of its tab.
pub struct NetworkEvent<'a> {
    pub session: &'a SessionId,
    pub top_frame: &'a str,
    pub link: &'a mut Link,
    pub log: &'a mut VisitLog,
    pub network: &'a mut NetworkLog,
    pub bodies: &'a mut Bodies,
    pub progress: &'a mut Progress,
}

impl NetworkEvent<'_> {
    /// Gives none for an event that cannot be read.
    pub fn handle(&mut self, name: &str, params: &RawValue) -> Option<()> {
        if self.log.is_closed() && !name.ends_with("ExtraInfo") {
            return Some(());
        }
        match name {
            "requestWillBeSent" => self.on_request(parse(params)?),
            "requestWillBeSentExtraInfo" | "responseReceivedExtraInfo" => {
                let extra: ExtraInfo = parse(params)?;
                let request = self.network.requests.entry(extra.request_id.clone()).or_default();
                if name.starts_with("request") { &mut request.extra_sent } else { &mut request.extra_received }
                    .push(extra);
            }
            "requestServedFromCache" => {
                let request = self.network.started(&parse::<RequestEvent>(params)?.request_id);
                request.into_iter().for_each(|request| request.from_memory = true);
            }
            "responseReceived" => _ = self.on_response(parse(params)?),
            "dataReceived" => _ = self.on_data(parse(params)?),
            "loadingFinished" => _ = self.on_finished(parse(params)?),
            "loadingFailed" | "webSocketFrameError" => _ = self.on_failed(parse(params)?),
            "webSocketCreated" => {
                let protocol::SocketCreated { request_id, mut url, initiator } = parse(params)?;
                if let Some((true_url, rule)) = self.network.blocked_sockets.get(&url).cloned() {
                    url = true_url;
                    self.network.note_blocked(Some(request_id.clone()), rule);
                }
                let request = protocol::Request { url, method: "GET".into(), ..Default::default() };
                let r#type = ResourceKind::WebSocket;
                self.on_request(RequestWillBeSent { request_id, request, initiator, r#type, ..Default::default() });
            }
            "webSocketWillSendHandshakeRequest" => {
                let handshake: protocol::SocketHandshake = parse(params)?;
                if let Some(request) = self.network.started(&handshake.request_id) {
                    request.exchange.hops[0].headers = handshake.request.headers.iter().collect();
                }
            }
            "webSocketFrameSent" => {
                let id = parse::<RequestEvent>(params)?.request_id;
                if self.network.started(&id).is_some() {
                    self.network.holding.insert(id, Hold::lasting(Duration::ZERO, STREAM_LIMIT));
                    self.progress.activity += 1;
                }
            }
            "webSocketFrameReceived" => self.network.release(&parse::<RequestEvent>(params)?.request_id),
            "webSocketHandshakeResponseReceived" => {
                let event: ResponseReceived = parse(params)?;
                let (id, at) = (event.request_id.clone(), self.network.wall_time(event.timestamp));
                self.on_response(ResponseReceived { has_extra_info: true, ..event });
                self.network.release(&id);
                if let Some(request) = self.network.started(&id) {
                    request.exchange.outcome = Outcome::Complete { at, size: 0, body: Some(self.bodies.keep(&[])) };
                }
            }
            _ => {}
        }
        Some(())
    }

    fn on_request(&mut self, event: RequestWillBeSent) {
        let RequestWillBeSent { request_id: id, request: raw, r#type: kind, .. } = &event;
        let is_top_navigation = *kind == ResourceKind::Document
            && event.frame_id.as_deref() == Some(self.top_frame)
            && *id == event.loader_id;
        let document = self.log.current();
        // A `data:` URL is no request, but readers look for one behind every external script.
        if raw.url.starts_with("data:") && *kind != ResourceKind::Script || document.is_none() && !is_top_navigation {
            return;
        }
        if document.is_some() && self.network.requests.len() >= MAX_REQUESTS {
            return self.log.end_early("the page passed the cap on requests");
        }
        self.progress.activity += 1;
        self.progress.navigating |= is_top_navigation;
        if is_top_navigation {
            self.network.clock_offset = event.wall_time - event.timestamp;
        }
        let sent_at = if event.wall_time > 0.0 { self.network.wall_time(event.timestamp) } else { now() };
        let (url, method, headers) =
            (without_fragment(&raw.url).into(), raw.method.clone(), raw.headers.iter().collect());
        let mut hop = Hop { url, method, sent_at, headers, ..Hop::default() };
        let number = self.network.requests.get(id).map_or(0, |request| request.exchange.hops.len());
        self.bodies.request_started(self.link, self.session, &event, number, &mut hop);
        // No script waits for the answer to a beacon.
        let awaited = if *kind == ResourceKind::Ping { Duration::ZERO } else { ANSWER_LIMIT };
        self.network.holding.insert(id.clone(), Hold::lasting(SILENCE_LIMIT, awaited));

        let request = self.network.requests.entry(id.clone()).or_default();
        if let Some(previous) = request.exchange.hops.last_mut() {
            // Without a redirect, this is a second session telling of the same request.
            let Some(redirect) = event.redirect_response else { return };
            previous.response = Some(response_from(redirect, sent_at, std::mem::take(&mut request.from_memory)));
            request.hop_has_extra.push(event.redirect_has_extra_info);
            return request.exchange.hops.push(hop);
        }
        (request.document, request.is_top_navigation) = (document, is_top_navigation);
        request.preflight_for = event.initiator.request_id;
        request.exchange = Exchange {
            kind: event.r#type,
            frame: event.frame_id,
            loader: event.loader_id,
            worker: self.log.worker_realm(self.session),
            initiator: Initiator {
                is_script: event.initiator.r#type == "script",
                stack: document
                    .map(|document| self.log.stack(self.session, &event.initiator.stack, document))
                    .unwrap_or_default(),
                url: event.initiator.url,
                place: event.initiator.line_number.map(|line| (line as u32, event.initiator.column_number as u32)),
            },
            hops: vec![hop],
            ..Exchange::default()
        };
    }

    /// The browser asks for a service worker's script before the worker has a realm, and mostly before we listen.
    /// So we may first hear of that request as it is answered or fails.
    fn complete_start(&mut self, id: &str, timestamp: f64) -> Option<()> {
        let url = self.network.service_workers.remove(id)?;
        if self.network.started(id).is_none() {
            self.on_request(RequestWillBeSent {
                request_id: id.into(),
                request: protocol::Request { url, method: "GET".into(), ..Default::default() },
                r#type: ResourceKind::Script,
                timestamp,
                wall_time: timestamp + self.network.clock_offset,
                ..Default::default()
            });
        }
        self.network.started(id)?.exchange.worker = self.log.worker_realm(self.session);
        Some(())
    }

    fn on_response(&mut self, event: ResponseReceived) -> Option<()> {
        self.complete_start(&event.request_id, event.timestamp);
        let at = self.network.wall_time(event.timestamp);
        let request = self.network.started(&event.request_id)?;
        let hop = request.exchange.hops.last_mut().filter(|hop| hop.response.is_none())?;
        let response = hop.response.insert(response_from(event.response, at, request.from_memory));
        request.hop_has_extra.push(event.has_extra_info && !request.from_memory);
        let length = response.length();
        if request.is_top_navigation && length > Some(MAX_DOCUMENT_BYTES) {
            self.progress.fail(Failure::TooLarge { megabytes: MAX_DOCUMENT_BYTES >> 20 });
        }
        match request.exchange.kind {
            ResourceKind::EventSource | ResourceKind::Media => self.network.release(&event.request_id),
            ResourceKind::Fetch | ResourceKind::Xhr => {
                *self.network.holding.get_mut(&event.request_id)? = Hold::lasting(STREAM_LIMIT, STREAM_LIMIT)
            }
            _ => {}
        }
        Some(())
    }

    fn on_data(&mut self, event: RequestEvent) -> Option<()> {
        let request = self.network.started(&event.request_id)?;
        request.received += event.data_length;
        if request.is_top_navigation && request.received > MAX_DOCUMENT_BYTES {
            self.progress.fail(Failure::TooLarge { megabytes: MAX_DOCUMENT_BYTES >> 20 });
        }
        let has_end = request.exchange.last_hop().response.as_ref()?.headers.get("content-length").is_some();
        let is_young = now() - request.exchange.last_hop().sent_at < ANSWER_LIMIT.as_millis() as f64;
        let (hold, soon) = (self.network.holding.get_mut(&event.request_id)?, clock::now() + STREAM_LIMIT);
        if has_end {
            hold.idling = soon;
        }
        if is_young {
            hold.skipping = hold.skipping.max(soon);
        }
        Some(())
    }

    fn on_finished(&mut self, event: RequestEvent) -> Option<()> {
        let (id, at) = (event.request_id, self.network.wall_time(event.timestamp));
        self.network.release(&id);
        let request =
            self.network.started(&id).filter(|request| matches!(request.exchange.outcome, Outcome::Unanswered))?;
        request.exchange.outcome = Outcome::Complete { at, size: request.received, body: None };
        self.bodies.request_finished(self.link, self.session, id, request);
        Some(())
    }

    fn on_failed(&mut self, event: RequestEvent) -> Option<()> {
        self.complete_start(&event.request_id, event.timestamp);
        let at = self.network.wall_time(event.timestamp);
        self.network.release(&event.request_id);
        let request = self.network.started(&event.request_id)?;
        if !matches!(request.exchange.outcome, Outcome::Unanswered) {
            return None;
        }
        if event.error_text == ABORTED {
            match (request.exchange.kind, request.has_whole_body()) {
                // The renderer drops a body that no script can want: an empty one, or an opaque one.
                (ResourceKind::Fetch, Some(true)) => return self.on_finished(event),
                (ResourceKind::Fetch, None)
                    if request.received == 0 && request.exchange.last_hop().response.is_some() =>
                {
                    return None;
                }
                // A beacon goes on without its page.
                (ResourceKind::Ping, _) => return None,
                _ => {}
            }
        }
        let error =
            [event.error_text, event.error_message, event.blocked_reason].into_iter().find(|text| !text.is_empty());
        let error = error.unwrap_or_default();
        if request.is_top_navigation {
            self.progress.navigating = false;
            // An aborted navigation leaves the page as it was. Any other failure leaves it cut short or gone.
            if error != ABORTED {
                self.progress.fail(Failure::Network { code: error.clone() });
            }
        }
        request.exchange.outcome = Outcome::Failed { at, error };
        Some(())
    }
}
