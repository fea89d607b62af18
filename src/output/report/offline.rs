//! What the report and the graph viewer share: their look, and the policy that keeps them offline.

pub const STYLE: &str = include_str!("offline.css");

/// Only this script may run, and only images beside the file may load.
pub fn policy_for(script: &str) -> String {
    let hash = crate::capture::body_hash(script.as_bytes());
    format!(
        "default-src 'none'; img-src 'self' file:; style-src 'unsafe-inline'; script-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'"
    )
}
