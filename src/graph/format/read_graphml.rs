//! Reads our GraphML and Brave's, plain or compressed, as a stream.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use foldhash::HashMap;
use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};

use crate::graph::vocabulary::ValueType;
use crate::graph::{Data, Edge, EdgeType, Item, Key, NodeIndex, NodeType, PageGraph, Value};

const BUFFER_BYTES: usize = 1 << 16;
/// A PageGraph nests four deep.
const MAX_DEPTH: usize = 16;
/// After decompression. A page at the recorder's caps stays under half of this.
const MAX_BYTES: u64 = 8 << 30;
/// For one tag or run of text.
const MAX_PIECE_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("{0}")]
    Invalid(String),
}

fn invalid<T>(message: impl Into<String>) -> Result<T, ReadError> {
    Err(ReadError::Invalid(message.into()))
}

pub fn read_file(path: &Path) -> Result<PageGraph, ReadError> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    match file.fill_buf()? {
        [0x1f, 0x8b, ..] => read(BufReader::with_capacity(BUFFER_BYTES, flate2::bufread::MultiGzDecoder::new(file))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => read(BufReader::with_capacity(BUFFER_BYTES, zstd::Decoder::with_buffer(file)?)),
        _ => read(file),
    }
}

pub fn read(input: impl BufRead) -> Result<PageGraph, ReadError> {
    let mut reader = Reader::from_reader(input.take(0));
    let (mut parser, mut buffer) = (Parser::default(), Vec::new());
    loop {
        buffer.clear();
        reader.get_mut().set_limit(MAX_PIECE_BYTES);
        let event = reader.read_event_into(&mut buffer);
        let position = reader.buffer_position();
        if reader.get_ref().limit() == 0 || position > MAX_BYTES {
            return invalid("it passes the limit of 8 GB in all, or of 256 MB for one value");
        }
        match event.or_else(|error| invalid(format!("malformed XML, or cut short, at byte {position}: {error}")))? {
            Event::Start(tag) => {
                parser.open(&tag)?;
                parser.read_plain_data(reader.stream())?;
            }
            Event::End(tag) => {
                parser.close(tag.name().0)?;
                parser.read_plain_data(reader.stream())?;
            }
            Event::Empty(tag) => parser.open(&tag).and_then(|()| parser.close(tag.name().0))?,
            Event::Text(_) if parser.depth == 4 && matches!(parser.field, Field::Ignored) && parser.has_graph => {}
            Event::Text(text) => parser.text.push_str(&text.xml10_content()),
            Event::CData(text) => parser.text.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => match (name.resolve_char_ref(), resolve_predefined_entity(&name)) {
                (Ok(Some(character)), _) => parser.text.push(character),
                (_, Some(text)) => parser.text.push_str(text),
                _ => return invalid(format!("malformed XML at byte {position}: unknown entity")),
            },
            Event::DocType(_) => return invalid("not a PageGraph: it has a DOCTYPE"),
            Event::Eof => return parser.finish(),
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Default)]
enum Field {
    Type,
    Timestamp,
    Known(Key),
    #[default]
    Ignored,
}

#[derive(Default)]
struct Parser {
    page: PageGraph,
    fields: HashMap<Vec<u8>, Field>,
    nodes: HashMap<u64, NodeIndex>,
    /// Kept until the end, as an edge may come before its nodes.
    edges: Vec<(u64, u64, Edge)>,
    depth: usize,
    has_graph: bool,
    text: String,

    /// Of the node or edge being read.
    id: u64,
    ends: Option<(u64, u64)>,
    kind: String,
    timestamp: u64,
    data: Vec<(Key, Value)>,
    field: Field,
}

fn attribute<'a>(tag: &'a BytesStart, name: &str) -> Result<std::borrow::Cow<'a, str>, ReadError> {
    match tag.try_get_attribute(name) {
        Ok(Some(attribute)) => Ok(attribute.value),
        _ => invalid(format!("not a PageGraph: a <{}> has no {name}", tag.name().0)),
    }
}

/// The numbers of the ids in these attributes, which are read in one pass.
fn numbers_in<const N: usize>(tag: &BytesStart, names: [&str; N]) -> Result<[u64; N], ReadError> {
    let mut numbers = [None; N];
    for found in tag.attributes().with_checks(false).flatten() {
        let Some(place) = names.iter().position(|name| *name == found.key.0) else { continue };
        match found.value.strip_prefix(['n', 'e']).and_then(|digits| digits.parse().ok()) {
            None => return invalid(format!("not a PageGraph: {} is no id such as n17 or e20", found.value)),
            number => numbers[place] = number,
        }
    }
    match numbers.iter().position(Option::is_none) {
        Some(place) => invalid(format!("not a PageGraph: a <{}> has no {}", tag.name().0, names[place])),
        None => Ok(numbers.map(Option::unwrap_or_default)),
    }
}

/// The key, text and length of a leading `<data key="…">…</data>` that has nothing to unescape.
fn plain_data(bytes: &[u8]) -> Option<(&[u8], &str, usize)> {
    let rest = bytes.strip_prefix(b"<data key=\"")?;
    let (key, rest) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_alphanumeric())?);
    let rest = rest.strip_prefix(b"\">")?;
    let (text, rest) = rest.split_at(memchr::memchr3(b'<', b'&', b'\r', rest)?);
    let length = bytes.len() - rest.strip_prefix(b"</data>")?.len();
    Some((key, str::from_utf8(text).ok()?, length))
}

impl Parser {
    /// Nearly all of a file is such elements, and taking each as three XML events makes reading half again as slow.
    fn read_plain_data(&mut self, mut input: impl BufRead) -> Result<(), ReadError> {
        while self.depth == 3
            && let Some((key, text, length)) = input.fill_buf().ok().and_then(plain_data)
        {
            self.field = self.field_for(key)?;
            self.add_data(text)?;
            input.consume(length);
        }
        Ok(())
    }

    fn field_for(&self, key: &[u8]) -> Result<Field, ReadError> {
        let undeclared = || invalid(format!("{} uses a key that is not declared", self.name()));
        self.fields.get(key).map_or_else(undeclared, |&field| Ok(field))
    }

    fn open(&mut self, tag: &BytesStart) -> Result<(), ReadError> {
        self.depth += 1;
        self.text.clear();
        match (self.depth, tag.name().0) {
            (4, "data") => self.field = self.field_for(attribute(tag, "key")?.as_bytes())?,
            (3, name @ ("node" | "edge")) => {
                (self.id, self.ends) = match name {
                    "edge" => {
                        numbers_in(tag, ["id", "source", "target"]).map(|[id, from, to]| (id, Some((from, to))))?
                    }
                    _ => (numbers_in(tag, ["id"])?[0], None),
                };
                self.timestamp = 0;
                self.kind.clear();
            }
            (2, "key") => {
                let field = match &*attribute(tag, "attr.name")? {
                    "node type" | "edge type" => Field::Type,
                    "timestamp" => Field::Timestamp,
                    name => Key::from_name(name).map_or(Field::Ignored, Field::Known),
                };
                self.fields.insert(attribute(tag, "id")?.as_bytes().into(), field);
            }
            (2, "graph") => self.has_graph = true,
            (1, name) if name != "graphml" => return invalid(format!("not a PageGraph: its root is <{name}>")),
            (depth, _) if depth > MAX_DEPTH => {
                return invalid(format!("not a PageGraph: it nests over {MAX_DEPTH} deep"));
            }
            _ => {}
        }
        Ok(())
    }

    fn name(&self) -> String {
        if self.ends.is_some() { format!("edge e{}", self.id) } else { format!("node n{}", self.id) }
    }

    fn close(&mut self, name: &str) -> Result<(), ReadError> {
        let (description, text) = (&mut self.page.description, &self.text);
        match (self.depth, name) {
            (4, "data") => {
                let text = std::mem::take(&mut self.text);
                self.add_data(&text)?;
            }
            (3, "node" | "edge") => self.close_item()?,
            (3, "version") => description.version = text.clone(),
            (3, "url") => description.url = text.clone(),
            (3, "date") => description.date = text.parse().unwrap_or_default(),
            (4, "end") => description.duration_ms = text.parse().unwrap_or_default(),
            (3, _) => description.notes.extend(name.strip_prefix("webvac_").map(|note| (note.into(), text.clone()))),
            _ => {}
        }
        self.depth = self.depth.saturating_sub(1);
        Ok(())
    }

    fn add_data(&mut self, text: &str) -> Result<(), ReadError> {
        match self.field {
            Field::Type => text.clone_into(&mut self.kind),
            Field::Timestamp => self.timestamp = text.parse().unwrap_or_default(),
            Field::Known(key) => {
                let value = match key.value_type() {
                    ValueType::Text => Some(Value::from(text)),
                    ValueType::Int if text.is_empty() => return Ok(()),
                    ValueType::Int => text.parse().ok().map(Value::Int),
                    ValueType::Bool => text.parse().ok().map(Value::Bool),
                };
                let Some(value) = value else { return invalid(format!("{} has a bad `{}`", self.name(), key.name())) };
                self.data.retain(|(other, _)| *other != key);
                self.data.push((key, value));
            }
            Field::Ignored => {}
        }
        Ok(())
    }

    fn close_item(&mut self) -> Result<(), ReadError> {
        // Each item gets a list of just its size, and the next one this one's room.
        let (id, timestamp, data) = (self.id, self.timestamp, Data(Vec::from_iter(self.data.drain(..))));
        if let Some((source, target)) = self.ends {
            self.edges.push((
                source,
                target,
                Item { id, timestamp, kind: self.known_kind(EdgeType::from_name)?, data },
            ));
        } else {
            let node = Item { id, timestamp, kind: self.known_kind(NodeType::from_name)?, data };
            if self.nodes.insert(id, self.page.graph.add_node(node)).is_some() {
                return invalid(format!("{} appears twice", self.name()));
            }
        }
        Ok(())
    }

    fn known_kind<T>(&self, from_name: impl Fn(&str) -> Option<T>) -> Result<T, ReadError> {
        from_name(&self.kind)
            .map_or_else(|| invalid(format!("{} has the unknown type `{}`", self.name(), self.kind)), Ok)
    }

    fn finish(mut self) -> Result<PageGraph, ReadError> {
        if self.depth > 0 {
            return invalid("the file is cut short");
        }
        if !self.has_graph || self.page.description.version.is_empty() {
            return invalid("not a PageGraph: it lacks a <graph>, or a <desc> with a version");
        }
        self.edges.sort_unstable_by_key(|(_, _, edge)| edge.id);
        if let Some(pair) = self.edges.windows(2).find(|pair| pair[0].2.id == pair[1].2.id) {
            return invalid(format!("edge e{} appears twice", pair[0].2.id));
        }
        self.page.graph.reserve_exact_edges(self.edges.len());
        for (source, target, edge) in self.edges {
            let Some((&source, &target)) = self.nodes.get(&source).zip(self.nodes.get(&target)) else {
                return invalid(format!("edge e{} joins a node that does not exist", edge.id));
            };
            self.page.graph.add_edge(source, target, edge);
        }
        Ok(self.page)
    }
}
