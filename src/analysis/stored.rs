//! Storage accesses and HTTP cookies as one list.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::cookie_line::{CookieLine, Setting, date};
use super::joined::response_headers;
use super::{Analysis, Link};
use crate::capture::{Headers, SetCookie, cookie_in};
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType, Splice};
use crate::text::shortened;
use crate::urls::{is_web, party_of};

pub struct Access<'a> {
    pub edge: &'a Edge,
    pub area: &'static str,
    pub action: &'static str,
    pub key: String,
    pub value: Option<Arc<str>>,
    /// For an HTTP cookie, the request whose response set it.
    pub actor: Link,
    /// That of the script that wanted it, or of the server.
    pub host: String,
    /// For a line that sets or deletes a cookie, or would have.
    pub cookie: Option<CookieLine>,
    pub refusal: Option<String>,
}

impl Access<'_> {
    /// Such as `cookie` or `local storage`.
    pub fn source(&self) -> &'static str {
        match self.area {
            "local" => "local storage",
            "session" => "session storage",
            other => other,
        }
    }

    /// What makes two writes of a cookie writes of the same one.
    pub fn identity(&self) -> Option<(String, String, String, bool)> {
        let cookie = self.cookie.as_ref()?;
        Some((self.key.clone(), cookie.domain.clone(), cookie.path.clone(), cookie.partitioned))
    }

    /// Makes a write of a cookie what it really is.
    fn with_line(self, cookie: CookieLine, refusal: Option<String>) -> Self {
        let action = match refusal {
            Some(_) => "blocked",
            None if cookie.is_deletion() => "delete",
            None => "set",
        };
        Self { action, cookie: Some(cookie), refusal, ..self }
    }

    /// Without a cookie's attributes.
    pub fn bare_value(&self) -> &str {
        let value = self.value.as_deref().unwrap_or_default();
        if self.area == "cookie" { value.split(';').next().unwrap_or_default().trim() } else { value }
    }
}

/// A page can read or extend a large item without end, and its graph then has only the changes.
const MAX_BYTES_OF_WHOLE_VALUES: usize = 64 << 20;
const CHARACTERS_PAST_THAT: usize = 1000;

#[derive(Default)]
struct StoredValues<'a> {
    /// By area, document and key.
    last: HashMap<(NodeIndex, Option<i64>, &'a str), String>,
    bytes_given: usize,
}

impl<'a> StoredValues<'a> {
    fn of(&mut self, area: NodeIndex, edge: &'a Edge) -> Option<Arc<str>> {
        let given = match serde_json::from_str(edge.data.text(Key::Value)?) {
            Ok(Value::String(text)) => text,
            Ok(Value::Null) => return None,
            _ => edge.text(Key::Value).to_owned(),
        };
        let last = self.last.entry((area, edge.data.int(Key::FrameId), edge.text(Key::Key))).or_default();
        let splice = Splice::of(edge);
        match splice {
            None => *last = given,
            Some(splice) => splice.apply(last, &given),
        }
        self.bytes_given += last.len();
        let is_cut = splice.is_some() && self.bytes_given > MAX_BYTES_OF_WHOLE_VALUES;
        Some(if is_cut { shortened(last, CHARACTERS_PAST_THAT).into() } else { last.as_str().into() })
    }
}

impl<'a> Analysis<'a> {
    pub fn accesses(&self) -> Vec<Access<'a>> {
        self.accesses_to(|_| true)
    }

    pub fn cookies_set(&self) -> impl Iterator<Item = Access<'a>> {
        self.accesses_to(|area| area == NodeType::CookieJar).into_iter().filter(|access| access.action == "set")
    }

    pub(super) fn accesses_to(&self, is_wanted: fn(NodeType) -> bool) -> Vec<Access<'a>> {
        let (mut accesses, mut values) = (Vec::<Access>::new(), StoredValues::default());
        let mut settings = HashMap::new();
        for (source, edge, target) in self.page.edges() {
            let holder = if edge.kind == EdgeType::StorageReadResult { source } else { target };
            let action = match edge.kind {
                EdgeType::StorageSet => "set",
                EdgeType::ReadStorageCall => "read",
                EdgeType::DeleteStorage => "delete",
                EdgeType::ClearStorage => "clear",
                EdgeType::StorageReadResult if is_wanted(self.page.graph[holder].kind) => {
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
                kind if !is_wanted(kind) => continue,
                NodeType::CookieJar => "cookie",
                NodeType::LocalStorage => "local",
                _ => "session",
            };
            let (actor, value) = (self.actor(source, edge), values.of(holder, edge));
            let (key, host) = (edge.text(Key::Key).into(), self.host_of(actor.author()));
            let mut access = Access { edge, area, action, key, value, actor, host, cookie: None, refusal: None };
            if (area, action) == ("cookie", "set")
                && let Some(root) = self.frame_of(edge).or(self.page.page_root())
                && let Some(setting) = settings.entry(root).or_insert_with(|| self.cookie_setting(root))
            {
                let line = format!("{}={}", access.key, access.value.as_deref().unwrap_or_default());
                let cookie = CookieLine::read(&line, &setting.url, self.time_of(edge));
                let refusal = cookie.refusal(&line, setting).map(String::from);
                access = access.with_line(cookie, refusal);
            }
            accesses.push(access);
        }
        for (index, request) in self.requests.iter().enumerate() {
            request.responses().for_each(|(url, edge)| self.add_http_cookies(index, url, edge, &mut accesses));
        }
        accesses.sort_by_key(|access| access.edge.id);
        refuse_overwrites_by_scripts(&mut accesses);
        accesses
    }

    fn add_http_cookies(&self, request: usize, url: &str, edge: &'a Edge, accesses: &mut Vec<Access<'a>>) {
        let cookies = self.http_cookies(edge);
        let Some(url) = cookies.first().and_then(|_| Url::parse(url).ok()) else { return };
        let headers = response_headers(edge);
        // The browser measures an expiry by the server's clock.
        let now = headers.get("date").and_then(date).map_or(self.time_of(edge), |date| date as f64);
        let mut lines: Vec<_> = set_cookie_lines(&headers).collect();
        for SetCookie { name, value, accepted, blocked } in cookies {
            // It takes its own line, as another may move the same cookie to a new path.
            let own = lines.iter().position(|line| cookie_in(line) == (&*name, &*value));
            let line = CookieLine::read(own.map_or("", |at| lines.remove(at)), &url, now);
            let (actor, host) = (Link::Request(request), url.host_str().unwrap_or_default().into());
            let value = Some(value.into());
            let access = Access {
                edge,
                area: "cookie",
                action: "set",
                key: name,
                value,
                actor,
                host,
                cookie: None,
                refusal: None,
            };
            accesses.push(access.with_line(line, (!accepted).then(|| blocked.join(", "))));
        }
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
        set_cookie_lines(&response_headers(edge)).map(cookie).collect()
    }

    fn cookie_setting(&self, root: NodeIndex) -> Option<Setting> {
        let origin_of = |root: NodeIndex| {
            let mut written = [Key::Url, Key::SecurityOrigin].into_iter().map(|key| self.page.graph[root].text(key));
            written.find_map(|text| Url::parse(text).ok().filter(is_web))
        };
        let origin = origin_of(root)?;
        let site = (origin.scheme(), party_of(&origin));
        let is_cross_site =
            self.documents_above(root).filter_map(origin_of).any(|above| (above.scheme(), party_of(&above)) != site);
        let blocks_third_parties = self.page.description.notes.contains_key("third_party_cookies");
        Some(Setting { url: origin, is_cross_site, blocks_third_parties })
    }
}

fn set_cookie_lines(headers: &Headers) -> impl Iterator<Item = &str> {
    headers.all("set-cookie").flat_map(str::lines)
}

/// A script cannot change or delete an `HttpOnly` cookie.
fn refuse_overwrites_by_scripts(accesses: &mut [Access]) {
    let mut guarded = HashSet::new();
    for access in accesses.iter_mut().filter(|access| access.refusal.is_none()) {
        let Some(identity) = access.identity() else { continue };
        if !matches!(access.actor, Link::Request(_)) {
            if guarded.contains(&identity) {
                (access.action, access.refusal) = ("blocked", Some("OverwriteHttpOnly".into()));
            }
        } else if access.action == "set" && access.cookie.as_ref().is_some_and(|cookie| cookie.http_only) {
            guarded.insert(identity);
        } else {
            guarded.remove(&identity);
        }
    }
}
