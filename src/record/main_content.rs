//! Chooses a page's main content. Rules take out what is never content. A model judges the blocks that are left, by
//! their text, their markup and their neighbours, and rules then keep whole what belongs together.

mod blocks;
mod features;
mod forest;
mod mending;
mod roles;

use std::cell::Cell;
use std::sync::LazyLock;

use foldhash::HashSet;

use self::blocks::{Block, Layout, Sums};
use self::features::Measures;
pub use self::forest::Model;
use self::roles::Roles;
use super::Content;
use super::furniture::{is_cookie_notice, is_furniture, marked_content};
use super::outline::Part;
use crate::capture::Looks;

/// The model has met few pages with less text than this. On those, and on huge ones, the markup alone decides.
const LEAST_BYTES: f32 = 1000.0;
const MOST_BLOCKS: usize = 20_000;
/// A larger element with the name of an advert or a survey is there to make room for one.
const MOST_INTRUDER_BYTES: usize = 1000;
const LEAST_LISTED: usize = 8;

static MODEL: LazyLock<Model> =
    LazyLock::new(|| serde_json::from_str(include_str!("main_content/model.json")).expect("it is valid"));

/// The parts of a page that are, or hold some of, its main content.
pub struct Selection<'a> {
    pub root: Part<'a>,
    /// The index of the part where it starts.
    pub start: usize,
    kept: Vec<bool>,
}

fn lay_out<'a>(root: Part<'a>, advert_texts: &[String], is_also_left_out: impl Fn(Part) -> bool) -> Layout<'a> {
    let adverts: HashSet<_> = advert_texts.iter().map(String::as_str).collect();
    let (intruders, intruder_bytes) = (Cell::new(0), Cell::new(0));
    let is_left_out = |part: Part, roles: Roles, trusts_names: bool| {
        let is_minor = || 2 * part.span().len() < root.span().len() && part.named("h1").next().is_none();
        match part.name() {
            "" => !adverts.is_empty() && adverts.contains(part.span().trim()),
            "svg" => true,
            _ if part.is_unread() || is_also_left_out(part) => true,
            _ if part.looks() == Some(Looks::Fixed) => is_minor(),
            _ if trusts_names && roles.is_intruder() && part.span().len() < MOST_INTRUDER_BYTES && is_minor() => {
                intruders.update(|count| count + 1);
                intruder_bytes.update(|bytes| bytes + part.span().len());
                true
            }
            _ => is_cookie_notice(part),
        }
    };
    let layout = Layout::new(root, |part, roles| is_left_out(part, roles, true));
    // On a page of small ads or of customers' feedback, they are the content.
    match intruders.get() >= LEAST_LISTED
        && 2 * intruder_bytes.get() > layout.blocks.iter().map(|block| block.bytes).sum()
    {
        true => Layout::new(root, |part, roles| is_left_out(part, roles, false)),
        false => layout,
    }
}

impl<'a> Selection<'a> {
    pub fn new(root: Part<'a>, content: &Content, advert_texts: &[String]) -> Self {
        let layout = lay_out(root, advert_texts, |_| false);
        let bytes = Sums::new(layout.blocks.iter().map(|block| block.bytes as f32));
        if bytes.total() < LEAST_BYTES || layout.blocks.len() > MOST_BLOCKS {
            drop(layout);
            let top = marked_content(root);
            let is_outside = |part: Part| !part.contains(top) && (!top.contains(part) || is_furniture(part, top));
            let layout = lay_out(root, advert_texts, is_outside);
            return Self::of(&layout, &vec![true; layout.blocks.len()]);
        }
        let measures = Measures::new(&layout, content);
        let chances = MODEL.second.judge(&rows_for_second_pass(&measures, &MODEL));
        Self::of(&layout, &mending::blocks_to_keep(&layout, &chances, measures.title))
    }

    fn of(layout: &Layout<'a>, is_kept: &[bool]) -> Self {
        let root = layout.holders[0].element;
        let kept_blocks = || layout.blocks.iter().zip(is_kept).filter(|(_, is_kept)| **is_kept).map(|(block, _)| block);
        let start = kept_blocks().next().map_or(0, |block| block.parts.start);
        let mut selection = Self { root, start, kept: vec![false; root.subtree().count()] };
        let mut blocks = kept_blocks().peekable();
        for text in &layout.texts {
            while blocks.next_if(|block| block.parts.end <= text.index).is_some() {}
            if blocks.peek().is_some_and(|block| block.parts.contains(&text.index)) {
                selection.keep(*text);
            }
        }
        mending::pictures_to_keep(layout, is_kept).for_each(|picture| selection.keep(picture));
        selection
    }

    fn keep(&mut self, part: Part) {
        for part in std::iter::once(part).chain(part.ancestors()) {
            if std::mem::replace(&mut self.kept[part.index], true) {
                break;
            }
        }
    }

    pub fn has(&self, part: Part) -> bool {
        self.kept[part.index]
    }

    pub fn text_of(&self, part: Part) -> String {
        part.text_without(|inner| !self.has(inner) && !inner.span().trim().is_empty())
    }
}

fn rows_for_second_pass(measures: &Measures, model: &Model) -> Vec<Vec<f32>> {
    let mut rows = measures.first_rows();
    let chances = model.first.judge(&rows);
    measures.extend_rows(&mut rows, &chances);
    rows
}

pub struct BlockFacts {
    pub text: String,
    /// It is the same for blocks whose markup is alike.
    pub style: u64,
    /// What the second pass sees. The first sees its start.
    pub row: Vec<f32>,
}

pub fn describe_blocks(root: Part, content: &Content, model: &Model) -> Vec<BlockFacts> {
    let layout = lay_out(root, &[], |_| false);
    let rows = rows_for_second_pass(&Measures::new(&layout, content), model);
    let facts = |(block, row): (&Block, _)| BlockFacts {
        text: block.text.into(),
        style: layout.holders[block.holder].style,
        row,
    };
    layout.blocks.iter().zip(rows).map(facts).collect()
}
