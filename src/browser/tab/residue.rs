//! What pages leave in a tab. A warm tab loads a site's next page in half the time, but no page's graph may depend on
//! the pages before it, so a tab is reused only if we know how to clear all of that.

use url::{Origin, Url};

use crate::browser::collect::RealmKey;
use crate::capture::{Capture, Exchange, Hop, Outcome, ResourceKind};
use crate::urls::party_of_text;

/// Renderers keep some of every page, so each is let go after this many.
const MAX_VISITS: usize = 100;

#[derive(Default)]
pub struct Residue {
    /// The tab holds something that we cannot clear.
    pub spoilt: bool,
    /// The top window of the last page, until the tab leaves it.
    pub window: Option<RealmKey>,
    pub origin: Option<Origin>,
    other_origins: bool,
    pub cache_is_tainted: bool,
    /// A server may have told the browser to use only HTTPS from now on, which cannot be cleared.
    may_force_https: bool,
    visits: usize,
}

impl Residue {
    pub fn note_frame(&mut self, url: &str) {
        if let Some(origin) = Url::parse(url).ok().map(|url| url.origin()).filter(Origin::is_tuple) {
            self.other_origins |= *self.origin.get_or_insert_with(|| origin.clone()) != origin;
        }
    }

    /// Whether a page would meet something that a new context lacks.
    pub fn would_show_in(&self, next: &Url) -> bool {
        self.other_origins || self.may_force_https && next.scheme() == "http"
    }

    /// A download's response is not looked into, so it counts as the worst kind.
    pub fn note_download(&mut self) {
        (self.cache_is_tainted, self.may_force_https) = (true, true);
    }

    pub fn note_visit(&mut self, capture: &Capture) {
        self.visits += 1;
        // A request that outlives its page could set a cookie after we have cleared them.
        let outlives = |exchange: &Exchange| {
            matches!((&exchange.outcome, &exchange.last_hop().response), (Outcome::Unanswered, None))
                && matches!(exchange.kind, ResourceKind::Ping | ResourceKind::Fetch)
        };
        self.spoilt |= capture.failure.is_some() || self.visits >= MAX_VISITS || capture.exchanges().any(outlives);
        let site = capture.documents.last().and_then(|document| party_of_text(&document.url));
        for (exchange, hop) in
            capture.exchanges().flat_map(|exchange| exchange.hops.iter().map(move |hop| (exchange, hop)))
        {
            self.cache_is_tainted |= taints_cache(exchange.kind, hop, site.as_deref());
            self.may_force_https |= hop
                .response
                .as_ref()
                .is_some_and(|response| response.headers.get("strict-transport-security").is_some());
        }
    }
}

/// Whether a cached copy of this response could make a later page differ. A cache hit sets no
/// cookie, and a validator that goes back to the server can work as one.
fn taints_cache(kind: ResourceKind, hop: &Hop, site: Option<&str>) -> bool {
    let Some(response) = &hop.response else { return false };
    let header = |name| response.headers.all(name).collect::<Vec<_>>().join(",").to_ascii_lowercase();
    let control = header("cache-control");
    let can_be_stored =
        ["cache-control", "expires", "etag", "last-modified"].iter().any(|name| !header(name).is_empty());
    if control.contains("no-store") || !can_be_stored && ![301, 308].contains(&response.status) {
        return false;
    }
    let always_revalidated = control.contains("no-cache") || control.contains("max-age=0");
    let has_tag = !header("etag").is_empty();
    !response.cookies.is_empty()
        || party_of_text(&hop.url).as_deref() != site
        || kind != ResourceKind::Document && (control.contains("private") || header("vary").contains("cookie"))
        || has_tag
            && (matches!(kind, ResourceKind::Fetch | ResourceKind::Xhr)
                || always_revalidated && kind != ResourceKind::Document)
}
