//! Finds the archives under the paths that the user gave, and reads each by what its first bytes say it is.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::bufread::{GzDecoder, MultiGzDecoder};
use rayon::prelude::*;
use serde_json::Value;
use walkdir::WalkDir;
use zip::{CompressionMethod, ZipArchive};

use super::record::SideFiles;
use super::span::{Span, Unpacker};
use super::warc::{GZIP_MAGIC, Response, WARC_MAGIC};
use super::{har, warc};
use crate::scan::{Outcome, Scan};
use crate::text::printable;

const WARC_ENDINGS: [&str; 2] = [".warc", ".warc.gz"];
const OTHER_ENDINGS: [&str; 4] = [".har", ".har.gz", ".har.zip", ".wacz"];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("cannot read --replay {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} holds no WARC, WACZ or HAR file\nhint: a scan has an archive if it was made with --warc or --har", .0.display())]
    NoArchive(PathBuf),
    #[error("--replay found no HTTP response in what it was given")]
    Empty,
    #[error("cannot make a certificate for --replay: {0}")]
    Certificate(String),
}

/// One file, or one scan: what was recorded together.
#[derive(Default)]
pub struct Recording {
    pub responses: Vec<Response>,
    /// The pages that it lists, if it has such a list.
    pub pages: Option<Vec<String>>,
}

struct Reader<'a> {
    recording: Recording,
    unpacker: &'a Unpacker,
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending))
}

fn is_archive(name: &str) -> bool {
    has_ending(name, &WARC_ENDINGS) || has_ending(name, &OTHER_ENDINGS)
}

fn warn_of_damage(name: &str, problem: impl std::fmt::Display) {
    tracing::warn!(
        "{} is damaged, and only what can be read of it is used: {}",
        printable(name),
        printable(&problem.to_string())
    );
}

/// The files and scans under a path.
fn find(path: &Path) -> Result<Vec<PathBuf>, ReplayError> {
    let root = path.canonicalize().map_err(|cause| ReplayError::Unreadable { path: path.into(), cause })?;
    let (mut found, mut walk) = (Vec::new(), WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter());
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry.inspect_err(|error| tracing::warn!("{}", printable(&error.to_string()))) else {
            continue;
        };
        let name = entry.file_name().to_string_lossy();
        if entry.file_type().is_dir() && Scan::open(entry.path()).is_ok() {
            walk.skip_current_dir();
            found.extend((!files_of_scan(entry.path()).is_empty()).then(|| entry.into_path()));
        } else if entry.file_type().is_file() && (entry.depth() == 0 || is_archive(&name) && !name.starts_with('.')) {
            found.push(entry.into_path());
        }
    }
    if found.is_empty() { Err(ReplayError::NoArchive(path.into())) } else { Ok(found) }
}

/// A scan's WARC and HAR files hold the same responses.
fn files_of_scan(root: &Path) -> Vec<PathBuf> {
    let with_ending = |endings: &[&str]| {
        let files = WalkDir::new(root.join("archive")).sort_by_file_name().into_iter().flatten();
        let files =
            files.filter(|file| file.file_type().is_file() && has_ending(&file.file_name().to_string_lossy(), endings));
        files.map(walkdir::DirEntry::into_path).collect::<Vec<_>>()
    };
    Some(with_ending(&WARC_ENDINGS)).filter(|files| !files.is_empty()).unwrap_or_else(|| with_ending(&[".har"]))
}

pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Recording>, ReplayError> {
    let found = paths.iter().map(|path| find(path)).collect::<Result<Vec<_>, _>>()?;
    let (found, unpacker): (indexmap::IndexSet<_>, _) = (found.into_iter().flatten().collect(), Unpacker::default());
    let read = |path: &PathBuf| {
        let mut reader = Reader { recording: Recording::default(), unpacker: &unpacker };
        if path.is_dir() {
            reader.read_scan(path)
        } else {
            reader.read_file(path)
        }
        reader.recording
    };
    Ok(Vec::from_iter(found).par_iter().map(read).collect())
}

impl Reader<'_> {
    fn read_scan(&mut self, root: &Path) {
        let read_one = |path: &PathBuf| {
            let mut reader = Reader { recording: Recording::default(), unpacker: self.unpacker };
            reader.read_file(path);
            // Each of a scan's HAR files is one page, and all number their documents from 0.
            if has_ending(&path.to_string_lossy(), &[".har"]) {
                let page = Some(Arc::from(path.to_string_lossy()));
                reader.recording.responses.iter_mut().for_each(|response| response.record.page = page.clone());
            }
            reader.recording.responses
        };
        self.recording.responses = files_of_scan(root).par_iter().flat_map_iter(read_one).collect();
        self.recording.pages = Scan::at(root).entries().ok().map(|entries| {
            let recorded = entries.flatten().filter(|entry| matches!(entry.outcome, Outcome::Recorded(_)));
            recorded.map(|entry| entry.task.url).collect()
        });
    }

    fn read_file(&mut self, path: &Path) {
        let (name, side_files) = (path.to_string_lossy(), SideFiles::Folder(path.parent().unwrap_or(path).into()));
        if let Err(error) = Span::of_file(path).and_then(|file| self.read(&name, &file, &Arc::new(side_files))) {
            tracing::warn!("{} cannot be read, and is left out: {}", printable(&name), printable(&error.to_string()));
        }
    }

    fn read(&mut self, name: &str, file: &Span, side_files: &Arc<SideFiles>) -> io::Result<()> {
        let start = file.part(0, 1024).bytes()?;
        let is_outermost = matches!(**side_files, SideFiles::Folder(_));
        match &start[..] {
            [b'P', b'K', ..] if is_outermost => self.read_zip(name, file),
            _ if start.starts_with(GZIP_MAGIC) => {
                let mut inner = Vec::new();
                let _ = GzDecoder::new(file.open()?).take(WARC_MAGIC.len() as u64).read_to_end(&mut inner);
                if (inner == WARC_MAGIC || has_ending(name, &WARC_ENDINGS)) && self.read_warc(name, file, true)? {
                    return Ok(());
                }
                let unpacked = self.unpack(name, MultiGzDecoder::new(file.open()?))?;
                self.read_plain(name, &unpacked, side_files)
            }
            _ if has_ending(name, &[".warc.gz"]) && !start.starts_with(WARC_MAGIC) => {
                self.read_warc(name, file, true).map(drop)
            }
            _ => self.read_plain(name, file, side_files),
        }
    }

    fn read_plain(&mut self, name: &str, file: &Span, side_files: &Arc<SideFiles>) -> io::Result<()> {
        let start = file.part(0, 1024).bytes()?;
        let text = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start);
        if text.trim_ascii_start().starts_with(b"{") {
            let (records, damage) = har::index(&file.from((start.len() - text.len()) as u64), side_files)?;
            damage.into_iter().for_each(|error| warn_of_damage(name, error));
            let responses = records.into_iter().map(|record| Response { record, digest: None, refers_to: None });
            self.recording.responses.extend(responses);
            Ok(())
        } else if text.starts_with(WARC_MAGIC) || has_ending(name, &WARC_ENDINGS) {
            self.read_warc(name, file, false).map(drop)
        } else {
            Err(io::Error::other("it is not a WARC, WACZ or HAR file"))
        }
    }

    /// Says false for a file that has to be unpacked first.
    fn read_warc(&mut self, name: &str, file: &Span, is_gzip: bool) -> io::Result<bool> {
        let warc::Contents { responses, damage, is_solid } = warc::index(file, is_gzip)?;
        if !is_solid {
            damage.into_iter().for_each(|(at, error)| warn_of_damage(name, format!("at byte {at}, {error}")));
            self.recording.responses.extend(responses);
        }
        Ok(!is_solid)
    }

    fn unpack(&self, name: &str, content: impl Read) -> io::Result<Span> {
        let (unpacked, damage) = self.unpacker.unpack(content)?;
        damage.into_iter().for_each(|error| warn_of_damage(name, error));
        Ok(unpacked)
    }

    /// A WACZ, or Playwright's zip of a HAR and its bodies.
    fn read_zip(&mut self, name: &str, file: &Span) -> io::Result<()> {
        let mut zip = match ZipArchive::new(file.open()?) {
            Ok(zip) => zip,
            // A WACZ that was cut short has lost its directory, but its WARC files lie in it as they are.
            Err(error) => {
                warn_of_damage(name, error);
                self.recording.responses.extend(warc::index(file, true)?.responses);
                return Ok(());
            }
        };
        let mut members = Vec::new();
        for number in 0..zip.len() {
            let member = zip.by_index(number)?;
            let member_name = member.name()?.to_string();
            let span = match member.data_start().filter(|_| member.compression() == CompressionMethod::Stored) {
                _ if member.is_dir() || member_name.starts_with("indexes/") => continue,
                Some(start) => file.part(start, member.size()),
                None => self.unpack(name, member)?,
            };
            members.push((member_name, span));
        }
        let side_files = Arc::new(SideFiles::Zipped(HashMap::from_iter(members.iter().cloned())));
        for (member, span) in &members {
            if member.starts_with("pages/") && member.ends_with(".jsonl") {
                let pages = span
                    .open()?
                    .lines()
                    .map_while(Result::ok)
                    .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
                let urls = pages.filter_map(|page| Some(page["url"].as_str()?.to_owned()));
                self.recording.pages.get_or_insert_default().extend(urls);
            } else if is_archive(member) {
                let name = format!("{name}/{member}");
                self.read(&name, span, &side_files).unwrap_or_else(|error| warn_of_damage(&name, error));
            }
        }
        Ok(())
    }
}
