//! What a graph cannot say: who owns a domain, whether it is known to track, and what a cookie is for.

mod domains;
mod purposes;
mod tracker_lists;

use std::path::PathBuf;

use domains::{BUILT_IN, Domains};
use purposes::Purposes;
use serde::Serialize;

use crate::filters::FilterLists;

/// The user's own copies of lists, which count before the built-in tables.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Lists")]
pub struct ListFiles {
    /// A JSON file or folder of Tracker Radar or Disconnect, for owners and trackers (repeatable)
    #[arg(long, value_name = "PATH")]
    tracker_list: Vec<PathBuf>,
    /// An EasyList-style list. What it blocks is marked, and counts as a tracker (repeatable)
    #[arg(long, value_name = "FILE")]
    filter_list: Vec<PathBuf>,
    /// The Open Cookie Database's CSV file, for the purposes of cookies
    #[arg(long, value_name = "FILE")]
    cookie_database: Option<PathBuf>,
}

#[derive(Default)]
pub struct Knowledge {
    domains: Domains,
    pub(super) purposes: Purposes,
    pub(super) filters: Option<FilterLists>,
    pub has_users_lists: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Ownership<'a> {
    pub owner: Option<&'a str>,
    pub category: Option<&'a str>,
}

impl Knowledge {
    pub fn read(files: &ListFiles) -> Result<Self, String> {
        let mut domains = Domains::default();
        for path in &files.tracker_list {
            tracker_lists::read(path, &mut domains)?;
        }
        let purposes = files.cookie_database.as_deref().map_or(Ok(Purposes::default()), Purposes::read)?;
        let has_users_lists =
            !files.tracker_list.is_empty() || !files.filter_list.is_empty() || files.cookie_database.is_some();
        Ok(Self { domains, purposes, filters: FilterLists::read(&files.filter_list)?, has_users_lists })
    }

    fn tables(&self) -> impl Iterator<Item = &Domains> {
        [&self.domains].into_iter().chain(&*BUILT_IN)
    }

    pub fn ownership(&self, host: &str) -> Ownership<'_> {
        Ownership {
            owner: self.tables().find_map(|table| table.owner_of(host)),
            category: self.tables().find_map(|table| table.category_of(host)),
        }
    }

    /// Why a list takes a host for a tracker, in words that follow "it".
    pub fn tracking_claim(&self, host: &str) -> Option<String> {
        if let Some(category) = self.domains.tracking_category_of(host) {
            return Some(format!("is on your tracker list, under {category}"));
        }
        match BUILT_IN.iter().find_map(|table| table.category_of(host))? {
            "ad" => Some("is a known advertising service".into()),
            "analytics" => Some("is a known analytics service".into()),
            _ => None,
        }
    }

    /// Lists spell owners differently, so two names are compared only within one list.
    pub fn have_one_owner(&self, one: &str, other: &str) -> bool {
        let share = |table: &Domains| table.owner_of(one).is_some_and(|owner| table.owner_of(other) == Some(owner));
        let [one_name, other_name] = [one, other].map(crate::urls::party_of_host);
        one_name == other_name
            || self.tables().any(share)
            || is_file_host_of(one_name, other_name)
            || is_file_host_of(other_name, one_name)
    }
}

/// As `examplecdn.net` and `example-static.com` are for `example.com`.
fn is_file_host_of(domain: &str, site: &str) -> bool {
    const ENDINGS: [&str; 7] = ["cdn", "static", "assets", "img", "images", "media", "usercontent"];
    let [label, name] = [domain, site].map(|domain| domain.split('.').next().unwrap_or_default());
    name.len() > 3 && label.strip_prefix(name).is_some_and(|rest| ENDINGS.contains(&rest.trim_start_matches('-')))
}

#[test]
fn a_company_is_one_owner_and_two_tenants_of_a_host_are_not() {
    let knowledge = Knowledge::default();
    for host in ["www.google.nl", "stats.g.doubleclick.net", "i.ytimg.com", "fonts.gstatic.com", "google.co.jp"] {
        assert_eq!(knowledge.ownership(host).owner, Some("Google"), "{host}");
    }
    assert!(knowledge.have_one_owner("g.alicdn.com", "world.taobao.com"));
    assert!(knowledge.have_one_owner("shop.test", "a.shop-static.test"));
    assert!(!knowledge.have_one_owner("one.github.io", "other.github.io"));
    assert!(!knowledge.have_one_owner("licdn.com", "alicdn.com"));
    assert!(!knowledge.have_one_owner("google.xyz", "google.com"));
    assert!(knowledge.tracking_claim("www.google-analytics.com").is_some());
    assert!(knowledge.tracking_claim("fonts.googleapis.com").is_none());
}
