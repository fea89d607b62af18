//! A scan that is being written: takes finished pages one at a time, and at the end writes the
//! exports and `meta.json`.

use std::fs::File;

use jiff::Timestamp;

use crate::analysis::Knowledge;
use crate::output::archive::{self, WarcFiles};
use crate::output::export::{self, Existing, ExportError, Format};
use crate::scan::{Counts, Entry, Journal, Meta, PageCounts, Scan, ScanError, Tally};
use crate::task::Skip;

pub struct Storage {
    scan: Scan,
    meta: Meta,
    journal: Journal,
    warc: WarcFiles,
    tally: Tally,
    _lock: File,
}

impl Storage {
    /// `lock` comes from [`Scan::lock`]. `visit` sees each entry that the scan already has.
    pub fn open(scan: &Scan, lock: File, mut meta: Meta, visit: impl FnMut(Entry)) -> Result<Self, ScanError> {
        let (journal, warc, tally) = replay(scan, &meta, visit)?;
        warc.cut_to_journal()?;
        (meta.completed_at, meta.interrupted, meta.counts.pages) = (None, true, tally.pages());
        scan.write_meta(&meta)?;
        Ok(Self { scan: scan.clone(), meta, journal, warc, tally, _lock: lock })
    }

    pub fn pages(&self) -> PageCounts {
        self.tally.pages()
    }

    pub fn commit(&mut self, entry: &mut Entry) -> Result<(), ScanError> {
        entry.skipped.retain(|(key, _)| !self.tally.has_met(*key));
        if let Some(part) = &mut entry.archive {
            self.warc.take_in(part)?;
        }
        self.journal.append(entry)?;
        self.warc.note(entry.archive.as_ref());
        self.tally.add(entry);
        Ok(())
    }

    /// `unvisited` counts the URLs that the journal knows nothing of.
    pub fn save(
        mut self,
        formats: &[Format],
        interrupted: bool,
        unvisited: &[(Skip, u64)],
    ) -> Result<Meta, ExportError> {
        self.meta.counts = self.tally.counts();
        unvisited.iter().for_each(|(reason, count)| self.meta.counts.skip(*reason, *count));
        (self.meta.completed_at, self.meta.interrupted) = (Some(Timestamp::now()), interrupted);
        if self.warc.cut_to_journal()? {
            archive::write_index(&self.scan)?;
        }
        self.journal.sync()?;
        export::export(&self.scan, &self.meta, formats, Existing::Replace, &Knowledge::default())?;
        self.scan.write_meta(&self.meta)?;
        let _ = std::fs::remove_dir_all(self.scan.scratch());
        Ok(self.meta)
    }
}

/// For a scan that was killed: mends its journal and archive, and counts what it holds.
pub fn recount(scan: &Scan, meta: &Meta) -> Result<Counts, ScanError> {
    let (_, warc, tally) = replay(scan, meta, drop)?;
    if warc.cut_to_journal()? {
        archive::write_index(scan)?;
    }
    Ok(tally.counts())
}

fn replay(scan: &Scan, meta: &Meta, mut visit: impl FnMut(Entry)) -> Result<(Journal, WarcFiles, Tally), ScanError> {
    let (mut tally, mut warc) = (Tally::default(), WarcFiles::new(scan, meta));
    let journal = Journal::open(scan, |entry| {
        tally.add(&entry);
        warc.note(entry.archive.as_ref());
        visit(entry);
    })?;
    Ok((journal, warc, tally))
}
