//! The second stage: says who did what. The whole log is known, so nothing waits, and nothing is drawn.

mod actors;
mod answers;
mod imports;
mod listeners;
mod requests;
mod scripts;
mod turns;
mod workers;

pub use actors::Actor;
pub use answers::{Answers, resolve};
pub use requests::{Requester, Role};
