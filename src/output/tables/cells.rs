//! Takes a table's cells straight from a typed row. A JSON object for each row would make an export an eighth slower.

use serde::Serialize;
use serde::ser::{Error as _, Impossible, SerializeMap, SerializeStruct, Serializer};
use serde_json::{Error, Value};

use crate::analysis::tables::{Column, ColumnType};

#[derive(Clone, Debug)]
pub enum Cell {
    Null,
    Text(String),
    Integer(i64),
    Boolean(bool),
    Time(jiff::Timestamp),
}

impl Cell {
    /// A pipeline can have put anything in a record. What does not fit its column is null.
    pub fn new(value: Value, kind: ColumnType) -> Self {
        let cell = match (kind, value) {
            (_, Value::Null) => None,
            (ColumnType::Text, Value::String(text)) => Some(Self::Text(text)),
            (ColumnType::Text, other) => Some(Self::Text(other.to_string())),
            (ColumnType::Integer, value) => value.as_i64().map(Self::Integer),
            (ColumnType::Boolean, value) => value.as_bool().map(Self::Boolean),
            (ColumnType::Time, value) => value.as_str().and_then(|time| time.parse().ok()).map(Self::Time),
        };
        cell.unwrap_or(Self::Null)
    }
}

/// The keys that a table's columns are at.
#[derive(Default)]
pub struct Shape {
    /// The place and type of the column whose value this is.
    column: Option<(usize, ColumnType)>,
    members: foldhash::HashMap<&'static str, Shape>,
}

impl Shape {
    pub fn new<'a>(columns: impl Iterator<Item = (usize, &'a Column)>) -> Self {
        let mut root = Self::default();
        for (place, column) in columns {
            let shape = column.path.split('.').fold(&mut root, |shape, key| shape.members.entry(key).or_default());
            shape.column = Some((place, column.kind));
        }
        root
    }

    pub fn fill<T: Serialize + ?Sized>(&self, cells: &mut [Cell], value: &T) {
        match self.column {
            Some((place, kind)) => cells[place] = Cell::new(serde_json::to_value(value).unwrap_or_default(), kind),
            // What has no members leaves its cells null.
            None => _ = value.serialize(Picker { shape: self, cells, member: None }),
        }
    }
}

struct Picker<'a> {
    shape: &'a Shape,
    cells: &'a mut [Cell],
    /// That of the key whose value comes next.
    member: Option<&'a Shape>,
}

impl SerializeMap for Picker<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.member = serde_json::to_value(key)?.as_str().and_then(|key| self.shape.members.get(key));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.member.into_iter().for_each(|member| member.fill(self.cells, value));
        Ok(())
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

impl SerializeStruct for Picker<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Result<(), Error> {
        self.member = self.shape.members.get(key);
        self.serialize_value(value)
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

macro_rules! refuse {
    ($($method:ident $(<$item:ident>)? ($($argument:ty),*) -> $answer:ty;)*) => {$(
        fn $method $(<$item: Serialize + ?Sized>)? (self, $(_: $argument),*) -> Result<$answer, Error> {
            Err(Error::custom("it has no members"))
        }
    )*};
}

type Name = &'static str;
type Refused = Impossible<(), Error>;

impl Serializer for Picker<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeSeq = Refused;
    type SerializeTuple = Refused;
    type SerializeTupleStruct = Refused;
    type SerializeTupleVariant = Refused;
    type SerializeStructVariant = Refused;

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_struct(self, _: Name, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    refuse! {
        serialize_bool(bool) -> (); serialize_char(char) -> (); serialize_str(&str) -> (); serialize_bytes(&[u8]) -> ();
        serialize_i8(i8) -> (); serialize_i16(i16) -> (); serialize_i32(i32) -> (); serialize_i64(i64) -> ();
        serialize_u8(u8) -> (); serialize_u16(u16) -> (); serialize_u32(u32) -> (); serialize_u64(u64) -> ();
        serialize_f32(f32) -> (); serialize_f64(f64) -> (); serialize_none() -> (); serialize_unit() -> ();
        serialize_unit_struct(Name) -> (); serialize_unit_variant(Name, u32, Name) -> ();
        serialize_newtype_struct<T>(Name, &T) -> (); serialize_newtype_variant<T>(Name, u32, Name, &T) -> ();
        serialize_seq(Option<usize>) -> Refused; serialize_tuple(usize) -> Refused;
        serialize_tuple_struct(Name, usize) -> Refused; serialize_tuple_variant(Name, u32, Name, usize) -> Refused;
        serialize_struct_variant(Name, u32, Name, usize) -> Refused;
    }
}
