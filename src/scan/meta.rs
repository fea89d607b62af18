//! `meta.json`: what a scan is, and how it was made.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Counts, slug};
use crate::text::sha256_hex;

pub const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Meta {
    pub format_version: u64,
    pub target_id: String,
    pub scan_id: Uuid,
    pub parent_scan_id: Option<Uuid>,
    pub session_name: String,
    pub slug: String,
    pub domain: String,
    pub seed_url: String,
    /// The lines of `seeds.txt`, or 0 if that is not known.
    #[serde(default)]
    pub named_urls: u64,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    pub interrupted: bool,
    #[serde(flatten)]
    pub counts: Counts,
    pub webvac_version: String,
    pub browser_version: String,
    pub options: serde_json::Value,
    /// Options that were used but are not stored, and that `resume` must be given again.
    pub withheld_options: Vec<String>,
    /// Each local folder that was served, with its port.
    pub served: Vec<(PathBuf, u16)>,
    /// For each of them, what only someone who could see that very folder knows.
    #[serde(default)]
    pub served_proofs: Vec<String>,
}

/// What a series of scans is of.
pub struct Target {
    identity: String,
    name: String,
}

impl Target {
    /// `local` is the file or folder, if that is all that was named.
    pub fn new(seeds: &[String], local: Option<&Path>, label: Option<&str>) -> Self {
        let hosts: BTreeSet<_> = seeds.iter().filter_map(|seed| host_of(seed)).collect();
        let first = hosts.first().copied().unwrap_or_default();
        let (identity, name) = match (local, label) {
            (Some(path), _) => {
                (path.to_string_lossy().into(), path.file_name().unwrap_or_default().to_string_lossy().into())
            }
            _ if hosts.len() == 1 => (first.into(), first.into()),
            (None, Some(label)) => (label.into(), label.into()),
            (None, None) => (
                Vec::from_iter(hosts.iter().copied()).join("\n"),
                format!("{first} and {} more", hosts.len().saturating_sub(1)),
            ),
        };
        Self { identity, name }
    }
}

/// Seeds are already in normal form, and there may be millions, so they are not parsed again.
fn host_of(seed: &str) -> Option<&str> {
    let authority = seed.split('/').nth(2)?;
    Some(authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).map_or(authority, |(host, _)| host))
}

pub fn names_secrets(withheld_options: &[String]) -> bool {
    withheld_options.iter().any(|name| !["--pipeline", "--consent-rules"].contains(&&**name))
}

fn session_name(started_at: Timestamp, scan_id: Uuid) -> String {
    format!("{}_{}", started_at.strftime("%Y%m%d_%H%M%S"), &scan_id.to_string()[..8])
}

impl Meta {
    pub fn set_served(&mut self, served: Vec<(PathBuf, u16)>) {
        self.served_proofs = served.iter().map(|(folder, _)| self.proof_of(folder).unwrap_or_default()).collect();
        self.served = served;
    }

    /// A scan may come from anyone, and a page in a served folder can read and send off all that is beside it.
    pub fn folders_not_made_from(&self) -> impl Iterator<Item = &Path> {
        let is_proven = |(index, folder): &(usize, &Path)| {
            self.proof_of(folder).is_some_and(|proof| self.served_proofs.get(*index) == Some(&proof))
        };
        let folders = self.served.iter().map(|(folder, _)| folder.as_path()).enumerate();
        folders.filter(move |folder| !is_proven(folder)).map(|(_, folder)| folder)
    }

    fn proof_of(&self, folder: &Path) -> Option<String> {
        let facts = folder.metadata().ok()?;
        let born = facts.created().ok().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
        Some(sha256_hex(format!("{} {} {born}", self.scan_id, facts.ino())))
    }

    pub fn used_secrets(&self) -> bool {
        names_secrets(&self.withheld_options)
    }

    /// The same crawl, as another scan. Its names are made anew, as it may come from a queue.
    pub fn renewed(&self) -> Self {
        let scan_id = Uuid::new_v4();
        let target_id = Some(&self.target_id)
            .filter(|id| id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .map_or_else(|| sha256_hex(&self.domain), Clone::clone);
        Self {
            scan_id,
            target_id,
            session_name: session_name(self.started_at, scan_id),
            slug: slug(&self.slug),
            ..self.clone()
        }
    }

    pub fn new(target: Target, seed_url: String, options: serde_json::Value) -> Self {
        let (scan_id, started_at) = (Uuid::new_v4(), Timestamp::now());
        Self {
            format_version: FORMAT_VERSION,
            target_id: sha256_hex(&target.identity),
            scan_id,
            parent_scan_id: None,
            session_name: session_name(started_at, scan_id),
            slug: slug(&target.name),
            domain: target.name,
            seed_url,
            named_urls: 0,
            started_at,
            completed_at: None,
            interrupted: true,
            counts: Counts::default(),
            webvac_version: env!("CARGO_PKG_VERSION").into(),
            browser_version: String::new(),
            options,
            withheld_options: Vec::new(),
            served: Vec::new(),
            served_proofs: Vec::new(),
        }
    }
}
