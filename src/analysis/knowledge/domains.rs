//! A table of domains, each with its owner and its category.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;

use crate::urls::party_of_host;

/// The first to name a domain counts.
pub static BUILT_IN: LazyLock<[Domains; 2]> =
    LazyLock::new(|| [include_str!("owners.tsv"), include_str!("third_party_web.tsv")].map(Domains::from_tsv));

#[derive(Default)]
pub struct Domains(HashMap<String, Facts>);

#[derive(Default)]
pub struct Facts {
    pub owner: Option<Arc<str>>,
    pub category: Option<Arc<str>>,
    pub tracks: bool,
}

/// The cells of each line that is no comment.
pub fn tsv_rows(text: &str) -> impl Iterator<Item = [&str; 3]> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split('\t').collect::<Vec<_>>().try_into().ok())
}

impl Domains {
    fn from_tsv(text: &str) -> Self {
        let mut this = Self::default();
        for [owner, category, domains] in tsv_rows(text) {
            let (owner, category) = (Arc::<str>::from(owner), (!category.is_empty()).then(|| Arc::from(category)));
            for domain in domains.split(' ') {
                this.add(domain, Facts { owner: Some(owner.clone()), category: category.clone(), tracks: false });
            }
        }
        this
    }

    /// What is known already stays, except that a category of trackers takes the place of any other.
    pub fn add(&mut self, domain: &str, facts: Facts) {
        let known = self.0.entry(domain.to_ascii_lowercase()).or_default();
        known.owner = known.owner.take().or(facts.owner);
        if known.category.is_none() || facts.tracks && !known.tracks {
            (known.category, known.tracks) = (facts.category, facts.tracks);
        }
    }

    /// The most exact first. It stops at the registrable domain, as the tenants of `github.io` have no one owner.
    fn about(&self, host: &str) -> impl Iterator<Item = &Facts> {
        let party = party_of_host(host);
        let names = std::iter::successors(Some(host), |name| Some(name.split_once('.')?.1));
        let is_national =
            |suffix: &str| suffix.rsplit('.').next().is_some_and(|top| top.len() == 2) && suffix.len() <= 6;
        let national = party.split_once('.').filter(|(_, suffix)| is_national(suffix));
        let exact = names.take_while(move |name| name.len() >= party.len()).filter_map(|name| self.0.get(name));
        exact.chain(national.and_then(|(name, _)| self.0.get(&format!("{name}.*"))))
    }

    pub fn owner_of(&self, host: &str) -> Option<&str> {
        self.about(host).find_map(|facts| facts.owner.as_deref())
    }

    pub fn category_of(&self, host: &str) -> Option<&str> {
        self.about(host).find_map(|facts| facts.category.as_deref())
    }

    pub fn tracking_category_of(&self, host: &str) -> Option<&str> {
        self.about(host).find(|facts| facts.category.is_some()).filter(|facts| facts.tracks)?.category.as_deref()
    }
}
