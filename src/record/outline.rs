//! A page as a reader meets it: its nodes in one flat list, with shadow trees and slots composed,
//! and its text in one string. An element's text is then a slice, however deep it lies.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ego_tree::iter::Edge;
use ego_tree::{NodeId, NodeRef};
use encoding_rs::Encoding;
use scraper::node::Element;
use scraper::{Html, Node};
use url::Url;

use crate::capture::Snapshot;

const TABLE_ALLOWANCE: usize = 32 << 20;

pub struct Outline<'a> {
    entries: Vec<Entry<'a>>,
    /// White space is collapsed, and a line feed stands between blocks.
    pub text: String,
    /// Where in `text` the last `del` or the like ended.
    struck_out_until: Option<usize>,
    base: Url,
    encoding: &'static Encoding,
    /// How many bytes spans and padding may still add to the page's tables. A hostile page would add gigabytes.
    table_allowance: Cell<usize>,
}

struct Entry<'a> {
    node: NodeRef<'a, Node>,
    /// Empty for text.
    name: &'a str,
    parent: usize,
    /// The index after its last descendant.
    end: usize,
    text: Range<usize>,
}

/// A node in an [`Outline`].
#[derive(Clone, Copy)]
pub struct Part<'a> {
    outline: &'a Outline<'a>,
    pub index: usize,
}

pub fn is_block(name: &str) -> bool {
    matches!(
        name,
        "address"
            | "article"
            | "aside"
            | "blockquote"
            | "body"
            | "br"
            | "caption"
            | "center"
            | "dd"
            | "details"
            | "dialog"
            | "div"
            | "dl"
            | "dt"
            | "fieldset"
            | "figcaption"
            | "figure"
            | "footer"
            | "form"
            | "h1"
            | "h2"
            | "h3"
            | "h4"
            | "h5"
            | "h6"
            | "header"
            | "hgroup"
            | "hr"
            | "legend"
            | "li"
            | "main"
            | "menu"
            | "nav"
            | "ol"
            | "option"
            | "p"
            | "pre"
            | "search"
            | "section"
            | "summary"
            | "table"
            | "td"
            | "th"
            | "tr"
            | "ul"
    )
}

/// Their text is not shown as text.
fn is_mute(name: &str) -> bool {
    matches!(
        name,
        "script"
            | "style"
            | "template"
            | "noscript"
            | "title"
            | "desc"
            | "iframe"
            | "noframes"
            | "noembed"
            | "video"
            | "audio"
            | "rp"
    )
}

fn shadow_root(host: NodeRef<Node>) -> Option<NodeRef<Node>> {
    let is_root = |element: &Element| element.name() == "template" && element.attr("shadowrootmode").is_some();
    host.first_child().filter(|child| child.value().as_element().is_some_and(is_root))?.first_child()
}

/// The browser names a honeypot by its `href` and its turn, counting the document first and then each shadow tree.
fn find_honeypots(html: &Html, honeypots: &[(String, usize)]) -> HashSet<NodeId> {
    let wanted: HashSet<_> = honeypots.iter().map(|(href, nth)| (href.as_str(), *nth)).collect();
    let (mut found, mut seen) = (HashSet::new(), HashMap::new());
    let mut trees = if wanted.is_empty() { Vec::new() } else { vec![html.tree.root()] };
    while let Some(tree) = trees.pop() {
        let (mut fragments, mut shadows) = (0, Vec::new());
        for step in tree.children().flat_map(|child| child.traverse()) {
            match step {
                Edge::Open(node) if node.value().is_fragment() => fragments += 1,
                Edge::Close(node) if node.value().is_fragment() => fragments -= 1,
                Edge::Open(node) if fragments == 0 => {
                    shadows.extend(shadow_root(node));
                    let link = node.value().as_element().filter(|element| element.name() == "a");
                    if let Some(href) = link.and_then(|link| link.attr("href")) {
                        let nth = *seen.entry(href).and_modify(|nth| *nth += 1).or_insert(0);
                        found.extend(wanted.contains(&(href, nth)).then(|| node.id()));
                    }
                }
                _ => {}
            }
        }
        trees.extend(shadows.into_iter().rev());
    }
    found
}

enum Step<'a> {
    /// A node, its parent's index, and the host of the shadow tree that it is in, as an index into `hosts`.
    Enter(NodeRef<'a, Node>, usize, Option<usize>),
    Leave(usize),
}

impl<'a> Outline<'a> {
    pub fn new(html: &'a Html, url: &Url, snapshot: &Snapshot) -> Self {
        let honeypots = find_honeypots(html, &snapshot.honeypots);
        let mut outline = Self {
            entries: Vec::with_capacity(html.tree.nodes().len()),
            text: String::new(),
            struck_out_until: None,
            base: url.clone(),
            encoding: Encoding::for_label(snapshot.charset.as_bytes()).unwrap_or(encoding_rs::UTF_8),
            table_allowance: Cell::new(TABLE_ALLOWANCE),
        };
        let mut hosts: Vec<(NodeRef<Node>, Option<usize>)> = Vec::new();
        let mut filled = HashSet::new();
        let mut steps = vec![Step::Enter(*html.root_element(), 0, None)];
        while let Some(step) = steps.pop() {
            let (node, parent, scope) = match step {
                Step::Enter(node, parent, scope) => (node, parent, scope),
                Step::Leave(index) => {
                    outline.leave(index);
                    continue;
                }
            };
            let index = outline.entries.len();
            match node.value() {
                Node::Text(text) if !is_mute(outline.entries[parent].name) => outline.add_text(node, parent, text),
                Node::Element(element) if honeypots.is_empty() || !honeypots.contains(&node.id()) => {
                    outline.enter(node, parent, element.name());
                    steps.push(Step::Leave(index));
                    let before = steps.len();
                    if let Some(root) = shadow_root(node) {
                        hosts.push((node, scope));
                        steps.extend(
                            root.children().rev().map(|child| Step::Enter(child, index, Some(hosts.len() - 1))),
                        );
                        continue;
                    }
                    // Of slots with one name, only the first is filled.
                    let is_open_slot = |scope: &usize| {
                        element.name() == "slot" && filled.insert((*scope, element.attr("name").unwrap_or_default()))
                    };
                    if let Some((host, outer)) = scope.filter(is_open_slot).map(|scope| hosts[scope]) {
                        let slot_of = |child: &NodeRef<'a, Node>| {
                            child.value().as_element().and_then(|child| child.attr("slot")).unwrap_or_default()
                        };
                        let assigned = host.children().rev().filter(|child| {
                            Some(*child) != host.first_child()
                                && slot_of(child) == element.attr("name").unwrap_or_default()
                        });
                        steps.extend(assigned.map(|child| Step::Enter(child, index, outer)));
                    }
                    if steps.len() == before {
                        steps.extend(node.children().rev().map(|child| Step::Enter(child, index, scope)));
                    }
                }
                _ => {}
            }
        }
        let base = outline.root().named("base").find_map(|base| url.join(base.attr("href")?).ok());
        outline.base = base.unwrap_or(outline.base);
        outline
    }

    fn separate(&mut self, name: &str) {
        if is_block(name) {
            self.text.push('\n');
        } else if matches!(name, "button" | "input" | "select" | "textarea") {
            self.text.push(' ');
        }
    }

    fn enter(&mut self, node: NodeRef<'a, Node>, parent: usize, name: &'a str) {
        self.separate(name);
        self.entries.push(Entry { node, name, parent, end: 0, text: self.text.len()..0 });
    }

    fn leave(&mut self, index: usize) {
        (self.entries[index].end, self.entries[index].text.end) = (self.entries.len(), self.text.len());
        if matches!(self.entries[index].name, "del" | "s" | "strike") && !self.text.ends_with([' ', '\n']) {
            self.struck_out_until = Some(self.text.len());
        }
        self.separate(self.entries[index].name);
    }

    fn add_text(&mut self, node: NodeRef<'a, Node>, parent: usize, text: &str) {
        let start = self.text.len();
        // Only their looks keep apart the numbers in `10<sup>2</sup>` and `<del>40</del>25`.
        let is_digit = |character: char| character.is_ascii_digit();
        if self.entries[parent].name == "sup" && self.text.ends_with(is_digit) && text.starts_with(is_digit) {
            self.text.push('^');
        } else if self.struck_out_until == Some(start) && text.contains(is_digit) && !text.starts_with([' ', '.', ','])
        {
            self.text.push(' ');
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 && !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
            self.text.push_str(word);
        }
        self.entries.push(Entry { node, name: "", parent, end: self.entries.len() + 1, text: start..self.text.len() });
    }

    pub fn root(&'a self) -> Part<'a> {
        Part { outline: self, index: 0 }
    }
}

pub fn collapse(text: &str) -> String {
    let mut collapsed = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !collapsed.is_empty() {
            collapsed.push(' ');
        }
        collapsed.push_str(word);
    }
    collapsed
}

impl<'a> Part<'a> {
    fn entry(self) -> &'a Entry<'a> {
        &self.outline.entries[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub fn node(self) -> NodeRef<'a, Node> {
        self.entry().node
    }

    pub fn name(self) -> &'a str {
        self.entry().name
    }

    pub fn attr(self, name: &str) -> Option<&'a str> {
        self.node().value().as_element()?.attrs().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    pub fn attr_text(self, name: &str) -> String {
        collapse(self.attr(name).unwrap_or_default())
    }

    /// An attribute whose value is a keyword, in lower case.
    pub fn keyword(self, name: &str) -> Option<String> {
        self.attr(name).map(|value| value.trim().to_ascii_lowercase()).filter(|value| !value.is_empty())
    }

    pub fn resolve(self, reference: &str) -> Option<Url> {
        let Outline { base, encoding, .. } = self.outline;
        Url::options()
            .base_url(Some(base))
            .encoding_override(Some(&|query| encoding.encode(query).0))
            .parse(reference)
            .ok()
    }

    pub fn url(self, name: &str) -> Option<Url> {
        self.resolve(self.attr(name).filter(|value| !value.trim().is_empty())?)
    }

    /// With a line feed between blocks, and perhaps white space at its ends.
    pub fn span(self) -> &'a str {
        &self.outline.text[self.entry().text.clone()]
    }

    pub fn text(self) -> String {
        let span = self.span().trim();
        if span.contains('\n') || span.contains("  ") { collapse(span) } else { span.into() }
    }

    /// Without what its markup hides inside it, such as a cell's sort key.
    pub fn shown_text(self) -> String {
        if self.subtree().skip(1).any(Self::is_hidden) { self.text_without(Self::is_hidden) } else { self.text() }
    }

    /// Its text, without that of the descendants which `skip` picks.
    pub fn text_without(self, skip: impl Fn(Self) -> bool) -> String {
        let (mut kept, mut from, mut index) = (String::new(), self.entry().text.start, self.index + 1);
        while index < self.entry().end {
            let entry = self.at(index).entry();
            if skip(self.at(index)) {
                kept.push_str(&self.outline.text[from..entry.text.start]);
                (from, index) = (entry.text.end, entry.end);
            } else {
                index += 1;
            }
        }
        collapse(&(kept + &self.outline.text[from..self.entry().text.end]))
    }

    /// With its white space as written, for code.
    pub fn verbatim(self) -> String {
        let mut text = String::new();
        for part in self.subtree() {
            match part.name() {
                "br" => text.push('\n'),
                "div" | "p" | "li" | "tr" if !text.is_empty() && !text.ends_with('\n') => text.push('\n'),
                _ => text.push_str(part.node().value().as_text().map_or("", |text| text)),
            }
        }
        text
    }

    /// The content of an element such as `script` or `title`, which is no part of the page's text.
    pub fn source(self) -> &'a str {
        self.node().first_child().and_then(|child| child.value().as_text()).map_or("", |text| text)
    }

    /// Says whether the page's tables may grow by this much more.
    pub fn may_grow(self, bytes: usize) -> bool {
        let allowance = &self.outline.table_allowance;
        allowance.get().checked_sub(bytes).map(|left| allowance.set(left)).is_some()
    }

    pub fn is_hidden(self) -> bool {
        let style = self.attr("style").map(|style| style.to_ascii_lowercase().replace(' ', ""));
        self.attr("hidden").is_some()
            || self.name() == "dialog" && self.attr("open").is_none()
            || style.is_some_and(|style| style.contains("display:none") || style.contains("visibility:hidden"))
    }

    pub fn contains(self, other: Self) -> bool {
        (self.index..self.entry().end).contains(&other.index)
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |part| (part.index > 0).then(|| part.at(part.entry().parent))).skip(1)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let within = move |index| (index < self.entry().end).then(|| self.at(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.entry().end))
    }

    /// Itself and all under it, in order.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().end).map(move |index| self.at(index))
    }

    pub fn named(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.subtree().filter(move |part| part.name() == name)
    }
}
