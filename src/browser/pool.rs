//! Keeps a crawl's browsers running, and replaces one that dies, hangs or has grown old.

use std::sync::Arc;

use indexmap::IndexMap;
use tokio::sync::Mutex;

use super::process::{Browser, BrowserConfig, Identity, StartError};
use super::tab::{Context, Step, Tab, TabError, TabSettings};
use super::visit::throws;

const START_TRIES: u32 = 3;
/// With `--keep-state`, the site that was used longest ago loses its state past this many.
const MAX_KEPT_SITES: usize = 200;
/// A browser keeps some memory for every page and context that it has had.
const PAGES_PER_BROWSER: usize = 500;
/// Where each has one tab that draws on demand. Tabs past that many come only when there is time to spare.
const BROWSERS_PER_CORE: usize = 2;

#[derive(Default)]
struct Slot {
    browser: Option<Arc<Browser>>,
    pages: usize,
}

pub struct Browsers {
    config: BrowserConfig,
    settings: Arc<TabSettings>,
    /// Each is filled when first needed.
    slots: Vec<Mutex<Slot>>,
    /// Isolates sites and draws by itself, for the few pages that need that.
    plain: Mutex<Slot>,
    kept: Mutex<IndexMap<String, Arc<Context>>>,
    pub product: String,
}

impl Browsers {
    pub async fn start(config: &BrowserConfig, settings: &Arc<TabSettings>, cores: usize) -> Result<Self, StartError> {
        let browser = Browser::start(config).await?;
        let product = browser.product().to_owned();
        let count = if browser.draws_on_demand() { BROWSERS_PER_CORE * cores } else { 1 };
        let mut slots = vec![Mutex::new(Slot { browser: Some(browser), pages: 0 })];
        slots.resize_with(count, Mutex::default);
        Ok(Self {
            config: config.clone(),
            settings: settings.clone(),
            slots,
            plain: Mutex::default(),
            kept: Mutex::default(),
            product,
        })
    }

    /// Has the browser try the options that only it can judge, and says what is wrong with them.
    pub async fn find_bad_option(&self) -> Option<String> {
        let quoted = |text: &str| serde_json::Value::from(text);
        let xpaths = self
            .settings
            .xpaths
            .iter()
            .map(|xpath| ("--extract-xpath", &**xpath, format!("document.evaluate({}, document)", quoted(xpath))));
        let selectors = self.settings.steps.iter().filter_map(Step::given_css);
        let Identity { locale, timezone, .. } = &self.config.identity;
        let locale = locale.iter().map(|tag| {
            ("--locale", &**tag, format!("Intl.DateTimeFormat.supportedLocalesOf({})[0].length", quoted(tag)))
        });
        let zone = timezone.iter().map(|zone| {
            ("--timezone", &**zone, format!("Intl.DateTimeFormat('en', {{ timeZone: {} }})", quoted(zone)))
        });
        let checks: Vec<_> = xpaths
            .chain(selectors.map(|(option, css)| (option, css, format!("document.querySelector({})", quoted(css)))))
            .chain(locale)
            .chain(zone)
            .collect();
        if checks.is_empty() && self.config.identity.custom_user_agent.is_none() {
            return None;
        }
        let mut tab = match self.open_tab(&self.for_next_page(0).await.ok()?, "").await {
            Err(refusal @ TabError::Refused(_)) => return Some(refusal.to_string()),
            opened => opened.ok()?,
        };
        for (option, given, expression) in checks {
            if throws(&mut tab, &expression).await.ok()? {
                return Some(format!("bad {option}: the browser does not take `{given}`"));
            }
        }
        None
    }

    /// An old browser ends when its last tab does.
    pub async fn for_next_page(&self, worker: usize) -> Result<Arc<Browser>, StartError> {
        self.fill(&self.slots[worker % self.slots.len()], &self.config).await
    }

    /// A tab in a browser that saves no time by sharing processes or drawing on demand.
    pub async fn plain_tab(&self) -> Result<Result<Tab, TabError>, StartError> {
        let config = BrowserConfig { isolates_sites: true, draws_on_demand: false, ..self.config.clone() };
        let browser = self.fill(&self.plain, &config).await?;
        Ok(async { Tab::open(&Context::new(&browser, &self.settings).await?).await }.await)
    }

    async fn fill(&self, slot: &Mutex<Slot>, config: &BrowserConfig) -> Result<Arc<Browser>, StartError> {
        let mut slot = slot.lock().await;
        let can_retire = !self.settings.keep_state && self.config.cdp_url.is_none();
        if let Some(lost) = slot.browser.take_if(|browser| browser.is_lost()) {
            lost.close();
            tracing::warn!("the browser died or hung, and was replaced");
        } else if can_retire && slot.pages >= PAGES_PER_BROWSER {
            slot.browser = None;
        }
        let browser = match &slot.browser {
            Some(browser) => browser.clone(),
            None => {
                slot.pages = 0;
                slot.browser.insert(Self::start_another(config).await?).clone()
            }
        };
        slot.pages += 1;
        Ok(browser)
    }

    async fn start_another(config: &BrowserConfig) -> Result<Arc<Browser>, StartError> {
        for _ in 1..START_TRIES {
            if let Ok(browser) = Browser::start(config).await {
                return Ok(browser);
            }
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
        Browser::start(config).await
    }

    pub async fn open_tab(&self, browser: &Arc<Browser>, site: &str) -> Result<Tab, TabError> {
        if !self.settings.keep_state {
            return Tab::open(&Context::new(browser, &self.settings).await?).await;
        }
        // Held until the tab is open, as a context's first tab sets the user's cookies.
        let mut kept = self.kept.lock().await;
        let context = match kept.shift_remove(site).filter(|context| !context.browser.is_lost()) {
            Some(context) => context,
            None => Context::new(browser, &self.settings).await?,
        };
        kept.insert(site.into(), context.clone());
        if kept.len() > MAX_KEPT_SITES {
            kept.shift_remove_index(0);
        }
        Tab::open(&context).await
    }

    pub async fn close(&self) {
        for slot in self.slots.iter().chain([&self.plain]) {
            slot.lock().await.browser.iter().for_each(|browser| browser.close());
        }
    }
}
