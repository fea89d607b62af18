//! Watches a loaded page until it has nothing left to do. Whenever it only waits for a timer, that time is skipped.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use crate::browser::cdp::BrowserLost;
use crate::browser::clock;
use crate::browser::tab::Tab;

/// A page whose network is never quiet is left this long after it has loaded, or after the last skip.
const BUSY_LIMIT: Duration = Duration::from_secs(5);
/// The most real time that a page gets after it has loaded.
const WATCH_LIMIT: Duration = Duration::from_secs(20);
/// What a page does within this long of loading is part of its loading.
const LOADING_SPAN: Duration = Duration::from_secs(1);
/// A page that has had this many skips gets what is left of its time in [`LAST_SKIPS`] more.
const EXACT_SKIPS: u32 = 200;
const LAST_SKIPS: u32 = 50;

/// How much of its time a page gets to react to a click.
const REACTION_SPAN: Duration = Duration::from_secs(3);

/// What a hub says once nothing is due in it.
#[derive(Deserialize)]
struct Settled {
    /// Milliseconds until it has something to do.
    stop_in: Option<u64>,
    /// It has sent a message or the like, which another hub may have taken up only after its own answer.
    has_asked: bool,
    refused_navigation: Option<String>,
}

async fn wait_for_quiet_network(tab: &mut Tab, limit: Instant) -> Result<(), BrowserLost> {
    let quiet_at = |tab: &Tab| {
        let frames = (!tab.progress.loading_frames.is_empty()).then_some(limit);
        let workers = tab.progress.starting_workers.values().max().copied();
        tab.network.quiet_at().max(tab.progress.navigation_expected_until).max(frames).max(workers)
    };
    while let Some(until) = quiet_at(tab).filter(|until| clock::now() < limit.min(*until)) {
        tab.wait(limit.min(until), |tab| quiet_at(tab) != Some(until) || !tab.progress.is_loaded()).await?;
        if !tab.progress.is_loaded() || tab.progress.crashed {
            break;
        }
    }
    Ok(())
}

/// Waits until no request is in flight, and no timer is due within `span` of the page's time. With a span of zero
/// nothing is skipped, and the timers of the next second are waited for. With `guards`, the page keeps its content
/// through its later timers. Says false if the page navigated instead.
async fn wait_for_idle(tab: &mut Tab, span: Duration, guards: bool, deadline: Instant) -> Result<bool, BrowserLost> {
    let (began, skipped_before, commits) = (clock::now(), tab.skips.total(), tab.progress.commits);
    let has_left =
        |tab: &Tab| tab.progress.commits > commits || tab.progress.navigating || tab.progress.failure.is_some();
    let watched = |tab: &Tab| clock::now() - began + (tab.skips.total() - skipped_before);
    let deadline = deadline.min(began + WATCH_LIMIT);
    let (mut busy_limit, mut activity, mut skips) = (began + BUSY_LIMIT, tab.progress.activity, 0);
    let (mut skip, mut is_asking_again) = (Duration::ZERO, false);
    loop {
        let refresh = tab.progress.navigation_expected_until.filter(|_| tab.progress.awaits_refresh);
        let limit = deadline.min(refresh.map_or(busy_limit, |due| due.max(busy_limit)));
        wait_for_quiet_network(tab, limit).await?;
        if has_left(tab) {
            return Ok(false);
        }
        let was_busy = std::mem::replace(&mut activity, tab.progress.activity) != activity;
        let is_late = guards && !skip.is_zero() && watched(tab) + skip > LOADING_SPAN;
        tab.skip(std::mem::take(&mut skip));
        let left = if span.is_zero() { -1 } else { span.saturating_sub(watched(tab)).as_millis() as i64 };
        let (realms, skipped) = (tab.log.one_realm_of_each_hub(), tab.skips.total().as_millis());
        let arguments = [json!(skipped), json!(left), json!(was_busy), json!(is_late)];
        let calls: Vec<_> =
            realms.iter().map(|realm| tab.control_with(realm, "settle(a, b, c, d)", &arguments)).collect();
        // A worker that ends takes its answer with it.
        let in_time =
            tab.wait(limit, |tab| tab.link.answered(&calls) || has_left(tab) || tab.log.lost_any(&realms)).await?;
        if has_left(tab) || !in_time {
            return Ok(!has_left(tab));
        }
        let is_quiet = tab.progress.activity == activity && tab.link.answered(&calls);
        let answers = calls.into_iter().filter_map(|call| serde_json::from_str(&tab.control_result(call).ok()?).ok());
        let answers: Vec<Settled> = answers.collect();
        let may_be_stale = !is_asking_again && realms.len() > 1 && answers.iter().any(|answer| answer.has_asked);
        is_asking_again = may_be_stale;
        if !is_quiet || may_be_stale {
            continue;
        }
        if let Some(url) = answers.iter().find_map(|answer| answer.refused_navigation.clone()) {
            tab.log.navigation_refused(url);
            return Ok(true);
        }
        let stop_in = answers.iter().filter_map(|answer| answer.stop_in).min().map(Duration::from_millis);
        let Some(stop_in) = stop_in.filter(|stop_in| watched(tab) + *stop_in <= span) else { return Ok(true) };
        // No timeout may fire ahead of an answer that is on its way, so the time until then has to pass.
        match tab.network.awaited_until().filter(|until| *until > clock::now()) {
            Some(until) => {
                let is_over = |tab: &Tab| has_left(tab) || tab.network.awaited_until() != Some(until);
                tab.wait(deadline.min(until), is_over).await?;
            }
            None if skips < EXACT_SKIPS => (skip, skips) = (stop_in, skips + 1),
            None => skip = stop_in.max(span / LAST_SKIPS),
        }
        busy_limit = clock::now() + BUSY_LIMIT;
    }
}

pub async fn wait_for_load(tab: &mut Tab, deadline: Instant) -> Result<bool, BrowserLost> {
    tab.wait(deadline, |tab| tab.progress.is_loaded() || tab.progress.failure.is_some()).await?;
    Ok(tab.progress.is_loaded() && tab.progress.failure.is_none() && !tab.progress.crashed)
}

/// Also follows the page to the documents that it leaves for. Says whether the last of them loaded.
async fn wait_through_navigations(
    tab: &mut Tab,
    span: Duration,
    guards: bool,
    deadline: Instant,
) -> Result<bool, BrowserLost> {
    while wait_for_load(tab, deadline).await? {
        if wait_for_idle(tab, span, guards, deadline).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Gives a loaded page its full time, as `--dwell` and `--fast-forward` have it. Says whether it is loaded then.
pub async fn watch(tab: &mut Tab, deadline: &mut Instant) -> Result<bool, BrowserLost> {
    let settings = tab.settings();
    if let Some(dwell) = settings.dwell {
        *deadline += dwell;
        tab.wait_for(dwell, |tab| tab.progress.failure.is_some()).await?;
        if settings.fast_forward.is_zero() {
            return wait_for_load(tab, *deadline).await;
        }
    }
    wait_through_navigations(tab, settings.fast_forward, true, *deadline).await
}

/// Gives a page the time to react to what was done to it. Says whether it is loaded then.
pub async fn let_react(tab: &mut Tab, deadline: Instant) -> Result<bool, BrowserLost> {
    wait_through_navigations(tab, tab.settings().fast_forward.min(REACTION_SPAN), false, deadline).await
}
