//! What the index holds: the page's history as one list of steps, and the things that steps refer to.

use crate::capture::{FunctionRef, HubId, Millis, Place, RealmId, StackFrame, Text};
use crate::graph::build::attribution::Attribution;
use crate::recorder::{StorageAccess, StorageArea, Via};

/// A DOM node of the graph, counted from zero in the order of creation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The `node id` that the graph has for it.
    pub fn number(self) -> i64 {
        i64::from(self.0) + 1
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DocumentId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ActId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SiteId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListenerId(pub usize);

/// A point between two steps, as the number of steps before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Moment(pub usize);

impl Moment {
    pub const END: Self = Self(usize::MAX);
}

/// Where something happens. A frame is no scope, as it shows one document after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Document(DocumentId),
    Worker(RealmId),
}

pub struct Document {
    pub root: NodeId,
    pub url: Text,
    /// As the page itself has it. None if the recorder never saw the document.
    pub origin: Option<Text>,
    pub home: Home,
    /// Just after its root was made.
    pub opened: Moment,
}

#[derive(Clone, Copy)]
pub enum Home {
    Top,
    /// `initial` is the frame's blank document, if this one follows it and so may take over its window.
    Frame {
        owner: NodeId,
        parent: DocumentId,
        initial: Option<DocumentId>,
    },
    /// A frame that was removed before the browser could name its element.
    LostFrame,
    /// It has no window.
    Detached {
        maker: DocumentId,
    },
}

/// An actor as the recorder names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doer {
    Parser,
    Site(SiteId),
}

/// A run of steps by one actor.
#[derive(Clone)]
pub struct Act {
    pub doer: Attribution<Doer>,
    pub via: Via,
    pub at: Millis,
    /// The recorder reports changes after the fact. They came about between this time and `at`.
    pub since: Millis,
    pub start: Moment,
}

pub struct Site<'a> {
    /// The element whose script or handler attribute was running.
    pub running: Option<NodeId>,
    pub stack: SiteStack<'a>,
}

/// Innermost first.
pub enum SiteStack<'a> {
    Named {
        scope: Option<Scope>,
        position: u32,
        frames: Vec<NamedFrame>,
    },
    /// A native that runs as a callback has no frames, and acts for `registrar`.
    Traced {
        frames: &'a [StackFrame],
        registrar: Option<SiteId>,
    },
}

/// Several scripts can have one hash and URL. Cross-origin scripts have no hash, and some others no URL.
pub struct NamedFrame {
    pub hash: Text,
    pub url: Text,
    pub place: Place,
}

pub struct Listener {
    /// A listener on anything but a node hangs on a document's root.
    pub node: NodeId,
    /// The target's interface, if it is not `node`.
    pub target: Text,
    pub event: Text,
    pub callback: Callback,
    pub added_by: ActId,
}

pub enum Callback {
    /// `text` is the start of its source.
    Function {
        id: (HubId, FunctionRef),
        text: Text,
    },
    Native,
    /// An attribute such as `onclick`, which is compiled when first needed.
    Attribute {
        element: NodeId,
    },
}

pub struct Step {
    pub act: ActId,
    /// The document that is acted upon, or the worker that acts.
    pub scope: Scope,
    pub change: Change,
}

pub enum Change {
    OpenDocument(DocumentId),
    Create(Shape),
    Insert {
        node: NodeId,
        parent: NodeId,
        before: Option<NodeId>,
    },
    Remove(NodeId),
    /// With no value, the attribute is deleted.
    Attribute {
        element: NodeId,
        name: Text,
        value: Option<Text>,
    },
    /// An element's `load` or `error` event.
    Loaded {
        element: NodeId,
        url: Text,
    },
    AddListener(ListenerId),
    RemoveListener {
        listener: ListenerId,
        cause: Text,
    },
    FireListener {
        listener: ListenerId,
        is_trusted: bool,
    },
    Storage {
        area: StorageArea,
        access: StorageAccess,
        key: Text,
        value: Option<Text>,
    },
    Call(Box<Call>),
}

pub enum Shape {
    Element {
        name: Text,
        namespace: Text,
        is_frame_owner: bool,
    },
    Doctype {
        name: Text,
    },
    /// `kind` is none for plain text. The format has no edge for an edit, so an edited node `replaces` another.
    Text {
        text: Text,
        kind: Option<&'static str>,
        replaces: Option<NodeId>,
    },
    /// A shadow root or a template's content has a host, and a kind to say which it is.
    Fragment {
        host: Option<(NodeId, Text)>,
    },
}

#[derive(Default)]
pub struct Call {
    pub name: Text,
    pub is_builtin: bool,
    pub args: Text,
    pub result: Option<Text>,
    /// What its promise gave.
    pub resolved: Option<Text>,
    pub threw: bool,
    pub was_cut: bool,
    /// Later calls from the same site, which have no steps of their own.
    pub repeats: u64,
}

/// What the log is known to lack.
#[derive(Default)]
pub struct Losses {
    pub timers_pending: u64,
    pub events_dropped: u64,
    pub values_cut: u64,
    pub faults: u64,
}
