//! Finds an installed browser.

use std::path::{Path, PathBuf};

use chromiumoxide::detection::{DetectionOptions, default_executable};

const HEADLESS_SHELLS: [&str; 3] = ["chromium-headless-shell", "chrome-headless-shell", "headless_shell"];
const BRAVES: [&str; 3] = ["brave-browser", "brave", "/Applications/Brave Browser.app/Contents/MacOS/Brave Browser"];

/// Prefers the headless shell, which loads pages about twice as fast as the full browser.
pub fn find_browser(headful: bool) -> Option<PathBuf> {
    let first_of = |names: &[&str]| names.iter().find_map(|name| which::which(name).ok());
    first_of(&HEADLESS_SHELLS)
        .filter(|_| !headful)
        .or_else(|| default_executable(DetectionOptions::default()).ok().filter(|path| path.is_file()))
        .or_else(|| first_of(&BRAVES))
}

pub fn is_headless_shell(executable: &Path) -> bool {
    HEADLESS_SHELLS.iter().any(|name| executable.ends_with(name))
}

pub fn install_hint() -> &'static str {
    if cfg!(target_os = "macos") {
        "install one with `brew install --cask google-chrome`"
    } else {
        "install one (on Debian, `sudo apt-get install chromium-headless-shell`)"
    }
}
