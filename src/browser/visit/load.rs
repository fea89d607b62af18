//! Loads one page and decides when it is done.

use std::time::{Duration, Instant};

use url::Url;

use super::consent::{answer_banner, note_banner};
use super::finish::{conclude, finish};
use super::idle::{wait_for_load, watch};
use super::probing::Prober;
use super::steps::{recycled_lists, run_steps};
use crate::browser::cdp::BrowserLost;
use crate::browser::clock;
use crate::browser::collect::RealmKey;
use crate::browser::tab::{Tab, TabError};
use crate::capture::{Capture, Exchange, Failure, ResourceKind};
use crate::urls::party_of_text;

/// A page that fails is still a capture. `from_public` says that a public page led here.
pub async fn visit(tab: &mut Tab, url: &Url, from_public: bool) -> Result<Capture, TabError> {
    let settings = tab.settings();
    tab.begin_visit(url, from_public);

    let mut deadline = clock::now() + settings.timeout;
    let mut capture = Capture::default();
    let mut loaded = wait_for_load(tab, deadline).await?;
    let mut was_sought = false;
    if let Some(choice) = settings.consent.filter(|_| loaded)
        && watch(tab, &mut deadline).await?
    {
        (deadline, was_sought) = (clock::now() + settings.timeout, true);
        capture.consent = answer_banner(Prober { tab, deadline }, choice).await?;
    }
    if loaded {
        capture.steps = run_steps(tab, &settings.steps, &mut deadline).await?;
    }
    // With no banner to answer, the page has had its time already.
    let mut is_watched = was_sought && capture.consent.banner.is_none() && settings.steps.is_empty();
    loop {
        loaded = loaded
            && if std::mem::take(&mut is_watched) {
                wait_for_load(tab, deadline).await?
            } else {
                watch(tab, &mut deadline).await?
            };
        let (commits, window) = (tab.progress.commits, tab.log.top_realm());
        capture.snapshot = finish(tab).await?;
        if !loaded || capture.snapshot.is_some() || !has_moved_on(tab, commits, window, deadline).await? {
            break;
        }
    }
    tab.log.close();
    if let Some(snapshot) = &mut capture.snapshot {
        snapshot.recycled_lists = recycled_lists(tab).await?;
        note_banner(tab, &mut capture.consent, was_sought).await?;
    }
    conclude(tab, &mut capture, loaded).await?;
    tab.bodies.spool_error.take().map_or(Ok(()), Err)?;
    tab.file_logs_into(&mut capture);
    if settings.replay.is_some() {
        capture.note_replay();
    }
    check_address(tab, &mut capture, from_public);
    tab.residue.note_visit(&capture);
    for path in capture.snapshot.iter().flat_map(|snapshot| &snapshot.not_watched) {
        settings.warn_once(format!(
            "--watch {path}: a page's window has no such member, so it is watched only where there is one"
        ));
    }
    Ok(capture)
}

/// Whether the last visit may have gone wrong only for what the headless shell does to save time: it keeps all
/// sites' frames in one process, where one can stop the rest, and it draws on demand.
pub fn needs_plain_browser(tab: &Tab, capture: &Capture) -> bool {
    let was_stopped = matches!(capture.failure, Some(Failure::Unresponsive | Failure::Crashed));
    let own_site = capture.documents.last().and_then(|document| party_of_text(&document.url));
    let is_other_sites_frame = |exchange: &Exchange| {
        exchange.kind == ResourceKind::Document && party_of_text(&exchange.last_hop().url) != own_site
    };
    let has_other_sites =
        || capture.documents.last().is_some_and(|document| document.exchanges.iter().any(is_other_sites_frame));
    tab.drawing.has_stalled || was_stopped && tab.context.browser.shares_processes() && has_other_sites()
}

/// Whether another document has come since, or is coming. A `javascript:` URL brings one with no navigation.
async fn has_moved_on(
    tab: &mut Tab,
    commits: usize,
    window: Option<RealmKey>,
    deadline: Instant,
) -> Result<bool, BrowserLost> {
    const NEW_WINDOW_WAIT: Duration = Duration::from_millis(500);
    if tab.progress.commits > commits || tab.progress.navigating {
        return Ok(true);
    }
    let has_new_window = |tab: &Tab| tab.log.top_realm().is_some_and(|top| Some(top) != window);
    Ok(clock::now() < deadline && tab.wait_for(NEW_WINDOW_WAIT, has_new_window).await?)
}

/// A name can resolve differently for the browser than it did for our check.
fn check_address(tab: &Tab, capture: &mut Capture, from_public: bool) {
    let settings = tab.settings();
    let Some(guard) = settings.guard.as_ref().filter(|_| settings.proxy.is_none()) else { return };
    let mut exposed = from_public;
    let navigations = capture.documents.iter().filter_map(|document| document.navigation()).chain(&capture.dead_end);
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
