//! A crawl's options as users give them. [`CrawlOptions`] are stored in the scan or the queue.
//! The others only ever come from the command line.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, FromArgMatches, ValueEnum};
use serde::{Deserialize, Serialize};

use crate::browser::{Device, Viewport};
use crate::capture::Choice;
use crate::graph::Compression;
use crate::output::export::Format;

/// A scan that is older than an option gets that option's default.
#[derive(Clone, Debug, Args, Serialize, Deserialize)]
#[serde(default)]
#[command(about = None, long_about = None)]
pub struct CrawlOptions {
    /// Load pages from this WARC, WACZ or HAR file, folder or scan, with no network (repeatable)
    #[arg(long, value_name = "PATH")]
    pub replay: Vec<PathBuf>,

    /// Formats to export, separated by commas
    #[arg(
        long,
        help_heading = "Output",
        value_name = "LIST",
        value_delimiter = ',',
        ignore_case = true,
        default_value = "json,html"
    )]
    pub format: Vec<Format>,
    /// Name the scan's folder, for a list over several hosts
    #[arg(long, help_heading = "Output", value_name = "NAME")]
    pub label: Option<String>,
    /// Compress the graphs
    #[arg(long, help_heading = "Output", ignore_case = true)]
    pub compress: Option<Compression>,
    /// Exit 1 if any page fails, not only a named one
    #[arg(long, help_heading = "Output", conflicts_with = "max_failures")]
    pub strict: bool,
    /// Exit 1 only if more than this many pages fail
    #[arg(long, help_heading = "Output", value_name = "N|P%")]
    pub max_failures: Option<FailureLimit>,

    /// Follow links this many steps from the named URLs
    #[arg(long, help_heading = "Scope", value_name = "N", default_value_t = 0)]
    pub depth: u32,
    /// Stop after this many pages
    #[arg(long, help_heading = "Scope", value_name = "N", value_parser = at_least_one::<u64>())]
    pub max_pages: Option<u64>,
    /// Start no page after this long
    #[arg(long, help_heading = "Scope", value_name = "DUR")]
    pub max_time: Option<Span>,
    /// Which links to follow
    #[arg(long, help_heading = "Scope", ignore_case = true, default_value = "host")]
    pub scope: Scope,
    /// Follow only URLs that match (repeatable)
    #[arg(long, help_heading = "Scope", value_name = "REGEX")]
    pub include: Vec<String>,
    /// Follow no URL that matches (repeatable)
    #[arg(long, help_heading = "Scope", value_name = "REGEX")]
    pub exclude: Vec<String>,
    /// Also crawl the pages in each named site's sitemaps
    #[arg(long, help_heading = "Scope")]
    pub sitemap: bool,
    /// Follow links that robots.txt disallows
    #[arg(long, help_heading = "Scope")]
    pub ignore_robots: bool,
    /// Let public pages lead to loopback and private addresses
    #[arg(long, help_heading = "Scope")]
    pub allow_private: bool,
    /// Take it for a trap past this many queries of one path, or pages in a row that differ only in numbers
    #[arg(long, help_heading = "Scope", value_name = "N", default_value_t = 200)]
    pub max_variants: u32,
    /// Crawl only part I of N of the named URLs, split by host
    #[arg(long, help_heading = "Scope", value_name = "I/N")]
    pub shard: Option<Shard>,

    /// Pages at once [default: from cores, memory and load]
    #[arg(short = 'j', long, help_heading = "Pace", value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    pub concurrency: Option<usize>,
    /// Pages at once from one host
    #[arg(long, help_heading = "Pace", value_name = "N", default_value_t = 4, value_parser = at_least_one::<usize>())]
    pub per_host: usize,
    /// Time between the starts of one host's pages
    #[arg(long, help_heading = "Pace", value_name = "DUR", default_value = "0")]
    pub delay: Span,
    /// Further tries after a passing fault
    #[arg(long, help_heading = "Pace", value_name = "N", default_value_t = 2)]
    pub retries: u32,

    /// The longest that a page may take to load
    #[arg(long, help_heading = "Waiting", value_name = "DUR", default_value = "30s")]
    pub timeout: Span,
    /// Watch each page for this much real time after it loads
    #[arg(long, help_heading = "Waiting", value_name = "DUR")]
    pub dwell: Option<Span>,
    /// Watch this much of each page's time, skipping its waits for timers; 0 skips none [default: 30s, or 0 with --dwell]
    #[arg(long, help_heading = "Waiting", value_name = "DUR")]
    pub fast_forward: Option<Span>,

    /// Answer the consent banner, with the page's full time before and after [default: note it, and leave it]
    #[arg(long, help_heading = "Acting", ignore_case = true)]
    pub consent: Option<Choice>,
    /// Block what this EasyList-style list does (repeatable)
    #[arg(long, help_heading = "Acting", value_name = "LIST")]
    pub block: Vec<PathBuf>,
    /// Wait for an element that matches
    #[arg(long, help_heading = "Acting", value_name = "CSS")]
    pub wait_for: Option<String>,
    /// Scroll to the bottom, to load lazy content
    #[arg(long, help_heading = "Acting")]
    pub scroll: bool,
    /// Click the element that matches, if there is one (repeatable)
    #[arg(long, help_heading = "Acting", value_name = "CSS")]
    pub click: Vec<String>,
    /// Type marked values into fields, and submit nothing
    #[arg(long, help_heading = "Acting")]
    pub fill_forms: bool,

    /// The screen, touch, user agent and client hints to have
    #[arg(long, help_heading = "Identity", ignore_case = true, default_value = "desktop")]
    pub device: Device,
    /// The language and formats, such as de-DE [default: en-US]
    #[arg(long, help_heading = "Identity", value_name = "TAG")]
    pub locale: Option<String>,
    /// The time zone, such as Europe/Berlin [default: the machine's]
    #[arg(long, help_heading = "Identity", value_name = "NAME")]
    pub timezone: Option<String>,
    /// Send Global Privacy Control to all parties
    #[arg(long, help_heading = "Identity")]
    pub gpc: bool,
    /// The user agent to send [default: Chrome's on that device]
    #[arg(long, help_heading = "Identity", value_name = "TEXT")]
    pub user_agent: Option<String>,
    /// Add webvac's name to the user agent, and set navigator.webdriver
    #[arg(long, help_heading = "Identity")]
    pub identify: bool,
    /// Whether other sites than the page's get their cookies
    #[arg(long, help_heading = "Identity", ignore_case = true, default_value = "allow")]
    pub third_party_cookies: ThirdPartyCookies,
    /// The window's size in pixels [default: the device's, which is 1366x768 on a desktop]
    #[arg(long, help_heading = "Identity", value_name = "WxH")]
    pub viewport: Option<Viewport>,
    /// Accept any TLS certificate
    #[arg(long, help_heading = "Identity")]
    pub insecure: bool,
    /// A proxy that needs no password, kept so that `resume` uses it too.
    #[arg(skip)]
    #[serde(rename = "proxy")]
    pub open_proxy: Option<String>,

    /// A new browser context and a cold cache for each page
    #[arg(long, help_heading = "State", conflicts_with = "keep_state")]
    pub fresh: bool,
    /// Let one site's pages share cookies and storage
    #[arg(long, help_heading = "State")]
    pub keep_state: bool,

    /// Extract the text of what matches; end with ::attr(name) for an attribute (repeatable)
    #[arg(long, help_heading = "Records", value_name = "NAME=SEL")]
    pub extract_css: Vec<String>,
    /// Extract an XPath expression's values (repeatable)
    #[arg(long, help_heading = "Records", value_name = "NAME=EXPR")]
    pub extract_xpath: Vec<String>,
    /// What to do on a page that offers only a login
    #[arg(long, help_heading = "Records", ignore_case = true, default_value = "skip")]
    pub on_auth_wall: OnAuthWall,

    /// Save a picture of each whole page
    #[arg(long, help_heading = "Assets")]
    pub screenshot: bool,
    /// Save linked PDFs, and URLs that turn out to be PDFs
    #[arg(long, help_heading = "Assets")]
    pub download_pdfs: bool,
    /// Save the source maps of scripts
    #[arg(long, help_heading = "Assets")]
    pub sourcemaps: bool,
    /// Fetch no PDF, source map or file for an archive that is larger than this
    #[arg(long, help_heading = "Assets", value_name = "MB", default_value_t = 100, value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    pub max_download: usize,
    /// Write a HAR file for each page
    #[arg(long, help_heading = "Assets")]
    pub har: bool,
    /// Write WARC files and their index
    #[arg(long, help_heading = "Assets")]
    pub warc: bool,

    /// Also record calls to this API; `Interface.*` is all its members (repeatable)
    #[arg(long, help_heading = "Graph", value_name = "Interface.member", value_delimiter = ',')]
    pub watch: Vec<String>,
    /// Leave this API unhooked, for a page that its hook disturbs (repeatable)
    #[arg(long, help_heading = "Graph", value_name = "Interface.member", value_delimiter = ',')]
    pub unwatch: Vec<String>,
    /// Also save what the browser reported, from which each graph is built
    #[arg(long, hide = true)]
    pub save_captures: bool,
    /// Record no graph
    #[arg(long, help_heading = "Graph", conflicts_with = "watch")]
    pub no_graph: bool,
}

/// Secrets and commands, which a scan or a queue must neither hold nor supply.
#[derive(Clone, Debug, Default, Args)]
pub struct PrivateOptions {
    /// Cookies to start with: a Netscape cookies.txt, or a Playwright storage state with its local storage
    #[arg(long, help_heading = "Identity", value_name = "FILE")]
    pub cookies: Option<PathBuf>,
    /// Log in once by this recording from DevTools' Recorder, in which ${NAME} is an environment variable
    #[arg(long, help_heading = "Acting", value_name = "FILE")]
    pub login: Option<PathBuf>,
    /// Run this recording from DevTools' Recorder on each page
    #[arg(long, help_heading = "Acting", value_name = "FILE")]
    pub steps: Option<PathBuf>,
    /// More rules for consent banners, in the format of autoconsent's rules.json
    #[arg(long, help_heading = "Acting", value_name = "FILE")]
    pub consent_rules: Option<PathBuf>,
    /// A header for the named origins, and no others (repeatable)
    #[arg(short = 'H', long, help_heading = "Identity", value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// An http, https or socks5 proxy, perhaps with user:password@
    #[arg(long, help_heading = "Identity", value_name = "URL")]
    pub proxy: Option<String>,
    /// Stream records through this command as JSON lines (repeatable, in order)
    #[arg(long, help_heading = "Records", value_name = "CMD")]
    pub pipeline: Vec<String>,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Browser")]
pub struct BrowserOptions {
    /// The browser to run [default: that of `doctor --install`, else a headless shell, Chromium, Chrome, Edge or Brave]
    #[arg(long, env = "WEBVAC_BROWSER", value_name = "PATH")]
    pub browser: Option<PathBuf>,
    /// A switch for the browser (repeatable)
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    pub browser_arg: Vec<String>,
    /// Use a browser that is already running, at this WebSocket URL
    #[arg(long, value_name = "WS")]
    pub cdp_url: Option<String>,
    /// Show the browser's windows
    #[arg(long)]
    pub headful: bool,
}

fn at_least_one<T: TryFrom<u64>>() -> RangedU64ValueParser<T> {
    RangedU64ValueParser::new().range(1..)
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// The same host, with or without www
    Host,
    /// The same registrable domain
    Domain,
    /// The same host, under the named URL's folder
    Prefix,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnAuthWall {
    /// Record it, follow none of its links, and go on
    Skip,
    /// Record it and stop the crawl
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThirdPartyCookies {
    Allow,
    Block,
}

/// A duration, stored as seconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Span(pub Duration);

impl TryFrom<f64> for Span {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        const YEAR: f64 = 366.0 * 86_400.0;
        (0.0..=YEAR)
            .contains(&seconds)
            .then(|| Self(Duration::from_secs_f64(seconds)))
            .ok_or("expected a duration from 0 to a year")
    }
}

impl From<Span> for f64 {
    fn from(span: Span) -> Self {
        span.0.as_secs_f64()
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let with_unit = || text.to_lowercase().parse().map(|span: jiff::SignedDuration| span.as_secs_f64());
        text.parse::<f64>()
            .or_else(|_| with_unit())
            .map_err(|_| "expected a duration such as 500ms, 10s, 5m or 2h")?
            .try_into()
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureLimit {
    Pages(u64),
    Percent(f64),
}

impl FromStr for FailureLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text
            .strip_suffix('%')
            .and_then(|number| number.trim().parse().ok())
            .filter(|percent| (0.0..=100.0).contains(percent));
        percent
            .map(Self::Percent)
            .or(text.parse().ok().map(Self::Pages))
            .ok_or("expected a count such as 10, or a share such as 5%")
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shard {
    pub index: u64,
    pub count: std::num::NonZeroU64,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        shard
            .filter(|shard| (1..=shard.count.get()).contains(&shard.index))
            .ok_or("expected I/N with I from 1 to N, such as 1/4")
    }
}

impl Default for CrawlOptions {
    fn default() -> Self {
        let no_arguments = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        Self::from_arg_matches(&no_arguments).expect("every option has a default")
    }
}

impl CrawlOptions {
    /// Whether a finished crawl with these counts should exit 1.
    pub fn finds_fault_with(&self, counts: &crate::scan::Counts) -> bool {
        let pages = counts.pages;
        match self.max_failures {
            Some(FailureLimit::Pages(limit)) => pages.failed > limit,
            Some(FailureLimit::Percent(limit)) => pages.failed as f64 * 100.0 > limit * pages.total as f64,
            None if self.strict => pages.failed > 0,
            None => counts.named_urls_failed > 0,
        }
    }
}
