//! Tells an outage of a host or of the network from the fault of one page. Pages wait out an outage, and use none of
//! their tries on it. The frontier keeps each host's health, so a fleet's workers share it.

use std::time::Duration;

use tokio::time::Instant;
use url::Url;

use super::error::Interrupt;
use super::robots;
use super::trouble::Trouble;
use super::{CrawlError, Crawler, Frontier, NETWORK};
use crate::browser::{DownloadError, Tab, download};
use crate::task::Task;
use crate::urls::host_and_port;

/// After this long with no answer, a host's pages fail as their tries run out.
const HOST_OUTAGE_LIMIT: Duration = Duration::from_secs(300);
/// Many sites give HTTP 429 to every crawler for good.
const THROTTLING_LIMIT: Duration = Duration::from_secs(60);
const NETWORK_OUTAGE_LIMIT: Duration = Duration::from_secs(900);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// Any answer this recent shows that the network is there.
const RECENT: Duration = Duration::from_secs(1);

impl<F: Frontier> Crawler<F> {
    pub(super) async fn note_answer(&self, url: &Url) -> Result<(), CrawlError> {
        *self.last_answer.lock() = Some((Instant::now(), url.clone()));
        self.frontier.note_answer(host_and_port(url)).await
    }

    /// For a page that has no try left. If an outage is the cause, this pauses all that it affects, and says for how long.
    pub(super) async fn wait_out_outage(
        &self,
        task: &Task,
        url: &Url,
        trouble: &Trouble,
        tab: &mut Tab,
    ) -> Result<Option<Duration>, Interrupt> {
        if !trouble.suggests_outage() || self.config.options.retries == 0 || !self.is_live() {
            return Ok(None);
        }
        let host = host_and_port(url);
        if let Trouble::Failed(failure) = trouble
            && (failure.blames_network() || failure.reached_nobody() && self.is_network_away(host, tab).await?)
        {
            let silence = self.frontier.note_silence(NETWORK).await?;
            return Ok(self.pause(NETWORK, silence.filter(|silence| *silence < NETWORK_OUTAGE_LIMIT)).await?);
        }
        let is_throttled = matches!(trouble, Trouble::Status(429));
        let mut silence = self.frontier.note_silence(host).await?;
        if is_throttled && silence.is_none() {
            // That is an answer too, and shows that the host exists.
            self.frontier.note_answer(host).await?;
            silence = self.frontier.note_silence(host).await?;
        }
        let limit = if is_throttled { THROTTLING_LIMIT } else { HOST_OUTAGE_LIMIT };
        // Other pages may answer meanwhile, so the page's own wait counts too.
        let silence = silence.filter(|silence| *silence < limit && u128::from(task.waited_ms) < limit.as_millis());
        if silence.is_some()
            && !is_throttled
            && self.passes_probe(url, task.from_public, Trouble::suggests_outage, tab).await?
        {
            // If the host was known to be away, it has only just come back.
            return Ok(silence.filter(|silence| !silence.is_zero()).map(|_| SHORTEST_PAUSE));
        }
        Ok(self.pause(host, silence).await?)
    }

    /// Asks the last other host that answered.
    async fn is_network_away(&self, failed_host: &str, tab: &mut Tab) -> Result<bool, Interrupt> {
        let last_answer = self.last_answer.lock().clone();
        let is_cut_off = |trouble: &Trouble| matches!(trouble, Trouble::Failed(failure) if failure.reached_nobody());
        match last_answer.filter(|(at, url)| at.elapsed() > RECENT && host_and_port(url) != failed_host) {
            Some((_, witness)) => Ok(!self.passes_probe(&witness, true, is_cut_off, tab).await?),
            None => Ok(false),
        }
    }

    /// robots.txt is the one file that a crawler may always ask for.
    async fn passes_probe(
        &self,
        url: &Url,
        from_public: bool,
        is_bad: fn(&Trouble) -> bool,
        tab: &mut Tab,
    ) -> Result<bool, Interrupt> {
        self.wait_turn(url).await?;
        let has_answered = match download(tab, &robots::address_for(url), from_public, 0).await {
            Ok(file) => !is_bad(&Trouble::Status(file.status)),
            Err(DownloadError::Failed(failure)) => !is_bad(&Trouble::Failed(failure)),
            Err(DownloadError::BrowserLost(lost)) => return Err(lost.into()),
        };
        if has_answered {
            self.note_answer(url).await?;
        }
        Ok(has_answered)
    }

    async fn pause(&self, host: &str, silence: Option<Duration>) -> Result<Option<Duration>, CrawlError> {
        let Some(silence) = silence else { return Ok(None) };
        if silence.is_zero() {
            let name = if host == NETWORK { "the network or the proxy" } else { host };
            tracing::warn!("{name} is away or overloaded; its pages will wait for it");
        }
        let span = (silence / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.frontier.pause_host(host, span).await.map(|()| Some(span))
    }
}
