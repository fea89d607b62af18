//! Plants each kind of credential, has a page repeat them, and searches all that webvac writes.

use std::io::Read;
use std::path::Path;

use crate::support::*;

const PLANTED: [&str; 5] = ["tokenOfAnyScheme", "quotedParameter", "basicPassword1", "cookieValueHere", "short123"];

fn assert_none_under(folder: &Path) {
    for file in files_under(folder) {
        let (bytes, mut unpacked) = (std::fs::read(&file).unwrap_or_default(), Vec::new());
        let _ = flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut unpacked);
        let text =
            String::from_utf8_lossy(&[file.as_os_str().as_encoded_bytes(), &bytes, &unpacked].concat()).into_owned();
        assert_eq!(PLANTED.iter().find(|secret| text.contains(**secret)), None, "{file:?}");
    }
}

#[test]
fn no_credential_is_in_any_file_of_a_crawl_temporary_ones_included() {
    let site = Site::new(|seen| match seen.path.split('?').next().unwrap() {
        "/" => ok(page_file("secrets/repeats.html")),
        "/echo" => ok(PLANTED.join(" ")),
        _ => ok("").ending(if seen.path == "/held" { Ending::NoAnswer } else { Ending::Proper }),
    });
    let desk = Desk::new();
    let temporary = Path::new(&desk.file("t/keep", "")).parent().unwrap().to_owned();
    let headers = [
        "Authorization: ApiKey tokenOfAnyScheme",
        r#"X-Login: Custom user="a", key="quotedParameter""#,
        "X-Basic: Basic YTpiYXNpY1Bhc3N3b3JkMQ==",
        "Cookie: id=cookieValueHere; key=short123; language=en",
    ];
    let (first, held) = (site.url("/?key=tokenOfAnyScheme"), site.url("/held"));
    let options = [&*first, &held, "--warc", "--har", "--format", "all", "--depth", "1", "--timeout", "100", "-v"];
    let args: Vec<_> = headers.iter().flat_map(|header| ["-H", header]).chain(options).collect();
    let child = desk.command(&args).env("TMPDIR", &temporary).spawn().unwrap();
    let journal = || std::fs::read_to_string(desk.scan_folder()?.join("meta/journal.jsonl")).ok();
    wait_until("the first page is saved", || journal().is_some_and(|lines| lines.ends_with('\n')));
    assert_none_under(desk.0.path());
    signal(child.id(), libc::SIGINT);
    let run = Run::from(child.wait_with_output().unwrap());
    run.expect(130, "leaves them in the scan: language");
    assert!(journal().unwrap().contains(r#""title":"[redacted] [redacted]"#));
    desk.file("log", run.stderr);
    assert_none_under(desk.0.path());
}

#[test]
fn a_cookie_that_is_not_ascii_is_read_as_sent_and_so_redacted() {
    let (site, desk) = (Site::pages(&[("/", "")]), Desk::new());
    let cookies = desk.file("cookies", "localhost\tFALSE\t/\tFALSE\t0\tn日\tgeheim日本wört12345");
    let scan = desk.crawl(&[&site.url("/"), "--cookies", &cookies, "--har"]);
    let har = scan.read(&column(&scan.records[0]["files"], "/path")[0]);
    assert!(har.contains("n日=[redacted]") && !har.contains("geheim"), "{har}");
}
