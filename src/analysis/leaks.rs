//! Where a stored value later went.

use std::sync::LazyLock;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;
use memchr::memmem::Finder;
use percent_encoding::percent_decode;
use regex::bytes::Regex;

use super::joined::headers_of;
use super::stored::Access;
use super::{Analysis, Link};
use crate::graph::{Edge, Key};
use crate::secrets::MARK;
use crate::urls::party_of_text;

/// A shorter value would be found by chance.
const SHORTEST_TRACED: usize = 8;
const BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

/// One hop of a request, with all that can be read in each place of it.
pub struct Sent<'a> {
    pub request: usize,
    pub url: &'a str,
    pub party: String,
    edge: &'a Edge,
    places: [(&'static str, Vec<u8>); 3],
}

/// The text as it is, as a URL and as a form, and what each holds in base64, with a zero between them.
fn readings(text: &str) -> Vec<u8> {
    static ENCODED: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9A-Za-z+/_-]{11,}").expect("it is valid"));
    let unescaped = |text: &str| percent_decode(text.as_bytes()).collect();
    let mut readings = vec![text.as_bytes().to_vec(), unescaped(text), unescaped(&text.replace('+', " "))];
    readings.dedup();
    let runs = readings.iter().flat_map(|reading| ENCODED.find_iter(reading));
    let decoded: Vec<_> = runs.flat_map(|run| decodings(run.as_bytes())).collect();
    readings.extend(decoded);
    readings.join(&0)
}

/// A run may start with something else, such as a path, so each of the four alignments is tried.
fn decodings(run: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let standard = |byte: &u8| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => *other,
    };
    let run: Vec<_> = run.iter().map(standard).collect();
    (0..4).filter_map(move |skipped| {
        let rest = &run[skipped..];
        BASE64.decode(&rest[..rest.len() - usize::from(rest.len() % 4 == 1)]).ok()
    })
}

impl<'a> Analysis<'a> {
    pub(super) fn sent_in(&self, requests: impl Iterator<Item = usize>) -> Vec<Sent<'a>> {
        let sent = |request, &(edge, url): &(&'a Edge, &'a str)| {
            let headers: Vec<_> = headers_of(edge, Key::Headers).into_iter().map(|header| header.value).collect();
            let places = [("URL", url), ("headers", &headers.join("\0")), ("body", edge.text(Key::Body))];
            let places = places.map(|(place, text)| (place, readings(text)));
            Some(Sent { request, url, party: party_of_text(url)?, edge, places })
        };
        requests.flat_map(|index| self.requests[index].hops.iter().filter_map(move |hop| sent(index, hop))).collect()
    }

    /// Each later hop that carried the value to a party other than the one it is stored under, and in what place.
    pub(super) fn leaks_of<'s>(&self, access: &Access, sent: &'s [Sent<'a>]) -> Vec<(&'s Sent<'a>, &'static str)> {
        let owner = match access.actor {
            Link::Request(_) => access.party.clone(),
            _ => self.frame_of(access.edge).map_or(self.party.clone(), |root| self.party_of(Link::Document(root))),
        };
        // A value that was stored as JSON is sent without its quotes.
        let stored = access.bare_value().trim_matches('"');
        let decoded = percent_decode(stored.as_bytes()).decode_utf8_lossy();
        let decoded = decoded.trim_matches('"');
        // One credential reads like another, once they are redacted.
        if decoded.len() < SHORTEST_TRACED || decoded == MARK {
            return Vec::new();
        }
        let finders = [stored, decoded].map(Finder::new);
        let place_in = |hop: &Sent| {
            let holds = |text: &[u8]| finders.iter().any(|finder| finder.find(text).is_some());
            hop.places.iter().find(|(_, text)| holds(text)).map(|(place, _)| *place)
        };
        let later = sent.iter().filter(|hop| hop.edge.id >= access.edge.id && hop.party != owner);
        later.filter_map(|hop| Some((hop, place_in(hop)?))).collect()
    }
}

#[test]
fn base64_is_read_whole_wherever_it_starts() {
    let holds = |text: String, value: &str| Finder::new(value).find(&readings(&text)).is_some();
    for padding in ["", "a", "ab", "abc"] {
        let sent = |value: &str| format!("/{padding}{}", BASE64.encode(format!("{padding}{value}")));
        assert!(holds(sent("id>?4567"), "id>?4567"));
        assert!(holds(sent("id>?4567").replace('/', "_").replace('+', "-"), "id>?4567"));
        assert!(!holds(sent("1767225600129"), "1767225600123"));
    }
}
