//! Who the browser says it is: Chrome of the running browser's version, whichever browser that is.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::find::cache_folder;
use crate::browser::cdp::commands::{self, Command};

const USUAL_LOCALE: &str = "en-US";

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    #[default]
    Desktop,
    Phone,
    Tablet,
}

impl Device {
    /// The width and the height, in CSS pixels.
    pub fn screen(self) -> (u16, u16) {
        match self {
            Self::Desktop => (1366, 768),
            Self::Phone => (360, 780),
            Self::Tablet => (800, 1280),
        }
    }

    /// For `navigator.platform`, where that is not the machine's own.
    pub fn platform(self) -> Option<&'static str> {
        (self != Self::Desktop).then_some("Linux armv81")
    }

    pub fn pixel_ratio(self) -> f64 {
        match self {
            Self::Desktop => 1.0,
            Self::Phone => 3.0,
            Self::Tablet => 2.0,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub custom_user_agent: Option<String>,
    /// Say that this is webvac, and that the browser is automated.
    pub identifies: bool,
    pub device: Device,
    /// In CSS pixels. It is the viewport's size too.
    pub screen: Option<(u16, u16)>,
    pub locale: Option<String>,
    pub timezone: Option<String>,
    /// Global Privacy Control.
    pub gpc: bool,
}

/// Such as 156 for `HeadlessChrome/156.0.8078.73`.
pub fn major_version(product: &str) -> Option<usize> {
    product.rsplit('/').next()?.split('.').next()?.parse().ok()
}

/// Chrome derives its filler brand, and the order of its brands, from its major version.
fn brands(major: usize, version: &str, filler_suffix: &str) -> Value {
    const MARKS: [char; 11] = [' ', '(', ':', '-', '.', '/', ')', ';', '=', '?', '_'];
    const PLACES: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let filler = format!("Not{}A{}Brand", MARKS[major % 11], MARKS[(major + 1) % 11]);
    let filler_version = format!("{}{filler_suffix}", [8, 99, 24][major % 3]);
    let brands = [(&*filler, &*filler_version), ("Chromium", version), ("Google Chrome", version)];
    let mut placed: Vec<_> = PLACES[major % 6].into_iter().zip(brands).collect();
    placed.sort();
    placed.into_iter().map(|(_, (brand, version))| json!({ "brand": brand, "version": version })).collect()
}

impl Identity {
    pub fn locale(&self) -> &str {
        self.locale.as_deref().unwrap_or(USUAL_LOCALE)
    }

    /// The locale, and then its language alone.
    pub fn languages(&self) -> String {
        self.locale()
            .split_once('-')
            .map_or(self.locale().into(), |(language, _)| format!("{},{language}", self.locale()))
    }

    /// The browser's processes take their time zone from these, and would otherwise have the machine's locale.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let posix = self.locale().replace('-', "_");
        let zone = self.timezone.iter().map(|zone| ("TZ", zone.clone()));
        zone.chain([("LANGUAGE", posix.clone()), ("LC_ALL", format!("{posix}.UTF-8"))]).collect()
    }

    pub fn user_agent(&self, major: usize) -> String {
        let system = match self.device {
            Device::Desktop if cfg!(target_os = "macos") => "Macintosh; Intel Mac OS X 10_15_7",
            Device::Desktop => "X11; Linux x86_64",
            _ => "Linux; Android 10; K",
        };
        let mobile = if self.device == Device::Phone { "Mobile " } else { "" };
        let usual = || {
            format!(
                "Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{major}.0.0.0 {mobile}Safari/537.36"
            )
        };
        let own_name = if self.identifies { concat!(" webvac/", env!("CARGO_PKG_VERSION")) } else { "" };
        self.custom_user_agent.clone().unwrap_or_else(usual) + own_name
    }

    /// A custom user agent comes with no client hints, which would contradict it.
    pub fn command(&self, product: &str) -> Command {
        const ANDROID: (&str, &str, &str, &str) = ("Android", "15.0.0", "", "");
        let major = major_version(product).unwrap_or_default();
        let system = if cfg!(target_os = "macos") { "macOS" } else { "Linux" };
        let processor = if cfg!(target_arch = "aarch64") { "arm" } else { "x86" };
        let ((platform, version, architecture, bitness), model, form) = match self.device {
            Device::Desktop => ((system, "", processor, "64"), "", "Desktop"),
            Device::Phone => (ANDROID, "SM-S921B", "Mobile"),
            Device::Tablet => (ANDROID, "Pixel Tablet", "Tablet"),
        };
        let hints = json!({
            "brands": brands(major, &major.to_string(), ""),
            "fullVersionList": brands(major, product.rsplit('/').next().unwrap_or_default(), ".0.0.0"),
            "platform": platform, "platformVersion": version, "architecture": architecture, "bitness": bitness,
            "model": model, "mobile": self.device == Device::Phone, "wow64": false, "formFactors": [form],
        });
        commands::set_user_agent(
            &self.user_agent(major),
            &self.languages(),
            self.custom_user_agent.is_none().then_some(hints),
        )
    }
}

/// The major version that the last browser had. Shared and service workers take their user agent only from a switch,
/// which has to be given before the browser can be asked. With a wrong guess, the browser is started twice.
pub struct VersionGuess(Option<PathBuf>);

impl VersionGuess {
    pub fn open() -> Self {
        Self(cache_folder().map(|cache| cache.join("browser-version")))
    }

    pub fn get(&self) -> Option<usize> {
        std::fs::read_to_string(self.0.as_ref()?).ok()?.parse().ok()
    }

    pub fn set(&self, major: usize) -> Option<()> {
        let path = self.0.as_ref()?;
        std::fs::create_dir_all(path.parent()?).and_then(|()| std::fs::write(path, major.to_string())).ok()
    }
}

#[test]
fn brands_are_those_that_chrome_sends() {
    let header = |major: usize| {
        let brands = brands(major, &major.to_string(), "");
        let brands = brands
            .as_array()
            .unwrap()
            .iter()
            .map(|one| format!("{};{}", one["brand"], one["version"]).replace('"', ""));
        brands.collect::<Vec<_>>().join(", ")
    };
    assert_eq!(header(120), "Not_A Brand;8, Chromium;120, Google Chrome;120");
    assert_eq!(header(123), "Google Chrome;123, Not:A-Brand;8, Chromium;123");
    assert_eq!(header(131), "Google Chrome;131, Chromium;131, Not_A Brand;24");
}
