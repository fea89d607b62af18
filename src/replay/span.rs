//! A range of bytes in an archive. The index holds these in place of bodies.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Clone, Debug)]
enum Source {
    /// Opened for each read, as a folder can hold more files than a process may keep open.
    Path(Arc<Path>),
    Unpacked(Arc<File>),
}

#[derive(Clone, Debug)]
pub struct Span {
    source: Source,
    start: u64,
    pub length: u64,
}

impl Span {
    pub fn of_file(path: &Path) -> io::Result<Self> {
        Ok(Self { source: Source::Path(path.into()), start: 0, length: path.metadata()?.len() })
    }

    /// As much of the range as lies within this span.
    pub fn part(&self, start: u64, length: u64) -> Self {
        let start = start.min(self.length);
        Self { source: self.source.clone(), start: self.start + start, length: length.min(self.length - start) }
    }

    pub fn from(&self, start: u64) -> Self {
        self.part(start, u64::MAX)
    }

    pub fn open(&self) -> io::Result<BufReader<SpanReader>> {
        let file = match &self.source {
            Source::Path(path) => Arc::new(File::open(path)?),
            Source::Unpacked(file) => file.clone(),
        };
        Ok(BufReader::with_capacity(1 << 15, SpanReader { file, start: self.start, length: self.length, position: 0 }))
    }

    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open()?.read_to_end(&mut bytes).map(|_| bytes)
    }
}

pub struct SpanReader {
    file: Arc<File>,
    start: u64,
    length: u64,
    position: u64,
}

impl Read for SpanReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.start + self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for SpanReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// One nameless temporary file, for what is compressed as a whole and so cannot be read from the middle.
#[derive(Default)]
pub struct Unpacker(Mutex<Option<Arc<File>>>);

impl Unpacker {
    /// Gives all that could be read, and the error that cut it short, if one did.
    pub fn unpack(&self, mut content: impl Read) -> io::Result<(Span, Option<io::Error>)> {
        let mut slot = self.0.lock();
        let file = match &*slot {
            Some(file) => file.clone(),
            None => slot.insert(Arc::new(tempfile::tempfile()?)).clone(),
        };
        let start = (&*file).stream_position()?;
        let error = io::copy(&mut content, &mut &*file).err();
        let length = (&*file).stream_position()? - start;
        Ok((Span { source: Source::Unpacked(file), start, length }, error))
    }
}
