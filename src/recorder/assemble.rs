//! Assembles the script that runs in every page and worker, and the expressions that control it.

use std::collections::HashSet;
use std::time::Duration;

use parking_lot::RwLock;
use serde_json::json;

use crate::capture::{HubId, NodeRef, SiteRef};
use crate::text::sha256_hex;

macro_rules! files {
    ($($path:literal)*) => { &[$(include_str!(concat!("js/", $path, ".js"))),*] };
}

/// In the order that they are evaluated. They are written as modules, and joined into one scope.
const FILES: &[&str] = files! {
    "core/natives" "core/hub" "core/wrap" "core/errors" "core/events" "core/holds" "core/rewrites" "core/stream"
    "core/values" "dom/tree" "dom/loads" "hooks/caller" "hooks/watched" "hooks/calls" "hooks/fetch_later"
    "hooks/sockets" "hooks/listeners" "page/clock" "page/timers" "page/looks" "page/snapshot" "dom/documents" "hooks/acting"
    "hooks/indirections" "hooks/styles" "hooks/svg" "hooks/mutators" "hooks/storage" "page/frames" "page/actions"
    "page/content" "page/error_events" "page/idle" "start"
};

/// A blank top page, or the browser's error page.
const IS_NOT_THE_SITES: &str =
    r#"location.protocol === "chrome-error:" || (location.href === "about:blank" && top === self)"#;

#[derive(Debug, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecorderOptions {
    /// Without it, the recorder only follows timers and reads the page.
    pub graph: bool,
    /// Also send each frame's HTML, against which its graph can be checked.
    pub frame_html: bool,
    /// Whether the page gets a clock that can be put forward.
    pub skips_time: bool,
    /// Whether each WebSocket waits for our word.
    pub asks_about_sockets: bool,
    /// For `navigator.platform`. The browser's own override leaves out workers, and is lost with a change of process.
    pub platform: Option<&'static str>,
    pub watch: Vec<String>,
    pub unwatch: Vec<String>,
}

#[derive(Debug)]
pub struct Recorder {
    /// The controls are a top-level `const` by this name. Unlike a property of the global object,
    /// a page cannot list it, so only one who knows the name can reach it.
    secret: String,
    pub source: String,
    /// Hashes of the code that we run in pages, which must not appear as theirs.
    own_scripts: RwLock<HashSet<String>>,
}

/// What the recorder sends through its binding: see `js/core/hub.js`.
pub enum Message {
    Batch(String),
    /// The sending realm's hub, and the id of its document there. A worker has none.
    Started {
        hub: HubId,
        document: NodeRef,
    },
    /// The page needs a frame to be drawn.
    WantsFrame,
    /// The realm waits to hear whether it may open a WebSocket.
    WantsSocket {
        url: url::Url,
        origin: String,
    },
}

impl Message {
    pub fn read(payload: String) -> Option<Self> {
        if payload.starts_with('[') {
            return Some(Self::Batch(payload));
        }
        match payload.split_once(' ').unwrap_or((&payload, "")) {
            ("started", ids) => serde_json::from_str(ids).ok().map(|(hub, document)| Self::Started { hub, document }),
            ("socket", facts) => {
                serde_json::from_str(facts).ok().map(|(url, origin)| Self::WantsSocket { url, origin })
            }
            ("draw", _) => Some(Self::WantsFrame),
            _ => None,
        }
    }
}

/// A file's code, without its imports, exports and comments. Every document hashes and parses it anew, as the
/// debugger turns V8's compile cache off.
pub fn code_lines(file: &str) -> impl Iterator<Item = &str> {
    let mut is_in_import = false;
    let is_code = move |line: &&str| {
        let is_import = is_in_import || line.starts_with("import {");
        is_in_import = is_import && !line.ends_with(';');
        let is_comment = line.starts_with("/**") && line.find("*/").is_none_or(|end| end + 2 == line.len());
        !(line.is_empty() || is_import || is_comment || ["//", "* ", "*/"].iter().any(|start| line.starts_with(start)))
    };
    file.lines().map(str::trim).filter(is_code).map(|line| line.strip_prefix("export ").unwrap_or(line))
}

impl Recorder {
    pub fn new(options: &RecorderOptions) -> Self {
        let secret = format!("w{}", uuid::Uuid::new_v4().simple());
        let mut options = json!(options);
        options["secret"] = json!(secret);
        let source = format!(
            "const {secret} = (function (settings, send) {{\n\"use strict\";\ndelete globalThis.{secret}_send;\n\
             if ({IS_NOT_THE_SITES}) return null;\n{}\n\
             return controls;\n}})({options}, globalThis.{secret}_send);",
            FILES.iter().flat_map(|file| code_lines(file)).collect::<Vec<_>>().join("\n")
        );
        Self { own_scripts: RwLock::new([sha256_hex(&source)].into()), secret, source }
    }

    pub fn binding(&self) -> String {
        format!("{}_send", self.secret)
    }

    /// An expression that calls one of the `controls` in `js/start.js`.
    pub fn control(&self, call: &str) -> String {
        let expression = format!("{}.{call}", self.secret);
        self.own_scripts.write().insert(sha256_hex(&expression));
        expression
    }

    /// A script that starts a new realm's clock this far ahead. It is to run just after the recorder.
    pub fn clock_setter(&self, skipped: Duration) -> String {
        let script = format!("{}?.startAt({})", self.secret, skipped.as_millis());
        self.own_scripts.write().insert(sha256_hex(&script));
        script
    }

    /// A control as a function, which V8 compiles in parentheses. Its arguments are `a` to `d`.
    pub fn control_function(&self, call: &str) -> String {
        let function = format!("function (a, b, c, d) {{ return {}.{call}; }}", self.secret);
        self.own_scripts.write().insert(sha256_hex(format!("({function})")));
        function
    }

    pub fn is_own_script(&self, hash: &str) -> bool {
        self.own_scripts.read().contains(hash)
    }

    /// The site whose stack a console message is to carry, if the recorder sent the message.
    pub fn traced_site(&self, message: &str) -> Option<(HubId, SiteRef)> {
        serde_json::from_str(message.strip_prefix(&self.secret)?).ok()
    }
}
