//! Watches a loaded page: until it is idle, or for the time that the user asked for.

use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::emulation::{SetVirtualTimePolicyParams, VirtualTimePolicy};

use crate::browser::cdp::BrowserLost;
use crate::browser::clock;
use crate::browser::tab::Tab;

/// The longest that a page which never goes idle is watched after it has loaded.
const AFTER_LOAD_LIMIT: Duration = Duration::from_secs(5);

/// Spends the time that `--dwell` and `--fast-forward` ask for.
pub async fn watch(tab: &mut Tab, deadline: Instant) -> Result<(), BrowserLost> {
    let settings = tab.settings();
    if let Some(dwell) = settings.dwell {
        tab.wait_for(dwell, |tab| tab.progress.failure.is_some()).await?;
    }
    if let Some(span) = settings.fast_forward {
        tab.residue.spoilt = true;
        tab.link.tell_page(SetVirtualTimePolicyParams {
            budget: Some(span.as_secs_f64() * 1000.0),
            max_virtual_time_task_starvation_count: Some(100),
            ..SetVirtualTimePolicyParams::new(VirtualTimePolicy::PauseIfNetworkFetchesPending)
        });
        run_virtual_time(tab, deadline).await?;
        if let Some(document) = tab.log.documents.last_mut() {
            document.fast_forwarded = Some(span.as_millis() as u64);
        }
    }
    Ok(())
}

/// Virtual time waits for every request. Once those left are streams and long polls, it goes on without them.
async fn run_virtual_time(tab: &mut Tab, deadline: Instant) -> Result<(), BrowserLost> {
    const PATIENCE: Duration = Duration::from_millis(500);
    let is_over = |tab: &Tab| tab.progress.virtual_time_spent || tab.progress.failure.is_some();
    while clock::now() < deadline && !tab.progress.crashed {
        if tab.wait(deadline.min(clock::now() + PATIENCE), is_over).await? {
            return wait_for_quiet_network(tab, deadline).await;
        }
        if tab.network.quiet_at().is_none_or(|quiet| quiet < clock::now()) {
            tab.link.tell_page(SetVirtualTimePolicyParams::new(VirtualTimePolicy::Advance));
        }
    }
    tab.log.end_early("virtual time did not run its course before the timeout");
    Ok(())
}

async fn wait_for_quiet_network(tab: &mut Tab, limit: Instant) -> Result<(), BrowserLost> {
    let quiet_at = |tab: &Tab| {
        let frames = (!tab.progress.loading_frames.is_empty()).then_some(limit);
        tab.network.quiet_at().max(tab.progress.navigation_expected_until).max(frames)
    };
    while let Some(until) = quiet_at(tab).filter(|until| clock::now() < limit.min(*until)) {
        tab.wait(limit.min(until), |tab| quiet_at(tab) != Some(until) || !tab.progress.is_loaded()).await?;
        if !tab.progress.is_loaded() || tab.progress.crashed {
            break;
        }
    }
    Ok(())
}

/// Waits until no request is in flight and no timer is due. Says false if the page navigated instead.
pub async fn wait_for_idle(tab: &mut Tab, deadline: Instant) -> Result<bool, BrowserLost> {
    let usual_limit = clock::now() + AFTER_LOAD_LIMIT;
    let commits = tab.progress.commits;
    let has_left =
        |tab: &Tab| tab.progress.commits > commits || tab.progress.navigating || tab.progress.failure.is_some();
    loop {
        let refresh = tab.progress.navigation_expected_until.filter(|_| tab.progress.awaits_refresh);
        let limit = deadline.min(refresh.map_or(usual_limit, |due| due.max(usual_limit)));
        wait_for_quiet_network(tab, limit).await?;
        if has_left(tab) {
            return Ok(false);
        }
        let activity = tab.progress.activity;
        let calls: Vec<_> = tab.log.live_realms().iter().map(|realm| tab.control(realm, "settle()")).collect();
        let realms = tab.log.live_realms();
        // A worker that ends takes its answer with it.
        let in_time =
            tab.wait(limit, |tab| tab.link.answered(&calls) || has_left(tab) || tab.log.lost_any(&realms)).await?;
        if has_left(tab) {
            return Ok(false);
        }
        if !in_time || tab.progress.activity == activity && tab.link.answered(&calls) {
            return Ok(true);
        }
    }
}
