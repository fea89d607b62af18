//! Fetches a file through the browser, so that cookies, proxy, headers, TLS and the private-address
//! guard work as they do for pages. It is a navigation whose response never reaches the tab.

use url::Url;

use super::recycle::park;
use crate::browser::cdp::BrowserLost;
use crate::browser::cdp::commands;
use crate::browser::cdp::protocol::{Bytes, RequestPaused, Stream};
use crate::browser::clock;
use crate::browser::tab::Tab;
use crate::capture::{Failure, Headers, Hop, Millis, Response};

const CHUNK_BYTES: i64 = 1 << 20;

pub struct Download {
    pub status: u16,
    pub headers: Headers,
    /// No more than the limit.
    pub bytes: Vec<u8>,
    pub cut_short: bool,
    /// The way to it, with the headers of each request and response.
    pub hops: Vec<Hop>,
}

fn hop_of(paused: &RequestPaused) -> Hop {
    let headers: Headers = paused.response_headers.iter().map(|header| (&header.name, &header.value)).collect();
    let mime_type = headers.get("content-type").and_then(|kind| kind.split(';').next()).unwrap_or_default().into();
    let (status, now) =
        (paused.response_status_code.unwrap_or_default(), jiff::Timestamp::now().as_millisecond() as Millis);
    Hop {
        url: paused.request.url.clone(),
        method: paused.request.method.clone(),
        sent_at: now,
        headers: paused.request.headers.iter().collect(),
        response: Some(Response { status, mime_type, headers, received_at: now, ..Response::default() }),
        ..Hop::default()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error(transparent)]
    BrowserLost(#[from] BrowserLost),
    #[error(transparent)]
    Failed(#[from] Failure),
}

/// The tab's cookies are those that its last visit left.
pub async fn download(tab: &mut Tab, url: &Url, from_public: bool, limit: usize) -> Result<Download, DownloadError> {
    download_for(None, tab, url, from_public, limit).await
}

/// With a page, the file is asked for as that page would ask for an image.
pub async fn download_for(
    page: Option<&Url>,
    tab: &mut Tab,
    url: &Url,
    from_public: bool,
    limit: usize,
) -> Result<Download, DownloadError> {
    if tab.progress.commits > 0 {
        park(tab).await?;
    }
    let timeout = tab.settings().timeout;
    let (deadline, timed_out) = (clock::now() + timeout, Failure::TimedOut { seconds: timeout.as_secs_f64() });
    tab.residue.note_download();
    tab.navigate(url, page, from_public);
    tab.policy.asks_as_image = page.is_some();
    (tab.policy.is_downloading, tab.progress.at_blank_page) = (true, true);
    tab.wait(deadline, |tab| tab.policy.response.is_some() || tab.progress.failure.is_some()).await?;
    let Some(paused) = tab.policy.response.take() else {
        tab.residue.spoilt = true;
        return Err(tab.progress.failure.take().unwrap_or(timed_out).into());
    };

    let mut download = Download {
        status: paused.response_status_code.unwrap_or_default(),
        headers: paused.response_headers.iter().map(|header| (&header.name, &header.value)).collect(),
        bytes: Vec::new(),
        cut_short: false,
        hops: tab.policy.redirects.iter().chain([&paused]).map(hop_of).collect(),
    };
    tab.progress.navigating = false;
    let take = commands::take_body_as_stream(&paused.request_id);
    let mut is_whole = false;
    if let Ok(Stream { stream }) = tab.call(take, deadline).await? {
        while !is_whole && !download.cut_short {
            let read = commands::read_stream(&stream, CHUNK_BYTES);
            let Ok(chunk) = tab.call::<Bytes>(read, deadline).await? else { break };
            is_whole = chunk.eof;
            download.bytes.extend(chunk.decode().unwrap_or_default());
            download.cut_short = download.bytes.len() > limit;
        }
        tab.link.tell_page(commands::close_stream(&stream));
    }
    tab.link.tell_page(commands::fail_request(&paused.request_id, "Aborted"));
    tab.wait(deadline, |tab| tab.progress.failure.is_some()).await?;
    if paused.request.url.parse().is_ok_and(|last| tab.policy.has_trespassed(&last)) {
        return Err(Failure::PrivateAddress { url: paused.request.url }.into());
    }
    download.bytes.truncate(limit);
    if is_whole || download.cut_short {
        return Ok(download);
    }
    tab.residue.spoilt = true;
    let broken = Failure::Network { code: "net::ERR_CONNECTION_CLOSED".into() };
    Err(if clock::now() >= deadline { timed_out } else { broken }.into())
}
