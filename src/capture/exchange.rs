//! One request and all that came of it.

use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{FrameId, Headers, Millis, Place, RealmId, ResourceKind, Spooled, StackFrame, Text};

/// A larger body has no hash and is not archived.
pub const MAX_BODY_BYTES: u64 = 32 << 20;
/// The id of every request that webvac makes for an archive, as no graph has them.
pub const SUPPLEMENT_ID: u64 = u64::MAX;
/// The browser itself gave a request up.
pub const ABORTED: &str = "net::ERR_ABORTED";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exchange {
    /// Unique within a capture. The graph, HAR and WARC all use it.
    pub id: u64,
    pub kind: ResourceKind,
    pub frame: Option<FrameId>,
    /// Names the document that asked, or for a navigation, the one that it brings.
    pub loader: String,
    /// Set if a worker asked.
    pub worker: Option<RealmId>,
    pub initiator: Initiator,
    /// Never empty. Every hop but the last was redirected.
    pub hops: Vec<Hop>,
    pub outcome: Outcome,
    /// The rule of `--block` that stopped its last hop.
    pub blocked_by: Option<String>,
}

impl Exchange {
    pub fn sent_hops(&self) -> &[Hop] {
        &self.hops[..self.hops.len() - usize::from(self.blocked_by.is_some())]
    }

    pub fn url(&self) -> &str {
        &self.hops[0].url
    }

    pub fn sent_at(&self) -> Millis {
        self.hops[0].sent_at
    }

    pub fn last_hop(&self) -> &Hop {
        &self.hops[self.hops.len() - 1]
    }

    /// A miss at any hop, or else an inexact match at any.
    pub fn replayed(&self) -> Option<&Replayed> {
        self.hops.iter().rev().find_map(|hop| hop.response.as_ref()?.replayed.as_ref())
    }

    /// Whether its answer, if one came, has every byte of the file.
    pub fn is_whole(&self) -> bool {
        let Some((response, body)) = self.last_hop().served_response().zip(self.body()) else { return false };
        let range = response.headers.get("content-range").filter(|_| response.status == 206);
        range.is_none_or(|range| range.ends_with(&format!(" 0-{}/{}", body.size.wrapping_sub(1), body.size)))
    }

    pub fn body(&self) -> Option<&Body> {
        match &self.outcome {
            Outcome::Complete { body, .. } => body.as_ref(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Initiator {
    pub is_script: bool,
    /// The page's frames, innermost first.
    pub stack: Vec<StackFrame>,
    /// The document, style sheet or module that named the URL.
    pub url: Option<String>,
    /// The place there, or in text being written.
    pub place: Option<Place>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hop {
    pub url: String,
    pub method: String,
    pub sent_at: Millis,
    pub headers: Headers,
    pub body: Option<Body>,
    /// The body itself, if it is a short text.
    pub body_text: Option<Text>,
    /// Otherwise its start, if it is a longer or a compressed text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_excerpt: Option<Text>,
    pub response: Option<Response>,
}

impl Hop {
    /// The response, unless it only says that an archive has none.
    pub fn served_response(&self) -> Option<&Response> {
        self.response.as_ref().filter(|response| response.replayed != Some(Replayed::Miss))
    }
}

/// How `--replay` answered requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplayCounts {
    pub exact: u64,
    pub inexact: u64,
    pub missed: u64,
}

impl ReplayCounts {
    pub fn of<'a>(exchanges: impl IntoIterator<Item = &'a Exchange>) -> Self {
        let mut counts = Self::default();
        for exchange in exchanges {
            match exchange.replayed() {
                Some(Replayed::Miss) => counts.missed += 1,
                Some(Replayed::Inexact(_)) => counts.inexact += 1,
                None => {
                    counts.exact += u64::from(exchange.url().starts_with("http") && exchange.hops[0].response.is_some())
                }
            }
        }
        counts
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    pub status: u16,
    pub status_text: String,
    pub protocol: String,
    pub mime_type: String,
    pub headers: Headers,
    pub received_at: Millis,
    pub address: Option<SocketAddr>,
    pub served_by: Option<ServedBy>,
    pub cookies: Vec<SetCookie>,
    pub timing: Option<Timing>,
    /// Set if `--replay` had no exact answer.
    pub replayed: Option<Replayed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Replayed {
    /// The URL of the record that stood in, or none for a preflight that was simply allowed.
    Inexact(String),
    Miss,
}

impl Replayed {
    /// Carries the mark from the replay proxy, through the browser and its cache.
    pub const HEADER: &str = "webvac-replay";

    pub fn name(&self) -> &'static str {
        if *self == Self::Miss { "miss" } else { "inexact" }
    }

    pub fn to_header(&self) -> String {
        match self {
            Self::Inexact(url) => format!("inexact {url}"),
            Self::Miss => "miss".into(),
        }
    }

    pub fn from_header(value: &str) -> Self {
        value.strip_prefix("inexact").map_or(Self::Miss, |url| Self::Inexact(url.trim().into()))
    }
}

impl Response {
    pub fn length(&self) -> Option<u64> {
        self.headers.get("content-length")?.parse().ok()
    }

    /// The firewall that says it sent a bot challenge in place of the page.
    pub fn challenger(&self) -> Option<&'static str> {
        let signs = [("cf-mitigated", "Cloudflare"), ("x-amzn-waf-action", "AWS WAF")];
        signs.into_iter().find(|(header, _)| self.headers.get(header).is_some()).map(|(_, vendor)| vendor)
    }
}

/// What answered in place of the server.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ServedBy {
    Cache,
    /// The cache, after the server said that its copy was still good.
    Revalidation,
    ServiceWorker,
}

impl ServedBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cache => "hit",
            Self::Revalidation => "revalidated",
            Self::ServiceWorker => "service worker",
        }
    }
}

/// Milliseconds from the start of a hop, or -1 for a step that did not happen.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Timing {
    pub dns_start: f64,
    pub dns_end: f64,
    pub connect_start: f64,
    pub connect_end: f64,
    pub ssl_start: f64,
    pub ssl_end: f64,
    pub send_start: f64,
    pub send_end: f64,
    pub receive_headers_end: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetCookie {
    pub name: String,
    pub value: String,
    pub accepted: bool,
    /// The browser's reasons, if it was not accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Outcome {
    #[default]
    Unanswered,
    /// `body` is missing if the browser did not give it up.
    Complete {
        at: Millis,
        size: u64,
        body: Option<Body>,
    },
    Failed {
        at: Millis,
        error: String,
    },
}

/// Bytes after content decoding, and before any charset decoding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Body {
    pub size: u64,
    /// SHA-256 in padded base64.
    pub hash: String,
    #[serde(skip)]
    pub spooled: Option<Spooled>,
}

pub fn body_hash(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(bytes))
}
