//! A graph as JSON.

use std::io::{self, Write};

use serde_json::{Map, json};

use crate::graph::{Item, PageGraph, Value};

fn to_json<T>(item: &Item<T>, mut object: serde_json::Value) -> serde_json::Value {
    object["timestamp"] = item.timestamp.into();
    for (key, value) in &item.data.0 {
        object[key.name()] = match value {
            Value::Text(text) => (**text).into(),
            Value::Int(number) => (*number).into(),
            Value::Bool(flag) => (*flag).into(),
        };
    }
    object
}

/// An edge's `source` is a node's id, while a script node's is its code, as in GraphML.
pub fn write_json(page: &PageGraph, out: &mut impl Write) -> io::Result<()> {
    let about = &page.description;
    let notes: Map<_, _> = about.notes.iter().map(|(name, note)| (name.clone(), (&**note).into())).collect();
    let description = json!({ "version": about.version, "url": about.url, "date": about.date, "duration_ms": about.duration_ms, "webvac": notes });
    write!(out, "{{\"description\":{description},\"nodes\":[")?;
    for (index, node) in page.graph.node_weights().enumerate() {
        write!(
            out,
            "{}\n{}",
            if index > 0 { "," } else { "" },
            to_json(node, json!({ "id": format!("n{}", node.id), "type": node.kind.name() }))
        )?;
    }
    write!(out, "],\"edges\":[")?;
    for (index, (source, edge, target)) in page.edges().enumerate() {
        let [source, target] = [source, target].map(|end| format!("n{}", page.graph[end].id));
        let object =
            json!({ "id": format!("e{}", edge.id), "type": edge.kind.name(), "source": source, "target": target });
        write!(out, "{}\n{}", if index > 0 { "," } else { "" }, to_json(edge, object))?;
    }
    writeln!(out, "]}}")
}
