//! Finds the script that imported a module. The browser gives only a URL and a place, which inline
//! modules can share, and for a preloaded module it gives nothing. So the sources have to say.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;
use url::Url;

use super::actors::{Actor, Who};
use super::scripts::{Executor, script_id};
use super::{Builder, Patience};
use crate::capture::{DocumentLog, Realm, Script, ScriptIndex};
use crate::graph::{Data, Key};
use crate::site::without_fragment;

/// What the scripts' sources seem to import. Most pages never need it read.
#[derive(Default)]
pub struct Imports {
    /// Each URL's importers in order, and whether by a call to `import`, which may never run.
    by_url: HashMap<String, Vec<(ScriptIndex, bool)>>,
    importers: HashSet<ScriptIndex>,
}

impl Imports {
    fn read(log: &DocumentLog) -> Self {
        static SPECIFIERS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:from|import)\s*(\()?\s*["'`]([^"'`\s]+)"#).expect("the pattern is valid")
        });
        let mut imports = Self::default();
        for (index, script) in (0..).map(ScriptIndex).zip(&log.scripts) {
            let base = Url::parse(if script.url.is_empty() { &log.url } else { &script.url }).ok();
            for found in SPECIFIERS.captures_iter(script.source.as_deref().unwrap_or_default()) {
                imports.importers.insert(index);
                let Ok(url) = Url::options().base_url(base.as_ref()).parse(&found[2]) else { continue };
                let importers = imports.by_url.entry(url.into()).or_default();
                if importers.last().is_none_or(|(last, _)| *last != index) {
                    importers.push((index, found.get(1).is_some()));
                }
            }
        }
        imports
    }

    fn of(&self, url: &str) -> impl Iterator<Item = (ScriptIndex, bool)> {
        self.by_url.get(url).into_iter().flatten().copied()
    }
}

fn first_of(scripts: &[ScriptIndex]) -> Option<Actor> {
    Some(Actor { ambiguous: scripts.len() > 1, ..Actor::plain(Who::Script(*scripts.first()?)) })
}

impl Builder<'_> {
    /// For a module or a worker's import: whoever requested its URL.
    pub(super) fn importer_of(&mut self, index: ScriptIndex, patience: Patience) -> Option<Executor> {
        let script = &self.log.scripts[index.0];
        let is_import = script.is_module || matches!(self.log.realms[script.realm.0], Realm::Worker { .. });
        let request = self
            .requests
            .first_for(without_fragment(&script.url), script.realm, self.log, &self.senders)
            .filter(|_| is_import)?;
        let Some((hub, preloader)) = self.claims.element_for(request) else {
            let importer = self.importing_script(request)?;
            self.place_script(importer.script()?, None, patience)?;
            return Some(Executor::Actor(importer));
        };
        let Some(importer) = self.importer_by_source(index, self.log.exchanges[request].url()) else {
            // Its own script element, if it has one, may be yet to come.
            let preloader = self.dom.find(hub, preloader).filter(|_| patience == Patience::LastChance)?;
            return Some(Executor::Element { element: preloader, ambiguous: true });
        };
        let by = importer.script()?;
        self.place_script(by, None, patience)?;
        // pagegraph-query finds a module's URL among the requests of the element that heads its imports.
        if let Some(element) = self.scripts.heading_element(by) {
            self.draw_shared_load(request, element, Data::default().with(Key::InitiatorScript, script_id(by)));
        }
        Some(Executor::Actor(importer))
    }

    /// The browser reports a module after its importer.
    fn importer_by_source(&self, module: ScriptIndex, url: &str) -> Option<Actor> {
        let realm_of = |script: ScriptIndex| self.log.scripts[script.0].realm;
        let mut importers =
            self.imports().of(url).filter(|(script, _)| *script < module && realm_of(*script) == realm_of(module));
        let (first, is_dynamic) = importers.next()?;
        Some(Actor { ambiguous: is_dynamic || importers.next().is_some(), ..Actor::plain(Who::Script(first)) })
    }

    fn imports(&self) -> &Imports {
        self.imports.get_or_init(|| Imports::read(self.log))
    }

    /// The script behind a request: the innermost on its stack, or the module with a static import of it.
    pub(super) fn importing_script(&self, request: usize) -> Option<Actor> {
        let exchange = &self.log.exchanges[request];
        let initiator = &exchange.initiator;
        if let Some(frame) = initiator.stack.first() {
            return first_of(&[frame.script]);
        }
        let (base, place) = initiator.url.as_deref().zip(initiator.place).filter(|_| initiator.is_script)?;
        let script_at = |index: &ScriptIndex| &self.log.scripts[index.0];
        // A module that a script inserted has no URL, and goes by its document's.
        let fits = |script: &Script| {
            script.is_module
                && (script.url.is_empty() || without_fragment(&script.url) == without_fragment(base))
                && (script.start..=script.end).contains(&place)
                && self.senders.is_from(exchange, script.realm)
        };
        let fitting: Vec<_> =
            (0..self.log.scripts.len()).map(ScriptIndex).filter(|index| fits(script_at(index))).collect();
        let tests: [&dyn Fn(&ScriptIndex) -> bool; 3] = [
            &|index| !script_at(index).url.is_empty() && script_at(index).start == (0, 0),
            &|index| self.imports().of(exchange.url()).any(|(script, _)| script == *index),
            // An import map or a `<base>` can make anything of a specifier.
            &|index| self.imports().importers.contains(index),
        ];
        tests.into_iter().find_map(|passes| first_of(&fitting.iter().copied().filter(passes).collect::<Vec<_>>()))
    }
}
