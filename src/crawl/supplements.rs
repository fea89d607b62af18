//! Fetches what a page's archive needs beyond what the page asked for. No graph has these requests.

use std::collections::{HashSet, VecDeque};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::Instant;
use url::Url;

use super::error::Interrupt;
use super::retry::MAX_RETRY_AFTER;
use super::scope::Links;
use super::{Crawler, Frontier};
use crate::browser::{Download, DownloadError, Tab, TabError, download_for};
use crate::capture::{
    Body, Capture, Exchange, Failure, Outcome, Replayed, ResourceKind, SUPPLEMENT_ID, Spool, body_hash,
};
use crate::filters::{Asker, Filtered};
use crate::output::archive::{Wanted, named_by, wanted_for};
use crate::urls::{host_and_port, without_fragment};

const MAX_FILES: usize = 2000;
/// As multiples of `--timeout` and of `--max-download`.
const TIME_ALLOWANCE: u32 = 2;
const SIZE_ALLOWANCE: usize = 5;
/// Each tab has one request under way, and costs as much to open as a few dozen.
const MOST_TABS: usize = 4;
const FILES_PER_TAB: usize = 40;

/// One page's supplements, which several tabs work through.
struct Errands {
    page: Url,
    from_public: bool,
    deadline: Instant,
    spool: Spool,
    met: HashSet<String>,
    left: VecDeque<Wanted>,
    /// Hosts that did not answer, or asked to be left alone.
    closed_hosts: HashSet<String>,
    fetched: Vec<Exchange>,
    unfetched: Vec<String>,
}

impl<F: Frontier> Crawler<F> {
    pub(super) async fn fetch_supplements(&self, capture: &mut Capture, tab: &mut Tab) -> Result<(), Interrupt> {
        let Some((page, folder)) = capture.final_url().zip(self.config.tabs.spool_folder.as_ref()) else {
            return Ok(());
        };
        let (wanted, met) = tokio::task::block_in_place(|| wanted_for(capture));
        let mut errands = Errands {
            page,
            // A private page can have a public frame or style sheet.
            from_public: capture.reached_public || capture.exchanges().any(|exchange| self.is_public(exchange)),
            deadline: Instant::now() + self.config.options.timeout.0 * TIME_ALLOWANCE,
            spool: Spool::new_in(folder).map_err(TabError::Spool)?,
            met,
            left: VecDeque::new(),
            closed_hosts: HashSet::new(),
            fetched: Vec::new(),
            unfetched: Vec::new(),
        };
        self.add_errands(&mut errands, wanted);
        if errands.left.is_empty() {
            return Ok(());
        }
        let context = tab.context.for_files_of(&errands.page).await?;
        let tabs = (0..MOST_TABS.min(errands.left.len().div_ceil(FILES_PER_TAB))).map(|_| Tab::open(&context));
        let (mut tabs, errands) = (try_join_all(tabs).await?, Mutex::new(errands));
        try_join_all(tabs.iter_mut().map(|tab| self.run_errands(&errands, tab))).await?;
        let errands = errands.into_inner();
        capture.supplements = errands.fetched;
        capture.unfetched = errands.unfetched;
        capture.unfetched.extend(errands.left.into_iter().map(|(url, _)| url.into()));
        Ok(())
    }

    fn is_public(&self, exchange: &Exchange) -> bool {
        let address = exchange.last_hop().response.as_ref().and_then(|response| response.address);
        address.zip(self.config.tabs.guard.as_ref()).is_some_and(|(address, guard)| !guard.is_private_socket(address))
    }

    fn add_errands(&self, errands: &mut Errands, wanted: Vec<Wanted>) {
        for (mut url, kind) in wanted {
            url.set_fragment(None);
            let page = errands.page.as_str();
            let request = Filtered { url: url.as_str(), method: "GET", kind, asker: Asker::Other, source: page, page };
            if url.as_str() != without_fragment(page)
                && errands.met.insert(url.to_string())
                && !self.payloads.has_url(url.as_str())
                && Links::objection(&self.config, &url, "").is_none()
                && self.config.tabs.blocks.as_ref().is_none_or(|lists| lists.rule_for(&request).is_none())
            {
                let is_refused = self.refused_downloads.lock().contains_key(url.as_str());
                match kind {
                    _ if is_refused || errands.left.len() >= MAX_FILES => errands.unfetched.push(url.into()),
                    // A long film must not keep the pictures waiting.
                    ResourceKind::Media => errands.left.push_back((url, kind)),
                    _ => errands.left.push_front((url, kind)),
                }
            }
        }
    }

    fn next_errand(&self, errands: &mut Errands) -> Option<Wanted> {
        let has_room = errands.spool.size() < ((SIZE_ALLOWANCE * self.config.options.max_download) << 20) as u64;
        while has_room && errands.fetched.len() < MAX_FILES && Instant::now() < errands.deadline {
            let (url, kind) = errands.left.pop_front()?;
            if !errands.closed_hosts.contains(host_and_port(&url)) {
                return Some((url, kind));
            }
            errands.unfetched.push(url.into());
        }
        None
    }

    async fn run_errands(&self, errands: &Mutex<Errands>, tab: &mut Tab) -> Result<(), Interrupt> {
        let (page, from_public) = {
            let errands = errands.lock();
            (errands.page.clone(), errands.from_public)
        };
        loop {
            let Some((url, kind)) = self.next_errand(&mut errands.lock()) else { return Ok(()) };
            match self.wait_turn(&url).await {
                // The page itself is captured, and should not be lost to `--max-time`.
                Err(Interrupt::OutOfTime) => {
                    errands.lock().unfetched.push(url.into());
                    return Ok(());
                }
                turn => turn?,
            }
            let answer =
                download_for(Some(&page), tab, &url, from_public, self.config.options.max_download << 20).await;
            if let Ok(Download { status: 429 | 503, headers, .. }) = &answer
                && let Some(pause) = headers.retry_after().filter(|_| self.is_live())
            {
                self.frontier.pause_host(host_and_port(&url), pause.min(MAX_RETRY_AFTER)).await?;
            }
            let mut errands = errands.lock();
            match answer {
                Err(DownloadError::BrowserLost(lost)) => return Err(lost.into()),
                // The source lacks it too, or it is not ours to take.
                Ok(file) if file.headers.get(Replayed::HEADER).is_some() => {}
                Err(DownloadError::Failed(Failure::PrivateAddress { .. })) => {}
                Ok(Download { cut_short: true, .. }) | Err(DownloadError::Failed(Failure::TimedOut { .. }))
                    if kind == ResourceKind::Media || answer.is_ok() =>
                {
                    self.refused_downloads.lock().insert(url.to_string(), "it is too long".into());
                    errands.unfetched.push(url.into());
                }
                Ok(Download { status: 429 | 503, .. }) | Err(_) => {
                    errands.closed_hosts.insert(host_and_port(&url).into());
                    errands.unfetched.push(url.into());
                }
                Ok(Download { hops, bytes, .. }) => {
                    let (size, spooled) = (bytes.len() as u64, errands.spool.append(&bytes).map_err(TabError::Spool)?);
                    let body = Some(Body { size, hash: body_hash(&bytes), spooled: Some(spooled) });
                    let outcome = Outcome::Complete { at: hops[hops.len() - 1].sent_at, size, body };
                    let exchange = Exchange { id: SUPPLEMENT_ID, kind, hops, outcome, ..Exchange::default() };
                    self.add_errands(&mut errands, named_by(&exchange));
                    errands.fetched.push(exchange);
                }
            }
        }
    }
}
