//! A tab, and what stands beside it: its settings, its profile, its request policy, and what pages leave in it.

mod context;
mod drawing;
mod events;
mod policy;
mod profile;
mod residue;
mod settings;
mod skips;

pub use context::Context;
pub use events::{Tab, TabError};
pub use policy::RequestPolicy;
pub use settings::{Cookie, Proxy, Step, TabSettings, Viewport};
