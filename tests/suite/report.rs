//! `report.html`, as it is used from `file://`.

use serde_json::json;

use crate::support::*;

const TITLES: &str = "#pages-table td:first-child";

/// The first page contacts `cdn.localhost` and tracks. The second contacts only `alicdn.localhost`, and is long.
fn two_pages(args: &[&str]) -> Scan {
    let links = String::from_iter((0..200).map(|number| format!("<a href='/to/address{number}'>link</a> ")));
    let long = format!(
        "<title>Long</title><img src='//alicdn.localhost:{{port}}/a.svg'><p>{} lastword</p>{links}",
        "filler ".repeat(9000)
    );
    let site = Site::pages(&[
        (
            "/1",
            "<title>Tracked</title><script src='//cdn.localhost:{port}/t.js'></script><img src='//more.localhost:{port}/a.svg'>",
        ),
        ("/t.js", "document.cookie = 'visitor=k2l9x7d8f3a1; max-age=9999999'"),
        ("/2", &long),
    ]);
    crawl(&[&[&*site.url("/1"), &site.url("/2"), "-j=1"], args].concat())
}

fn open(scan: &Scan) -> Window {
    Window::open(&scan.root.join("scrape/report.html"))
}

#[test]
fn it_opens_with_the_findings_and_each_leads_to_its_evidence_and_back() {
    let scan = two_pages(&["--format", "json,html,markdown"]);
    let summary = "set the cookie visitor on localhost";
    assert!(scan.read("scrape/report.md").contains(summary));
    let mut report = open(&scan);
    report.sees("#findings summary", "on 1 of 2 pages").sees("#findings li", summary).click("#findings a", "Evidence");
    report.sees("#detail h2", summary).click("#back", "Report").sees("#page h1", "Tracked").sees("#page td", "visitor");
}

#[test]
fn an_incomplete_graph_is_named_with_its_cause() {
    let site = Site::replies(vec![("/", ok("<p>Text<img src=slow>")), ("/slow", ok("").ending(Ending::NoAnswer))]);
    let scan = crawl(&[&site.url("/"), "--timeout=3s"]);
    open(&scan).sees("#incomplete li", "ended early").sees("#pages-table td", "incomplete graph");
}

#[test]
fn filters_are_exact_and_back_restores_the_whole_view() {
    let scan = two_pages(&[]);
    let mut report = open(&scan);
    assert_eq!(report.texts(TITLES), ["Tracked", "Long"]);
    report.click("#pages-table th a", "Page").sees("[aria-sort]", "Page");
    assert_eq!(report.texts(TITLES), ["Long", "Tracked"]);
    report.value(
        "[...document.querySelectorAll('#parties-table a')].find((link) => link.text === 'cdn.localhost').click()",
    );
    assert_eq!(report.sees("#shown", "that contact cdn.localhost").texts(TITLES), ["Tracked"]);
    report.search("filler").sees("#shown", "0 of 2").back().sees("#shown", "1 of 2");
    assert_eq!(report.value("search.value"), "");
    report
        .click("#shown a", "Show all")
        .search("filler ")
        .click(&format!("{TITLES} a"), "Long")
        .click("#page a", "Explore the graph");
    report.sees("#tabs", "Who loaded whom").back().back().until("!shown.textContent.includes('Searching')");
    assert_eq!((report.value("search.value"), report.texts(TITLES)), (json!("filler "), vec!["Long".into()]));
}

#[test]
fn search_finds_all_that_a_page_says_and_none_of_the_reports_labels() {
    let scan = two_pages(&[]);
    let mut report = open(&scan);
    for (words, expected) in
        [("LASTWORD filler", &["Long"][..]), ("/to/address199", &["Long"]), ("explore", &[]), ("third parties", &[])]
    {
        report.search(words).until("!shown.textContent.includes('Searching')");
        assert_eq!(report.texts(TITLES), expected, "{words}");
    }
}

#[test]
fn it_fits_a_phone_has_a_dark_mode_and_prints_unfolded() {
    let scan = two_pages(&[]);
    let mut report = open(&scan);
    let paper = "getComputedStyle(document.body).backgroundColor";
    let light = report.value(paper);
    report.call(
        "Emulation.setEmulatedMedia",
        json!({ "features": [{ "name": "prefers-color-scheme", "value": "dark" }] }),
    );
    assert_ne!(report.value(paper), light);
    report.value("findings.querySelector('details').open = false; addEventListener('beforeprint', () => (window.folded = findings.querySelectorAll('details:not([open])').length))");
    assert!(report.call("Page.printToPDF", json!({}))["data"].is_string());
    assert_eq!(report.value("folded"), 0);
    report.resize(500);
    report.click(&format!("{TITLES} a"), "Tracked").sees("#page dd", "200");
    assert_eq!(
        report.value("[document.documentElement.scrollWidth <= 500, document.querySelector('dd').offsetWidth > 400]"),
        json!([true, true])
    );
}

#[test]
fn a_later_export_makes_the_whole_site_from_the_graphs() {
    let scan = two_pages(&["--format", "json"]);
    run(&["export", scan.path(), "--format", "html"]).expect(0, "");
    open(&scan).click("#findings a", "Evidence").sees("#detail", "t.js");
    run(&["export", scan.path(), "--format", "json"]).expect(0, "");
}
