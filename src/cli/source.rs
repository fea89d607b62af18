//! The graph or the scan that a question is asked of.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value;

use super::exit::{Exit, OrUsage, Usage};
use super::log;
use super::output::{self, Stdout, print};
use crate::analysis::{self, Analysis, Knowledge, load, walk};
use crate::graph::{PageGraph, ReadError};
use crate::scan::Scan;
use crate::text::printable;

#[derive(Args)]
pub struct Source {
    /// A GraphML file, plain or compressed, or a scan's folder
    #[arg(value_name = "GRAPH|SCAN")]
    pub path: PathBuf,
    /// In a scan, only the pages with this text in their URL
    #[arg(long, value_name = "TEXT")]
    page: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// The rows of each graph that has any.
pub type Pages<'a> = &'a mut dyn Iterator<Item = Vec<Value>>;

pub fn unreadable(path: &Path) -> impl Fn(ReadError) -> Usage {
    move |error| Usage(format!("cannot read {}: {error}", path.display()))
}

impl Source {
    pub fn paths(&self) -> Result<Vec<PathBuf>, Usage> {
        if !self.path.is_dir() {
            return Ok(vec![self.path.clone()]);
        }
        let paths = analysis::graph_paths(&Scan::open(&self.path).or_usage()?.0, self.page.as_deref()).or_usage()?;
        let problem = if self.page.is_some() { "none of a page that matches --page" } else { "no graphs" };
        if paths.is_empty() { Err(Usage(format!("{} has {problem}", self.path.display()))) } else { Ok(paths) }
    }

    pub fn only_graph(&self) -> Result<PageGraph, Usage> {
        match &self.paths()?[..] {
            [path] => load(path).map_err(unreadable(path)),
            paths => Err(Usage(format!(
                "this needs one graph, and the scan has {}\nhint: choose one with --page URL, or name its file",
                paths.len()
            ))),
        }
    }

    /// A scan whose journal has lost pages is answered from the rest, and the command then fails.
    pub fn check_journal(&self) -> Result<(), Usage> {
        Scan::open(&self.path).map_or(Ok(()), |(scan, meta)| scan.check_journal(&meta)).or_usage()
    }

    /// Hands on each graph's rows in order, and counts them. A graph that cannot be read ends the command once the rest are out.
    pub fn stream(
        &self,
        knowledge: &Knowledge,
        ask: impl Fn(&Analysis) -> Vec<Value> + Sync,
        write: impl FnOnce(Pages, bool, &mut Stdout) -> io::Result<()>,
    ) -> anyhow::Result<usize> {
        let (paths, mut count) = (self.paths()?, 0);
        let rows_of = |path: &Path, graph: Result<PageGraph, _>| {
            let graph = graph.map_err(unreadable(path))?;
            let mut rows = ask(&Analysis::knowing(&graph, knowledge));
            rows.iter_mut().for_each(|row| row["page"] = (&*graph.description.url).into());
            // Freeing a million small strings just before the process ends would only cost time.
            if paths.len() == 1 {
                std::mem::forget(graph);
            }
            Ok::<_, Usage>(rows)
        };
        let mut problems = Vec::new();
        let mut pages = walk(&paths, rows_of)
            .filter_map(|rows| rows.map_err(|problem| problems.push(problem)).ok())
            .inspect(|rows| count += rows.len())
            .peekable();
        if pages.peek().is_some() {
            print(|out| write(&mut pages.filter(|rows| !rows.is_empty()), paths.len() > 1, out))?;
        }
        let last = problems.pop();
        problems.iter().for_each(|problem| log::say_always(&format!("error: {problem}")));
        last.map_or(Ok(count), |problem| Err(problem.into()))
    }

    /// Prints the rows as JSON, or has `show` print each graph's under its URL.
    pub fn answer(
        &self,
        knowledge: &Knowledge,
        ask: impl Fn(&Analysis) -> Vec<Value> + Sync,
        show: impl Fn(&[Value], &mut Stdout) -> io::Result<()>,
    ) -> anyhow::Result<usize> {
        self.stream(knowledge, ask, |pages, are_many, out| {
            if self.json {
                return output::write_json(pages.flatten(), out);
            }
            for rows in pages {
                if are_many {
                    writeln!(out, "\n{}", printable(rows[0]["page"].as_str().unwrap_or_default()))?;
                }
                show(&rows, out)?;
            }
            Ok(())
        })
    }
}

pub fn say_if_none(count: usize) -> Exit {
    if count == 0 {
        log::say("nothing matches");
    }
    Exit::Done
}
