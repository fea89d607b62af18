//! Drives Chromium. This module alone speaks the DevTools protocol; what it yields is a
//! [`Capture`](crate::capture::Capture). Its parts import in this order: pool, visit, tab, collect, process, cdp.

mod cdp;
mod clock;
mod collect;
mod pool;
mod process;
mod tab;
mod visit;

pub use cdp::BrowserLost;
pub use pool::Browsers;
pub use process::{
    Browser, BrowserConfig, Device, Identity, OLDEST_VERSION, Route, StartError, find_browser, install_hint, is_root,
};
pub use tab::{
    Action, ConsentRule, Context, Cookie, Patience, Proxy, Selector, Session, Step, Stored, Tab, TabError, TabSettings,
    Viewport,
};
pub use visit::{Download, DownloadError, download, log_in, needs_plain_browser, recycle, visit};
