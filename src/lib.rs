//! webvac loads pages in stock Chromium and saves a PageGraph and a page record for each.
//! `docs/architecture.md` says how the modules fit together.

pub mod analysis;
pub mod browser;
pub mod capture;
pub mod cli;
pub mod config;
pub mod crawl;
pub mod filters;
pub mod fleet;
pub mod graph;
pub mod output;
pub mod probe;
pub mod record;
pub mod recorder;
pub mod replay;
pub mod scan;
pub mod secrets;
pub mod task;
pub mod text;
pub mod urls;
