//! Which browser to start, and how; and why one did not start.

use std::path::PathBuf;

use super::Identity;
use crate::browser::cdp::BrowserLost;

/// Before this version, Local Network Access checks are missing or leave out WebSockets.
pub const OLDEST_VERSION: usize = 147;

#[derive(Clone, Debug, Default)]
pub struct BrowserConfig {
    pub executable: Option<PathBuf>,
    pub args: Vec<String>,
    pub cdp_url: Option<String>,
    pub headful: bool,
    pub allow_private: bool,
    /// Have one tab draw only when we say, if the browser can.
    pub draws_on_demand: bool,
    /// Give each site its own process in the headless shell too, which otherwise saves that time.
    pub isolates_sites: bool,
    pub blocks_third_party_cookies: bool,
    pub identity: Identity,
    pub route: Route,
}

/// How the browser's traffic leaves it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Route {
    #[default]
    Direct,
    Proxy,
    /// Only to replay proxies, whose certificate has the key with this hash.
    Replay {
        key_hash: String,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "no Chromium, Chrome, Edge or Brave was found\nhint: download one with `webvac doctor --install`, or name one with --browser PATH"
    )]
    NotFound,
    #[error("cannot run the browser {}: {source}\nhint: check --browser and WEBVAC_BROWSER, or run `webvac doctor --install`", path.display())]
    CannotRun { path: PathBuf, source: std::io::Error },
    #[error(
        "the browser cannot start its sandbox\n\
         hint: on Ubuntu 23.10 and later, give it an AppArmor profile that allows `userns`, or use Google's .deb, which has one\n\
         hint: in a container, use a seccomp profile that allows user namespaces\n\
         hint: only where the container is itself your sandbox, pass --browser-arg=--no-sandbox"
    )]
    NoSandbox,
    #[error(
        "the browser needs system libraries that are missing: {}\n\
         hint: on Debian and Ubuntu, `apt-file search NAME` names the package of each",
        .0.join(", ")
    )]
    MissingLibraries(Vec<String>),
    #[error("the browser {} did not start{output}\nhint: check --browser and --browser-arg; --headful needs a display", path.display())]
    Exited { path: PathBuf, output: String },
    #[error("cannot make the browser's temporary profile: {0}\nhint: set TMPDIR to a writable folder")]
    NoProfile(std::io::Error),
    #[error(
        "cannot connect to a browser at --cdp-url: {0}\nhint: it takes the webSocketDebuggerUrl that /json/version gives"
    )]
    CannotConnect(String),
    #[error(
        "{0} is too old to keep public pages from private addresses; webvac needs Chromium {OLDEST_VERSION} or later\n\
         hint: upgrade the browser, or pass --allow-private if the pages are your own"
    )]
    TooOld(String),
    #[error(transparent)]
    Lost(BrowserLost),
}
