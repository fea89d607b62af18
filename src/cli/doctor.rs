//! `webvac doctor`: finds or downloads a browser, starts it, and has it record a page from loopback.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use url::Url;

use super::exit::Exit;
use super::{log, output};
use crate::browser::{
    Browser, Context, INDEX, OLDEST_VERSION, Tab, TabSettings, find_browser, install_shell, is_root, prefer_shell,
    visit,
};
use crate::config::{BrowserOptions, Servers};
use crate::graph::{self, EdgeType};
use crate::recorder::RecorderOptions;

const PAGE: &str = "<!doctype html><script>localStorage.checked = 1</script>";

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Download Chrome for Testing's headless shell, and use it from now on: 156, 156.0.8078.73, beta [default: stable]
    #[arg(long, value_name = "VERSION", num_args = 0..=1, default_missing_value = "stable", conflicts_with_all = ["cdp_url", "headful"])]
    install: Option<String>,
    /// Where --install finds the JSON index of versions
    #[arg(long, value_name = "URL", env = "WEBVAC_BROWSER_INDEX", default_value = INDEX)]
    index: Url,
    #[command(flatten)]
    browser: BrowserOptions,
}

pub async fn run(DoctorArgs { install, index, mut browser }: DoctorArgs) -> anyhow::Result<Exit> {
    let Some(version) = install else { return check(&browser).await };
    log::say(&format!("getting the headless shell ({version})"));
    let shell = install_shell(&index, &version).await?;
    if browser.browser.replace(shell.clone()).is_some() {
        tracing::warn!("--browser and WEBVAC_BROWSER come before the browser that is installed here");
    }
    // One that does not work must not take the place of one that does.
    let checked = check(&browser).await?;
    prefer_shell(&shell)?;
    Ok(checked)
}

async fn check(options: &BrowserOptions) -> anyhow::Result<Exit> {
    let report = |label: &str, fact: &str| output::print(|out| writeln!(out, "{label:<10} {fact}"));
    report("webvac", env!("CARGO_PKG_VERSION"))?;
    let path = options.browser.clone().or_else(|| find_browser(options.headful)).filter(|_| options.cdp_url.is_none());
    if let Some(path) = &path {
        report("browser", &path.to_string_lossy())?;
    }
    report("supports", &format!("Chromium {OLDEST_VERSION} or later"))?;
    let browser = Browser::start(&options.config(false)).await?;
    report("version", browser.product())?;
    report(
        "sandbox",
        match () {
            _ if path.is_none() => "as the running browser has it",
            _ if is_root() => "off, as Chromium cannot have it as root; run as another user to turn it on",
            _ if options.browser_arg.iter().any(|arg| arg == "--no-sandbox") => "off, by --browser-arg",
            _ => "on",
        },
    )?;

    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("index.html"), PAGE)?;
    let url = Servers::default().url_of(&folder.path().canonicalize()?)?;
    let recording = RecorderOptions { graph: true, ..RecorderOptions::default() };
    let settings = Arc::new(TabSettings { recording, timeout: Duration::from_secs(30), ..TabSettings::default() });
    let capture = visit(&mut Tab::open(&Context::new(&browser, &settings).await?).await?, &url, false).await?;
    browser.close();
    if let Some(failure) = capture.failure {
        bail!(
            "the browser cannot load a page from loopback: {failure}\nhint: check --browser-arg and the proxy variables"
        );
    }
    let graph = capture.documents.last().map(|log| graph::build(log).graph).unwrap_or_default();
    if !graph.edges().any(|(_, edge, _)| edge.kind == EdgeType::StorageSet) || graph.count("unattributed") > 0 {
        bail!("the browser loads pages, but the recorder does not work in it\nhint: install a current Chromium");
    }
    report("recording", "works")
}
