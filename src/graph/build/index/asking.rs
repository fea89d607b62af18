//! Gathers the intents as the page is followed. An element's intent takes effect where the element is, so it
//! changes as the element moves.

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use url::Url;

use super::dom::{Dom, DomId};
use super::facts::{Act, Doer, Home, ListenerId, Moment, NodeId, Scope};
use super::intents::{Asker, Intent, Intents, Want};
use super::loading::LoadingElement;
use crate::capture::{Millis, Text};
use crate::graph::build::attribution::Attribution;
use crate::recorder::{DeferredKind, LoadOutcome, Via};
use crate::urls::css_urls;
use crate::urls::without_query;

#[derive(Default)]
struct Element {
    loading: Option<LoadingElement>,
    /// The `made`, `since` and `is_in_markup` of an intent that is as old as the element.
    birth: (Moment, Millis, bool),
    /// Indices into [`Asking::all`].
    intents: Vec<usize>,
    script: Option<ScriptElement>,
}

struct ScriptElement {
    /// The graph's name for its script, if that is inline.
    inline_type: &'static str,
    url: Option<Text>,
    /// When it was first in a document with something to run, and its intent. Later changes run nothing.
    started: Option<(Millis, usize)>,
}

#[derive(Default)]
pub struct Asking {
    all: Vec<Intent>,
    elements: HashMap<DomId, Element>,
    handlers: HashMap<ListenerId, usize>,
}

fn is_parsing(act: &Act) -> bool {
    act.doer == Attribution::Known(Doer::Parser) || act.via == Via::DocumentWrite
}

fn new_intent(want: Want, asker: Asker, scope: Option<Scope>, dom: &Dom) -> Intent {
    let (act, made) = (dom.timeline.current(), dom.timeline.now());
    let (since, until, is_in_markup) = (act.since, Millis::INFINITY, is_parsing(act));
    Intent { want, asker, scope, made, since, until, is_in_markup, outcome: None, text: None }
}

/// Whether a script element runs as a module, as a classic script, or not at all.
fn runs_as_module(element: DomId, dom: &Dom) -> Option<bool> {
    let kind = dom.attribute(element, "type").map(|kind| kind.trim().to_ascii_lowercase()).unwrap_or_default();
    let is_classic =
        kind.is_empty() || ["javascript", "ecmascript", "jscript", "livescript"].iter().any(|name| kind.contains(name));
    (is_classic && dom.attribute(element, "nomodule").is_none() || kind == "module").then_some(!is_classic)
}

impl Asking {
    pub fn element_created(&mut self, id: DomId, name: &str, dom: &mut Dom) {
        let Some(loading) = LoadingElement::new(name) else { return };
        let act = dom.timeline.current();
        let inline_type = match act.via {
            Via::DocumentWrite => "inline inside document write",
            _ if is_parsing(act) => "inline",
            _ => "inline inside generated element",
        };
        let script = ScriptElement { inline_type, url: None, started: None };
        let script = (loading.tag == "script" && act.via != Via::Markup).then_some(script);
        let birth = (dom.timeline.now(), act.since, is_parsing(act));
        self.elements.insert(id, Element { loading: Some(loading), birth, intents: Vec::new(), script });
        dom.follow(id);
    }

    pub fn attribute_set(&mut self, id: DomId, name: &str, value: Option<&str>) {
        if let Some(loading) = self.elements.get_mut(&id).and_then(|element| element.loading.as_mut()) {
            loading.note_attribute(name, value);
        }
    }

    fn add(&mut self, id: DomId, intent: Intent, dom: &Dom) -> usize {
        let scope = self.place_of(id, &intent.asker, dom);
        self.elements.entry(id).or_default().intents.push(self.all.len());
        self.all.push(Intent { scope, ..intent });
        self.all.len() - 1
    }

    /// Where an element's intent takes effect as the element now stands.
    fn place_of(&self, id: DomId, asker: &Asker, dom: &Dom) -> Option<Scope> {
        let (node, loading) = (dom.get(id), self.elements.get(&id).and_then(|element| element.loading.as_ref()));
        let loads_anywhere =
            matches!(asker, Asker::Element(_)) && loading.is_some_and(|loading| !loading.loads_only_when_connected());
        let has_window = !matches!(dom.document(node.document).home, Home::Detached { .. });
        (node.is_connected || loads_anywhere && has_window).then_some(Scope::Document(node.document))
    }

    /// An element has moved, or its children have changed.
    pub fn element_touched(&mut self, id: DomId, dom: &Dom) {
        self.start_script(id, dom);
        let Some(element) = self.elements.get(&id).filter(|element| element.script.is_none()) else { return };
        // A `<style>` can have thousands of intents, and be touched as often. They all move together.
        let has_moved =
            |intent: &Intent| self.place_of(id, &intent.asker, dom).is_some_and(|now| Some(now) != intent.scope);
        if !element.intents.iter().rev().take(2).any(|&index| has_moved(&self.all[index])) {
            return;
        }
        for index in std::mem::take(&mut self.elements.entry(id).or_default().intents) {
            let old = &self.all[index];
            match self.place_of(id, &old.asker, dom).filter(|&now| Some(now) != old.scope) {
                Some(_) => drop(self.add(id, new_intent(old.want.clone(), old.asker.clone(), None, dom), dom)),
                None => self.elements.entry(id).or_default().intents.push(index),
            }
        }
    }

    /// The parser adds a script's text piece by piece, and the recorder reports a new element's parts one by one.
    fn start_script(&mut self, id: DomId, dom: &Dom) -> Option<()> {
        let script = self.elements.get(&id)?.script.as_ref().filter(|_| dom.get(id).is_connected)?;
        let act = dom.timeline.current();
        if script.started.is_some_and(|(at, _)| at != act.at && (script.url.is_some() || !is_parsing(act))) {
            return None;
        }
        let (want, text, script_type) = match &script.url {
            Some(url) => (Want::url(url), None, "external file"),
            // The text is hashed once it is whole.
            None => (
                Want::Code(String::new()),
                Some(dom.child_text(id)).filter(|text| !text.is_empty()),
                script.inline_type,
            ),
        };
        let script_type = if runs_as_module(id, dom)? { "module" } else { script_type };
        let asker = Asker::Script { element: dom.get(id).id, script_type };
        let intent = Intent { text: text.as_deref().map(Text::from), ..new_intent(want, asker, None, dom) };
        match script.started {
            Some((_, index)) => self.all[index] = Intent { scope: self.all[index].scope, ..intent },
            None if script.url.is_none() && text.is_none() => {}
            None => {
                let index = self.add(id, intent, dom);
                self.elements.get_mut(&id)?.script.as_mut()?.started = Some((act.at, index));
            }
        }
        Some(())
    }

    pub fn url_named(&mut self, id: DomId, url: Text, dom: &Dom) -> Option<()> {
        let element = self.elements.get_mut(&id)?;
        match element.loading.as_ref()?.tag {
            "script" => {
                element.script.as_mut().filter(|script| script.started.is_none())?.url = Some(url);
                return self.start_script(id, dom);
            }
            // It has a poster as well as a source.
            "video" => {}
            _ => element.intents.retain(|&index| {
                let old = &mut self.all[index];
                let is_replaced = matches!(old.asker, Asker::Element(_));
                if is_replaced {
                    old.until = old.until.min(dom.timeline.current().at);
                }
                !is_replaced
            }),
        }
        self.add(id, new_intent(Want::url(&url), Asker::Element(dom.get(id).id), None, dom), dom);
        Some(())
    }

    pub fn css_given(&mut self, id: DomId, css: &str, base: &str, dom: &mut Dom) {
        dom.follow(id);
        let asker = Asker::Css(dom.get(id).id);
        for url in css_urls(css, base) {
            let want = Want::url(url.as_str());
            // A `style` attribute is reported whole on each change.
            let mut recent =
                self.elements.get(&id).into_iter().flat_map(|element| element.intents.iter().rev().take(8));
            if !recent.any(|&index| self.all[index].want == want && self.all[index].asker == asker) {
                self.add(id, new_intent(want, asker.clone(), None, dom), dom);
            }
        }
    }

    pub fn loaded(&mut self, id: DomId, url: &str, outcome: LoadOutcome, dom: &Dom) -> Option<()> {
        let (element, want) = (self.elements.get(&id)?, Want::url(url));
        // An image tells the URL that the browser upgraded its own to.
        let before_upgrade = url.strip_prefix("https:").map(|rest| Want::url(&format!("http:{rest}")));
        let is_own = |index: &&usize| {
            let own = &self.all[**index];
            !matches!(own.asker, Asker::Css(_)) && (own.want == want || Some(&own.want) == before_upgrade.as_ref())
        };
        let index = match element.intents.iter().rfind(is_own) {
            Some(&index) => index,
            None if element.loading.as_ref()?.tag == "script" => return None,
            // The browser chose it from a `srcset` or a `<source>`.
            None => {
                let (made, since, is_in_markup) = element.birth;
                let intent = new_intent(want, Asker::Element(dom.get(id).id), None, dom);
                self.add(id, Intent { since, is_in_markup, made, ..intent }, dom)
            }
        };
        let intent = &mut self.all[index];
        if outcome != LoadOutcome::Pending && intent.outcome.is_none() {
            intent.outcome = Some((dom.timeline.now(), outcome));
            intent.until = intent.until.min(dom.timeline.current().at);
        }
        Some(())
    }

    pub fn rules_added(&mut self, scope: Scope, css: &str, sheet: &Text, dom: &Dom) {
        let asker = Asker::Rule { act: dom.timeline.current_id(), sheet: sheet.clone() };
        for url in css_urls(css, sheet) {
            self.all.push(new_intent(Want::url(url.as_str()), asker.clone(), Some(scope), dom));
        }
    }

    pub fn deferred(&mut self, scope: Scope, kind: DeferredKind, given: &Text, dom: &Dom) -> Option<()> {
        let (want, text) = match kind {
            DeferredKind::Timeout | DeferredKind::Interval => (Want::code(given), Some(given.clone())),
            DeferredKind::Load => (Want::url(given), None),
            // A form's fields can take the place of its action's query.
            DeferredKind::Form => (Want::url(without_query(given)), None),
            DeferredKind::Url => {
                let url = Url::parse(given).ok().filter(|url| url.scheme() == "javascript")?;
                let code = percent_decode_str(&url.as_str()["javascript:".len()..]).decode_utf8_lossy();
                (Want::code(&code), Some(Text::from(&*code)))
            }
        };
        self.all
            .push(Intent { text, ..new_intent(want, Asker::Call(dom.timeline.current_id(), kind), Some(scope), dom) });
        Some(())
    }

    pub fn handler_set(&mut self, listener: ListenerId, scope: Scope, code: &Text, dom: &Dom) {
        self.handlers.insert(listener, self.all.len());
        let intent = new_intent(Want::code(code), Asker::Handler(listener), Some(scope), dom);
        self.all.push(Intent { text: Some(code.clone()), ..intent });
    }

    /// A handler is compiled as it first runs, in the document where its element then is.
    pub fn listener_fired(&mut self, listener: ListenerId, scope: Scope, dom: &Dom) {
        if let Some(index) = self.handlers.remove(&listener) {
            (self.all[index].scope, self.all[index].outcome) =
                (Some(scope), Some((dom.timeline.now(), LoadOutcome::Load)));
        }
    }

    pub fn finish(mut self, dom: &Dom) -> (Intents, HashMap<NodeId, LoadingElement>) {
        for intent in self.all.iter_mut().filter(|intent| matches!(intent.asker, Asker::Script { .. })) {
            if let Some(text) = &intent.text {
                intent.want = Want::code(text);
            }
        }
        let loading = self.elements.into_iter().filter_map(|(id, element)| Some((dom.get(id).id, element.loading?)));
        (Intents::new(self.all), loading.collect())
    }
}
