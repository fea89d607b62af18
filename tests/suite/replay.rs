use std::io::Read;
use std::net::{TcpListener, UdpSocket};

use serde_json::{Value, json};
use zip::CompressionMethod::{Deflated, Stored};

use crate::support::*;

const HTML: &str = "200 OK\ncontent-type: text/html";

/// The page's title is what `script` gives, which may `await text(url, options)`.
fn probe(script: &str) -> String {
    format!(
        "<body><script>const text = async (...args) => (await fetch(...args)).text();
         (async () => {{ document.title = {script}; document.body.id = 'done' }})()</script>"
    )
}

fn replay(archive: impl AsRef<[u8]>, args: &[&str]) -> Scan {
    let desk = Desk::new();
    crawl(&[&["--replay", &desk.file("archive", archive)], args].concat())
}

fn probed(archive: impl AsRef<[u8]>) -> Scan {
    replay(archive, &["https://site.example/", "--wait-for", "#done"])
}

fn answers(scan: &Scan) -> [Vec<String>; 3] {
    let cookies = column(&scan.query("summary", &[]), "/cookies");
    [column(&json!(scan.records), "/third_parties"), cookies, column(&scan.query("scripts", &[]), "/hash")].map(sorted)
}

#[test]
fn a_replayed_scan_has_the_same_parties_cookies_and_scripts() {
    let site = Site::folder("shop");
    for option in ["--warc", "--har"] {
        let live = crawl(&[&site.url("/"), option]);
        let hits = site.log().len();
        let replayed = crawl(&["--replay", live.path(), "--depth", "1"]);
        assert_eq!((answers(&replayed), site.log().len()), (answers(&live), hits));
        assert_eq!(replayed.records[0]["third_parties"].as_array().unwrap().len(), 4);
        replayed.run.expect(0, "3 inexact, 0 missed").expect(0, "1 not in the archive");
    }
}

#[test]
fn an_exported_wacz_replays_and_a_replay_resumes() {
    let site = Site::pages(&[("/a", "<title>A</title>"), ("/b", "<title>B</title>")]);
    let live = crawl(&[&site.url("/a"), &site.url("/b"), "--warc", "--format", "json,wacz"]);
    let replayed = crawl(&["--replay", &format!("{}/scrape/localhost.wacz", live.path()), "--max-pages", "1"]);
    let resumed = Scan::checked(resume(&replayed.root, &["--max-pages", "2"]));
    assert_eq!((resumed.paths(), site.log().len()), (vec!["/a".into(), "/b".into()], 2));
}

#[test]
fn pages_see_their_origin_redirects_and_old_cookies() {
    let cookie = "set-cookie: old=1; Expires=Sun, 09 Feb 2020 20:30:34 GMT; Secure";
    let archive = [
        warc_response("http://site.example/", "301 Moved\nlocation: https://www.site.example/", b""),
        // The server sends its visitor round once, to see whether it keeps cookies.
        warc_response("https://www.site.example/", &format!("302 Found\nlocation: /\n{cookie}"), b""),
        warc_response(
            "https://www.site.example/",
            HTML,
            probe("[origin, isSecureContext, document.cookie]").as_bytes(),
        ),
    ];
    for named in ["http://site.example/", "site.example"] {
        assert_eq!(replay(archive.concat(), &[named]).records[0]["title"], "https://www.site.example,true,old=1");
    }
}

#[test]
fn bodies_come_in_their_true_encodings_however_they_were_stored() {
    let mut brotli = Vec::new();
    brotli::CompressorReader::new(&b"body"[..], 64, 5, 20).read_to_end(&mut brotli).unwrap();
    let stored = [
        ("content-encoding: br", brotli),
        ("content-encoding: zstd", zstd::encode_all(&b"body"[..], 1).unwrap()),
        ("content-encoding: gzip\ntransfer-encoding: chunked", {
            let bytes = gzip(b"body");
            [format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n0\r\n\r\n"].concat()
        }),
        ("content-encoding: gzip\ntransfer-encoding: chunked\ncontent-length: 99", b"body".into()),
        ("x-orig-content-encoding: br", b"body".into()),
        ("x-archive-orig-content-encoding: zstd", b"body".into()),
    ];
    let script = "await Promise.all([0, 1, 2, 3, 4, 5].map((n) => fetch(n).then(async (r) => r.headers.get('content-encoding') + ' ' + await r.text())))";
    let mut archive = warc_response("https://site.example/", HTML, probe(script).as_bytes());
    for (number, (headers, body)) in stored.iter().enumerate() {
        archive.extend(warc_response(&format!("https://site.example/{number}"), &format!("200 OK\n{headers}"), body));
    }
    assert_eq!(probed(archive).records[0]["title"], "br body,zstd body,gzip body,gzip body,br body,zstd body");
}

#[test]
fn requests_find_their_answers_and_the_graph_marks_how() {
    let post = |body: &str, answer| {
        let mut entry = har_entry("https://site.example/api", "text/plain", answer);
        (entry["request"]["method"], entry["request"]["postData"]) = ("POST".into(), json!({ "text": body }));
        entry
    };
    let script = r#"[await text('/q?b=2&a=1&t=' + Date.now()), await text('/q?a=1&b=3&t=' + Date.now()),
        await text('/api', { method: 'POST', body: '{"item":"b"}' }), await text('/api', { method: 'POST', body: `{"item":"a","r":${Math.random()}}` }),
        await text('/poll'), await text('/poll'), await text('/poll'), (await fetch('/tag.js?id=GTM-BBBB22')).status,
        await new Promise((resolve) => { window.new_2 = resolve; document.body.append(Object.assign(document.createElement('script'), { src: '/jsonp?callback=new_2' })) })]"#;
    let scan = probed(har(&[
        har_entry("https://site.example/", "text/html", &probe(script)),
        har_entry("https://site.example/q?a=1&b=3&t=1713095228943", "text/plain", "three"),
        har_entry("https://site.example/q?a=1&b=2&t=1713095228944", "text/plain", "two"),
        post(r#"{"item":"a","r":0.123456789}"#, "A"),
        post(r#"{"item":"b"}"#, "B"),
        har_entry("https://site.example/poll", "text/plain", "first"),
        har_entry("https://site.example/poll", "text/plain", "last"),
        har_entry("https://site.example/tag.js?id=GTM-AAAA11", "text/javascript", ""),
        har_entry("https://site.example/jsonp?callback=old_1", "text/javascript", "/**/old_1('called')"),
    ]));
    assert_eq!(scan.records[0]["title"], "two,three,B,A,first,last,last,404,called");
    let marks = ["null", "inexact", "inexact", "null", "inexact", "null", "null", "null", "miss", "inexact"];
    assert_eq!(column(&scan.query("requests", &[]), "/replay"), marks);
    assert_eq!(scan.meta["replay"], json!({ "exact": 5, "inexact": 4, "missed": 1 }));
    scan.graph("/")
        .has("/jsonp?callback=new_2 > request complete ~ replayed from=https://site.example/jsonp?callback=old_1");
}

#[test]
fn each_page_gets_the_files_of_its_own_recording() {
    let desk = Desk::new();
    for name in ["one", "two"] {
        let page =
            har_entry(&format!("https://{name}.example/"), "text/html", "<script src=//cdn.example/tag.js></script>");
        let tag = har_entry("https://cdn.example/tag.js", "text/javascript", &format!("document.title = '{name}'"));
        desk.file(&format!("archives/{name}.har"), har(&[page, tag]));
    }
    let scan = desk.crawl(&["--replay", &desk.path("archives"), "-j", "1"]);
    assert_eq!(sorted(column(&json!(scan.records), "/title")), ["one", "two"]);
}

/// A URL, and HTML with the name as its title.
fn named_page(name: &str) -> (String, String) {
    (format!("https://{name}.example/"), format!("<title>{name}</title>"))
}

fn titles_replayed_from(files: &[(&str, Vec<u8>)]) -> Vec<String> {
    let desk = Desk::new();
    files.iter().for_each(|(name, bytes)| drop(desk.file(&format!("archives/{name}"), bytes)));
    let scan = desk.crawl(&["--replay", &desk.path("archives"), "--no-graph"]);
    assert!(!scan.run.stderr.contains("warning"), "{}", scan.run.stderr);
    sorted(column(&json!(scan.records), "/title"))
}

#[test]
fn the_warc_layouts_of_other_tools_are_read() {
    let warc = |name: &str| warc_response(&named_page(name).0, HTML, named_page(name).1.as_bytes());
    let digest = "WARC-Payload-Digest: sha1:ABC\r\n";
    let original =
        warc_record("response", "https://cdn.example/old", digest, b"HTTP/2 200\r\n\r\n<title>revisit</title>");
    let revisit =
        warc_record("revisit", &named_page("revisit").0, digest, b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n");
    let pages = format!("{{\"format\":\"json-pages-1.0\"}}\n{}", json!({ "url": named_page("wacz").0 }));
    let in_wacz = [gzip(&warc("wacz")), gzip(&warc("frame"))].concat();
    let files = [
        ("wget.warc", warc_response("<https://wget.example/>", HTML, named_page("wget").1.as_bytes())),
        ("solid.WARC.GZ", gzip(&[warc("solid1"), warc("solid2")].concat())),
        ("first.warc.gz", gzip(&original)),
        ("second.warc.gz", gzip(&revisit)),
        ("a.wacz", zipped(&[("archive/a.warc.gz", &in_wacz), ("pages/pages.jsonl", pages.as_bytes())], Stored)),
    ];
    assert_eq!(titles_replayed_from(&files), ["revisit", "solid1", "solid2", "wacz", "wget"]);
}

#[test]
fn the_har_layouts_of_other_tools_are_read() {
    let with_content = |name: &str, content: Value| {
        let mut entry = har_entry(&named_page(name).0, "", "");
        entry["response"]["content"] = content;
        har(&[entry])
    };
    let in_file = |name| with_content(name, json!({ "mimeType": "text/html", "_file": "body.html" }));
    let base64 = json!({ "mimeType": "text/html", "encoding": "base64", "text": "PHRpdGxlPmJhc2U2NDwvdGl0bGU+" });
    let latin = har(&[har_entry(&named_page("latin").0, "text/html; charset=iso-8859-1", "<title>latín</title>")]);
    let in_zip = [in_file("zip"), named_page("zip").1];
    let files = [
        ("a.har.zip", zipped(&[("har.har", in_zip[0].as_bytes()), ("body.html", in_zip[1].as_bytes())], Deflated)),
        ("playwright/index.har", in_file("side").into()),
        ("playwright/body.html", named_page("side").1.into()),
        ("firefox.har", format!("\u{feff}{}", with_content("base64", base64)).replace('\n', "\r\n").into()),
        ("latin.har.gz", gzip(latin.as_bytes())),
    ];
    assert_eq!(titles_replayed_from(&files), ["base64", "latín", "side", "zip"]);
}

#[test]
fn a_damaged_file_is_named_and_the_rest_is_used() {
    let member = |name: &str| gzip(&warc_response(&format!("https://site.example/{name}"), HTML, b"page"));
    let cut = |bytes: &[u8]| bytes[..bytes.len() - 40].to_vec();
    let entries = ["/d", "/lost"].map(|path| har_entry(&format!("https://site.example{path}"), "text/html", "page"));
    let desk = Desk::new();
    desk.file("archives/holed.warc.gz", [member("a"), cut(&member("lost")), vec![0; 99], member("b")].concat());
    desk.file("archives/short.wacz", cut(&zipped(&[("archive/a.warc.gz", &member("c"))], Stored)));
    desk.file("archives/short.har", cut(har(&entries).as_bytes()));
    desk.file("archives/empty.har", "");
    let scan = desk.crawl(&["--replay", &desk.path("archives"), "--no-graph"]);
    assert_eq!(scan.paths(), ["/a", "/b", "/c", "/d"]);
    for name in
        ["holed.warc.gz is damaged", "short.wacz is damaged", "short.har is damaged", "empty.har cannot be read"]
    {
        scan.run.expect(0, name);
    }
}

#[test]
fn a_har_cannot_name_a_file_outside_its_folder() {
    let desk = Desk::new();
    let mut entry = har_entry("https://site.example/", "text/html", "");
    entry["response"]["content"]["_file"] = "../private.html".into();
    desk.file("private.html", "<title>private</title>");
    assert_eq!(desk.crawl(&["--replay", &desk.file("archives/a.har", har(&[entry]))]).records[0]["title"], "");
}

#[test]
fn what_cannot_be_replayed_is_named() {
    let desk = Desk::new();
    let archive = desk.file("a.har", har(&[har_entry("https://site.example/?page=1", "text/html", "one")]));
    let refusal = |args: &[&str], message| _ = Run::from(desk.command(args).output().unwrap()).expect(2, message);
    refusal(&["--replay", &desk.path("absent")], "cannot read --replay");
    refusal(&["--replay", &desk.file("notes.txt", "text")], "not a WARC, WACZ or HAR");
    refusal(&["--replay", &archive, "--proxy", "127.0.0.1:9"], "no --proxy");
    let scan = desk.crawl(&["--replay", &archive, "https://site.example/?page=2"]);
    scan.has_failed("/?page=2", "is not in the archive");
    scan.run.expect(1, "1 missed");
}

/// The live crawl shows that the listeners and the trace would notice.
#[cfg(target_os = "linux")]
#[test]
fn nothing_leaves_the_machine() {
    let tcp = TcpListener::bind("127.0.0.2:0").unwrap();
    let udp = UdpSocket::bind(tcp.local_addr().unwrap()).unwrap();
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    let page = page_file("offline/index.html").replace("{outside}", &udp.local_addr().unwrap().port().to_string());
    let desk = Desk::new();
    let traced = |args: &[&str]| {
        let mut command = std::process::Command::new("strace");
        command.args([
            "-f",
            "-yy",
            "--seccomp-bpf",
            "-e",
            "trace=connect,sendto,sendmsg,sendmmsg",
            "-o",
            &desk.path("trace"),
        ]);
        command
            .arg(webvac(&[]).get_program())
            .args(["crawl", "-o", &desk.path("out"), "--wait-for", "#done"])
            .args(args);
        Run::from(command.output().unwrap()).expect(0, "1 success");
        let trace = std::fs::read_to_string(desk.path("trace")).unwrap();
        // To learn which of its addresses has a route, the browser connects UDP sockets and sends nothing on them.
        let is_route_check = |line: &str| line.contains(" connect(") && line.contains("<UDP");
        let elsewhere = |line: &&str| {
            let names_address = line.contains("sa_family=AF_INET") && !line.contains("\"127.0.0.1\"");
            (names_address || line.contains("<UDP")) && !is_route_check(line)
        };
        (
            trace.lines().filter(elsewhere).map(String::from).collect::<Vec<_>>(),
            tcp.accept().is_ok(),
            udp.recv(&mut [0; 9]).is_ok(),
        )
    };
    let archive = desk.file("a.har", har(&[har_entry("http://localhost/", "text/html", &page)]));
    for browser in both_browsers() {
        assert_eq!(traced(&["--replay", &archive, &browser]), (vec![], false, false), "{browser}");
    }
    let site = Site::pages(&[("/", &page)]);
    let rules = format!("{}, EXCLUDE 127.0.0.2", BROWSER_ARGS[1].replace("MAP *.test 127.0.0.1, ", ""));
    let (calls, by_tcp, by_udp) = traced(&[&site.url("/"), BROWSER_ARGS[0], &rules, NO_MULTICAST, "--allow-private"]);
    assert!(!calls.is_empty() && by_tcp && by_udp);
}
