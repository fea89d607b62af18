//! The browser's command line.

use super::{BrowserConfig, Route};

/// How a browser runs, as far as that depends on which one was found.
#[derive(Clone, Copy)]
pub struct Mode {
    pub is_headless_shell: bool,
    pub draws_on_demand: bool,
    pub isolates_sites: bool,
}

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

pub fn switches(config: &BrowserConfig, mode: Mode, major: usize) -> Vec<String> {
    let mut switches: Vec<String> = SWITCHES.iter().map(|&switch| switch.into()).collect();
    if !config.headful {
        switches.push("--headless".into());
        // A frame in a process of its own sees the browser's screen, and not its tab's.
        let ratio = config.identity.device.pixel_ratio();
        let pixels = config.identity.screen.map(|(width, height)| [width, height].map(|side| f64::from(side) * ratio));
        switches.extend(
            pixels.map(|[width, height]| format!("--screen-info={{{width}x{height} devicePixelRatio={ratio}}}")),
        );
    }
    if config.blocks_third_party_cookies {
        switches.push("--test-third-party-cookie-phaseout".into());
    }
    if mode.isolates_sites {
        switches.push("--site-per-process".into());
    }
    switches.push(format!("--user-agent={}", config.identity.user_agent(major)));
    // The headless shell sends this as it is, where the full browser adds the weight itself.
    let languages = config.identity.languages();
    let weight = if mode.is_headless_shell && languages.contains(',') { ";q=0.9" } else { "" };
    switches.push(format!("--accept-lang={languages}{weight}"));
    switches.push(format!("--lang={}", config.identity.locale()));
    if mode.draws_on_demand {
        switches.push("--run-all-compositor-stages-before-draw".into());
        // With an animation running on the compositor's thread, a frame can wait for ever.
        switches.push("--disable-threaded-animation".into());
    }
    if is_root() {
        switches.push("--no-sandbox".into());
    }
    let mut disabled = DISABLED_FEATURES.to_vec();
    let (mut enabled, mut js_flags) = (vec![NO_SPECULATION], vec![LATE_OPTIMISATION]);
    enabled.extend(cfg!(target_os = "linux").then_some(NETWORK_IN_PROCESS));
    enabled.extend(config.identity.gpc.then_some("GlobalPrivacyControlForce"));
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
    rustix::process::geteuid().is_root()
}
