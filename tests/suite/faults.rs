use crate::support::*;

/// Crawls these pages of a site that is full of bad ones, and a fine page, which must not suffer for them.
fn crawl_bad_pages(paths: &[&str], timeout: &str) -> Scan {
    let site = Site::new(|seen| match &*seen.path {
        "/download" => {
            ok("bytes").header("content-disposition", "attachment").header("content-type", "application/zip")
        }
        "/redirects" => redirect("/redirects"),
        "/silent" => ok("").ending(Ending::NoAnswer),
        "/stalled" => ok("<p>start").ending(Ending::Stall),
        "/stalled-image" => ok("<p>text<img src=silent>"),
        "/huge" => ok("").header("content-length", "99999999999").ending(Ending::Stall),
        "/empty-error" => ok("").status(410),
        "/no-content" => ok("").status(204),
        "/fine" => ok("fine"),
        path => ok(page_file(&format!("faults{path}.html"))),
    });
    let urls: Vec<_> = paths.iter().chain(&["/fine"]).map(|path| site.url(path)).collect();
    let options = ["--timeout", timeout, "--retries", "0", "-j", "3"];
    let scan = crawl(&urls.iter().map(String::as_str).chain(options).collect::<Vec<_>>());
    assert_eq!(scan.record("/fine")["status"], "success");
    scan
}

fn assert_failures(failures: &[(&str, &str)], timeout: &str) -> Scan {
    let scan = crawl_bad_pages(&failures.iter().map(|(path, _)| *path).collect::<Vec<_>>(), timeout);
    failures.iter().for_each(|(path, cause)| scan.has_failed(path, cause));
    scan
}

#[test]
fn a_page_that_spins_fails_with_what_it_did_so_far() {
    let scan = assert_failures(&[("/spin", "without end"), ("/later-spin", "without end")], "6");
    assert!(scan.graph("/spin").has("spinner > set attribute > p#before").page.is_partial());
}

#[test]
fn a_page_that_stalls_fails_unless_its_html_is_there() {
    let scan = crawl_bad_pages(&["/silent", "/stalled", "/stalled-image"], "6");
    ["/silent", "/stalled"].iter().for_each(|path| scan.has_failed(path, "did not finish"));
    assert!(scan.record("/stalled-image")["status"] == "success" && scan.graph("/stalled-image").page.is_partial());
}

#[test]
fn a_response_that_is_no_page_fails_with_its_cause() {
    let failures = [
        ("/download", "not a page"),
        ("/huge", "larger than"),
        ("/empty-error", "HTTP 410"),
        ("/no-content", "HTTP 204"),
    ];
    assert_failures(&failures, "30");
}

#[test]
fn a_page_that_loops_fails() {
    assert_failures(&[("/redirects", "in a loop"), ("/reloads", "reloaded itself")], "60");
}

#[test]
fn dialogs_pop_ups_and_downloads_do_not_stop_a_page() {
    let scan = crawl_bad_pages(&["/dialogs", "/pop-ups", "/starts-download"], "30");
    scan.run.expect(0, "4 success");
    assert_eq!(scan.record("/dialogs")["title"], "false null");
}

#[test]
fn an_endless_response_is_cut_off() {
    let site = Site::replies(vec![("/", ok(format!("<!--{}-->", "x".repeat(1 << 16))).ending(Ending::Endless))]);
    crawl(&[&site.url("/"), "--retries", "0", "--no-graph", "--timeout", "100"]).has_failed("/", "larger than");
}

#[test]
fn a_killed_renderer_or_browser_is_replaced_and_its_page_tried_again() {
    let victims = [
        ("--type=renderer", libc::SIGKILL),
        ("--remote-debugging-pipe", libc::SIGKILL),
        ("--remote-debugging-pipe", libc::SIGSTOP),
    ];
    for (victim, number) in victims {
        let site = Site::new(|seen| {
            if seen.path == "/hold" && seen.repeat == 0 {
                ok("").ending(Ending::NoAnswer)
            } else {
                ok("<script src=hold></script>")
            }
        });
        let desk = Desk::new();
        let child = desk.command(&[&site.url("/"), "--timeout", "4"]).env("TMPDIR", desk.path("")).spawn().unwrap();
        wait_until("the page is loading", || site.hits("/hold") > 0);
        let ours = processes_with(&format!("--user-data-dir={}", desk.path("")));
        processes_with(victim)
            .into_iter()
            .filter(|process| ours.contains(process))
            .for_each(|process| signal(process, number));
        Scan::checked(child.wait_with_output().unwrap().into()).run.expect(0, "1 success");
        assert_eq!(site.hits("/"), 2, "{victim}");
    }
}

#[test]
fn a_crashed_renderer_leaves_a_partial_graph() {
    let site = Site::pages(&[(
        "/",
        "<p id=p></p><script>onload = () => setTimeout(() => { for (const all = []; ;) all.push(new Array(1e6).fill({})) })</script>",
    )]);
    let scan =
        crawl(&[&site.url("/"), "--retries", "0", "--dwell", "60", "--browser-arg=--js-flags=--max-old-space-size=64"]);
    scan.has_failed("/", "crashed");
    assert!(scan.graph("/").has("parser > insert node > p#p").page.is_partial());
}
