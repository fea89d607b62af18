//! What the log shows of an element that can load something, and so which requests can be its own.

use crate::capture::{Text, Via};
use crate::graph::build::scripts::runs_as_module;

const LOADING_TAGS: [&str; 17] = [
    "img", "script", "link", "video", "audio", "source", "track", "input", "embed", "object", "image", "use",
    "feimage", "body", "table", "td", "th",
];

#[derive(Default)]
pub struct Loader {
    pub tag: String,
    /// Every `rel` that it has had.
    relations: String,
    pub is_lazy: bool,
    /// The hub's batch before the one in which it was made, and before the one in which it first had a parent.
    pub born_after: usize,
    pub inserted_after: Option<usize>,
    pub by_parser: bool,
    is_from_markup: bool,
    script_type: Option<Text>,
    has_nomodule: bool,
    /// The last URL of an element that has one at a time.
    pub wanted: Option<Text>,
    /// Its place among the page's `load` and `error` events.
    pub load_rank: Option<usize>,
}

impl Loader {
    pub fn new(name: &str, born_after: usize, by_parser: bool, via: &Via) -> Option<Self> {
        let tag = (*LOADING_TAGS.iter().find(|tag| tag.eq_ignore_ascii_case(name))?).into();
        Some(Self { tag, born_after, by_parser, is_from_markup: *via == Via::Markup, ..Self::default() })
    }

    pub fn note_attribute(&mut self, name: &str, value: Option<&Text>) {
        match (name, value) {
            ("rel", Some(value)) => self.relations += &format!(" {}", value.to_ascii_lowercase()),
            ("loading", _) => self.is_lazy = value.is_some_and(|value| value.eq_ignore_ascii_case("lazy")),
            ("type", _) => self.script_type = value.cloned(),
            ("nomodule", _) => self.has_nomodule = value.is_some(),
            _ => {}
        }
    }

    pub fn is_related(&self, relation: &str) -> bool {
        self.relations.split_whitespace().any(|given| given == relation)
    }

    /// Such as one that a consent manager holds back with `type="text/plain"`.
    pub fn is_idle_script(&self) -> bool {
        self.tag == "script"
            && (self.is_from_markup || runs_as_module(self.script_type.as_ref(), self.has_nomodule).is_none())
    }

    /// Whether it can make a request of one of the browser's resource types.
    pub fn loads(&self, kind: &str) -> bool {
        match (self.tag.as_str(), kind) {
            (_, "Document" | "Preflight" | "Ping") => false,
            ("link", _) if self.is_related("preload") || self.is_related("prefetch") => true,
            ("link", "Stylesheet") => self.is_related("stylesheet"),
            ("link", "Script") => self.is_related("modulepreload"),
            ("link", "Manifest") => self.is_related("manifest"),
            ("link", "Other") => self.relations.contains("icon") || self.is_related("compression-dictionary"),
            ("script", "Script") | ("track", "TextTrack") | ("video" | "audio" | "source", "Media") => true,
            ("use" | "feimage" | "embed" | "object", "Other") => true,
            (tag, "Image") => !matches!(tag, "link" | "script" | "track" | "audio" | "source"),
            _ => false,
        }
    }
}
