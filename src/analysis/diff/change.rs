//! One difference between two scans, and the names by which `--fail-on` picks differences.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Page,
    ThirdParty,
    Script,
    Cookie,
    Fingerprinting,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    Added,
    Removed,
    Failed,
    Changed,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub page: String,
    pub kind: Kind,
    pub change: How,
    pub name: String,
    /// Nearest first.
    pub cause: Vec<String>,
}

/// The changes that `--fail-on` can name.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Trigger {
    Any,
    None,
    /// A new page
    Added,
    /// A page that is gone
    Removed,
    /// A page that now fails
    Failed,
    /// A page whose text or status changed
    Changed,
    /// A new third party
    #[value(alias = "third-party")]
    ThirdParties,
    /// A new script
    #[value(alias = "script")]
    Scripts,
    /// A new cookie
    #[value(alias = "cookie")]
    Cookies,
    /// A new API in the hands of a script that fingerprints
    Fingerprinting,
    /// A third party, script, cookie or API that is gone
    Vanished,
}

impl Change {
    pub fn is(&self, trigger: Trigger) -> bool {
        let own = match (self.kind, self.change) {
            (Kind::Page, How::Added) => Trigger::Added,
            (Kind::Page, How::Removed) => Trigger::Removed,
            (_, How::Failed) => Trigger::Failed,
            (_, How::Changed) => Trigger::Changed,
            (_, How::Removed) => Trigger::Vanished,
            (Kind::ThirdParty, _) => Trigger::ThirdParties,
            (Kind::Script, _) => Trigger::Scripts,
            (Kind::Cookie, _) => Trigger::Cookies,
            (Kind::Fingerprinting, _) => Trigger::Fingerprinting,
        };
        trigger == Trigger::Any || trigger == own
    }
}
