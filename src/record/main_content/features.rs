//! Describes each block by numbers, for the model. A change here needs `scripts/train`.

use std::ops::Range;

use foldhash::HashMap;

use super::blocks::{Block, Layout, Mark, Sums};
use super::roles::{PHRASE_COUNT, ROLE_COUNT, phrases_in};
use crate::record::Content;

/// How many of the holders around a block are described.
const LEVELS: usize = 4;
/// Beyond these, one distance is as good as another.
const NEAR_BYTES: f32 = 3500.0;
const NEAR_BLOCKS: f32 = 35.0;
const MOST_TITLE_WORDS: usize = 50;
const ROOM_FOR_COLUMNS: usize = 200;
const TAGS: [&str; 12] =
    ["div", "p", "li", "td", "table", "pre", "blockquote", "dt", "dd", "figcaption", "summary", "a"];

fn share(part: f32, whole: f32) -> f32 {
    part / whole.max(1.0)
}

/// Where an amount stands in a total, from 0 to 1. All the middle of a long text is at a half, as a manual's hundredth
/// paragraph is no less its content than the tenth.
fn place(before: f32, total: f32) -> f32 {
    let ends = total.min(2.0 * NEAR_BYTES);
    let after = total - before;
    if before < after { share(before, ends).min(0.5) } else { 1.0 - share(after, ends).min(0.5) }
}

fn flag(is_set: bool) -> f32 {
    f32::from(u8::from(is_set))
}

fn bits(bits: u64, count: usize) -> impl Iterator<Item = f32> {
    (0..count).map(move |bit| flag(bits >> bit & 1 == 1))
}

fn linked(block: &Block) -> f32 {
    [Mark::Link, Mark::LinkWithinPage, Mark::Control]
        .map(|mark| block.marked[mark as usize])
        .iter()
        .sum::<usize>()
        .min(block.bytes) as f32
}

/// The bytes that are in neither a link nor a short label.
fn prose(block: &Block) -> f32 {
    const LABEL_BYTES: f32 = 50.0;
    (block.bytes as f32 - 2.0 * linked(block) - LABEL_BYTES).max(0.0)
}

/// Digits, capitals, spaces, the marks of prose, and those of code.
fn count_byte_kinds(text: &[u8]) -> [u16; 5] {
    // Each count has 16 bits of one sum.
    static ONES: [u128; 256] = {
        let (mut ones, mut byte) = ([0; 256], 0);
        while byte < 256 {
            ones[byte] = match byte as u8 {
                b'0'..=b'9' => 1,
                b'A'..=b'Z' => 1 << 16,
                b' ' => 1 << 32,
                b'.' | b',' | b';' => 1 << 48,
                b'|' | b'/' | b'{' | b'}' | b'<' | b'>' | b'=' | b'_' | b'@' => 1 << 64,
                _ => 0,
            };
            byte += 1;
        }
        ones
    };
    let sum: u128 = text.iter().map(|byte| ONES[usize::from(*byte)]).sum();
    std::array::from_fn(|kind| (sum >> (16 * kind)) as u16)
}

fn long_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| word.len() > 3)
}

/// What is worked out once for a page.
pub struct Measures<'a> {
    layout: &'a Layout<'a>,
    pub bytes: Sums,
    linked: Sums,
    prose: Sums,
    images: Sums,
    fields: Sums,
    headings: Sums,
    wider: Vec<usize>,
    roles: Vec<[f32; ROLE_COUNT]>,
    phrases: Vec<u64>,
    /// For each block, those from its heading up to the next heading.
    sections: Vec<Range<usize>>,
    /// The block that is most like the page's title.
    pub title: Option<usize>,
    title_words: Vec<&'a str>,
    about_page: Vec<f32>,
}

impl<'a> Measures<'a> {
    pub fn new(layout: &'a Layout<'a>, content: &'a Content) -> Self {
        let blocks = &layout.blocks;
        let sums = |value: fn(&Block) -> f32| Sums::new(blocks.iter().map(value));
        let bytes = sums(|block| block.bytes as f32);
        let mut starts: Vec<_> = (0..blocks.len()).filter(|&at| at == 0 || layout.heading_level(at) > 0).collect();
        starts.push(blocks.len());
        let mut measures = Self {
            layout,
            roles: layout.nearest_roles(|blocks| share(bytes.over(blocks), bytes.total())),
            bytes,
            linked: sums(linked),
            prose: sums(prose),
            images: sums(|block| block.images as f32),
            fields: sums(|block| block.fields as f32),
            headings: Sums::new((0..blocks.len()).map(|at| flag(layout.heading_level(at) > 0))),
            wider: layout.wider_holders(),
            phrases: blocks.iter().map(|block| if block.bytes < 400 { phrases_in(block.text) } else { 0 }).collect(),
            sections: starts.windows(2).flat_map(|ends| (ends[0]..ends[1]).map(|_| ends[0]..ends[1])).collect(),
            title: None,
            title_words: long_words(&content.title).take(MOST_TITLE_WORDS).collect(),
            about_page: Vec::new(),
        };
        let likeness = |at: usize| {
            let in_title = measures.share_in_title(blocks[at].text) * blocks[at].bytes.min(content.title.len()) as f32;
            in_title + if layout.heading_level(at) == 1 { content.title.len() as f32 / 2.0 + 1.0 } else { 0.0 }
        };
        let headings = (0..blocks.len()).rev().filter(|&at| layout.heading_level(at) > 0).map(|at| (likeness(at), at));
        let best = headings.filter(|(likeness, _)| *likeness > 0.0).max_by(|one, other| one.0.total_cmp(&other.0));
        measures.title = best.map(|(_, at)| at);
        measures.about_page = measures.describe_page(content);
        measures
    }

    fn share_in_title(&self, text: &str) -> f32 {
        let is_known = |word: &str| self.title_words.iter().any(|own| own.eq_ignore_ascii_case(word));
        let count = |(known, all), word| (known + flag(is_known(word)), all + 1.0);
        let (known, all) = long_words(text).take(12).fold((0.0, 0.0), count);
        share(known, all)
    }

    fn describe_page(&self, content: &Content) -> Vec<f32> {
        let items = content.structured_data.iter().flat_map(crate::record::byline::items);
        let mut kinds: String = items.map(|item| item["@type"].to_string().to_lowercase()).collect();
        kinds += content.open_graph.get("type").map_or("", String::as_str);
        let is_kind = |names: &[&str]| flag(names.iter().any(|name| kinds.contains(name)));
        let (total, count) = (self.bytes.total(), self.layout.blocks.len() as f32);
        let priced = self.phrases.iter().filter(|phrases| *phrases >> (PHRASE_COUNT - 1) == 1).count();
        let mut by_role = [0.0; ROLE_COUNT];
        for block in &self.layout.blocks {
            let roles = by_role.iter_mut().zip(self.roles[block.holder]);
            roles.for_each(|(sum, size)| *sum += flag(size > 0.0) * block.bytes as f32);
        }
        let mut numbers =
            vec![total, self.prose.total(), share(self.prose.total(), total), share(self.linked.total(), total)];
        numbers.extend(
            [&["article", "blogposting"][..], &["product"], &["forum", "qapage"], &["collection", "itemlist"]]
                .map(is_kind),
        );
        numbers.push(share(priced as f32, count));
        numbers.extend(super::roles::TELLING_ROLES.map(|role| share(by_role[role], total)));
        numbers
    }

    /// The blocks of the holders around a block, from the nearest that holds more than it.
    fn surroundings(&self, at: usize) -> [&Range<usize>; LEVELS] {
        let holders = &self.layout.holders;
        let mut holder = self.layout.blocks[at].holder;
        std::array::from_fn(|level| {
            if level > 0 || holders[holder].blocks.len() == 1 {
                holder = self.wider[holder];
            }
            &holders[holder].blocks
        })
    }

    /// The deepest holder that has this much of a sum.
    fn core(&self, sums: &Sums, least_share: f32) -> &Range<usize> {
        let least = least_share * sums.total();
        let mut cores =
            self.layout.holders.iter().filter(|holder| holder.blocks.len() > 1 && sums.over(&holder.blocks) >= least);
        &cores.next_back().unwrap_or(&self.layout.holders[0]).blocks
    }

    /// How far a block is from a range of others: below 0 before it, 0 in it, and above 0 after it.
    fn distance(&self, at: usize, range: &Range<usize>) -> f32 {
        match at < range.start {
            true => -self.bytes.over(&(at..range.start)).min(NEAR_BYTES),
            false => self.bytes.over(&(range.end..range.end.max(at + 1))).min(NEAR_BYTES),
        }
    }

    /// For each block, the sum of a number over all blocks that have its style.
    fn among_peers(&self, sums: &Sums) -> Vec<f32> {
        let styles = self.layout.blocks.iter().map(|block| self.layout.holders[block.holder].style);
        let mut totals = HashMap::<_, f32>::default();
        styles
            .clone()
            .enumerate()
            .for_each(|(at, style)| *totals.entry(style).or_default() += sums.over(&(at..at + 1)));
        styles.map(|style| totals[&style]).collect()
    }

    /// A row for each block, from the page alone.
    pub fn first_rows(&self) -> Vec<Vec<f32>> {
        let Layout { blocks, holders, .. } = self.layout;
        let ones = Sums::new(blocks.iter().map(|_| 1.0));
        let [peers, peer_bytes, peer_links, peer_prose] =
            [&ones, &self.bytes, &self.linked, &self.prose].map(|sums| self.among_peers(sums));
        let cores = [0.5, 0.75].map(|least_share| self.core(&self.prose, least_share));
        let mut copies = HashMap::<_, (f32, f32)>::default();
        blocks.iter().for_each(|block| copies.entry(block.text).or_default().0 += 1.0);
        // The groups of phrases in the headings since the title.
        let mut passed = 0;
        let row_of = |(at, block): (usize, &Block<'a>)| {
            let mut row = Vec::with_capacity(ROOM_FOR_COLUMNS);
            self.describe_text(at, &mut row);
            let (all, earlier) = copies.entry(block.text).or_default();
            row.extend([*all, *earlier]);
            *earlier += 1.0;

            let mut roles = self.roles[block.holder];
            let own_size = share(block.bytes as f32, self.bytes.total());
            block.inline_roles.each().for_each(|role| roles[role] = own_size);
            row.extend(roles);
            row.extend([peers[at], share(peer_bytes[at], peers[at]), share(peer_links[at], peer_bytes[at])]);
            row.extend([share(peer_bytes[at], self.bytes.total()), share(peer_prose[at], self.prose.total())]);
            for around in self.surroundings(at) {
                self.describe_range(around, &mut row);
            }
            let section = &self.sections[at];
            self.describe_range(section, &mut row);
            row.extend(bits(self.phrases[section.start], PHRASE_COUNT - 1));
            row.extend([(at - section.start) as f32, f32::from(self.layout.heading_level(section.start))]);
            if at == section.start && self.title.is_some_and(|title| at > title) && block.bytes < 50 {
                passed |= self.phrases[at];
            }
            row.extend(bits(passed, 2));

            let title = self.title.unwrap_or_default();
            row.push((at as f32 - title as f32).clamp(-NEAR_BLOCKS, NEAR_BLOCKS));
            row.push(self.distance(at, &(title..title + 1)));
            let before = [(&self.bytes, 0..at), (&self.prose, 0..at), (&self.prose, title..title.max(at))];
            row.extend(before.map(|(sums, blocks)| place(sums.over(&blocks), sums.total())));
            row.extend(cores.map(|core| self.distance(at, core)));
            row.push(self.surroundings(at).iter().position(|around| around.contains(&title)).unwrap_or(LEVELS) as f32);
            for other in [at.wrapping_sub(1), at + 1] {
                row.extend(blocks.get(other).map_or([0.0; 5], |near| {
                    let (own, theirs) = (&holders[block.holder], &holders[near.holder]);
                    let (deeper, level) = (theirs.depth as f32 - own.depth as f32, self.layout.heading_level(other));
                    [
                        near.bytes as f32,
                        share(linked(near), near.bytes as f32),
                        deeper,
                        flag(own.parent == theirs.parent),
                        f32::from(level),
                    ]
                }));
            }
            for window in [at.saturating_sub(5)..at, at + 1..at + 6] {
                row.extend([self.prose.over(&window), share(self.linked.over(&window), self.bytes.over(&window))]);
            }
            row.extend(&self.about_page);
            row
        };
        blocks.iter().enumerate().map(row_of).collect()
    }

    fn describe_text(&self, at: usize, row: &mut Vec<f32>) {
        /// The start of a long text says as much as all of it.
        const SAMPLE_BYTES: usize = 300;
        let block = &self.layout.blocks[at];
        let sample = &block.text.as_bytes()[..block.text.len().min(SAMPLE_BYTES)];
        row.extend([block.bytes as f32, block.parts.len() as f32, block.images as f32, block.fields as f32]);
        row.extend(block.marked.map(|bytes| share(bytes as f32, block.bytes as f32)));
        row.extend(count_byte_kinds(sample).map(|count| share(f32::from(count), sample.len() as f32)));
        let is_cut_short = ["…", "...", "…]", "...]", "»", "→"].iter().any(|end| block.text.ends_with(end));
        row.extend(
            [
                is_cut_short,
                block.text.ends_with(['.', '。', '"', '”', '“']),
                block.text.ends_with(['?', '!']),
                block.text.ends_with(':'),
            ]
            .map(flag),
        );
        let tag = self.layout.tag_of(at);
        row.extend(bits(TAGS.iter().position(|other| *other == tag).map_or(0, |place| 1 << place), TAGS.len()));
        row.extend([f32::from(self.layout.heading_level(at)), self.share_in_title(block.text)]);
        row.extend(bits(self.phrases[at], PHRASE_COUNT));
    }

    fn describe_range(&self, blocks: &Range<usize>, row: &mut Vec<f32>) {
        let (bytes, count) = (self.bytes.over(blocks), blocks.len() as f32);
        row.extend([bytes, share(bytes, count), share(self.linked.over(blocks), bytes)]);
        row.push(share(self.prose.over(blocks), self.prose.total()));
        row.extend([&self.images, &self.fields, &self.headings].map(|sums| share(sums.over(blocks), count)));
    }

    /// Adds to each row what the first pass made of the blocks around it.
    pub fn extend_rows(&self, rows: &mut [Vec<f32>], chances: &[f32]) {
        let kept = Sums::new(self.layout.blocks.iter().zip(chances).map(|(block, chance)| block.bytes as f32 * chance));
        let [peer_kept, peer_bytes] = [&kept, &self.bytes].map(|sums| self.among_peers(sums));
        let cores = [0.5, 0.7, 0.9].map(|least_share| self.core(&kept, least_share));
        let mean = |blocks: &Range<usize>| share(kept.over(blocks), self.bytes.over(blocks));
        for (at, row) in rows.iter_mut().enumerate() {
            row.extend(
                [-2, -1, 0, 1, 2].map(|step| chances.get(at.wrapping_add_signed(step)).copied().unwrap_or_default()),
            );
            for reach in [4, 15] {
                row.extend([mean(&(at.saturating_sub(reach)..at)), mean(&(at + 1..at + 1 + reach))]);
            }
            for around in self.surroundings(at).into_iter().chain([&self.sections[at]]) {
                row.extend([mean(around), share(kept.over(around), kept.total())]);
            }
            row.extend([share(peer_kept[at], peer_bytes[at]), share(peer_kept[at], kept.total())]);
            row.extend(cores.map(|core| self.distance(at, core)));
            row.extend([0..at, at + 1..usize::MAX].map(|side| place(kept.over(&side), kept.total())));
            row.extend([kept.total(), mean(cores[1])]);
        }
    }
}
