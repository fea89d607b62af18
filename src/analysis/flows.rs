//! Each identifier that left the party which holds it for another.

mod encodings;
mod held;
mod identifiers;
mod sent;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use encodings::{Layers, digests_in, hashes_among};
use foldhash::HashMap;
use held::{Held, Holdings, Item};
use indexmap::{IndexMap, IndexSet};
pub use sent::Sent;

use super::stored::Access;
use super::{Analysis, Link};
use crate::graph::Edge;

/// A token that is shorter could be the middle of some other number or id.
const SHORTEST_IN_A_RUN: usize = 12;
/// A real page has some hundreds. A hostile one could send each of its tokens in every request.
const MAX_SIGHTINGS: usize = 100_000;

pub struct Flow<'s, 'a> {
    pub item: Item,
    pub token: String,
    /// Innermost first, such as `sha256+base64`.
    pub encoding: String,
    pub sent: &'s Sent<'a>,
    pub place: &'static str,
    pub stored: Option<&'a Edge>,
    pub read: Option<(Link, &'a Edge)>,
}

/// Where in the traffic something was seen.
#[derive(Clone)]
struct Sighting {
    sent: usize,
    place: &'static str,
    layers: Layers,
}

/// Each token's sightings, in the order of `tokens`.
fn search<'s>(tokens: &IndexSet<&str>, sent: impl Iterator<Item = (usize, &'s Sent<'s>)>) -> Vec<Vec<Sighting>> {
    let (mut sightings, mut digests) = (vec![Vec::new(); tokens.len()], HashMap::<_, Vec<_>>::default());
    // A DFA would take longer to build than a page's traffic takes to search.
    let searcher = AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(tokens)
        .expect("tokens are short and few");
    let mut count = 0;
    for (index, each) in sent {
        if count > MAX_SIGHTINGS {
            break;
        }
        for (place, readings) in each.places() {
            for reading in readings {
                let seen = |layers: Layers| Sighting { sent: index, place, layers };
                let is_in_run = |at: Option<usize>| {
                    at.and_then(|at| reading.text.as_bytes().get(at)).is_some_and(u8::is_ascii_digit)
                };
                let stands_out = |found: &aho_corasick::Match| {
                    found.len() >= SHORTEST_IN_A_RUN
                        || !is_in_run(found.start().checked_sub(1)) && !is_in_run(Some(found.end()))
                };
                let found: IndexSet<_> = searcher
                    .find_overlapping_iter(&reading.text)
                    .filter(stands_out)
                    .map(|found| found.pattern())
                    .collect();
                count += found.len();
                found.into_iter().for_each(|token| sightings[token].push(seen(reading.layers.clone())));
                for (digest, written) in digests_in(&reading.text) {
                    digests
                        .entry(digest)
                        .or_default()
                        .push(seen(written.into_iter().chain(reading.layers.clone()).collect()));
                }
            }
        }
    }
    for (token, sightings) in tokens.iter().zip(&mut sightings).filter(|_| !digests.is_empty()) {
        for (hashes, places) in hashes_among(token, &digests) {
            sightings
                .extend(places.iter().map(|seen| Sighting { layers: [&hashes[..], &seen.layers].concat(), ..*seen }));
        }
    }
    sightings
}

impl<'a> Analysis<'a> {
    /// One for each item, hop and place, with the longest token that was there. They are in the order sent.
    /// The values of the key that is `asked_for` need not look random.
    pub(super) fn flows<'s>(
        &self,
        accesses: &[Access<'a>],
        sent: &'s [Sent<'a>],
        asked_for: Option<&str>,
    ) -> Vec<Flow<'s, 'a>> {
        let holdings = self.holdings(accesses, sent, asked_for);
        let tokens: IndexSet<_> = holdings.keys().map(|(_, token)| &**token).collect();
        let holders: IndexSet<_> = holdings.keys().map(|(item, _)| &item.party).collect();
        let parties: Vec<_> = sent.iter().map(|each| self.party_at(&each.host)).collect();
        let to_others =
            sent.iter().enumerate().filter(|(index, _)| holders.iter().any(|holder| **holder != parties[*index]));
        let (sightings, first_holders) = (search(&tokens, to_others), first_holders(&holdings));
        let mut flows: IndexMap<_, Flow> = IndexMap::new();
        for ((item, token), held) in &holdings {
            for Sighting { sent: index, place, layers } in
                tokens.get_index_of(&**token).map_or(&[][..], |at| &sightings[at])
            {
                let (sent, receiver) = (&sent[*index], &parties[*index]);
                // A script can send a new id just before it stores it.
                let was_held = held.since.is_none_or(|since| since.id <= sent.edge.id)
                    || held.writer.map(Link::author) == Some(sent.sender.author());
                let goes_home = *place == "cookie" && first_holders[&**token] == receiver;
                let is_best = flows.get(&(item, *index, *place)).is_none_or(|other| other.token.len() < token.len());
                if *receiver != item.party && was_held && !goes_home && is_best {
                    let encoding = if layers.is_empty() { "plain".into() } else { layers.join("+") };
                    let (stored, read) = (held.since, self.reader(held, sent));
                    let flow = Flow { item: item.clone(), token: token.clone(), encoding, sent, place, stored, read };
                    flows.insert((item, *index, *place), flow);
                }
            }
        }
        flows.sort_by_key(|(_, index, _), _| *index);
        flows.into_values().collect()
    }

    /// The sender if it had read or made the value, else the only reader of its party, else the only reader of all.
    fn reader(&self, held: &Held<'a>, sent: &Sent<'a>) -> Option<(Link, &'a Edge)> {
        let reads =
            || held.reads.iter().map(|(reader, edge)| (*reader, *edge)).filter(|(_, edge)| edge.id < sent.edge.id);
        let (sender, party) = (sent.sender.author(), self.party_of(sent.sender.author()));
        let only = |reads: Vec<(Link, &'a Edge)>| reads.first().copied().filter(|_| reads.len() == 1);
        if matches!(sender, Link::Request(_)) {
            return None;
        }
        (reads().chain(held.writer.zip(held.since)).find(|(actor, _)| actor.author() == sender))
            .or_else(|| only(reads().filter(|(reader, _)| self.party_of(reader.author()) == party).collect()))
            .or_else(|| only(reads().collect()))
    }
}

fn first_holders<'h>(holdings: &'h Holdings) -> HashMap<&'h str, &'h String> {
    let mut latest_first: Vec<_> = holdings.iter().collect();
    latest_first.sort_by_key(|(_, held)| std::cmp::Reverse(held.since.map(|edge| edge.id)));
    latest_first.into_iter().map(|((item, token), _)| (&**token, &item.party)).collect()
}
