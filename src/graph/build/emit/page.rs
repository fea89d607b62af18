//! Draws the page's steps in order, with the browser's reports between them.

use petgraph::graph::EdgeIndex;

use super::calls::{console_call, draw_call, draw_storage};
use super::dom::{attribute_edge, draw_document, draw_node};
use super::output::{Output, script_id};
use super::quirks::heading_element;
use super::reachability::keep_frame_owners_reachable;
use super::requests::RequestDrawer;
use super::schedule::{Report, schedule};
use crate::capture::{ScriptIndex, Text};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Change, DocumentId, Index, ListenerId, Moment, NodeId, Step};
use crate::graph::build::resolve::{Actor, Answers};
use crate::graph::{Data, EdgeType, Key, NodeType};

pub struct Drawing<'a> {
    index: &'a Index<'a>,
    answers: &'a Answers<'a>,
    pub out: Output,
    pub requests: RequestDrawer,
    pub sources_missing: u64,
}

pub fn emit<'a>(index: &'a Index, answers: &'a Answers) -> Drawing<'a> {
    let out = Output::new(index.log);
    let mut drawing = Drawing { index, answers, out, requests: RequestDrawer::default(), sources_missing: 0 };
    let mut reports = schedule(index, answers).into_iter().peekable();
    drawing.make_room(reports.len());
    for moment in 0..=index.timeline.steps.len() {
        while let Some((slot, report)) = reports.next_if(|(slot, _)| slot.0 <= Moment(moment)) {
            drawing.out.advance_to(slot.time().min(index.log.ended_at));
            drawing.draw_report(report);
        }
        index.timeline.steps.get(moment).into_iter().for_each(|step| drawing.draw_step(step));
        if let Some(splice) = index.splices.get(&Moment(moment)) {
            let last = EdgeIndex::new(drawing.out.graph.edge_count() - 1);
            drawing.out.graph[last].data.set(Key::Splice, &*splice.to_json());
        }
    }
    let out = &mut drawing.out;
    out.advance_to(index.log.ended_at);
    keep_frame_owners_reachable(out, &index.removed_owners);
    for &(parent, child) in &index.tree {
        out.edge(out.dom_node(parent), EdgeType::Document, out.dom_node(child), Data::default());
    }
    drawing
}

impl Drawing<'_> {
    /// A graph that grows by doubling is copied each time.
    fn make_room(&mut self, reports: usize) {
        let (mut nodes, mut edges) = (reports, 2 * reports + self.index.tree.len());
        for step in &self.index.timeline.steps {
            let (new_nodes, new_edges) = match step.change {
                Change::OpenDocument(_) => (3, 4),
                Change::Create(_) => (1, 1),
                Change::Call(_) | Change::Storage { .. } | Change::Loaded { .. } => (1, 2),
                _ => (0, 1),
            };
            (nodes, edges) = (nodes + new_nodes, edges + new_edges);
        }
        self.out.graph.reserve_exact_nodes(nodes);
        self.out.graph.reserve_exact_edges(edges);
    }

    fn draw_step(&mut self, step: &Step) {
        let (out, act) = (&mut self.out, self.index.timeline.act(step.act));
        let (by, document) = (self.answers.actors.of(step.act), self.answers.workers.document_of(step.scope));
        out.advance_to(act.at);
        match &step.change {
            Change::OpenDocument(id) => draw_document(out, by, *id, self.index.document(*id)),
            Change::Create(shape) => draw_node(out, by, document, shape),
            Change::Insert { node, parent, before } => {
                let data = Data::default()
                    .with(Key::Parent, parent.number())
                    .with_some(Key::Before, before.map(NodeId::number));
                out.act(by, EdgeType::InsertNode, out.dom_node(*node), document, data);
            }
            Change::Remove(node) => {
                _ = out.act(by, EdgeType::RemoveNode, out.dom_node(*node), document, Data::default())
            }
            Change::Attribute { element, name, value } => {
                let (kind, data) = attribute_edge(name, value.as_ref(), &act.via);
                out.act(by, kind, out.dom_node(*element), document, data);
            }
            Change::Loaded { element, url } => {
                if let Some(original) = self.answers.requests.shared_by(*element, url, self.index) {
                    let (original, by) =
                        (&self.index.log.exchanges[original], Attribution::Known(Actor::Element(*element)));
                    self.requests.draw_shared_load(out, original, &by, document, Data::default());
                }
            }
            Change::AddListener(listener) => {
                self.draw_listener(by, EdgeType::AddEventListener, *listener, document, "")
            }
            Change::RemoveListener { listener, cause } => {
                self.draw_listener(by, EdgeType::RemoveEventListener, *listener, document, cause);
            }
            Change::FireListener { listener, is_trusted } => self.draw_firing(*listener, *is_trusted),
            Change::Storage { area, access, key, value } => {
                draw_storage(out, by, document, (*area, *access), key, value.as_ref())
            }
            Change::Call(call) => draw_call(out, by, document, call),
        }
    }

    fn draw_report(&mut self, report: Report) {
        let (index, answers) = (self.index, self.answers);
        match report {
            Report::Script(script) => self.draw_script(script),
            Report::Request { number, stage } => self.requests.draw_stage(&mut self.out, index, answers, number, stage),
            Report::Console(number) => {
                let message = &index.log.console[number];
                let Some(scope) = index.realm_scopes[message.realm.0] else { return };
                let (by, call) =
                    (Attribution::Known(answers.actors.of_console[number].clone()), console_call(index.log, message));
                draw_call(&mut self.out, &by, answers.workers.document_of(scope), &call);
            }
        }
    }

    fn draw_script(&mut self, id: ScriptIndex) {
        let (log, out) = (self.index.log, &mut self.out);
        let (script, Some(origin)) = (log.script(id), &self.answers.origins[id.0]) else { return };
        let document = self.answers.workers.document_of(origin.scope);
        let importer = origin.executor.get().and_then(Actor::script);
        if let Some((request, importer)) = origin.preload.zip(importer)
            && let Some(element) = heading_element(importer, self.answers)
        {
            let (by, data) = (
                Attribution::Known(Actor::Element(element)),
                Data::default().with(Key::InitiatorScript, script_id(importer)),
            );
            self.requests.draw_shared_load(out, &log.exchanges[request], &by, document, data);
        }
        let source = script.source.as_ref().or(origin.text.as_ref());
        self.sources_missing += u64::from(source.is_none());
        let is_file = origin.text.is_none() && matches!(origin.script_type, "external file" | "module" | "unknown");
        let data = Data::default()
            .with(Key::ScriptId, script_id(id))
            .with(Key::ScriptType, origin.script_type)
            .with_text(Key::Source, source.unwrap_or(&Text::default()))
            .with(Key::Url, if is_file { &*script.url } else { "" })
            .with_some(Key::Worker, log.worker(script.realm).map(|worker| &*worker.kind));
        let node = out.node(NodeType::Script, data);
        let attribute =
            origin.handler.map(|listener| format!("on{}", self.index.listeners[listener.0].event.to_ascii_lowercase()));
        let kind = if attribute.is_some() { EdgeType::ExecuteFromAttribute } else { EdgeType::Execute };
        out.act(&origin.executor, kind, node, document, Data::default().with_some(Key::AttrName, attribute.as_deref()));
        out.scripts.insert(id, node);
    }

    /// The event type, the listener's id, and what the target is if it is no node.
    fn identity_of(&self, id: ListenerId) -> Data {
        let listener = &self.index.listeners[id.0];
        let data = Data::default().with_text(Key::Key, &listener.event).with(Key::EventListenerId, id.0 as i64 + 1);
        data.with_some(Key::Target, (!listener.target.is_empty()).then(|| listener.target.shared()))
    }

    fn draw_listener(
        &mut self,
        by: &Attribution<Actor>,
        kind: EdgeType,
        id: ListenerId,
        document: DocumentId,
        cause: &str,
    ) {
        let script = match self.answers.definers[id.0] {
            Some(Attribution::Known(script)) if self.out.scripts.contains_key(&script) => script_id(script),
            _ => 0,
        };
        let data = self
            .identity_of(id)
            .with(Key::ScriptId, script)
            .with_some(Key::Cause, (!cause.is_empty()).then_some(cause));
        self.out.act(by, kind, self.out.dom_node(self.index.listeners[id.0].node), document, data);
    }

    /// The format has no edge to an unknown script, so such a run is only counted.
    fn draw_firing(&mut self, id: ListenerId, is_trusted: bool) {
        let Some(definer) = self.answers.definers[id.0] else { return };
        let script = definer.and_then(|script| Attribution::among(self.out.scripts.get(&script).copied()));
        let data = self.identity_of(id).with_flag(Key::Synthetic, !is_trusted);
        let data = self.out.mark(&script, data);
        if let Some(&script) = script.get() {
            self.out.edge(self.out.dom_node(self.index.listeners[id.0].node), EdgeType::EventListener, script, data);
        }
    }
}
