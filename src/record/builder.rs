//! Makes the record of a visit: its content, and the status that the page and its response earn.

use std::borrow::Cow;
use std::collections::BTreeSet;

use jiff::Timestamp;
use url::Url;

use super::status::Barrier;
use super::{HtmlPageParser, PageRecord, ParsedPage, Status};
use crate::capture::{Capture, Exchange, Response};
use crate::urls::party_of_text;

#[derive(Debug, Default)]
pub struct PageRecordBuilder {
    pub parser: HtmlPageParser,
    /// The names of the XPath expressions whose values the browser gives.
    pub xpath_names: Vec<String>,
}

impl PageRecordBuilder {
    /// The paths of the page's files are the caller's to fill in.
    pub fn build(&self, url: &Url, depth: u32, capture: &Capture) -> PageRecord {
        let final_url = capture.final_url().unwrap_or_else(|| url.clone());
        let mut snapshot = capture.snapshot.clone().unwrap_or_default();
        if snapshot.earlier.is_some() || !snapshot.recycled_lists.is_empty() {
            // They count the elements of the page as it ended.
            snapshot.styled.clear();
        }
        let is_binary = capture.html().is_some_and(is_binary);
        let html = capture.html().filter(|_| !is_binary).map(|html| with_all_rows(html, &snapshot.recycled_lists));
        let parsed = html.map(|html| self.parser.parse(&html, &final_url, &snapshot));
        let ParsedPage { mut content, barrier } = parsed.unwrap_or_default();
        for name in self.parser.extractors.iter().map(|extractor| &extractor.name).chain(&self.xpath_names) {
            content.targeted_data.entry(name.clone()).or_default();
        }
        for (name, values) in self.xpath_names.iter().zip(snapshot.xpath_values) {
            content.targeted_data[name].extend(values);
        }
        let response = capture.response();
        let http_status = response.map(|response| response.status);
        let announced = response.and_then(Response::challenger).map(Barrier::Challenge);
        let failure = capture.failure.as_ref().map(ToString::to_string);
        let failure = failure.or_else(|| is_binary.then(|| "the server sent bytes that are no text".into()));
        let (status, error) = Self::judge(http_status, announced.or(barrier), failure);
        PageRecord {
            url: url.to_string(),
            third_parties: third_parties(capture, final_url.as_str()),
            blocked_popups: capture.documents.iter().flat_map(|document| document.popups.clone()).collect(),
            consent: capture.consent.clone(),
            steps: capture.steps.clone(),
            final_url: final_url.into(),
            http_status,
            depth,
            scraped_at: format!("{:.3}", Timestamp::now()),
            status,
            error,
            content,
            screenshot: None,
            html: None,
            graph: None,
            not_archived: Vec::new(),
            files: Vec::new(),
        }
    }

    pub fn judge(
        http_status: Option<u16>,
        barrier: Option<Barrier>,
        failure: Option<String>,
    ) -> (Status, Option<String>) {
        let login = || (Status::AuthWall, Some("the page offers only a login or registration".into()));
        let failed = |cause| (Status::Failed, Some(cause));
        match (http_status, barrier, failure) {
            (_, Some(Barrier::Challenge(vendor)), _) => {
                failed(format!("a bot challenge or firewall page ({vendor}) stands in place of the page"))
            }
            (Some(401), _, _) | (Some(403), Some(Barrier::Login), _) => login(),
            (Some(code @ (204 | 205 | 400..)), _, _) => {
                let reason = axum::http::StatusCode::from_u16(code).ok().and_then(|code| code.canonical_reason());
                failed(format!("HTTP {code} {}", reason.unwrap_or("error")))
            }
            (_, _, Some(failure)) => failed(failure),
            (_, Some(Barrier::Login), None) => login(),
            (_, None, None) => (Status::Success, None),
        }
    }
}

/// A tenth of compressed bytes are control characters, in any encoding that a page can have. Text has almost none.
fn is_binary(html: &str) -> bool {
    let controls = html.bytes().filter(|byte| matches!(byte, 1..=8 | 0x0b | 0x0e..=0x1a | 0x1c..=0x1f)).count();
    controls >= 8 && controls * 50 > html.chars().count()
}

fn with_all_rows<'a>(html: &'a str, lists: &[(String, String)]) -> Cow<'a, str> {
    lists.iter().fold(html.into(), |html, (shown, whole)| html.replacen(shown, whole, 1).into())
}

fn third_parties(capture: &Capture, page: &str) -> Vec<String> {
    let hops = capture.exchanges().flat_map(Exchange::sent_hops);
    let mut sites: BTreeSet<_> = hops.filter_map(|hop| party_of_text(&hop.url)).collect();
    let asked_for = capture.exchanges().next().map_or(page, |navigation| navigation.url());
    for own in [page, asked_for].into_iter().filter_map(party_of_text) {
        sites.remove(&own);
    }
    sites.into_iter().collect()
}
