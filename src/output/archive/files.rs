//! The scan's WARC files. A page's records join them just before its journal entry is written, and
//! whatever the journal does not vouch for is cut off again.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use super::warc::warcinfo;
use crate::scan::{ArchivePart, Folder, Meta, Scan, ScanError, slug};

/// A file that has reached this size gets no more pages.
const ROLL_OVER_BYTES: u64 = 1_000_000_000;

pub struct WarcFiles {
    scan: Scan,
    stem: String,
    browser: String,
    roll_over: u64,
    /// The newest file that the journal names: its number from one, and its length.
    number: u32,
    length: u64,
}

impl WarcFiles {
    pub fn new(scan: &Scan, meta: &Meta) -> Self {
        let (stem, browser) = (slug(&meta.session_name), meta.browser_version.clone());
        Self { scan: scan.clone(), stem, browser, roll_over: ROLL_OVER_BYTES, number: 0, length: 0 }
    }

    fn path(&self, number: u32) -> String {
        Folder::Archive.file(&format!("{}-{number:05}", self.stem), "warc.gz")
    }

    /// The journal now holds this part.
    pub fn note(&mut self, part: Option<&ArchivePart>) {
        if let Some(part) = part {
            // The journal may have lost all the pages of an earlier file.
            let number =
                part.path.trim_end_matches(".warc.gz").rsplit('-').next().and_then(|digits| digits.parse().ok());
            self.number = number.unwrap_or(self.number);
            self.length = part.start + part.length;
        }
    }

    /// Says whether any file is left.
    pub fn cut_to_journal(&self) -> Result<bool, ScanError> {
        self.scan.remove(&self.path(self.number + 1));
        if self.number > 0 {
            let path = self.path(self.number);
            File::options()
                .write(true)
                .open(self.scan.file(&path)?)
                .and_then(|file| file.set_len(self.length))
                .map_err(self.scan.cannot_write(&path))?;
        }
        Ok(self.number > 0)
    }

    /// Moves a page's own file to the end of the newest of the scan's, and has `part` say where it is now.
    pub fn take_in(&self, part: &mut ArchivePart) -> Result<(), ScanError> {
        let is_new = self.number == 0 || self.length >= self.roll_over;
        let path = self.path(self.number + u32::from(is_new));
        if is_new {
            self.scan.write(&path, |out| {
                out.write_all(&warcinfo(path.rsplit('/').next().unwrap_or_default(), &self.browser)?)
            })?;
        }
        let (from, to) = (self.scan.file(&part.path)?, self.scan.file(&path)?);
        let append = || {
            let mut out = File::options().write(true).open(to)?;
            let start = out.seek(if is_new { SeekFrom::End(0) } else { SeekFrom::Start(self.length) })?;
            io::copy(&mut File::open(&from)?, &mut out)?;
            std::fs::remove_file(from).map(|()| start)
        };
        part.start = append().map_err(self.scan.cannot_write(&path))?;
        part.path = path;
        Ok(())
    }
}

#[test]
fn files_roll_over_and_lose_what_the_journal_lacks() {
    let folder = tempfile::tempdir().unwrap();
    let scan = Scan::at(&folder.path().join("scan"));
    scan.create(false).unwrap();
    let meta = Meta::new(crate::scan::Target::new(&[], None, None), String::new(), serde_json::Value::Null);
    let mut files = WarcFiles { roll_over: 1500, ..WarcFiles::new(&scan, &meta) };
    for is_journaled in [true, true, true, false] {
        scan.write("part", |out| out.write_all(&[0; 1000])).unwrap();
        let mut part = ArchivePart { path: "part".into(), start: 0, length: 1000, index: Vec::new() };
        files.take_in(&mut part).unwrap();
        files.note(is_journaled.then_some(&part));
    }
    files.cut_to_journal().unwrap();
    assert_eq!([1, 2].map(|number| scan.file(&files.path(number)).unwrap().metadata().unwrap().len() / 1000), [2, 1]);
}
