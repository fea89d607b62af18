//! `webvac audit`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use parking_lot::Mutex;
use serde_json::Value;

use super::exit::{Exit, Usage};
use super::log;
use super::output::Stdout;
use super::source::Source;
use super::why::draw_chain;
use crate::analysis::policy::{Line, Policy};
use crate::analysis::tables::{Filter, Listing};
use crate::analysis::{Analysis, Knowledge, ListFiles, RULES};
use crate::output::findings::write_markdown;
use crate::scan::Scan;
use crate::text::{printable, shortened};

#[derive(Args)]
pub struct AuditArgs {
    #[command(flatten)]
    source: Source,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print only what this policy does not allow, and exit 1 if there is any
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Write a policy that allows the parties, cookies and findings of these pages
    #[arg(long, value_name = "FILE")]
    write_policy: Option<PathBuf>,
    #[command(flatten)]
    lists: ListFiles,
}

fn read_policy(path: &Path) -> Result<Policy, Usage> {
    let bytes = std::fs::read(path).map_err(|error| {
        Usage(format!(
            "cannot read {}: {error}\nhint: `webvac audit SCAN --write-policy FILE` makes one",
            path.display()
        ))
    })?;
    Policy::read(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|problem| Usage(format!("{}: {problem}", path.display())))
}

pub fn run(args: &AuditArgs) -> anyhow::Result<Exit> {
    let (source, knowledge) = (&args.source, Knowledge::read(&args.lists).map_err(Usage)?);
    let policy = args.policy.as_deref().map(read_policy).transpose()?;
    let (soundness, seen, partial) = (source.check_journal(), Mutex::new(Policy::default()), Mutex::new(Vec::new()));
    let ask = |page: &Analysis| {
        partial.lock().extend(page.page.is_partial().then(|| page.page.description.url.clone()));
        if policy.is_none() && args.write_policy.is_none() {
            return page.list([Listing::Findings], &Filter::default()).concat();
        }
        let mut rows = page.governed();
        rows.iter().for_each(|row| seen.lock().allow(row));
        match &policy {
            Some(policy) => {
                rows.retain(|row| !policy.allows(row));
                rows.iter_mut().for_each(|row| row["allowed_by"] = Line::allowing(row).to_string().into());
            }
            None => rows.retain(|row| RULES.iter().any(|rule| row["rule"] == *rule)),
        }
        rows
    };
    let count = match args.markdown {
        true => source.stream(&knowledge, ask, |pages, _, out| write_markdown(pages, policy.is_some(), out))?,
        false => source.answer(&knowledge, ask, write_for_people)?,
    };
    soundness?;
    if let Some((_, meta)) = Scan::open(&source.path).ok().filter(|(_, meta)| meta.counts.pages.failed > 0) {
        tracing::warn!(
            "{} of the scan's pages failed, so the audit does not show what they do",
            meta.counts.pages.failed
        );
    }
    for url in partial.into_inner() {
        tracing::warn!("the graph of {} is partial, so that page may have done more", printable(&url));
    }
    if let Some(path) = &args.write_policy {
        std::fs::write(path, seen.into_inner().to_string())
            .map_err(|error| anyhow::anyhow!("cannot write {}: {error}", path.display()))?;
    }
    log::say(&match (&policy, count) {
        (Some(_), 0) => "all is within the policy".into(),
        (Some(_), _) => format!("outside the policy: {count}"),
        (None, _) => format!("findings: {count}"),
    });
    Ok(Exit::found_if(policy.is_some() && count > 0))
}

fn write_for_people(findings: &[Value], out: &mut Stdout) -> io::Result<()> {
    let text = |value: &Value| printable(value.as_str().unwrap_or_default());
    for finding in findings {
        let [rule, party, phase, summary] = ["rule", "party", "phase", "summary"].map(|key| text(&finding[key]));
        writeln!(out, "\n{rule}: {party}, {phase}\n  {summary}")?;
        draw_chain(
            finding["cause"].as_array().into_iter().flatten().map(|cause| shortened(&text(cause), 110)),
            "  ",
            out,
        )?;
        if finding["allowed_by"].is_string() {
            writeln!(out, "  To allow it, add under [{phase}]: {}", text(&finding["allowed_by"]))?;
        }
    }
    Ok(())
}
