//! The ways in which pages and servers write a value that they pass on: in URLs, JSON and HTML.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

/// What URL encoders leave as it is, besides letters and digits: `encodeURIComponent`, `encodeURI`,
/// `URLSearchParams`, RFC 3986, Python and PHP.
const KEPT_IN_URLS: [&str; 6] = ["-_.!~*'()", "-_.!~*'();/?:@&=+$,#", "-_.*", "-_.~", "-_.~/", "-_."];
/// What Go, Gson and .NET write as `\u00XX` in JSON, and what Mustache and Razor write as `&#xXX;` in HTML.
const ESCAPED_IN_JSON: [&str; 3] = ["<>&", "<>&='", "<>&+'"];
const ESCAPED_IN_HTML: [&str; 2] = ["/=", "+"];

fn escaped(text: &str, is_escaped: impl Fn(char) -> bool, escape: impl Fn(u8) -> String) -> String {
    let write = |character: char| match is_escaped(character) {
        true => character.to_string().bytes().map(&escape).collect(),
        false => character.to_string(),
    };
    text.chars().map(write).collect()
}

fn in_url(text: &str, kept: &str) -> Vec<String> {
    let is_escaped = |character: char| !character.is_ascii_alphanumeric() && !kept.contains(character);
    let upper = escaped(text, is_escaped, |byte| format!("%{byte:02X}"));
    let lower = escaped(text, is_escaped, |byte| format!("%{byte:02x}"));
    vec![upper.replace("%20", "+"), lower.replace("%20", "+"), upper.replace('%', "%25"), upper, lower]
}

fn in_json(text: &str) -> Vec<String> {
    let plain = Json::from(text).to_string()[1..].strip_suffix('"').unwrap_or_default().to_owned();
    let with_codes = ESCAPED_IN_JSON.into_iter().flat_map(|set| {
        let is_escaped = |character| set.contains(character);
        [
            escaped(&plain, is_escaped, |byte| format!("\\u{byte:04x}")),
            escaped(&plain, is_escaped, |byte| format!("\\u{byte:04X}")),
        ]
    });
    with_codes.chain([plain.replace('/', "\\/"), plain.clone()]).collect()
}

fn in_html(text: &str) -> Vec<String> {
    let plain = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    let with_codes = |set: &str| escaped(&plain, |character| set.contains(character), |byte| format!("&#x{byte:X};"));
    ESCAPED_IN_HTML.into_iter().map(with_codes).chain([plain.clone()]).collect()
}

pub fn spellings(value: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for text in BTreeSet::from([value, &percent_decode_str(value).decode_utf8_lossy()]) {
        let as_json: BTreeSet<_> = in_json(text).into_iter().collect();
        // A graph holds values as JSON, so it has JSON inside JSON.
        all.extend(as_json.iter().flat_map(|json| in_json(json)));
        all.extend(as_json.into_iter().chain(in_html(text)));
        all.extend(KEPT_IN_URLS.into_iter().flat_map(|kept| in_url(text, kept)));
        all.extend([text.into(), crate::record::escape_markdown(text)]);
    }
    all
}
