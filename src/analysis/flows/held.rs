//! The identifiers that the browser held, and for whom.

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use super::identifiers::Clocks;
use super::sent::Sent;
use crate::analysis::cookie_line::date;
use crate::analysis::joined::headers_of;
use crate::analysis::stored::Access;
use crate::analysis::{Analysis, Link};
use crate::capture::{Headers, ResourceKind, TYPED_VALUES, split_cookie};
use crate::graph::{Edge, Key};

/// Far more than a real page has. Each costs some hundred hashes.
const MAX_TOKENS: usize = 5000;

/// A cookie, a storage item or a field of a form.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Item {
    pub source: &'static str,
    pub key: String,
    /// The party whose jar or storage it is in.
    pub party: String,
}

/// One identifier in an item.
pub struct Held<'a> {
    /// The first edge that shows it. What was typed has none.
    pub since: Option<&'a Edge>,
    pub writer: Option<Link>,
    /// Each actor's first read.
    pub reads: IndexMap<Link, &'a Edge>,
}

pub type Holdings<'a> = IndexMap<(Item, String), Held<'a>>;

impl<'a> Analysis<'a> {
    pub(in crate::analysis) fn clocks(&self) -> Clocks {
        let headers =
            self.requests.first().and_then(|page| page.answer).map(|answer| Headers(headers_of(answer, Key::Headers)));
        let served = headers.and_then(|headers| date(headers.get("date")?));
        Clocks([self.page.description.date].into_iter().chain(served.map(|date| date as f64)).collect())
    }

    pub(super) fn holdings(&self, accesses: &[Access<'a>], sent: &[Sent<'a>], asked_for: Option<&str>) -> Holdings<'a> {
        let (mut holdings, clocks) = (Holdings::new(), self.clocks());
        for (key, value) in TYPED_VALUES {
            let item = Item { source: "form", key: key.into(), party: self.party.clone() };
            // Advertisers ask for a value in lower case, and a phone number with its country, before they hash it.
            let with_country =
                ["+1", "1"].into_iter().filter(|_| key == "phone").map(|country| format!("{country}{value}"));
            for token in [value.into(), value.to_lowercase()].into_iter().chain(with_country) {
                holdings.insert((item.clone(), token), Held { since: None, writer: None, reads: IndexMap::new() });
            }
        }
        let mut known: IndexMap<(Item, String), IndexSet<String>> = IndexMap::new();
        let mut note = |item: Item, value: &str, edge: &'a Edge, writer: Option<Link>, reader: Option<Link>| {
            let tokens = known
                .entry((item.clone(), value.into()))
                .or_insert_with(|| clocks.identifiers_in(&item.key, value, asked_for == Some(&item.key)));
            for token in tokens.iter().take(MAX_TOKENS.saturating_sub(holdings.len())) {
                let new = Held { since: Some(edge), writer, reads: IndexMap::new() };
                let held = holdings.entry((item.clone(), token.clone())).or_insert(new);
                held.since = held.since.into_iter().chain([edge]).min_by_key(|edge| edge.id);
                reader.into_iter().for_each(|reader| _ = held.reads.entry(reader).or_insert(edge));
            }
        };
        let mut seen_reads = HashSet::default();
        for access in accesses {
            let (Some(value), edge) = (&access.value, access.edge) else { continue };
            let frame = || self.frame_of(edge).map_or(self.party.clone(), |root| self.party_of(Link::Document(root)));
            let party = || access.cookie.as_ref().map_or_else(frame, |cookie| self.party_at(cookie.host()));
            let item = |key: &str| Item { source: access.source(), key: key.into(), party: party() };
            match (access.area, access.action) {
                (_, "set" | "blocked") => note(item(&access.key), access.bare_value(), edge, Some(access.actor), None),
                (_, "read") if !seen_reads.insert((access.actor, &access.key, value)) => {}
                ("cookie", "read") => {
                    let cookies = value.split(';').map(split_cookie);
                    cookies.for_each(|(name, value)| note(item(name), value, edge, None, Some(access.actor)));
                }
                (_, "read") => note(item(&access.key), value, edge, None, Some(access.actor)),
                _ => {}
            }
        }
        for Sent { edge, host, .. } in sent.iter().filter(|sent| sent.edge.text(Key::Headers).contains("\"cookie\"")) {
            let headers = Headers(headers_of(edge, Key::Headers));
            for (name, value) in headers.all("cookie").flat_map(|line| line.split(';')).map(split_cookie) {
                note(Item { source: "cookie", key: name.into(), party: self.party_at(host) }, value, edge, None, None);
            }
        }
        holdings.retain(|(_, token), held| !held.since.is_some_and(|since| self.is_the_sites_own(token, since)));
        holdings
    }

    /// The id of an account or a page. The page's URL has it, or the site's code asked for a script by it before anything stored it.
    fn is_the_sites_own(&self, token: &str, stored: &Edge) -> bool {
        let mut earlier = self.requests.iter().enumerate().take_while(|(_, request)| request.start().id < stored.id);
        let is_written_out = |index| {
            matches!(self.actor_behind(Link::Request(index)), Some(Link::Document(_)))
                || self.scripts.keys().any(|&script| self.page.graph[script].text(Key::Source).contains(token))
        };
        let url = &self.page.description.url;
        let is_of_a_click = || ["clid=", "braid="].iter().any(|parameter| url.contains(&format!("{parameter}{token}")));
        url.contains(token) && !is_of_a_click()
            || earlier
                .find(|(_, request)| request.url().contains(token) && request.kind() == ResourceKind::Script)
                .is_some_and(|(index, _)| is_written_out(index))
    }
}
