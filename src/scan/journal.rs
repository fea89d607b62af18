//! The journal: one line for each finished URL, written after its files are in place. It is the
//! scan's one source of truth, which exports and `resume` stream from.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::layout::JOURNAL;
use super::{Folder, Scan, ScanError};
use crate::capture::ReplayCounts;
use crate::record::Status;
use crate::task::{Skip, Task};
use crate::urls::UrlKey;

/// A power cut loses the pages of no more than this long.
const SYNC_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub task: Task,
    pub outcome: Outcome,
    /// The links to follow, and those not to.
    pub found: Vec<Task>,
    pub skipped: Vec<(UrlKey, Skip)>,
    /// The places that this URL took in the crawl's sets, such as its redirect's target.
    pub claims: Vec<UrlKey>,
    /// One for each top-level document, in order.
    pub graphs: Vec<String>,
    /// Every file of the page, its graphs included.
    pub files: Vec<String>,
    /// In bytes, by path, to tell a file that was cut short.
    #[serde(default)]
    pub sizes: BTreeMap<String, u64>,
    pub archive: Option<ArchivePart>,
    pub has_timers_pending: bool,
    pub is_partial: bool,
    pub bodies_not_archived: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplayCounts>,
    /// The pipeline broke before it gave this record back.
    pub awaits_pipeline: bool,
    pub record: Option<Box<RawValue>>,
    /// For each graph, what the reports show of it. It is there if one of them was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub digests: Vec<Box<RawValue>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Recorded(Status),
    Skipped(Skip),
}

/// A page's WARC records: first a file of their own, then a stretch of one of the scan's.
#[derive(Debug, Serialize, Deserialize)]
pub struct ArchivePart {
    pub path: String,
    pub start: u64,
    pub length: u64,
    /// For each response: its CDXJ key, and its fields with the offset counted from `start`.
    pub index: Vec<(String, serde_json::Value)>,
}

impl Entry {
    /// Turns the page into a skipped one, and gives the files to remove. Downloads stay, as other pages may name them.
    pub fn discard(&mut self, reason: Skip) -> Vec<String> {
        (self.outcome, self.record, self.graphs) = (Outcome::Skipped(reason), None, Vec::new());
        self.digests.clear();
        self.files.drain(..).filter(|path| !Folder::is_shared(path)).collect()
    }

    pub fn new(task: Task, outcome: Outcome) -> Self {
        Self {
            task,
            outcome,
            found: Vec::new(),
            skipped: Vec::new(),
            claims: Vec::new(),
            graphs: Vec::new(),
            files: Vec::new(),
            sizes: BTreeMap::new(),
            archive: None,
            has_timers_pending: false,
            is_partial: false,
            bodies_not_archived: 0,
            replay: None,
            awaits_pipeline: false,
            record: None,
            digests: Vec::new(),
        }
    }

    fn line(&self) -> io::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        Ok(line)
    }
}

pub struct Journal {
    scan: Scan,
    file: File,
    length: u64,
    synced_at: Instant,
}

impl Journal {
    /// Shows each entry to `visit`, and cuts off a last line that a kill left unfinished.
    pub fn open(scan: &Scan, mut visit: impl FnMut(Entry)) -> Result<Self, ScanError> {
        let file =
            File::options().create(true).append(true).open(scan.file(JOURNAL)?).map_err(scan.cannot_write(JOURNAL))?;
        let mut entries = scan.entries()?;
        for entry in &mut entries {
            visit(entry?);
        }
        file.set_len(entries.whole_bytes).map_err(scan.cannot_write(JOURNAL))?;
        Ok(Self { scan: scan.clone(), file, length: entries.whole_bytes, synced_at: Instant::now() })
    }

    pub fn append(&mut self, entry: &Entry) -> Result<(), ScanError> {
        let written = entry.line().and_then(|line| self.file.write_all(&line).map(|()| line.len() as u64));
        // On a full disk, a later line must not follow half of this one.
        self.length +=
            written.inspect_err(|_| drop(self.file.set_len(self.length))).map_err(self.scan.cannot_write(JOURNAL))?;
        if self.synced_at.elapsed() > SYNC_INTERVAL { self.sync() } else { Ok(()) }
    }

    pub fn sync(&mut self) -> Result<(), ScanError> {
        self.synced_at = Instant::now();
        self.file.sync_data().map_err(self.scan.cannot_write(JOURNAL))
    }
}

/// It passes over damaged lines, which [`Scan::check_journal`] reports.
pub struct Entries {
    scan: Scan,
    reader: BufReader<File>,
    line: Vec<u8>,
    whole_bytes: u64,
    pub damaged_lines: u64,
}

impl Scan {
    pub fn entries(&self) -> Result<Entries, ScanError> {
        let reader =
            BufReader::with_capacity(1 << 16, File::open(self.file(JOURNAL)?).map_err(self.cannot_read(JOURNAL))?);
        Ok(Entries { scan: self.clone(), reader, line: Vec::new(), whole_bytes: 0, damaged_lines: 0 })
    }

    /// Replaces the journal all at once, or on an error leaves it as it was. `change` says whether an entry stays.
    pub fn rewrite_journal<E: From<ScanError>>(
        &self,
        mut change: impl FnMut(&mut Entry) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut draft = self.draft()?;
        for entry in self.entries()? {
            let mut entry = entry?;
            if change(&mut entry)? {
                entry.line().and_then(|line| draft.write_all(&line)).map_err(self.cannot_write(JOURNAL))?;
            }
        }
        draft.as_file().sync_data().map_err(self.cannot_write(JOURNAL))?;
        Ok(self.publish(draft, JOURNAL)?)
    }
}

impl Entries {
    fn read(&mut self) -> io::Result<Option<Entry>> {
        loop {
            self.line.clear();
            self.reader.read_until(b'\n', &mut self.line)?;
            if !self.line.ends_with(b"\n") {
                return Ok(None);
            }
            self.whole_bytes += self.line.len() as u64;
            match serde_json::from_slice(&self.line) {
                Ok(entry) => return Ok(Some(entry)),
                Err(_) => self.damaged_lines += 1,
            }
        }
    }
}

impl Iterator for Entries {
    type Item = Result<Entry, ScanError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(self.scan.cannot_read(JOURNAL)).transpose()
    }
}
