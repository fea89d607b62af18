//! What HAR and WARC both make of an exchange.

use std::io;

use jiff::Timestamp;

use crate::capture::{Body, Exchange, Millis, Outcome};
use crate::secrets::Secrets;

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

pub fn count_missing_bodies(capture: &crate::capture::Capture) -> u64 {
    capture.exchanges().filter(|exchange| truncation(exchange).is_some()).count() as u64
}
