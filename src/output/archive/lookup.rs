//! How replay tools look a request up: pywb by a key, and ReplayWeb.page by its URL, method and body.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_decode_str, percent_encode};
use regex::Regex;
use serde_json::Value;
use url::{Url, form_urlencoded};

/// Both tools look at no more of a body than this.
const MAX_BODY_CHARS: usize = 4096;

pub struct Key {
    pub line_start: String,
    /// The method, unless it is GET, and the body as a query.
    pub request: Option<(String, String)>,
}

impl Key {
    pub fn new(url: &Url, method: &str, content_type: &str, body: &[u8], at: Timestamp) -> Self {
        let mut query = url.query().map(String::from);
        let request = (method != "GET").then(|| {
            let start = |text: &str| text.chars().take(MAX_BODY_CHARS).collect::<String>();
            let (for_pywb, for_browser) = as_queries(content_type, body);
            let for_pywb = Some(start(&for_pywb)).filter(|text| !text.is_empty() && matches!(method, "POST" | "PUT"));
            let pieces = [query.take(), Some(format!("__wb_method={method}")), for_pywb];
            query = Some(pieces.into_iter().flatten().collect::<Vec<_>>().join("&"));
            (method.to_owned(), start(&for_browser))
        });
        Self {
            line_start: format!("{} {}", surt(url, query.as_deref().unwrap_or_default()), at.strftime("%Y%m%d%H%M%S")),
            request,
        }
    }
}

/// A body as pywb writes it, and as ReplayWeb.page does.
fn as_queries(content_type: &str, body: &[u8]) -> (String, String) {
    let encoded =
        |pairs: Vec<(String, String)>| form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let binary = || format!("__wb_post_data={}", BASE64_STANDARD.encode(&body[..body.len().min(MAX_BODY_CHARS)]));
    let (text, mime) = (String::from_utf8_lossy(body), content_type.split(';').next().unwrap_or_default());
    match mime {
        _ if body.is_empty() => Default::default(),
        "application/x-www-form-urlencoded" => {
            (percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into(), text.into())
        }
        "application/json" | "text/plain" => match serde_json::from_slice(body) {
            Ok(json) => {
                let pairs_if = |is_listed: fn(&str, &str) -> bool| encoded(json_pairs(&json, is_listed));
                (pairs_if(|name, _| !name.is_empty()), pairs_if(|_, value| !value.is_empty()))
            }
            Err(_) => (if mime == "text/plain" { binary() } else { String::new() }, String::new()),
        },
        "multipart/form-data" => {
            static FIELD: LazyLock<Regex> =
                LazyLock::new(|| Regex::new(r#"; name="([^"]+)"\r\n\r\n([^\r]*)"#).expect("it is valid"));
            let query = encoded(FIELD.captures_iter(&text).map(|field| (field[1].into(), field[2].into())).collect());
            (query.clone(), query)
        }
        _ => (binary(), binary()),
    }
}

/// Each plain value under its nearest name, which is numbered from its second use on.
fn json_pairs(json: &Value, is_listed: fn(&str, &str) -> bool) -> Vec<(String, String)> {
    let (mut pairs, mut uses, mut left) = (Vec::new(), IndexMap::<&str, usize>::new(), vec![("", json)]);
    while let Some((name, value)) = left.pop().filter(|_| pairs.len() < MAX_BODY_CHARS) {
        let text = match value {
            Value::Object(members) => {
                left.extend(members.iter().rev().map(|(name, value)| (name.as_str(), value)));
                continue;
            }
            Value::Array(items) => {
                left.extend(items.iter().rev().map(|item| (name, item)));
                continue;
            }
            Value::String(text) => text.clone(),
            other => {
                other.as_f64().filter(|_| other.is_f64()).map_or_else(|| other.to_string(), |number| number.to_string())
            }
        };
        if is_listed(name, &text) {
            let nth = *uses.entry(name).and_modify(|count| *count += 1).or_insert(1);
            pairs.push((if nth == 1 { name.into() } else { format!("{name}.{nth}_") }, text));
        }
    }
    pairs
}

/// Decoded as often as it can be, encoded once, and in lower case.
fn plainly_encoded(text: &str) -> String {
    const ENCODED: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%');
    const MOST_LAYERS: usize = 16;
    let bytes = (0..MOST_LAYERS).fold(text.as_bytes().to_vec(), |bytes, _| percent_decode(&bytes).collect());
    percent_encode(&bytes, ENCODED).to_string().to_lowercase()
}

/// The URL in SURT form, by the rules of Python's `surt`.
fn surt(url: &Url, query: &str) -> String {
    static DROPPED: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let session = "^(.*?)(?:(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24}|cfid=[^&]+&cftoken=[^&]+)(?:&(.*))?$";
        [r"^www[0-9]*\.", r"^(.*/)\((?:(?:[a-z]\([0-9a-z]{24}\))+|[0-9a-z]{24})\)/(.+\.aspx.*)$", session]
            .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let [www, path_session, query_session] = &*DROPPED;
    let host = www
        .replace(url.host_str().unwrap_or_default().trim_matches(['.', '[', ']']), "")
        .rsplit('.')
        .collect::<Vec<_>>()
        .join(",");
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let (path, mut segments) = (plainly_encoded(url.path()), Vec::new());
    for segment in path.split('/').skip(1).filter(|segment| *segment != ".") {
        if segment != ".." || segments.pop().is_none() {
            segments.push(segment);
        }
    }
    segments.retain(|segment| !segment.is_empty());
    let path = path_session.replace(&format!("/{}", segments.join("/")), "$1$2").into_owned();
    // pywb reads a `#` in a form's value as the start of a fragment.
    let query = plainly_encoded(&query.split('#').next().unwrap_or_default().replace(['\t', '\r', '\n'], ""));
    let query = query_session.replace(&query, "$1$2");
    let mut pairs: Vec<_> = query.split('&').collect();
    pairs.sort_by_key(|pair| pair.split_once('=').map_or((*pair, None), |(name, value)| (name, Some(value))));
    let start = match url.has_host() {
        true => format!("{host}{port}){path}"),
        false => format!("{}:{}", url.scheme(), plainly_encoded(url.path()).trim_end_matches('/')),
    };
    format!("{start}{}{}", if query.is_empty() { "" } else { "?" }, pairs.join("&"))
}
