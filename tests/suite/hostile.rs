use serde_json::Value;
use webvac::graph::Key;

use crate::support::*;

/// What a page can see of its browser. The unrecorded side of each comparison is a plain `--dump-dom`.
const PROBE: &str = include_str!("../pages/hostile/probe.html");

#[test]
fn wrapped_natives_look_and_behave_as_they_do_unrecorded() {
    let (site, profile) = (Site::pages(&[("/", PROBE)]), Desk::new());
    let browser = browser_path();
    let switches = BROWSER_ARGS.map(|arg| arg.trim_start_matches("--browser-arg="));
    let profile = format!("--user-data-dir={}", profile.path(""));
    let plain = std::process::Command::new(browser)
        .args(switches)
        .args(["--headless", "--no-sandbox", "--disable-field-trial-config", "--dump-dom", &profile, &site.url("/")])
        .output()
        .unwrap();
    let facts = |html: &str| {
        serde_json::from_str::<Value>(
            html.split("</pre>")
                .next()
                .unwrap()
                .split_once("{")
                .map(|(_, rest)| format!("{{{rest}"))
                .as_deref()
                .unwrap(),
        )
        .unwrap()
    };
    let scan = crawl(&[&site.url("/")]);
    let (plain, recorded) =
        (facts(&String::from_utf8_lossy(&plain.stdout)), facts(&scan.read(scan.records[0]["html"].as_str().unwrap())));
    let differences: Vec<_> = plain
        .as_object()
        .unwrap()
        .iter()
        .filter(|(name, fact)| recorded[name] != **fact)
        .map(|(name, fact)| (name, fact, &recorded[name]))
        .collect();
    assert!(plain.as_object().unwrap().len() > 500);
    assert_eq!(differences, []);
}

#[test]
fn worklets_run() {
    let site = Site::folder("unchanged");
    let scan = crawl(&[&site.url("/worklets.html"), "--wait-for", "#done", "--timeout", "20"]);
    scan.graph("/worklets.html").has("app > request start > /tracked");
}

#[test]
fn a_screenshot_shows_the_page_as_it_is_with_scripts_on() {
    let site = Site::folder("unchanged");
    let scan = crawl(&[&site.url("/painted.html"), "--screenshot"]);
    let file = std::fs::read(scan.root.join(scan.records[0]["screenshot"].as_str().unwrap())).unwrap();
    let mut picture = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let samples = picture.output_color_type().0.samples();
    for _ in 0..100 {
        let row = picture.next_row().unwrap().unwrap();
        let is_right = |(x, pixel): (usize, &[u8])| pixel[..3] == if x < 200 { [0, 255, 0] } else { [255; 3] };
        assert!(row.data().chunks(samples).enumerate().all(is_right));
    }
}

/// These are the ones that `docs/trust.md` lists.
#[test]
fn the_known_differences_are_still_there() {
    let page = include_str!("../pages/hostile/known-differences-still-there.html");
    let site = Site::pages(&[("/", page)]);
    let seen = |args: &[&str]| crawl(&[&[&*site.url("/")], args].concat()).records[0]["paragraphs"][0].clone();
    assert_eq!([seen(&[]), seen(&["--no-graph"])], ["true,true", "false,false"]);
}

#[test]
fn recording_survives_pages_that_fight_it() {
    let fights = [
        "for (const type of [Object, Array, Function, String, Map, WeakMap, Promise, Error, Node, Element]) { Object.freeze(type); Object.freeze(type.prototype) }",
        "for (const key of ['0', 'get', 'value', 'id', 'toJSON', 'then', 'apply', 'site', 'stack']) Object.defineProperty(Object.prototype, key, { __proto__: null, get() { throw 1 }, set() { throw 1 } })",
        include_str!("../pages/hostile/recording-survives-pages-fight.js"),
        "Object.defineProperty(Error, 'prepareStackTrace', { value: () => { throw 1 } }); Error.stackTraceLimit = 0; Error.captureStackTrace = null",
        "for (const name in console) console[name] = null; debugger; onbeforeunload = () => 'stay'",
    ];
    let acts = "/*actor*/ document.body.append('\\ud800\\0\\x1b\\r'); document.body.setAttribute('a', '\\udc00\\uffff'); localStorage.k = '\\ud800'; navigator.userAgent; document.body.addEventListener('x', () => {})";
    for fight in fights {
        record_page(&format!("<body><script>{fight}</script><script>{acts}</script><hr>")).has(
            r#"actor > insert node > '���
               actor > set attribute > body ~ exact={"value":"\udc00\uffff"}
               actor > storage set ~ value="\ud800"
               actor > js call > Navigator.userAgent.get
               actor > add event listener
               parser > insert node > hr"#,
        );
    }
}

#[test]
fn a_strict_policy_and_trusted_types_do_not_stop_the_recorder() {
    let policy = "default-src 'none'; script-src 'nonce-n'; require-trusted-types-for 'script'; sandbox allow-scripts";
    let page = "<body><script nonce=n>/*app*/ document.body.innerHTML = trustedTypes.createPolicy('p', { createHTML: (html) => html }).createHTML('<hr>')</script><script>/*refused*/</script>";
    let graph = record(&Site::replies(vec![("/", ok(page).header("content-security-policy", policy))]), &[]);
    graph.has("app > insert node > hr");
    assert_eq!(graph.scripts(Key::Source).len(), 1);
}

#[test]
fn a_page_that_wraps_the_same_natives_or_reopens_its_document_is_still_followed() {
    record_page(
        include_str!("../pages/hostile/page-wraps-same-natives.html"),
    )
    .has("wrapper > insert node > 'wrapped' ~ stack=[2]\n app > create node > p#new\n app > set attribute > body ~ key=title");
}

#[test]
fn a_large_page_and_a_busy_one_are_recorded_whole() {
    let busy = "<p id=p></p><script>for (let i = 0; i < 50000; i++) p.title = i</script>";
    let site = Site::pages(&[("/large", &"<p>x</p>".repeat(20_000)), ("/busy", busy)]);
    let scan = crawl(&[&site.url("/large"), &site.url("/busy"), "--compress", "zstd", "--timeout", "120"]);
    assert_eq!(scan.graph("/large").matching("parser > insert node > 'x'").len(), 20_000);
    assert_eq!(scan.graph("/busy").matching(" > set attribute > p#p").len(), 50_000);
}
