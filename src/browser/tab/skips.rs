//! How much of a tab's time has been skipped, which each realm that starts later has to be told before its code runs.

use std::collections::HashMap;
use std::time::Duration;

use crate::browser::cdp::commands;
use crate::browser::cdp::{Link, Purpose, SessionId};
use crate::recorder::Recorder;

#[derive(Default)]
pub struct Skips {
    total: Duration,
    /// What each session now tells its new documents.
    told: HashMap<SessionId, Duration>,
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
            let script = commands::add_start_script(&recorder.clock_setter(self.total), None);
            link.send(session, script, Purpose::StartScript);
        }
    }

    /// The browser holds back our commands while the top frame navigates, so its new document has had no later word.
    pub fn top_document_began(&mut self, page: &SessionId) {
        self.total = self.told.get(page).copied().unwrap_or_default();
    }
}
