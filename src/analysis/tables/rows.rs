//! The rows of the listings. Their fields are the keys of `--json`.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::analysis::knowledge::Ownership;
use crate::capture::Header;

/// A listing's own fields, and those that all rows share.
#[derive(Serialize)]
pub struct Row<'a, T> {
    #[serde(flatten)]
    pub own: T,
    pub party: String,
    pub third_party: bool,
    /// A frame's row has none, as its `owner` is an element.
    #[serde(flatten)]
    pub ownership: Option<Ownership<'a>>,
    pub phase: &'a str,
    pub frame: Option<FrameRef<'a>>,
}

#[derive(Serialize)]
pub struct FrameRef<'a> {
    pub id: String,
    pub url: &'a str,
}

pub type Attributes<'a> = IndexMap<&'a str, &'a str>;

/// A script, element, request or document, by its id in the graph and in words.
#[derive(Serialize)]
pub struct Reference<'a> {
    pub id: Option<String>,
    pub name: String,
    /// Of the element that ran a script.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Attributes<'a>>,
}

#[derive(Serialize)]
pub struct Actors<'a> {
    /// As the graph has it.
    pub actor: Option<Reference<'a>>,
    /// The same, unless that is a wrapper or a shared library which acted for another script.
    pub wanted_by: Option<Reference<'a>>,
}

#[derive(Serialize)]
pub struct RequestRow<'a> {
    pub id: Option<String>,
    pub request_id: Value,
    pub time: u64,
    pub r#type: &'a str,
    pub method: Option<&'a str>,
    pub url: &'a str,
    pub redirects: Vec<&'a str>,
    pub redirected_to: Option<&'a str>,
    pub result: &'static str,
    pub status: Option<i64>,
    pub error: Option<&'a str>,
    pub size: Option<i64>,
    pub hash: Option<&'a str>,
    pub cache: Option<&'a str>,
    pub replay: Option<&'a str>,
    pub request_headers: Vec<Header>,
    pub response_headers: Option<Vec<Header>>,
    pub requester: Option<Reference<'a>>,
    #[serde(flatten)]
    pub actors: Actors<'a>,
    /// Only with a filter list, or for a visit in which one blocked something.
    #[serde(flatten)]
    pub blocking: Option<Blocking>,
}

#[derive(Serialize)]
pub struct Blocking {
    pub blocked: Option<&'static str>,
    pub blocked_by: Option<String>,
}

#[derive(Serialize)]
pub struct ScriptRow<'a> {
    pub id: String,
    pub time: u64,
    pub r#type: &'a str,
    pub name: String,
    pub url: Option<&'a str>,
    pub size: usize,
    pub hash: String,
    pub worker: Option<&'a str>,
    pub executor: Option<Reference<'a>>,
    #[serde(flatten)]
    pub actors: Actors<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<&'a str>,
}

#[derive(Serialize)]
pub struct StorageRow<'a> {
    pub id: String,
    pub time: u64,
    pub area: &'static str,
    pub action: &'static str,
    pub key: String,
    pub value: Option<std::sync::Arc<str>>,
    #[serde(flatten)]
    pub actors: Actors<'a>,
}

#[derive(Serialize)]
pub struct CallRow<'a> {
    pub id: String,
    pub time: u64,
    pub api: &'a str,
    pub args: Value,
    pub result: Option<Value>,
    pub position: Option<i64>,
    /// How many later calls from the same place have no rows of their own.
    pub repeats: i64,
    pub fingerprinting: Option<&'static str>,
    #[serde(flatten)]
    pub actors: Actors<'a>,
}

#[derive(Serialize)]
pub struct FrameRow<'a> {
    pub id: String,
    pub time: u64,
    pub url: &'a str,
    pub origin: Option<&'a str>,
    pub parent: Option<String>,
    #[serde(flatten)]
    pub actors: Actors<'a>,
    pub owner: Option<Owner<'a>>,
}

#[derive(Serialize)]
pub struct Owner<'a> {
    pub id: String,
    pub tag: &'a str,
    pub attributes: Attributes<'a>,
}

#[derive(Serialize)]
pub struct CookieRow<'a> {
    pub id: String,
    pub time: u64,
    pub name: String,
    pub value: String,
    pub domain: String,
    pub path: String,
    pub expires: Option<jiff::Timestamp>,
    /// In seconds.
    pub lifetime: Option<i64>,
    pub secure: bool,
    pub http_only: bool,
    pub same_site: Option<&'static str>,
    pub partitioned: bool,
    pub purpose: Option<&'a str>,
    pub kept: bool,
    pub blocked_reason: Option<String>,
    #[serde(flatten)]
    pub actors: Actors<'a>,
}

#[derive(Serialize)]
pub struct FlowRow<'a> {
    pub id: String,
    pub time: u64,
    pub source: &'static str,
    pub key: String,
    /// The party that held it.
    pub from: String,
    pub token: String,
    pub encoding: String,
    pub url: &'a str,
    pub r#where: &'static str,
    pub read_by: Option<Reference<'a>>,
    pub sent_by: Reference<'a>,
}
