//! Keeps the user's credentials out of all that webvac writes: by name in header and cookie
//! fields, and by value elsewhere.

mod values;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use percent_encoding::percent_decode_str;
use serde_json::Value as Json;
use values::Values;

use crate::capture::{Capture, Headers, split_cookie};
use crate::graph::{Data, EdgeType, Key, NodeType, PageGraph, Value};

pub const MARK: &str = "[redacted]";
/// A shorter value, such as `en`, would match text that has nothing to do with it.
const SHORTEST_MATCHED: usize = 12;
/// For a value with both letters and digits, which is no word or number.
const SHORTEST_MIXED: usize = 8;
/// Their values are words that pages use, such as `application/json`.
const ORDINARY_HEADERS: [&str; 8] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "content-type",
    "sec-ch-ua",
    "user-agent",
    "x-requested-with",
];

#[derive(Debug, Default)]
pub struct Secrets {
    header_names: HashSet<String>,
    cookie_names: HashSet<String>,
    values: Option<Values>,
    /// The headers, cookies and options whose values are too short to be matched in text.
    too_short: Vec<String>,
    /// Those that a login has brought since.
    later: OnceLock<Box<Secrets>>,
}

impl Secrets {
    /// `others` are values with a name each, which are redacted by value alone.
    pub fn new(
        headers: &[(String, String)],
        cookies: &[(&str, &str)],
        proxy_login: Option<&(String, String)>,
        others: &[(String, String)],
    ) -> Self {
        let in_headers = headers
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case("cookie"))
            .flat_map(|(_, line)| line.split(';').map(split_cookie));
        let cookies: Vec<_> = cookies.iter().copied().chain(in_headers).collect();
        let mut header_names: HashSet<_> = headers.iter().map(|(name, _)| name.to_ascii_lowercase()).collect();
        let mut values: Vec<(&str, String)> =
            cookies.iter().map(|(name, value)| (*name, value.trim_matches('"').into())).collect();
        values.extend(others.iter().map(|(name, value)| (&**name, value.clone())));
        let is_ordinary =
            |name: &str| ["cookie"].iter().chain(&ORDINARY_HEADERS).any(|ordinary| ordinary.eq_ignore_ascii_case(name));
        for (name, value) in headers.iter().filter(|(name, _)| !is_ordinary(name)) {
            values.extend(credentials_in(value).into_iter().map(|part| (&**name, part)));
        }
        if let Some((user, password)) = proxy_login {
            header_names.insert("proxy-authorization".into());
            values.extend(
                [password.clone(), BASE64_STANDARD.encode(format!("{user}:{password}"))]
                    .map(|value| ("--proxy", value)),
            );
        }
        let short = values.iter().filter(|(_, value)| !value.is_empty() && !is_distinctive(value));
        let too_short = short.map(|(name, _)| name.to_string()).collect::<BTreeSet<_>>().into_iter().collect();
        let values: BTreeSet<_> = values
            .into_iter()
            .map(|(_, value)| value)
            .filter(|value| !is_an_address(value) || others.iter().any(|(_, other)| other == value))
            .flat_map(|value| [percent_decode_str(&value).decode_utf8_lossy().into_owned(), value])
            .filter(|value| is_distinctive(value))
            .flat_map(|value| escapes_of(&value).into_iter().flat_map(|text| in_base64(&text)).chain([value]))
            .collect();
        let values = (!values.is_empty()).then(|| Values::new(values));
        Self {
            header_names,
            cookie_names: cookies.iter().map(|(name, _)| (*name).into()).collect(),
            values,
            too_short,
            later: OnceLock::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all().all(|each| each.header_names.is_empty() && each.cookie_names.is_empty() && each.values.is_none())
    }

    pub fn warn_of_short_ones(&self) {
        if !self.too_short.is_empty() {
            let names = crate::text::shortened(&self.too_short.join(", "), 300);
            tracing::warn!(
                "these values are too short to tell from other text, so a page that repeats them leaves them in the scan: {names}"
            );
        }
    }

    pub fn add(&self, more: Self) {
        if let Err(more) = self.later.set(Box::new(more)) {
            self.later.wait().add(*more);
        }
    }

    fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |each| each.later.get().map(|later| &**later))
    }

    fn has_cookie(&self, name: &str) -> bool {
        self.all().any(|each| each.cookie_names.contains(name))
    }

    /// In order of their starts.
    fn places_in(&self, bytes: &[u8]) -> Vec<std::ops::Range<usize>> {
        let mut places: Vec<_> =
            self.all().flat_map(|each| &each.values).flat_map(|values| values.places_in(bytes)).collect();
        places.sort_by_key(|place| place.start);
        places
    }

    pub fn occur_in(&self, text: &str) -> bool {
        !self.places_in(text.as_bytes()).is_empty()
    }

    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let (mut redacted, mut from) = (Vec::new(), 0);
        for place in self.places_in(bytes) {
            if let Some(between) = bytes.get(from..place.start) {
                redacted.extend([between, MARK.as_bytes()].concat());
            }
            from = from.max(place.end);
        }
        if from == 0 { bytes.into() } else { [&redacted, &bytes[from..]].concat().into() }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    /// String by string, as a match across JSON's own syntax would break it.
    pub fn json(&self, value: &mut Json) {
        match value {
            Json::String(text) if self.occur_in(text) => *text = self.text(text).into(),
            Json::Number(number) if self.occur_in(&number.to_string()) => *value = MARK.into(),
            Json::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Json::Object(members) => {
                members.values_mut().for_each(|member| self.json(member));
                *members = std::mem::take(members)
                    .into_iter()
                    .map(|(name, member)| (self.text(&name).into(), member))
                    .collect();
            }
            _ => {}
        }
    }

    /// `a=1; b=2`, or with `count` 1, a `Set-Cookie` line.
    fn cookie_line(&self, line: &str, count: usize) -> String {
        let redact = |(index, pair): (usize, &str)| match pair.split_once('=') {
            Some((name, _)) if index < count && self.has_cookie(name.trim()) => format!("{name}={MARK}"),
            _ => pair.to_owned(),
        };
        line.split(';').enumerate().map(redact).collect::<Vec<_>>().join(";")
    }

    fn headers(&self, headers: &mut Headers, were_sent: bool) {
        for header in &mut headers.0 {
            header.value = match &*header.name {
                "cookie" => self.cookie_line(&header.value, usize::MAX),
                "set-cookie" => self.cookie_line(&header.value, 1),
                name if were_sent && self.header_names.contains(name) => MARK.into(),
                _ => continue,
            };
        }
    }

    /// The part that goes by name. URLs and bodies wait until they are written, as graphs are joined on them.
    pub fn fields_of(&self, capture: &mut Capture) {
        for hop in capture.hops_mut().filter(|_| !self.is_empty()) {
            self.headers(&mut hop.headers, true);
            if let Some(response) = &mut hop.response {
                self.headers(&mut response.headers, false);
                for cookie in response.cookies.iter_mut().filter(|cookie| self.has_cookie(&cookie.name)) {
                    cookie.value = MARK.into();
                }
            }
        }
    }

    pub fn graph(&self, page: &mut PageGraph) {
        if self.is_empty() {
            return;
        }
        for index in page.graph.edge_indices() {
            let (source, target) = page.graph.edge_endpoints(index).expect("it is this graph's");
            let is_jar = [source, target].iter().any(|&end| page.graph[end].kind == NodeType::CookieJar);
            let edge = &mut page.graph[index];
            if let Some(Json::String(value)) =
                is_jar.then(|| serde_json::from_str(edge.text(Key::Value)).ok()).flatten()
            {
                let value = match edge.kind {
                    EdgeType::StorageSet if self.has_cookie(edge.text(Key::Key).trim()) => {
                        format!("{MARK}{}", value.find(';').map_or("", |at| &value[at..]))
                    }
                    EdgeType::StorageSet => value,
                    _ => self.cookie_line(&value, usize::MAX),
                };
                edge.data.set(Key::Value, &*Json::from(value).to_string());
            }
            self.data(&mut edge.data);
        }
        page.graph.node_weights_mut().for_each(|node| self.data(&mut node.data));
        for text in page.description.notes.values_mut().chain([&mut page.description.url]) {
            *text = self.text(text).into();
        }
    }

    fn data(&self, data: &mut Data) {
        let mut altered = false;
        for (_, value) in &mut data.0 {
            let Value::Text(text) = value else { continue };
            if let Cow::Owned(redacted) = self.text(text) {
                *text = redacted.into();
            }
            altered |= text.contains(MARK);
        }
        if altered {
            data.set(Key::Redacted, true);
        }
    }
}

/// The parts of a storage item that can be credentials. An item is often JSON, and mostly holds settings and text.
pub fn tokens_in(item: &str) -> Vec<String> {
    const LONGEST: usize = 8 << 10;
    let is_token = |part: &&str| {
        part.len() <= LONGEST
            && part.contains(char::is_numeric)
            && part.contains(char::is_alphabetic)
            && is_distinctive(part)
            && !is_an_address(part)
    };
    item.split(|character: char| character.is_whitespace() || "\"\\".contains(character))
        .filter(is_token)
        .map(String::from)
        .collect()
}

fn is_distinctive(value: &str) -> bool {
    let is_mixed = value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
    value.chars().count() >= if is_mixed { SHORTEST_MIXED } else { SHORTEST_MATCHED }
}

/// A header's value less any scheme such as `Bearer`, each long parameter in it, and the password of `Basic`.
fn credentials_in(value: &str) -> Vec<String> {
    let is_scheme = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let (scheme, token) = value.split_once(' ').filter(|(first, _)| is_scheme(first)).unwrap_or(("", value));
    let parameters =
        token.split([',', ';']).filter_map(|pair| Some(pair.split_once('=')?.1.trim().trim_matches('"').to_owned()));
    let login = BASE64_STANDARD.decode(token.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"));
    let password = login.and_then(|login| Some(str::from_utf8(&login).ok()?.split_once(':')?.1.to_owned()));
    // An unknown first word may be a part of the secret, and no scheme.
    let is_known = ["", "bearer", "basic", "token", "apikey"].iter().any(|known| known.eq_ignore_ascii_case(scheme));
    let (main, other) = if is_known { (token.trim(), None) } else { (value, Some(token.trim().to_owned())) };
    parameters.chain(other).filter(|part| is_distinctive(part)).chain([main.to_owned()]).chain(password).collect()
}

/// What a value may have become before it was put in base64, where no pattern can see its escapes.
fn escapes_of(value: &str) -> BTreeSet<String> {
    /// What `encodeURIComponent`, `encodeURI` and `escape` leave alone, besides letters and digits.
    const KEPT: [&str; 3] = ["-_.!~*'()", "-_.!~*'();/?:@&=+$,#", "-_.*@+/"];
    let in_urls = KEPT.map(|kept| {
        let is_kept = |byte: u8| byte.is_ascii_alphanumeric() || kept.as_bytes().contains(&byte);
        value.bytes().map(|byte| if is_kept(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
    });
    let in_form = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let quoted = Json::from(value).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    [value.into(), in_json.into(), in_json.replace('/', r"\/"), in_form].into_iter().chain(in_urls).collect()
}

/// Base64 takes three bytes at a time, so what it makes of a value inside a text depends on where that
/// starts. Up to two bytes at each end are left out.
fn in_base64(value: &str) -> Vec<String> {
    let groups = (0..3).map(|skipped| &value.as_bytes()[skipped..]).map(|rest| &rest[..rest.len() / 3 * 3]);
    groups.flat_map(|bytes| [BASE64_STANDARD.encode(bytes), BASE64_URL_SAFE.encode(bytes)]).collect()
}

/// A referrer or a landing page is no credential, and matching it would blot out the site's own URLs.
fn is_an_address(value: &str) -> bool {
    let plain = percent_decode_str(value).decode_utf8_lossy();
    let is_name = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-".contains(&byte);
    let is_domain = plain.contains('.') && plain.bytes().all(is_name) && crate::urls::has_known_suffix(&plain);
    is_domain
        || url::Url::parse(&plain)
            .is_ok_and(|url| crate::urls::is_web(&url) && url.query().is_none() && url.username().is_empty())
}

#[test]
fn addresses_and_ordinary_headers_are_not_matched_as_secrets() {
    let headers =
        [("Referer", "https://example.com/"), ("Accept", "application/json"), ("Acceptance", "0123456789abcdef")];
    let headers = headers.map(|(name, value)| (name.into(), value.into()));
    let secrets = Secrets::new(
        &headers,
        &[("from", "https%3A%2F%2Fexample.com%2Fshop"), ("site", "www.example.com"), ("id", "0123456789ab")],
        None,
        &[],
    );
    assert_eq!(
        secrets.text("https://example.com/shop www.example.com application/json 0123456789ab 0123456789abcdef"),
        "https://example.com/shop www.example.com application/json [redacted] [redacted]"
    );
}

#[test]
fn a_value_is_found_however_common_encoders_write_it() {
    let secrets = Secrets::new(&[], &[("id", "0123456789 ~!(a)/b+c=")], None, &[]);
    for written in [
        "0123456789%20~!(a)%2Fb%2Bc%3D",
        "0123456789+%7E%21%28a%29%2Fb%2Bc%3D",
        "0123456789%20~%21%28a%29/b%2Bc%3D",
        "0123456789%20~!(a)/b+c=",
        "0123456789+~!(a)%2fb%2bc%3d",
        "0123456789%2520~!(a)%252Fb%252Bc%253D",
        r"0123456789 ~!(a)\/b+c=",
        r"0123456789 ~!(a)\\\/b+c=",
        r"0123456789 ~!(a)\\/b+c=",
        r"0123456789 ~!(a)/b+c\u003d",
        r"0123456789 ~!(a)/b\u002Bc=",
        "0123456789 ~!(a)&#x2F;b+c&#x3D;",
        "0123456789 ~!(a)/b&#x2B;c=",
    ] {
        assert_eq!(secrets.text(written), MARK);
    }
}

#[test]
fn a_value_is_found_in_base64_wherever_it_starts() {
    let secrets = Secrets::new(&[], &[("id", "0123456789>?>?abcdef")], None, &[]);
    for name in ["a", "ab", "abc"] {
        let written = BASE64_STANDARD.encode(format!("{name}=0123456789>?>?abcdef; other=1"));
        assert!(secrets.occur_in(&written.replace('+', "%2B").replace('/', "%2F")));
        assert!(secrets.occur_in(&written.replace('+', "-").replace('/', "_")));
    }
}

#[test]
fn a_value_is_found_in_base64_after_it_was_escaped() {
    let secrets = Secrets::new(&[], &[("id", "s:0123/45~67+89 \\abcdef")], None, &[]);
    for escaped in [
        "s%3A0123%2F45~67%2B89%20%5Cabcdef",
        "s:0123/45~67+89%20%5Cabcdef",
        "s%3A0123/45%7E67+89%20%5Cabcdef",
        "s%3A0123%2F45%7E67%2B89+%5Cabcdef",
        r"s:0123/45~67+89 \\abcdef",
        r"s:0123\/45~67+89 \\abcdef",
    ] {
        assert!(secrets.occur_in(&BASE64_STANDARD.encode(format!("id={escaped}"))), "{escaped}");
    }
}

#[test]
fn a_value_with_a_space_is_found_whole_and_without_its_first_word() {
    let secrets = Secrets::new(&[("X-Key".into(), "correcthorse batteryandstaple".into())], &[], None, &[]);
    assert_eq!(secrets.text("correcthorse batteryandstaple, batteryandstaple"), "[redacted], [redacted]");
}
