//! Makes a used tab as good as new.

use std::time::Duration;

use serde_json::Value;
use url::Url;

use crate::browser::cdp::commands;
use crate::browser::cdp::{BrowserLost, Purpose};
use crate::browser::clock;
use crate::browser::tab::Tab;

const CLEARING_LIMIT: Duration = Duration::from_secs(5);

/// Leaves the page, so that its timers and requests end. Says whether that worked.
pub async fn park(tab: &mut Tab) -> Result<bool, BrowserLost> {
    let deadline = clock::now() + CLEARING_LIMIT;
    if let Some(window) = tab.residue.window.take().filter(|_| !tab.settings().keep_state) {
        let call = tab.control(&window, "forgetSession()");
        tab.wait(deadline, |tab| tab.link.answered(&[call])).await?;
        tab.residue.spoilt |= tab.control_result(call).is_err();
    }
    // A blank page would spend several milliseconds on parsing the recorder.
    for script in std::mem::take(&mut tab.start_scripts) {
        tab.link.tell_page(commands::remove_start_script(&script));
    }
    tab.skips = Default::default();
    if !tab.progress.at_blank_page {
        let _ = tab.call::<Value>(commands::navigate("about:blank", None), deadline).await?;
        tab.wait(deadline, |tab| tab.progress.at_blank_page && (tab.progress.is_loaded() || tab.progress.commits == 0))
            .await?;
    }
    let recorder = commands::add_start_script(&tab.settings().recorder().source, None);
    tab.link.send(&tab.link.page.clone(), recorder, Purpose::StartScript);
    let has_recorder = tab.wait(deadline, |tab| !tab.start_scripts.is_empty()).await?;
    Ok(has_recorder && tab.progress.at_blank_page && !tab.progress.crashed)
}

/// Readies the tab for another page, or gives it up if it cannot be made clean.
pub async fn recycle(mut tab: Tab, next: &Url) -> Option<Tab> {
    let keeps_state = tab.settings().keep_state;
    let is_unfit = |tab: &Tab| tab.residue.spoilt || tab.residue.would_show_in(next) && !keeps_state;
    if is_unfit(&tab) || !park(&mut tab).await.ok()? || is_unfit(&tab) {
        return None;
    }
    let mut calls = vec![tab.link.ask_page(commands::disable_scripts(false))];
    if tab.settings().screenshot {
        calls.push(tab.link.ask_page(tab.policy.interception()));
    }
    if !keeps_state {
        calls.push(tab.link.ask_page(commands::reset_history()));
        let clear_cookies = commands::clear_cookies(&tab.context.id);
        calls.push(tab.link.ask_browser(clear_cookies));
        if let Some(origin) = tab.residue.origin.take() {
            calls.push(tab.link.ask_page(commands::clear_origin(&origin.ascii_serialization())));
        }
        if std::mem::take(&mut tab.residue.cache_is_tainted) {
            tab.bodies.cache_cleared();
            calls.push(tab.link.ask_page(commands::clear_cache()));
        }
    }
    tab.wait_for(CLEARING_LIMIT, |tab| tab.link.answered(&calls)).await.ok()?;
    for call in calls {
        tab.link.take_reply::<Value>(call).inspect_err(|error| tracing::debug!(error, "cannot clear a tab")).ok()?;
    }
    tab.start_session(!keeps_state).await.ok()?;
    Some(tab)
}
