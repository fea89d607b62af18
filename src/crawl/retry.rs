//! Whether a URL may be fetched now, by robots.txt, and when a failed one is tried again.

use std::time::Duration;

use jiff::Timestamp;
use url::Url;

use super::error::Interrupt;
use super::robots::Unreachable;
use super::{CrawlError, Crawler, Frontier};
use crate::browser::Tab;
use crate::capture::{Capture, Failure};
use crate::task::{Skip, Task};

const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
/// A server that asks for a longer wait than this is taken at its word, and the page fails.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
const MAX_CRAWL_DELAY: Duration = Duration::from_secs(30);

pub fn back_off_for(task: &Task) -> Duration {
    FIRST_BACK_OFF * (1 << task.retries.min(6))
}

impl<F: Frontier> Crawler<F> {
    /// An archive gives the same answer every time, and needs no rest.
    fn is_live(&self) -> bool {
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
        match &rules.unreachable {
            Some(Unreachable::Failed(Failure::PrivateAddress { .. })) => {
                return Ok((Some(Skip::PrivateAddress), is_used));
            }
            Some(Unreachable::Failed(failure)) if is_used => {
                tracing::warn!("cannot read the robots.txt for {url}: {failure}")
            }
            Some(Unreachable::Status(status)) if is_used => {
                tracing::warn!("cannot read the robots.txt for {url}: HTTP {status}")
            }
            _ => {}
        }
        if rules.unreachable.is_some() {
            return Ok((Some(Skip::RobotsUnreadable), is_used));
        }
        let is_allowed = rules.robots.is_url_allowed(url);
        if let Some(delay) = rules.robots.crawl_delay().filter(|_| is_allowed && self.is_live()) {
            self.frontier
                .pause_host(&url[url::Position::BeforeHost..url::Position::AfterPort], delay.min(MAX_CRAWL_DELAY))
                .await?;
        }
        Ok(((!is_allowed).then_some(Skip::Robots), is_used))
    }

    /// How long to wait before another try, if the fault may pass and a try is left.
    pub(super) async fn back_off(&self, task: &Task, capture: &Capture) -> Result<Option<Duration>, CrawlError> {
        let response = capture.response().filter(|response| response.challenger().is_none() && self.is_live());
        let busy = response.filter(|response| [408, 429, 500, 502, 503, 504].contains(&response.status));
        let asked = busy.and_then(|response| response.headers.get("retry-after")).and_then(|text| {
            let date =
                || Timestamp::now().duration_until(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()).try_into().ok();
            text.trim().parse().map(Duration::from_secs).ok().or_else(date)
        });
        let is_throttled = busy.is_some_and(|response| response.status == 429);
        if let Some(pause) = asked.or(is_throttled.then(|| back_off_for(task))) {
            self.frontier.pause_host(task.host(), pause.min(MAX_RETRY_AFTER)).await?;
        }
        let is_transient = busy.is_some() || capture.failure.as_ref().is_some_and(Failure::is_transient);
        let wait = asked.unwrap_or(back_off_for(task));
        let wait =
            (is_transient && task.retries < self.config.options.retries && wait <= MAX_RETRY_AFTER).then_some(wait);
        Ok(wait.inspect(|wait| tracing::info!("trying {} again in {wait:?}", task.url)))
    }
}
