//! Takes the recorder's events one by one, and has the DOM, the frames and the intents follow them.

use foldhash::HashMap;

use super::asking::Asking;
use super::dom::{Dom, DomId};
use super::facts::*;
use super::frames::Frames;
use super::rewrites::Slot;
use super::written::{Parsed, Written};
use crate::capture::{
    CallRef, DocumentLog, HubId, ListenerRef, Millis, NameRef, NodeRef, SiteRef, StackFrame, Text, TextRef,
};
use crate::graph::build::attribution::Attribution;
use crate::recorder::{DeferredKind, Event, LoadOutcome, Rewritable, SiteFrame, Slots, StorageArea, Via};

/// What the ids in one hub's events stand for, and who acts there.
#[derive(Default)]
struct Hub {
    nodes: HashMap<NodeRef, DomId>,
    names: HashMap<NameRef, (Text, Text)>,
    sites: HashMap<SiteRef, SiteId>,
    texts: HashMap<TextRef, Text>,
    listeners: HashMap<ListenerRef, (ListenerId, DomId)>,
    calls: HashMap<CallRef, Moment>,
    slots: Slots,
    act: Option<Act>,
    /// Who made the initial document that the recorder has just started on.
    blank_maker: Option<Attribution<Doer>>,
}

pub struct Reader<'a> {
    pub dom: Dom,
    pub frames: Frames<'a>,
    pub asking: Asking,
    pub sites: Vec<Site<'a>>,
    pub listeners: Vec<Listener>,
    pub losses: Losses,
    pub last_html: Option<String>,
    pub frame_html: Vec<(NodeId, String)>,
    written: Written,
    /// Whether a script acts in the parser's place, for a node that was parsed from its `document.write`.
    writer_stands_in: bool,
    traces: HashMap<(HubId, SiteRef), &'a [StackFrame]>,
    hubs: HashMap<HubId, Hub>,
    hub_id: HubId,
    /// Kept out of `hubs` while its events are read.
    hub: Hub,
}

impl<'a> Reader<'a> {
    pub fn new(log: &'a DocumentLog, dom: Dom, frames: Frames<'a>) -> Self {
        let traces = log.traces.iter().map(|trace| ((trace.hub, trace.site), &trace.stack[..])).collect();
        let (asking, sites, listeners, losses, last_html, frame_html, written, writer_stands_in, hubs, hub_id, hub) =
            Default::default();
        Self {
            dom,
            frames,
            traces,
            asking,
            sites,
            listeners,
            losses,
            last_html,
            frame_html,
            written,
            writer_stands_in,
            hubs,
            hub_id,
            hub,
        }
    }

    /// Reads on in a hub's stream at this time, after the documents that the browser reported before it.
    pub fn turn_to(&mut self, hub: HubId, at: Millis) {
        if hub != self.hub_id {
            let next = self.hubs.remove(&hub).unwrap_or_default();
            self.hubs.insert(std::mem::replace(&mut self.hub_id, hub), std::mem::replace(&mut self.hub, next));
        }
        self.frames.open_reported(at, &mut self.dom, &finder(self.hub_id, &self.hub, &self.hubs));
    }

    /// Goes on with the act in which the hub's stream was left.
    pub fn resume_act(&mut self) {
        self.writer_stands_in = false;
        self.hub.act.iter().for_each(|act| self.dom.timeline.begin(act.clone()));
    }

    pub fn must_wait(&self, hub: HubId, event: &Event) -> bool {
        let Event::WindowDocument { id, .. } = event else { return false };
        self.frames.awaits_owner((hub, *id), &finder(self.hub_id, &self.hub, &self.hubs))
    }

    /// An event about something that the recorder never reported is counted as its fault.
    pub fn read(&mut self, event: Event) {
        let is_part_of_node = matches!(
            event,
            Event::Attribute { .. } | Event::WantsUrl { .. } | Event::StyleText { .. } | Event::ListenerAdded { .. }
        );
        if self.writer_stands_in && !is_part_of_node {
            self.resume_act();
        }
        self.losses.faults += u64::from(self.follow(event).is_none());
        for owner in std::mem::take(&mut self.dom.new_owners) {
            self.frames.note_owner(owner, &self.dom);
            self.note_frame_source(owner);
        }
        for element in std::mem::take(&mut self.dom.touched) {
            self.asking.element_touched(element, &self.dom);
        }
    }

    fn node(&self, node: NodeRef) -> Option<DomId> {
        self.hub.nodes.get(&node).copied()
    }

    fn value(&mut self, given: Option<Rewritable>) -> Option<Option<Text>> {
        given.map_or(Some(None), |value| self.hub.slots.read(value).map(Some))
    }

    fn document_of(&self, node: NodeRef) -> Option<DocumentId> {
        Some(self.dom.get(self.node(node)?).document)
    }

    /// A worker's events name no node.
    fn scope_of(&self, node: NodeRef) -> Option<Scope> {
        self.document_of(node).map(Scope::Document).or_else(|| self.frames.worker_of(self.hub_id))
    }

    fn follow(&mut self, event: Event) -> Option<()> {
        match event {
            Event::Act { site, tenths, via } => self.begin_act(site, tenths as f64 / 10.0, via),
            Event::ScriptName { id, hash, url } => drop(self.hub.names.insert(id, (hash, url))),
            Event::Site { id, document, running, position, stack } => {
                let named = |(name, line, column): SiteFrame| {
                    let (hash, url) = self.hub.names.get(&name)?.clone();
                    Some(NamedFrame { hash, url, place: (line.saturating_sub(1), column.saturating_sub(1)) })
                };
                let frames =
                    serde_json::from_str::<Vec<_>>(&stack).ok()?.into_iter().map(named).collect::<Option<_>>()?;
                self.add_site(id, running, SiteStack::Named { scope: self.scope_of(document), position, frames });
            }
            Event::TracedSite { id, running, fallback } => {
                let frames = self.traces.get(&(self.hub_id, id)).copied().unwrap_or_default();
                self.add_site(
                    id,
                    running,
                    SiteStack::Traced { frames, registrar: self.hub.sites.get(&fallback).copied() },
                );
            }

            Event::WindowDocument { id, origin, .. } => {
                let find = finder(self.hub_id, &self.hub, &self.hubs);
                let (document, maker) = self.frames.bind((self.hub_id, id), &mut self.dom, &find)?;
                drop(find);
                (self.hub.blank_maker, self.dom.documents[document.0 as usize].origin) = (maker, Some(origin));
                self.hub.nodes.insert(id, self.dom.root_of(document));
                self.losses.faults += u64::from(matches!(self.dom.document(document).home, Home::LostFrame));
            }
            Event::DetachedDocument { id, url, maker } => {
                let document = self.dom.open_document(url, Home::Detached { maker: self.document_of(maker)? });
                self.hub.nodes.insert(id, self.dom.root_of(document));
            }
            Event::Element { id, document, parent, previous, name, local_name, namespace } => {
                let document = self.document_for_new(Parsed::Element(&name), document, parent)?;
                let tag = if local_name.is_empty() { name.clone() } else { local_name };
                let element = self.dom.create_element(document, name, &tag, namespace);
                self.asking.element_created(element, &tag, &mut self.dom);
                self.bind_new(id, element, parent, previous);
            }
            Event::Leaf { id, document, parent, previous, node_type, data } => {
                let document = self.document_for_new(Parsed::Leaf(&data), document, parent)?;
                let leaf = self.dom.create_leaf(document, node_type, data);
                self.bind_new(id, leaf, parent, previous);
            }
            Event::Fragment { id, document, host, kind } => {
                let fragment = self.dom.create_fragment(self.document_of(document)?, self.node(host), kind);
                self.hub.nodes.insert(id, fragment);
            }
            Event::Insert { node, parent, previous } => {
                self.dom.insert(self.node(node)?, self.node(parent)?, self.node(previous))
            }
            Event::Remove { node, parent } => self.dom.remove(self.node(node)?, self.node(parent)?),
            Event::Children { parent, children } => {
                let children: Vec<_> = children.into_iter().filter_map(|child| self.node(child)).collect();
                self.dom.set_children(self.node(parent)?, &children);
            }
            Event::Adopt { node, document } => self.dom.adopt(self.node(node)?, self.document_of(document)?),
            Event::Attribute { element, name, value } => {
                let (value, element, is_source) = (self.value(value)?, self.node(element)?, &*name == "src");
                self.asking.attribute_set(element, &name, value.as_deref());
                self.dom.set_attribute(element, name, value);
                if is_source && self.dom.get(element).is_frame_owner {
                    self.note_frame_source(element);
                }
            }
            Event::Attributes { element, attributes } => self.dom.set_attributes(self.node(element)?, attributes),
            Event::TextEdit { node, data } => {
                // The parser's edit can be read after a later one, and then changes nothing.
                let (data, node) = (self.hub.slots.read(data)?, self.node(node)?);
                let doer = self.dom.timeline.current().doer;
                if !self.dom.has_text(node, &data) || doer != Attribution::Known(Doer::Parser) {
                    self.dom.edit_text(node, data);
                }
            }
            Event::Written { document, running, text } => {
                self.written.note(self.document_of(document)?, running, &text, self.dom.timeline.current().doer);
            }

            Event::WantsUrl { element, url } => _ = self.asking.url_named(self.node(element)?, url, &self.dom),
            Event::StyleText { element, css, base } => {
                self.asking.css_given(self.node(element)?, &css, &base, &mut self.dom)
            }
            Event::RuleText { document, css, base } => {
                self.asking.rules_added(self.scope_of(document)?, &css, &base, &self.dom)
            }
            Event::Loaded { element, url, outcome } => {
                let (id, scope) = (self.node(element)?, self.scope_of(element)?);
                self.asking.loaded(id, &url, outcome, &self.dom);
                if outcome != LoadOutcome::Pending {
                    self.dom.timeline.push(scope, Change::Loaded { element: self.dom.get(id).id, url });
                }
            }
            Event::Deferred { kind, document, text } => {
                self.asking.deferred(self.scope_of(document)?, kind, &text, &self.dom);
            }

            Event::CallbackText { id, text } => drop(self.hub.texts.insert(id, text)),
            Event::ListenerAdded { id, node, target, event, text, callback, element } => {
                let (listener, scope) = (ListenerId(self.listeners.len()), self.scope_of(node)?);
                // A worker's listeners hang on the page's root.
                let node = self.node(node).unwrap_or(self.dom.root_of(self.frames.top));
                self.dom.timeline.push(scope, Change::AddListener(listener));
                let handler = self
                    .node(element)
                    .and_then(|id| Some((id, self.dom.attribute(id, &format!("on{}", event.to_ascii_lowercase()))?)));
                let callback = match (handler, self.hub.texts.get(&text)) {
                    (Some((element, code)), _) => {
                        self.asking.handler_set(listener, scope, code, &self.dom);
                        Callback::Attribute { element: self.dom.get(element).id }
                    }
                    (None, Some(text)) => Callback::Function { id: (self.hub_id, callback), text: text.clone() },
                    (None, None) => Callback::Native,
                };
                let added_by = self.dom.timeline.current_id();
                self.listeners.push(Listener { node: self.dom.get(node).id, target, event, callback, added_by });
                self.hub.listeners.insert(id, (listener, node));
            }
            Event::ListenerRemoved { id, cause } => {
                let (listener, scope) = self.listener(id)?;
                self.dom.timeline.push(scope, Change::RemoveListener { listener, cause });
            }
            Event::ListenerFired { id, is_trusted } => {
                let (listener, scope) = self.listener(id)?;
                self.asking.listener_fired(listener, scope, &self.dom);
                self.dom.timeline.push(scope, Change::FireListener { listener, is_trusted });
            }

            Event::Storage { area, access, document, key, value } => {
                let (mut value, scope) = (self.value(value)?, self.scope_of(document)?);
                if area != StorageArea::Cookie {
                    let slot = || Slot::Item(scope, area, key.clone());
                    value = self.dom.rewrites.shorten(slot, value.as_ref(), self.dom.timeline.now());
                }
                self.dom.timeline.push(scope, Change::Storage { area, access, key, value });
            }
            Event::Call { id, document, name, is_builtin, args, result, threw, was_cut } => {
                let (scope, call) = (
                    self.scope_of(document)?,
                    Call { name, is_builtin, args, result, threw, was_cut, ..Call::default() },
                );
                self.hub.calls.insert(id, self.dom.timeline.now());
                self.dom.timeline.push(scope, Change::Call(Box::new(call)));
            }
            Event::Settled { call, value } => self.call(call)?.resolved = Some(value),
            Event::Repeated { call, count } => self.call(call)?.repeats += count,

            Event::LastHtml { html } => self.last_html = Some(html),
            Event::FrameHtml { document, html } => self.frame_html.push((self.dom.get(self.node(document)?).id, html)),
            Event::Totals { timers_pending, events_dropped, values_cut, faults } => {
                self.losses.timers_pending += timers_pending;
                self.losses.events_dropped += events_dropped;
                self.losses.values_cut += values_cut;
                self.losses.faults += faults;
            }
        }
        Some(())
    }

    fn begin_act(&mut self, site: SiteRef, at: Millis, via: Via) {
        let named = match site {
            SiteRef::PARSER => Some(Doer::Parser),
            _ => self.hub.sites.get(&site).copied().map(Doer::Site),
        };
        let named = Attribution::among(named);
        let doer = match via {
            Via::Blank => self.hub.blank_maker.take().unwrap_or(named),
            Via::Inferred => named.doubted(),
            _ => named,
        };
        let since = self.hub.act.as_ref().map_or(0.0, |last| last.at);
        self.hub.act = Some(Act { doer, via, at, since, start: Moment::default() });
        self.resume_act();
    }

    fn add_site(&mut self, id: SiteRef, running: NodeRef, stack: SiteStack<'a>) {
        self.hub.sites.insert(id, SiteId(self.sites.len()));
        self.sites.push(Site { running: self.node(running).map(|element| self.dom.get(element).id), stack });
    }

    /// Also lets the script that wrote the node's markup act in the parser's place.
    fn document_for_new(&mut self, node: Parsed, document: NodeRef, parent: NodeRef) -> Option<DocumentId> {
        let document = self.document_of(parent).or_else(|| self.document_of(document))?;
        if let Some(writer) = self.written.writer_of(document, node, self.dom.timeline.current()) {
            self.dom.timeline.hand_to(writer, Via::DocumentWrite);
            self.writer_stands_in = true;
        }
        Some(document)
    }

    fn bind_new(&mut self, id: NodeRef, node: DomId, parent: NodeRef, previous: NodeRef) {
        self.hub.nodes.insert(id, node);
        if let Some(parent) = self.node(parent) {
            self.dom.insert(node, parent, self.node(previous));
        }
    }

    fn note_frame_source(&mut self, owner: DomId) {
        let node = self.dom.get(owner);
        if let Some(source) = self.dom.attribute(owner, "src").filter(|_| node.is_connected) {
            self.asking.deferred(Scope::Document(node.document), DeferredKind::Url, source, &self.dom);
        }
    }

    fn listener(&self, id: ListenerRef) -> Option<(ListenerId, Scope)> {
        let &(listener, node) = self.hub.listeners.get(&id)?;
        Some((listener, self.frames.worker_of(self.hub_id).unwrap_or(Scope::Document(self.dom.get(node).document))))
    }

    fn call(&mut self, id: CallRef) -> Option<&mut Call> {
        match &mut self.dom.timeline.steps[self.hub.calls.get(&id)?.0].change {
            Change::Call(call) => Some(call),
            _ => None,
        }
    }
}

/// Looks up a node of any hub.
fn finder(current: HubId, hub: &Hub, others: &HashMap<HubId, Hub>) -> impl Fn((HubId, NodeRef)) -> Option<DomId> {
    move |(id, node)| if id == current { hub } else { others.get(&id)? }.nodes.get(&node).copied()
}
