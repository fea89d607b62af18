//! Collectors, which turn the browser's events into a visit's log.

mod bodies;
mod log;
mod network;
mod progress;
mod request;
mod sources;
mod transfers;

pub use bodies::Bodies;
pub use log::{RealmKey, SessionKind, VisitLog};
pub use network::{NetworkEvent, NetworkLog};
pub use progress::Progress;
pub use sources::SourceCache;
pub use transfers::{ask_for_definitions, ask_for_owner, on_transfer};
