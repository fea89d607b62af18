//! Finds what a power cut did to a scan: files that are missing, cut short or full of zeros.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::layout::JOURNAL;
use super::{Entry, Folder, Meta, Outcome, Scan, ScanError};

const OLD_JOURNAL: &str = "meta/journal.old.jsonl";
/// No file of a page, other than a download, starts or ends with this many zeros.
const ZEROS: [u8; 32] = [0; 32];

impl Scan {
    /// Call it once a page's files are in place.
    pub fn note_sizes(&self, entry: &mut Entry) {
        // Another page may write a download again, and an export a viewer.
        let own_files = entry.files.iter().filter(|path| !Folder::is_shared(path) && !Folder::Views.holds(path));
        entry.sizes =
            own_files.filter_map(|path| Some((path.clone(), self.file(path).ok()?.metadata().ok()?.len()))).collect();
    }

    /// The first of a page's files that is damaged.
    pub fn damaged_file<'a>(&self, entry: &'a Entry) -> Option<&'a str> {
        let archive = entry.archive.as_ref().filter(|part| part.length > 0);
        let size_of = |path: &str| entry.sizes.get(path).copied().filter(|_| !Folder::Views.holds(path));
        let is_broken = |path: &&String| !self.is_sound(path, 0, size_of(path), !Folder::is_shared(path));
        let broken_archive = || archive.filter(|part| !self.is_sound(&part.path, part.start, Some(part.length), true));
        entry.files.iter().find(is_broken).or_else(|| Some(&broken_archive()?.path)).map(String::as_str)
    }

    fn is_sound(&self, path: &str, start: u64, length: Option<u64>, checks_end: bool) -> bool {
        let Ok(path) = self.file(path) else { return false };
        let file = match File::open(&path) {
            Ok(file) => file,
            // A whole folder is missing because someone wanted the space, and a file that we may not read can be sound.
            Err(error) => return error.kind() != ErrorKind::NotFound || !path.parent().is_some_and(Path::exists),
        };
        let size = file.metadata().map_or(0, |facts| facts.len());
        let end = length.map_or(size, |length| start.saturating_add(length));
        let has_content_at = |offset: u64| {
            let mut bytes = ZEROS;
            file.read_at(&mut bytes, offset).is_ok() && bytes != ZEROS
        };
        length == Some(0)
            || end <= size
                && has_content_at(start)
                && (!checks_end || has_content_at(end.saturating_sub(ZEROS.len() as u64)))
    }

    /// Fails if the journal has lost pages, so that an answer from it would be wrong.
    pub fn check_journal(&self, meta: &Meta) -> Result<(), ScanError> {
        self.check(meta, |_| None)
    }

    /// Also fails if any page's files are damaged, and names those pages.
    pub fn check_pages(&self, meta: &Meta) -> Result<(), ScanError> {
        self.check(meta, |entry| self.damaged_file(entry).map(|path| format!("{}: {path}", entry.task.url)))
    }

    fn check(&self, meta: &Meta, fault_of: impl Fn(&Entry) -> Option<String>) -> Result<(), ScanError> {
        let (mut entries, mut pages, mut faults) = (self.entries()?, 0, Vec::new());
        for entry in &mut entries {
            let entry = entry?;
            pages += u64::from(matches!(entry.outcome, Outcome::Recorded(_)));
            faults.extend(fault_of(&entry));
        }
        if pages < meta.counts.pages.total {
            faults.push(format!("its journal has only {pages} of its {} pages", meta.counts.pages.total));
        } else if entries.damaged_lines > 0 {
            faults.push(format!("{} lines of its journal cannot be read", entries.damaged_lines));
        }
        if faults.is_empty() { Ok(()) } else { Err(ScanError::Damaged { path: self.root().into(), faults }) }
    }

    /// Takes the damaged pages, and those that are `unwanted`, out of the journal. A crawl then loads them again.
    /// As that can fail, the old journal and the pages' own files stay.
    pub fn forget_pages(&self, unwanted: impl Fn(&Entry) -> bool) -> Result<(), ScanError> {
        // A scan can be killed before it has a journal.
        let Ok(mut entries) = self.entries() else { return Ok(()) };
        if !entries.by_ref().map_while(Result::ok).any(|entry| unwanted(&entry) || self.damaged_file(&entry).is_some())
            && entries.damaged_lines == 0
        {
            return Ok(());
        }
        self.remove(OLD_JOURNAL);
        std::fs::copy(self.file(JOURNAL)?, self.file(OLD_JOURNAL)?).map_err(self.cannot_write(OLD_JOURNAL))?;
        let mut stale = Vec::new();
        self.rewrite_journal(|entry| {
            let (damaged, url) = (self.damaged_file(entry), &entry.task.url);
            if damaged.is_none() && !unwanted(entry) {
                return Ok::<_, ScanError>(true);
            }
            if url.contains(crate::secrets::MARK) {
                tracing::warn!("cannot load {url} again, as the scan does not keep the credential in that URL");
                return Ok(true);
            }
            damaged.inspect(|path| tracing::warn!("loading {url} again, as {path} is damaged"));
            // A download that is there is not fetched again.
            let is_stale = |path: &&String| Folder::is_shared(path) && !self.is_sound(path, 0, None, false);
            stale.extend(entry.files.iter().filter(is_stale).cloned());
            Ok(false)
        })?;
        stale.iter().for_each(|path| self.remove(path));
        Ok(())
    }
}
