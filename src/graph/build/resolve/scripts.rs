//! Says what ran each compiled script.

use indexmap::IndexMap;

use super::actors::{Actor, Actors};
use super::imports::Imports;
use super::requests::Requests;
use super::turns::Turns;
use super::workers::Workers;
use crate::capture::{CompiledUnder, ResourceKind, Script, ScriptIndex, Text};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Asker, Callback, Found, Home, Index, Intent, ListenerId, Moment, Scope, Want};
use crate::recorder::{DeferredKind, LoadOutcome};
use crate::urls::without_fragment;

pub struct Origin {
    pub scope: Scope,
    /// The graph's `script type`.
    pub script_type: &'static str,
    pub executor: Attribution<Actor>,
    /// The listener that stands for the attribute whose code this is.
    pub handler: Option<ListenerId>,
    /// The code as the page gave it, unless it is a file's.
    pub text: Option<Text>,
    /// For a module that an importer found preloaded, the request of that preload.
    pub preload: Option<usize>,
    /// From here on, its executor is in the graph.
    pub ready: Moment,
}

impl Origin {
    fn new(scope: Scope, script_type: &'static str, executor: Attribution<Actor>) -> Self {
        Self { scope, script_type, executor, handler: None, text: None, preload: None, ready: Moment::default() }
    }
}

fn file_type(script: &Script) -> &'static str {
    if script.is_module { "module" } else { "external file" }
}

/// By the hash of its text as we hold it, which for lone surrogates is not V8's.
fn code_of(script: &Script) -> Want {
    let lossy = script.source.as_ref().filter(|source| source.exact_json().is_some());
    lossy.map_or_else(|| Want::Code(script.hash.clone()), |source| Want::code(source))
}

pub struct Resolver<'a> {
    pub index: &'a Index<'a>,
    pub actors: &'a Actors,
    pub workers: &'a Workers,
    pub imports: &'a Imports<'a>,
    pub requests: &'a Requests<'a>,
}

impl Resolver<'_> {
    /// Gives none for a script in a realm that is not the site's, such as an error page's.
    pub fn resolve(&self) -> Vec<Option<Origin>> {
        let (log, mut turns) = (self.index.log, Turns::new(self.actors));
        let scoped = log.indexed_scripts().map(|(id, script)| Some((id, script, self.index.scope_of(id)?)));
        let mut origins: Vec<_> =
            scoped.clone().map(|found| found.and_then(|(id, _, scope)| self.by_call(id, scope, &mut turns))).collect();
        for is_file in [true, false] {
            let mut twins: IndexMap<_, Vec<_>> = IndexMap::new();
            for (id, script, scope) in scoped.clone().flatten().filter(|(id, ..)| origins[id.0].is_none()) {
                let want = if is_file { self.file_of(script, scope) } else { code_of(script) };
                twins.entry((scope, want, script.is_module)).or_default().push(id);
            }
            for ((scope, want, _), scripts) in twins {
                self.pair_with_elements(scope, &want, &scripts, &mut origins);
            }
        }
        for (id, script, scope) in scoped.flatten() {
            let script_type = match (script.url.is_empty(), script.compiled_under) {
                (true, CompiledUnder::Nothing) => "javascript url",
                (true, _) => "eval",
                (false, _) => "unknown",
            };
            let unknown = Origin::new(scope, script_type, Attribution::Unknown);
            let mut origin = origins[id.0].take().or_else(|| self.by_import(id, scope)).unwrap_or(unknown);
            if let Some(parent) = origin.executor.get().and_then(Actor::script) {
                match origins[..id.0].get(parent.0) {
                    Some(Some(parent)) => origin.ready = origin.ready.max(parent.ready),
                    // A script is compiled after the one that runs it.
                    _ => origin.executor = Attribution::Unknown,
                }
            }
            origin.ready = origin.ready.max(self.index.document(self.workers.document_of(scope)).opened);
            origins[id.0] = Some(origin);
        }
        origins
    }

    /// For an `eval`, a timer's string, a `javascript:` URL, and a worker's own script.
    fn by_call(&self, id: ScriptIndex, scope: Scope, turns: &mut Turns) -> Option<Origin> {
        let (index, script) = (self.index, self.index.log.script(id));
        // A worker's own script has another URL if it was redirected.
        if let Scope::Worker(realm) = scope
            && index.log.scripts[..id.0].iter().rev().all(|earlier| earlier.realm != realm)
        {
            return Some(Origin::new(scope, file_type(script), self.workers.starter_of(realm)));
        }
        match script.compiled_under {
            _ if !script.url.is_empty() || script.is_module => return None,
            CompiledUnder::Script(caller) => {
                return Some(Origin::new(scope, "eval", Attribution::Known(Actor::of_script(caller))));
            }
            CompiledUnder::Hook => return None,
            CompiledUnder::Nothing => {}
        }
        // A frame's element and the links that target it are in the document above.
        let above = match scope {
            Scope::Document(document) => match index.document(document).home {
                Home::Frame { parent, .. } => Some(Scope::Document(parent)),
                _ => None,
            },
            Scope::Worker(_) => None,
        };
        let fits = |(_, intent): &Found| {
            intent.made <= self.actors.deadlines[id.0]
                && match intent.asker {
                    Asker::Call(_, DeferredKind::Url) => intent.scope == Some(scope) || intent.scope == above,
                    Asker::Call(..) => intent.scope == Some(scope),
                    _ => false,
                }
        };
        let (intent, executor) = turns.take(index.intents.anywhere(&code_of(script)).filter(fits))?;
        let is_url = matches!(intent.asker, Asker::Call(_, DeferredKind::Url));
        let script_type = if is_url { "javascript url" } else { "eval for scheduled action" };
        Some(Origin { text: intent.text.clone(), ready: intent.made, ..Origin::new(scope, script_type, executor) })
    }

    /// A module goes by the URL that it was redirected to, and its element by the first.
    fn file_of(&self, script: &Script, scope: Scope) -> Want {
        let redirected = self.request_for(script, scope).filter(|_| script.is_module);
        let asked = redirected.map(|number| Want::url(self.index.log.exchanges[number].url()));
        asked.filter(|want| self.index.intents.within(scope, want).next().is_some()).unwrap_or(Want::url(&script.url))
    }

    /// The first request for a script's file, and not a prefetch if there is another.
    fn request_for(&self, script: &Script, scope: Scope) -> Option<usize> {
        let kind_of = |number: usize| self.index.log.exchanges[number].kind;
        let for_code = self.requests.with_url(without_fragment(&script.url)).filter(|&number| {
            matches!(kind_of(number), ResourceKind::Script | ResourceKind::Other)
                && self.index.request_scopes[number] == Some(scope)
        });
        for_code.min_by_key(|&number| kind_of(number) != ResourceKind::Script)
    }

    /// Pairs identical scripts with the script elements and handler attributes that hold their code. The page may
    /// say which was running. Otherwise they go in the order that they loaded, fired or were ready.
    fn pair_with_elements(&self, scope: Scope, want: &Want, scripts: &[ScriptIndex], origins: &mut [Option<Origin>]) {
        let is_module = self.index.log.script(scripts[0]).is_module;
        let holder = |intent: &Intent| match intent.asker {
            _ if matches!(intent.outcome, Some((_, LoadOutcome::Error))) && !is_module => None,
            Asker::Script { element, script_type } if is_module == (script_type == "module") => {
                Some((element, script_type, None))
            }
            Asker::Handler(listener) => match self.index.listeners[listener.0].callback {
                Callback::Attribute { element } if !is_module => Some((element, "unknown", Some(listener))),
                _ => None,
            },
            _ => None,
        };
        let mut holders: Vec<_> =
            self.index.intents.within(scope, want).filter_map(|(_, intent)| Some((intent, holder(intent)?))).collect();
        holders.sort_by_key(|(intent, _)| intent.outcome.map_or(Moment::END, |(moment, _)| moment));
        let mut pair =
            |script: ScriptIndex, (intent, (element, script_type, handler)): (&Intent, _), is_certain: bool| {
                let executor = Attribution::Known(Actor::Element(element));
                let origin = Origin::new(scope, script_type, if is_certain { executor } else { executor.doubted() });
                origins[script.0] = Some(Origin { handler, text: intent.text.clone(), ready: intent.made, ..origin });
            };
        let is_in_time = |script: ScriptIndex, intent: &Intent| intent.made <= self.actors.deadlines[script.0];
        // Last first, as an earlier twin's first act can come while a later one's element runs.
        let mut unpaired = Vec::new();
        for &script in scripts.iter().rev() {
            let running = self.actors.running[script.0];
            match holders
                .iter()
                .rposition(|(intent, (element, ..))| Some(*element) == running && is_in_time(script, intent))
            {
                Some(place) => pair(script, holders.remove(place), true),
                None => unpaired.push(script),
            }
        }
        // A module runs once, for the first element that asks.
        let seen_to_run = holders.iter().filter(|(intent, _)| intent.outcome.is_some()).count();
        let all_ran =
            unpaired.len() == if seen_to_run > 0 { seen_to_run } else { holders.len() } || is_module && seen_to_run > 0;
        for script in unpaired.into_iter().rev() {
            let mut places = (0..holders.len()).filter(|&place| is_in_time(script, holders[place].0));
            let Some(place) = places.next() else { continue };
            let is_certain = all_ran || places.next().is_none();
            pair(script, holders.remove(place), is_certain);
        }
    }

    /// For a module or a worker's import: whoever requested its URL.
    fn by_import(&self, id: ScriptIndex, scope: Scope) -> Option<Origin> {
        let script = self.index.log.script(id);
        let request =
            self.request_for(script, scope).filter(|_| script.is_module || matches!(scope, Scope::Worker(_)))?;
        let requester = &self.requests.requesters[request];
        let importer = requester
            .actor
            .clone()
            .and_then(|actor| Attribution::among(actor.script().filter(|importer| *importer < id)));
        let importer =
            importer.or_else(|| self.imports.importer_by_source(self.index.log.exchanges[request].url(), scope, id));
        let origin = |executor| Origin::new(scope, file_type(script), executor);
        Some(match (importer, requester.element()) {
            (Attribution::Unknown, Some(_)) => {
                Origin { ready: requester.ready, ..origin(requester.actor.clone().doubted()) }
            }
            (importer, preloader) => {
                Origin { preload: preloader.map(|_| request), ..origin(importer.map(Actor::of_script)) }
            }
        })
    }
}
