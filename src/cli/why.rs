//! `webvac graph why`.

use std::io::{self, Write};

use clap::Args;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::exit::{Exit, Usage};
use super::output::Stdout;
use super::source::{Source, say_if_none};
use crate::analysis::tables::as_json;
use crate::analysis::{Knowledge, Subject};
use crate::text::{printable, shortened};

const MOST_SUBJECTS_SHOWN: usize = 5;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Question {
    /// A request with this text in its URL
    #[arg(long, value_name = "TEXT")]
    request: Option<String>,
    /// A cookie, or a key in local or session storage
    #[arg(long, visible_alias = "storage", value_name = "NAME")]
    cookie: Option<String>,
    /// An element that matches
    #[arg(long, value_name = "CSS")]
    element: Option<String>,
    /// A script with this id, or this text in its URL or source
    #[arg(long, value_name = "TEXT")]
    script: Option<String>,
}

pub fn why(source: &Source, question: Question) -> anyhow::Result<Exit> {
    let selector = |css: String| {
        scraper::Selector::parse(&css).map_err(|_| Usage(format!("bad --element: `{css}` is not a CSS selector")))
    };
    let subject = question.element.map(selector).transpose()?.map(Subject::Element);
    let subject = subject
        .or(question.request.map(Subject::Request))
        .or(question.cookie.map(Subject::Stored))
        .or(question.script.map(Subject::Script));
    let subject = subject.expect("clap requires one");
    Ok(say_if_none(source.answer(&Knowledge::default(), |page| as_json(page.why(&subject)), draw)?))
}

fn text(value: &Value) -> String {
    printable(&shortened(value.as_str().unwrap_or_default(), 300))
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn leak_in_words(leak: &Value) -> String {
    let [stored, party, place, url, token, encoding] =
        ["stored", "party", "place", "url", "token", "encoding"].map(|key| text(&leak[key]));
    let form = if encoding == "plain" { String::new() } else { format!(", as {encoding}") };
    format!("{} from {stored} left for {party}{form} in the {place} of {url}", shortened(&token, 40))
}

/// Subjects that have one chain stand together above it.
fn draw(rows: &[Value], out: &mut Stdout) -> io::Result<()> {
    let mut by_chain: IndexMap<Vec<String>, Vec<&Value>> = IndexMap::new();
    for row in rows {
        let chain = items(&row["chain"]).map(|cause| format!("{} {}", text(&cause["relation"]), text(&cause["name"])));
        by_chain.entry(chain.collect()).or_default().push(row);
    }
    for (chain, rows) in by_chain {
        let subjects: IndexSet<_> = rows.iter().map(|row| text(&row["subject"])).collect();
        let shown = if chain.first().is_some_and(|cause| cause.starts_with("set by")) {
            MOST_SUBJECTS_SHOWN
        } else {
            usize::MAX
        };
        subjects.iter().take(shown).try_for_each(|subject| writeln!(out, "{subject}"))?;
        if subjects.len() > shown {
            writeln!(out, "and {} more values, which --json lists", subjects.len() - shown)?;
        }
        let leaks: IndexSet<_> = rows.iter().flat_map(|row| items(&row["leaks"])).map(leak_in_words).collect();
        leaks.iter().try_for_each(|leak| writeln!(out, "│  {leak}"))?;
        draw_chain(chain.iter(), "", out)?;
    }
    Ok(())
}

pub fn draw_chain(
    causes: impl Iterator<Item = impl std::fmt::Display>,
    indent: &str,
    out: &mut Stdout,
) -> io::Result<()> {
    causes.enumerate().try_for_each(|(depth, cause)| writeln!(out, "{indent}{}└─ {cause}", "   ".repeat(depth.min(20))))
}
