//! `webvac diff`.

use std::io::Write;
use std::path::PathBuf;

use super::exit::{Exit, OrUsage, Usage};
use super::{log, output};
use crate::analysis::diff::{Trigger, diff};
use crate::scan::Scan;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// The earlier scan; or alone, a scan to compare with its parent
    old: PathBuf,
    /// The later scan
    new: Option<PathBuf>,
    /// The changes that give exit 1, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, default_value = "any")]
    fail_on: Vec<Trigger>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &DiffArgs) -> anyhow::Result<Exit> {
    let first = Scan::open(&args.old).or_usage()?;
    let (old, new) = match &args.new {
        Some(new) => (first, Scan::open(new).or_usage()?),
        None => {
            let no_parent = || {
                Usage(format!(
                    "{} has no earlier scan beside it\nhint: name both scans: webvac diff OLD NEW",
                    args.old.display()
                ))
            };
            (first.0.parent(&first.1).ok_or_else(no_parent)?, first)
        }
    };
    for (scan, _) in [&old, &new].into_iter().filter(|(_, meta)| meta.interrupted) {
        tracing::warn!("{} was interrupted, so it lacks pages", scan.root().display());
    }
    [&old, &new].into_iter().try_for_each(|(scan, meta)| scan.check_journal(meta)).or_usage()?;
    let changes = diff(&old, &new).or_usage()?;
    output::print(|out| {
        if args.json {
            return output::write_json(&changes, out);
        }
        for page in changes.chunk_by(|one, other| one.page == other.page) {
            writeln!(out, "{}", crate::text::printable(&page[0].page))?;
            let mut rows: Vec<_> = page.iter().map(|change| serde_json::json!(change)).collect();
            for (row, change) in rows.iter_mut().zip(page) {
                row["cause"] = change.cause.iter().filter(|cause| !cause.ends_with('>')).take(2).cloned().collect();
            }
            output::write_table(
                &[("CHANGE", "/change"), ("KIND", "/kind"), ("WHAT", "/name"), ("CAUSE", "/cause")],
                &rows,
                out,
            )?;
            writeln!(out)?;
        }
        Ok(())
    })?;
    log::say(&if changes.is_empty() { "no change".into() } else { format!("changes: {}", changes.len()) });
    Ok(Exit::found_if(changes.iter().any(|change| args.fail_on.iter().any(|trigger| change.is(*trigger)))))
}
