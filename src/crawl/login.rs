//! Logs in before a crawl, and once more if the session ends during it.

use std::sync::Arc;

use url::Url;

use super::error::Interrupt;
use super::{CrawlError, Crawler, Frontier};
use crate::browser::{self, Action, Browsers, Context, Tab};
use crate::capture::Capture;
use crate::config::{CrawlConfig, secrets_of};
use crate::record::Status;

const MAX_LOGINS: u32 = 2;

fn login_page(config: &CrawlConfig) -> Option<&Url> {
    if let Action::Navigate { url } = &config.tabs.login.first()?.action { Some(url) } else { None }
}

/// Does nothing without `--login`.
pub async fn log_in(config: &CrawlConfig, browsers: &Browsers) -> Result<(), CrawlError> {
    let Some(url) = login_page(config) else { return Ok(()) };
    let failed = |problem: String| CrawlError::Login(config.secrets.text(&problem).into());
    let browser = browsers.for_next_page(0).await?;
    let attempt = async {
        let context = Context::new(&browser, &config.tabs).await?;
        // With what is left of the last session, the login page might not show its form.
        let _ = context.own_session.set(config.given_session.clone());
        Ok(browser::log_in(&mut Tab::open(&context).await?, url).await?)
    };
    let (session, capture) = attempt.await.map_err(CrawlError::Tab)?.map_err(failed)?;
    let secrets = secrets_of(&session, &[], &[], None);
    secrets.warn_of_short_ones();
    config.secrets.add(secrets);
    let record = config.records.build(url, 0, &capture);
    if let Some(problem) = record.error {
        return Err(failed(format!("it ended on {}: {problem}", record.final_url)));
    }
    *config.tabs.session.lock() = Arc::new(session);
    Ok(())
}

impl<F: Frontier> Crawler<F> {
    /// Says whether a page that was loaded after this many logins met a wall, and there is now a newer session to try.
    pub(super) async fn renews_session(&self, url: &Url, capture: &Capture, logins: u32) -> Result<bool, Interrupt> {
        let is_guarded =
            login_page(&self.config).is_some_and(|login| (login.origin(), login.path()) != (url.origin(), url.path()));
        let status = || tokio::task::block_in_place(|| self.config.records.build(url, 0, capture).status);
        if !is_guarded || logins >= MAX_LOGINS || status() != Status::AuthWall {
            return Ok(false);
        }
        let _only_one = self.logging_in.lock().await;
        if self.config.tabs.session().logins == logins {
            tracing::warn!("the session has ended at {url}; logging in again");
            log_in(&self.config, &self.browsers).await?;
        }
        Ok(true)
    }
}
