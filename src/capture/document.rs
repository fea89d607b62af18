//! All that happened while one top-level document was shown, frames and workers included.
//!
//! The browser reports these things over several channels that race each other. So the log keeps no order among its
//! lists: each item carries the ids and times that place it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Choice, Exchange, FrameId, FunctionRef, HubId, Millis, NodeRef, Place, RealmId, ResourceKind, ScriptIndex, SiteRef,
    StackFrame, Text,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DocumentLog {
    pub url: String,
    /// The top frame.
    pub frame: FrameId,
    pub started_at: Millis,
    pub ended_at: Millis,
    /// The recorder's events, still as JSON. The batches of one hub are in order, and where one ends means nothing.
    pub batches: Vec<String>,
    pub traces: Vec<Trace>,
    pub definitions: Vec<Definition>,
    pub console: Vec<ConsoleMessage>,
    /// Every frame but the top one.
    pub frames: BTreeMap<FrameId, FrameLog>,
    pub realms: Vec<Realm>,
    pub scripts: Vec<Script>,
    pub exchanges: Vec<Exchange>,
    /// The DOM at the moment the log ends.
    pub html: Option<String>,
    pub console_messages_dropped: u64,
    /// Messages from the browser that could not be read.
    pub messages_lost: u64,
    /// The URLs of the windows that the page tried to open.
    pub popups: Vec<String>,
    /// Whether its responses came from archives.
    pub is_replayed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocks_third_party_cookies: bool,
    /// Why the log stops short, if it does.
    pub ended_early: Option<String>,
    /// When the page's clock was put forward, and by how many milliseconds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skips: Vec<(Millis, u64)>,
    /// When the consent banner was answered, in this document or an earlier one, and how.
    pub consent: Option<(Millis, Choice)>,
    /// Where the page was kept from going, late in its time.
    pub refused_navigation: Option<String>,
}

impl DocumentLog {
    /// The request that brought this document.
    pub fn navigation(&self) -> Option<&Exchange> {
        let is_own =
            |first: &&Exchange| first.kind == ResourceKind::Document && first.frame.as_ref() == Some(&self.frame);
        self.exchanges.first().filter(is_own)
    }

    /// Why a page sent a frame to this request's URL, if the browser gave one reason for that.
    pub fn reason_for(&self, exchange: &Exchange) -> Option<&str> {
        let frame = self.frames.get(exchange.frame.as_ref().filter(|_| exchange.kind == ResourceKind::Document)?)?;
        let mut reasons = frame.reasons.iter().filter(|(url, _)| url == exchange.url()).map(|(_, reason)| &**reason);
        reasons.next().filter(|first| reasons.all(|other| other == *first))
    }

    pub fn script(&self, index: ScriptIndex) -> &Script {
        &self.scripts[index.0]
    }

    pub fn indexed_scripts(&self) -> impl Iterator<Item = (ScriptIndex, &Script)> + Clone {
        (0..).map(ScriptIndex).zip(&self.scripts)
    }

    pub fn worker(&self, realm: RealmId) -> Option<&Worker> {
        match &self.realms[realm.0].global {
            Global::Worker(worker) => Some(worker),
            Global::Window { .. } => None,
        }
    }
}

/// Where scripts run: a worker, or a window for as long as it shows one document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Realm {
    pub global: Global,
    /// The recorder's hub here, and its id for the document. None where it does not run, as in an error page.
    pub recorder: Option<(HubId, NodeRef)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Global {
    /// `navigations` counts those that the frame has committed, and is 0 for its initial, blank document.
    Window {
        frame: FrameId,
        navigations: usize,
    },
    Worker(Worker),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub url: String,
    /// `dedicated`, `shared` or `service`.
    pub kind: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FrameLog {
    pub parent: FrameId,
    /// When the browser's report arrived, which is a little after the fact.
    pub attached_at: Millis,
    /// The browser cannot name the element once the frame has been removed.
    pub owner: Option<(HubId, NodeRef)>,
    pub navigations: Vec<Navigation>,
    /// Each URL that a page sent the frame to, with CDP's reason, such as `formSubmissionPost`.
    pub reasons: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Navigation {
    /// CDP's name for the document that it brought.
    pub loader: String,
    pub url: String,
    /// When the browser's report arrived.
    pub at: Millis,
}

/// The stack of a site, where the recorder asked the browser for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub hub: HubId,
    pub site: SiteRef,
    pub stack: Vec<StackFrame>,
}

/// The script that defines a listener's callback, as the browser says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    pub hub: HubId,
    pub function: FunctionRef,
    pub script: ScriptIndex,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConsoleMessage {
    pub at: Millis,
    pub realm: RealmId,
    pub level: String,
    pub message: String,
    pub caller: StackFrame,
}

/// A script as V8 compiled it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script {
    pub realm: RealmId,
    /// When the browser's report arrived.
    pub seen_at: Millis,
    /// SHA-256 of the source, in hex.
    pub hash: String,
    /// Where the browser says it came from. No `sourceURL` comment can change this.
    pub url: String,
    /// Of its first and last characters.
    pub start: Place,
    pub end: Place,
    pub is_module: bool,
    pub compiled_under: CompiledUnder,
    /// Missing if the page was gone before the browser gave it up.
    pub source: Option<Text>,
    pub source_map: Option<Arc<str>>,
}

/// What was on top of the stack when a script was compiled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum CompiledUnder {
    Nothing,
    /// One of the recorder's hooks, as when a script element is inserted.
    Hook,
    Script(ScriptIndex),
}
