//! `--block` and `--filter-list`, which share their engine.

use crate::support::*;

const LIST: &str = "\u{feff}[Adblock Plus 2.0]\r\n||ads.localhost^$third-party\r\n/imported.js$script\r\n/banner.$object\r\n/collect$ping\r\n/kept.$script\r\n";

fn blocked_directly(scan: &Scan, args: &[&str]) -> Vec<String> {
    let rows = scan.query("requests", args);
    let blocked = rows.as_array().unwrap().iter().filter(|row| row["blocked"] == "directly");
    sorted(
        blocked
            .map(|row| {
                format!(
                    "{} {}",
                    row["url"].as_str().unwrap().rsplit('/').next().unwrap(),
                    row["blocked_by"].as_str().unwrap()
                )
            })
            .collect(),
    )
}

#[test]
fn what_is_blocked_in_a_visit_is_what_the_list_marks_in_an_unblocked_one() {
    for browser in both_browsers() {
        let (site, desk) = (Site::folder("blocking"), Desk::new());
        let list = desk.file("list.txt", LIST);
        let blocked = crawl_graphs(&[&site.url("/"), &browser, "--block", &list]);
        let expected = [
            "banner.svg /banner.$object",
            "collect /collect$ping",
            "frame.html ||ads.localhost^$third-party",
            "imported.js /imported.js$script",
            "socket ||ads.localhost^$third-party",
            "stream ||ads.localhost^$third-party",
            "tag.js ||ads.localhost^$third-party",
            "worker-socket ||ads.localhost^$third-party",
        ];
        assert_eq!(blocked_directly(&blocked, &[]), expected, "{browser}");
        assert!(
            site.log().iter().all(|seen| seen.host == "localhost" && seen.path != "/collect")
                && (site.hits("/kept.svg"), site.hits("/kept-socket")) == (1, 1)
        );
        assert_eq!(blocked.records[0]["title"], format!("ws://ads.localhost:{}/socket", site.port));

        let open = crawl(&[&site.url("/"), &browser]);
        assert_eq!(blocked_directly(&open, &["--filter-list", &list]), expected, "{browser}");
        let changes = run(&["diff", open.path(), blocked.path()]).stdout;
        assert!(
            changes.contains("pixels.localhost") && blocked.records[0]["third_parties"] == serde_json::json!([]),
            "{changes}"
        );
    }
}

#[test]
fn a_document_exception_exempts_its_whole_page() {
    let (site, desk) = (Site::folder("blocking"), Desk::new());
    let list = desk.file("list.txt", format!("{LIST}@@|{}|$document", site.url("/")));
    let scan = crawl(&[&site.url("/"), "--block", &list]);
    assert_eq!((blocked_directly(&scan, &["--filter-list", &list]), site.hits("/tag.js")), (vec![], 1));
}
