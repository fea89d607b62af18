//! Decides on each paused request: keeps public pages off private addresses, and gives the user's
//! headers and proxy password to just those they were meant for.

use std::collections::HashSet;

use chromiumoxide::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse, ContinueRequestParams, ContinueWithAuthParams, EnableParams,
    FailRequestParams, HeaderEntry, RequestPattern,
};
use chromiumoxide::cdp::browser_protocol::network::{ErrorReason, ResourceType};
use url::Url;

use super::connection::SessionId;
use super::protocol::{AuthRequired, RequestPaused};
use super::tab::Tab;
use crate::capture::Failure;

#[derive(Default)]
pub struct Interception {
    /// Whether a public page led to this visit.
    pub from_public: bool,
    /// The top-level URLs requested so far. Any public one closes private addresses to the rest.
    trail: Vec<Url>,
    /// Requests that have had the proxy password once. A second challenge means that it is wrong.
    authenticated: HashSet<String>,
    /// While set, the top-level response is kept from the tab and left here.
    pub downloading: bool,
    pub response: Option<RequestPaused>,
    pub holds_all: bool,
}

impl Interception {
    pub fn for_page(from_public: bool) -> Self {
        Self { from_public, ..Self::default() }
    }

    pub fn for_download(from_public: bool) -> Self {
        Self { downloading: true, ..Self::for_page(from_public) }
    }
}

/// The full browser fetches an icon for its tab, and the headless shell does not. So neither may.
fn is_icon(paused: &RequestPaused) -> bool {
    let wants_image = paused.request.headers.get("Accept").is_some_and(|accept| accept.starts_with("image/"));
    paused.resource_type == "Other" && wants_image && paused.request.initial_priority == "High"
}

impl Tab {
    /// Documents are always paused. Chromium's Local Network Access checks guard all other requests.
    pub(super) fn interception(&self) -> EnableParams {
        let settings = self.settings();
        let needs_all =
            !settings.headers.is_empty() || settings.proxy.as_ref().is_some_and(|proxy| proxy.credentials.is_some());
        let pattern = |kind| RequestPattern { resource_type: Some(kind), ..Default::default() };
        let patterns = (!needs_all).then(|| [ResourceType::Document, ResourceType::Other].map(pattern).into());
        EnableParams { patterns: patterns.or(Some(vec![RequestPattern::default()])), handle_auth_requests: Some(true) }
    }

    /// Keeps all further requests from their servers, for a page whose scripts outlast its graph. They are left
    /// waiting, as a page would show that they had failed.
    pub(super) fn hold_requests(&mut self) {
        self.interception.holds_all = true;
        self.sessions.keys().for_each(|session| self.connection().notify(Some(session), EnableParams::default()));
    }

    pub(super) async fn on_request_paused(&mut self, session: &SessionId, paused: RequestPaused) {
        let is_top = paused.frame_id == self.frame && paused.resource_type == "Document";
        let is_icon = is_icon(&paused);
        if is_icon || self.interception.holds_all {
            self.network.left_out.extend(paused.network_id.filter(|_| is_icon));
            // The browser holds back our commands while a navigation waits.
            if is_icon || is_top {
                self.connection()
                    .notify(Some(session), FailRequestParams::new(paused.request_id, ErrorReason::Aborted));
            }
            return;
        }
        let has_answer = paused.response_status_code.is_some() || paused.response_error_reason.is_some();
        let redirects = paused.response_status_code.is_some_and(|status| (300..400).contains(&status))
            && paused.response_headers.iter().any(|header| header.name.eq_ignore_ascii_case("location"));
        if has_answer && !redirects && paused.response_error_reason.is_none() {
            self.interception.response = Some(paused);
            return;
        }
        let mut proceed = ContinueRequestParams::new(paused.request_id.clone());
        if let Some(url) = Url::parse(&paused.request.url).ok().filter(|_| !has_answer) {
            if paused.resource_type == "Document" && self.is_forbidden(&url).await {
                // A link with `download` has no navigation of its own to fail.
                if is_top && self.progress.navigating || self.interception.downloading {
                    self.progress.fail(Failure::PrivateAddress { url: url.to_string() });
                }
                return self
                    .connection()
                    .notify(Some(session), FailRequestParams::new(paused.request_id, ErrorReason::AccessDenied));
            }
            proceed.headers = self.headers_for(&url, &paused);
            proceed.intercept_response = (is_top && self.interception.downloading).then_some(true);
            if is_top {
                self.interception.trail.push(url);
            }
        }
        self.connection().notify(Some(session), proceed);
    }

    /// Looks up names only where a private address could follow a public one. Through a proxy,
    /// a lookup here would leak the name and say nothing of what the proxy reaches.
    async fn is_forbidden(&self, url: &Url) -> bool {
        let settings = self.settings();
        let Some(guard) = &settings.guard else { return false };
        let Interception { from_public, trail, .. } = &self.interception;
        let stays_on_origin = !from_public && trail.iter().all(|earlier| earlier.origin() == url.origin());
        let needs_lookup = matches!(url.host(), Some(url::Host::Domain(_)));
        if stays_on_origin || settings.named.contains(url) || settings.proxy.is_some() && needs_lookup {
            return false;
        }
        if !guard.is_private_url(url).await {
            return false;
        }
        for earlier in trail {
            if !guard.is_private_url(earlier).await {
                return true;
            }
        }
        *from_public
    }

    /// An override lasts for one hop, so a redirect to another origin goes without the headers.
    fn headers_for(&self, url: &Url, paused: &RequestPaused) -> Option<Vec<HeaderEntry>> {
        let settings = self.settings();
        if settings.headers.is_empty() || !settings.named.contains(url) {
            return None;
        }
        let is_replaced = |name: &str| settings.headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name));
        let own = paused.request.headers.iter().filter(|(name, _)| !is_replaced(name));
        let given = settings.headers.iter().map(|(name, value)| (name, value));
        Some(own.chain(given).map(|(name, value)| HeaderEntry::new(name, value)).collect())
    }

    /// A site's own challenge is declined, which shows its 401 page.
    pub(super) fn on_auth_required(&mut self, session: &SessionId, event: AuthRequired) {
        let is_first = self.interception.authenticated.insert(event.request_id.clone());
        let credentials = self.settings().proxy.as_ref().and_then(|proxy| proxy.credentials.clone());
        let response = match credentials.filter(|_| is_first && event.auth_challenge.source == "Proxy") {
            Some((username, password)) => AuthChallengeResponse {
                response: AuthChallengeResponseResponse::ProvideCredentials,
                username: Some(username),
                password: Some(password),
            },
            None => AuthChallengeResponse::new(AuthChallengeResponseResponse::CancelAuth),
        };
        self.connection().notify(Some(session), ContinueWithAuthParams::new(event.request_id, response));
    }
}
