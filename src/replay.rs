//! `--replay`: answers a browser's requests from web archives, with no network.
//!
//! The archives are indexed once. Each browser context then gets a [`ReplayProxy`] on loopback, so pages keep their
//! true URLs and nothing in them is rewritten.

mod answer;
mod body;
mod fields;
mod files;
mod har;
mod index;
mod matching;
mod pages;
mod proxy;
mod record;
mod span;
mod warc;

pub use files::ReplayError;
pub use proxy::{Replay, ReplayProxy};
