//! Draws each request from its requester: start, redirects, and the answer.

use foldhash::HashMap;
use serde_json::json;

use super::output::{Output, script_id};
use super::quirks::heading_element;
use crate::capture::{Exchange, Hop, Outcome, Replayed, Response, ServedBy};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{DocumentId, Index};
use crate::graph::build::resolve::{Actor, Answers, Requester, Role};
use crate::graph::{Data, EdgeType, Key, NodeIndex, NodeType};

/// Loads that made no request are numbered from here, clear of the ids that archives share.
const FIRST_SHARED_LOAD_ID: u64 = 1_000_000;

/// What the edges of one request have in common.
#[derive(Clone, Copy)]
struct Started {
    id: u64,
    requester: NodeIndex,
    frame_id: i64,
}

#[derive(Default)]
pub struct RequestDrawer {
    started: HashMap<usize, Started>,
    shared_loads: u64,
    pub answered: u64,
    pub bodies_missing: u64,
}

impl RequestDrawer {
    pub fn draw_stage(&mut self, out: &mut Output, index: &Index, answers: &Answers, number: usize, stage: usize) {
        let exchange = &index.log.exchanges[number];
        if stage == 0 {
            let document = index.request_scopes[number].map_or(index.top, |scope| answers.workers.document_of(scope));
            let (by, data) = as_drawn(&answers.requests.requesters[number], exchange, answers);
            let sent_at = out.since_start(exchange.sent_at());
            let data = data.with_some(Key::SentAt, (sent_at < out.now()).then_some(sent_at as i64));
            let data = data.with_some(Key::Cause, index.log.reason_for(exchange));
            self.started.insert(number, draw_start(out, exchange, exchange.id, &by, document, data));
        } else if let Some([from, to]) = exchange.hops.get(stage - 1..=stage) {
            let data = with_request(identified(Data::default(), exchange, self.started[&number], "redirect"), to);
            let headers = from.response.as_ref().map(|response| json!(response.headers).to_string());
            let data = with_response(data, from.response.as_ref()).with_some(Key::ResponseHeaders, headers.as_deref());
            let (old, new) = (resource(out, from), resource(out, to));
            out.edge(old, EdgeType::RequestRedirect, new, data);
        } else {
            let (kind, data) = answer(exchange, self.started[&number]);
            self.answered += 1;
            self.bodies_missing += u64::from(data.text(Key::ResponseHash) == Some(""));
            let resource = resource(out, exchange.last_hop());
            out.edge(resource, kind, self.started[&number].requester, data);
        }
    }

    /// An element that another's request served gets edges of its own, marked as such.
    pub fn draw_shared_load(
        &mut self,
        out: &mut Output,
        original: &Exchange,
        by: &Attribution<Actor>,
        document: DocumentId,
        data: Data,
    ) {
        self.shared_loads += 1;
        let response = original.last_hop().response.clone();
        let hop = Hop { url: original.url().into(), method: "GET".into(), response, ..Hop::default() };
        let exchange =
            Exchange { kind: original.kind, hops: vec![hop], outcome: original.outcome.clone(), ..Exchange::default() };
        let id = FIRST_SHARED_LOAD_ID + self.shared_loads;
        let started = draw_start(out, &exchange, id, by, document, data.with(Key::Cache, "shared"));
        let (kind, mut data) = answer(&exchange, started);
        data.remove(Key::Cookies);
        let resource = resource(out, exchange.last_hop());
        out.edge(resource, kind, started.requester, data.with(Key::Cache, "shared"));
    }
}

/// The format has a navigation come from a parser, and a module from an element. Keys then name the true requester.
fn as_drawn(requester: &Requester, exchange: &Exchange, answers: &Answers) -> (Attribution<Actor>, Data) {
    let (by, script) = (requester.actor.clone(), requester.actor.get().and_then(Actor::script));
    let by_script = Data::default().with_some(Key::InitiatorScript, script.map(script_id));
    match (
        requester.role,
        script.filter(|_| requester.role == Role::Import).and_then(|script| heading_element(script, answers)),
    ) {
        (Role::Referred, _) => (
            by,
            Data::default().with_some(Key::Initiator, exchange.initiator.url.as_deref().filter(|url| !url.is_empty())),
        ),
        (Role::Navigation, _) => (by.map(|_| Actor::Parser), by_script),
        (_, Some(element)) if exchange.worker.is_none() => (by.map(|_| Actor::Element(element)), by_script),
        _ => (by, Data::default()),
    }
}

fn resource(out: &mut Output, hop: &Hop) -> NodeIndex {
    out.named(NodeType::Resource, Some(Key::Url), &hop.url)
}

fn draw_start(
    out: &mut Output,
    exchange: &Exchange,
    id: u64,
    by: &Attribution<Actor>,
    document: DocumentId,
    data: Data,
) -> Started {
    let (mut requester, mut data) = out.source(by, EdgeType::RequestStart, document, data);
    // No request edge may touch a frame owner, so `<object>` and `<embed>` are named in a key.
    if out.graph[requester].kind == NodeType::FrameOwner {
        data = data.with_some(Key::Element, out.graph[requester].data.int(Key::NodeId));
        requester = out.parser_of(document);
    }
    let (started, resource) =
        (Started { id, requester, frame_id: out.frame_id(document) }, resource(out, &exchange.hops[0]));
    let data = with_request(identified(data, exchange, started, "started"), &exchange.hops[0]);
    out.edge(requester, EdgeType::RequestStart, resource, data);
    started
}

fn answer(exchange: &Exchange, started: Started) -> (EdgeType, Data) {
    let response = exchange.last_hop().response.as_ref();
    let failed =
        |error: &str| (EdgeType::RequestError, "error", Data::default().with(Key::Size, -1).with(Key::Error, error));
    let (kind, status, data) = match &exchange.outcome {
        // The page saw a 404, which is not what the server would have said.
        _ if response.is_some_and(|response| response.replayed == Some(Replayed::Miss)) => failed("not in the archive"),
        Outcome::Failed { error, .. } => failed(error),
        outcome => {
            let size = if let Outcome::Complete { size, .. } = outcome { Some(*size as i64) } else { None };
            let hash = exchange.body().map_or("", |body| &body.hash);
            let data = Data::default().with(Key::Size, size.unwrap_or_default()).with(Key::ResponseHash, hash);
            (EdgeType::RequestComplete, "complete", data.with_flag(Key::Unfinished, size.is_none()))
        }
    };
    let data = data.with_some(Key::BlockedBy, exchange.blocked_by.as_deref());
    let headers = exchange
        .last_hop()
        .served_response()
        .map_or_else(|| "[]".into(), |response| json!(response.headers).to_string());
    (kind, with_response(identified(data, exchange, started, status), response).with(Key::Headers, &*headers))
}

fn identified(data: Data, exchange: &Exchange, started: Started, status: &str) -> Data {
    data.with(Key::FrameId, started.frame_id)
        .with(Key::RequestId, &*started.id.to_string())
        .with(Key::Status, status)
        .with(Key::ResourceType, exchange.kind.graph_name())
}

fn with_request(data: Data, hop: &Hop) -> Data {
    let data = data
        .with(Key::Headers, &*json!(hop.headers).to_string())
        .with(Key::Size, hop.body.as_ref().map_or(0, |body| body.size as i64))
        .with(Key::HttpMethod, &*hop.method);
    let texts = [(Key::Body, &hop.body_text), (Key::BodyExcerpt, &hop.body_excerpt)];
    texts
        .into_iter()
        .filter_map(|(key, text)| Some((key, text.as_ref()?)))
        .fold(data, |data, (key, text)| data.with_text(key, text))
}

fn with_response(data: Data, response: Option<&Response>) -> Data {
    let Some(response) = response else { return data };
    if response.replayed == Some(Replayed::Miss) {
        return data.with(Key::Replay, Replayed::Miss.name());
    }
    let cookies = (!response.cookies.is_empty()).then(|| json!(response.cookies).to_string());
    let stand_in = match &response.replayed {
        Some(Replayed::Inexact(url)) if !url.is_empty() => Some(&**url),
        _ => None,
    };
    let cache = response.served_by.map(ServedBy::name);
    data.with(Key::HttpStatus, i64::from(response.status))
        .with_some(Key::Cookies, cookies.as_deref())
        .with_some(Key::Cache, cache)
        .with_some(Key::Replay, response.replayed.as_ref().map(Replayed::name))
        .with_some(Key::ReplayedFrom, stand_in)
}
