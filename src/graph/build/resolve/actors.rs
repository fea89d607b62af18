//! Says which script is behind each of the recorder's call sites.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashMap;

use crate::capture::{Script, ScriptIndex, StackFrame};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{
    Act, ActId, Asker, Doer, Index, Moment, NamedFrame, NodeId, Scope, SiteId, SiteStack, Want,
};

#[derive(Clone, Debug)]
pub enum Actor {
    /// That of the document acted upon.
    Parser,
    Element(NodeId),
    Script(Caller),
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub script: ScriptIndex,
    /// The offset in its source, in UTF-16 units.
    pub position: Option<u32>,
    /// The other scripts on the stack, from the inside out.
    pub outer: Option<Arc<[ScriptIndex]>>,
}

/// Two calls by one script have one actor.
impl PartialEq for Actor {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Element(one), Self::Element(other)) => one == other,
            (Self::Script(one), Self::Script(other)) => one.script == other.script,
            _ => matches!((self, other), (Self::Parser, Self::Parser)),
        }
    }
}

impl Actor {
    pub fn of_script(script: ScriptIndex) -> Self {
        Self::Script(Caller { script, position: None, outer: None })
    }

    /// Takes a stack with its innermost script first.
    pub fn of_stack(stack: impl IntoIterator<Item = ScriptIndex>, position: Option<u32>) -> Option<Self> {
        let mut stack = stack.into_iter();
        let (script, mut outer) = (stack.next()?, Vec::new());
        for caller in stack {
            outer.extend((caller != script && !outer.contains(&caller)).then_some(caller));
        }
        Some(Self::Script(Caller { script, position, outer: (!outer.is_empty()).then(|| outer.into()) }))
    }

    pub fn script(&self) -> Option<ScriptIndex> {
        self.stack().next()
    }

    pub fn stack(&self) -> impl Iterator<Item = ScriptIndex> {
        let caller = if let Self::Script(caller) = self { Some(caller) } else { None };
        caller.into_iter().flat_map(|caller| {
            [caller.script].into_iter().chain(caller.outer.iter().flat_map(|outer| outer.iter().copied()))
        })
    }
}

pub struct Actors {
    by_act: Vec<Attribution<Actor>>,
    pub of_console: Vec<Actor>,
    /// For each script, the moment by which it is sure to have run.
    pub deadlines: Vec<Moment>,
    /// For each script, the element whose code the page said was running as the script first acted.
    pub running: Vec<Option<NodeId>>,
}

impl Actors {
    pub fn resolve(index: &Index) -> Self {
        let (finder, count) = (Finder::new(index), index.log.scripts.len());
        let (mut deadlines, mut running) = (vec![Moment::END; count], vec![None; count]);
        let mut actor_of = |act: &Act| {
            act.doer.and_then(|doer| {
                let Doer::Site(site) = doer else { return Attribution::Known(Actor::Parser) };
                let (actor, is_exact) = finder.actor_at(site, act);
                for script in actor.get().into_iter().flat_map(Actor::stack) {
                    if deadlines[script.0] == Moment::END {
                        (deadlines[script.0], running[script.0]) =
                            (act.start, index.sites[site.0].running.filter(|_| is_exact));
                    }
                }
                actor
            })
        };
        let by_act = index.timeline.acts.iter().map(&mut actor_of).collect();
        // A classic script runs as soon as it is compiled, and so before any later script of its realm.
        let mut next_in_realm = vec![Moment::END; index.log.realms.len()];
        for (deadline, script) in deadlines.iter_mut().zip(&index.log.scripts).rev() {
            let next = &mut next_in_realm[script.realm.0];
            *next = (*next).min(*deadline);
            *deadline = if script.is_module { *deadline } else { *next };
        }
        let of_console = index.log.console.iter().filter_map(|message| finder.traced(&[message.caller])).collect();
        Self { by_act, of_console, deadlines, running }
    }

    pub fn of(&self, act: ActId) -> &Attribution<Actor> {
        &self.by_act[act.0 as usize]
    }
}

/// What a site's stack says of its actor.
enum Reading {
    Exact(Attribution<Actor>),
    /// For each frame, the identical scripts that fit it. Which is meant depends on the time.
    Twins(Vec<Vec<ScriptIndex>>),
}

struct Finder<'a> {
    index: &'a Index<'a>,
    /// Under both its hash and its URL.
    by_name: HashMap<&'a str, Vec<ScriptIndex>>,
    readings: Vec<OnceCell<Reading>>,
    line_starts: Vec<OnceCell<Vec<u32>>>,
}

impl<'a> Finder<'a> {
    fn new(index: &'a Index) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        for (id, script) in index.log.indexed_scripts() {
            for name in [&*script.hash, &*script.url].into_iter().filter(|name| !name.is_empty()) {
                by_name.entry(name).or_default().push(id);
            }
        }
        let readings = index.sites.iter().map(|_| OnceCell::new()).collect();
        Self { index, by_name, readings, line_starts: vec![OnceCell::new(); index.log.scripts.len()] }
    }

    /// Also says whether every script on the stack is certain.
    fn actor_at(&self, site: SiteId, act: &Act) -> (Attribution<Actor>, bool) {
        let (scope, position, frames) = match &self.index.sites[site.0].stack {
            SiteStack::Traced { frames: [], registrar: Some(registrar) } => {
                return (self.actor_at(*registrar, act).0, false);
            }
            SiteStack::Traced { frames, .. } => return (Attribution::among(self.traced(frames)), true),
            SiteStack::Named { scope, position, frames } => (*scope, Some(*position), frames),
        };
        let reading = self.readings[site.0].get_or_init(|| {
            let fitting: Vec<_> = frames.iter().map(|frame| self.scripts_fitting(frame, scope)).collect();
            match fitting.first().map(Vec::len) {
                None | Some(0) => Reading::Exact(Attribution::Unknown),
                _ if fitting.iter().any(|scripts| scripts.len() > 1) => Reading::Twins(fitting),
                _ => Reading::Exact(Attribution::among(Actor::of_stack(fitting.concat(), position))),
            }
        });
        match reading {
            Reading::Exact(actor) => (actor.clone(), true),
            Reading::Twins(fitting) => {
                let outer = fitting[1..].iter().filter_map(|twins| self.twin_at(twins, act).get().copied());
                let with_outer =
                    |script| Attribution::among(Actor::of_stack([script].into_iter().chain(outer), position));
                (self.twin_at(&fitting[0], act).and_then(with_outer), false)
            }
        }
    }

    fn scripts_fitting(&self, frame: &NamedFrame, scope: Option<Scope>) -> Vec<ScriptIndex> {
        let name = if frame.hash.is_empty() { &frame.url } else { &frame.hash };
        let mut fitting = self.by_name.get(&**name).cloned().unwrap_or_default();
        type Test<'a> = &'a dyn Fn(ScriptIndex, &Script) -> bool;
        let tests: [Test; 3] = [
            &|_, script| script.url == *frame.url,
            &|_, script| (script.start..=script.end).contains(&frame.place),
            &|id, _| self.index.scope_of(id) == scope,
        ];
        for test in tests {
            let passes = |&id: &ScriptIndex| test(id, self.index.log.script(id));
            if fitting.len() > 1 && fitting.iter().any(passes) {
                fitting.retain(passes);
            }
        }
        fitting
    }

    /// A file's second script cannot act before a second element has asked for the file.
    fn twin_at(&self, twins: &[ScriptIndex], act: &Act) -> Attribution<ScriptIndex> {
        let Some(&first) = twins.first() else { return Attribution::Unknown };
        let want = Want::url(&self.index.log.script(first).url);
        let elements = self.index.scope_of(first).into_iter().flat_map(|scope| self.index.intents.within(scope, &want));
        let too_late =
            elements.filter(|(_, intent)| matches!(intent.asker, Asker::Script { .. }) && intent.made > act.start);
        let possible = &twins[..twins.len().saturating_sub(too_late.count()).max(1)];
        let newest_seen = possible.iter().rfind(|&&twin| self.index.log.script(twin).seen_at <= act.at);
        Attribution::among(newest_seen.into_iter().chain(possible).copied())
    }

    fn traced(&self, frames: &[StackFrame]) -> Option<Actor> {
        Actor::of_stack(frames.iter().map(|frame| frame.script), frames.first().and_then(|frame| self.offset_of(frame)))
    }

    fn offset_of(&self, frame: &StackFrame) -> Option<u32> {
        let (script, (line, column)) = (self.index.log.script(frame.script), frame.place);
        let (source, line) = (script.source.as_ref()?, line.checked_sub(script.start.0)?);
        if line == 0 {
            return column.checked_sub(script.start.1);
        }
        Some(self.line_starts[frame.script.0].get_or_init(|| line_starts(source)).get(line as usize)? + column)
    }
}

/// In UTF-16 units, and with the line ends that V8 counts.
fn line_starts(source: &str) -> Vec<u32> {
    let mut starts = vec![0];
    let mut units = source.encode_utf16().zip(1..).peekable();
    while let Some((unit, next_offset)) = units.next() {
        let before_line_feed = units.peek().is_some_and(|(next, _)| *next == 0x0a);
        if matches!(unit, 0x0a | 0x2028 | 0x2029) || unit == 0x0d && !before_line_feed {
            starts.push(next_offset);
        }
    }
    starts
}
