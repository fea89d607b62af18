//! Says which scripts record a visit: they follow the pointer and the keys, and a copy of the page is sent away.

use aho_corasick::AhoCorasick;
use indexmap::{IndexMap, IndexSet};

use super::flows::Sent;
use super::{Analysis, Link};
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType};

/// A recorder listens for one event of each row.
const FOLLOWED: [&[&str]; 3] =
    [&["mousemove", "pointermove", "touchmove"], &["input", "change", "keydown", "keyup", "keypress"], &["scroll"]];
/// Analytics scripts send a title and the text and classes around a click, which come to fewer pieces than this.
const FEWEST_PIECES: usize = 30;
const PIECE_BYTES: std::ops::RangeInclusive<usize> = 6..=200;
const MAX_PIECES: usize = 2000;
const MAX_UPLOADS: usize = 200;
const SHORTEST_COPY: usize = 200;

pub struct Recording<'s, 'a> {
    pub recorder: Link,
    pub listeners: Vec<&'a Edge>,
    pub sent: &'s Sent<'a>,
}

impl<'a> Analysis<'a> {
    /// The first upload to each host.
    pub(super) fn recordings<'s>(&self, sent: &'s [Sent<'a>]) -> Vec<Recording<'s, 'a>> {
        let uploads = sent.iter().filter(|sent| {
            sent.body.len() >= SHORTEST_COPY || sent.edge.data.int(Key::Size) >= Some(SHORTEST_COPY as i64)
        });
        let (uploads, mut recordings) = (uploads.take(MAX_UPLOADS).collect::<Vec<_>>(), IndexMap::new());
        let followers = if uploads.is_empty() { Vec::new() } else { self.followers() };
        let Some(pieces) = followers.first().map(|_| self.pieces()) else { return Vec::new() };
        let searcher = AhoCorasick::new(&pieces).expect("pieces are short and few");
        let is_copy = |text: &str| {
            let found: IndexSet<_> = searcher.find_overlapping_iter(text).map(|found| found.pattern()).collect();
            // This is how rrweb writes a tree, and so do the many products that are built on it. They may mask all text.
            let is_tree = text.contains("childNodes") && text.contains("tagName") && text.contains("attributes");
            is_tree || found.len() >= FEWEST_PIECES.min(pieces.len() / 2).max(3)
        };
        for upload in uploads {
            let (sender, earlier) =
                (upload.sender.author(), followers.iter().filter(|(_, listeners)| listeners[0].id < upload.edge.id));
            let parties = [self.party_of(sender), self.party_at(&upload.host)];
            let is_involved = |script: Link| script == sender || parties.contains(&self.party_of(script));
            let follower = earlier.min_by_key(|(script, _)| (*script != sender, !is_involved(*script)));
            let Some((recorder, listeners)) = follower.filter(|_| !recordings.contains_key(&upload.host)) else {
                continue;
            };
            let unescaped = percent_encoding::percent_decode_str(upload.body).decode_utf8_lossy();
            if is_copy(&unescaped) || upload.body.is_empty() && self.serialised_by(sender, upload.edge).any(is_copy) {
                recordings.insert(
                    &upload.host,
                    Recording { recorder: *recorder, listeners: listeners.clone(), sent: upload },
                );
            }
        }
        recordings.into_values().collect()
    }

    /// The scripts that listen for the pointer, the keys and scrolling, each with its first listener of those kinds.
    fn followers(&self) -> Vec<(Link, Vec<&'a Edge>)> {
        let mut listeners: IndexMap<Link, IndexMap<usize, &Edge>> = IndexMap::new();
        for (source, edge, _) in self.page.edges().filter(|(_, edge, _)| edge.kind == EdgeType::AddEventListener) {
            if let Some(row) = FOLLOWED.iter().position(|events| events.contains(&edge.text(Key::Key))) {
                listeners.entry(self.actor(source, edge).author()).or_default().entry(row).or_insert(edge);
            }
        }
        let all = listeners
            .into_iter()
            .filter(|(actor, rows)| matches!(actor, Link::Script(_)) && rows.len() == FOLLOWED.len());
        all.map(|(script, rows)| (script, rows.into_values().collect())).collect()
    }

    /// The page's first texts, classes and ids, which an upload has only if it copies the page.
    fn pieces(&self) -> IndexSet<&'a str> {
        let texts = self.page.nodes_of(NodeType::TextNode).map(|node| self.page.graph[node].text(Key::Text));
        let is_name =
            |edge: &&Edge| edge.kind == EdgeType::SetAttribute && ["class", "id"].contains(&edge.text(Key::Key));
        let names = self.page.graph.edge_weights().filter(is_name).map(|edge| edge.text(Key::Value));
        // JSON escapes quotes and line breaks, and a single short word could be anyone's.
        let fits = |piece: &&str| {
            PIECE_BYTES.contains(&piece.len())
                && !piece.contains(['"', '\n'])
                && (piece.len() > 11 || !piece.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        };
        texts.map(str::trim).filter(fits).take(MAX_PIECES).chain(names.filter(fits).take(MAX_PIECES)).collect()
    }

    /// What a script had made into JSON, where the graph does not have the body that it then sent.
    fn serialised_by(&self, script: Link, before: &Edge) -> impl Iterator<Item = &'a str> {
        let is_result = move |(api, edge, caller): &(NodeIndex, &Edge, NodeIndex)| {
            edge.kind == EdgeType::JsResult
                && Link::Script(*caller) == script
                && self.page.graph[*api].text(Key::Method) == "JsonStringify"
        };
        let id = before.id;
        self.page
            .edges()
            .take_while(move |(_, edge, _)| edge.id < id)
            .filter(is_result)
            .map(|(_, edge, _)| edge.text(Key::Value))
    }
}
