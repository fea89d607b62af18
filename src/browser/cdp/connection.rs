//! Carries commands to the browser, and routes its replies and events, in arrival order, to the
//! tab that they concern.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_tungstenite::connect_async_with_config;
use tokio_tungstenite::tungstenite::protocol::{Message, WebSocketConfig};

use super::commands::{self, Command};
use super::protocol::{self, Attached, Detached, Refusal, SessionId};

/// How long a healthy browser may take over a command that involves no page.
pub const COMMAND_LIMIT: Duration = Duration::from_secs(30);

/// The browser died or hung. Whatever it was doing has to be done again in a new one.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the browser died or stopped answering")]
pub struct BrowserLost;

pub type CallId = u64;
pub type Mailbox = UnboundedSender<Incoming>;
/// A command's result as JSON, or the browser's reason for refusing it.
pub type Reply = Result<Box<RawValue>, String>;

pub enum Incoming {
    Event { session: SessionId, method: String, params: Box<RawValue> },
    Reply { call: CallId, reply: Reply },
    Closed,
}

#[derive(Default)]
struct Routes {
    last_call: CallId,
    /// Gone once the connection has closed.
    outbox: Option<UnboundedSender<String>>,
    calls: HashMap<CallId, Mailbox>,
    sessions: HashMap<SessionId, Mailbox>,
    /// Where each of our browser contexts' shared and service workers go.
    contexts: HashMap<String, Mailbox>,
}

#[derive(Clone)]
pub struct Connection(Arc<Mutex<Routes>>);

/// The parts of a message that route it. The rest stays as JSON, so that no oddity in it loses the whole.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    id: Option<CallId>,
    session_id: Option<SessionId>,
    method: Option<String>,
    #[serde(alias = "result")]
    params: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
}

impl Connection {
    fn new() -> (Self, UnboundedReceiver<String>) {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        (Self(Arc::new(Mutex::new(Routes { outbox: Some(outbox), ..Routes::default() }))), outgoing)
    }

    pub fn over_pipe(pipe: std::os::unix::net::UnixStream) -> Self {
        let (connection, mut outgoing) = Self::new();
        let pipe = tokio::net::UnixStream::from_std(pipe).expect("the pipe is non-blocking, and a runtime is running");
        let (reader, mut writer) = pipe.into_split();
        tokio::spawn(async move {
            let mut commands = Vec::new();
            while outgoing.recv_many(&mut commands, 64).await > 0 {
                let bytes: String = commands.drain(..).map(|command| command + "\0").collect();
                if writer.write_all(bytes.as_bytes()).await.is_err() {
                    break;
                }
            }
        });
        let router = connection.clone();
        tokio::spawn(async move {
            let mut messages = BufReader::with_capacity(1 << 18, reader).split(0);
            while let Ok(Some(message)) = messages.next_segment().await {
                // The lossy conversion reads valid text several times as slowly.
                router.route(&String::from_utf8(message).unwrap_or_else(|error| error.into_utf8_lossy()));
            }
            router.close();
        });
        connection
    }

    pub async fn over_websocket(url: &str) -> Result<Self, String> {
        // A script's source or a body comes as one message.
        let limits = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        let connecting = tokio::time::timeout(COMMAND_LIMIT, connect_async_with_config(url, Some(limits), true));
        let (socket, _) = connecting.await.map_err(|_| "timed out")?.map_err(|error| error.to_string())?;
        let (mut writer, mut messages) = socket.split();
        let (connection, mut outgoing) = Self::new();
        tokio::spawn(async move {
            while let Some(command) = outgoing.recv().await
                && writer.send(command.into()).await.is_ok()
            {}
            let _ = writer.close().await;
        });
        let router = connection.clone();
        tokio::spawn(async move {
            while let Some(Ok(message)) = messages.next().await {
                if let Message::Text(text) = message {
                    router.route(&text);
                }
            }
            router.close();
        });
        Ok(connection)
    }

    fn routes(&self) -> MutexGuard<'_, Routes> {
        self.0.lock()
    }

    fn route(&self, text: &str) {
        let Ok(message) = serde_json::from_str::<Envelope>(text) else {
            return tracing::warn!("the browser sent a message that is not JSON");
        };
        tracing::trace!("{:.1000}", text);
        match message {
            Envelope { id: Some(call), params, error, .. } => {
                let reply = params.ok_or_else(|| {
                    error.and_then(|error| protocol::parse::<Refusal>(&error)).unwrap_or_default().message
                });
                if let Some(mailbox) = self.routes().calls.remove(&call) {
                    let _ = mailbox.send(Incoming::Reply { call, reply });
                } else if let Err(error) = reply {
                    tracing::trace!(call, error, "a command was refused");
                }
            }
            Envelope { method: Some(method), params: Some(params), session_id, .. } => {
                if let Some(mailbox) = self.mailbox_for(session_id.as_ref(), &method, &params) {
                    let _ = mailbox.send(Incoming::Event { session: session_id.unwrap_or_default(), method, params });
                }
            }
            _ => {}
        }
    }

    /// A new session gets its route here, before its first event can arrive.
    fn mailbox_for(&self, session: Option<&SessionId>, method: &str, params: &RawValue) -> Option<Mailbox> {
        let mailbox = session.and_then(|session| self.routes().sessions.get(session).cloned());
        match method {
            "Target.attachedToTarget" => {
                let Attached { session_id, target_info, waiting_for_debugger } = protocol::parse(params)?;
                let is_ours = self.routes().contexts.contains_key(&target_info.browser_context_id);
                match &*target_info.r#type {
                    "page" if is_ours && target_info.opener_id.is_some() => {
                        self.close_popup(&session_id, target_info.target_id)
                    }
                    // Not waiting is what tells the session that a tab attached for itself.
                    "page" if !waiting_for_debugger => {}
                    "page" => self.let_go(&session_id),
                    kind if kind.ends_with("worklet") => self.let_go(&session_id),
                    _ => return self.adopt(&session_id, mailbox, &target_info.browser_context_id),
                }
                None
            }
            "Target.detachedFromTarget" => {
                self.routes().sessions.remove(&protocol::parse::<Detached>(params)?.session_id)
            }
            _ => mailbox,
        }
    }

    /// Gives a frame or worker to the tab that it is under, or else to a tab of its context.
    fn adopt(&self, session: &SessionId, parent: Option<Mailbox>, context: &str) -> Option<Mailbox> {
        let mailbox = parent.or_else(|| self.routes().contexts.get(context).cloned());
        match &mailbox {
            Some(mailbox) => self.route_session(session, mailbox),
            None => self.let_go(session),
        }
        mailbox
    }

    /// Its opener waits until it has been resumed, so its requests are held back first.
    fn close_popup(&self, session: &SessionId, target: String) {
        self.notify(Some(session), commands::pause_every_request());
        self.notify(Some(session), commands::run_if_waiting());
        self.notify(None, commands::close_target(&target));
    }

    /// Leaves alone a target that we do not record, such as another's in a browser reached by `--cdp-url`.
    fn let_go(&self, session: &SessionId) {
        self.notify(Some(session), commands::run_if_waiting());
        self.notify(None, commands::detach(session));
    }

    pub fn route_session(&self, session: &SessionId, mailbox: &Mailbox) {
        self.routes().sessions.insert(session.clone(), mailbox.clone());
    }

    pub fn route_context(&self, context: &str, mailbox: &Mailbox) {
        self.routes().contexts.insert(context.into(), mailbox.clone());
    }

    /// Forgets every route to a tab that is going away.
    pub fn unroute(&self, mailbox: &Mailbox) {
        let mut routes = self.routes();
        routes.calls.retain(|_, other| !other.same_channel(mailbox));
        routes.sessions.retain(|_, other| !other.same_channel(mailbox));
        routes.contexts.retain(|_, other| !other.same_channel(mailbox));
    }

    /// Sends a command. Its reply goes to `mailbox`, in order with the events before it.
    pub fn send(&self, session: Option<&SessionId>, command: Command, mailbox: Option<&Mailbox>) -> CallId {
        // Written before the lock is taken, as the recorder's source is among the parameters for every page.
        let (method, params) = (command.method, command.params.to_string());
        let session = session.map(|session| format!(r#","sessionId":{}"#, json!(session))).unwrap_or_default();
        let mut routes = self.routes();
        routes.last_call += 1;
        let call = routes.last_call;
        let outgoing = format!(r#"{{"id":{call},"method":"{method}","params":{params}{session}}}"#);
        let sent = routes.outbox.as_ref().is_some_and(|outbox| outbox.send(outgoing).is_ok());
        match mailbox {
            Some(mailbox) if sent => drop(routes.calls.insert(call, mailbox.clone())),
            Some(mailbox) => drop(mailbox.send(Incoming::Closed)),
            None => {}
        }
        call
    }

    pub fn notify(&self, session: Option<&SessionId>, command: Command) {
        self.send(session, command, None);
    }

    /// Asks the browser itself. One that refuses or stays silent is given up on.
    pub async fn call<T: DeserializeOwned>(&self, command: Command, limit: Duration) -> Result<T, BrowserLost> {
        let (mailbox, mut inbox) = mpsc::unbounded_channel();
        let method = command.method;
        self.send(None, command, Some(&mailbox));
        let answer = match tokio::time::timeout(limit, inbox.recv()).await {
            Ok(Some(Incoming::Reply { reply, .. })) => {
                parse_reply(reply).inspect_err(|reason| tracing::warn!("the browser refuses {method}: {reason}"))
            }
            _ => Err("no answer".into()),
        };
        answer.map_err(|error| {
            tracing::debug!(error, "{method} failed");
            self.close();
            BrowserLost
        })
    }

    pub fn is_closed(&self) -> bool {
        self.routes().outbox.is_none()
    }

    pub fn close(&self) {
        let routes = std::mem::take(&mut *self.routes());
        for mailbox in routes.calls.values().chain(routes.sessions.values()) {
            let _ = mailbox.send(Incoming::Closed);
        }
    }
}

pub fn parse_reply<T: DeserializeOwned>(reply: Reply) -> Result<T, String> {
    protocol::parse(&reply?).ok_or_else(|| "the reply cannot be read".into())
}
