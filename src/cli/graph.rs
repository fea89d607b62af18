//! `webvac graph`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Subcommand, ValueEnum};
use serde_json::{Value, json};

use super::exit::{Exit, Usage};
use super::listing::ListingArgs;
use super::output::{self, Stdout, print};
use super::source::{Source, unreadable};
use super::why::{Question, why};
use crate::analysis::tables::{Listing, as_json};
use crate::analysis::{self, Analysis, Knowledge, walk};
use crate::graph::{self, PageGraph, ReadError, Replay};
use crate::output::report::{View, write_into_scan};
use crate::scan::Scan;
use crate::text::{printable, shortened};

#[derive(Clone, Copy, ValueEnum)]
pub enum Layout {
    Classic,
    Dot,
    Json,
}

#[derive(Subcommand)]
pub enum Query {
    /// Check that it is a sound PageGraph
    Validate(Source),
    /// Who acts on the page, by party
    Summary(Source),
    /// Each request, with what caused it
    Requests(ListingArgs),
    /// Each script, with what ran it
    Scripts {
        #[command(flatten)]
        listing: ListingArgs,
        /// Add each script's source to the JSON
        #[arg(long = "source", requires = "json")]
        with_source: bool,
    },
    /// Each use of cookies, local storage and session storage
    Storage(ListingArgs),
    /// The cookie jar, with who set each cookie and whether it was kept
    Cookies(ListingArgs),
    /// Each identifier that left for another party, with who read it and who sent it
    Flows(ListingArgs),
    /// Each call to a watched API
    Calls(ListingArgs),
    /// Each document that a frame showed
    Frames(ListingArgs),
    /// The chain of causes back to the HTML
    Why {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        question: Question,
    },
    /// The DOM, rebuilt from the graph alone
    Html {
        #[command(flatten)]
        source: Source,
        /// As it stood this many milliseconds in [default: at the end]
        #[arg(long, value_name = "MS")]
        at: Option<u64>,
        /// A frame's document, by its id in `frames`
        #[arg(long, value_name = "ID")]
        frame: Option<String>,
    },
    /// Write an offline viewer page, and print its path
    View {
        #[command(flatten)]
        source: Source,
        /// The file to write, or - for stdout [default: beside the graph, or in a scan's views folder]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Write the graph to stdout in another form
    Export {
        #[command(flatten)]
        source: Source,
        /// `classic` is GraphML in the layout that older descriptions give
        #[arg(long = "as", ignore_case = true)]
        layout: Layout,
    },
}

pub fn run(query: Query) -> anyhow::Result<Exit> {
    let source = match &query {
        Query::Validate(source) | Query::Summary(source) => source,
        Query::Why { source, .. }
        | Query::Html { source, .. }
        | Query::View { source, .. }
        | Query::Export { source, .. } => source,
        Query::Scripts { listing, .. }
        | Query::Requests(listing)
        | Query::Storage(listing)
        | Query::Cookies(listing)
        | Query::Flows(listing)
        | Query::Calls(listing)
        | Query::Frames(listing) => &listing.source,
    };
    let soundness = source.check_journal();
    let answered = answer(query);
    soundness?;
    answered
}

fn answer(query: Query) -> anyhow::Result<Exit> {
    match query {
        Query::Validate(source) => validate(&source),
        Query::Summary(source) => summary(&source),
        Query::Requests(args) => args.run(Listing::Requests, false),
        Query::Scripts { listing, with_source } => listing.run(Listing::Scripts, with_source),
        Query::Storage(args) => args.run(Listing::Storage, false),
        Query::Cookies(args) => args.run(Listing::Cookies, false),
        Query::Flows(args) => args.run(Listing::Flows, false),
        Query::Calls(args) => args.run(Listing::Calls, false),
        Query::Frames(args) => args.run(Listing::Frames, false),
        Query::Why { source, question } => why(&source, question),
        Query::Html { source, at, frame } => html(&source, at, frame),
        Query::View { source, output } => view(&source, output),
        Query::Export { source, layout } => {
            let page = source.only_graph()?;
            print(|out| match layout {
                Layout::Classic => graph::write(&graph::to_classic(&page), out),
                Layout::Dot => graph::write_dot(&page, out),
                Layout::Json => graph::write_json(&page, out),
            })
        }
    }
}

fn validate(source: &Source) -> anyhow::Result<Exit> {
    let check = |path: &Path, page| match page {
        Ok(page) => Ok(graph::validate(&page).iter().map(ToString::to_string).collect()),
        Err(ReadError::Invalid(problem)) => Ok(vec![problem]),
        Err(error) => Err(unreadable(path)(error)),
    };
    let paths = source.paths()?;
    let faults: Vec<Vec<String>> = walk(&paths, check).collect::<Result<_, _>>()?;
    print(|out| {
        if source.json {
            return output::write_json(paths.iter().zip(&faults).map(|(path, faults)| json!({ "graph": path.to_string_lossy(), "valid": faults.is_empty(), "faults": faults })), out);
        }
        for (path, faults) in paths.iter().zip(&faults) {
            writeln!(
                out,
                "{:<7} {}",
                if faults.is_empty() { "valid" } else { "invalid" },
                printable(&path.to_string_lossy())
            )?;
            faults.iter().take(20).try_for_each(|fault| writeln!(out, "  {}", printable(&shortened(fault, 300))))?;
        }
        Ok(())
    })?;
    Ok(Exit::found_if(faults.iter().any(|faults| !faults.is_empty())))
}

fn summary(source: &Source) -> anyhow::Result<Exit> {
    let summarise =
        |path: &Path, page: Result<_, _>| page.map(|page| Analysis::new(&page).summary()).map_err(unreadable(path));
    let pages: Vec<_> = walk(&source.paths()?, summarise).collect::<Result<_, _>>()?;
    let mut rows = as_json(analysis::merge_summaries(pages.into_iter().flatten()));
    let columns = [
        ("PARTY", "/party"),
        ("OWNER", "/owner"),
        ("THIRD", "/third_party"),
        ("PAGES", "/pages"),
        ("SCRIPTS", "/scripts"),
        ("REQUESTS", "/requests"),
        ("BYTES", "/bytes"),
        ("COOKIES", "/cookies"),
        ("DOM CHANGES", "/dom_changes"),
        ("FINGERPRINTING", "/fingerprinting_calls"),
        ("TECHNIQUES", "/techniques"),
    ];
    if !source.json {
        rows.sort_by_key(|row| row["third_party"] != true);
    }
    print(|out| if source.json { output::write_json(&rows, out) } else { output::write_table(&columns, &rows, out) })
}

fn html(source: &Source, at: Option<u64>, frame: Option<String>) -> anyhow::Result<Exit> {
    let rebuild = |analysis: &Analysis| {
        let page = analysis.page;
        let root = frame.as_ref().map_or(page.page_root(), |id| {
            page.nodes_of(graph::NodeType::DomRoot).find(|&root| analysis.id(root) == *id)
        });
        root.map(|root| json!({ "html": Replay::new(page, at).html(root) })).into_iter().collect()
    };
    let show = |rows: &[Value], out: &mut Stdout| {
        let html = rows[0]["html"].as_str().unwrap_or_default();
        if io::stdout().is_terminal() {
            html.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))
        } else {
            out.write_all(html.as_bytes())
        }
    };
    if source.answer(&Knowledge::default(), rebuild, show)? == 0 {
        Err(Usage("the graph has no such document\nhint: `webvac graph frames` lists the ids".into()))?;
    }
    Ok(Exit::Done)
}

fn view(source: &Source, output: Option<PathBuf>) -> anyhow::Result<Exit> {
    let write = |page: &PageGraph, path: PathBuf| {
        let mut html = Vec::new();
        let written =
            View::new(&Analysis::new(page), "").write_alone(&mut html).and_then(|()| std::fs::write(&path, html));
        written.map(|()| path.clone()).map_err(|error| anyhow::anyhow!("cannot write {}: {error}", path.display()))
    };
    let written = match output {
        Some(path) if path == Path::new("-") => {
            let page = source.only_graph()?;
            return print(|out| View::new(&Analysis::new(&page), "").write_alone(out));
        }
        Some(path) => vec![write(&source.only_graph()?, path)?],
        None if source.path.is_dir() => {
            let scan = Scan::at(&source.path);
            let _lock = scan.lock()?;
            let view = |path: &Path, page: Result<_, _>| {
                let page = page.map_err(unreadable(path))?;
                let files = write_into_scan(&View::new(&Analysis::new(&page), &path.to_string_lossy()), &scan)?;
                anyhow::Ok(scan.file(&files[0])?)
            };
            walk(&source.paths()?, view).collect::<Result<_, _>>()?
        }
        None => vec![write(&source.only_graph()?, source.path.with_added_extension("html"))?],
    };
    print(|out| written.iter().try_for_each(|path| output::write_path(path, out)))
}
