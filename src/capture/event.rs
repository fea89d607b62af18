//! The events that the in-page recorder sends.

use serde::{Deserialize, Serialize};

use super::Text;

/// Frames that can reach each other share a hub, and with it node, site and listener ids.
pub type HubId = u32;
/// The recorder's id for a node, within its hub. 0 is no node.
pub type NodeRef = u32;
/// The recorder's id for a place in a script.
pub type SiteId = u32;
pub type ListenerRef = u32;

pub const UNKNOWN_SITE: SiteId = 0;
pub const PARSER_SITE: SiteId = 1;

/// A script, as the key from [`Event::ScriptName`], then a line and column counted from one.
/// Both are 0 for a script that is a whole file.
pub type SiteFrame = (u32, u32, u32);

/// The recorder names a variant by its place here: see `EVENT` in `hub.js`.
#[derive(Debug, Deserialize)]
pub enum Event {
    /// The actor of what follows, the time in tenths of a millisecond, and how it acts: see [`Via`].
    Act(SiteId, u64, Text),
    /// A key, and the script's hash and URL. Either may be empty.
    ScriptName(u32, Text, Text),
    /// Its id, the running document, the element whose code is running, the offset in the
    /// innermost script, and the stack from there outward, as JSON for a list of [`SiteFrame`]s.
    Site(SiteId, NodeRef, NodeRef, u32, String),
    /// Its id, the element whose code is running, and the site to credit if the stack is empty.
    TracedSite(SiteId, NodeRef, SiteId),

    /// The document now shown by the sending realm: id, origin, and owner element if reachable.
    WindowDocument(NodeRef, Text, NodeRef),
    /// A document with no window: id, URL, and the document whose realm made it.
    DetachedDocument(NodeRef, Text, NodeRef),
    /// Id, document (if no parent), parent, previous sibling, name, namespace (empty for HTML).
    Element(NodeRef, NodeRef, NodeRef, NodeRef, Text, Text),
    /// Id, document (if no parent), parent, previous sibling, DOM node type, data.
    Leaf(NodeRef, NodeRef, NodeRef, NodeRef, u8, Text),
    /// Id, document, host element, and `open`, `closed` or `template` if it has a host.
    Fragment(NodeRef, NodeRef, NodeRef, Text),
    /// Node, parent, previous sibling.
    Insert(NodeRef, NodeRef, NodeRef),
    /// Node, parent.
    Remove(NodeRef, NodeRef),
    /// All of a node's children as they now stand.
    Children(NodeRef, Vec<NodeRef>),
    /// Node, its new document.
    Adopt(NodeRef, NodeRef),
    /// Element, name, value or none if removed.
    Attribute(NodeRef, Text, Option<Text>),
    /// All of an element's attributes as they now stand.
    Attributes(NodeRef, Vec<(Text, Text)>),
    TextEdit(NodeRef, Text),
    /// About to be given to `document.write`: the document, its script element that is running, the text.
    Written(NodeRef, NodeRef, Text),

    /// An element's attribute names this URL.
    WantsUrl(NodeRef, Text),
    /// CSS names URLs: its element, or 0 if the actor made the rules itself, then the CSS and its base URL.
    StyleText(NodeRef, Text, Text),
    /// An element chose this URL, with this outcome.
    Loaded(NodeRef, Text, LoadOutcome),
    /// Code that will be compiled later, with no stack to say who asked.
    QueuedCode(QueuedKind, Text),

    /// A key, and the start of a callback's text.
    CallbackText(u32, Text),
    /// Listener, node, interface of the target if it is not that node, event type, key of the
    /// callback's text, and the element whose attribute is the handler.
    ListenerAdded(ListenerRef, NodeRef, Text, Text, u32, NodeRef),
    /// Listener, and what removed it if no call did.
    ListenerRemoved(ListenerRef, Text),
    /// Listener, and whether the browser itself sent the event.
    ListenerFired(ListenerRef, bool),

    /// Area, access, document, key, value.
    Storage(StorageArea, StorageAccess, NodeRef, Text, Option<Text>),
    /// Number, document, name, is a built-in, arguments, result, threw, was cut short.
    Call(u32, NodeRef, Text, bool, Text, Option<Text>, bool, bool),
    /// A call's number, and what its promise gave.
    Settled(u32, Text),

    /// The document's HTML as the page left it.
    LastHtml(String),
    /// Timers pending, then events dropped, calls dropped, values cut and recorder faults.
    Totals(u64, u64, u64, u64, u64),
}

/// How an actor is changing the DOM, where that tells us something.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Via {
    #[default]
    Plain,
    DocumentWrite,
    /// A markup setter or parser, whose scripts never run.
    Markup,
    StyleProperty(String),
    /// No hook saw it, and this actor is the likeliest.
    Inferred,
    /// Filling a blank document, which the recorder may come to only after its maker has returned.
    Blank,
}

impl From<&str> for Via {
    fn from(via: &str) -> Self {
        match via {
            "write" => Self::DocumentWrite,
            "markup" => Self::Markup,
            "blank" => Self::Blank,
            "inferred" => Self::Inferred,
            _ => via.strip_prefix("style ").map_or(Self::Plain, |name| Self::StyleProperty(name.into())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LoadOutcome {
    Load,
    Error,
    Pending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QueuedKind {
    Timer,
    /// A `javascript:` URL.
    Url,
    /// A URL that will be requested with no stack, such as a worker's script.
    Load,
    /// The action of a form that was submitted.
    Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StorageArea {
    Cookie,
    Local,
    Session,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StorageAccess {
    Read,
    Set,
    Delete,
    Clear,
}
