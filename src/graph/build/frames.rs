//! Gives each frame its documents: an initial blank one, then one for every navigation.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::Builder;
use super::actors::{Actor, Who};
use super::dom::DomId;
use crate::capture::{Batch, DocumentLog, Entry, Event, FrameId, HubId, NodeRef, QueuedKind, Realm, RealmId};
use crate::graph::{Data, EdgeType, Key, NodeIndex, NodeType};

const BLANK: &str = "about:blank";

struct Navigation {
    /// None for the initial document.
    loader: Option<String>,
    url: String,
}

#[derive(Default)]
struct Frame {
    owner: Option<(HubId, NodeRef)>,
    /// Reported by the browser, and waiting for the owner element to reach the graph.
    pending: VecDeque<Navigation>,
    shown: Option<DomId>,
    shows_initial: bool,
}

#[derive(Default)]
pub struct Frames {
    frames: HashMap<FrameId, Frame>,
    with_pending: Vec<FrameId>,
    by_loader: HashMap<String, DomId>,
    /// Loaders whose document is, or will be, in the graph.
    committed: HashSet<String>,
    realms: HashMap<DomId, RealmId>,
    documents: HashMap<RealmId, DomId>,
    inserters: HashMap<DomId, Actor>,
    /// Initial documents that no script has reached, so that the recorder never saw their elements.
    unfilled: IndexMap<DomId, Actor>,
    /// Each owner that got a frame, with its ancestors and the last graph id at that moment.
    pub openings: Vec<(Vec<DomId>, u64)>,
    /// Who made the initial document that the recorder has just started on.
    pub blank_maker: Option<Actor>,
    top: Option<DomId>,
}

impl Frames {
    /// Looks ahead for owners, which the browser names only some time after their frames appear.
    pub fn new(log: &DocumentLog, batches: &[Option<Batch>]) -> Self {
        let mut this = Self::default();
        for (entry, batch) in log.entries.iter().zip(batches) {
            let owner = match (entry, batch) {
                (Entry::FrameOwner { frame, hub, element }, _) => Some((frame, *hub, *element)),
                (Entry::Batch { realm, .. }, Some(Batch(hub, events))) => match (&log.realms[realm.0], events.last()) {
                    (Realm::Window { frame }, Some(Event::WindowDocument(_, _, owner))) => Some((frame, *hub, *owner)),
                    _ => None,
                },
                _ => None,
            };
            if let Some((frame, hub, element)) = owner.filter(|(_, _, element)| *element != 0) {
                this.frames.entry(frame.clone()).or_default().owner.get_or_insert((hub, element));
            }
            if let Entry::FrameNavigated { loader, .. } = entry {
                this.committed.insert(loader.clone());
            }
        }
        this
    }

    fn queue(&mut self, frame: &FrameId, navigation: Navigation) {
        self.frames.entry(frame.clone()).or_default().pending.push_back(navigation);
        self.with_pending.push(frame.clone());
    }

    pub fn attached(&mut self, frame: &FrameId) {
        self.queue(frame, Navigation { loader: None, url: BLANK.into() });
    }

    pub fn navigated(&mut self, frame: &FrameId, loader: &str, url: &str) {
        self.queue(frame, Navigation { loader: Some(loader.into()), url: url.into() });
    }

    pub fn top(&self) -> DomId {
        self.top.expect("the top document is opened first")
    }

    pub fn shown_in(&self, frame: &str) -> Option<DomId> {
        self.frames.get(frame)?.shown
    }

    pub fn is_known(&self, frame: &str) -> bool {
        self.frames.get(frame).is_some_and(|frame| frame.owner.is_some() || frame.shown.is_some())
    }

    pub fn brought_by(&self, loader: &str) -> Option<DomId> {
        self.by_loader.get(loader).copied()
    }

    pub fn will_commit(&self, loader: &str) -> bool {
        self.committed.contains(loader)
    }

    pub fn realm_of(&self, document: DomId) -> Option<RealmId> {
        self.realms.get(&document).copied()
    }

    /// The newest document of a window's realm.
    pub fn document_in(&self, realm: RealmId) -> Option<DomId> {
        self.documents.get(&realm).copied()
    }
}

/// As pagegraph-query derives it: the scheme and authority as written, if the URL has both.
fn origin_in(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once(':')?;
    let authority = rest.strip_prefix("//")?.split(['/', '?', '#']).next().filter(|authority| !authority.is_empty())?;
    Some(&url[..scheme.len() + "://".len() + authority.len()])
}

impl Builder<'_> {
    /// A tab shows a blank document before the page's own, and Brave's files have it.
    pub(super) fn open_top_documents(&mut self) {
        let blank = self.open_document(BLANK, None, None, Actor::PARSER);
        self.fill_blank(blank, Actor::PARSER);
        let top = self.open_document(&self.log.url, None, None, Actor::PARSER);
        self.frames.top = Some(top);
        self.frames.frames.entry(self.log.frame.clone()).or_default().shown = Some(top);
        if let Some(navigation) = self.log.navigation() {
            self.frames.by_loader.insert(navigation.loader.clone(), top);
        }
    }

    fn owner_of(&self, frame: &Frame) -> Option<DomId> {
        frame.owner.and_then(|(hub, element)| self.dom.find(hub, element))
    }

    fn origin_of(&self, document: DomId) -> &str {
        self.out.graph[self.dom.get(document).index].text(Key::SecurityOrigin)
    }

    /// `same_window` is the initial document whose window, and so whose parser, this one may take over.
    fn open_document(&mut self, url: &str, owner: Option<DomId>, same_window: Option<DomId>, actor: Actor) -> DomId {
        let parent = owner.map(|owner| self.dom.document_of(owner));
        let origin = origin_in(url).or(parent.map(|parent| self.origin_of(parent))).unwrap_or("null").to_owned();
        let document = self.add_root(url, &origin, true);
        let root = self.dom.get(document).index;
        let parser = match same_window.filter(|&initial| self.origin_of(initial) == origin) {
            Some(initial) => self.dom.parser_of(initial),
            None => self.add_parser(root),
        };
        self.dom.set_parser(document, parser);
        if let Some(owner) = owner {
            self.out.edge(self.dom.get(owner).index, EdgeType::CrossDom, root, Data::default());
        }
        self.draw_root_creation(document, parent, &actor);
        document
    }

    fn add_parser(&mut self, root: NodeIndex) -> NodeIndex {
        let parser = self.out.node(NodeType::Parser, Data::default());
        let extensions = self.out.node(NodeType::Extensions, Data::default());
        self.out.edge(parser, EdgeType::Structure, extensions, Data::default());
        self.out.edge(parser, EdgeType::Structure, root, Data::default());
        parser
    }

    fn draw_root_creation(&mut self, document: DomId, parent: Option<DomId>, actor: &Actor) {
        let data = Data::default().with(Key::FrameId, parent.map_or(0, |parent| self.dom.node_id(parent)));
        let (source, data) = self.source_for(actor, EdgeType::CreateNode, document, data);
        self.out.edge(source, EdgeType::CreateNode, self.dom.get(document).index, data);
    }

    pub(super) fn add_detached_document(&mut self, id: NodeRef, url: &str, maker: NodeRef) {
        let maker = self.node(maker).unwrap_or(self.frames.top());
        let document = self.add_root(url, origin_in(url).unwrap_or("null"), false);
        self.dom.set_parser(document, self.dom.parser_of(maker));
        self.draw_root_creation(document, Some(maker), &self.actor.clone());
        self.dom.bind(self.hub, id, document);
    }

    /// The recorder has started on the document that its frame now shows.
    pub(super) fn bind_window_document(&mut self, id: NodeRef, true_origin: &str) {
        let Realm::Window { frame } = &self.log.realms[self.realm.0] else { return };
        self.open_pending(frame, Some(self.actor.clone()));
        let Some(mut document) = self.frames.shown_in(frame) else { return };
        if self.frames.realms.contains_key(&document) {
            document = self.replace_document(frame, document);
        }
        self.frames.blank_maker = self.frames.unfilled.shift_remove(&document);
        self.frames.realms.insert(document, self.realm);
        self.frames.documents.insert(self.realm, document);
        self.dom.bind(self.hub, id, document);
        if self.origin_of(document) != true_origin {
            self.out.graph[self.dom.get(document).index].data.set(Key::Origin, true_origin);
        }
    }

    /// A `javascript:` URL or XSLT brings a new document with no navigation. A graph has only one top root.
    fn replace_document(&mut self, id: &FrameId, old: DomId) -> DomId {
        let Some(owner) = self.owner_of(&self.frames.frames[id]) else {
            self.set_children(old, &[]);
            return old;
        };
        let url = self.out.graph[self.dom.get(old).index].text(Key::Url).to_owned();
        let new = self.open_document(&url, Some(owner), None, Actor::PARSER);
        self.frames.by_loader.values_mut().filter(|document| **document == old).for_each(|document| *document = new);
        let frame = self.frames.frames.entry(id.clone()).or_default();
        (frame.shown, frame.shows_initial) = (Some(new), false);
        new
    }

    pub(super) fn open_pending_frames(&mut self) {
        for frame in std::mem::take(&mut self.frames.with_pending) {
            if self.open_pending(&frame, None).is_none() {
                self.frames.with_pending.push(frame);
            }
        }
    }

    /// Gives none if the frame must wait for its owner. With `running`, who is acting as the
    /// recorder starts in it, it cannot wait.
    fn open_pending(&mut self, id: &FrameId, running: Option<Actor>) -> Option<()> {
        let frame = self.frames.frames.get(id)?;
        let owner = self.owner_of(frame);
        let inserter = owner.and_then(|owner| self.frames.inserters.get(&owner)).cloned();
        if inserter.is_none() && running.is_none() {
            // A frame whose owner we never learn was removed before it showed anything.
            return frame.owner.is_none().then_some(());
        }
        while let Some(Navigation { loader, url }) = self.frames.frames.get_mut(id)?.pending.pop_front() {
            let frame = &self.frames.frames[id];
            let initial = frame.shown.filter(|_| frame.shows_initial);
            if let Some((blank, actor)) = initial.and_then(|initial| self.frames.unfilled.shift_remove_entry(&initial))
            {
                self.fill_blank(blank, actor);
            }
            // Inserting a frame loads its blank documents on the spot.
            let actor = match (&loader, url == BLANK) {
                (None, _) => inserter.clone(),
                (Some(_), true) => running.clone(),
                (Some(_), false) => None,
            };
            let actor = actor.unwrap_or(Actor::PARSER);
            let document = self.open_document(&url, owner, initial, actor.clone());
            let frame = self.frames.frames.get_mut(id)?;
            (frame.shown, frame.shows_initial) = (Some(document), loader.is_none());
            match loader {
                Some(loader) => drop(self.frames.by_loader.insert(loader, document)),
                None => drop(self.frames.unfilled.insert(document, actor)),
            }
            self.losses.faults += u64::from(owner.is_none());
        }
        Some(())
    }

    pub(super) fn fill_blank_documents(&mut self) {
        for (document, actor) in std::mem::take(&mut self.frames.unfilled) {
            self.fill_blank(document, actor);
        }
    }

    /// A frame owner has just come into a document.
    pub(super) fn note_frame_owner(&mut self, owner: DomId) {
        let inserter = if self.actor.who == Who::Unknown { Actor::PARSER } else { self.actor.clone() };
        self.frames.inserters.insert(owner, inserter);
        let up = |&node: &DomId| self.dom.at(node).parent().map(|parent| parent.id()).or(self.dom.get(node).host);
        self.frames.openings.push((std::iter::successors(Some(owner), up).collect(), self.out.last_id()));
        self.note_frame_source(owner);
    }

    pub(super) fn note_frame_source(&mut self, owner: DomId) {
        if let Some(source) = self.dom.attribute(owner, "src").filter(|_| self.dom.get(owner).connected).cloned() {
            self.queue_code(QueuedKind::Url, &source);
        }
    }
}
