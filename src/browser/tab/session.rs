//! The cookies and storage that every page starts with.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct Cookie {
    pub name: String,
    pub value: String,
    /// With a leading dot if subdomains get it too.
    pub domain: String,
    pub path: String,
    pub secure: bool,
    pub http_only: bool,
    pub same_site: Option<String>,
    /// Unix seconds, or none for a session cookie.
    pub expires: Option<f64>,
    /// The top-level site under which alone it is sent.
    pub partition: Option<String>,
}

impl Cookie {
    pub fn party(&self) -> Option<String> {
        crate::urls::party_of_text(&format!("https://{}", self.domain.trim_matches('.')))
    }
}

/// One origin's items, as pairs of key and value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stored {
    pub origin: String,
    pub local: Vec<(String, String)>,
    pub session: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Session {
    pub cookies: Vec<Cookie>,
    pub storage: Vec<Stored>,
    /// How many logins have been made so far.
    pub logins: u32,
}

impl Session {
    /// A script for a world of its own, where it is not recorded. A storage area that has items is left as it is.
    pub(super) fn storage_script(&self) -> Option<String> {
        (!self.storage.is_empty()).then(|| {
            format!(
                "for (const own of {}.filter((stored) => stored.origin === origin)) \
                 for (const [area, items] of [[localStorage, own.local], [sessionStorage, own.session]]) \
                 if (area.length === 0) for (const [key, value] of items) area.setItem(key, value);",
                serde_json::json!(self.storage)
            )
        })
    }
}
