//! Sets up a page, frame or worker before any of its code runs: who the browser says it is, how large its window is,
//! and what it reports. The reply to each of these commands is checked.

use super::skips::Skips;
use super::{TabSettings, Viewport};
use crate::browser::cdp::commands::{self, Command};
use crate::browser::cdp::{Link, Purpose, SessionId};
use crate::browser::collect::SessionKind;
use crate::browser::process::{Browser, Device};
use crate::capture::MAX_BODY_BYTES;

/// Deep enough to get past the recorder's own frames to the script behind a request. Every `Error`
/// that a page makes pays for this depth.
const STACK_DEPTH: i64 = 8;
/// These are not recorded. But they start paused like all else under a page, so they have to be attached and resumed.
const WORKLETS: [&str; 3] = ["worklet", "auction_worklet", "shared_storage_worklet"];
const FIRST_STATEMENT: &str = "scriptFirstStatement";

pub struct Profile<'a> {
    pub browser: &'a Browser,
    pub settings: &'a TabSettings,
    pub link: &'a mut Link,
    pub session: &'a SessionId,
    pub skips: &'a mut Skips,
}

impl Profile<'_> {
    fn set(&mut self, command: Command) {
        let purpose = Purpose::SetUp(command.method);
        self.link.send(self.session, command, purpose);
    }

    pub fn apply(&mut self, kind: &SessionKind, interception: Command) {
        let (settings, is_worker) = (self.settings, matches!(kind, SessionKind::Worker(_)));
        let (recorder, graph) = (settings.recorder(), settings.recording.graph);
        // A dedicated worker has neither domain, and its page's session stands in.
        self.link.tell(self.session, commands::enable_inspector());
        if is_worker {
            self.link.tell(self.session, interception)
        } else {
            self.set(interception)
        }
        let (largest_body, is_page) =
            (if settings.wants_bodies() { MAX_BODY_BYTES } else { 0 }, *kind == SessionKind::Page);
        self.set(commands::enable_network(largest_body, settings.wants_bodies() && is_page));
        self.set(self.browser.identity.command(self.browser.product()));
        self.set(commands::enable_runtime());
        self.set(commands::set_stack_depth(if graph { STACK_DEPTH } else { 0 }));
        self.set(commands::add_binding(&recorder.binding()));
        // Sessions in one process share this, and all but the first are refused.
        if let Some(locale) = &self.browser.identity.locale {
            self.link.tell(self.session, commands::set_locale(locale));
        }
        if graph || settings.source_maps || settings.recording.asks_about_sockets || is_worker {
            self.set(commands::enable_debugger(16 << 20));
            match is_worker {
                true => self.set(commands::pause_at(FIRST_STATEMENT)),
                false => self.limit_pauses(),
            }
        }
        if !is_worker {
            self.set(commands::enable_page());
            let script = commands::add_start_script(&recorder.source, None);
            self.link.send(self.session, script, Purpose::StartScript);
            self.skips.tell_new_documents(self.link, self.session, recorder);
        }
        if !is_worker && self.browser.identity.device != Device::Desktop {
            self.set(commands::emulate_touch());
        }
        if is_page {
            self.apply_to_window();
        }
        self.set(commands::auto_attach(&[&["iframe", "worker"][..], &WORKLETS].concat()));
        self.set(commands::run_if_waiting());
    }

    /// Only the recorder may pause, to ask about a WebSocket.
    fn limit_pauses(&mut self) {
        if self.settings.recording.asks_about_sockets {
            return self.set(commands::ignore_scripts_with_urls());
        }
        self.set(commands::skip_all_pauses());
        self.set(commands::deactivate_breakpoints());
    }

    /// A worker that waits for us has only part of its global object, so the recorder goes in at its first statement.
    pub fn resume(&mut self, kind: &SessionKind, is_starting: bool) {
        if is_starting && matches!(kind, SessionKind::Worker(_)) {
            self.set(commands::stop_pausing_at(FIRST_STATEMENT));
            self.set(commands::evaluate(&self.settings.recorder().source));
            if !self.skips.total().is_zero() {
                self.set(commands::evaluate(&self.settings.recorder().clock_setter(self.skips.total())));
            }
            self.limit_pauses();
        }
        self.link.tell(self.session, commands::resume());
    }

    fn apply_to_window(&mut self) {
        self.set(commands::forbid_prerendering());
        self.set(commands::emulate_focus());
        if self.settings.insecure {
            self.set(commands::ignore_certificate_errors());
        }
        // Pages lay out in the full viewport while only a corner of it is painted.
        let Viewport { width, height } = self.settings.viewport;
        let paints_all = self.settings.paints_whole_viewport();
        let device = self.browser.identity.device;
        self.set(commands::set_device(width, height, device.pixel_ratio(), device != Device::Desktop, paints_all));
        // A browser that has dropped this command only paints more.
        if !paints_all {
            self.link.tell(self.session, commands::set_visible_size(16, 16));
        }
    }
}
