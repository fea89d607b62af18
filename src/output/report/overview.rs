//! What the pages of a scan come to together: its troubles, findings, parties and cookies.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::policy::Line;
use crate::analysis::{Digest, RULES};
use crate::output::export::exporter::{Record, plain};
use crate::urls::party_of_text;

const MOST_TROUBLES_NAMED: usize = 50;
const MOST_FINDINGS_SHOWN: usize = 100;
/// A rule with more findings than this starts folded.
const MOST_FINDINGS_UNFOLDED: usize = 8;

/// A heading and a meaning for each of [`RULES`].
const RULES_IN_WORDS: [(&str, &str); 6] = [
    ("Forms that leak", "What a visitor types is sent to another company before the form is submitted."),
    ("Session recording", "The visit is recorded, so that it can be played back."),
    ("Fingerprinting", "A script measures the browser, to recognise it without a cookie."),
    ("Identifiers sent to others", "A value that tells one visitor from another is sent to another company."),
    ("Tracking cookies", "A cookie lets a visitor be recognised for analytics or advertising."),
    ("Trackers", "The page contacts a company that follows visitors."),
];

#[derive(Default)]
pub struct Troubles {
    pub count: usize,
    /// The number, URL and cause of each.
    pub first: Vec<(usize, String, String)>,
}

/// One finding on all the pages that have it, in the words of the first.
pub struct FindingGroup {
    rule: String,
    pub phase: String,
    pub summary: String,
    pub site: String,
    pub first_page: usize,
    pub view: Option<String>,
    pub pages: usize,
}

pub struct RuleSection<'a> {
    pub heading: &'static str,
    pub meaning: &'static str,
    pub pages: usize,
    pub is_open: bool,
    /// Each with its index in [`Overview::findings`].
    pub shown: Vec<(usize, &'a FindingGroup)>,
    pub rest: usize,
}

#[derive(Default, Serialize)]
pub struct PartyTotal {
    owner: Option<String>,
    categories: Vec<String>,
    requests: u64,
    pages: usize,
}

#[derive(Default)]
pub struct Overview {
    pub failed: Troubles,
    pub incomplete: Troubles,
    /// How many pages have a graph.
    pub audited: usize,
    /// By the line that would allow it, and for fingerprinting by its words, as a party can have several such scripts.
    findings: IndexMap<(Line, String), FindingGroup>,
    pages_by_rule: [usize; RULES.len()],
    pub parties: IndexMap<String, PartyTotal>,
    owners: IndexMap<String, usize>,
    /// By name and setter: the first page's row, and the number of pages.
    cookies: IndexMap<(String, String), (Value, usize)>,
}

impl Troubles {
    fn add(&mut self, number: usize, record: &Record, cause: String) {
        self.count += 1;
        self.first.extend((self.count <= MOST_TROUBLES_NAMED).then(|| (number, record.text("url"), cause)));
    }
}

impl Overview {
    /// Gives the page's row in the table of pages. It names findings, parties and cookies by their indices.
    pub fn add(
        &mut self,
        number: usize,
        record: &Record,
        digests: &[Digest],
        view_of: impl Fn(&Digest) -> Option<String>,
    ) -> Value {
        let gaps: Vec<_> = digests.iter().flat_map(|digest| &digest.gaps).cloned().collect();
        if record.value()["status"] == "failed" {
            self.failed.add(number, record, record.text("error"));
        }
        if !gaps.is_empty() {
            self.incomplete.add(number, record, gaps.join("; "));
        }
        self.audited += usize::from(!digests.is_empty());
        let views: Vec<_> =
            digests.iter().filter_map(|digest| Some(view_of(digest)?.rsplit('/').next()?.to_owned())).collect();
        let findings = self.add_findings(number, record, digests, view_of);
        let (parties, cookies) = (self.add_parties(record, digests), self.add_cookies(digests));
        json!({
            "url": record.text("url"), "title": record.text("title"), "status": record.text("status"), "incomplete": !gaps.is_empty(),
            "consent": plain(&record.value()["consent"]["outcome"]), "views": views, "findings": findings, "parties": parties,
            "cookies": cookies,
        })
    }

    fn add_findings(
        &mut self,
        number: usize,
        record: &Record,
        digests: &[Digest],
        view_of: impl Fn(&Digest) -> Option<String>,
    ) -> IndexSet<usize> {
        let mut own = IndexSet::new();
        for (digest, (place, finding)) in
            digests.iter().flat_map(|digest| std::iter::repeat(digest).zip(digest.findings.iter().enumerate()))
        {
            let words = if finding["rule"] == "fingerprinting" { plain(&finding["summary"]) } else { String::new() };
            let entry = self.findings.entry((Line::allowing(finding), words));
            let is_new_here = own.insert(entry.index());
            let group = entry.or_insert_with(|| FindingGroup {
                rule: plain(&finding["rule"]),
                phase: plain(&finding["phase"]),
                summary: plain(&finding["summary"]),
                site: party_of_text(&record.text("final_url")).unwrap_or_else(|| record.text("url")),
                first_page: number,
                view: view_of(digest).map(|view| format!("{view}#tab=findings&at=f{place}")),
                pages: 0,
            });
            group.pages += usize::from(is_new_here);
        }
        for (rule, pages) in RULES.iter().zip(&mut self.pages_by_rule) {
            *pages += usize::from(own.iter().any(|&index| self.findings[index].rule == *rule));
        }
        own
    }

    /// A page with no graph has only its record's list.
    fn add_parties(&mut self, record: &Record, digests: &[Digest]) -> IndexSet<usize> {
        let mut own = IndexSet::new();
        for contact in digests.iter().flat_map(|digest| &digest.third_parties) {
            let entry = self.parties.entry(contact.party.clone());
            own.insert(entry.index());
            let total = entry.or_default();
            total.requests += contact.requests;
            total.owner = total.owner.take().or(contact.owner.clone());
            total.categories = IndexSet::<_>::from_iter(total.categories.drain(..).chain(contact.categories.clone()))
                .into_iter()
                .collect();
        }
        for party in record.items("third_parties").iter().filter(|_| digests.is_empty()) {
            let entry = self.parties.entry(plain(party));
            own.insert(entry.index());
            entry.or_default();
        }
        own.iter().for_each(|&index| self.parties[index].pages += 1);
        let owners: IndexSet<_> = own.iter().filter_map(|&index| self.parties[index].owner.clone()).collect();
        owners.into_iter().for_each(|owner| *self.owners.entry(owner).or_default() += 1);
        own
    }

    fn add_cookies(&mut self, digests: &[Digest]) -> IndexSet<usize> {
        let mut own = IndexSet::new();
        for cookie in digests.iter().flat_map(|digest| &digest.cookies) {
            let entry = self.cookies.entry((plain(&cookie["name"]), plain(&cookie["party"])));
            let is_new_here = own.insert(entry.index());
            entry.or_insert_with(|| (cookie.clone(), 0)).1 += usize::from(is_new_here);
        }
        own
    }

    /// Those that any page had, each with its name as a filter and its heading.
    pub fn troubles(&self) -> Vec<(&'static str, &'static str, &Troubles)> {
        let all = [
            ("failed", "Pages that failed", &self.failed),
            ("incomplete", "Graphs that are incomplete, so their pages may have done more", &self.incomplete),
        ];
        all.into_iter().filter(|(.., troubles)| troubles.count > 0).collect()
    }

    pub fn rules(&self) -> Vec<RuleSection<'_>> {
        let section = |((rule, (heading, meaning)), pages): ((&str, (&'static str, &'static str)), usize)| {
            let mut shown: Vec<_> =
                self.findings.values().enumerate().filter(|(_, group)| group.rule == rule).collect();
            shown.sort_by_key(|(_, group)| std::cmp::Reverse(group.pages));
            let rest = shown.drain(shown.len().min(MOST_FINDINGS_SHOWN)..).count();
            (pages > 0).then_some(RuleSection {
                heading,
                meaning,
                pages,
                is_open: shown.len() <= MOST_FINDINGS_UNFOLDED,
                shown,
                rest,
            })
        };
        RULES.into_iter().zip(RULES_IN_WORDS).zip(self.pages_by_rule).filter_map(section).collect()
    }

    /// The rows of the tables other than that of pages.
    pub fn tables(&self) -> Value {
        let with = |mut row: Value, key: &str, value: Value| {
            row[key] = value;
            row
        };
        json!({
            "parties": Value::from_iter(self.parties.iter().map(|(party, total)| with(json!(total), "party", json!(party)))),
            "owners": Value::from_iter(self.owners.iter().map(|(owner, pages)| json!({ "owner": owner, "pages": pages }))),
            "cookies": Value::from_iter(self.cookies.values().map(|(cookie, pages)| with(cookie.clone(), "pages", json!(pages)))),
            "findings": Value::from_iter(self.findings.keys().map(|(line, _)| line.to_string())),
        })
    }
}
