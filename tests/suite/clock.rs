//! By default a page is watched for 30 s of its own time, of which the waits are skipped.

use std::time::{Duration, SystemTime};

use crate::support::*;

fn visit(page: &str, args: &[&str]) -> (Scan, Site) {
    let site = Site::folder("clock");
    (crawl_graphs(&[&[&*site.url(page)], args].concat()), site)
}

fn title_of(page: &str, args: &[&str]) -> String {
    visit(page, args).0.records[0]["title"].as_str().unwrap().into()
}

#[test]
fn late_timers_run_within_the_span_and_the_graph_is_on_the_pages_clock() {
    let (scan, site) = visit("/late.html", &[]);
    let graph = scan.graph("/late.html");
    graph.has("app > set attribute ~ late.svg\n app > execute").lacks("unknown actor");
    assert_eq!(
        ["/late.svg", "/from-text.svg", "/too-late.svg", "/cancelled.svg"].map(|path| site.hits(path)),
        [1, 1, 0, 0]
    );
    assert!(graph.page.count("fast_forwarded_ms") > 0 && graph.page.description.duration_ms >= 26_000);

    assert_eq!(visit("/late.html", &["--fast-forward", "1h", "--no-graph"]).1.hits("/too-late.svg"), 1);
    for real_time in [["--fast-forward", "0"], ["--dwell", "1s"]] {
        assert_eq!(visit("/late.html", &real_time).1.hits("/late.svg"), 0);
    }
}

#[test]
fn every_clock_of_a_page_moves_with_its_timers() {
    assert_eq!(title_of("/clocks.html", &[]), "off:");
}

#[test]
fn frames_and_workers_share_the_clock_in_both_browsers() {
    for browser in both_browsers() {
        assert_eq!(title_of("/realms.html", &[&browser]), "frame,top,worker,late-frame,own-frame,late-worker");
    }
}

#[test]
fn timers_keep_their_order_and_a_countdown_all_its_runs() {
    assert_eq!(title_of("/order.html", &[]), "true 12");
}

#[test]
fn no_timeout_fires_ahead_of_an_answer_that_is_on_its_way() {
    let site = Site::new(|seen| {
        if seen.path == "/slow" {
            // Longer than a silent request keeps a page from being idle.
            std::thread::sleep(Duration::from_secs(4));
            return ok("answered");
        }
        ok(page_file("clock/timeout.html"))
    });
    assert_eq!(crawl(&[&site.url("/")]).records[0]["title"], "answered");
}

#[test]
fn late_work_that_waits_for_a_few_frames_gets_them_at_once() {
    assert_eq!(title_of("/frames.html", &[]), "drawn");
}

#[test]
fn polls_miss_runs_and_cause_no_burst_of_requests() {
    let (scan, site) = visit("/polls.html", &[]);
    let graph = scan.graph("/polls.html");
    assert_eq!(scan.records[0]["title"], "watched");
    // The runs in real time are those that a visitor's browser makes too.
    let real_ms = (graph.page.description.duration_ms - graph.page.count("fast_forwarded_ms")) as usize;
    assert!((3..25 + real_ms / 200).contains(&site.hits("/echo")), "{}", site.hits("/echo"));
    assert!(graph.matching("app > set attribute ~ tick").len() < 150 + real_ms / 10);
}

#[test]
fn a_page_that_reloads_or_ends_its_session_keeps_its_record() {
    for end in ["reload", "leave", "wipe"] {
        let page = format!("/session.html?{end}");
        let (scan, site) = visit(&page, &[]);
        assert_eq!((&scan.records[0]["word_count"], site.log().len()), (&300.into(), 1), "{end}");
        assert_eq!(scan.graph(&page).page.description.notes.contains_key("refused_navigation"), end != "wipe");
    }
}

#[test]
fn a_notice_may_send_its_reader_on() {
    assert!(visit("/session.html?notice", &[]).0.records[0]["final_url"].as_str().unwrap().ends_with("/expired.html"));
}

#[test]
fn a_tabs_next_page_starts_on_the_real_clock() {
    let site = Site::folder("clock");
    let scan = crawl(&[&site.url("/realms.html"), &site.url("/expired.html"), "-j=1", "--keep-state"]);
    let seen: u128 = scan.record("/expired.html")["title"].as_str().unwrap().parse().unwrap();
    assert!(seen <= SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis());
}
