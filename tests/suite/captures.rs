//! Tests the builder with no browser. Each folder of `tests/captures` has a small page, the capture of one visit to it,
//! and all the edges of its graph but those that every graph opens with.
//!
//! `UPDATE=captures` records the pages again, and `UPDATE=edges` rewrites the lists. Review the difference in git.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRng, TestRunner};
use serde_json::Value;
use webvac::capture::DocumentLog;
use webvac::graph;
use webvac::recorder::EVENTS;

use crate::support::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/captures");
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0!\xf9\x04\x01\n\0\x01\0,\0\0\0\0\x01\0\x01\0\0\x02\x02L\x01\0;";

fn cases() -> Vec<PathBuf> {
    let mut cases: Vec<_> =
        fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    cases.sort();
    assert!(cases.len() >= 40);
    cases
}

fn name_of(case: &Path) -> &str {
    case.file_name().unwrap().to_str().unwrap()
}

fn saved_log(case: &Path) -> DocumentLog {
    serde_json::from_slice(&fs::read(case.join("capture.json")).unwrap()).unwrap()
}

pub fn saved_logs() -> Vec<DocumentLog> {
    cases().iter().map(|case| saved_log(case)).collect()
}

pub fn graphml(log: &DocumentLog) -> Vec<u8> {
    let mut bytes = Vec::new();
    graph::write(&graph::build(log).graph, &mut bytes).unwrap();
    bytes
}

pub fn graph_of(case: &str) -> Graph {
    Graph::of(graph::build(&saved_log(&Path::new(FOLDER).join(case))).graph)
}

fn edges_of(log: &DocumentLog) -> Vec<String> {
    let graph = Graph::of(graph::build(log).graph);
    assert_eq!((graph::validate(&graph.page), graph.page.is_partial()), (vec![], false), "{}", log.url);
    let (opening, mut edges) = (fs::read_to_string(format!("{FOLDER}/opening.txt")).unwrap(), graph.outline());
    assert_eq!(edges.drain(..opening.lines().count()).collect::<Vec<_>>(), opening.lines().collect::<Vec<_>>());
    edges
}

fn expected_edges(case: &Path) -> Vec<String> {
    fs::read_to_string(case.join("edges.txt")).unwrap().lines().map(String::from).collect()
}

fn difference(case: &Path, expected: &[String], found: &[String]) -> String {
    let diff = similar::TextDiff::from_lines(expected.join("\n") + "\n", found.join("\n") + "\n");
    diff.unified_diff().context_radius(0).header(name_of(case), "found").to_string()
}

fn is_updating(what: &str) -> bool {
    std::env::var("UPDATE").is_ok_and(|given| given == what)
}

#[test]
fn each_capture_gives_exactly_its_edges() {
    let check = |case: &PathBuf| {
        let edges = edges_of(&saved_log(case));
        if is_updating("edges") {
            fs::write(case.join("edges.txt"), edges.join("\n") + "\n").unwrap();
        }
        difference(case, &expected_edges(case), &edges)
    };
    let differences: String = cases().iter().map(check).collect();
    assert!(differences.is_empty(), "{differences}");
}

/// One line for each item of a list, and none of the headers and timings that no edge depends on.
fn compact(log: &DocumentLog) -> String {
    fn prune(value: &mut Value) {
        if let Value::Object(members) = value {
            members
                .retain(|key, member| !member.is_null() && !["headers", "timing", "address", "html"].contains(&&**key));
        }
        match value {
            Value::Object(members) => members.values_mut().for_each(prune),
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(log).unwrap();
    prune(&mut value);
    let member = |(key, member): (&String, &Value)| match member.as_array().filter(|items| !items.is_empty()) {
        Some(items) => {
            format!("{key:?}: [\n  {}\n]", items.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n  "))
        }
        None => format!("{key:?}: {member}"),
    };
    format!("{{\n{}\n}}\n", value.as_object().unwrap().iter().map(member).collect::<Vec<_>>().join(",\n"))
}

/// This holds the recorder and the collectors to what the saved captures show of them.
#[test]
fn each_page_still_gives_those_edges_in_a_browser() {
    let site = Site::new(|seen| {
        let path = seen.path.split('?').next().unwrap();
        match fs::read(format!("{FOLDER}{path}{}", if path.ends_with('/') { "index.html" } else { "" })) {
            Ok(bytes) if path.ends_with(".xhtml") => ok(bytes).header("content-type", "application/xhtml+xml"),
            Ok(bytes) => ok(bytes),
            Err(_) if path.contains("/to-") => redirect(&path.replace("/to-", "/")),
            Err(_) if path.ends_with(".svg") => ok(PIXEL),
            Err(_) if path.ends_with(".gif") => ok(GIF).header("content-type", "image/gif"),
            Err(_) => missing(),
        }
    });
    let urls: Vec<_> = cases().iter().map(|case| site.url(&format!("/{}/", name_of(case)))).collect();
    let scan = crawl_graphs(&urls.iter().map(String::as_str).collect::<Vec<_>>());
    let check = |case: &PathBuf| {
        let log = scan.capture(&format!("/{}/", name_of(case)));
        if is_updating("captures") {
            fs::write(case.join("capture.json"), compact(&log)).unwrap();
        }
        difference(case, &sorted(expected_edges(case)), &sorted(edges_of(&log)))
    };
    let differences: String = cases().iter().map(check).collect();
    assert!(differences.is_empty(), "{differences}");
}

fn shuffle<T>(items: &mut [T], rng: &mut TestRng) {
    (1..items.len()).for_each(|last| items.swap(last, rng.random_range(0..=last)));
}

/// Cuts each hub's events into new batches, and mixes those of different hubs.
fn rebatch(batches: &[String], rng: &mut TestRng) -> Vec<String> {
    let mut hubs: IndexMap<Value, VecDeque<Vec<Value>>> = IndexMap::new();
    for batch in batches {
        let mut fields = VecDeque::from(serde_json::from_str::<Vec<Value>>(batch).unwrap());
        let events = hubs.entry(fields.pop_front().unwrap()).or_default();
        while let Some(number) = fields.front().and_then(Value::as_u64) {
            events.push_back(fields.drain(..=EVENTS[number as usize].1.len()).collect());
        }
    }
    let (mut mixed, longest) = (Vec::new(), rng.random_range(1..30));
    while !hubs.is_empty() {
        let (hub, events) = hubs.get_index_mut(rng.random_range(0..hubs.len())).unwrap();
        let taken = events.drain(..rng.random_range(1..=longest).min(events.len())).flatten();
        mixed.push(Value::from_iter([hub.clone()].into_iter().chain(taken)).to_string());
        hubs.retain(|_, events| !events.is_empty());
    }
    mixed
}

/// Calls `check` with each case 20 times, and a generator that is seeded the same on every run.
fn for_random_variants(check: impl Fn(&Path, DocumentLog, &mut TestRng)) {
    let mut rng = TestRunner::new_with_rng(Config::default(), TestRng::deterministic_rng(Default::default())).new_rng();
    for case in cases() {
        let log = saved_log(&case);
        (0..20).for_each(|_| check(&case, log.clone(), &mut rng));
    }
}

#[test]
fn no_order_of_arrival_and_no_split_into_batches_changes_a_graph() {
    for_random_variants(|case, mut log, rng| {
        let before = graphml(&log);
        log.batches = rebatch(&log.batches, rng);
        shuffle(&mut log.traces, rng);
        shuffle(&mut log.definitions, rng);
        assert!(graphml(&log) == before, "{}", difference(case, &expected_edges(case), &edges_of(&log)));
    });
}

/// Scripts and frames have no time but that at which the browser's report of them arrived.
#[test]
fn late_reports_can_move_edges_but_change_none() {
    for_random_variants(|case, mut log, rng| {
        let delay = rng.random_range(0.0..300.0);
        log.scripts.iter_mut().for_each(|script| script.seen_at += delay);
        for frame in log.frames.values_mut() {
            let delay = rng.random_range(0.0..300.0);
            frame.attached_at += delay;
            frame.navigations.iter_mut().for_each(|navigation| navigation.at += delay);
        }
        let difference = difference(case, &sorted(expected_edges(case)), &sorted(edges_of(&log)));
        assert!(difference.is_empty(), "{difference}");
    });
}

#[test]
fn a_graph_is_partial_if_its_log_lacks_anything() {
    type Damage = fn(&mut DocumentLog);
    let damages: [(&str, Damage); 4] = [
        ("sources_missing", |log| log.scripts.iter_mut().for_each(|script| script.source = None)),
        ("recorder_faults", |log| log.batches.push("[1,".into())),
        ("recorder_faults", |log| drop(log.batches.remove(0))),
        ("recorder_faults", |log| log.messages_lost = 1),
    ];
    for (count, damage) in damages {
        let mut log = saved_log(&Path::new(FOLDER).join("inline-and-external-scripts"));
        damage(&mut log);
        let page = graph::build(&log).graph;
        assert!(page.is_partial() && page.count(count) > 0, "{count}");
        assert_eq!(graph::validate(&page), []);
    }
}

#[test]
fn a_second_request_by_the_parser_goes_to_the_element_with_a_doubt() {
    let mut log = saved_log(&Path::new(FOLDER).join("redirected-image"));
    let mut again = log.exchanges.last().unwrap().clone();
    again.id = Default::default();
    log.exchanges.push(again);
    Graph::of(graph::build(&log).graph).lacks("unknown actor").has("img#i > request start ~ attribution=ambiguous");
}
