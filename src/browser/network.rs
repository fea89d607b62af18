//! Turns the browser's network events into exchanges, and knows which requests still hold the page.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide::cdp::browser_protocol::network::GetRequestPostDataParams;
use indexmap::IndexMap;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::bodies::BodyKind;
use super::connection::SessionId;
use super::protocol::{self, Bytes, ExtraInfo, RequestEvent, RequestWillBeSent, ResponseReceived, parse};
use super::session::SessionKind;
use super::tab::{Purpose, Tab};
use crate::capture::{
    ABORTED, Body, Capture, Exchange, Failure, Headers, Hop, Initiator, MAX_BODY_BYTES, Millis, Outcome, Response,
    ServedBy, SetCookie, Spool, Text, body_hash, cookie_in, now,
};
use crate::site::without_fragment;

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const MAX_REQUESTS: usize = 100_000;
/// The most that a beacon can carry.
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_TEXT_BYTES_IN_ALL: usize = 64 << 20;
/// A request that has been silent this long is taken for a long poll.
const SILENCE_LIMIT: Duration = Duration::from_secs(3);
/// A response of unknown length that a script is still reading after this long is taken for a stream.
const STREAM_LIMIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Request {
    pub exchange: Exchange,
    /// The top-level document that was shown when it started.
    document: Option<usize>,
    is_top_navigation: bool,
    preflight_for: Option<String>,
    pub received: u64,
    from_memory: bool,
    /// The network process reports the headers that really went and came apart from the rest, and
    /// only for hops that reached it.
    hop_has_extra: Vec<bool>,
    extra_sent: Vec<ExtraInfo>,
    extra_received: Vec<ExtraInfo>,
}

#[derive(Default)]
pub struct NetworkLog {
    pub requests: IndexMap<String, Request>,
    /// Finished requests for scripts, whose bodies may prove to be their sources.
    pub bodies_put_off: Vec<String>,
    /// Requests that the browser made for itself, and that were stopped.
    pub left_out: HashSet<String>,
    /// Until when each unfinished request keeps the page from being idle.
    holding: HashMap<String, Instant>,
    /// Turns the browser's monotonic seconds into wall-clock ones.
    clock_offset: f64,
    text_bytes: usize,
    pub spool: Option<Spool>,
    pub spool_error: Option<std::io::Error>,
}

impl NetworkLog {
    pub fn quiet_at(&self) -> Option<Instant> {
        self.holding.values().max().copied()
    }

    pub fn release(&mut self, request: &str) {
        self.holding.remove(request);
    }

    pub fn release_frame(&mut self, frame: &str) {
        self.holding.retain(|id, _| self.requests[id].exchange.frame.as_deref() != Some(frame));
    }

    pub fn release_all_but(&mut self, request: &str) {
        self.holding.retain(|id, _| id == request);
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

    pub fn keep(&mut self, bytes: &[u8]) -> Body {
        let spooled = self
            .spool
            .as_ref()
            .and_then(|spool| spool.append(bytes).map_err(|error| self.spool_error = Some(error)).ok());
        Body { size: bytes.len() as u64, hash: body_hash(bytes), spooled }
    }

    /// Of a request's body. Part of a credential would escape redaction, and so would one in UTF-16.
    pub fn keep_text(&mut self, bytes: &[u8]) -> Option<Text> {
        let fits = bytes.len() <= MAX_TEXT_BYTES && self.text_bytes < MAX_TEXT_BYTES_IN_ALL;
        let text = str::from_utf8(bytes).ok().filter(|text| fits && !text.contains('\0'))?;
        self.text_bytes += text.len();
        Some(text.into())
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
            exchange.id = index as u64 + 1;
            let by_loader = loaders.iter().position(|loader| *loader == exchange.loader);
            if by_loader != request.document && by_loader.is_some() {
                // Its stack and position speak of another document's log.
                exchange.position = if request.is_top_navigation { 0 } else { usize::MAX };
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

impl Request {
    fn has_no_body(&self) -> bool {
        let Hop { method, response, .. } = self.exchange.last_hop();
        response.as_ref().is_some_and(|response| {
            method == "HEAD" || [204, 205, 304].contains(&response.status) || response.length() == Some(0)
        })
    }

    /// None where no response says how long it is.
    fn has_whole_body(&self) -> Option<bool> {
        let response = self.exchange.last_hop().response.as_ref()?;
        self.has_no_body().then_some(true).or(response.length().map(|length| length == self.received))
    }

    /// With `redirect: "manual"`, the browser announces the next hop and aborts it unsent.
    fn drop_unfollowed_redirect(&mut self) {
        let Exchange { kind, hops, outcome, .. } = &mut self.exchange;
        let was_sent = self.extra_sent.len() > self.hop_has_extra.iter().filter(|has_extra| **has_extra).count();
        let Outcome::Failed { at, ref error } = *outcome else { return };
        if kind == "Fetch"
            && error == ABORTED
            && !was_sent
            && hops.len() > 1
            && hops.pop_if(|hop| hop.response.is_none()).is_some()
        {
            let body = Body { size: 0, hash: body_hash(&[]), spooled: None };
            *outcome = Outcome::Complete { at, size: 0, body: Some(body) };
        }
    }

    fn merge_extra_info(&mut self) {
        let (mut sent, mut received) = (self.extra_sent.drain(..), self.extra_received.drain(..));
        for (index, hop) in self.exchange.hops.iter_mut().enumerate() {
            if self.hop_has_extra.get(index) != Some(&false) {
                // A cache hit has extra info too, but no headers that were really sent.
                if let Some(extra) = sent.next().filter(|extra| !extra.headers.is_empty()) {
                    hop.headers = extra.headers.iter().collect();
                }
                if let Some(extra) = received.next() {
                    merge_response(hop, &extra);
                }
            }
            if let Some(response) = hop.response.as_mut().filter(|response| response.served_by == Some(ServedBy::Cache))
            {
                response.cookies.clear();
            }
        }
    }
}

fn merge_response(hop: &mut Hop, extra: &ExtraInfo) {
    let headers: Headers = extra.headers.iter().collect();
    // A response that the page was not allowed to see is known from this alone.
    let unseen = || Response { status: extra.status_code, received_at: hop.sent_at, ..Response::default() };
    let response = hop.response.get_or_insert_with(unseen);
    response.cookies = headers.all("set-cookie").map(|line| set_cookie(line, extra)).collect();
    if extra.status_code == 304 && response.status != 304 {
        response.served_by = Some(ServedBy::Revalidation);
    } else {
        response.headers = headers;
    }
}

fn set_cookie(line: &str, extra: &ExtraInfo) -> SetCookie {
    let (name, value) = cookie_in(line);
    let blocked = extra.blocked_cookies.iter().find(|blocked| blocked.cookie_line == line);
    let reasons = blocked.map(|blocked| blocked.blocked_reasons.clone());
    SetCookie {
        name: name.into(),
        value: value.into(),
        accepted: reasons.is_none(),
        blocked: reasons.unwrap_or_default(),
    }
}

fn response_from(raw: protocol::Response, received_at: Millis, from_memory: bool) -> Response {
    let ip = raw.remote_ip_address.trim_matches(['[', ']']).parse::<IpAddr>();
    let cached = raw.from_disk_cache || raw.from_prefetch_cache || from_memory;
    Response {
        status: raw.status,
        status_text: raw.status_text,
        protocol: raw.protocol,
        mime_type: raw.mime_type,
        headers: raw.headers.iter().collect(),
        received_at,
        address: ip.ok().map(|ip| SocketAddr::new(ip, raw.remote_port)),
        served_by: if raw.from_service_worker {
            Some(ServedBy::ServiceWorker)
        } else {
            cached.then_some(ServedBy::Cache)
        },
        cookies: Vec::new(),
        timing: raw.timing,
        replayed: None,
    }
}

impl Tab {
    pub(super) fn on_network_event(&mut self, session: &SessionId, name: &str, params: &RawValue) -> Option<()> {
        if self.log.is_closed() && !name.ends_with("ExtraInfo") {
            return None;
        }
        match name {
            "requestWillBeSent" => self.on_request(session, parse(params)?),
            "requestWillBeSentExtraInfo" | "responseReceivedExtraInfo" => {
                let extra: ExtraInfo = parse(params)?;
                let request = self.network.requests.entry(extra.request_id.clone()).or_default();
                if name.starts_with("request") { &mut request.extra_sent } else { &mut request.extra_received }
                    .push(extra);
            }
            "requestServedFromCache" => {
                self.network.started(&parse::<RequestEvent>(params)?.request_id)?.from_memory = true
            }
            "responseReceived" => self.on_response(parse(params)?)?,
            "dataReceived" => self.on_data(parse(params)?)?,
            "loadingFinished" => self.on_finished(session, parse(params)?)?,
            "loadingFailed" | "webSocketFrameError" => self.on_failed(session, parse(params)?)?,
            "webSocketCreated" => {
                let protocol::SocketCreated { request_id, url, initiator } = parse(params)?;
                let request = protocol::Request { url, method: "GET".into(), ..Default::default() };
                let r#type = "WebSocket".into();
                self.on_request(
                    session,
                    RequestWillBeSent { request_id, request, initiator, r#type, ..Default::default() },
                );
            }
            "webSocketWillSendHandshakeRequest" => {
                let handshake: protocol::SocketHandshake = parse(params)?;
                self.network.started(&handshake.request_id)?.exchange.hops[0].headers =
                    handshake.request.headers.iter().collect();
            }
            "webSocketHandshakeResponseReceived" => {
                let event: ResponseReceived = parse(params)?;
                let (id, at) = (event.request_id.clone(), self.network.wall_time(event.timestamp));
                self.on_response(ResponseReceived { has_extra_info: true, ..event });
                self.network.release(&id);
                let body = Some(self.network.keep(&[]));
                self.network.started(&id)?.exchange.outcome = Outcome::Complete { at, size: 0, body };
            }
            _ => {}
        }
        Some(())
    }

    fn on_request(&mut self, session: &SessionId, event: RequestWillBeSent) {
        let RequestWillBeSent { request_id: id, request: raw, r#type: kind, .. } = &event;
        let is_top_navigation =
            kind == "Document" && event.frame_id.as_ref() == Some(&self.frame) && *id == event.loader_id;
        let document = self.log.current();
        // A `data:` URL is no request, but readers look for one behind every external script.
        if raw.url.starts_with("data:") && kind != "Script" || document.is_none() && !is_top_navigation {
            return;
        }
        if let Some(full) = document.filter(|_| self.network.requests.len() >= MAX_REQUESTS) {
            self.log.documents[full].ended_early.get_or_insert_with(|| "the page passed the cap on requests".into());
            return;
        }
        self.progress.activity += 1;
        self.progress.navigating |= is_top_navigation;
        if event.wall_time > 0.0 {
            self.network.clock_offset = event.wall_time - event.timestamp;
        }
        let sent_at = if event.wall_time > 0.0 { event.wall_time * 1000.0 } else { now() };
        let hop = self.new_hop(session, &event, sent_at);
        self.network.holding.insert(id.clone(), Instant::now() + SILENCE_LIMIT);

        let request = self.network.requests.entry(id.clone()).or_default();
        if let Some(previous) = request.exchange.hops.last_mut() {
            // Without a redirect, this is a second session telling of the same request.
            let Some(redirect) = event.redirect_response else { return };
            previous.response = Some(response_from(redirect, sent_at, std::mem::take(&mut request.from_memory)));
            request.hop_has_extra.push(event.redirect_has_extra_info);
            return request.exchange.hops.push(hop);
        }
        let is_worker = matches!(self.sessions.get(session), Some(SessionKind::Worker { .. }));
        (request.document, request.is_top_navigation) = (document, is_top_navigation);
        request.preflight_for = event.initiator.request_id;
        request.exchange = Exchange {
            kind: event.r#type,
            frame: event.frame_id,
            loader: event.loader_id,
            worker: self.log.worker_realm(session).filter(|_| is_worker),
            position: document.map_or(0, |document| self.log.documents[document].entries.len()),
            initiator: Initiator {
                is_script: event.initiator.r#type == "script",
                stack: document
                    .map(|document| self.log.stack(session, &event.initiator.stack, document))
                    .unwrap_or_default(),
                url: event.initiator.url,
                place: event.initiator.line_number.map(|line| (line as u32, event.initiator.column_number as u32)),
            },
            hops: vec![hop],
            ..Exchange::default()
        };
    }

    fn new_hop(&mut self, session: &SessionId, event: &RequestWillBeSent, sent_at: Millis) -> Hop {
        let raw = &event.request;
        let parts = raw.post_data_entries.iter().map(|entry| BASE64_STANDARD.decode(entry.bytes.as_ref()?).ok());
        let bytes = parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty()).map(|parts| parts.concat());
        if raw.has_post_data && bytes.is_none() {
            let hop = self.network.requests.get(&event.request_id).map_or(0, |request| request.exchange.hops.len());
            let purpose = Purpose::Body { request: event.request_id.clone(), kind: BodyKind::Request { hop } };
            self.send(Some(session), GetRequestPostDataParams::new(event.request_id.clone()), purpose);
        }
        Hop {
            url: without_fragment(&raw.url).into(),
            method: raw.method.clone(),
            sent_at,
            headers: raw.headers.iter().collect(),
            body: bytes.as_ref().map(|bytes| self.network.keep(bytes)),
            body_text: bytes.and_then(|bytes| self.network.keep_text(&bytes)),
            response: None,
        }
    }

    fn on_response(&mut self, event: ResponseReceived) -> Option<()> {
        let at = self.network.wall_time(event.timestamp);
        let request = self.network.started(&event.request_id)?;
        let hop = request.exchange.hops.last_mut().filter(|hop| hop.response.is_none())?;
        let response = hop.response.insert(response_from(event.response, at, request.from_memory));
        request.hop_has_extra.push(event.has_extra_info && !request.from_memory);
        let length = response.length();
        if request.is_top_navigation && length > Some(MAX_DOCUMENT_BYTES) {
            self.progress.fail(Failure::TooLarge { megabytes: MAX_DOCUMENT_BYTES >> 20 });
        }
        match request.exchange.kind.as_str() {
            "EventSource" | "Media" => self.network.release(&event.request_id),
            "Fetch" | "XHR" => *self.network.holding.get_mut(&event.request_id)? = Instant::now() + STREAM_LIMIT,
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
        if has_end {
            *self.network.holding.get_mut(&event.request_id)? = Instant::now() + STREAM_LIMIT;
        }
        Some(())
    }

    fn on_finished(&mut self, session: &SessionId, event: RequestEvent) -> Option<()> {
        let (id, at) = (event.request_id, self.network.wall_time(event.timestamp));
        let keeps_bodies = self.network.spool.is_some();
        self.network.release(&id);
        let request =
            self.network.started(&id).filter(|request| matches!(request.exchange.outcome, Outcome::Unanswered))?;
        let (hop, size) = (request.exchange.last_hop(), request.received);
        let response = hop.response.as_ref();
        let from_cache = response.is_some_and(|response| response.served_by == Some(ServedBy::Cache));
        let known = self.known_bodies.get(&hop.url).filter(|_| from_cache).cloned();
        let has_none = request.has_no_body();
        let must_ask = known.is_none() && size <= MAX_BODY_BYTES && (keeps_bodies || self.context.settings.graph);
        request.exchange.outcome =
            Outcome::Complete { at, size: known.as_ref().map_or(size, |body| body.size), body: known };
        if has_none {
            self.on_body(&id, BodyKind::Response, Some(Bytes::default()));
        } else if must_ask {
            self.want_body(session, id);
        }
        Some(())
    }

    fn on_failed(&mut self, session: &SessionId, event: RequestEvent) -> Option<()> {
        let at = self.network.wall_time(event.timestamp);
        self.network.release(&event.request_id);
        let request = self.network.started(&event.request_id)?;
        if !matches!(request.exchange.outcome, Outcome::Unanswered) {
            return None;
        }
        if event.error_text == ABORTED {
            match (request.exchange.kind.as_str(), request.has_whole_body()) {
                // The renderer drops a body that no script can want: an empty one, or an opaque one.
                ("Fetch", Some(true)) => return self.on_finished(session, event),
                ("Fetch", None) if request.received == 0 && request.exchange.last_hop().response.is_some() => {
                    return None;
                }
                // A beacon goes on without its page.
                ("Ping", _) => return None,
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
