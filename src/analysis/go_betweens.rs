//! Looks through wrappers and shared libraries to the script that wanted something done.

use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;
use url::Url;

use super::{Analysis, Link};
use crate::graph::{Edge, EdgeType, Key, NodeIndex};
use crate::text::pattern;
use crate::urls::{party_of, without_query};

/// A script that is larger is a bundle, whatever it starts with.
const MAX_LIBRARY_BYTES: usize = 400_000;

/// The natives that a wrapper replaces, by what they are for.
#[derive(Clone, Copy)]
pub(super) enum Natives {
    Network,
    Dom,
    Storage,
    Listeners,
}

/// The code that replaces them, in the order of [`Natives`].
static REPLACEMENTS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r#"XMLHttpRequest\)?\.prototype|\.(XMLHttpRequest|fetch|sendBeacon) ?=[^=]|, ?["']fetch["'] ?,"#,
        r"\.(appendChild|insertBefore|setAttribute|createElement) ?=[^=]",
        r#"defineProperty\([^,]{1,30}, ?["']cookie["']|\.[gs]etItem ?=[^=]"#,
        r#"\.addEventListener ?=[^=]|, ?["']addEventListener["'] ?,"#,
    ]
    .map(pattern)
});

static LIBRARY_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let names = "jquery|jquery.cookie|js.cookie|zepto|axios|superagent|lodash|underscore|react-dom|vue|angular|prototype|\
                 mootools|require|core-js|polyfills?|zone|d3";
    pattern(&format!(r"(?i)/({names})([.-](min|slim|production|runtime|global|prod|umd|v?[0-9]+))*\.js$"))
});

static LIBRARY_BANNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\A[\x00-\x7f]{0,200}(jQuery (v[0-9]|JavaScript Library)|Zepto v|Axios v|@license (React|Angular)|Vue\.js v|RequireJS [0-9]|js-cookie v)",
    )
});

/// What an action is about, as a script that wanted it would have it in its source.
enum Object<'a> {
    /// Another party than the page's, with the host that was asked.
    Party {
        domain: String,
        host: String,
    },
    /// The end of a path, or a storage key.
    Name(&'a str),
    Nothing,
}

fn natives_for(edge: &Edge, api: &str) -> Option<Natives> {
    let is_network = api.starts_with("XMLHttpRequest.") || api.ends_with(".fetch") || api.ends_with(".sendBeacon");
    match edge.kind {
        EdgeType::RequestStart => Some(Natives::Network),
        EdgeType::JsCall => is_network.then_some(Natives::Network),
        EdgeType::CreateNode | EdgeType::InsertNode | EdgeType::SetAttribute => Some(Natives::Dom),
        EdgeType::StorageSet | EdgeType::ReadStorageCall | EdgeType::DeleteStorage => Some(Natives::Storage),
        EdgeType::AddEventListener => Some(Natives::Listeners),
        _ => None,
    }
}

fn last_segment(url: &str) -> &str {
    without_query(url).trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

impl<'a> Analysis<'a> {
    /// The script that drew an edge, with the one that it acted for if there is one. `target` is a URL or an API.
    pub(super) fn relayed(&self, script: NodeIndex, edge: &'a Edge, target: &'a str) -> Link {
        if edge.data.get(Key::Stack).is_none() && edge.kind != EdgeType::RequestStart {
            return Link::Script(script);
        }
        let mut stack = self.scripts_on_stack(script, edge);
        if edge.kind == EdgeType::RequestStart {
            stack.extend(self.callers_past(&stack, edge, target).unwrap_or_default());
        }
        if stack.len() == 1 {
            return Link::Script(script);
        }
        let (natives, object) = (natives_for(edge, target), self.object_of(edge, target));
        let is_wrapper = |script| natives.is_some_and(|natives| self.wraps(script, natives));
        let is_author = |&(depth, &script): &(usize, &NodeIndex)| {
            let is_named_further_out =
                || stack[depth + 1..].iter().any(|&outer| !self.is_library(outer) && self.names(outer, &object));
            match (self.is_library(script), is_wrapper(script), &object) {
                (true, ..) => false,
                // A large script has many a word by chance.
                (_, true, Object::Name(_)) => {
                    self.names(script, &object) && self.names_path(script, target) && !is_named_further_out()
                }
                (_, true, _) => self.names(script, &object),
                _ => self.names(script, &object) || !is_named_further_out(),
            }
        };
        let author = stack.iter().enumerate().find(is_author).map(|(_, script)| script);
        match author.or_else(|| stack.iter().find(|&&script| !is_wrapper(script) || self.is_library(script))) {
            Some(&author) if author != script => Link::Relayed { by: script, wanted_by: author },
            _ => Link::Script(script),
        }
    }

    /// Innermost first.
    fn scripts_on_stack(&self, script: NodeIndex, edge: &Edge) -> Vec<NodeIndex> {
        let ids = edge.text(Key::Stack).trim_matches(['[', ']']).split(',').filter_map(|id| id.parse().ok());
        [script].into_iter().chain(ids.filter_map(|id: i64| self.by_script_id.get(&id).copied())).collect()
    }

    /// The browser gives a request only a short stack. The call that named its URL has a longer one, which goes on from it.
    fn callers_past(&self, stack: &[NodeIndex], request: &Edge, url: &str) -> Option<Vec<NodeIndex>> {
        const CALLS_SEARCHED: usize = 50;
        let file = Some(&url[without_query(url).rfind('/')? + 1..]).filter(|file| !file.is_empty())?;
        let earlier = &self.network_calls[..self.network_calls.partition_point(|(_, call)| call.id < request.id)];
        let rest_of = |&(script, call): &(NodeIndex, &Edge)| {
            let shared = &stack[stack.iter().position(|&own| own == script)?..];
            call.text(Key::Args)
                .contains(file)
                .then(|| self.scripts_on_stack(script, call))?
                .strip_prefix(shared)
                .map(Vec::from)
        };
        let mut candidates = earlier.iter().rev().take(CALLS_SEARCHED).filter_map(rest_of);
        candidates.next().filter(|first| candidates.all(|other| other == *first))
    }

    fn object_of(&self, edge: &'a Edge, target: &'a str) -> Object<'a> {
        let url = match edge.kind {
            EdgeType::RequestStart => target,
            EdgeType::SetAttribute if edge.text(Key::Key) == "src" => edge.text(Key::Value),
            EdgeType::StorageSet => return Object::Name(edge.text(Key::Key)),
            _ => return Object::Nothing,
        };
        let parsed = Url::parse(&self.page.description.url).and_then(|page| page.join(url)).ok();
        match parsed.and_then(|url| Some((party_of(&url)?, url.host_str()?.to_owned()))) {
            Some((domain, host)) if domain != self.party => Object::Party { domain, host },
            Some(_) => Object::Name(last_segment(url)),
            None => Object::Nothing,
        }
    }

    fn names(&self, script: NodeIndex, object: &Object) -> bool {
        let source = self.page.graph[script].text(Key::Source).as_bytes();
        match object {
            Object::Party { domain, host } => {
                let is_its_own =
                    self.scripts.get(&script).is_some_and(|own| self.knowledge.have_one_owner(&own.host, host));
                is_its_own || memmem::find(source, domain.as_bytes()).is_some()
            }
            Object::Name(name) => {
                let starts_a_name = |at: usize| at > 0 && b"/\"'`".contains(&source[at - 1]);
                let ends_one = |at: usize| source.get(at).is_none_or(|next| b"/\"'`?=".contains(next));
                name.len() > 2
                    && memmem::find_iter(source, name.as_bytes())
                        .any(|at| starts_a_name(at) && ends_one(at + name.len()))
            }
            Object::Nothing => false,
        }
    }

    /// True of what has no URL.
    fn names_path(&self, script: NodeIndex, url: &str) -> bool {
        Url::parse(url).ok().is_none_or(|url| self.page.graph[script].text(Key::Source).contains(url.path()))
    }

    pub(super) fn wraps(&self, script: NodeIndex, natives: Natives) -> bool {
        let search = || REPLACEMENTS[natives as usize].is_match(self.page.graph[script].text(Key::Source));
        self.scripts.get(&script).is_some_and(|own| *own.wraps[natives as usize].get_or_init(search))
    }

    pub(super) fn is_library(&self, script: NodeIndex) -> bool {
        let source = self.page.graph[script].text(Key::Source);
        self.scripts.get(&script).is_some_and(|own| {
            let has_banner = || source.len() < MAX_LIBRARY_BYTES && LIBRARY_BANNER.is_match(source);
            *own.is_library.get_or_init(|| LIBRARY_FILE.is_match(without_query(own.url)) || has_banner())
        })
    }
}
