//! Reads `--login` and `--steps`: the JSON that Chrome DevTools' Recorder exports.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::ConfigError;
use crate::browser::{Action, Patience, Step};
use crate::text::shortened;
use crate::urls::is_web;

/// The Recorder's own default.
const STEP_MILLIS: u64 = 5000;
/// The crawl's options set the window and the network.
const LEFT_OUT: [&str; 3] = ["setViewport", "emulateNetworkConditions", "close"];

/// In the order of their bits.
const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];

#[derive(Default)]
pub struct Recording {
    pub steps: Vec<Step>,
    /// Values to redact, each with a name for it.
    pub secrets: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Login,
    EachPage,
}

/// Puts in the environment's value for each `${NAME}`, and gives the first name that is not set.
fn fill_in(value: &mut Value, secrets: &mut Vec<(String, String)>) -> Option<String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("it is valid"));
    let mut missing = None;
    match value {
        Value::String(text) => {
            let look_up = |found: &Captures| {
                let secret =
                    std::env::var(&found[1]).inspect_err(|_| missing = Some(found[1].into())).unwrap_or_default();
                secrets.push((found[0].into(), secret.clone()));
                secret
            };
            *text = VARIABLE.replace_all(text, look_up).into_owned();
            missing
        }
        Value::Array(items) => items.iter_mut().find_map(|item| fill_in(item, secrets)),
        Value::Object(members) => members.values_mut().find_map(|member| fill_in(member, secrets)),
        _ => None,
    }
}

fn name_of(number: usize, step: &Value) -> String {
    let subject = ["/selectors/0/0", "/selectors/0", "/url"].iter().find_map(|at| step.pointer(at)?.as_str());
    let words = [step["type"].as_str(), subject].into_iter().flatten();
    format!("step {number}: {}", shortened(&words.collect::<Vec<_>>().join(" "), 100))
}

/// No message repeats a value that is typed.
pub fn read(path: &Path, purpose: Purpose) -> Result<Recording, ConfigError> {
    let fail = |problem: String| ConfigError(format!("cannot use the recording {}: {problem}", path.display()));
    let bytes = std::fs::read(path).map_err(|error| fail(error.to_string()))?;
    let hint = "hint: in DevTools' Recorder, export it as JSON";
    let file: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| fail(format!("it is not JSON: {error}\n{hint}")))?;
    let given = file["steps"].as_array().ok_or_else(|| fail(format!("it has no `steps`\n{hint}")))?;
    let (mut recording, mut held) = (Recording::default(), 0);
    for (number, mut step) in
        (1..).zip(given.iter().cloned()).filter(|(_, step)| !LEFT_OUT.iter().any(|kind| step["type"] == *kind))
    {
        let name = name_of(number, &step);
        if let Some(variable) = fill_in(&mut step, &mut recording.secrets) {
            return Err(fail(format!("{name} needs the environment variable {variable}")));
        }
        if step["type"] == "waitForElement" && step["visible"].is_null() {
            step["visible"] = true.into();
        }
        if let Some(bit) = MODIFIERS.iter().position(|key| step["key"] == *key) {
            held = if step["type"] == "keyDown" { held | 1 << bit } else { held & !(1 << bit) };
        }
        let in_frame = !step["frame"][0].is_null() || step["target"].as_str().is_some_and(|target| target != "main");
        step.as_object_mut()
            .into_iter()
            .for_each(|step| step.extend([("modifiers".into(), held.into()), ("in_frame".into(), in_frame.into())]));
        let action = Action::deserialize(&step)
            .map_err(|_| fail(format!("{name} is of a kind that webvac lacks, or misses a field")))?;
        match &action {
            // Each page of the crawl takes the place of the one that was recorded on, and a recording can start on a new tab.
            Action::Navigate { url }
                if recording.steps.is_empty() && (purpose == Purpose::EachPage || !is_web(url)) =>
            {
                continue;
            }
            Action::Navigate { url } if !is_web(url) => return Err(fail(format!("{name} leads to no web page"))),
            Action::Change { value, .. } if purpose == Purpose::Login => {
                recording.secrets.push((format!("step {number} of --login"), value.clone()))
            }
            _ => {}
        }
        let millis = step["timeout"].as_u64().or(file["timeout"].as_u64()).unwrap_or(STEP_MILLIS);
        recording.steps.push(Step { name, action, patience: Patience::Recorded(millis.min(3_600_000)) });
    }
    match recording.steps.first().map(|step| &step.action) {
        Some(Action::Navigate { .. }) => Ok(recording),
        Some(_) if purpose == Purpose::EachPage => Ok(recording),
        Some(_) => Err(fail("a login must start with a `navigate` step".into())),
        None => Err(fail("it has nothing to do".into())),
    }
}
