//! The ids and times by which the parts of a capture refer to each other.

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch.
pub type Millis = f64;

pub fn now() -> Millis {
    jiff::Timestamp::now().as_microsecond() as f64 / 1000.0
}

/// The browser's name for a frame, which stays the same as the frame navigates.
pub type FrameId = String;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($type:ty))*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub $type);
    )*};
}

ids! {
    /// An index into a document's realms.
    RealmId(usize)
    /// An index into a document's scripts, which are in the order that V8 compiled them.
    ScriptIndex(usize)
    /// Frames that can reach each other share a hub, and with it one stream of events and the ids below.
    HubId(u32)
    /// A DOM node. 0 is no node.
    NodeRef(u32)
    /// A call site, with the scripts that were on the stack.
    SiteRef(u32)
    /// A script's hash and URL.
    NameRef(u32)
    ListenerRef(u32)
    /// The start of a callback's source text. 0 is a native function.
    TextRef(u32)
    /// A callback function itself. 0 is one that the recorder did not keep.
    FunctionRef(u32)
    /// A call to a watched API.
    CallRef(u32)
}

impl SiteRef {
    pub const PARSER: Self = Self(1);
}

/// A line and a column, counted from zero. For an inline script they are relative to its document.
pub type Place = (u32, u32);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StackFrame {
    pub script: ScriptIndex,
    pub place: Place,
}
