//! How tabs load pages, and who they say they are.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::browser::collect::SourceCache;
use crate::recorder::{Recorder, RecorderOptions};
use crate::replay::Replay;
use crate::urls::{AddressGuard, NamedOrigins};

#[derive(Debug, Default)]
pub struct TabSettings {
    pub recording: RecorderOptions,
    pub xpaths: Vec<String>,
    pub screenshot: bool,
    pub source_maps: bool,
    /// Where to keep bodies during a visit, if they are wanted.
    pub spool_folder: Option<PathBuf>,

    pub timeout: Duration,
    pub dwell: Option<Duration>,
    /// How much of a page's time is watched after it has loaded. At zero, none is skipped.
    pub fast_forward: Duration,
    pub steps: Vec<Step>,

    pub cookies: Vec<Cookie>,
    pub headers: Vec<(String, String)>,
    pub viewport: Viewport,
    pub proxy: Option<Proxy>,
    pub replay: Option<Arc<Replay>>,
    pub insecure: bool,
    pub headful: bool,
    pub keep_state: bool,

    pub named: Arc<NamedOrigins>,
    /// Absent with `--allow-private`.
    pub guard: Option<AddressGuard>,
    pub shared: Shared,
}

/// Something that is done to each page once it has loaded.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Until an element matches this selector.
    WaitFor(String),
    Click(String),
    Scroll,
}

/// What is made or fetched once for all tabs.
#[derive(Debug, Default)]
pub struct Shared {
    recorder: OnceLock<Recorder>,
    pub(super) sources: SourceCache,
    /// The messages that a crawl is to give only once.
    warnings: Mutex<HashSet<String>>,
}

impl TabSettings {
    pub(super) fn paints_whole_viewport(&self) -> bool {
        self.headful || self.screenshot || self.steps.iter().any(|step| matches!(step, Step::Click(_)))
    }

    /// A page that is looked at, or watched for a set time, draws as it would on a desktop. Tabs that
    /// share their state must share a browser, where only one can draw on demand.
    pub fn can_draw_on_demand(&self) -> bool {
        !self.paints_whole_viewport() && self.dwell.is_none() && !self.keep_state
    }

    pub fn wants_bodies(&self) -> bool {
        self.recording.graph || self.spool_folder.is_some()
    }

    pub fn recorder(&self) -> &Recorder {
        self.shared.recorder.get_or_init(|| Recorder::new(&self.recording))
    }

    pub fn warn_once(&self, message: String) {
        if self.shared.warnings.lock().insert(message.clone()) {
            tracing::warn!("{message}");
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cookie {
    pub name: String,
    pub value: String,
    /// With a leading dot if subdomains get it too.
    pub domain: String,
    pub path: String,
    pub secure: bool,
    pub http_only: bool,
    pub same_site: Option<String>,
    /// Unix seconds, or none for a session cookie.
    pub expires: Option<f64>,
    /// The top-level site under which alone it is sent.
    pub partition: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Proxy {
    /// Scheme, host and port.
    pub server: String,
    pub credentials: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Viewport {
    pub width: u16,
    pub height: u16,
}

impl Default for Viewport {
    fn default() -> Self {
        Self { width: 1366, height: 768 }
    }
}

impl FromStr for Viewport {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |text: &str| text.trim().parse().ok().filter(|pixels| (1..=10_000).contains(pixels));
        let sides = text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
        let (width, height) = sides.ok_or("expected WIDTHxHEIGHT such as 1366x768, each from 1 to 10000")?;
        Ok(Self { width, height })
    }
}
