//! Turns the model's chances into a choice that reads as a whole: with its title, its headings and no holes.

use super::blocks::{Layout, Sums};
use crate::record::furniture::is_furniture;
use crate::record::outline::Part;

pub fn blocks_to_keep(layout: &Layout, chances: &[f32], title: Option<usize>) -> Vec<bool> {
    let least = least_chance(layout, chances);
    let mut kept: Vec<_> = chances.iter().map(|chance| *chance >= least).collect();
    keep_lists_whole(layout, &mut kept);
    fill_holes(layout, chances, &mut kept);
    match_headings(layout, &mut kept);
    title.into_iter().filter(|&at| layout.heading_level(at) == 1).for_each(|at| kept[at] = true);
    kept
}

/// Where the model is sure of nothing, the likeliest blocks are still better than none. The bar that gives the best
/// expected F1 is half of that F1.
fn least_chance(layout: &Layout, chances: &[f32]) -> f32 {
    let mut ranked: Vec<_> =
        layout.blocks.iter().zip(chances).map(|(block, chance)| (*chance, block.bytes as f32)).collect();
    ranked.sort_unstable_by(|one, other| other.0.total_cmp(&one.0));
    let expected: f32 = ranked.iter().map(|(chance, bytes)| chance * bytes).sum();
    let scores = ranked.iter().scan((0.0, 0.0), |(right, taken), (chance, bytes)| {
        (*right, *taken) = (*right + chance * bytes, *taken + bytes);
        Some(2.0 * *right / (*taken + expected))
    });
    scores.fold(0.0, f32::max) / 2.0
}

fn kept_bytes(layout: &Layout, kept: &[bool]) -> [Sums; 2] {
    let bytes = layout.blocks.iter().map(|block| block.bytes as f32);
    [Sums::new(bytes.clone().zip(kept).map(|(bytes, is_kept)| if *is_kept { bytes } else { 0.0 })), Sums::new(bytes)]
}

/// A list of plain items is kept whole if most of it is.
fn keep_lists_whole(layout: &Layout, kept: &mut [bool]) {
    let [kept_bytes, bytes] = kept_bytes(layout, kept);
    for (block, is_kept) in layout.blocks.iter().zip(kept) {
        let item = &layout.holders[block.holder];
        let list = &layout.holders[item.parent].blocks;
        *is_kept |= matches!(item.element.name(), "li" | "dt" | "dd") && 2.0 * kept_bytes.over(list) > bytes.over(list);
    }
}

/// Inside an element that is mostly kept, plain text, tables and code go only if the model is sure.
fn fill_holes(layout: &Layout, chances: &[f32], kept: &mut [bool]) {
    let ([kept_bytes, bytes], wider) = (kept_bytes(layout, kept), layout.wider_holders());
    const UNLIKELY: f32 = 0.15;
    for (at, block) in layout.blocks.iter().enumerate() {
        let mut holder = block.holder;
        if matches!(layout.tag_of(at), "li" | "dt" | "dd") {
            holder = layout.holders[holder].parent;
        }
        let around = &layout.holders[wider[holder]].blocks;
        let is_inside = kept_bytes.over(&(around.start..at)) > 0.0 && kept_bytes.over(&(at + 1..around.end)) > 0.0;
        kept[at] |= kept_bytes.over(around) > 0.7 * bytes.over(around)
            && match layout.tag_of(at) {
                "pre" | "table" => is_inside || chances[at] > UNLIKELY,
                "p" | "li" | "dt" | "dd" | "blockquote" => is_inside && chances[at] > UNLIKELY,
                _ => false,
            };
    }
}

/// What is kept has the heading that stands right before it.
fn match_headings(layout: &Layout, kept: &mut [bool]) {
    let wider = layout.wider_holders();
    for at in (0..kept.len().saturating_sub(1)).rev() {
        let (level, next_level) = (layout.heading_level(at), layout.heading_level(at + 1));
        let is_with_next = layout.holders[wider[layout.blocks[at].holder]].blocks.contains(&(at + 1));
        kept[at] |= level > 0 && (next_level == 0 || next_level > level) && kept[at + 1] && is_with_next;
    }
}

/// Those in an element whose text is mostly kept. A caption does not speak for its picture.
pub fn pictures_to_keep<'a>(layout: &Layout<'a>, kept: &[bool]) -> impl Iterator<Item = Part<'a>> {
    let ([kept_bytes, bytes], root) = (kept_bytes(layout, kept), layout.holders[0].element);
    let mut keeps_pictures = vec![true; layout.holders.len()];
    for (index, holder) in layout.holders.iter().enumerate() {
        let is_mostly_kept = 2.0 * kept_bytes.over(&holder.blocks) >= bytes.over(&holder.blocks);
        keeps_pictures[index] = match holder.blocks.is_empty() || holder.element.name() == "figure" {
            true => keeps_pictures[holder.parent] && !is_furniture(holder.element, root),
            false => is_mostly_kept,
        };
    }
    layout.pictures.iter().filter(move |(_, holder)| keeps_pictures[*holder]).map(|(picture, _)| *picture)
}
