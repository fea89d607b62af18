//! An audit's findings as Markdown, for a CI job's summary or a document.

use std::io::{self, Write};

use serde_json::Value;

use crate::record::escape_markdown;
use crate::text::{printable, shortened};

fn text(value: &Value, limit: usize) -> String {
    escape_markdown(&printable(&shortened(value.as_str().unwrap_or_default(), limit)))
}

/// Takes the findings of each page that has any.
pub fn write_markdown(
    pages: impl Iterator<Item = Vec<Value>>,
    is_against_policy: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut pages = pages.peekable();
    writeln!(out, "# {}", if is_against_policy { "Outside the policy" } else { "Findings" })?;
    if pages.peek().is_none() {
        writeln!(out, "\nNothing was found.")?;
    }
    pages.try_for_each(|findings| {
        writeln!(out, "\n## {}\n", text(&findings[0]["page"], 200))?;
        write_list(&findings, out)
    })
}

pub fn write_list(findings: &[Value], out: &mut impl Write) -> io::Result<()> {
    for finding in findings {
        let [rule, phase, summary] = ["rule", "phase", "summary"].map(|key| text(&finding[key], 1000));
        let list = |key: &str, limit| {
            Vec::from_iter(finding[key].as_array().into_iter().flatten().map(|item| text(item, limit)))
        };
        writeln!(out, "- **{rule}** ({phase}): {summary}")?;
        writeln!(out, "  - Cause: {}", list("cause", 120).join("; "))?;
        writeln!(out, "  - Evidence in the graph: {}", list("evidence", 20).join(", "))?;
        if finding["allowed_by"].is_string() {
            writeln!(out, "  - To allow it, add: {}", text(&finding["allowed_by"], 1000))?;
        }
    }
    Ok(())
}
