//! Checks the options once, before anything is loaded, and turns them into what the crawl uses.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use regex::RegexSet;
use url::Url;

use super::options::ThirdPartyCookies;
use super::recordings::Purpose;
use super::{BrowserOptions, ConfigError, CrawlOptions, PrivateOptions, consent_rules, cookies, recordings};
use crate::browser::{BrowserConfig, Identity, Proxy, Route, Session, Step, TabSettings, Viewport};
use crate::filters::FilterLists;
use crate::output::export::Format;
use crate::record::{HtmlPageParser, PageRecordBuilder};
use crate::recorder::RecorderOptions;
use crate::replay::Replay;
use crate::secrets::{Secrets, tokens_in};
use crate::urls::AddressGuard;

const USUAL_FAST_FORWARD: Duration = Duration::from_secs(30);

pub struct CrawlConfig {
    pub options: CrawlOptions,
    pub browser: BrowserConfig,
    pub tabs: Arc<TabSettings>,
    /// From `--cookies`, before any login.
    pub given_session: Arc<Session>,
    pub secrets: Arc<Secrets>,
    /// The options in use that are not stored.
    pub withheld: Vec<String>,
    pub include: RegexSet,
    pub exclude: RegexSet,
    pub records: PageRecordBuilder,
}

impl BrowserOptions {
    pub fn config(&self, allow_private: bool) -> BrowserConfig {
        let Self { browser, browser_arg, cdp_url, headful } = self.clone();
        BrowserConfig { executable: browser, args: browser_arg, cdp_url, headful, allow_private, ..Default::default() }
    }
}

impl CrawlOptions {
    /// Indexes the archives of `--replay`. It makes their paths and those of `--block` absolute, for `resume` and workers.
    pub fn open_replay(&mut self) -> Result<Option<Arc<Replay>>, ConfigError> {
        let replay = (!self.replay.is_empty()).then(|| Replay::open(&self.replay)).transpose();
        let replay = replay.map_err(|error| ConfigError(error.to_string()))?;
        for path in self.replay.iter_mut().chain(&mut self.block) {
            let absolute = std::path::absolute(&path).ok().filter(|absolute| absolute.to_str().is_some());
            *path = absolute.ok_or_else(|| ConfigError(format!("the path {} is not UTF-8", path.display())))?;
        }
        Ok(replay.map(Arc::new))
    }
}

fn each<T>(option: &str, given: &[String], parse: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, ConfigError> {
    given.iter().map(|text| parse(text).map_err(|problem| ConfigError(format!("bad {option}: {problem}")))).collect()
}

impl CrawlConfig {
    /// `scratch` is where bodies wait to be archived.
    pub fn new(
        mut options: CrawlOptions,
        private: &PrivateOptions,
        browser: &BrowserOptions,
        replay: Option<Arc<Replay>>,
        scratch: PathBuf,
    ) -> Result<Self, ConfigError> {
        if options.timeout.0.is_zero() {
            return Err(ConfigError("--timeout must be above 0".into()));
        }
        if options.format.contains(&Format::Wacz) && !options.warc {
            return Err(ConfigError("--format wacz needs --warc".into()));
        }
        options.screenshot |= options.format.contains(&Format::Wacz);
        let patterns = |option, given: &[String]| {
            RegexSet::new(given).map_err(|error| ConfigError(format!("bad {option}: {error}")))
        };
        let (include, exclude) = (patterns("--include", &options.include)?, patterns("--exclude", &options.exclude)?);
        let (xpath_names, xpaths) = each("--extract-xpath", &options.extract_xpath, parse_xpath)?.into_iter().unzip();
        let parser = HtmlPageParser { extractors: each("--extract-css", &options.extract_css, str::parse)? };
        let headers = each("--header", &private.header, parse_header)?;
        let session = Arc::new(private.cookies.as_deref().map(cookies::read).transpose()?.unwrap_or_default());
        let recording =
            |path: &Option<PathBuf>, purpose| path.as_deref().map(|path| recordings::read(path, purpose)).transpose();
        let login_file = recording(&private.login, Purpose::Login)?.unwrap_or_default();
        let steps_file = recording(&private.steps, Purpose::EachPage)?.unwrap_or_default();
        let typed = [login_file.secrets, steps_file.secrets].concat();
        let has_credentials =
            !headers.is_empty() || private.cookies.is_some() || private.login.is_some() || !typed.is_empty();
        if options.open_proxy.is_some() && private.proxy.is_none() && has_credentials {
            return Err(ConfigError(
                "the scan names a proxy, which would see your credentials\nhint: give --proxy again if you trust it"
                    .into(),
            ));
        }
        let proxy = each("--proxy", private.proxy.clone().or(options.open_proxy.take()).as_slice(), parse_proxy)?.pop();
        let login = proxy.as_ref().and_then(|proxy| proxy.credentials.as_ref());
        options.open_proxy = proxy.as_ref().filter(|_| login.is_none()).map(|proxy| proxy.server.clone());
        let secrets = secrets_of(&session, &headers, &typed, login);
        let used = [
            ("--cookies", private.cookies.is_some()),
            ("--header", !headers.is_empty()),
            ("--proxy", login.is_some()),
            ("--login", private.login.is_some()),
            ("--steps", private.steps.is_some()),
            ("--consent-rules", private.consent_rules.is_some()),
            ("--pipeline", !private.pipeline.is_empty()),
        ];
        let blocks_third_party_cookies = options.third_party_cookies == ThirdPartyCookies::Block;
        let needs_switches = [
            ("--replay", replay.is_some()),
            ("--third-party-cookies block", blocks_third_party_cookies),
            ("--gpc", options.gpc),
            ("--locale", options.locale.is_some()),
            ("--timezone", options.timezone.is_some()),
        ];
        if let Some((option, _)) = needs_switches.iter().find(|(_, is_used)| *is_used && browser.cdp_url.is_some()) {
            return Err(ConfigError(format!("{option} needs a browser that webvac starts itself, so not --cdp-url")));
        }
        let route = match (&replay, &proxy) {
            (Some(_), Some(_)) => return Err(ConfigError("--replay uses no network, and so no --proxy".into())),
            (Some(replay), None) => Route::Replay { key_hash: replay.key_hash.clone() },
            (None, Some(_)) => Route::Proxy,
            (None, None) => Route::Direct,
        };
        // A replayed page reaches no address at all, and the guard would look its names up.
        let allow_private = options.allow_private || replay.is_some();
        let (waits, clicks) =
            (options.wait_for.as_deref().map(Step::wait_for), options.click.iter().map(|css| Step::click(css)));
        let viewport = *options.viewport.get_or_insert(Viewport::of(options.device));
        options.locale = each("--locale", options.locale.as_slice(), parse_locale)?.pop();
        options.timezone = each("--timezone", options.timezone.as_slice(), parse_zone)?.pop();
        let identity = Identity {
            custom_user_agent: options.user_agent.clone(),
            identifies: options.identify,
            device: options.device,
            screen: Some((viewport.width, viewport.height)),
            locale: options.locale.clone(),
            timezone: options.timezone.clone(),
            gpc: options.gpc,
        };
        let usual_span = if options.dwell.is_some() { Duration::ZERO } else { USUAL_FAST_FORWARD };
        let fast_forward = options.fast_forward.map_or(usual_span, |span| span.0);
        let tabs = TabSettings {
            recording: RecorderOptions {
                graph: !options.no_graph,
                frame_html: options.save_captures,
                platform: options.device.platform(),
                skips_time: !fast_forward.is_zero(),
                asks_about_sockets: !options.block.is_empty(),
                watch: each("--watch", &options.watch, parse_member)?,
                unwatch: each("--unwatch", &options.unwatch, parse_member)?,
            },
            xpaths,
            screenshot: options.screenshot,
            source_maps: options.sourcemaps,
            spool_folder: (options.har || options.warc).then_some(scratch),
            timeout: options.timeout.0,
            dwell: options.dwell.map(|span| span.0),
            fast_forward,
            consent: options.consent,
            consent_rules: private.consent_rules.as_deref().map(consent_rules::read).transpose()?.unwrap_or_default(),
            steps: waits
                .into_iter()
                .chain(clicks)
                .chain(steps_file.steps)
                .chain(options.scroll.then(Step::scroll))
                .chain(options.fill_forms.then(Step::fill_forms))
                .collect(),
            login: login_file.steps,
            blocks: FilterLists::read(&options.block).map_err(ConfigError)?,
            session: session.clone().into(),
            headers,
            viewport,
            proxy,
            replay,
            insecure: options.insecure,
            headful: browser.headful,
            keep_state: options.keep_state,
            guard: (!allow_private).then(|| AddressGuard::new(&browser.browser_arg)),
            ..TabSettings::default()
        };
        Ok(Self {
            browser: BrowserConfig {
                draws_on_demand: tabs.can_draw_on_demand(),
                // A page that shares a process with another site could be read by it, through the processor's caches.
                isolates_sites: has_credentials || !secrets.is_empty(),
                blocks_third_party_cookies,
                identity,
                route,
                ..browser.config(allow_private)
            },
            options,
            tabs: Arc::new(tabs),
            given_session: session,
            secrets: Arc::new(secrets),
            withheld: used.iter().filter(|(_, is_used)| *is_used).map(|(name, _)| name.to_string()).collect(),
            include,
            exclude,
            records: PageRecordBuilder { parser, xpath_names },
        })
    }

    /// A crawl that goes on must have all that it started with.
    pub fn require(&self, withheld: &[String]) -> Result<(), ConfigError> {
        let missing: Vec<_> = withheld.iter().filter(|name| !self.withheld.contains(name)).cloned().collect();
        if missing.is_empty() {
            return Ok(());
        }
        Err(ConfigError(format!(
            "this crawl used {}, which webvac never stores\nhint: give the same again on this command line",
            missing.join(" and ")
        )))
    }
}

/// `typed` has the values of recordings, each with a name.
pub fn secrets_of(
    session: &Session,
    headers: &[(String, String)],
    typed: &[(String, String)],
    proxy_login: Option<&(String, String)>,
) -> Secrets {
    let cookies: Vec<_> = session.cookies.iter().map(|cookie| (&*cookie.name, &*cookie.value)).collect();
    let items = session.storage.iter().flat_map(|stored| stored.local.iter().chain(&stored.session));
    let tokens = items.flat_map(|(key, value)| tokens_in(value).into_iter().map(|token| (key.clone(), token)));
    Secrets::new(headers, &cookies, proxy_login, &tokens.chain(typed.iter().cloned()).collect::<Vec<_>>())
}

/// As browsers write it: `pt_br` becomes `pt-BR`.
fn parse_locale(text: &str) -> Result<String, String> {
    let part = |(index, part): (usize, &str)| match part.len() {
        _ if !part.chars().all(|character| character.is_ascii_alphanumeric()) => None,
        2 | 3 if index == 0 => Some(part.to_lowercase()),
        2 | 3 => Some(part.to_uppercase()),
        4 if index == 1 => Some(part[..1].to_uppercase() + &part[1..].to_lowercase()),
        _ => None,
    };
    let parts: Option<Vec<_>> = text.trim().split(['-', '_']).enumerate().map(part).collect();
    parts.map(|parts| parts.join("-")).ok_or(format!("expected a language tag such as de-DE, not `{text}`"))
}

fn parse_zone(text: &str) -> Result<String, String> {
    let name = jiff::tz::TimeZone::get(text.trim()).ok().and_then(|zone| zone.iana_name().map(String::from));
    name.ok_or(format!("expected a time zone such as Europe/Berlin, not `{text}`"))
}

fn parse_xpath(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(name, _)| !name.trim().is_empty() && !name.contains(['[', '/']));
    pair.map(|(name, xpath)| (name.trim().into(), xpath.into())).ok_or("expected NAME=EXPR, such as title=//h1".into())
}

fn parse_member(text: &str) -> Result<String, String> {
    let is_name = |name: &str| {
        name == "*"
            || !name.is_empty() && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    };
    let is_valid = text.contains('.') && text.split('.').all(is_name);
    is_valid
        .then(|| text.replace(".prototype.", "."))
        .ok_or(format!("expected Interface.member, such as Element.getClientRects, not `{text}`"))
}

/// No message repeats the value, which is a secret.
fn parse_header(text: &str) -> Result<(String, String), String> {
    let (name, value) =
        text.split_once(':').map(|(name, value)| (name.trim(), value.trim())).ok_or("expected NAME: VALUE")?;
    let checked = HeaderName::try_from(name)
        .ok()
        .zip(HeaderValue::try_from(value).ok())
        .ok_or("it has a character that HTTP does not allow")?;
    if ["host", "content-length", "connection", "transfer-encoding", "upgrade", "te", "keep-alive", "trailer"]
        .contains(&checked.0.as_str())
    {
        return Err(format!("the browser sets {name} itself"));
    }
    Ok((name.into(), value.into()))
}

fn parse_proxy(text: &str) -> Result<Proxy, String> {
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") })
        .map_err(|error| error.to_string())?;
    let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let credentials =
        (!url.username().is_empty()).then(|| (decode(url.username()), decode(url.password().unwrap_or_default())));
    let scheme = match url.scheme() {
        "socks4" | "socks5" | "socks5h" if credentials.is_some() => {
            return Err("Chromium cannot log in to a SOCKS proxy".into());
        }
        "socks5h" => "socks5",
        scheme @ ("http" | "https" | "socks4" | "socks5") => scheme,
        _ => return Err("expected an http, https, socks4 or socks5 URL".into()),
    };
    Ok(Proxy { server: format!("{scheme}://{}", crate::urls::host_and_port(&url)), credentials })
}
