//! A page as a reader meets it: its nodes in one flat list, with shadow trees and slots composed,
//! and its text in one string. An element's text is then a slice, however deep it lies.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use ego_tree::{NodeId, NodeRef};
use encoding_rs::Encoding;
use html5ever::LocalName;
use scraper::node::Element;
use scraper::{Html, Node};
use url::Url;

use super::rendering::{find_honeypots, find_looks, shadow_root};
use crate::capture::{Looks, Snapshot};
use crate::text::{collapse, push_collapsed};

const TABLE_ALLOWANCE: usize = 32 << 20;

pub struct Outline<'a> {
    html: &'a Html,
    entries: Vec<Entry<'a>>,
    /// Names and values. The parser's own forms of them take several steps to read, and most are read many times.
    attributes: Vec<(&'a str, &'a str)>,
    /// Each name of a tag or attribute, where the page first has it. Comparing names then reads little memory.
    names: foldhash::HashMap<&'a LocalName, &'a str>,
    /// White space is collapsed, and a line feed stands between blocks.
    pub text: String,
    /// Where in `text` the last `del` or the like ended.
    struck_out_until: Option<usize>,
    base: Url,
    encoding: &'static Encoding,
    /// How many bytes spans and padding may still add to the page's tables. A hostile page would add gigabytes.
    table_allowance: Cell<usize>,
}

/// A page is read in a score of passes, which go faster the less memory they cross.
struct Entry<'a> {
    node: NodeId,
    /// Empty for text.
    name: &'a str,
    /// Into [`Outline::attributes`].
    attributes: Extent,
    parent: u32,
    end: u32,
    text: Extent,
    is_hidden: bool,
    looks: Option<Looks>,
}

/// A range in half the room. No page comes near 4 GB.
#[derive(Clone, Copy, Default)]
struct Extent(u32, u32);

impl Extent {
    fn of(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }

    fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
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

fn hides_itself(tag: &str, attributes: &[(&str, &str)]) -> bool {
    let hides = |style: &str| {
        let style = style.to_ascii_lowercase().replace(' ', "");
        // What is animated into view waits like this until it is scrolled to.
        style.contains("display:none") || style.contains("visibility:hidden") && !style.contains("animation")
    };
    attributes.iter().any(|&(name, value)| name == "hidden" || name == "style" && hides(value))
        || tag == "dialog" && attributes.iter().all(|(name, _)| *name != "open")
}

enum Step<'a> {
    /// A node, its parent's index, and the host of the shadow tree that it is in, as an index into `hosts`.
    Enter(NodeRef<'a, Node>, usize, Option<usize>),
    Leave(usize),
}

impl<'a> Outline<'a> {
    pub fn new(html: &'a Html, url: &Url, snapshot: &Snapshot) -> Self {
        let honeypots = find_honeypots(html, &snapshot.honeypots);
        let looks = find_looks(html, &snapshot.styled);
        let mut outline = Self {
            html,
            entries: Vec::with_capacity(html.tree.nodes().len()),
            attributes: Vec::with_capacity(html.tree.nodes().len()),
            names: Default::default(),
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
                    outline.enter(node, parent, element, looks.get(&node.id()).copied());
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

    fn enter(&mut self, node: NodeRef<'a, Node>, parent: usize, element: &'a Element, looks: Option<Looks>) {
        let mut shared = |name: &'a LocalName| *self.names.entry(name).or_insert(name);
        let (name, first) = (shared(&element.name.local), self.attributes.len());
        self.attributes.extend(element.attrs.iter().map(|(name, value)| (shared(&name.local), &**value)));
        self.separate(name);
        let (attributes, is_hidden) = (first..self.attributes.len(), hides_itself(name, &self.attributes[first..]));
        let (attributes, text) = (Extent::of(attributes), Extent::of(self.text.len()..0));
        self.entries.push(Entry {
            node: node.id(),
            name,
            attributes,
            parent: parent as u32,
            end: 0,
            text,
            is_hidden,
            looks,
        });
    }

    fn leave(&mut self, index: usize) {
        (self.entries[index].end, self.entries[index].text.1) = (self.entries.len() as u32, self.text.len() as u32);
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
        push_collapsed(&mut self.text, text);
        self.entries.push(Entry {
            node: node.id(),
            name: "",
            attributes: Extent::default(),
            parent: parent as u32,
            end: self.entries.len() as u32 + 1,
            text: Extent::of(start..self.text.len()),
            is_hidden: false,
            looks: None,
        });
    }

    pub fn root(&'a self) -> Part<'a> {
        Part { outline: self, index: 0 }
    }
}

impl<'a> Part<'a> {
    fn entry(self) -> &'a Entry<'a> {
        &self.outline.entries[self.index]
    }

    /// The index after its last descendant.
    fn end(self) -> usize {
        self.entry().end as usize
    }

    fn text_range(self) -> Range<usize> {
        self.entry().text.range()
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub fn node(self) -> NodeRef<'a, Node> {
        self.outline.html.tree.get(self.entry().node).expect("it is of this tree")
    }

    pub fn name(self) -> &'a str {
        self.entry().name
    }

    #[inline]
    pub fn attr(self, name: &str) -> Option<&'a str> {
        self.attrs().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    pub fn attrs(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.outline.attributes[self.entry().attributes.range()].iter().copied()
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

    #[inline]
    pub fn url(self, name: &str) -> Option<Url> {
        self.resolve(self.attr(name).filter(|value| !value.trim().is_empty())?)
    }

    /// With a line feed between blocks, and perhaps white space at its ends.
    pub fn span(self) -> &'a str {
        &self.outline.text[self.text_range()]
    }

    /// The text from the start of an earlier part to the end of this one.
    pub fn span_from(self, earlier: usize) -> &'a str {
        &self.outline.text[self.at(earlier).text_range().start..self.text_range().end]
    }

    /// The characters before and after its text.
    pub fn neighbouring_text(self) -> (Option<char>, Option<char>) {
        let (text, Range { start, end }) = (&self.outline.text, self.text_range());
        (text[..start].chars().next_back(), text[end..].chars().next())
    }

    pub fn text(self) -> String {
        collapse(self.span())
    }

    /// Without what its markup hides inside it, such as a cell's sort key.
    pub fn shown_text(self) -> String {
        if self.subtree().skip(1).any(Self::is_hidden) { self.text_without(Self::is_hidden) } else { self.text() }
    }

    /// Its text, without that of the descendants which `skip` picks.
    pub fn text_without(self, skip: impl Fn(Self) -> bool) -> String {
        collapse(&self.span_without(skip))
    }

    pub fn span_without(self, skip: impl Fn(Self) -> bool) -> String {
        let (mut kept, mut from, mut index) = (String::new(), self.text_range().start, self.index + 1);
        while index < self.end() {
            let inner = self.at(index);
            if skip(inner) {
                kept.push_str(&self.outline.text[from..inner.text_range().start]);
                (from, index) = (inner.text_range().end, inner.end());
            } else {
                index += 1;
            }
        }
        kept + &self.outline.text[from..self.text_range().end]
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

    /// By its markup.
    pub fn is_hidden(self) -> bool {
        self.entry().is_hidden
    }

    pub fn looks(self) -> Option<Looks> {
        self.entry().looks
    }

    /// Whether its text is not there to be read.
    pub fn is_unread(self) -> bool {
        // Some pages hide all of themselves until a script has run.
        let is_the_page = || {
            let is_most = self.span().len() > 1000 && 2 * self.span().len() > self.outline.text.len();
            is_most && self.subtree().any(|inner| matches!(inner.name(), "h1" | "main" | "article"))
        };
        match self.name() {
            "" | "body" => false,
            "head" | "select" | "datalist" | "textarea" => true,
            _ => (self.looks() == Some(Looks::Hidden) || self.is_hidden()) && !is_the_page(),
        }
    }

    /// The next part in the page's order.
    pub fn following(self) -> Option<Self> {
        (self.index + 1 < self.outline.entries.len()).then(|| self.at(self.index + 1))
    }

    /// The next part that is not inside it.
    pub fn after(self) -> Option<Self> {
        self.at(self.end() - 1).following()
    }

    pub fn contains(self, other: Self) -> bool {
        (self.index..self.end()).contains(&other.index)
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |part| (part.index > 0).then(|| part.at(part.entry().parent as usize)))
            .skip(1)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let within = move |index| (index < self.end()).then(|| self.at(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.end()))
    }

    /// Itself and all under it, in order.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        (self.index..self.end()).map(move |index| self.at(index))
    }

    #[inline]
    pub fn named(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.subtree().filter(move |part| part.name() == name)
    }
}
