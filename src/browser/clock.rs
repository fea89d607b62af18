//! Time that stands still while webvac is stopped, as a container or a virtual machine can be. A page that was
//! stopped with it has not used up its time.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Whoever waits for a page reads the clock at least this often.
pub const TICK: Duration = Duration::from_millis(250);
/// A longer gap between two readings was a stop, or else nobody was waiting.
const LONGEST_GAP: Duration = Duration::from_secs(1);

pub fn now() -> Instant {
    /// The true time of the last reading, and what it gave.
    static LAST: Mutex<Option<(Instant, Instant)>> = Mutex::new(None);
    let (mut last, real) = (LAST.lock(), Instant::now());
    let own = last.map_or(real, |(then, own)| own + (real - then).min(LONGEST_GAP));
    last.insert((real, own)).1
}
