//! Which party a URL belongs to, and the parts of a URL.

use url::{Host, Url};

use super::registrable_domain;

/// The registrable domain, or the whole host where there is none, as for an IP address.
pub fn party_of(url: &Url) -> Option<String> {
    if url.scheme() == "blob" {
        return party_of(&url.path().parse().ok()?);
    }
    if !matches!(url.scheme(), "http" | "https" | "ws" | "wss") {
        return None;
    }
    Some(match url.host()? {
        Host::Domain(name) => {
            let name = name.trim_end_matches('.');
            registrable_domain(name).unwrap_or(name).to_owned()
        }
        address => address.to_string(),
    })
}

pub fn party_of_host(host: &str) -> &str {
    let is_address = host.ends_with(|last: char| last.is_ascii_digit() || last == ']');
    registrable_domain(host).filter(|_| !is_address).unwrap_or(host)
}

pub fn party_of_text(url: &str) -> Option<String> {
    party_of(&url.parse().ok()?)
}

/// For a `blob:` URL, the host of the origin that made it.
pub fn host_of_text(url: &str) -> Option<String> {
    let url = Url::parse(url.strip_prefix("blob:").unwrap_or(url)).ok()?;
    party_of(&url).and(url.host_str()).map(|host| host.trim_end_matches('.').into())
}

pub fn without_fragment(url: &str) -> &str {
    url.split_once('#').map_or(url, |(before, _)| before)
}

/// Also without its fragment.
pub fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or_default()
}

pub fn host_without_www(url: &Url) -> Option<&str> {
    url.host_str().map(|host| host.strip_prefix("www.").unwrap_or(host))
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// The host, and the port if the URL has one.
pub fn host_and_port(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}
