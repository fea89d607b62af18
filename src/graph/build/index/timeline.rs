//! The steps of all frames and workers in one order, each under the act that made it.

use super::facts::{Act, ActId, Change, Doer, Moment, Scope, Step};
use crate::capture::Millis;
use crate::graph::build::attribution::Attribution;
use crate::recorder::Via;

pub struct Timeline {
    pub steps: Vec<Step>,
    /// Never empty. Their times never go back.
    pub acts: Vec<Act>,
}

impl Timeline {
    pub fn new(at: Millis) -> Self {
        let doer = Attribution::Known(Doer::Parser);
        Self { steps: Vec::new(), acts: vec![Act { doer, via: Via::Plain, at, since: at, start: Moment(0) }] }
    }

    pub fn now(&self) -> Moment {
        Moment(self.steps.len())
    }

    pub fn current_id(&self) -> ActId {
        ActId(self.acts.len() as u32 - 1)
    }

    pub fn current(&self) -> &Act {
        self.act(self.current_id())
    }

    pub fn act(&self, id: ActId) -> &Act {
        &self.acts[id.0 as usize]
    }

    /// The steps that follow are this act's.
    pub fn begin(&mut self, act: Act) {
        self.acts.push(Act { at: act.at.max(self.current().at), start: self.now(), ..act });
    }

    /// Goes on with another actor at the same time.
    pub fn hand_to(&mut self, doer: Attribution<Doer>, via: Via) {
        self.begin(Act { doer, via, ..*self.current() });
    }

    pub fn push(&mut self, scope: Scope, change: Change) {
        self.steps.push(Step { act: self.current_id(), scope, change });
    }

    /// The moment after all steps up to a time.
    pub fn moment_at(&self, time: Millis) -> Moment {
        self.acts.get(self.acts.partition_point(|act| act.at <= time)).map_or(self.now(), |act| act.start)
    }

    /// The time of the step just before a moment.
    pub fn time_before(&self, moment: Moment) -> Millis {
        self.steps[..moment.0].last().map_or(self.acts[0].at, |step| self.act(step.act).at)
    }

    /// The time of the step just after a moment.
    pub fn time_after(&self, moment: Moment) -> Millis {
        self.steps.get(moment.0).map_or(Millis::INFINITY, |step| self.act(step.act).at)
    }
}
