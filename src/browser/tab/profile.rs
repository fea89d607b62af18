//! Sets up a page, frame or worker before any of its code runs: who the browser says it is, how large its window is,
//! and what it reports. The reply to each of these commands is checked.

use chromiumoxide::cdp::browser_protocol::emulation::{
    SetDeviceMetricsOverrideParams, SetFocusEmulationEnabledParams, SetLocaleOverrideParams,
    SetTouchEmulationEnabledParams,
};
use chromiumoxide::cdp::browser_protocol::{event_breakpoints, fetch, inspector, network, page, security};
use chromiumoxide::cdp::js_protocol::{debugger, runtime};
use chromiumoxide::types::{Command, Method, MethodId};
use serde::Serialize;
use serde_json::Value;

use super::skips::Skips;
use super::{TabSettings, Viewport};
use crate::browser::cdp::{Link, Purpose, SessionId, auto_attach};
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
    fn set(&mut self, command: impl Command) {
        let purpose = Purpose::SetUp(command.identifier());
        self.link.send(self.session, command, purpose);
    }

    pub fn apply(&mut self, kind: &SessionKind, interception: fetch::EnableParams) {
        let (settings, is_worker) = (self.settings, matches!(kind, SessionKind::Worker(_)));
        let (recorder, graph) = (settings.recorder(), settings.recording.graph);
        // A dedicated worker has neither domain, and its page's session stands in.
        self.link.tell(self.session, inspector::EnableParams::default());
        if is_worker {
            self.link.tell(self.session, interception)
        } else {
            self.set(interception)
        }
        self.set(network_capture(settings.wants_bodies(), kind));
        self.set(self.browser.identity.command(self.browser.product()));
        self.set(runtime::EnableParams::default());
        self.set(runtime::SetMaxCallStackSizeToCaptureParams::new(if graph { STACK_DEPTH } else { 0 }));
        self.set(runtime::AddBindingParams::new(recorder.binding()));
        // Sessions in one process share this, and all but the first are refused.
        if let Some(locale) = &self.browser.identity.locale {
            self.link.tell(self.session, SetLocaleOverrideParams { locale: Some(locale.clone()) });
        }
        if graph || settings.source_maps || settings.recording.asks_about_sockets || is_worker {
            self.set(debugger::EnableParams { max_scripts_cache_size: Some(f64::from(16 << 20)) });
            match is_worker {
                true => self.set(event_breakpoints::SetInstrumentationBreakpointParams::new(FIRST_STATEMENT)),
                false => self.limit_pauses(),
            }
        }
        if !is_worker {
            self.set(page::EnableParams::default());
            let script = page::AddScriptToEvaluateOnNewDocumentParams::new(&recorder.source);
            self.link.send(self.session, script, Purpose::StartScript);
            self.skips.tell_new_documents(self.link, self.session, recorder);
        }
        if !is_worker && self.browser.identity.device != Device::Desktop {
            self.set(SetTouchEmulationEnabledParams { enabled: true, max_touch_points: Some(5) });
        }
        if *kind == SessionKind::Page {
            self.apply_to_window();
        }
        self.set(auto_attach(["iframe", "worker"].into_iter().chain(WORKLETS)));
        self.set(runtime::RunIfWaitingForDebuggerParams::default());
    }

    /// Only the recorder may pause, to ask about a WebSocket. The patterns match every script that has a URL.
    fn limit_pauses(&mut self) {
        if self.settings.recording.asks_about_sockets {
            return self.set(debugger::SetBlackboxPatternsParams::new(vec![".".into()]));
        }
        self.set(debugger::SetSkipAllPausesParams::new(true));
        self.set(debugger::SetBreakpointsActiveParams::new(false));
    }

    /// A worker that waits for us has only part of its global object, so the recorder goes in at its first statement.
    pub fn resume(&mut self, kind: &SessionKind, is_starting: bool) {
        if is_starting && matches!(kind, SessionKind::Worker(_)) {
            self.set(event_breakpoints::RemoveInstrumentationBreakpointParams::new(FIRST_STATEMENT));
            self.set(runtime::EvaluateParams::new(&self.settings.recorder().source));
            if !self.skips.total().is_zero() {
                self.set(runtime::EvaluateParams::new(self.settings.recorder().clock_setter(self.skips.total())));
            }
            self.limit_pauses();
        }
        self.link.tell(self.session, debugger::ResumeParams::default());
    }

    fn apply_to_window(&mut self) {
        self.set(page::SetPrerenderingAllowedParams::new(false));
        self.set(SetFocusEmulationEnabledParams::new(true));
        if self.settings.insecure {
            self.set(security::SetIgnoreCertificateErrorsParams::new(true));
        }
        // Pages lay out in the full viewport while only a corner of it is painted.
        let Viewport { width, height } = self.settings.viewport;
        let paints_all = self.settings.paints_whole_viewport();
        let device = self.browser.identity.device;
        self.set(SetDeviceMetricsOverrideParams {
            screen_width: Some(width.into()),
            screen_height: Some(height.into()),
            dont_set_visible_size: Some(!paints_all),
            ..SetDeviceMetricsOverrideParams::new(width, height, device.pixel_ratio(), device != Device::Desktop)
        });
        // A browser that has dropped this command only paints more.
        if !paints_all {
            self.link.tell(self.session, SetVisibleSize { width: 16, height: 16 });
        }
    }
}

/// Durable messages keep a body's own bytes, where the renderer keeps only decoded text.
fn network_capture(wants_bodies: bool, kind: &SessionKind) -> network::EnableParams {
    let largest = if wants_bodies { MAX_BODY_BYTES as i64 } else { 0 };
    network::EnableParams {
        max_total_buffer_size: Some(2 * largest),
        max_resource_buffer_size: Some(largest),
        enable_durable_messages: (wants_bodies && *kind == SessionKind::Page).then_some(true),
        ..Default::default()
    }
}

/// Deprecated, and so missing from the generated types. It is the one way to paint less while
/// `outerWidth` and `outerHeight` stay true.
#[derive(Serialize)]
struct SetVisibleSize {
    width: u16,
    height: u16,
}

impl Method for SetVisibleSize {
    fn identifier(&self) -> MethodId {
        "Emulation.setVisibleSize".into()
    }
}

impl Command for SetVisibleSize {
    type Response = Value;
}
