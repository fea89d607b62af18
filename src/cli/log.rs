//! Everything on stderr goes through here, where it loses secrets and control characters and keeps clear of the progress bar.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use indicatif::ProgressBar;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::secrets::Secrets;
use crate::text::printable;

pub static SECRETS: OnceLock<Arc<Secrets>> = OnceLock::new();
pub static BAR: OnceLock<ProgressBar> = OnceLock::new();
static IS_QUIET: AtomicBool = AtomicBool::new(false);

pub fn start(quiet: bool, verbose: u8) {
    IS_QUIET.store(quiet, Ordering::Relaxed);
    let level = if quiet { "error" } else { ["warn", "info", "debug"][usize::from(verbose.min(2))] };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("webvac={level}")));
    tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false).event_format(Plain).init();
}

pub fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

pub fn say(text: &str) {
    if !is_quiet() {
        say_always(text);
    }
}

pub fn say_always(text: &str) {
    let text = SECRETS.get().map_or(text.into(), |secrets| secrets.text(text));
    let lines: String = text.lines().map(|line| printable(line) + "\n").collect();
    let write = || drop(std::io::stderr().write_all(lines.as_bytes()));
    BAR.get().map_or_else(write, |bar| bar.suspend(write));
}

struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Plain {
    fn format_event(&self, context: &FmtContext<'_, S, N>, _: Writer<'_>, event: &Event<'_>) -> std::fmt::Result {
        let level = event.metadata().level();
        let mut line =
            if *level == Level::WARN { "warning: ".into() } else { format!("{}: ", level.as_str().to_lowercase()) };
        context.format_fields(Writer::new(&mut line), event)?;
        say_always(&line.replace('\n', " "));
        Ok(())
    }
}
