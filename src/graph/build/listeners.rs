//! Draws listeners as they are added, fired and removed, joined by one id.

use foldhash::HashMap;
use memchr::memmem::Finder;

use super::dom::DomId;
use super::scripts::script_id;
use super::{Builder, Patience};
use crate::capture::{HubId, ListenerRef, NodeRef, ScriptIndex, Text};
use crate::graph::{Data, EdgeType, Key};
use crate::sha256_hex;

/// Two scripts that both hold a callback this long hold the same code, not just a common idiom.
const DISTINCTIVE_LENGTH: usize = 80;

/// The script that defines a callback, and whether that is in doubt.
type Definer = Option<(ScriptIndex, bool)>;

struct Listener {
    node: DomId,
    /// The event type, the listener id, and what the target is if it is not `node`.
    identity: Data,
    script: Definer,
    handler: Option<Handler>,
}

/// An attribute such as `onclick`. It is compiled when first needed.
struct Handler {
    element: DomId,
    name: String,
    text: Text,
    hash: String,
}

#[derive(Default)]
pub struct Listeners {
    all: Vec<Listener>,
    by_ref: HashMap<(HubId, ListenerRef), usize>,
    callbacks: HashMap<(HubId, u32), Text>,
    /// By callback and by the stack that registered it.
    definers: HashMap<(HubId, u32, Vec<ScriptIndex>), Definer>,
    /// Handlers that have no script yet, by the hash of their text.
    uncompiled: HashMap<String, Vec<usize>>,
}

impl Listeners {
    pub fn name_callback(&mut self, hub: HubId, key: u32, text: Text) {
        self.callbacks.insert((hub, key), text);
    }

    pub fn index(&self, hub: HubId, listener: ListenerRef) -> Option<usize> {
        self.by_ref.get(&(hub, listener)).copied()
    }

    fn handler(&self, listener: usize) -> &Handler {
        self.all[listener].handler.as_ref().expect("only handlers are listed as uncompiled")
    }

    /// The handler that a script with this hash was compiled from, and whether others fit as well.
    pub fn handler_with(&self, hash: &str, running: Option<DomId>) -> Option<(usize, bool)> {
        let fitting = self.uncompiled.get(hash)?;
        match fitting.iter().rfind(|&&listener| Some(self.handler(listener).element) == running) {
            Some(&listener) => Some((listener, false)),
            None => Some((*fitting.first()?, fitting.len() > 1)),
        }
    }

    pub fn handler_text(&self, listener: usize) -> Text {
        self.handler(listener).text.clone()
    }

    /// Ties a handler to its script. Gives its element and the attribute's name.
    pub fn run_as(&mut self, listener: usize, script: ScriptIndex) -> (DomId, String) {
        self.all[listener].script = Some((script, false));
        let Handler { element, name, hash, .. } = self.handler(listener);
        let found = (*element, name.clone());
        if let Some(waiting) = self.uncompiled.get_mut(&hash.clone()) {
            waiting.retain(|&other| other != listener);
        }
        found
    }
}

impl Builder<'_> {
    pub(super) fn add_listener(
        &mut self,
        id: ListenerRef,
        node: NodeRef,
        target: Text,
        event: Text,
        callback: u32,
        element: NodeRef,
    ) {
        let node = self.node(node).or_else(|| self.document_of_realm(self.realm)).unwrap_or(self.frames.top());
        let index = self.listeners.all.len();
        let handler = self.node(element).and_then(|element| {
            let name = format!("on{}", &*event);
            let text = self.dom.attribute(element, &name)?.clone();
            Some(Handler { element, name, hash: sha256_hex(&*text), text })
        });
        let script = match &handler {
            Some(handler) => {
                self.listeners.uncompiled.entry(handler.hash.clone()).or_default().push(index);
                None
            }
            None => self.definer_of(callback),
        };
        let identity = Data::default().with_text(Key::Key, &event).with(Key::EventListenerId, index as i64 + 1);
        let identity = identity.with_some(Key::Target, (!target.is_empty()).then(|| target.shared()));
        self.listeners.all.push(Listener { node, identity, script, handler });
        self.listeners.by_ref.insert((self.hub, id), index);
        self.draw_listener(EdgeType::AddEventListener, index, None);
    }

    pub(super) fn remove_listener(&mut self, id: ListenerRef, cause: &str) -> Option<()> {
        let index = self.listeners.index(self.hub, id)?;
        self.draw_listener(EdgeType::RemoveEventListener, index, (!cause.is_empty()).then_some(cause));
        Some(())
    }

    fn draw_listener(&mut self, kind: EdgeType, index: usize, cause: Option<&str>) {
        let Listener { node, identity, script, .. } = &self.listeners.all[index];
        let script = script.filter(|(_, in_doubt)| !in_doubt).map_or(0, |(script, _)| script_id(script));
        let data = identity.clone().with(Key::ScriptId, script).with_some(Key::Cause, cause);
        self.act(kind, self.dom.get(*node).index, self.dom.document_of(*node), data);
    }

    /// No script can ask where a function was defined, so its text is looked for in the sources.
    /// A native has no text, and runs for whoever registered it.
    fn definer_of(&mut self, callback: u32) -> Definer {
        let registrar = self.actor.script();
        let Some(text) = self.listeners.callbacks.get(&(self.hub, callback)) else { return Some((registrar?, false)) };
        let key = (self.hub, callback, self.actor.stack().collect());
        if let Some(&known) = self.listeners.definers.get(&key) {
            return known;
        }
        let finder = Finder::new(text.as_bytes());
        let defines = |script: &ScriptIndex| {
            self.log.scripts[script.0].source.as_ref().is_some_and(|source| finder.find(source.as_bytes()).is_some())
        };
        let on_stack: Vec<_> = self.actor.stack().filter(defines).collect();
        let definer = match on_stack[..] {
            [only] => Some((only, false)),
            [innermost, ..] => Some((innermost, text.len() < DISTINCTIVE_LENGTH)),
            [] => {
                let mut all: Vec<_> = (0..self.scripts.compiled_count()).map(ScriptIndex).filter(defines).collect();
                let realm = registrar.map(|script| self.log.scripts[script.0].realm);
                if all.iter().any(|script| Some(self.log.scripts[script.0].realm) == realm) {
                    all.retain(|script| Some(self.log.scripts[script.0].realm) == realm);
                }
                all.last().map(|&newest| (newest, all.len() > 1)).or(registrar.map(|script| (script, true)))
            }
        };
        self.listeners.definers.insert(key, definer);
        definer
    }

    /// Gives none while the script that runs is not yet known.
    pub(super) fn fire_listener(&mut self, index: usize, trusted: bool, patience: Patience) -> Option<()> {
        if let Listener { script: None, handler: Some(handler), .. } = &self.listeners.all[index] {
            let element = handler.element;
            let compiled = self.scripts.with_name(&handler.hash).iter().copied();
            let script = compiled.into_iter().find(|&script| !self.scripts.is_placed(script))?;
            self.place_script(script, Some(element), Patience::MayWait)?;
        }
        let Some((script, in_doubt)) = self.listeners.all[index].script else {
            self.out.unattributed += 1;
            return Some(());
        };
        let target = self.place_script(script, None, patience)?;
        let Listener { node, identity, .. } = &self.listeners.all[index];
        let data = self.out.with_doubt(identity.clone().with_flag(Key::Synthetic, !trusted), in_doubt);
        self.out.edge(self.dom.get(*node).index, EdgeType::EventListener, target, data);
        Some(())
    }
}
