//! Cuts a page into blocks: the runs of text that are kept or left out as a whole.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;

use super::roles::{ROLE_COUNT, RoleReader, Roles};
use crate::record::outline::{Part, is_block};
use crate::record::tables::is_data_table;

/// An element that holds blocks.
pub struct Holder<'a> {
    pub element: Part<'a>,
    /// Into [`Layout::holders`]. The root is its own parent.
    pub parent: usize,
    pub depth: usize,
    pub blocks: Range<usize>,
    pub roles: Roles,
    /// A hash of its tag and first class, and of those of its parent.
    pub style: u64,
    own_style: u64,
    /// Its own, or else its parent's.
    heading_level: u8,
}

#[derive(Default)]
pub struct Block<'a> {
    pub text: &'a str,
    pub holder: usize,
    /// From its first text node to its last, as indices of parts.
    pub parts: Range<usize>,
    /// How many of its bytes are shown, and how many of those are inside each kind of [`Mark`].
    pub bytes: usize,
    pub marked: [usize; MARK_COUNT],
    /// Those of the inline elements around its first text.
    pub inline_roles: Roles,
    /// Since the block before it.
    pub images: usize,
    pub fields: usize,
}

#[derive(Clone, Copy)]
pub enum Mark {
    Link,
    LinkWithinPage,
    Control,
    Bold,
    Italic,
    Small,
    Code,
    Muted,
}
pub const MARK_COUNT: usize = Mark::Muted as usize + 1;

fn mark_of(element: Part) -> Option<Mark> {
    Some(match element.name() {
        _ if element.attr("aria-hidden") == Some("true") => Mark::Muted,
        "a" if element.attr("href")?.starts_with('#') => Mark::LinkWithinPage,
        "a" => Mark::Link,
        "button" | "label" => Mark::Control,
        "b" | "strong" => Mark::Bold,
        "i" | "em" => Mark::Italic,
        "small" | "time" | "cite" => Mark::Small,
        "code" | "pre" => Mark::Code,
        _ => return None,
    })
}

pub struct Layout<'a> {
    /// Each comes after its parent.
    pub holders: Vec<Holder<'a>>,
    pub blocks: Vec<Block<'a>>,
    /// The images and rules that are shown, each with its holder.
    pub pictures: Vec<(Part<'a>, usize)>,
    /// The text nodes that are shown.
    pub texts: Vec<Part<'a>>,
}

/// An element that the walk is inside.
struct Open<'a> {
    element: Part<'a>,
    holder: usize,
    /// A bit for each [`Mark`].
    marks: u8,
    inline_roles: Option<Roles>,
    /// It is, or is in, a table or a piece of code, which is one block.
    is_whole: bool,
}

impl<'a> Layout<'a> {
    /// `is_left_out` is asked of each part, with its roles, unless it said yes to one above.
    pub fn new(root: Part<'a>, is_left_out: impl Fn(Part<'a>, Roles) -> bool) -> Self {
        let holder = Holder {
            element: root,
            parent: 0,
            depth: 0,
            blocks: 0..0,
            roles: Roles::default(),
            style: 0,
            own_style: 0,
            heading_level: 0,
        };
        let mut layout = Self { holders: vec![holder], blocks: Vec::new(), pictures: Vec::new(), texts: Vec::new() };
        let mut open = vec![Open { element: root, holder: 0, marks: 0, inline_roles: None, is_whole: false }];
        let (mut block, mut next, mut names) = (Block::default(), root.following(), RoleReader::default());
        while let Some(part) = next {
            while let Some(left) = open.pop_if(|inner| !inner.element.contains(part)) {
                layout.leave(&left, &mut block);
            }
            let around = &open[open.len() - 1];
            let has_content = part.children().next().is_some();
            let roles = if has_content { names.roles_of(part) } else { Roles::default() };
            if is_left_out(part, roles) {
                next = part.after();
                continue;
            }
            next = part.following();
            match part.name() {
                "" => layout.add_text(part, &open, &mut block),
                "img" | "hr" => {
                    block.images += usize::from(part.name() == "img");
                    layout.pictures.push((part, around.holder));
                }
                "input" => block.fields += 1,
                "br" => {}
                name => {
                    let is_holder = is_block(name) && !around.is_whole;
                    open.push(Open {
                        element: part,
                        holder: if is_holder {
                            layout.enter(part, around.holder, roles, &mut block)
                        } else {
                            around.holder
                        },
                        marks: around.marks | mark_of(part).map_or(0, |mark| 1 << mark as u8),
                        inline_roles: (!is_holder).then_some(roles),
                        is_whole: around.is_whole || name == "pre" || name == "table" && is_data_table(part),
                    });
                }
            }
        }
        open.iter().rev().for_each(|left| layout.leave(left, &mut block));
        layout
    }

    fn end_block(&mut self, block: &mut Block<'a>) {
        if block.bytes > 0 {
            self.blocks.push(std::mem::take(block));
        }
    }

    fn enter(&mut self, element: Part<'a>, parent: usize, roles: Roles, block: &mut Block<'a>) -> usize {
        self.end_block(block);
        let class = element.attr("class").and_then(|class| class.split_ascii_whitespace().next()).unwrap_or_default();
        let own_style = FixedState::default().hash_one((element.name(), class.trim_end_matches(char::is_numeric)));
        let style = own_style ^ self.holders[parent].own_style.rotate_left(1);
        let (depth, blocks) = (self.holders[parent].depth + 1, self.blocks.len()..0);
        let level_of = |element: Part| match element.name().as_bytes() {
            [b'h', level @ b'1'..=b'6'] => Some(level - b'0'),
            _ => None,
        };
        let heading_level = level_of(element).or(level_of(self.holders[parent].element)).unwrap_or_default();
        self.holders.push(Holder { element, parent, depth, blocks, roles, style, own_style, heading_level });
        self.holders.len() - 1
    }

    fn leave(&mut self, left: &Open, block: &mut Block<'a>) {
        if left.inline_roles.is_none() {
            self.end_block(block);
            self.holders[left.holder].blocks.end = self.blocks.len();
        }
    }

    fn add_text(&mut self, text: Part<'a>, open: &[Open], block: &mut Block<'a>) {
        const MOST_INLINE_LEVELS: usize = 4;
        let (around, bytes) = (&open[open.len() - 1], text.span().trim().len());
        self.texts.push(text);
        if bytes == 0 {
            return;
        }
        if block.bytes == 0 {
            (block.holder, block.parts.start) = (around.holder, text.index);
            let inline = open.iter().rev().take(MOST_INLINE_LEVELS).map_while(|above| above.inline_roles);
            block.inline_roles = inline.fold(Roles::default(), Roles::with);
        }
        (block.text, block.parts.end) = (text.span_from(block.parts.start).trim(), text.index + 1);
        block.bytes += bytes;
        for (mark, count) in block.marked.iter_mut().enumerate() {
            *count += bytes * usize::from(around.marks >> mark & 1);
        }
    }

    /// For each holder and role: the size in bytes of the nearest element that has the role, or 0.
    pub fn nearest_roles(&self, size_of: impl Fn(&Range<usize>) -> f32) -> Vec<[f32; ROLE_COUNT]> {
        let mut nearest = vec![[0.0; ROLE_COUNT]; self.holders.len()];
        for (index, holder) in self.holders.iter().enumerate().filter(|(_, holder)| !holder.blocks.is_empty()) {
            nearest[index] = nearest[holder.parent];
            if holder.element.name() != "body" {
                holder.roles.each().for_each(|role| nearest[index][role] = size_of(&holder.blocks));
            }
        }
        nearest
    }

    /// For each holder, the nearest one above it that holds more blocks. Wrappers say nothing of what belongs together.
    pub fn wider_holders(&self) -> Vec<usize> {
        let mut wider = vec![0; self.holders.len()];
        for (index, holder) in self.holders.iter().enumerate() {
            let is_wrapper = self.holders[holder.parent].blocks == holder.blocks;
            wider[index] = if is_wrapper { wider[holder.parent] } else { holder.parent };
        }
        wider
    }

    pub fn tag_of(&self, block: usize) -> &'a str {
        self.holders[self.blocks[block].holder].element.name()
    }

    /// From 1 to 6, or 0 for what is no heading.
    pub fn heading_level(&self, block: usize) -> u8 {
        self.holders[self.blocks[block].holder].heading_level
    }
}

/// Sums a number over any range of blocks at once.
pub struct Sums(Vec<f64>);

impl Sums {
    pub fn new(values: impl Iterator<Item = f32>) -> Self {
        let running = values.scan(0.0, |sum, value| {
            *sum += f64::from(value);
            Some(*sum)
        });
        Self([0.0].into_iter().chain(running).collect())
    }

    /// The range may run past the last block.
    pub fn over(&self, blocks: &Range<usize>) -> f32 {
        let last = self.0.len() - 1;
        (self.0[blocks.end.min(last)] - self.0[blocks.start.min(last)]) as f32
    }

    pub fn total(&self) -> f32 {
        self.0[self.0.len() - 1] as f32
    }
}
