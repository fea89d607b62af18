//! The events that the recorder sends, declared once. A test writes `js/core/events.js` from this file.

use serde::Deserialize;

use super::Rewritable;
use crate::capture::{CallRef, FunctionRef, ListenerRef, NameRef, NodeRef, SiteRef, Text, TextRef};

/// An event's name, and the name and Rust type of each field.
pub type EventShape = (&'static str, &'static [(&'static str, &'static str)]);

macro_rules! events {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {
        #[derive(Debug, Deserialize)]
        pub enum Event { $($(#[$doc])* $name { $($field: $type),* }),* }

        /// An event's number in a batch is its place here.
        pub const EVENTS: &[EventShape] = &[$((stringify!($name), &[$((stringify!($field), stringify!($type))),*])),*];
    };
}

events! {
    /// Names the actor of the events that follow. The time is in tenths of a millisecond.
    Act { site: SiteRef, tenths: u64, via: Via }
    /// Either of the two may be empty.
    ScriptName { id: NameRef, hash: Text, url: Text }
    /// `running` is the element whose code is running, and `position` the offset in the innermost script.
    /// `stack` is JSON for a list of [`SiteFrame`]s, from that script outward.
    Site { id: SiteRef, document: NodeRef, running: NodeRef, position: u32, stack: String }
    /// The browser reports this site's stack. If that is empty, `fallback` is the site to credit.
    TracedSite { id: SiteRef, running: NodeRef, fallback: SiteRef }

    /// A window now shows this document. `owner` is its frame's element, if the window can reach that.
    WindowDocument { id: NodeRef, origin: Text, owner: NodeRef }
    /// A document with no window. `maker` is the document whose realm made it.
    DetachedDocument { id: NodeRef, url: Text, maker: NodeRef }
    /// `document` is given only if `parent` is not. `local_name` is given only if `name` may have a prefix, and
    /// `namespace` only if it is not HTML's.
    Element {
        id: NodeRef, document: NodeRef, parent: NodeRef, previous: NodeRef, name: Text, local_name: Text, namespace: Text
    }
    Leaf { id: NodeRef, document: NodeRef, parent: NodeRef, previous: NodeRef, node_type: u8, data: Text }
    /// With a host, `kind` is `open`, `closed` or `template`.
    Fragment { id: NodeRef, document: NodeRef, host: NodeRef, kind: Text }
    Insert { node: NodeRef, parent: NodeRef, previous: NodeRef }
    Remove { node: NodeRef, parent: NodeRef }
    /// All of a node's children as they now stand.
    Children { parent: NodeRef, children: Vec<NodeRef> }
    Adopt { node: NodeRef, document: NodeRef }
    /// With no value, the attribute was removed.
    Attribute { element: NodeRef, name: Text, value: Option<Rewritable> }
    /// All of an element's attributes as they now stand.
    Attributes { element: NodeRef, attributes: Vec<(Text, Text)> }
    TextEdit { node: NodeRef, data: Rewritable }
    /// Text that is about to be given to `document.write`. `running` is that document's current script element.
    Written { document: NodeRef, running: NodeRef, text: Text }

    /// An attribute of the element names this URL.
    WantsUrl { element: NodeRef, url: Text }
    /// A `<style>` or a `style` attribute names URLs.
    StyleText { element: NodeRef, css: Text, base: Text }
    /// The actor made rules or a font that name URLs. `base` is the URL of their sheet, or else of their document.
    RuleText { document: NodeRef, css: Text, base: Text }
    /// The element chose this URL.
    Loaded { element: NodeRef, url: Text, outcome: LoadOutcome }
    /// The actor asked for something that will happen later, with no stack.
    Deferred { kind: DeferredKind, document: NodeRef, text: Text }

    CallbackText { id: TextRef, text: Text }
    /// `target` is the target's interface, if that is not `node` itself. `element` is set for a handler attribute.
    ListenerAdded {
        id: ListenerRef, node: NodeRef, target: Text, event: Text, text: TextRef, callback: FunctionRef, element: NodeRef
    }
    /// `cause` says what removed it, if no call did.
    ListenerRemoved { id: ListenerRef, cause: Text }
    ListenerFired { id: ListenerRef, is_trusted: bool }

    /// A write to `document.cookie` has the whole line as its `key`, and no `value`.
    Storage { area: StorageArea, access: StorageAccess, document: NodeRef, key: Text, value: Option<Rewritable> }
    /// `args` and `result` are JSON.
    Call {
        id: CallRef, document: NodeRef, name: Text, is_builtin: bool, args: Text, result: Option<Text>, threw: bool,
        was_cut: bool
    }
    /// What a call's promise gave.
    Settled { call: CallRef, value: Text }
    /// The site of a call has called the same API this many times more.
    Repeated { call: CallRef, count: u64 }

    /// The top document's HTML as the page left it.
    LastHtml { html: String }
    /// A frame's HTML at the end. It is sent only for a capture that is to be saved.
    FrameHtml { document: NodeRef, html: String }
    /// What is to be added to each of these counts.
    Totals { timers_pending: u64, events_dropped: u64, values_cut: u64, faults: u64 }
}

/// A script, then a line and a column counted from one. Both are 0 for a script that is a whole file.
pub type SiteFrame = (NameRef, u32, u32);

/// How an actor is changing the DOM, where that tells us something.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Text")]
pub enum Via {
    #[default]
    Plain,
    DocumentWrite,
    /// A markup setter or parser, whose scripts never run.
    Markup,
    StyleProperty(Text),
    /// No hook saw it, and this actor is the likeliest.
    Inferred,
    /// Filling a blank document, which the recorder may come to only after its maker has returned.
    Blank,
}

impl From<Text> for Via {
    fn from(via: Text) -> Self {
        match &*via {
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

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeferredKind {
    /// The text is code that a timer will run once.
    Timeout,
    Interval,
    /// The text is a `javascript:` URL.
    Url,
    /// The text is a URL that will be requested, such as a worker's script.
    Load,
    /// The text is the action of a form that was submitted.
    Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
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
