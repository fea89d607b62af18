//! Prepares a page, frame or worker for recording, before any of its code runs.

use chromiumoxide::cdp::browser_protocol::emulation::{SetDeviceMetricsOverrideParams, SetFocusEmulationEnabledParams};
use chromiumoxide::cdp::browser_protocol::{event_breakpoints, inspector, network, page, security};
use chromiumoxide::cdp::js_protocol::{debugger, runtime};
use chromiumoxide::types::{Command, Method, MethodId};
use serde::Serialize;
use serde_json::Value;

use super::connection::SessionId;
use super::tab::Tab;
use super::{Viewport, auto_attach};
use crate::capture::MAX_BODY_BYTES;

/// Deep enough to get past the recorder's own frames to the script behind a request. Every `Error`
/// that a page makes pays for this depth.
const STACK_DEPTH: i64 = 8;
/// These are not recorded. But they start paused like all else under a page, so they have to be attached and resumed.
pub const WORKLETS: [&str; 3] = ["worklet", "auction_worklet", "shared_storage_worklet"];
const FIRST_STATEMENT: &str = "scriptFirstStatement";

#[derive(Clone, Debug, PartialEq)]
pub enum SessionKind {
    Page,
    Frame,
    Worker { url: String, kind: String },
}

impl Tab {
    pub(super) fn prepare(&mut self, session: &SessionId, kind: SessionKind) {
        let (connection, settings) = (self.connection().clone(), self.settings().clone());
        let recorder = settings.recorder();
        let to = Some(session);
        let is_worker = matches!(kind, SessionKind::Worker { .. });

        connection.notify(to, inspector::EnableParams::default());
        connection.notify(to, network_capture(settings.graph || settings.spool_folder.is_some(), &kind));
        let browser = &self.context.browser;
        connection.notify(to, browser.identity.command(&browser.product));
        connection.notify(to, self.interception());
        connection.notify(to, runtime::EnableParams::default());
        connection
            .notify(to, runtime::SetMaxCallStackSizeToCaptureParams::new(if settings.graph { STACK_DEPTH } else { 0 }));
        connection.notify(to, runtime::AddBindingParams::new(recorder.binding()));
        if settings.graph || settings.source_maps {
            connection.notify(to, debugger::EnableParams { max_scripts_cache_size: Some(f64::from(16 << 20)) });
            if is_worker {
                connection.notify(to, event_breakpoints::SetInstrumentationBreakpointParams::new(FIRST_STATEMENT));
            } else {
                self.never_pause(session);
            }
        }
        if !is_worker {
            connection.notify(to, page::EnableParams::default());
            connection.notify(to, page::AddScriptToEvaluateOnNewDocumentParams::new(&recorder.source));
        }
        if kind == SessionKind::Page {
            self.prepare_window(session);
        }
        connection.notify(to, auto_attach(["iframe", "worker"].into_iter().chain(WORKLETS)));
        connection.notify(to, runtime::RunIfWaitingForDebuggerParams::default());
        self.sessions.insert(session.clone(), kind);
    }

    fn never_pause(&self, session: &SessionId) {
        self.connection().notify(Some(session), debugger::SetSkipAllPausesParams::new(true));
        self.connection().notify(Some(session), debugger::SetBreakpointsActiveParams::new(false));
    }

    /// A worker that waits for us has only part of its global object, so the recorder goes in at its first statement.
    pub(super) fn on_paused(&self, session: &SessionId) {
        let (connection, to) = (self.connection(), Some(session));
        if matches!(self.sessions.get(session), Some(SessionKind::Worker { .. })) {
            connection.notify(to, event_breakpoints::RemoveInstrumentationBreakpointParams::new(FIRST_STATEMENT));
            connection.notify(to, runtime::EvaluateParams::new(&self.settings().recorder().source));
            self.never_pause(session);
        }
        connection.notify(to, debugger::ResumeParams::default());
    }

    fn prepare_window(&self, session: &SessionId) {
        let (connection, settings, to) = (self.connection(), self.settings(), Some(session));
        connection.notify(to, page::SetPrerenderingAllowedParams::new(false));
        connection.notify(to, SetFocusEmulationEnabledParams::new(true));
        if settings.insecure {
            connection.notify(to, security::SetIgnoreCertificateErrorsParams::new(true));
        }
        // Pages lay out in the full viewport while only a corner of it is painted.
        let paints_all = settings.paints_whole_viewport();
        let Viewport { width, height } = settings.viewport;
        let metrics = SetDeviceMetricsOverrideParams {
            screen_width: Some(width.into()),
            screen_height: Some(height.into()),
            dont_set_visible_size: Some(!paints_all),
            ..SetDeviceMetricsOverrideParams::new(width, height, 1.0, false)
        };
        connection.notify(to, metrics);
        if !paints_all {
            connection.notify(to, SetVisibleSize { width: 16, height: 16 });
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
