//! Decides on each paused request: keeps public pages off private addresses, and gives the user's
//! headers and proxy password to just those they were meant for. It never makes its tab wait.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;

use super::TabSettings;
use crate::browser::cdp::commands::{self, Command};
use crate::browser::cdp::protocol::{AuthRequired, RequestPaused};
use crate::browser::cdp::{Link, SessionId};
use crate::capture::ResourceKind;

#[derive(Default)]
pub struct RequestPolicy {
    settings: Arc<TabSettings>,
    /// Whether a public page led to this visit.
    from_public: bool,
    /// The top-level URLs requested so far. Any public one closes private addresses to the rest.
    trail: Vec<Url>,
    /// Requests that have had the proxy password once. A second challenge means that it is wrong.
    authenticated: HashSet<String>,
    /// While set, the top-level response is kept from the tab and left in `response`.
    pub is_downloading: bool,
    pub response: Option<RequestPaused>,
    /// Those on the way to `response`.
    pub redirects: Vec<RequestPaused>,
    /// Some servers answer a request for a page with a page around the image.
    pub asks_as_image: bool,
    /// Whether the last answer to a download came from a private address, as the browser saw it.
    pub is_answer_private: bool,
    /// While set, requests are left waiting, as a page would show that they had failed.
    pub holds_all: bool,
    /// A top-level URL that was refused. It is here before the browser hears of it.
    refused: Arc<Mutex<Option<Url>>>,
}

/// The full browser fetches an icon for its tab, and the headless shell does not. So neither may.
pub fn is_icon(paused: &RequestPaused) -> bool {
    let wants_image = paused.request.headers.get("Accept").is_some_and(|accept| accept.starts_with("image/"));
    paused.resource_type == ResourceKind::Other && wants_image && paused.request.initial_priority == "High"
}

impl RequestPolicy {
    pub fn new(settings: &Arc<TabSettings>, from_public: bool) -> Self {
        Self { settings: settings.clone(), from_public, ..Self::default() }
    }

    /// Documents are always paused. Chromium's Local Network Access checks guard all other requests.
    pub fn interception(&self) -> Command {
        let TabSettings { headers, proxy, blocks, .. } = &*self.settings;
        let needs_all =
            blocks.is_some() || !headers.is_empty() || proxy.as_ref().is_some_and(|proxy| proxy.credentials.is_some());
        commands::intercept((!needs_all).then_some(&["Document", "Other"]))
    }

    pub fn take_refusal(&mut self) -> Option<Url> {
        self.refused.lock().take()
    }

    pub fn decide(&mut self, link: &Link, session: &SessionId, paused: RequestPaused, in_top_frame: bool) {
        let (id, is_document) = (paused.request_id.clone(), paused.resource_type == ResourceKind::Document);
        let is_top = in_top_frame && is_document;
        // The browser holds back our commands while a navigation waits.
        if is_icon(&paused) || self.holds_all && is_top {
            return link.tell(session, commands::fail_request(&id, "Aborted"));
        }
        if self.holds_all {
            return;
        }
        let redirects = paused.response_status_code.is_some_and(|status| (300..400).contains(&status))
            && paused.response_headers.iter().any(|header| header.name.eq_ignore_ascii_case("location"));
        if paused.response_status_code.is_some() && !redirects && paused.response_error_reason.is_none() {
            return self.response = Some(paused);
        }
        let has_answer = paused.response_status_code.is_some() || paused.response_error_reason.is_some();
        let Some(url) = Url::parse(&paused.request.url).ok().filter(|_| !has_answer) else {
            self.redirects.extend(redirects.then_some(paused));
            return link.tell(session, commands::continue_request(&id, None, false));
        };
        let proceed = commands::continue_request(&id, self.headers_for(&url, &paused), is_top && self.is_downloading);
        if is_document && self.must_check(&url) {
            let (connection, session, refused) = (link.connection.clone(), session.clone(), self.refused.clone());
            let (is_forbidden, url) = (self.is_forbidden(url.clone()), url.clone());
            tokio::spawn(async move {
                if !is_forbidden.await {
                    return connection.notify(Some(&session), proceed);
                }
                if is_top {
                    *refused.lock() = Some(url);
                }
                connection.notify(Some(&session), commands::fail_request(&id, "AccessDenied"));
            });
        } else {
            link.tell(session, proceed);
        }
        self.trail.extend(is_top.then_some(url));
    }

    /// Names are looked up only where a private address could follow a public one. Through a proxy,
    /// a lookup here would leak the name and say nothing of what the proxy reaches.
    fn must_check(&self, url: &Url) -> bool {
        let stays_on_origin = !self.from_public && self.trail.iter().all(|earlier| earlier.origin() == url.origin());
        let is_proxys_to_resolve = self.settings.proxy.is_some() && matches!(url.host(), Some(url::Host::Domain(_)));
        self.settings.guard.is_some() && !stays_on_origin && !self.settings.named.contains(url) && !is_proxys_to_resolve
    }

    /// A name can resolve differently for the browser than it did for our check.
    pub fn has_trespassed(&self, url: &Url) -> bool {
        self.is_answer_private && self.from_public && self.settings.proxy.is_none() && self.must_check(url)
    }

    fn is_forbidden(&self, url: Url) -> impl Future<Output = bool> + use<> {
        let (settings, trail, from_public) = (self.settings.clone(), self.trail.clone(), self.from_public);
        async move {
            let Some(guard) = &settings.guard else { return false };
            if !guard.is_private_url(&url).await {
                return false;
            }
            for earlier in &trail {
                if !guard.is_private_url(earlier).await {
                    return true;
                }
            }
            from_public
        }
    }

    /// An override lasts for one hop, so a redirect to another origin goes without the headers.
    fn headers_for(&self, url: &Url, paused: &RequestPaused) -> Option<Value> {
        let mut given = if self.settings.named.contains(url) { self.settings.headers.clone() } else { Vec::new() };
        given.extend(self.asks_as_image.then(|| ("Accept".into(), "image/avif,image/webp,image/*,*/*;q=0.8".into())));
        let is_replaced = |name: &str| given.iter().any(|(given, _)| given.eq_ignore_ascii_case(name));
        let own = paused.request.headers.iter().filter(|(name, _)| !is_replaced(name));
        let all = own.chain(given.iter().map(|(name, value)| (name, value)));
        (!given.is_empty()).then(|| all.map(|(name, value)| json!({ "name": name, "value": value })).collect())
    }

    /// A site's own challenge is declined, which shows its 401 page.
    pub fn answer_challenge(&mut self, link: &Link, session: &SessionId, event: AuthRequired) {
        let is_first = self.authenticated.insert(event.request_id.clone());
        let credentials = self.settings.proxy.as_ref().and_then(|proxy| proxy.credentials.clone());
        let response = match credentials.filter(|_| is_first && event.auth_challenge.source == "Proxy") {
            Some((username, password)) => commands::give_credentials(&event.request_id, &username, &password),
            None => commands::decline_challenge(&event.request_id),
        };
        link.tell(session, response);
    }
}
