use serde_json::json;

use crate::support::*;

pub fn demo_site() -> String {
    format!("{}/fixtures/site/index.html", env!("CARGO_MANIFEST_DIR"))
}

fn demo_scan() -> Scan {
    crawl(&[&demo_site(), "--compress", "gzip"])
}

#[test]
fn summary_tells_what_each_party_did() {
    let summary = demo_scan().query("summary", &[]);
    assert_eq!(column(&summary, "/party"), ["127.0.0.1", "ads.localhost", "tags.localhost"]);
    assert_eq!(
        [&summary[2]["scripts"], &summary[2]["cookies"], &summary[2]["techniques"]],
        [&json!(2), &json!(["visitor"]), &json!(["canvas"])]
    );
}

#[test]
fn listings_are_filtered() {
    let scan = demo_scan();
    assert_eq!(column(&scan.query("requests", &["--party", "third"]), "/type"), ["Script", "Image"]);
    assert_eq!(column(&scan.query("scripts", &["--party", "tags.localhost"]), "/type"), ["external file", "eval"]);
    assert_eq!(column(&scan.query("storage", &["--script", "app.js"]), "/action"), ["read", "set"]);
    assert_eq!(column(&scan.query("calls", &["--text", "todataurl"]), "/fingerprinting"), ["canvas"]);
    assert_eq!(scan.query("frames", &[]).as_array().unwrap().len(), 1);
}

#[test]
fn why_explains_a_request_a_cookie_an_element_and_a_script() {
    let scan = demo_scan();
    let chain = &scan.query("why", &["--request", "pixel"])[0]["chain"];
    assert_eq!(
        column(chain, "/relation"),
        ["requested by", "created by", "run by", "run by", "inserted by", "run by", "written in"]
    );
    assert_eq!(column(&scan.query("why", &["--cookie", "visitor"])[0]["leaks"], "/party"), ["ads.localhost"]);
    assert_eq!(
        column(&scan.query("why", &["--element", "head > script[src*=tags]"])[0]["chain"], "/relation")[0],
        "inserted by"
    );
    assert!(run(&["graph", "why", scan.path(), "--script", "tags.js"]).stdout.contains("   └─ inserted by script"));
}

#[test]
fn a_filter_list_blocks_directly_and_indirectly() {
    let scan = demo_scan();
    let list = scan.desk().file(
        "list.txt",
        "\u{feff}[Adblock Plus 2.0]\r\n! comment\r\n/tags.js$script\r\n/style.css\r\n@@/style.css\r\n",
    );
    let requests = scan.query("requests", &["--filter-list", &list]);
    assert_eq!(
        column(&requests, "/blocked").into_iter().filter(|how| how != "null").collect::<Vec<_>>(),
        ["directly", "indirectly"]
    );
}

#[test]
fn a_stored_value_is_traced_into_a_body_and_a_frame_to_its_owner() {
    let page = "<script>localStorage.id = 'user-12345678'; fetch('/own?' + localStorage.id); navigator.sendBeacon('http://a.localhost:{port}/b', 'id=' + localStorage.id)</script>
        <iframe id=ad src='http://b.localhost:{port}/frame'></iframe>";
    let site = Site::pages(&[("/", page), ("/frame", "<img src=pixel>")]);
    let scan = crawl(&[&site.url("/")]);
    assert_eq!(column(&scan.query("why", &["--storage", "id"])[0]["leaks"], "/place"), ["body"]);
    assert_eq!(column(&scan.query("why", &["--request", "pixel"])[0]["chain"], "/name")[2], "<iframe id=\"ad\">");
    let list = scan.desk().file("list", "/frame$subdocument");
    assert_eq!(
        column(&scan.query("requests", &["--frame", "b.localhost", "--filter-list", &list]), "/blocked"),
        ["directly", "indirectly"]
    );
}

#[test]
fn html_gives_the_dom_at_any_moment_and_tables_are_safe_to_print() {
    let site = Site::pages(&[(
        "/",
        "<p id=p>early</p><script>setTimeout(() => p.textContent = localStorage['\\x1b[2J'] = 'late', 500)</script>",
    )]);
    let scan = crawl(&[&site.url("/")]);
    let moment = scan.query("storage", &[])[0]["time"].as_u64().unwrap();
    let html = |args: &[&str]| run(&[&["graph", "html", scan.path()], args].concat()).stdout;
    assert!(html(&["--at", &(moment - 1).to_string()]).contains(">early<") && html(&[]).contains(">late<"));
    let table = run(&["graph", "storage", scan.path()]).stdout;
    assert!(table.contains("[2J") && !table.contains('\x1b'));
}

#[test]
fn exports_redraw_the_graph() {
    let page = "<p id=p onclick='/*never*/ 1'></p><iframe src=frame></iframe><script id=s>/*app*/ Date.now(); localStorage.k = 'v'; document.cookie; p.title = 1;
        p.addEventListener('x', () => {}); p.dispatchEvent(new Event('x'))</script>";
    let site = Site::pages(&[("/", page), ("/frame", "frame")]);
    let scan = crawl(&[&site.url("/")]);
    let export = |layout| run(&["graph", "export", scan.path(), "--as", layout]);
    assert_eq!(export("json").json()["edges"].as_array().unwrap().len(), scan.graph("/").lines.len());
    assert_eq!(export("dot").stdout.matches(" -> n").count(), scan.graph("/").lines.len());
    let classic = Graph::read(scan.desk().file("classic.graphml", export("classic").stdout).as_ref());
    classic
        .has(&format!(
            "document() > structure
             iframe > cross DOM > parser
             parser > create node > document(frame)
             #s > create node > app
             #p > execute from attribute > never
             #p > event listener >  |
             app > set attribute ~ script id=1
             app > js call > Date.now()
             app > storage set ~ value=v
             app > read storage call ~ key={} ",
            site.url("")
        ))
        .lacks(" ~ frame id=")
        .lacks(" ~ > document >");
}

#[test]
fn why_names_the_script_that_gave_the_pages_own_element_its_url_or_handler() {
    let page = include_str!("../pages/queries/why-names-script-gave.html");
    let app = "box.style.background = 'url(inline.svg)'; sheet.textContent = '.ruled { background: url(ruled.svg) }';
        wide.srcset = 'source.svg'; button.setAttribute('onclick', 'fetch(`handled`)'); form.submit()";
    let site = Site::new(move |seen| match &*seen.path {
        "/" => ok(page),
        "/app.js" => ok(app),
        _ => ok(PIXEL),
    });
    let scan = crawl(&[&site.url("/")]);
    for request in ["inline.svg", "ruled.svg", "source.svg", "handled", "sent.html"] {
        let answer = scan.query("why", &["--request", request]).to_string();
        assert!(answer.contains("/app.js"), "{request}: {answer}");
    }
}

#[test]
fn redirects_and_deletions_do_not_mislead_the_queries() {
    let page = include_str!("../pages/queries/redirects-deletions-do-not.html");
    let site = Site::new(move |seen| match &*seen.path {
        "/" => ok(page).header("set-cookie", "gone=; Max-Age=0"),
        "/to-script" => redirect("http://c.localhost:{port}/t.js"),
        path if path.starts_with("/sync") => redirect("http://b.localhost:{port}/clean"),
        _ => ok("navigator.plugins"),
    });
    let scan = crawl(&[&site.url("/")]);
    let leaks = |key| column(&scan.query("why", &["--cookie", key])[0]["leaks"], "/party");
    assert_eq!([leaks("uid"), leaks("quoted")], [["a.localhost"], ["d.localhost"]]);
    assert_eq!(column(&scan.query("calls", &["--party", "c.localhost"]), "/api"), ["Navigator.plugins.get"]);
    let synced = scan.query("requests", &["--party", "b.localhost"]);
    assert_eq!(column(&synced, "/redirected_to"), [site.url_on("b.localhost", "/clean")]);
    let storage = scan.query("storage", &[]);
    assert_eq!(column(&storage, "/key"), ["gone", "uid", "quoted", "old", "probe"]);
    assert_eq!(column(&storage, "/action"), ["delete", "set", "set", "delete", "blocked"]);
}

#[test]
fn a_leak_is_in_the_very_body_that_carried_it() {
    let page = include_str!("../pages/queries/leak-very-body-carried.html");
    let site = Site::new(move |seen| ok(if seen.host.starts_with("localhost") { page } else { "" }));
    let mut parties = column(&crawl(&[&site.url("/")]).query("why", &["--cookie", "uid"])[0]["leaks"], "/party");
    parties.sort();
    assert_eq!(parties, ["blob", "form", "request", "twice", "xhr"].map(|name| format!("{name}.localhost")));
}

#[test]
fn a_script_belongs_to_the_party_that_its_own_request_reached() {
    let page = "<body><script>const load = () => new Promise((onload) => document.body.append(Object.assign(document.createElement('script'), { src: '/ad.js', onload })));
        fetch('/ad.js', { mode: 'no-cors' }).then(load).then(load)</script>";
    let site = Site::new(move |seen| match &*seen.path {
        "/" => ok(page),
        "/ad.js" => redirect(&format!("http://turn{}.localhost:{{port}}/served.js", seen.repeat)),
        _ => ok(format!("navigator.plugins // {}", seen.host)),
    });
    let calls = crawl(&[&site.url("/")]).query("calls", &["--text", "plugins"]);
    assert_eq!(column(&calls, "/party"), ["turn1.localhost", "turn2.localhost"]);
}

#[test]
fn a_cookie_counts_as_set_only_if_the_browser_keeps_it() {
    let writes = include_str!("../pages/queries/cookie-counts-set-browser.html");
    let site = Site::new(move |seen| match &*seen.path {
        "/framed" => ok("<iframe src='http://third.localhost:{port}/'></iframe>"),
        _ => ok(writes),
    });
    for (url, kept) in [
        (site.url("/"), "plain lax parted secure"),
        (site.url_on("plain.test", "/"), "plain lax"),
        (site.url("/framed"), "parted"),
    ] {
        let storage = crawl(&[&url]).query("storage", &[]);
        let rows = |action| storage.as_array().unwrap().iter().filter(move |row| row["action"] == action);
        let set: Vec<_> = rows("set").map(|row| row["key"].as_str().unwrap()).collect();
        let read = rows("read").next().unwrap()["value"].as_str().unwrap();
        assert_eq!(set.join(" "), kept);
        assert!(read.split("; ").count() == set.len() && set.iter().all(|name| read.contains(name)), "{read}");
    }
}

#[test]
fn a_response_deletes_a_cookie_by_its_own_line_and_clock() {
    let reply = ok("<script>cookieStore.set({ name: 'stale', value: '1', expires: 1000 })</script>")
        .header("date", "Sat, 01 Jan 2000 00:00:00 GMT")
        .header("set-cookie", "moved=1; Path=/old; Max-Age=0")
        .header("set-cookie", "moved=1; Path=/x; Max-Age=99")
        .header("set-cookie", "skewed=1; Expires=Sun, 02 Jan 2000 00:00:00 GMT");
    let storage = crawl(&[&Site::replies(vec![("/", reply)]).url("/")]).query("storage", &[]);
    assert_eq!(column(&storage, "/key"), ["moved", "moved", "skewed", "stale"]);
    assert_eq!(column(&storage, "/action"), ["delete", "set", "set", "delete"]);
}

#[test]
fn a_frames_owner_is_not_blamed_for_where_the_frame_went_later() {
    let page = "<iframe id=one src=meta></iframe><iframe src=header></iframe><script src=ad.js></script>
        <form target=sink action=sent><button id=button></button></form><script>onload = () => button.click()</script>";
    let site = Site::new(move |seen| match &*seen.path {
        "/" => ok(page),
        "/meta" => ok("<div><meta http-equiv=Refresh content='0 URL=by-element'>"),
        "/ad.js" => ok("document.write('<iframe name=sink></iframe>')"),
        "/header" => ok("wait").header("refresh", "0;url=/by-response"),
        _ => ok("there"),
    });
    let scan = crawl(&[&site.url("/"), "--dwell", "1s"]);
    let cause = |request| column(&scan.query("why", &["--request", request])[0]["chain"], "/name").remove(0);
    let response = format!("Document request for {}", site.url("/header"));
    assert_eq!(["/meta", "by-element", "by-response"].map(cause), ["<iframe id=\"one\">", "<meta>", &response]);
    assert!(!cause("sent").contains("iframe"));
    let list = scan.desk().file("list", "/ad.js");
    assert_eq!(
        column(&scan.query("requests", &["--text", "sent", "--filter-list", &list]), "/blocked"),
        ["indirectly"]
    );
}

#[test]
fn a_frames_later_navigation_is_not_tied_to_what_only_looks_like_its_cause() {
    let page = include_str!("../pages/queries/frames-later-navigation-not.html");
    let site = Site::new(move |seen| match &*seen.path {
        "/" => ok(page),
        "/a/waits" => {
            ok("<meta http-equiv=refresh content='600; url=next?'><meta http-equiv=refresh content='600; url=next'>")
        }
        "/based" => ok(include_str!("../pages/queries/frames-later-navigation-not-2.html")),
        "/early" => ok("<meta http-equiv=refresh content='0; url=before-base'><base href=/c/>"),
        "/ad.js" => ok("three.src = 'banner'"),
        _ => ok("there"),
    });
    let scan = crawl(&[&site.url("/")]);
    let is_by_refresh = |url: &str| scan.query("why", &["--request", url])[0]["chain"][0]["name"] == "<meta>";
    assert_eq!(
        ["a/next", "b/next", "from-srcdoc", "c/from-base", "before-base"].map(is_by_refresh),
        [false, false, true, true, true]
    );
    let list = scan.desk().file("list", "/ad.js");
    let is_blocked =
        |url: &str| scan.query("requests", &["--text", url, "--filter-list", &list])[0]["blocked"] == "indirectly";
    assert_eq!((site.hits("/own"), ["/banner", "/own"].map(is_blocked)), (1, [true, false]));
}
