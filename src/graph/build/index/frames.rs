//! Gives each frame its documents: an initial blank one, then one for every navigation. It is the one part of the
//! builder that knows of frames, and it turns each realm and request into a [`Scope`].

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::dom::{Dom, DomId};
use super::facts::{Act, DocumentId, Doer, Home, NodeId, Scope};
use crate::capture::{DocumentLog, Exchange, Global, HubId, Millis, Navigation, NodeRef, RealmId, ResourceKind};
use crate::graph::build::attribution::Attribution;
use crate::recorder::Via;

const BLANK: &str = "about:blank";
/// How far the recorder's clock and the browser's can be apart.
pub const CLOCK_SLACK: Millis = 2.0;

type HubNode = (HubId, NodeRef);

struct Shown {
    document: DocumentId,
    /// How many navigations the frame had committed. A `javascript:` URL brings a document with no navigation.
    navigations: usize,
    opened_at: Millis,
}

#[derive(Default)]
struct Frame {
    owner: Option<HubNode>,
    shown: Vec<Shown>,
    /// Who made the initial document.
    maker: Option<Attribution<Doer>>,
}

pub struct Frames<'a> {
    log: &'a DocumentLog,
    pub top: DocumentId,
    frames: HashMap<&'a str, Frame>,
    /// The documents that the browser reported and that are not yet open, the latest first.
    reported: Vec<(Millis, &'a str, usize)>,
    /// Those whose time has come, but whose owner is not yet in a document.
    waiting: Vec<(&'a str, usize)>,
    realms: HashMap<HubNode, RealmId>,
    /// The frames whose initial document the recorder reports.
    recorded_initials: HashSet<&'a str>,
    pub realm_scopes: Vec<Option<Scope>>,
    /// Who last put each frame owner into a document, until the frame that this made has been opened.
    inserters: HashMap<DomId, Attribution<Doer>>,
    /// Each owner that has been in a document, with its path from the first time.
    pub owner_paths: IndexMap<DomId, Vec<(NodeId, u32)>>,
}

/// Looks up the recorder's id for a node.
pub type Find<'f> = &'f dyn Fn(HubNode) -> Option<DomId>;

impl<'a> Frames<'a> {
    /// A tab shows a blank document before the page's own, and Brave's files have it. `reached_owners` gives
    /// the owner element of each document whose window could reach that.
    pub fn new(log: &'a DocumentLog, reached_owners: &HashMap<HubNode, NodeRef>, dom: &mut Dom) -> Self {
        let blank = dom.open_document(BLANK.into(), Home::Top);
        dom.fill_blank(blank);
        let top = dom.open_document((&*log.url).into(), Home::Top);
        let (mut frames, mut reported) = (HashMap::default(), Vec::new());
        for (id, frame) in &log.frames {
            frames.insert(&**id, Frame { owner: frame.owner, ..Frame::default() });
            let times = [frame.attached_at].into_iter().chain(frame.navigations.iter().map(|navigation| navigation.at));
            reported.extend(times.enumerate().map(|(navigations, at)| (at, &**id, navigations)));
        }
        reported.sort_by(|one, other| other.0.total_cmp(&one.0).then(other.2.cmp(&one.2)));
        let (mut realms, mut recorded_initials) = (HashMap::default(), HashSet::default());
        let mut realm_scopes = vec![None; log.realms.len()];
        for (id, realm) in (0..).map(RealmId).zip(&log.realms) {
            realms.extend(realm.recorder.map(|key| (key, id)));
            match (&realm.global, realm.recorder) {
                (Global::Worker(_), _) => realm_scopes[id.0] = Some(Scope::Worker(id)),
                (Global::Window { frame, navigations }, Some(key)) => {
                    recorded_initials.extend((*navigations == 0).then_some(&**frame));
                    if let Some(frame) = frames.get_mut(&**frame) {
                        frame.owner = reached_owners.get(&key).map(|&owner| (key.0, owner)).or(frame.owner);
                    }
                }
                _ => {}
            }
        }
        let (waiting, inserters, owner_paths) = Default::default();
        Self { log, top, frames, reported, waiting, realms, recorded_initials, realm_scopes, inserters, owner_paths }
    }

    pub fn worker_of(&self, hub: HubId) -> Option<Scope> {
        self.realm_scopes[self.realms.get(&(hub, NodeRef(0)))?.0]
    }

    fn window_of(&self, document: HubNode) -> Option<(RealmId, &'a str, usize)> {
        let realm = *self.realms.get(&document)?;
        let Global::Window { frame, navigations } = &self.log.realms[realm.0].global else { return None };
        Some((realm, frame, *navigations))
    }

    /// A frame owner has just come into a document.
    pub fn note_owner(&mut self, owner: DomId, dom: &Dom) {
        self.owner_paths.entry(owner).or_insert_with(|| dom.path_from(owner));
        self.inserters.insert(owner, dom.timeline.current().doer);
    }

    fn placed_owner(&self, frame: &str, find: Find) -> Option<DomId> {
        find(self.frames.get(frame)?.owner?).filter(|owner| self.owner_paths.contains_key(owner))
    }

    /// Whether a document's owner element is another hub's, which has yet to put it in a document.
    pub fn awaits_owner(&self, document: HubNode, find: Find) -> bool {
        self.window_of(document).is_some_and(|(_, frame, _)| {
            let owner = self.frames.get(frame).and_then(|frame| frame.owner);
            owner.is_some_and(|(hub, _)| hub != document.0) && self.placed_owner(frame, find).is_none()
        })
    }

    /// Opens the documents that the browser reported up to a time. A frame whose owner is never learnt was
    /// removed before it showed anything.
    pub fn open_reported(&mut self, until: Millis, dom: &mut Dom, find: Find) {
        let due = std::iter::from_fn(|| self.reported.pop_if(|(at, ..)| *at <= until));
        let waited = std::mem::take(&mut self.waiting).into_iter().map(|(frame, count)| (0.0, frame, count));
        for (at, frame, navigations) in waited.chain(due).collect::<Vec<_>>() {
            // An owner that is moved gets a new frame, which can be reported before the move is.
            let is_ready = |owner: &DomId| {
                self.inserters.contains_key(owner) || !self.frames[frame].shown.is_empty() || until.is_infinite()
            };
            match self.placed_owner(frame, find).filter(is_ready) {
                Some(owner) => self.open_up_to(frame, navigations, Some(owner), at, None, dom),
                None if self.frames[frame].owner.is_some() => self.waiting.push((frame, navigations)),
                None => {}
            }
        }
    }

    /// `running` is who acts as the recorder starts in the frame.
    fn open_up_to(
        &mut self,
        id: &'a str,
        last: usize,
        owner: Option<DomId>,
        at: Millis,
        running: Option<Attribution<Doer>>,
        dom: &mut Dom,
    ) {
        let parser = Attribution::Known(Doer::Parser);
        let Some(frame) = self.frames.get_mut(id) else { return };
        for navigations in frame.shown.last().map_or(0, |shown| shown.navigations + 1)..=last {
            let url = navigations.checked_sub(1).map_or(BLANK, |index| &self.log.frames[id].navigations[index].url);
            // Inserting a frame loads its blank documents on the spot.
            let doer = match navigations {
                0 => *frame.maker.insert(owner.and_then(|owner| self.inserters.remove(&owner)).unwrap_or(parser)),
                1 if self.log.frames[id].reasons.first().is_some_and(|(asked, _)| asked == BLANK) => {
                    frame.maker.unwrap_or(parser)
                }
                _ => running.filter(|_| url == BLANK).unwrap_or(parser),
            };
            dom.timeline.begin(Act { doer, via: Via::Plain, at, ..*dom.timeline.current() });
            let initial = frame.shown.first().filter(|_| frame.shown.len() == 1).map(|shown| shown.document);
            let document = frame.show(url, navigations, owner, initial, dom);
            if navigations == 0 && !self.recorded_initials.contains(id) {
                dom.fill_blank(document);
            }
        }
    }

    /// The recorder has started on a document. For an initial one, this also gives who made it.
    pub fn bind(&mut self, key: HubNode, dom: &mut Dom, find: Find) -> Option<(DocumentId, Option<Attribution<Doer>>)> {
        let (realm, id, navigations) = self.window_of(key)?;
        let (act, owner) = (dom.timeline.current().clone(), self.placed_owner(id, find));
        self.open_up_to(id, navigations, owner, act.at, Some(act.doer), dom);
        let (mut document, mut maker) = (self.top, None);
        if id == self.log.frame {
            // A graph has only one top root, so the document of a `javascript:` URL or of XSLT takes it over.
            dom.set_children(dom.root_of(document), &[]);
        } else {
            let frame = self.frames.get_mut(id)?;
            document = frame.shown.iter().rfind(|shown| shown.navigations == navigations)?.document;
            if dom.document(document).origin.is_some() {
                dom.timeline.hand_to(Attribution::Known(Doer::Parser), Via::Plain);
                document = frame.show(&dom.document(document).url.clone(), navigations, owner, None, dom);
            } else if navigations == 0 {
                maker = frame.maker;
            }
        }
        dom.timeline.begin(act);
        self.realm_scopes[realm.0] = Some(Scope::Document(document));
        Some((document, maker))
    }

    /// The document or worker that made a request, or for a navigation, the document that it brought.
    pub fn scope_of(&self, exchange: &Exchange) -> Option<Scope> {
        let of_script = || self.realm_scopes[self.log.script(exchange.initiator.stack.first()?.script).realm.0];
        let (None, Some(id)) = (exchange.worker, &exchange.frame) else {
            return exchange.worker.map(Scope::Worker).or_else(of_script);
        };
        let brought_by = |navigation: &Navigation| navigation.loader == exchange.loader;
        let committed = self.log.frames.get(id).and_then(|frame| frame.navigations.iter().position(brought_by));
        // The browser never names the loader of an initial document.
        let navigations = committed.map_or(0, |index| index + 1);
        let at = exchange.sent_at();
        let document = match (exchange.kind, committed) {
            // Nor has a worker's script one.
            _ if exchange.loader.is_empty() => self.shown_in(id, at, |_| true),
            (ResourceKind::Document, None) => self.shown_in(id, at, |_| true),
            (ResourceKind::Document, Some(_)) => self.shown_in(id, Millis::MIN, |count| count == navigations),
            _ => self.shown_in(id, at, |count| count == navigations),
        };
        // A frame that was removed at once shows nothing, but its request has gone out.
        let of_parent = || self.shown_in(&self.log.frames.get(id)?.parent, at, |_| true).map(Scope::Document);
        document
            .map(Scope::Document)
            .or_else(of_script)
            .or_else(|| of_parent().filter(|_| exchange.kind == ResourceKind::Document))
    }

    /// Of a frame's documents whose count of navigations fits, the one that it showed at a time.
    fn shown_in(&self, frame: &str, at: Millis, fits: impl Fn(usize) -> bool) -> Option<DocumentId> {
        if frame == self.log.frame {
            return Some(self.top);
        }
        let mut fitting = self.frames.get(frame)?.shown.iter().filter(|shown| fits(shown.navigations));
        let first = fitting.next()?;
        Some(fitting.rfind(|shown| shown.opened_at <= at + CLOCK_SLACK).unwrap_or(first).document)
    }
}

impl Frame {
    fn show(
        &mut self,
        url: &str,
        navigations: usize,
        owner: Option<DomId>,
        initial: Option<DocumentId>,
        dom: &mut Dom,
    ) -> DocumentId {
        let home =
            owner.map(|owner| Home::Frame { owner: dom.get(owner).id, parent: dom.get(owner).document, initial });
        let document = dom.open_document(url.into(), home.unwrap_or(Home::LostFrame));
        self.shown.push(Shown { document, navigations, opened_at: dom.timeline.current().at });
        document
    }
}
