//! `webvac graph`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use serde::Serialize;
use serde_json::{Value, json};

use super::exit::{Exit, OrUsage, Usage};
use super::log;
use super::output::{self, Stdout, print};
use crate::analysis::tables::Filter;
use crate::analysis::{self, Analysis, Subject, load, walk};
use crate::filters::FilterLists;
use crate::graph::{self, PageGraph, ReadError, Replay};
use crate::output::report::{Detail, write_view};
use crate::scan::{Scan, view_of};
use crate::text::{printable, shortened};

#[derive(Args)]
pub struct Source {
    /// A GraphML file, plain or compressed, or a scan's folder
    #[arg(value_name = "GRAPH|SCAN")]
    path: PathBuf,
    /// In a scan, only the pages with this text in their URL
    #[arg(long, value_name = "TEXT")]
    page: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    filter: Filter,
}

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
    Requests {
        #[command(flatten)]
        listing: Listing,
        /// Mark what this EasyList-style list blocks, and what would then never load (repeatable)
        #[arg(long, value_name = "FILE")]
        filter_list: Vec<PathBuf>,
    },
    /// Each script, with what ran it
    Scripts {
        #[command(flatten)]
        listing: Listing,
        /// Add each script's source to the JSON
        #[arg(long = "source", requires = "json")]
        with_source: bool,
    },
    /// Each use of cookies, local storage and session storage
    Storage(Listing),
    /// Each call to a watched API
    Calls(Listing),
    /// Each document that a frame showed
    Frames(Listing),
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

fn unreadable(path: &Path) -> impl Fn(ReadError) -> Usage {
    move |error| Usage(format!("cannot read {}: {error}", path.display()))
}

fn as_json(rows: Vec<impl Serialize>) -> Vec<Value> {
    rows.iter().map(|row| json!(row)).collect()
}

impl Source {
    fn paths(&self) -> Result<Vec<PathBuf>, Usage> {
        if !self.path.is_dir() {
            return Ok(vec![self.path.clone()]);
        }
        let paths = analysis::graph_paths(&Scan::open(&self.path).or_usage()?.0, self.page.as_deref()).or_usage()?;
        let problem = if self.page.is_some() { "none of a page that matches --page" } else { "no graphs" };
        if paths.is_empty() { Err(Usage(format!("{} has {problem}", self.path.display()))) } else { Ok(paths) }
    }

    fn only_graph(&self) -> Result<PageGraph, Usage> {
        match &self.paths()?[..] {
            [path] => load(path).map_err(unreadable(path)),
            paths => Err(Usage(format!(
                "this needs one graph, and the scan has {}\nhint: choose one with --page URL, or name its file",
                paths.len()
            ))),
        }
    }

    /// Prints each graph's rows in order. A graph that cannot be read ends the command once the rest are out.
    fn answer(
        &self,
        ask: impl Fn(&Analysis) -> Vec<Value> + Sync,
        show: impl Fn(&[Value], &mut Stdout) -> io::Result<()>,
    ) -> anyhow::Result<usize> {
        let (paths, mut count) = (self.paths()?, 0);
        let rows_of = |path: &Path, graph: Result<PageGraph, _>| {
            let graph = graph.map_err(unreadable(path))?;
            let mut rows = ask(&Analysis::new(&graph));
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
            print(|out| match self.json {
                true => output::write_json(pages.flatten(), out),
                false => pages.filter(|rows| !rows.is_empty()).try_for_each(|rows| {
                    if paths.len() > 1 {
                        writeln!(out, "\n{}", printable(rows[0]["page"].as_str().unwrap_or_default()))?;
                    }
                    show(&rows, out)
                }),
            })?;
        }
        let last = problems.pop();
        problems.iter().for_each(|problem| log::say_always(&format!("error: {problem}")));
        last.map_or(Ok(count), |problem| Err(problem.into()))
    }

    fn list(&self, columns: &[(&str, &str)], ask: impl Fn(&Analysis) -> Vec<Value> + Sync) -> anyhow::Result<Exit> {
        let show = |rows: &[Value], out: &mut Stdout| {
            let has_phases = rows.iter().any(|row| row["phase"] != "before consent");
            let is_used = |(_, at): &(&str, &str)| !at.starts_with("/blocked") || rows[0].pointer(at).is_some();
            let columns = columns.iter().copied().filter(is_used).chain(has_phases.then_some(("PHASE", "/phase")));
            output::write_table(&columns.collect::<Vec<_>>(), rows, out)
        };
        if self.answer(ask, show)? == 0 {
            log::say("nothing matches");
        }
        Ok(Exit::Done)
    }
}

/// A scan whose journal has lost pages is answered from the rest, and the command then fails.
pub fn run(query: Query) -> anyhow::Result<Exit> {
    let source = match &query {
        Query::Validate(source) | Query::Summary(source) => source,
        Query::Why { source, .. }
        | Query::Html { source, .. }
        | Query::View { source, .. }
        | Query::Export { source, .. } => source,
        Query::Requests { listing, .. } | Query::Scripts { listing, .. } => &listing.source,
        Query::Storage(listing) | Query::Calls(listing) | Query::Frames(listing) => &listing.source,
    };
    let soundness = Scan::open(&source.path).map_or(Ok(()), |(scan, meta)| scan.check_journal(&meta));
    let answered = answer(query);
    soundness.or_usage()?;
    answered
}

fn answer(query: Query) -> anyhow::Result<Exit> {
    let (time, party, by) = (("MS", "/time"), ("PARTY", "/party"), ("BY", "/actor/name"));
    match query {
        Query::Validate(source) => validate(&source),
        Query::Summary(source) => summary(&source),
        Query::Requests { listing: Listing { source, filter }, filter_list } => {
            let lists = FilterLists::read(&filter_list).map_err(Usage)?;
            let columns = [
                time,
                ("TYPE", "/type"),
                ("STATUS", "/status"),
                ("BYTES", "/size"),
                ("URL", "/url"),
                ("REDIRECTED TO", "/redirected_to"),
                by,
                ("BLOCKED", "/blocked"),
                ("BECAUSE OF", "/blocked_by"),
            ];
            source.list(&columns, |page| as_json(page.request_rows(&filter, lists.as_ref())))
        }
        Query::Scripts { listing: Listing { source, filter }, with_source } => source
            .list(&[("ID", "/id"), time, party, ("BYTES", "/size"), ("SCRIPT", "/name"), by], |page| {
                as_json(page.script_rows(&filter, with_source))
            }),
        Query::Storage(Listing { source, filter }) => source.list(
            &[time, ("AREA", "/area"), ("ACTION", "/action"), ("KEY", "/key"), ("VALUE", "/value"), by],
            |page| as_json(page.storage_rows(&filter)),
        ),
        Query::Calls(Listing { source, filter }) => source
            .list(&[time, ("API", "/api"), ("ARGUMENTS", "/args"), ("RESULT", "/result"), by], |page| {
                as_json(page.call_rows(&filter))
            }),
        Query::Frames(Listing { source, filter }) => source
            .list(&[("ID", "/id"), ("PARENT", "/parent"), time, party, ("URL", "/url"), by], |page| {
                as_json(page.frame_rows(&filter))
            }),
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
    let rows = as_json(analysis::merge_summaries(pages.into_iter().flatten()));
    let columns = [
        ("PARTY", "/party"),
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
    print(|out| if source.json { output::write_json(&rows, out) } else { output::write_table(&columns, &rows, out) })
}

fn why(source: &Source, question: Question) -> anyhow::Result<Exit> {
    let selector = |css: String| {
        scraper::Selector::parse(&css).map_err(|_| Usage(format!("bad --element: `{css}` is not a CSS selector")))
    };
    let subject = question.element.map(selector).transpose()?.map(Subject::Element);
    let subject = subject
        .or(question.request.map(Subject::Request))
        .or(question.cookie.map(Subject::Stored))
        .or(question.script.map(Subject::Script));
    let subject = subject.expect("clap requires one");
    let draw = |rows: &[Value], out: &mut Stdout| {
        let text = |value: &Value| printable(&shortened(value.as_str().unwrap_or_default(), 300));
        for row in rows {
            writeln!(out, "{}", text(&row["subject"]))?;
            for leak in row["leaks"].as_array().into_iter().flatten() {
                writeln!(
                    out,
                    "│  the value of {} left for {} in the {} of {}",
                    text(&leak["stored"]),
                    text(&leak["party"]),
                    text(&leak["place"]),
                    text(&leak["url"])
                )?;
            }
            for (depth, cause) in row["chain"].as_array().into_iter().flatten().enumerate() {
                writeln!(
                    out,
                    "{}└─ {} {}",
                    "   ".repeat(depth.min(20)),
                    text(&cause["relation"]),
                    text(&cause["name"])
                )?;
            }
        }
        Ok(())
    };
    if source.answer(|page| as_json(page.why(&subject)), draw)? == 0 {
        log::say("nothing matches");
    }
    Ok(Exit::Done)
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
    if source.answer(rebuild, show)? == 0 {
        Err(Usage("the graph has no such document\nhint: `webvac graph frames` lists the ids".into()))?;
    }
    Ok(Exit::Done)
}

fn view(source: &Source, output: Option<PathBuf>) -> anyhow::Result<Exit> {
    let write = |page: &PageGraph, path: PathBuf| {
        let mut html = Vec::new();
        let written = write_view(page, Detail::Full, &mut html).and_then(|()| std::fs::write(&path, html));
        written.map(|()| path.clone()).map_err(|error| anyhow::anyhow!("cannot write {}: {error}", path.display()))
    };
    let written = match output {
        Some(path) if path == Path::new("-") => {
            let page = source.only_graph()?;
            return print(|out| write_view(&page, Detail::Full, out));
        }
        Some(path) => vec![write(&source.only_graph()?, path)?],
        None if source.path.is_dir() => {
            let scan = Scan::at(&source.path);
            let _lock = scan.lock()?;
            let view = |path: &Path, page: Result<_, _>| {
                let (page, target) = (page.map_err(unreadable(path))?, view_of(&path.to_string_lossy()));
                scan.write(&target, |out| write_view(&page, Detail::Full, out))?;
                anyhow::Ok(scan.file(&target)?)
            };
            walk(&source.paths()?, view).collect::<Result<_, _>>()?
        }
        None => vec![write(&source.only_graph()?, source.path.with_added_extension("html"))?],
    };
    print(|out| written.iter().try_for_each(|path| output::write_path(path, out)))
}
