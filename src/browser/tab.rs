//! One tab and its frames and workers. A tab handles its messages one at a time, in the order that
//! the browser sent them, and goes on handling them whenever it waits for something.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, GetFrameOwnerParams, ResolveNodeParams};
use chromiumoxide::cdp::browser_protocol::headless_experimental::BeginFrameParams;
use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use chromiumoxide::cdp::browser_protocol::target::{AttachToTargetParams, CloseTargetParams, CreateTargetParams};
use chromiumoxide::cdp::js_protocol::debugger::GetScriptSourceParams;
use chromiumoxide::cdp::js_protocol::runtime::{
    CallFunctionOnParams, EvaluateParams, ExecutionContextId, GetIsolateIdParams,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::Instant;

use super::bodies::{BodyKind, KnownBodies};
use super::connection::{CallId, Connection, Incoming, Mailbox, Reply, SessionId, parse_reply};
use super::drawing::Drawing;
use super::intercept::Interception;
use super::isolation::Residue;
use super::log::{RealmKey, VisitLog};
use super::network::NetworkLog;
use super::progress::Progress;
use super::protocol::{self, parse};
use super::session::SessionKind;
use super::{BrowserLost, COMMAND_LIMIT, Context, TabSettings};
use crate::capture::{Entry, Failure, Spool};
use crate::sha256_hex;
use crate::terminal::printable;

/// Why a command was sent, and so what to do with its reply.
pub(super) enum Purpose {
    /// Someone waits for it in [`Tab::replies`].
    Awaited,
    Navigation,
    Source {
        hash: String,
    },
    Body {
        request: String,
        kind: BodyKind,
    },
    /// The three steps from a frame to the recorder's id for its owner element.
    OwnerNode {
        frame: String,
    },
    OwnerObject {
        frame: String,
    },
    OwnerId {
        frame: String,
    },
}

pub struct Tab {
    pub(super) context: Arc<Context>,
    /// The page's target, whose id is also its main frame's.
    pub(super) frame: String,
    pub(super) page: SessionId,
    pub(super) sessions: HashMap<SessionId, SessionKind>,
    pub(super) mailbox: Mailbox,
    inbox: UnboundedReceiver<Incoming>,
    pub(super) pending: HashMap<CallId, (Option<SessionId>, Purpose)>,
    pub(super) replies: HashMap<CallId, Reply>,
    /// Hashes of the code that we run in pages, which must not appear as theirs.
    own_scripts: HashSet<String>,

    pub(super) log: VisitLog,
    pub(super) network: NetworkLog,
    pub(super) progress: Progress,
    pub(super) drawing: Drawing,
    pub(super) interception: Interception,
    pub(super) known_bodies: KnownBodies,
    pub(super) spool: Option<Spool>,
    pub(super) residue: Residue,
}

impl Tab {
    pub async fn open(context: &Arc<Context>) -> Result<Self, BrowserLost> {
        let (connection, settings) = (&context.browser.connection, &context.settings);
        let drawing = Drawing::new(context.browser.claim_drawing_on_demand());
        let create = CreateTargetParams {
            browser_context_id: Some(context.id.clone()),
            width: Some(settings.viewport.width.into()),
            height: Some(settings.viewport.height.into()),
            new_window: Some(true),
            enable_begin_frame_control: drawing.is_on_demand().then_some(true),
            ..CreateTargetParams::new("about:blank")
        };
        let target = connection.call(create, COMMAND_LIMIT).await?.target_id;
        let attach = AttachToTargetParams { target_id: target.clone(), flatten: Some(true) };
        let page: SessionId = connection.call(attach, COMMAND_LIMIT).await?.session_id.inner().as_str().into();
        let (mailbox, inbox) = mpsc::unbounded_channel();
        connection.route_session(&page, &mailbox);
        let mut tab = Self {
            context: context.clone(),
            frame: target.inner().clone(),
            page: page.clone(),
            sessions: HashMap::new(),
            mailbox,
            inbox,
            pending: HashMap::new(),
            replies: HashMap::new(),
            own_scripts: HashSet::from([settings.recorder().hash.clone()]),
            log: VisitLog::default(),
            network: NetworkLog::default(),
            progress: Progress::default(),
            drawing,
            interception: Interception::default(),
            known_bodies: KnownBodies::default(),
            spool: None,
            residue: Residue::default(),
        };
        tab.prepare(&page, SessionKind::Page);
        // A navigation would overtake the commands that the renderer has yet to read.
        let prepared = tab.call::<Value>(GetIsolateIdParams::default(), Instant::now() + COMMAND_LIMIT).await?;
        prepared.map_err(|_| BrowserLost)?;
        if !context.has_user_cookies.swap(true, std::sync::atomic::Ordering::Relaxed) {
            tab.set_user_cookies().await?;
        }
        Ok(tab)
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(super) fn connection(&self) -> &Connection {
        &self.context.browser.connection
    }

    pub(super) fn settings(&self) -> &Arc<TabSettings> {
        &self.context.settings
    }

    /// Sends a command to a session, or with none to the browser.
    pub(super) fn send(&mut self, session: Option<&SessionId>, command: impl Command, purpose: Purpose) -> CallId {
        let call = self.connection().send(session, command, Some(&self.mailbox));
        self.pending.insert(call, (session.cloned(), purpose));
        call
    }

    pub(super) fn ask_page(&mut self, command: impl Command) -> CallId {
        self.send(Some(&self.page.clone()), command, Purpose::Awaited)
    }

    pub(super) fn tell_page(&self, command: impl Command) {
        self.connection().notify(Some(&self.page), command);
    }

    /// Calls one of the recorder's controls in a realm.
    pub(super) fn control(&mut self, (session, context): &RealmKey, call: &str) -> CallId {
        let expression = self.settings().recorder().control(call);
        self.own_scripts.insert(sha256_hex(&expression));
        let evaluate = EvaluateParams {
            context_id: Some(ExecutionContextId::new(*context)),
            await_promise: Some(true),
            return_by_value: Some(true),
            silent: Some(true),
            ..EvaluateParams::new(expression)
        };
        self.send(Some(session), evaluate, Purpose::Awaited)
    }

    /// The text that a control returned, once it has.
    pub(super) fn control_result(&mut self, call: CallId) -> Result<String, String> {
        let evaluated: protocol::Evaluated = self.take_reply(call)?;
        match (evaluated.exception_details, evaluated.result.value) {
            (None, Some(Value::String(text))) => Ok(text),
            (exception, _) => Err(exception.and_then(|thrown| thrown.exception.description).unwrap_or_default()),
        }
    }

    pub(super) fn take_reply<T: DeserializeOwned>(&mut self, call: CallId) -> Result<T, String> {
        self.pending.remove(&call);
        parse_reply(self.replies.remove(&call).ok_or("no answer")?)
    }

    pub(super) fn answered(&self, calls: &[CallId]) -> bool {
        calls.iter().all(|call| self.replies.contains_key(call))
    }

    /// Whether a body, source or frame owner is still to come from a session that can answer.
    pub(super) fn awaits_transfers(&self) -> bool {
        self.pending.values().any(|(session, purpose)| {
            !matches!(purpose, Purpose::Awaited | Purpose::Navigation)
                && session.as_ref().is_some_and(|id| self.sessions.contains_key(id))
        })
    }

    /// Sends a command to the page and waits for its result.
    pub(super) async fn call<T: DeserializeOwned>(
        &mut self,
        command: impl Command,
        deadline: Instant,
    ) -> Result<Result<T, String>, BrowserLost> {
        let call = self.ask_page(command);
        self.wait(deadline, |tab| tab.answered(&[call])).await?;
        Ok(self.take_reply(call))
    }

    /// Handles messages until `done` holds, the renderer crashes or the deadline passes. Says whether it holds.
    pub(super) async fn wait(&mut self, deadline: Instant, done: impl Fn(&Self) -> bool) -> Result<bool, BrowserLost> {
        while !done(self) {
            // A page can keep the inbox full, and a timeout yields to a message that is ready.
            if self.progress.crashed || Instant::now() >= deadline {
                return Ok(false);
            }
            if self.drawing.next_frame_at().is_some_and(|due| due <= Instant::now()) {
                let call = self.connection().send(Some(&self.page), BeginFrameParams::default(), Some(&self.mailbox));
                self.drawing.began(call);
            }
            let wake_at = self.drawing.next_frame_at().map_or(deadline, |due| due.min(deadline));
            match tokio::time::timeout_at(wake_at, self.inbox.recv()).await {
                Err(_) => {}
                Ok(None | Some(Incoming::Closed)) => return Err(BrowserLost),
                Ok(Some(Incoming::Reply { call, reply })) => self.on_reply(call, reply),
                Ok(Some(Incoming::Event { session, method, params })) if method == "Fetch.requestPaused" => {
                    self.on_request_paused(&session, parse(&params).unwrap_or_default()).await;
                }
                Ok(Some(Incoming::Event { session, method, params })) => _ = self.on_event(&session, &method, &params),
            }
        }
        Ok(true)
    }

    fn on_event(&mut self, session: &SessionId, method: &str, params: &RawValue) -> Option<()> {
        match method {
            "Runtime.bindingCalled" => match parse::<protocol::BindingCalled>(params)? {
                // The recorder's way to ask for a frame.
                empty if empty.payload.is_empty() => self.drawing.ask(),
                batch => self.log.batch(session, batch),
            },
            "Runtime.consoleAPICalled" => {
                self.log.console(session, parse(params)?, &self.context.settings.recorder().secret)
            }
            "Runtime.executionContextCreated" => {
                self.log.realm_created(session, self.sessions.get(session)?, parse(params)?)
            }
            "Runtime.executionContextDestroyed" => self.log.realm_destroyed(session, parse(params)?),
            "Runtime.executionContextsCleared" => self.log.session_cleared(session),
            "Runtime.exceptionThrown" => {
                let thrown = parse::<protocol::ExceptionThrown>(params)?.exception_details;
                let description = thrown.exception.description.unwrap_or(thrown.text);
                tracing::debug!("the page threw {}", printable(description.lines().next()?));
            }
            "Debugger.scriptParsed" => self.on_script(session, parse(params)?),
            "Debugger.paused" => self.on_paused(session),
            "Target.attachedToTarget" => self.on_attached(parse(params)?),
            "Target.detachedFromTarget" => {
                let gone = parse::<protocol::Detached>(params)?.session_id;
                self.progress.crashed |= gone == self.page;
                self.log.session_cleared(&gone);
                self.sessions.remove(&gone);
            }
            "Inspector.targetCrashed" => {
                self.progress.crashed |= *session == self.page;
                self.log.session_cleared(session);
            }
            "Fetch.authRequired" => self.on_auth_required(session, parse(params)?),
            "Emulation.virtualTimeBudgetExpired" => self.progress.virtual_time_spent = true,
            "Page.javascriptDialogOpening" => {
                // As a visitor would who wants only to get on: never agree, but do leave.
                let leaving = parse::<protocol::Dialog>(params)?.r#type == "beforeunload";
                self.connection().notify(Some(session), HandleJavaScriptDialogParams::new(leaving));
            }
            "Page.windowOpen" => self.log.popup_blocked(parse::<protocol::WindowOpen>(params)?.url),
            "Page.frameNavigated" => self.on_frame_navigated(parse::<protocol::FrameNavigated>(params)?.frame),
            "Page.frameAttached" => self.on_frame_attached(session, parse(params)?),
            _ if method.starts_with("Page.") => {
                let event: protocol::FrameEvent = parse(params)?;
                if method == "Page.frameDetached" && event.reason == "remove" {
                    self.network.release_frame(&event.frame_id);
                }
                self.progress.on_page_event(method, &event, &self.frame, *session == self.page);
            }
            _ => self.on_network_event(session, method.strip_prefix("Network.")?, params)?,
        }
        Some(())
    }

    fn on_attached(&mut self, attached: protocol::Attached) {
        let protocol::TargetInfo { r#type: kind, url, target_id, .. } = attached.target_info;
        self.residue.spoilt |= kind != "worker";
        // A worker's own script is requested under its target's id, and nothing says when it has come.
        self.network.release(&target_id);
        self.progress.activity += 1;
        let kind = if kind == "iframe" { SessionKind::Frame } else { SessionKind::Worker { url, kind } };
        self.prepare(&attached.session_id, kind);
    }

    fn on_script(&mut self, session: &SessionId, script: protocol::ScriptParsed) {
        if self.own_scripts.contains(&script.hash) || script.script_language == "WebAssembly" {
            return;
        }
        let source = self.settings().shared.sources.get(&script.hash);
        let (id, hash) = (script.script_id.clone(), script.hash.clone());
        if self.log.script(session, script, source) && self.settings().graph {
            self.send(Some(session), GetScriptSourceParams::new(id), Purpose::Source { hash });
        }
    }

    fn on_frame_attached(&mut self, session: &SessionId, event: protocol::FrameEvent) {
        let frame = event.frame_id;
        let is_new = self.log.frame_attached(&frame, event.parent_frame_id);
        if is_new && self.settings().graph {
            let ask = GetFrameOwnerParams::new(frame.clone());
            self.send(Some(session), ask, Purpose::OwnerNode { frame });
        }
    }

    fn on_frame_navigated(&mut self, frame: protocol::Frame) {
        self.progress.activity += 1;
        let url = format!("{}{}", frame.url, frame.url_fragment);
        if frame.id != self.frame {
            self.residue.note_frame(&url);
            return self.log.push(Entry::FrameNavigated { frame: frame.id, loader: frame.loader_id, url });
        }
        self.progress.committed(&url);
        if self.log.is_closed() || url == "about:blank" && self.log.documents.is_empty() {
            return;
        }
        self.network.release_all_but(&frame.loader_id);
        if frame.unreachable_url.is_some() {
            let code = self.network.error_of(&frame.loader_id).unwrap_or("net::ERR_FAILED").to_owned();
            self.progress.fail(Failure::Network { code });
            self.log.close();
        } else {
            self.residue.note_frame(&url);
            self.log.open_document(url, &frame.id, &frame.loader_id);
            self.drawing.page_committed();
        }
    }

    fn on_reply(&mut self, call: CallId, reply: Reply) {
        self.drawing.on_reply(call);
        let Some((session, purpose)) = self.pending.remove(&call) else { return };
        match purpose {
            Purpose::Awaited => drop(self.replies.insert(call, reply)),
            Purpose::Navigation => {
                let error =
                    parse_reply::<protocol::Navigated>(reply).map_or_else(Some, |navigated| navigated.error_text);
                self.progress.navigation_answered(error);
            }
            Purpose::Source { hash } => {
                if let Ok(protocol::ScriptSource { script_source }) = parse_reply(reply) {
                    self.settings().shared.sources.insert(&hash, &script_source);
                    self.log.source_arrived(hash, script_source);
                }
            }
            Purpose::Body { request, kind } => self.on_body(&request, kind, parse_reply(reply).ok()),
            step => drop(self.on_owner_step(session.as_ref(), step, reply)),
        }
    }

    fn on_owner_step(&mut self, session: Option<&SessionId>, step: Purpose, reply: Reply) -> Option<()> {
        match step {
            Purpose::OwnerNode { frame } => {
                let node = BackendNodeId::new(parse_reply::<protocol::FrameOwner>(reply).ok()?.backend_node_id);
                let resolve = ResolveNodeParams { backend_node_id: Some(node), ..Default::default() };
                self.send(session, resolve, Purpose::OwnerObject { frame });
            }
            Purpose::OwnerObject { frame } => {
                let function =
                    format!("function () {{ return {}; }}", self.settings().recorder().control("identify(this)"));
                // V8 compiles the declaration in parentheses.
                self.own_scripts.insert(sha256_hex(format!("({function})")));
                let identify = CallFunctionOnParams {
                    object_id: Some(parse_reply::<protocol::ResolvedNode>(reply).ok()?.object.object_id?.into()),
                    silent: Some(true),
                    ..CallFunctionOnParams::new(function)
                };
                self.send(session, identify, Purpose::OwnerId { frame });
            }
            Purpose::OwnerId { frame } => {
                let json = parse_reply::<protocol::Evaluated>(reply).ok()?.result.value?;
                let (hub, element) = serde_json::from_str(json.as_str()?).ok()?;
                self.log.frame_owner(frame, hub, element);
            }
            _ => {}
        }
        Some(())
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        self.connection().unroute(&self.mailbox);
        // Disposing of the context closes its tabs, unless others keep it for its state.
        if Arc::strong_count(&self.context) > 1 {
            self.connection().notify(None, CloseTargetParams::new(self.frame.clone()));
        }
    }
}
