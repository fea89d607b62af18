//! What the report and the viewer share: their look, their scripts, the way their data is packed, and the policy that
//! keeps them offline.

use std::io::Write;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

use crate::capture::body_hash;
use crate::recorder::code_lines;

pub const STYLE: &str = include_str!("offline.css");

/// A page's one script, and the policy under which only that runs, with the data files that it loads.
pub struct Program {
    pub script: String,
    pub policy: String,
}

macro_rules! program {
    ($($path:literal)*) => {
        LazyLock::new(|| Program::new(&[$(include_str!(concat!("js/", $path, ".js"))),*]))
    };
}

/// The files are modules, which a page from `file://` cannot import. So they are joined, each after those that it imports.
pub static REPORT: LazyLock<Program> = program! {
    "dom" "address" "parts" "table" "words" "report/data" "report/search" "report/page" "report/tables" "report/start"
};
pub static VIEWER: LazyLock<Program> = program! {
    "dom" "address" "parts" "table" "words" "viewer/entries" "viewer/readable" "viewer/source" "viewer/actions"
    "viewer/detail" "viewer/tree" "viewer/search" "viewer/timeline" "viewer/start"
};

impl Program {
    fn new(files: &[&str]) -> Self {
        let code: Vec<_> = files.iter().flat_map(|file| code_lines(file)).collect();
        let script = format!("(() => {{\n\"use strict\";\n{}\n}})()", code.join("\n"));
        let policy = format!(
            "default-src 'none'; img-src 'self' file:; style-src 'unsafe-inline'; script-src 'sha256-{}' 'strict-dynamic'; \
             base-uri 'none'; form-action 'none'",
            body_hash(script.as_bytes())
        );
        Self { script, policy }
    }
}

/// JSON that cannot end the script element that it stands in.
pub fn embedded(data: &impl Serialize) -> String {
    serde_json::to_string(data).expect("it is plain data").replace('<', "\\u003c")
}

/// Data that a page reads only when it is needed: JSON in gzip in base64. `js/parts.js` reads both of its forms.
pub struct Part {
    name: String,
    packed: String,
}

impl Part {
    pub fn new(name: String, json: &[u8]) -> Self {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        let bytes = gzip.write_all(json).and_then(|()| gzip.finish()).expect("it is written to memory");
        Self { name, packed: BASE64_STANDARD.encode(bytes) }
    }

    pub fn of(name: String, data: &impl Serialize) -> Self {
        Self::new(name, &serde_json::to_vec(data).expect("it is plain data"))
    }

    pub fn as_element(&self) -> String {
        format!("<script type=\"application/gzip\" id=\"{}\">{}</script>\n", self.name, self.packed)
    }

    /// A page from `file://` can load a script, and nothing else that it could read.
    pub fn as_file(&self) -> String {
        format!("document.currentScript.dataset.packed = \"{}\";\n", self.packed)
    }
}
