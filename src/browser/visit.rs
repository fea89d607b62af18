//! Loads one page and decides when it is done.

use std::io;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::emulation::{SetVirtualTimePolicyParams, VirtualTimePolicy};
use chromiumoxide::cdp::browser_protocol::page::NavigateParams;
use tokio::time::Instant;
use url::Url;

use super::BrowserLost;
use super::intercept::Interception;
use super::log::{RealmKey, VisitLog};
use super::network::NetworkLog;
use super::progress::Progress;
use super::tab::{Purpose, Tab};
use crate::capture::{Capture, Exchange, Failure, Spool};
use crate::site::site_of_text;

/// The longest that a page which never goes idle is watched after it has loaded.
const AFTER_LOAD_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum VisitError {
    #[error(transparent)]
    BrowserLost(#[from] BrowserLost),
    #[error("cannot keep response bodies on disk: {0}")]
    Spool(#[from] io::Error),
}

impl Tab {
    /// A page that fails is still a capture. `from_public` says that a public page led here.
    pub async fn visit(&mut self, url: &Url, from_public: bool) -> Result<Capture, VisitError> {
        let settings = self.settings().clone();
        self.context.replay.iter().for_each(|proxy| proxy.begin_page(url));
        self.begin(url, Interception::for_page(from_public));
        self.log = VisitLog::opened();
        if self.spool.is_none() {
            self.spool = settings.spool_folder.as_deref().map(Spool::new_in).transpose()?;
        }
        self.network.spool = self.spool.clone();

        let mut deadline = Instant::now() + settings.timeout;
        let mut watched = false;
        let mut capture = Capture::default();
        let loaded = loop {
            let loaded = self.wait_for_load(deadline).await?;
            if loaded && !watched {
                self.interact(deadline).await?;
                deadline += settings.dwell.unwrap_or_default();
                self.watch(deadline).await?;
                watched = true;
                continue;
            }
            let commits = self.progress.commits;
            if loaded
                && settings.dwell.is_none()
                && !self.progress.virtual_time_spent
                && !self.wait_for_idle(deadline).await?
            {
                continue;
            }
            let window = self.log.top_realm();
            capture.snapshot = self.finish().await?;
            if !loaded || capture.snapshot.is_some() || !self.has_moved_on(commits, window, deadline).await? {
                break loaded;
            }
        };
        self.conclude(&mut capture, loaded).await?;
        self.network.spool_error.take().map_or(Ok(()), Err)?;
        let loaders = std::mem::take(&mut self.log.loaders);
        capture.documents = std::mem::take(&mut self.log).into_documents();
        std::mem::take(&mut self.network).file_into(&mut capture, &loaders);
        if settings.replay.is_some() {
            capture.note_replay();
        }
        self.check_address(&mut capture, from_public);
        self.residue.note_visit(&capture);
        Ok(capture)
    }

    /// Whether the last visit may have gone wrong only for what the headless shell does to save time: it keeps all
    /// sites' frames in one process, where one can stop the rest, and it draws on demand.
    pub fn needs_plain_browser(&self, capture: &Capture) -> bool {
        let was_stopped = matches!(capture.failure, Some(Failure::Unresponsive | Failure::Crashed));
        let own_site = capture.documents.last().and_then(|document| site_of_text(&document.url));
        let is_other_sites_frame =
            |exchange: &Exchange| exchange.kind == "Document" && site_of_text(&exchange.last_hop().url) != own_site;
        let has_other_sites =
            || capture.documents.last().is_some_and(|document| document.exchanges.iter().any(is_other_sites_frame));
        self.drawing.has_stalled || was_stopped && self.context.browser.shares_processes() && has_other_sites()
    }

    /// Forgets the last page and sets out for `url`.
    pub(super) fn begin(&mut self, url: &Url, interception: Interception) {
        self.connection().route_context(self.context.id.inner(), &self.mailbox);
        self.pending.clear();
        self.replies.clear();
        self.interception = interception;
        self.network = NetworkLog::default();
        self.progress = Progress { crashed: self.progress.crashed, ..Progress::default() };
        self.send(Some(&self.page.clone()), NavigateParams::new(url.as_str()), Purpose::Navigation);
    }

    /// Whether another document has come since, or is coming. A `javascript:` URL brings one with no navigation.
    async fn has_moved_on(
        &mut self,
        commits: usize,
        window: Option<RealmKey>,
        deadline: Instant,
    ) -> Result<bool, BrowserLost> {
        const NEW_WINDOW_WAIT: Duration = Duration::from_millis(500);
        if self.progress.commits > commits || self.progress.navigating {
            return Ok(true);
        }
        let has_new_window = |tab: &Self| tab.log.top_realm().is_some_and(|top| Some(top) != window);
        Ok(Instant::now() < deadline && self.wait(Instant::now() + NEW_WINDOW_WAIT, has_new_window).await?)
    }

    async fn wait_for_load(&mut self, deadline: Instant) -> Result<bool, BrowserLost> {
        self.wait(deadline, |tab| tab.progress.is_loaded() || tab.progress.failure.is_some()).await?;
        Ok(self.progress.is_loaded() && self.progress.failure.is_none() && !self.progress.crashed)
    }

    /// Spends the time that `--dwell` and `--fast-forward` ask for.
    async fn watch(&mut self, deadline: Instant) -> Result<(), BrowserLost> {
        let settings = self.settings().clone();
        if let Some(dwell) = settings.dwell {
            self.wait(Instant::now() + dwell, |tab| tab.progress.failure.is_some()).await?;
        }
        if let Some(span) = settings.fast_forward {
            self.residue.spoilt = true;
            self.tell_page(SetVirtualTimePolicyParams {
                budget: Some(span.as_secs_f64() * 1000.0),
                max_virtual_time_task_starvation_count: Some(100),
                ..SetVirtualTimePolicyParams::new(VirtualTimePolicy::PauseIfNetworkFetchesPending)
            });
            self.run_virtual_time(deadline).await?;
            if let Some(document) = self.log.documents.last_mut() {
                document.fast_forwarded = Some(span.as_millis() as u64);
            }
        }
        Ok(())
    }

    /// Virtual time waits for every request. Once those left are streams and long polls, it goes on without them.
    async fn run_virtual_time(&mut self, deadline: Instant) -> Result<(), BrowserLost> {
        const PATIENCE: Duration = Duration::from_millis(500);
        let is_over = |tab: &Self| tab.progress.virtual_time_spent || tab.progress.failure.is_some();
        while Instant::now() < deadline && !self.progress.crashed {
            if self.wait(deadline.min(Instant::now() + PATIENCE), is_over).await? {
                return self.wait_for_quiet_network(deadline).await;
            }
            if self.network.quiet_at().is_none_or(|quiet| quiet < Instant::now()) {
                self.tell_page(SetVirtualTimePolicyParams::new(VirtualTimePolicy::Advance));
            }
        }
        if let Some(document) = self.log.documents.last_mut() {
            document.ended_early = Some("virtual time did not run its course before the timeout".into());
        }
        Ok(())
    }

    async fn wait_for_quiet_network(&mut self, limit: Instant) -> Result<(), BrowserLost> {
        let quiet_at = |tab: &Self| {
            let frames = (!tab.progress.loading_frames.is_empty()).then_some(limit);
            tab.network.quiet_at().max(tab.progress.navigation_expected_until).max(frames)
        };
        while let Some(until) = quiet_at(self).filter(|until| Instant::now() < limit.min(*until)) {
            self.wait(limit.min(until), |tab| quiet_at(tab) != Some(until) || !tab.progress.is_loaded()).await?;
            if !self.progress.is_loaded() || self.progress.crashed {
                break;
            }
        }
        Ok(())
    }

    /// Waits until no request is in flight and no timer is due. Says false if the page navigated instead.
    pub(super) async fn wait_for_idle(&mut self, deadline: Instant) -> Result<bool, BrowserLost> {
        let limit = deadline.min(Instant::now() + AFTER_LOAD_LIMIT);
        let commits = self.progress.commits;
        let has_left =
            |tab: &Self| tab.progress.commits > commits || tab.progress.navigating || tab.progress.failure.is_some();
        loop {
            self.wait_for_quiet_network(limit).await?;
            if has_left(self) {
                return Ok(false);
            }
            let activity = self.progress.activity;
            let calls: Vec<_> = self.log.live_realms().iter().map(|realm| self.control(realm, "settle()")).collect();
            let realms = self.log.live_realms();
            // A worker that ends takes its answer with it.
            let in_time =
                self.wait(limit, |tab| tab.answered(&calls) || has_left(tab) || tab.log.lost_any(&realms)).await?;
            if has_left(self) {
                return Ok(false);
            }
            if !in_time || self.progress.activity == activity && self.answered(&calls) {
                return Ok(true);
            }
        }
    }

    /// A name can resolve differently for the browser than it did for our check.
    fn check_address(&self, capture: &mut Capture, from_public: bool) {
        let settings = self.settings();
        let Some(guard) = settings.guard.as_ref().filter(|_| settings.proxy.is_none()) else { return };
        let mut exposed = from_public;
        let navigations =
            capture.documents.iter().filter_map(|document| document.navigation()).chain(&capture.dead_end);
        let trespass = navigations.flat_map(|exchange| &exchange.hops).find(|hop| {
            let Some(address) = hop.response.as_ref().and_then(|response| response.address) else { return false };
            let is_private = guard.is_private_socket(address);
            exposed |= !is_private;
            is_private && exposed && !hop.url.parse().is_ok_and(|url| settings.named.contains(&url))
        });
        let failure = trespass.map(|hop| Failure::PrivateAddress { url: hop.url.clone() });
        capture.reached_public = exposed;
        if failure.is_some() {
            *capture = Capture { failure, ..Capture::default() };
        }
    }
}
