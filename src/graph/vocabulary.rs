//! The names that PageGraph files use for node types, edge types and attributes.

macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $type { $($variant),* }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

named!(NodeType {
    DomRoot = "DOM root",
    HtmlElement = "HTML element",
    FrameOwner = "frame owner",
    TextNode = "text node",
    Script = "script",
    RemoteScript = "remote script",
    Resource = "resource",
    WebApi = "web API",
    JsBuiltin = "JS builtin",
    Parser = "parser",
    Extensions = "extensions",
    Storage = "storage",
    CookieJar = "cookie jar",
    LocalStorage = "local storage",
    SessionStorage = "session storage",
    BraveShields = "Brave Shields",
    AdsShield = "shieldsAds shield",
    TrackersShield = "trackers shield",
    JavascriptShield = "javascript shield",
    FingerprintingShield = "fingerprintingV2 shield",
    UnknownActor = "unknown actor",
});

named!(EdgeType {
    Structure = "structure",
    Document = "document",
    CrossDom = "cross DOM",
    CreateNode = "create node",
    InsertNode = "insert node",
    RemoveNode = "remove node",
    SetAttribute = "set attribute",
    DeleteAttribute = "delete attribute",
    Execute = "execute",
    ExecuteFromAttribute = "execute from attribute",
    AddEventListener = "add event listener",
    RemoveEventListener = "remove event listener",
    EventListener = "event listener",
    RequestStart = "request start",
    RequestRedirect = "request redirect",
    RequestComplete = "request complete",
    RequestError = "request error",
    StorageSet = "storage set",
    ReadStorageCall = "read storage call",
    StorageReadResult = "storage read result",
    DeleteStorage = "delete storage",
    ClearStorage = "clear storage",
    JsCall = "js call",
    JsResult = "js result",
    StorageBucket = "storage bucket",
    Shield = "shield",
});

named!(
    /// Every attribute but an item's type, id and timestamp. `docs/graph.md` explains ours.
    Key {
        Args = "args",
        AttrName = "attr name",
        Before = "before",
        EventListenerId = "event listener id",
        FrameId = "frame id",
        Headers = "headers",
        IsAttached = "is attached",
        IsDeleted = "is deleted",
        IsStyle = "is style",
        Key = "key",
        Method = "method",
        NodeId = "node id",
        Parent = "parent",
        RequestId = "request id",
        ResourceType = "resource type",
        ResponseHash = "response hash",
        ScriptId = "script id",
        ScriptPosition = "script position",
        ScriptType = "script type",
        SecurityOrigin = "security origin",
        Size = "size",
        Source = "source",
        Status = "status",
        Tag = "tag",
        TagName = "tag name",
        Text = "text",
        Url = "url",
        Value = "value",
        Attribution = "webvac attribution",
        BlockedBy = "webvac blocked by",
        Body = "webvac body",
        BodyExcerpt = "webvac body excerpt",
        Cache = "webvac cache",
        Cause = "webvac cause",
        Cookies = "webvac cookies",
        Cut = "webvac cut",
        Element = "webvac element",
        Error = "webvac error",
        Exact = "webvac exact",
        Host = "webvac host",
        HttpMethod = "webvac http method",
        HttpStatus = "webvac http status",
        Initiator = "webvac initiator",
        InitiatorScript = "webvac initiator script",
        Kind = "webvac kind",
        Namespace = "webvac namespace",
        Origin = "webvac origin",
        Redacted = "webvac redacted",
        Repeats = "webvac repeats",
        Replaces = "webvac replaces",
        Replay = "webvac replay",
        ReplayedFrom = "webvac replayed from",
        Resolved = "webvac resolved",
        ResponseHeaders = "webvac response headers",
        SentAt = "webvac sent at",
        Splice = "webvac splice",
        Stack = "webvac stack",
        StyleProperty = "webvac style property",
        Synthetic = "webvac synthetic",
        Target = "webvac target",
        Threw = "webvac threw",
        Unfinished = "webvac unfinished",
        Worker = "webvac worker",
    }
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueType {
    Text,
    Int,
    Bool,
}

impl Key {
    pub fn value_type(self) -> ValueType {
        match self {
            Self::Before
            | Self::EventListenerId
            | Self::FrameId
            | Self::NodeId
            | Self::Parent
            | Self::ScriptId
            | Self::ScriptPosition
            | Self::Size
            | Self::Element
            | Self::Host
            | Self::HttpStatus
            | Self::InitiatorScript
            | Self::Repeats
            | Self::Replaces
            | Self::SentAt => ValueType::Int,
            Self::IsAttached
            | Self::IsDeleted
            | Self::IsStyle
            | Self::Cut
            | Self::Redacted
            | Self::Synthetic
            | Self::Threw
            | Self::Unfinished => ValueType::Bool,
            _ => ValueType::Text,
        }
    }
}

impl NodeType {
    pub fn is_container(self) -> bool {
        matches!(self, Self::DomRoot | Self::HtmlElement | Self::FrameOwner)
    }

    pub fn is_dom(self) -> bool {
        self.is_container() || self == Self::TextNode
    }

    pub fn is_storage_area(self) -> bool {
        matches!(self, Self::CookieJar | Self::LocalStorage | Self::SessionStorage)
    }
}
