//! Finds, starts and ends browsers.

mod config;
mod find;
mod identity;
mod launch;
mod running;
mod switches;

pub use config::{BrowserConfig, OLDEST_VERSION, Route, StartError};
pub use find::{find_browser, install_hint};
pub use identity::{Device, Identity};
pub use running::Browser;
pub use switches::is_root;
