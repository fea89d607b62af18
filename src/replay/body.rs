//! Gives an archived body the content encoding that its server used.
//!
//! Archives disagree on what they store: some the bytes from the wire, some the decoded ones, and not all of those
//! say so in their headers. So the bytes themselves are tried.

use std::io::{self, Cursor, Read};

use flate2::Compression;
use flate2::read::{DeflateDecoder, GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder};

use super::record::Stored;

/// Enough for the first block of any encoding.
const SAMPLE_BYTES: u64 = 256 << 10;
const BUFFER_BYTES: usize = 8 << 10;

pub type Reader = Box<dyn Read + Send>;

#[derive(Clone, Copy, PartialEq)]
pub enum Coding {
    Gzip,
    Deflate,
    /// What some servers send as `deflate`.
    BareDeflate,
    Brotli,
    Zstd,
}

impl Coding {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Deflate | Self::BareDeflate => "deflate",
            Self::Brotli => "br",
            Self::Zstd => "zstd",
        }
    }

    fn named(name: &str) -> impl Iterator<Item = Self> {
        let all = [Self::Gzip, Self::Deflate, Self::BareDeflate, Self::Brotli, Self::Zstd].into_iter();
        all.filter(move |coding| name.trim_start_matches("x-").eq_ignore_ascii_case(coding.name()))
    }

    fn decoder<'a>(self, bytes: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(bytes)),
            Self::Deflate => Box::new(ZlibDecoder::new(bytes)),
            Self::BareDeflate => Box::new(DeflateDecoder::new(bytes)),
            Self::Brotli => Box::new(brotli::Decompressor::new(bytes, BUFFER_BYTES)),
            Self::Zstd => Box::new(zstd::Decoder::new(bytes)?),
        })
    }

    /// At the quickest setting, as the bytes only cross loopback.
    fn encoder(self, bytes: Reader) -> io::Result<Reader> {
        Ok(match self {
            Self::Gzip => Box::new(GzEncoder::new(bytes, Compression::none())),
            Self::Deflate | Self::BareDeflate => Box::new(ZlibEncoder::new(bytes, Compression::none())),
            Self::Brotli => Box::new(brotli::CompressorReader::new(bytes, 1 << 16, 0, 16)),
            Self::Zstd => Box::new(zstd::stream::read::Encoder::new(bytes, -5)?),
        })
    }

    fn is_used_in(self, sample: &[u8]) -> bool {
        self.decoder(sample).and_then(|decoder| io::copy(&mut decoder.take(1024), &mut io::sink())).is_ok()
    }
}

pub struct Payload {
    bytes: Reader,
    /// What the bytes are in now.
    coding: Option<Coding>,
    pub served_in: Option<Coding>,
}

/// The first bytes, and a reader that still has them.
pub fn peek(mut bytes: Reader, count: u64) -> io::Result<(Vec<u8>, Reader)> {
    let mut sample = Vec::new();
    bytes.by_ref().take(count).read_to_end(&mut sample)?;
    Ok((sample.clone(), Box::new(Cursor::new(sample).chain(bytes))))
}

fn is_chunked(sample: &[u8]) -> bool {
    let Some(end) = memchr::memmem::find(&sample[..sample.len().min(100)], b"\r\n") else { return false };
    let digits = String::from_utf8_lossy(&sample[..end]);
    usize::from_str_radix(digits.split(';').next().unwrap_or_default().trim(), 16).is_ok_and(|size| {
        let after = sample.get(size.saturating_add(end + 2)..).unwrap_or_default();
        after.starts_with(b"\r\n") || after.len() < 2 && (size == 0 || sample.len() as u64 == SAMPLE_BYTES)
    })
}

impl Payload {
    pub fn of(stored: Stored) -> io::Result<Self> {
        let Stored { headers, body, is_decoded, .. } = stored;
        let (mut sample, mut bytes) = peek(body, if is_decoded { 0 } else { SAMPLE_BYTES })?;
        if headers.get("transfer-encoding").is_some() && is_chunked(&sample) {
            (sample, bytes) = peek(Box::new(chunked_transfer::Decoder::new(bytes)), SAMPLE_BYTES)?;
        }
        let declared = headers.get("content-encoding");
        let coding =
            Coding::named(declared.unwrap_or_default()).find(|coding| !sample.is_empty() && coding.is_used_in(&sample));
        let original =
            declared.or(headers.get("x-archive-orig-content-encoding")).or(headers.get("x-orig-content-encoding"));
        Ok(Self { bytes, coding, served_in: coding.or(Coding::named(original.unwrap_or_default()).next()) })
    }

    pub fn decoded(self) -> io::Result<Self> {
        let Some(coding) = self.coding else { return Ok(self) };
        Ok(Self { bytes: coding.decoder(self.bytes)?, coding: None, ..self })
    }

    /// Changes the first `count` decoded bytes.
    pub fn with_start(self, count: u64, change: impl FnOnce(Vec<u8>) -> Vec<u8>) -> io::Result<Self> {
        let (mut this, mut start) = (self.decoded()?, Vec::new());
        this.bytes.by_ref().take(count).read_to_end(&mut start)?;
        Ok(Self { bytes: Box::new(Cursor::new(change(start)).chain(this.bytes)), ..this })
    }

    /// The bytes in `served_in`.
    pub fn into_reader(self) -> io::Result<Reader> {
        match (self.coding, self.served_in) {
            (Some(_), None) => Ok(self.decoded()?.bytes),
            (None, Some(coding)) => coding.encoder(self.bytes),
            _ => Ok(self.bytes),
        }
    }
}
