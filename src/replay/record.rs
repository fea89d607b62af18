//! What the index keeps of one archived exchange, whatever format it came from.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

use super::fields::SentBody;
use super::span::Span;
use crate::capture::{Headers, Millis};
use crate::urls::is_web;

pub struct Record {
    pub url: Box<str>,
    pub method: Box<str>,
    /// None where the archive does not say what was sent.
    pub sent: Option<SentBody>,
    pub at: Millis,
    /// Numbers the file or scan that it is from.
    pub recording: usize,
    /// The archive's name for the page load that it belongs to.
    pub page: Option<Arc<str>>,
    pub role: Role,
    pub status: u16,
    pub is_html: bool,
    pub redirects_to: Option<Box<str>>,
    /// The first and last byte, if the response is only a part of its file.
    pub range: Option<(u64, u64)>,
    pub lacks_body: bool,
    pub place: Place,
}

/// Why the request was made, as far as its headers say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A top-level navigation that the user started.
    Page,
    /// A navigation with no referrer, by a browser that sends no fetch metadata.
    UnreferredNavigation,
    /// A frame's navigation, or one that a script or a refresh started.
    OtherNavigation,
    /// What only a browser asks for: an image, a style sheet, a script's request.
    Subresource,
    Unknown,
}

pub enum Place {
    /// A revisit record has its headers in one place and its payload in another.
    Warc {
        head: WarcRecord,
        payload: Option<WarcRecord>,
    },
    Har {
        entry: Span,
        side_files: Arc<SideFiles>,
    },
}

#[derive(Clone)]
pub struct WarcRecord {
    pub from: Span,
    pub is_gzip: bool,
}

/// Where a HAR's bodies are, if its entries name them in `_file`.
pub enum SideFiles {
    Folder(PathBuf),
    Zipped(HashMap<String, Span>),
}

/// A response as the archive holds it.
pub struct Stored {
    pub reason: String,
    pub headers: Headers,
    pub body: Box<dyn BufRead + Send>,
    /// The body is known to be without its transfer and content encodings.
    pub is_decoded: bool,
}

/// One side of an exchange, as a format's reader found it.
#[derive(Default)]
pub struct RequestFacts {
    pub method: String,
    pub headers: Headers,
    pub body: Option<Vec<u8>>,
}

impl Record {
    /// A GET of which nothing more is known. None for what cannot answer a request by itself.
    pub fn new(url: &str, at: Millis, status: u16, headers: &Headers, place: Place) -> Option<Self> {
        let url = normal_url(url).filter(|_| (200..600).contains(&status) && status != 304)?;
        let location = headers.get("location").filter(|_| (300..400).contains(&status));
        Some(Self {
            redirects_to: location.and_then(|to| normal_url(url.join(to).ok()?.as_str())).map(|to| to.as_str().into()),
            url: url.as_str().into(),
            method: "GET".into(),
            sent: Some(SentBody::default()),
            at,
            recording: 0,
            page: None,
            role: Role::Unknown,
            status,
            is_html: headers.get("content-type").is_some_and(|kind| kind.contains("html")),
            range: headers.get("content-range").filter(|_| status == 206).and_then(partial_range),
            lacks_body: false,
            place,
        })
    }

    pub fn note_request(&mut self, request: &RequestFacts) {
        let kind = request.headers.get("content-type").unwrap_or_default();
        self.method = request.method.to_ascii_uppercase().into();
        self.sent = request.body.as_ref().map(|body| SentBody::new(body, kind, self.at));
        self.role = if &*self.method == "GET" { role_of(&request.headers, &self.url) } else { Role::Unknown };
    }
}

/// As a browser would ask for it.
pub fn normal_url(text: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok().filter(is_web)?;
    url.set_fragment(None);
    url.set_password(None).and(url.set_username("")).ok().map(|()| url)
}

/// Reads `bytes 0-9/100`. None if that is the whole file.
fn partial_range(header: &str) -> Option<(u64, u64)> {
    let (range, total) = header.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (first, last): (u64, u64) = (first.parse().ok()?, last.parse().ok()?);
    (first > 0 || total.parse().ok() != last.checked_add(1)).then_some((first, last))
}

fn role_of(headers: &Headers, url: &str) -> Role {
    let accept = headers.get("accept").unwrap_or_default();
    let is_by_user = headers.get("sec-fetch-site") == Some("none") || headers.get("sec-fetch-user").is_some();
    match headers.get("sec-fetch-dest") {
        Some("document") if is_by_user => Role::Page,
        Some("document" | "iframe" | "frame") => Role::OtherNavigation,
        Some(_) => Role::Subresource,
        None if accept.starts_with("text/html") || headers.get("upgrade-insecure-requests").is_some() => {
            // A reload has the page itself as its referrer.
            match headers.get("referer").is_none_or(|referrer| referrer == url) {
                true => Role::UnreferredNavigation,
                false => Role::OtherNavigation,
            }
        }
        None if accept.starts_with("image/") || accept.starts_with("text/css") => Role::Subresource,
        None => Role::Unknown,
    }
}
