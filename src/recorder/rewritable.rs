//! A value that the recorder may send as its difference from an earlier one: see `js/core/rewrites.js`.

use std::fmt;

use foldhash::HashMap;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::capture::Text;

#[derive(Debug)]
pub enum Rewritable {
    Whole(Text),
    /// A slot, how many UTF-16 units of its last value stay at the start and at the end, and what lies between them.
    Changed(Box<(u32, usize, usize, String)>),
}

/// The last value of each of a hub's slots.
#[derive(Default)]
pub struct Slots(HashMap<u32, Text>);

impl Slots {
    /// Gives none for a difference that does not fit the slot's value.
    pub fn read(&mut self, value: Rewritable) -> Option<Text> {
        let (slot, head, tail, middle) = match value {
            Rewritable::Whole(text) => return Some(text),
            Rewritable::Changed(change) => *change,
        };
        let last = self.0.entry(slot).or_default();
        let (head, tail) = match last.is_ascii() {
            true => (head, tail),
            false => (bytes_in(last.chars(), head)?, bytes_in(last.chars().rev(), tail)?),
        };
        let end = last.len().checked_sub(tail).filter(|end| *end >= head)?;
        if head < end || !middle.is_empty() {
            *last = Text::from(&*[&last[..head], &middle, &last[end..]].concat());
        }
        Some(last.clone())
    }
}

fn bytes_in(mut characters: impl Iterator<Item = char>, mut units: usize) -> Option<usize> {
    let mut bytes = 0;
    while units > 0 {
        let character = characters.next()?;
        (units, bytes) = (units.checked_sub(character.len_utf16())?, bytes + character.len_utf8());
    }
    Some(bytes)
}

impl<'de> Deserialize<'de> for Rewritable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrChange;
        impl<'de> Visitor<'de> for TextOrChange {
            type Value = Rewritable;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string, or a change to one")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Rewritable, E> {
                Ok(Rewritable::Whole(Text::from_wtf8(bytes)))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Rewritable, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(items)).map(Rewritable::Changed)
            }
        }
        deserializer.deserialize_bytes(TextOrChange)
    }
}
