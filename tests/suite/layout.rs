//! Checks on the source itself.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;
use webvac::recorder::EVENTS;

use crate::support::*;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

fn sources(extension: &str) -> BTreeMap<PathBuf, String> {
    let files =
        files_under(SOURCE.as_ref()).into_iter().filter(|file| file.extension().is_some_and(|own| own == extension));
    files.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

fn assert_no_circles(imports: &[(&Path, &Path)]) {
    assert!(imports.len() > 50);
    let circles: Vec<_> =
        tarjan_scc(&DiGraphMap::<_, ()>::from_edges(imports)).into_iter().filter(|group| group.len() > 1).collect();
    assert_eq!(circles, [] as [Vec<&Path>; 0]);
}

/// A name counts as imported from the file that defines it, also if it comes by way of a `pub use`.
#[test]
fn rust_files_import_in_no_circle() {
    let files = sources("rs");
    let path = Regex::new(r"(pub use )?\b([a-z_]+(?:::[a-z_]+)*)::(\{[^;]*\}|\w+)").unwrap();
    let (word, item) = (
        Regex::new(r"\w+").unwrap(),
        Regex::new(r"(?m)^(?:pub\S* )?(?:async )?(?:struct|enum|fn|const|type|trait) (\w+)").unwrap(),
    );
    let mut definers: BTreeMap<&str, Vec<&Path>> = BTreeMap::new();
    for (file, text) in &files {
        item.captures_iter(text)
            .for_each(|found| definers.entry(found.get(1).unwrap().as_str()).or_default().push(file));
    }
    let mut imports = Vec::new();
    for (file, text) in &files {
        for found in path.captures_iter(text).filter(|found| found.get(1).is_none()) {
            let module = found[2].split("::").fold(file.with_extension(""), |module, part| match part {
                "crate" => SOURCE.into(),
                "super" => module.parent().unwrap().into(),
                child => module.join(child),
            });
            let names = word.find_iter(found.get(3).unwrap().as_str()).filter_map(|name| definers.get(name.as_str()));
            let is_inside = |other: &&&Path| other.with_extension("").starts_with(&module);
            imports.extend(
                names
                    .filter_map(|files| files.iter().filter(is_inside).min_by_key(|other| other.iter().count()))
                    .map(|other| (&**file, *other)),
            );
        }
    }
    assert_no_circles(&imports);
}

#[test]
fn the_recorders_files_are_joined_after_those_that_they_import() {
    let order = fs::read_to_string(format!("{SOURCE}/recorder/assemble.rs")).unwrap();
    let folder = Path::new(SOURCE).join("recorder/js");
    let place =
        |file: &Path| order.find(&format!("{:?}", file.strip_prefix(&folder).unwrap().with_extension(""))).unwrap();
    let (import, mut count) = (Regex::new(r#"\} from "(.*)";"#).unwrap(), 0);
    for (file, text) in sources("js").iter().filter(|(file, _)| file.starts_with(&folder)) {
        for found in import.captures_iter(text) {
            assert!(
                place(&file.with_file_name(&found[1]).canonicalize().unwrap()) < place(file),
                "{file:?} {}",
                &found[1]
            );
            count += 1;
        }
    }
    assert!(count > 50);
}

/// `UPDATE=events` writes the file.
#[test]
fn the_recorders_events_are_those_of_the_schema() {
    let camel = |name: &str| {
        Regex::new("_(.)").unwrap().replace_all(name, |found: &regex::Captures| found[1].to_uppercase()).into_owned()
    };
    let js_type = |rust: &str| match &*rust.replace(' ', "") {
        "bool" => "boolean",
        "Option<Text>" => "string | null",
        "Rewritable" | "Option<Rewritable>" => "Field",
        "Vec<NodeRef>" => "number[]",
        "Vec<(Text,Text)>" => "string[][]",
        other if other.ends_with("Ref") || other.starts_with('u') => "number",
        _ => "string",
    };
    let mut code = String::from(
        "// Written from `schema.rs` by its test. Each function gives an event as the fields that go into a batch.\n",
    );
    for (number, (name, fields)) in EVENTS.iter().enumerate() {
        let names = fields.iter().map(|(field, _)| camel(field)).collect::<Vec<_>>().join(", ");
        let types = fields
            .iter()
            .map(|(field, rust)| format!("{}: {}", camel(field), js_type(rust)))
            .collect::<Vec<_>>()
            .join(", ");
        let name = name[..1].to_lowercase() + &name[1..];
        code += &format!(
            "\n/** @type {{({types}) => Field[]}} */\nexport const {name}Event = ({names}) => [{number}, {names}];\n"
        );
    }
    let path = format!("{SOURCE}/recorder/js/core/events.js");
    if std::env::var("UPDATE").is_ok_and(|what| what == "events") {
        fs::write(&path, &code).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == code, "events.js is out of date; run this test with UPDATE=events");
}
