//! Reads the JSON files of DuckDuckGo's Tracker Radar and of Disconnect.

use std::path::Path;

use serde_json::Value;

use super::domains::{Domains, Facts};

/// A category that has one of these in its name is one of trackers.
const TRACKING_WORDS: [&str; 9] = [
    "advertising",
    "ad motivated",
    "analytics",
    "audience",
    "fingerprinting",
    "session replay",
    "action pixels",
    "social",
    "tracker",
];

pub fn read(path: &Path, domains: &mut Domains) -> Result<(), String> {
    let mut count = 0;
    // A copy of Tracker Radar has tens of thousands of files, of which a few are of other kinds.
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry =
            entry.map_err(|error| format!("cannot read {}: {}", path.display(), std::io::Error::from(error)))?;
        let file = entry.path();
        if file.is_file() && (file == path || file.extension().is_some_and(|extension| extension == "json")) {
            let bytes = std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
            let json = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| {
                format!("{} is not JSON: {error}\nhint: give an EasyList-style list as --filter-list", file.display())
            })?;
            each_domain(&json, &mut |domain, facts| {
                domains.add(domain, facts);
                count += 1;
            });
        }
    }
    if count > 0 {
        Ok(())
    } else {
        Err(format!("{} has no domains in a form of Tracker Radar or Disconnect", path.display()))
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn facts<'a>(owner: Option<&str>, categories: impl Iterator<Item = &'a str>) -> Facts {
    let tracks = |category: &str| TRACKING_WORDS.iter().any(|word| category.to_lowercase().contains(word));
    let category = categories.min_by_key(|category| !tracks(category));
    Facts { owner: owner.map(Into::into), category: category.map(Into::into), tracks: category.is_some_and(tracks) }
}

fn name_of(entity: &Value) -> Option<&str> {
    entity["displayName"].as_str().or(entity["name"].as_str())
}

fn each_domain(json: &Value, add: &mut impl FnMut(&str, Facts)) {
    // Disconnect's services.json
    for (category, owners) in members(&json["categories"]) {
        for (owner, homes) in owners.as_array().into_iter().flatten().flat_map(members) {
            let domains = members(homes).flat_map(|(_, domains)| texts(domains));
            domains.for_each(|domain| add(domain, facts(Some(owner), [&**category].into_iter())));
        }
    }
    // Any other file is one domain or owner, or a map of them by name, or has such maps under these keys.
    let maps = [json, &json["trackers"], &json["entities"]].into_iter().flat_map(members);
    for (name, item) in maps.map(|(name, item)| (Some(&**name), item)).chain([(None, json)]) {
        if let Some(domain) = item["domain"].as_str() {
            let blocked = (item["default"] == "block").then_some("Tracker");
            add(domain, facts(name_of(&item["owner"]), texts(&item["categories"]).chain(blocked)));
        }
        if let Some(domain) = name.filter(|_| item["entityName"].is_string()) {
            add(domain, facts(name_of(item), std::iter::empty()));
        }
        for domain in ["properties", "resources", "domains"].into_iter().flat_map(|key| texts(&item[key])) {
            add(domain, facts(name_of(item).or(name), std::iter::empty()));
        }
    }
}
