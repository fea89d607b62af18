//! What changed between two scans.

mod change;
mod facts;

use std::collections::BTreeMap;

pub use change::{Change, How, Kind, Trigger};

use crate::scan::{Meta, Scan, ScanError};
use crate::text::shortened;

pub fn diff(old: &(Scan, Meta), new: &(Scan, Meta)) -> Result<Vec<Change>, ScanError> {
    let have_graphs = [old, new].iter().all(|(_, meta)| meta.options["no_graph"] != true);
    let (mut old, new) = (facts::read(&old.0, &old.1, have_graphs)?, facts::read(&new.0, &new.1, have_graphs)?);
    let known: BTreeMap<_, _> =
        old.values().flat_map(|page| page.facts.keys().map(|fact| (fact.clone(), ()))).collect();
    let landings: BTreeMap<_, _> = old
        .iter()
        .filter(|(_, page)| page.status == "success")
        .map(|(key, page)| (page.landed.clone(), key.clone()))
        .collect();
    let (matched, unmatched): (Vec<_>, Vec<_>) = new.into_iter().partition(|(key, _)| old.contains_key(key));
    let mut changes = Vec::new();
    // Which of two URLs for one page was crawled is a matter of chance.
    for (key, page) in matched.iter().chain(&unmatched) {
        let before = old.remove(key).or_else(|| old.remove(landings.get(&page.landed)?));
        let mut note = |kind, change, name: &str, cause: &[String]| {
            changes.push(Change { page: page.url.clone(), kind, change, name: name.into(), cause: cause.into() })
        };
        match &before {
            None if page.status == "failed" => note(Kind::Page, How::Failed, &page.error, &[]),
            None => note(Kind::Page, How::Added, &page.title, &[]),
            Some(before) if page.status == "failed" && before.status != "failed" => {
                note(Kind::Page, How::Failed, &page.error, &[])
            }
            Some(before) if before.status != page.status => {
                note(Kind::Page, How::Changed, &format!("{} → {}", before.status, page.status), &[])
            }
            Some(before) if before.text != page.text => {
                note(Kind::Page, How::Changed, &describe_edit(&before.text, &page.text), &[])
            }
            Some(_) => {}
        }
        // A page with no earlier capture is held against all that the site did before.
        let before = before.filter(|before| before.status != "failed");
        for (fact, (name, cause)) in page.facts.iter().filter(|_| page.status != "failed") {
            if !before.as_ref().map_or_else(|| known.contains_key(fact), |before| before.facts.contains_key(fact)) {
                note(fact.0, How::Added, name, cause);
            }
        }
        for (fact, (name, cause)) in before
            .iter()
            .flat_map(|before| &before.facts)
            .filter(|(fact, _)| page.status != "failed" && !page.facts.contains_key(fact))
        {
            note(fact.0, How::Removed, name, cause);
        }
    }
    changes.extend(old.into_values().map(|page| Change {
        page: page.url,
        kind: Kind::Page,
        change: How::Removed,
        name: page.title,
        cause: Vec::new(),
    }));
    changes.sort_by(|one, other| (&one.page, one.kind).cmp(&(&other.page, other.kind)));
    Ok(changes)
}

/// The lines of a text that the other has fewer of. A shortest edit would take time by the square of a page's length.
fn surplus_lines<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let mut unmatched = foldhash::HashMap::<_, usize>::default();
    other.lines().for_each(|line| *unmatched.entry(line.trim()).or_default() += 1);
    let mut is_matched =
        |line: &str| unmatched.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_matched(line)).collect()
}

fn describe_edit(before: &str, after: &str) -> String {
    let (added, removed) = (surplus_lines(after, before), surplus_lines(before, after));
    let sample = added.first().or(removed.first()).map_or("their order or spacing".into(), |line| shortened(line, 80));
    format!("+{} −{} lines: {sample}", added.len(), removed.len())
}

#[test]
fn an_edit_counts_the_lines_that_came_and_went() {
    assert_eq!(describe_edit("a\nb\nb\n\nc", "a\nb\nd\nd\nc"), "+2 −1 lines: d");
    assert_eq!(describe_edit("a\nb", "b\na"), "+0 −0 lines: their order or spacing");
}
