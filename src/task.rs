//! A URL that is to be visited, and the reasons why one is not.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::urls::{UrlKey, party_of_text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub url: String,
    pub depth: u32,
    /// The seed whose scope it is in. The seeds themselves have none.
    pub anchor: Option<String>,
    /// Whether the way here passed a public address.
    pub from_public: bool,
    /// How many pages in a row, up to this one, differ only in numbers or query.
    pub run: u32,
    /// Whether it is the page that linked to it with another query.
    pub is_variant: bool,
    pub retries: u32,
    /// How often a browser or a worker died with it.
    pub losses: u32,
    /// How long it has waited for outages to end.
    pub waited_ms: u64,
}

impl Task {
    pub fn seed(url: String) -> Self {
        Self { url, ..Self::default() }
    }

    pub fn is_named(&self) -> bool {
        self.anchor.is_none()
    }

    pub fn key(&self) -> UrlKey {
        Url::parse(&self.url).map_or_else(|_| UrlKey::of_text(&self.url), |url| UrlKey::of(&url))
    }

    /// What `--per-host` and `--delay` count by: the host, and the port if the URL has one.
    pub fn host(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    /// Sets the pages that were lost together apart in time, so that the one at fault does not take the others again.
    pub fn wait_after_loss(&self) -> Duration {
        Duration::from_millis(self.key().0 % 1000) * self.losses.saturating_sub(1) * 3
    }

    /// Pages that can link to each other have one group.
    pub fn group(&self) -> String {
        party_of_text(self.anchor.as_ref().unwrap_or(&self.url)).unwrap_or_default()
    }
}

/// Why a URL has no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    OutOfScope,
    Excluded,
    TooDeep,
    Robots,
    RobotsUnreadable,
    NotHttp,
    NotAPage,
    LogOut,
    Trap,
    HoldsSecret,
    PrivateAddress,
    NotArchived,
    Duplicate,
    DroppedByPipeline,
    PageLimit,
    TimeLimit,
    BadLine,
    OtherShard,
}

impl fmt::Display for Skip {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::OutOfScope => "out of scope",
            Self::Excluded => "left out by --include or --exclude",
            Self::TooDeep => "past --depth",
            Self::Robots => "disallowed by robots.txt",
            Self::RobotsUnreadable => "on a site whose robots.txt could not be read",
            Self::NotHttp => "not HTTP",
            Self::NotAPage => "not a web page",
            Self::LogOut => "would log out",
            Self::Trap => "in a crawler trap (see --max-variants)",
            Self::HoldsSecret => "with a credential in the URL",
            Self::PrivateAddress => "on a private address",
            Self::NotArchived => "not in the archive",
            Self::Duplicate => "reached under another URL",
            Self::DroppedByPipeline => "dropped by a pipeline",
            Self::PageLimit => "past --max-pages",
            Self::TimeLimit => "past --max-time",
            Self::BadLine => "not a URL",
            Self::OtherShard => "in another shard",
        })
    }
}
