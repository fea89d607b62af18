//! Opens a tab, and sends it commands. While a tab waits for something, it goes on handling its messages.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::drawing::Drawing;
use super::residue::Residue;
use super::skips::Skips;
use super::{Context, RequestPolicy, Tab, TabError, TabSettings, Viewport};
use crate::browser::cdp::commands::{self, Command};
use crate::browser::cdp::protocol;
use crate::browser::cdp::{BrowserLost, COMMAND_LIMIT, CallId, Incoming, Link, Purpose, SessionId};
use crate::browser::clock;
use crate::browser::collect::{Bodies, NetworkLog, Progress, RealmKey, SessionKind, VisitLog};
use crate::capture::{Capture, Failure};

impl Tab {
    pub async fn open(context: &Arc<Context>) -> Result<Self, TabError> {
        let (connection, settings) = (&context.browser.connection, &context.settings);
        let drawing = Drawing::new(context.browser.claim_drawing_on_demand());
        let Viewport { width, height } = settings.viewport;
        let create = commands::create_target(&context.id, width, height, drawing.is_on_demand());
        let target = connection.call::<protocol::Created>(create, COMMAND_LIMIT).await?.target_id;
        let page = connection.call::<protocol::Attached>(commands::attach(&target), COMMAND_LIMIT).await?.session_id;
        let mut tab = Self {
            context: context.clone(),
            frame: target,
            link: Link::new(connection.clone(), page.clone()),
            sessions: HashMap::new(),
            log: VisitLog::default(),
            network: NetworkLog::default(),
            bodies: Bodies::new(settings.wants_bodies(), settings.spool_folder.clone()),
            progress: Progress::default(),
            drawing,
            policy: RequestPolicy::new(settings, false),
            residue: Residue::default(),
            skips: Skips::default(),
            start_scripts: Vec::new(),
            probes: HashMap::new(),
            refusal: None,
        };
        tab.set_up(&page, SessionKind::Page);
        if tab.drawing.is_on_demand() {
            tab.link.tell_page(commands::enable_animation());
        }
        // A navigation would overtake the commands that the renderer has yet to read.
        if !tab.wait_for(COMMAND_LIMIT, |tab| tab.link.owed().next().is_none()).await? {
            return Err(BrowserLost.into());
        }
        tab.refusal.take().map_or(Ok(()), |refusal| Err(TabError::Refused(refusal)))?;
        tab.start_session(false).await?;
        Ok(tab)
    }

    pub(in crate::browser) fn settings(&self) -> Arc<TabSettings> {
        self.context.settings.clone()
    }

    /// Gives the next page the user's storage, and the cookies too unless the context still has them.
    pub(in crate::browser) async fn start_session(&mut self, was_cleared: bool) -> Result<(), BrowserLost> {
        let session = self.context.own_session.get().cloned().unwrap_or_else(|| self.context.settings.session());
        let has_cookies =
            self.context.cookies_from.lock().replace(session.logins) == Some(session.logins) && !was_cleared;
        let commands = if has_cookies { Vec::new() } else { self.context.cookie_commands(&session) };
        let calls: Vec<_> = commands.into_iter().map(|command| self.link.ask_browser(command)).collect();
        if let Some(source) = session.storage_script() {
            let script = commands::add_start_script(&source, Some("session"));
            self.link.send(&self.link.page.clone(), script, Purpose::StartScript);
        }
        let adds_script = |tab: &Self| tab.link.owed().any(|(_, purpose)| matches!(purpose, Purpose::StartScript));
        self.wait_for(COMMAND_LIMIT, |tab| tab.link.answered(&calls) && !adds_script(tab)).await?;
        for (call, cookie) in calls.into_iter().zip(&session.cookies) {
            if self.link.take_reply::<Value>(call).is_err() {
                self.context
                    .settings
                    .warn_once(format!("the browser refuses the cookie {} for {}", cookie.name, cookie.domain));
            }
        }
        Ok(())
    }

    /// Forgets the last page and sets out for `url`. `from_public` says that a public page led there.
    pub(in crate::browser) fn navigate(&mut self, url: &Url, referrer: Option<&Url>, from_public: bool) {
        self.link.begin_page(&self.context.id);
        (self.policy, self.network) = (RequestPolicy::new(&self.context.settings, from_public), NetworkLog::default());
        self.bodies.begin_page();
        self.probes.clear();
        self.progress.restart();
        let navigate = commands::navigate(url.as_str(), referrer.map(|page| page.origin().ascii_serialization() + "/"));
        self.link.send(&self.link.page.clone(), navigate, Purpose::Navigation);
    }

    /// Navigates, and logs what the page does.
    pub(in crate::browser) fn begin_visit(&mut self, url: &Url, from_public: bool) {
        self.context.replay.iter().for_each(|proxy| proxy.begin_page(url));
        self.navigate(url, None, from_public);
        self.log = VisitLog::opened();
    }

    /// Moves the visit's documents and requests into its capture.
    pub(in crate::browser) fn file_logs_into(&mut self, capture: &mut Capture) {
        let loaders = std::mem::take(&mut self.log.loaders);
        capture.documents = std::mem::take(&mut self.log).into_documents();
        let blocks_cookies = self.context.browser.blocks_third_party_cookies;
        capture.documents.iter_mut().for_each(|document| document.blocks_third_party_cookies = blocks_cookies);
        std::mem::take(&mut self.network).file_into(capture, &loaders);
    }

    /// Calls one of the recorder's controls in a realm.
    pub(in crate::browser) fn control(&mut self, (session, context): &RealmKey, call: &str) -> CallId {
        let evaluate =
            commands::evaluate_in(*context, &self.context.settings.recorder().control(call)).awaited().by_value();
        self.link.send(session, evaluate, Purpose::Awaited)
    }

    /// For a control whose arguments vary, as each text that we run in a page has to be remembered as our own.
    pub(in crate::browser) fn control_with(&mut self, realm: &RealmKey, call: &str, arguments: &[Value]) -> CallId {
        self.link.send(&realm.0, self.control_call(realm, call, arguments), Purpose::Awaited)
    }

    pub(super) fn control_call(&self, realm: &RealmKey, call: &str, arguments: &[Value]) -> Command {
        commands::call_in(realm.1, &self.context.settings.recorder().control_function(call), arguments)
            .awaited()
            .by_value()
    }

    /// Puts the tab's clock forward. The hubs hear of it as they are next asked to settle.
    pub(in crate::browser) fn skip(&mut self, span: Duration) {
        if !span.is_zero() {
            self.skips.add(span);
            self.log.time_skipped(span);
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
        command: Command,
        deadline: Instant,
    ) -> Result<Result<T, String>, BrowserLost> {
        self.call_in(&self.link.page.clone(), command, deadline).await
    }

    pub(in crate::browser) async fn call_in<T: DeserializeOwned>(
        &mut self,
        session: &SessionId,
        command: Command,
        deadline: Instant,
    ) -> Result<Result<T, String>, BrowserLost> {
        let call = self.link.send(session, command, Purpose::Awaited);
        self.wait(deadline, |tab| tab.link.answered(&[call]) || !tab.sessions.contains_key(session)).await?;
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
                self.link.send(&self.link.page.clone(), commands::begin_frame(), Purpose::Drawing);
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
}
