//! Nodes and edges with their attributes, in a petgraph graph.

use ecow::EcoString;
use foldhash::HashMap;
use indexmap::IndexMap;
use petgraph::Direction;
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{EdgeType, Key, NodeType};
use crate::capture::Text;

#[derive(Clone, Debug, Default)]
pub struct PageGraph {
    pub description: Description,
    /// Edge indices are in id order, which is the order of events.
    pub graph: DiGraph<Node, Edge>,
}

/// The file's `<desc>`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Description {
    pub version: String,
    pub url: String,
    /// Unix seconds.
    pub date: f64,
    pub duration_ms: u64,
    /// Our additions, each named without its `webvac_` prefix.
    pub notes: IndexMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item<T> {
    /// Nodes and edges share one counter.
    pub id: u64,
    /// Milliseconds since the page was asked for.
    pub timestamp: u64,
    pub kind: T,
    pub data: Data,
}

pub type Node = Item<NodeType>;
pub type Edge = Item<EdgeType>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(EcoString),
    Int(i64),
    Bool(bool),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<EcoString> for Value {
    fn from(text: EcoString) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data(pub Vec<(Key, Value)>);

impl Data {
    pub fn with(mut self, key: Key, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    pub fn with_some(self, key: Key, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// Adds the key only if the flag is raised.
    pub fn with_flag(self, key: Key, flag: bool) -> Self {
        self.with_some(key, flag.then_some(true))
    }

    /// Adds a page's text. What XML cannot hold becomes U+FFFD, and the exact text goes under [`Key::Exact`].
    pub fn with_text(self, key: Key, text: &Text) -> Self {
        if text.exact_json().is_none() && fits_xml(text) {
            return self.with(key, text.shared());
        }
        let exact = text.to_json().replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff");
        let others = self.text(Key::Exact).and_then(|json| json.strip_suffix('}'));
        let all = format!("{}\"{}\":{exact}}}", others.map_or("{".into(), |others| format!("{others},")), key.name());
        self.with(key, &*for_xml(text)).with(Key::Exact, &*all)
    }

    pub fn set(&mut self, key: Key, value: impl Into<Value>) {
        match self.0.iter_mut().find(|(other, _)| *other == key) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((key, value.into())),
        }
    }

    pub fn remove(&mut self, key: Key) {
        self.0.retain(|(other, _)| *other != key);
    }

    pub fn get(&self, key: Key) -> Option<&Value> {
        self.0.iter().find(|(other, _)| *other == key).map(|(_, value)| value)
    }

    pub fn text(&self, key: Key) -> Option<&str> {
        match self.get(key)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The text with the characters that XML could not hold put back.
    pub fn exact_text(&self, key: Key) -> Option<Text> {
        let exact = self.text(Key::Exact).and_then(|json| serde_json::from_str::<IndexMap<String, Text>>(json).ok());
        exact.and_then(|mut exact| exact.swap_remove(key.name())).or_else(|| self.text(key).map(Text::from))
    }

    pub fn int(&self, key: Key) -> Option<i64> {
        match self.get(key)? {
            Value::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn flag(&self, key: Key) -> bool {
        self.get(key) == Some(&Value::Bool(true))
    }
}

impl<T> Item<T> {
    /// The text under a key, or "".
    pub fn text(&self, key: Key) -> &str {
        self.data.text(key).unwrap_or_default()
    }
}

fn is_xml_char(character: char) -> bool {
    !matches!(character, '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}')
}

pub(super) fn fits_xml(text: &str) -> bool {
    let is_control = |byte: u8| (byte < 0x20) & (byte != b'\n') & (byte != b'\t') & (byte != b'\r');
    // The two characters at the end of the first plane start with 0xef.
    !has_byte(text, |byte| is_control(byte) | (byte == 0xef))
        || !has_byte(text, is_control) && !text.contains('\u{fffe}') && !text.contains('\u{ffff}')
}

pub(super) fn has_byte(text: &str, is_wanted: impl Fn(u8) -> bool) -> bool {
    // Without an early exit, this pass compiles to vector instructions.
    text.bytes().fold(0, |found, byte| found | u8::from(is_wanted(byte))) != 0
}

pub(super) fn for_xml(text: &str) -> String {
    text.chars().map(|character| if is_xml_char(character) { character } else { char::REPLACEMENT_CHARACTER }).collect()
}

impl PageGraph {
    pub fn nodes_of(&self, kind: NodeType) -> impl DoubleEndedIterator<Item = NodeIndex> {
        self.graph.node_indices().filter(move |&node| self.graph[node].kind == kind)
    }

    /// Each edge in event order, with its source and target.
    pub fn edges(&self) -> impl DoubleEndedIterator<Item = (NodeIndex, &Edge, NodeIndex)> {
        self.graph.raw_edges().iter().map(|edge| (edge.source(), &edge.weight, edge.target()))
    }

    /// The edges of one type that end at a node, oldest first, each with its source.
    pub fn edges_into(&self, node: NodeIndex, kind: EdgeType) -> Vec<(EdgeIndex, NodeIndex)> {
        let edges = self.graph.edges_directed(node, Direction::Incoming).filter(|edge| edge.weight().kind == kind);
        let mut edges: Vec<_> = edges.map(|edge| (edge.id(), edge.source())).collect();
        edges.reverse();
        edges
    }

    /// The edges that ran a script, oldest first, each with its source.
    pub fn executions(&self, script: NodeIndex) -> Vec<(EdgeIndex, NodeIndex)> {
        let mut edges = self.edges_into(script, EdgeType::Execute);
        edges.extend(self.edges_into(script, EdgeType::ExecuteFromAttribute));
        edges.sort();
        edges
    }

    /// By `node id`, which is what `parent`, `before` and `frame id` hold.
    pub fn dom_nodes(&self) -> HashMap<i64, NodeIndex> {
        let nodes = self.graph.node_indices().filter(|&node| self.graph[node].kind.is_dom());
        nodes.filter_map(|node| Some((self.graph[node].data.int(Key::NodeId)?, node))).collect()
    }

    /// The root of the page's own document, as opposed to a frame's, a blank one or a parsed one.
    pub fn page_root(&self) -> Option<NodeIndex> {
        self.nodes_of(NodeType::DomRoot).rfind(|&root| {
            self.graph[root].data.flag(Key::IsAttached) && self.edges_into(root, EdgeType::CrossDom).is_empty()
        })
    }

    pub fn count(&self, note: &str) -> u64 {
        self.description.notes.get(note).and_then(|count| count.parse().ok()).unwrap_or_default()
    }

    /// `before consent`, or from the click on, `accepted` or `rejected`.
    pub fn phase_at(&self, timestamp: u64) -> &str {
        let answer = self.description.notes.get("consent").filter(|_| timestamp >= self.count("consent_ms"));
        answer.map_or("before consent", String::as_str)
    }

    pub fn is_partial(&self) -> bool {
        self.description.notes.get("partial").is_some_and(|flag| flag == "true")
    }
}
