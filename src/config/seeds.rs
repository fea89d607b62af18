//! Turns what the user named, as arguments and as lists, into seed URLs.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use url::Url;

use super::lists::{Listed, add_lines, parse_url, without_login};
use super::options::Shard;
use super::serve::{ServeError, Servers};
use crate::task::Skip;
use crate::urls::UrlKey;
use crate::urls::host_without_www;

const MAX_LIST_BYTES: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(
        "`{text}` is not a URL, file or folder: {problem}\nhint: write it as https://example.com/page or example.com"
    )]
    BadUrl { text: String, problem: String },
    #[error("cannot read the list {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("no URL to crawl\nhint: name one, or give a list with -i FILE")]
    Empty,
    #[error("the archives name no page\nhint: give the URLs to load after --replay PATH")]
    NoPages,
    #[error(transparent)]
    Serve(#[from] ServeError),
}

#[derive(Default)]
pub struct Seeds {
    /// In normal form, in the order given, with no repeats.
    pub urls: Vec<String>,
    /// For each of them, the rank that its line gives, or else its place.
    pub ranks: Vec<u64>,
    /// The local file or folder, if nothing else was named.
    pub local: Option<PathBuf>,
    pub bad_lines: u64,
    pub in_other_shards: u64,
}

impl Seeds {
    /// With no `servers`, a local path is refused.
    pub fn read(
        arguments: &[String],
        list: Option<&Path>,
        mut servers: Option<&mut Servers>,
    ) -> Result<Self, InputError> {
        let mut seeds = Self::default();
        let mut urls = Vec::new();
        for text in arguments {
            let path = Url::parse(text)
                .ok()
                .and_then(|url| url.to_file_path().ok().filter(|_| url.scheme() == "file"))
                .unwrap_or(text.into());
            let refuse = |problem: String| InputError::BadUrl { text: without_login(text), problem };
            // A folder that happens to be called example.com does not hide the site.
            let is_site = !text.contains('/') && !path.is_file() && is_public_name(text);
            urls.push(match (path.canonicalize().ok().filter(|_| !is_site), &mut servers) {
                (Some(path), Some(servers)) => {
                    seeds.local = (arguments.len() == 1 && list.is_none()).then(|| path.clone());
                    servers.url_of(&path)?
                }
                (Some(_), None) => return Err(refuse("a fleet or a replay cannot load a local file".into())),
                (None, _) => parse_url(text).map_err(refuse)?,
            });
        }
        let mut keyed: Vec<_> = urls.into_iter().map(|url| Listed::new(url, None)).collect();
        if let Some(path) = list {
            let bytes = read_list(path).map_err(|cause| InputError::Unreadable { path: path.into(), cause })?;
            seeds.bad_lines = add_lines(&encoding_rs::UTF_8.decode(&bytes).0, &mut keyed);
        }
        seeds.with(keyed).ok_or(InputError::Empty)
    }

    /// Gives none for no URLs.
    fn with(mut self, listed: Vec<Listed>) -> Option<Self> {
        let mut seen = HashSet::with_capacity(listed.len());
        let distinct = listed.into_iter().filter(|listed| seen.insert(listed.key));
        (self.urls, self.ranks) = distinct.zip(1..).map(|(each, place)| (each.url, each.rank.unwrap_or(place))).unzip();
        (!self.urls.is_empty()).then_some(self)
    }

    /// The pages of archives, whose URLs are valid.
    pub fn of_pages<'a>(pages: impl Iterator<Item = &'a str>) -> Result<Self, InputError> {
        let listed = pages.filter_map(|page| Some(Listed::new(page.parse().ok()?, None)));
        Self::default().with(listed.collect()).ok_or(InputError::NoPages)
    }

    /// `www.` and the bare host stay together, as one often redirects to the other.
    pub fn keep_shard(&mut self, shard: Shard) {
        let shard_of = |url: &str| Some(UrlKey::of_text(host_without_www(&url.parse().ok()?)?).0 % shard.count + 1);
        let all = std::mem::take(&mut self.urls);
        self.in_other_shards = all.len() as u64;
        let ranked = all.into_par_iter().zip(std::mem::take(&mut self.ranks));
        (self.urls, self.ranks) = ranked.filter(|(url, _)| shard_of(url) == Some(shard.index)).unzip();
        self.in_other_shards -= self.urls.len() as u64;
    }

    pub fn left_out(&self) -> Vec<(Skip, u64)> {
        vec![(Skip::BadLine, self.bad_lines), (Skip::OtherShard, self.in_other_shards)]
    }
}

fn read_list(path: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    match source.take(MAX_LIST_BYTES).read_to_end(&mut bytes)? as u64 {
        MAX_LIST_BYTES => Err(std::io::Error::other("it is over the limit of 1 GB; split it")),
        _ if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\x1f\x8b") => {
            Err(std::io::Error::other("it is compressed or a workbook; unpack it, or save it as CSV"))
        }
        _ => Ok(bytes),
    }
}

fn is_public_name(name: &str) -> bool {
    name.contains('.') && crate::urls::has_known_suffix(&name.to_lowercase())
}
