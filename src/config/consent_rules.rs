//! Reads `--consent-rules`: autoconsent's `rules.json`, a list of its rules, or one rule.

use std::path::Path;

use serde_json::{Value, json};

use super::ConfigError;
use crate::browser::ConsentRule;

pub fn read(path: &Path) -> Result<Vec<ConsentRule>, ConfigError> {
    let fail = |problem: String| ConfigError(format!("cannot use the consent rules {}: {problem}", path.display()));
    let bytes = std::fs::read(path).map_err(|error| fail(error.to_string()))?;
    let file: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| fail(format!("it is not JSON: {error}")))?;
    let given = file["autoconsent"].as_array().or(file.as_array()).map_or(std::slice::from_ref(&file), Vec::as_slice);
    let mut rules = Vec::new();
    for (number, rule) in (1..).zip(given) {
        let steps = |key: &str| rule[key].as_array().cloned();
        let (Some(name), Some(detect), Some(opt_out)) = (rule["name"].as_str(), steps("detectCmp"), steps("optOut"))
        else {
            return Err(fail(format!(
                "rule {number} lacks `name`, `detectCmp` or `optOut`\nhint: give autoconsent's rules/rules.json"
            )));
        };
        let pattern = rule["runContext"]["urlPattern"].as_str().filter(|pattern| !pattern.is_empty());
        let Ok(urls) = pattern.map(regex::Regex::new).transpose() else {
            tracing::warn!("the consent rule {name} is left out, as webvac cannot read its urlPattern");
            continue;
        };
        // A cosmetic rule only hides its banner.
        if rule["cosmetic"] != true {
            let json = json!({
                "name": name, "intermediate": rule["intermediate"] == true, "detectCmp": detect, "optOut": opt_out,
                "detectPopup": steps("detectPopup").unwrap_or_default(), "optIn": steps("optIn").unwrap_or_default(),
            });
            let context = &rule["runContext"];
            rules.push(ConsentRule {
                json,
                in_top_frame: context["main"] != false,
                in_other_frames: context["frame"] == true,
                urls,
            });
        }
    }
    Ok(rules)
}
