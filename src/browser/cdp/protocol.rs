//! The parts of the browser's events and replies that we read. Chromium adds fields and enum
//! values with every release, so these are small and tolerant.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::capture::{ResourceKind, Text, Timing};

pub type SessionId = Arc<str>;

/// A lone surrogate in any string would fail the whole message, so on failure they are replaced.
pub fn parse<T: DeserializeOwned>(json: &RawValue) -> Option<T> {
    static ESCAPES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.").expect("the pattern is valid"));
    let mend = |escape: &Captures| if escape.get(1).is_some() { r"\ufffd".to_owned() } else { escape[0].to_owned() };
    serde_json::from_str(json.get())
        .or_else(|_| serde_json::from_str(&ESCAPES.replace_all(json.get(), mend)))
        .inspect_err(|error| tracing::debug!(%error, "cannot read {:.200}", json.get()))
        .ok()
}

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Debug, Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

pub type HeaderMap = HashMap<String, String>;

messages! {
    Attached { session_id: SessionId, target_info: TargetInfo, waiting_for_debugger: bool }
    Version { product: String }
    Created { browser_context_id: String, target_id: String, identifier: String }
    Refusal { message: String }
    Detached { session_id: SessionId }
    TargetInfo { target_id: String, r#type: String, url: String, browser_context_id: String, opener_id: Option<String> }

    ContextCreated { context: ExecutionContext }
    ContextDestroyed { execution_context_id: i64 }
    ExecutionContext { id: i64, aux_data: Option<ContextData> }
    ContextData { is_default: bool, frame_id: Option<String> }
    BindingCalled { payload: String, execution_context_id: i64 }
    ConsoleCalled { r#type: String, args: Vec<RemoteObject>, execution_context_id: i64, timestamp: f64, stack_trace: Stack }
    RemoteObject { r#type: String, value: Option<Value>, description: Option<String>, object_id: Option<String> }
    Stack { call_frames: Vec<CallFrame> }
    CallFrame { script_id: String, line_number: i64, column_number: i64 }
    ExceptionThrown { exception_details: Exception }
    Exception { text: String, exception: RemoteObject }
    Evaluated { result: RemoteObject, exception_details: Option<Exception> }
    OwnerFacts { backend_node_id: Option<i64>, node: NodeName }
    NodeName { node_name: String }
    IsolatedWorld { execution_context_id: i64 }
    DomSnapshot { documents: Vec<SnapshotDocument>, strings: Vec<Text> }
    SnapshotDocument { frame_id: usize, nodes: SnapshotNodes }
    SnapshotNodes { backend_node_id: Vec<i64>, parent_index: Vec<i64>, shadow_root_type: SparseStrings }
    SparseStrings { index: Vec<usize>, value: Vec<usize> }
    Jar { cookies: Vec<JarCookie> }
    JarCookie {
        name: String, value: String, domain: String, path: String, expires: f64, secure: bool, http_only: bool,
        same_site: Option<String>, partition_key: Option<PartitionKey>,
    }
    PartitionKey { top_level_site: String }
    ScriptSource { script_source: Text }

    FrameEvent { frame_id: String, parent_frame_id: String, reason: String, delay: f64, url: String }
    FrameNavigated { frame: Frame }
    Frame { id: String, loader_id: String, url: String, url_fragment: String, unreachable_url: Option<String> }
    Navigated { error_text: Option<String> }
    WindowOpen { url: String }
    Dialog { r#type: String }
    Paused { reason: String }
    FrameOwner { backend_node_id: i64 }
    ResolvedNode { object: RemoteObject }
    EventListeners { listeners: Vec<EventListener> }
    EventListener { r#type: String, script_id: String }

    RequestWillBeSent {
        request_id: String, loader_id: String, request: Request, timestamp: f64, wall_time: f64, initiator: Initiator,
        redirect_response: Option<Response>, redirect_has_extra_info: bool, r#type: ResourceKind, frame_id: Option<String>,
    }
    Request {
        url: String, method: String, headers: HeaderMap, has_post_data: bool, post_data_entries: Vec<PostDataEntry>,
        initial_priority: String,
    }
    PostDataEntry { bytes: Option<String> }
    Initiator {
        r#type: String, stack: Stack, url: Option<String>, line_number: Option<f64>, column_number: f64, request_id: Option<String>,
    }
    ResponseReceived { request_id: String, timestamp: f64, response: Response, has_extra_info: bool }
    ExtraInfo { request_id: String, headers: HeaderMap, status_code: u16, blocked_cookies: Vec<BlockedCookie> }
    BlockedCookie { blocked_reasons: Vec<String>, cookie_line: String }
    RequestEvent { request_id: String, timestamp: f64, data_length: u64, error_text: String, error_message: String, blocked_reason: String }
    SocketCreated { request_id: String, url: String, initiator: Initiator }
    SocketHandshake { request_id: String, request: Request }
    RequestPaused {
        request_id: String, request: Request, frame_id: String, resource_type: ResourceKind, network_id: Option<String>,
        response_status_code: Option<u16>, response_error_reason: Option<String>, response_headers: Vec<HeaderEntry>,
    }
    HeaderEntry { name: String, value: String }
    AuthRequired { request_id: String, auth_challenge: AuthChallenge }
    AuthChallenge { source: String }
    Stream { stream: String }
}

#[derive(Debug, Deserialize)]
pub struct AddressSpace {
    #[serde(rename = "resourceIPAddressSpace", default)]
    pub name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScriptParsed {
    pub script_id: String,
    pub execution_context_id: i64,
    pub hash: String,
    pub embedder_name: String,
    pub start_line: i64,
    pub start_column: i64,
    pub end_line: i64,
    pub end_column: i64,
    pub is_module: bool,
    pub script_language: String,
    pub stack_trace: Stack,
    #[serde(rename = "sourceMapURL")]
    pub source_map_url: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Response {
    pub status: u16,
    pub status_text: String,
    pub headers: HeaderMap,
    pub mime_type: String,
    pub protocol: String,
    #[serde(rename = "remoteIPAddress")]
    pub remote_ip_address: String,
    pub remote_port: u16,
    pub from_disk_cache: bool,
    pub from_prefetch_cache: bool,
    pub from_service_worker: bool,
    pub timing: Option<Timing>,
}

/// A body or a piece of one, as text where it is UTF-8 and otherwise in base64.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Bytes {
    #[serde(alias = "data", alias = "postData")]
    body: String,
    base64_encoded: bool,
    pub eof: bool,
}

impl Bytes {
    pub fn is_text(&self) -> bool {
        !self.base64_encoded
    }

    pub fn decode(self) -> Option<Vec<u8>> {
        if self.base64_encoded { BASE64_STANDARD.decode(self.body).ok() } else { Some(self.body.into_bytes()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_surrogate_or_deep_nesting_does_not_lose_a_message() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let json = format!(r#"{{"type":"a\ud800 \\ud800 \ud83d\ude00","new":{deep}}}"#);
        let dialog: Dialog = parse(&RawValue::from_string(json).unwrap()).unwrap();
        assert_eq!(dialog.r#type, "a\u{fffd} \\ud800 😀");
    }
}
