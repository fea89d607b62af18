//! A browser context: cookies, storage and a cache that no other context shares.

use std::sync::{Arc, OnceLock};

use chromiumoxide::cdp::browser_protocol::browser::{
    BrowserContextId, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide::cdp::browser_protocol::network::{CookieParam, CookiePartitionKey, TimeSinceEpoch};
use chromiumoxide::cdp::browser_protocol::storage::SetCookiesParams;
use chromiumoxide::cdp::browser_protocol::target::{CreateBrowserContextParams, DisposeBrowserContextParams};
use parking_lot::Mutex;
use url::Url;

use super::{Cookie, Session, TabSettings};
use crate::browser::cdp::{BrowserLost, COMMAND_LIMIT};
use crate::browser::process::Browser;
use crate::replay::ReplayProxy;
use crate::urls::{party_of, party_of_text};

pub struct Context {
    pub browser: Arc<Browser>,
    pub settings: Arc<TabSettings>,
    pub id: BrowserContextId,
    pub replay: Option<ReplayProxy>,
    /// What its pages start with, if not the crawl's session.
    pub own_session: OnceLock<Arc<Session>>,
    /// The [`Session::logins`] of the cookies that it was last given.
    pub cookies_from: Mutex<Option<u32>>,
}

impl Context {
    pub async fn new(browser: &Arc<Browser>, settings: &Arc<TabSettings>) -> Result<Arc<Self>, BrowserLost> {
        let replay = match &settings.replay {
            Some(replay) => Some(ReplayProxy::start(replay).await.map_err(|error| {
                tracing::warn!("cannot listen on loopback for --replay: {error}");
                BrowserLost
            })?),
            None => None,
        };
        let users_proxy = || settings.proxy.as_ref().map(|proxy| proxy.server.clone());
        let proxy_server = replay.as_ref().map(|proxy| format!("http://{}", proxy.address)).or_else(users_proxy);
        let create = CreateBrowserContextParams {
            dispose_on_detach: Some(true),
            // Chromium would otherwise go around the proxy for loopback addresses.
            proxy_bypass_list: proxy_server.as_ref().map(|_| "<-loopback>".into()),
            proxy_server,
            ..Default::default()
        };
        let id = browser.connection.call(create, COMMAND_LIMIT).await?.browser_context_id;
        let no_downloads = SetDownloadBehaviorParams {
            browser_context_id: Some(id.clone()),
            ..SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Deny)
        };
        browser.connection.call(no_downloads, COMMAND_LIMIT).await?;
        Ok(Arc::new(Self {
            browser: browser.clone(),
            settings: settings.clone(),
            id,
            replay,
            own_session: OnceLock::new(),
            cookies_from: Mutex::default(),
        }))
    }

    /// Another context, in which to download what a page names. A download takes all cookies along, as a navigation
    /// does, so it has only the user's cookies for that page's site.
    pub async fn for_files_of(&self, page: &Url) -> Result<Arc<Self>, BrowserLost> {
        let (context, site) = (Self::new(&self.browser, &self.settings).await?, party_of(page));
        let mut cookies = self.settings.session().cookies.clone();
        cookies.retain(|cookie| cookie.party() == site);
        let _ = context.own_session.set(Arc::new(Session { cookies, ..Session::default() }));
        context.replay.iter().for_each(|proxy| proxy.begin_page(page));
        Ok(context)
    }

    /// One command for each of the user's cookies, as the browser refuses a whole list for one bad cookie.
    pub fn cookie_commands(&self, session: &Session) -> Vec<SetCookiesParams> {
        let command = |cookie| SetCookiesParams {
            cookies: vec![cookie_param(cookie)],
            browser_context_id: Some(self.id.clone()),
        };
        session.cookies.iter().map(command).collect()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.browser.connection.notify(None, DisposeBrowserContextParams::new(self.id.clone()));
    }
}

fn cookie_param(cookie: &Cookie) -> CookieParam {
    CookieParam {
        domain: Some(cookie.domain.clone()),
        path: Some(cookie.path.clone()),
        secure: Some(cookie.secure),
        http_only: Some(cookie.http_only),
        same_site: cookie.same_site.as_ref().and_then(|name| name.parse().ok()),
        expires: cookie.expires.map(TimeSinceEpoch::new),
        partition_key: cookie
            .partition
            .as_ref()
            .map(|site| CookiePartitionKey::new(site, party_of_text(site) != cookie.party())),
        ..CookieParam::new(&cookie.name, &cookie.value)
    }
}
