//! Downloads Chrome for Testing's headless shell into the user's cache. Only `doctor --install` does that.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use super::find::{PREFERRED, SHELL, downloads_folder, shell_in};

pub const INDEX: &str = "https://googlechromelabs.github.io/chrome-for-testing/";
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// The download has about 120 MB.
const MAX_BYTES: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("cannot download {0}: {1}")]
    Download(Url, String),
    #[error(
        "Chrome for Testing has no headless shell {0} for {1}\nhint: name a version such as 156 or 156.0.8078.73, or stable, beta, dev or canary"
    )]
    NoSuchVersion(String, &'static str),
    #[error("cannot unpack {0}: {1}")]
    Broken(Url, String),
    #[error("cannot write to {}: {}\nhint: set XDG_CACHE_HOME to a writable folder", .0.display(), .1)]
    Write(PathBuf, io::Error),
    #[error("there is no home folder to keep a browser in\nhint: set XDG_CACHE_HOME")]
    NoCache,
}

/// Either of the index's files.
#[derive(Deserialize)]
struct Index {
    #[serde(default)]
    channels: HashMap<String, Release>,
    #[serde(default)]
    versions: Vec<Release>,
}

#[derive(Deserialize)]
struct Release {
    version: String,
    downloads: HashMap<String, Vec<Download>>,
}

#[derive(Deserialize)]
struct Download {
    platform: String,
    url: String,
}

fn platform() -> &'static str {
    match (cfg!(target_os = "macos"), cfg!(target_arch = "aarch64")) {
        (true, true) => "mac-arm64",
        (true, false) => "mac-x64",
        (false, true) => "linux-arm64",
        (false, false) => "linux64",
    }
}

/// Only such a version may name a folder.
fn numbers_of(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}

async fn download(url: &Url, out: &mut impl Write) -> Result<(), InstallError> {
    let fetch = async {
        let client = reqwest::Client::builder().connect_timeout(SILENCE_LIMIT).read_timeout(SILENCE_LIMIT).build()?;
        let (mut response, mut size) = (client.get(url.clone()).send().await?.error_for_status()?, 0);
        while let Some(chunk) = response.chunk().await? {
            size += chunk.len() as u64;
            anyhow::ensure!(size <= MAX_BYTES, "it is over {} GB", MAX_BYTES >> 30);
            out.write_all(&chunk)?;
        }
        Ok(())
    };
    fetch.await.map_err(|error: anyhow::Error| InstallError::Download(url.clone(), error.root_cause().to_string()))
}

/// The newest release that a channel's name or the start of a version fits, and where its shell is.
async fn look_up(index: &Url, wanted: &str) -> Result<(String, Url), InstallError> {
    let (start, mut json) = (numbers_of(wanted), Vec::new());
    let file = if start.is_some() { "known-good-versions" } else { "last-known-good-versions" };
    let mut url = index.clone();
    url.set_path(&format!("{}/{file}-with-downloads.json", index.path().trim_end_matches('/')));
    download(&url, &mut json).await?;
    let Index { channels, versions } = serde_json::from_slice(&json)
        .map_err(|error| InstallError::Download(url.clone(), format!("it is no index of versions: {error}")))?;
    let in_channel = channels.into_iter().filter(|(name, _)| name.eq_ignore_ascii_case(wanted));
    let offers = in_channel.map(|(_, release)| release).chain(versions).filter_map(|release| {
        let numbers =
            numbers_of(&release.version).filter(|all| all.starts_with(start.as_deref().unwrap_or_default()))?;
        let shell = release.downloads.get(SHELL)?.iter().find(|download| download.platform == platform())?;
        Some((numbers, (release.version, url.join(&shell.url).ok()?)))
    });
    offers.max().map(|(_, offer)| offer).ok_or_else(|| InstallError::NoSuchVersion(wanted.into(), platform()))
}

/// The folder appears whole or not at all.
fn unpack(archive: File, url: &Url, folder: &Path) -> Result<(), InstallError> {
    let cannot_write = |error| InstallError::Write(folder.into(), error);
    let draft = tempfile::tempdir_in(folder.parent().unwrap_or(folder)).map_err(cannot_write)?;
    let unpacked = zip::ZipArchive::new(archive).and_then(|mut zip| zip.extract_unwrapped_root_dir(&draft, |_| true));
    unpacked.map_err(|error| InstallError::Broken(url.clone(), error.to_string()))?;
    shell_in(draft.path()).ok_or_else(|| InstallError::Broken(url.clone(), format!("it has no {SHELL}")))?;
    let _ = fs::remove_dir_all(folder);
    fs::rename(&draft, folder).map_err(cannot_write)
}

/// Gives the shell's path. A version that is there already needs no network.
pub async fn install_shell(index: &Url, wanted: &str) -> Result<PathBuf, InstallError> {
    let downloads = downloads_folder().ok_or(InstallError::NoCache)?;
    if let Some(shell) = numbers_of(wanted).and_then(|_| shell_in(&downloads.join(wanted))) {
        return Ok(shell);
    }
    let (version, url) = look_up(index, wanted).await?;
    let folder = downloads.join(version);
    if shell_in(&folder).is_none() {
        let archive = fs::create_dir_all(&downloads).and_then(|()| tempfile::tempfile_in(&downloads));
        let mut archive = archive.map_err(|error| InstallError::Write(downloads, error))?;
        download(&url, &mut archive).await?;
        unpack(archive, &url, &folder)?;
    }
    Ok(folder.join(SHELL))
}

/// Makes a shell that [`install_shell`] gave the browser that webvac runs.
pub fn prefer_shell(shell: &Path) -> io::Result<()> {
    let folder = shell.parent().unwrap_or(shell);
    let link = folder.with_file_name(PREFERRED);
    let _ = fs::remove_file(&link);
    std::os::unix::fs::symlink(folder.file_name().unwrap_or_default(), link)
}
