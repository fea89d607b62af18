use crate::support::*;

fn title(page: &str, args: &[&str]) -> (String, Scan) {
    let site =
        Site::replies(vec![("/", ok(page)), ("/data", ok("fetched")), ("/poll", ok("").ending(Ending::NoAnswer))]);
    let scan = crawl(&[&[&*site.url("/")], args].concat());
    (scan.records[0]["title"].as_str().unwrap().into(), scan)
}

#[test]
fn with_no_skipping_a_page_is_done_when_nothing_is_due() {
    let page = "<script>setTimeout(async () => document.title = await (await fetch('data')).text(), 400); setInterval(() => {}, 10); fetch('poll');
        (function again() { setTimeout(again, 50); requestAnimationFrame(() => {}) })(); setTimeout(() => document.title = 'late', 60000)</script>";
    let (title, scan) = title(page, &["--fast-forward", "0"]);
    assert_eq!((&*title, &scan.meta["pages_with_timers_pending"]), ("fetched", &1.into()));
    assert_eq!(scan.graph("/").page.count("requests_pending"), 1);
}

#[test]
fn dwell_watches_for_longer() {
    assert_eq!(
        title("<script>setTimeout(() => document.title = 'late', 2000)</script>", &["--dwell", "2500ms"]).0,
        "late"
    );
}

#[test]
fn waiting_clicking_and_scrolling_bring_out_content() {
    let page = include_str!("../pages/waiting/waiting-clicking-scrolling-bring.html");
    assert_eq!(
        title(page, &["--wait-for", "#ready", "--click", "#absent", "--click", "button", "--scroll"]).0,
        "waited-true scrolled"
    );
    title("<p>", &["--wait-for", "#never", "--timeout", "2"]).1.has_failed("/", "--wait-for");
}

#[test]
fn frames_are_drawn_so_that_animation_and_lazy_loading_work() {
    let page = include_str!("../pages/waiting/frames-drawn-so-animation.html");
    let seen = title(page, &[]).0;
    assert!("lfo".chars().all(|letter| seen.contains(letter)), "{seen}");
}

#[test]
fn work_that_waits_for_a_frame_or_for_idle_time_is_seen_in_every_tab() {
    const PIXEL: &str = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
    let pages = [
        "<style>@keyframes a { to { color: red } }</style><p id=p style='animation: a 9s' onanimationstart=done()>x",
        "<input autofocus onfocus=done()>",
        "<p style=height:9000px><script>onscroll = done; scrollTo(0, 99)</script>",
        &format!("<img id=i src={PIXEL}><script>i.decode().then(done)</script>"),
        // Messages keep the thread from being idle, and do not hold the page.
        "<script>const { port1, port2 } = new MessageChannel(), end = performance.now() + 300; requestIdleCallback(done);
            (port1.onmessage = () => { for (let i = 0; i < 3e6; i++); if (performance.now() < end) port2.postMessage(0) })()</script>",
        // The image comes only after the third frame, so the page cannot be waited out.
        "<img id=i src=/poll><script>let left = 3; (function next() { left-- ? requestAnimationFrame(next) : (i.src = '', done()) })()</script>",
    ];
    let paths: Vec<_> = (0..pages.len()).map(|number| format!("/{number}")).collect();
    let page = |html| ok(format!("<script>const done = () => document.title = 'done'</script>{html}"));
    let replies = paths.iter().map(String::as_str).zip(pages.map(page));
    let site = Site::replies(replies.chain([("/poll", ok("").ending(Ending::NoAnswer))]).collect());
    let urls: Vec<_> = paths.iter().map(|path| site.url(path)).collect();
    for tabs in ["1", "7"] {
        let scan =
            crawl(&[Vec::from_iter(urls.iter().map(String::as_str)), vec!["-j", tabs, "--per-host", "7"]].concat());
        assert!(!scan.run.stderr.contains("replaced"), "{}", scan.run.stderr);
        for record in &scan.records {
            assert!(
                record["title"] == "done" && record["graph"]["partial"] == false,
                "{} in {tabs} tabs",
                record["url"]
            );
        }
    }
}

#[test]
fn a_quick_interval_gets_to_see_the_response_that_it_polls_for() {
    let page = include_str!("../pages/waiting/quick-interval-gets-see.html");
    let site = Site::pages(&[("/", page), ("/part", "part")]);
    assert_eq!(crawl(&[&site.url("/")]).records[0]["title"], "whole");
}
