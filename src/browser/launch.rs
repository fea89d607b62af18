//! Starts a browser with a temporary profile, and sees that both go when webvac does.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use super::find::is_headless_shell;
use super::identity::LANGUAGES;
use super::{BrowserConfig, Route, StartError, find_browser};
use crate::terminal::printable;

const SWITCHES: &[&str] = &[
    "--remote-debugging-pipe",
    // No traffic but the pages' own.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-crash-reporter",
    "--disable-field-trial-config",
    "--metrics-recording-only",
    "--no-default-browser-check",
    "--no-first-run",
    "--no-startup-window",
    // Nothing that waits for a person.
    "--block-new-web-contents",
    "--deny-permission-prompts",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    // Every tab runs as the one in front would.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-hang-monitor",
    // Containers give /dev/shm 64 MB, which large pages outgrow.
    "--disable-dev-shm-usage",
    // WebGL on machines with no GPU, as pages expect to find it.
    "--enable-unsafe-swiftshader",
];

const DISABLED_FEATURES: &[&str] = &[
    // Each of these makes a reused tab start over on every navigation.
    "BackForwardCache",
    "RenderDocument",
    "ProactivelySwapBrowsingInstance",
    "PaintHolding",
    // Each of these calls home or changes what is requested.
    "AutofillServerCommunication",
    "DnsOverHttps",
    "HttpsUpgrades",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "Translate",
];

/// Speculation rules load pages outside every tab, where we could neither record nor guard them.
const NO_SPECULATION: &str = "PreloadingConfig:preloading_config/\
    %5B%7B%22preloading_type%22%3A%22Prefetch%22%2C%22preloading_predictor%22%3A%22SpeculationRules%22%2C%22holdback%22%3Atrue%7D%2C\
    %7B%22preloading_type%22%3A%22Prerender%22%2C%22preloading_predictor%22%3A%22SpeculationRules%22%2C%22holdback%22%3Atrue%7D%5D";

/// Spares every request two hops between processes. On Linux the network process has no sandbox to lose.
const NETWORK_IN_PROCESS: &str = "NetworkServiceInProcess2";

/// A page is gone before most optimised code could pay for itself, so only what is very hot gets compiled.
const LATE_OPTIMISATION: &str = "--invocation-count-for-maglev=50000 --invocation-count-for-turbofan=300000";

/// WebRTC's packets would go around a proxy. The headless shell reads the first switch, and the full browser the second.
const NO_DIRECT_UDP: [&str; 2] = [
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
];

/// Pages reach only their context's proxy, and what the browser does for itself reaches nothing.
const OFFLINE: [&str; 2] = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];

/// Waits for our end of its input to close, which even `kill -9` brings about, and then tidies up.
const JANITOR: &str = r#"read -r _; kill -9 -"$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

pub struct Process {
    executable: PathBuf,
    pub is_headless_shell: bool,
    pub draws_on_demand: bool,
    pub isolates_sites: bool,
    running: Mutex<Option<Running>>,
}

struct Running {
    browser: Child,
    janitor: Child,
    profile: TempDir,
}

impl Process {
    /// `major` is the version for the user agent to name.
    pub fn launch(config: &BrowserConfig, major: usize) -> Result<(Self, UnixStream), StartError> {
        let executable =
            config.executable.clone().or_else(|| find_browser(config.headful)).ok_or(StartError::NotFound)?;
        let profile = tempfile::Builder::new().prefix("webvac-").tempdir().map_err(StartError::NoProfile)?;
        write_preferences(profile.path()).map_err(StartError::NoProfile)?;
        let is_headless_shell = is_headless_shell(&executable);
        let process = Self {
            executable,
            is_headless_shell,
            draws_on_demand: config.draws_on_demand && cfg!(target_os = "linux") && is_headless_shell,
            isolates_sites: config.isolates_sites || !is_headless_shell,
            running: Mutex::default(),
        };
        let spawned = spawn(&process.executable, &switches(config, &process, major), profile.path());
        let (browser, janitor, pipe) =
            spawned.map_err(|source| StartError::CannotRun { path: process.executable.clone(), source })?;
        tracing::debug!(pid = browser.id(), "started {}", process.executable.display());
        *process.running.lock().expect("no holder panics") = Some(Running { browser, janitor, profile });
        Ok((process, pipe))
    }

    pub fn explain_failure(&mut self) -> StartError {
        let running = self.running.get_mut().expect("no holder panics");
        let log = running.as_ref().and_then(|running| fs::read(running.profile.path().join("stderr")).ok());
        let log = String::from_utf8_lossy(log.as_deref().unwrap_or_default());
        if ["No usable sandbox", "SUID sandbox", "Failed to move to new namespace"]
            .iter()
            .any(|sign| log.contains(sign))
        {
            return StartError::NoSandbox;
        }
        let output = log.lines().take(8).map(|line| format!("\n  {}", printable(line))).collect();
        StartError::Exited { path: self.executable.clone(), output }
    }

    pub fn end(&self) {
        let Some(mut running) = self.running.lock().expect("no holder panics").take() else { return };
        // The janitor goes first: until the browser is reaped, no other process can take its group id.
        drop(running.janitor.stdin.take());
        let _ = running.janitor.wait();
        let _ = running.browser.kill();
        let _ = running.browser.wait();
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

fn spawn(executable: &Path, switches: &[String], profile: &Path) -> io::Result<(Child, Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let mut command = Command::new(executable);
    command
        .args(switches)
        .arg(format!("--user-data-dir={}", profile.display()))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(profile.join("stderr"))?)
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

fn switches(config: &BrowserConfig, process: &Process, major: usize) -> Vec<String> {
    let mut switches: Vec<String> = SWITCHES.iter().map(|&switch| switch.into()).collect();
    if !config.headful {
        switches.push("--headless".into());
    }
    if config.blocks_third_party_cookies {
        switches.push("--test-third-party-cookie-phaseout".into());
    }
    if process.isolates_sites {
        switches.push("--site-per-process".into());
    }
    switches.push(format!("--user-agent={}", config.identity.user_agent(major)));
    // The headless shell sends this as it is, where the full browser adds the weight itself.
    switches.push(format!("--accept-lang={LANGUAGES}{}", if process.is_headless_shell { ";q=0.9" } else { "" }));
    if process.draws_on_demand {
        switches.push("--run-all-compositor-stages-before-draw".into());
    }
    if is_root() {
        switches.push("--no-sandbox".into());
    }
    let mut disabled = DISABLED_FEATURES.to_vec();
    let (mut enabled, mut js_flags) = (vec![NO_SPECULATION], vec![LATE_OPTIMISATION]);
    enabled.extend(cfg!(target_os = "linux").then_some(NETWORK_IN_PROCESS));
    if config.allow_private {
        disabled.push("LocalNetworkAccessChecks");
    } else {
        enabled.push("LocalNetworkAccessChecksWebRTC");
    }
    // This one sets `navigator.webdriver`, from which some consent banners hide.
    let mut disabled_in_blink = Vec::from_iter((!config.identity.identifies).then_some("AutomationControlled"));
    // The browser heeds only the last of each of these switches, so the user's join ours.
    for arg in &config.args {
        match arg.split_once('=') {
            Some(("--disable-features", features)) => disabled.push(features),
            Some(("--enable-features", features)) => enabled.push(features),
            Some(("--disable-blink-features", features)) => disabled_in_blink.push(features),
            Some(("--js-flags", flags)) => js_flags.push(flags),
            _ => switches.push(arg.clone()),
        }
    }
    switches.push(format!("--disable-features={}", disabled.join(",")));
    switches.push(format!("--disable-blink-features={}", disabled_in_blink.join(",")));
    switches.push(format!("--js-flags={}", js_flags.join(" ")));
    switches.push(format!("--enable-features={}", enabled.join(",")));
    // These come last, so that no switch of the user's opens another way out.
    if config.route != Route::Direct {
        switches.extend(NO_DIRECT_UDP.map(String::from));
    }
    if let Route::Replay { key_hash } = &config.route {
        switches.extend(OFFLINE.map(String::from));
        switches.push(format!("--ignore-certificate-errors-spki-list={key_hash}"));
    }
    switches
}

/// Chromium refuses to run as root with its sandbox on.
pub fn is_root() -> bool {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() == 0 }
}
