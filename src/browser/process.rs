//! Finds, starts and ends browsers.

mod config;
mod find;
mod identity;
mod install;
mod launch;
mod running;
mod switches;

pub use config::{BrowserConfig, OLDEST_VERSION, Route, StartError};
pub use find::find_browser;
pub use identity::{Device, Identity};
pub use install::{INDEX, install_shell, prefer_shell};
pub use running::Browser;
pub use switches::is_root;
