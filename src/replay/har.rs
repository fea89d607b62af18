//! Reads HAR files an entry at a time, so that no whole file is ever in memory.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::Encoding;
use jiff::Timestamp;
use regex::bytes::Regex;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use url::form_urlencoded;

use super::record::{Place, Record, RequestFacts, SideFiles, Stored};
use super::span::Span;
use crate::capture::{Headers, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    pageref: Option<Arc<str>>,
    started_date_time: Option<String>,
    request: Message,
    response: Option<Message>,
}

/// A request or a response. Browsers write `null` for much that they do not know.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    method: String,
    url: Text,
    status: Option<i32>,
    status_text: Option<Text>,
    headers: Option<Vec<Pair>>,
    #[serde(alias = "postData")]
    content: Option<Content>,
    #[serde(rename = "redirectURL")]
    redirect_url: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pair {
    name: Text,
    value: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    size: Option<f64>,
    mime_type: Option<Text>,
    text: Option<Text>,
    #[serde(alias = "_encoding")]
    encoding: Option<String>,
    params: Option<Vec<Pair>>,
    /// Playwright's name for a body that is in a file of its own.
    #[serde(rename = "_file")]
    file: Option<String>,
    /// Only in webvac's files, whose text is the body's own bytes.
    #[serde(rename = "_hash")]
    hash: Option<IgnoredAny>,
    #[serde(rename = "_truncated")]
    truncated: Option<IgnoredAny>,
}

fn pairs(given: &Option<Vec<Pair>>) -> impl Iterator<Item = (&str, &str)> {
    given.iter().flatten().map(|pair| (&*pair.name, pair.value.as_deref().unwrap_or_default()))
}

impl Message {
    /// With the type and the redirect's target that some files give only outside the headers.
    fn headers(&self) -> Headers {
        let kind = self.content.as_ref().and_then(|content| content.mime_type.as_deref());
        let implied =
            [("content-type", kind.filter(|kind| *kind != "x-unknown")), ("location", self.redirect_url.as_deref())];
        let is_missing = |name: &str| pairs(&self.headers).all(|(given, _)| !given.eq_ignore_ascii_case(name));
        let implied =
            implied.into_iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)));
        let mut headers: Headers = pairs(&self.headers).chain(implied.filter(|(name, _)| is_missing(name))).collect();
        // Chrome writes each byte as a character, and others write the text. Either way it was sent as UTF-8.
        headers.0.iter_mut().for_each(|header| header.is_latin1 = false);
        headers
    }
}

impl SideFiles {
    /// A HAR may come from anyone, so a name leads to no hidden file and not out of the folder.
    fn find(&self, name: &str) -> Option<Span> {
        match self {
            Self::Zipped(files) => files.get(name).cloned(),
            Self::Folder(folder) => {
                let path = folder.join(name).canonicalize().ok().filter(|path| path.is_file())?;
                let is_hidden =
                    path.strip_prefix(folder).ok()?.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
                Span::of_file(&path).ok().filter(|_| !is_hidden)
            }
        }
    }
}

impl Content {
    fn side_file(&self, side_files: &SideFiles) -> Option<Span> {
        side_files.find(self.file.as_ref()?)
    }

    fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    fn is_base64(&self) -> bool {
        self.encoding.as_deref() == Some("base64")
    }

    fn inline_bytes(&self) -> Vec<u8> {
        match self.is_base64() {
            true => BASE64_STANDARD.decode(self.text().replace(['\r', '\n'], "")).unwrap_or_default(),
            false if self.text().is_empty() => {
                form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs(&self.params)).finish().into()
            }
            false => self.text().into(),
        }
    }

    fn is_missing(&self, side_files: &SideFiles) -> bool {
        let is_expected = self.size > Some(0.0) || self.file.is_some() || self.truncated.is_some();
        is_expected && self.text().is_empty() && self.side_file(side_files).is_none()
    }
}

impl Entry {
    fn into_record(self, entry: Span, side_files: &Arc<SideFiles>) -> Option<Record> {
        let (request, response) = (self.request, self.response?);
        let (content, headers) = (response.content.as_ref(), response.headers());
        let has_text = content.is_some_and(|content| !content.text().is_empty());
        // Browsers give a revalidated response the body that was in their cache.
        let status = response.status.map(|status| if status == 304 && has_text { 200 } else { status })?;
        let started = self.started_date_time.and_then(|time| time.parse::<Timestamp>().ok()).unwrap_or_default();
        let place = Place::Har { entry, side_files: side_files.clone() };
        let mut record =
            Record::new(&request.url, started.as_millisecond() as f64, status.try_into().ok()?, &headers, place)?;
        record.page = self.pageref;
        record.lacks_body = content.is_some_and(|content| content.is_missing(side_files))
            || status == 206 && !has_text && content.is_none_or(|content| content.file.is_none());
        let body = match &request.content {
            Some(sent) => {
                sent.side_file(side_files).map_or_else(|| Some(sent.inline_bytes()), |file| file.bytes().ok())
            }
            // The body of a beacon or a `Blob` is often left out.
            None => (request.method != "POST").then(Vec::new),
        };
        record.note_request(&RequestFacts { headers: request.headers(), method: request.method, body });
        Some(record)
    }
}

struct Counting<'a, R>(R, &'a Cell<u64>);

impl<R: BufRead> Read for Counting<'_, R> {
    /// The JSON reader asks for one byte at a time.
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((to, from)) = buffer.first_mut().zip(self.0.fill_buf()?.first()) else { return Ok(0) };
        *to = *from;
        self.0.consume(1);
        self.1.update(|count| count + 1);
        Ok(1)
    }
}

/// Goes down `path` to the list of entries, and hands each on. With no entry, it only says where the list starts.
struct Descent<'a> {
    path: &'static [&'static str],
    visit: &'a mut dyn FnMut(Option<Entry>),
}

impl<'de> DeserializeSeed<'de> for Descent<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.path.is_empty() { deserializer.deserialize_seq(self) } else { deserializer.deserialize_map(self) }
    }
}

impl<'de> Visitor<'de> for Descent<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a HAR log")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = members.next_key::<String>()? {
            match name == self.path[0] {
                true => members.next_value_seed(Descent { path: &self.path[1..], visit: self.visit })?,
                false => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        (self.visit)(None);
        while let Some(entry) = entries.next_element()? {
            (self.visit)(Some(entry));
        }
        Ok(())
    }
}

/// Gives the entries up to any damage, and that.
pub fn index(file: &Span, side_files: &Arc<SideFiles>) -> io::Result<(Vec<Record>, Option<io::Error>)> {
    let (position, mut start, mut records) = (Cell::new(0), 0, Vec::new());
    let mut visit = |entry: Option<Entry>| {
        let span = file.part(start, position.get() - start);
        records.extend(entry.and_then(|entry| entry.into_record(span, side_files)));
        start = position.get();
    };
    let mut json = serde_json::Deserializer::from_reader(Counting(file.open()?, &position));
    let damage = Descent { path: &["log", "entries"], visit: &mut visit }.deserialize(&mut json).err();
    Ok((records, damage.map(Into::into)))
}

/// A HAR's text is decoded, while its headers and markup still name the charset that it was sent in.
fn in_declared_charset(text: &str, content_type: &str) -> Vec<u8> {
    static CHARSET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)(?:^[^<]*;\s*|<meta[^>]*|<\?xml[^>]*|^@)(?:charset|encoding)[=\s]+["']?([-\w]+)"#)
            .expect("the pattern is valid")
    });
    let declared = |text: &[u8]| Encoding::for_label(&CHARSET.captures(text)?[1]);
    let is_markup = ["html", "xml", "css"].iter().any(|kind| content_type.contains(kind));
    let in_markup = || declared(&text.as_bytes()[..text.len().min(1024)]).filter(|_| is_markup);
    declared(content_type.as_bytes()).or_else(in_markup).unwrap_or(encoding_rs::UTF_8).encode(text).0.into()
}

pub fn read(entry: &Span, side_files: &SideFiles) -> io::Result<Stored> {
    let bytes = entry.bytes()?;
    // The span starts where the entry before it ended, and so before a comma.
    let entry: Entry = serde_json::from_slice(&bytes[memchr::memchr(b'{', &bytes).unwrap_or_default()..])?;
    let response = entry.response.unwrap_or_default();
    let (headers, content) = (response.headers(), response.content.unwrap_or_default());
    let body: Box<dyn BufRead + Send> = match content.side_file(side_files) {
        Some(file) => Box::new(file.open()?),
        None if content.is_base64() || content.hash.is_some() => Box::new(Cursor::new(content.inline_bytes())),
        None => {
            Box::new(Cursor::new(in_declared_charset(content.text(), headers.get("content-type").unwrap_or_default())))
        }
    };
    let reason = response.status_text.filter(|_| response.status != Some(304)).as_deref().unwrap_or("OK").into();
    Ok(Stored { reason, headers, body, is_decoded: true })
}
