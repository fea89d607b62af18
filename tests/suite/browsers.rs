//! A result must not depend on whether the headless shell or the full browser was found.

use std::net::{TcpListener, TcpStream, UdpSocket};

use serde_json::{Value, json};

use crate::support::*;

fn visit(browser: &str, args: &[&str]) -> (Scan, Site) {
    let site = Site::folder("alike");
    let scan = crawl(&[&[&*site.url("/"), browser, "--wait-for", "#done", "--click", "#link"], args].concat());
    (scan, site)
}

fn facts(scan: &Scan) -> Value {
    serde_json::from_str(scan.records[0]["paragraphs"][0].as_str().unwrap()).unwrap()
}

#[test]
fn both_browsers_give_the_same_answers() {
    let [shell, full] = both_browsers().map(|browser| {
        let (scan, site) = visit(&browser, &[]);
        let headers = |seen: &Seen| ["cookie", "accept-language", "user-agent", "sec-ch-ua"].map(|name| seen.header(name).to_owned());
        let mut requests = sorted(site.log().iter().map(|seen| format!("{}{} {:?}", seen.host, seen.path, headers(seen))).collect());
        // On a slow machine, the browser has the time to check its service worker for an update.
        requests.dedup_by(|one, other| one == other && one.contains("/service.js"));
        let listed = |query, key| sorted(column(&scan.query(query, &[]), key));
        let answers = json!({
            "facts": facts(&scan), "server": requests, "parties": scan.records[0]["third_parties"], "popups": scan.records[0]["blocked_popups"],
            "requests": listed("requests", "/url"), "storage": listed("storage", "/value"), "scripts": listed("scripts", "/url"),
        });
        format!("{answers:#}").replace(&site.port.to_string(), "PORT")
    });
    assert_eq!(shell, full);
}

#[test]
fn pages_meet_an_ordinary_chrome() {
    for browser in both_browsers() {
        let (scan, site) = visit(&browser, &[]);
        let facts = facts(&scan);
        assert_eq!((&facts["webdriver"], &facts["opened"]), (&json!(false), &Value::Null), "{browser}");
        let in_worker = json!([facts["agent"], ["en-US", "en"]]);
        assert_eq!([&facts["shared"], &facts["service"]], [&in_worker; 2], "{browser}");
        for seen in site.log() {
            assert_eq!(
                [seen.header("user-agent"), seen.header("accept-language")],
                [facts["agent"].as_str().unwrap(), "en-US,en;q=0.9"],
                "{seen:?}"
            );
            assert!(!seen.path.starts_with("/by-") && !format!("{seen:?}").contains("Headless"), "{seen:?}");
        }
        assert_eq!(
            scan.records[0]["blocked_popups"],
            json!([site.url("/by-script"), site.url_on("popup.localhost", "/by-link")])
        );
    }
}

#[test]
fn third_party_cookies_are_sent_unless_the_user_says() {
    for browser in both_browsers() {
        let sent = ["allow", "block"].map(|choice| {
            let log = visit(&browser, &["--third-party-cookies", choice]).1.log();
            log.iter().find(|seen| seen.path == "/gets-cookie").unwrap().header("cookie").to_owned()
        });
        assert_eq!(sent, ["id=1", ""], "{browser}");
    }
}

#[test]
fn identify_names_webvac() {
    let facts = facts(&visit(&both_browsers()[0], &["--identify"]).0);
    assert!(facts["webdriver"] == true && facts["agent"].as_str().unwrap().contains(" webvac/"), "{facts}");
}

#[test]
fn another_sites_frame_that_spins_costs_only_itself() {
    let site = Site::folder("alike");
    for browser in both_browsers() {
        let scan = crawl(&[&site.url("/spinning.html"), &browser, "--dwell", "1s"]);
        let record = &scan.records[0];
        assert_eq!(
            json!([record["status"], record["title"], record["graph"]["partial"]]),
            json!(["success", "Still running", true]),
            "{browser}"
        );
    }
}

/// With one process, the frame would spin on the page's own thread, and the page would be loaded a second time.
#[test]
fn credentials_turn_site_isolation_on() {
    let site = Site::folder("alike");
    crawl(&[&site.url("/spinning.html"), &both_browsers()[0], "--dwell", "1s", "-H", "X-Key: secret"])
        .run
        .expect(0, "1 success");
    assert_eq!(site.hits("/spinning.html"), 1);
}

fn assert_webrtc_passes_neither_the_guard_nor_a_proxy(browser: &str) {
    let tcp = TcpListener::bind("127.0.0.2:0").unwrap();
    let udp = UdpSocket::bind(tcp.local_addr().unwrap()).unwrap();
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    let page = page_file("offline/index.html").replace("{outside}", &udp.local_addr().unwrap().port().to_string());
    let site = Site::pages(&[("/", &page)]);
    let public = format!("--browser-arg=--ip-address-space-overrides=127.0.0.1:{}=public", site.port);
    let rules = format!("{}, EXCLUDE 127.0.0.2", BROWSER_ARGS[1].replace("MAP *.test 127.0.0.1, ", ""));
    let proxy = format!("--proxy=127.0.0.1:{}", site.port);
    let reaches = |args: &[&str]| {
        crawl(&[&[&*site.url("/"), "--wait-for", "#done", &rules, NO_MULTICAST], args].concat())
            .run
            .expect(0, "1 success");
        // The browser checks an address once it has connected, and then sends nothing.
        let has_bytes = |(stream, _): &(TcpStream, _)| stream.peek(&mut [0]).is_ok_and(|count| count > 0);
        [
            std::iter::from_fn(|| tcp.accept().ok()).filter(has_bytes).count() > 0,
            std::iter::from_fn(|| udp.recv(&mut [0; 9]).ok()).count() > 0,
        ]
    };
    assert_eq!(reaches(&[browser, &public, "--allow-private"]), [true, true]);
    assert_eq!(reaches(&[browser, &public]), [false, false]);
    assert_eq!(reaches(&[browser, &proxy, "--allow-private"]), [false, false]);
}

#[test]
fn webrtc_is_confined_in_the_headless_shell() {
    assert_webrtc_passes_neither_the_guard_nor_a_proxy(&both_browsers()[0]);
}

#[test]
fn webrtc_is_confined_in_the_full_browser() {
    assert_webrtc_passes_neither_the_guard_nor_a_proxy(&both_browsers()[1]);
}

#[test]
fn a_browser_without_local_network_checks_is_refused() {
    let desk = Desk::new();
    let version = r#"{"id":1,"result":{"protocolVersion":"1.3","product":"Chrome/146.0.1.2","revision":"","userAgent":"","jsVersion":""}}"#;
    let old = desk.program("browser", &format!("printf '%s\\0' '{version}' >&4; cat <&3 >/dev/null"));
    run(&["doctor", "--browser", &old]).expect(3, "Chrome/146.0.1.2 is too old");
    Run::from(desk.command(&["localhost:9", "--browser", &old]).output().unwrap()).expect(3, "--allow-private");
}
