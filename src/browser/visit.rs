//! What is done with a tab: a page is loaded, its steps are run, and the tab is readied for the next.

mod consent;
mod download;
mod finish;
mod forms;
mod idle;
mod load;
mod login;
mod probing;
mod recycle;
mod screenshot;
mod steps;

pub use download::{Download, DownloadError, download, download_for};
pub use load::{needs_plain_browser, visit};
pub use login::log_in;
pub use recycle::recycle;
pub use steps::throws;
