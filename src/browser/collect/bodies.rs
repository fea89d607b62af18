//! Gets the exact bytes of requests and responses, with as few as can be crossing from the browser.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;

use super::VisitLog;
use super::request::Request;
use crate::browser::cdp::commands;
use crate::browser::cdp::protocol::{Bytes, RequestWillBeSent};
use crate::browser::cdp::{BodyKind, Link, SessionId, Transfer};
use crate::capture::{Body, Hop, MAX_BODY_BYTES, Outcome, ResourceKind, ServedBy, Spool, Text, body_hash};
use crate::text::sha256_hex;

/// The most that a beacon can carry.
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_TEXT_BYTES_IN_ALL: usize = 64 << 20;

/// Earlier pages' bodies are kept for later cache hits, until they come to this much.
const MAX_CARRIED_BYTES: u64 = 32 << 20;

/// The start of a body, unpacked if it is gzip or zlib. Part of a credential would escape redaction, so a text that is
/// cut ends where a field does.
fn excerpt_of(bytes: &[u8]) -> Option<Vec<u8>> {
    let reader: Box<dyn Read> = match bytes {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::GzDecoder::new(bytes)),
        [0x78, 0x01 | 0x9c | 0xda, ..] => Box::new(flate2::read::ZlibDecoder::new(bytes)),
        _ => Box::new(bytes),
    };
    let mut start = Vec::new();
    if reader.take(MAX_TEXT_BYTES as u64).read_to_end(&mut start).ok()? == MAX_TEXT_BYTES {
        start.truncate(start.iter().rposition(|byte| b"\"&\n".contains(byte))?);
    }
    Some(start)
}

#[derive(Default)]
pub struct Bodies {
    /// Whether the graph or an archive has a use for responses' bodies.
    are_wanted: bool,
    spool_folder: Option<PathBuf>,
    /// Made for the first body, as a login runs before there is a scan to hold it.
    spool: Option<Spool>,
    pub spool_error: Option<io::Error>,
    /// Those that this tab has hashed, so that a cache hit need not cross again.
    known: HashMap<String, Body>,
    /// Finished requests for scripts, whose bodies may prove to be their sources.
    put_off: Vec<String>,
    text_bytes: usize,
}

/// Names a response as the cache does. A part of a file has no such name, nor has one of several variants.
fn cache_key(hop: &Hop) -> Option<String> {
    let response = hop.response.as_ref().filter(|response| response.status == 200 && hop.method == "GET")?;
    let varies = response.headers.all("vary").any(|names| !names.trim().eq_ignore_ascii_case("accept-encoding"));
    let version = ["etag", "last-modified", "date", "content-length"].map(|name| response.headers.get(name));
    (!varies).then(|| format!("{} {version:?}", hop.url))
}

impl Bodies {
    /// With a folder, the bodies themselves are kept there, and not only their hashes.
    pub fn new(are_wanted: bool, spool_folder: Option<PathBuf>) -> Self {
        Self { are_wanted, spool_folder, ..Self::default() }
    }

    pub fn begin_page(&mut self) {
        (self.put_off, self.text_bytes) = (Vec::new(), 0);
        if self.spool.take_if(|spool| spool.size() > MAX_CARRIED_BYTES).is_some() {
            self.known.clear();
        }
    }

    pub fn cache_cleared(&mut self) {
        self.known.clear();
    }

    pub fn keep(&mut self, bytes: &[u8]) -> Body {
        if let Some(folder) = self.spool_folder.as_ref().filter(|_| self.spool.is_none()) {
            self.spool = Spool::new_in(folder).map_err(|error| self.spool_error = Some(error)).ok();
        }
        let spooled = self
            .spool
            .as_ref()
            .and_then(|spool| spool.append(bytes).map_err(|error| self.spool_error = Some(error)).ok());
        Body { size: bytes.len() as u64, hash: body_hash(bytes), spooled }
    }

    /// Of a request's body. A credential in UTF-16 would escape redaction.
    fn keep_text(&mut self, bytes: &[u8]) -> Option<Text> {
        let fits = bytes.len() <= MAX_TEXT_BYTES && self.text_bytes < MAX_TEXT_BYTES_IN_ALL;
        let text = str::from_utf8(bytes).ok().filter(|text| fits && !text.contains('\0'))?;
        self.text_bytes += text.len();
        Some(text.into())
    }

    /// `number` is the hop's place in its exchange.
    pub fn request_started(
        &mut self,
        link: &mut Link,
        session: &SessionId,
        event: &RequestWillBeSent,
        number: usize,
        hop: &mut Hop,
    ) {
        let parts =
            event.request.post_data_entries.iter().map(|entry| BASE64_STANDARD.decode(entry.bytes.as_ref()?).ok());
        match parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty()) {
            Some(parts) => self.keep_sent(hop, &parts.concat()),
            None if event.request.has_post_data => {
                let transfer =
                    Transfer::Body { request: event.request_id.clone(), kind: BodyKind::Request { hop: number } };
                link.fetch(session, commands::get_request_body(&event.request_id), transfer);
            }
            None => {}
        }
    }

    fn keep_sent(&mut self, hop: &mut Hop, bytes: &[u8]) {
        (hop.body, hop.body_text) = (Some(self.keep(bytes)), self.keep_text(bytes));
        hop.body_excerpt = hop.body_text.is_none().then(|| self.keep_text(&excerpt_of(bytes)?)).flatten();
    }

    /// A script's body waits for its source. Only the page's own session keeps bodies that long, and an
    /// archive takes no chance on that.
    pub fn request_finished(&mut self, link: &mut Link, session: &SessionId, id: String, request: &mut Request) {
        let hop = request.exchange.last_hop();
        let is_cached = hop.response.as_ref().is_some_and(|response| response.served_by == Some(ServedBy::Cache));
        if request.has_no_body() {
            self.keep_received(request, &[]);
        } else if let Some(known) = cache_key(hop).and_then(|key| self.known.get(&key)).filter(|_| is_cached) {
            give_body(request, known.clone());
        } else if self.are_wanted && request.received <= MAX_BODY_BYTES {
            match request.exchange.kind == ResourceKind::Script && *session == link.page && self.spool_folder.is_none()
            {
                true => self.put_off.push(id),
                false => ask_for_body(link, session, id),
            }
        }
    }

    /// Once the sources are in, asks for just the scripts' bodies that differ from them.
    pub fn settle_scripts(&mut self, link: &mut Link, requests: &mut IndexMap<String, Request>, log: &VisitLog) {
        if self.put_off.is_empty() {
            return;
        }
        let mut requests_for = HashMap::<String, usize>::new();
        for hop in requests.values().flat_map(|request| &request.exchange.hops) {
            *requests_for.entry(hop.url.clone()).or_default() += 1;
        }
        let sources = log.sources_by_url();
        for id in std::mem::take(&mut self.put_off) {
            let request = &mut requests[&id];
            let url = &request.exchange.last_hop().url;
            match sources.get(url).filter(|source| requests_for[url] == 1 && is_body_of(request, source)) {
                Some(source) => self.keep_received(request, source.as_bytes()),
                None => ask_for_body(link, &link.page.clone(), id),
            }
        }
    }

    pub fn on_body(&mut self, request: &mut Request, kind: BodyKind, answer: Bytes, log: &mut VisitLog) -> Option<()> {
        if let BodyKind::Request { hop } = kind {
            self.keep_sent(request.exchange.hops.get_mut(hop)?, &answer.decode()?);
            return Some(());
        }
        let bytes = original_bytes(answer, request.received)?;
        // A page that navigates away can take a script's source with it, while its body stays.
        if let Some(text) = str::from_utf8(&bytes).ok().filter(|_| request.exchange.kind == ResourceKind::Script) {
            log.source_arrived(sha256_hex(text), text.into());
        }
        self.keep_received(request, &bytes);
        Some(())
    }

    fn keep_received(&mut self, request: &mut Request, bytes: &[u8]) {
        let body = self.keep(bytes);
        self.known.extend(cache_key(request.exchange.last_hop()).map(|key| (key, body.clone())));
        give_body(request, body);
    }
}

fn give_body(request: &mut Request, kept: Body) {
    if let Outcome::Complete { size, body, .. } = &mut request.exchange.outcome {
        (*size, *body) = (kept.size, Some(kept));
    }
}

fn ask_for_body(link: &mut Link, session: &SessionId, id: String) {
    link.fetch(session, commands::get_response_body(&id), Transfer::Body { request: id, kind: BodyKind::Response });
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
