//! A scan's folder: where its files are, and how they are written so that no reader sees half of one.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::meta::{FORMAT_VERSION, Meta};
use super::names::SCRATCH;

const META: &str = "meta/meta.json";
pub const JOURNAL: &str = "meta/journal.jsonl";
const LOCK: &str = "meta/lock";
pub const ARCHIVE_INDEX: &str = "archive/index.cdxj";

#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error("cannot write {}: {cause}\nhint: {}", path.display(), write_hint(cause))]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is not a scan: it has no {META}\nhint: give the folder that `webvac crawl` printed", .0.display())]
    NotAScan(PathBuf),
    #[error("{} is in scan format {version}, which this webvac does not know\nhint: upgrade webvac", path.display())]
    TooNew { path: PathBuf, version: u64 },
    #[error("another webvac is writing {}\nhint: wait for it to finish, or stop it", .0.display())]
    Locked(PathBuf),
    #[error("the scan names the file {0:?}, which is outside it")]
    Outside(String),
    #[error("{} is damaged:\n  {}\nhint: `webvac resume` loads those pages again", path.display(), list(faults))]
    Damaged { path: PathBuf, faults: Vec<String> },
}

fn list(faults: &[String]) -> String {
    faults.iter().map(|fault| crate::text::printable(fault).to_string()).collect::<Vec<_>>().join("\n  ")
}

fn write_hint(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "free some space; `webvac resume` then finishes the scan"
        }
        _ => "choose a writable output folder with -o",
    }
}

#[derive(Clone, Debug)]
pub struct Scan {
    root: PathBuf,
}

impl Scan {
    /// Names a new scan, and finds its parent. Nothing is written until [`Self::create`].
    pub fn plan(output: &Path, meta: &mut Meta) -> Self {
        let scans = output.join(format!("{}_{}", meta.slug, &meta.target_id[..8])).join("scans");
        meta.parent_scan_id = scans_in(&scans).max_by_key(|(_, meta)| meta.started_at).map(|(_, meta)| meta.scan_id);
        Self { root: scans.join(&meta.session_name) }
    }

    pub fn at(root: &Path) -> Self {
        Self { root: root.into() }
    }

    pub fn create(&self, owner_only: bool) -> Result<(), ScanError> {
        let mode = if owner_only { 0o700 } else { 0o777 };
        let parent = self.root.parent().unwrap_or(&self.root);
        fs::create_dir_all(parent)
            .and_then(|()| DirBuilder::new().mode(mode).create(&self.root))
            .map_err(self.cannot_write(""))?;
        fs::create_dir_all(self.scratch()).map_err(self.cannot_write(SCRATCH))
    }

    pub fn keep_to_owner(&self) -> Result<(), ScanError> {
        fs::set_permissions(&self.root, Permissions::from_mode(0o700)).map_err(self.cannot_write(""))
    }

    pub fn open(root: &Path) -> Result<(Self, Meta), ScanError> {
        let scan = Self::at(root);
        let text = fs::read(root.join(META)).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ScanError::NotAScan(root.into()),
            _ => scan.cannot_read(META)(cause),
        })?;
        let damaged = |error: serde_json::Error| scan.cannot_read(META)(error.into());
        let value: serde_json::Value = serde_json::from_slice(&text).map_err(damaged)?;
        if let Some(version) = value["format_version"].as_u64().filter(|version| *version > FORMAT_VERSION) {
            return Err(ScanError::TooNew { path: root.into(), version });
        }
        let meta = serde_json::from_value(value).map_err(damaged)?;
        Ok((scan, meta))
    }

    /// The target's scan before this one.
    pub fn parent(&self, meta: &Meta) -> Option<(Self, Meta)> {
        let siblings = self.root.canonicalize().ok()?.parent()?.to_owned();
        scans_in(&siblings).find(|(_, other)| Some(other.scan_id) == meta.parent_scan_id)
    }

    /// Holds the scan until the file is dropped or the process dies, and clears what the last holder left half done.
    pub fn lock(&self) -> Result<File, ScanError> {
        let lock = File::create(self.file(LOCK)?).map_err(self.cannot_write(LOCK))?;
        lock.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => ScanError::Locked(self.root.clone()),
            fs::TryLockError::Error(cause) => self.cannot_write(LOCK)(cause),
        })?;
        let _ = fs::remove_dir_all(self.file(SCRATCH)?);
        fs::create_dir_all(self.scratch()).map_err(self.cannot_write(SCRATCH))?;
        Ok(lock)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn scratch(&self) -> PathBuf {
        self.root.join(SCRATCH)
    }

    /// A scan may come from anyone, so neither its paths nor its symbolic links may lead out of it.
    pub fn file(&self, relative: &str) -> Result<PathBuf, ScanError> {
        let mut path = self.root.clone();
        for name in relative.split('/') {
            path.push(name);
            if name.is_empty() || name == ".." || path.is_symlink() {
                return Err(ScanError::Outside(relative.into()));
            }
        }
        Ok(path)
    }

    pub fn cannot_write(&self, relative: &str) -> impl Fn(io::Error) -> ScanError {
        move |cause| ScanError::Write { path: self.root.join(relative), cause }
    }

    pub fn cannot_read(&self, relative: &str) -> impl Fn(io::Error) -> ScanError {
        move |cause| ScanError::Read { path: self.root.join(relative), cause }
    }

    /// A file that [`Self::publish`] later puts in place, so that no reader sees half of it.
    pub fn draft(&self) -> Result<NamedTempFile, ScanError> {
        let readers = if fs::metadata(&self.root).is_ok_and(|root| root.permissions().mode() & 0o077 == 0) {
            0o600
        } else {
            0o666
        };
        tempfile::Builder::new()
            .permissions(Permissions::from_mode(readers))
            .tempfile_in(self.scratch())
            .map_err(self.cannot_write(SCRATCH))
    }

    pub fn publish(&self, draft: NamedTempFile, relative: &str) -> Result<(), ScanError> {
        let path = self.file(relative)?;
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        folder
            .and_then(|()| draft.persist(path).map(drop).map_err(|failed| failed.error))
            .map_err(self.cannot_write(relative))
    }

    pub fn write<T>(
        &self,
        relative: &str,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<T>,
    ) -> Result<T, ScanError> {
        let draft = self.draft()?;
        let mut out = BufWriter::with_capacity(1 << 16, draft.as_file());
        let result =
            fill(&mut out).and_then(|result| out.flush().map(|()| result)).map_err(self.cannot_write(relative))?;
        drop(out);
        self.publish(draft, relative).map(|()| result)
    }

    /// For the files that a power cut must not damage.
    pub fn write_synced(
        &self,
        relative: &str,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<(), ScanError> {
        self.write(relative, |out| fill(out).and_then(|()| out.flush()).and_then(|()| out.get_ref().sync_data()))
    }

    pub fn remove(&self, relative: &str) {
        let _ = self.file(relative).map(fs::remove_file);
    }

    pub fn write_meta(&self, meta: &Meta) -> Result<(), ScanError> {
        self.write_synced(META, |out| writeln!(out, "{}", serde_json::to_string_pretty(meta)?))
    }
}

fn scans_in(folder: &Path) -> impl Iterator<Item = (Scan, Meta)> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| Scan::open(&entry.path()).ok())
}
