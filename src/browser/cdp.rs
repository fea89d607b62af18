//! The DevTools protocol: the connection, the messages that we read, and a tab's share of the connection.

mod connection;
mod link;
pub mod protocol;

pub use connection::{BrowserLost, COMMAND_LIMIT, CallId, Connection, Incoming, Reply, auto_attach, parse_reply};
pub use link::{BodyKind, Link, Purpose, Transfer};
pub use protocol::SessionId;
