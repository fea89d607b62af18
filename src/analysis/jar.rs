//! The cookie jar, rebuilt from every write to it.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::Analysis;
use super::cookie_line::{CookieLine, is_trusted};
use super::joined::response_headers;
use super::stored::Access;
use crate::graph::{Edge, Key};
use crate::urls::party_of;

pub struct Cookie<'s, 'a> {
    /// The write that brought it into being, or that tried to.
    pub first: &'s Access<'a>,
    /// Each write that the browser took.
    pub writes: Vec<&'s Access<'a>>,
    /// The write that gave it the value it ends with.
    pub setter: &'s Access<'a>,
    /// The write that gave it the attributes it ends with.
    pub last: &'s Access<'a>,
    pub line: &'s CookieLine,
    /// Whether it is in the jar at the end.
    pub kept: bool,
}

impl<'a> Analysis<'a> {
    /// In the order that they were first set. A cookie that was refused is here unless another write brought it in.
    pub(super) fn jar<'s>(&self, accesses: &'s [Access<'a>]) -> Vec<Cookie<'s, 'a>> {
        let mut jar: IndexMap<_, Cookie> = IndexMap::new();
        for access in accesses {
            let Some((identity, line)) = access.identity().zip(access.cookie.as_ref()) else { continue };
            let kept = access.action == "set" && !self.expires_in_visit(access, line);
            let new = Cookie { first: access, writes: vec![access], setter: access, last: access, line, kept };
            match (jar.get_mut(&identity).filter(|old| old.last.refusal.is_none()), access.action) {
                (Some(old), "delete") => old.kept = false,
                (Some(old), "set") => {
                    let is_renewal = old.kept && old.last.bare_value() == access.bare_value();
                    let writes = std::mem::take(&mut old.writes).into_iter().chain([access]).collect();
                    *old = Cookie {
                        first: old.first,
                        writes,
                        setter: if is_renewal { old.setter } else { access },
                        ..new
                    };
                }
                (None, _) if !line.is_deletion() => _ = jar.insert(identity, new),
                _ => {}
            }
        }
        for (party, (asked, answered)) in self.clearings() {
            // An answer is drawn when its body ends, which can be after a script has acted on its headers.
            let is_older = |cookie: &Cookie| cookie.last.edge.id <= asked || cookie.last.edge.id == answered;
            let cleared =
                jar.values_mut().filter(|cookie| is_older(cookie) && self.party_at(cookie.line.host()) == party);
            cleared.for_each(|cookie| cookie.kept = false);
        }
        jar.into_values().collect()
    }

    /// For each party that sent `Clear-Site-Data` for its cookies, the edges of the last such request and of its response.
    fn clearings(&self) -> HashMap<String, (u64, u64)> {
        let clearing = |(&(asked, _), (url, answered)): (&(&Edge, &str), (&str, &Edge))| {
            let has_header =
                [Key::Headers, Key::ResponseHeaders].iter().any(|key| answered.text(*key).contains("clear-site-data"));
            let headers = has_header.then(|| response_headers(answered))?;
            headers.all("clear-site-data").find(|kinds| kinds.contains("\"cookies\"") || kinds.contains("\"*\""))?;
            Some((party_of(&url.parse().ok().filter(is_trusted)?)?, (asked.id, answered.id)))
        };
        self.requests
            .iter()
            .flat_map(|request| request.hops.iter().zip(request.responses()))
            .filter_map(clearing)
            .collect()
    }

    /// The browser expires cookies in real time, which is less than the page's by what was skipped.
    fn expires_in_visit(&self, access: &Access, line: &CookieLine) -> bool {
        let real_ms = self.page.description.duration_ms.saturating_sub(self.page.count("fast_forwarded_ms"));
        line.lifetime
            .is_some_and(|seconds| seconds.saturating_mul(1000) < real_ms.saturating_sub(access.edge.timestamp) as i64)
    }

    pub(super) fn purpose_of(&self, cookie: &Cookie) -> Option<&'a str> {
        self.knowledge.purposes.of(&cookie.last.key, cookie.line.host())
    }
}
