//! Assembles the script that runs in every page and worker, and the expressions that control it.

use serde_json::json;

use super::TabSettings;
use crate::sha256_hex;

/// In the order that they are evaluated. They share one scope.
const FILES: &[&str] = &[
    include_str!("recorder/natives.js"),
    include_str!("recorder/hub.js"),
    include_str!("recorder/caller.js"),
    include_str!("recorder/wrap.js"),
    include_str!("recorder/errors.js"),
    include_str!("recorder/tree.js"),
    include_str!("recorder/documents.js"),
    include_str!("recorder/loads.js"),
    include_str!("recorder/values.js"),
    include_str!("recorder/listeners.js"),
    include_str!("recorder/mutators.js"),
    include_str!("recorder/svg.js"),
    include_str!("recorder/styles.js"),
    include_str!("recorder/watched.js"),
    include_str!("recorder/calls.js"),
    include_str!("recorder/storage.js"),
    include_str!("recorder/idle.js"),
    include_str!("recorder/snapshot.js"),
    include_str!("recorder/actions.js"),
    include_str!("recorder/start.js"),
];

/// A parked tab's blank page, or the browser's error page.
const IS_NOT_THE_SITES: &str =
    r#"location.protocol === "chrome-error:" || (location.href === "about:blank" && top === self)"#;

#[derive(Debug)]
pub struct Recorder {
    /// The controls are a top-level `const` by this name. Unlike a property of the global object,
    /// a page cannot list it, so only one who knows the name can reach it.
    pub secret: String,
    pub source: String,
    pub hash: String,
}

impl Recorder {
    pub fn new(settings: &TabSettings) -> Self {
        let secret = format!("w{}", uuid::Uuid::new_v4().simple());
        let options =
            json!({ "secret": secret, "graph": settings.graph, "watch": settings.watch, "unwatch": settings.unwatch });
        // Every document hashes and parses this anew, as the debugger turns V8's compile cache off.
        let is_code = |line: &&str| {
            let is_comment = line.starts_with("/**") && line.find("*/").is_none_or(|end| end + 2 == line.len());
            !(line.is_empty() || is_comment || ["//", "* ", "*/"].iter().any(|start| line.starts_with(start)))
        };
        let source = format!(
            "const {secret} = (function (settings, send) {{\n\"use strict\";\ndelete globalThis.{secret}_send;\n\
             if ({IS_NOT_THE_SITES}) return null;\n{}\n\
             return controls;\n}})({options}, globalThis.{secret}_send);",
            FILES.iter().flat_map(|file| file.lines().map(str::trim)).filter(is_code).collect::<Vec<_>>().join("\n")
        );
        Self { hash: sha256_hex(&source), secret, source }
    }

    pub fn binding(&self) -> String {
        format!("{}_send", self.secret)
    }

    /// An expression that calls one of the `controls` in `start.js`.
    pub fn control(&self, call: &str) -> String {
        format!("{}.{call}", self.secret)
    }
}
