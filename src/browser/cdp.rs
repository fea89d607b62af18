//! The DevTools protocol: the connection, the commands that we send, the messages that we read, and a tab's share of the connection.

pub mod commands;
mod connection;
mod link;
pub mod protocol;

pub use connection::{BrowserLost, COMMAND_LIMIT, CallId, Connection, Incoming, Reply, parse_reply};
pub use link::{BodyKind, Link, Purpose, Transfer};
pub use protocol::SessionId;
