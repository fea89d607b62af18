//! The cookie jar, rebuilt from every write to it.

use indexmap::IndexMap;

use super::Analysis;
use super::cookie_line::CookieLine;
use super::stored::Access;

pub struct Cookie<'s, 'a> {
    /// The write that brought it into being, or that tried to.
    pub first: &'s Access<'a>,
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
            let new = Cookie { first: access, setter: access, last: access, line, kept };
            match (jar.get_mut(&identity).filter(|old| old.last.refusal.is_none()), access.action) {
                (Some(old), "delete") => old.kept = false,
                (Some(old), "set") => {
                    let is_renewal = old.kept && old.last.bare_value() == access.bare_value();
                    *old = Cookie { first: old.first, setter: if is_renewal { old.setter } else { access }, ..new };
                }
                (None, _) if !line.is_deletion() => _ = jar.insert(identity, new),
                _ => {}
            }
        }
        jar.into_values().collect()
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
