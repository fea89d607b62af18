//! Whether a URL may be fetched now, by robots.txt, and when a failed one is tried again.

use std::time::Duration;

use url::Url;

use super::crawler::Phase;
use super::error::Interrupt;
use super::trouble::Trouble;
use super::visit::Attempt;
use super::{Crawler, Frontier};
use crate::browser::Tab;
use crate::capture::{Capture, Failure};
use crate::task::{Skip, Task};
use crate::urls::host_and_port;

const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
/// A server that asks for a longer wait than this is taken at its word, and the page fails.
pub(super) const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

fn back_off_for(task: &Task) -> Duration {
    FIRST_BACK_OFF * (1 << task.retries.min(6))
}

impl<F: Frontier> Crawler<F> {
    /// An archive gives the same answer every time, and needs no rest.
    pub(super) fn is_live(&self) -> bool {
        self.config.tabs.replay.is_none()
    }

    /// Also says whether the tab was used.
    pub(super) async fn robots_objection(
        &self,
        url: &Url,
        from_public: bool,
        tab: &mut Tab,
    ) -> Result<(Option<Skip>, bool), Interrupt> {
        if self.config.options.ignore_robots {
            return Ok((None, false));
        }
        let (rules, is_used) = self.robots.rules_for(url, from_public, tab).await?;
        let rest = rules.retry_after.map(|span| span.min(MAX_RETRY_AFTER)).or(rules.crawl_delay());
        if let Some(rest) = rest.filter(|_| is_used && self.is_live()) {
            self.frontier.pause_host(host_and_port(url), rest).await?;
        }
        match &rules.unreachable {
            Some(Trouble::Failed(Failure::PrivateAddress { .. })) => {
                return Ok((Some(Skip::PrivateAddress), is_used));
            }
            Some(Trouble::Failed(failure)) if is_used => {
                tracing::warn!("cannot read the robots.txt for {url}: {failure}")
            }
            Some(Trouble::Status(status)) if is_used => {
                tracing::warn!("cannot read the robots.txt for {url}: HTTP {status}")
            }
            _ => {}
        }
        if rules.unreachable.is_some() {
            return Ok((Some(Skip::RobotsUnreadable), is_used));
        }
        Ok(((!rules.allow(url)).then_some(Skip::Robots), is_used))
    }

    /// Waits until a host's `Crawl-delay` and `Retry-After` allow one more request.
    pub(super) async fn wait_turn(&self, url: &Url) -> Result<(), Interrupt> {
        if !self.is_live() {
            return Ok(());
        }
        let rules = self.robots.known(url).filter(|_| !self.config.options.ignore_robots);
        let gap = rules.and_then(|rules| rules.crawl_delay()).unwrap_or_default();
        let wait = self.frontier.book_turn(host_and_port(url), gap).await?;
        let is_out_of_time = !wait.is_zero() && tokio::time::timeout(wait, self.reached(Phase::Draining)).await.is_ok();
        if is_out_of_time { Err(Interrupt::OutOfTime) } else { Ok(()) }
    }

    /// What becomes of a link whose site's robots.txt could not be read.
    pub(super) async fn without_robots(&self, task: &Task, url: &Url, tab: &mut Tab) -> Result<Attempt, Interrupt> {
        if task.retries < self.config.options.retries {
            return Ok(Attempt::Retry(2 * back_off_for(task)));
        }
        let rules = self.robots.known(url);
        // If there is none, another page is asking for the file again.
        let Some(trouble) = rules.as_ref().and_then(|rules| rules.unreachable.as_ref()) else {
            return Ok(Attempt::Wait(FIRST_BACK_OFF));
        };
        let pause = self.wait_out_outage(task, url, trouble, tab).await?;
        Ok(pause.map_or(Attempt::Skipped(Skip::RobotsUnreadable), Attempt::Wait))
    }

    /// Gives another try if the page's fault may pass, or none if the capture is its result.
    pub(super) async fn another_try(
        &self,
        task: &Task,
        url: &Url,
        capture: &Capture,
        tab: &mut Tab,
    ) -> Result<Option<Attempt>, Interrupt> {
        let response = capture.response().filter(|response| response.challenger().is_none() && self.is_live());
        let busy = response.filter(|response| Trouble::Status(response.status).may_pass());
        let has_answered = busy.is_none() && capture.response().is_some();
        if has_answered {
            self.note_answer(url).await?;
        }
        let failure = capture.failure.as_ref().filter(|failure| failure.is_transient());
        let Some(trouble) =
            busy.map(|response| Trouble::Status(response.status)).or(failure.cloned().map(Trouble::Failed))
        else {
            return Ok(None);
        };
        let asked = busy.and_then(|response| response.headers.retry_after());
        let wait = asked.unwrap_or(back_off_for(task));
        let mut host_pause = Duration::ZERO;
        if asked.is_some() || matches!(trouble, Trouble::Status(429)) {
            host_pause = wait.min(MAX_RETRY_AFTER);
            self.frontier.pause_host(task.host(), host_pause).await?;
        }
        if wait > MAX_RETRY_AFTER {
            return Ok(None);
        }
        // Lists hold many dead names, so those get one more try and no more.
        let retries =
            self.config.options.retries.min(if failure.is_some_and(Failure::reached_nobody) { 1 } else { u32::MAX });
        if task.retries < retries {
            tracing::info!("trying {} again in {wait:?}", task.url);
            return Ok(Some(Attempt::Retry(wait)));
        }
        // A page that timed out after its server had answered is only slow.
        if has_answered {
            return Ok(None);
        }
        Ok(self.wait_out_outage(task, url, &trouble, tab).await?.map(|pause| Attempt::Wait(pause.max(host_pause))))
    }
}
