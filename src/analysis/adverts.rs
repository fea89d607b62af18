//! Finds the text that advertisers' scripts put into a page.

use foldhash::HashMap;

use super::Analysis;
use crate::graph::{EdgeType, Key, NodeType, PageGraph};
use crate::text::collapse;

/// Longer texts are code, and more of them would take too long to compare.
const MOST_BYTES: usize = 2000;
const MOST_TEXTS: usize = 2000;

/// Each with its white space collapsed. What anyone else wrote too is left out, as some such scripts rewrite the
/// page's own paragraphs to put links in them.
pub fn advert_texts(page: &PageGraph) -> Vec<String> {
    let creations = page.edges().filter(|(_, edge, _)| edge.kind == EdgeType::CreateNode);
    let texts = creations.filter(|(.., node)| page.graph[*node].kind == NodeType::TextNode);
    let (analysis, mut is_advertiser) = (std::cell::LazyCell::new(|| Analysis::new(page)), HashMap::default());
    let (mut adverts, mut others) = (Vec::new(), Vec::new());
    for (source, edge, node) in texts {
        let is_advert = page.graph[source].kind == NodeType::Script && {
            let author = analysis.actor(source, edge).author();
            *is_advertiser.entry(author).or_insert_with(|| {
                let host = analysis.host_of(author);
                analysis.is_outsider(&host) && analysis.ownership(&host).category == Some("ad")
            })
        };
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
