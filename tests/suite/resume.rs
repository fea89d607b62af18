use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

/// Pages past the fifth hang until the flag is raised.
fn gated_site() -> (Site, Arc<AtomicBool>) {
    let is_open = Arc::new(AtomicBool::new(false));
    let gate = is_open.clone();
    let site = Site::new(move |seen| match seen.path[1..].parse::<u32>() {
        Ok(number) if number > 5 && !gate.load(Ordering::SeqCst) => ok("").ending(Ending::NoAnswer),
        Ok(number) => links((2 * number..=2 * number + 1).filter(|child| *child <= 12)),
        Err(_) => missing(),
    });
    (site, is_open)
}

fn finished(desk: &Desk) -> usize {
    desk.scan_folder()
        .and_then(|scan| std::fs::read_to_string(scan.join("meta/journal.jsonl")).ok())
        .map_or(0, |journal| journal.matches('\n').count())
}

#[test]
fn an_interrupted_scan_resumes_with_no_page_lost_doubled_or_loaded_again() {
    for (number, code) in [(libc::SIGINT, 130), (libc::SIGTERM, 143), (libc::SIGHUP, 129), (libc::SIGKILL, -1)] {
        let ((site, gate), desk) = (gated_site(), Desk::new());
        let mut command = desk.command(&[&site.url("/1"), "--depth", "9", "--warc", "-j", "4", "--timeout", "100"]);
        // The tests may be running under `nohup`, which webvac would heed.
        // SAFETY: `signal` is async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            });
        }
        let child = command.spawn().unwrap();
        wait_until("five pages are done", || finished(&desk) == 5);
        let root = desk.scan_folder().unwrap();
        resume(&root, &[]).expect(3, "another webvac");
        signal(child.id(), number);
        let run = Run::from(child.wait_with_output().unwrap());
        assert_eq!(run.code, code);
        if number == libc::SIGKILL {
            // As if the kill had come in the middle of both writes.
            for file in files_under(&root)
                .iter()
                .filter(|file| file.ends_with("journal.jsonl") || file.extension().is_some_and(|end| end == "gz"))
            {
                std::io::Write::write_all(
                    &mut std::fs::File::options().append(true).open(file).unwrap(),
                    b"{\"task\":\xc3",
                )
                .unwrap();
            }
        } else {
            let scan = Scan::checked(run);
            assert_eq!((scan.records.len(), &scan.meta["interrupted"]), (5, &true.into()));
        }
        gate.store(true, Ordering::SeqCst);
        let scan = Scan::checked(resume(&root, &[]));
        scan.run.expect(0, "12 success");
        assert_eq!((scan.records.len(), &scan.meta["interrupted"]), (12, &false.into()));
        assert_eq!([1, 2, 3, 4, 5].map(|page| site.hits(&format!("/{page}"))), [1; 5]);
        assert_eq!(
            crate::archives::warc_records(&scan).iter().filter(|record| record.field("WARC-Type") == "request").count(),
            12
        );
    }
}

#[test]
fn a_disk_that_fills_up_keeps_the_finished_pages() {
    let (site, desk) = (
        Site::new(|seen| if seen.path == "/" { links(1..=9) } else { ok(format!("<p>{}", "word ".repeat(40_000))) }),
        Desk::new(),
    );
    // The browser is let off the limit, as it keeps its shared memory in files.
    let browser = browser_path();
    let wrapper = desk.file("browser", format!("#!/bin/sh\nulimit -f unlimited\nexec '{}' \"$@\"", browser.display()));
    std::fs::set_permissions(&wrapper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = desk.command(&[&site.url("/"), "--depth", "1", "--browser", &wrapper]);
    // SAFETY: `setrlimit` is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 1_500_000, rlim_max: libc::RLIM_INFINITY });
            Ok(())
        });
    }
    Run::from(command.output().unwrap()).expect(3, "free some space");
    assert_eq!(finished(&desk), 4);
    assert_eq!(Scan::checked(resume(&desk.scan_folder().unwrap(), &[])).records.len(), 10);
}

#[test]
fn a_scan_from_anyone_cannot_reach_outside_itself() {
    let site = Site::pages(&[("/", "page")]);
    let scan = crawl(&[&site.url("/")]);
    std::fs::write(scan.root.join("meta/journal.jsonl"), scan.read("meta/journal.jsonl").replace("graphs/", "../../"))
        .unwrap();
    run(&["graph", "summary", scan.path()]).expect(2, "outside it");
    std::fs::write(scan.root.join("meta/meta.json"), r#"{"format_version": 99}"#).unwrap();
    resume(&scan.root, &[]).expect(2, "upgrade webvac");
}

#[test]
fn a_scan_in_format_1_still_opens() {
    let (fixture, desk) =
        (std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/scan-format-1"), Desk::new());
    for file in files_under(&fixture) {
        desk.file(&format!("scan/{}", file.strip_prefix(&fixture).unwrap().display()), std::fs::read(&file).unwrap());
    }
    let scan = Scan::checked(resume(&desk.0.path().join("scan"), &[]));
    assert_eq!(column(&scan.query("summary", &[]), "/party"), ["localhost", "ads.localhost", "tags.localhost"]);
    run(&["export", scan.path(), "--format", "all,wacz"]).expect(0, "");
}

#[test]
fn a_scan_serves_only_the_folder_that_it_was_made_from_unless_allowed() {
    let desk = Desk::new();
    let write_site = || {
        desk.file("site/index.html", "<a href=a.html>a</a> <a href=b.html>b</a>");
        desk.file("site/a.html", "<p>a");
        desk.file("site/b.html", "<p>b");
    };
    write_site();
    let scan = desk.crawl(&[&desk.path("site"), "--depth", "1", "--max-pages", "1"]);
    resume(&scan.root, &["--max-pages", "2"]).expect(0, "2 success");

    std::fs::rename(desk.path("site"), desk.path("old")).unwrap();
    write_site();
    resume(&scan.root, &["--max-pages", "3"]).expect(2, "--serve");
    resume(&scan.root, &["--max-pages", "3", "--serve", &desk.path("old")]).expect(2, "--serve");
    resume(&scan.root, &["--max-pages", "3", "--serve", &desk.path("site")]).expect(0, "3 success");
}

#[test]
fn a_page_that_webvac_dies_with_each_time_fails_in_the_end() {
    let (site, desk) = (Site::replies(vec![("/", ok("").ending(Ending::NoAnswer))]), Desk::new());
    let mut child = desk.spawn(&[&site.url("/"), "--timeout", "100"]);
    for kills in 1..=4 {
        wait_until("the page is asked for", || site.hits("/") == kills);
        child.kill().and_then(|()| child.wait()).unwrap();
        child = webvac(&[&["resume", desk.scan_folder().unwrap().to_str().unwrap()], &BROWSER_ARGS[..]].concat())
            .spawn()
            .unwrap();
    }
    Scan::checked(child.wait_with_output().unwrap().into()).has_failed("/", "died each time");
}
