//! Puts each compiled script into the graph under what ran it.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::actors::{Actor, Who};
use super::dom::DomId;
use super::{Builder, Patience};
use crate::capture::{
    CompiledUnder, DocumentLog, NodeRef, QueuedKind, Realm, RealmId, Script, ScriptIndex, StackFrame, Text, Via,
};
use crate::graph::{Data, EdgeType, Key, NodeIndex, NodeType};
use crate::sha256_hex;
use crate::site::without_fragment;

/// A script element that has yet to run.
struct ScriptElement {
    script_type: &'static str,
    /// The action during which it was first in a document with something to run. Later changes run nothing.
    ready_since: Option<u64>,
    text: String,
    url: Option<String>,
    /// Its place among the page's `load` events, each of which follows its script at once.
    load_rank: usize,
}

pub enum Executor {
    Element {
        element: DomId,
        ambiguous: bool,
    },
    /// By the listener that stands for the attribute.
    Attribute {
        listener: usize,
        ambiguous: bool,
    },
    Actor(Actor),
}

struct Origin {
    script_type: &'static str,
    executor: Executor,
    /// The code as the page gave it, for a script whose source the browser did not give up.
    text: Option<Text>,
}

impl Origin {
    fn new(script_type: &'static str, executor: Executor) -> Self {
        Self { script_type, executor, text: None }
    }
}

#[derive(Clone, Copy, Default)]
struct Placed {
    node: Option<NodeIndex>,
    /// The element at the head of its chain of executors.
    element: Option<DomId>,
    /// Set while its executor is being sought, as modules can import each other.
    in_progress: bool,
}

pub struct Scripts {
    placed: Vec<Placed>,
    compiled: usize,
    /// Under both its hash and its URL.
    by_name: HashMap<String, Vec<ScriptIndex>>,
    elements: IndexMap<DomId, ScriptElement>,
    line_starts: HashMap<ScriptIndex, Vec<u32>>,
    pub sources_missing: u64,
}

impl Scripts {
    pub fn new(log: &DocumentLog) -> Self {
        Self {
            placed: vec![Placed::default(); log.scripts.len()],
            compiled: 0,
            by_name: HashMap::default(),
            elements: IndexMap::new(),
            line_starts: HashMap::default(),
            sources_missing: 0,
        }
    }

    pub fn compiled(&mut self, log: &DocumentLog, index: ScriptIndex) {
        self.compiled = index.0 + 1;
        let script = &log.scripts[index.0];
        for name in [&script.hash, &script.url].into_iter().filter(|name| !name.is_empty()) {
            self.by_name.entry(name.clone()).or_default().push(index);
        }
    }

    pub fn compiled_count(&self) -> usize {
        self.compiled
    }

    pub fn with_name(&self, hash_or_url: &str) -> &[ScriptIndex] {
        self.by_name.get(hash_or_url).map_or(&[], Vec::as_slice)
    }

    /// The script that a stack frame names, and whether others fit as well.
    pub fn find(
        &self,
        log: &DocumentLog,
        hash: &str,
        url: &str,
        realm: RealmId,
        place: (u32, u32),
    ) -> Option<(ScriptIndex, bool)> {
        let mut fitting = self.with_name(if hash.is_empty() { url } else { hash }).to_vec();
        let tests: [&dyn Fn(&Script) -> bool; 3] =
            [&|script| script.url == url, &|script| (script.start..=script.end).contains(&place), &|script| {
                script.realm == realm
            }];
        for fits in tests {
            if fitting.len() > 1 && fitting.iter().any(|index| fits(&log.scripts[index.0])) {
                fitting.retain(|index| fits(&log.scripts[index.0]));
            }
        }
        Some((*fitting.last()?, fitting.len() > 1))
    }

    pub fn is_placed(&self, script: ScriptIndex) -> bool {
        self.node(script).is_some()
    }

    pub fn node(&self, script: ScriptIndex) -> Option<NodeIndex> {
        self.placed[script.0].node
    }

    pub fn heading_element(&self, script: ScriptIndex) -> Option<DomId> {
        self.placed[script.0].element
    }

    pub fn ids_as_text(&self, scripts: Option<&Arc<[ScriptIndex]>>) -> Option<Arc<str>> {
        let ids: Vec<_> = scripts?.iter().map(|&script| script_id(script)).collect();
        Some(serde_json::Value::from(ids).to_string().into())
    }

    /// A frame's offset in its script's source, in UTF-16 units as V8 counts.
    pub fn offset_of(&mut self, log: &DocumentLog, frame: &StackFrame) -> Option<u32> {
        let script = &log.scripts[frame.script.0];
        let source = script.source.as_ref()?;
        let starts = self.line_starts.entry(frame.script).or_insert_with(|| line_starts(source));
        let line = frame.line.checked_sub(script.start.0)?;
        let column = if line == 0 { frame.column.checked_sub(script.start.1)? } else { frame.column };
        Some(starts.get(line as usize)? + column)
    }
}

/// V8's own ids repeat from one process to the next, and a page can span several.
pub fn script_id(script: ScriptIndex) -> i64 {
    script.0 as i64 + 1
}

fn line_starts(source: &str) -> Vec<u32> {
    let mut starts = vec![0];
    let mut units = source.encode_utf16().zip(1..).peekable();
    while let Some((unit, next_offset)) = units.next() {
        let before_line_feed = units.peek().is_some_and(|(next, _)| *next == 0x0a);
        if matches!(unit, 0x0a | 0x2028 | 0x2029) || unit == 0x0d && !before_line_feed {
            starts.push(next_offset);
        }
    }
    starts
}

/// The hash of a script's text as we hold it, which for lone surrogates is not V8's.
pub fn text_hash(script: &Script) -> String {
    script
        .source
        .as_ref()
        .filter(|source| source.exact_json().is_some())
        .map_or_else(|| script.hash.clone(), |source| sha256_hex(&**source))
}

/// Whether a script element with these attributes runs as a module, as a classic script, or not at all.
pub fn runs_as_module(kind: Option<&Text>, has_nomodule: bool) -> Option<bool> {
    let kind = kind.map(|kind| kind.trim().to_ascii_lowercase()).unwrap_or_default();
    let is_classic =
        kind.is_empty() || ["javascript", "ecmascript", "jscript", "livescript"].iter().any(|name| kind.contains(name));
    (is_classic && !has_nomodule || kind == "module").then_some(!is_classic)
}

impl Builder<'_> {
    pub(super) fn note_script_element(&mut self, element: DomId) {
        let script_type = match (&self.via, self.actor.who) {
            (Via::Markup, _) => return,
            (Via::DocumentWrite, _) => "inline inside document write",
            (_, Who::Parser) => "inline",
            _ => "inline inside generated element",
        };
        self.scripts.elements.insert(
            element,
            ScriptElement { script_type, ready_since: None, text: String::new(), url: None, load_rank: usize::MAX },
        );
    }

    /// A script element has come into a document, or its text has changed.
    pub(super) fn note_script_change(&mut self, element: DomId) {
        let Some(entry) = self.scripts.elements.get_mut(&element).filter(|_| self.dom.get(element).connected) else {
            return;
        };
        // The parser adds the text piece by piece, and runs it only at the end tag.
        let is_parsed = self.actor.who == Who::Parser || self.via == Via::DocumentWrite;
        if is_parsed || entry.ready_since.is_none_or(|action| action == self.action) {
            entry.text = self.dom.child_text(element);
            entry.ready_since = (!entry.text.is_empty() || entry.url.is_some()).then_some(self.action);
        }
    }

    pub(super) fn note_script_url(&mut self, id: NodeRef, url: &str) -> Option<()> {
        let element = self.node(id)?;
        let entry = self.scripts.elements.get_mut(&element).filter(|entry| entry.ready_since.is_none())?;
        entry.url = Some(without_fragment(url).into());
        entry.load_rank = self.claims.load_rank((self.hub, id));
        self.note_script_change(element);
        Some(())
    }

    /// `running` is the element whose code was running when the script acted.
    pub(super) fn place_script(
        &mut self,
        index: ScriptIndex,
        running: Option<DomId>,
        patience: Patience,
    ) -> Option<NodeIndex> {
        let Placed { node, in_progress, .. } = self.scripts.placed[index.0];
        if node.is_some() || in_progress {
            return node;
        }
        self.scripts.placed[index.0].in_progress = true;
        let origin = self.find_origin(index, running, patience);
        self.scripts.placed[index.0].in_progress = false;
        let script = &self.log.scripts[index.0];
        let document = self.document_of_realm(script.realm);
        let origin = match origin {
            // A realm that the recorder left alone, such as an error page's, is none of the site's.
            None if patience == Patience::MayWait || document.is_none() => return None,
            None => {
                let script_type = match (script.url.is_empty(), script.compiled_under) {
                    (true, CompiledUnder::Nothing) => "javascript url",
                    (true, _) => "eval",
                    (false, _) => "unknown",
                };
                Origin::new(script_type, Executor::Actor(Actor::UNKNOWN))
            }
            Some(origin) => origin,
        };
        Some(self.add_script(index, origin, document.unwrap_or(self.frames.top())))
    }

    /// A worker counts as part of the document of the script that started it.
    pub(super) fn document_of_realm(&self, realm: RealmId) -> Option<DomId> {
        match &self.log.realms[realm.0] {
            Realm::Window { .. } => self.frames.document_in(realm),
            Realm::Worker { .. } => {
                let starter =
                    self.starter_of_worker(realm).and_then(|actor| self.scripts.heading_element(actor.script()?));
                Some(starter.map_or(self.frames.top(), |element| self.dom.document_of(element)))
            }
        }
    }

    fn add_script(&mut self, index: ScriptIndex, origin: Origin, document: DomId) -> NodeIndex {
        let script = &self.log.scripts[index.0];
        let source = script.source.clone().or(origin.text.clone());
        self.scripts.sources_missing += u64::from(source.is_none());
        let is_external = origin.text.is_none() && matches!(origin.script_type, "external file" | "module" | "unknown");
        let worker = match &self.log.realms[script.realm.0] {
            Realm::Worker { kind, .. } => {
                Some(if kind == "worker" { "dedicated" } else { kind.trim_end_matches("_worker") })
            }
            Realm::Window { .. } => None,
        };
        let data = Data::default()
            .with(Key::ScriptId, script_id(index))
            .with(Key::ScriptType, origin.script_type)
            .with_text(Key::Source, &source.unwrap_or_default())
            .with(Key::Url, if is_external { &*script.url } else { "" })
            .with_some(Key::Worker, worker);
        let node = self.out.node(NodeType::Script, data);
        self.scripts.placed[index.0].node = Some(node);

        let data = Data::default().with(Key::FrameId, self.dom.node_id(document));
        self.scripts.placed[index.0].element = match origin.executor {
            Executor::Element { element, ambiguous } => {
                let data = self.out.with_doubt(data, ambiguous);
                self.out.edge(self.dom.get(element).index, EdgeType::Execute, node, data);
                Some(element)
            }
            Executor::Attribute { listener, ambiguous } => {
                let (element, name) = self.listeners.run_as(listener, index);
                let data = self.out.with_doubt(data.with(Key::AttrName, &*name), ambiguous);
                self.out.edge(self.dom.get(element).index, EdgeType::ExecuteFromAttribute, node, data);
                Some(element)
            }
            Executor::Actor(actor) => {
                let (source, data) = self.source_for(&actor, EdgeType::Execute, document, data);
                self.out.edge(source, EdgeType::Execute, node, data);
                actor.script().and_then(|parent| self.scripts.heading_element(parent))
            }
        };
        node
    }

    fn find_origin(&mut self, index: ScriptIndex, running: Option<DomId>, patience: Patience) -> Option<Origin> {
        let script = &self.log.scripts[index.0];
        let hash = text_hash(script);
        let external = if script.is_module { "module" } else { "external file" };
        let queued = |this: &mut Self, kind, script_type| {
            let (actor, text) = this.take_queued_code(kind, &hash, script.realm)?;
            Some(Origin { text: Some(text), ..Origin::new(script_type, Executor::Actor(actor)) })
        };
        if script.url.is_empty() && !script.is_module {
            match script.compiled_under {
                CompiledUnder::Script(caller) => {
                    self.place_script(caller.script, running, patience)?;
                    return Some(Origin::new("eval", Executor::Actor(Actor::plain(Who::Script(caller.script)))));
                }
                CompiledUnder::Nothing => {
                    let found = queued(self, QueuedKind::Timer, "eval for scheduled action");
                    if let Some(origin) = found.or_else(|| queued(self, QueuedKind::Url, "javascript url")) {
                        return Some(origin);
                    }
                }
                CompiledUnder::Hook => {}
            }
        }
        // A worker's own script is its first, and has another URL if it was redirected.
        if matches!(self.log.realms[script.realm.0], Realm::Worker { .. })
            && self.log.scripts.iter().position(|other| other.realm == script.realm) == Some(index.0)
        {
            return Some(Origin::new(external, Executor::Actor(self.starter_of_worker(script.realm)?)));
        }
        if let Some(origin) = self.take_element(script, &hash, running) {
            return Some(origin);
        }
        if let Some((listener, ambiguous)) = self.listeners.handler_with(&hash, running).filter(|_| !script.is_module) {
            let origin = Origin::new("unknown", Executor::Attribute { listener, ambiguous });
            let text = Some(self.listeners.handler_text(listener));
            return (!ambiguous || patience == Patience::LastChance).then_some(Origin { text, ..origin });
        }
        self.importer_of(index, patience).map(|executor| Origin::new(external, executor))
    }

    /// Elements run in the order that they load or became ready, unless the page says which one is running.
    fn take_element(&mut self, script: &Script, hash: &str, running: Option<DomId>) -> Option<Origin> {
        let own_url = without_fragment(&script.url);
        let fits = |&(&element, entry): &(&DomId, &ScriptElement)| {
            let has_code = match &entry.url {
                // A module goes by the URL that it was redirected to.
                Some(url) => url == own_url || script.is_module && self.requests.was_redirected(url, own_url, self.log),
                None => script
                    .source
                    .as_ref()
                    .map_or_else(|| sha256_hex(&entry.text) == hash, |source| **source == *entry.text),
            };
            let attribute = |name| self.dom.attribute(element, name);
            entry.ready_since.is_some()
                && runs_as_module(attribute("type"), attribute("nomodule").is_some()) == Some(script.is_module)
                && self.frames.realm_of(self.dom.document_of(element)) == Some(script.realm)
                && has_code
        };
        let fitting = self.scripts.elements.iter().filter(fits);
        let (&element, _) =
            fitting.min_by_key(|(element, entry)| (Some(**element) != running, entry.load_rank, entry.ready_since))?;
        let entry = self.scripts.elements.swap_remove(&element)?;
        let script_type = match entry.url {
            _ if script.is_module => "module",
            Some(_) => "external file",
            None => entry.script_type,
        };
        let text = entry.url.is_none().then(|| Text::from(&*entry.text));
        Some(Origin { script_type, executor: Executor::Element { element, ambiguous: false }, text })
    }
}
