//! Credits markup from `document.write` to its script when the parser comes to it only later.
//!
//! The parser stops at a written script that blocks, and reads the rest of that text after the call
//! has returned. So the text is tokenised here, and its tokens are struck off as their nodes appear.

use std::cell::RefCell;
use std::collections::VecDeque;

use foldhash::HashMap;
use html5ever::LocalName;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{BufferQueue, StartTag, Token, TokenSink, TokenSinkResult, Tokenizer};

use super::Builder;
use super::actors::{Actor, Who};
use super::dom::DomId;
use crate::capture::{NodeRef, Via};

/// The parser makes these with no start tag of their own, as it fills gaps and mends misnested tags.
const IMPLIED: [&str; 22] = [
    "html", "head", "body", "tbody", "tr", "colgroup", "p", "br", "a", "b", "big", "code", "em", "font", "i", "nobr",
    "s", "small", "strike", "strong", "tt", "u",
];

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
    writer: Actor,
    expected: VecDeque<(Expected, Actor)>,
    /// Without that, what is left was ignored, as it is when an `async` script writes.
    has_met_script: bool,
}

struct Sink(RefCell<Unparsed>);

/// For each document, the runs that have written to it, by script element. The parser reads the last first.
#[derive(Default)]
pub struct Written {
    runs: HashMap<DomId, Vec<(NodeRef, Tokenizer<Sink>)>>,
    /// Whether the builder's actor is a writer, standing in for the parser.
    stands_in: bool,
}

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let Unparsed { writer, expected, .. } = &mut *self.0.borrow_mut();
        match (token, expected.back_mut()) {
            (Token::CharacterTokens(more), Some((Expected::Text(text), _))) => text.push_str(&more),
            (Token::CharacterTokens(text), _) => expected.push_back((Expected::Text(text.into()), writer.clone())),
            (Token::CommentToken(text), _) => expected.push_back((Expected::Comment(text.into()), writer.clone())),
            // These three make no element where the document has its own.
            (Token::TagToken(tag), _) if tag.kind == StartTag && !matches!(&*tag.name, "html" | "head" | "body") => {
                expected.push_back((Expected::Element(tag.name.clone()), writer.clone()));
                return content_after(&tag.name);
            }
            // An end tag keeps the texts on its two sides apart.
            (Token::TagToken(_), _) => expected.push_back((Expected::Text(String::new()), writer.clone())),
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

impl Unparsed {
    fn next_element(&self) -> Option<(&str, &Actor)> {
        self.expected.iter().find_map(|(expected, writer)| match expected {
            Expected::Element(name) => Some((&**name, writer)),
            _ => None,
        })
    }

    /// Gives none, and forgets the rest, if the parser has moved on from this text.
    fn take_element(&mut self, name: &str) -> Option<Actor> {
        let is_implied = || IMPLIED.iter().any(|tag| tag.eq_ignore_ascii_case(name));
        if let Some((_, writer)) =
            self.next_element().filter(|(next, _)| !next.eq_ignore_ascii_case(name) && is_implied())
        {
            return Some(writer.clone());
        }
        // Tags that come before it made no element, as a stray `<td>` does not.
        while let Some((expected, writer)) = self.expected.pop_front() {
            if matches!(expected, Expected::Element(tag) if (*tag).eq_ignore_ascii_case(name)) {
                self.has_met_script |= name.eq_ignore_ascii_case("script");
                return Some(writer);
            }
        }
        None
    }

    /// A node can hold the start of a written text, or all of one and then the page's own.
    fn take_leaf(&mut self, content: &str) -> Option<Actor> {
        while let (Expected::Text(text) | Expected::Comment(text), writer) = self.expected.front_mut()? {
            if text.len() > content.len() && text.starts_with(content) {
                text.drain(..content.len());
                return Some(writer.clone());
            }
            let fits = !text.is_empty() && content.starts_with(&**text);
            if let Some((_, writer)) = self.expected.pop_front().filter(|_| fits) {
                return Some(writer);
            }
        }
        None
    }
}

impl Builder<'_> {
    /// `running` is the document's own script element that is running, or 0.
    pub(super) fn note_written(&mut self, document: DomId, running: NodeRef, text: &str) {
        let runs = self.written.runs.entry(document).or_default();
        let at = runs.iter().position(|(element, _)| *element == running).unwrap_or_else(|| {
            // A script of the document writes at its own place in it, and any other at the end.
            let at = if running == 0 { 0 } else { runs.len() };
            let unparsed = Unparsed { writer: Actor::UNKNOWN, expected: VecDeque::new(), has_met_script: false };
            runs.insert(at, (running, Tokenizer::new(Sink(RefCell::new(unparsed)), Default::default())));
            at
        });
        let (tokenizer, input) = (&runs[at].1, BufferQueue::default());
        tokenizer.sink.0.borrow_mut().writer = self.actor.clone();
        input.push_back(text.into());
        let _ = tokenizer.feed(&input);
    }

    /// Called for each new node. If the parser made it from written text, the writer acts in its place.
    pub(super) fn follow_written(&mut self, document: DomId, node: Parsed) {
        let is_later = self.actor.who == Who::Parser;
        let Some(runs) = self.written.runs.get_mut(&document).filter(|_| is_later || self.via == Via::DocumentWrite)
        else {
            return;
        };
        while let Some((_, tokenizer)) = runs.last_mut() {
            let unparsed = tokenizer.sink.0.get_mut();
            let writer = match node {
                _ if is_later && !unparsed.has_met_script => None,
                Parsed::Element(name) => unparsed.take_element(name),
                Parsed::Leaf(content) => match unparsed.take_leaf(content) {
                    None if !unparsed.expected.is_empty() => return,
                    writer => writer,
                },
            };
            match writer {
                Some(writer) if is_later => {
                    (self.actor, self.via, self.written.stands_in) = (writer, Via::DocumentWrite, true);
                    return;
                }
                Some(_) => return,
                None => drop(runs.pop()),
            }
        }
    }

    /// Called once a node's own events are over.
    pub(super) fn leave_written(&mut self) {
        if std::mem::take(&mut self.written.stands_in) {
            (self.actor, self.via) = (Actor::PARSER, Via::Plain);
        }
    }
}
