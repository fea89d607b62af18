//! What a request is for.

use serde::{Deserialize, Serialize};

/// The variants have CDP's names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ResourceKind {
    Document,
    Stylesheet,
    Image,
    Media,
    Font,
    Script,
    TextTrack,
    #[serde(rename = "XHR")]
    Xhr,
    Fetch,
    Prefetch,
    EventSource,
    WebSocket,
    Manifest,
    SignedExchange,
    Ping,
    #[serde(rename = "CSPViolationReport")]
    CspViolationReport,
    Preflight,
    #[serde(rename = "FedCM")]
    FedCm,
    #[default]
    #[serde(other)]
    Other,
}

/// Graphs have Blink's names, which are what their readers know. Only Brave writes the last two.
const GRAPH_NAMES: [(ResourceKind, &str); 21] = [
    (ResourceKind::Document, "Document"),
    (ResourceKind::Stylesheet, "CSS stylesheet"),
    (ResourceKind::Image, "Image"),
    (ResourceKind::Media, "Media"),
    (ResourceKind::Font, "Font"),
    (ResourceKind::Script, "Script"),
    (ResourceKind::TextTrack, "Text track"),
    (ResourceKind::Xhr, "XMLHttpRequest"),
    (ResourceKind::Fetch, "Fetch"),
    (ResourceKind::Prefetch, "Link prefetch resource"),
    (ResourceKind::EventSource, "EventSource"),
    (ResourceKind::WebSocket, "WebSocket"),
    (ResourceKind::Manifest, "Manifest"),
    (ResourceKind::SignedExchange, "SignedExchange"),
    (ResourceKind::Ping, "Beacon"),
    (ResourceKind::CspViolationReport, "CSPViolationReport"),
    (ResourceKind::Preflight, "Preflight"),
    (ResourceKind::FedCm, "FedCM"),
    (ResourceKind::Other, "Resource"),
    (ResourceKind::Media, "Audio"),
    (ResourceKind::Media, "Video"),
];

impl ResourceKind {
    pub fn graph_name(self) -> &'static str {
        GRAPH_NAMES.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name)
    }

    pub fn from_graph_name(name: &str) -> Self {
        GRAPH_NAMES.iter().find(|(_, other)| *other == name).map_or(Self::Other, |(kind, _)| *kind)
    }
}
