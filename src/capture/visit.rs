//! A whole visit: the documents that were shown, and how it ended.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{ABORTED, Consent, DocumentLog, Exchange, Failure, Hop, Replayed, Response, StepReport};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Capture {
    /// The top-level documents in the order shown. There are several after client-side redirects.
    pub documents: Vec<DocumentLog>,
    /// A top-level navigation that led to no document: it failed, or was a download.
    pub dead_end: Option<Exchange>,
    /// Facts about the last document, if it lived to be read.
    pub snapshot: Option<Snapshot>,
    pub failure: Option<Failure>,
    pub consent: Consent,
    pub steps: Vec<StepReport>,
    /// Whether the way here passed a public address, so that its links may not lead to private ones.
    pub reached_public: bool,
    /// What webvac fetched after the visit so that its archive replays, and the URLs that it could not.
    #[serde(skip)]
    pub supplements: Vec<Exchange>,
    #[serde(skip)]
    pub unfetched: Vec<String>,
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
        exchanges.chain(&mut self.dead_end).chain(&mut self.supplements).flat_map(|exchange| &mut exchange.hops)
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

    fn earlier(&self) -> Option<&(String, String)> {
        self.snapshot.as_ref()?.earlier.as_ref()
    }

    /// What the record is made from.
    pub fn html(&self) -> Option<&str> {
        self.earlier().map(|(_, html)| html).or(self.documents.last()?.html.as_ref()).map(String::as_str)
    }

    pub fn final_url(&self) -> Option<Url> {
        let shown = self.earlier().map(|(url, _)| url).or(self.snapshot.as_ref().map(|snapshot| &snapshot.url));
        shown.or_else(|| Some(&self.navigation()?.last_hop().url))?.parse().ok()
    }

    /// Like [`Self::final_url`], but not an address that the page gave itself with no request, unless it is a route.
    pub fn loaded_url(&self) -> Option<Url> {
        let routed = self.final_url().filter(|url| crate::urls::route(url).is_some());
        routed.or_else(|| self.navigation()?.last_hop().url.parse().ok())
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
    pub styled: Vec<Styled>,
    /// For each list that `--scroll` saw lose rows: its HTML, and what that would be with all of them.
    #[serde(default)]
    pub recycled_lists: Vec<(String, String)>,
    /// The texts that advertisers' scripts put in, as the page's graph tells.
    #[serde(default)]
    pub advert_texts: Vec<String>,
    /// The results of `--extract-xpath`, in the order given.
    pub xpath_values: Vec<Vec<String>>,
    /// The URL and HTML that the page had before time was skipped, if it has since lost most of its text.
    pub earlier: Option<(String, String)>,
    pub timers_pending: u64,
    /// The paths of `--watch` that the window has no member for.
    pub not_watched: Vec<String>,
}

/// An element that its style takes out of the page's content: the `nth` of those with its tag and class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Styled {
    pub tag: String,
    pub class: String,
    pub nth: usize,
    pub looks: Looks,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Looks {
    Hidden,
    Fixed,
}
