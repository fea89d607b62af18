//! Ends a visit: reads the page's last state, also from a page that will not stop by itself.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::emulation::SetScriptExecutionDisabledParams;
use chromiumoxide::cdp::browser_protocol::page::StopLoadingParams;
use chromiumoxide::cdp::js_protocol::runtime::TerminateExecutionParams;
use serde_json::json;
use tokio::time::Instant;

use super::BrowserLost;
use super::connection::CallId;
use super::log::RealmKey;
use super::tab::Tab;
use crate::capture::{Capture, Failure, Snapshot};

/// A script that keeps its thread this long once the visit is over is stopped.
const BUSY_LIMIT: Duration = Duration::from_secs(3);
const RETRY_LIMIT: Duration = Duration::from_millis(500);
const MAX_STOPS: usize = 6;
/// For reading a very large page, and for the bodies and sources still on their way.
const READ_LIMIT: Duration = Duration::from_secs(30);
const TRANSFER_LIMIT: Duration = Duration::from_secs(10);

impl Tab {
    /// Stops the recording in every realm. Gives no snapshot if the document is gone or will not answer.
    pub(super) async fn finish(&mut self) -> Result<Option<Snapshot>, BrowserLost> {
        let is_runaway =
            matches!(self.progress.failure, Some(Failure::TooLarge { .. } | Failure::NavigationLoop { .. }));
        if self.progress.navigating || is_runaway {
            self.tell_page(StopLoadingParams::default());
        }
        let Some(top) = self.log.top_realm().filter(|_| !self.log.is_closed()) else { return Ok(None) };
        if matches!(self.progress.failure, Some(Failure::TooLarge { .. })) {
            return Ok(None);
        }
        let others: Vec<_> = self.log.live_realms().into_iter().filter(|realm| *realm != top).collect();
        let mut calls = Vec::new();
        let mut pings = Vec::new();
        for realm in others.iter().chain([&top]) {
            pings.push((realm.clone(), self.control(realm, "ping()")));
            let xpaths = (*realm == top).then_some(&self.settings().xpaths);
            calls.push((realm.clone(), self.control(realm, &format!("finish({})", json!(xpaths)))));
        }
        let top_call = calls[calls.len() - 1].1;
        if self.free_threads(&pings).await? {
            self.wait(Instant::now() + READ_LIMIT, |tab| tab.unanswered(&calls).is_empty()).await?;
        }
        let text = self.control_result(top_call).inspect_err(|error| tracing::debug!(error, "cannot read the page"));
        let Some((facts, html)) = text.as_ref().ok().and_then(|text| text.split_once('\n')) else { return Ok(None) };
        if let Some(document) = self.log.documents.last_mut() {
            document.html = Some(html.into());
        }
        Ok(serde_json::from_str(facts).ok())
    }

    fn unanswered(&self, calls: &[(RealmKey, CallId)]) -> Vec<RealmKey> {
        let is_owed = |(realm, call): &&(RealmKey, CallId)| {
            !self.answered(&[*call]) && !self.log.lost_any(std::slice::from_ref(realm))
        };
        calls.iter().filter(is_owed).map(|(realm, _)| realm.clone()).collect()
    }

    /// Stops scripts until every realm has answered its ping, and says whether they all did.
    async fn free_threads(&mut self, pings: &[(RealmKey, CallId)]) -> Result<bool, BrowserLost> {
        for stops in 0..MAX_STOPS {
            let limit = if stops == 0 { BUSY_LIMIT } else { RETRY_LIMIT };
            if self.wait(Instant::now() + limit, |tab| tab.unanswered(pings).is_empty()).await? {
                return Ok(true);
            }
            if self.progress.crashed {
                break;
            }
            // A realm behind one that is being read is only waiting its turn.
            let mut sessions: Vec<_> = self.unanswered(pings).into_iter().map(|(session, _)| session).collect();
            sessions.dedup();
            sessions
                .retain(|session| !pings.iter().any(|(realm, ping)| realm.0 == *session && self.answered(&[*ping])));
            if sessions.is_empty() {
                return Ok(true);
            }
            for session in sessions {
                self.connection().notify(Some(&session), TerminateExecutionParams::default());
                if session == self.page {
                    self.progress.fail(Failure::Unresponsive);
                }
                self.residue.spoilt = true;
                self.end_early("a script in a frame or worker ran without end and was stopped");
            }
        }
        Ok(false)
    }

    fn end_early(&mut self, reason: &str) {
        if let Some(document) = self.log.documents.last_mut() {
            document.ended_early = Some(reason.into());
        }
    }

    /// Closes the log, settles how the visit went, and collects what is still on its way.
    pub(super) async fn conclude(&mut self, capture: &mut Capture, loaded: bool) -> Result<(), BrowserLost> {
        self.residue.window = self.log.top_realm();
        self.log.close();
        self.drawing.page_closed();
        // With scripts off, the browser would paint `<noscript>` and the fallback content of canvases.
        if self.settings().screenshot && capture.snapshot.is_some() {
            self.hold_requests();
            capture.screenshot = self.screenshot(Instant::now() + READ_LIMIT).await?;
        }
        // What a page does from here on would be in no graph, and could reach the next page.
        self.tell_page(SetScriptExecutionDisabledParams::new(true));
        let timed_out = Failure::TimedOut { seconds: self.settings().timeout.as_secs_f64() };
        if self.progress.crashed {
            self.progress.failure = Some(Failure::Crashed);
        } else if !loaded && (!self.progress.parsed || self.progress.commits == 0) {
            self.progress.fail(timed_out);
        } else if !loaded {
            // The content is there, and only some image or frame is not.
            self.end_early(&timed_out.to_string());
        }
        if capture.snapshot.is_none() {
            self.progress.fail(Failure::Unresponsive);
        }
        capture.failure = self.progress.failure.take();
        if let Some(failure) =
            capture.failure.as_ref().filter(|failure| !matches!(failure, Failure::NeverMatched { .. }))
        {
            self.end_early(&failure.to_string());
            if !matches!(failure, Failure::Network { .. }) {
                self.context.browser.check_alive().await?;
            }
        }

        let is_whole = loaded && capture.failure.is_none();
        if is_whole && !self.wait(Instant::now() + BUSY_LIMIT, |tab| tab.drawing.is_between_frames()).await? {
            self.drawing.has_stalled = true;
            self.end_early("the browser stopped drawing the page");
        }
        self.residue.spoilt |= !self.drawing.is_between_frames();

        let limit = if capture.snapshot.is_some() { TRANSFER_LIMIT } else { RETRY_LIMIT };
        self.wait(Instant::now() + limit, |tab| !tab.awaits_transfers()).await?;
        self.settle_script_bodies();
        self.wait(Instant::now() + limit, |tab| !tab.awaits_transfers()).await?;
        Ok(())
    }
}
