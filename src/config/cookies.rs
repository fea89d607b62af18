//! Reads `--cookies`: a Netscape file, a Playwright storage state, or a browser extension's JSON list.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::ConfigError;
use super::lists::lines;
use crate::browser::{Cookie, Session, Stored};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonCookie {
    name: String,
    value: String,
    domain: String,
    path: Option<String>,
    #[serde(default)]
    secure: bool,
    #[serde(default)]
    http_only: bool,
    same_site: Option<String>,
    expires: Option<Expiry>,
    expiration_date: Option<Expiry>,
    expiry: Option<Expiry>,
    partition_key: Option<Partition>,
}

/// As Playwright writes it, and as Chrome's extensions do.
#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Partition {
    Site(String),
    Key { top_level_site: Option<String> },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Expiry {
    Seconds(f64),
    Date(jiff::Timestamp),
}

impl Expiry {
    fn seconds(self) -> f64 {
        match self {
            Self::Seconds(seconds) => seconds,
            Self::Date(date) => date.as_second() as f64,
        }
    }
}

/// No message repeats what is in the file.
pub fn read(path: &Path) -> Result<Session, ConfigError> {
    let fail = |problem: String| ConfigError(format!("cannot use the cookie file {}: {problem}", path.display()));
    let bytes = std::fs::read(path).map_err(|error| fail(error.to_string()))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let session = match text.trim_start().starts_with(['{', '[']) {
        true => from_json(&text),
        false => from_netscape(&text).map(|cookies| Session { cookies, ..Session::default() }),
    }
    .map_err(fail)?;
    let Session { cookies, storage, .. } = &session;
    let now = jiff::Timestamp::now().as_second() as f64;
    match cookies.iter().filter(|cookie| cookie.expires.is_some_and(|expires| expires < now)).count() {
        0 if cookies.is_empty() && storage.is_empty() => return Err(fail("it holds no cookies".into())),
        0 => {}
        expired => tracing::warn!("{expired} of the cookies in {} have expired", path.display()),
    }
    Ok(session)
}

/// The local storage of a Playwright state.
fn storage_in(state: &Value) -> Vec<Stored> {
    let item = |item: &Value| Some((item["name"].as_str()?.into(), item["value"].as_str()?.into()));
    let stored = |origin: &Value| {
        let local = origin["localStorage"].as_array()?.iter().filter_map(item).collect();
        let origin = url::Url::parse(origin["origin"].as_str()?).ok()?.origin().ascii_serialization();
        Some(Stored { origin, local, session: Vec::new() })
    };
    state["origins"].as_array().into_iter().flatten().filter_map(stored).collect()
}

fn from_json(text: &str) -> Result<Session, String> {
    let state: Value = serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
    let cookie = |(index, value): (usize, &Value)| {
        let given = JsonCookie::deserialize(value).map_err(|_| {
            format!("cookie {} needs a name, a value and a domain, and any expiry in seconds or RFC 3339", index + 1)
        })?;
        let same_site = given.same_site.and_then(|name| match &*name.to_lowercase() {
            "strict" => Some("Strict"),
            "lax" => Some("Lax"),
            // The browser refuses `None` on a cookie that is not secure.
            "none" | "no_restriction" if given.secure => Some("None"),
            _ => None,
        });
        Ok(Cookie {
            name: given.name,
            value: given.value,
            domain: given.domain.trim().trim_end_matches('.').to_lowercase(),
            path: given.path.unwrap_or("/".into()),
            secure: given.secure,
            http_only: given.http_only,
            same_site: same_site.map(String::from),
            expires: given
                .expiration_date
                .or(given.expires)
                .or(given.expiry)
                .map(Expiry::seconds)
                .filter(|expires| *expires > 0.0),
            partition: given
                .partition_key
                .and_then(|key| match key {
                    Partition::Site(site) => Some(site),
                    Partition::Key { top_level_site } => top_level_site,
                })
                .filter(|site| !site.is_empty()),
        })
    };
    let listed = state.as_array().or(state["cookies"].as_array()).ok_or("it has no `cookies` list")?;
    let cookies = listed.iter().enumerate().map(cookie).collect::<Result<_, String>>()?;
    Ok(Session { cookies, storage: storage_in(&state), logins: 0 })
}

fn from_netscape(text: &str) -> Result<Vec<Cookie>, String> {
    let mut cookies = Vec::new();
    for (index, (number, line)) in lines(text).enumerate() {
        let marked =
            line.split_at_checked("#HttpOnly_".len()).filter(|(mark, _)| mark.eq_ignore_ascii_case("#HttpOnly_"));
        let line = marked.map_or(line, |(_, rest)| rest);
        match netscape_cookie(line, marked.is_some()) {
            _ if line.starts_with('#') => {}
            Some(cookie) => cookies.push(cookie),
            None if index == 0 && !line.contains(['=', '/']) && lines(text).nth(1).is_some() => {}
            None => {
                return Err(format!(
                    "line {number} lacks the fields domain, subdomains, path, secure, expiry, name and value"
                ));
            }
        }
    }
    Ok(cookies)
}

/// Editors turn the tabs into spaces, and then only the value may hold any.
fn netscape_cookie(line: &str, http_only: bool) -> Option<Cookie> {
    let flag = |text: &str| text.to_lowercase().parse::<bool>().ok();
    // Python leaves a session cookie's expiry empty.
    let mut fields: Vec<_> = line.splitn(6, '\t').collect();
    if let [_, _, _, secure, expires @ "", _] = &mut fields[..]
        && flag(secure).is_some()
    {
        *expires = "0";
    }
    let line = fields.join("\t");
    let mut rest = &*line;
    let separators: &[char] = if line.matches('\t').count() >= 6 { &['\t'] } else { &['\t', ' '] };
    let [domain, subdomains, path, secure, expires, name] = std::array::from_fn(|_| {
        let (field, after) = rest.split_once(separators).unwrap_or((rest, ""));
        rest = after.trim_start();
        field.trim_end()
    });
    Some(Cookie {
        name: Some(name).filter(|name| !name.is_empty())?.into(),
        value: rest.into(),
        domain: format!("{}{}", if flag(subdomains)? { "." } else { "" }, domain.trim_matches('.').to_lowercase()),
        path: path.into(),
        secure: flag(secure)?,
        http_only,
        // The format has no such field, and its readers send a cookie from any site. Only a secure one may say so.
        same_site: flag(secure)?.then(|| "None".into()),
        partition: None,
        expires: Some(expires.parse().ok()?).filter(|expires| *expires > 0.0),
    })
}

#[test]
fn an_expiry_may_be_empty_or_a_date() {
    let read = |cookies: Vec<Cookie>| (cookies[0].name.clone(), cookies[0].value.clone(), cookies[0].expires);
    assert_eq!(read(from_netscape("a.com\tFALSE\t/\tFALSE\t\t7\tx").unwrap()), ("7".into(), "x".into(), None));
    let json = r#"[{"name": "a", "value": "x", "domain": "a.com", "expires": "1970-01-01T00:01:00Z"}]"#;
    assert_eq!(read(from_json(json).unwrap().cookies), ("a".into(), "x".into(), Some(60.0)));
}

#[test]
fn names_with_spaces_two_expiries_and_partitions_are_kept() {
    let cookie = &from_netscape("a.com\tFALSE\t/\tTRUE\t0\tmy id\tx y").unwrap()[0];
    assert_eq!((&*cookie.name, &*cookie.value, cookie.same_site.as_deref()), ("my id", "x y", Some("None")));
    for key in [r#""https://b.com""#, r#"{"topLevelSite": "https://b.com"}"#] {
        let json = format!(
            r#"[{{"name": "a", "value": "x", "domain": "a.com", "expires": 60, "expirationDate": 60, "partitionKey": {key}}}]"#
        );
        let cookie = &from_json(&json).unwrap().cookies[0];
        assert_eq!((cookie.expires, cookie.partition.as_deref()), (Some(60.0), Some("https://b.com")));
    }
}
