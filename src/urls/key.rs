//! What makes two URLs the same page.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UrlKey(pub u64);

impl UrlKey {
    pub fn of_text(text: &str) -> Self {
        Self(u64::from_be_bytes(*Sha256::digest(text).first_chunk().expect("a digest has 32 bytes")))
    }

    /// Equal for URLs that differ only in escapes, the order of parameters, campaign tags or a place in the page.
    pub fn of(url: &Url) -> Self {
        let is_campaign =
            |pair: &&str| ["utm_", "gclid=", "fbclid=", "msclkid="].iter().any(|name| pair.starts_with(name));
        let mut pairs: Vec<_> =
            url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty() && !is_campaign(pair)).collect();
        pairs.sort_by_key(|pair| pair.split('=').next());
        let text =
            format!("{}?{}#{}", &url[..url::Position::AfterPath], pairs.join("&"), route(url).unwrap_or_default());
        Self::of_text(&with_plain_escapes(&text))
    }
}

impl fmt::Display for UrlKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// A fragment that names a page of a single-page app.
pub fn route(url: &Url) -> Option<&str> {
    url.fragment().filter(|fragment| fragment.starts_with(['/', '!']) && !fragment.trim_matches(['/', '!']).is_empty())
}

/// RFC 3986, 6.2.2: unreserved characters unescaped, and other escapes in upper case.
fn with_plain_escapes(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(digits, rest)| Some((u8::from_str_radix(digits, 16).ok()?, rest))) {
            Some((byte, rest)) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                plain += &format!("{}{rest}", byte as char)
            }
            Some((byte, rest)) => plain += &format!("%{byte:02X}{rest}"),
            None => plain += &format!("%{piece}"),
        }
    }
    plain
}

#[test]
fn equivalent_urls_share_a_key_and_routes_do_not() {
    let key = |url: &str| UrlKey::of(&url.parse().unwrap());
    for same in [
        "HTTP://A.test:80/x/../%7Eb?y=2&x=1#top",
        "http://a.test/~b?x=1&utm_source=z&y=2",
        "http://a.test/~b?x=1&y=2#/",
    ] {
        assert_eq!(key(same), key("http://a.test/~b?x=1&y=2"), "{same}");
    }
    for (one, other) in [("/#/a", "/#/b"), ("/a%2Fb", "/a/b"), ("/?a=1&a=2", "/?a=2&a=1"), ("/A", "/a")] {
        assert_ne!(key(&format!("http://a.test{one}")), key(&format!("http://a.test{other}")));
    }
}
