//! What a power cut can do to a scan: cut, empty or zero any one of its files.

use std::fs;

use crate::support::*;

#[test]
fn no_damaged_file_gives_a_wrong_answer_and_resume_mends_each() {
    let site =
        Site::pages(&[("/", "<a href=a>a</a><img src=x.svg>"), ("/a", "<script>document.cookie = 'a=1'</script>")]);
    let scan = crawl(&[&site.url("/"), "--depth", "1", "--warc", "--format", "json"]);
    let kept: Vec<_> = files_under(&scan.root).into_iter().map(|file| (fs::read(&file).unwrap(), file)).collect();
    let (data, requests) = (scan.read("scrape/data.json"), scan.query("requests", &[]));
    type Damage = fn(&[u8]) -> Vec<u8>;
    let damages: [Damage; 3] = [|bytes| bytes[..bytes.len() / 2].into(), |_| Vec::new(), |bytes| vec![0; bytes.len()]];
    for ((bytes, file), damage) in
        kept.iter().filter(|(bytes, _)| !bytes.is_empty()).flat_map(|file| damages.map(|damage| (file, damage)))
    {
        fs::remove_dir_all(&scan.root).unwrap();
        for (bytes, file) in &kept {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, bytes)).unwrap();
        }
        fs::write(file, damage(bytes)).unwrap();

        let listed = run(&["graph", "requests", scan.path(), "--json"]);
        assert!(listed.code != 0 || listed.json() == requests, "{file:?}");
        let exported = run(&["export", scan.path(), "--format", "json"]);
        assert_eq!(scan.read("scrape/data.json"), data, "{file:?}: {}", exported.stderr);

        let resumed = resume(&scan.root, &[]);
        if file.ends_with("meta.json") || file.ends_with("seeds.txt") {
            resumed.expect(2, file.file_name().unwrap().to_str().unwrap());
            continue;
        }
        let mended = Scan::checked(resumed);
        assert_eq!(mended.paths(), ["/", "/a"], "{file:?}");
        let records = crate::archives::warc_records(&mended);
        assert!(
            ["/", "/a"]
                .iter()
                .all(|path| records.iter().any(|record| record.field("WARC-Target-URI") == site.url(path))),
            "{file:?}"
        );
        run(&["export", scan.path(), "--format", "json"]).expect(0, "");
    }
}

#[test]
fn a_damaged_line_of_the_journal_costs_only_its_page() {
    let site = Site::pages(&[("/1", "one"), ("/2", "two")]);
    let scan = crawl(&[&site.url("/1"), &site.url("/2"), "-j", "1"]);
    fs::write(scan.root.join("meta/journal.jsonl"), scan.read("meta/journal.jsonl").replacen('{', "\0", 1)).unwrap();
    let listed = run(&["graph", "requests", scan.path(), "--json"]);
    assert_eq!(listed.expect(2, "only 1 of its 2 pages").json().as_array().unwrap().len(), 1);
    run(&["diff", scan.path(), scan.path()]).expect(2, "is damaged");
    resume(&scan.root, &[]).expect(0, "2 success");
    assert_eq!(site.hits("/1") + site.hits("/2"), 3);
}

#[test]
fn a_folder_that_was_removed_is_no_damage() {
    let site = Site::pages(&[("/", "page")]);
    let scan = crawl(&[&site.url("/")]);
    fs::remove_dir_all(scan.root.join("graphs")).unwrap();
    resume(&scan.root, &[]).expect(0, "1 success");
    assert_eq!(site.hits("/"), 1);
}
