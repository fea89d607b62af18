//! Where a stored value later went.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::analysis::headers_of;
use super::stored::Access;
use super::{Analysis, Link};
use crate::graph::{Edge, Key, NodeIndex};
use crate::site::{site_of_text, without_fragment};

/// A shorter value would be found by chance.
const SHORTEST_TRACED: usize = 8;

/// One hop of a request that carried a value.
pub struct Carrier<'a> {
    pub request: usize,
    pub url: &'a str,
    pub place: &'static str,
}

/// Base64 takes three bytes at a time, so what it makes of a value inside a text depends on where that starts.
fn spellings(value: &str) -> Vec<String> {
    let whole_groups = (0..3).map(|skipped| &value.as_bytes()[skipped..]).map(|rest| &rest[..rest.len() / 3 * 3]);
    let encoded =
        whole_groups.flat_map(|bytes| [BASE64_STANDARD_NO_PAD.encode(bytes), BASE64_URL_SAFE_NO_PAD.encode(bytes)]);
    // Up to two bytes are lost at each end, so more must be left.
    let is_telling = |part: &String| part.len() >= 2 * SHORTEST_TRACED;
    encoded.filter(is_telling).chain([BASE64_STANDARD_NO_PAD.encode(value), value.into()]).collect()
}

impl<'a> Analysis<'a> {
    /// Each later hop that carried the value to a party other than the one it is stored under.
    pub(super) fn leaks_of(&self, access: &Access) -> Vec<Carrier<'a>> {
        let owner = match access.actor {
            Link::Request(_) => access.party.clone(),
            _ => self.frame_of(access.edge).map_or(self.site.clone(), |root| self.party_of(Link::Document(root))),
        };
        let value = percent_decode_str(access.bare_value()).decode_utf8_lossy();
        // A value that was stored as JSON is sent without its quotes.
        let value = value.trim_matches('"');
        if value.len() < SHORTEST_TRACED {
            return Vec::new();
        }
        let spellings = spellings(value);
        let holds = |text: &str| {
            let decoded = percent_decode_str(text).decode_utf8_lossy();
            spellings.iter().any(|spelling| text.contains(spelling) || decoded.contains(spelling))
        };
        let hops = self
            .requests
            .iter()
            .enumerate()
            .flat_map(|(index, request)| request.hops.iter().map(move |hop| (index, hop)));
        let carrier = |(request, &(edge, url)): (usize, &(&Edge, &'a str))| {
            let has_body = edge.data.int(Key::Size).is_some_and(|size| size > 0);
            let place = match () {
                _ if edge.id < access.edge.id || site_of_text(url).is_none_or(|site| site == owner) => return None,
                _ if holds(url) => "URL",
                _ if headers_of(edge, Key::Headers).iter().any(|header| holds(&header.value)) => "headers",
                _ if has_body && self.body_of(request).is_some_and(|body| holds(&body)) => "body",
                _ => return None,
            };
            Some(Carrier { request, url, place })
        };
        hops.filter_map(carrier).collect()
    }

    /// A graph holds no bodies, but it has the call that sent one: the requester's nearest for that URL and length.
    fn body_of(&self, index: usize) -> Option<String> {
        let (request, start) = (&self.requests[index], self.requests[index].start());
        let size = start.data.int(Key::Size)?;
        let base = self.frame_of(start).and_then(|root| Url::parse(self.page.graph[root].text(Key::Url)).ok());
        // A worker or a `<base>` resolves a URL in its own way, but keeps its end.
        let is_its_url = |given: &Value| {
            let Some(given) = [given, &given["href"], &given["url"]].into_iter().find_map(Value::as_str) else {
                return false;
            };
            let given = without_fragment(given);
            request.url().ends_with(given.trim_start_matches(['.', '/']))
                || Url::options().base_url(base.as_ref()).parse(given).is_ok_and(|url| url.as_str() == request.url())
        };
        let sent_by = |(edge, api): (&Edge, NodeIndex)| {
            let args = || serde_json::from_str::<Value>(edge.text(Key::Args)).ok();
            let body = match self.page.graph[api].text(Key::Method).split_once('.')? {
                (_, "fetch") => args().filter(|args| is_its_url(&args[0]))?.pointer("/1/body")?.clone(),
                (_, "sendBeacon") => args().filter(|args| is_its_url(&args[0]))?.get(1)?.clone(),
                (owner, "send") if owner == request.kind() => args()?.get(0)?.clone(),
                _ => return None,
            };
            let body = body.as_str().filter(|body| body.len() as i64 == size)?;
            Some((edge.id.abs_diff(start.id), body.to_owned()))
        };
        self.edges_from(request.requester).into_iter().filter_map(sent_by).min().map(|(_, body)| body)
    }
}
