//! Finds a place among the page's steps for what the browser reported: scripts, requests and console messages.
//! Each goes at its time, but after all that its edges lead from, and before any step that needs it.

use crate::capture::{Exchange, Millis, Outcome, ScriptIndex};
use crate::graph::build::index::{Change, Index, Moment};
use crate::graph::build::resolve::{Actor, Answers};

/// In the order that they are drawn at one place and time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Report {
    Script(ScriptIndex),
    /// A request's start is stage 0. Then comes each redirect, and last its answer.
    Request {
        number: usize,
        stage: usize,
    },
    Console(usize),
}

/// A moment, and a time in microseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub Moment, u64);

impl Slot {
    fn new(moment: Moment, time: Millis) -> Self {
        Self(moment, (time * 1000.0) as u64)
    }

    pub fn time(self) -> Millis {
        self.1 as f64 / 1000.0
    }
}

/// When each stage of a request came. A stream that never ends is complete once it has its response.
fn stage_times(exchange: &Exchange) -> impl Iterator<Item = Millis> {
    let answered_at = match &exchange.outcome {
        Outcome::Complete { at, .. } | Outcome::Failed { at, .. } => Some(*at),
        Outcome::Unanswered => exchange.last_hop().response.as_ref().map(|response| response.received_at),
    };
    exchange.hops.iter().map(|hop| hop.sent_at).chain(answered_at)
}

pub fn schedule(index: &Index, answers: &Answers) -> Vec<(Slot, Report)> {
    let (log, timeline) = (index.log, &index.timeline);
    let at =
        |time: Millis| Slot::new(timeline.moment_at(time), time.min(timeline.time_after(timeline.moment_at(time))));
    let after = |moment: Moment| Slot::new(moment, timeline.time_before(moment));
    let before = |moment: Moment| Slot::new(moment, timeline.time_after(moment));

    let mut scripts: Vec<_> = log
        .indexed_scripts()
        .map(|(id, script)| at(script.seen_at).min(before(answers.actors.deadlines[id.0])))
        .collect();
    for (moment, step) in timeline.steps.iter().enumerate() {
        if let Change::FireListener { listener, .. } = step.change
            && let Some(script) = answers.definers[listener.0].as_ref().and_then(|definer| definer.get())
        {
            scripts[script.0] = scripts[script.0].min(before(Moment(moment)));
        }
    }
    let parent_of = |id: usize| answers.origins[id].as_ref()?.executor.get()?.script();
    for id in (0..scripts.len()).rev() {
        parent_of(id).into_iter().for_each(|parent| scripts[parent.0] = scripts[parent.0].min(scripts[id]));
    }
    let mut reports = Vec::new();
    for (id, origin) in answers.origins.iter().enumerate() {
        let Some(origin) = origin else { continue };
        scripts[id] =
            parent_of(id).iter().map(|parent| scripts[parent.0]).fold(scripts[id].max(after(origin.ready)), Slot::max);
        reports.push((scripts[id], Report::Script(ScriptIndex(id))));
    }

    for (number, (exchange, requester)) in log.exchanges.iter().zip(&answers.requests.requesters).enumerate() {
        let document = index.request_scopes[number].map_or(index.top, |scope| answers.workers.document_of(scope));
        let on_stack = requester.actor.get().into_iter().flat_map(Actor::stack).map(|script| scripts[script.0]);
        let mut slot = on_stack.fold(after(requester.ready.max(index.document(document).opened)), Slot::max);
        for (stage, time) in stage_times(exchange).enumerate() {
            slot = slot.max(at(time));
            reports.push((slot, Report::Request { number, stage }));
        }
    }
    let messages = log.console.iter().enumerate();
    reports.extend(
        messages
            .map(|(number, message)| (at(message.at).max(scripts[message.caller.script.0]), Report::Console(number))),
    );
    reports.sort_unstable();
    reports
}
