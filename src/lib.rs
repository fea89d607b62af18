//! webvac loads pages in stock Chromium and saves a PageGraph and a page record for each.
//! `docs/architecture.md` says how the modules fit together.

pub mod address;
pub mod archive;
pub mod browser;
pub mod capture;
pub mod cli;
pub mod crawl;
pub mod diff;
pub mod export;
pub mod graph;
mod offline;
pub mod query;
pub mod queue;
pub mod record;
pub mod replay;
pub mod scan;
pub mod secrets;
pub mod site;
pub mod storage;
pub mod task;
pub mod terminal;
mod wildcard;

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 0xf])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

pub(crate) fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex(&<sha2::Sha256 as sha2::Digest>::digest(bytes))
}
