//! The first stage: follows a log once, and leaves an [`Index`] that never changes.

mod asking;
mod dom;
mod facts;
mod frames;
mod intents;
mod loading;
mod merge;
mod reader;
mod rewrites;
mod streams;
mod timeline;
mod written;

pub use facts::*;
pub use intents::{Asker, Found, Intent, IntentId, Want};
pub use merge::Index;
