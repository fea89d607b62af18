//! Parses HTML into a tree. html5gum cuts it into tokens, faster than html5ever would, and html5ever's
//! tree builder takes them from there.

use std::convert::Infallible;

use ego_tree::{NodeId, Tree};
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{Doctype, EndTag, StartTag, Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{TreeBuilder, TreeSink};
use html5ever::{Attribute, LocalName, QualName, ns};
use html5gum::emitters::callback::{Callback, CallbackEmitter, CallbackEvent};
use html5gum::{Emitter, ForwardingEmitter, Span, State, Tokenizer};
use scraper::{Html, HtmlTreeSink, Node};

const MAX_TAGS: usize = 1_000_000;

/// Reads no more tags than fit in a page's budget of memory. The graph of a page with more is partial too.
pub fn parse_html(html: &str) -> Html {
    let mut tag_starts = memchr::memchr_iter(b'<', html.as_bytes());
    let tags = tag_starts.clone().count();
    let end = if tags > MAX_TAGS { tag_starts.nth(MAX_TAGS) } else { None };
    let html = &html[..end.unwrap_or(html.len())];
    let html = html.strip_prefix('\u{feff}').unwrap_or(html);
    let document =
        Html { tree: Tree::with_capacity(Node::Document, tags.min(MAX_TAGS) * 3 / 2), ..Html::new_document() };
    let builder = TreeBuilder::new(HtmlTreeSink::new(document), Default::default());
    let feeder = Feeder {
        builder: &builder,
        html: html.into(),
        name: LocalName::default(),
        attributes: Vec::new(),
        next_state: None,
    };
    let tokenizer = Tokenizer::new_with_emitter(html, Bridge(CallbackEmitter::new(feeder)));
    let Ok(()) = tokenizer.finish();
    let _ = builder.process_token(Token::EOFToken, 1);
    builder.end();
    builder.sink.finish()
}

struct Feeder<'a> {
    builder: &'a TreeBuilder<NodeId, HtmlTreeSink>,
    html: StrTendril,
    /// Of the start tag that is being read.
    name: LocalName,
    attributes: Vec<Attribute>,
    /// How the tree builder wants the text after the last tag to be read.
    next_state: Option<State>,
}

fn text_of(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("tokens are cut from text, at ASCII characters")
}

fn tendril(bytes: &[u8]) -> StrTendril {
    text_of(bytes).into()
}

fn tag(kind: TagKind, name: LocalName, attrs: Vec<Attribute>, self_closing: bool) -> Token {
    Token::TagToken(Tag { kind, name, self_closing, attrs, had_duplicate_attributes: false })
}

impl Feeder<'_> {
    fn feed(&mut self, token: Token) {
        self.next_state = match self.builder.process_token(token, 1) {
            TokenSinkResult::Plaintext => Some(State::PlainText),
            TokenSinkResult::RawData(RawKind::Rcdata) => Some(State::RcData),
            TokenSinkResult::RawData(RawKind::Rawtext) => Some(State::RawText),
            TokenSinkResult::RawData(_) => Some(State::ScriptData),
            _ => None,
        };
    }

    fn feed_start_tag(&mut self, self_closing: bool) {
        // Of attributes with one name, the first counts. Hashes are quicker to compare than names.
        let order =
            |one: &LocalName, other: &LocalName| one.get_hash().cmp(&other.get_hash()).then_with(|| one.cmp(other));
        self.attributes.sort_by(|one, other| order(&one.name.local, &other.name.local));
        self.attributes.dedup_by(|later, first| later.name.local == first.name.local);
        let (name, attributes) = (std::mem::take(&mut self.name), self.attributes.split_off(0));
        self.feed(tag(StartTag, name, attributes, self_closing));
    }

    fn feed_text(&mut self, text: &[u8], span: Span) {
        let text = self.piece(text, span);
        if !text.contains('\0') {
            return self.feed(Token::CharacterTokens(text));
        }
        for (number, run) in text.split('\0').enumerate() {
            if number > 0 {
                self.feed(Token::NullCharacterToken);
            }
            self.feed(Token::CharacterTokens(run.into()));
        }
    }

    /// A text with no character references stands in the HTML as it is, and needs no copy.
    fn piece(&self, text: &[u8], span: Span) -> StrTendril {
        let is_as_written = self.html.as_bytes().get(span.start..).is_some_and(|rest| rest.starts_with(text));
        if is_as_written { self.html.subtendril(span.start as u32, text.len() as u32) } else { tendril(text) }
    }
}

impl Callback<Infallible, usize> for Feeder<'_> {
    fn handle_event(&mut self, event: CallbackEvent, span: Span) -> Option<Infallible> {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                self.name = text_of(name).into();
                // An end tag can have attributes too, which count for nothing.
                self.attributes.clear();
            }
            CallbackEvent::AttributeName { name } => {
                let name = QualName::new(None, ns!(), text_of(name).into());
                self.attributes.push(Attribute { name, value: StrTendril::new() });
            }
            CallbackEvent::AttributeValue { value } => self.attributes.last_mut()?.value = self.piece(value, span),
            CallbackEvent::CloseStartTag { self_closing } => self.feed_start_tag(self_closing),
            CallbackEvent::EndTag { name } => self.feed(tag(EndTag, text_of(name).into(), Vec::new(), false)),
            CallbackEvent::String { value } => self.feed_text(value, span),
            // No record has what these say, but they do part the texts on their two sides.
            CallbackEvent::Comment { .. } | CallbackEvent::ProcessingInstruction { .. } => {
                self.feed(Token::CommentToken(StrTendril::new()))
            }
            CallbackEvent::Doctype { name, public_identifier, system_identifier, force_quirks } => {
                let [name, public_id, system_id] =
                    [Some(name), public_identifier, system_identifier].map(|part| part.map(tendril));
                self.feed(Token::DoctypeToken(Doctype { name, public_id, system_id, force_quirks }))
            }
            CallbackEvent::Error(_) => {}
        }
        None
    }
}

/// Lets the tokenizer ask the tree builder.
struct Bridge<'a>(CallbackEmitter<Feeder<'a>, Infallible, usize>);

impl ForwardingEmitter for Bridge<'_> {
    type Token = Infallible;

    fn inner(&mut self) -> &mut impl Emitter<Token = Infallible> {
        &mut self.0
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        self.0.emit_current_tag().or(self.0.callback_mut().next_state.take())
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&mut self) -> bool {
        self.0.callback_mut().builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const PIECES: &str = "<p>|</p>|<b>|</b>|<a href=x>|</a>|<table>|<tr>|<td>|</table>|<svg>|</svg>|<math>|<title>|</title>|\
        <script>|</script>|<style>|</style>|<textarea>|</textarea>|<pre>|<template>|</template>|<select>|<option>|<noscript>|\
        <plaintext>|<![CDATA[|]]>|<!--|-->|<!DOCTYPE html>|<DIV|</div| id=a| ID='b&amp;'| class=\"é c\"| x|=|/|>|<|&amp;|&not|\
        &#x1F600;|&#0;|\0|\r\n|\r|\n| |é|text|\"";

    /// Each node in order, with its depth.
    fn outline(document: &Html) -> Vec<(usize, String)> {
        let describe = |node: &Node| match node {
            Node::Element(element) => format!("{:?} {:?}", element.name, Vec::from_iter(element.attrs())),
            Node::Text(text) => text.to_string(),
            _ => String::new(),
        };
        document.tree.root().descendants().map(|node| (node.ancestors().count(), describe(node.value()))).collect()
    }

    proptest! {
        #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_tree_is_that_of_html5ever_alone(pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('|'))), 0..30)) {
            let html = pieces.concat();
            prop_assert_eq!(outline(&parse_html(&html)), outline(&Html::parse_document(&html)), "{:?}", html);
        }
    }
}
