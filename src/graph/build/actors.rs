//! Turns the recorder's call sites into actors, and draws edges from them.

use std::sync::Arc;

use super::dom::DomId;
use super::{Builder, Patience};
use crate::capture::{HubId, NodeRef, PARSER_SITE, ScriptIndex, SiteFrame, SiteId, StackFrame, Text};
use crate::graph::{Data, EdgeIndex, EdgeType, Key, NodeIndex, NodeType};
use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Who {
    /// That of the document acted upon.
    Parser,
    Script(ScriptIndex),
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Actor {
    pub who: Who,
    /// The other scripts on the stack, from the inside out.
    pub callers: Option<Arc<[ScriptIndex]>>,
    pub position: Option<u32>,
    /// Other scripts fit too, and this is the likeliest.
    pub ambiguous: bool,
}

impl Actor {
    pub const PARSER: Self = Self::plain(Who::Parser);
    pub const UNKNOWN: Self = Self::plain(Who::Unknown);

    pub const fn plain(who: Who) -> Self {
        Self { who, callers: None, position: None, ambiguous: false }
    }

    pub fn script(&self) -> Option<ScriptIndex> {
        match self.who {
            Who::Script(script) => Some(script),
            _ => None,
        }
    }

    pub fn stack(&self) -> impl Iterator<Item = ScriptIndex> {
        self.script().into_iter().chain(self.callers.iter().flat_map(|callers| callers.iter().copied()))
    }

    fn from_stack(stack: &[ScriptIndex], position: Option<u32>) -> Self {
        let Some((&innermost, outer)) = stack.split_first() else { return Self::UNKNOWN };
        let mut callers = Vec::new();
        for &script in outer {
            if script != innermost && !callers.contains(&script) {
                callers.push(script);
            }
        }
        Self { callers: (!callers.is_empty()).then(|| callers.into()), position, ..Self::plain(Who::Script(innermost)) }
    }
}

#[derive(Clone)]
enum Site {
    Named { document: NodeRef, context: NodeRef, position: u32, stack: Vec<SiteFrame> },
    Traced { context: NodeRef, fallback: SiteId },
}

#[derive(Default)]
pub struct Sites {
    names: HashMap<(HubId, u32), (Text, Text)>,
    sites: HashMap<(HubId, SiteId), Site>,
    traces: HashMap<(HubId, SiteId), Vec<StackFrame>>,
    /// With how many scripts had been compiled, as a later one may be a twin of the one chosen.
    resolved: HashMap<(HubId, SiteId), (usize, Actor)>,
}

impl Sites {
    pub fn name_script(&mut self, hub: HubId, key: u32, hash: Text, url: Text) {
        self.names.insert((hub, key), (hash, url));
    }

    pub fn define(
        &mut self,
        hub: HubId,
        id: SiteId,
        document: NodeRef,
        context: NodeRef,
        position: u32,
        stack: Vec<SiteFrame>,
    ) {
        self.sites.insert((hub, id), Site::Named { document, context, position, stack });
    }

    pub fn define_traced(&mut self, hub: HubId, id: SiteId, context: NodeRef, fallback: SiteId) {
        self.sites.insert((hub, id), Site::Traced { context, fallback });
    }

    pub fn traced(&mut self, hub: HubId, id: SiteId, stack: &[StackFrame]) {
        self.traces.insert((hub, id), stack.to_vec());
    }
}

impl Builder<'_> {
    pub(super) fn actor_at(&mut self, site: SiteId) -> Actor {
        if site == PARSER_SITE {
            return Actor::PARSER;
        }
        let (key, compiled) = ((self.hub, site), self.scripts.compiled_count());
        if let Some((_, actor)) = self.sites.resolved.get(&key).filter(|(then, _)| *then == compiled) {
            return actor.clone();
        }
        let (actor, context) = match self.sites.sites.get(&key).cloned() {
            None => return Actor::UNKNOWN,
            Some(Site::Named { document, context, position, stack }) => {
                (self.named_actor(document, position, &stack), context)
            }
            Some(Site::Traced { context, fallback }) => {
                let stack = self.sites.traces.get(&key).cloned().unwrap_or_default();
                match self.actor_from_frames(&stack) {
                    Actor { who: Who::Unknown, .. } => (self.actor_at(fallback), context),
                    actor => (actor, context),
                }
            }
        };
        // Outer scripts first, as they came first.
        for script in actor.stack().collect::<Vec<_>>().into_iter().rev() {
            self.place_script(script, self.node(context), Patience::LastChance);
        }
        self.sites.resolved.insert(key, (compiled, actor.clone()));
        actor
    }

    fn named_actor(&self, document: NodeRef, position: u32, frames: &[SiteFrame]) -> Actor {
        let realm = self.node(document).and_then(|document| self.frames.realm_of(document)).unwrap_or(self.realm);
        let find = |&(key, line, column): &SiteFrame| {
            let (hash, url) = self.sites.names.get(&(self.hub, key))?;
            self.scripts.find(self.log, hash, url, realm, (line.saturating_sub(1), column.saturating_sub(1)))
        };
        let Some((_, ambiguous)) = frames.first().and_then(find) else { return Actor::UNKNOWN };
        let stack: Vec<_> = frames.iter().filter_map(find).map(|(script, _)| script).collect();
        Actor { ambiguous, ..Actor::from_stack(&stack, Some(position)) }
    }

    pub(super) fn actor_from_frames(&mut self, frames: &[StackFrame]) -> Actor {
        let position = frames.first().and_then(|frame| self.scripts.offset_of(self.log, frame));
        Actor::from_stack(&frames.iter().map(|frame| frame.script).collect::<Vec<_>>(), position)
    }

    /// The node that stands for an actor on an edge, and the edge's data with what qualifies it.
    pub(super) fn source_for(
        &mut self,
        actor: &Actor,
        kind: EdgeType,
        document: DomId,
        data: Data,
    ) -> (NodeIndex, Data) {
        use EdgeType::*;
        if let Some(script) = actor.script().and_then(|script| self.scripts.node(script)) {
            let data = self.out.with_doubt(data, actor.ambiguous);
            return (script, data.with_some(Key::Stack, self.scripts.ids_as_text(actor.callers.as_ref())));
        }
        let parser = self.dom.parser_of(document);
        if actor.who == Who::Parser {
            return (parser, data);
        }
        self.out.unattributed += 1;
        // pagegraph-query accepts the unknown actor on only some edges.
        let source = match kind {
            CreateNode | InsertNode | RemoveNode | JsCall | StorageSet | ReadStorageCall | DeleteStorage
            | ClearStorage => self.out.only(NodeType::UnknownActor),
            _ => parser,
        };
        (source, data.with(Key::Attribution, "unknown"))
    }

    /// Draws an edge from the current actor, who is acting on `document`.
    pub(super) fn act(
        &mut self,
        kind: EdgeType,
        target: NodeIndex,
        document: DomId,
        data: Data,
    ) -> (NodeIndex, EdgeIndex) {
        let data = data.with(Key::FrameId, self.dom.node_id(document));
        let (source, data) = self.source_for(&self.actor.clone(), kind, document, data);
        (source, self.out.edge(source, kind, target, data))
    }

    pub(super) fn acting_as<T>(&mut self, actor: Actor, action: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.actor, actor);
        let result = action(self);
        self.actor = outer;
        result
    }
}
