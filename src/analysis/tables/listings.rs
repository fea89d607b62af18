//! Makes the rows of each listing.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value, json};

use super::filter::{Filter, mentions};
use super::rows::*;
use crate::analysis::joined::{Request, headers_of};
use crate::analysis::{Analysis, Link, technique_of};
use crate::capture::body_hash;
use crate::filters::FilterLists;
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType};
use crate::urls::party_of_text;

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

/// A listing's rows so far.
struct Table<'t, 'a, T> {
    analysis: &'t Analysis<'a>,
    filter: &'t Filter,
    /// Those that `--script` names.
    scripts: Option<IndexSet<Link>>,
    rows: Vec<Row<'a, T>>,
}

impl<'t, 'a, T: Serialize> Table<'t, 'a, T> {
    fn new(analysis: &'t Analysis<'a>, filter: &'t Filter) -> Self {
        Self {
            analysis,
            filter,
            scripts: filter.script.as_ref().map(|wanted| analysis.scripts_matching(wanted)),
            rows: Vec::new(),
        }
    }

    /// Makes a row only if the filter can let it through.
    fn add(
        &mut self,
        time: u64,
        party: String,
        frame: Option<NodeIndex>,
        actor: Option<Link>,
        make: impl FnOnce() -> T,
    ) {
        let Self { analysis, filter, .. } = *self;
        let url_of = |root: NodeIndex| analysis.page.graph[root].text(Key::Url);
        let is_in_frame =
            |wanted: &String| frame.is_some_and(|root| analysis.is_named(root, wanted, [url_of(root), ""]));
        let is_by_script = |scripts: &IndexSet<Link>| actor.is_some_and(|actor| scripts.contains(&actor));
        if filter.admits(&party, &analysis.party)
            && filter.frame.as_ref().is_none_or(is_in_frame)
            && self.scripts.as_ref().is_none_or(is_by_script)
        {
            let frame = frame.map(|root| FrameRef { id: analysis.id(root), url: url_of(root) });
            let row = Row {
                own: make(),
                third_party: party != analysis.party,
                party,
                phase: analysis.page.phase_at(time),
                frame,
            };
            self.rows.extend(
                filter.text.as_ref().is_none_or(|text| mentions(&json!(row), &text.to_lowercase())).then_some(row),
            );
        }
    }
}

impl<'a> Analysis<'a> {
    fn reference(&self, link: Link) -> Reference<'a> {
        Reference { id: self.id_of(link), name: self.describe(link), attributes: None }
    }

    pub fn request_rows(&self, filter: &Filter, lists: Option<&FilterLists>) -> Vec<Row<'a, RequestRow<'a>>> {
        let of_any_party = Filter { party: None, ..filter.clone() };
        let (mut table, verdicts) = (Table::new(self, &of_any_party), self.blocking(lists));
        let reaches_party = |(_, request): &(usize, &Request)| {
            let party = |url| party_of_text(url).unwrap_or(self.party.clone());
            filter.party.is_none() || request.hops.iter().any(|(_, url)| filter.admits(&party(url), &self.party))
        };
        for (index, request) in self.requests.iter().enumerate().filter(reaches_party) {
            let (link, start, answer) = (Link::Request(index), request.start(), request.answer);
            let (actor, answered) = (self.actor_behind(link), |key| answer?.data.text(key));
            table.add(start.timestamp, self.party_of(link), self.frame_of(start), actor, || RequestRow {
                id: self.id_of(link),
                request_id: parsed(start.text(Key::RequestId)),
                time: start.timestamp,
                r#type: request.kind_name(),
                method: start.data.text(Key::HttpMethod),
                url: request.url(),
                redirects: request.hops[1..].iter().map(|(_, url)| *url).collect(),
                redirected_to: (request.hops.len() > 1).then(|| request.last_url()),
                result: answer
                    .map_or("pending", |edge| if edge.kind == EdgeType::RequestError { "error" } else { "complete" }),
                status: answer.and_then(|edge| edge.data.int(Key::HttpStatus)),
                error: answered(Key::Error),
                size: request.size(),
                hash: answered(Key::ResponseHash),
                cache: answered(Key::Cache),
                replay: answered(Key::Replay).or(request.hops.iter().find_map(|(hop, _)| hop.data.text(Key::Replay))),
                request_headers: headers_of(start, Key::Headers),
                response_headers: answer.map(|edge| headers_of(edge, Key::Headers)),
                requester: self.cause(link).map(|(_, cause)| self.reference(cause)),
                actor: actor.map(|actor| self.reference(actor)),
                blocking: verdicts.as_ref().map(|verdicts| {
                    let (blocked, blocked_by) = verdicts[index].clone().unzip();
                    Blocking { blocked, blocked_by }
                }),
            });
        }
        table.rows
    }

    pub fn script_rows(&self, filter: &Filter, with_source: bool) -> Vec<Row<'a, ScriptRow<'a>>> {
        let mut table = Table::new(self, filter);
        let executor = |(_, cause)| {
            let attributes =
                if let Link::Element(element, _) = cause { Some(self.attributes(element, u64::MAX)) } else { None };
            Reference { attributes, ..self.reference(cause) }
        };
        for (&index, script) in &self.scripts {
            let (node, link) = (&self.page.graph[index], Link::Script(index));
            let source = node.text(Key::Source);
            table.add(node.timestamp, script.party.clone(), script.frame, Some(link), || ScriptRow {
                id: self.id(index),
                time: node.timestamp,
                r#type: node.text(Key::ScriptType),
                name: self.describe(link),
                url: Some(script.url).filter(|url| !url.is_empty()),
                size: source.len(),
                hash: body_hash(source.as_bytes()),
                worker: node.data.text(Key::Worker),
                executor: self.cause(link).map(executor),
                actor: self.actor_behind(link).map(|actor| self.reference(actor)),
                source: with_source.then_some(source),
            });
        }
        table.rows
    }

    pub fn storage_rows(&self, filter: &Filter) -> Vec<Row<'a, StorageRow<'a>>> {
        let mut table = Table::new(self, filter);
        for access in self.accesses() {
            table.add(access.edge.timestamp, access.party, self.frame_of(access.edge), Some(access.actor), || {
                StorageRow {
                    id: format!("e{}", access.edge.id),
                    time: access.edge.timestamp,
                    area: access.area,
                    action: access.action,
                    key: access.key,
                    value: access.value,
                    actor: self.reference(access.actor),
                }
            });
        }
        table.rows
    }

    pub fn call_rows(&self, filter: &Filter) -> Vec<Row<'a, CallRow<'a>>> {
        let (mut table, mut calls, mut last_call) = (Table::new(self, filter), Vec::new(), HashMap::new());
        for (source, edge, target) in self.page.edges() {
            match edge.kind {
                EdgeType::JsCall => {
                    last_call.insert(target, calls.len());
                    calls.push((self.actor(source, edge), edge, self.page.graph[target].text(Key::Method), None));
                }
                EdgeType::JsResult => {
                    last_call.remove(&source).into_iter().for_each(|index| calls[index].3 = Some(edge))
                }
                _ => {}
            }
        }
        for (actor, edge, api, result) in calls {
            table.add(edge.timestamp, self.party_of(actor), self.frame_of(edge), Some(actor), || CallRow {
                id: format!("e{}", edge.id),
                time: edge.timestamp,
                api,
                args: parsed(edge.text(Key::Args)),
                result: result
                    .map(|result: &Edge| parsed(result.data.text(Key::Resolved).unwrap_or(result.text(Key::Value)))),
                position: edge.data.int(Key::ScriptPosition),
                repeats: edge.data.int(Key::Repeats).unwrap_or_default(),
                fingerprinting: technique_of(api),
                actor: self.reference(actor),
            });
        }
        table.rows
    }

    /// One row for each document that a frame showed. A row's `frame` is that document itself.
    pub fn frame_rows(&self, filter: &Filter) -> Vec<Row<'a, FrameRow<'a>>> {
        let (mut table, graph, top) = (Table::new(self, filter), &self.page.graph, self.page.page_root());
        for root in self.page.nodes_of(NodeType::DomRoot) {
            let (link, owner) = (Link::Document(root), self.owner_of(root).map(|(_, owner)| owner));
            if owner.is_none() && top != Some(root) {
                continue;
            }
            let placed = owner.and_then(|owner| {
                [EdgeType::InsertNode, EdgeType::CreateNode]
                    .iter()
                    .find_map(|kind| self.page.edges_into(owner, *kind).pop())
            });
            let actor = self.actor_behind(link);
            table.add(graph[root].timestamp, self.party_of(link), Some(root), actor, || FrameRow {
                id: self.id(root),
                time: graph[root].timestamp,
                url: graph[root].text(Key::Url),
                origin: graph[root].data.text(Key::Origin).or(graph[root].data.text(Key::SecurityOrigin)),
                parent: placed.and_then(|(edge, _)| self.frame_of(&graph[edge])).map(|parent| self.id(parent)),
                actor: actor.map(|actor| self.reference(actor)),
                owner: owner.map(|owner| Owner {
                    id: self.id(owner),
                    tag: graph[owner].text(Key::TagName),
                    attributes: self.attributes(owner, u64::MAX),
                }),
            });
        }
        table.rows
    }
}
