//! One tab with its frames and workers. A tab hands each message to a collector, one at a time and in the order that
//! the browser sent them, and goes on doing so whenever it waits for something.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::animation;
use chromiumoxide::cdp::browser_protocol::headless_experimental::BeginFrameParams;
use chromiumoxide::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentReturns, HandleJavaScriptDialogParams, NavigateParams, ScriptIdentifier,
};
use chromiumoxide::cdp::browser_protocol::target::{AttachToTargetParams, CloseTargetParams, CreateTargetParams};
use chromiumoxide::cdp::js_protocol::debugger::GetScriptSourceParams;
use chromiumoxide::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, EvaluateParams, ExecutionContextId,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use super::drawing::Drawing;
use super::policy::is_icon;
use super::profile::Profile;
use super::residue::Residue;
use super::skips::Skips;
use super::{Context, RequestPolicy, TabSettings};
use crate::browser::cdp::protocol::{self, parse};
use crate::browser::cdp::{
    BrowserLost, COMMAND_LIMIT, CallId, Incoming, Link, Purpose, Reply, SessionId, Transfer, parse_reply,
};
use crate::browser::clock;
use crate::browser::collect::{self, Bodies, NetworkEvent, NetworkLog, Progress, RealmKey, SessionKind, VisitLog};
use crate::capture::{Failure, FrameId, Millis, Worker};
use crate::recorder::Message;
use crate::text::printable;

const WORKER_START_LIMIT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum TabError {
    #[error(transparent)]
    BrowserLost(#[from] BrowserLost),
    #[error("the browser refuses {0}")]
    Refused(String),
    #[error("cannot keep response bodies on disk: {0}")]
    Spool(#[from] std::io::Error),
}

pub struct Tab {
    pub context: Arc<Context>,
    /// The page's target, whose id is also its top frame's.
    frame: FrameId,
    pub(in crate::browser) link: Link,
    pub(in crate::browser) sessions: HashMap<SessionId, SessionKind>,
    pub(in crate::browser) log: VisitLog,
    pub(in crate::browser) network: NetworkLog,
    pub(in crate::browser) bodies: Bodies,
    pub(in crate::browser) progress: Progress,
    pub(in crate::browser) drawing: Drawing,
    pub(in crate::browser) policy: RequestPolicy,
    pub(in crate::browser) residue: Residue,
    pub(in crate::browser) skips: Skips,
    /// What runs in each new document of the page's own session.
    pub(in crate::browser) start_scripts: Vec<ScriptIdentifier>,
    /// The first set-up command that the page's own session refused, and why.
    refusal: Option<String>,
}

impl Tab {
    pub async fn open(context: &Arc<Context>) -> Result<Self, TabError> {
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
        let mut tab = Self {
            context: context.clone(),
            frame: target.inner().clone(),
            link: Link::new(connection.clone(), page.clone()),
            sessions: HashMap::new(),
            log: VisitLog::default(),
            network: NetworkLog::default(),
            bodies: Bodies::new(settings.wants_bodies(), settings.spool_folder.as_deref())?,
            progress: Progress::default(),
            drawing,
            policy: RequestPolicy::new(settings, false),
            residue: Residue::default(),
            skips: Skips::default(),
            start_scripts: Vec::new(),
            refusal: None,
        };
        tab.set_up(&page, SessionKind::Page);
        if tab.drawing.is_on_demand() {
            tab.link.tell_page(animation::EnableParams::default());
        }
        // A navigation would overtake the commands that the renderer has yet to read.
        if !tab.wait_for(COMMAND_LIMIT, |tab| tab.link.owed().next().is_none()).await? {
            return Err(BrowserLost.into());
        }
        tab.refusal.take().map_or(Ok(()), |refusal| Err(TabError::Refused(refusal)))?;
        if !context.has_user_cookies.swap(true, Ordering::Relaxed) {
            tab.set_user_cookies().await?;
        }
        Ok(tab)
    }

    pub(in crate::browser) fn settings(&self) -> Arc<TabSettings> {
        self.context.settings.clone()
    }

    pub(in crate::browser) async fn set_user_cookies(&mut self) -> Result<(), BrowserLost> {
        let calls: Vec<_> =
            self.context.cookie_commands().into_iter().map(|command| self.link.ask_browser(command)).collect();
        self.wait_for(COMMAND_LIMIT, |tab| tab.link.answered(&calls)).await?;
        for (call, cookie) in calls.into_iter().zip(&self.context.settings.cookies) {
            if self.link.take_reply::<Value>(call).is_err() {
                self.context
                    .settings
                    .warn_once(format!("the browser refuses the cookie {} for {}", cookie.name, cookie.domain));
            }
        }
        Ok(())
    }

    /// Forgets the last page and sets out for `url`. `from_public` says that a public page led there.
    pub(in crate::browser) fn navigate(&mut self, url: &Url, from_public: bool) {
        self.link.begin_page(self.context.id.inner());
        (self.policy, self.network) = (RequestPolicy::new(&self.context.settings, from_public), NetworkLog::default());
        self.bodies.begin_page();
        self.progress.restart();
        self.link.send(&self.link.page.clone(), NavigateParams::new(url.as_str()), Purpose::Navigation);
    }

    /// Calls one of the recorder's controls in a realm.
    pub(in crate::browser) fn control(&mut self, (session, context): &RealmKey, call: &str) -> CallId {
        let evaluate = EvaluateParams {
            context_id: Some(ExecutionContextId::new(*context)),
            await_promise: Some(true),
            return_by_value: Some(true),
            silent: Some(true),
            ..EvaluateParams::new(self.context.settings.recorder().control(call))
        };
        self.link.send(session, evaluate, Purpose::Awaited)
    }

    /// For a control whose arguments vary, as each text that we run in a page has to be remembered as our own.
    pub(in crate::browser) fn control_with(&mut self, realm: &RealmKey, call: &str, arguments: &[Value]) -> CallId {
        let argument = |value: &Value| CallArgument { value: Some(value.clone()), ..CallArgument::default() };
        let call = CallFunctionOnParams {
            execution_context_id: Some(ExecutionContextId::new(realm.1)),
            arguments: Some(arguments.iter().map(argument).collect()),
            await_promise: Some(true),
            return_by_value: Some(true),
            silent: Some(true),
            ..CallFunctionOnParams::new(self.context.settings.recorder().control_function(call))
        };
        self.link.send(&realm.0, call, Purpose::Awaited)
    }

    /// Puts the tab's clock forward. The hubs hear of it as they are next asked to settle.
    pub(in crate::browser) fn skip(&mut self, at: Millis, span: Duration) {
        if !span.is_zero() {
            self.skips.add(span);
            self.log.time_skipped(at, span);
        }
    }

    /// The text that a control returned, once it has.
    pub(in crate::browser) fn control_result(&mut self, call: CallId) -> Result<String, String> {
        let evaluated: protocol::Evaluated = self.link.take_reply(call)?;
        match (evaluated.exception_details, evaluated.result.value) {
            (None, Some(Value::String(text))) => Ok(text),
            (exception, _) => Err(exception.and_then(|thrown| thrown.exception.description).unwrap_or_default()),
        }
    }

    /// Sends a command to the page and waits for its result.
    pub(in crate::browser) async fn call<T: DeserializeOwned>(
        &mut self,
        command: impl Command,
        deadline: Instant,
    ) -> Result<Result<T, String>, BrowserLost> {
        let call = self.link.ask_page(command);
        self.wait(deadline, |tab| tab.link.answered(&[call])).await?;
        Ok(self.link.take_reply(call))
    }

    pub(in crate::browser) async fn wait_for(
        &mut self,
        limit: Duration,
        done: impl Fn(&Self) -> bool,
    ) -> Result<bool, BrowserLost> {
        self.wait(clock::now() + limit, done).await
    }

    /// Handles messages until `done` holds, the renderer crashes or the deadline passes. Says whether it holds.
    pub(in crate::browser) async fn wait(
        &mut self,
        deadline: Instant,
        done: impl Fn(&Self) -> bool,
    ) -> Result<bool, BrowserLost> {
        while !done(self) {
            let now = clock::now();
            if self.progress.crashed || now >= deadline {
                return Ok(false);
            }
            if self.drawing.next_frame_at().is_some_and(|due| due <= now) {
                self.link.send(&self.link.page.clone(), BeginFrameParams::default(), Purpose::Drawing);
                self.drawing.began();
            }
            let wake_at = self.drawing.next_frame_at().map_or(deadline, |due| due.min(deadline));
            let message = self.link.next(clock::TICK.min(wake_at - now)).await;
            // A link with `download` has no navigation of its own to fail.
            if let Some(url) =
                self.policy.take_refusal().filter(|_| self.progress.navigating || self.policy.is_downloading)
            {
                self.progress.fail(Failure::PrivateAddress { url: url.into() });
            }
            match message {
                None => {}
                Some(Incoming::Closed) => return Err(BrowserLost),
                Some(Incoming::Reply { call, reply }) => _ = self.on_reply(call, reply),
                Some(Incoming::Event { session, method, params }) => {
                    let is_lost = self.on_event(&session, &method, &params).is_none();
                    if let Some(document) = self.log.documents.last_mut() {
                        document.messages_lost += u64::from(is_lost);
                    }
                }
            }
        }
        Ok(true)
    }

    fn set_up(&mut self, session: &SessionId, kind: SessionKind) {
        let Context { browser, settings, .. } = &*self.context;
        let mut profile = Profile { browser, settings, link: &mut self.link, session, skips: &mut self.skips };
        profile.apply(&kind, self.policy.interception());
        self.sessions.insert(session.clone(), kind);
    }

    /// Gives none for an event that cannot be read.
    fn on_event(&mut self, session: &SessionId, method: &str, params: &RawValue) -> Option<()> {
        let Context { browser, settings, .. } = &*self.context;
        let is_page = *session == self.link.page;
        match method {
            "Runtime.bindingCalled" => {
                let protocol::BindingCalled { payload, execution_context_id: context } = parse(params)?;
                match Message::read(payload)? {
                    Message::Batch(json) => self.log.batch(session, context, json),
                    Message::Started { hub, document } => {
                        self.progress.starting_workers.remove(session);
                        self.log.recorder_started(session, context, hub, document);
                    }
                    Message::WantsFrame => self.drawing.ask(),
                }
            }
            "Runtime.consoleAPICalled" => self.log.console(session, parse(params)?, settings.recorder()),
            "Runtime.executionContextCreated" => {
                self.log.realm_created(session, self.sessions.get(session)?, parse(params)?)
            }
            "Runtime.executionContextDestroyed" => self.log.realm_destroyed(session, parse(params)?),
            "Runtime.executionContextsCleared" => self.log.session_cleared(session),
            "Runtime.exceptionThrown" => {
                let thrown = parse::<protocol::ExceptionThrown>(params)?.exception_details;
                let description = thrown.exception.description.unwrap_or(thrown.text);
                tracing::debug!("the page threw {}", printable(description.lines().next().unwrap_or_default()));
            }
            "Debugger.scriptParsed" => self.on_script(session, parse(params)?),
            "Debugger.paused" => Profile { browser, settings, link: &mut self.link, session, skips: &mut self.skips }
                .resume(self.sessions.get(session)?),
            "Target.attachedToTarget" => self.on_attached(parse(params)?),
            "Target.detachedFromTarget" => {
                let gone = parse::<protocol::Detached>(params)?.session_id;
                self.progress.crashed |= gone == self.link.page;
                self.log.session_cleared(&gone);
                self.progress.starting_workers.remove(&gone);
                self.sessions.remove(&gone);
            }
            "Inspector.targetCrashed" => {
                // A service worker says this whenever it is stopped.
                if self.sessions.get(session) == Some(&SessionKind::Frame) && !self.log.is_closed() {
                    self.log.end_early("the process of a frame died");
                }
                self.progress.crashed |= is_page;
                self.log.session_cleared(session);
            }
            "Fetch.requestPaused" => {
                let paused: protocol::RequestPaused = parse(params)?;
                self.network.left_out.extend(paused.network_id.clone().filter(|_| is_icon(&paused)));
                let in_top_frame = paused.frame_id == self.frame;
                self.policy.decide(&self.link, session, paused, in_top_frame);
            }
            "Fetch.authRequired" => self.policy.answer_challenge(&self.link, session, parse(params)?),
            "Animation.animationCreated" => self.drawing.animation_created(),
            "Page.javascriptDialogOpening" => {
                // As a visitor would who wants only to get on: never agree, but do leave.
                let leaving = parse::<protocol::Dialog>(params)?.r#type == "beforeunload";
                self.link.tell(session, HandleJavaScriptDialogParams::new(leaving));
            }
            "Page.windowOpen" => self.log.popup_blocked(parse::<protocol::WindowOpen>(params)?.url),
            "Page.frameNavigated" => self.on_frame_navigated(session, parse::<protocol::FrameNavigated>(params)?.frame),
            "Page.frameAttached" => {
                let event: protocol::FrameEvent = parse(params)?;
                if self.log.frame_attached(&event.frame_id, event.parent_frame_id) && settings.recording.graph {
                    collect::ask_for_owner(&mut self.link, session, event.frame_id);
                }
            }
            _ if method.starts_with("Page.") => {
                let event: protocol::FrameEvent = parse(params)?;
                match method {
                    "Page.frameDetached" if event.reason == "remove" => self.network.release_frame(&event.frame_id),
                    "Page.frameStartedLoading" if event.frame_id != self.frame && !self.log.is_closed() => {
                        self.skips.tell_new_documents(&mut self.link, session, settings.recorder())
                    }
                    "Page.frameRequestedNavigation" => self.log.navigation_requested(&event),
                    _ => {}
                }
                self.progress.on_page_event(method, &event, &self.frame, is_page);
            }
            _ => {
                let Self { frame: top_frame, link, log, network, bodies, progress, .. } = self;
                let mut event = NetworkEvent { session, top_frame, link, log, network, bodies, progress };
                method.strip_prefix("Network.").map_or(Some(()), |name| event.handle(name, params))?;
            }
        }
        Some(())
    }

    fn on_attached(&mut self, attached: protocol::Attached) {
        let protocol::TargetInfo { r#type, url, target_id, .. } = attached.target_info;
        self.residue.spoilt |= r#type != "worker";
        // A worker's own script is requested under its target's id, and nothing says when it has come.
        self.network.release(&target_id);
        self.progress.activity += 1;
        let kind = match &*r#type {
            "iframe" => SessionKind::Frame,
            other => {
                SessionKind::Worker(Worker { url, kind: other.strip_suffix("_worker").unwrap_or("dedicated").into() })
            }
        };
        if r#type == "worker" && self.context.settings.recording.graph {
            self.progress.starting_workers.insert(attached.session_id.clone(), clock::now() + WORKER_START_LIMIT);
        }
        self.set_up(&attached.session_id, kind);
    }

    fn on_script(&mut self, session: &SessionId, script: protocol::ScriptParsed) {
        let settings = &self.context.settings;
        if settings.recorder().is_own_script(&script.hash) || script.script_language == "WebAssembly" {
            return;
        }
        let (id, hash, source) =
            (script.script_id.clone(), script.hash.clone(), settings.shared.sources.get(&script.hash));
        if self.log.script(session, script, source) && settings.recording.graph {
            self.link.fetch(session, GetScriptSourceParams::new(id), Transfer::Source { hash });
        }
    }

    fn on_frame_navigated(&mut self, session: &SessionId, frame: protocol::Frame) {
        self.progress.activity += 1;
        let url = format!("{}{}", frame.url, frame.url_fragment);
        if frame.id != self.frame {
            self.residue.note_frame(&url);
            self.log.frame_navigated(session, frame, url);
            return;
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
            self.skips.top_document_began(session);
            self.drawing.page_committed();
        }
    }

    fn on_reply(&mut self, call: CallId, reply: Reply) -> Option<()> {
        let (settings, (session, purpose, reply)) = (&self.context.settings, self.link.sort_reply(call, reply)?);
        match purpose {
            Purpose::Awaited => {}
            Purpose::Drawing => self.drawing.ended(),
            Purpose::StartScript => {
                let added = parse_reply::<AddScriptToEvaluateOnNewDocumentReturns>(reply).ok()?;
                self.start_scripts.extend((session == self.link.page).then_some(added.identifier));
            }
            Purpose::SetUp(method) => {
                let refusal = format!("{method}: {}", reply.err()?);
                // A frame or worker that has gone refuses everything, and has nothing to record.
                match self.sessions.get(&session)? {
                    SessionKind::Page => drop(self.refusal.get_or_insert(refusal)),
                    _ => self.log.end_early(&format!("a frame or worker refused {refusal}")),
                }
            }
            Purpose::Navigation => {
                let error =
                    parse_reply::<protocol::Navigated>(reply).map_or_else(Some, |navigated| navigated.error_text);
                self.progress.navigation_answered(error);
            }
            Purpose::Transfer(Transfer::Source { hash }) => {
                let source = parse_reply::<protocol::ScriptSource>(reply).ok()?.script_source;
                settings.shared.sources.insert(&hash, &source);
                self.log.source_arrived(hash, source);
            }
            Purpose::Transfer(Transfer::Body { request, kind }) => {
                self.bodies.on_body(self.network.started(&request)?, kind, parse_reply(reply).ok()?, &mut self.log)?;
            }
            Purpose::Transfer(other) => {
                collect::on_transfer(&mut self.link, &mut self.log, settings.recorder(), &session, other, reply)?
            }
        }
        Some(())
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        // Disposing of the context closes its tabs, unless others keep it for its state.
        if Arc::strong_count(&self.context) > 1 {
            self.link.connection.notify(None, CloseTargetParams::new(self.frame.clone()));
        }
    }
}
