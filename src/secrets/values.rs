//! Finds values in text, however URLs, JSON, HTML and Markdown have escaped them.
//!
//! No encoder changes letters and digits. So one pass looks for a run of those from every value, and
//! only a value whose run is there gets a pattern. A browser's whole cookie jar then costs little.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

const MAX_RUN: usize = 24;

#[derive(Debug)]
pub struct Values {
    runs: AhoCorasick,
    values: Vec<(String, OnceLock<Regex>)>,
}

impl Values {
    pub fn new(values: BTreeSet<String>) -> Self {
        let runs = values.iter().map(|value| {
            let runs = value.split(|character: char| !character.is_ascii_alphanumeric());
            runs.map(|run| &run[..run.len().min(MAX_RUN)]).max_by_key(|run| run.len()).unwrap_or_default()
        });
        let runs = AhoCorasick::new(runs).expect("the runs are short");
        Self { runs, values: values.into_iter().map(|value| (value, OnceLock::new())).collect() }
    }

    /// They may overlap.
    pub fn places_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let likely: BTreeSet<_> = self.runs.find_overlapping_iter(text).map(|run| run.pattern().as_usize()).collect();
        let patterns = likely.into_iter().map(|index| &self.values[index]).map(|(value, pattern)| {
            pattern.get_or_init(|| {
                let source: String = value.chars().map(spellings).collect();
                RegexBuilder::new(&source).size_limit(usize::MAX).build().expect("each character is escaped")
            })
        });
        patterns.flat_map(|pattern| pattern.find_iter(text)).map(|at| at.range()).collect()
    }
}

/// A pattern for one character. Escapes can be nested, as in JSON inside JSON.
fn spellings(character: char) -> String {
    let plain = character.to_string();
    if character.is_ascii_alphanumeric() {
        return plain;
    }
    let in_url: String = plain.bytes().map(|byte| format!("%(?:25)*{byte:02x}")).collect();
    let in_json: String = plain.encode_utf16().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let own = match character {
        ' ' => r"|\+|%2b",
        '&' => "|&amp;",
        '<' => "|&lt;",
        '>' => "|&gt;",
        '"' => "|&quot;",
        '\'' => "|&apos;",
        _ => "",
    };
    let code = u32::from(character);
    format!(r"(?:(?i:{in_url}|{in_json}|&#x0*{code:x};|&#0*{code};{own})|\\*{})", regex::escape(&plain))
}
