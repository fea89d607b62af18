//! Writes small archives, as other tools do.

use std::io::Write;

use serde_json::{Value, json};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zipped(files: &[(&str, &[u8])], method: zip::CompressionMethod) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn warc_record(kind: &str, url: &str, fields: &str, block: &[u8]) -> Vec<u8> {
    let head = format!(
        "WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: 2018-02-09T20:30:34Z\r\n{fields}Content-Length: {}\r\n\r\n",
        block.len()
    );
    [head.as_bytes(), block, b"\r\n\r\n"].concat()
}

/// `head` is the status and the headers, on lines of their own.
pub fn warc_response(url: &str, head: &str, body: &[u8]) -> Vec<u8> {
    warc_record(
        "response",
        url,
        "",
        &[format!("HTTP/1.1 {}\r\n\r\n", head.replace('\n', "\r\n")).as_bytes(), body].concat(),
    )
}

pub fn har_entry(url: &str, kind: &str, text: &str) -> Value {
    json!({
        "startedDateTime": "2024-04-14T13:47:08.943+02:00",
        "request": { "method": "GET", "url": url, "headers": [] },
        "response": { "status": 200, "headers": [], "content": { "mimeType": kind, "text": text } },
    })
}

pub fn har(entries: &[Value]) -> String {
    format!("{:#}", json!({ "log": { "version": "1.2", "entries": entries } }))
}
