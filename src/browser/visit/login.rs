//! Runs the steps of `--login`, and gives the cookies and storage that they leave.

use serde_json::json;
use url::Url;

use super::finish::finish;
use super::idle::let_react;
use super::probing::Prober;
use super::steps::run_steps;
use crate::browser::cdp::commands;
use crate::browser::cdp::protocol::{Jar, JarCookie};
use crate::browser::cdp::{BrowserLost, COMMAND_LIMIT};
use crate::browser::clock;
use crate::browser::tab::{Cookie, Session, Stored, Tab};
use crate::capture::{Capture, StepOutcome};

fn cookie_from(given: JarCookie) -> Cookie {
    let JarCookie { name, value, domain, path, expires, secure, http_only, same_site, partition_key } = given;
    let (expires, partition) = ((expires > 0.0).then_some(expires), partition_key.map(|key| key.top_level_site));
    Cookie { name, value, domain, path, secure, http_only, same_site, expires, partition }
}

/// Gives the session and the page that the login ended on, or else what went wrong. Nothing of it is kept in a scan.
/// `url` is where its first step leads.
pub async fn log_in(tab: &mut Tab, url: &Url) -> Result<Result<(Session, Capture), String>, BrowserLost> {
    let settings = tab.settings();
    tab.begin_visit(url, false);
    let mut storage = indexmap::IndexMap::new();
    for (number, step) in settings.login.iter().enumerate() {
        let mut deadline = clock::now() + settings.timeout;
        let outcome = match number {
            0 => StepOutcome::Done,
            _ => run_steps(tab, std::slice::from_ref(step), &mut deadline).await?[0].outcome,
        };
        let is_loaded = let_react(tab, deadline).await?;
        if let Some(failure) = tab.progress.failure.take() {
            return Ok(Err(format!("after {}, {failure}", step.name)));
        }
        if outcome != StepOutcome::Done || !is_loaded {
            return Ok(Err(format!("at {}, {}", step.name, if is_loaded { outcome } else { StepOutcome::TimedOut })));
        }
        // A login can pass through several origins.
        let mut prober = Prober { tab, deadline };
        if let Some(window) = prober.windows().first() {
            let stored = prober.ask::<Stored>(window, "storage", json!([])).await?;
            storage.extend(stored.map(|stored| (stored.origin.clone(), stored)));
        }
    }
    let call = tab.link.ask_browser(commands::get_cookies(&tab.context.id));
    tab.wait_for(COMMAND_LIMIT, |tab| tab.link.answered(&[call])).await?;
    let cookies =
        tab.link.take_reply::<Jar>(call).map_err(|_| BrowserLost)?.cookies.into_iter().map(cookie_from).collect();
    let earlier = settings.session();
    earlier
        .storage
        .iter()
        .for_each(|stored| _ = storage.entry(stored.origin.clone()).or_insert_with(|| stored.clone()));
    let storage =
        storage.into_values().filter(|stored| !(stored.local.is_empty() && stored.session.is_empty())).collect();

    let mut capture = Capture { snapshot: finish(tab).await?, ..Capture::default() };
    tab.file_logs_into(&mut capture);
    Ok(Ok((Session { cookies, storage, logins: earlier.logins + 1 }, capture)))
}
