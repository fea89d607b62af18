//! What webvac did in a page, and how that went.

use serde::{Deserialize, Serialize};

/// What `--fill-forms` types into each kind of field. They belong to nobody, and no page holds them by chance.
pub const TYPED_VALUES: [(&str, &str); 4] = [
    ("email", "kim.w7q2vz@example.com"),
    ("password", "Vq7-marked-Zx42k"),
    ("phone", "2025550147"),
    ("text", "Wqvzmarked"),
];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    Accept,
    Reject,
}

impl Choice {
    /// The name of the phase that follows the answer.
    pub fn phase(self) -> &'static str {
        if self == Self::Accept { "accepted" } else { "rejected" }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Consent {
    /// The platform's name, or `generic`.
    pub banner: Option<String>,
    pub outcome: ConsentOutcome,
    /// Why the banner could not be answered as asked.
    pub reason: Option<String>,
    pub tcf_string: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConsentOutcome {
    #[default]
    #[serde(rename = "no banner")]
    NoBanner,
    Untouched,
    Accepted,
    Rejected,
    #[serde(rename = "no way to reject")]
    NoWayToReject,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepReport {
    pub step: String,
    pub outcome: StepOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum StepOutcome {
    #[serde(rename = "done")]
    #[error("it was done")]
    Done,
    #[serde(rename = "no such element")]
    #[error("no element matches")]
    NoSuchElement,
    #[serde(rename = "covered")]
    #[error("its element is hidden or covered")]
    Covered,
    #[serde(rename = "timed out")]
    #[error("what it waits for did not come")]
    TimedOut,
    #[serde(rename = "failed")]
    #[error("the page failed")]
    Failed,
    #[serde(rename = "skipped")]
    #[error("an earlier step failed")]
    Skipped,
}
