//! Finds an installed browser.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const SHELL: &str = "chrome-headless-shell";
/// A link to the folder of the download that was last installed.
pub const PREFERRED: &str = "preferred";
const HEADLESS_SHELLS: [&str; 3] = ["chromium-headless-shell", SHELL, "headless_shell"];
const FULL_BROWSERS: [&str; 15] = [
    "chrome",
    "chrome-browser",
    "google-chrome-stable",
    "google-chrome",
    "chromium",
    "chromium-browser",
    "msedge",
    "microsoft-edge",
    "microsoft-edge-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "brave-browser",
    "brave",
    "/Applications/Brave Browser.app/Contents/MacOS/Brave Browser",
];

pub fn cache_folder() -> Option<PathBuf> {
    let usual =
        || Some(std::env::home_dir()?.join(if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" }));
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(cache.or_else(usual)?.join("webvac"))
}

/// Where `doctor --install` keeps each version.
pub fn downloads_folder() -> Option<PathBuf> {
    Some(cache_folder()?.join("browsers"))
}

pub fn shell_in(folder: &Path) -> Option<PathBuf> {
    folder.join(SHELL).canonicalize().ok()
}

/// Prefers a headless shell, which loads pages faster than the full browser, and of those the one that the user chose.
pub fn find_browser(headful: bool) -> Option<PathBuf> {
    let first_of = |names: &[&str]| names.iter().find_map(|name| which::which(name).ok());
    downloads_folder()
        .and_then(|folder| shell_in(&folder.join(PREFERRED)))
        .or_else(|| first_of(&HEADLESS_SHELLS))
        .filter(|_| !headful)
        .or_else(|| std::env::var_os("CHROME").map(PathBuf::from).filter(|path| path.is_file()))
        .or_else(|| first_of(&FULL_BROWSERS))
}

pub fn is_headless_shell(executable: &Path) -> bool {
    HEADLESS_SHELLS.iter().any(|name| executable.ends_with(name))
}

/// The system libraries that a program needs and that are not there.
pub fn missing_libraries(executable: &Path) -> Vec<String> {
    let listing = Command::new("ldd").arg(executable).output().map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    listing.lines().filter_map(|line| Some(line.trim().strip_suffix(" => not found")?.into())).collect()
}
