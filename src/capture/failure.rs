//! Why a visit did not end well, in words for the user.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("{} ({code})", explain_network_error(code))]
    Network { code: String },
    #[error("the page did not finish loading within {seconds} s; try a longer --timeout")]
    TimedOut { seconds: f64 },
    #[error("a script ran without end and was stopped")]
    Unresponsive,
    #[error("the page left for about:blank, and so has no content")]
    WentBlank,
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
    #[error("the browser or webvac died each time that it loaded this page")]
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
    pub fn is_transient(&self) -> bool {
        const TRANSIENT: [&str; 11] = [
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
        matches!(self, Self::TimedOut { .. } | Self::Crashed | Self::BrowserLost)
            || self.has_code(&TRANSIENT)
            || self.reached_nobody()
    }

    /// Whether no server was reached at all. In a long list, that mostly means a name that is dead.
    pub fn reached_nobody(&self) -> bool {
        self.has_code(&["NAME_NOT_RESOLVED", "CONNECTION_REFUSED", "ADDRESS_UNREACHABLE", "TUNNEL_CONNECTION_FAILED"])
            || self.blames_network()
    }

    /// Whether the browser itself says that the network or the proxy is away.
    pub fn blames_network(&self) -> bool {
        self.has_code(&["INTERNET_DISCONNECTED", "PROXY_CONNECTION_FAILED"])
    }

    fn has_code(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Network { code } if codes.contains(&code.trim_start_matches("net::ERR_")))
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
