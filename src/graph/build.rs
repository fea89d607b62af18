//! Builds the graph of one top-level document from its log.
//!
//! The recorder's events give the order. The browser reports scripts, frames and requests apart from
//! them, and often before the element that caused them, so those wait on an agenda until their
//! time has come and their cause is in the graph.

mod actors;
mod calls;
mod claims;
mod dom;
mod frames;
mod imports;
mod listeners;
mod output;
mod queued;
mod reachability;
mod requests;
mod scripts;
mod senders;
mod written;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use actors::{Actor, Sites};
use calls::Calls;
use claims::{Claims, css_urls};
use dom::Dom;
use frames::Frames;
use imports::Imports;
use listeners::Listeners;
use output::Output;
use queued::Queued;
use rayon::prelude::*;
use requests::Requests;
use scripts::Scripts;
use senders::Senders;
use written::{Parsed, Written};

use super::{Description, PageGraph};
use crate::capture::{
    Batch, DocumentLog, Entry, Event, HubId, Millis, QueuedKind, RealmId, ReplayCounts, ScriptIndex, Via,
};

pub const FORMAT_VERSION: &str = "0.7.7";

pub struct Built {
    pub graph: PageGraph,
    /// The DOM of a document that navigated away before it could be read.
    pub last_html: Option<String>,
}

/// Something that the browser reported, and that goes into the graph once its cause has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    Request(usize),
    Script(ScriptIndex),
    /// An index into the log's entries.
    Console(usize),
    Fired {
        listener: usize,
        trusted: bool,
    },
}

/// Whether a task may still wait for its cause.
#[derive(Clone, Copy, PartialEq)]
enum Patience {
    MayWait,
    LastChance,
}

#[derive(Default)]
struct Losses {
    timers_pending: u64,
    events: u64,
    calls: u64,
    values: u64,
    faults: u64,
}

struct Builder<'a> {
    log: &'a DocumentLog,
    out: Output,
    /// Of the batch being read.
    hub: HubId,
    realm: RealmId,
    actor: Actor,
    via: Via,
    /// Counts the recorder's changes of actor.
    action: u64,

    /// By time, in tenths of a millisecond.
    agenda: BinaryHeap<Reverse<(u64, Task)>>,
    stalled: Vec<Task>,

    dom: Dom,
    frames: Frames,
    sites: Sites,
    scripts: Scripts,
    imports: OnceCell<Imports>,
    written: Written,
    queued: Queued,
    senders: Senders<'a>,
    claims: Claims,
    requests: Requests,
    listeners: Listeners,
    calls: Calls,
    losses: Losses,
    last_html: Option<String>,
}

pub fn build(log: &DocumentLog) -> Built {
    let batches: Vec<Option<Batch>> = log.entries.par_iter().map(parse_batch).collect();
    let senders = Senders::new(log, &batches);
    let mut builder = Builder {
        log,
        out: Output::new(log.started_at),
        hub: 0,
        realm: RealmId(0),
        actor: Actor::PARSER,
        via: Via::Plain,
        action: 0,
        agenda: BinaryHeap::new(),
        stalled: Vec::new(),
        dom: Dom::default(),
        frames: Frames::new(log, &batches),
        sites: Sites::default(),
        scripts: Scripts::new(log),
        imports: OnceCell::new(),
        written: Written::default(),
        queued: Queued::new(&batches),
        claims: Claims::new(log, &batches, &senders),
        senders,
        requests: Requests::new(log),
        listeners: Listeners::default(),
        calls: Calls::default(),
        losses: Losses::default(),
        last_html: None,
    };
    builder.open_top_documents();
    for (index, exchange) in log.exchanges.iter().enumerate() {
        builder.schedule(exchange.hops[0].sent_at, Task::Request(index));
    }
    for (index, (entry, batch)) in log.entries.iter().zip(batches).enumerate() {
        builder.read_entry(index, entry, batch);
    }
    builder.finish()
}

fn parse_batch(entry: &Entry) -> Option<Batch> {
    let Entry::Batch { json, .. } = entry else { return None };
    serde_json::from_str(json).inspect_err(|error| tracing::warn!(%error, "cannot read a batch from the recorder")).ok()
}

impl Builder<'_> {
    fn read_entry(&mut self, index: usize, entry: &Entry, batch: Option<Batch>) {
        match (entry, batch) {
            (Entry::Batch { realm, .. }, Some(Batch(hub, events))) => {
                (self.hub, self.realm) = (hub, *realm);
                for event in events {
                    self.read_event(event);
                }
                self.open_pending_frames();
                self.retry_stalled(Patience::MayWait);
            }
            (Entry::Batch { .. }, None) => self.losses.faults += 1,
            (Entry::Trace { hub, site, stack }, _) => self.sites.traced(*hub, *site, stack),
            (Entry::Compiled(script), _) => {
                self.scripts.compiled(self.log, *script);
                self.schedule(self.log.scripts[script.0].seen_at, Task::Script(*script));
                self.stalled.push(Task::Script(*script));
            }
            (Entry::Console { at, .. }, _) => self.schedule(*at, Task::Console(index)),
            (Entry::FrameAttached { frame, .. }, _) => self.frames.attached(frame),
            (Entry::FrameNavigated { frame, loader, url }, _) => self.frames.navigated(frame, loader, url),
            (Entry::FrameOwner { .. }, _) => {}
        }
    }

    fn read_event(&mut self, event: Event) -> Option<()> {
        if !matches!(
            event,
            Event::Attribute(..) | Event::WantsUrl(..) | Event::StyleText(..) | Event::ListenerAdded(..)
        ) {
            self.leave_written();
        }
        match event {
            Event::Act(site, tenths, via) => {
                self.run_agenda(tenths);
                self.out.advance_to(tenths as f64 / 10.0);
                self.actor = self.actor_at(site);
                self.via = Via::from(&*via);
                if let Some(maker) = self.frames.blank_maker.take_if(|_| self.via == Via::Blank) {
                    self.actor = maker;
                }
                self.actor.ambiguous |= self.via == Via::Inferred;
                self.action += 1;
            }
            Event::ScriptName(key, hash, url) => self.sites.name_script(self.hub, key, hash, url),
            Event::Site(id, document, context, position, stack) => {
                self.sites.define(self.hub, id, document, context, position, serde_json::from_str(&stack).ok()?);
            }
            Event::TracedSite(id, context, fallback) => self.sites.define_traced(self.hub, id, context, fallback),

            Event::WindowDocument(id, origin, _) => self.bind_window_document(id, &origin),
            Event::DetachedDocument(id, url, maker) => self.add_detached_document(id, &url, maker),
            Event::Element(id, document, parent, previous, name, namespace) => {
                let document = self.document_for(document, parent)?;
                self.follow_written(document, Parsed::Element(&name));
                self.add_element(id, document, &name, &namespace);
                self.insert_reported(id, parent, previous);
            }
            Event::Leaf(id, document, parent, previous, node_type, text) => {
                let document = self.document_for(document, parent)?;
                self.follow_written(document, Parsed::Leaf(&text));
                self.add_leaf(id, document, node_type, text);
                self.insert_reported(id, parent, previous);
            }
            Event::Fragment(id, document, host, kind) => {
                self.add_fragment(id, self.node(document)?, self.node(host), &kind)
            }
            Event::Insert(id, parent, previous) => self.insert_reported(id, parent, previous)?,
            Event::Remove(id, parent) => self.remove_from(self.node(id)?, self.node(parent)?),
            Event::Children(parent, children) => self.set_children(self.node(parent)?, &children),
            Event::Adopt(id, document) => self.adopt(self.node(id)?, self.node(document)?),
            Event::Attribute(id, name, value) => self.set_attribute(self.node(id)?, name, value),
            Event::Attributes(id, attributes) => self.set_attributes(self.node(id)?, attributes),
            Event::TextEdit(id, text) => self.edit_text(self.node(id)?, text),

            Event::Written(document, running, text) => self.note_written(self.node(document)?, running, &text),

            Event::WantsUrl(id, url) => self.note_script_url(id, &url)?,
            Event::StyleText(0, css, base) => {
                css_urls(&css, &base).iter().for_each(|url| self.queue_code(QueuedKind::Load, &url.as_str().into()));
            }
            Event::StyleText(..) => {}
            Event::Loaded(id, url, outcome) => self.add_shared_load(id, &url, outcome)?,
            Event::QueuedCode(kind, code) => self.queue_code(kind, &code),

            Event::CallbackText(key, text) => self.listeners.name_callback(self.hub, key, text),
            Event::ListenerAdded(id, node, target, kind, callback, element) => {
                self.add_listener(id, node, target, kind, callback, element);
            }
            Event::ListenerRemoved(id, cause) => self.remove_listener(id, &cause)?,
            Event::ListenerFired(id, trusted) => {
                let task = Task::Fired { listener: self.listeners.index(self.hub, id)?, trusted };
                self.attempt(task, Patience::MayWait);
            }

            Event::Storage(area, access, document, key, value) => self.add_storage(area, access, document, &key, value),
            Event::Call(number, document, name, is_builtin, args, result, threw, cut) => {
                let call = calls::Call { name: &name, is_builtin, args: &args, result: result.as_ref(), threw, cut };
                self.add_call(number, document, &call);
            }
            Event::Settled(number, value) => self.settle_call(number, &value)?,

            Event::LastHtml(html) => self.last_html = Some(html),
            Event::Totals(timers, events, calls, values, faults) => {
                let losses = &mut self.losses;
                losses.timers_pending += timers;
                losses.events += events;
                losses.calls += calls;
                losses.values += values;
                losses.faults += faults;
            }
        }
        Some(())
    }

    fn schedule(&mut self, at: Millis, task: Task) {
        self.agenda.push(Reverse(((at * 10.0) as u64, task)));
    }

    fn run_agenda(&mut self, until_tenths: u64) {
        while let Some(&Reverse((at, task))) = self.agenda.peek().filter(|next| next.0.0 <= until_tenths) {
            self.agenda.pop();
            if !self.is_done(task) {
                self.out.advance_to((at as f64 / 10.0).min(self.log.ended_at));
                self.attempt(task, Patience::MayWait);
            }
        }
    }

    fn is_done(&self, task: Task) -> bool {
        matches!(task, Task::Script(script) if self.scripts.is_placed(script))
    }

    fn attempt(&mut self, task: Task, patience: Patience) {
        let done = match task {
            Task::Request(index) => self.advance_request(index, patience),
            Task::Script(script) => self.place_script(script, None, patience).map(drop),
            Task::Console(entry) => self.add_console_message(entry, patience),
            Task::Fired { listener, trusted } => self.fire_listener(listener, trusted, patience),
        };
        if done.is_none() && patience == Patience::MayWait {
            self.stalled.push(task);
        }
    }

    fn retry_stalled(&mut self, patience: Patience) {
        for task in std::mem::take(&mut self.stalled) {
            self.attempt(task, patience);
        }
    }

    fn finish(mut self) -> Built {
        self.open_pending_frames();
        self.retry_stalled(Patience::MayWait);
        while !self.agenda.is_empty() || !self.stalled.is_empty() {
            self.run_agenda(u64::MAX);
            self.retry_stalled(Patience::LastChance);
        }
        self.out.advance_to(self.log.ended_at);
        self.fill_blank_documents();
        self.keep_frame_owners_reachable();
        self.add_final_tree();
        let description = self.describe();
        Built { graph: PageGraph { description, graph: self.out.into_graph() }, last_html: self.last_html }
    }

    fn describe(&self) -> Description {
        let (log, losses) = (self.log, &self.losses);
        let calls_dropped = losses.calls + log.console_messages_dropped;
        let partial = log.ended_early.is_some() || losses.events + calls_dropped + losses.faults > 0;
        let counts = [
            ("unattributed", self.out.unattributed),
            ("ambiguous", self.out.ambiguous),
            ("events_dropped", losses.events),
            ("calls_dropped", calls_dropped),
            ("values_cut", losses.values),
            ("recorder_faults", losses.faults),
            ("bodies_missing", self.requests.bodies_missing),
            ("sources_missing", self.scripts.sources_missing),
            ("requests_pending", self.requests.pending),
            ("timers_pending", losses.timers_pending),
        ];
        let replayed = log.is_replayed.then(|| ReplayCounts::of(&log.exchanges));
        let replayed = replayed.map(|counts| [("replay_inexact", counts.inexact), ("replay_missed", counts.missed)]);
        let notes = [("version", env!("CARGO_PKG_VERSION").to_owned()), ("partial", partial.to_string())]
            .into_iter()
            .chain(log.ended_early.clone().map(|reason| ("ended_early", reason)))
            .chain(log.fast_forwarded.map(|span| ("fast_forwarded_ms", span.to_string())))
            .chain((!log.popups.is_empty()).then(|| ("blocked_popups", serde_json::json!(log.popups).to_string())))
            .chain(replayed.into_iter().flatten().map(|(name, count)| (name, count.to_string())))
            .chain(counts.map(|(name, count)| (name, count.to_string())));
        Description {
            version: FORMAT_VERSION.into(),
            url: log.url.clone(),
            date: log.ended_at / 1000.0,
            duration_ms: self.out.now(),
            notes: notes.map(|(name, value)| (name.to_owned(), value)).collect(),
        }
    }
}
