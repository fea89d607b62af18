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
    Browser, BrowserConfig, Device, INDEX, Identity, OLDEST_VERSION, Route, StartError, find_browser, install_shell,
    is_root, prefer_shell,
};
pub use tab::{
    Action, ConsentRule, Context, Cookie, Patience, Proxy, Selector, Session, Step, Stored, Tab, TabError, TabSettings,
    Viewport,
};
pub use visit::{Download, DownloadError, download, download_for, log_in, needs_plain_browser, recycle, visit};
