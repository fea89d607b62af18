//! Drives Chromium. This module alone speaks the DevTools protocol; what it yields is a
//! [`Capture`](crate::capture::Capture).

mod bodies;
mod connection;
mod context;
mod download;
mod drawing;
mod find;
mod finish;
mod identity;
mod interact;
mod intercept;
mod isolation;
mod launch;
mod log;
mod network;
mod progress;
mod protocol;
mod recorder;
mod screenshot;
mod session;
mod settings;
mod sources;
mod tab;
mod visit;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::GetVersionParams;
use chromiumoxide::cdp::browser_protocol::target::{FilterEntry, SetAutoAttachParams, TargetFilter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use connection::Connection;
pub use context::Context;
pub use download::{Download, DownloadError};
pub use find::{find_browser, install_hint};
pub use identity::Identity;
use identity::{VersionGuess, major_version};
use launch::Process;
pub use launch::is_root;
pub use settings::{Cookie, Proxy, TabSettings, Viewport};
pub use tab::Tab;
pub use visit::VisitError;

/// How long a healthy browser may take over a command that involves no page.
const COMMAND_LIMIT: Duration = Duration::from_secs(30);
const PING_LIMIT: Duration = Duration::from_secs(10);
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
    #[error("no Chromium, Chrome, Edge or Brave was found\nhint: {}, or name one with --browser PATH", install_hint())]
    NotFound,
    #[error("cannot run the browser {}: {source}\nhint: check --browser and WEBVAC_BROWSER, or {}", path.display(), install_hint())]
    CannotRun { path: PathBuf, source: std::io::Error },
    #[error(
        "the browser cannot start its sandbox\n\
         hint: on Ubuntu 23.10 and later, give it an AppArmor profile that allows `userns`, or use Google's .deb, which has one\n\
         hint: in a container, use a seccomp profile that allows user namespaces\n\
         hint: only where the container is itself your sandbox, pass --browser-arg=--no-sandbox"
    )]
    NoSandbox,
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
}

/// The browser died or hung. Whatever it was doing has to be done again in a new one.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the browser died or stopped answering")]
pub struct BrowserLost;

pub struct Browser {
    connection: Connection,
    /// Such as `HeadlessChrome/156.0.8078.73`.
    product: String,
    identity: Identity,
    /// Held by the one tab that draws on demand. A second would crash the GPU process, which
    /// cannot tell their frames apart.
    drawing_on_demand: Arc<Semaphore>,
    /// Absent for a browser that we only connected to.
    process: Option<Process>,
}

impl Browser {
    pub async fn start(config: &BrowserConfig) -> Result<Arc<Self>, StartError> {
        let guess = VersionGuess::open();
        let guessed = guess.get();
        let mut browser = Self::connect(config, guessed.unwrap_or_default()).await?;
        let major = major_version(&browser.product).unwrap_or_default();
        if major < OLDEST_VERSION && !config.allow_private {
            return Err(StartError::TooOld(browser.product.clone()));
        }
        if browser.process.is_some() && guessed != Some(major) {
            guess.set(major);
            browser.close();
            browser = Self::connect(config, major).await?;
        }
        // These belong to no page, so only the browser itself announces them. The headless shell opens no pop-ups.
        let popups = (!browser.is_headless_shell()).then_some("page");
        browser.connection.notify(None, auto_attach(["shared_worker", "service_worker"].into_iter().chain(popups)));
        Ok(Arc::new(browser))
    }

    /// `major` is the version for the user agent to name.
    async fn connect(config: &BrowserConfig, major: usize) -> Result<Self, StartError> {
        let (connection, mut process) = match &config.cdp_url {
            Some(url) => (Connection::over_websocket(url).await.map_err(StartError::CannotConnect)?, None),
            None => {
                let (process, pipe) = Process::launch(config, major)?;
                (Connection::over_pipe(pipe), Some(process))
            }
        };
        let Ok(version) = connection.call(GetVersionParams::default(), COMMAND_LIMIT).await else {
            return Err(match &mut process {
                Some(process) => process.explain_failure(),
                None => StartError::CannotConnect("it does not answer".into()),
            });
        };
        Ok(Self {
            connection,
            product: version.product,
            identity: config.identity.clone(),
            drawing_on_demand: Arc::new(Semaphore::new(1)),
            process,
        })
    }

    fn is_headless_shell(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.is_headless_shell)
    }

    /// Whether frames of different sites are in one process.
    fn shares_processes(&self) -> bool {
        self.process.as_ref().is_some_and(|process| !process.isolates_sites)
    }

    pub fn product(&self) -> &str {
        &self.product
    }

    pub fn draws_on_demand(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.draws_on_demand)
    }

    fn claim_drawing_on_demand(&self) -> Option<OwnedSemaphorePermit> {
        self.drawing_on_demand.clone().try_acquire_owned().ok().filter(|_| self.draws_on_demand())
    }

    pub fn is_lost(&self) -> bool {
        self.connection.is_closed()
    }

    /// Tells a page that hangs from a browser that does.
    async fn check_alive(&self) -> Result<(), BrowserLost> {
        self.connection.call(GetVersionParams::default(), PING_LIMIT).await.map(drop)
    }

    /// Ends a browser that we launched. From any other, disconnecting takes away just our contexts.
    pub fn close(&self) {
        self.connection.close();
        if let Some(process) = &self.process {
            process.end();
        }
    }
}

/// Has targets of these types attached while paused, so that none runs before we record it.
fn auto_attach<'a>(types: impl IntoIterator<Item = &'a str>) -> SetAutoAttachParams {
    let entry = |kind: &str| FilterEntry { exclude: None, r#type: Some(kind.into()) };
    SetAutoAttachParams {
        flatten: Some(true),
        filter: Some(TargetFilter::new(types.into_iter().map(entry).collect::<Vec<_>>())),
        ..SetAutoAttachParams::new(true, true)
    }
}
