//! What HAR and WARC both make of an exchange.

use std::collections::HashSet;
use std::io;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::Payloads;
use crate::capture::{Body, Capture, Exchange, Millis, Outcome};
use crate::secrets::Secrets;
use crate::urls::without_fragment;

pub const SOFTWARE: &str = concat!("webvac/", env!("CARGO_PKG_VERSION"));

pub fn time(at: Millis) -> Timestamp {
    Timestamp::from_millisecond(at as i64).unwrap_or_default()
}

/// The bytes to store, and whether a secret was taken out of them.
pub fn stored_bytes(body: Option<&Body>, secrets: &Secrets) -> io::Result<(Vec<u8>, bool)> {
    let bytes = body.and_then(|body| body.spooled.as_ref()).map_or(Ok(Vec::new()), |spooled| spooled.read())?;
    Ok(match secrets.bytes(&bytes) {
        std::borrow::Cow::Owned(redacted) => (redacted, true),
        _ => (bytes, false),
    })
}

/// Why a response has no body, in the words of `WARC-Truncated`.
pub fn truncation(exchange: &Exchange) -> Option<&'static str> {
    exchange.last_hop().served_response()?;
    match &exchange.outcome {
        Outcome::Complete { body: Some(_), .. } => None,
        Outcome::Complete { size, .. } if *size > crate::capture::MAX_BODY_BYTES => Some("length"),
        Outcome::Complete { .. } => Some("unspecified"),
        Outcome::Unanswered => Some("time"),
        // The browser stops reading what it has no use for, such as a script's 404 page.
        Outcome::Failed { error, .. } if error == crate::capture::ABORTED => Some("unspecified"),
        Outcome::Failed { .. } => Some("disconnect"),
    }
}

/// The URLs that a server had a file for, and that the archive has no whole copy of.
pub fn missing_bodies(capture: &Capture, stored: &Payloads) -> Vec<String> {
    let is_served = |exchange: &&Exchange| {
        exchange.last_hop().served_response().is_some_and(|response| (200..300).contains(&response.status))
    };
    let (whole, lacking): (Vec<_>, Vec<_>) =
        capture.exchanges().chain(&capture.supplements).filter(is_served).partition(|exchange| exchange.is_whole());
    let whole: HashSet<_> = whole.iter().map(|exchange| without_fragment(&exchange.last_hop().url)).collect();
    let lacking = lacking.iter().map(|exchange| &exchange.last_hop().url).chain(&capture.unfetched);
    let lacking = lacking.map(|url| without_fragment(url)).filter(|url| url.starts_with("http"));
    let lacking: IndexSet<_> = lacking.filter(|url| !whole.contains(url) && !stored.has_url(url)).collect();
    lacking.into_iter().map(String::from).collect()
}
