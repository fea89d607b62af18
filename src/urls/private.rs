//! Which network addresses are private, and so closed to pages on public ones.

use parking_lot::RwLock;
use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use url::{Host, Url};

use super::wildcard;

const LOOKUP_LIMIT: Duration = Duration::from_secs(10);

/// Loopback, private, link-local, shared and unspecified addresses, also when wrapped in IPv6.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let shared = first == 100 && second & 0xc0 == 64;
            let benchmarking = first == 198 && second & 0xfe == 18;
            v4.is_loopback() || v4.is_private() || v4.is_link_local() || first == 0 || shared || benchmarking
        }
        IpAddr::V6(v6) => {
            let site_local = v6.segments()[0] & 0xffc0 == 0xfec0;
            let local = v6.is_loopback() || v6.is_unspecified() || v6.is_unique_local() || v6.is_unicast_link_local();
            local || site_local || translated(v6).is_some_and(|v4| is_private(v4.into()))
        }
    }
}

/// The IPv4 address behind a NAT64 one.
fn translated(address: Ipv6Addr) -> Option<Ipv4Addr> {
    (address.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0]).then(|| Ipv4Addr::from(address.to_bits() as u32))
}

/// Classes URLs as the browser would, so it follows the same two switches that the browser was given.
#[derive(Debug, Default)]
pub struct AddressGuard {
    /// From `--ip-address-space-overrides`. Port 0 stands for every port.
    declared_public: Vec<SocketAddr>,
    /// From `--host-resolver-rules`: a host pattern and what it maps to.
    mappings: Vec<(String, String)>,
    unmapped: Vec<String>,
}

impl AddressGuard {
    pub fn new(browser_args: &[String]) -> Self {
        let rules = |switch: &str| {
            let value = browser_args.iter().rev().find_map(|arg| arg.strip_prefix(switch));
            value.unwrap_or_default().split(',').map(str::trim)
        };
        let mut guard = Self {
            declared_public: rules("--ip-address-space-overrides=")
                .filter_map(|rule| rule.strip_suffix("=public")?.parse().ok())
                .collect(),
            ..Self::default()
        };
        for rule in rules("--host-resolver-rules=").map(str::to_lowercase) {
            match rule.split_whitespace().collect::<Vec<_>>()[..] {
                ["map", pattern, target] => guard.mappings.push((pattern.into(), target.into())),
                ["exclude", pattern] => guard.unmapped.push(pattern.into()),
                _ => {}
            }
        }
        guard
    }

    pub fn is_private_socket(&self, socket: SocketAddr) -> bool {
        let declared = |public: &SocketAddr| public.ip() == socket.ip() && [0, socket.port()].contains(&public.port());
        is_private(socket.ip()) && !self.declared_public.iter().any(declared)
    }

    /// A name that does not resolve is not private: the browser will fail on it by itself.
    pub async fn is_private_url(&self, url: &Url) -> bool {
        let Some((host, port)) = self.destination(url) else { return false };
        let sockets = match host {
            Host::Ipv4(ip) => vec![(ip, port).into()],
            Host::Ipv6(ip) => vec![(ip, port).into()],
            Host::Domain(name) if wildcard::matches("*.localhost", &format!(".{}", name.trim_end_matches('.'))) => {
                vec![(Ipv4Addr::LOCALHOST, port).into()]
            }
            Host::Domain(name) => match tokio::time::timeout(LOOKUP_LIMIT, tokio::net::lookup_host((name, port))).await
            {
                Ok(Ok(found)) => found.collect(),
                _ => Vec::new(),
            },
        };
        sockets.into_iter().any(|socket| self.is_private_socket(socket))
    }

    fn destination(&self, url: &Url) -> Option<(Host, u16)> {
        let (name, port) = (url.host_str()?, url.port_or_known_default()?);
        let applies = |pattern: &String| {
            wildcard::matches(pattern, name) || wildcard::matches(pattern, &format!("{name}:{port}"))
        };
        match self.mappings.iter().find(|(pattern, _)| applies(pattern)) {
            Some((_, target)) if !self.unmapped.iter().any(applies) => {
                let mapped =
                    Url::parse(&format!("mapped://{target}")).ok().filter(|_| !target.ends_with("notfound"))?;
                Some((Host::parse(mapped.host_str()?).ok()?, mapped.port().unwrap_or(port)))
            }
            _ => Some((url.host()?.to_owned(), port)),
        }
    }
}

/// The origins that the user named. Only these get the user's headers, and they may be private.
#[derive(Debug, Default)]
pub struct NamedOrigins(RwLock<HashSet<Box<str>>>);

impl NamedOrigins {
    /// The URLs are in normal form, so each starts with its origin.
    pub fn add_all(&self, urls: &[String]) {
        let origins = urls.iter().filter_map(|url| Some(url[..url.match_indices('/').nth(2)?.0].into()));
        self.0.write().extend(origins);
    }

    pub fn contains(&self, url: &Url) -> bool {
        self.0.read().contains(url.origin().ascii_serialization().as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_ranges_are_told_from_public_ones() {
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 \
            100.64.0.1 198.19.0.1 ::1 :: fe80::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1";
        let public = "8.8.8.8 172.15.0.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:8.8.8.8 64:ff9b::808:808";
        for (addresses, expected) in [(private, true), (public, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[tokio::test]
    async fn urls_are_classed_by_the_browsers_own_switches() {
        let guard = AddressGuard::new(&[
            "--host-resolver-rules=MAP shop.test 127.0.0.1:81, MAP lan.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE 127.0.0.1".into(),
            "--ip-address-space-overrides=127.0.0.1:81=public".into(),
        ]);
        for (url, expected) in [
            ("http://shop.test/", false),
            ("http://lan.test/", true),
            ("http://elsewhere.test/", false),
            ("http://a.localhost:82/", true),
            ("http://0x7f.1:82/", true),
            ("http://127.0.0.1:81/", false),
        ] {
            assert_eq!(guard.is_private_url(&url.parse().unwrap()).await, expected, "{url}");
        }
    }
}
