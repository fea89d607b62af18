//! Says when a tab draws, in a browser that leaves that to us. Laying out and painting a half-loaded
//! page 60 times a second is a tenth of its cost, and only a page that asks for frames can tell.

use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::connection::CallId;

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
    under_way: Option<CallId>,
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
        (self.due, self.last_began) = (self.is_on_demand().then(|| Instant::now() + FIRST_FRAME_WAIT), None);
    }

    pub fn page_closed(&mut self) {
        self.due = None;
    }

    pub fn ask(&mut self) {
        let soonest = self.last_began.map_or_else(Instant::now, |last| last + ASKED_INTERVAL);
        self.due = self.due.map(|due| due.min(soonest));
    }

    pub fn next_frame_at(&self) -> Option<Instant> {
        self.due.filter(|_| self.under_way.is_none())
    }

    pub fn began(&mut self, call: CallId) {
        let now = Instant::now();
        (self.under_way, self.last_began, self.due) = (Some(call), Some(now), Some(now + UNASKED_INTERVAL));
    }

    pub fn on_reply(&mut self, call: CallId) {
        self.under_way.take_if(|under_way| *under_way == call);
    }

    pub fn is_between_frames(&self) -> bool {
        self.under_way.is_none()
    }
}
