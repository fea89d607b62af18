//! What ends a crawl, or one attempt at a page.

use super::PipelineError;
use crate::browser::{BrowserLost, StartError, TabError};
use crate::output::export::ExportError;
use crate::scan::ScanError;

/// Something that ends a crawl. A page that fails is data, and none of these.
#[derive(Debug, thiserror::Error)]
pub enum CrawlError {
    #[error(transparent)]
    Browser(#[from] StartError),
    #[error(transparent)]
    Scan(#[from] ScanError),
    #[error(transparent)]
    Export(#[from] ExportError),
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
    #[error(transparent)]
    Tab(TabError),
    #[error("{0}")]
    Frontier(String),
    #[error("the login failed: {0}\nhint: check the recording and its values; --headful shows it run")]
    Login(String),
}

/// Why a crawl ended with URLs left.
#[derive(Debug)]
pub enum Stop {
    /// By the signal's number.
    Signal(i32),
    TimeLimit,
    AuthWall(String),
    Error(CrawlError),
}

pub enum Interrupt {
    BrowserLost,
    /// `--max-time` ran out while the attempt waited for its turn.
    OutOfTime,
    Fatal(CrawlError),
}

impl From<BrowserLost> for Interrupt {
    fn from(_: BrowserLost) -> Self {
        Self::BrowserLost
    }
}

impl<E: Into<CrawlError>> From<E> for Interrupt {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

impl From<TabError> for Interrupt {
    fn from(error: TabError) -> Self {
        match error {
            TabError::BrowserLost(_) => Self::BrowserLost,
            other => Self::Fatal(CrawlError::Tab(other)),
        }
    }
}
