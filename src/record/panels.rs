//! Recognises vendors' admin panels that ship with a published login. It only reads the page.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use scraper::{Html, Selector};
use serde::Deserialize;

use super::DefaultLogin;

/// A login page is small. A page with more nodes than this is content, and is spared the selectors.
const MAX_PANEL_NODES: usize = 2000;

#[derive(Deserialize)]
struct Panel {
    #[serde(flatten)]
    login: DefaultLogin,
    /// Alternatives, each a list of conditions that must all hold.
    markers: Vec<Vec<Marker>>,
}

/// Compiled at first use, as most pages fail each panel's first condition.
#[derive(Deserialize)]
struct Marker {
    title: Option<String>,
    css: Option<String>,
    #[serde(skip)]
    pattern: OnceLock<Regex>,
    #[serde(skip)]
    selector: OnceLock<Selector>,
}

static PANELS: LazyLock<Vec<Panel>> =
    LazyLock::new(|| serde_json::from_str(include_str!("panels.json")).expect("a test reads it"));

impl Marker {
    fn holds_for_elements(&self, document: &Html) -> bool {
        let selector = |css| self.selector.get_or_init(|| Selector::parse(css).expect("a test compiles it"));
        self.css.as_deref().is_none_or(|css| document.select(selector(css)).next().is_some())
    }

    fn holds_for_title(&self, title: &str) -> bool {
        let pattern = |source| self.pattern.get_or_init(|| Regex::new(source).expect("a test compiles it"));
        self.title.as_deref().is_none_or(|source| pattern(source).is_match(title))
    }
}

pub fn default_logins(document: &Html, title: &str) -> Vec<DefaultLogin> {
    if document.tree.nodes().len() > MAX_PANEL_NODES {
        return Vec::new();
    }
    // The title is the cheaper test, unless its pattern has yet to be compiled and the page is tiny.
    let is_tiny = document.tree.nodes().len() < MAX_PANEL_NODES / 4;
    let holds = |markers: &Vec<Marker>| {
        markers.iter().all(|marker| is_tiny && marker.pattern.get().is_none() || marker.holds_for_title(title))
            && markers.iter().all(|marker| marker.holds_for_elements(document))
            && markers.iter().all(|marker| marker.holds_for_title(title))
    };
    PANELS.iter().filter(|panel| panel.markers.iter().any(holds)).map(|panel| panel.login.clone()).collect()
}

#[test]
fn every_marker_compiles_and_rests_on_an_element() {
    assert!(PANELS.len() >= 50);
    for markers in PANELS.iter().flat_map(|panel| &panel.markers) {
        assert!(markers.iter().any(|marker| marker.css.is_some()));
        for marker in markers {
            assert!(!(marker.holds_for_elements(&Html::parse_document("")) & marker.holds_for_title("An article")));
        }
    }
}
