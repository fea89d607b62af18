//! How much of a tab's time has been skipped, which each realm that starts later has to be told before its code runs.

use std::collections::HashMap;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, RemoveScriptToEvaluateOnNewDocumentParams, ScriptIdentifier,
};

use crate::browser::cdp::{Link, Purpose, SessionId};
use crate::recorder::Recorder;

#[derive(Default)]
pub struct Skips {
    total: Duration,
    /// What each session now tells its new documents.
    told: HashMap<SessionId, Duration>,
    /// The scripts that tell them, which the tab's next page must not meet.
    scripts: Vec<(SessionId, ScriptIdentifier)>,
}

impl Skips {
    pub fn total(&self) -> Duration {
        self.total
    }

    pub fn add(&mut self, span: Duration) {
        self.total += span;
    }

    /// For a session in which a document is on its way. The script that was added last has the last word.
    pub fn tell_new_documents(&mut self, link: &mut Link, session: &SessionId, recorder: &Recorder) {
        if !self.total.is_zero() && self.told.insert(session.clone(), self.total) != Some(self.total) {
            let script = AddScriptToEvaluateOnNewDocumentParams::new(recorder.clock_setter(self.total));
            link.send(session, script, Purpose::ClockScript);
        }
    }

    /// The browser holds back our commands while the top frame navigates, so its new document has had no later word.
    pub fn top_document_began(&mut self, page: &SessionId) {
        self.total = self.told.get(page).copied().unwrap_or_default();
    }

    pub fn script_added(&mut self, session: SessionId, script: ScriptIdentifier) {
        self.scripts.push((session, script));
    }

    pub fn reset(&mut self, link: &Link) {
        for (session, script) in std::mem::take(self).scripts {
            link.tell(&session, RemoveScriptToEvaluateOnNewDocumentParams::new(script));
        }
    }
}
