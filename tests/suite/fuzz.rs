//! The parsers that we wrote are given damaged input, and must answer or refuse, but never panic.
//! `FUZZ_SECONDS=120` runs each for that long, from a new seed.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::{TestRng, TestRunner};
use webvac::analysis::{Analysis, Subject};
use webvac::capture::DocumentLog;
use webvac::graph::{self, PageGraph};

use crate::captures::{graphml, saved_logs};
use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const QUICK_CASES: usize = 300;
const WORDS: [&str; 14] =
    ["0", "1", "-1", "4294967295", "99999999999999999999", "\"", "\r", "\n", "\t", ",", ";", "é😀", "\0", "null"];

fn mutate(bytes: &mut Vec<u8>, rng: &mut TestRng) {
    let place = |rng: &mut TestRng| {
        let start = rng.random_range(0..=bytes.len());
        let longest = [0, 1, 8, 200][rng.random_range(0..4)];
        start..bytes.len().min(start + rng.random_range(0..=longest))
    };
    let (here, elsewhere) = (place(rng), place(rng));
    // A changed digit mostly leaves the syntax whole, and so reaches the code behind the parser.
    let digit = bytes[here.start..].iter().position(u8::is_ascii_digit).map(|after| here.start + after);
    match (rng.random_range(0..8), digit) {
        (0, _) => drop(bytes.splice(here, WORDS[rng.random_range(0..WORDS.len())].bytes())),
        (1, _) => drop(bytes.splice(here, bytes[elsewhere].to_vec())),
        (2, _) => drop(bytes.splice(here, [rng.random()])),
        (3, _) | (_, None) => drop(bytes.drain(here)),
        (_, Some(at)) => bytes[at] = rng.random_range(b'0'..=b'9'),
    }
}

/// `parse` says whether it accepted the input, as it must each sample.
fn fuzz(samples: &[Vec<u8>], parse: impl Fn(&[u8]) -> bool) {
    assert!(samples.iter().all(|sample| parse(sample)));
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let mut rng = if seconds == 0 { TestRunner::deterministic() } else { TestRunner::default() }.new_rng();
    let (end, mut cases, mut accepted) = (Instant::now() + Duration::from_secs(seconds), 0, 0);
    while cases < QUICK_CASES || Instant::now() < end {
        let mut bytes = samples[cases % samples.len()].clone();
        (0..rng.random_range(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&bytes)));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("on {}", bytes.escape_ascii())));
        cases += 1;
    }
    println!("{accepted} of {cases} were accepted");
    assert!(accepted > 0);
}

fn query(page: &PageGraph) {
    let analysis = Analysis::new(page);
    for subject in [Subject::Request(String::new()), Subject::Script(String::new()), Subject::Stored("a".into())] {
        analysis.why(&subject);
    }
    graph::validate(page);
    graph::to_classic(page);
    page.page_root().map(|root| graph::Replay::new(page, None).html(root));
}

#[test]
fn lists_give_only_web_urls() {
    let samples = ["a.com\nbücher.de/x,y # c", "Title\r\nRank;Name;URL\r\n1;\"b\r\nc\";a.com\r\n2;d;http://[::1]:80/"];
    fuzz(&samples.map(Vec::from), |bytes| {
        let mut urls = Vec::new();
        webvac::config::add_lines(&String::from_utf8_lossy(bytes), &mut urls);
        assert!(urls.iter().all(|each| each.url.starts_with("http") && each.url.parse::<url::Url>().is_ok()));
        !urls.is_empty()
    });
}

#[test]
fn cookie_files_are_read_or_refused_with_no_value_in_the_message() {
    let json = r#"[{"name":"a","value":"SECRET","domain":"a.com","expires":60,"partitionKey":"https://b.com"}]"#;
    let netscape = "# Netscape\n#HttpOnly_.a.com\tTRUE\t/\tTRUE\t0\ta\tSECRET\na.com  false  /  false  9  b  SECRET";
    let desk = Desk::new();
    fuzz(&[json, netscape].map(Vec::from), |bytes| {
        let read = webvac::config::read_cookies(desk.file("cookies", bytes).as_ref());
        read.inspect_err(|error| assert!(!error.to_string().contains("SECRET"))).is_ok()
    });
}

#[test]
fn a_journal_is_read_as_far_as_it_is_sound() {
    let (desk, fixture) = (Desk::new(), Path::new(ROOT).join("fixtures/scan-format-1/meta"));
    desk.file("meta/meta.json", fs::read(fixture.join("meta.json")).unwrap());
    fuzz(&[fs::read(fixture.join("journal.jsonl")).unwrap()], |bytes| {
        desk.file("meta/journal.jsonl", bytes);
        let (scan, _) = webvac::scan::Scan::open(desk.0.path()).unwrap();
        let entries: Vec<_> = scan.entries().unwrap().flatten().collect();
        for path in entries.iter().flat_map(|entry| &entry.files).flat_map(|path| scan.file(path)) {
            assert!(path.starts_with(desk.0.path()) && !path.iter().any(|part| part == ".."));
        }
        !entries.is_empty()
    });
}

#[test]
fn any_batches_give_a_graph() {
    let logs = saved_logs();
    let sample = |(number, log): (usize, &DocumentLog)| format!("{number}\n{}", log.batches.join("\n")).into();
    fuzz(&logs.iter().enumerate().map(sample).collect::<Vec<_>>(), |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.lines().map(String::from);
        let Some(log) = lines.next().and_then(|number| logs.get(number.parse::<usize>().ok()?)) else { return false };
        let page = graph::build(&DocumentLog { batches: lines.collect(), ..log.clone() }).graph;
        query(&page);
        !page.is_partial()
    });
}

#[test]
fn any_graphml_that_is_read_can_be_queried() {
    fuzz(&saved_logs().iter().map(graphml).collect::<Vec<_>>(), |bytes| graph::read(bytes).inspect(query).is_ok());
}

#[test]
fn archives_are_indexed_or_refused() {
    let page = warc_response("https://a.example/", "200 OK\nContent-Type: text/html\nContent-Length: 4", b"page");
    let request = warc_record("request", "https://a.example/", "", b"POST / HTTP/1.1\r\nHost: a.example\r\n\r\na=1");
    let har = har(&[har_entry("https://a.example/", "text/html", "page")]).into_bytes();
    let samples = [
        [&*page, &request].concat(),
        [gzip(&page), gzip(&request)].concat(),
        zipped(&[("archive/a.warc.gz", &gzip(&page))], zip::CompressionMethod::Stored),
        zipped(&[("a.har", &har)], zip::CompressionMethod::Deflated),
        har,
    ];
    let desk = Desk::new();
    fuzz(&samples, |bytes| webvac::replay::Replay::open(&[desk.file("archive", bytes).into()]).is_ok());
}
