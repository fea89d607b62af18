//! A graph's viewer: the rows of its listings, and parts that load on demand. All that the page did is data in it.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use askama::Template;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::actions::{Narrator, timeline};
use super::offline::{Part, Program, STYLE, VIEWER, embedded};
use crate::analysis::tables::{Filter, Listing, as_json};
use crate::analysis::{Analysis, Cause, Digest, Link};
use crate::graph::{Key, NodeType, PageGraph};
use crate::scan::{Folder, Scan, ScanError, view_of};
use crate::text::sha256_hex;

/// A shorter source stays in the viewer, as a file of its own would take more room.
const SHORTEST_SHARED_SOURCE: usize = 1000;
const ACTIONS_IN_A_PART: usize = 5000;

pub struct View<'a> {
    page: &'a PageGraph,
    data: Value,
    parts: Vec<Part>,
    /// By name, the sources that are parts of their own.
    sources: IndexMap<String, &'a str>,
    pub digest: Digest,
}

#[derive(Template)]
#[template(config = "src/askama.toml", path = "output/report/view.html")]
struct Html<'a> {
    program: &'a Program,
    style: &'a str,
    page: &'a PageGraph,
    gaps: &'a [String],
    /// The viewer's own name, if it is in a scan.
    name: Option<&'a str>,
    data: String,
    parts: String,
}

impl<'a> View<'a> {
    /// `path` is the graph's in its scan.
    pub fn new(analysis: &Analysis<'a>, path: &str) -> Self {
        use Listing::*;
        let (page, parties) = (analysis.page, analysis.summary());
        let [requests, mut scripts, frames, cookies, flows, findings] =
            analysis.list([Requests, Scripts, Frames, Cookies, Flows, Findings], &Filter::default());
        let storage = as_json(analysis.stored_item_rows());
        let (narrator, mut sources, mut actions, mut parts) =
            (Narrator::new(analysis), IndexMap::new(), Vec::new(), Vec::new());
        for (row, (&node, script)) in scripts.iter_mut().zip(&analysis.scripts) {
            let (source, own) = (page.graph[node].text(Key::Source), narrator.actions_of(node));
            row["request"] = json!(script.request.and_then(|request| analysis.id_of(Link::Request(request))));
            row["actions"] = json!([actions.len(), own.len()]);
            actions.extend(own);
            if source.len() < SHORTEST_SHARED_SOURCE {
                row["source"] = source.into();
            } else {
                let name = sha256_hex(row["hash"].to_string())[..32].to_owned();
                row["source_part"] = format!("sources/{name}").into();
                sources.insert(name, source);
            }
        }
        parts.extend(
            actions
                .chunks(ACTIONS_IN_A_PART)
                .enumerate()
                .map(|(number, chunk)| Part::of(format!("actions/{number}"), &chunk)),
        );
        let evidence = findings
            .iter()
            .flat_map(|finding| finding["evidence"].as_array())
            .flatten()
            .filter_map(Value::as_str)
            .filter_map(|id| id[1..].parse().ok())
            .collect::<HashSet<u64>>();
        let places = actions.iter().enumerate().filter(|(_, action)| evidence.contains(&action.0));
        let evidence: HashMap<_, _> =
            places.map(|(place, action)| (format!("e{}", action.0), json!([place, action]))).collect();
        let digest = Digest::from_rows(path, page, &cookies, findings.clone(), &parties);
        let consent = page
            .description
            .notes
            .get("consent")
            .map(|answer| json!({ "answer": answer, "time": page.count("consent_ms") }));
        let mut data = json!({
            "parties": parties, "causes": causes(analysis), "evidence": evidence, "actions_in_a_part": ACTIONS_IN_A_PART,
            "timeline": timeline(page), "consent": consent,
        });
        let listings = [
            ("requests", requests),
            ("scripts", scripts),
            ("frames", frames),
            ("cookies", cookies),
            ("flows", flows),
            ("findings", findings),
            ("storage", storage),
        ];
        listings.into_iter().for_each(|(name, rows)| data[name] = rows.into());
        Self { page, data, parts, sources, digest }
    }

    /// One file that needs no other.
    pub fn write_alone(&self, out: &mut impl Write) -> io::Result<()> {
        let sources = self.sources.iter().map(|(name, source)| Part::of(format!("sources/{name}"), source));
        self.write(None, sources.map(|part| part.as_element()).collect(), out)
    }

    fn write(&self, name: Option<&str>, mut parts: String, out: &mut impl Write) -> io::Result<()> {
        parts.extend(self.parts.iter().map(Part::as_element));
        let (page, gaps, data) = (self.page, &self.digest.gaps, embedded(&self.data));
        Html { program: &VIEWER, style: STYLE, page, gaps, name, data, parts }.write_into(out)
    }
}

/// Writes the viewer, and each source that the scan lacks. Gives the paths of them all, the viewer's first.
pub fn write_into_scan(view: &View, scan: &Scan) -> Result<Vec<String>, ScanError> {
    let mut paths = vec![view_of(&view.digest.graph)];
    for (name, source) in &view.sources {
        let path = Folder::Sources.file(name, "js");
        if !scan.file(&path)?.exists() {
            scan.write(&path, |out| out.write_all(Part::of(name.clone(), source).as_file().as_bytes()))?;
        }
        paths.push(path);
    }
    scan.write(&paths[0], |out| view.write(paths[0].rsplit('/').next(), String::new(), out))?;
    Ok(paths)
}

/// For each request, script and document, its chain as far as the next of those.
fn causes(analysis: &Analysis) -> HashMap<String, Vec<Cause>> {
    let documents = analysis.page.nodes_of(NodeType::DomRoot).map(Link::Document);
    let scripts = analysis.scripts.keys().map(|&node| Link::Script(node));
    let links = documents.chain(scripts).chain((0..analysis.requests.len()).map(Link::Request));
    let steps_from = |link| {
        let mut steps = Vec::new();
        for step @ (_, cause) in analysis.chain(link) {
            steps.push(analysis.cause_at(step));
            if !matches!(cause, Link::Element(..) | Link::Relayed { .. }) {
                break;
            }
        }
        steps
    };
    links.filter_map(|link| Some((analysis.id_of(link)?, steps_from(link)))).collect()
}
