//! How many pages load at once. Unless the user says, it grows while the processors have time to spare.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::watch;

const MEMORY_PER_TAB: u64 = 400 << 20;
const MOST_TABS_PER_CORE: usize = 6;
const INTERVAL: Duration = Duration::from_millis(150);
const SPARE_TIME: f64 = 0.2;
/// After this many intervals with no time to spare, one tab goes.
const BUSY_INTERVALS: u32 = 20;

pub struct Pace {
    least: usize,
    pub most: usize,
    pub allowed: watch::Sender<usize>,
    /// Workers that hold a lease.
    pub busy: AtomicUsize,
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn memory() -> u64 {
    #[cfg(target_os = "linux")]
    let machine = {
        let system = rustix::system::sysinfo();
        system.totalram * u64::from(system.mem_unit)
    };
    // Elsewhere `govern` has no figures, and adds no tabs.
    #[cfg(not(target_os = "linux"))]
    let machine = u64::MAX;
    let container =
        std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|limit| limit.trim().parse().ok());
    machine.min(container.unwrap_or(u64::MAX))
}

/// Idle and total processor time, where the system tells.
fn processor_times() -> Option<(f64, f64)> {
    let stat = std::fs::read_to_string("/proc/stat").ok()?;
    let times: Vec<f64> = stat.lines().next()?.split_whitespace().filter_map(|time| time.parse().ok()).collect();
    Some((*times.get(3)?, times.iter().sum()))
}

impl Pace {
    pub fn new(fixed: Option<usize>) -> Self {
        let most =
            fixed.unwrap_or((cores() * MOST_TABS_PER_CORE).min((memory() / MEMORY_PER_TAB) as usize)).clamp(1, 1024);
        let least = if fixed.is_some() { most } else { most.min(cores().max(2)) };
        Self { least, most, allowed: watch::Sender::new(least), busy: AtomicUsize::new(0) }
    }

    pub async fn govern(&self) -> Option<()> {
        let (mut before, mut busy_for) = (processor_times()?, 0);
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now = processor_times()?;
            let (has_spare_time, allowed) =
                ((now.0 - before.0) > SPARE_TIME * (now.1 - before.1), *self.allowed.borrow());
            (before, busy_for) = (now, if has_spare_time { 0 } else { busy_for + 1 });
            if has_spare_time && allowed < self.most && self.busy.load(Ordering::Relaxed) >= allowed {
                self.allowed.send_modify(|allowed| {
                    *allowed = self.most.max(*allowed).min(allowed.saturating_add(cores().div_ceil(2)))
                });
            } else if busy_for % BUSY_INTERVALS == BUSY_INTERVALS - 1 && allowed > self.least {
                self.allowed.send_modify(|allowed| *allowed -= 1);
            }
        }
    }
}
