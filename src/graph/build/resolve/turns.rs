//! Pairs effects with the calls that asked for them, oldest first.

use foldhash::HashSet;

use super::actors::{Actor, Actors};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Asker, Found, Intent, IntentId};
use crate::recorder::DeferredKind;

pub struct Turns<'a> {
    actors: &'a Actors,
    taken: HashSet<IntentId>,
    /// Once one of several actors' calls has been taken on a guess, which are left is a guess too.
    doubted: HashSet<IntentId>,
}

impl<'a> Turns<'a> {
    pub fn new(actors: &'a Actors) -> Self {
        Self { actors, taken: HashSet::default(), doubted: HashSet::default() }
    }

    fn actor_of(&self, intent: &Intent) -> Attribution<Actor> {
        match intent.asker {
            Asker::Call(act, _) | Asker::Rule { act, .. } => self.actors.of(act).clone(),
            _ => Attribution::Unknown,
        }
    }

    /// When every call has had its turn, any can have been repeated, as an event stream reconnects.
    pub fn take<'i>(&mut self, calls: impl Iterator<Item = Found<'i>>) -> Option<(&'i Intent, Attribution<Actor>)> {
        let mut calls: Vec<_> = calls.collect();
        let repeats = |intent: &Intent| matches!(intent.asker, Asker::Call(_, DeferredKind::Interval));
        let is_open = |(id, intent): &Found| !self.taken.contains(id) || repeats(intent);
        if calls.iter().any(is_open) {
            calls.retain(is_open);
        }
        let &(id, intent) = calls.iter().find(|(id, _)| !self.taken.contains(id)).or(calls.last())?;
        let actor = self.actor_of(intent);
        if calls.iter().any(|(_, other)| self.actor_of(other).get() != actor.get()) {
            self.doubted.extend(calls.iter().map(|(id, _)| *id));
        }
        self.taken.insert(id);
        Some((intent, if self.doubted.contains(&id) { actor.doubted() } else { actor }))
    }
}
