//! Reads WARC files: once through for the index, and then a record at a time.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Seek, Take};
use std::sync::Arc;

use flate2::bufread::GzDecoder;
use jiff::Timestamp;

use super::record::{Place, Record, RequestFacts, Stored, WarcRecord};
use super::span::Span;
use crate::capture::Headers;

const MAX_HEAD_BYTES: u64 = 1 << 20;
pub const MAX_REQUEST_BYTES: u64 = 32 << 20;
pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
pub const WARC_MAGIC: &[u8] = b"WARC/1.";

#[derive(Default)]
pub struct Contents {
    pub responses: Vec<Response>,
    /// Where the first record that cannot be read starts, and why it cannot.
    pub damage: Option<(u64, io::Error)>,
    /// The gzip members hold several records each, so the file has to be unpacked to be read.
    pub is_solid: bool,
}

pub struct Response {
    pub record: Record,
    pub digest: Option<String>,
    /// For a revisit: the URL of the record with its payload.
    pub refers_to: Option<String>,
}

/// What ties a request record to its response.
struct Link {
    id: String,
    concurrent_to: Option<String>,
    url: String,
}

enum Item {
    Request(Link, RequestFacts),
    Response(Link, Box<Response>),
    Other,
}

fn damaged(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

/// A first line and the fields under it, as WARC and HTTP both have them. Archives hold status lines such as
/// `HTTP/2 200`, which a strict HTTP parser refuses.
fn read_head(reader: &mut impl BufRead) -> io::Result<(String, Headers)> {
    let lines = reader.take(MAX_HEAD_BYTES).split(b'\n');
    let mut lines =
        lines.map(|line| line.map(|line| encoding_rs::mem::decode_latin1(line.trim_ascii_end()).into_owned()));
    let first = lines.find(|line| !line.as_ref().is_ok_and(String::is_empty)).transpose()?.unwrap_or_default();
    let mut fields: Vec<(String, String)> = Vec::new();
    for line in lines {
        let line = line?;
        match (line.split_once(':'), fields.last_mut()) {
            _ if line.is_empty() => break,
            (_, Some((_, value))) if line.starts_with([' ', '\t']) => *value += &line,
            (Some((name, value)), _) => fields.push((name.trim().into(), value.trim_ascii().into())),
            _ => {}
        }
    }
    Ok((first, fields.into_iter().collect()))
}

fn open_block<R: BufRead>(mut reader: R) -> io::Result<(Headers, Take<R>)> {
    let (version, fields) = read_head(&mut reader)?;
    let length = fields.get("content-length").and_then(|length| length.parse().ok());
    let length = length
        .filter(|_| version.as_bytes().starts_with(WARC_MAGIC))
        .ok_or_else(|| damaged("no record starts there"))?;
    Ok((fields, reader.take(length)))
}

/// The status, reason and headers. A `resource` record has only a payload, and a revisit may have nothing.
fn read_response_head(fields: &Headers, block: &mut Take<impl BufRead>) -> io::Result<(u16, String, Headers)> {
    if fields.get("warc-type") == Some("resource") || block.limit() == 0 {
        let kind = fields.get("content-type").filter(|kind| !kind.starts_with("application/http"));
        return Ok((200, "OK".into(), kind.map(|kind| ("content-type", kind)).into_iter().collect()));
    }
    loop {
        let (line, headers) = read_head(block)?;
        let mut words = line.splitn(3, ' ').skip(1);
        let status = words.next().and_then(|status| status.parse().ok()).unwrap_or_default();
        if !(100..200).contains(&status) {
            return Ok((status, words.next().unwrap_or_default().into(), headers));
        }
    }
}

/// Skips the line breaks that follow a record, and says whether anything comes after them.
fn has_more(reader: &mut impl BufRead) -> io::Result<bool> {
    while let [b'\r' | b'\n', ..] = reader.fill_buf()? {
        reader.consume(1);
    }
    Ok(!reader.fill_buf()?.is_empty())
}

/// WARC 1.0's grammar put URLs in angle brackets, and wget follows it.
fn url_in(fields: &Headers, name: &str) -> Option<String> {
    fields.get(name).map(|url| url.trim_matches(['<', '>']).into())
}

fn read_item(reader: &mut impl BufRead, place: WarcRecord) -> io::Result<Item> {
    let (fields, mut block) = open_block(reader)?;
    let text = |name| fields.get(name).map(String::from);
    let url = url_in(&fields, "warc-target-uri").unwrap_or_default();
    let link = Link { id: text("warc-record-id").unwrap_or_default(), concurrent_to: text("warc-concurrent-to"), url };
    let item = match fields.get("warc-type").filter(|_| link.url.starts_with("http")) {
        Some("request") => {
            let (line, headers) = read_head(&mut block)?;
            let mut body = Vec::new();
            block.by_ref().take(MAX_REQUEST_BYTES).read_to_end(&mut body)?;
            let is_left_out = body.is_empty() && headers.get("content-length").is_some_and(|length| length != "0");
            let method = line.split(' ').next().unwrap_or_default().into();
            Item::Request(link, RequestFacts { method, headers, body: (!is_left_out).then_some(body) })
        }
        Some(kind @ ("response" | "revisit" | "resource")) => {
            let (status, _, headers) = read_response_head(&fields, &mut block)?;
            let date = fields.get("warc-date").and_then(|date| date.parse::<Timestamp>().ok()).unwrap_or_default();
            // A revisit of a page that was not modified stands for the page.
            let status = if kind == "revisit" && status == 304 { 200 } else { status };
            let place = Place::Warc { head: place, payload: None };
            Record::new(&link.url, date.as_millisecond() as f64, status, &headers, place).map_or(
                Item::Other,
                |record| {
                    let page = fields.get("webvac-page").or(fields.get("warc-page-id")).map(Arc::from);
                    let record = Record { page, lacks_body: fields.get("warc-truncated").is_some(), ..record };
                    let refers_to = (kind == "revisit")
                        .then(|| url_in(&fields, "warc-refers-to-target-uri").unwrap_or(link.url.clone()));
                    Item::Response(link, Box::new(Response { record, digest: text("warc-payload-digest"), refers_to }))
                },
            )
        }
        _ => Item::Other,
    };
    io::copy(&mut block, &mut io::sink())?;
    if block.limit() > 0 { Err(damaged("the record is cut short")) } else { Ok(item) }
}

/// Moves to the next place where a record may start, or to the end.
fn skip_to(reader: &mut (impl BufRead + Seek), magic: &[u8]) -> io::Result<()> {
    let mut matched = 0;
    for byte in reader.by_ref().bytes() {
        let byte = byte?;
        matched = if byte == magic[matched] { matched + 1 } else { usize::from(byte == magic[0]) };
        if matched == magic.len() {
            return reader.seek_relative(-(matched as i64));
        }
    }
    Ok(())
}

pub fn index(file: &Span, is_gzip: bool) -> io::Result<Contents> {
    let (mut reader, mut contents, mut items) = (file.open()?, Contents::default(), Vec::new());
    while has_more(&mut reader)? && !contents.is_solid {
        let start = reader.stream_position()?;
        let place = WarcRecord { from: file.from(start), is_gzip };
        let item = if is_gzip {
            let mut member = BufReader::new(GzDecoder::new(&mut reader));
            // Reading to the member's end also checks its CRC.
            read_item(&mut member, place).and_then(|item| {
                contents.is_solid = has_more(&mut member)? && member.fill_buf()?.starts_with(b"W");
                io::copy(&mut member.take(if contents.is_solid { 0 } else { u64::MAX }), &mut io::sink()).map(|_| item)
            })
        } else {
            read_item(&mut reader, place)
        };
        match item {
            Ok(Item::Other) => {}
            Ok(item) => items.push(item),
            Err(error) => {
                contents.damage.get_or_insert((start, error));
                reader.seek(io::SeekFrom::Start(start + 1))?;
                skip_to(&mut reader, if is_gzip { GZIP_MAGIC } else { WARC_MAGIC })?;
            }
        }
        // A request stands near its response, so only recent ones need be kept.
        if items.len() >= 2 * PAIRING_WINDOW {
            contents.responses.extend(take_paired(&mut items, PAIRING_WINDOW));
        }
    }
    contents.responses.extend(take_paired(&mut items, usize::MAX));
    Ok(contents)
}

const PAIRING_WINDOW: usize = 256;

/// Gives each response its request, by `WARC-Concurrent-To` or else as its neighbour, and takes out the first `count` items.
fn take_paired(items: &mut Vec<Item>, count: usize) -> Vec<Response> {
    let mut responses = HashMap::new();
    for (at, item) in items.iter().enumerate() {
        if let Item::Response(link, _) = item {
            responses
                .extend([Some(&link.id), link.concurrent_to.as_ref()].into_iter().flatten().map(|id| (id.clone(), at)));
        }
    }
    let mut is_paired = vec![false; items.len()];
    for at in 0..items.len() {
        let Item::Request(link, _) = &items[at] else { continue };
        let linked = link
            .concurrent_to
            .iter()
            .chain([&link.id])
            .find_map(|id| responses.get(id).filter(|_| !id.is_empty()).copied());
        let is_neighbour = |other: &usize| {
            matches!(items.get(*other), Some(Item::Response(own, _)) if own.url == link.url && own.concurrent_to.is_none())
                && !is_paired[*other]
                && link.concurrent_to.is_none()
        };
        if let Some(other) = linked.or_else(|| [at.wrapping_sub(1), at + 1].into_iter().find(is_neighbour))
            && let Item::Request(_, request) = std::mem::replace(&mut items[at], Item::Other)
            && let Item::Response(_, response) = &mut items[other]
        {
            response.record.note_request(&request);
            is_paired[other] = true;
        }
    }
    let taken = items.drain(..count.min(items.len()));
    taken.filter_map(|item| if let Item::Response(_, response) = item { Some(*response) } else { None }).collect()
}

fn open(record: &WarcRecord) -> io::Result<(u16, Stored)> {
    let file = record.from.open()?;
    let reader: Box<dyn BufRead + Send> =
        if record.is_gzip { Box::new(BufReader::new(GzDecoder::new(file))) } else { Box::new(file) };
    let (fields, mut block) = open_block(reader)?;
    let (status, reason, headers) = read_response_head(&fields, &mut block)?;
    Ok((status, Stored { reason, headers, body: Box::new(block), is_decoded: false }))
}

pub fn read(head: &WarcRecord, payload: Option<&WarcRecord>) -> io::Result<Stored> {
    let (status, own) = open(head)?;
    let Some((_, original)) = payload.map(open).transpose()? else { return Ok(own) };
    if own.headers.0.is_empty() || status == 304 {
        return Ok(original);
    }
    // The payload is encoded as its own record says.
    let is_about_encoding = |name: &str| name.ends_with("-encoding");
    let kept = own.headers.0.iter().filter(|header| !is_about_encoding(&header.name));
    let taken = original.headers.0.iter().filter(|header| is_about_encoding(&header.name));
    let headers = kept.chain(taken).map(|header| (&header.name, &header.value)).collect();
    Ok(Stored { headers, reason: own.reason, ..original })
}
