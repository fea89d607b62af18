//! The URLs that a scan was given, and their ranks in its list.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Write};

use super::{Meta, Scan, ScanError};
use crate::task::Task;
use crate::urls::UrlKey;

const SEEDS: &str = "meta/seeds.txt";
/// A line for each seed. It is left out where each seed's rank is its place.
const RANKS: &str = "meta/ranks.txt";

#[derive(Default)]
pub struct Ranks {
    of_urls: HashMap<UrlKey, u64>,
    /// For a link whose seed has moved within its site.
    of_sites: HashMap<UrlKey, u64>,
}

impl Ranks {
    /// Seeds past the end of `ranks` have their place as their rank.
    pub fn new(seeds: Vec<String>, ranks: &[u64]) -> Self {
        let mut this = Self::default();
        for (index, seed) in seeds.into_iter().map(Task::seed).enumerate() {
            let rank = ranks.get(index).copied().unwrap_or(index as u64 + 1);
            this.of_urls.insert(seed.key(), rank);
            this.of_sites.entry(UrlKey::of_text(&seed.group())).or_insert(rank);
        }
        this
    }

    /// A page that was reached by a link has the rank of its seed.
    pub fn of(&self, task: &Task) -> Option<u64> {
        let seed = Task::seed(task.anchor.as_ref().unwrap_or(&task.url).clone());
        self.of_urls.get(&seed.key()).or_else(|| self.of_sites.get(&UrlKey::of_text(&seed.group()))).copied()
    }
}

impl Scan {
    pub fn write_seeds(&self, seeds: impl Iterator<Item = impl Display>, ranks: &[u64]) -> Result<(), ScanError> {
        if !ranks.iter().copied().eq(1..=ranks.len() as u64) {
            self.write_lines(RANKS, ranks.iter())?;
        }
        self.write_lines(SEEDS, seeds)
    }

    pub fn seeds(&self, meta: &Meta) -> Result<Vec<String>, ScanError> {
        self.read_lines(SEEDS, meta.named_urls)
    }

    pub fn ranks(&self, meta: &Meta) -> Result<Ranks, ScanError> {
        let seeds = self.seeds(meta)?;
        let lines = if self.file(RANKS)?.exists() { self.read_lines(RANKS, seeds.len() as u64)? } else { Vec::new() };
        Ok(Ranks::new(seeds, &lines.iter().map_while(|line| line.parse().ok()).collect::<Vec<_>>()))
    }

    fn write_lines(&self, path: &str, mut lines: impl Iterator<Item = impl Display>) -> Result<(), ScanError> {
        self.write_synced(path, |out| lines.try_for_each(|line| writeln!(out, "{line}")))
    }

    fn read_lines(&self, path: &str, count: u64) -> Result<Vec<String>, ScanError> {
        let text = std::fs::read_to_string(self.file(path)?).map_err(self.cannot_read(path))?;
        if text.contains('\0') || (text.matches('\n').count() as u64) < count {
            let cause = io::Error::other("it is damaged, and lacks some of the URLs that were named");
            return Err(self.cannot_read(path)(cause));
        }
        Ok(text.lines().map(String::from).collect())
    }
}
