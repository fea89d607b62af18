//! Files a visit's scripts, frames and recorder batches under the top-level document they belong to.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::browser::cdp::SessionId;
use crate::browser::cdp::protocol::{
    ConsoleCalled, ContextCreated, ContextDestroyed, Frame, FrameEvent, ScriptParsed, Stack,
};
use crate::capture::{
    Choice, CompiledUnder, ConsoleMessage, Definition, DocumentLog, FrameId, FrameLog, FunctionRef, Global, HubId,
    Navigation, NodeRef, Realm, RealmId, Script, ScriptIndex, StackFrame, Text, Trace, Worker, now,
};
use crate::recorder::{Recorder, count_fields};
use crate::urls::without_fragment;

/// A page's budget for events and sources, past which its graph is partial. Real pages stay under a tenth of it.
const MAX_LOG_BYTES: usize = 128 << 20;
/// An event has four to nine fields. Building the graph takes up to 180 bytes for each, which must fit in a gigabyte.
const MAX_EVENT_FIELDS: usize = 4_200_000;
const MAX_SCRIPTS: usize = 100_000;
const MAX_CONSOLE_MESSAGES: usize = 10_000;
const MAX_POPUPS: usize = 100;
const MAX_NAVIGATION_REASONS: usize = 1000;
const MAX_CONSOLE_CHARS: usize = 4096;

/// A session and one of its execution contexts.
pub type RealmKey = (SessionId, i64);

#[derive(Clone, Debug, PartialEq)]
pub enum SessionKind {
    Page,
    Frame,
    Worker(Worker),
}

#[derive(Clone, Copy)]
struct Filed<T> {
    document: usize,
    id: T,
}

#[derive(Default)]
pub struct VisitLog {
    pub documents: Vec<DocumentLog>,
    /// The loader of each of `documents`.
    pub loaders: Vec<String>,
    open: bool,
    realms: HashMap<RealmKey, Filed<RealmId>>,
    live_realms: Vec<RealmKey>,
    scripts: HashMap<(SessionId, String), Filed<ScriptIndex>>,
    /// Frames of one process number their scripts together, but each frame's session reports only its own.
    /// Sessions that share a hub are known to share a process.
    hub_sessions: HashMap<HubId, Vec<SessionId>>,
    /// By hash. None while the source is on its way.
    sources: HashMap<String, Option<Text>>,
    /// The document that each frame is part of.
    frames: HashMap<FrameId, usize>,
    bytes: usize,
    event_fields: usize,
    console_messages: usize,
}

impl VisitLog {
    pub fn opened() -> Self {
        Self { open: true, ..Self::default() }
    }

    pub fn is_closed(&self) -> bool {
        !self.open
    }

    pub fn close(&mut self) {
        if std::mem::take(&mut self.open) {
            self.end_document();
        }
    }

    fn end_document(&mut self) {
        if let Some(last) = self.documents.last_mut() {
            last.ended_at = now();
        }
    }

    pub fn open_document(&mut self, url: String, frame: &str, loader: &str) {
        self.end_document();
        let consent = self.documents.last().and_then(|last| Some((0.0, last.consent?.1)));
        self.documents.push(DocumentLog {
            url,
            frame: frame.into(),
            started_at: now(),
            consent,
            ..DocumentLog::default()
        });
        self.loaders.push(loader.into());
    }

    /// The index of the document now shown, while the log is open.
    pub fn current(&self) -> Option<usize> {
        self.documents.len().checked_sub(1).filter(|_| self.open)
    }

    /// Says why the last document's graph is partial. The first reason is the one to keep.
    pub fn end_early(&mut self, reason: &str) {
        if let Some(document) = self.documents.last_mut() {
            document.ended_early.get_or_insert_with(|| reason.into());
        }
    }

    pub fn popup_blocked(&mut self, url: String) {
        if let Some(current) = self.current().filter(|&current| self.documents[current].popups.len() < MAX_POPUPS) {
            self.documents[current].popups.push(url);
        }
    }

    pub fn time_skipped(&mut self, span: Duration) {
        if let Some(current) = self.current() {
            self.documents[current].skips.push((now(), span.as_millis() as u64));
        }
    }

    pub fn consent_given(&mut self, choice: Choice) {
        if let Some(current) = self.current() {
            self.documents[current].consent = Some((now(), choice));
        }
    }

    /// Each frame that has a window, with that window's realm. The top frame comes first.
    pub fn windows(&self) -> Vec<(FrameId, RealmKey)> {
        let Some(document) = self.documents.last() else { return Vec::new() };
        let window = |key: RealmKey| match &document.realms[self.realms[&key].id.0].global {
            Global::Window { frame, .. } => Some((frame.clone(), key)),
            Global::Worker(_) => None,
        };
        let mut windows: Vec<_> = self.live_realms().into_iter().filter_map(window).collect();
        windows.sort_by_key(|(frame, _)| *frame != document.frame);
        windows
    }

    pub fn navigation_refused(&mut self, url: String) {
        if let Some(current) = self.current() {
            self.documents[current].refused_navigation = Some(url);
        }
    }

    /// The first live realm of each hub, and each realm whose hub is not yet known.
    pub fn one_realm_of_each_hub(&self) -> Vec<RealmKey> {
        let (mut hubs, mut realms) = (HashSet::new(), self.live_realms());
        realms.retain(|key| {
            let Filed { document, id } = self.realms[key];
            self.documents[document].realms[id.0].recorder.is_none_or(|(hub, _)| hubs.insert(hub))
        });
        realms
    }

    /// The current document's realms that still exist.
    pub fn live_realms(&self) -> Vec<RealmKey> {
        let is_current = |key: &&RealmKey| self.realms[*key].document + 1 == self.documents.len();
        self.live_realms.iter().filter(is_current).cloned().collect()
    }

    pub fn lost_any(&self, realms: &[RealmKey]) -> bool {
        realms.iter().any(|key| !self.live_realms.contains(key))
    }

    pub fn top_realm(&self) -> Option<RealmKey> {
        let document = self.documents.last()?;
        let is_top = |key: &RealmKey| matches!(&document.realms[self.realms[key].id.0].global, Global::Window { frame, .. } if *frame == document.frame);
        self.live_realms().into_iter().find(is_top)
    }

    pub fn worker_realm(&self, session: &SessionId) -> Option<RealmId> {
        let Filed { document, id } = self.realms[self.live_realms.iter().find(|key| key.0 == *session)?];
        self.documents[document].worker(id).map(|_| id)
    }

    /// One live window of each hub.
    pub fn window_hubs(&self) -> HashMap<HubId, RealmKey> {
        let hub_of = |key: RealmKey| {
            let realm = &self.documents.last()?.realms[self.realms[&key].id.0];
            matches!(realm.global, Global::Window { .. }).then_some((realm.recorder?.0, key))
        };
        self.live_realms().into_iter().rev().filter_map(hub_of).collect()
    }

    pub fn realm_created(&mut self, session: &SessionId, kind: &SessionKind, event: ContextCreated) {
        let global = match (kind, event.context.aux_data) {
            (SessionKind::Worker(worker), _) => Global::Worker(worker.clone()),
            (_, Some(data)) if data.is_default => self.window_in(data.frame_id.unwrap_or_default()),
            _ => return,
        };
        self.add_realm((session.clone(), event.context.id), global);
    }

    fn window_in(&mut self, frame: FrameId) -> Global {
        Global::Window { navigations: self.frame(&frame).map_or(0, |log| log.navigations.len()), frame }
    }

    fn add_realm(&mut self, key: RealmKey, global: Global) {
        let Some(document) = self.current() else { return };
        let realms = &mut self.documents[document].realms;
        self.realms.insert(key.clone(), Filed { document, id: RealmId(realms.len()) });
        self.live_realms.retain(|other| *other != key);
        self.live_realms.push(key);
        realms.push(Realm { global, recorder: None });
    }

    pub fn recorder_started(&mut self, session: &SessionId, context: i64, hub: HubId, root: NodeRef) {
        let is_current = |realm: &Filed<RealmId>| Some(realm.document) == self.current();
        if let Some(Filed { document, id }) = self.realm(session, context).filter(is_current) {
            let realm = &mut self.documents[document].realms[id.0];
            // The document of a `javascript:` URL takes over a window with no word from the browser.
            if realm.recorder.is_some() {
                let global = realm.global.clone();
                // Its parser may have compiled scripts already. They follow the URL's own code, which has no URL.
                let log = &mut self.documents[document];
                let own = log.scripts.iter_mut().rev().filter(|script| script.realm == id);
                own.take_while(|script| !script.url.is_empty())
                    .for_each(|script| script.realm = RealmId(log.realms.len()));
                self.add_realm((session.clone(), context), global);
                return self.recorder_started(session, context, hub, root);
            }
            realm.recorder = Some((hub, root));
            let sessions = self.hub_sessions.entry(hub).or_default();
            sessions.extend((!sessions.contains(session)).then(|| session.clone()));
        }
    }

    pub fn realm_destroyed(&mut self, session: &SessionId, event: ContextDestroyed) {
        self.live_realms.retain(|key| key.0 != *session || key.1 != event.execution_context_id);
    }

    pub fn session_cleared(&mut self, session: &SessionId) {
        self.live_realms.retain(|key| key.0 != *session);
        // Its next document can be in another process, where the same numbers mean other scripts.
        self.scripts.retain(|key, _| key.0 != *session);
        self.hub_sessions.values_mut().for_each(|sessions| sessions.retain(|other| other != session));
    }

    fn script_by_id(&self, session: &SessionId, id: &str) -> Option<Filed<ScriptIndex>> {
        let neighbours = self.hub_sessions.values().filter(|sessions| sessions.len() > 1 && sessions.contains(session));
        let mut sessions = std::iter::once(session).chain(neighbours.flatten());
        sessions.find_map(|session| self.scripts.get(&(session.clone(), id.to_owned())).copied())
    }

    fn realm(&self, session: &SessionId, context: i64) -> Option<Filed<RealmId>> {
        self.realms.get(&(session.clone(), context)).copied().filter(|_| self.open)
    }

    /// Whether a document's log can take this much more.
    fn has_room(&mut self, document: usize, bytes: usize) -> bool {
        self.bytes += bytes;
        let log = &mut self.documents[document];
        let has_room =
            self.bytes <= MAX_LOG_BYTES && self.event_fields <= MAX_EVENT_FIELDS && log.scripts.len() < MAX_SCRIPTS;
        if !has_room {
            log.ended_early.get_or_insert_with(|| {
                "the page passed its budget of about a million changes, 128 MB of events and sources, or 100,000 scripts".into()
            });
        }
        has_room
    }

    pub fn batch(&mut self, session: &SessionId, context: i64, json: String) {
        let Some(Filed { document, .. }) = self.realm(session, context) else { return };
        self.event_fields += count_fields(&json);
        if self.has_room(document, json.len()) {
            self.documents[document].batches.push(json);
        }
    }

    /// The page's own frames of a stack.
    pub fn stack(&self, session: &SessionId, stack: &Stack, document: usize) -> Vec<StackFrame> {
        let frames = stack.call_frames.iter().filter_map(|frame| {
            let filed = self.script_by_id(session, &frame.script_id)?;
            let place = (frame.line_number.max(0) as u32, frame.column_number.max(0) as u32);
            (filed.document == document).then_some(StackFrame { script: filed.id, place })
        });
        frames.collect()
    }

    pub fn console(&mut self, session: &SessionId, event: ConsoleCalled, recorder: &Recorder) {
        let Some(Filed { document, id: realm }) = self.realm(session, event.execution_context_id) else { return };
        let stack = self.stack(session, &event.stack_trace, document);
        let words = event.args.into_iter().map(|arg| match arg.value {
            Some(serde_json::Value::String(text)) => text,
            Some(other) => other.to_string(),
            None => arg.description.unwrap_or(arg.r#type),
        });
        let message = words.collect::<Vec<_>>().join(" ");
        let log = &mut self.documents[document];
        if let Some((hub, site)) = recorder.traced_site(&message) {
            return log.traces.push(Trace { hub, site, stack });
        }
        let Some(&caller) = stack.first() else { return };
        self.console_messages += 1;
        if self.console_messages > MAX_CONSOLE_MESSAGES {
            log.console_messages_dropped += 1;
        } else {
            let message = message[..message.floor_char_boundary(MAX_CONSOLE_CHARS)].into();
            log.console.push(ConsoleMessage { at: event.timestamp, realm, level: event.r#type, message, caller });
        }
    }

    /// Says whether the script's source has yet to be asked for.
    pub fn script(&mut self, session: &SessionId, event: ScriptParsed, source: Option<Text>) -> bool {
        let Some(Filed { document, id: realm }) = self.realm(session, event.execution_context_id) else { return false };
        if !self.has_room(document, 0) {
            return false;
        }
        let compiled_under = match self.stack(session, &event.stack_trace, document).first() {
            Some(frame) => CompiledUnder::Script(frame.script),
            None if event.stack_trace.call_frames.is_empty() => CompiledUnder::Nothing,
            None => CompiledUnder::Hook,
        };
        let must_ask = source.is_none() && !self.sources.contains_key(&event.hash);
        self.sources.entry(event.hash.clone()).or_insert(source);

        let log = &mut self.documents[document];
        let id = ScriptIndex(log.scripts.len());
        let place = |line: i64, column: i64| (line.max(0) as u32, column.max(0) as u32);
        self.scripts.insert((session.clone(), event.script_id), Filed { document, id });
        log.scripts.push(Script {
            realm,
            seen_at: now(),
            hash: event.hash,
            url: event.embedder_name,
            start: place(event.start_line, event.start_column),
            end: place(event.end_line, event.end_column),
            is_module: event.is_module,
            compiled_under,
            source: None,
            source_map: (!event.source_map_url.is_empty()).then(|| event.source_map_url.into()),
        });
        must_ask
    }

    pub fn source_arrived(&mut self, hash: String, source: Text) {
        self.bytes += source.len();
        self.sources.insert(hash, Some(source));
    }

    /// The source of each script that has a URL to itself.
    pub fn sources_by_url(&self) -> HashMap<String, Text> {
        let mut hashes = HashMap::new();
        for script in self.documents.iter().flat_map(|document| &document.scripts) {
            hashes.entry(&script.url).and_modify(|hash| *hash = None).or_insert(Some(&script.hash));
        }
        hashes.into_iter().filter_map(|(url, hash)| Some((url.clone(), self.sources.get(hash?)?.clone()?))).collect()
    }

    pub fn function_defined(&mut self, session: &SessionId, script_id: String, hub: HubId, function: FunctionRef) {
        if let Some(Filed { document, id: script }) = self.script_by_id(session, &script_id) {
            self.documents[document].definitions.push(Definition { hub, function, script });
        }
    }

    pub fn frame(&mut self, frame: &str) -> Option<&mut FrameLog> {
        self.documents[*self.frames.get(frame)?].frames.get_mut(frame)
    }

    /// Says whether the frame is new. One that moves to another process is announced again.
    pub fn frame_attached(&mut self, frame: &str, parent: FrameId) -> bool {
        let Some(document) = self.current().filter(|_| !self.frames.contains_key(frame)) else { return false };
        self.frames.insert(frame.into(), document);
        self.documents[document]
            .frames
            .insert(frame.into(), FrameLog { parent, attached_at: now(), ..FrameLog::default() });
        true
    }

    pub fn navigation_requested(&mut self, event: &FrameEvent) {
        if let Some(log) = self.frame(&event.frame_id).filter(|log| log.reasons.len() < MAX_NAVIGATION_REASONS) {
            log.reasons.push((without_fragment(&event.url).into(), event.reason.clone()));
        }
    }

    /// A document that takes over the window of the frame's initial one is a new realm all the same.
    pub fn frame_navigated(&mut self, session: &SessionId, frame: Frame, url: String) -> Option<()> {
        let document = self.current()?;
        self.frame(&frame.id)?.navigations.push(Navigation { loader: frame.loader_id, url, at: now() });
        let is_kept = |key: &RealmKey| {
            let global = &self.documents[document].realms[self.realms[key].id.0].global;
            key.0 == *session && matches!(global, Global::Window { frame: own, .. } if *own == frame.id)
        };
        let (kept, global) = (self.live_realms().into_iter().find(is_kept)?, self.window_in(frame.id));
        self.add_realm(kept, global);
        Some(())
    }

    pub fn into_documents(mut self) -> Vec<DocumentLog> {
        self.close();
        for script in self.documents.iter_mut().flat_map(|document| &mut document.scripts) {
            script.source = self.sources.get(&script.hash).cloned().flatten();
        }
        self.documents
    }
}
