//! Makes the index: one pass over all hubs' events, merged by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::dom::Dom;
use super::facts::{Document, DocumentId, Listener, Losses, Moment, NodeId, Scope, Site};
use super::frames::Frames;
use super::intents::Intents;
use super::loading::LoadingElement;
use super::reader::Reader;
use super::streams::{Stream, Streams};
use super::timeline::Timeline;
use crate::capture::{DocumentLog, HubId, Millis, ScriptIndex};
use crate::graph::Splice;
use crate::recorder::Event;

/// All that a log says, with every fact in its scope. It says nothing yet of which script is which actor.
pub struct Index<'a> {
    pub log: &'a DocumentLog,
    pub timeline: Timeline,
    /// For the steps that hold only what changed in a value.
    pub splices: HashMap<Moment, Splice>,
    pub documents: Vec<Document>,
    /// The page's own document.
    pub top: DocumentId,
    pub sites: Vec<Site<'a>>,
    pub listeners: Vec<Listener>,
    pub intents: Intents,
    pub loading: HashMap<NodeId, LoadingElement>,
    /// None for a realm that the recorder left alone, such as an error page's.
    pub realm_scopes: Vec<Option<Scope>>,
    pub request_scopes: Vec<Option<Scope>>,
    /// The final DOM, as pairs of parent and child.
    pub tree: Vec<(NodeId, NodeId)>,
    /// For each frame owner that left its document for good, its path from when it was first in there.
    pub removed_owners: Vec<Vec<(NodeId, u32)>>,
    pub losses: Losses,
    pub last_html: Option<String>,
    pub frame_html: Vec<(NodeId, String)>,
}

impl<'a> Index<'a> {
    pub fn new(log: &'a DocumentLog) -> Self {
        let Streams { streams, reached_owners, unreadable } = Streams::read(log);
        let mut dom = Dom::new(Timeline::new(log.started_at));
        let frames = Frames::new(log, &reached_owners, &mut dom);
        let mut reader = Reader::new(log, dom, frames);
        read_in_order(streams, &mut reader);
        reader.turn_to(HubId::default(), Millis::INFINITY);

        let Reader { mut dom, frames, asking, sites, listeners, mut losses, last_html, frame_html, .. } = reader;
        losses.faults += unreadable + log.messages_lost;
        let (intents, loading) = asking.finish(&dom);
        let request_scopes = log.exchanges.iter().map(|exchange| frames.scope_of(exchange)).collect();
        let removed_owners = frames.owner_paths.into_iter().filter(|(owner, _)| !dom.get(*owner).is_connected);
        Self {
            log,
            top: frames.top,
            sites,
            listeners,
            intents,
            loading,
            realm_scopes: frames.realm_scopes,
            request_scopes,
            tree: dom.tree_edges(),
            removed_owners: removed_owners.map(|(_, path)| path).collect(),
            losses,
            last_html,
            frame_html,
            splices: dom.rewrites.finish(&mut dom.timeline.steps),
            timeline: dom.timeline,
            documents: dom.documents,
        }
    }

    pub fn document(&self, id: DocumentId) -> &Document {
        &self.documents[id.0 as usize]
    }

    pub fn scope_of(&self, script: ScriptIndex) -> Option<Scope> {
        self.realm_scopes[self.log.script(script).realm.0]
    }
}

/// Reads an act at a time from the stream whose next act is the oldest. The clocks of two hubs do not settle
/// whether a frame's document or its owner element came first, so the document's stream is parked until then.
fn read_in_order(mut streams: Vec<Stream>, reader: &mut Reader) {
    let turn_of = |number: usize, stream: &mut Stream| Some(Reverse((stream.due_at()?.to_bits(), number)));
    let mut turns: BinaryHeap<_> =
        streams.iter_mut().enumerate().filter_map(|(number, stream)| turn_of(number, stream)).collect();
    let mut parked: Vec<usize> = Vec::new();
    loop {
        let can_go_on = |&number: &usize| {
            let Stream { hub, events } = &mut streams[number];
            !events.peek().is_some_and(|event| reader.must_wait(*hub, event))
        };
        let unparked = parked.iter().position(can_go_on).map(|place| parked.remove(place));
        let in_turn = || turns.pop().map(|Reverse((_, number))| number);
        let Some(number) = unparked.or_else(in_turn).or_else(|| parked.pop()) else { return };
        let stream = &mut streams[number];
        reader.turn_to(stream.hub, stream.due_at().unwrap_or_default());
        let mut next = stream.events.next();
        if !matches!(next, Some(Event::Act { .. })) {
            reader.resume_act();
        }
        while let Some(event) = next {
            reader.read(event);
            next = stream
                .events
                .next_if(|event| !matches!(event, Event::Act { .. }) && !reader.must_wait(stream.hub, event));
        }
        match stream.events.peek() {
            Some(Event::WindowDocument { .. }) => parked.push(number),
            _ => turns.extend(turn_of(number, stream)),
        }
    }
}
