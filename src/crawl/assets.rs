//! Downloads a page's PDFs and source maps, with the cookies that the page left.

use std::io::Write;

use data_url::DataUrl;
use indexmap::IndexSet;
use url::Url;

use super::error::Interrupt;
use super::scope::{Links, extension};
use super::visit::Visit;
use super::{Crawler, Frontier};
use crate::browser::{DownloadError, Tab, download};
use crate::record::{Link, SavedFile};
use crate::scan::{Folder, file_name};
use crate::task::Skip;
use crate::urls::UrlKey;

const MAX_FILES_PER_PAGE: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Asset {
    Pdf,
    SourceMap,
}

impl<F: Frontier> Crawler<F> {
    pub(super) async fn save_linked_pdfs(
        &self,
        links: &[Link],
        visit: &mut Visit,
        tab: &mut Tab,
    ) -> Result<(), Interrupt> {
        let is_wanted =
            |link: &&Link| extension(&link.url) == "pdf" && Links::objection(&self.config, &link.url, "").is_none();
        let urls: IndexSet<_> = links
            .iter()
            .filter(is_wanted)
            .filter_map(|link| link.url[..url::Position::AfterQuery].parse::<Url>().ok())
            .collect();
        visit.entry.skipped.extend(urls.iter().skip(MAX_FILES_PER_PAGE).map(|url| (UrlKey::of(url), Skip::Trap)));
        for url in urls.iter().take(MAX_FILES_PER_PAGE) {
            if let Some(reason) = self.robots_objection(url, visit.capture.reached_public, tab).await?.0 {
                visit.entry.skipped.push((UrlKey::of(url), reason));
            } else if let Err(problem) = self.save(Asset::Pdf, url, url.as_str(), visit, tab).await? {
                tracing::warn!("cannot save {url}: {problem}");
            }
        }
        Ok(())
    }

    pub(super) async fn save_source_maps(&self, visit: &mut Visit, tab: &mut Tab) -> Result<(), Interrupt> {
        let scripts = visit
            .capture
            .documents
            .iter()
            .flat_map(|document| document.scripts.iter().map(move |script| (document, script)));
        let map_of = |(document, script): (&crate::capture::DocumentLog, &crate::capture::Script)| {
            let url =
                Url::parse(&script.url).or(Url::parse(&document.url)).ok()?.join(script.source_map.as_ref()?).ok()?;
            let name = if url.scheme() == "data" { format!("{}#{}", script.url, script.hash) } else { url.to_string() };
            (url.scheme() == "data" || Links::objection(&self.config, &url, "").is_none()).then_some((url, name))
        };
        let maps: IndexSet<_> = scripts.filter_map(map_of).collect();
        for (url, name) in maps.iter().take(MAX_FILES_PER_PAGE) {
            if let Err(problem) = self.save(Asset::SourceMap, url, name, visit, tab).await? {
                // Most sites name maps that they do not publish.
                tracing::info!("cannot save the source map {name}: {problem}");
            }
        }
        Ok(())
    }

    /// The inner error says why the file was not saved. One that the scan already has is not fetched again.
    pub(super) async fn save(
        &self,
        asset: Asset,
        url: &Url,
        name: &str,
        visit: &mut Visit,
        tab: &mut Tab,
    ) -> Result<Result<(), String>, Interrupt> {
        let (kind, folder, extension) =
            if asset == Asset::Pdf { ("pdf", Folder::Pdfs, "pdf") } else { ("source map", Folder::SourceMaps, "map") };
        let name = self.config.secrets.text(name);
        let path = folder.file(&file_name(&name), extension);
        if let Some(problem) = self.refused_downloads.lock().get(&path) {
            return Ok(Err(problem.clone()));
        }
        let refuse = |problem: String| {
            self.refused_downloads.lock().insert(path.clone(), problem.clone());
            Ok(Err(problem))
        };
        if !self.scan.file(&path)?.exists() {
            let megabytes = self.config.options.max_download;
            if crate::urls::is_web(url) {
                self.wait_turn(url).await?;
            }
            let bytes = match DataUrl::process(url.as_str()) {
                Ok(inline) => inline.decode_to_vec().map(|(bytes, _)| bytes).unwrap_or_default(),
                Err(_) => match download(tab, url, visit.capture.reached_public, megabytes << 20).await {
                    Ok(file) if file.cut_short => return refuse(format!("it is over --max-download, {megabytes} MB")),
                    Ok(file) if file.status == 200 => file.bytes,
                    Ok(file) if file.status == 404 => return refuse("HTTP 404".into()),
                    Ok(file) => return Ok(Err(format!("HTTP {}", file.status))),
                    Err(DownloadError::Failed(failure)) => {
                        if matches!(failure, crate::capture::Failure::PrivateAddress { .. }) {
                            visit.entry.skipped.push((UrlKey::of(url), Skip::PrivateAddress));
                        }
                        return Ok(Err(failure.to_string()));
                    }
                    Err(DownloadError::BrowserLost(lost)) => return Err(lost.into()),
                },
            };
            let signature: &[u8] = if asset == Asset::Pdf { b"%PDF-" } else { b"{" };
            if memchr::memmem::find(&bytes[..bytes.len().min(if asset == Asset::Pdf { 1024 } else { 16 })], signature)
                .is_none()
            {
                return Ok(Err(format!("the server sent something that is not a {kind}")));
            }
            // The journal cannot tell a download that was cut short, as another page may write it again.
            self.scan.write_synced(&path, |out| out.write_all(&self.config.secrets.bytes(&bytes)))?;
        }
        visit.assets.push(SavedFile { kind, url: name.into(), path });
        Ok(Ok(()))
    }
}
