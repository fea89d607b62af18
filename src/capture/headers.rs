//! HTTP headers, and the one rule by which cookies are split.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub name: String,
    pub value: String,
    /// The bytes served were not UTF-8, so `value` has one character for each.
    #[serde(skip)]
    pub is_latin1: bool,
}

/// The browser reports each byte of a header as one character: of Latin-1 in some events, and of Windows-1252 in others.
fn served_bytes(reported: &str) -> Option<Vec<u8>> {
    let byte_of = |character: char| {
        let in_windows_1252 = || match encoding_rs::WINDOWS_1252.encode(character.encode_utf8(&mut [0; 4])) {
            (bytes, _, false) => Some(bytes[0]),
            _ => None,
        };
        character.try_into().ok().or_else(in_windows_1252)
    };
    reported.chars().map(byte_of).collect()
}

impl Header {
    pub fn from_browser(name: &str, reported: &str) -> Self {
        let decoded = served_bytes(reported).map(String::from_utf8);
        let is_latin1 = matches!(decoded, Some(Err(_)));
        let value = decoded.and_then(Result::ok).unwrap_or_else(|| reported.into());
        Self { name: name.to_ascii_lowercase(), value, is_latin1 }
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        self.is_latin1.then(|| served_bytes(&self.value)).flatten().map_or(self.value.as_bytes().into(), Cow::Owned)
    }
}

/// Lower-case names, sorted. The values of one name stay in the order sent, on which the fate of a cookie can depend.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Headers(pub Vec<Header>);

impl Headers {
    /// `Retry-After`, which is in seconds or a date.
    pub fn retry_after(&self) -> Option<std::time::Duration> {
        let text = self.get("retry-after")?;
        let date =
            || jiff::Timestamp::now().duration_until(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()).try_into().ok();
        text.trim().parse().map(std::time::Duration::from_secs).ok().or_else(date)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |header| header.name == name).map(|header| header.value.as_str())
    }

    pub fn get<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).next()
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Headers {
    /// The browser joins a repeated header's values with line breaks.
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut headers = Vec::new();
        for (name, values) in pairs {
            headers.extend(values.as_ref().split('\n').map(|value| Header::from_browser(name.as_ref(), value)));
        }
        headers.sort_by(|one: &Header, other| one.name.cmp(&other.name));
        Self(headers)
    }
}

/// Splits `name=value` as cookies do: with no `=`, the whole is the value.
pub fn split_cookie(pair: &str) -> (&str, &str) {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    (name.trim(), value.trim())
}

/// The name and value in a `Set-Cookie` line, or in one that a script gives to `document.cookie`.
pub fn cookie_in(line: &str) -> (&str, &str) {
    split_cookie(line.split(';').next().unwrap_or_default())
}
