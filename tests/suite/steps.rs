//! `--click`, `--steps` and `--login`.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::*;

const PASSWORD: &str = "hunter2-and-then-some";

fn recording(desk: &Desk, steps: Value) -> String {
    desk.file("recording.json", format!("\u{feff}{:#}", json!({ "title": "Recorded", "steps": steps })))
}

#[test]
fn clicks_reach_late_elements_in_frames_and_shadow_roots_and_say_how_they_went() {
    let site = Site::folder("steps");
    for browser in both_browsers() {
        let clicks = ["--click=.late", "--click=#absent", "--click=#under", "--click=#framed"];
        let scan = crawl_graphs(&[&[&*site.url("/widgets.html"), &browser], &clicks[..]].concat());
        assert_eq!(scan.records[0]["title"], "late-true framed");
        assert_eq!(column(&scan.records[0]["steps"], "/outcome"), ["done", "no such element", "covered", "done"]);
    }
}

#[test]
fn a_recording_runs_on_each_page_until_a_step_fails() {
    both_browsers().iter().for_each(|browser| run_recording_in(browser));
}

fn run_recording_in(browser: &str) {
    let (site, desk) = (Site::folder("steps"), Desk::new());
    let steps = json!([
        { "type": "setViewport", "width": 9, "height": 9 },
        { "type": "navigate", "url": "https://recorded.test/" },
        { "type": "change", "selectors": [["#size"]], "value": "L" },
        { "type": "click", "selectors": [["#stale"], ["aria/Late one"]], "offsetX": 1, "offsetY": 1 },
        { "type": "click", "selectors": ["text/In a frame"], "frame": [0] },
        { "type": "waitForExpression", "expression": "document.cookie + document.title.includes('framed') === 'true'" },
        { "type": "waitForElement", "selectors": ["xpath///video"], "timeout": 100 },
        { "type": "click", "selectors": ["pierce/.late"] },
    ]);
    let scan = desk.crawl(&[&site.url("/widgets.html"), browser, "--steps", &recording(&desk, steps)]);
    scan.run.expect(0, "step 7: waitForElement xpath///video");
    assert_eq!(scan.records[0]["title"], "L late-true framed");
    assert_eq!(column(&scan.records[0]["steps"], "/outcome"), ["done", "done", "done", "done", "timed out", "skipped"]);
    scan.graph("/widgets.html").lacks("cookie jar > storage read result").lacks("unknown actor");
}

/// Each session lasts for `pages_per_session` pages, which repeat the cookie and the stored token.
pub fn guarded_site(pages_per_session: usize) -> Site {
    let (logins, served) = (AtomicUsize::new(0), AtomicUsize::new(0));
    Site::new(move |seen| match &*seen.path {
        "/login" => ok(page_file("steps/login.html")),
        "/welcome" => ok(page_file("steps/welcome.html")),
        path if path == format!("/enter?name=ada&password={PASSWORD}") => {
            served.store(0, Ordering::SeqCst);
            redirect("/welcome")
                .header("set-cookie", &format!("sid=session-0123456789-{}", logins.fetch_add(1, Ordering::SeqCst) + 1))
        }
        _ if seen.header("cookie") == format!("sid=session-0123456789-{}", logins.load(Ordering::SeqCst))
            && served.fetch_add(1, Ordering::SeqCst) < pages_per_session =>
        {
            ok(format!(
                "<p>{}</p><script>document.title = JSON.parse(localStorage.token).access</script>",
                seen.header("cookie")
            ))
        }
        _ => redirect("/login"),
    })
}

pub fn login_file(desk: &Desk, site: &Site, password: &str) -> String {
    let steps = json!([
        { "type": "navigate", "url": site.url("/login") },
        { "type": "click", "selectors": [["aria/Name"]] },
        { "type": "change", "selectors": [["aria/Name"]], "value": "ada" },
        { "type": "change", "selectors": [["#password"]], "value": password },
        { "type": "keyDown", "key": "Enter" },
        { "type": "keyUp", "key": "Enter" },
    ]);
    recording(desk, steps)
}

#[test]
fn a_login_starts_every_page_is_redacted_and_is_made_again_once() {
    both_browsers().iter().for_each(|browser| log_in_with(browser));
}

fn log_in_with(browser: &str) {
    let (site, desk) = (guarded_site(2), Desk::new());
    let urls = ["/1", "/2", "/3", "/4", "/5"].map(|path| site.url(path));
    let login = login_file(&desk, &site, "${SITE_PASSWORD}");
    let args =
        [&urls.each_ref().map(String::as_str)[..], &[browser, "--login", &login, "-j=1", "--har", "-vv"]].concat();
    Run::from(desk.command(&args).output().unwrap()).expect(2, "needs the environment variable SITE_PASSWORD");

    let scan = Scan::checked(desk.command(&args).env("SITE_PASSWORD", PASSWORD).output().unwrap().into());
    scan.run.expect(0, "4 success, 1 auth_wall").expect(0, "logging in again");
    assert_eq!((site.hits("/welcome"), &scan.records[0]["title"]), (2, &json!("[redacted]")));
    for file in files_under(&scan.root) {
        let text = std::fs::read_to_string(&file).unwrap() + &scan.run.stderr;
        assert!(!text.contains("0123456789") && !text.contains(PASSWORD), "{file:?}");
    }
    resume(&scan.root, &[]).expect(2, "--login");
}

#[test]
fn a_login_that_fails_stops_the_crawl_and_says_where() {
    let (site, desk) = (guarded_site(9), Desk::new());
    let try_with = |login: String| Run::from(desk.command(&[&site.url("/1"), "--login", &login]).output().unwrap());
    assert!(
        !try_with(login_file(&desk, &site, "mistaken-password"))
            .expect(2, "offers only a login")
            .stderr
            .contains("mistaken")
    );
    let steps = json!([{ "type": "navigate", "url": site.url("/login") }, { "type": "click", "selectors": ["#gone"], "timeout": 1 }]);
    try_with(recording(&desk, steps)).expect(2, "step 2: click #gone");
    try_with(recording(&desk, json!([{ "type": "customStep" }]))).expect(2, "step 1: customStep");
    assert_eq!(site.hits("/1"), 0);
}

#[test]
fn a_storage_state_gives_every_page_its_local_storage_unrecorded() {
    let (site, desk) = (
        Site::new(|_| ok("<script>document.title = localStorage.theme; localStorage.theme = 1</script>")),
        Desk::new(),
    );
    let origins = json!([{ "origin": site.url(""), "localStorage": [{ "name": "theme", "value": "dark" }] }]);
    let state = desk.file("state.json", json!({ "cookies": [], "origins": origins }).to_string());
    let scan = desk.crawl(&[&site.url("/1"), &site.url("/2"), "-j=1", "--cookies", &state]);
    assert_eq!(column(&json!(scan.records), "/title"), ["dark", "dark"]);
    assert_eq!(column(&scan.query("storage", &[]), "/action"), ["read", "set", "read", "set"]);
}
