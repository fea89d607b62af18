//! Gets the exact bytes of requests and responses, with as few as can be crossing from the browser.

use std::collections::HashMap;

use chromiumoxide::cdp::browser_protocol::network::GetResponseBodyParams;

use super::connection::SessionId;
use super::network::Request;
use super::protocol::Bytes;
use super::tab::{Purpose, Tab};
use crate::capture::{Body, Outcome, Text};
use crate::sha256_hex;

#[derive(Clone, Copy)]
pub enum BodyKind {
    Request { hop: usize },
    Response,
}

/// Bodies that this tab has hashed, by URL, so that a cache hit need not cross again.
pub type KnownBodies = HashMap<String, Body>;

impl Tab {
    /// A script's body waits for its source. Only the page's own session keeps bodies that long, and an
    /// archive takes no chance on that.
    pub(super) fn want_body(&mut self, session: &SessionId, id: String) {
        let is_script = self.network.requests[&id].exchange.kind == "Script";
        if is_script && *session == self.page && self.network.spool.is_none() {
            self.network.bodies_put_off.push(id);
        } else {
            self.ask_for_body(session, id);
        }
    }

    fn ask_for_body(&mut self, session: &SessionId, id: String) {
        let purpose = Purpose::Body { request: id.clone(), kind: BodyKind::Response };
        self.send(Some(session), GetResponseBodyParams::new(id), purpose);
    }

    /// Once the sources are in, asks for just the scripts' bodies that differ from them.
    pub(super) fn settle_script_bodies(&mut self) {
        if self.network.bodies_put_off.is_empty() {
            return;
        }
        let mut requests_for = HashMap::<String, usize>::new();
        for hop in self.network.requests.values().flat_map(|request| &request.exchange.hops) {
            *requests_for.entry(hop.url.clone()).or_default() += 1;
        }
        let sources = self.log.sources_by_url();
        for id in std::mem::take(&mut self.network.bodies_put_off) {
            let request = &self.network.requests[&id];
            let url = &request.exchange.last_hop().url;
            match sources.get(url).filter(|source| requests_for[url] == 1 && is_body_of(request, source)) {
                Some(source) => self.keep_body(&id, BodyKind::Response, source.as_bytes()),
                None => self.ask_for_body(&self.page.clone(), id),
            }
        }
    }

    pub(super) fn on_body(&mut self, id: &str, kind: BodyKind, answer: Option<Bytes>) {
        let Some(request) = self.network.started(id) else { return };
        let bytes = match kind {
            BodyKind::Request { .. } => answer.and_then(Bytes::decode),
            BodyKind::Response => answer.and_then(|answer| original_bytes(answer, request.received)),
        };
        let Some(bytes) = bytes else { return };
        // A page that navigates away can take a script's source with it, while its body stays.
        if let Some(text) = str::from_utf8(&bytes).ok().filter(|_| request.exchange.kind == "Script") {
            self.log.source_arrived(sha256_hex(text), text.into());
        }
        self.keep_body(id, kind, &bytes);
    }

    fn keep_body(&mut self, id: &str, kind: BodyKind, bytes: &[u8]) {
        let kept = self.network.keep(bytes);
        let text = matches!(kind, BodyKind::Request { .. }).then(|| self.network.keep_text(bytes)).flatten();
        let exchange = &mut self.network.requests[id].exchange;
        match (kind, &mut exchange.outcome) {
            (BodyKind::Request { hop }, _) if hop < exchange.hops.len() => {
                (exchange.hops[hop].body, exchange.hops[hop].body_text) = (Some(kept), text)
            }
            (BodyKind::Response, Outcome::Complete { size, body, .. }) => {
                (*size, *body) = (kept.size, Some(kept.clone()));
                self.known_bodies.insert(exchange.last_hop().url.clone(), kept);
            }
            _ => {}
        }
    }
}

/// The renderer gives text after decoding it. That is the original only if nothing was changed on
/// the way, which the count of bytes received shows.
fn original_bytes(answer: Bytes, received: u64) -> Option<Vec<u8>> {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    let is_text = answer.is_text();
    let bytes = answer.decode()?;
    match received.checked_sub(bytes.len() as u64) {
        Some(0) => Some(bytes),
        Some(3) if is_text => Some([BYTE_ORDER_MARK, &bytes].concat()),
        // Requests that the browser process makes report no data.
        None if received == 0 || !is_text => Some(bytes),
        _ => None,
    }
}

/// Decoding changed nothing if the length held, and the text is ASCII or was sent as valid UTF-8.
fn is_body_of(request: &Request, source: &Text) -> bool {
    let kind = request.exchange.last_hop().response.as_ref().and_then(|response| response.headers.get("content-type"));
    let is_utf8 = || kind.is_some_and(|kind| kind.to_ascii_lowercase().ends_with("charset=utf-8"));
    source.len() as u64 == request.received
        && (source.is_ascii() || is_utf8() && !source.contains(char::REPLACEMENT_CHARACTER))
}
