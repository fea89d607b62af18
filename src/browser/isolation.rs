//! Makes a used tab as good as new, so that no page's graph depends on the pages before it. A warm
//! tab loads a site's next page in half the time, but only what we know how to clear is reused.

use chromiumoxide::cdp::browser_protocol::emulation::SetScriptExecutionDisabledParams;
use chromiumoxide::cdp::browser_protocol::network::ClearBrowserCacheParams;
use chromiumoxide::cdp::browser_protocol::page::{NavigateParams, ResetNavigationHistoryParams};
use chromiumoxide::cdp::browser_protocol::storage::{ClearCookiesParams, ClearDataForOriginParams};
use serde_json::Value;
use tokio::time::{Duration, Instant};
use url::{Origin, Url};

use super::log::RealmKey;
use super::tab::{Purpose, Tab};
use super::{BrowserLost, COMMAND_LIMIT};
use crate::capture::{Capture, Exchange, Hop, Outcome};
use crate::site::site_of_text;

/// Renderers keep some of every page, so each is let go after this many.
const MAX_VISITS: usize = 100;
const CLEARING_LIMIT: Duration = Duration::from_secs(5);

/// What pages have left in a tab.
#[derive(Default)]
pub struct Residue {
    /// The tab holds something that we cannot clear.
    pub spoilt: bool,
    /// The top window of the last page, until the tab leaves it.
    pub window: Option<RealmKey>,
    origin: Option<Origin>,
    other_origins: bool,
    cache_is_tainted: bool,
    /// A server may have told the browser to use only HTTPS from now on, which cannot be cleared.
    may_force_https: bool,
    visits: usize,
}

impl Residue {
    pub fn note_frame(&mut self, url: &str) {
        if let Some(origin) = Url::parse(url).ok().map(|url| url.origin()).filter(Origin::is_tuple) {
            self.other_origins |= *self.origin.get_or_insert_with(|| origin.clone()) != origin;
        }
    }

    /// A download's response is not looked into, so it counts as the worst kind.
    pub fn note_download(&mut self) {
        (self.cache_is_tainted, self.may_force_https) = (true, true);
    }

    pub fn note_visit(&mut self, capture: &Capture) {
        self.visits += 1;
        // A request that outlives its page could set a cookie after we have cleared them.
        let outlives = |exchange: &Exchange| {
            matches!((&exchange.outcome, &exchange.last_hop().response), (Outcome::Unanswered, None))
                && matches!(exchange.kind.as_str(), "Ping" | "Fetch")
        };
        self.spoilt |= capture.failure.is_some() || self.visits >= MAX_VISITS || capture.exchanges().any(outlives);
        let site = capture.documents.last().and_then(|document| site_of_text(&document.url));
        for (exchange, hop) in
            capture.exchanges().flat_map(|exchange| exchange.hops.iter().map(move |hop| (exchange, hop)))
        {
            self.cache_is_tainted |= taints_cache(&exchange.kind, hop, site.as_deref());
            self.may_force_https |= hop
                .response
                .as_ref()
                .is_some_and(|response| response.headers.get("strict-transport-security").is_some());
        }
    }
}

/// Whether a cached copy of this response could make a later page differ. A cache hit sets no
/// cookie, and a validator that goes back to the server can work as one.
fn taints_cache(kind: &str, hop: &Hop, site: Option<&str>) -> bool {
    let Some(response) = &hop.response else { return false };
    let header = |name| response.headers.all(name).collect::<Vec<_>>().join(",").to_ascii_lowercase();
    let control = header("cache-control");
    let can_be_stored =
        ["cache-control", "expires", "etag", "last-modified"].iter().any(|name| !header(name).is_empty());
    if control.contains("no-store") || !can_be_stored && ![301, 308].contains(&response.status) {
        return false;
    }
    let always_revalidated = control.contains("no-cache") || control.contains("max-age=0");
    let has_tag = !header("etag").is_empty();
    !response.cookies.is_empty()
        || site_of_text(&hop.url).as_deref() != site
        || kind != "Document" && (control.contains("private") || header("vary").contains("cookie"))
        || has_tag && (matches!(kind, "Fetch" | "XHR") || always_revalidated && kind != "Document")
}

impl Tab {
    /// Leaves the page, so that its timers and requests end. Says whether that worked.
    pub(super) async fn park(&mut self) -> Result<bool, BrowserLost> {
        let deadline = Instant::now() + CLEARING_LIMIT;
        if let Some(window) = self.residue.window.take().filter(|_| !self.settings().keep_state) {
            let call = self.control(&window, "forgetSession()");
            self.wait(deadline, |tab| tab.answered(&[call])).await?;
            self.residue.spoilt |= self.control_result(call).is_err();
        }
        if !self.progress.at_blank_page {
            let _ = self.call::<Value>(NavigateParams::new("about:blank"), deadline).await?;
            self.wait(deadline, |tab| {
                tab.progress.at_blank_page && (tab.progress.is_loaded() || tab.progress.commits == 0)
            })
            .await?;
        }
        Ok(self.progress.at_blank_page && !self.progress.crashed)
    }

    /// Readies the tab for another page, or gives it up if it cannot be made clean.
    pub async fn recycle(mut self, next: &Url) -> Option<Self> {
        let keeps_state = self.settings().keep_state;
        let would_differ =
            |residue: &Residue| residue.other_origins || residue.may_force_https && next.scheme() == "http";
        let is_unfit = |tab: &Self| tab.residue.spoilt || would_differ(&tab.residue) && !keeps_state;
        if is_unfit(&self) || !self.park().await.ok()? || is_unfit(&self) {
            return None;
        }
        let mut calls = vec![self.ask_page(SetScriptExecutionDisabledParams::new(false))];
        if self.settings().screenshot {
            calls.push(self.ask_page(self.interception()));
        }
        if !keeps_state {
            calls.push(self.ask_page(ResetNavigationHistoryParams::default()));
            let clear_cookies = ClearCookiesParams { browser_context_id: Some(self.context.id.clone()) };
            calls.push(self.send(None, clear_cookies, Purpose::Awaited));
            if let Some(origin) = self.residue.origin.take() {
                calls.push(self.ask_page(ClearDataForOriginParams::new(origin.ascii_serialization(), "all")));
            }
            if std::mem::take(&mut self.residue.cache_is_tainted) {
                self.known_bodies.clear();
                calls.push(self.ask_page(ClearBrowserCacheParams::default()));
            }
        }
        self.wait(Instant::now() + CLEARING_LIMIT, |tab| tab.answered(&calls)).await.ok()?;
        for call in calls {
            self.take_reply::<Value>(call).inspect_err(|error| tracing::debug!(error, "cannot clear a tab")).ok()?;
        }
        if !keeps_state {
            self.set_user_cookies().await.ok()?;
        }
        Some(self)
    }

    pub(super) async fn set_user_cookies(&mut self) -> Result<(), BrowserLost> {
        let commands = self.context.cookie_commands();
        let calls: Vec<_> = commands.into_iter().map(|command| self.send(None, command, Purpose::Awaited)).collect();
        self.wait(Instant::now() + COMMAND_LIMIT, |tab| tab.answered(&calls)).await?;
        for (call, cookie) in calls.into_iter().zip(&self.settings().clone().cookies) {
            if self.take_reply::<Value>(call).is_err() && self.residue.visits == 0 {
                tracing::warn!("the browser refuses the cookie {} for {}", cookie.name, cookie.domain);
            }
        }
        Ok(())
    }
}
