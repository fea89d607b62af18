//! Causes, cookies, flows, findings and policies.

use serde_json::{Value, json};

use crate::support::*;

fn lines(rows: &Value, pointers: &[&str]) -> Vec<String> {
    let columns: Vec<_> = pointers.iter().map(|pointer| column(rows, pointer)).collect();
    let short = |text: &String| text.rsplit('/').next().unwrap().to_owned();
    let line = |row: usize| Vec::from_iter(columns.iter().map(|cells| short(&cells[row]))).join(" ");
    sorted((0..columns[0].len()).map(line).collect())
}

fn findings(scan: &Scan, args: &[&str]) -> Value {
    run(&[&["audit", scan.path(), "--json"], args].concat()).expect(0, "").json()
}

#[test]
fn a_request_is_put_down_to_the_script_that_wanted_it_and_names_the_go_between() {
    let site = Site::folder("audit");
    let scan = crawl(&[&site.url("/wrapped.html")]);
    let requests = lines(&scan.query("requests", &[]), &["/url", "/wanted_by/name", "/actor/name"]);
    for expected in [
        "menu app.js monitor.js",
        "basket app.js monitor.js",
        "timing.svg monitor.js monitor.js",
        "event sdk.js sdk.js",
    ] {
        assert!(requests.contains(&expected.into()), "{expected} is not in {requests:#?}");
    }
    assert_eq!(
        lines(&scan.query("cookies", &[]), &["/party", "/wanted_by/name", "/actor/name"]),
        ["localhost app.js helper.js"]
    );
    let chain = &scan.query("why", &["--request", "/menu"])[0]["chain"];
    assert_eq!(column(chain, "/relation")[..3], ["requested by", "on behalf of", "run by"]);

    let rows = scan.query("requests", &["--filter-list", &scan.desk().file("list", "/monitor.js\n/sdk.js")]);
    let blocked = lines(&rows, &["/blocked", "/url"]).into_iter().filter(|line| line.starts_with("indirectly"));
    assert_eq!(
        indexmap::IndexSet::<_>::from_iter(blocked).as_slice(),
        &["indirectly event", "indirectly timing.svg"].map(String::from)
    );
}

#[test]
fn an_identifier_is_followed_in_parts_encodings_hashes_and_redirects_and_nothing_else_is() {
    let site = Site::new(|seen| match &*seen.path {
        "/" => ok(page_file("audit/flows.html")),
        "/sync" => redirect("//second.localhost:{port}/p.svg?partner=a81f3c92d7e4")
            .header("set-cookie", "uid=a81f3c92d7e4; SameSite=None; Secure"),
        _ => ok(PIXEL),
    });
    let scan = crawl(&[&site.url("/")]);
    let flows = scan.query("flows", &[]);
    let expected = [
        "hashed.localhost profile sha256 url",
        "nested.localhost profile base64 url",
        "packed.localhost profile sha1+base64+percent url",
        "part.localhost _ga plain url",
        "second.localhost uid plain location",
        "socket.localhost profile plain body",
        "zipped.localhost profile plain body",
    ];
    let found = lines(&flows, &["/party", "/key", "/encoding", "/where"]);
    // Whether base64 needs escapes depends on its bytes.
    let unescaped = |line: &str| line.replace("+percent", "");
    assert_eq!(Vec::from_iter(found.iter().map(|line| unescaped(line))), expected.map(unescaped));
    let part = &scan.query("flows", &["--party", "part.localhost"])[0];
    assert!(part["token"].as_str().unwrap().starts_with("153338903.") && part["read_by"] == part["sent_by"], "{part}");
    assert_eq!(column(&scan.query("why", &["--cookie", "_ga"])[0]["leaks"], "/party"), ["part.localhost"]);
    let cookies =
        lines(&findings(&scan, &[]), &["/rule", "/key"]).into_iter().filter(|line| line.starts_with("tracking-cookie"));
    assert_eq!(Vec::from_iter(cookies), ["tracking-cookie _ga"]);
}

#[test]
fn the_cookies_that_are_kept_are_those_that_the_browser_sends() {
    let site = Site::new(|seen| match &*seen.path {
        "/shop/jar" => ok(page_file("audit/jar.html"))
            .header("set-cookie", "guarded=server; HttpOnly; Path=/")
            .header("set-cookie", "refused=1; Secure"),
        _ => ok(""),
    });
    let scan = crawl(&[&site.url_on("www.site.test", "/shop/jar"), "--allow-private"]);
    let cookies = scan.query("cookies", &[]);
    let (kept, lost): (Vec<_>, Vec<_>) = cookies.as_array().unwrap().iter().partition(|cookie| cookie["kept"] == true);
    let sent = site.log().into_iter().find(|seen| seen.path == "/shop/echo").unwrap();
    assert_eq!(
        lines(&json!(kept), &["/name", "/value"]),
        sorted(sent.header("cookie").split("; ").map(|pair| pair.replace('=', " ")).collect())
    );
    assert_eq!(
        lost.iter()
            .filter(|cookie| cookie["blocked_reason"].is_null())
            .map(|cookie| &cookie["name"])
            .collect::<Vec<_>>(),
        ["gone"]
    );
    assert_eq!(lost.len(), 9);
    let facts = |name: &str, keys: &[&str]| {
        let cookie = kept.iter().find(|cookie| cookie["name"] == name).unwrap();
        Value::from_iter(keys.iter().map(|key| cookie[key].clone()))
    };
    assert_eq!(facts("plain", &["domain", "path", "expires"]), json!(["www.site.test", "/shop", null]));
    assert_eq!(facts("lasting", &["lifetime", "same_site"]), json!([400 * 86400, "Strict"]));
    assert_eq!([facts("wide", &["domain"]), facts("guarded", &["http_only"])], [json!([".site.test"]), json!([true])]);
}

#[test]
fn tests_of_emoji_and_formats_and_a_chart_are_no_findings() {
    let site = Site::folder("audit");
    let scan = crawl(&[&site.url("/innocent.html")]);
    assert_eq!(findings(&scan, &[]), json!([]));
    assert_eq!(column(&scan.query("summary", &[]), "/fingerprinting_calls"), ["0"]);
}

#[test]
fn fingerprinting_recording_and_a_leaking_form_are_found_by_what_they_do() {
    for browser in both_browsers() {
        let site = Site::folder("audit");
        let scan = crawl_graphs(&[&site.url("/watching.html"), "--fill-forms", &browser]);
        let found = findings(&scan, &[]);
        let expected = [
            "fingerprinting localhost null",
            "fingerprinting localhost null",
            "fingerprinting localhost null",
            "form-leak spy.localhost email",
            "session-replay spy.localhost null",
            "tracker spy.localhost null",
            "tracking-cookie spy.localhost spy",
        ];
        assert_eq!(lines(&found, &["/rule", "/party", "/key"]), expected, "{browser}");
        let graph = scan.read(scan.records[0]["graph"]["path"].as_str().unwrap());
        assert!(column(&found, "/evidence/0").iter().all(|id| graph.contains(&format!("id=\"{id}\""))));
        assert!(site.log().iter().all(|seen| !seen.path.starts_with("/submitted")));
        assert_eq!(scan.records[0]["steps"], json!([{ "step": "fill-forms", "outcome": "done" }]));
    }
}

#[test]
fn a_policy_allows_what_it_was_written_from_and_fails_on_anything_more_every_time() {
    let (site, desk) = (Site::folder("audit"), Desk::new());
    let ([before, again, after], policy) = (
        ["/wrapped.html", "/wrapped.html", "/watching.html"].map(|path| crawl(&[&site.url(path)])),
        desk.path("policy"),
    );
    run(&["audit", again.path(), "--policy", &policy]).expect(2, "--write-policy");
    run(&["audit", before.path(), "--write-policy", &policy]).expect(0, "");
    run(&["audit", again.path(), "--policy", &policy]).expect(0, "within the policy");
    for _ in 0..2 {
        let failed = run(&["audit", after.path(), "--policy", &policy]);
        failed.expect(1, "outside the policy");
        assert!(
            failed.stdout.contains("party spy.localhost") && failed.stdout.contains("└─ done by script"),
            "{}",
            failed.stdout
        );
    }
    let outside = run(&["audit", after.path(), "--policy", &policy, "--json"]).json();
    let amended = std::fs::read_to_string(&policy).unwrap() + &column(&outside, "/allowed_by").join("\r\n");
    run(&["audit", after.path(), "--policy", &desk.file("amended", format!("\u{feff}{amended}"))]).expect(0, "");
}

#[test]
fn a_users_lists_add_owners_trackers_and_purposes() {
    let site = Site::folder("audit");
    let scan = crawl(&[&site.url("/wrapped.html")]);
    let trackers = |args: &[&str]| lines(&findings(&scan, args), &["/rule", "/party", "/owner"]);
    let file = |content: Value| scan.desk().file("list.json", content.to_string());
    assert_eq!(trackers(&[]), [""; 0]);
    let disconnect = json!({ "categories": { "Advertising": [{ "Ads Inc": { "https://ads.test/": ["ads.localhost"] } }], "Content": [{ "Files": { "/": ["cdn.localhost"] } }] } });
    assert_eq!(trackers(&["--tracker-list", &file(disconnect)]), ["tracker ads.localhost Ads Inc"]);
    let radar = json!({ "domain": "monitor.localhost", "owner": { "displayName": "Watch" }, "categories": ["CDN", "Analytics"] });
    assert_eq!(trackers(&["--tracker-list", &file(radar)]), ["tracker monitor.localhost Watch"]);
    assert_eq!(
        trackers(&["--filter-list", &scan.desk().file("easy", "||collector.localhost^")]),
        ["tracker collector.localhost null"]
    );
    run(&["audit", scan.path(), "--tracker-list", &file(json!({ "a": 1 }))]).expect(2, "has no domains");
    let database = scan.desk().file(
        "cookies.csv",
        "Cookies, 2027\r\nID;Category;Cookie / Data Key name;Domain;Wildcard match\r\n1;Marketing;the;;1",
    );
    assert_eq!(column(&scan.query("cookies", &["--cookie-database", &database]), "/purpose"), ["advertising"]);
}

#[test]
fn a_pages_text_stays_text_in_csv_markdown_and_a_policy() {
    let page = "<script src='//a.localhost:{port}/a.js'></script>";
    let site = Site::pages(&[
        ("/", page),
        ("/a.js", r"document.cookie = '@SUM(<b>\u202e[x](y) #z)=k2l9x7d8f3a1; max-age=9999999'"),
    ]);
    let (scan, desk) = (crawl(&[&site.url("/")]), Desk::new());
    assert!(run(&["graph", "cookies", scan.path(), "--csv"]).stdout.contains(",'@SUM("));
    let markdown = run(&["audit", scan.path(), "--markdown", "--write-policy", &desk.path("policy")]).stdout;
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&markdown));
    assert!(html.contains("&lt;b&gt;") && !html.contains("<a ") && !html.contains('\u{202e}'), "{html}");
    run(&["audit", scan.path(), "--policy", &desk.path("policy")]).expect(0, "");
}

#[test]
fn a_finding_has_the_phase_in_which_it_came_true() {
    let site = Site::folder("audit");
    let found = findings(&crawl(&[&site.url("/late.html"), "--consent=accept"]), &[]);
    let expected = [
        "fingerprinting vendor.localhost accepted",
        "tracker vendor.localhost before consent",
        "tracking-cookie vendor.localhost accepted",
    ];
    assert_eq!(lines(&found, &["/rule", "/party", "/phase"]), expected);
}

#[test]
fn cookies_that_a_response_cleared_are_not_kept() {
    let page = ok("<script>document.cookie = 'old=1'; fetch('clear').then(() => (document.cookie = 'new=1'))</script>");
    let site = Site::replies(vec![("/", page), ("/clear", ok("").header("clear-site-data", "\"cookies\""))]);
    assert_eq!(lines(&crawl(&[&site.url("/")]).query("cookies", &[]), &["/name", "/kept"]), ["new true", "old false"]);
}
