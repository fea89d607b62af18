//! The elements that can load something, and which kinds of request can be theirs.

use crate::capture::ResourceKind;

const TAGS: [&str; 17] = [
    "img", "script", "link", "video", "audio", "source", "track", "input", "embed", "object", "image", "use",
    "feimage", "body", "table", "td", "th",
];

pub struct LoadingElement {
    pub tag: &'static str,
    /// Every `rel` that it has had.
    relations: String,
    pub is_lazy: bool,
}

impl LoadingElement {
    pub fn new(name: &str) -> Option<Self> {
        let tag = TAGS.into_iter().find(|tag| tag.eq_ignore_ascii_case(name))?;
        Some(Self { tag, relations: String::new(), is_lazy: false })
    }

    pub fn note_attribute(&mut self, name: &str, value: Option<&str>) {
        match (name, value) {
            ("rel", Some(value)) => self.relations += &format!(" {}", value.to_ascii_lowercase()),
            ("loading", _) => self.is_lazy = value.is_some_and(|value| value.eq_ignore_ascii_case("lazy")),
            _ => {}
        }
    }

    pub fn is_related(&self, relation: &str) -> bool {
        self.relations.split_whitespace().any(|given| given == relation)
    }

    /// The others load as soon as their document has a window.
    pub fn loads_only_when_connected(&self) -> bool {
        !matches!(self.tag, "img" | "video" | "audio" | "source" | "track" | "input" | "image" | "feimage")
    }

    pub fn can_request(&self, kind: ResourceKind) -> bool {
        use ResourceKind::*;
        match (self.tag, kind) {
            (_, Document | Preflight | Ping) => false,
            ("link", _) if self.is_related("preload") || self.is_related("prefetch") => true,
            ("link", Stylesheet) => self.is_related("stylesheet"),
            ("link", Script) => self.is_related("modulepreload"),
            ("link", Manifest) => self.is_related("manifest"),
            ("link", Other) => self.relations.contains("icon") || self.is_related("compression-dictionary"),
            ("script", Script) | ("track", TextTrack) | ("video" | "audio" | "source", Media) => true,
            ("use" | "feimage" | "embed" | "object", Other) => true,
            (tag, Image) => !matches!(tag, "link" | "script" | "track" | "audio" | "source"),
            _ => false,
        }
    }
}
