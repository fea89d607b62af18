//! What is done in a page once it has loaded. The variants that carry data are the steps that DevTools' Recorder exports.

use serde::{Deserialize, Serialize};

/// One way to name an element. With several parts, each is looked for in what the one before it found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Selector {
    One(String),
    Path(Vec<String>),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Action {
    Click {
        selectors: Vec<Selector>,
    },
    DoubleClick {
        selectors: Vec<Selector>,
    },
    Hover {
        selectors: Vec<Selector>,
    },
    Change {
        selectors: Vec<Selector>,
        value: String,
        /// Otherwise a frame of another party that has a like field could be given the value.
        #[serde(default)]
        in_frame: bool,
    },
    /// `modifiers` has a bit for each of Alt, Control, Meta and Shift that is held.
    KeyDown {
        key: String,
        #[serde(default)]
        modifiers: i64,
    },
    KeyUp {
        key: String,
        #[serde(default)]
        modifiers: i64,
    },
    Scroll {
        #[serde(default)]
        selectors: Vec<Selector>,
        #[serde(default)]
        x: f64,
        #[serde(default)]
        y: f64,
    },
    Navigate {
        url: url::Url,
    },
    WaitForElement {
        selectors: Vec<Selector>,
        operator: Option<String>,
        count: Option<usize>,
        visible: Option<bool>,
    },
    WaitForExpression {
        expression: String,
    },
    #[serde(skip)]
    ScrollToEnd,
    #[serde(skip)]
    FillForms,
}

/// How long a step waits for its element, and what becomes of the page without it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// Until the page's timeout, and then the page fails.
    Required,
    /// While the page has anything left to do, and then the next step runs.
    Optional,
    /// For this many milliseconds, and then the rest of its file is skipped.
    Recorded(u64),
}

#[derive(Clone, Debug)]
pub struct Step {
    /// For the record and for messages. It holds no value that is typed.
    pub name: String,
    pub action: Action,
    pub patience: Patience,
}

impl Step {
    pub fn wait_for(css: &str) -> Self {
        let selectors = vec![Selector::One(css.into())];
        let action = Action::WaitForElement { selectors, operator: None, count: None, visible: None };
        Self { name: format!("wait-for {css}"), action, patience: Patience::Required }
    }

    pub fn click(css: &str) -> Self {
        let action = Action::Click { selectors: vec![Selector::One(css.into())] };
        Self { name: format!("click {css}"), action, patience: Patience::Optional }
    }

    pub fn scroll() -> Self {
        Self { name: "scroll".into(), action: Action::ScrollToEnd, patience: Patience::Optional }
    }

    pub fn fill_forms() -> Self {
        Self { name: "fill-forms".into(), action: Action::FillForms, patience: Patience::Optional }
    }

    /// The option that gave the step, with its CSS selector.
    pub fn given_css(&self) -> Option<(&'static str, &str)> {
        let (option, selectors) = match (&self.action, self.patience) {
            (Action::Click { selectors }, Patience::Optional) => ("--click", selectors),
            (Action::WaitForElement { selectors, .. }, Patience::Required) => ("--wait-for", selectors),
            _ => return None,
        };
        if let [Selector::One(css)] = &selectors[..] { Some((option, css)) } else { None }
    }

    pub fn uses_pointer(&self) -> bool {
        matches!(self.action, Action::Click { .. } | Action::DoubleClick { .. } | Action::Hover { .. })
    }
}
