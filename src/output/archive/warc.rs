//! Writes a visit as WARC 1.1 records, each its own gzip member.

use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::{Position, Url};
use uuid::Uuid;

use super::bodies::{SOFTWARE, stored_bytes, time, truncation};
use super::{Payloads, lookup};
use crate::capture::{Capture, Exchange, Headers, Hop, Response, SUPPLEMENT_ID};
use crate::scan::ArchivePart;
use crate::secrets::{MARK, Secrets};
use crate::text::sha256_hex;
use crate::urls::without_fragment;

const REVISIT_PROFILE: &str = "http://netpreserve.org/warc/1.1/revisits/identical-payload-digest";

fn record_id() -> String {
    format!("<urn:uuid:{}>", Uuid::new_v4())
}

fn member(fields: &[(&str, String)], head: &[u8], body: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = String::from("WARC/1.1\r\n");
    let digest = format!("sha256:{}", hex::encode(Sha256::new().chain_update(head).chain_update(body).finalize()));
    for (name, value) in
        fields.iter().chain(&[("WARC-Block-Digest", digest), ("Content-Length", (head.len() + body.len()).to_string())])
    {
        text += &format!("{name}: {value}\r\n");
    }
    let mut out = GzEncoder::new(Vec::new(), Compression::fast());
    [text.as_bytes(), b"\r\n", head, body, b"\r\n\r\n"].iter().try_for_each(|piece| out.write_all(piece))?;
    out.finish()
}

pub(super) fn warcinfo(file_name: &str, browser: &str) -> io::Result<Vec<u8>> {
    let fields = [
        ("WARC-Type", "warcinfo".into()),
        ("WARC-Record-ID", record_id()),
        ("WARC-Date", format!("{:.3}", Timestamp::now())),
        ("WARC-Filename", file_name.into()),
        ("Content-Type", "application/warc-fields".into()),
    ];
    member(
        &fields,
        b"",
        format!("software: {SOFTWARE}\r\nformat: WARC File Format 1.1\r\nbrowser: {browser}\r\n").as_bytes(),
    )
}

struct Writer<'a, W> {
    out: W,
    part: ArchivePart,
    page: &'a str,
    payloads: &'a Payloads,
    /// Bodies that this page has stored so far.
    own: Payloads,
    secrets: &'a Secrets,
}

/// `page` is the name that the page's other files have, as request ids are unique only within a page.
pub fn write_warc(
    capture: &Capture,
    page: &str,
    path: &str,
    payloads: &Payloads,
    secrets: &Secrets,
    out: impl Write,
) -> io::Result<ArchivePart> {
    let part = ArchivePart { path: path.into(), start: 0, length: 0, index: Vec::new() };
    let mut writer = Writer { out, part, page, payloads, own: Payloads::default(), secrets };
    for exchange in capture.exchanges().chain(&capture.supplements) {
        for (number, hop) in exchange.hops.iter().enumerate() {
            if let Some(url) = Url::parse(&secrets.text(without_fragment(&hop.url))).ok().filter(crate::urls::is_web) {
                writer.hop(exchange, hop, &url, number + 1 == exchange.hops.len())?;
            }
        }
    }
    if let Some((png, asked)) = capture.screenshot.as_ref().zip(capture.exchanges().next()) {
        writer.screenshot(&secrets.text(asked.url()), time(asked.sent_at()), png)?;
    }
    Ok(writer.part)
}

impl<W: Write> Writer<'_, W> {
    fn put(&mut self, mut fields: Vec<(&str, String)>, head: &[u8], body: &[u8], is_redacted: bool) -> io::Result<u64> {
        if is_redacted || memchr::memmem::find(head, MARK.as_bytes()).is_some() {
            fields.push(("WebVac-Redacted", "true".into()));
        }
        let bytes = member(&fields, head, body)?;
        self.out.write_all(&bytes)?;
        self.part.length += bytes.len() as u64;
        Ok(bytes.len() as u64)
    }

    /// The browser gives decoded bodies, so the headers about encoding and length are set aside under another name.
    fn head(&self, first_line: String, headers: &Headers, length: Option<usize>) -> Vec<u8> {
        let mut head = (first_line + "\r\n").into_bytes();
        for header in headers.0.iter().filter(|header| !header.name.starts_with(':') && header.name != "host") {
            let is_outdated = matches!(&*header.name, "content-encoding" | "transfer-encoding" | "content-length");
            head.extend(format!("{}{}: ", if is_outdated { "x-archive-orig-" } else { "" }, header.name).bytes());
            head.extend(header.bytes().iter().map(|&byte| if byte == b'\r' { b' ' } else { byte }).chain(*b"\r\n"));
        }
        head.extend(length.map(|length| format!("content-length: {length}\r\n")).unwrap_or_default().bytes());
        [&*self.secrets.bytes(&head), b"\r\n"].concat()
    }

    fn hop(&mut self, exchange: &Exchange, hop: &Hop, url: &Url, is_last: bool) -> io::Result<()> {
        let common = [
            ("WARC-Target-URI", url.to_string()),
            ("WARC-Date", format!("{:.3}", time(hop.sent_at))),
            ("WebVac-Page", self.page.into()),
            match exchange.id {
                SUPPLEMENT_ID => ("WebVac-Supplement", "true".into()),
                id => ("WebVac-Request-ID", id.to_string()),
            },
        ];
        let (sent, is_redacted) = stored_bytes(hop.body.as_ref(), self.secrets)?;
        let mut fields = vec![("WARC-Type", "request".into()), ("WARC-Record-ID", record_id())];
        if let Some(response) = hop.served_response() {
            let id = record_id();
            let kind = hop.headers.get("content-type").unwrap_or_default();
            let key = lookup::Key::new(url, &hop.method, kind, &sent, time(hop.sent_at));
            self.response(
                is_last.then_some(exchange),
                response,
                [("WARC-Record-ID", id.clone())].into_iter().chain(common.clone()).collect(),
                key,
            )?;
            fields.push(("WARC-Concurrent-To", id));
        }
        fields.extend(common);
        fields.push(("Content-Type", "application/http; msgtype=request".into()));
        fields.push(("WARC-Payload-Digest", format!("sha256:{}", sha256_hex(&sent))));
        let target = &url[Position::BeforePath..Position::AfterQuery];
        let first_line = format!("{} {target} HTTP/1.1\r\nhost: {}", hop.method, crate::urls::host_and_port(url));
        self.put(
            fields,
            &self.head(first_line, &hop.headers, hop.body.as_ref().map(|_| sent.len())),
            &sent,
            is_redacted,
        )
        .map(drop)
    }

    /// Under the name by which ReplayWeb.page shows it in its list of pages.
    fn screenshot(&mut self, page: &str, at: Timestamp, png: &[u8]) -> io::Result<()> {
        let Ok(url) = Url::parse(&format!("urn:thumbnail:{page}")) else { return Ok(()) };
        let digest = format!("sha256:{}", sha256_hex(png));
        let fields = vec![
            ("WARC-Type", "resource".into()),
            ("WARC-Record-ID", record_id()),
            ("WARC-Target-URI", url.to_string()),
            ("WARC-Date", format!("{at:.3}")),
            ("WebVac-Page", self.page.into()),
            ("Content-Type", "image/png".into()),
            ("WARC-Payload-Digest", digest.clone()),
        ];
        let (offset, length) = (self.part.length, self.put(fields, b"", png, false)?);
        let fields = json!({ "url": url, "mime": "image/png", "status": "200", "digest": digest, "length": length, "offset": offset });
        self.part.index.push((lookup::Key::new(&url, "GET", "", b"", at).line_start, fields));
        Ok(())
    }

    /// `ended` is the exchange, if this response is its last. The browser reads no redirect's body.
    fn response(
        &mut self,
        ended: Option<&Exchange>,
        response: &Response,
        mut fields: Vec<(&str, String)>,
        key: lookup::Key,
    ) -> io::Result<()> {
        let (url, date) = (fields[1].1.clone(), fields[2].1.clone());
        let body = ended.and_then(Exchange::body);
        let digest = body
            .filter(|body| body.size > 0)
            .and_then(|body| BASE64_STANDARD.decode(&body.hash).ok())
            .map(|hash| format!("sha256:{}", hex::encode(hash)));
        let earlier = digest.as_ref().and_then(|digest| self.payloads.find(digest).or_else(|| self.own.find(digest)));
        let (bytes, is_redacted) = stored_bytes(body.filter(|_| earlier.is_none()), self.secrets)?;
        let digest = digest.filter(|_| !is_redacted).unwrap_or_else(|| format!("sha256:{}", sha256_hex(&bytes)));
        let length = body.filter(|_| earlier.is_some()).map_or(bytes.len(), |body| body.size as usize);
        let mime = if earlier.is_some() { "warc/revisit" } else { &response.mime_type };
        let truncated = ended.and_then(truncation);

        fields.insert(0, ("WARC-Type", if earlier.is_some() { "revisit" } else { "response" }.into()));
        if let Some((url, date)) = earlier {
            fields.extend([
                ("WARC-Profile", REVISIT_PROFILE.into()),
                ("WARC-Refers-To-Target-URI", url),
                ("WARC-Refers-To-Date", date),
            ]);
        }
        fields.extend([
            ("Content-Type", "application/http; msgtype=response".into()),
            ("WARC-Payload-Digest", digest.clone()),
        ]);
        fields.extend(response.address.map(|address| ("WARC-IP-Address", address.ip().to_string())));
        fields.extend(truncated.map(|reason| ("WARC-Truncated", reason.into())));
        fields.extend(body.map(|body| ("WebVac-Response-Hash", body.hash.clone())));
        fields.extend(response.served_by.map(|server| ("WebVac-Cache", server.name().into())));
        let reason = Some(&*response.status_text).filter(|text| !text.is_empty()).unwrap_or("-");
        let head = self.head(format!("HTTP/1.1 {} {reason}", response.status), &response.headers, Some(length));
        let offset = self.part.length;
        let length = self.put(fields, &head, &bytes, is_redacted)?;
        // A replay should find another page's whole copy, not this empty one or a piece.
        if ended.is_none_or(Exchange::is_whole) {
            let mut fields = json!({ "url": url, "mime": mime, "status": response.status.to_string(), "digest": digest, "length": length, "offset": offset, "date": date });
            if is_redacted {
                fields["redacted"] = true.into();
            }
            if let Some((method, body)) = key.request {
                (fields["method"], fields["requestBody"]) = (method.into(), body.into());
            }
            self.part.index.push((key.line_start, fields));
            self.own.remember(&self.part.index[self.part.index.len() - 1..]);
        }
        Ok(())
    }
}
