//! A nameless temporary file that holds a tab's bodies, so that memory does not. It lives as long
//! as any body in it is wanted.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Spool(Arc<File>);

#[derive(Clone, Debug)]
pub struct Spooled {
    file: Arc<File>,
    offset: u64,
    length: usize,
}

impl Spool {
    pub fn new_in(folder: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(tempfile::tempfile_in(folder)?)))
    }

    pub fn size(&self) -> u64 {
        self.0.metadata().map_or(0, |facts| facts.len())
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<Spooled> {
        let mut file = &*self.0;
        let offset = file.stream_position()?;
        file.write_all(bytes)?;
        Ok(Spooled { file: self.0.clone(), offset, length: bytes.len() })
    }
}

impl Spooled {
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length];
        self.file.read_exact_at(&mut bytes, self.offset)?;
        Ok(bytes)
    }
}
