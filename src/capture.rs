//! What one visit to a page yields: plain data, with no tie to the browser that produced it.
//! Graphs, records and archives are all functions of a [`Capture`].

mod batch;
mod event;
mod exchange;
mod spool;
mod text;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::Url;

pub use batch::Batch;
pub use event::*;
pub use exchange::*;
pub use spool::{Spool, Spooled};
pub use text::Text;

/// Milliseconds since the Unix epoch.
pub type Millis = f64;

pub fn now() -> Millis {
    jiff::Timestamp::now().as_microsecond() as f64 / 1000.0
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Capture {
    /// The top-level documents in the order shown. There are several after client-side redirects.
    pub documents: Vec<DocumentLog>,
    /// A top-level navigation that led to no document: it failed, or was a download.
    pub dead_end: Option<Exchange>,
    /// Facts about the last document, if it lived to be read.
    pub snapshot: Option<Snapshot>,
    pub failure: Option<Failure>,
    /// Whether the way here passed a public address, so that its links may not lead to private ones.
    pub reached_public: bool,
    #[serde(skip)]
    pub screenshot: Option<Vec<u8>>,
}

impl Capture {
    /// The last top-level navigation.
    pub fn navigation(&self) -> Option<&Exchange> {
        self.dead_end.as_ref().or_else(|| self.documents.last()?.navigation())
    }

    pub fn response(&self) -> Option<&Response> {
        self.navigation()?.last_hop().served_response()
    }

    /// The type of what the URL gave, if that was a download or a PDF in the browser's viewer.
    pub fn file_type(&self) -> Option<&str> {
        let response = self.response().filter(|response| response.status == 200)?;
        let is_download = matches!(&self.failure, Some(Failure::Network { code }) if code == ABORTED);
        (is_download || response.mime_type == "application/pdf").then_some(&response.mime_type)
    }

    /// The full browser shows a PDF in a viewer of its own, which is no part of the site.
    pub fn forget_documents(&mut self) {
        *self = Self { dead_end: self.navigation().cloned(), reached_public: self.reached_public, ..Self::default() };
    }

    pub fn hops_mut(&mut self) -> impl Iterator<Item = &mut Hop> {
        let exchanges = self.documents.iter_mut().flat_map(|document| &mut document.exchanges);
        exchanges.chain(&mut self.dead_end).flat_map(|exchange| &mut exchange.hops)
    }

    /// Takes the replay proxy's traces out of the responses, and fails a page that the archives lack.
    pub fn note_replay(&mut self) {
        self.documents.iter_mut().for_each(|document| document.is_replayed = true);
        for hop in self.hops_mut() {
            // No archive holds a socket's messages, and the browser does not show a handshake that failed.
            if hop.url.starts_with("ws") {
                hop.response = Some(Response { status: 404, replayed: Some(Replayed::Miss), ..Response::default() });
            } else if let Some(response) = &mut hop.response {
                response.replayed = response.headers.get(Replayed::HEADER).map(Replayed::from_header);
                response.headers.0.retain(|header| header.name != Replayed::HEADER);
                response.address = None;
            }
        }
        if let Some(missed) =
            self.navigation().filter(|navigation| navigation.replayed() == Some(&Replayed::Miss)).cloned()
        {
            self.failure = Some(Failure::NotArchived { url: missed.last_hop().url.clone() });
            if self.dead_end.replace(missed).is_none() {
                self.documents.pop();
                (self.snapshot, self.screenshot) = (None, None);
            }
        }
    }

    pub fn html(&self) -> Option<&str> {
        self.documents.last()?.html.as_deref()
    }

    pub fn final_url(&self) -> Option<Url> {
        let shown = self.snapshot.as_ref().map(|snapshot| snapshot.url.as_str());
        shown.or_else(|| Some(&self.navigation()?.last_hop().url))?.parse().ok()
    }

    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.documents.iter().flat_map(|document| &document.exchanges).chain(&self.dead_end)
    }
}

/// What only the browser can say about a rendered page.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub url: String,
    /// What the queries of its links are encoded in.
    pub charset: String,
    /// Each hidden link's `href`, and which of the links with that `href` it is.
    pub honeypots: Vec<(String, usize)>,
    /// The results of `--extract-xpath`, in the order given.
    pub xpath_values: Vec<Vec<String>>,
    pub timers_pending: u64,
}

/// Why a visit did not end well.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("{} ({code})", explain_network_error(code))]
    Network { code: String },
    #[error("the page did not finish loading within {seconds} s; try a longer --timeout")]
    TimedOut { seconds: f64 },
    #[error("a script ran without end and was stopped")]
    Unresponsive,
    #[error("the page crashed the browser's renderer")]
    Crashed,
    #[error("the page redirected or reloaded itself more than {limit} times")]
    NavigationLoop { limit: usize },
    #[error("{url} is a private address that a public page led to; name it, or pass --allow-private")]
    PrivateAddress { url: String },
    #[error("the response is larger than the limit of {megabytes} MB")]
    TooLarge { megabytes: u64 },
    #[error("no element matched --wait-for {selector} before the timeout")]
    NeverMatched { selector: String },
    #[error("the browser or its worker died each time that it loaded this page")]
    BrowserLost,
    #[error("the URL is a file ({mime_type}), not a page{}", if mime_type == "application/pdf" { "; --download-pdfs saves it" } else { "" })]
    NotAPage { mime_type: String },
    #[error("the URL is a file that could not be saved: {problem}")]
    NotSaved { problem: String },
    #[error("{url} is not in the archive")]
    NotArchived { url: String },
    #[error("webvac could not process the page; please report it")]
    Unprocessed,
}

impl Failure {
    /// Whether trying again could help.
    pub fn is_passing(&self) -> bool {
        const PASSING: [&str; 11] = [
            "CONNECTION_RESET",
            "CONNECTION_CLOSED",
            "CONNECTION_ABORTED",
            "CONNECTION_TIMED_OUT",
            "TIMED_OUT",
            "EMPTY_RESPONSE",
            "NETWORK_CHANGED",
            "NAME_RESOLUTION_FAILED",
            "CONTENT_LENGTH_MISMATCH",
            "INCOMPLETE_CHUNKED_ENCODING",
            "HTTP2_SERVER_REFUSED_STREAM",
        ];
        match self {
            Self::Network { code } => PASSING.contains(&code.trim_start_matches("net::ERR_")),
            Self::TimedOut { .. } | Self::Crashed | Self::BrowserLost => true,
            _ => false,
        }
    }
}

fn explain_network_error(code: &str) -> &'static str {
    match code.trim_start_matches("net::ERR_") {
        "CONNECTION_REFUSED" => "connection refused; check the host and port, and that the server is running",
        "NAME_NOT_RESOLVED" => "the host name does not resolve; check its spelling",
        "UNSAFE_PORT" => "browsers refuse this port; allow it with --browser-arg=--explicitly-allowed-ports=PORT",
        "TOO_MANY_REDIRECTS" => "the server redirects in a loop",
        "SSL_PROTOCOL_ERROR" => "the server does not speak TLS; try http://",
        "EMPTY_RESPONSE" | "CONNECTION_CLOSED" | "CONNECTION_RESET" => "the server closed the connection",
        "CONTENT_LENGTH_MISMATCH" | "INCOMPLETE_CHUNKED_ENCODING" => "the response was cut short",
        "PROXY_CONNECTION_FAILED" | "TUNNEL_CONNECTION_FAILED" => "cannot connect through the proxy; check --proxy",
        other if other.starts_with("CERT_") => "the certificate is not trusted; --insecure accepts it",
        _ => "the page could not be loaded",
    }
}

/// All that happened while one top-level document was shown, frames and workers included.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DocumentLog {
    pub url: String,
    pub frame: FrameId,
    pub started_at: Millis,
    pub ended_at: Millis,
    /// In the order that the browser reported them.
    pub entries: Vec<Entry>,
    pub realms: Vec<Realm>,
    pub scripts: Vec<Script>,
    pub exchanges: Vec<Exchange>,
    /// The DOM at the moment the log ends.
    pub html: Option<String>,
    pub console_messages_dropped: u64,
    /// The URLs of the windows that the page tried to open.
    pub popups: Vec<String>,
    /// Whether its responses came from archives.
    pub is_replayed: bool,
    /// Why the log stops short, if it does.
    pub ended_early: Option<String>,
    /// How many milliseconds of timers were run on virtual time.
    pub fast_forwarded: Option<u64>,
}

impl DocumentLog {
    /// The request that brought this document.
    pub fn navigation(&self) -> Option<&Exchange> {
        self.exchanges.first().filter(|first| first.kind == "Document" && first.frame.as_ref() == Some(&self.frame))
    }
}

/// The browser's name for a frame.
pub type FrameId = String;

/// An index into [`DocumentLog::realms`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RealmId(pub usize);

/// An index into [`DocumentLog::scripts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScriptIndex(pub usize);

/// A global object that scripts run in.
#[derive(Debug, Serialize, Deserialize)]
pub enum Realm {
    Window { frame: FrameId },
    Worker { url: String, kind: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    /// Events from the recorder, still as JSON: see [`Batch`].
    Batch {
        realm: RealmId,
        json: String,
    },
    /// The stack that the recorder asked for with [`Event::TracedSite`].
    Trace {
        hub: HubId,
        site: SiteId,
        stack: Vec<StackFrame>,
    },
    Compiled(ScriptIndex),
    Console {
        at: Millis,
        realm: RealmId,
        level: String,
        message: String,
        caller: Option<StackFrame>,
    },
    FrameAttached {
        frame: FrameId,
        parent: FrameId,
    },
    FrameOwner {
        frame: FrameId,
        hub: HubId,
        element: NodeRef,
    },
    FrameNavigated {
        frame: FrameId,
        loader: String,
        url: String,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StackFrame {
    pub script: ScriptIndex,
    /// From zero, and relative to the document for inline scripts.
    pub line: u32,
    pub column: u32,
}

/// A script as V8 compiled it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Script {
    pub realm: RealmId,
    pub seen_at: Millis,
    /// SHA-256 of the source, in hex.
    pub hash: String,
    /// Where the browser says it came from. No `sourceURL` comment can change this.
    pub url: String,
    /// Line and column, from zero, of its first and last characters in its document.
    pub start: (u32, u32),
    pub end: (u32, u32),
    pub is_module: bool,
    pub compiled_under: CompiledUnder,
    /// Missing if the page was gone before the browser gave it up.
    pub source: Option<Text>,
    pub source_map: Option<Arc<str>>,
}

/// What was on top of the stack when a script was compiled.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum CompiledUnder {
    Nothing,
    /// One of the recorder's hooks, as when a script element is inserted.
    Hook,
    Script(StackFrame),
}
