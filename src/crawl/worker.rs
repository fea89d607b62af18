//! One worker's life: take a URL, visit it in a tab, and hand the capture on to be written while
//! the tab already loads the next.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use url::Url;

use super::assets::Asset;
use super::pace::Pace;
use super::robots::Unreachable;
use super::scope::{Links, stayed_on_site};
use super::{CrawlError, Crawler, Frontier, Lease, Phase, Stop, sitemap};
use crate::browser::{BrowserLost, Tab, VisitError};
use crate::capture::{Capture, Failure};
use crate::record::{PageRecord, SavedFile, Status};
use crate::scan::{Entry, Outcome, ScanError};
use crate::site::site_of;
use crate::task::{Skip, Task, UrlKey};

/// A page that was there when this many browsers or workers died is taken for the cause.
const MAX_LOSSES: u32 = 4;
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
/// A server that asks for a longer wait than this is taken at its word, and the page fails.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
const MAX_CRAWL_DELAY: Duration = Duration::from_secs(30);

/// A visited page on its way to the scan.
pub struct Visit {
    pub url: Url,
    pub capture: Capture,
    pub entry: Entry,
    /// Made early if the tab needs its links.
    pub record: Option<PageRecord>,
    pub assets: Vec<SavedFile>,
    /// It was redirected to a page that the crawl has under another URL.
    pub is_duplicate: bool,
}

enum Attempt {
    Visited(Box<Visit>),
    Skipped(Skip),
    Retry(Duration),
}

pub enum Interrupt {
    BrowserLost,
    Fatal(CrawlError),
}

impl From<BrowserLost> for Interrupt {
    fn from(_: BrowserLost) -> Self {
        Self::BrowserLost
    }
}

impl<E: Into<CrawlError>> From<E> for Interrupt {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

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

fn back_off_for(task: &Task) -> Duration {
    FIRST_BACK_OFF * (1 << task.retries.min(6))
}

impl Visit {
    fn new(task: &Task, url: Url, capture: Capture, claims: Vec<UrlKey>) -> Box<Self> {
        let entry = Entry { claims, ..Entry::new(task.clone(), Outcome::Recorded(Status::Failed)) };
        Box::new(Self { url, capture, entry, record: None, assets: Vec::new(), is_duplicate: false })
    }
}

impl<F: Frontier> Crawler<F> {
    pub(super) async fn work(self: Arc<Self>, number: usize, pace: Arc<Pace>) {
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
            None => self.frontier.retry(lease, Duration::ZERO).await,
            Some(Err(Interrupt::Fatal(error))) => Err(error),
            Some(Err(Interrupt::BrowserLost)) => {
                lease.task.losses += 1;
                // Apart in time, so that the page at fault does not take the same others with it again.
                let spread = Duration::from_millis(lease.task.key().0 % 1000) * (lease.task.losses - 1) * 3;
                self.frontier.retry(lease, spread).await
            }
            Some(Ok(Attempt::Retry(after))) => {
                lease.task.retries += 1;
                self.frontier.retry(lease, after).await
            }
            Some(Ok(Attempt::Skipped(reason))) => {
                tracing::info!("skipped {}: {reason}", lease.task.url);
                let mut entry = Entry::new(lease.task.clone(), Outcome::Skipped(reason));
                self.frontier.finish(lease, &mut entry).await.map(drop)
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
        let site = site_of(url);
        let browser = self.browsers.for_next_page(seat.number).await?;
        let is_warm = |tab: &Tab| seat.site == site && Arc::ptr_eq(tab.context().browser(), &browser);
        if let Some(tab) = seat.tab.take().filter(|tab| is_warm(tab) && !self.config.options.fresh)
            && let Some(tab) = tab.recycle(url).await
        {
            return Ok(tab);
        }
        seat.site = site;
        Ok(self.browsers.open_tab(&browser, seat.site.as_deref().unwrap_or_default()).await?)
    }

    async fn attempt(self: &Arc<Self>, task: &Task, seat: &mut Seat) -> Result<Attempt, Interrupt> {
        let (options, key) = (&self.config.options, task.key());
        let Some(url) = task.url.parse().ok().filter(crate::site::is_web) else {
            return Ok(Attempt::Skipped(Skip::NotHttp));
        };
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
        let mut tab = self.clean_tab(&url, seat).await?;
        if !task.is_named() {
            let (objection, is_used) = self.robots_objection(&url, task.from_public, &mut tab).await?;
            seat.tab = Some(tab);
            match objection {
                Some(Skip::RobotsUnreadable) if task.retries < options.retries => {
                    return Ok(Attempt::Retry(2 * back_off_for(task)));
                }
                Some(reason) => return Ok(Attempt::Skipped(reason)),
                None => {}
            }
            tab = if is_used {
                self.clean_tab(&url, seat).await?
            } else {
                seat.tab.take().expect("it was just put there")
            };
        }

        let mut capture = self.visit(&mut tab, &url, task).await?;
        if tab.needs_plain_browser(&capture) {
            tracing::info!("loading {url} again, with its frames in processes of their own");
            tab = self.browsers.plain_tab().await??;
            capture = self.visit(&mut tab, &url, task).await?;
        }
        let attempt = match self.back_off(task, &capture).await? {
            Some(after) => Attempt::Retry(after),
            None => self.follow_up(Visit::new(task, url, capture, claims), &mut tab).await?,
        };
        seat.tab = Some(tab);
        Ok(attempt)
    }

    async fn visit(&self, tab: &mut Tab, url: &Url, task: &Task) -> Result<Capture, Interrupt> {
        tab.visit(url, task.from_public).await.map_err(|error| match error {
            VisitError::BrowserLost(lost) => Interrupt::from(lost),
            VisitError::Spool(cause) => ScanError::Write { path: self.scan.scratch(), cause }.into(),
        })
    }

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
    async fn back_off(&self, task: &Task, capture: &Capture) -> Result<Option<Duration>, CrawlError> {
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
        let may_pass = busy.is_some() || capture.failure.as_ref().is_some_and(Failure::is_passing);
        let wait = asked.unwrap_or(back_off_for(task));
        let wait = (may_pass && task.retries < self.config.options.retries && wait <= MAX_RETRY_AFTER).then_some(wait);
        Ok(wait.inspect(|wait| tracing::info!("trying {} again in {wait:?}", task.url)))
    }

    /// What needs the tab after the page itself: downloads and sitemaps.
    async fn follow_up(self: &Arc<Self>, mut visit: Box<Visit>, tab: &mut Tab) -> Result<Attempt, Interrupt> {
        let (options, task) = (&self.config.options, visit.entry.task.clone());
        let landed = visit.capture.final_url().unwrap_or(visit.url.clone());
        match visit.capture.failure.as_ref().filter(|_| !task.is_named()) {
            Some(Failure::PrivateAddress { .. }) => return Ok(Attempt::Skipped(Skip::PrivateAddress)),
            Some(Failure::NotArchived { .. }) => return Ok(Attempt::Skipped(Skip::NotArchived)),
            _ => {}
        }
        if let Some(mime_type) = visit.capture.file_type().map(String::from) {
            visit.capture.forget_documents();
            visit.capture.failure = match options.download_pdfs
                && (mime_type == "application/pdf" || mime_type.ends_with("octet-stream"))
            {
                true => self
                    .save(Asset::Pdf, &landed, landed.as_str(), &mut visit, tab)
                    .await?
                    .err()
                    .map(|problem| Failure::NotSaved { problem }),
                false => Some(Failure::NotAPage { mime_type }),
            };
            if visit.capture.failure.is_some() && !task.is_named() {
                return Ok(Attempt::Skipped(Skip::NotAPage));
            }
        }
        let target = UrlKey::of(&landed);
        // Not `landed`, which a page can change with no request.
        let fetched = visit.capture.navigation().and_then(|navigation| navigation.last_hop().url.parse::<Url>().ok());
        if let Some(fetched) = fetched.filter(|fetched| UrlKey::of(fetched) != task.key() && !task.is_named())
            && visit.capture.failure.is_none()
            && self.robots_objection(&fetched, visit.capture.reached_public, tab).await?.0 == Some(Skip::Robots)
        {
            return Ok(Attempt::Skipped(Skip::Robots));
        }
        if target != task.key()
            && visit.capture.failure.is_none()
            && visit.capture.response().is_some_and(|response| response.status < 400)
        {
            match self.frontier.claim(target, task.key(), 1).await? {
                true => visit.entry.claims.push(target),
                false => visit.is_duplicate = !task.is_named(),
            }
        }
        if options.sourcemaps {
            self.save_source_maps(&mut visit, tab).await?;
        }
        if options.download_pdfs {
            let record =
                tokio::task::block_in_place(|| self.config.records.build(&visit.url, task.depth, &visit.capture));
            self.save_linked_pdfs(&record.content.links, &mut visit, tab).await?;
            visit.record = Some(record);
        }
        let site = if stayed_on_site(&visit.url, &landed) { landed.clone() } else { visit.url.clone() };
        let sitemaps = UrlKey::of_text(&format!(
            "sitemaps of {}",
            if options.scope == super::options::Scope::Prefix {
                site.as_str()
            } else {
                &site[..url::Position::BeforePath]
            }
        ));
        if options.sitemap
            && task.is_named()
            && visit.capture.response().is_some()
            && self.frontier.claim(sitemaps, task.key(), 1).await?
        {
            visit.entry.claims.push(sitemaps);
            let from_public = visit.capture.reached_public;
            let (rules, _) = self.robots.rules_for(&site, from_public, tab).await?;
            let has_enough = |found: usize| {
                *self.phase.borrow() != Phase::Running
                    || options.max_pages.is_some_and(|limit| found as u64 / 100 > limit)
            };
            let listed = sitemap::listed_urls(&site, rules.robots.sitemaps(), from_public, has_enough, tab).await?;
            let mut links = Links::new(&self.config, &task, &visit.url, &landed, from_public);
            listed.iter().for_each(|url| links.add(url, "", true, &mut visit.entry));
        }
        Ok(Attempt::Visited(visit))
    }
}
