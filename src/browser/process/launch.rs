//! Starts a browser with a temporary profile, and sees that both go when webvac does.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::find::{is_headless_shell, missing_libraries};
use super::switches::{Mode, switches};
use super::{BrowserConfig, StartError, find_browser};
use crate::text::printable;

/// Waits for our end of its input to close, which even `kill -9` brings about, and then tidies up.
const JANITOR: &str = r#"read -r _; kill -9 -"$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

const KEPT_ERROR_BYTES: u64 = 16 << 10;

pub struct Process {
    executable: PathBuf,
    pub mode: Mode,
    running: Mutex<Option<Running>>,
}

struct Running {
    browser: Child,
    janitor: Child,
    profile: TempDir,
    /// Gives the start of the browser's error output, once that has ended.
    errors: JoinHandle<Vec<u8>>,
}

impl Process {
    /// `major` is the version for the user agent to name.
    pub fn launch(config: &BrowserConfig, major: usize) -> Result<(Self, UnixStream), StartError> {
        let executable =
            config.executable.clone().or_else(|| find_browser(config.headful)).ok_or(StartError::NotFound)?;
        let profile = tempfile::Builder::new()
            .prefix("webvac-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(StartError::NoProfile)?;
        write_preferences(profile.path()).map_err(StartError::NoProfile)?;
        let is_headless_shell = is_headless_shell(&executable);
        let mode = Mode {
            is_headless_shell,
            draws_on_demand: config.draws_on_demand && cfg!(target_os = "linux") && is_headless_shell,
            isolates_sites: config.isolates_sites || !is_headless_shell,
        };
        let process = Self { executable, mode, running: Mutex::default() };
        let spawned =
            spawn(&process.executable, &switches(config, mode, major), config.identity.environment(), profile.path());
        let (mut browser, janitor, pipe) =
            spawned.map_err(|source| StartError::CannotRun { path: process.executable.clone(), source })?;
        tracing::debug!(pid = browser.id(), "started {}", process.executable.display());
        // The browser logs what pages say, which can be endless and hold credentials. So none of it goes to disk.
        let mut stderr = browser.stderr.take().expect("it is piped");
        let errors = std::thread::spawn(move || {
            let mut start = Vec::new();
            let _ = stderr.by_ref().take(KEPT_ERROR_BYTES).read_to_end(&mut start);
            let _ = io::copy(&mut stderr, &mut io::sink());
            start
        });
        *process.running.lock() = Some(Running { browser, janitor, profile, errors });
        Ok((process, pipe))
    }

    pub fn explain_failure(&mut self) -> StartError {
        let log = self.stop().and_then(|errors| errors.join().ok());
        let log = String::from_utf8_lossy(log.as_deref().unwrap_or_default());
        if ["No usable sandbox", "SUID sandbox", "Failed to move to new namespace"]
            .iter()
            .any(|sign| log.contains(sign))
        {
            return StartError::NoSandbox;
        }
        // The loader names only the first.
        if log.contains("error while loading shared libraries")
            && let missing @ [_, ..] = &missing_libraries(&self.executable)[..]
        {
            return StartError::MissingLibraries(missing.into());
        }
        let output = log.lines().take(8).map(|line| format!("\n  {}", printable(line))).collect();
        StartError::Exited { path: self.executable.clone(), output }
    }

    pub fn end(&self) {
        self.stop();
    }

    fn stop(&self) -> Option<JoinHandle<Vec<u8>>> {
        let mut running = self.running.lock().take()?;
        // The janitor goes first: until the browser is reaped, no other process can take its group id.
        drop(running.janitor.stdin.take());
        let _ = running.janitor.wait();
        let _ = running.browser.kill();
        let _ = running.browser.wait();
        drop(running.profile);
        Some(running.errors)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// The full browser treats our contexts as incognito windows, where it would block third-party cookies.
fn write_preferences(profile: &Path) -> io::Result<()> {
    fs::create_dir(profile.join("Default"))?;
    fs::write(profile.join("Default/Preferences"), r#"{"profile":{"cookie_controls_mode":0}}"#)
}

fn spawn(
    executable: &Path,
    switches: &[String],
    environment: Vec<(&str, String)>,
    profile: &Path,
) -> io::Result<(Child, Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let mut command = Command::new(executable);
    command
        .args(switches)
        .envs(environment)
        .arg(format!("--user-data-dir={}", profile.display()))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        // Its own group keeps Ctrl-C from it, and lets us end all its processes at once.
        .process_group(0);
    // The browser keeps a socket in its temporary folder, and socket paths must be short.
    if profile.as_os_str().len() < 50 {
        command.env("TMPDIR", profile);
    }
    let pipe = theirs.as_raw_fd();
    // SAFETY: `fcntl` and `dup2` are async-signal-safe, and touch only the child's descriptors.
    unsafe {
        command.pre_exec(move || {
            // The browser reads descriptor 3 and writes 4. `pipe` may be either, so go through a copy.
            let copy = libc::fcntl(pipe, libc::F_DUPFD_CLOEXEC, 5);
            if copy < 0 || libc::dup2(copy, 3) < 0 || libc::dup2(copy, 4) < 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(())
        });
    }
    let browser = command.spawn()?;
    let janitor = Command::new("/bin/sh")
        .args(["-c", JANITOR, "webvac-janitor", &browser.id().to_string()])
        .arg(profile)
        .env("PATH", "/usr/bin:/bin")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    Ok((browser, janitor, ours))
}
