use webvac::capture::body_hash;

use crate::support::*;

fn site_with(page: &'static str, others: Vec<(&'static str, Reply)>) -> Site {
    Site::new(move |seen| match (seen.path.as_str(), others.iter().find(|(path, _)| *path == seen.path)) {
        ("/", _) => ok(page),
        (_, Some((_, reply))) => reply.clone(),
        (path, None) if path.ends_with(".svg") => ok(PIXEL),
        _ => ok("1"),
    })
}

#[test]
fn redirects_keep_their_own_headers_and_cookies() {
    let hops = vec![("/a", redirect("/b").header("set-cookie", "hop=1")), ("/b", redirect("/c.svg"))];
    record(&site_with("<img id=i src=a>", hops), &[]).has(
        r#"img#i > request start > /a
           /a > request redirect > /b ~ {"name":"cookie","value":"hop=1"} ~ cookies=[{"name":"hop"
           /b > request redirect > /c.svg ~ http status=302
           /c.svg > request complete > img#i ~ http status=200"#,
    );
}

#[test]
fn hashes_are_of_the_bytes_before_any_charset_decoding() {
    let bodies: [(&str, &[u8]); 3] =
        [("/latin.js", b"// caf\xe9\r\n"), ("/marked.css", b"\xef\xbb\xbfp {}"), ("/binary", b"\x00\xff\xfe")];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut gzip, b"// packed").unwrap();
    let mut replies = bodies.map(|(path, body)| (path, ok(body))).to_vec();
    replies.push(("/packed.js", ok(gzip.finish().unwrap()).header("content-encoding", "gzip")));
    let page = "<script src=latin.js></script><script src=packed.js></script><link rel=stylesheet href=marked.css><script>fetch('binary').then((r) => r.blob())</script>";
    let graph = record(&site_with(page, replies), &[]);
    for (path, body) in bodies.into_iter().chain([("/packed.js", &b"// packed"[..])]) {
        graph.has(&format!("{path} > request complete ~ size={} response hash={}", body.len(), body_hash(body)));
    }
}

#[test]
fn a_script_has_the_hash_of_its_bytes_whatever_its_source_and_also_once_its_page_has_left() {
    let scripts: [(&str, &[u8], &str); 5] = [
        ("/plain.js", b"// plain", "utf-8"),
        ("/wide.js", "// \u{d7}".as_bytes(), "utf-8"),
        // These two decode to other bytes of the same length.
        ("/japanese.js", b"// \x81\x7e", "shift_jis"),
        ("/broken.js", b"// \xf0\x9f\x98 ", "utf-8"),
        ("/unparsable.js", b"(", "utf-8"),
    ];
    let tags: String = scripts.iter().map(|(path, ..)| format!("<script src={path}></script>")).collect();
    let page = format!("{tags}<script>onload = () => location = 'http://other.localhost:{{port}}/next'</script>");
    let reply =
        |(path, body, charset)| (path, ok(body).header("content-type", &format!("text/javascript; charset={charset}")));
    let scan = crawl_graphs(&[&site_with(
        page.leak(),
        [scripts.map(reply).to_vec(), vec![("/next", ok("<p>next"))]].concat(),
    )
    .url("/")]);
    let left = Graph::read(&scan.root.join(&column(&scan.record("/")["files"], "/path")[0]));
    for (path, body, _) in scripts {
        left.has(&format!("{path} > request complete ~ size={} response hash={}", body.len(), body_hash(body)));
    }
}

#[test]
fn workers_of_each_kind_are_recorded() {
    let page = include_str!("../pages/requests/workers-kind-recorded.html");
    let workers = vec![
        (
            "/dedicated.js",
            ok("importScripts('imported.js'); navigator.userAgent; fetch('from-dedicated').then(() => postMessage(1))"),
        ),
        ("/shared.js", ok("onconnect = (event) => fetch('from-shared').then(() => event.ports[0].postMessage(1))")),
        ("/service.js", ok("oninstall = (event) => event.waitUntil(fetch('from-service'))")),
    ];
    record(&site_with(page, workers), &["--wait-for", ".a.b.c"]).has(
        "app > execute > dedicated.js
         app > execute > shared.js
         app > execute > service.js
         app > request start > /dedicated.js
         dedicated.js > execute > imported.js
         dedicated.js > js call > WorkerNavigator.userAgent.get
         dedicated.js > request start > /from-dedicated
         shared.js > request start > /from-shared
         service.js > request start > /from-service",
    );
}

#[test]
fn a_service_workers_script_has_its_request_even_if_that_leaves_before_we_listen() {
    let page = include_str!("../pages/requests/many-service-workers.html");
    let site = Site::new(
        move |seen| if seen.path == "/" { ok(page) } else { ok("").header("content-type", "text/javascript") },
    );
    let graph = record(&site, &["--wait-for", "#done"]);
    assert_eq!(graph.matching("app > request start").len(), 20);
}

#[test]
fn a_service_worker_whose_script_fails_leaves_the_graph_whole() {
    let page = include_str!("../pages/requests/failing-service-workers.html");
    let throws = ok("/*thrower*/ throw new Error()").header("content-type", "text/javascript");
    let site = site_with(page, vec![("/missing.js", missing()), ("/throws.js", throws)]);
    let graph = crawl_graphs(&[&site.url("/"), "--wait-for", "#done"]).graph("/");
    graph.has(
        "app > request start > /missing.js
         app > request start > /throws.js
         app > execute > thrower",
    );
    assert!(!graph.page.is_partial(), "{:?}", graph.page.description);
}

#[test]
fn an_element_that_loaded_nothing_takes_no_request() {
    let page = include_str!("../pages/requests/element-loaded-nothing-takes.html");
    let graph = record(&site_with(page, vec![("/twice.js", ok("1").header("cache-control", "no-store"))]), &[]);
    graph.has(
        "script#app > request start > /imported.js
         app > execute > imported.js
         div#lazy-twin > request start > /lazy.svg
         div#inert-twin > request start > /inert.svg
         script#first > request start > /twice.js
         script#held > request start > /twice.js
         img#moved > request start > /second.svg
         p#later > request start > /first.svg",
    );
    graph.lacks(" ~ cache=shared").lacks(" ~ attribution=");
}

#[test]
fn a_request_keeps_its_element_however_busy_its_script() {
    let page = include_str!("../pages/requests/request-keeps-element-however.html");
    let graph = record(&site_with(page, vec![]), &[]);
    assert_eq!(graph.matching("script#made > request start").len(), 40);
    graph.lacks(" ~ cache=shared");
}

#[test]
fn a_request_with_no_stack_keeps_its_script_however_long_its_call_takes() {
    let graph = record(&site_with(include_str!("../pages/requests/slow-callbacks.html"), vec![]), &[]);
    assert_eq!(graph.matching("app > request start").len(), 10);
}

#[test]
fn css_requests_go_to_the_script_that_made_the_rule_or_are_marked() {
    let page = include_str!("../pages/requests/css-requests-go-script.html");
    crawl_graphs(&[&site_with(page, vec![("/a.css", ok("#e { background: url(sheet.svg) }"))]).url("/")])
        .graph("/")
        .has(
            "app > request start > /rule.svg
         app > request start > /adopted.svg
         app > request start > /added.svg ~ attribution=ambiguous
         app > request start > /nested.svg
         app > request start > /f.woff
         link#sheet > request start > /sheet.svg
         unknown actor parser > request start > /animated.svg
         style#unused > request start > /tie.svg ~ attribution=ambiguous",
        );
}

#[test]
fn a_fetch_that_was_answered_is_no_error_unless_it_was_cut_short() {
    let page = include_str!("../pages/requests/fetch-was-answered-no.html");
    let replies = vec![
        ("/none", ok("").status(204)),
        ("/empty", ok("")),
        ("/moved", redirect("/never")),
        ("/opaque.json", ok("{}").header("content-type", "application/json")),
        ("/long", ok("start").header("content-length", "1000").ending(Ending::Stall)),
    ];
    record(&site_with(page, replies), &[])
        .has(&format!(
            "/none > request complete > app ~ http status=204
         /empty > request complete > app ~ size=0 response hash={}
         /opaque.json > request complete > app
         /moved > request complete > app ~ http status=302
         /long > request error > app",
            body_hash(b"")
        ))
        .lacks(" ~ > /never");
}

#[test]
fn a_request_of_a_sheet_that_was_loaded_twice_is_in_doubt() {
    let page = include_str!("../pages/requests/request-sheet-was-loaded.html");
    let sheet =
        ok("p { background: url(back) }").header("content-type", "text/css").header("cache-control", "no-store");
    record(&Site::replies(vec![("/", ok(page)), ("/sheet.css", sheet)]), &[])
        .has("link > request start > /back ~ attribution=ambiguous");
}

#[test]
fn a_part_of_a_cached_file_has_its_own_size_and_hash() {
    let page = "<script>fetch('file').then((all) => all.text()).then(() => fetch('file', { headers: { Range: 'bytes=0-9' } })).then((part) => part.text())</script>";
    let file = ok("x".repeat(100))
        .header("cache-control", "max-age=999")
        .header("etag", "\"1\"")
        .header("accept-ranges", "bytes");
    let site = site_with(page, vec![("/file", file)]);
    record(&site, &[])
        .has(&format!("/file > request complete ~ size=10 response hash={} ~ http status=206", body_hash(&[b'x'; 10])));
    assert_eq!(site.hits("/file"), 1);
}

#[test]
fn headers_keep_their_order_and_their_bytes() {
    let moved = redirect("/café").header("set-cookie", "sid=deleted; Max-Age=0").header("set-cookie", "sid=café");
    let site = Site::new(move |seen| if seen.path == "/" { moved.clone() } else { ok("there") });
    let scan = crawl(&[&site.url("/"), "--warc"]);
    assert_eq!(scan.records[0]["error"], serde_json::Value::Null);
    let storage = scan.query("storage", &[]);
    assert_eq!([column(&storage, "/action"), column(&storage, "/value")], [["delete", "set"], ["deleted", "café"]]);
    let served = "location: /café\r\nset-cookie: sid=deleted; Max-Age=0\r\nset-cookie: sid=café\r\n";
    assert!(
        crate::archives::warc_records(&scan)
            .iter()
            .any(|record| String::from_utf8_lossy(&record.block).contains(served))
    );
}

#[test]
fn a_url_that_the_browser_upgrades_keeps_its_element() {
    let page = "<p id=styled style='background: url(http://shop.test/a.svg)'>a</p><img id=gone src=http://shop.test/b.svg><script>gone.remove()</script>";
    let archive = Desk::new();
    let file = archive.file("a.har", har(&[har_entry("https://shop.test/", "text/html", page)]));
    crawl(&["--replay", &file]).graph("/").lacks("unknown actor").has(
        "p#styled > request start > /a.svg
         img#gone > request start > /b.svg",
    );
}

/// The renderer's cache reports a hit with the initiator of the first request for that URL.
#[test]
fn a_cached_request_does_not_go_to_what_asked_for_it_on_an_earlier_page() {
    let cached = |body: &str| ok(body).header("cache-control", "max-age=999");
    let site = Site::replies(vec![
        ("/1", ok("<link rel=stylesheet href=a.css><p>text<script type=module src=first.js></script>")),
        ("/2", ok("<link rel=stylesheet href=a.css><img id=own src=a.svg><script type=module src=second.js></script>")),
        ("/a.css", cached("p { background: url(a.svg) }")),
        ("/a.svg", cached(PIXEL)),
        ("/first.js", cached("import './shared.js'")),
        ("/second.js", cached("import './shared.js'")),
        ("/shared.js", cached("1")),
    ]);
    let graph = crawl(&[&site.url("/1"), &site.url("/2"), "-j", "1"]).graph("/2");
    graph.has("second.js > execute > shared.js \n img#own > request start > /a.svg");
    graph.lacks("link > request start > /a.svg").lacks("unknown actor");
    assert_eq!(site.hits("/shared.js"), 1);
}

#[test]
fn sockets_and_event_streams_are_their_scripts_requests() {
    let page = "<script>/*app*/ new EventSource('events'); new WebSocket('ws://localhost:{port}/socket')</script>";
    let events = ok("data: 1\n\n").header("content-type", "text/event-stream").ending(Ending::Stall);
    record(&site_with(page, vec![("/events", events)]), &[]).has(
        "app > request start > /events
         /socket > request complete > app ~ http status=101",
    );
}
