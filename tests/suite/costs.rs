//! What a page costs follows its size.

use crate::support::*;

fn graph_bytes(scan: &Scan) -> u64 {
    scan.root.join(scan.records[0]["graph"]["path"].as_str().unwrap()).metadata().unwrap().len()
}

#[test]
fn long_values_that_are_rewritten_or_reread_are_kept_as_changes() {
    let site = Site::folder("costs");
    let scan = crawl(&[&site.url("/rewrites.html")]);
    // Whole, the values would come to 110 MB.
    assert!(graph_bytes(&scan) < 15 << 20 && scan.records[0]["graph"]["partial"] == false);

    let lengths: Vec<_> = column(&scan.query("storage", &[]), "/value").iter().map(String::len).collect();
    assert!(lengths[..302].iter().all(|length| *length == 100_000));
    assert_eq!(lengths[302..], [100_001, 100_001, 100_002, 100_002, 100_003]);

    let graph = scan.graph("/rewrites.html");
    let before_the_timer = graph.page.edges().rfind(|(_, edge, _)| edge.kind.name() == "storage set").unwrap().1;
    let replay = webvac::graph::Replay::new(&graph.page, Some(before_the_timer.timestamp));
    let html = replay.html(graph.page.page_root().unwrap());
    let parts = ["start word é😁 number 0;", "number 1999;</p>", "\"--property-0: 0;", "--property-1499: 1499;\""];
    assert_eq!(parts.map(|part| html.contains(part)), [true; 4]);
}

#[test]
fn a_text_that_the_parser_reads_in_many_pieces_is_not_kept_once_for_each() {
    let page = gzip(format!("<p>a{}b", " ".repeat(8 << 20)).as_bytes());
    let site = Site::replies(vec![("/", ok(page).header("content-encoding", "gzip"))]);
    let scan = crawl(&[&site.url("/"), "--format", "json"]);
    assert!(graph_bytes(&scan) < 30 << 20 && scan.records[0]["graph"]["partial"] == false);
}

#[test]
fn a_very_long_chain_of_causes_says_that_it_goes_on() {
    let site = Site::folder("costs");
    let scan = crawl(&[&site.url("/chain.html"), "--wait-for", "#done"]);
    let relations = column(&scan.query("why", &["--request", "/echo"])[0]["chain"], "/relation");
    assert_eq!((relations.len(), &*relations[100]), (101, "through further causes from"));
}

#[test]
fn a_page_past_its_budget_has_a_partial_graph_and_a_record() {
    let page =
        "<title>Costly</title><script>for (let i = 0; i < 200; i++) localStorage.a = `${i % 10}`.repeat(1e6)</script>";
    let site = Site::pages(&[("/", page)]);
    let run = Run::from(
        Desk::new().command(&[&site.url("/"), "--jsonl", "--format", "json", "--timeout", "100"]).output().unwrap(),
    );
    let record = run.expect(0, "").json();
    assert_eq!((&record["title"], &record["graph"]["partial"]), (&"Costly".into(), &true.into()));
}
