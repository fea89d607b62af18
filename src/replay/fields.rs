//! Takes a request apart into named values, and says how two requests differ in them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use url::{Position, Url, form_urlencoded};

use crate::capture::Millis;
use crate::urls::host_without_www;

/// The index keeps this many of a body's values. The digest covers the rest.
const MAX_BODY_FIELDS: usize = 64;
/// Clocks and time zones put a page's idea of the time this far from ours.
const CLOCK_SPREAD: Millis = 86_400_000.0;

static TIMESTAMPS: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]{10,}").expect("the pattern is valid"));

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Kind {
    /// The time, a random number or a cache buster, which never selects the answer.
    Noise,
    /// Looks generated. It may be a session's id, or the id of what is asked for.
    Token,
    Plain,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    name: u32,
    value: u32,
    kind: Kind,
    is_id: bool,
}

#[derive(Debug, Default)]
pub struct SentBody {
    /// 0 for no body.
    pub digest: u64,
    pub fields: Box<[Field]>,
}

/// Counts of values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Difference {
    pub equal: usize,
    pub tokens: usize,
    pub plain: usize,
    pub has_other_id: bool,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Unix time in seconds or finer, near `at`.
fn is_time(digits: &str, at: Millis) -> bool {
    digits[..10].parse::<f64>().is_ok_and(|seconds| (seconds * 1000.0 - at).abs() < CLOCK_SPREAD)
}

pub fn names_callback(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name == "cb" || name.contains("callback") || name.contains("jsonp")
}

impl Field {
    fn new(name: &str, value: &str, at: Millis) -> Self {
        let lower = name.to_ascii_lowercase();
        let is_buster = ["_", "_ga", "ord", "rnd", "rand", "random", "timestamp", "fbclid", "gclid"].contains(&&*lower)
            || ["cache", "bust", "utm_"].iter().any(|part| lower.contains(part))
            || names_callback(name);
        let is_fraction = value.strip_prefix("0.").is_some_and(|rest| rest.len() > 7 && rest.parse::<u128>().is_ok());
        let has_time = TIMESTAMPS.find_iter(value).any(|digits| is_time(digits.as_str(), at));
        let is_generated = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-=+/~".contains(&byte))
            && (value.len() >= 6 && value.contains(|digit: char| digit.is_ascii_digit()) || value.len() >= 20);
        // A long value with the time somewhere in it says much else too.
        let kind = match () {
            _ if is_buster || is_fraction || has_time && value.len() <= 48 => Kind::Noise,
            _ if has_time || is_generated => Kind::Token,
            _ => Kind::Plain,
        };
        Self { name: hash(name) as u32, value: hash(value) as u32, kind, is_id: lower == "id" }
    }
}

fn form_fields(form: &[u8], at: Millis) -> impl Iterator<Item = Field> {
    form_urlencoded::parse(form).map(move |(name, value)| match value.is_empty() {
        true => Field::new("", &name, at),
        false => Field::new(&name, &value, at),
    })
}

fn add_json_fields(name: &str, value: &Value, at: Millis, fields: &mut Vec<Field>) {
    match value {
        Value::Object(members) => members.iter().for_each(|(name, member)| add_json_fields(name, member, at, fields)),
        Value::Array(items) => items.iter().for_each(|item| add_json_fields(name, item, at, fields)),
        Value::String(text) => fields.push(Field::new(name, text, at)),
        other => fields.push(Field::new(name, &other.to_string(), at)),
    }
}

impl SentBody {
    pub fn new(bytes: &[u8], content_type: &str, at: Millis) -> Self {
        if bytes.is_empty() {
            return Self::default();
        }
        let Ok(text) = str::from_utf8(bytes) else {
            let digest = hash(bytes);
            return Self {
                digest,
                fields: [Field { name: 0, value: digest as u32, kind: Kind::Token, is_id: false }].into(),
            };
        };
        let mut fields = Vec::new();
        // Each request has a boundary of its own.
        let digest = if let Some((_, boundary)) = content_type.split_once("boundary=") {
            let parts: Vec<_> = text.split(&format!("--{}", boundary.trim_matches('"'))).collect();
            let named = parts.iter().filter_map(|part| part.split_once("\r\n\r\n"));
            fields.extend(
                named.map(|(head, value)| Field::new(head.split('"').nth(1).unwrap_or(head), value.trim(), at)),
            );
            hash(parts)
        } else {
            match serde_json::from_str(text) {
                Ok(json) => add_json_fields("", &json, at, &mut fields),
                Err(_) => fields.extend(text.lines().flat_map(|line| form_fields(line.as_bytes(), at))),
            }
            hash(text)
        };
        fields.truncate(MAX_BODY_FIELDS);
        Self { digest, fields: fields.into() }
    }
}

/// Equal for URLs that may be one resource: they differ only in scheme, `www.`, parameters and the time in their paths.
pub fn resource_key(url: &Url, at: Millis) -> u64 {
    let path = url.path().split(';').next().unwrap_or_default();
    let timeless = |digits: &Captures| if is_time(&digits[0], at) { String::new() } else { digits[0].to_owned() };
    hash((host_without_www(url), url.port(), TIMESTAMPS.replace_all(path, timeless)))
}

/// Those of the query, and those after a `;` in the path, where advert servers put them.
pub fn url_fields(url: &Url, at: Millis) -> Vec<Field> {
    let text = &url[Position::BeforePath..Position::AfterQuery];
    let parameters = text.find([';', '?']).map_or("", |start| &text[start..]);
    parameters.split([';', '?']).flat_map(|form| form_fields(form.as_bytes(), at)).collect()
}

impl Difference {
    /// The order of fields makes no difference.
    pub fn between(asked: &[Field], archived: &[Field]) -> Self {
        let mut difference = Self::default();
        let mut left = archived.to_vec();
        let mut take = |fits: &dyn Fn(&Field) -> bool| left.iter().position(fits).map(|at| left.swap_remove(at));
        let is_unequal =
            |field: &&Field| take(&|other| (other.name, other.value) == (field.name, field.value)).is_none();
        let unequal: Vec<_> = asked.iter().filter(is_unequal).collect();
        difference.equal = asked.len() - unequal.len();
        for field in unequal {
            match take(&|other| other.name == field.name) {
                Some(other) => difference.count(field, if other.kind > field.kind { other.kind } else { field.kind }),
                None => difference.count_unpaired(field),
            }
        }
        left.iter().for_each(|field| difference.count_unpaired(field));
        difference
    }

    fn count_unpaired(&mut self, field: &Field) {
        self.count(field, if field.kind == Kind::Noise { Kind::Noise } else { Kind::Plain });
    }

    fn count(&mut self, field: &Field, kind: Kind) {
        self.tokens += usize::from(kind == Kind::Token);
        self.plain += usize::from(kind == Kind::Plain);
        self.has_other_id |= field.is_id && kind != Kind::Noise;
    }
}
