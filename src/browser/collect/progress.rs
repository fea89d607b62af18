//! How far a tab has got with loading its page.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::browser::cdp::SessionId;
use crate::browser::cdp::protocol::FrameEvent;
use crate::browser::clock;
use crate::capture::Failure;
use crate::urls::without_fragment;

pub const MAX_DOCUMENTS: usize = 20;
/// A refresh due within this long is followed. It matches the recorder's horizon for timers.
const REFRESH_HORIZON: f64 = 1.0;
/// One to another URL is a redirect with a notice to read. Past this, it is more likely a session's timeout.
const REDIRECT_HORIZON: f64 = 10.0;
/// How long after a page asks to navigate we expect to see the request.
const NAVIGATION_GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Progress {
    /// Top-level commits so far.
    pub commits: usize,
    url: String,
    pub at_blank_page: bool,
    pub parsed: bool,
    has_loaded: bool,
    /// A top-level request is out, and the browser holds back our commands until it ends.
    pub navigating: bool,
    pub navigation_expected_until: Option<Instant>,
    pub awaits_refresh: bool,
    pub loading_frames: HashSet<String>,
    /// Until when each worker that has yet to run is waited for.
    pub starting_workers: HashMap<SessionId, Instant>,
    /// Rises whenever something starts that an idle check made earlier would have missed.
    pub activity: u64,
    pub crashed: bool,
    pub failure: Option<Failure>,
}

impl Progress {
    /// For the next page. A renderer that has crashed stays so.
    pub fn restart(&mut self) {
        *self = Self { crashed: self.crashed, ..Self::default() };
    }

    pub fn is_loaded(&self) -> bool {
        self.has_loaded && !self.navigating
    }

    /// The first cause is the one to report.
    pub fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    pub fn navigation_answered(&mut self, error: Option<String>) {
        if let Some(code) = error {
            self.fail(Failure::Network { code });
        }
    }

    pub fn committed(&mut self, url: &str) {
        self.at_blank_page = url == "about:blank";
        // A new tab may still be on its way to its first, blank page.
        if self.at_blank_page && self.commits == 0 {
            return;
        }
        (self.commits, self.url) = (self.commits + 1, without_fragment(url).into());
        (self.parsed, self.navigating) = (false, false);
        (self.has_loaded, self.navigation_expected_until) = (false, None);
        self.loading_frames.clear();
        if self.commits > MAX_DOCUMENTS {
            self.fail(Failure::NavigationLoop { limit: MAX_DOCUMENTS });
        }
    }

    pub fn on_page_event(&mut self, method: &str, event: &FrameEvent, main_frame: &str, from_page: bool) {
        let is_main = event.frame_id == main_frame;
        let horizon = if without_fragment(&event.url) == self.url { REFRESH_HORIZON } else { REDIRECT_HORIZON };
        match method {
            "Page.domContentEventFired" if from_page => self.parsed = true,
            "Page.loadEventFired" if from_page => self.note_loaded(),
            "Page.frameStoppedLoading" if is_main => {
                self.note_loaded();
                self.loading_frames.clear();
            }
            "Page.frameStartedLoading" | "Page.frameRequestedNavigation" if !is_main => {
                self.activity += 1;
                if method == "Page.frameStartedLoading" {
                    self.loading_frames.insert(event.frame_id.clone());
                }
            }
            "Page.frameStoppedLoading" | "Page.frameDetached" if event.reason != "swap" => {
                self.loading_frames.remove(&event.frame_id);
            }
            "Page.frameRequestedNavigation" => self.expect_navigation(0.0),
            "Page.frameScheduledNavigation" if is_main && event.delay > 0.0 && event.delay <= horizon => {
                self.expect_navigation(event.delay);
            }
            "Page.frameScheduledNavigation" if is_main && event.reason.ends_with("Refresh") && event.delay == 0.0 => {
                self.expect_navigation(0.0);
            }
            "Page.navigatedWithinDocument" if is_main => self.navigation_expected_until = None,
            _ => {}
        }
    }

    fn note_loaded(&mut self) {
        self.has_loaded = self.commits > 0;
    }

    fn expect_navigation(&mut self, delay_seconds: f64) {
        (self.activity, self.awaits_refresh) = (self.activity + 1, delay_seconds > 0.0);
        self.navigation_expected_until = Some(clock::now() + Duration::from_secs_f64(delay_seconds) + NAVIGATION_GRACE);
    }
}
