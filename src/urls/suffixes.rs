//! The Public Suffix List. Its crate inlines the whole list into each caller, so these are the only ones.

#[inline(never)]
fn look_up(name: &str) -> Option<psl::Suffix<'_>> {
    psl::suffix(name.as_bytes())
}

/// A last label that the list lacks counts as one.
pub fn public_suffix(name: &str) -> Option<&str> {
    name.get(name.len() - look_up(name)?.as_bytes().len()..)
}

pub fn has_known_suffix(name: &str) -> bool {
    look_up(name).is_some_and(|suffix| suffix.is_known())
}

/// The public suffix and the label before it.
pub fn registrable_domain(name: &str) -> Option<&str> {
    let before = name.strip_suffix(public_suffix(name)?)?.strip_suffix('.').filter(|before| !before.is_empty())?;
    Some(&name[before.rfind('.').map_or(0, |dot| dot + 1)..])
}
