//! Files a visit's scripts, frames and recorder batches under the top-level document they belong to.

use std::collections::HashMap;

use super::connection::SessionId;
use super::protocol::{BindingCalled, ConsoleCalled, ContextCreated, ContextDestroyed, ScriptParsed, Stack};
use super::session::SessionKind;
use crate::capture::{
    CompiledUnder, DocumentLog, Entry, HubId, NodeRef, Realm, RealmId, Script, ScriptIndex, StackFrame, Text, now,
};

/// Past either of these a document's log takes no more, and its graph is marked partial.
const MAX_LOG_BYTES: usize = 768 << 20;
const MAX_SCRIPTS: usize = 100_000;
const MAX_CONSOLE_MESSAGES: usize = 10_000;
const MAX_POPUPS: usize = 100;
const MAX_CONSOLE_CHARS: usize = 4096;

/// A session and one of its execution contexts.
pub type RealmKey = (SessionId, i64);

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
    /// By hash. None while the source is on its way.
    sources: HashMap<String, Option<Text>>,
    frames: HashMap<String, usize>,
    bytes: usize,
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
        self.documents.push(DocumentLog { url, frame: frame.into(), started_at: now(), ..DocumentLog::default() });
        self.loaders.push(loader.into());
    }

    /// The index of the document now shown, while the log is open.
    pub fn current(&self) -> Option<usize> {
        self.documents.len().checked_sub(1).filter(|_| self.open)
    }

    pub fn push(&mut self, entry: Entry) {
        if let Some(current) = self.current() {
            self.documents[current].entries.push(entry);
        }
    }

    pub fn popup_blocked(&mut self, url: String) {
        if let Some(current) = self.current().filter(|&current| self.documents[current].popups.len() < MAX_POPUPS) {
            self.documents[current].popups.push(url);
        }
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
        let is_top = |key: &RealmKey| matches!(&document.realms[self.realms[key].id.0], Realm::Window { frame } if *frame == document.frame);
        self.live_realms().into_iter().find(is_top)
    }

    pub fn worker_realm(&self, session: &SessionId) -> Option<RealmId> {
        self.live_realms.iter().find(|key| key.0 == *session).map(|key| self.realms[key].id)
    }

    pub fn realm_created(&mut self, session: &SessionId, kind: &SessionKind, event: ContextCreated) {
        let Some(document) = self.current() else { return };
        let realm = match (kind, event.context.aux_data) {
            (SessionKind::Worker { url, kind }, _) => Realm::Worker { url: url.clone(), kind: kind.clone() },
            (_, Some(data)) if data.is_default => Realm::Window { frame: data.frame_id.unwrap_or_default() },
            _ => return,
        };
        let realms = &mut self.documents[document].realms;
        let key = (session.clone(), event.context.id);
        self.realms.insert(key.clone(), Filed { document, id: RealmId(realms.len()) });
        self.live_realms.retain(|other| *other != key);
        self.live_realms.push(key);
        realms.push(realm);
    }

    pub fn realm_destroyed(&mut self, session: &SessionId, event: ContextDestroyed) {
        self.live_realms.retain(|key| key.0 != *session || key.1 != event.execution_context_id);
    }

    pub fn session_cleared(&mut self, session: &SessionId) {
        self.live_realms.retain(|key| key.0 != *session);
    }

    fn realm(&self, session: &SessionId, context: i64) -> Option<Filed<RealmId>> {
        self.realms.get(&(session.clone(), context)).copied().filter(|_| self.open)
    }

    /// Whether a document's log can take this much more.
    fn has_room(&mut self, document: usize, bytes: usize) -> bool {
        self.bytes += bytes;
        let log = &mut self.documents[document];
        let has_room = self.bytes <= MAX_LOG_BYTES && log.scripts.len() < MAX_SCRIPTS;
        if !has_room {
            log.ended_early.get_or_insert_with(|| "the page passed the cap on recorded bytes or scripts".into());
        }
        has_room
    }

    pub fn batch(&mut self, session: &SessionId, event: BindingCalled) {
        let Some(Filed { document, id: realm }) = self.realm(session, event.execution_context_id) else { return };
        if self.has_room(document, event.payload.len()) {
            self.documents[document].entries.push(Entry::Batch { realm, json: event.payload });
        }
    }

    /// The page's own frames of a stack.
    pub fn stack(&self, session: &SessionId, stack: &Stack, document: usize) -> Vec<StackFrame> {
        let frames = stack.call_frames.iter().filter_map(|frame| {
            let filed = self.scripts.get(&(session.clone(), frame.script_id.clone()))?;
            let (line, column) = (frame.line_number.max(0) as u32, frame.column_number.max(0) as u32);
            (filed.document == document).then_some(StackFrame { script: filed.id, line, column })
        });
        frames.collect()
    }

    pub fn console(&mut self, session: &SessionId, event: ConsoleCalled, secret: &str) {
        let Some(Filed { document, id: realm }) = self.realm(session, event.execution_context_id) else { return };
        let stack = self.stack(session, &event.stack_trace, document);
        let words = event.args.into_iter().map(|arg| match arg.value {
            Some(serde_json::Value::String(text)) => text,
            Some(other) => other.to_string(),
            None => arg.description.unwrap_or(arg.r#type),
        });
        let mut message = words.collect::<Vec<_>>().join(" ");
        let entry = match message.strip_prefix(secret).and_then(|ids| ids.trim().split_once(' ')) {
            Some((hub, site)) => {
                Entry::Trace { hub: hub.parse().unwrap_or_default(), site: site.parse().unwrap_or_default(), stack }
            }
            None => {
                self.console_messages += 1;
                if self.console_messages > MAX_CONSOLE_MESSAGES {
                    self.documents[document].console_messages_dropped += 1;
                    return;
                }
                message.truncate(message.floor_char_boundary(MAX_CONSOLE_CHARS));
                Entry::Console {
                    at: event.timestamp,
                    realm,
                    level: event.r#type,
                    message,
                    caller: stack.first().copied(),
                }
            }
        };
        self.documents[document].entries.push(entry);
    }

    /// Says whether the script's source has yet to be asked for.
    pub fn script(&mut self, session: &SessionId, event: ScriptParsed, source: Option<Text>) -> bool {
        let Some(Filed { document, id: realm }) = self.realm(session, event.execution_context_id) else { return false };
        if !self.has_room(document, 0) {
            return false;
        }
        let compiled_under = match self.stack(session, &event.stack_trace, document).first() {
            Some(frame) => CompiledUnder::Script(*frame),
            None if event.stack_trace.call_frames.is_empty() => CompiledUnder::Nothing,
            None => CompiledUnder::Hook,
        };
        let must_ask = source.is_none() && !self.sources.contains_key(&event.hash);
        self.sources.entry(event.hash.clone()).or_insert(source);

        let log = &mut self.documents[document];
        let id = ScriptIndex(log.scripts.len());
        let place = |line: i64, column: i64| (line.max(0) as u32, column.max(0) as u32);
        self.scripts.insert((session.clone(), event.script_id), Filed { document, id });
        log.entries.push(Entry::Compiled(id));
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

    /// Says whether the frame is new. One that moves to another process is announced again.
    pub fn frame_attached(&mut self, frame: &str, parent: String) -> bool {
        let Some(document) = self.current().filter(|_| !self.frames.contains_key(frame)) else { return false };
        self.frames.insert(frame.into(), document);
        self.push(Entry::FrameAttached { frame: frame.into(), parent });
        true
    }

    pub fn frame_owner(&mut self, frame: String, hub: HubId, element: NodeRef) {
        if let Some(&document) = self.frames.get(&frame) {
            self.documents[document].entries.push(Entry::FrameOwner { frame, hub, element });
        }
    }

    pub fn into_documents(mut self) -> Vec<DocumentLog> {
        self.close();
        for script in self.documents.iter_mut().flat_map(|document| &mut document.scripts) {
            script.source = self.sources.get(&script.hash).cloned().flatten();
        }
        self.documents
    }
}
