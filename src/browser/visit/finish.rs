//! Ends a visit: reads the page's last state, also from a page that will not stop by itself.

use std::time::Duration;

use serde_json::json;

use super::screenshot::screenshot;
use crate::browser::cdp::commands;
use crate::browser::cdp::{BrowserLost, CallId, Purpose};
use crate::browser::clock;
use crate::browser::collect::{RealmKey, ask_for_definitions};
use crate::browser::tab::Tab;
use crate::capture::{Capture, Failure, Snapshot};

/// A script that keeps its thread this long once the visit is over is stopped.
const BUSY_LIMIT: Duration = Duration::from_secs(3);
const RETRY_LIMIT: Duration = Duration::from_millis(500);
const MAX_STOPS: usize = 6;
/// For reading a very large page, and for the bodies and sources still on their way.
const READ_LIMIT: Duration = Duration::from_secs(30);
const TRANSFER_LIMIT: Duration = Duration::from_secs(10);

/// Stops the recording in every realm. Gives no snapshot if the document is gone or will not answer.
pub async fn finish(tab: &mut Tab) -> Result<Option<Snapshot>, BrowserLost> {
    let is_runaway = matches!(tab.progress.failure, Some(Failure::TooLarge { .. } | Failure::NavigationLoop { .. }));
    if tab.progress.navigating || is_runaway {
        tab.link.tell_page(commands::stop_loading());
    }
    let Some(top) = tab.log.top_realm().filter(|_| !tab.log.is_closed()) else { return Ok(None) };
    if matches!(tab.progress.failure, Some(Failure::TooLarge { .. })) {
        return Ok(None);
    }
    let others: Vec<_> = tab.log.live_realms().into_iter().filter(|realm| *realm != top).collect();
    let (settings, mut calls, mut pings) = (tab.settings(), Vec::new(), Vec::new());
    for realm in others.iter().chain([&top]) {
        pings.push((realm.clone(), tab.control(realm, "ping()")));
        let xpaths = (*realm == top).then_some(&settings.xpaths);
        calls.push((realm.clone(), tab.control(realm, &format!("finish({})", json!(xpaths)))));
    }
    ask_for_definitions(&mut tab.link, &tab.log, settings.recorder());
    let top_call = calls[calls.len() - 1].1;
    if free_threads(tab, &pings).await? {
        tab.wait_for(READ_LIMIT, |tab| unanswered(tab, &calls).is_empty()).await?;
    }
    let text = tab.control_result(top_call).inspect_err(|error| tracing::debug!(error, "cannot read the page"));
    let Some((facts, html)) = text.as_ref().ok().and_then(|text| text.split_once('\n')) else { return Ok(None) };
    if let Some(document) = tab.log.documents.last_mut() {
        document.html = Some(html.into());
    }
    Ok(serde_json::from_str(facts).ok())
}

fn unanswered(tab: &Tab, calls: &[(RealmKey, CallId)]) -> Vec<RealmKey> {
    let is_owed = |(realm, call): &&(RealmKey, CallId)| {
        !tab.link.answered(&[*call]) && !tab.log.lost_any(std::slice::from_ref(realm))
    };
    calls.iter().filter(is_owed).map(|(realm, _)| realm.clone()).collect()
}

/// Stops scripts until every realm has answered its ping, and says whether they all did.
async fn free_threads(tab: &mut Tab, pings: &[(RealmKey, CallId)]) -> Result<bool, BrowserLost> {
    for stops in 0..MAX_STOPS {
        let limit = if stops == 0 { BUSY_LIMIT } else { RETRY_LIMIT };
        if tab.wait_for(limit, |tab| unanswered(tab, pings).is_empty()).await? {
            return Ok(true);
        }
        if tab.progress.crashed {
            break;
        }
        // A realm behind one that is being read is only waiting its turn.
        let mut sessions: Vec<_> = unanswered(tab, pings).into_iter().map(|(session, _)| session).collect();
        sessions.dedup();
        sessions
            .retain(|session| !pings.iter().any(|(realm, ping)| realm.0 == *session && tab.link.answered(&[*ping])));
        if sessions.is_empty() {
            return Ok(true);
        }
        for session in sessions {
            tab.link.tell(&session, commands::terminate_script());
            match session == tab.link.page {
                true => tab.progress.fail(Failure::Unresponsive),
                false => tab.log.end_early("a script in a frame or worker ran without end and was stopped"),
            }
            tab.residue.spoilt = true;
        }
    }
    Ok(false)
}

/// Whether something that the log needs is still to come from a session that can answer.
fn awaits_transfers(tab: &Tab) -> bool {
    tab.link
        .owed()
        .any(|(session, purpose)| matches!(purpose, Purpose::Transfer(_)) && tab.sessions.contains_key(session))
}

/// For a log that is closed: settles how the visit went, and collects what is still on its way.
pub async fn conclude(tab: &mut Tab, capture: &mut Capture, loaded: bool) -> Result<(), BrowserLost> {
    tab.residue.window = tab.log.top_realm();
    tab.drawing.page_closed();
    // With scripts off, the browser would paint `<noscript>` and the fallback content of canvases.
    if tab.settings().screenshot && capture.snapshot.is_some() {
        // The page's scripts outlast its graph, so nothing more may reach a server.
        tab.policy.holds_all = true;
        tab.sessions.keys().for_each(|session| tab.link.tell(session, commands::pause_every_request()));
        capture.screenshot = screenshot(tab, clock::now() + READ_LIMIT).await?;
    }
    // What a page does from here on would be in no graph, and could reach the next page.
    tab.link.tell_page(commands::disable_scripts(true));
    let timed_out = Failure::TimedOut { seconds: tab.settings().timeout.as_secs_f64() };
    if tab.progress.crashed {
        tab.progress.failure = Some(Failure::Crashed);
    } else if !loaded && (!tab.progress.parsed || tab.progress.commits == 0) {
        tab.progress.fail(timed_out);
    } else if !loaded {
        // The content is there, and only some image or frame is not.
        tab.log.end_early(&timed_out.to_string());
    }
    if capture.snapshot.is_none() {
        tab.progress.fail(if tab.progress.at_blank_page { Failure::WentBlank } else { Failure::Unresponsive });
    }
    capture.failure = tab.progress.failure.take();
    if let Some(failure) = capture.failure.as_ref().filter(|failure| !matches!(failure, Failure::NeverMatched { .. })) {
        tab.log.end_early(&failure.to_string());
        if !matches!(failure, Failure::Network { .. }) {
            tab.context.browser.check_alive().await?;
        }
    }

    let is_whole = loaded && capture.failure.is_none();
    if is_whole && !tab.wait_for(BUSY_LIMIT, |tab| tab.drawing.is_between_frames()).await? {
        tab.drawing.has_stalled = true;
        tab.log.end_early("the browser stopped drawing the page");
    }
    tab.residue.spoilt |= !tab.drawing.is_between_frames();

    let limit = if capture.snapshot.is_some() { TRANSFER_LIMIT } else { RETRY_LIMIT };
    tab.wait_for(limit, |tab| !awaits_transfers(tab)).await?;
    tab.bodies.settle_scripts(&mut tab.link, &mut tab.network.requests, &tab.log);
    tab.wait_for(limit, |tab| !awaits_transfers(tab)).await?;
    Ok(())
}
