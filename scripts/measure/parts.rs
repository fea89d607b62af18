//! The parts of webvac that the measurements use alone. `parts parser FOLDER` times the parser, and `parts queue URL`
//! a crawl named `bench` that is already submitted. `parts replay PATH` serves archives to another browser.
//! `parts graph FILE...` builds and times the graphs of captures from `--save-captures`, writes each beside its file,
//! and checks that their frames replay. `parts records` and `parts blocks` read pages as lines of JSON on stdin: the
//! first gives what their records have, and the second what the model of main content is trained on.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use pulldown_cmark::{Event, Tag, TagEnd};
use rayon::prelude::*;
use serde_json::json;
use webvac::crawl::Frontier;
use webvac::fleet::{Queue, QueueFrontier, Store};
use webvac::graph;
use webvac::record::{Content, HtmlPageParser, Model, PageRecordBuilder, ParsedPage, Status};
use webvac::replay::{Replay, ReplayProxy};
use webvac::scan::{Entry, Outcome, Scan};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TAKERS: u64 = 32;
const URLS_EACH: u64 = 1000;

fn read_pages(folder: &Path, pages: &mut Vec<String>) -> anyhow::Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            read_pages(&path, pages)?;
        } else if path.extension().is_some_and(|extension| extension == "html") {
            pages.push(std::fs::read_to_string(path)?);
        }
    }
    Ok(())
}

fn parser(folder: &Path) -> anyhow::Result<()> {
    let (mut pages, url) = (Vec::new(), "https://docs.example/library/page.html".parse()?);
    read_pages(folder, &mut pages)?;
    let started = Instant::now();
    for html in &pages {
        let content = HtmlPageParser::default().parse(html, &url, &Default::default()).content;
        ensure!(
            content.word_count > 0 && !content.links.is_empty() && !content.markdown.is_empty(),
            "{} gave no content",
            content.title
        );
    }
    let megabytes = pages.iter().map(String::len).sum::<usize>() as f64 / 1e6;
    println!(
        "parser: {} pages, {megabytes:.0} MB, {:.1} MB/s on one core",
        pages.len(),
        megabytes / started.elapsed().as_secs_f64()
    );
    Ok(())
}

#[tokio::main]
async fn queue(url: &str) -> anyhow::Result<()> {
    let queue = Queue::connect(url, "bench").await?;
    let frontier =
        Arc::new(QueueFrontier::new(queue.clone(), Store::open(&queue.job().await?)?, Scan::at(Path::new(""))));
    let (queued, started) = (queue.status().await?.queued, Instant::now());
    let take = async |frontier: Arc<QueueFrontier>| {
        for _ in 0..URLS_EACH {
            let lease = frontier.next(None).await?.context("the queue ran dry")?;
            let (key, entry) = (lease.task.key(), Entry::new(lease.task.clone(), Outcome::Recorded(Status::Success)));
            ensure!(frontier.claim(key, key, 1).await? && frontier.acknowledge(lease, &entry, key.to_string()).await?);
        }
        Ok(())
    };
    futures_util::future::try_join_all((0..TAKERS).map(|_| take(frontier.clone()))).await?;
    let rate = (TAKERS * URLS_EACH) as f64 / started.elapsed().as_secs_f64();
    ensure!(queue.status().await?.success == TAKERS * URLS_EACH);
    println!("queue: {rate:.0} URLs a second taken and acknowledged, with {queued} queued");
    Ok(())
}

/// Prints the hash of the certificate's key, and then for each page's URL on stdin, the address of a proxy for that page.
#[tokio::main]
async fn replay(path: &str) -> anyhow::Result<()> {
    let (replay, mut proxies) = (Arc::new(Replay::open(&[path.into()])?), Vec::new());
    println!("{}\n{}", replay.key_hash, serde_json::Value::from_iter(replay.pages()));
    for page in std::io::stdin().lines() {
        let proxy = ReplayProxy::start(&replay).await?;
        // For a line that is no URL, the proxy serves all pages alike.
        page?.parse().iter().for_each(|url| proxy.begin_page(url));
        println!("{}", proxy.address);
        proxies.push(proxy);
    }
    Ok(())
}

fn graphs(files: &[String]) -> anyhow::Result<()> {
    let (mut spent, mut edges, mut frames, mut differing) = (Duration::ZERO, 0, 0, Vec::new());
    for file in files {
        let log = serde_json::from_slice(&std::fs::read(file)?).with_context(|| file.clone())?;
        let started = Instant::now();
        let graph::Built { graph: page, frame_html, .. } = graph::build(&log);
        (spent, edges) = (spent + started.elapsed(), edges + page.graph.edge_count());
        graph::write(&page, &mut BufWriter::new(File::create(Path::new(file).with_extension("graphml"))?))?;
        let (replayed, roots) = (graph::Replay::new(&page, None), page.dom_nodes());
        let differs = |(id, html): &&(_, String)| replayed.html(roots[id]) != *html;
        differing.extend(frame_html.iter().filter(differs).map(|(id, _)| format!("{file}: {id}")));
        frames += frame_html.len();
    }
    ensure!(differing.is_empty(), "these frames do not replay to their DOM:\n{}", differing.join("\n"));
    println!("graphs: {} built in {spent:.2?}, with {edges} edges; their {frames} frames replay", files.len());
    Ok(())
}

#[derive(serde::Deserialize)]
struct Page {
    html: String,
    url: url::Url,
    /// The file of the model whose first pass the blocks are to go through.
    #[serde(default)]
    model: String,
}

/// Answers each line of stdin in order, on all cores.
fn answer_pages(answer: impl Fn(Page) -> anyhow::Result<Vec<u8>> + Sync) -> anyhow::Result<()> {
    let mut lines = std::io::stdin().lines();
    while let batch @ [_, ..] = &lines.by_ref().take(64).collect::<Result<Vec<_>, _>>()?[..] {
        let answers: Vec<_> = batch.par_iter().map(|line| answer(serde_json::from_str(line)?)).collect();
        answers.into_iter().try_for_each(|bytes| anyhow::Ok(std::io::stdout().write_all(&bytes?)?))?;
    }
    Ok(())
}

fn record(page: Page) -> anyhow::Result<Vec<u8>> {
    let ParsedPage { content, barrier } = HtmlPageParser::default().parse(&page.html, &page.url, &Default::default());
    let (mut text, mut images) = (String::new(), 0);
    for event in pulldown_cmark::Parser::new_ext(&content.markdown, pulldown_cmark::Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Image { .. }) => images += 1,
            Event::End(TagEnd::Image) => images -= 1,
            Event::Text(piece) | Event::Code(piece) if images == 0 => text += &piece,
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {}
            Event::End(_) | Event::Start(Tag::List(_)) | Event::SoftBreak => text.push('\n'),
            _ => {}
        }
    }
    let status = PageRecordBuilder::judge(Some(200), barrier, None).0;
    let Content { language, author, published_at, markdown, .. } = content;
    let facts = json!({ "text": text, "markdown": markdown, "status": status, "language": language, "author": author, "date": published_at });
    Ok(format!("{facts}\n").into())
}

/// A line of JSON with the blocks' texts and styles and the width of a row, and then the rows as 32-bit floats.
fn blocks(page: Page) -> anyhow::Result<Vec<u8>> {
    let model: Model = serde_json::from_slice(&std::fs::read(page.model)?)?;
    let blocks = HtmlPageParser::describe_blocks(&page.html, &page.url, &model);
    let texts = Vec::from_iter(blocks.iter().map(|block| &block.text));
    let styles = Vec::from_iter(blocks.iter().map(|block| block.style));
    let head = json!({ "texts": texts, "styles": styles, "width": blocks.first().map_or(0, |block| block.row.len()) });
    let numbers = blocks.iter().flat_map(|block| &block.row).flat_map(|number| number.to_le_bytes());
    Ok(format!("{head}\n").bytes().chain(numbers).collect())
}

fn main() -> anyhow::Result<()> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [part, folder] if part == "parser" => parser(folder.as_ref()),
        [part, files @ ..] if part == "graph" => graphs(files),
        [part] if part == "records" => answer_pages(record),
        [part] if part == "blocks" => answer_pages(blocks),
        [part, url] if part == "queue" => queue(url),
        [part, path] if part == "replay" => replay(path),
        _ => anyhow::bail!("usage: parts parser FOLDER | queue URL | replay PATH | graph FILE... | records | blocks"),
    }
}
