//! Finds in a page's HTML the elements that the browser said something about.

use std::collections::{HashMap, HashSet};

use ego_tree::iter::Edge;
use ego_tree::{NodeId, NodeRef};
use scraper::node::Element;
use scraper::{Html, Node};

use crate::capture::{Looks, Styled};

pub fn shadow_root(host: NodeRef<Node>) -> Option<NodeRef<Node>> {
    let is_root = |element: &Element| element.name() == "template" && element.attr("shadowrootmode").is_some();
    host.first_child().filter(|child| child.value().as_element().is_some_and(is_root))?.first_child()
}

/// The elements under a root, without those in templates and shadow trees.
fn own_elements(root: NodeRef<'_, Node>) -> impl Iterator<Item = (NodeRef<'_, Node>, &Element)> {
    let mut fragments = 0;
    root.children().flat_map(|child| child.traverse()).filter_map(move |step| {
        match step {
            Edge::Open(node) if node.value().is_fragment() => fragments += 1,
            Edge::Close(node) if node.value().is_fragment() => fragments -= 1,
            Edge::Open(node) if fragments == 0 => return Some((node, node.value().as_element()?)),
            _ => {}
        }
        None
    })
}

/// The browser names a honeypot by its `href` and its turn, counting the document first and then each shadow tree.
pub fn find_honeypots(html: &Html, honeypots: &[(String, usize)]) -> HashSet<NodeId> {
    let wanted: HashSet<_> = honeypots.iter().map(|(href, nth)| (href.as_str(), *nth)).collect();
    let (mut found, mut seen) = (HashSet::new(), HashMap::new());
    let mut trees = if wanted.is_empty() { Vec::new() } else { vec![html.tree.root()] };
    while let Some(tree) = trees.pop() {
        let mut shadows = Vec::new();
        for (node, element) in own_elements(tree) {
            shadows.extend(shadow_root(node));
            if let Some(href) = element.attr("href").filter(|_| element.name() == "a") {
                let nth = *seen.entry(href).and_modify(|nth| *nth += 1).or_insert(0);
                found.extend(wanted.contains(&(href, nth)).then(|| node.id()));
            }
        }
        trees.extend(shadows.into_iter().rev());
    }
    found
}

pub fn find_looks(html: &Html, styled: &[Styled]) -> foldhash::HashMap<NodeId, Looks> {
    let wanted: foldhash::HashMap<_, _> =
        styled.iter().map(|one| ((&*one.tag, &*one.class, one.nth), one.looks)).collect();
    let mut seen: foldhash::HashMap<_, _> = styled.iter().map(|one| ((&*one.tag, &*one.class), 0)).collect();
    let mut found = foldhash::HashMap::default();
    for (node, element) in own_elements(html.tree.root()).take_while(|_| !styled.is_empty()) {
        let class = element.attrs().find(|(name, _)| *name == "class").map_or("", |(_, class)| class);
        if let Some(nth) = seen.get_mut(&(element.name(), class)) {
            found.extend(wanted.get(&(element.name(), class, *nth)).map(|looks| (node.id(), *looks)));
            *nth += 1;
        }
    }
    found
}
