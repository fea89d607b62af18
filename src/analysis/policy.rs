//! A short file that says which parties, cookies and findings a site may have in each phase.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::{Value, json};

use super::findings::RULES;
use super::joined::edge_id;
use super::tables::{Filter, Listing};
use super::{Analysis, Link, stable};
use crate::text::printable;
use crate::urls::wildcard_matches;

/// What is allowed in the first is allowed in the others too, as a slow request can fall on either side of the click.
const PHASES: [&str; 3] = ["before consent", "rejected", "accepted"];
const PARTY: &str = "party";
const COOKIE: &str = "cookie";
const PREAMBLE: &str = "\
# What `webvac audit --policy` allows. A line has a kind, a party, and the name of a cookie or key if it is about one.
# <id> stands for an id within a name, and * for any text. What is allowed before consent is allowed after it too.
";

/// One line of a policy, or one thing that a page did.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Line {
    /// An index into [`PHASES`].
    phase: usize,
    /// An index into [`kinds`].
    kind: usize,
    party: String,
    name: String,
}

#[derive(Default)]
pub struct Policy(BTreeSet<Line>);

fn kinds() -> impl Iterator<Item = &'static str> {
    [PARTY, COOKIE].into_iter().chain(RULES)
}

impl Line {
    /// The line that would allow a finding. Ids in a name become `<id>`, so that it holds for the next visit too.
    pub fn allowing(finding: &Value) -> Self {
        let text = |key: &str| printable(finding[key].as_str().unwrap_or_default());
        Self {
            phase: PHASES.iter().position(|phase| finding["phase"] == *phase).unwrap_or_default(),
            kind: kinds().position(|kind| finding["rule"] == kind).unwrap_or_default(),
            party: text("party"),
            // A space before it would make the rest of the line a comment.
            name: stable::name(text("key").trim()).replace('*', "<id>").replace(" #", "*#"),
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = kinds().nth(self.kind).unwrap_or_default();
        formatter.write_str(format!("{kind} {} {}", self.party, self.name).trim_end())
    }
}

impl Policy {
    pub fn read(text: &str) -> Result<Self, String> {
        let (mut lines, mut phase) = (BTreeSet::new(), 0);
        for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
            let line = line.split(" #").next().unwrap_or_default().trim();
            let refuse = |expected: String| format!("line {number} is `{}`, and should be {expected}", printable(line));
            if let Some(heading) = line.strip_prefix('[') {
                let is_named = |phase: &&str| heading.trim_end_matches(']').trim().eq_ignore_ascii_case(phase);
                phase =
                    PHASES.iter().position(is_named).ok_or_else(|| refuse(format!("[{}]", PHASES.join("] or ["))))?;
            } else if !line.is_empty() && !line.starts_with('#') {
                let mut words = line.split_whitespace();
                let (kind, party) = (words.next().unwrap_or_default(), words.next());
                let expected = || refuse(format!("a party after one of: {}", Vec::from_iter(kinds()).join(", ")));
                let (kind, party) =
                    kinds().position(|own| own.eq_ignore_ascii_case(kind)).zip(party).ok_or_else(expected)?;
                lines.insert(Line { phase, kind, party: party.to_lowercase(), name: Vec::from_iter(words).join(" ") });
            }
        }
        Ok(Self(lines))
    }

    pub fn allows(&self, finding: &Value) -> bool {
        let (deed, name) = (Line::allowing(finding), finding["key"].as_str().unwrap_or_default());
        self.0.iter().any(|line| {
            (line.phase == 0 || line.phase == deed.phase)
                && line.kind == deed.kind
                && wildcard_matches(&line.party, &deed.party)
                && (line.name == Vec::from_iter(deed.name.split_whitespace()).join(" ")
                    || wildcard_matches(&line.name, name))
        })
    }

    pub fn allow(&mut self, finding: &Value) {
        self.0.insert(Line::allowing(finding));
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(PREAMBLE)?;
        for (phase, heading) in PHASES.iter().enumerate() {
            let is_implied = |line: &Line| phase > 0 && self.0.contains(&Line { phase: 0, ..line.clone() });
            let mut lines = self.0.iter().filter(|line| line.phase == phase && !is_implied(line)).peekable();
            if phase == 0 || lines.peek().is_some() {
                writeln!(formatter, "\n[{heading}]")?;
            }
            lines.try_for_each(|line| writeln!(formatter, "{line}"))?;
        }
        Ok(())
    }
}

impl<'a> Analysis<'a> {
    /// All that a policy governs, in the form of findings: those of the audit, each third party and each cookie that is kept.
    pub fn governed(&self) -> Vec<Value> {
        let [mut found] = self.list([Listing::Findings], &Filter::default());
        let mut seen = BTreeSet::new();
        let mut add =
            |rule, host: &str, key: Option<&str>, summary: String, edge: &crate::graph::Edge, relation, link| {
                let (party, phase, ownership) =
                    (self.party_at(host), self.page.phase_at(edge.timestamp), self.ownership(host));
                if seen.insert((rule, party.clone(), key.map(String::from), phase)) {
                    found.push(json!({
                        "id": edge_id(edge), "rule": rule, "summary": summary, "party": party, "owner": ownership.owner,
                        "category": ownership.category, "phase": phase, "time": edge.timestamp, "key": key,
                        "evidence": [edge_id(edge)], "cause": self.causes_in_words(Some(relation), link),
                    }));
                }
            };
        for (request, edge, host) in self.third_party_hops() {
            let summary = format!("The page contacted {}.", self.party_at(&host));
            add(PARTY, &host, None, summary, edge, "contacted for", Link::Request(request));
        }
        for cookie in self.jar(&self.accesses()).into_iter().filter(|cookie| cookie.kept) {
            let (setter, name) = (cookie.setter, &cookie.last.key);
            let summary =
                format!("The cookie {name} was set on {} by {}.", cookie.line.host(), self.party_at(&setter.host));
            add(COOKIE, &setter.host, Some(name), summary, cookie.first.edge, "set by", setter.actor);
        }
        found
    }
}

#[test]
fn a_policy_reads_the_same_however_it_is_saved_and_allows_what_it_was_written_from() {
    let cookie = |name, phase| json!({ "rule": "cookie", "party": "a.test", "key": name, "phase": phase });
    let mut policy = Policy::default();
    let found = [
        cookie("_ga_NPTG41DGVX", "accepted"),
        cookie("9d4bb4a09f511681369671a08beff228", "rejected"),
        cookie("a  b", "before consent"),
        cookie("", "rejected"),
    ];
    found.iter().for_each(|finding| policy.allow(finding));
    let written = policy.to_string();
    for text in [written.clone(), written.replace('\n', " \r\n\r\n").replace("cookie a.test", "Cookie\tA.test")] {
        let policy = Policy::read(&text).unwrap();
        assert!(
            found.iter().all(|finding| policy.allows(finding)) && policy.allows(&cookie("_ga_X81KD02JQL", "accepted"))
        );
        assert!(!policy.allows(&cookie("_ga_NPTG41DGVX", "rejected")) && !policy.allows(&cookie("other", "rejected")));
    }
    assert!(Policy::read("[after]").is_err_and(|error| error.contains("line 1")) && Policy::read("party").is_err());
}
