//! Notes each page as it starts to load, in a file that an orderly end removes. So after a kill, the file says which
//! pages were there, and one that kills webvac every time is not tried for ever.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;

use super::{Scan, ScanError};
use crate::urls::UrlKey;

const LOADING: &str = "meta/loading";

pub struct Loading {
    scan: Scan,
    file: File,
    /// How many of the runs that were killed had begun each page.
    kills: HashMap<u64, u32>,
    begun: HashSet<UrlKey>,
}

impl Loading {
    pub fn open(scan: &Scan) -> Result<Self, ScanError> {
        let (path, mut kills) = (scan.file(LOADING)?, HashMap::new());
        for key in std::fs::read(&path).unwrap_or_default().as_chunks().0 {
            *kills.entry(u64::from_le_bytes(*key)).or_default() += 1;
        }
        let file = File::options().create(true).append(true).open(path).map_err(scan.cannot_write(LOADING))?;
        Ok(Self { scan: scan.clone(), file, kills, begun: HashSet::new() })
    }

    /// The first time that it is asked about a page, it says how often webvac died with that page.
    pub fn begin(&mut self, page: UrlKey) -> Result<u32, ScanError> {
        let kills = self.kills.remove(&page.0).unwrap_or_default();
        if kills == 0 && self.begun.insert(page) {
            self.file.write_all(&page.0.to_le_bytes()).map_err(self.scan.cannot_write(LOADING))?;
        }
        Ok(kills)
    }

    pub fn close(&self) {
        self.scan.remove(LOADING);
    }
}
