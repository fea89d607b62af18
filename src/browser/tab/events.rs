//! Hands each of a tab's messages to a collector, one at a time and in the order that the browser sent them.

use std::time::Duration;

use serde_json::value::RawValue;

use super::profile::Profile;
use super::{Context, Tab};
use crate::browser::cdp::commands;
use crate::browser::cdp::protocol::{self, parse};
use crate::browser::cdp::{CallId, Purpose, Reply, SessionId, Transfer, parse_reply};
use crate::browser::clock;
use crate::browser::collect::{self, NetworkEvent, SessionKind};
use crate::capture::{Failure, Worker};
use crate::recorder::Message;
use crate::text::printable;

const WORKER_START_LIMIT: Duration = Duration::from_secs(2);
/// The answer to each command that a target leaves unread. It comes before the word that the target has gone.
const TARGET_CLOSED: &str = "Inspected target navigated or closed";

impl Tab {
    pub(super) fn set_up(&mut self, session: &SessionId, kind: SessionKind) {
        let Context { browser, settings, .. } = &*self.context;
        let mut profile = Profile { browser, settings, link: &mut self.link, session, skips: &mut self.skips };
        profile.apply(&kind, self.policy.interception());
        self.sessions.insert(session.clone(), kind);
    }

    /// Gives none for an event that cannot be read.
    pub(super) fn on_event(&mut self, session: &SessionId, method: &str, params: &RawValue) -> Option<()> {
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
                    Message::WantsSocket { url, origin } => self.on_socket(&(session.clone(), context), url, &origin),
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
                .resume(self.sessions.get(session)?, parse::<protocol::Paused>(params)?.reason != "other"),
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
            "Fetch.requestPaused" => self.on_paused(session, parse(params)?, None),
            "Fetch.authRequired" => self.policy.answer_challenge(&self.link, session, parse(params)?),
            "Animation.animationCreated" => self.drawing.animation_created(),
            "Page.javascriptDialogOpening" => {
                // As a visitor would who wants only to get on: never agree, but do leave.
                let leaving = parse::<protocol::Dialog>(params)?.r#type == "beforeunload";
                self.link.tell(session, commands::answer_dialog(leaving));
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
            "Network.responseReceivedExtraInfo" if self.policy.is_downloading => {
                let space = parse::<protocol::AddressSpace>(params)?.name;
                self.policy.is_answer_private = ["Loopback", "Local", "Private"].contains(&&*space);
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
        self.network.target_attached(&attached.target_info);
        let protocol::TargetInfo { r#type, url, .. } = attached.target_info;
        self.residue.spoilt |= r#type != "worker";
        self.progress.activity += 1;
        let kind = match &*r#type {
            "iframe" => SessionKind::Frame,
            other => {
                SessionKind::Worker(Worker { url, kind: other.strip_suffix("_worker").unwrap_or("dedicated").into() })
            }
        };
        if r#type == "worker" {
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
            self.link.fetch(session, commands::get_source(&id), Transfer::Source { hash });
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
            self.probes.clear();
            self.drawing.page_committed();
        }
    }

    pub(super) fn on_reply(&mut self, call: CallId, reply: Reply) -> Option<()> {
        let (settings, (session, purpose, reply)) = (&self.context.settings, self.link.sort_reply(call, reply)?);
        match purpose {
            Purpose::Awaited => {}
            Purpose::Drawing => self.drawing.ended(),
            Purpose::StartScript => {
                let added = parse_reply::<protocol::Created>(reply).ok()?;
                self.start_scripts.extend((session == self.link.page).then_some(added.identifier));
            }
            Purpose::FrameOwner(paused) => self.on_frame_owner(&session, paused, reply),
            Purpose::SetUp(method) => {
                let reason = reply.err()?;
                let refusal = format!("{method}: {reason}");
                // A frame or worker that has gone refuses everything, and has nothing to record.
                match self.sessions.get(&session)? {
                    SessionKind::Page => drop(self.refusal.get_or_insert(refusal)),
                    _ if reason == TARGET_CLOSED => {}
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
