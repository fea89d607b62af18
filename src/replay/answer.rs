//! Makes the HTTP response to a request: the archived one, or else word that there is none.

use std::io::{self, Read};

use axum::body::{Body, Bytes};
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{Response, StatusCode};
use hyper::ext::ReasonPhrase;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;
use url::Url;

use super::body::{Payload, Reader};
use super::fields::names_callback;
use super::record::{Place, Record};
use super::{har, warc};
use crate::capture::Replayed;

/// A larger body is streamed.
const MAX_BUFFERED_BYTES: u64 = 16 << 20;
const CHUNK_BYTES: u64 = 256 << 10;
/// A JSONP answer names its callback within this many bytes.
const CALLBACK_BYTES: u64 = 512;
/// These describe the connection or the stored bytes, not the response.
const DROPPED_HEADERS: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "transfer-encoding",
    "trailer",
    "upgrade",
    "content-length",
    "content-encoding",
    Replayed::HEADER,
];

fn set(response: &mut Response<Body>, name: HeaderName, value: impl AsRef<[u8]>) {
    if let Ok(value) = HeaderValue::from_bytes(value.as_ref()) {
        response.headers_mut().append(name, value);
    }
}

pub fn mark(mut response: Response<Body>, replayed: &Replayed) -> Response<Body> {
    set(&mut response, HeaderName::from_static(Replayed::HEADER), replayed.to_header());
    response
}

fn made_up(status: StatusCode, text: &'static str, replayed: &Replayed) -> Response<Body> {
    let mut response = Response::new(Body::from(text));
    *response.status_mut() = status;
    set(&mut response, header::CACHE_CONTROL, "no-store");
    set(&mut response, header::CONTENT_TYPE, "text/plain");
    mark(response, replayed)
}

pub fn miss() -> Response<Body> {
    made_up(StatusCode::NOT_FOUND, "Not in the archive\n", &Replayed::Miss)
}

pub fn redirect(to: &str) -> Response<Body> {
    let mut response = made_up(StatusCode::TEMPORARY_REDIRECT, "", &Replayed::Inexact(to.into()));
    set(&mut response, header::LOCATION, to);
    response
}

/// Most archives leave preflights out. Allowing one lets the request itself be answered, or counted as a miss.
pub fn preflight(request: &HeaderMap) -> Response<Body> {
    let mut response = made_up(StatusCode::NO_CONTENT, "", &Replayed::Inexact(String::new()));
    set(&mut response, header::ACCESS_CONTROL_ALLOW_CREDENTIALS, "true");
    for (asked, allowed) in [
        (header::ORIGIN, header::ACCESS_CONTROL_ALLOW_ORIGIN),
        (header::ACCESS_CONTROL_REQUEST_METHOD, header::ACCESS_CONTROL_ALLOW_METHODS),
        (header::ACCESS_CONTROL_REQUEST_HEADERS, header::ACCESS_CONTROL_ALLOW_HEADERS),
    ] {
        response.headers_mut().extend(request.get(asked).map(|value| (allowed, value.clone())));
    }
    response
}

/// The callback that the archived answer calls, and the one that the request names in its place.
fn renamed_callback(archived: &str, asked: &Url) -> Option<(String, String)> {
    let is_name =
        |text: &str| !text.is_empty() && text.chars().all(|part| part.is_ascii_alphanumeric() || "_$.".contains(part));
    Url::parse(archived).ok()?.query_pairs().filter(|(name, _)| names_callback(name)).find_map(|(name, old)| {
        let (_, new) = asked.query_pairs().find(|(other, _)| *other == name)?;
        let is_number = old.parse::<f64>().is_ok();
        (old != new && is_name(&old) && is_name(&new) && !is_number).then(|| (old.into(), new.into()))
    })
}

pub fn archived(record: &Record, url: &Url, request: &HeaderMap) -> io::Result<Response<Body>> {
    let stored = match &record.place {
        Place::Warc { head, payload } => warc::read(head, payload.as_ref())?,
        Place::Har { entry, side_files } => har::read(entry, side_files)?,
    };
    // A range that is the whole file answers a request for the file.
    let is_made_whole = record.status == 206 && !request.contains_key(header::RANGE);
    let mut response = Response::new(Body::empty());
    *response.status_mut() =
        StatusCode::from_u16(if is_made_whole { 200 } else { record.status }).map_err(io::Error::other)?;
    let reason = Some(stored.reason.clone()).filter(|reason| !is_made_whole && reason != "-" && !reason.is_empty());
    if let Some(reason) = reason.and_then(|reason| ReasonPhrase::try_from(reason).ok()) {
        response.extensions_mut().insert(reason);
    }
    for stored_header in &stored.headers.0 {
        let name = &stored_header.name;
        let is_dropped = DROPPED_HEADERS.contains(&&**name)
            || name.starts_with("x-archive-orig-")
            || name.starts_with("x-orig-content-");
        if let Ok(name) = HeaderName::try_from(name)
            && !is_dropped
            && !(is_made_whole && name == header::CONTENT_RANGE)
        {
            set(&mut response, name, stored_header.bytes());
        }
    }
    // The browser reads a cookie's `Expires` against the server's `Date`, so an old cookie keeps its lifetime.
    if !response.headers().contains_key(header::DATE) && record.at > 0.0 {
        let date = DateTimePrinter::new()
            .timestamp_to_rfc9110_string(&Timestamp::from_millisecond(record.at as i64).unwrap_or_default());
        set(&mut response, header::DATE, date.unwrap_or_default());
    }

    let mut payload = Payload::of(stored)?;
    if let Some((old, new)) = renamed_callback(&record.url, url) {
        let old = regex::bytes::Regex::new(&regex::escape(&old)).map_err(io::Error::other)?;
        payload = payload.with_start(CALLBACK_BYTES, |start| {
            old.replace_all(&start, regex::bytes::NoExpand(new.as_bytes())).into()
        })?;
    }
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    payload.served_in = payload.served_in.filter(|coding| accepted.contains(coding.name()));
    payload.served_in.into_iter().for_each(|coding| set(&mut response, header::CONTENT_ENCODING, coding.name()));
    *response.body_mut() = body_of(payload.into_reader()?);
    Ok(response)
}

/// What a damaged record gives before its error is still served.
fn read_some(bytes: &mut Reader, count: u64) -> Bytes {
    let mut chunk = Vec::new();
    let _ = bytes.take(count).read_to_end(&mut chunk);
    chunk.into()
}

fn body_of(mut bytes: Reader) -> Body {
    let first = read_some(&mut bytes, MAX_BUFFERED_BYTES);
    if (first.len() as u64) < MAX_BUFFERED_BYTES {
        return first.into();
    }
    Body::from_stream(futures_util::stream::unfold((first, bytes), |(chunk, mut bytes)| async move {
        let next = tokio::task::spawn_blocking(move || (read_some(&mut bytes, CHUNK_BYTES), bytes)).await.ok()?;
        (!chunk.is_empty()).then_some((Ok::<_, io::Error>(chunk), next))
    }))
}
