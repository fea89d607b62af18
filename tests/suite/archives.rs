use std::io::Read;

use serde_json::{Value, json};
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
    let scan = crawl(&[&site.url("/"), "--warc"]);
    assert_eq!((&scan.meta["bodies_not_archived"], &scan.records[0]["not_archived"]), (&json!(0), &json!([])));
    let records = warc_records(&scan);
    let reasons: Vec<_> = records.iter().map(|record| record.field("WARC-Truncated")).collect();
    assert_eq!(reasons.concat(), "unspecified");
}

fn index_of(scan: &Scan) -> Vec<(String, Value)> {
    let fields = |line: &str| serde_json::from_str(&line[line.find(" {").unwrap()..]).unwrap();
    let path = |line: &str| line.split([')', ' ']).nth(1).unwrap_or_default().to_owned();
    scan.read("archive/index.cdxj").lines().map(|line| (path(line), fields(line))).collect()
}

#[test]
fn the_index_tells_requests_apart_as_replay_tools_do() {
    let page = page_file("archives/posts.html");
    let site = Site::new(move |seen| ok(if seen.path == "/" { page.clone() } else { seen.path.clone() }));
    let index = index_of(&crawl(&[&site.url("/"), "--warc"]));
    let keys: Vec<_> = index.iter().map(|(key, fields)| (&**key, fields["requestBody"].as_str())).collect();
    let expected = [
        ("/", None),
        ("/a/~b?a=2&a-b=1&e&u=http://c/?d=1", None),
        ("/api?__wb_method=post&n=1&n.2_=a+b", Some("n=1&n.2_=a+b")),
        ("/api?__wb_method=post&n=2", Some("n=2")),
        ("/api?__wb_method=post&q=x%20%c3%a9", Some("q=x+%C3%A9")),
    ];
    assert_eq!(keys, expected);
}

#[test]
fn an_archive_has_what_another_width_needs_and_the_graph_does_not() {
    let page = page_file("archives/responsive.html");
    let site = Site::new(move |seen| match &*seen.path {
        "/1" => ok(page.clone()),
        "/main.css" => ok("@font-face { font-family: a; src: url(font.woff2) } p:hover { background: url(hover.svg) }"),
        "/lazy.svg" => redirect("/moved.svg"),
        "/huge.svg" => ok(vec![b' '; 2 << 20]),
        path => ok(format!("<svg xmlns='http://www.w3.org/2000/svg' id='{path}'/>")),
    });
    let desk = Desk::new();
    let list = desk.file("list", "/advert.");
    let options = ["--warc", "--har", "--max-download", "1", "--block", &list, "-j", "1", "--format", "json,wacz"];
    let scan = desk.crawl(&[&[&*site.url("/1")], &options[..]].concat());
    let records = warc_records(&scan);
    let own = records
        .iter()
        .filter(|record| record.field("WARC-Type") == "response" && record.field("WebVac-Supplement") == "true");
    let own = sorted(own.map(|record| record.field("WARC-Target-URI").replace(&site.url("/"), "")).collect());
    assert_eq!(own, ["a,2x.svg", "font.woff2", "hover.svg", "icon.svg", "lazy.svg", "moved.svg", "narrow.svg"]);
    assert_eq!(
        sorted(column(&scan.query("requests", &[]), "/url")),
        ["/1", "/a.svg", "/main.css", "/wide.svg"].map(|path| site.url(path))
    );
    assert_eq!((site.hits("/advert.svg"), &scan.records[0]["not_archived"]), (0, &json!([site.url("/huge.svg")])));
    let icon = site.log().into_iter().find(|seen| seen.path == "/icon.svg").unwrap();
    assert!(icon.header("accept").starts_with("image/") && icon.header("referer") == site.url("/"));

    let mut wacz = zip::ZipArchive::new(std::fs::File::open(scan.root.join("scrape/localhost.wacz")).unwrap()).unwrap();
    assert!((0..wacz.len()).all(|file| wacz.by_index(file).unwrap().compression() == zip::CompressionMethod::Stored));
    let pages = std::io::read_to_string(wacz.by_name("pages/pages.jsonl").unwrap()).unwrap();
    assert!(pages.contains(r#""title":"Photos","text":"Two\nlines""#), "{pages}");
    assert!(find(&records, "resource", &format!("urn:thumbnail:{}", site.url("/1"))).block.starts_with(b"\x89PNG"));
}

#[test]
fn media_that_is_served_in_ranges_is_archived_whole() {
    const SIZE: usize = 300_000;
    let header =
        b"RIFF\xd8\x93\x04\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\xb4\x93\x04\0";
    let sound = [&header[..], &[0x80; SIZE - 44]].concat();
    let site = Site::new(move |seen| {
        let start = seen.header("range").strip_prefix("bytes=").and_then(|range| range.split('-').next()?.parse().ok());
        match start.map(|start: usize| (start, SIZE.min(start + 100_000))) {
            _ if seen.path == "/" => ok("<audio src=a.wav preload=auto onloadedmetadata='this.id = 1'></audio>"),
            Some((start, end)) => ok(&sound[start..end])
                .status(206)
                .header("content-range", &format!("bytes {start}-{}/{SIZE}", end - 1))
                .header("content-type", "audio/wav"),
            None => ok(&sound[..]).header("content-type", "audio/wav"),
        }
    });
    let scan = crawl(&[&site.url("/"), "--warc", "--wait-for", "audio[id]"]);
    let statuses: Vec<_> = index_of(&scan)
        .into_iter()
        .filter(|(key, _)| key == "/a.wav")
        .map(|(_, fields)| fields["status"].clone())
        .collect();
    assert_eq!((statuses, &scan.records[0]["not_archived"]), (vec![json!("200")], &json!([])));
    assert!(
        warc_records(&scan)
            .iter()
            .any(|record| record.field("WARC-Type") == "response" && record.http().1.len() == SIZE)
    );
}

#[test]
fn each_supplement_that_is_not_fetched_is_listed_however_many_there_are() {
    let page = String::from_iter((0..2100).map(|number| format!("<img data-src={number}.png>")));
    let site = Site::new(move |seen| if seen.path == "/" { ok(&*page) } else { ok("busy").status(503) });
    let scan = crawl(&[&site.url("/"), "--warc"]);
    assert_eq!(scan.records[0]["not_archived"].as_array().unwrap().len(), 2100);
}

#[test]
fn supplements_take_no_login_to_another_site_and_reach_no_private_address() {
    let [private, rebound] = [(); 2].map(|()| Site::new(|_| ok("private")));
    let page = "<img data-src=own.png><img data-src=http://bank.test:{port}/other.png>";
    let page = format!(
        "{page}<img data-src={}><img data-src={}>",
        rebound.url_on("a.test", "/c.png"),
        private.url_on("lan.test", "/d.png")
    );
    let (site, desk) = (Site::new(move |seen| ok(if seen.path == "/" { &*page } else { "image" })), Desk::new());
    let cookies = desk.file("cookies", "www.test\tFALSE\t/\tFALSE\t0\ta\t1\nbank.test\tFALSE\t/\tFALSE\t0\tb\t2");
    // The browser takes the first rule for a port, and the guard any, so they differ as if the name had changed its address.
    let public = format!(
        "--browser-arg=--ip-address-space-overrides=127.0.0.1:{}=public,127.0.0.1:{1}=local,127.0.0.1:{1}=public",
        site.port, rebound.port
    );
    let scan = desk.crawl(&[&site.url_on("www.test", "/"), "--warc", "--cookies", &cookies, &public]);
    let sent = sorted(site.log().iter().map(|seen| format!("{} {}", seen.path, seen.header("cookie"))).collect());
    assert_eq!(sent, ["/ a=1", "/other.png ", "/own.png a=1"]);
    assert_eq!((rebound.hits("/c.png"), private.hits("/d.png")), (1, 0));
    assert!(warc_records(&scan).iter().all(|record| !record.block.ends_with(b"private")));
}
