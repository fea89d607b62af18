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

use crate::browser::{BrowserLost, DownloadError, Tab, download};
use crate::capture::Failure;

const AGENT: &str = "webvac";
const MAX_BYTES: usize = 500 << 10;
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const MAX_ORIGINS: usize = 10_000;
/// A file that could not be had is asked for again after this long.
const FAULT_LIFETIME: Duration = Duration::from_secs(1);

pub struct Rules {
    pub robots: Robots,
    /// Why the file could not be had, if so. The RFC then disallows everything.
    pub unreachable: Option<Unreachable>,
}

pub enum Unreachable {
    Status(u16),
    Failed(Failure),
}

impl Rules {
    pub fn is_transient(&self) -> bool {
        match &self.unreachable {
            Some(Unreachable::Failed(failure)) => failure.is_transient(),
            other => other.is_some(),
        }
    }
}

/// When an origin's file was asked for, and what came of it.
type Slot = (Instant, Arc<OnceCell<Arc<Rules>>>);

#[derive(Default)]
pub struct RobotsCache(Mutex<HashMap<String, Slot>>);

impl RobotsCache {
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

async fn fetch(url: &Url, from_public: bool, tab: &mut Tab) -> Result<Arc<Rules>, BrowserLost> {
    let address = url.join("/robots.txt").expect("it is a web URL");
    let rules = |robots, unreachable| Ok(Arc::new(Rules { robots, unreachable }));
    match download(tab, &address, from_public, MAX_BYTES).await {
        Ok(file) if file.status < 300 => rules(parse(&file.bytes), None),
        Ok(file) if file.status < 500 && file.status != 429 => rules(Robots::allow_all(), None),
        Ok(file) => rules(Robots::disallow_all(), Some(Unreachable::Status(file.status))),
        Err(DownloadError::Failed(Failure::Network { code })) if code.ends_with("TOO_MANY_REDIRECTS") => {
            rules(Robots::allow_all(), None)
        }
        Err(DownloadError::Failed(Failure::Crashed) | DownloadError::BrowserLost(_)) => Err(BrowserLost),
        Err(DownloadError::Failed(failure)) => rules(Robots::disallow_all(), Some(Unreachable::Failed(failure))),
    }
}

/// Site owners copy an agent's name with its version, which is no part of the token.
fn parse(bytes: &[u8]) -> Robots {
    static VERSIONED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"(?i)(user-agent[ \t]*:[ \t]*{AGENT})/[^\r\n]*")).expect("it is valid"));
    Robots::parse(VERSIONED.replace_all(&encoding_rs::UTF_8.decode(bytes).0, "$1").as_bytes(), AGENT)
}
