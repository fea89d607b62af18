//! Makes the rows of each listing.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};

use super::filter::{Filter, mentions};
use super::rows::*;
use crate::analysis::flows::Flow;
use crate::analysis::jar::Cookie;
use crate::analysis::joined::{Request, edge_id, headers_of};
use crate::analysis::knowledge::Ownership;
use crate::analysis::stored::Access;
use crate::analysis::{Analysis, Link, technique_of};
use crate::capture::body_hash;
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
    /// The party and the owner of each host, which thousands of rows can share.
    hosts: foldhash::HashMap<String, (String, Ownership<'a>)>,
}

impl<'t, 'a, T: Serialize> Table<'t, 'a, T> {
    fn new(analysis: &'t Analysis<'a>, filter: &'t Filter) -> Self {
        Self {
            analysis,
            filter,
            scripts: filter.script.as_ref().map(|wanted| analysis.scripts_matching(wanted)),
            rows: Vec::new(),
            hosts: Default::default(),
        }
    }

    /// Makes a row only if the filter can let it through.
    fn add(&mut self, time: u64, host: &str, frame: Option<NodeIndex>, actor: Option<Link>, make: impl FnOnce() -> T) {
        let Self { analysis, filter, .. } = *self;
        let about_host = || (analysis.party_at(host), analysis.ownership(host));
        let (party, ownership) = self.hosts.entry(host.into()).or_insert_with(about_host).clone();
        let url_of = |root: NodeIndex| analysis.page.graph[root].text(Key::Url);
        let is_in_frame =
            |wanted: &String| frame.is_some_and(|root| analysis.is_named(root, wanted, [url_of(root), ""]));
        let is_by_script = |scripts: &IndexSet<Link>| {
            actor.is_some_and(|actor| scripts.contains(&actor.innermost()) || scripts.contains(&actor.author()))
        };
        if filter.admits(&party, &analysis.party)
            && filter.frame.as_ref().is_none_or(is_in_frame)
            && self.scripts.as_ref().is_none_or(is_by_script)
        {
            let frame = frame.map(|root| FrameRef { id: analysis.id(root), url: url_of(root) });
            let row = Row {
                own: make(),
                third_party: party != analysis.party,
                party,
                ownership: Some(ownership),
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

    fn actors(&self, link: Option<Link>) -> Actors<'a> {
        let [actor, wanted_by] =
            [Link::innermost, Link::author].map(|choose| link.map(|link| self.reference(choose(link))));
        Actors { actor, wanted_by }
    }

    pub fn request_rows(&self, filter: &Filter) -> Vec<Row<'a, RequestRow<'a>>> {
        let of_any_party = Filter { party: None, ..filter.clone() };
        let (mut table, verdicts) = (Table::new(self, &of_any_party), self.blocking());
        let reaches_party = |(_, request): &(usize, &Request)| {
            let party = |url| party_of_text(url).unwrap_or(self.party.clone());
            filter.party.is_none() || request.hops.iter().any(|(_, url)| filter.admits(&party(url), &self.party))
        };
        for (index, request) in self.requests.iter().enumerate().filter(reaches_party) {
            let (link, start, answer) = (Link::Request(index), request.start(), request.answer);
            let (actor, answered) = (self.actor_behind(link), |key| answer?.data.text(key));
            table.add(start.timestamp, &self.host_of(link), self.frame_of(start), actor, || RequestRow {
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
                actors: self.actors(actor),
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
            table.add(node.timestamp, &script.host, script.frame, Some(link), || ScriptRow {
                id: self.id(index),
                time: node.timestamp,
                r#type: node.text(Key::ScriptType),
                name: self.describe(link),
                url: Some(script.url).filter(|url| !url.is_empty()),
                size: source.len(),
                hash: body_hash(source.as_bytes()),
                worker: node.data.text(Key::Worker),
                executor: self.cause(link).map(executor),
                actors: self.actors(self.actor_behind(link)),
                source: with_source.then_some(source),
            });
        }
        table.rows
    }

    pub(super) fn storage_rows(&self, filter: &Filter, accesses: &[Access<'a>]) -> Vec<Row<'a, StorageRow<'a>>> {
        let mut table = Table::new(self, filter);
        for access in accesses {
            table.add(access.edge.timestamp, &access.host, self.frame_of(access.edge), Some(access.actor), || {
                StorageRow {
                    id: edge_id(access.edge),
                    time: access.edge.timestamp,
                    area: access.area,
                    action: access.action,
                    key: access.key.clone(),
                    value: access.value.clone(),
                    actors: self.actors(Some(access.actor)),
                }
            });
        }
        table.rows
    }

    /// The last write of each item in local or session storage.
    pub fn stored_item_rows(&self) -> Vec<Row<'a, StorageRow<'a>>> {
        let writes =
            self.accesses_to(|area| area != NodeType::CookieJar).into_iter().filter(|access| access.action == "set");
        let last: IndexMap<_, _> =
            writes.map(|write| ((write.area, self.frame_of(write.edge), write.key.clone()), write)).collect();
        self.storage_rows(&Filter::default(), &Vec::from_iter(last.into_values()))
    }

    pub fn call_rows(&self, filter: &Filter) -> Vec<Row<'a, CallRow<'a>>> {
        let (mut table, mut calls, mut last_call) = (Table::new(self, filter), Vec::new(), HashMap::new());
        for (source, edge, target) in self.page.edges() {
            match edge.kind {
                EdgeType::JsCall => {
                    last_call.insert(target, calls.len());
                    let api = self.page.graph[target].text(Key::Method);
                    calls.push((self.actor_on(source, edge, api), edge, api, None));
                }
                EdgeType::JsResult => {
                    last_call.remove(&source).into_iter().for_each(|index| calls[index].3 = Some(edge))
                }
                _ => {}
            }
        }
        for (actor, edge, api, result) in calls {
            table.add(edge.timestamp, &self.host_of(actor.author()), self.frame_of(edge), Some(actor), || CallRow {
                id: edge_id(edge),
                time: edge.timestamp,
                api,
                args: parsed(edge.text(Key::Args)),
                result: result
                    .map(|result: &Edge| parsed(result.data.text(Key::Resolved).unwrap_or(result.text(Key::Value)))),
                position: edge.data.int(Key::ScriptPosition),
                repeats: edge.data.int(Key::Repeats).unwrap_or_default(),
                fingerprinting: technique_of(api),
                actors: self.actors(Some(actor)),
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
            table.add(graph[root].timestamp, &self.host_of(link), Some(root), actor, || FrameRow {
                id: self.id(root),
                time: graph[root].timestamp,
                url: graph[root].text(Key::Url),
                origin: graph[root].data.text(Key::Origin).or(graph[root].data.text(Key::SecurityOrigin)),
                parent: placed.and_then(|(edge, _)| self.frame_of(&graph[edge])).map(|parent| self.id(parent)),
                actors: self.actors(actor),
                owner: owner.map(|owner| Owner {
                    id: self.id(owner),
                    tag: graph[owner].text(Key::TagName),
                    attributes: self.attributes(owner, u64::MAX),
                }),
            });
        }
        table.rows.into_iter().map(|row| Row { ownership: None, ..row }).collect()
    }

    /// A row's party is that of whoever gave the cookie its value, and its phase that in which it was first set.
    pub(super) fn cookie_rows(&self, filter: &Filter, jar: &[Cookie<'_, 'a>]) -> Vec<Row<'a, CookieRow<'a>>> {
        let mut table = Table::new(self, filter);
        for cookie @ Cookie { first, setter, last, line, kept, .. } in jar {
            let expiry = |seconds: i64| {
                jiff::Timestamp::from_second((self.time_of(last.edge) as i64).saturating_add(seconds)).ok()
            };
            table.add(first.edge.timestamp, &setter.host, self.frame_of(setter.edge), Some(setter.actor), || {
                CookieRow {
                    id: edge_id(setter.edge),
                    time: first.edge.timestamp,
                    name: last.key.clone(),
                    value: last.bare_value().into(),
                    domain: line.domain.clone(),
                    path: line.path.clone(),
                    expires: line.lifetime.and_then(expiry),
                    lifetime: line.lifetime,
                    secure: line.secure,
                    http_only: line.http_only,
                    same_site: line.same_site,
                    partitioned: line.partitioned,
                    purpose: self.purpose_of(cookie),
                    kept: *kept,
                    blocked_reason: last.refusal.clone(),
                    actors: self.actors(Some(setter.actor)),
                }
            });
        }
        table.rows
    }

    /// A row's party is the receiver.
    pub(super) fn flow_rows(&self, filter: &Filter, flows: &[Flow<'_, 'a>]) -> Vec<Row<'a, FlowRow<'a>>> {
        let mut table = Table::new(self, filter);
        for Flow { item, token, encoding, sent, place, read, .. } in flows {
            table.add(sent.edge.timestamp, &sent.host, self.frame_of(sent.edge), Some(sent.sender), || FlowRow {
                id: edge_id(sent.edge),
                time: sent.edge.timestamp,
                source: item.source,
                key: item.key.clone(),
                from: item.party.clone(),
                token: token.clone(),
                encoding: encoding.clone(),
                url: sent.url,
                r#where: place,
                read_by: read.map(|(reader, _)| self.reference(reader.author())),
                sent_by: self.reference(sent.sender.author()),
            });
        }
        table.rows
    }
}
