//! Keeps a graph's size in step with a page that rewrites or rereads long values. The format has each value whole, so
//! a text that grows in 5,000 steps would be in it 5,000 times.

use foldhash::HashMap;

use super::facts::{Change, Moment, NodeId, Scope, Shape, Step};
use crate::capture::Text;
use crate::graph::Splice;
use crate::recorder::StorageArea;

const LONG_VALUE_BYTES: usize = 1024;
/// Other readers do not know splices, so a page gets none until it has repeated this much.
const WHOLE_REPEATS_BYTES: usize = 8 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Slot {
    Text(ego_tree::NodeId),
    Attribute(NodeId, Text),
    Item(Scope, StorageArea, Text),
}

#[derive(Default)]
pub struct Rewrites {
    /// The slots whose last value is long, each with the step that has it.
    last: HashMap<Slot, (Moment, Text)>,
    repeated_bytes: usize,
    /// By the moment before the step.
    splices: HashMap<Moment, Splice>,
}

impl Rewrites {
    /// What the step at this moment is to hold of a slot's new value.
    pub fn shorten(&mut self, slot: impl FnOnce() -> Slot, value: Option<&Text>, at: Moment) -> Option<Text> {
        let Some(long) = value.filter(|value| value.len() >= LONG_VALUE_BYTES && value.exact_json().is_none()) else {
            if !self.last.is_empty() {
                self.last.remove(&slot());
            }
            return value.cloned();
        };
        let Some((_, old)) = self.last.insert(slot(), (at, long.clone())) else { return value.cloned() };
        let (splice, middle) = Splice::between(&old, long);
        self.repeated_bytes += long.len() - middle.len();
        if self.repeated_bytes <= WHOLE_REPEATS_BYTES || middle.len() > long.len() - LONG_VALUE_BYTES / 2 {
            return value.cloned();
        }
        self.splices.insert(at, splice);
        Some(middle.into())
    }

    /// Makes each slot's last value whole, so that any reader finds the page's final state. Gives the splices left.
    pub fn finish(mut self, steps: &mut [Step]) -> HashMap<Moment, Splice> {
        for (at, whole) in self.last.into_values().filter(|(at, _)| self.splices.remove(at).is_some()) {
            if let Change::Create(Shape::Text { text: value, .. })
            | Change::Attribute { value: Some(value), .. }
            | Change::Storage { value: Some(value), .. } = &mut steps[at.0].change
            {
                *value = whole;
            }
        }
        self.splices
    }
}
