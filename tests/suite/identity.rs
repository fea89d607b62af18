use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const SECRETS: [&str; 4] = ["header-secret/0123456789", "cookie-secret-0123456789", "tiny7", "header-secret%2F"];

/// The page repeats its `Authorization` header.
fn crawl_with_credentials(desk: &Desk) -> (Scan, Site) {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => ok(page_file("identity/repeats-header.html").replace("{header}", seen.header("authorization"))),
        "/away" => redirect("http://other.localhost:{port}/redirected"),
        _ => ok(PIXEL).header("set-cookie", "short=tiny7"),
    });
    let cookies = format!(
        "\u{feff}# Netscape\r\n#HttpOnly_localhost\tFALSE\t/\tFALSE\t0\tsession\t{}\r\n\
         localhost  false  /  false  0  short  tiny7\r\nlocalhost\tFALSE\t/\tFALSE\t0\tlang\ten\r\n",
        SECRETS[1]
    );
    let (cookies, header) = (desk.file("cookies.txt", cookies), format!("Authorization: Bearer {}", SECRETS[0]));
    let outputs = ["--depth=1", "--warc", "--har", "--format=all", "-vv"];
    (desk.crawl(&[&[&*site.url("/"), "-H", &header, "--cookies", &cookies], &outputs[..]].concat()), site)
}

#[test]
fn credentials_go_only_where_they_were_meant() {
    let (_, site) = crawl_with_credentials(&Desk::new());
    assert_eq!(site.hits("/redirected"), 1);
    for seen in site.log() {
        assert_eq!(
            [seen.header("authorization").contains(SECRETS[0]), seen.header("cookie").contains(SECRETS[1])],
            [seen.host == "localhost"; 2],
            "{seen:?}"
        );
    }
}

#[test]
fn credentials_stay_out_of_the_scan() {
    let desk = Desk::new();
    let (scan, _site) = crawl_with_credentials(&desk);
    assert_eq!(scan.records[0]["title"], "en Bearer [redacted]");
    scan.graph("/")
        .has("parser > request start > / ~ redacted=true\n cookie jar > storage read result ~ short=[redacted]");
    for file in files_under(&scan.root) {
        let mut bytes = std::fs::read(&file).unwrap();
        let _ = flate2::read::MultiGzDecoder::new(&bytes.clone()[..]).read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes) + &*scan.run.stderr;
        assert_eq!(SECRETS.iter().find(|secret| text.contains(**secret)), None, "{}", file.display());
    }
    assert_eq!(scan.root.metadata().unwrap().permissions().mode() & 0o077, 0);
    resume(&scan.root, &[]).expect(2, "--cookies and --header");
}

#[test]
fn the_user_agent_viewport_and_a_storage_state_are_the_pages_own() {
    let (site, desk) = (
        Site::pages(&[(
            "/",
            "<script>document.title = [innerWidth, innerHeight, document.cookie, navigator.userAgent]</script>",
        )]),
        Desk::new(),
    );
    let state = desk.file("state.json", r#"{"cookies":[{"name":"a","value":"value-of-a-long-cookie","domain":"localhost","path":"/","expires":-1,"sameSite":"None"}],"origins":[]}"#);
    let custom = desk.crawl(&[&site.url("/"), "--viewport", "800x600", "--user-agent", "Agent/1", "--cookies", &state]);
    assert_eq!(custom.records[0]["title"], "800,600,a=[redacted],Agent/1");
    let usual = desk.crawl(&[&site.url("/")]).records[0]["title"].to_string() + site.log()[1].header("sec-ch-ua");
    assert!(
        usual.starts_with("\"1366,768,,Mozilla") && usual.contains("Google Chrome") && !usual.contains("Headless"),
        "{usual}"
    );
}

#[test]
fn a_proxy_gets_its_password() {
    let proxy = Site::new(|seen| match seen.header("proxy-authorization") {
        "Basic dXNlcjpwQHNzd29yZC0xMjM0NTY=" => ok(format!("<title>{}</title>", seen.host)),
        _ => ok("").status(407).header("proxy-authenticate", "Basic realm=x"),
    });
    let through = |password| {
        crawl(&["http://behind.test/", "--proxy", &format!("http://user:{password}@127.0.0.1:{}", proxy.port)])
    };
    let scan = through("p%40ssword-123456");
    assert!(scan.records[0]["title"] == "behind.test" && !scan.read("meta/meta.json").contains("ssword"));
    through("wrong").has_failed("/", "407");
}

#[test]
fn certificates_are_checked_unless_insecure() {
    let desk = Desk::new();
    let (key, certificate) = self_signed(&desk);
    let port = free_port();
    let mut server = std::process::Command::new("openssl");
    let _server = Guarded::start(
        server.args([
            "s_server",
            "-www",
            "-quiet",
            "-key",
            &key,
            "-cert",
            &certificate,
            "-accept",
            &format!("127.0.0.1:{port}"),
        ]),
        port,
    );
    let url = format!("https://localhost:{port}/");
    desk.crawl(&[&url]).has_failed("/", "--insecure");
    desk.crawl(&[&url, "--insecure"]).run.expect(0, "1 success");
}

#[test]
fn a_running_browser_keeps_its_own_tabs_and_cookies() {
    let (site, desk, port) = (
        Site::replies(vec![
            ("/own", ok("<script>setInterval(() => fetch('/beat'), 50)</script>").header("set-cookie", "own=1")),
            ("/", ok("page").header("set-cookie", "ours=1")),
        ]),
        Desk::new(),
        free_port(),
    );
    let mut browser = std::process::Command::new(browser_path());
    browser.args(BROWSER_ARGS.map(|arg| arg.trim_start_matches("--browser-arg="))).args([
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
    ]);
    let _browser = Guarded::start(
        browser.args([
            format!("--remote-debugging-port={port}"),
            format!("--user-data-dir={}", desk.path("profile")),
            site.url("/own"),
        ]),
        port,
    );
    wait_until("its tab is up", || site.hits("/beat") > 0);
    let version = desk.crawl(&[&format!("http://127.0.0.1:{port}/json/version"), "--no-graph"]).records[0]["markdown"]
        .to_string();
    let address = regex::Regex::new(r"ws://[-\w.:/]+").unwrap().find(&version).unwrap().as_str().to_owned();
    desk.crawl(&[&site.url("/"), "--cdp-url", &address]).run.expect(0, "1 success");
    let beats = site.hits("/beat");
    wait_until("its tab goes on", || site.hits("/beat") > beats);
    assert!(site.log().iter().all(|seen| seen.header("cookie") == if seen.path == "/beat" { "own=1" } else { "" }));
}

#[test]
fn a_public_page_cannot_lead_to_a_private_address() {
    let private = Site::new(|_| ok("private"));
    let at = private.url_on("lan.test", "");
    let ways = format!(
        "<link rel=prefetch href={at}/prefetch><script type=speculationrules>{{\"prefetch\":[{{\"urls\":[\"{at}/speculation\"]}}]}}</script>
         <img src={at}/image><iframe src={at}/frame></iframe><a href=bounce>1</a><a href={at}/link>2</a><a href={at}/file.pdf>3</a><a href=moves>4</a><a href=bounce.pdf>5</a>
         <script>//# sourceMappingURL={at}/map\n fetch('{at}/fetch', {{ mode: 'no-cors' }}).catch(() => {{}}); new WebSocket('{}/socket'); open('{at}/pop-up');
           new Worker(URL.createObjectURL(new Blob([`fetch('{at}/worker').catch(() => {{}})`])))</script>",
        at.replace("http", "ws")
    );
    let public = Site::replies(vec![
        ("/", ok(ways)),
        ("/bounce", redirect(&at)),
        ("/bounce.pdf", redirect(&at)),
        ("/moves", ok(format!("<script>location = '{at}/moved'</script>"))),
    ]);
    let declared = format!("--browser-arg=--ip-address-space-overrides=127.0.0.1:{}=public", public.port);
    let attempt = |args: &[&str]| {
        crawl(
            &[
                &[
                    &*public.url_on("www.lan.test", "/"),
                    &declared,
                    "--depth",
                    "1",
                    "--scope",
                    "domain",
                    "--download-pdfs",
                    "--sourcemaps",
                ],
                args,
            ]
            .concat(),
        )
    };
    attempt(&[]).run.expect(0, "on a private address");
    assert_eq!(private.log().iter().map(|seen| &seen.path).collect::<Vec<_>>(), [] as [&String; 0]);
    crawl(&[&public.url("/bounce"), &declared]).has_failed("/bounce", "--allow-private");
    attempt(&["--allow-private"]);
    assert_eq!(["/image", "/frame", "/fetch", "/link", "/file.pdf"].map(|path| private.hits(path)), [1; 5]);
}

#[test]
fn a_device_locale_time_zone_and_gpc_hold_in_every_frame_and_worker() {
    for browser in both_browsers() {
        let site = Site::folder("devices");
        let identity = ["--device=phone", "--locale=pt_br", "--timezone=asia/tokyo", "--gpc"];
        let desk = Desk::new();
        let mut child = desk.spawn(&[&[&*site.url("/?top"), &browser, "--dwell=60s"], &identity[..]].concat());
        let told =
            || site.log().into_iter().filter_map(|seen| Some(seen.path.strip_prefix("/echo?")?.to_owned())).collect();
        wait_until("all have told", || sorted(told()).len() >= 5);
        signal(child.id(), libc::SIGTERM);
        child.wait().unwrap();
        let facts = "pt-BR,pt-BR,Asia/Tokyo,true,true,true,Linux%20armv81";
        let expected = ["dedicated", "frame", "service", "shared", "top"]
            .map(|who| format!("{who}={facts}{}", if ["frame", "top"].contains(&who) { ",360,3,5,true" } else { "" }));
        assert_eq!(sorted(told()), expected, "{browser}");
        for seen in site.log() {
            let is_phone = seen.header("user-agent").contains("Mobile");
            assert!(
                is_phone
                    && seen.header("sec-gpc") == "1"
                    && seen.header("accept-language").starts_with("pt-BR,pt;q=0.9"),
                "{seen:?}"
            );
        }
    }
}

#[test]
fn a_locale_or_time_zone_that_does_not_exist_is_refused() {
    for option in ["--locale=german", "--locale=xx-YY", "--timezone=Mars/Olympus"] {
        Run::from(Desk::new().command(&["localhost:9", option]).output().unwrap()).expect(2, "bad --");
    }
}
