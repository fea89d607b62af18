use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use webvac::analysis::tables::{Filter, Listing};
use webvac::analysis::{Analysis, Subject};
use webvac::graph::{self, Data, EdgeType, Item, Key, NodeIndex, NodeType, PageGraph};
use webvac::output::report::View;

use crate::support::*;

fn sample() -> String {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/scan-format-1/graphs");
    std::fs::read_to_string(&files_under(&folder)[0]).unwrap()
}

#[test]
fn what_is_written_reads_back_the_same() {
    let item = || (any::<String>(), "[ \r\n\t<&\\]>\0\u{ffff}]*", any::<i64>(), any::<prop::sample::Index>());
    let check = |items: Vec<(String, String, i64, prop::sample::Index)>| {
        let mut page = PageGraph::default();
        (page.description.version, page.description.url) = ("0.7.7".into(), "http://a/?b&c".into());
        for (number, (text, odd, int, pick)) in (1..).zip(&items) {
            let data = Data::default()
                .with_text(Key::Value, &(&*format!("{odd}{text}")).into())
                .with(Key::Size, *int)
                .with(Key::IsStyle, *int > 0);
            let node = page.graph.add_node(Item {
                id: 2 * number,
                timestamp: number,
                kind: *pick.get(NodeType::ALL),
                data: data.clone(),
            });
            page.graph.add_edge(
                NodeIndex::new(pick.index(node.index() + 1)),
                node,
                Item { id: 2 * number + 1, timestamp: 0, kind: *pick.get(EdgeType::ALL), data },
            );
        }
        let mut bytes = Vec::new();
        graph::write(&page, &mut bytes).unwrap();
        let read = graph::read(&bytes[..]).unwrap();
        prop_assert!(
            read.description == page.description
                && read.edges().eq(page.edges())
                && read.graph.node_weights().eq(page.graph.node_weights())
        );
        for (node, (text, odd, ..)) in read.graph.node_weights().zip(&items) {
            prop_assert_eq!(&*node.data.exact_text(Key::Value).unwrap(), format!("{odd}{text}"));
        }
        Ok(())
    };
    TestRunner::deterministic().run(&prop::collection::vec(item(), 0..12), check).unwrap();
}

#[test]
fn no_mutation_of_a_file_makes_a_query_panic_or_hang() {
    let text = sample();
    let numbers: Vec<_> = regex::Regex::new(r#"(?:="n|>)([0-9]+)["<]"#)
        .unwrap()
        .captures_iter(&text)
        .map(|found| found.get(1).unwrap().range())
        .collect();
    let (readable, number) = (std::cell::Cell::new(0), prop_oneof![9 => 1..60u64, 1 => Just(i64::MAX as u64)]);
    let check = |(edits, cut): (Vec<(prop::sample::Index, u64)>, Option<prop::sample::Index>)| {
        let mut edits: Vec<_> = edits.iter().map(|(pick, number)| (pick.get(&numbers).clone(), *number)).collect();
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        edits.dedup_by_key(|(range, _)| range.start);
        let mut mutated = text.clone();
        edits.into_iter().for_each(|(range, number)| mutated.replace_range(range, &number.to_string()));
        let mut bytes = mutated.into_bytes();
        cut.into_iter().for_each(|at| _ = bytes.remove(at.index(bytes.len())));
        let Ok(page) = graph::read(&bytes[..]) else { return Ok(()) };
        readable.set(readable.get() + 1);
        let (analysis, all) = (Analysis::new(&page), Filter::default());
        graph::validate(&page);
        let _ = (analysis.list(Listing::ALL, &all), analysis.governed());
        let _ = (
            analysis.why(&Subject::Request(String::new())),
            analysis.why(&Subject::Element(scraper::Selector::parse("*").unwrap())),
            graph::to_classic(&page),
        );
        prop_assert!(View::new(&analysis, "").write_alone(&mut Vec::new()).is_ok());
        Ok(())
    };
    TestRunner::deterministic()
        .run(
            &(
                prop::collection::vec((any::<prop::sample::Index>(), number), 0..8),
                any::<Option<prop::sample::Index>>(),
            ),
            check,
        )
        .unwrap();
    assert!(readable.get() > 20);
}

#[test]
fn a_bad_file_gets_a_clear_verdict() {
    let (desk, text) = (Desk::new(), sample());
    let edge = |source, kind, target| {
        text.replace(
            "</graph>",
            &format!(
                r#"<edge id="e9999" source="n{source}" target="n{target}"><data key="ek">{kind}</data></edge></graph>"#
            ),
        )
    };
    let page = graph::read(text.as_bytes()).unwrap();
    let (parent, _, child) = page
        .edges()
        .rfind(|(_, edge, child)| edge.kind == EdgeType::Document && page.graph[*child].kind == NodeType::HtmlElement)
        .unwrap();
    let cases = [
        (text[..text.len() / 2].to_owned(), "cut short"),
        ("<html></html>".into(), "not a PageGraph"),
        (String::new(), "not a PageGraph"),
        (format!("<!DOCTYPE a [<!ENTITY a 'aaaa'><!ENTITY b '&a;&a;'>]>{text}"), "DOCTYPE"),
        (format!("<graphml>{}", "<a>".repeat(100_000)), "nests"),
        (edge(1, "execute", 2), "edge e9999 (execute): it cannot lead from n1"),
        (edge(1, "shield", 123_456), "edge e9999 joins a node that does not exist"),
        (edge(page.graph[child].id, "document", page.graph[parent].id), "cycle"),
    ];
    for (content, verdict) in &cases {
        let stdout = run(&["graph", "validate", &desk.file("bad.graphml", content)]).expect(1, "").stdout.clone();
        assert!(stdout.contains(verdict), "{stdout}");
    }
    run(&["graph", "requests", &desk.file("bad.graphml", &cases[0].0)]).expect(2, "cut short");
    run(&["graph", "requests", &desk.file("bad.graphml", &cases[7].0)]).expect(2, "cycle");
    run(&["graph", "validate", &desk.path("none")]).expect(2, "cannot read");
}
