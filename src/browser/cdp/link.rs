//! One tab's share of the connection. Replies and events come to it in the order that the browser sent them.

use std::collections::HashMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::commands::Command;
use super::connection::{CallId, Connection, Incoming, Mailbox, Reply, parse_reply};
use super::protocol::{RequestPaused, SessionId};
use crate::capture::{FrameId, HubId};

/// Why a command was sent, and so what to do with its reply.
pub enum Purpose {
    /// Someone waits for it, and will [`Link::take_reply`].
    Awaited,
    SetUp(&'static str),
    Navigation,
    Drawing,
    /// One that runs in each new document, until it is removed by the id in the reply.
    StartScript,
    /// To learn what kind of element a frame's paused request is for.
    FrameOwner(Box<RequestPaused>),
    Transfer(Transfer),
}

/// Something that the log needs, and that the browser gives only when asked.
pub enum Transfer {
    Source {
        hash: String,
    },
    Body {
        request: String,
        kind: BodyKind,
    },
    /// The three steps from a frame to the recorder's id for its owner element.
    OwnerNode(FrameId),
    OwnerObject(FrameId),
    OwnerId(FrameId),
    /// The two steps from a hub to the scripts that define its callbacks.
    Callbacks(HubId),
    Definitions(HubId),
}

#[derive(Clone, Copy)]
pub enum BodyKind {
    Request { hop: usize },
    Response,
}

pub struct Link {
    pub connection: Connection,
    /// The session of the page itself, as opposed to its frames and workers.
    pub page: SessionId,
    mailbox: Mailbox,
    inbox: UnboundedReceiver<Incoming>,
    pending: HashMap<CallId, (SessionId, Purpose)>,
    replies: HashMap<CallId, Reply>,
}

impl Link {
    pub fn new(connection: Connection, page: SessionId) -> Self {
        let (mailbox, inbox) = mpsc::unbounded_channel();
        connection.route_session(&page, &mailbox);
        Self { connection, page, mailbox, inbox, pending: HashMap::new(), replies: HashMap::new() }
    }

    /// Forgets what the last page is owed, and takes the shared and service workers of a browser context.
    pub fn begin_page(&mut self, context: &str) {
        self.connection.route_context(context, &self.mailbox);
        self.pending.retain(|_, (_, purpose)| matches!(purpose, Purpose::Drawing));
        self.replies.clear();
    }

    pub fn send(&mut self, session: &SessionId, command: Command, purpose: Purpose) -> CallId {
        let call = self.connection.send(Some(session), command, Some(&self.mailbox));
        self.pending.insert(call, (session.clone(), purpose));
        call
    }

    pub fn fetch(&mut self, session: &SessionId, command: Command, transfer: Transfer) {
        self.send(session, command, Purpose::Transfer(transfer));
    }

    pub fn ask_page(&mut self, command: Command) -> CallId {
        self.send(&self.page.clone(), command, Purpose::Awaited)
    }

    pub fn ask_browser(&mut self, command: Command) -> CallId {
        let call = self.connection.send(None, command, Some(&self.mailbox));
        self.pending.insert(call, (SessionId::default(), Purpose::Awaited));
        call
    }

    pub fn tell(&self, session: &SessionId, command: Command) {
        self.connection.notify(Some(session), command);
    }

    pub fn tell_page(&self, command: Command) {
        self.tell(&self.page, command);
    }

    /// Gives none if nothing comes in time.
    pub async fn next(&mut self, limit: Duration) -> Option<Incoming> {
        tokio::time::timeout(limit, self.inbox.recv()).await.ok().map(|message| message.unwrap_or(Incoming::Closed))
    }

    /// Keeps a reply that someone waits for, and gives back any other with its session and purpose.
    pub fn sort_reply(&mut self, call: CallId, reply: Reply) -> Option<(SessionId, Purpose, Reply)> {
        match self.pending.remove(&call)? {
            (_, Purpose::Awaited) => self.replies.insert(call, reply).and(None),
            (session, purpose) => Some((session, purpose, reply)),
        }
    }

    pub fn answered(&self, calls: &[CallId]) -> bool {
        calls.iter().all(|call| self.replies.contains_key(call))
    }

    pub fn take_reply<T: DeserializeOwned>(&mut self, call: CallId) -> Result<T, String> {
        self.pending.remove(&call);
        parse_reply(self.replies.remove(&call).ok_or("no answer")?)
    }

    /// The commands that have no reply yet.
    pub fn owed(&self) -> impl Iterator<Item = &(SessionId, Purpose)> {
        self.pending.values()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.connection.unroute(&self.mailbox);
    }
}
