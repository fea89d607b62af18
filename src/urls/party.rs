//! Which party a URL belongs to, and the parts of a URL.

use std::net::Ipv4Addr;

use url::Url;

use super::registrable_domain;

/// The registrable domain, or the whole host where there is none, as for an IP address.
pub fn party_of(url: &Url) -> Option<String> {
    if url.scheme() == "blob" {
        return party_of(&url.path().parse().ok()?);
    }
    if !matches!(url.scheme(), "http" | "https" | "ws" | "wss") {
        return None;
    }
    url.host_str().map(|host| party_of_host(host).into())
}

pub fn party_of_host(host: &str) -> &str {
    let host = host.trim_end_matches('.');
    let is_address = host.starts_with('[') || host.parse::<Ipv4Addr>().is_ok();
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

#[test]
fn a_url_and_its_host_have_one_party() {
    let parties =
        [("a.b.co.uk.", "b.co.uk"), ("cdn.shop.lan2", "shop.lan2"), ("10.0.0.1", "10.0.0.1"), ("[::1]", "[::1]")];
    for (host, party) in parties {
        assert_eq!((party_of_host(host), party_of_text(&format!("http://{host}/"))), (party, Some(party.into())));
    }
}
