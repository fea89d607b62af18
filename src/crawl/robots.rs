//! robots.txt, by RFC 9309.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use robotxt::Robots;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use url::Url;

use super::trouble::Trouble;
use crate::browser::{BrowserLost, DownloadError, Tab, download};
use crate::capture::Failure;
use crate::urls::is_web;

const AGENT: &str = "webvac";
const MAX_BYTES: usize = 500 << 10;
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const MAX_CRAWL_DELAY: Duration = Duration::from_secs(30);
const MAX_ORIGINS: usize = 10_000;
/// A file that could not be had is asked for again after this long.
const FAULT_LIFETIME: Duration = Duration::from_secs(1);

pub struct Rules {
    robots: Robots,
    /// Why the file could not be had, if so. The RFC then disallows everything.
    pub unreachable: Option<Trouble>,
    pub retry_after: Option<Duration>,
    pub sitemaps: Vec<Url>,
}

impl Rules {
    fn new(robots: Robots, unreachable: Option<Trouble>) -> Self {
        Self { robots, unreachable, retry_after: None, sitemaps: Vec::new() }
    }

    /// Site owners write an agent's name with its version or other words, which are no part of the token.
    fn parse(bytes: &[u8], address: &Url) -> Self {
        static LONG_NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"(?i)(user-agent[ \t]*:[ \t]*{AGENT})[/,; \t][^\r\n]*")).expect("it is valid")
        });
        static SITEMAP: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?imR)^[ \t]*site-?map[ \t]*:[ \t]*([^\s#]+)").expect("it is valid"));
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let sitemaps =
            SITEMAP.captures_iter(&text).filter_map(|found| address.join(&found[1]).ok()).filter(is_web).collect();
        Self { sitemaps, ..Self::new(Robots::parse(LONG_NAME.replace_all(&text, "$1").as_bytes(), AGENT), None) }
    }

    /// A rule has to write `*` and `$` as escapes to mean those characters.
    pub fn allow(&self, url: &Url) -> bool {
        let escaped = url.as_str().replace('*', "%2A").replace('$', "%24").parse().unwrap_or_else(|_| url.clone());
        self.robots.is_url_allowed(url) && self.robots.is_url_allowed(&escaped)
    }

    pub fn crawl_delay(&self) -> Option<Duration> {
        self.robots.crawl_delay().map(|delay| delay.min(MAX_CRAWL_DELAY))
    }

    fn is_transient(&self) -> bool {
        match &self.unreachable {
            Some(Trouble::Failed(failure)) => failure.is_transient(),
            other => other.is_some(),
        }
    }
}

/// When an origin's file was asked for, and what came of it.
type Slot = (Instant, Arc<OnceCell<Arc<Rules>>>);

#[derive(Default)]
pub struct RobotsCache(Mutex<HashMap<String, Slot>>);

impl RobotsCache {
    pub fn known(&self, url: &Url) -> Option<Arc<Rules>> {
        self.0.lock().get(&url.origin().ascii_serialization())?.1.get().cloned()
    }

    /// Also says whether the tab was used.
    pub async fn rules_for(
        &self,
        url: &Url,
        from_public: bool,
        tab: &mut Tab,
    ) -> Result<(Arc<Rules>, bool), BrowserLost> {
        let cell = {
            let mut origins = self.0.lock();
            if origins.len() > MAX_ORIGINS {
                origins.clear();
            }
            let slot =
                origins.entry(url.origin().ascii_serialization()).or_insert_with(|| (Instant::now(), Arc::default()));
            let has_failed = slot.1.get().is_some_and(|rules| rules.is_transient());
            if slot.0.elapsed() > if has_failed { FAULT_LIFETIME } else { LIFETIME } {
                *slot = (Instant::now(), Arc::default());
            }
            slot.1.clone()
        };
        let mut is_fetched = false;
        let fetch = async {
            is_fetched = true;
            fetch(url, from_public, tab).await
        };
        let rules = cell.get_or_try_init(|| fetch).await?.clone();
        Ok((rules, is_fetched))
    }
}

pub fn address_for(url: &Url) -> Url {
    url.join("/robots.txt").expect("it is a web URL")
}

async fn fetch(url: &Url, from_public: bool, tab: &mut Tab) -> Result<Arc<Rules>, BrowserLost> {
    let address = address_for(url);
    let rules = |robots, unreachable| Ok(Arc::new(Rules::new(robots, unreachable)));
    match download(tab, &address, from_public, MAX_BYTES).await {
        Ok(file) if file.status < 300 => Ok(Arc::new(Rules::parse(&file.bytes, &address))),
        Ok(file) if file.status < 500 && file.status != 429 => rules(Robots::allow_all(), None),
        Ok(file) => {
            let closed = Rules::new(Robots::disallow_all(), Some(Trouble::Status(file.status)));
            Ok(Arc::new(Rules { retry_after: file.headers.retry_after(), ..closed }))
        }
        Err(DownloadError::Failed(Failure::Network { code })) if code.ends_with("TOO_MANY_REDIRECTS") => {
            rules(Robots::allow_all(), None)
        }
        Err(DownloadError::Failed(Failure::Crashed) | DownloadError::BrowserLost(_)) => Err(BrowserLost),
        Err(DownloadError::Failed(failure)) => rules(Robots::disallow_all(), Some(Trouble::Failed(failure))),
    }
}

#[test]
fn escaped_wildcards_long_agent_names_and_relative_sitemaps_are_read() {
    let at = |path: &str| Url::parse("https://a.test/").unwrap().join(path).unwrap();
    let text =
        "User-agent: webvac, a crawler\r\nDisallow: /foo-%24\r\nDisallow: /a-%2A.html\r\nSitemap: /pages.xml\r\n";
    let rules = Rules::parse(text.as_bytes(), &at("/robots.txt"));
    let allowed = ["/foo-$", "/foo-%24", "/a-*.html", "/foo-", "/a-b.html"].map(|path| rules.allow(&at(path)));
    assert_eq!((allowed, rules.sitemaps), ([false, false, false, true, true], vec![at("/pages.xml")]));
}
