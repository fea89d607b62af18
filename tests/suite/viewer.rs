//! A graph's viewer, as it is used from `file://`.

use serde_json::json;

use crate::support::*;

const HOSTILE: &str = "</script><img src=x onerror=window.hit=1><!--<script>";

fn busy_site() -> Site {
    let padding =
        String::from_iter((0..3000).map(|number| format!("function f{number}(a){{if(a){{return/[}}'\"]/.test(a)}}}}")));
    let tag = format!(
        "/*{HOSTILE}*/{padding}for(let i=0;i<6000;i++)document.title='step '+i;document.cookie='old=;max-age=0';\
         localStorage['{HOSTILE}']=1;navigator.sendBeacon('//ads.localhost:{{port}}/moved');new Image().src='http://gone.invalid/x'"
    );
    Site::new(move |seen| match &*seen.path {
        "/tag.js" => ok(&*tag).header("set-cookie", &format!("served={}end; SameSite=None; Secure", "v".repeat(900))),
        "/moved" => redirect("//far.localhost:{port}/landed"),
        "/landed" => ok(""),
        _ => ok("<script src='//tags.localhost:{port}/tag.js'></script>"),
    })
}

fn open(scan: &Scan) -> Window {
    let graph = scan.records[0]["graph"]["path"].as_str().unwrap();
    Window::open(&scan.root.join(graph.replace("graphs/", "views/").replace(".graphml", ".html")))
}

#[test]
fn a_script_is_stored_once_and_its_call_is_marked_in_readable_code() {
    let site = busy_site();
    let scan = crawl(&[&site.url("/1"), &site.url("/2")]);
    assert_eq!(files_under(&scan.root.join("views/sources")).len(), 1);
    let mut viewer = open(&scan);
    viewer.search("sendBeacon moved ").click("#list a", "tag.js").click("#actions a", "called Navigator.sendBeacon");
    assert_eq!(viewer.sees("#source mark", "").texts("#source mark"), ["sendBeacon"]);
    let lines = viewer.texts("#source div");
    assert!(lines.iter().all(|line| line.len() < 200) && lines.contains(&"return/[}'\"]/.test(a)".into()), "{lines:?}");
    viewer
        .search("cookie old")
        .sees("#actions a", "deleted cookie old")
        .search("step 5999")
        .sees("#actions a", "step 5999");
}

#[test]
fn a_cookie_from_a_header_leads_to_its_whole_value_and_its_chain_can_be_walked() {
    let site = busy_site();
    let scan = crawl(&[&site.url("/1")]);
    let mut viewer = open(&scan);
    viewer
        .search("served")
        .click("#list a", "served on tags.localhost")
        .sees("#detail pre", &format!("{}end", "v".repeat(900)));
    viewer
        .click(".chain a", "tag.js")
        .sees("#detail h2", "request")
        .click(".chain a", "/1")
        .sees("#detail h2", "document");
    let address = viewer.back().sees("#detail h2", "request").value("location.href");
    viewer.call("Page.reload", json!({}));
    assert_eq!(viewer.sees("#detail h2", "tag.js").value("location.href"), address);
    viewer.search("landed").click("#list a", "/moved").sees("#detail dd", "far.localhost");
    viewer.search("gone.invalid/x").click("#list a", "gone.invalid").sees("#detail dd", "unknown");
}

#[test]
fn the_tree_opens_by_party_and_all_is_reached_by_keyboard() {
    let site = busy_site();
    let scan = crawl(&[&site.url("/1")]);
    let mut viewer = open(&scan);
    viewer.click("#tabs a", "Who loaded whom").sees(".tree summary", "tags.localhost");
    assert_eq!(viewer.texts(".tree a").len(), 1);
    viewer.value("search.focus()");
    viewer.press("Tab", 9).press("ArrowDown", 40).press("ArrowDown", 40).press("Enter", 13).sees(".tree a", "tag.js");
    viewer
        .press("ArrowDown", 40)
        .press("Enter", 13)
        .sees("#detail h2", "tag.js")
        .sees(".tree [aria-current=true]", "tag.js");
    viewer
        .click("#detail summary", "What came of it")
        .click("#detail a.entry", "/moved")
        .sees(".tree [aria-current=true]", "/moved");
}

#[test]
fn the_timeline_has_the_consent_click_and_lists_a_moment() {
    let site = Site::folder("audit");
    let scan = crawl(&[&site.url("/late.html"), "--consent=accept"]);
    let mut viewer = open(&scan);
    viewer
        .sees("#timeline .consent", "accepted")
        .click("#list a", "hidden drawing")
        .click("#detail dd a", "called HTMLCanvasElement");
    viewer
        .sees("#source mark", "toDataURL")
        .click("#timeline a[href]", "")
        .sees("#shown", " from 0.00")
        .sees("#list a", "late.html");
}

#[test]
fn a_viewer_of_its_own_needs_no_other_file_and_runs_nothing_recorded() {
    let site = busy_site();
    let scan = crawl(&[&site.url("/1"), "--format", "json"]);
    let file = scan.desk().path("view.html");
    run(&["graph", "view", scan.path(), "-o", &file]).expect(0, "");
    let mut viewer = Window::open(file.as_ref());
    viewer
        .search("onerror")
        .click("#list a", "local storage")
        .sees("#detail h2", HOSTILE)
        .click(".chain a", "tag.js")
        .sees("#source", HOSTILE);
    assert_eq!(viewer.value("[window.hit, document.images.length]"), json!([null, 0]));
    assert!(
        viewer.requests.iter().all(|url| url.contains("view.html") || url.starts_with("blob:")),
        "{:?}",
        viewer.requests
    );
}
