//! Says which script defines each listener's callback.

use foldhash::HashMap;
use memchr::memmem::Finder;

use super::actors::{Actor, Actors};
use super::scripts::Origin;
use crate::capture::{ScriptIndex, Text};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Callback, Index, Listener, ListenerId};

/// Gives none for a handler attribute that was never compiled.
pub fn definers(index: &Index, actors: &Actors, origins: &[Option<Origin>]) -> Vec<Option<Attribution<ScriptIndex>>> {
    let log = index.log;
    let reported: HashMap<_, _> =
        log.definitions.iter().map(|found| ((found.hub, found.function), found.script)).collect();
    let of_handler = |(id, origin): (usize, &Option<Origin>)| {
        let origin = origin.as_ref()?;
        Some((origin.handler?, origin.executor.clone().map(|_| ScriptIndex(id))))
    };
    let handlers: HashMap<_, _> = origins.iter().enumerate().filter_map(of_handler).collect();
    let mut holders: HashMap<(_, &Text), Vec<ScriptIndex>> = HashMap::default();
    let definer = |id: usize| {
        let Listener { callback, added_by, .. } = &index.listeners[id];
        let registrar = actors.of(*added_by).clone();
        let (function, text) = match callback {
            Callback::Attribute { .. } => return handlers.get(&ListenerId(id)).copied(),
            // A native runs for whoever registered it.
            Callback::Native => return Some(registrar.and_then(|actor| Attribution::among(actor.script()))),
            Callback::Function { id, text } => (id, text),
        };
        if let Some(&script) = reported.get(function) {
            return Some(Attribution::Known(script));
        }
        // The browser cannot be asked in a worker, or in a frame that has gone. There the text has to say.
        let holders = holders.entry((function.0, text)).or_insert_with(|| {
            let finder = Finder::new(text.as_bytes());
            let may_hold = log.indexed_scripts().filter(|(_, script)| {
                log.realms[script.realm.0].recorder.is_some_and(|(hub, _)| hub == function.0)
                    && script.source.as_ref().is_none_or(|source| finder.find(source.as_bytes()).is_some())
            });
            may_hold.map(|(id, _)| id).collect()
        });
        let moment = index.timeline.act(*added_by).start;
        let mut fitting: Vec<_> = holders
            .iter()
            .rev()
            .copied()
            .filter(|script| origins[script.0].as_ref().is_some_and(|origin| origin.ready <= moment))
            .collect();
        let on_stack: Vec<_> = registrar.get().into_iter().flat_map(Actor::stack).collect();
        fitting.sort_by_key(|script| on_stack.iter().position(|other| other == script).unwrap_or(usize::MAX));
        Some(Attribution::among(fitting))
    };
    (0..index.listeners.len()).map(definer).collect()
}
