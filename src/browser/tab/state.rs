//! One tab with its frames and workers, and all that is known of its page.

use std::collections::HashMap;
use std::sync::Arc;

use super::drawing::Drawing;
use super::residue::Residue;
use super::skips::Skips;
use super::{Context, RequestPolicy};
use crate::browser::cdp::commands;
use crate::browser::cdp::{BrowserLost, Link, SessionId};
use crate::browser::collect::{Bodies, NetworkLog, Progress, RealmKey, SessionKind, VisitLog};
use crate::capture::FrameId;

#[derive(Debug, thiserror::Error)]
pub enum TabError {
    #[error(transparent)]
    BrowserLost(#[from] BrowserLost),
    #[error("the browser refuses {0}")]
    Refused(String),
    #[error("cannot keep response bodies on disk: {0}")]
    Spool(#[from] std::io::Error),
}

pub struct Tab {
    pub context: Arc<Context>,
    /// The page's target, whose id is also its top frame's.
    pub(super) frame: FrameId,
    pub(in crate::browser) link: Link,
    pub(in crate::browser) sessions: HashMap<SessionId, SessionKind>,
    pub(in crate::browser) log: VisitLog,
    pub(in crate::browser) network: NetworkLog,
    pub(in crate::browser) bodies: Bodies,
    pub(in crate::browser) progress: Progress,
    pub(in crate::browser) drawing: Drawing,
    pub(in crate::browser) policy: RequestPolicy,
    pub(in crate::browser) residue: Residue,
    pub(in crate::browser) skips: Skips,
    /// What runs in each new document of the page's own session.
    pub(in crate::browser) start_scripts: Vec<String>,
    /// The probe's execution context beside each realm that has one.
    pub(in crate::browser) probes: HashMap<RealmKey, i64>,
    /// The first set-up command that the page's own session refused, and why.
    pub(super) refusal: Option<String>,
}

impl Drop for Tab {
    fn drop(&mut self) {
        // Disposing of the context closes its tabs, unless others keep it for its state.
        if Arc::strong_count(&self.context) > 1 {
            self.link.connection.notify(None, commands::close_target(&self.frame));
        }
    }
}
