//! A tab, and what stands beside it: its settings, its profile, its request policy, and what pages leave in it.

mod blocking;
mod commands;
mod context;
mod drawing;
mod events;
mod policy;
mod profile;
mod residue;
mod session;
mod settings;
mod skips;
mod state;
mod steps;

pub use context::Context;
pub use policy::RequestPolicy;
pub use session::{Cookie, Session, Stored};
pub use settings::{ConsentRule, Proxy, TabSettings, Viewport};
pub use state::{Tab, TabError};
pub use steps::{Action, Patience, Selector, Step};
