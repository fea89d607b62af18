//! Says when a tab draws, in a browser that leaves that to us. Laying out and painting a half-loaded
//! page 60 times a second is a tenth of its cost, and only a page that asks for frames can tell.

use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;

use crate::browser::clock;

/// The first frame waits this long for the page to ask for one, or to be done.
const FIRST_FRAME_WAIT: Duration = Duration::from_secs(1);
const ASKED_INTERVAL: Duration = Duration::from_micros(16_667);
/// For what needs frames without asking: observers, lazy images and CSS animations.
const UNASKED_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Drawing {
    /// Without it, the tab draws by itself and no frame is ever due.
    permit: Option<OwnedSemaphorePermit>,
    /// None while the tab shows no page.
    due: Option<Instant>,
    last_began: Option<Instant>,
    /// The browser takes one frame at a time.
    is_under_way: bool,
    has_new_animation: bool,
    /// A frame never ended, and the page got none after it.
    pub has_stalled: bool,
}

impl Drawing {
    pub fn new(permit: Option<OwnedSemaphorePermit>) -> Self {
        Self { permit, ..Self::default() }
    }

    pub fn is_on_demand(&self) -> bool {
        self.permit.is_some()
    }

    pub fn page_committed(&mut self) {
        (self.due, self.last_began) = (self.is_on_demand().then(|| clock::now() + FIRST_FRAME_WAIT), None);
    }

    pub fn page_closed(&mut self) {
        self.due = None;
    }

    pub fn ask(&mut self) {
        let soonest = self.last_began.map_or_else(clock::now, |last| last + ASKED_INTERVAL);
        self.due = self.due.map(|due| due.min(soonest));
    }

    /// An animation begins in one frame and starts its clock in the next, so a slow pace would shift its events.
    pub fn animation_created(&mut self) {
        self.has_new_animation = true;
        if self.last_began.is_some() {
            self.ask();
        }
    }

    pub fn next_frame_at(&self) -> Option<Instant> {
        self.due.filter(|_| !self.is_under_way)
    }

    pub fn began(&mut self) {
        let interval = if std::mem::take(&mut self.has_new_animation) { ASKED_INTERVAL } else { UNASKED_INTERVAL };
        let now = clock::now();
        (self.is_under_way, self.last_began, self.due) = (true, Some(now), Some(now + interval));
    }

    pub fn ended(&mut self) {
        self.is_under_way = false;
    }

    pub fn is_between_frames(&self) -> bool {
        !self.is_under_way
    }
}
