//! Storage accesses and HTTP cookies as one list.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::cookies::{date, is_deletion, is_refused};
use super::joined::headers_of;
use super::{Analysis, Link};
use crate::capture::{Headers, SetCookie, cookie_in};
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType, Splice};
use crate::urls::{is_web, party_of, party_of_text};

pub struct Access<'a> {
    pub edge: &'a Edge,
    pub area: &'static str,
    pub action: &'static str,
    pub key: String,
    pub value: Option<Arc<str>>,
    /// For an HTTP cookie, the request whose response set it.
    pub actor: Link,
    pub party: String,
}

impl Access<'_> {
    fn sets_cookie(&self) -> bool {
        self.area == "cookie" && self.action == "set"
    }

    /// Without a cookie's attributes.
    pub fn bare_value(&self) -> &str {
        let value = self.value.as_deref().unwrap_or_default();
        if self.area == "cookie" { value.split(';').next().unwrap_or_default().trim() } else { value }
    }
}

/// The last value of each item, by its area, document and key.
#[derive(Default)]
struct StoredValues<'a>(HashMap<(NodeIndex, Option<i64>, &'a str), Arc<str>>);

impl<'a> StoredValues<'a> {
    fn of(&mut self, area: NodeIndex, edge: &'a Edge) -> Option<Arc<str>> {
        let given = match serde_json::from_str(edge.data.text(Key::Value)?) {
            Ok(Value::String(text)) => text,
            Ok(Value::Null) => return None,
            _ => edge.text(Key::Value).to_owned(),
        };
        let last = self.0.entry((area, edge.data.int(Key::FrameId), edge.text(Key::Key))).or_default();
        match Splice::of(edge) {
            None => *last = given.into(),
            Some(splice) if splice.changes(last, &given) => {
                let mut whole = last.to_string();
                splice.apply(&mut whole, &given);
                *last = whole.into();
            }
            Some(_) => {}
        }
        Some(last.clone())
    }
}

impl<'a> Analysis<'a> {
    pub fn accesses(&self) -> Vec<Access<'a>> {
        self.accesses_to(|_| true)
    }

    pub fn cookies_set(&self) -> impl Iterator<Item = Access<'a>> {
        self.accesses_to(|area| area == NodeType::CookieJar).into_iter().filter(Access::sets_cookie)
    }

    fn accesses_to(&self, is_wanted: fn(NodeType) -> bool) -> Vec<Access<'a>> {
        let (mut accesses, mut values) = (Vec::<Access>::new(), StoredValues::default());
        let mut contexts = HashMap::new();
        let mut refuses = |line: &str, edge: &Edge| {
            let root = self.frame_of(edge)?;
            let (origin, is_cross_site) = contexts.entry(root).or_insert_with(|| self.cookie_context(root)).as_ref()?;
            Some(is_refused(line, origin, *is_cross_site))
        };
        for (source, edge, target) in self.page.edges() {
            let holder = if edge.kind == EdgeType::StorageReadResult { source } else { target };
            let action = match edge.kind {
                _ if !is_wanted(self.page.graph[holder].kind) => continue,
                EdgeType::StorageSet => "set",
                EdgeType::ReadStorageCall => "read",
                EdgeType::DeleteStorage => "delete",
                EdgeType::ClearStorage => "clear",
                EdgeType::StorageReadResult => {
                    accesses
                        .last_mut()
                        .filter(|last| last.action == "read")
                        .into_iter()
                        .for_each(|read| read.value = values.of(holder, edge));
                    continue;
                }
                _ => continue,
            };
            let area = match self.page.graph[target].kind {
                NodeType::CookieJar => "cookie",
                NodeType::LocalStorage => "local",
                _ => "session",
            };
            let (actor, value) = (self.actor(source, edge), values.of(holder, edge));
            let action = match value.as_deref().filter(|_| (area, action) == ("cookie", "set")) {
                Some(line) if refuses(line, edge) == Some(true) => "blocked",
                Some(line) if is_deletion(line, self.time_of(edge)) => "delete",
                _ => action,
            };
            accesses.push(Access {
                edge,
                area,
                action,
                key: edge.text(Key::Key).into(),
                value,
                actor,
                party: self.party_of(actor),
            });
        }
        for (index, request) in self.requests.iter().enumerate() {
            let responses = request.hops.iter().skip(1).map(|(edge, _)| *edge).chain(request.answer);
            for (edge, (_, url)) in responses.zip(&request.hops) {
                let cookies = self.http_cookies(edge);
                let key = if edge.kind == EdgeType::RequestRedirect { Key::ResponseHeaders } else { Key::Headers };
                let headers = if cookies.is_empty() { Headers::default() } else { Headers(headers_of(edge, key)) };
                // The browser measures an expiry by the server's clock.
                let now = headers.get("date").and_then(date).map_or(self.time_of(edge), |date| date as f64);
                let mut lines: Vec<_> = set_cookie_lines(&headers).collect();
                accesses.extend(cookies.into_iter().map(|cookie| Access {
                    edge,
                    area: "cookie",
                    action: take_action(&cookie, &mut lines, now),
                    key: cookie.name,
                    value: Some(cookie.value.into()),
                    actor: Link::Request(index),
                    party: party_of_text(url).unwrap_or_default(),
                }));
            }
        }
        accesses.sort_by_key(|access| access.edge.id);
        accesses
    }

    /// Brave's files have only the headers.
    fn http_cookies(&self, edge: &Edge) -> Vec<SetCookie> {
        if self.page.description.notes.contains_key("version") {
            return serde_json::from_str(edge.text(Key::Cookies)).unwrap_or_default();
        }
        let cookie = |line: &str| {
            let (name, value) = cookie_in(line);
            SetCookie { name: name.into(), value: value.into(), accepted: true, blocked: Vec::new() }
        };
        set_cookie_lines(&Headers(headers_of(edge, Key::Headers))).map(cookie).collect()
    }

    /// A document's origin, and whether another site holds its frame.
    fn cookie_context(&self, root: NodeIndex) -> Option<(Url, bool)> {
        let origin_of = |root: NodeIndex| {
            let mut written = [Key::Url, Key::SecurityOrigin].into_iter().map(|key| self.page.graph[root].text(key));
            written.find_map(|text| Url::parse(text).ok().filter(is_web))
        };
        let origin = origin_of(root)?;
        let site = (origin.scheme(), party_of(&origin));
        let is_cross_site =
            self.documents_above(root).filter_map(origin_of).any(|above| (above.scheme(), party_of(&above)) != site);
        Some((origin, is_cross_site))
    }

    /// In Unix seconds, by the page's clock. A graph's date is the real one of its end.
    fn time_of(&self, edge: &Edge) -> f64 {
        let description = &self.page.description;
        let end = description.date + self.page.count("fast_forwarded_ms") as f64 / 1000.0;
        end - description.duration_ms.saturating_sub(edge.timestamp) as f64 / 1000.0
    }
}

fn set_cookie_lines(headers: &Headers) -> impl Iterator<Item = &str> {
    headers.all("set-cookie").flat_map(str::lines)
}

/// Takes the cookie's own line, as another may move the same cookie to a new path.
fn take_action(cookie: &SetCookie, lines: &mut Vec<&str>, now: f64) -> &'static str {
    let own = lines.iter().position(|line| cookie_in(line) == (&*cookie.name, &*cookie.value));
    match own.map(|at| lines.remove(at)) {
        _ if !cookie.accepted => "blocked",
        Some(line) if is_deletion(line, now) => "delete",
        _ => "set",
    }
}
