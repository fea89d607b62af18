//! A graph as lines of text that tests can make claims about.

use std::path::Path;

use webvac::graph::{self, EdgeType, Key, NodeIndex, NodeType, PageGraph, Replay, Value};
use webvac::text::shortened;

pub struct Graph {
    pub page: PageGraph,
    /// `source > type > target | key=value …` for each edge. A script goes by the `/*name*/` in its
    /// source, else its file's name, and an element by its tag and `#id`.
    pub lines: Vec<String>,
}

impl Graph {
    pub fn read(path: &Path) -> Self {
        Self::of(graph::read_file(path).unwrap())
    }

    pub fn of(page: PageGraph) -> Self {
        let mut names: Vec<_> = page.graph.node_indices().map(|node| name(&page, node)).collect();
        for (_, edge, target) in
            page.edges().filter(|(_, edge, _)| edge.kind == EdgeType::SetAttribute && edge.text(Key::Key) == "id")
        {
            names[target.index()] += &format!("#{}", edge.text(Key::Value));
        }
        let dom = page.dom_nodes();
        let line = |(source, edge, target): (NodeIndex, &graph::Edge, NodeIndex)| {
            let unknown = if edge.text(Key::Attribution) == "unknown" { "unknown actor " } else { "" };
            let mut line =
                format!("{unknown}{} > {} > {} |", names[source.index()], edge.kind.name(), names[target.index()]);
            for (key, value) in &edge.data.0 {
                let value = match value {
                    Value::Int(id) if *key == Key::FrameId => {
                        dom.get(id).map_or("", |root| &names[root.index()]).into()
                    }
                    Value::Int(number) => number.to_string(),
                    Value::Text(text) => text.to_string(),
                    Value::Bool(flag) => flag.to_string(),
                };
                line += &format!(" {}={value}", key.name().trim_start_matches("webvac "));
            }
            line + " "
        };
        Self { lines: page.edges().map(line).collect(), page }
    }

    /// Each edge with just the keys that say who did what, and so the same for every visit to a page.
    pub fn outline(&self) -> Vec<String> {
        const KEYS: [Key; 5] = [Key::Key, Key::AttrName, Key::Target, Key::Cause, Key::Attribution];
        let (page, dom) = (&self.page, self.page.dom_nodes());
        let script = |id| {
            name(
                page,
                page.graph.node_indices().find(|&node| page.graph[node].data.int(Key::ScriptId) == Some(id)).unwrap(),
            )
        };
        let line = |((_, edge, _), line): ((_, &graph::Edge, _), &String)| {
            let ends = line.split(" |").next().unwrap().split(" > ").map(|end| shortened(&end.replace('\n', " "), 40));
            let mut words = vec![ends.collect::<Vec<_>>().join(" > ")];
            for key in KEYS.into_iter().filter(|&key| key != Key::Key || !edge.text(key).starts_with("http")) {
                words.extend(
                    edge.data.text(key).map(|value| format!("{}={value}", key.name().trim_start_matches("webvac "))),
                );
            }
            let callers = edge.data.text(Key::Stack).map(|ids| serde_json::from_str::<Vec<i64>>(ids).unwrap());
            words.extend(callers.into_iter().flatten().map(|id| format!("under {}", script(id))));
            words.extend(edge.data.int(Key::InitiatorScript).map(|id| format!("initiator script={}", script(id))));
            words.extend((edge.text(Key::Cache) == "shared").then(|| "shared".into()));
            let frame =
                edge.data.int(Key::FrameId).and_then(|id| dom.get(&id)).filter(|root| Some(**root) != page.page_root());
            words.extend(frame.map(|&root| format!("in {}", name(page, root))));
            words.join(" | ")
        };
        page.edges().zip(&self.lines).map(line).collect()
    }

    /// The invariant of every graph: it is valid, and replays to the page that was saved with it.
    pub fn check(&self, saved_html: Option<&str>, has_left_its_site: bool) {
        let url = &self.page.description.url;
        assert_eq!(graph::validate(&self.page), [], "{url}");
        assert_eq!(self.page.count("recorder_faults"), 0, "{url}");
        match saved_html {
            Some(saved) => self.check_replay(self.page.page_root().unwrap(), saved),
            // The browser gives no last look at a page that leaves for another site.
            None => assert!(
                self.page.is_partial() || has_left_its_site,
                "{url} has a whole graph, but no page to check it against"
            ),
        }
    }

    pub fn check_replay(&self, root: NodeIndex, saved: &str) {
        let (url, replayed) = (self.page.graph[root].text(Key::Url), Replay::new(&self.page, None).html(root));
        let same = replayed.chars().zip(saved.chars()).take_while(|(one, other)| one == other).count();
        let near = |html: &str| html.chars().skip(same.saturating_sub(100)).take(300).collect::<String>();
        assert!(replayed == saved, "{url} replays to\n{}\nbut was saved as\n{}", near(&replayed), near(saved));
    }

    /// A claim is the start of a line, and then after each ` ~ `, text that the line must also have.
    pub fn matching(&self, claim: &str) -> Vec<&String> {
        let (start, rest) = claim.split_once(" ~ ").unwrap_or((claim, ""));
        if let Some(kind) = start.split(" > ").nth(1).map(|kind| kind.trim_end_matches([' ', '>'])) {
            assert!(kind.is_empty() || EdgeType::from_name(kind).is_some(), "`{kind}` is no edge type");
        }
        self.lines
            .iter()
            .filter(|line| line.starts_with(start) && rest.split(" ~ ").all(|text| line.contains(text)))
            .collect()
    }

    /// The number of the first edge whose line starts so.
    #[track_caller]
    pub fn place_of(&self, start: &str) -> usize {
        self.lines.iter().position(|line| line.starts_with(start)).unwrap()
    }

    /// One claim on each line.
    #[track_caller]
    pub fn has(&self, claims: &str) -> &Self {
        let unmet: Vec<_> = claims
            .lines()
            .map(str::trim)
            .filter(|claim| !claim.is_empty() && self.matching(claim).is_empty())
            .collect();
        let similar = |line: &&String| {
            unmet
                .iter()
                .any(|claim| claim.split(" > ").nth(1).is_some_and(|kind| line.contains(&format!("> {kind} >"))))
        };
        let shown: Vec<_> = self
            .lines
            .iter()
            .filter(similar)
            .take(60)
            .map(|line| line.split(" headers=").next().unwrap().chars().take(200).collect::<String>())
            .collect();
        assert!(unmet.is_empty(), "no edge for {unmet:#?} among\n{}", shown.join("\n"));
        self
    }

    #[track_caller]
    pub fn lacks(&self, claim: &str) -> &Self {
        assert_eq!(self.matching(claim).iter().take(8).collect::<Vec<_>>(), [] as [&&String; 0]);
        self
    }

    pub fn scripts(&self, key: Key) -> Vec<&str> {
        self.page.nodes_of(NodeType::Script).map(|script| self.page.graph[script].text(key)).collect()
    }

    #[track_caller]
    pub fn script_type(&self, wanted: &str) -> &str {
        let script = self.page.nodes_of(NodeType::Script).find(|&script| name(&self.page, script) == wanted);
        self.page.graph[script.unwrap_or_else(|| panic!("no script {wanted}"))].text(Key::ScriptType)
    }
}

fn name(page: &PageGraph, index: NodeIndex) -> String {
    let node = &page.graph[index];
    let file = || node.text(Key::Url).rsplit('/').next().unwrap().to_owned();
    match node.kind {
        NodeType::Script => node
            .text(Key::Source)
            .split_once("/*")
            .and_then(|(_, rest)| rest.split_once("*/"))
            .map_or_else(file, |(name, _)| name.into()),
        NodeType::DomRoot => format!("document({})", file()),
        NodeType::HtmlElement | NodeType::FrameOwner => node.text(Key::TagName).to_lowercase(),
        NodeType::TextNode => format!("'{}'", node.text(Key::Text)),
        NodeType::Resource => format!("/{}", file()),
        NodeType::WebApi | NodeType::JsBuiltin => node.text(Key::Method).into(),
        kind => kind.name().into(),
    }
}

#[test]
#[should_panic(expected = "no edge type")]
fn a_claim_with_a_mistyped_edge_type_cannot_pass() {
    Graph::of(PageGraph::default()).lacks("app > create nodes > p");
}
