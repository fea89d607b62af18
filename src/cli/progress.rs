//! What a crawl tells the user while it runs and when it ends.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use serde::Deserialize;

use super::log::{self, say};
use crate::capture::ReplayCounts;
use crate::record::Status;
use crate::scan::{Entry, Meta, Outcome, PageCounts};

/// Does nothing unless stderr is a terminal.
pub fn start_bar() {
    if std::io::stderr().is_terminal() && !log::is_quiet() {
        let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| _ = write!(out, "{:.1}", state.per_sec());
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} pages, {rate}/s, {msg}, {eta} left")
            .expect("it is valid")
            .with_key("rate", rate);
        let _ = log::BAR.set(ProgressBar::new(0).with_style(style));
    }
}

pub fn update_bar((pages, left): (PageCounts, u64)) {
    if let Some(bar) = log::BAR.get() {
        bar.set_length(pages.total + left);
        bar.set_position(pages.total);
        bar.set_message(format!("{} failed", pages.failed));
    }
}

pub fn end_bar() {
    log::BAR.get().into_iter().for_each(ProgressBar::finish_and_clear);
}

/// A line for each page, or under a bar, for each that is no success. A named URL's failure is an error.
pub fn page_line(entry: &Entry) {
    #[derive(Default, Deserialize)]
    struct Cause {
        error: Option<String>,
    }
    let (Outcome::Recorded(status), Some(record)) = (entry.outcome, &entry.record) else { return };
    if status == Status::Success {
        return if log::BAR.get().is_none() {
            say(&format!("success   {}", entry.task.url))
        };
    }
    let cause = serde_json::from_str::<Cause>(record.get()).unwrap_or_default().error.unwrap_or_default();
    let line = format!("{:<9} {}: {}", status.name(), entry.task.url, cause.replace('\n', " "));
    if status == Status::Failed && entry.task.is_named() { log::say_always(&line) } else { say(&line) }
}

fn pages(count: u64) -> String {
    format!("{count} page{}", if count == 1 { "" } else { "s" })
}

pub fn summary(meta: &Meta, elapsed: Duration) {
    let counts = &meta.counts;
    let PageCounts { total, success, auth_wall, failed } = counts.pages;
    say(&format!(
        "{} in {:.1} s: {success} success, {auth_wall} auth_wall, {failed} failed",
        pages(total),
        elapsed.as_secs_f64()
    ));
    if !counts.skipped.is_empty() {
        say(&format!(
            "URLs skipped: {}",
            counts.skipped.iter().map(|(reason, count)| format!("{count} {reason}")).collect::<Vec<_>>().join(", ")
        ));
    }
    if counts.partial_graphs > 0 {
        say(&format!("{} left a partial graph; its <desc> says why", pages(counts.partial_graphs)));
    }
    if let Some(ReplayCounts { exact, inexact, missed }) = counts.replay {
        let hint =
            if missed > 0 { "; `webvac graph requests SCAN --text 'not in the archive'` lists those" } else { "" };
        say(&format!("requests replayed: {exact} exact, {inexact} inexact, {missed} missed{hint}"));
    }
    if counts.bodies_not_archived > 0 {
        let count = counts.bodies_not_archived;
        say(&format!(
            "bodies cut short or missing in the archive: {count}; each record lists its own as `not_archived`"
        ));
    }
}
