//! One machine's frontier: in memory, and rebuilt from the seeds and the journal on `resume`.

use parking_lot::{Mutex, MutexGuard};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Frontier, Lease, NETWORK};
use crate::config::CrawlOptions;
use crate::crawl::CrawlError;
use crate::output::Storage;
use crate::scan::{Entry, Loading, Meta, Outcome, PageCounts, Scan, ScanError};
use crate::task::Task;
use crate::urls::UrlKey;

/// Past this many, links go before later seeds, or a long list would pile them all up.
const MAX_LINKS_BEHIND_SEEDS: usize = 10_000;

pub struct LocalFrontier {
    state: Mutex<State>,
    storage: Mutex<Option<Storage>>,
    changed: Notify,
    loading: Mutex<Loading>,
}

/// Only hosts that are busy, paused or waited for have one.
#[derive(Default)]
struct Host {
    waiting: VecDeque<Task>,
    visiting: usize,
    next_start: Option<Instant>,
    /// When the crawler may next ask it for anything, by its `Crawl-delay` and `Retry-After`.
    next_turn: Option<Instant>,
}

#[derive(Default)]
struct Group {
    /// Unfinished pages, by depth.
    open: BTreeMap<u32, usize>,
    held: BTreeMap<u32, IndexSet<Task>>,
}

#[derive(Default)]
struct State {
    per_host: usize,
    delay: Duration,
    max_depth: u32,
    pages_left: u64,

    seeds: std::vec::IntoIter<String>,
    queue: VecDeque<Task>,
    hosts: IndexMap<String, Host>,
    /// Each host that has answered, with the time since which it has only failed.
    silent_since: HashMap<Box<str>, Option<Instant>>,
    retries: BTreeMap<(Instant, UrlKey), Task>,
    groups: HashMap<String, Group>,
    seen: HashSet<UrlKey>,
    sets: HashMap<UrlKey, Vec<UrlKey>>,
    /// Leases that still count against their host.
    visiting: HashSet<String>,
    leased: usize,
    unfinished: u64,
}

impl LocalFrontier {
    pub fn open(
        scan: &Scan,
        lock: File,
        meta: Meta,
        seeds: Vec<String>,
        options: &CrawlOptions,
    ) -> Result<Self, ScanError> {
        let mut state = State {
            per_host: options.per_host.max(1),
            delay: options.delay.0,
            max_depth: options.depth,
            ..State::default()
        };
        let mut found = Vec::new();
        let storage = Storage::open(scan, lock, meta, |entry| {
            let key = entry.task.key();
            state.seen.insert(key);
            entry.claims.iter().for_each(|set| state.sets.entry(*set).or_default().push(key));
            found.extend(entry.found);
        })?;
        state.pages_left = options.max_pages.map_or(u64::MAX, |limit| limit.saturating_sub(storage.pages().total));
        let keys: Vec<_> = seeds.par_iter().map(|url| Task::seed(url.clone()).key()).collect();
        let seeds: Vec<_> =
            seeds.into_iter().zip(keys).filter_map(|(url, key)| state.seen.insert(key).then_some(url)).collect();
        seeds.iter().for_each(|url| state.note_open(&Task::seed(url.clone())));
        state.seeds = seeds.into_iter();
        found.sort_by_key(|task| task.depth);
        found.into_iter().for_each(|task| state.offer(task));
        Ok(Self {
            state: Mutex::new(state),
            storage: Mutex::new(Some(storage)),
            changed: Notify::new(),
            loading: Mutex::new(Loading::open(scan)?),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The pages recorded, and how many more are expected so far.
    pub fn progress(&self) -> (PageCounts, u64) {
        let pages = self.storage.lock().as_ref().map(Storage::pages).unwrap_or_default();
        let state = self.state();
        (pages, state.unfinished.min(state.pages_left.saturating_add(state.leased as u64)))
    }

    /// Gives the storage, the number of URLs left, and whether a named one is among them.
    pub fn close(&self) -> (Storage, u64, bool) {
        let state = self.state();
        let held: HashSet<_> =
            state.groups.values().flat_map(|group| group.held.values().flatten()).map(Task::key).collect();
        let mut waiting = state.hosts.values().flat_map(|host| &host.waiting).chain(state.retries.values());
        self.loading.lock().close();
        let storage = self.storage.lock().take().expect("it is closed once");
        (
            storage,
            state.unfinished + held.difference(&state.seen).count() as u64,
            state.seeds.len() > 0 || waiting.any(Task::is_named),
        )
    }
}

impl State {
    /// Only a page whose links have links of their own can give another page a shorter way in.
    fn can_shorten(&self, task: &Task) -> bool {
        task.depth + 2 <= self.max_depth
    }

    fn note_open(&mut self, task: &Task) {
        self.unfinished += 1;
        if self.can_shorten(task) {
            *self.groups.entry(task.group()).or_default().open.entry(task.depth).or_default() += 1;
        }
    }

    fn offer(&mut self, task: Task) {
        let is_early =
            |group: &&mut Group| group.open.first_key_value().is_some_and(|(depth, _)| depth + 2 <= task.depth);
        if let Some(group) = self.groups.get_mut(&task.group()).filter(is_early) {
            group.held.entry(task.depth).or_default().insert(task);
        } else if self.seen.insert(task.key()) {
            self.note_open(&task);
            self.queue.push_back(task);
        }
    }

    fn note_closed(&mut self, task: &Task) {
        self.unfinished -= 1;
        let name = task.group();
        let Some(group) = self.groups.get_mut(&name).filter(|_| task.depth + 2 <= self.max_depth) else { return };
        *group.open.entry(task.depth).or_insert(1) -= 1;
        if group.open[&task.depth] == 0 {
            group.open.remove(&task.depth);
            let held = std::mem::take(&mut group.held);
            if group.open.is_empty() {
                self.groups.remove(&name);
            }
            held.into_values().flatten().for_each(|task| self.offer(task));
        }
    }

    fn take(&mut self, preferred: Option<&str>, now: Instant) -> Option<Task> {
        while let Some(due) = self.retries.first_entry().filter(|due| due.key().0 <= now) {
            let task = due.remove();
            self.hosts.entry(task.host().into()).or_default().waiting.push_front(task);
        }
        let per_host = self.per_host;
        let is_free = |host: &Host| host.visiting < per_host && host.next_start.is_none_or(|start| start <= now);
        let is_ready = |host: &Host| is_free(host) && !host.waiting.is_empty();
        self.hosts.retain(|_, host| host.visiting > 0 || !host.waiting.is_empty() || !is_free(host));
        if self.hosts.contains_key(NETWORK) {
            return None;
        }
        let ready =
            preferred.and_then(|name| self.hosts.get_index_of(name)).filter(|&index| is_ready(&self.hosts[index]));
        if let Some(index) = ready.or_else(|| self.hosts.values().position(is_ready)) {
            return self.hosts[index].waiting.pop_front();
        }
        // A seed's links come before later seeds only where that keeps a tab on its site.
        let linked = self.queue.iter().take(64).position(|task| Some(task.host()) == preferred && self.seeds.len() > 0);
        let linked = linked.or((self.queue.len() > MAX_LINKS_BEHIND_SEEDS).then_some(0));
        let mut next = linked.and_then(|index| self.queue.remove(index));
        loop {
            let task = next.take().or_else(|| self.seeds.next().map(Task::seed)).or_else(|| self.queue.pop_front())?;
            match self.hosts.get_mut(task.host()).filter(|host| !is_free(host)) {
                Some(host) => host.waiting.push_back(task),
                None => return Some(task),
            }
        }
    }

    fn leave_host(&mut self, lease: &Lease) {
        if let Some(host) = self.hosts.get_mut(lease.task.host()).filter(|_| self.visiting.remove(&lease.id)) {
            host.visiting -= 1;
        }
    }
}

impl Frontier for LocalFrontier {
    async fn next(&self, host: Option<&str>) -> Result<Option<Lease>, CrawlError> {
        loop {
            let changed = self.changed.notified();
            let wake_at = {
                let (mut state, now) = (self.state(), Instant::now());
                if state.leased == 0 && (state.unfinished == 0 || state.pages_left == 0) {
                    return Ok(None);
                }
                if let Some(mut task) = (state.pages_left > 0).then(|| state.take(host, now)).flatten() {
                    let kills = self.loading.lock().begin(task.key())?;
                    if kills > 0 {
                        task.losses += kills;
                        state.retries.insert((now + task.wait_after_loss(), task.key()), task);
                        continue;
                    }
                    let next_start = Some(now + state.delay);
                    let host = state.hosts.entry(task.host().into()).or_default();
                    (host.visiting, host.next_start) = (host.visiting + 1, next_start);
                    (state.pages_left, state.leased) = (state.pages_left - 1, state.leased + 1);
                    state.visiting.insert(task.url.clone());
                    return Ok(Some(Lease { id: task.url.clone(), task }));
                }
                let times = state
                    .hosts
                    .values()
                    .filter_map(|host| host.next_start)
                    .chain(state.retries.keys().map(|(due, _)| *due).take(1));
                times.filter(|time| *time > now).min().unwrap_or(now + Duration::from_secs(60))
            };
            let _ = tokio::time::timeout_at(wake_at, changed).await;
        }
    }

    async fn claim(&self, set: UrlKey, member: UrlKey, limit: u32) -> Result<bool, CrawlError> {
        let mut state = self.state();
        let members = state.sets.entry(set).or_default();
        if !members.contains(&member) && members.len() < limit as usize {
            members.push(member);
        }
        Ok(members.contains(&member))
    }

    fn leave_host(&self, lease: &Lease) {
        self.state().leave_host(lease);
        self.changed.notify_waiters();
    }

    async fn pause_host(&self, host: &str, span: Duration) -> Result<(), CrawlError> {
        let mut state = self.state();
        let host = state.hosts.entry(host.into()).or_default();
        let until = Some(Instant::now() + span);
        (host.next_start, host.next_turn) = (host.next_start.max(until), host.next_turn.max(until));
        Ok(())
    }

    async fn book_turn(&self, host: &str, gap: Duration) -> Result<Duration, CrawlError> {
        let (mut state, now) = (self.state(), Instant::now());
        let host = state.hosts.entry(host.into()).or_default();
        let turn = host.next_turn.map_or(now, |turn| turn.max(now));
        host.next_turn = Some(turn + gap);
        host.next_start = host.next_start.max(host.next_turn);
        Ok(turn - now)
    }

    async fn note_answer(&self, host: &str) -> Result<(), CrawlError> {
        self.state().silent_since.extend([(host.into(), None), (NETWORK.into(), None)]);
        Ok(())
    }

    async fn note_silence(&self, host: &str) -> Result<Option<Duration>, CrawlError> {
        let now = Instant::now();
        Ok(self.state().silent_since.get_mut(host).map(|since| now - *since.get_or_insert(now)))
    }

    async fn retry(&self, lease: Lease, after: Duration) -> Result<(), CrawlError> {
        let mut state = self.state();
        state.leave_host(&lease);
        (state.pages_left, state.leased) = (state.pages_left + 1, state.leased - 1);
        state.retries.insert((Instant::now() + after, lease.task.key()), lease.task);
        self.changed.notify_waiters();
        Ok(())
    }

    async fn finish(&self, lease: Lease, entry: &mut Entry) -> Result<bool, CrawlError> {
        {
            let state = self.state();
            entry.found.retain(|task| !state.seen.contains(&task.key()));
        }
        tokio::task::block_in_place(|| self.storage.lock().as_mut().expect("it is open").commit(entry))?;
        let mut state = self.state();
        state.leave_host(&lease);
        state.leased -= 1;
        state.pages_left += u64::from(matches!(entry.outcome, Outcome::Skipped(_)));
        entry.found.iter().for_each(|task| state.offer(task.clone()));
        state.note_closed(&lease.task);
        self.changed.notify_waiters();
        Ok(true)
    }
}
