//! Finds the text that advertisers' scripts put into a page.

use foldhash::HashSet;

use super::joined::{Analysis, Link, Script};
use crate::graph::{EdgeType, Key, NodeType};
use crate::text::collapse;

/// Longer texts are code, and more of them would take too long to compare.
const MOST_BYTES: usize = 2000;
const MOST_TEXTS: usize = 2000;

/// Each with its white space collapsed. What anyone else wrote too is left out, as some such scripts rewrite the
/// page's own paragraphs to put links in them.
pub fn advert_texts(analysis: &Analysis) -> Vec<String> {
    let page = analysis.page;
    let is_advertiser =
        |script: &Script| analysis.is_outsider(&script.host) && analysis.ownership(&script.host).category == Some("ad");
    let advertisers = analysis.scripts.iter().filter(|(_, script)| is_advertiser(script));
    let advertisers: HashSet<_> = advertisers.map(|(node, _)| Link::Script(*node)).collect();
    if advertisers.is_empty() {
        return Vec::new();
    }
    let creations = page.edges().filter(|(_, edge, _)| edge.kind == EdgeType::CreateNode);
    let (mut adverts, mut others) = (Vec::new(), Vec::new());
    for (source, edge, node) in creations.filter(|(.., node)| page.graph[*node].kind == NodeType::TextNode) {
        let is_advert =
            page.graph[source].kind == NodeType::Script && advertisers.contains(&analysis.actor(source, edge).author());
        if is_advert { &mut adverts } else { &mut others }.push(page.graph[node].text(Key::Text));
    }
    let mut adverts: Vec<_> = adverts
        .into_iter()
        .map(collapse)
        .filter(|text| (1..=MOST_BYTES).contains(&text.len()))
        .take(MOST_TEXTS)
        .collect();
    if !adverts.is_empty() {
        let others = others.into_iter().map(collapse).collect::<Vec<_>>().join("\n");
        adverts.retain(|text| !others.contains(text.as_str()));
    }
    adverts
}
