use crate::support::*;

fn numbered_site() -> Site {
    Site::new(|seen| if seen.path == "/" { links(1..=3) } else { ok(format!("<title>{}</title>", &seen.path[1..])) })
}

#[test]
fn pipelines_run_in_order_and_may_replace_or_drop_records() {
    let (site, drop) = (numbered_site(), r#"jq -c --unbuffered 'if .title == "2" then null else .first = 1 end'"#);
    let scan = crawl(&[
        &site.url("/"),
        "--depth",
        "1",
        "--format",
        "json,csv",
        "--pipeline",
        drop,
        "--pipeline",
        "jq -c --unbuffered '.second = .first + 1'",
    ]);
    scan.run.expect(0, "1 dropped by a pipeline");
    assert_eq!(scan.paths(), ["/", "/1", "/3"]);
    assert_eq!(scan.record("/3")["second"], 2);
    assert!(scan.read("scrape/data.csv").lines().next().unwrap().ends_with("first,second"));
}

#[test]
fn a_broken_pipeline_stops_the_crawl_and_loses_no_page() {
    let faults = [
        ("exit 7", "ended before the crawl did"),
        ("read -r record; echo rubbish; cat", "neither a JSON object nor null"),
        ("cat >/dev/null; :", "gave no answer"),
    ];
    std::thread::scope(|threads| {
        for (command, message) in faults {
            threads.spawn(move || {
                let site = numbered_site();
                let scan = crawl(&[&site.url("/"), "--depth", "1", "--pipeline", command]);
                scan.run.expect(3, message);
                assert_eq!((scan.records.len(), &scan.meta["pages"]["total"]), (0, &1.into()));
                resume(&scan.root, &[]).expect(2, "--pipeline");
                let mended = Scan::checked(resume(&scan.root, &["--pipeline", "jq -c --unbuffered '.seen = true'"]));
                assert_eq!(column(&mended.records.into(), "/seen"), ["true"; 4]);
                assert_eq!(site.hits("/"), 1);
            });
        }
    });
}

#[test]
fn a_page_that_a_mended_pipeline_drops_leaves_no_files() {
    let site = numbered_site();
    let scan = crawl(&[&site.url("/1"), "--pipeline", "exit 7"]);
    let files = || ["graphs", "pages", "views"].map(|folder| scan.root.join(folder).read_dir().unwrap().count());
    assert_eq!(files(), [1; 3]);
    resume(&scan.root, &["--pipeline", "jq --unbuffered null"]).expect(0, "1 dropped by a pipeline");
    assert_eq!(files(), [0; 3]);
}
