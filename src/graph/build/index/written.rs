//! Credits markup from `document.write` to its script when the parser comes to it only later.
//!
//! The parser stops at a written script or style sheet, and reads the rest of that text after the call
//! has returned. So the text is tokenised here, and its tokens are struck off as their nodes appear.

use std::cell::RefCell;
use std::collections::VecDeque;

use foldhash::HashMap;
use html5ever::LocalName;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{BufferQueue, StartTag, Token, TokenSink, TokenSinkResult, Tokenizer};

use super::facts::{Act, DocumentId, Doer};
use crate::capture::NodeRef;
use crate::graph::build::attribution::Attribution;
use crate::recorder::Via;

type Writer = Attribution<Doer>;

/// The tokenizer takes quadratic time over a tag's attributes, so a run that writes more words is followed no further.
const MAX_WORDS_A_RUN: usize = 50_000;
/// The parser can make these with no start tag, as it mends misnested tags.
const MENDING: [&str; 16] =
    ["p", "br", "a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"];
/// Out of their place, these start tags make no element.
const OFTEN_STRAY: [&str; 12] =
    ["caption", "col", "colgroup", "form", "frame", "frameset", "tbody", "td", "tfoot", "th", "thead", "tr"];

#[derive(Clone, Copy)]
pub enum Parsed<'a> {
    Element(&'a str),
    /// Text or a comment.
    Leaf(&'a str),
}

enum Expected {
    Element(LocalName),
    Text(String),
    Comment(String),
}

/// What one run of a script has written, less what has been parsed.
struct Unparsed {
    /// Who is writing now. A script may have a library write for it.
    writer: Writer,
    expected: VecDeque<(Expected, Writer)>,
    /// Without that, what is left was ignored, as it is when an `async` script writes.
    may_have_blocked: bool,
    /// A template's content goes into another document.
    open_templates: usize,
    /// Gaps that could part attributes, in all that was written.
    words: usize,
}

struct Sink(RefCell<Unparsed>);

/// For each document, the runs that have written to it, by script element. The parser reads the last first.
#[derive(Default)]
pub struct Written {
    runs: HashMap<DocumentId, Vec<(NodeRef, Tokenizer<Sink>)>>,
}

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let Unparsed { writer, expected, open_templates, .. } = &mut *self.0.borrow_mut();
        let is_in_template = *open_templates > 0;
        if let Token::TagToken(tag) = &token
            && &*tag.name == "template"
        {
            *open_templates = open_templates.saturating_add_signed(if tag.kind == StartTag { 1 } else { -1 });
        }
        match (token, expected.back_mut()) {
            _ if is_in_template => {}
            (Token::CharacterTokens(more), Some((Expected::Text(text), _))) => text.push_str(&more),
            (Token::CharacterTokens(text), _) => expected.push_back((Expected::Text(text.into()), *writer)),
            (Token::CommentToken(text), _) => expected.push_back((Expected::Comment(text.into()), *writer)),
            // These three make no element where the document has its own.
            (Token::TagToken(tag), _) if tag.kind == StartTag && !matches!(&*tag.name, "html" | "head" | "body") => {
                expected.push_back((Expected::Element(tag.name.clone()), *writer));
                return content_after(&tag.name);
            }
            // An end tag keeps the texts on its two sides apart.
            (Token::TagToken(_), _) => expected.push_back((Expected::Text(String::new()), *writer)),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

fn content_after(tag: &str) -> TokenSinkResult<()> {
    match tag {
        "script" => TokenSinkResult::RawData(RawKind::ScriptData),
        "title" | "textarea" => TokenSinkResult::RawData(RawKind::Rcdata),
        "style" | "iframe" | "noscript" | "noembed" | "noframes" | "xmp" => TokenSinkResult::RawData(RawKind::Rawtext),
        _ => TokenSinkResult::Continue,
    }
}

/// Whether the parser makes this element to hold the one whose tag comes next.
fn is_implied(name: &str, next: &str) -> bool {
    matches!(
        (name, next),
        ("html" | "head" | "body", _) | ("tbody", "tr" | "td" | "th") | ("tr", "td" | "th") | ("colgroup", "col")
    )
}

impl Unparsed {
    /// Forgets the rest if the parser has moved on from this text.
    fn take_element(&mut self, name: &str) -> Option<Writer> {
        let name = name.to_ascii_lowercase();
        loop {
            match self.expected.front()? {
                (Expected::Element(tag), _) if **tag == *name => break,
                (Expected::Element(tag), writer) if is_implied(&name, tag) => return Some(*writer),
                (Expected::Element(tag), _) if OFTEN_STRAY.contains(&&**tag) => {}
                (Expected::Element(_), writer) if MENDING.contains(&&*name) => {
                    return Some(writer.doubted());
                }
                (Expected::Element(_), _) => self.expected.clear(),
                _ => {}
            }
            self.expected.pop_front();
        }
        self.may_have_blocked |= matches!(&*name, "script" | "link" | "style");
        Some(self.expected.pop_front()?.1)
    }

    /// A node can hold the start of a written text, or all of one and then the page's own.
    fn take_leaf(&mut self, content: &str) -> Option<Writer> {
        while let (Expected::Text(text) | Expected::Comment(text), writer) = self.expected.front_mut()? {
            if text.len() > content.len() && text.starts_with(content) {
                text.drain(..content.len());
                return Some(*writer);
            }
            let is_whole = text == content;
            let fits = is_whole || !text.trim().is_empty() && content.starts_with(&**text);
            if let Some((_, writer)) = self.expected.pop_front().filter(|_| fits) {
                return Some(if is_whole { writer } else { writer.doubted() });
            }
        }
        None
    }
}

impl Written {
    /// `running` is the document's own script element that is running, or 0.
    pub fn note(&mut self, document: DocumentId, running: NodeRef, text: &str, writer: Writer) {
        let runs = self.runs.entry(document).or_default();
        let at = runs.iter().position(|(element, _)| *element == running).unwrap_or_else(|| {
            // A script of the document writes at its own place in it, and any other at the end.
            let at = if running == NodeRef(0) { 0 } else { runs.len() };
            let unparsed =
                Unparsed { writer, expected: VecDeque::new(), may_have_blocked: false, open_templates: 0, words: 0 };
            runs.insert(at, (running, Tokenizer::new(Sink(RefCell::new(unparsed)), Default::default())));
            at
        });
        let (tokenizer, input) = (&runs[at].1, BufferQueue::default());
        let mut unparsed = tokenizer.sink.0.borrow_mut();
        unparsed.writer = writer;
        unparsed.words += text.bytes().filter(|byte| byte.is_ascii_whitespace() || b"/\"'".contains(byte)).count();
        if unparsed.words <= MAX_WORDS_A_RUN {
            drop(unparsed);
            input.push_back(text.into());
            let _ = tokenizer.feed(&input);
        }
    }

    /// Called for each new node. If the parser made it from text that was written earlier, this gives the writer.
    pub fn writer_of(&mut self, document: DocumentId, node: Parsed, act: &Act) -> Option<Writer> {
        let is_later = act.doer == Attribution::Known(Doer::Parser);
        let runs = self.runs.get_mut(&document).filter(|_| is_later || act.via == Via::DocumentWrite)?;
        loop {
            let unparsed = runs.last_mut()?.1.sink.0.get_mut();
            let writer = match node {
                _ if is_later && !unparsed.may_have_blocked => None,
                Parsed::Element(name) => unparsed.take_element(name),
                Parsed::Leaf(content) => match unparsed.take_leaf(content) {
                    None if !unparsed.expected.is_empty() => return None,
                    writer => writer,
                },
            };
            if writer.is_some() {
                return writer.filter(|_| is_later);
            }
            runs.pop();
        }
    }
}
