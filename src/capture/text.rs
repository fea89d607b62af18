//! A string from a page, which may hold lone surrogates that Rust's strings cannot.

use std::fmt::{self, Write};
use std::ops::Deref;
use std::sync::Arc;

use ecow::EcoString;
use serde::de::{Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

/// Reads as the string with U+FFFD for each lone surrogate, and remembers the exact one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text {
    /// Most are a few letters, which this holds with no allocation.
    lossy: EcoString,
    exact_json: Option<Arc<String>>,
}

impl Text {
    pub fn shared(&self) -> EcoString {
        self.lossy.clone()
    }

    /// The exact string as a JSON literal, if it differs from what `self` reads as.
    pub fn exact_json(&self) -> Option<&str> {
        self.exact_json.as_ref().map(|json| json.as_str())
    }

    /// The exact string as a JSON literal.
    pub fn to_json(&self) -> String {
        self.exact_json().map_or_else(|| serde_json::to_string(&*self.lossy).expect("it is a string"), Into::into)
    }

    /// `serde_json` hands over lone surrogates as three bytes each, as WTF-8 has them.
    pub fn from_wtf8(mut bytes: &[u8]) -> Self {
        if let Ok(text) = std::str::from_utf8(bytes) {
            return text.into();
        }
        let (mut lossy, mut exact) = (String::new(), String::from('"'));
        while let Some(chunk) = bytes.utf8_chunks().next() {
            let quoted = serde_json::Value::from(chunk.valid()).to_string();
            lossy.push_str(chunk.valid());
            exact.push_str(&quoted[1..quoted.len() - 1]);
            let [_, high, low, rest @ ..] = &bytes[chunk.valid().len()..] else { break };
            lossy.push(char::REPLACEMENT_CHARACTER);
            let _ = write!(exact, "\\u{:04x}", 0xd000 | (u32::from(high & 0x3f) << 6) | u32::from(low & 0x3f));
            bytes = rest;
        }
        Self { lossy: lossy.into(), exact_json: Some((exact + "\"").into()) }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self { lossy: text.into(), exact_json: None }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.lossy
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextVisitor;
        impl Visitor<'_> for TextVisitor {
            type Value = Text;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text::from_wtf8(bytes))
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(text.into())
            }
        }
        deserializer.deserialize_bytes(TextVisitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lone_surrogates_are_replaced_and_remembered() {
        let json = r#""a\ud800\"😀\udfff""#;
        let text: Text = serde_json::from_str(json).unwrap();
        assert_eq!(&*text, "a\u{fffd}\"😀\u{fffd}");
        assert_eq!(text.exact_json(), Some(json));
    }
}
