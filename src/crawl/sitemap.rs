//! Reads a site's sitemaps: XML, indexes, RSS, Atom and plain text, gzipped or not.

use std::io::Read;

use indexmap::IndexSet;
use quick_xml::Reader;
use quick_xml::events::Event;
use url::Url;

use super::error::Interrupt;
use super::{Crawler, Frontier};
use crate::browser::{DownloadError, Tab, download};

/// The protocol's own limit, before and after decompression.
const MAX_BYTES: usize = 50 << 20;
const MAX_FILES: usize = 1000;
const MAX_URLS: usize = 1_000_000;

/// `declared` are the sitemaps that robots.txt names.
pub async fn listed_urls(
    crawler: &Crawler<impl Frontier>,
    site: &Url,
    declared: &[Url],
    from_public: bool,
    has_enough: impl Fn(usize) -> bool,
    tab: &mut Tab,
) -> Result<Vec<Url>, Interrupt> {
    let mut files: IndexSet<_> = if declared.is_empty() {
        site.join("/sitemap.xml").into_iter().collect()
    } else {
        declared.iter().cloned().collect()
    };
    let mut urls = Vec::new();
    for index in 0.. {
        let Some(file) = files.get_index(index).cloned().filter(|_| !has_enough(urls.len())) else { break };
        if index >= MAX_FILES || urls.len() >= MAX_URLS {
            tracing::warn!("{site} lists over {MAX_FILES} sitemaps or {MAX_URLS} URLs; the rest are not read");
            break;
        }
        crawler.wait_turn(&file).await?;
        match download(tab, &file, from_public, MAX_BYTES).await {
            Ok(download) if download.status == 200 => {
                let (pages, sitemaps) = parse(&download.bytes);
                if pages.is_empty() && sitemaps.is_empty() {
                    tracing::warn!("the sitemap {file} lists no pages, or is no sitemap");
                }
                let resolve = |text: &String| file.join(text.trim()).ok();
                urls.extend(pages.iter().filter_map(resolve));
                files.extend(sitemaps.iter().filter_map(resolve).filter(crate::urls::is_web));
            }
            Ok(download) => tracing::warn!("cannot read the sitemap {file}: HTTP {}", download.status),
            Err(DownloadError::Failed(failure)) => tracing::warn!("cannot read the sitemap {file}: {failure}"),
            Err(DownloadError::BrowserLost(lost)) => return Err(lost.into()),
        }
    }
    Ok(urls)
}

/// Gives pages and further sitemaps, up to the first fault.
fn parse(bytes: &[u8]) -> (Vec<String>, Vec<String>) {
    let mut unpacked = Vec::new();
    let _ = flate2::read::MultiGzDecoder::new(bytes).take(MAX_BYTES as u64).read_to_end(&mut unpacked);
    let text = encoding_rs::UTF_8.decode(if unpacked.is_empty() { bytes } else { &unpacked }).0;
    if !text.trim_start().starts_with('<') {
        return (text.lines().filter(|line| line.trim().starts_with("http")).map(String::from).collect(), Vec::new());
    }
    let (mut pages, mut sitemaps) = (Vec::new(), Vec::new());
    let (mut reader, mut path, mut start) = (Reader::from_str(&text), Vec::new(), 0);
    reader.config_mut().allow_dangling_amp = true;
    loop {
        let end = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) if path == ["feed", "entry"] && tag.name().0 == "link" => {
                let attribute = |name| Some(unescaped(&tag.try_get_attribute(name).ok()??.value));
                pages.extend(
                    attribute("href").filter(|_| attribute("rel").is_none_or(|relation| relation == "alternate")),
                );
                // One with an end tag must not close its entry.
                path.extend((!text[..reader.buffer_position() as usize].ends_with("/>")).then(String::new));
            }
            Ok(Event::Start(tag)) => {
                path.push(tag.name().0.rsplit(':').next().unwrap_or_default().to_ascii_lowercase());
                start = reader.buffer_position() as usize;
            }
            Ok(Event::End(_)) => {
                if let [.., parent, name] = &path[..]
                    && (path.len() == 3 && name == "loc" || parent == "item" && name == "link")
                {
                    let raw = text.get(start..end).unwrap_or_default().trim();
                    let cdata = raw.strip_prefix("<![CDATA[").and_then(|rest| rest.strip_suffix("]]>"));
                    let url = cdata.map_or_else(|| unescaped(raw), String::from);
                    if parent == "sitemap" { &mut sitemaps } else { &mut pages }.push(url);
                }
                path.pop();
            }
            Ok(Event::Eof) | Err(_) => return (pages, sitemaps),
            Ok(_) => {}
        }
    }
}

fn unescaped(text: &str) -> String {
    quick_xml::escape::unescape(text).unwrap_or(text.into()).into_owned()
}

#[test]
fn a_feed_lists_the_pages_of_its_items() {
    let rss = "<rss><channel><link>/home</link><item><link>/a?b&amp;c</link></item></channel></rss>";
    let atom = "<feed><link href='/home'/><entry><link rel='edit' href='/e'/><link href='/a'></link></entry><entry><link href='/b'/></entry></feed>";
    assert_eq!([rss, atom].map(|feed| parse(feed.as_bytes()).0), [vec!["/a?b&c"], vec!["/a", "/b"]]);
}
