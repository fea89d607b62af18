use std::io::Read;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::*;

pub struct Record {
    offset: usize,
    head: String,
    pub block: Vec<u8>,
}

impl Record {
    pub fn field(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    fn http(&self) -> (String, &[u8]) {
        let end = self.block.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        (String::from_utf8_lossy(&self.block[..end]).into(), &self.block[end + 4..])
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

/// Reads one record from each gzip member, and checks its length and digests.
pub fn warc_records(scan: &Scan) -> Vec<Record> {
    let file = std::fs::read(
        files_under(&scan.root.join("archive")).iter().find(|file| file.extension().unwrap() == "gz").unwrap(),
    )
    .unwrap();
    let (mut rest, mut records) = (&file[..], Vec::new());
    while !rest.is_empty() {
        let (offset, mut bytes) = (file.len() - rest.len(), Vec::new());
        flate2::bufread::GzDecoder::new(&mut rest).read_to_end(&mut bytes).unwrap();
        let end = bytes.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        let record = Record {
            offset,
            head: String::from_utf8(bytes[..end].into()).unwrap(),
            block: bytes[end + 4..bytes.len() - 4].into(),
        };
        assert_eq!(
            (record.field("Content-Length"), record.field("WARC-Block-Digest")),
            (&*record.block.len().to_string(), &*digest(&record.block))
        );
        if matches!(record.field("WARC-Type"), "request" | "response") {
            assert_eq!(record.field("WARC-Payload-Digest"), digest(record.http().1));
        }
        // Only the full browser asks for it.
        if !record.field("WARC-Target-URI").ends_with("/favicon.ico") {
            records.push(record);
        }
    }
    records
}

fn find<'a>(records: &'a [Record], kind: &str, url: &str) -> &'a Record {
    records.iter().find(|record| record.field("WARC-Type") == kind && record.field("WARC-Target-URI") == url).unwrap()
}

/// Two pages with a redirect, a frame, a POST, a worker, a stream that never ends, and a compressed script that both use.
fn archived_site() -> (Site, Scan) {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut gzip, b"// caf\xe9").unwrap();
    let page = "<script src=old.js></script><iframe src=frame></iframe><script>fetch('post', { method: 'POST', body: 'a=1' }).then((r) => r.text()); new EventSource('stream'); new Worker('w.js')</script>";
    let site = Site::replies(vec![
        ("/1", ok(page)),
        ("/2", ok("<script src=new.js></script>")),
        ("/old.js", redirect("/new.js")),
        ("/frame", ok("frame")),
        ("/post", ok("posted")),
        ("/w.js", ok("1")),
        (
            "/new.js",
            ok(gzip.finish().unwrap()).header("content-encoding", "gzip").header("cache-control", "max-age=999"),
        ),
        ("/stream", ok("data: 1\n\n").header("content-type", "text/event-stream").ending(Ending::Stall)),
    ]);
    let scan = crawl(&[
        &site.url("/1"),
        &site.url("/2"),
        "--warc",
        "--har",
        "-j",
        "1",
        "--delay",
        "3s",
        "--format",
        "json,wacz",
    ]);
    scan.run.expect(0, "missing in the archive: 1");
    (site, scan)
}

#[test]
fn the_warc_has_each_exchange_with_its_decoded_body_once() {
    let (site, scan) = archived_site();
    let records = warc_records(&scan);
    let find = |kind, path: &str| find(&records, kind, &site.url(path));
    let (head, body) = find("response", "/new.js").http();
    assert!(body == b"// caf\xe9" && head.ends_with("content-length: 7") && !head.contains("\ncontent-encoding"));
    assert_eq!(find("revisit", "/new.js").field("WARC-Payload-Digest"), digest(body));
    assert_eq!(
        (
            records[0].field("WARC-Type"),
            find("request", "/post").http().1,
            find("response", "/stream").field("WARC-Truncated")
        ),
        ("warcinfo", &b"a=1"[..], "time")
    );
    for seen in site.log() {
        assert_eq!(
            find("request", &seen.path).field("WARC-Concurrent-To"),
            find("response", &seen.path).field("WARC-Record-ID")
        );
    }
}

#[test]
fn graph_har_and_warc_tell_of_the_same_requests_and_bytes() {
    let (_site, scan) = archived_site();
    let records = warc_records(&scan);
    let har: Value = serde_json::from_str(&scan.read(&column(&scan.record("/1")["files"], "/path")[0])).unwrap();
    let requests = scan.query("requests", &["--page", "/1"]);
    assert_eq!(har["log"]["entries"].as_array().unwrap().len(), requests.as_array().unwrap().len() + 1);
    for request in
        requests.as_array().unwrap().iter().filter(|request| request["hash"] != "" && request["status"] != 404)
    {
        let entry = har["log"]["entries"]
            .as_array()
            .unwrap()
            .iter()
            .rfind(|entry| entry["_requestId"] == request["request_id"])
            .unwrap();
        let record = find(&records, "response", entry["request"]["url"].as_str().unwrap());
        assert_eq!(record.field("WebVac-Request-ID"), request["request_id"].to_string());
        assert!(
            request["hash"] == entry["response"]["content"]["_hash"]
                && request["hash"] == webvac::capture::body_hash(record.http().1)
        );
    }
    assert!(har.to_string().contains(r#""encoding":"base64","text":"Ly8gY2Fm6Q==""#));
}

#[test]
fn the_index_is_sorted_and_points_at_its_records() {
    let (site, scan) = archived_site();
    let (index, records) = (scan.read("archive/index.cdxj"), warc_records(&scan));
    assert!(
        index.lines().is_sorted()
            && index.contains(&format!("\"offset\":\"{}\"", find(&records, "response", &site.url("/frame")).offset))
    );
    let wacz = zip::ZipArchive::new(std::fs::File::open(scan.root.join("scrape/localhost.wacz")).unwrap()).unwrap();
    assert_eq!(wacz.len(), 5);
}

#[test]
fn a_body_that_the_browser_did_not_want_is_no_lost_connection() {
    let site = Site::replies(vec![("/", ok("<script src=gone.js></script>")), ("/gone.js", ok("gone").status(404))]);
    let records = warc_records(&crawl(&[&site.url("/"), "--warc"]));
    let reasons: Vec<_> = records.iter().map(|record| record.field("WARC-Truncated")).collect();
    assert_eq!(reasons.concat(), "unspecified");
}
