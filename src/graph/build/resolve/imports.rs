//! Finds the script that imported a module. The browser gives only a URL and a place, which inline
//! modules can share, and for a preloaded module it gives nothing. So the sources have to say.

use std::cell::OnceCell;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;
use url::Url;

use crate::capture::{DocumentLog, Exchange, ScriptIndex};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Index, Scope};
use crate::urls::without_fragment;

/// What the scripts' sources seem to import.
#[derive(Default)]
struct Specifiers {
    /// Each URL's importers in order, and whether by a call to `import`, which may never run.
    by_url: HashMap<String, Vec<(ScriptIndex, bool)>>,
    importers: HashSet<ScriptIndex>,
}

impl Specifiers {
    fn read(log: &DocumentLog) -> Self {
        static SPECIFIERS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:from|import)\s*(\()?\s*["'`]([^"'`\s]+)"#).expect("the pattern is valid")
        });
        let mut specifiers = Self::default();
        for (index, script) in log.indexed_scripts() {
            let base = Url::parse(if script.url.is_empty() { &log.url } else { &script.url }).ok();
            for found in SPECIFIERS.captures_iter(script.source.as_deref().unwrap_or_default()) {
                specifiers.importers.insert(index);
                let Ok(url) = Url::options().base_url(base.as_ref()).parse(&found[2]) else { continue };
                let importers = specifiers.by_url.entry(url.into()).or_default();
                if importers.last().is_none_or(|(last, _)| *last != index) {
                    importers.push((index, found.get(1).is_some()));
                }
            }
        }
        specifiers
    }
}

pub struct Imports<'a> {
    index: &'a Index<'a>,
    /// Most pages never need the sources read.
    specifiers: OnceCell<Specifiers>,
}

impl<'a> Imports<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self { index, specifiers: OnceCell::new() }
    }

    fn specifiers(&self) -> &Specifiers {
        self.specifiers.get_or_init(|| Specifiers::read(self.index.log))
    }

    fn naming(&self, url: &str) -> impl Iterator<Item = (ScriptIndex, bool)> {
        self.specifiers().by_url.get(url).into_iter().flatten().copied()
    }

    /// Among the scripts before `limit`, as the browser compiles a module after its importer.
    pub fn importer_by_source(&self, url: &str, scope: Scope, limit: ScriptIndex) -> Attribution<ScriptIndex> {
        if !self.index.log.scripts.iter().any(|script| script.is_module) {
            return Attribution::Unknown;
        }
        let importers: Vec<_> = self
            .naming(url)
            .filter(|(script, _)| *script < limit && self.index.scope_of(*script) == Some(scope))
            .collect();
        let importer = Attribution::among(importers.iter().map(|(script, _)| *script));
        if importers.first().is_some_and(|(_, is_dynamic)| *is_dynamic) { importer.doubted() } else { importer }
    }

    /// For the request of a static import, where the browser names a URL and a place in it.
    pub fn importer_by_place(&self, exchange: &Exchange, scope: Scope) -> Attribution<ScriptIndex> {
        let (log, initiator) = (self.index.log, &exchange.initiator);
        let Some((base, place)) = initiator.url.as_deref().zip(initiator.place) else { return Attribution::Unknown };
        // A module that a script inserted has no URL, and goes by its document's.
        let fitting = log.indexed_scripts().filter(|(id, script)| {
            script.is_module
                && (script.url.is_empty() || without_fragment(&script.url) == without_fragment(base))
                && (script.start..=script.end).contains(&place)
                && self.index.scope_of(*id) == Some(scope)
        });
        let fitting: Vec<_> = fitting.map(|(id, _)| id).collect();
        let tests: [&dyn Fn(&ScriptIndex) -> bool; 3] = [
            &|&id| !log.script(id).url.is_empty() && log.script(id).start == (0, 0),
            &|id| self.naming(exchange.url()).any(|(script, _)| script == *id),
            // An import map or a `<base>` can make anything of a specifier.
            &|id| self.specifiers().importers.contains(id),
        ];
        let passing = |test: &dyn Fn(&ScriptIndex) -> bool| Attribution::among(fitting.iter().copied().filter(test));
        tests.into_iter().fold(Attribution::Unknown, |found, test| found.or_else(|| passing(test)))
    }
}
