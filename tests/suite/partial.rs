//! A graph is `partial` when something happened that it does not tell, and only then.

use std::time::Duration;

use crate::support::*;

fn visit(page: &str, args: &[&str]) -> (Scan, Site) {
    let site = Site::folder("partial");
    (crawl_graphs(&[&[&*site.url(page)], args].concat()), site)
}

#[test]
fn calls_past_the_cap_are_counted_on_their_site_and_leave_the_graph_whole() {
    let (scan, _site) = visit("/repeats.html", &[]);
    let graph = scan.graph("/repeats.html");
    graph.has(
        "library > js call > Screen.width.get ~ repeats=3999 ~ stack=[2]
         library > js call > Screen.width.get ~ repeats=9 ~ stack=[3]",
    );
    assert_eq!((graph.matching("library > js call").len(), graph.page.is_partial()), (1002, false));
    assert_eq!(scan.query("calls", &[])[1000]["repeats"], 3999);
}

#[test]
fn a_frame_or_worker_that_has_gone_has_sent_its_counts() {
    let graph = visit("/gone.html", &[]).0.graph("/gone.html");
    assert_eq!(graph.matching("busy.js > js call ~ userAgent ~ repeats=99 ").len(), 2);
    assert_eq!(graph.page.count("values_cut"), 4);
}

#[test]
fn a_deferred_fetch_reaches_its_server_only_if_it_is_in_the_graph() {
    let (scan, site) = visit("/fetch-later.html", &[]);
    let graph = scan.graph("/fetch-later.html");
    graph.has(
        "app > js call > Window.fetchLater ~ at-the-end
         app > request start > /soon.svg
         app > request start > /at-the-end.svg ~ http method=POST body=sent
         app > storage set ~ key=activated value=\"false,true\"",
    );
    graph.lacks("app > request start > /cancelled.svg");
    assert!(site.hits("/soon.svg") == 1 && site.hits("/at-the-end.svg") <= 1 && site.hits("/cancelled.svg") == 0);
}

#[test]
fn what_is_done_with_the_stack_nearly_full_has_an_edge_or_is_counted() {
    let scan = visit("/full-stack.html", &[]).0;
    assert_eq!(scan.records[0]["title"], "40 40");
    let graph = scan.graph("/full-stack.html");
    let drawn =
        ["cookie jar", "local storage"].map(|area| graph.matching(&format!("app > storage set > {area}")).len());
    assert!(drawn.iter().all(|count| *count >= 40) || graph.page.is_partial(), "{drawn:?}");
}

#[test]
fn a_frame_whose_process_dies_makes_the_graph_partial() {
    let args = [
        &both_browsers()[1],
        "--wait-for",
        "#done",
        "--browser-arg=--enable-blink-features=MessagePortCloseEvent",
        "--browser-arg=--js-flags=--max-old-space-size=64",
    ];
    let graph = visit("/dying.html", &args).0.graph("/dying.html");
    assert_eq!(graph.page.description.notes["ended_early"], "the process of a frame died");
}

#[test]
fn time_in_which_the_whole_crawl_is_stopped_is_not_the_pages() {
    let (site, desk) = (Site::folder("partial"), Desk::new());
    let child = desk.command(&[&site.url("/stopped.html")]).env("TMPDIR", desk.path("")).spawn().unwrap();
    wait_until("the page has loaded", || site.hits("/loaded.svg") > 0);
    let processes = [vec![child.id()], processes_with(&format!("--user-data-dir={}", desk.path("")))].concat();
    processes.iter().for_each(|process| signal(*process, libc::SIGSTOP));
    // Longer than a page is watched after it has loaded.
    std::thread::sleep(Duration::from_secs(6));
    processes.iter().for_each(|process| signal(*process, libc::SIGCONT));
    Scan::checked(child.wait_with_output().unwrap().into())
        .graph("/stopped.html")
        .has("app > request start > /late.svg");
}

#[test]
fn a_member_to_watch_that_the_browser_lacks_is_named() {
    let stderr =
        visit("/repeats.html", &["--watch", "NoSuchThing.member,Math.nothing,Math.random,Screen.*"]).0.run.stderr;
    let named = ["NoSuchThing.member", "Math.nothing", "Math.random", "Screen.*"].map(|path| stderr.contains(path));
    assert_eq!(named, [true, true, false, false], "{stderr}");
}

#[test]
fn a_set_up_command_that_the_browser_refuses_is_named() {
    let output = Desk::new().command(&["localhost:9", "--user-agent", "two\nlines"]).output().unwrap();
    Run::from(output).expect(2, "the browser refuses Network.setUserAgentOverride");
}
