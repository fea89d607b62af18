//! A graph as lines of text that tests can make claims about.

use std::path::Path;

use webvac::graph::{self, EdgeType, Key, NodeIndex, NodeType, PageGraph, Replay, Value};

pub struct Graph {
    pub page: PageGraph,
    /// `source > type > target | key=value …` for each edge. A script goes by the `/*name*/` in its
    /// source, else its file's name, and an element by its tag and `#id`.
    pub lines: Vec<String>,
}

impl Graph {
    pub fn read(path: &Path) -> Self {
        let page = graph::read_file(path).unwrap();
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

    /// The invariant of every graph.
    pub fn check(&self, saved_html: Option<&str>) {
        let url = &self.page.description.url;
        assert_eq!(graph::validate(&self.page), [], "{url}");
        assert_eq!(self.page.count("recorder_faults"), 0, "{url}");
        if let Some(saved) = saved_html.filter(|_| self.page.count("events_dropped") == 0) {
            let replayed = Replay::new(&self.page, None).html(self.page.page_root().unwrap());
            let same = replayed.chars().zip(saved.chars()).take_while(|(one, other)| one == other).count();
            let near = |html: &str| html.chars().skip(same.saturating_sub(100)).take(300).collect::<String>();
            assert!(replayed == saved, "{url} replays to\n{}\nbut was saved as\n{}", near(&replayed), near(saved));
        }
    }

    /// A claim is the start of a line, and then after each ` ~ `, text that the line must also have.
    pub fn matching(&self, claim: &str) -> Vec<&String> {
        let (start, rest) = claim.split_once(" ~ ").unwrap_or((claim, ""));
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
