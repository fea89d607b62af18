//! Builds the graph of one top-level document from its log, in three stages: index, resolve and emit.

mod attribution;
mod emit;
mod index;
mod resolve;

use emit::{Drawing, emit};
use index::Index;
use resolve::resolve;

use super::{Description, PageGraph};
use crate::capture::{DocumentLog, ReplayCounts};

pub const FORMAT_VERSION: &str = "0.7.7";

pub struct Built {
    pub graph: PageGraph,
    /// The DOM of a document that navigated away before it could be read.
    pub last_html: Option<String>,
    /// For a saved capture, the `node id` of each frame's last root, with the DOM that the browser had there.
    pub frame_html: Vec<(i64, String)>,
}

pub fn build(log: &DocumentLog) -> Built {
    let index = Index::new(log);
    let answers = resolve(&index);
    let drawing = emit(&index, &answers);
    let graph = PageGraph { description: describe(&index, &drawing), graph: drawing.out.graph };
    let frame_html = index.frame_html.into_iter().map(|(root, html)| (root.number(), html)).collect();
    Built { graph, last_html: index.last_html, frame_html }
}

fn describe(index: &Index, drawing: &Drawing) -> Description {
    let (log, losses) = (index.log, &index.losses);
    // Each of these is something that happened and that the graph does not tell.
    let gaps = [
        ("events_dropped", losses.events_dropped),
        ("calls_dropped", log.console_messages_dropped),
        ("recorder_faults", losses.faults),
        ("sources_missing", drawing.sources_missing),
    ];
    let partial = log.ended_early.is_some() || gaps.iter().any(|(_, count)| *count > 0);
    let counts = [
        ("unattributed", drawing.out.unattributed),
        ("ambiguous", drawing.out.ambiguous),
        ("values_cut", losses.values_cut),
        ("bodies_missing", drawing.requests.bodies_missing),
        ("requests_pending", log.exchanges.len() as u64 - drawing.requests.answered),
        ("timers_pending", losses.timers_pending),
        ("fast_forwarded_ms", log.skips.iter().map(|(_, span)| span).sum()),
    ];
    let replayed = log.is_replayed.then(|| ReplayCounts::of(&log.exchanges));
    let replayed = replayed.map(|counts| [("replay_inexact", counts.inexact), ("replay_missed", counts.missed)]);
    let consent = log.consent.map(|(at, choice)| {
        [("consent", choice.phase().into()), ("consent_ms", drawing.out.since_start(at).to_string())]
    });
    let notes = [("version", env!("CARGO_PKG_VERSION").to_owned()), ("partial", partial.to_string())]
        .into_iter()
        .chain(log.ended_early.clone().map(|reason| ("ended_early", reason)))
        .chain(consent.into_iter().flatten())
        .chain(log.blocks_third_party_cookies.then(|| ("third_party_cookies", "block".into())))
        .chain(log.refused_navigation.clone().map(|url| ("refused_navigation", url)))
        .chain((!log.popups.is_empty()).then(|| ("blocked_popups", serde_json::json!(log.popups).to_string())))
        .chain(replayed.into_iter().flatten().chain(gaps).chain(counts).map(|(name, count)| (name, count.to_string())));
    Description {
        version: FORMAT_VERSION.into(),
        url: log.url.clone(),
        date: log.ended_at / 1000.0,
        duration_ms: drawing.out.now(),
        notes: notes.map(|(name, value)| (name.to_owned(), value)).collect(),
    }
}
