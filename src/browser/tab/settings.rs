//! How tabs load pages, and who they say they are.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Session, Step};
use crate::browser::collect::SourceCache;
use crate::browser::process::Device;
use crate::capture::Choice;
use crate::filters::FilterLists;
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
    pub consent: Option<Choice>,
    pub consent_rules: Vec<ConsentRule>,
    pub steps: Vec<Step>,
    /// Its first step is a navigation.
    pub login: Vec<Step>,
    pub blocks: Option<FilterLists>,

    /// A login replaces it.
    pub session: Mutex<Arc<Session>>,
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

/// A rule in autoconsent's format, and the frames that it is for.
#[derive(Debug)]
pub struct ConsentRule {
    pub json: serde_json::Value,
    pub in_top_frame: bool,
    pub in_other_frames: bool,
    pub urls: Option<regex::Regex>,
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
        self.headful
            || self.screenshot
            || self.consent.is_some()
            || self.steps.iter().chain(&self.login).any(Step::uses_pointer)
    }

    /// A page that is looked at, or watched for a set time, draws as it would on a desktop. Tabs that
    /// share their state must share a browser, where only one can draw on demand.
    pub fn can_draw_on_demand(&self) -> bool {
        !self.paints_whole_viewport() && self.dwell.is_none() && !self.keep_state
    }

    pub fn session(&self) -> Arc<Session> {
        self.session.lock().clone()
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

impl Viewport {
    pub fn of(device: Device) -> Self {
        let (width, height) = device.screen();
        Self { width, height }
    }
}

impl Default for Viewport {
    fn default() -> Self {
        Self::of(Device::default())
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
