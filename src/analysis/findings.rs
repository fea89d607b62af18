//! What a page did that an audit should know of, in plain words and with the evidence. It gives no legal verdict.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::flows::{Flow, Sent};
use super::go_betweens::Natives;
use super::jar::Cookie;
use super::joined::edge_id;
use super::knowledge::Ownership;
use super::stored::Access;
use super::{Analysis, Link};
use crate::graph::Edge;
use crate::text::shortened;
use crate::urls::without_query;

/// The gravest first.
pub const RULES: [&str; 6] =
    ["form-leak", "session-replay", "fingerprinting", "identifier-sent", "tracking-cookie", "tracker"];
/// An unknown cookie that lasts no longer cannot recognise a visitor who comes back.
const SHORTEST_TRACKING_SECONDS: i64 = 86_400;
const MAX_EVIDENCE: usize = 20;

#[derive(Debug, Serialize)]
pub struct Finding<'a> {
    /// The first of its evidence.
    pub id: String,
    pub rule: &'static str,
    pub summary: String,
    pub party: String,
    #[serde(flatten)]
    pub ownership: Ownership<'a>,
    pub phase: &'a str,
    pub time: u64,
    /// The cookie, storage key or field that it is about.
    pub key: Option<String>,
    /// Graph ids.
    pub evidence: Vec<String>,
    /// Nearest first.
    pub cause: Vec<String>,
    /// The graph id of the request or script that `cause` starts with.
    pub cause_id: Option<String>,
}

/// One finding before its party and phase are filled in.
struct Draft<'a> {
    rule: &'static str,
    host: String,
    key: Option<String>,
    summary: String,
    /// The first says when it happened.
    edges: Vec<&'a Edge>,
    cause: (&'static str, Link),
}

/// Such as "a, b and c".
fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: IndexSet<String> = items.into_iter().map(|item| item.as_ref().into()).collect();
    let items = Vec::from_iter(items);
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

fn lasting(seconds: Option<i64>) -> String {
    match seconds.map(|seconds| (seconds as usize + 30) / 60) {
        None => "until the browser closes".into(),
        Some(minutes @ ..120) => format!("for {}", counted(minutes, "minute")),
        Some(minutes @ ..1440) => format!("for {}", counted(minutes / 60, "hour")),
        Some(minutes) => format!("for {}", counted((minutes + 720) / 1440, "day")),
    }
}

fn grouped<K: std::hash::Hash + Eq, T>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = Vec<T>> {
    let mut groups: IndexMap<K, Vec<T>> = IndexMap::new();
    items.for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values()
}

impl<'a> Analysis<'a> {
    pub(super) fn findings(
        &self,
        jar: &[Cookie<'_, 'a>],
        sent: &[Sent<'a>],
        flows: &[Flow<'_, 'a>],
    ) -> Vec<Finding<'a>> {
        let mut drafts = self.identifiers_sent(flows);
        drafts.extend(self.tracking_cookies(jar));
        drafts.extend(self.watchers(sent));
        drafts.extend(self.trackers(&drafts));
        drafts.sort_by_key(|draft| (RULES.iter().position(|rule| *rule == draft.rule), draft.edges[0].id));
        let finish = |Draft { rule, host, key, summary, edges, cause: (relation, link) }: Draft| Finding {
            id: edge_id(edges[0]),
            rule,
            summary,
            party: self.party_at(&host),
            ownership: self.ownership(&host),
            phase: self.page.phase_at(edges[0].timestamp),
            time: edges[0].timestamp,
            key,
            evidence: IndexSet::<_>::from_iter(edges.into_iter().map(edge_id)).into_iter().take(MAX_EVIDENCE).collect(),
            cause: self.causes_in_words(Some(relation), link),
            cause_id: self.id_of(link.author()),
        };
        drafts.into_iter().map(finish).collect()
    }

    /// Such as "doubleclick.net (Google)".
    fn party_in_words(&self, host: &str) -> String {
        let party = self.party_at(host);
        match self.ownership(host).owner {
            _ if party == self.party => "the site itself".into(),
            Some(owner) => format!("{party} ({owner})"),
            None => party,
        }
    }

    fn script_in_words(&self, script: Link) -> String {
        let url =
            if let Link::Script(node) = script { self.scripts.get(&node).map_or("", |script| script.url) } else { "" };
        let file = without_query(url).rsplit('/').next().filter(|file| !file.is_empty() && url.starts_with("http"));
        let name = file.map_or("A script".into(), |file| format!("The script {}", shortened(file, 60)));
        format!("{name} from {}", self.party_in_words(&self.host_of(script)))
    }

    fn identifiers_sent(&self, flows: &[Flow<'_, 'a>]) -> Vec<Draft<'a>> {
        let leaves_its_owner = |flow: &&Flow| !self.knowledge.have_one_owner(&flow.item.party, &flow.sent.host);
        let key = |flow: &&Flow| {
            (flow.item.clone(), self.party_at(&flow.sent.host), self.page.phase_at(flow.sent.edge.timestamp))
        };
        let draft = |flows: Vec<&Flow<'_, 'a>>| {
            let Flow { item, sent, stored, read, .. } = flows[0];
            let (is_typed, receiver) = (item.source == "form", self.party_in_words(&sent.host));
            let requests =
                counted(flows.iter().map(|flow| flow.sent.edge.id).collect::<IndexSet<_>>().len(), "request");
            let is_hashed = flows.iter().all(|flow| flow.encoding.contains("md5") || flow.encoding.contains("sha"));
            let what = match (is_typed, item.party == self.party) {
                (true, _) => format!("What was typed into a form's {} field, and never submitted,", item.key),
                (_, true) => format!("An identifier in the site's {} {}", item.source, item.key),
                _ => {
                    format!("An identifier in the {} {} of {}", item.source, item.key, self.party_in_words(&item.party))
                }
            };
            let edges = flows.iter().map(|flow| flow.sent.edge).take(MAX_EVIDENCE - 2);
            Draft {
                rule: if is_typed { "form-leak" } else { "identifier-sent" },
                host: sent.host.clone(),
                key: Some(item.key.clone()),
                summary: format!(
                    "{what} was sent to {receiver}{} in {requests}.",
                    if is_hashed { ", as a hash," } else { "" }
                ),
                edges: edges.chain(*stored).chain(read.map(|(_, edge)| edge)).collect(),
                cause: ("sent in", Link::Request(sent.request)),
            }
        };
        grouped(flows.iter().filter(leaves_its_owner), key).map(draft).collect()
    }

    fn tracking_cookies(&self, jar: &[Cookie<'_, 'a>]) -> Vec<Draft<'a>> {
        let clocks = self.clocks();
        let draft = |cookie: &Cookie<'_, 'a>| {
            let Cookie { setter, last, line, writes, .. } = cookie;
            let (purpose, name) = (self.purpose_of(cookie), &last.key);
            let is_known = purpose.is_some_and(|purpose| ["analytics", "advertising"].contains(&purpose));
            let is_outsiders = |host: &str| self.is_outsider(host) && !self.serves_only_files(host);
            // A vendor's script is no mere helper for being told its cookie's name.
            let author = match setter.actor {
                Link::Relayed { by, .. }
                    if !self.is_library(by)
                        && !self.wraps(by, Natives::Storage)
                        && is_outsiders(&self.host_of(setter.actor)) =>
                {
                    Link::Script(by)
                }
                actor => actor.author(),
            };
            let host = if matches!(author, Link::Script(_)) { self.host_of(author) } else { setter.host.clone() };
            let can_track = purpose.is_none()
                && (is_outsiders(&host) || self.is_outsider(line.host()))
                && line.lifetime > Some(SHORTEST_TRACKING_SECONDS);
            let holds_an_id = |write: &&Access| !clocks.identifiers_in(name, write.bare_value(), false).is_empty();
            if !cookie.kept || !is_known && !can_track || !holds_an_id(last) {
                return None;
            }
            let first = writes.iter().copied().find(holds_an_id)?;
            let setter_in_words = match author {
                Link::Script(_) => self.script_in_words(author),
                _ => format!("A response from {}", self.party_in_words(&host)),
            };
            let known = purpose.map_or(String::new(), |purpose| format!(" It is a known {purpose} cookie."));
            let (domain, span) = (line.host(), lasting(line.lifetime));
            Some(Draft {
                rule: "tracking-cookie",
                host,
                key: Some(name.clone()),
                summary: format!(
                    "{setter_in_words} set the cookie {name} on {domain}, which holds an identifier {span}.{known}"
                ),
                edges: vec![first.edge, setter.edge],
                cause: ("set by", setter.actor),
            })
        };
        jar.iter().filter_map(draft).collect()
    }

    /// A script from a public CDN is the site's own choice of code, and gives that CDN nothing.
    fn serves_only_files(&self, host: &str) -> bool {
        self.ownership(host).category == Some("cdn")
    }

    fn watchers(&self, sent: &[Sent<'a>]) -> Vec<Draft<'a>> {
        let in_words = |technique| match technique {
            "canvas" => "read the pixels of a hidden drawing",
            "fonts" => "tested which fonts are installed",
            "audio" => "measured a tone that it made",
            "webgl" => "read details of the graphics card",
            "webrtc" => "read the network addresses",
            "battery" => "read the battery's level",
            _ => "read many properties of the device",
        };
        let fingerprinting = self.fingerprinters().into_iter().map(|found| {
            let (who, deeds) =
                (self.script_in_words(found.script), listed(found.techniques.iter().map(|(name, _)| in_words(*name))));
            let edges = [found.proof].into_iter().chain(found.techniques.iter().map(|(_, edge)| *edge)).collect();
            Draft {
                rule: "fingerprinting",
                host: self.host_of(found.script),
                key: None,
                summary: format!("{who} {deeds}. That can recognise a browser without a cookie."),
                edges,
                cause: ("done by", found.script),
            }
        });
        let replay = self.recordings(sent).into_iter().map(|found| {
            let (who, receiver) = (self.script_in_words(found.recorder), self.party_in_words(&found.sent.host));
            Draft {
                rule: "session-replay",
                host: found.sent.host.clone(),
                key: None,
                summary: format!("{who} followed the pointer, the keys and scrolling, and a copy of the page was sent to {receiver}. That lets the visit be played back."),
                edges: [found.sent.edge].into_iter().chain(found.listeners).collect(),
                cause: ("recorded by", found.recorder),
            }
        });
        fingerprinting.chain(replay).collect()
    }

    /// Another owner's party is a tracker if a list says so, or if it is behind one of the other findings.
    fn trackers(&self, others: &[Draft<'a>]) -> Vec<Draft<'a>> {
        let hops = self.third_party_hops().filter(|(.., host)| self.is_outsider(host));
        let key = |(_, edge, host): &(usize, &Edge, String)| (self.party_at(host), self.page.phase_at(edge.timestamp));
        let draft = |hops: Vec<(usize, &'a Edge, String)>| {
            let by_list = |(request, _, host): &(usize, &Edge, String)| {
                let rule = || self.rule_for(self.knowledge.filters.as_ref()?, *request);
                self.knowledge
                    .tracking_claim(host)
                    .or_else(|| Some(format!("matches the rule {} of your filter list", rule()?)))
            };
            let by_conduct = || {
                let party = self.party_at(&hops[0].2);
                let deed = others
                    .iter()
                    .find(|other| self.party_at(&other.host) == party && !self.serves_only_files(&other.host))?;
                Some(match deed.rule {
                    "tracking-cookie" => "set a tracking cookie",
                    "fingerprinting" => "served a script that fingerprints",
                    "session-replay" => "was sent a recording of the visit",
                    "form-leak" => "was sent what was typed",
                    _ => "was sent an identifier",
                })
            };
            let listed = hops.iter().find_map(|hop| Some((hop, by_list(hop)?)));
            let ((request, _, host), reason) = listed.or_else(|| Some((&hops[0], by_conduct()?.into())))?;
            Some(Draft {
                rule: "tracker",
                host: host.clone(),
                key: None,
                summary: format!(
                    "The page made {} to {}, which {reason}.",
                    counted(hops.len(), "request"),
                    self.party_in_words(host)
                ),
                edges: hops.iter().map(|(_, edge, _)| *edge).collect(),
                cause: ("contacted for", Link::Request(*request)),
            })
        };
        grouped(hops, key).filter_map(draft).collect()
    }
}
