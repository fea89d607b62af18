use std::path::PathBuf;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::*;

#[test]
fn each_page_is_visited_once_and_each_skip_has_a_reason() {
    let targets = [
        "a?x=1&y=2",
        "a?y=2&x=1#top",
        "%61?x=1&y=2&utm_source=z",
        "app#/one",
        "app#/two",
        "old",
        "new",
        "private/x",
        "private/open",
        "logout",
        "mailto:a@b.com",
        "f.zip",
        "skip-me",
        "http://other.localhost:{port}/",
    ];
    let site = Site::replies(vec![
        ("/", links(targets)),
        ("/a", links(["deep"])),
        ("/app", ok("app")),
        ("/old", redirect("/new")),
        ("/new", ok("new")),
        ("/private/open", ok("open")),
        (
            "/robots.txt",
            ok(
                "\u{feff}User-agent: *\r\nDisallow: /\r\n\r\nUser-agent: WebVac/1.0\r\nDisallow: /private\r\nAllow: /private/op*n$\r\n",
            ),
        ),
    ]);
    let scan = crawl(&[&site.url("/"), "--depth", "1", "--exclude", "skip-", "-j", "1"]);
    assert_eq!(scan.paths(), ["/", "/a?x=1&y=2", "/app#/one", "/app#/two", "/old", "/private/open"]);
    assert_eq!(
        scan.meta["skipped"],
        json!({ "out_of_scope": 1, "excluded": 1, "too_deep": 1, "robots": 1, "not_http": 1, "not_a_page": 1, "log_out": 1, "duplicate": 1 })
    );
    assert_eq!(["/new", "/robots.txt", "/logout"].map(|path| site.hits(path)), [1, 1, 0]);
}

#[test]
fn robots_txt_governs_links_and_not_named_urls() {
    for (status, followed) in [(404, 1), (500, 0)] {
        let site = Site::replies(vec![("/", links(["a"])), ("/a", ok("a")), ("/robots.txt", ok("").status(status))]);
        assert_eq!(crawl(&[&site.url("/"), "--depth", "1"]).records.len(), 1 + followed);
        assert_eq!(crawl(&[&site.url("/"), "--depth", "1", "--ignore-robots"]).records.len(), 2);
    }
}

#[test]
fn scopes_follow_www_and_never_widen_to_another_site() {
    let site = Site::new(|seen| match (seen.host.as_str(), seen.path.as_str()) {
        ("shop.test", "/docs/") => redirect("http://www.shop.test:{port}/docs/"),
        ("away.test", _) => redirect("http://www.shop.test:{port}/docs/"),
        (_, "/docs/") => links(["in", "/docs-old", "http://blog.shop.test:{port}/blog"]),
        _ => ok(""),
    });
    let paths =
        |host, scope| crawl(&[&site.url_on(host, "/docs/"), "--depth", "1", "--scope", scope, "--no-graph"]).paths();
    assert_eq!(paths("shop.test", "prefix"), ["/docs/", "/docs/in"]);
    assert_eq!(paths("shop.test", "host"), ["/docs-old", "/docs/", "/docs/in"]);
    assert_eq!(paths("shop.test", "domain"), ["/blog", "/docs-old", "/docs/", "/docs/in"]);
    assert_eq!(paths("away.test", "domain"), ["/docs/"]);
}

#[test]
fn a_slow_page_does_not_give_another_the_wrong_depth() {
    let desk = Desk::new();
    let scans = desk.path("");
    let site = Site::new(move |seen| match seen.path.as_str() {
        "/" => links(["slow", "quick"]),
        // It is answered only once the other page's link is with the frontier.
        "/slow" => {
            let has_quick = |file: &PathBuf| {
                file.ends_with("journal.jsonl")
                    && std::fs::read_to_string(file).is_ok_and(|text| text.contains("/detour"))
            };
            wait_until("the quick page is done", || files_under(scans.as_ref()).iter().any(has_quick));
            links(["target"])
        }
        "/quick" => links(["detour"]),
        "/detour" => links(["target"]),
        "/target" => links(["last"]),
        _ => ok(""),
    });
    let scan = desk.crawl(&[&site.url("/"), "--depth", "3", "-j", "3", "--timeout", "100"]);
    assert_eq!([&scan.record("/target")["depth"], &scan.record("/last")["depth"]], [2, 3]);
}

#[test]
fn sitemaps_are_read_through_indexes_and_gzip() {
    crawl(&[&Site::new(|_| ok("<p>an app")).url("/"), "--sitemap"]).run.expect(0, "lists no pages");
    let site = Site::new(|seen| match seen.path.as_str() {
        "/robots.txt" => ok("Sitemap: http://localhost:{port}/index.xml"),
        "/index.xml" => ok(
            "<sitemapindex><sitemap><loc>/a.xml.gz</loc></sitemap><sitemap><loc>/index.xml</loc></sitemap><sitemap><loc>/b.txt</loc></sitemap></sitemapindex>",
        ),
        "/a.xml.gz" => {
            let xml = "<urlset><url><loc> /one?a=1&amp;b=2 </loc><image:image><image:loc>/picture</image:loc></image:image></url><url><loc><![CDATA[http://other.test/]]></loc></url></urlset>";
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            std::io::Write::write_all(&mut gzip, xml.as_bytes()).unwrap();
            ok(gzip.finish().unwrap()).header("content-type", "application/gzip")
        }
        "/b.txt" => ok("http://localhost:{port}/two\n"),
        _ => ok("page"),
    });
    assert_eq!(crawl(&[&site.url("/"), "--sitemap"]).paths(), ["/", "/one?a=1&b=2", "/two"]);
}

#[test]
fn traps_and_limits_end_a_crawl() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => links(["month/1", "list?a=1&f=", "nest/"]),
        path if path.starts_with("/month") => links([path[7..].parse::<u32>().unwrap() + 1]),
        path if path.starts_with("/list") => links(["a", "b", "c"].map(|facet| format!("{path}{facet}"))),
        _ => links(["nest/"]),
    });
    let crawl_with = |args: &[&str]| crawl(&[&[&*site.url("/"), "--depth", "1000", "--no-graph"], args].concat());
    let scan = crawl_with(&["--max-variants", "5"]);
    scan.run.expect(0, "in a crawler trap");
    assert_eq!(
        ["/month", "/list", "/nest"].map(|start| scan.paths().iter().filter(|path| path.starts_with(start)).count()),
        [6, 6, 4]
    );
    assert_eq!(
        crawl_with(&["--max-pages", "7"]).run.expect(0, "past --max-pages").stderr.matches("success  ").count(),
        7
    );
    crawl_with(&["--max-time", "1s"]).run.expect(0, "past --max-time");
}

#[test]
fn a_stalled_host_gets_only_its_share_and_holds_up_no_other() {
    let released = Arc::new(AtomicUsize::new(0));
    let gate = released.clone();
    let site = Site::new(move |seen| {
        wait_until("the test lets go", || seen.host != "slow.test" || gate.load(Ordering::SeqCst) > 0);
        ok("page")
    });
    let urls: Vec<_> = ["slow.test", "quick.test"]
        .iter()
        .flat_map(|host| (0..5).map(|page| site.url_on(host, &format!("/{page}"))))
        .collect();
    let desk = Desk::new();
    let child = desk.spawn(&["-i", &desk.file("list", urls.join("\n")), "--per-host", "2", "-j", "4", "--no-graph"]);
    let asked = |host| site.log().iter().filter(|seen| seen.host == host).count();
    wait_until("the quick host is done", || asked("quick.test") == 5 && asked("slow.test") >= 2);
    assert_eq!(asked("slow.test"), 2);
    released.store(1, Ordering::SeqCst);
    Run::from(child.wait_with_output().unwrap()).expect(0, "10 success");
}

#[test]
fn only_passing_faults_are_retried_and_retry_after_is_heeded() {
    let site = Site::new(|seen| match (seen.path.as_str(), seen.repeat) {
        ("/busy", 0) => ok("").status(429).header("retry-after", "3"),
        ("/flaky", 0) => ok("").ending(Ending::Broken),
        ("/down", _) => ok("").status(503),
        ("/gone", _) => missing(),
        _ => ok("page"),
    });
    let paths = ["/busy", "/flaky", "/down", "/gone"];
    let scan = crawl(&paths.map(|path| site.url(path)).each_ref().map(String::as_str));
    scan.run.expect(1, "2 success");
    assert_eq!(paths.map(|path| site.hits(path)), [2, 2, 3, 1]);
    // The wait that the server asked for is a floor, which no slowness of the machine can break.
    let times: Vec<_> = site.log().into_iter().filter(|seen| seen.path == "/busy").map(|seen| seen.at).collect();
    assert!((times[1] - times[0]).as_secs() >= 3);
}

#[test]
fn an_auth_wall_can_abort_the_crawl() {
    let site = Site::replies(vec![
        ("/", redirect("/login")),
        ("/login", ok("<form><input name=u><input type=password></form><a href=more>x</a>")),
    ]);
    let scan = crawl(&[&site.url("/"), "--depth", "1"]);
    assert_eq!((scan.run.code, &scan.record("/")["status"], site.hits("/more")), (0, &"auth_wall".into(), 0));
    crawl(&[&site.url("/"), "--on-auth-wall", "abort"]).run.expect(1, "offers only a login");
}

#[test]
fn redirects_move_a_prefix_and_do_not_get_past_robots_txt() {
    let site = Site::replies(vec![
        ("/robots.txt", ok("User-agent: *\nDisallow: /new/private")),
        ("/old/", redirect("/new/")),
        ("/new/", ok("<frameset><frame src=menu></frameset>")),
        ("/new/menu", links(["go", "shop", "/outside"])),
        ("/new/shop", ok("<script>history.replaceState(0, '', 'private-filter')</script>")),
        ("/guide/", redirect("/guide.html")),
        ("/guide.html", links(["/outside"])),
        ("/new/go", redirect("/new/private")),
        ("/new/private", ok("private")),
    ]);
    assert_eq!(
        crawl(&[&site.url("/old/"), "--scope", "prefix", "--depth", "3"]).paths(),
        ["/new/menu", "/new/shop", "/old/"]
    );
    assert_eq!(crawl(&[&site.url("/guide/"), "--scope", "prefix", "--depth", "1"]).paths(), ["/guide/"]);
}
