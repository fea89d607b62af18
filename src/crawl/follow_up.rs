//! What needs the tab after the page itself: downloads and sitemaps.

use std::sync::Arc;

use super::assets::Asset;
use super::crawler::Phase;
use super::error::Interrupt;
use super::scope::{Links, stayed_on_site};
use super::visit::{Attempt, Visit};
use super::{Crawler, Frontier, sitemap};
use crate::browser::Tab;
use crate::capture::Failure;
use crate::config::Scope;
use crate::task::Skip;
use crate::urls::UrlKey;

impl<F: Frontier> Crawler<F> {
    pub(super) async fn follow_up(
        self: &Arc<Self>,
        mut visit: Box<Visit>,
        tab: &mut Tab,
    ) -> Result<Attempt, Interrupt> {
        let (options, task) = (&self.config.options, visit.entry.task.clone());
        let landed = visit.capture.loaded_url().unwrap_or(visit.url.clone());
        match visit.capture.failure.as_ref().filter(|_| !task.is_named()) {
            Some(Failure::PrivateAddress { .. }) => return Ok(Attempt::Skipped(Skip::PrivateAddress)),
            Some(Failure::NotArchived { .. }) => return Ok(Attempt::Skipped(Skip::NotArchived)),
            _ => {}
        }
        if let Some(mime_type) = visit.capture.file_type().map(String::from) {
            visit.capture.forget_documents();
            visit.capture.failure = match options.download_pdfs
                && (mime_type == "application/pdf" || mime_type.ends_with("octet-stream"))
            {
                true => self
                    .save(Asset::Pdf, &landed, landed.as_str(), &mut visit, tab)
                    .await?
                    .err()
                    .map(|problem| Failure::NotSaved { problem }),
                false => Some(Failure::NotAPage { mime_type }),
            };
            if visit.capture.failure.is_some() && !task.is_named() {
                return Ok(Attempt::Skipped(Skip::NotAPage));
            }
        }
        let target = UrlKey::of(&landed);
        if target != task.key()
            && !task.is_named()
            && visit.capture.failure.is_none()
            && self.robots_objection(&landed, visit.capture.reached_public, tab).await?.0 == Some(Skip::Robots)
        {
            return Ok(Attempt::Skipped(Skip::Robots));
        }
        if target != task.key()
            && visit.capture.failure.is_none()
            && visit.capture.response().is_some_and(|response| response.status < 400)
        {
            match self.frontier.claim(target, task.key(), 1).await? {
                true => visit.entry.claims.push(target),
                false => visit.is_duplicate = !task.is_named(),
            }
        }
        if options.warc && visit.capture.snapshot.is_some() && !visit.is_duplicate {
            self.fetch_supplements(&mut visit.capture, tab).await?;
        }
        if options.sourcemaps {
            self.save_source_maps(&mut visit, tab).await?;
        }
        if options.download_pdfs {
            let record =
                tokio::task::block_in_place(|| self.config.records.build(&visit.url, task.depth, &visit.capture));
            self.save_linked_pdfs(&record.content.links, &mut visit, tab).await?;
            visit.record = Some(record);
        }
        let site = if stayed_on_site(&visit.url, &landed) { landed.clone() } else { visit.url.clone() };
        let sitemaps = UrlKey::of_text(&format!(
            "sitemaps of {}",
            if options.scope == Scope::Prefix { site.as_str() } else { &site[..url::Position::BeforePath] }
        ));
        if options.sitemap
            && task.is_named()
            && visit.capture.response().is_some()
            && self.frontier.claim(sitemaps, task.key(), 1).await?
        {
            visit.entry.claims.push(sitemaps);
            let from_public = visit.capture.reached_public;
            let (rules, _) = self.robots.rules_for(&site, from_public, tab).await?;
            let has_enough = |found: usize| {
                *self.phase.borrow() != Phase::Running
                    || options.max_pages.is_some_and(|limit| found as u64 / 100 > limit)
            };
            let listed = sitemap::listed_urls(self, &site, &rules.sitemaps, from_public, has_enough, tab).await?;
            let mut links = Links::new(&self.config, &task, &visit.url, &landed, from_public);
            listed.iter().for_each(|url| links.add(url, "", true, &mut visit.entry));
        }
        Ok(Attempt::Visited(visit))
    }
}
