//! What changed between two scans.

mod change;
mod facts;

use std::collections::BTreeMap;

pub use change::{Change, How, Kind, Trigger};
use facts::Page;
use imara_diff::{Algorithm, Diff, InternedInput};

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
                note(Kind::Page, How::Changed, &describe_edit(before, page), &[])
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

fn describe_edit(before: &Page, after: &Page) -> String {
    let input = InternedInput::new(&*before.text, &*after.text);
    let edit = Diff::compute(Algorithm::Histogram, &input);
    let [added, removed] = [(&input.after, true), (&input.before, false)].map(|(lines, is_after)| {
        let changed =
            (0..).zip(lines).filter(|(at, _)| if is_after { edit.is_added(*at) } else { edit.is_removed(*at) });
        Vec::from_iter(changed.map(|(_, line)| input.interner[*line].trim()).filter(|line| !line.is_empty()))
    });
    let sample = added.first().or(removed.first()).map(|line| shortened(line, 80));
    format!("+{} −{} lines: {}", added.len(), removed.len(), sample.unwrap_or_default())
}
