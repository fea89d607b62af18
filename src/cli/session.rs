//! What `crawl`, `resume` and `queue work` share: starting up, and running until the end or a signal.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{Notify, oneshot};

use super::exit::{Exit, Usage};
use super::{log, progress};
use crate::browser::Browsers;
use crate::config::CrawlConfig;
use crate::crawl::{CrawlError, Crawler, Frontier, Stop, cores, log_in};
use crate::scan::Entry;

static READER_IS_GONE: Notify = Notify::const_new();

/// Made before anything is written, so that no signal finds the default action.
pub struct Signals(Signal, Signal, Option<Signal>);

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, hang_up()?))
    }

    /// A second listener for the same signals.
    pub fn another(&self) -> std::io::Result<Self> {
        let hang_up = self.2.as_ref().map(|_| signal(SignalKind::hangup())).transpose()?;
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, hang_up))
    }

    pub async fn next(&mut self) -> i32 {
        let Self(interrupt, terminate, hang_up) = self;
        tokio::select! {
            _ = interrupt.recv() => libc::SIGINT,
            _ = terminate.recv() => libc::SIGTERM,
            Some(()) = async { hang_up.as_mut()?.recv().await } => libc::SIGHUP,
        }
    }
}

/// Under `nohup` the signal is ignored, and must stay so.
fn hang_up() -> std::io::Result<Option<Signal>> {
    // SAFETY: ignoring a signal has no preconditions.
    let was_ignored = unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) } == libc::SIG_IGN;
    (!was_ignored).then(|| signal(SignalKind::hangup())).transpose()
}

pub async fn start_browser(config: &CrawlConfig, seeds: &[String]) -> anyhow::Result<Browsers> {
    let _ = log::SECRETS.set(config.secrets.clone());
    config.secrets.warn_of_short_ones();
    let browsers = Browsers::start(&config.browser, &config.tabs, cores()).await?;
    browsers.find_bad_option().await.map_or(Ok(()), |problem| Err(Usage(problem)))?;
    config.tabs.named.add_all(seeds);
    match log_in(config, &browsers).await {
        Err(refusal @ CrawlError::Login(_)) => Err(Usage(refusal.to_string()).into()),
        result => Ok(result.map(|()| browsers)?),
    }
}

pub fn page_reporter(jsonl: bool) -> impl Fn(&Entry) {
    move |entry| {
        progress::page_line(entry);
        let record = entry.record.as_ref().filter(|_| jsonl && !entry.awaits_pipeline);
        if record.is_some_and(|record| std::io::stdout().write_all(format!("{record}\n").as_bytes()).is_err()) {
            READER_IS_GONE.notify_one();
        }
    }
}

/// A first signal stops the crawl in good order, taking no longer than `grace`. A second ends the process.
pub async fn run<F: Frontier>(
    crawler: &Arc<Crawler<F>>,
    mut signals: Signals,
    grace: Duration,
    alongside: impl Future<Output = Stop>,
) -> Option<Stop> {
    let (stopper, (signalled, first_signal)) = (crawler.clone(), oneshot::channel());
    tokio::spawn(async move {
        let number = tokio::select! {
            number = signals.next() => number,
            () = READER_IS_GONE.notified() => libc::SIGPIPE,
        };
        stopper.stop(Stop::Signal(number));
        let _ = signalled.send(number);
        std::process::exit(128 + signals.next().await);
    });
    let companion = async {
        crawler.stop(alongside.await);
        std::future::pending().await
    };
    tokio::select! {
        stop = crawler.run() => stop,
        never = companion => never,
        Ok(number) = first_signal.then(|number| tokio::time::sleep(grace).map(move |()| number)) => Some(Stop::Signal(number)),
    }
}

/// The exit that a stop calls for, if it settles the matter.
pub fn exit_for(stop: Option<&Stop>) -> anyhow::Result<Option<Exit>> {
    match stop {
        Some(Stop::Error(error)) => anyhow::bail!("{error}"),
        Some(Stop::Signal(number)) => Ok(Some(Exit::Signal(*number))),
        Some(Stop::AuthWall(url)) => {
            log::say_always(&format!("stopped by --on-auth-wall abort: {url} offers only a login"));
            Ok(Some(Exit::Found))
        }
        Some(Stop::TimeLimit) | None => Ok(None),
    }
}
