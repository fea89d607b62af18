//! A browser that is running: one that we launched, or one that we only connected to.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::identity::{VersionGuess, major_version};
use super::launch::Process;
use super::{BrowserConfig, Identity, OLDEST_VERSION, StartError};
use crate::browser::cdp::commands;
use crate::browser::cdp::protocol::Version;
use crate::browser::cdp::{BrowserLost, COMMAND_LIMIT, Connection};

const PING_LIMIT: Duration = Duration::from_secs(10);

pub struct Browser {
    pub(in crate::browser) connection: Connection,
    /// Such as `HeadlessChrome/156.0.8078.73`.
    product: String,
    pub identity: Identity,
    pub blocks_third_party_cookies: bool,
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
        let attach =
            commands::auto_attach(&Vec::from_iter(["shared_worker", "service_worker"].into_iter().chain(popups)));
        browser.connection.call::<serde_json::Value>(attach, COMMAND_LIMIT).await.map_err(StartError::Lost)?;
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
        let Ok(version) = connection.call::<Version>(commands::get_version(), COMMAND_LIMIT).await else {
            return Err(match &mut process {
                Some(process) => process.explain_failure(),
                None => StartError::CannotConnect("it does not answer".into()),
            });
        };
        Ok(Self {
            connection,
            product: version.product,
            identity: config.identity.clone(),
            blocks_third_party_cookies: config.blocks_third_party_cookies,
            drawing_on_demand: Arc::new(Semaphore::new(1)),
            process,
        })
    }

    fn is_headless_shell(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.mode.is_headless_shell)
    }

    /// Whether frames of different sites are in one process.
    pub fn shares_processes(&self) -> bool {
        self.process.as_ref().is_some_and(|process| !process.mode.isolates_sites)
    }

    pub fn product(&self) -> &str {
        &self.product
    }

    pub fn draws_on_demand(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.mode.draws_on_demand)
    }

    pub fn claim_drawing_on_demand(&self) -> Option<OwnedSemaphorePermit> {
        self.drawing_on_demand.clone().try_acquire_owned().ok().filter(|_| self.draws_on_demand())
    }

    pub fn is_lost(&self) -> bool {
        self.connection.is_closed()
    }

    /// Tells a page that hangs from a browser that does.
    pub async fn check_alive(&self) -> Result<(), BrowserLost> {
        self.connection.call::<Version>(commands::get_version(), PING_LIMIT).await.map(drop)
    }

    /// Ends a browser that we launched. From any other, disconnecting takes away just our contexts.
    pub fn close(&self) {
        self.connection.close();
        if let Some(process) = &self.process {
            process.end();
        }
    }
}
