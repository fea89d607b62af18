//! A browser context: cookies, storage and a cache that no other context shares.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;

use super::{Cookie, Session, TabSettings};
use crate::browser::cdp::commands::{self, Command};
use crate::browser::cdp::protocol::Created;
use crate::browser::cdp::{BrowserLost, COMMAND_LIMIT};
use crate::browser::process::Browser;
use crate::replay::ReplayProxy;
use crate::urls::{party_of, party_of_text};

pub struct Context {
    pub browser: Arc<Browser>,
    pub settings: Arc<TabSettings>,
    pub id: String,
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
        let create = commands::create_context(proxy_server.as_deref());
        let id = browser.connection.call::<Created>(create, COMMAND_LIMIT).await?.browser_context_id;
        browser.connection.call::<Value>(commands::deny_downloads(&id), COMMAND_LIMIT).await?;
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
    pub fn cookie_commands(&self, session: &Session) -> Vec<Command> {
        session.cookies.iter().map(|cookie| commands::set_cookie(&self.id, cookie_param(cookie))).collect()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.browser.connection.notify(None, commands::dispose_context(&self.id));
    }
}

fn cookie_param(cookie: &Cookie) -> Value {
    let Cookie { name, value, domain, path, secure, http_only, same_site, expires, partition } = cookie;
    let key = |site| json!({ "topLevelSite": site, "hasCrossSiteAncestor": party_of_text(site) != cookie.party() });
    json!({
        "name": name, "value": value, "domain": domain, "path": path, "secure": secure, "httpOnly": http_only,
        "sameSite": same_site, "expires": expires, "partitionKey": partition.as_deref().map(key),
    })
}
