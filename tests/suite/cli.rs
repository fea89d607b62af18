use std::io::Write;
use std::process::Stdio;

use crate::support::*;

#[test]
fn bad_usage_is_refused_before_anything_is_loaded() {
    let (site, desk) = (Site::pages(&[]), Desk::new());
    let cases: [(&[&str], &str); 12] = [
        (&["http://"], "is not a URL"),
        (&["ftp://localhost/"], "not ftp"),
        (&["./no-such.html"], "no such file"),
        (&["-i", "no-such.txt"], "cannot read the list"),
        (&["--extract-css", "a=p["], "CSS selector"),
        (&["--extract-xpath", "a=//p["], "--extract-xpath"),
        (&["--wait-for", "p["], "--wait-for"),
        (&["--include", "("], "--include"),
        (&["--timeout", "soon"], "duration"),
        (&["-H", "nocolon"], "NAME: VALUE"),
        (&["--shard", "3/2"], "I/N"),
        (&["--cookies", "no-such.txt"], "cookie file"),
    ];
    for (args, message) in cases {
        Run::from(desk.command(&[&[&*site.url("/")], args].concat()).output().unwrap()).expect(2, message);
    }
    assert!(site.log().is_empty() && !desk.0.path().join("out").exists());
    run(&["export", &desk.path(""), "--format", "csv"]).expect(2, "is not a scan");
}

#[test]
fn each_failure_names_its_cause_and_has_its_exit_code() {
    let (site, desk) = (Site::pages(&[("/", "<a href=gone>x</a>")]), Desk::new());
    let url = site.url("/");
    let attempt = |args: &[&str]| Run::from(desk.command(args).output().unwrap());
    attempt(&[&url, "--browser", "/no/such/browser"]).expect(3, "cannot run the browser");
    Run::from(
        desk.command(&[&url])
            .env("PATH", "/nowhere")
            .env_remove("WEBVAC_BROWSER")
            .env_remove("CHROME")
            .output()
            .unwrap(),
    )
    .expect(3, "no Chromium");
    let unsandboxed = desk.file("browser", "#!/bin/sh\necho 'No usable sandbox!' >&2");
    std::fs::set_permissions(&unsandboxed, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    run(&["doctor", "--browser", &unsandboxed]).expect(3, "AppArmor");
    run(&[&["crawl", &url, "-o", &desk.file("file", "")], &BROWSER_ARGS[..]].concat())
        .expect(3, "writable output folder");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    attempt(&[&format!("http://{closed}/"), "-q"]).expect(1, "connection refused");
    for (limit, code) in
        [(&[][..], 0), (&["--strict"], 1), (&["--max-failures", "1"], 0), (&["--max-failures", "40%"], 1)]
    {
        attempt(&[&[&url, "--depth", "1"], limit].concat()).expect(code, "1 failed");
    }
}

#[test]
fn a_scan_has_the_documented_layout_and_names_its_parent() {
    let (site, desk) = (Site::pages(&[("/", "<title>T</title>")]), Desk::new());
    let (first, second) = (desk.crawl(&[&site.url("/")]), desk.crawl(&[&site.url("/"), "--no-graph", "-q"]));
    assert!(
        first.path().starts_with(&desk.path("out/localhost_49960de5/scans/"))
            && first.root.join("scrape/report.html").is_file()
    );
    assert_eq!(
        (&second.meta["parent_scan_id"], &second.meta["pages"]["success"], &second.meta["interrupted"]),
        (&first.meta["scan_id"], &1.into(), &false.into())
    );
    assert!(
        second.meta["completed_at"].is_string() && second.records[0]["graph"].is_null() && second.run.stderr.is_empty()
    );
}

#[test]
fn a_list_on_stdin_is_crawled_past_its_bad_lines() {
    let (site, desk) = (Site::new(|_| ok("page")), Desk::new());
    let list = format!(
        "\u{feff}rank,domain\r\n1,localhost:{0}\r\n\r\n2,not a url\r\n3,b.localhost:{0}\r\n4,localhost:{0}\r\n",
        site.port
    );
    let mut child = desk.command(&["-i", "-", "--jsonl"]).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&list.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let run = Run::from(child.wait_with_output().unwrap());
    run.expect(0, "line 4 is skipped");
    assert_eq!(
        run.stdout
            .lines()
            .filter(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["status"] == "success")
            .count(),
        2
    );
}

#[test]
fn shards_split_a_list_by_host_with_nothing_lost() {
    let (site, desk) = (Site::new(|_| ok("page")), Desk::new());
    let list = desk.file(
        "list",
        (0..12)
            .map(|number| site.url_on(&format!("s{}.localhost", number / 2), &format!("/{number}\n")))
            .collect::<String>(),
    );
    let sizes = ["1/2", "2/2"].map(|shard| desk.crawl(&["-i", &list, "--shard", shard, "--no-graph"]).records.len());
    assert!(sizes.iter().all(|size| size % 2 == 0 && *size > 0));
    assert_eq!((site.log().len(), site.log().iter().map(|seen| seen.repeat).max()), (12, Some(0)));
}

#[test]
fn a_local_folder_is_served_without_dot_files_listings_or_ways_out() {
    let desk = Desk::new();
    desk.file("site/index.html", "<title>é</title><a href=sub/page.html>1</a><a href=.env>2</a><a href=sub/>3</a><a href=out.html>4</a><a href=..%2Fsecret.html>5</a>");
    desk.file("site/sub/page.html", "page");
    desk.file("site/.env", "secret");
    std::os::unix::fs::symlink(desk.file("secret.html", "secret"), desk.path("site/out.html")).unwrap();
    let scan = desk.crawl(&[&desk.path("site"), "--depth", "1"]);
    scan.run.expect(0, "2 success, 0 auth_wall, 4 failed");
    assert_eq!(scan.record("/")["title"], "é");
}

#[test]
fn the_browser_and_its_profile_go_when_webvac_does() {
    let site = Site::replies(vec![("/", ok("").ending(Ending::NoAnswer))]);
    for (turn, number) in [libc::SIGTERM, libc::SIGKILL].into_iter().enumerate() {
        let (desk, temporary) = (Desk::new(), Desk::new());
        let mut child = desk.command(&[&site.url("/")]).env("TMPDIR", temporary.path("")).spawn().unwrap();
        wait_until("the page is asked for", || site.hits("/") > turn);
        assert!(!processes_with(&temporary.path("")).is_empty());
        signal(child.id(), number);
        child.wait().unwrap();
        wait_until("both are gone", || {
            processes_with(&temporary.path("")).is_empty() && temporary.0.path().read_dir().unwrap().count() == 0
        });
    }
}

#[test]
fn doctor_completions_and_the_manual_work() {
    assert!(run(&[&["doctor"], &BROWSER_ARGS[..]].concat()).expect(0, "").stdout.contains("recording  works"));
    assert!(
        run(&["completions", "zsh"]).stdout.contains("--fast-forward")
            && run(&["man"]).stdout.contains("WEBVAC GRAPH WHY")
    );
    let mut closed = webvac(&["man"]).spawn().unwrap();
    drop(closed.stdout.take());
    assert_eq!(Run::from(closed.wait_with_output().unwrap()).expect(0, "").stderr, "");
}

#[test]
fn the_docs_name_only_options_that_exist() {
    let manual = run(&["man"]).stdout.replace("\\-", "-");
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = files_under(&root.join("docs"))
        .into_iter()
        .chain([root.join("README.md")])
        .filter(|path| path.extension().unwrap() == "md");
    let text: String = pages.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let options = regex::Regex::new(r"(?m)(?:`|webvac [^|\n`]*? )(--[a-z-]+)").unwrap();
    let unknown: Vec<_> = options
        .captures_iter(&text)
        .map(|found| found[1].to_owned())
        .filter(|option| !manual.contains(&format!("{option}\\f")))
        .collect();
    // That one is for contributors, and hidden from the help.
    assert_eq!(unknown, ["--save-captures"]);
}
