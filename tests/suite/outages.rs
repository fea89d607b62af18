//! A host or the network is away for a while. These outages end after a number of requests, and not of seconds.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

/// After its first page, it gives `fault` to this many requests of any kind.
pub fn site_with_outage(fault: Reply, requests: usize) -> Site {
    let count = AtomicUsize::new(0);
    Site::new(
        move |_| {
            if (1..=requests).contains(&count.fetch_add(1, Ordering::SeqCst)) { fault.clone() } else { ok("page") }
        },
    )
}

#[test]
fn pages_wait_out_an_outage_that_outlasts_their_tries() {
    for fault in [ok("away").status(503), ok("slow down").status(429)] {
        let site = site_with_outage(fault, 7);
        let scan = crawl(&[&site.url("/1"), &site.url("/2"), &site.url("/3"), "-j", "1", "--retries", "1"]);
        scan.run.expect(0, "3 success").expect(0, "its pages will wait");
    }
}

#[test]
fn one_page_that_always_fails_is_no_outage_and_can_be_tried_again_later() {
    let site =
        Site::new(|seen| if seen.path == "/2" && seen.repeat < 2 { ok("broken").status(503) } else { ok("page") });
    let scan = crawl(&[&site.url("/1"), &site.url("/2"), "-j", "1", "--retries", "1"]);
    scan.has_failed("/2", "HTTP 503");
    resume(&scan.root, &[]).expect(1, "1 failed");
    resume(&scan.root, &["--retry-failed"]).expect(0, "2 success, 0 auth_wall, 0 failed");
    assert_eq!([site.hits("/1"), site.hits("/2")], [1, 3]);
}

#[test]
fn links_wait_for_a_robots_file_that_is_away() {
    let site = Site::new(|seen| match &*seen.path {
        "/" => links(["/a"]),
        "/robots.txt" if seen.repeat < 4 => ok("away").status(503),
        _ => ok("page"),
    });
    assert_eq!(crawl(&[&site.url("/"), "--depth", "1", "--retries", "1"]).paths(), ["/", "/a"]);
}

#[test]
fn a_page_that_gives_itself_another_pages_address_does_not_hide_that_page() {
    let site =
        Site::pages(&[("/a", "<a href=b>b</a><script>history.replaceState(null, '', 'b')</script>"), ("/b", "real")]);
    assert_eq!(crawl(&[&site.url("/a"), "--depth", "1"]).paths(), ["/a", "/b"]);
}

#[test]
fn a_slow_refresh_is_followed_and_a_page_that_goes_blank_says_so() {
    let site = Site::pages(&[
        ("/", "<meta http-equiv=refresh content='6; url=/new'>moved"),
        ("/new", "<title>New</title>"),
        ("/blank", "<script>location = 'about:blank'</script>"),
    ]);
    let scan = crawl(&[&site.url("/"), &site.url("/blank"), "--no-graph"]);
    assert_eq!(scan.record("/")["title"], "New");
    scan.has_failed("/blank", "left for about:blank");
}

#[test]
fn the_whole_crawl_waits_for_a_proxy_that_is_away() {
    let (proxy, listener, desk) = (Site::new(|_| ok("page")), TcpListener::bind("127.0.0.1:0").unwrap(), Desk::new());
    let port = listener.local_addr().unwrap().port();
    let mut child =
        desk.spawn(&["http://a.test/", "http://b.test/", "-j=1", "--retries=1", &format!("--proxy=127.0.0.1:{port}")]);
    let mut only_client =
        listener.incoming().flatten().find(|mut client| client.read(&mut [0; 9999]).unwrap() > 0).unwrap();
    drop(listener);
    only_client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\nConnection: close\r\n\r\npage").unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("the network or the proxy is away")));
    forward(port, Arc::new(proxy.port.into()));
    assert!(lines.any(|line| line.contains("2 success")));
    assert!(child.wait().unwrap().success());
}
