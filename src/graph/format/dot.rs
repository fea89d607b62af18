//! A graph as Graphviz DOT.

use std::io::{self, Write};

use crate::graph::{Item, Key, PageGraph};
use crate::text::{printable, shortened};

pub fn write_dot(page: &PageGraph, out: &mut impl Write) -> io::Result<()> {
    fn label<T>(kind: &str, item: &Item<T>, keys: &[Key]) -> String {
        let detail = keys.iter().map(|key| item.text(*key).trim()).find(|text| !text.is_empty());
        let escaped =
            |text| printable(&shortened(text, 60)).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        detail.map_or(kind.into(), |text| format!("{kind}\\n{}", escaped(text)))
    }
    writeln!(out, "digraph PageGraph {{\n  node [shape=box];")?;
    for node in page.graph.node_weights() {
        writeln!(
            out,
            "  n{} [label=\"{}\"];",
            node.id,
            label(node.kind.name(), node, &[Key::Url, Key::TagName, Key::Method, Key::Text, Key::Source])
        )?;
    }
    for (source, edge, target) in page.edges() {
        writeln!(
            out,
            "  n{} -> n{} [label=\"{}\"];",
            page.graph[source].id,
            page.graph[target].id,
            label(edge.kind.name(), edge, &[Key::Key])
        )?;
    }
    writeln!(out, "}}")
}
