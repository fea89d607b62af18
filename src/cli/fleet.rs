//! `webvac queue`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, Subcommand};

use super::crawl::Input;
use super::exit::{Exit, OrUsage, Usage};
use super::session::{self, Signals};
use super::{log, output, progress};
use crate::config::{BrowserOptions, CrawlConfig, CrawlOptions, PrivateOptions, Seeds, Span};
use crate::crawl::{Crawler, Pipeline, Stop};
use crate::fleet::{self, Job, Queue, QueueFrontier, Store};
use crate::output::export::Format;
use crate::scan::{Scan, names_secrets};

/// After a signal, pages that are not stored by then are left to the other workers.
const UPLOAD_GRACE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Address {
    /// The Redis or Valkey server, as redis://[:PASSWORD@]HOST or rediss://
    #[arg(long, env = "WEBVAC_QUEUE", hide_env_values = true, value_name = "URL")]
    queue: String,
    /// The crawl's name
    #[arg(long)]
    name: String,
}

#[derive(Subcommand)]
pub enum QueueCommand {
    /// Start a crawl for workers to take
    Submit {
        #[command(flatten)]
        address: Address,
        /// Where workers put results: a folder that all share, or s3://BUCKET/PREFIX
        #[arg(long, value_name = "DIR|URL")]
        store: String,
        /// How long a silent worker keeps its pages
        #[arg(long, value_name = "DUR", default_value = "2m")]
        lease: Span,
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        options: Box<CrawlOptions>,
    },
    /// Load pages until the crawl is finished
    Work {
        #[command(flatten)]
        address: Address,
        /// Pages at once [default: the crawl's, or from cores, memory and load]
        #[arg(short = 'j', long, value_name = "N")]
        concurrency: Option<usize>,
        #[command(flatten)]
        private: PrivateOptions,
        #[command(flatten)]
        browser: BrowserOptions,
    },
    /// Show how far a crawl has got
    Status {
        #[command(flatten)]
        address: Address,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a crawl's results as an ordinary scan, and print its folder
    Collect {
        #[command(flatten)]
        address: Address,
        /// The folder to put the scan in
        #[arg(short, long, value_name = "DIR", default_value = "scraped_data")]
        output: PathBuf,
        /// Formats to export [default: the crawl's]
        #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
        format: Vec<Format>,
    },
}

impl Address {
    async fn open(&self) -> anyhow::Result<(Queue, Job)> {
        let queue = Queue::connect(&self.queue, &self.name).await?;
        let job = queue.job().await?;
        Ok((queue, job))
    }
}

pub async fn run(command: QueueCommand) -> anyhow::Result<Exit> {
    match command {
        QueueCommand::Submit { address, store, lease, input, options } => {
            submit(&address, &store, lease, &input, *options).await
        }
        QueueCommand::Work { address, concurrency, private, browser } => {
            work(&address, concurrency, &private, &browser).await
        }
        QueueCommand::Status { address, json } => {
            let status = serde_json::json!(address.open().await?.0.status().await?);
            let mut facts = status.as_object().into_iter().flatten();
            output::print(|out| {
                if json {
                    writeln!(out, "{status}")
                } else {
                    facts.try_for_each(|(name, value)| writeln!(out, "{name:<10} {value}"))
                }
            })
        }
        QueueCommand::Collect { address, output, format } => {
            let (started, (queue, job)) = (Instant::now(), address.open().await?);
            let (scan, meta) =
                fleet::collect(&queue, &job, &output, if format.is_empty() { &job.options.format } else { &format })
                    .await?;
            progress::summary(&meta, started.elapsed());
            if meta.interrupted {
                tracing::warn!("the crawl is not finished, so this scan has only its pages so far");
            }
            output::print(|out| output::write_path(scan.root(), out))?;
            Ok(Exit::found_if(meta.interrupted || job.options.finds_fault_with(&meta.counts)))
        }
    }
}

async fn submit(
    address: &Address,
    store: &str,
    lease: Span,
    input: &Input,
    mut options: CrawlOptions,
) -> anyhow::Result<Exit> {
    if lease.0 < Duration::from_secs(1) {
        Err(Usage("--lease must be at least 1s".into()))?;
    }
    let replay = options.open_replay().or_usage()?;
    CrawlConfig::new(
        options.clone(),
        &PrivateOptions::default(),
        &BrowserOptions::default(),
        replay.clone(),
        PathBuf::new(),
    )
    .or_usage()?;
    let (Seeds { urls: seeds, ranks, .. }, meta) = input.read(&options, replay.as_deref(), None)?;
    let queue = Queue::connect(&address.queue, &address.name).await?;
    if queue.is_taken().await? {
        Err(Usage(format!("the queue already has a crawl named {}\nhint: choose another --name", address.name)))?;
    }
    let job = Job { options, meta, store: Store::locate(store)?, lease };
    Store::open(&job)?.put_seeds(&seeds, &ranks).await?;
    queue.submit(&job, &seeds).await?;
    log::say(&format!("URLs queued: {}; now run `webvac queue work` on each machine", seeds.len()));
    Ok(Exit::Done)
}

async fn work(
    address: &Address,
    concurrency: Option<usize>,
    private: &PrivateOptions,
    browser: &BrowserOptions,
) -> anyhow::Result<Exit> {
    let (queue, job) = address.open().await?;
    let folder = tempfile::Builder::new().prefix("webvac-worker-").tempdir()?;
    let staging = Scan::at(&folder.path().join("scan"));
    staging.create(true)?;
    // A proxy sees a worker's secrets, so it is the worker's to name.
    let mut options =
        CrawlOptions { concurrency: concurrency.or(job.options.concurrency), open_proxy: None, ..job.options.clone() };
    let replay = options.open_replay().or_usage()?;
    let config = CrawlConfig::new(options, private, browser, replay, staging.scratch()).or_usage()?;
    let store = Store::open(&job)?;
    let browsers = session::start_browser(&config, &store.seeds().await?).await?;
    if names_secrets(&config.withheld) {
        Store::keep_to_owner(&job);
    }
    for option in queue.workers_facts().await?.1.iter().filter(|option| !config.withheld.contains(option)) {
        tracing::warn!("other workers of this crawl use {option}, and this one does not");
    }
    queue.join(&browsers.product, &config.withheld).await?;
    let frontier = QueueFrontier::new(queue.clone(), store, staging.clone());
    let crawler = Crawler::new(
        config,
        browsers,
        Pipeline::start(&private.pipeline)?,
        staging.clone(),
        frontier,
        session::page_reporter(false),
    );
    let renewal = async { Stop::Error(crawler.frontier.renew_leases(job.lease.0).await.into()) };
    let mut signals = Signals::listen()?;
    let stop = session::run(&crawler, signals.another()?, UPLOAD_GRACE, renewal).await;
    crawler.frontier.leave().await;
    let exit = session::exit_for(stop.as_ref())?;
    if exit.is_none() && job.options.format.contains(&Format::Parquet) && queue.status().await?.finished {
        log::say("writing the tables");
        tokio::select! {
            written = fleet::write_tables(&queue, &job, &staging) => written?,
            number = signals.next() => return Ok(Exit::Signal(number)),
        }
    }
    Ok(exit.unwrap_or(Exit::Done))
}
