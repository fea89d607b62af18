//! Writes a graph as GraphML.

use std::io::{self, BufWriter, Write};

use quick_xml::escape::partial_escape;
use serde::{Deserialize, Serialize};

use crate::graph::model::{fits_xml, for_xml, has_byte};
use crate::graph::vocabulary::ValueType;
use crate::graph::{Data, Description, Item, Key, PageGraph, Value};

const BUFFER_BYTES: usize = 1 << 17;
const ABOUT: &str = "https://github.com/brave/brave-browser/wiki/PageGraph";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }
}

pub fn write_compressed(graph: &PageGraph, compression: Option<Compression>, out: impl Write) -> io::Result<()> {
    match compression {
        None => write(graph, out),
        Some(Compression::Gzip) => {
            let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::new(3));
            write(graph, &mut encoder)?;
            encoder.finish().map(drop)
        }
        Some(Compression::Zstd) => {
            let mut encoder = zstd::Encoder::new(out, 3)?;
            write(graph, &mut encoder)?;
            encoder.finish().map(drop)
        }
    }
}

/// Nodes and edges declare their keys apart. A key's id is this letter, `d`, and its place in [`Key::ALL`].
#[derive(Clone, Copy)]
struct Scope {
    element: &'static str,
    letter: &'static str,
}

const NODE: Scope = Scope { element: "node", letter: "n" };
const EDGE: Scope = Scope { element: "edge", letter: "e" };

pub fn write(page: &PageGraph, out: impl Write) -> io::Result<()> {
    let out = &mut BufWriter::with_capacity(BUFFER_BYTES, out);
    let graph = &page.graph;
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    write!(out, r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#)?;
    write_description(&page.description, out)?;
    declare_keys(NODE, graph.node_weights().map(|node| &node.data), out)?;
    declare_keys(EDGE, graph.edge_weights().map(|edge| &edge.data), out)?;
    writeln!(out, r#"<graph id="G" edgedefault="directed">"#)?;

    // Edges lead all over the graph, and its ids alone are few enough to stay in the processor's cache.
    let ids = Vec::from_iter(graph.node_weights().map(|node| node.id));
    let (mut nodes, line) = (graph.node_weights().peekable(), &mut String::new());
    for (source, edge, target) in page.edges() {
        while let Some(node) = nodes.next_if(|node| node.id < edge.id) {
            write_item(NODE, node, node.kind.name(), None, line, out)?;
        }
        write_item(EDGE, edge, edge.kind.name(), Some((ids[source.index()], ids[target.index()])), line, out)?;
    }
    for node in nodes {
        write_item(NODE, node, node.kind.name(), None, line, out)?;
    }
    writeln!(out, "</graph></graphml>")?;
    out.flush()
}

/// On one line, as pagegraph-query reads it with a regular expression.
fn write_description(description: &Description, out: &mut impl Write) -> io::Result<()> {
    let Description { version, url, date, duration_ms, notes } = description;
    let one_line = |text: &str| partial_escape(for_xml(text).replace(['\n', '\r'], " ")).into_owned();
    write!(
        out,
        "<desc><version>{version}</version><about>{ABOUT}</about><is_root>true</is_root><frame_id>0</frame_id>"
    )?;
    write!(
        out,
        "<url>{}</url><date>{date:.6}</date><time><start>0</start><end>{duration_ms}</end></time>",
        one_line(url)
    )?;
    for (name, value) in notes {
        write!(out, "<webvac_{name}>{}</webvac_{name}>", one_line(value))?;
    }
    writeln!(out, "</desc>")
}

fn declare_keys<'a>(scope: Scope, items: impl Iterator<Item = &'a Data>, out: &mut impl Write) -> io::Result<()> {
    let Scope { element, letter } = scope;
    let mut declare = |id: &str, name: &str, kind: &str| {
        writeln!(out, r#"<key id="{letter}{id}" for="{element}" attr.name="{name}" attr.type="{kind}"/>"#)
    };
    declare("k", &format!("{element} type"), "string")?;
    declare("i", "id", "string")?;
    declare("t", "timestamp", "string")?;
    let used = items.flat_map(|data| &data.0).fold(0u128, |used, (key, _)| used | 1 << *key as u8);
    for key in Key::ALL.iter().filter(|key| used & 1 << **key as u8 != 0) {
        let kind = match key.value_type() {
            ValueType::Text => "string",
            ValueType::Int => "int",
            ValueType::Bool => "boolean",
        };
        declare(&format!("d{}", *key as u8), key.name(), kind)?;
    }
    Ok(())
}

/// A large graph has millions of these pieces. Adding one of known length to a string costs no call, as writing it would.
macro_rules! put {
    ($line:expr, $($piece:expr),+) => {{
        $($line.push_str($piece);)+
    }};
}

/// `line` is room to work in.
#[inline(always)]
fn write_item<T>(
    scope: Scope,
    item: &Item<T>,
    kind: &str,
    ends: Option<(u64, u64)>,
    line: &mut String,
    out: &mut impl Write,
) -> io::Result<()> {
    let Scope { element, letter } = scope;
    let [mut id, mut first, mut second] = [itoa::Buffer::new(); 3];
    let id = id.format(item.id);
    line.clear();
    put!(line, "<", element, " id=\"", letter, id);
    if let Some((source, target)) = ends {
        put!(line, "\" source=\"n", first.format(source), "\" target=\"n", second.format(target));
    }
    put!(line, "\"><data key=\"", letter, "k\">", kind, "</data><data key=\"", letter, "i\">", id);
    put!(line, "</data><data key=\"", letter, "t\">", first.format(item.timestamp), "</data>");
    for (key, value) in &item.data.0 {
        put!(line, "<data key=\"", letter, "d", first.format(*key as u8), "\">");
        match value {
            Value::Text(text) if text.len() < BUFFER_BYTES && !has_byte(text, may_need_escape) => put!(line, text),
            Value::Text(text) => {
                out.write_all(line.as_bytes())?;
                line.clear();
                if fits_xml(text) { write_text(text, out)? } else { write_text(&for_xml(text), out)? }
            }
            Value::Int(number) => put!(line, first.format(*number)),
            Value::Bool(flag) => put!(line, if *flag { "true" } else { "false" }),
        }
        put!(line, "</data>");
    }
    put!(line, "</", element, ">\n");
    out.write_all(line.as_bytes())
}

fn may_need_escape(byte: u8) -> bool {
    (byte < b' ') & (byte != b'\n') | (byte == b'<') | (byte == b'>') | (byte == b'&') | (byte == 0xef)
}

/// A reader turns a bare carriage return into a line feed, which would change a script's hash.
fn write_text(text: &str, out: &mut impl Write) -> io::Result<()> {
    let (bytes, mut from) = (text.as_bytes(), 0);
    let mut returns = memchr::memchr_iter(b'\r', bytes).peekable();
    let mut markup = memchr::memchr3_iter(b'<', b'>', b'&', bytes).peekable();
    while let Some(at) = returns.next_if(|at| markup.peek().is_none_or(|other| at < other)).or_else(|| markup.next()) {
        let escape = match bytes[at] {
            b'<' => "&lt;",
            b'>' => "&gt;",
            b'&' => "&amp;",
            _ => "&#13;",
        };
        out.write_all(&bytes[from..at])?;
        out.write_all(escape.as_bytes())?;
        from = at + 1;
    }
    out.write_all(&bytes[from..])
}
