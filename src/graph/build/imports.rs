//! Finds the script that imported a module. The browser gives only a URL and a place, which inline
//! modules can share, and for a preloaded module it gives nothing. So the sources have to say.

use std::cell::OnceCell;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::actors::{Actor, Who};
use super::scripts::{Executor, script_id};
use super::{Builder, Patience};
use crate::capture::{DocumentLog, Realm, Script, ScriptIndex};
use crate::graph::{Data, Key};
use crate::site::without_fragment;

/// What each script seems to import.
pub struct Imports<'a>(Vec<OnceCell<Vec<Import<'a>>>>);

#[derive(Clone, Copy)]
struct Import<'a> {
    specifier: &'a str,
    /// A call to `import`, which may never run.
    is_dynamic: bool,
}

impl<'a> Imports<'a> {
    pub fn new(log: &DocumentLog) -> Self {
        Self(vec![OnceCell::new(); log.scripts.len()])
    }

    fn of(&self, log: &'a DocumentLog, script: ScriptIndex) -> &[Import<'a>] {
        static SPECIFIERS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:from|import)\s*(\()?\s*["'`]([^"'`\s]+)"#).expect("the pattern is valid")
        });
        self.0[script.0].get_or_init(|| {
            let found = SPECIFIERS.captures_iter(log.scripts[script.0].source.as_deref().unwrap_or_default());
            found
                .filter_map(|found| {
                    Some(Import { specifier: found.get(2)?.as_str(), is_dynamic: found.get(1).is_some() })
                })
                .collect()
        })
    }

    fn find(&self, log: &'a DocumentLog, script: ScriptIndex, base: &str, url: &str) -> Option<Import<'a>> {
        self.of(log, script).iter().copied().find(|Import { specifier, .. }| {
            specifier.rsplit('/').next().is_some_and(|name| url.ends_with(name))
                && Url::parse(base).and_then(|base| base.join(specifier)).is_ok_and(|found| found.as_str() == url)
        })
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
        let request =
            self.requests.first_for(without_fragment(&script.url), script.realm, self.log).filter(|_| is_import)?;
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
        let mut importers = (0..module.0).map(ScriptIndex).filter_map(|index| {
            let script =
                Some(&self.log.scripts[index.0]).filter(|script| script.realm == self.log.scripts[module.0].realm)?;
            let base = if script.url.is_empty() { &self.log.url } else { &script.url };
            Some((index, self.imports.find(self.log, index, base, url)?))
        });
        let (first, import) = importers.next()?;
        Some(Actor { ambiguous: import.is_dynamic || importers.next().is_some(), ..Actor::plain(Who::Script(first)) })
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
                && self.requests.is_from(exchange, script.realm, self.log)
        };
        let fitting: Vec<_> =
            (0..self.log.scripts.len()).map(ScriptIndex).filter(|index| fits(script_at(index))).collect();
        let tests: [&dyn Fn(&ScriptIndex) -> bool; 3] = [
            &|index| !script_at(index).url.is_empty() && script_at(index).start == (0, 0),
            &|index| self.imports.find(self.log, *index, base, exchange.url()).is_some(),
            // An import map can make anything of a specifier.
            &|index| !self.imports.of(self.log, *index).is_empty(),
        ];
        tests.into_iter().find_map(|passes| first_of(&fitting.iter().copied().filter(passes).collect::<Vec<_>>()))
    }
}
