//! One worker's life: take a URL, visit it in a tab, and hand the capture on to be written while
//! the tab already loads the next.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;
use url::Url;

use super::crawler::Phase;
use super::error::Interrupt;
use super::pace::Pace;
use super::visit::{Attempt, Visit};
use super::{CrawlError, Crawler, Frontier, Lease, Stop};
use crate::browser::{self, Tab};
use crate::capture::{Capture, Failure, StepOutcome};
use crate::scan::{Entry, Outcome};
use crate::secrets;
use crate::task::{Skip, Task};
use crate::urls::{UrlKey, party_of};

/// A page that was there when this many browsers or workers died is taken for the cause.
const MAX_LOSSES: u32 = 4;

/// A worker's tab, and the task that it last served.
#[derive(Default)]
struct Seat {
    number: usize,
    tab: Option<Tab>,
    site: Option<String>,
    host: Option<String>,
}

impl Seat {
    fn new(number: usize) -> Self {
        Self { number, ..Self::default() }
    }
}

impl<F: Frontier> Crawler<F> {
    /// Returns once every captured page is with the frontier, and the browser is gone.
    pub async fn run(self: &Arc<Self>) -> Option<Stop> {
        let pace = Arc::new(Pace::new(self.config.options.concurrency));
        let mut workers = JoinSet::new();
        for number in 0..pace.most {
            workers.spawn(self.clone().work(number, pace.clone()));
        }
        let time_limit = async {
            if let Some(limit) = self.config.options.max_time {
                tokio::time::sleep(limit.0).await;
                self.stop(Stop::TimeLimit);
            }
        };
        tokio::select! {
            _ = workers.join_all() => {}
            _ = async { tokio::join!(pace.govern(), time_limit, std::future::pending::<()>()) } => {}
        }
        let _idle = self.writers.acquire_many(self.writer_count as u32).await;
        self.browsers.close().await;
        self.pipeline.close().await;
        self.stop.lock().take()
    }

    async fn work(self: Arc<Self>, number: usize, pace: Arc<Pace>) {
        let (mut seat, mut allowed) = (Seat::new(number), pace.allowed.subscribe());
        loop {
            if *allowed.borrow() <= number {
                seat = Seat::new(number);
            }
            let next = async {
                drop(allowed.wait_for(|allowed| *allowed > number).await);
                self.frontier.next(seat.host.as_deref()).await
            };
            let lease = tokio::select! {
                biased;
                () = self.reached(Phase::Draining) => return,
                lease = next => lease,
            };
            pace.busy.fetch_add(1, Ordering::Relaxed);
            let served = match lease {
                Ok(Some(lease)) => self.serve(lease, &mut seat).await,
                // Those that still wait for their turn must hear of the end too.
                Ok(None) => {
                    self.phase.send_replace(Phase::Halting);
                    return;
                }
                Err(error) => Err(error),
            };
            pace.busy.fetch_sub(1, Ordering::Relaxed);
            if let Err(error) = served {
                return self.stop(Stop::Error(error));
            }
        }
    }

    async fn serve(self: &Arc<Self>, mut lease: Lease, seat: &mut Seat) -> Result<(), CrawlError> {
        let attempt = tokio::select! {
            () = self.reached(Phase::Halting) => None,
            attempt = self.attempt(&lease.task, seat) => Some(attempt),
        };
        match attempt {
            None | Some(Err(Interrupt::OutOfTime)) => self.frontier.retry(lease, Duration::ZERO).await,
            Some(Err(Interrupt::Fatal(error))) => Err(error),
            Some(Err(Interrupt::BrowserLost)) => {
                lease.task.losses += 1;
                let wait = lease.task.wait_after_loss();
                self.frontier.retry(lease, wait).await
            }
            Some(Ok(Attempt::Wait(pause))) => {
                lease.task.waited_ms += pause.as_millis() as u64;
                self.frontier.retry(lease, pause).await
            }
            Some(Ok(Attempt::Retry(after))) => {
                lease.task.retries += 1;
                self.frontier.retry(lease, after).await
            }
            Some(Ok(Attempt::Skipped(reason))) => {
                tracing::info!("skipped {}: {reason}", lease.task.url);
                let mut entry = Entry::new(lease.task.clone(), Outcome::Skipped(reason));
                self.finish(lease, &mut entry).await.map(drop)
            }
            Some(Ok(Attempt::Visited(visit))) => {
                self.frontier.leave_host(&lease);
                let (permit, this) = (self.writers.clone().acquire_owned().await, self.clone());
                tokio::spawn(async move {
                    if let Err(error) = this.store(lease, visit).await {
                        this.stop(Stop::Error(error));
                    }
                    drop(permit);
                });
                Ok(())
            }
        }
    }

    /// A warm tab within a site, and a new context across sites.
    async fn clean_tab(&self, url: &Url, seat: &mut Seat) -> Result<Tab, Interrupt> {
        let site = party_of(url);
        let browser = self.browsers.for_next_page(seat.number).await?;
        let is_warm = |tab: &Tab| seat.site == site && Arc::ptr_eq(&tab.context.browser, &browser);
        if let Some(tab) = seat.tab.take().filter(|tab| is_warm(tab) && !self.config.options.fresh)
            && let Some(tab) = browser::recycle(tab, url).await
        {
            return Ok(tab);
        }
        seat.site = site;
        Ok(self.browsers.open_tab(&browser, seat.site.as_deref().unwrap_or_default()).await?)
    }

    async fn attempt(self: &Arc<Self>, task: &Task, seat: &mut Seat) -> Result<Attempt, Interrupt> {
        let (options, key) = (&self.config.options, task.key());
        let Some(url) = task.url.parse().ok().filter(crate::urls::is_web) else {
            return Ok(Attempt::Skipped(Skip::NotHttp));
        };
        if task.is_named() && task.url.contains(secrets::MARK) {
            tracing::warn!("cannot resume {}, as the scan does not keep the credential in that URL", task.url);
            return Ok(Attempt::Skipped(Skip::HoldsSecret));
        }
        let mut claims = vec![key];
        if !self.frontier.claim(key, key, 1).await? && !task.is_named() {
            return Ok(Attempt::Skipped(Skip::Duplicate));
        }
        if task.is_variant {
            claims.push(UrlKey::of_text(&format!("variants of {}", &url[..url::Position::AfterPath])));
            // A single parameter is often how a site names its pages.
            let limit = options.max_variants.saturating_mul(if url.query_pairs().count() == 1 { 5 } else { 1 });
            if !self.frontier.claim(claims[1], key, limit).await? {
                return Ok(Attempt::Skipped(Skip::Trap));
            }
        }
        let failed = |failure| Capture { failure: Some(failure), ..Capture::default() };
        if task.losses >= MAX_LOSSES {
            return Ok(Attempt::Visited(Visit::new(task, url, failed(Failure::BrowserLost), claims)));
        }
        seat.host = Some(task.host().into());
        let logins = self.config.tabs.session().logins;
        let mut tab = self.clean_tab(&url, seat).await?;
        if !task.is_named() {
            let (objection, is_used) = self.robots_objection(&url, task.from_public, &mut tab).await?;
            let kept = seat.tab.insert(tab);
            match objection {
                Some(Skip::RobotsUnreadable) => return self.without_robots(task, &url, kept).await,
                Some(reason) => return Ok(Attempt::Skipped(reason)),
                None => {}
            }
            tab = if is_used {
                self.clean_tab(&url, seat).await?
            } else {
                seat.tab.take().expect("it was just put there")
            };
        }

        self.wait_turn(&url).await?;
        let mut capture = browser::visit(&mut tab, &url, task.from_public).await?;
        if browser::needs_plain_browser(&tab, &capture) {
            tracing::info!("loading {url} again, with its frames in processes of their own");
            tab = self.browsers.plain_tab().await??;
            capture = browser::visit(&mut tab, &url, task.from_public).await?;
        }
        if self.renews_session(&url, &capture, logins).await? {
            return Ok(Attempt::Wait(Duration::ZERO));
        }
        for report in
            capture.steps.iter().filter(|report| ![StepOutcome::Done, StepOutcome::Skipped].contains(&report.outcome))
        {
            self.config.tabs.warn_once(format!(
                "`{}` was not done on some pages, as {}; their records say which",
                report.step, report.outcome
            ));
        }
        let attempt = match self.another_try(task, &url, &capture, &mut tab).await? {
            Some(again) => again,
            None => self.follow_up(Visit::new(task, url, capture, claims), &mut tab).await?,
        };
        seat.tab = Some(tab);
        Ok(attempt)
    }
}
