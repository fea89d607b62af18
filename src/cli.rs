//! The command line: parses it, runs a command, and picks the exit code.

mod audit;
mod crawl;
mod diff;
mod doctor;
mod exit;
mod fleet;
mod graph;
mod listing;
mod log;
mod output;
mod progress;
mod session;
mod source;
mod why;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use exit::{Exit, OrUsage};

use crate::analysis::{Knowledge, ListFiles};
use crate::output::export::{self, ExportError, Format};
use crate::scan::Scan;

const EXAMPLES: &str = "\
Examples:
  webvac crawl example.com                       one page, with its graph and record
  webvac crawl example.com --depth 2 --format all
  webvac crawl -i top-sites.csv --compress zstd
  webvac crawl ./public --depth 9 --strict       a site's own build, in CI
  webvac crawl --replay site.wacz                from an archive, with no network
  webvac graph why SCAN --request pixel.gif      what led to a request
  webvac audit SCAN                              who tracks visitors, and how
  webvac audit SCAN --policy privacy.policy      exit 1 on anything that it does not allow
  webvac diff SCAN                               against the scan before it

Exit codes: 0 done; 1 a page failed, a graph is invalid, scans differ or a policy is broken; 2 bad usage or input;
3 could not run or go on; 130 and 143 interrupted.";

/// Crawl pages in stock Chromium, and save for each a PageGraph and a structured record
#[derive(Parser)]
#[command(name = "webvac", version, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only errors
    #[arg(short, long, global = true, help_heading = "Messages", conflicts_with = "verbose")]
    quiet: bool,
    /// Print more; twice for debugging
    #[arg(short, long, global = true, help_heading = "Messages", action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Record pages into a new scan, and print its folder
    #[command(after_help = EXAMPLES)]
    Crawl(Box<crawl::CrawlArgs>),
    /// Finish an interrupted scan
    Resume(Box<crawl::ResumeArgs>),
    /// Write more formats from a scan, with no browser
    Export {
        /// The scan's folder
        scan: PathBuf,
        /// Formats to write, separated by commas
        #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, required = true)]
        format: Vec<Format>,
        #[command(flatten)]
        lists: ListFiles,
    },
    /// Say who tracks, fingerprints or records visitors, and check that against a policy
    Audit(audit::AuditArgs),
    /// Answer a question from a graph, or from all of a scan's
    #[command(subcommand)]
    Graph(graph::Query),
    /// Show what changed between two scans
    Diff(diff::DiffArgs),
    /// Run one crawl over many machines, on Redis
    #[command(subcommand)]
    Queue(fleet::QueueCommand),
    /// Check that a browser is there and can record a page, or download one
    Doctor(doctor::DoctorArgs),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    log::start(cli.quiet, cli.verbose);
    // Past a limit on file size, a write should fail with an error that we can explain.
    // SAFETY: ignoring a signal has no preconditions.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let outcome = match cli.command {
        Command::Crawl(args) => block_on(crawl::crawl(*args)),
        Command::Resume(args) => block_on(crawl::resume(*args)),
        Command::Export { scan, format, lists } => export_scan(&scan, &format, &lists),
        Command::Audit(args) => audit::run(&args),
        Command::Graph(query) => graph::run(query),
        Command::Diff(args) => diff::run(&args),
        Command::Queue(command) => block_on(fleet::run(command)),
        Command::Doctor(args) => block_on(doctor::run(args)),
        Command::Completions { shell } => output::print(|out| {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "webvac", &mut script);
            out.write_all(&script)
        }),
        Command::Man => output::print(write_manual),
    };
    exit::report(outcome)
}

fn block_on(command: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    schedule_as_batch();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}

/// A page is hundreds of messages between a dozen threads. Under this policy, which the browser inherits, a
/// thread that wakes waits for the running one, so messages go in runs and a crawl takes a tenth less time.
fn schedule_as_batch() {
    #[cfg(target_os = "linux")]
    // SAFETY: these calls only read their arguments, and all zeros is a valid `sched_param`.
    unsafe {
        if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
        }
    }
}

fn export_scan(root: &std::path::Path, formats: &[Format], lists: &ListFiles) -> anyhow::Result<Exit> {
    let knowledge = Knowledge::read(lists).or_usage()?;
    let (scan, mut meta) = Scan::open(root).or_usage()?;
    let _lock = scan.lock()?;
    let soundness = scan.check_pages(&meta);
    // A scan that was killed never got its counts or its index.
    if meta.completed_at.is_none() && soundness.is_ok() {
        meta.counts = crate::output::recount(&scan, &meta)?;
    }
    let existing = if soundness.is_ok() { export::Existing::Replace } else { export::Existing::Keep };
    let paths = match export::export(&scan, &meta, formats, existing, &knowledge) {
        Err(error @ ExportError::NoWarc) => Err(error).or_usage()?,
        other => other?,
    };
    let _ = std::fs::remove_dir(scan.scratch());
    output::print(|out| paths.iter().try_for_each(|path| output::write_path(&root.join(path), out)))?;
    Ok(soundness.or_usage().map(|()| Exit::Done)?)
}

/// One page, with a section for each command.
fn write_manual(out: &mut output::Stdout) -> std::io::Result<()> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    clap_mangen::Man::new(root.clone()).render(out)?;
    let leaves = root.get_subcommands().flat_map(|command| {
        if command.has_subcommands() { command.get_subcommands().collect() } else { vec![command] }
    });
    for command in leaves {
        writeln!(
            out,
            ".SH \"{}\"\n{}",
            command.get_bin_name().unwrap_or_default().to_uppercase(),
            command.get_about().unwrap_or_default()
        )?;
        let mut options = Vec::new();
        clap_mangen::Man::new(command.clone()).render_options_section(&mut options)?;
        out.write_all(String::from_utf8_lossy(&options).replace("\n.SH", "\n.SS").as_bytes())?;
    }
    Ok(())
}
