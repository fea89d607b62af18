//! What is done with a tab: a page is loaded, its steps are run, and the tab is readied for the next.

mod download;
mod finish;
mod idle;
mod load;
mod recycle;
mod screenshot;
mod steps;

pub use download::{Download, DownloadError, download};
pub use load::{needs_plain_browser, visit};
pub use recycle::recycle;
pub use steps::throws;
