//! `webvac crawl` and `webvac resume`.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;

use super::exit::{Exit, OrUsage, Usage};
use super::session::{self, Signals};
use super::{log, output, progress};
use crate::browser::Browsers;
use crate::config::{BrowserOptions, CrawlConfig, CrawlOptions, PrivateOptions, Seeds, Servers, Span};
use crate::crawl::{CrawlError, Crawler, LocalFrontier, Pipeline, Stop};
use crate::record::Status;
use crate::replay::Replay;
use crate::scan::{Meta, Outcome, Scan, Target};
use crate::task::Skip;
use crate::text::printable;

#[derive(Args)]
pub struct Input {
    /// URLs, bare domains, or local HTML files or folders
    #[arg(value_name = "URL", required_unless_present_any = ["input", "replay"])]
    urls: Vec<String>,
    /// A list of URLs, as lines or CSV; - reads stdin
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
}

#[derive(Args)]
pub struct CrawlArgs {
    #[command(flatten)]
    input: Input,
    /// The folder to put scans in
    #[arg(short, long, help_heading = "Output", value_name = "DIR", default_value = "scraped_data")]
    output: PathBuf,
    /// Print each record as it finishes, and not the scan's folder
    #[arg(long, help_heading = "Output")]
    jsonl: bool,
    #[command(flatten)]
    options: CrawlOptions,
    #[command(flatten)]
    private: PrivateOptions,
    #[command(flatten)]
    browser: BrowserOptions,
}

#[derive(Args)]
pub struct ResumeArgs {
    /// The scan's folder
    scan: PathBuf,
    /// Print each record as it finishes, and not the scan's folder
    #[arg(long)]
    jsonl: bool,
    /// Pages at once [default: the scan's]
    #[arg(short = 'j', long, value_name = "N")]
    concurrency: Option<usize>,
    /// A new limit on the scan's pages
    #[arg(long, value_name = "N")]
    max_pages: Option<u64>,
    /// A new limit on time, from now
    #[arg(long, value_name = "DUR")]
    max_time: Option<Span>,
    /// Also load the pages that failed again
    #[arg(long)]
    retry_failed: bool,
    /// Allow serving this local folder, for a scan made on another machine or from an earlier copy
    #[arg(long, value_name = "DIR")]
    serve: Vec<PathBuf>,
    #[command(flatten)]
    private: PrivateOptions,
    #[command(flatten)]
    browser: BrowserOptions,
}

impl Input {
    /// The seeds of this shard, and a new scan's description.
    pub fn read(
        &self,
        options: &CrawlOptions,
        replay: Option<&Replay>,
        servers: Option<&mut Servers>,
    ) -> Result<(Seeds, Meta), Usage> {
        let seeds = match replay {
            Some(replay) if self.urls.is_empty() && self.input.is_none() => Seeds::of_pages(replay.pages()),
            _ => Seeds::read(&self.urls, self.input.as_deref(), servers.filter(|_| replay.is_none())),
        };
        let mut seeds = seeds.or_usage()?;
        let first = seeds.urls[0].clone();
        options.shard.into_iter().for_each(|shard| seeds.keep_shard(shard));
        let target = Target::new(&seeds.urls, seeds.local.as_deref(), options.label.as_deref());
        let mut meta = Meta::new(target, seeds.urls.first().cloned().unwrap_or(first), serde_json::json!(options));
        seeds.left_out().into_iter().for_each(|(reason, count)| meta.counts.skip(reason, count));
        Ok((seeds, meta))
    }
}

struct Run {
    scan: Scan,
    lock: File,
    meta: Meta,
    seeds: Vec<String>,
    config: CrawlConfig,
    browsers: Browsers,
    pipeline: Pipeline,
    signals: Signals,
    jsonl: bool,
    started: Instant,
}

pub async fn crawl(mut args: CrawlArgs) -> anyhow::Result<Exit> {
    let (started, mut servers) = (Instant::now(), Servers::default());
    let replay = args.options.open_replay().or_usage()?;
    let (Seeds { urls: seeds, ranks, .. }, mut meta) =
        args.input.read(&args.options, replay.as_deref(), Some(&mut servers))?;
    let scan = Scan::plan(&args.output, &mut meta);
    let config = CrawlConfig::new(args.options, &args.private, &args.browser, replay, scan.scratch()).or_usage()?;
    let browsers = session::start_browser(&config, &seeds).await?;
    meta.set_served(servers.0);
    (meta.options, meta.withheld_options) = (serde_json::json!(config.options), config.withheld.clone());
    meta.seed_url = config.secrets.text(&meta.seed_url).into();
    let signals = Signals::listen()?;
    scan.create(meta.used_secrets())?;
    let lock = scan.lock()?;
    meta.named_urls = seeds.len() as u64;
    scan.write_seeds(seeds.iter().map(|url| config.secrets.text(url)), &ranks)?;
    let pipeline = Pipeline::start(&args.private.pipeline)?;
    Run { scan, lock, meta, seeds, config, browsers, pipeline, signals, jsonl: args.jsonl, started }.finish().await
}

pub async fn resume(args: ResumeArgs) -> anyhow::Result<Exit> {
    let started = Instant::now();
    let (scan, mut meta) = Scan::open(&args.scan).or_usage()?;
    let lock = scan.lock()?;
    let mut options: CrawlOptions = serde_json::from_value(meta.options.clone())
        .map_err(|error| Usage(format!("the scan's options are damaged: {error}")))?;
    options.concurrency = args.concurrency.or(options.concurrency);
    options.max_pages = args.max_pages.or(options.max_pages);
    options.max_time = args.max_time.or(options.max_time);
    let replay = options.open_replay().or_usage()?;
    let config = CrawlConfig::new(options, &args.private, &args.browser, replay, scan.scratch()).or_usage()?;
    config.require(&meta.withheld_options).or_usage()?;
    serve_again(&meta, &args.serve)?;
    let seeds = scan.seeds(&meta).or_usage()?;
    let browsers = session::start_browser(&config, &seeds).await?;
    (meta.options, meta.withheld_options) = (serde_json::json!(config.options), config.withheld.clone());
    if meta.used_secrets() {
        scan.keep_to_owner()?;
    }
    let has_failed =
        |outcome| matches!(outcome, Outcome::Recorded(Status::Failed) | Outcome::Skipped(Skip::RobotsUnreadable));
    scan.forget_pages(|entry| args.retry_failed && has_failed(entry.outcome))?;
    let pipeline = Pipeline::start(&args.private.pipeline)?;
    if !args.private.pipeline.is_empty() {
        tokio::task::block_in_place(|| pipe_waiting_records(&scan, &pipeline))?;
    }
    Run { scan, lock, meta, seeds, config, browsers, pipeline, signals: Signals::listen()?, jsonl: args.jsonl, started }
        .finish()
        .await
}

fn serve_again(meta: &Meta, allowed: &[PathBuf]) -> anyhow::Result<()> {
    let allowed: Vec<_> = allowed.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    if let Some(folder) = meta.folders_not_made_from().find(|folder| !allowed.iter().any(|other| other == folder)) {
        let folder = printable(&folder.to_string_lossy());
        let hint = "if you trust the scan with all that is in it, give --serve with that folder";
        return Err(Usage(format!(
            "the scan would serve {folder}, and was not made from this copy of it\nhint: {hint}"
        ))
        .into());
    }
    for (root, port) in &meta.served {
        Servers::default().serve(root, *port)?;
    }
    Ok(())
}

/// Pages that were captured when a pipeline broke are not loaded again.
fn pipe_waiting_records(scan: &Scan, pipeline: &Pipeline) -> Result<(), CrawlError> {
    if !scan.entries()?.flatten().any(|entry| entry.awaits_pipeline) {
        return Ok(());
    }
    let mut unwanted = Vec::new();
    scan.rewrite_journal(|entry| {
        if std::mem::take(&mut entry.awaits_pipeline) {
            tokio::runtime::Handle::current().block_on(pipeline.apply(&mut entry.record))?;
            if entry.record.is_none() {
                unwanted.extend(entry.discard(Skip::DroppedByPipeline));
            }
        }
        Ok::<_, CrawlError>(true)
    })?;
    unwanted.iter().for_each(|path| scan.remove(path));
    Ok(())
}

impl Run {
    async fn finish(self) -> anyhow::Result<Exit> {
        let Self { scan, lock, mut meta, seeds, config, browsers, pipeline, signals, jsonl, started } = self;
        let options = config.options.clone();
        let mut unvisited: Vec<_> = meta
            .counts
            .skipped
            .clone()
            .into_iter()
            .filter(|(reason, _)| matches!(reason, Skip::BadLine | Skip::OtherShard))
            .collect();
        meta.browser_version = browsers.product.clone();
        let frontier = LocalFrontier::open(&scan, lock, meta, seeds, &options)?;
        let crawler = Crawler::new(config, browsers, pipeline, scan.clone(), frontier, session::page_reporter(jsonl));
        progress::start_bar();
        let bar = async {
            loop {
                progress::update_bar(crawler.frontier.progress());
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        let stop = session::run(&crawler, signals, Duration::MAX, bar).await;
        progress::end_bar();

        let (storage, left, named_are_left) = crawler.frontier.close();
        let is_interrupted = !matches!(stop.as_ref(), None | Some(Stop::TimeLimit));
        if !is_interrupted {
            unvisited.push((if stop.is_some() { Skip::TimeLimit } else { Skip::PageLimit }, left));
        }
        let saved = storage.save(&options.format, is_interrupted, &unvisited);
        if !matches!(stop.as_ref(), Some(Stop::Signal(libc::SIGPIPE))) {
            saved.iter().for_each(|meta| progress::summary(meta, started.elapsed()));
            if is_interrupted || saved.is_err() {
                log::say(&format!("to go on: webvac resume {}", scan.root().display()));
            }
        }
        if !jsonl {
            output::print(|out| output::write_path(scan.root(), out))?;
        }
        let exit = session::exit_for(stop.as_ref())?;
        let has_failed = options.finds_fault_with(&saved?.counts) || stop.is_some() && named_are_left;
        Ok(exit.unwrap_or(Exit::found_if(has_failed)))
    }
}
