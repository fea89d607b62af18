//! Reads a batch of the recorder's events. It is one flat JSON array, which the page builds and writes
//! fastest: the hub's id, then each event's number and fields.

use std::fmt;

use serde::de::value::{EnumAccessDeserializer, U32Deserializer};
use serde::de::{DeserializeSeed, EnumAccess, Error, SeqAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Event;
use crate::capture::HubId;

#[derive(Debug)]
pub struct Batch(pub HubId, pub Vec<Event>);

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(BatchVisitor)
    }
}

struct BatchVisitor;

impl<'de> Visitor<'de> for BatchVisitor {
    type Value = Batch;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an array of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Batch, A::Error> {
        let hub = items.next_element()?.ok_or_else(|| Error::missing_field("hub"))?;
        let mut events = Vec::new();
        while let Some(number) = items.next_element()? {
            events.push(Event::deserialize(EnumAccessDeserializer::new(Variant { number, fields: &mut items }))?);
        }
        Ok(Batch(hub, events))
    }
}

/// Takes as many of the array's items as its variant has fields.
struct Variant<A> {
    number: u32,
    fields: A,
}

impl<'de, A: SeqAccess<'de>> EnumAccess<'de> for Variant<A> {
    type Error = A::Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), A::Error> {
        Ok((seed.deserialize(U32Deserializer::<A::Error>::new(self.number))?, self))
    }
}

impl<'de, A: SeqAccess<'de>> VariantAccess<'de> for Variant<A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<S::Value, A::Error> {
        self.fields.next_element_seed(seed)?.ok_or_else(|| Error::missing_field("0"))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_seq(self.fields)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_seq(self.fields)
    }
}

/// How many values a batch has, from its commas outside strings, which is far quicker than reading it.
pub fn count_fields(json: &str) -> usize {
    let (mut count, mut is_in_string, mut is_escaped) = (1, false, false);
    for byte in json.bytes() {
        count += usize::from((byte == b',') & !is_in_string);
        is_in_string ^= (byte == b'"') & !is_escaped;
        is_escaped = (byte == b'\\') & !is_escaped;
    }
    count
}

#[test]
fn commas_within_strings_part_no_fields() {
    assert_eq!(count_fields(r#"[1,"a,\",b\\",[2,3],""]"#), 5);
}
