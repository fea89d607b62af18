//! The queries that list things: requests, scripts, storage accesses, calls and frames.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::analysis::headers_of;
use super::{Analysis, FilterLists, Link, technique_of};
use crate::capture::body_hash;
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType};
use crate::site::site_of_text;

pub type Row = Value;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Filter {
    /// Only this party: a registrable domain, `first` or `third`
    #[arg(long, value_name = "DOMAIN")]
    pub party: Option<String>,
    /// Only in the frame with this id, or with this text in its URL
    #[arg(long, value_name = "ID|TEXT")]
    pub frame: Option<String>,
    /// Only by the script with this id, or with this text in its URL or source
    #[arg(long, value_name = "ID|TEXT")]
    pub script: Option<String>,
    /// Only rows with this text in a value, in any letter case
    #[arg(long)]
    pub text: Option<String>,
}

impl Filter {
    fn admits(&self, party: &str, site: &str) -> bool {
        self.party.as_ref().is_none_or(|wanted| match &*wanted.to_lowercase() {
            "first" => party == site,
            "third" => party != site,
            name => name == party || site_of_text(&format!("http://{name}")).is_some_and(|site| site == party),
        })
    }
}

fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::String(own) => own.to_lowercase().contains(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        // Every row names its frame, and every request its referrer.
        Value::Object(members) => {
            members.iter().any(|(key, member)| key != "frame" && key != "request_headers" && mentions(member, text))
        }
        _ => false,
    }
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

impl Analysis<'_> {
    fn is_named(&self, node: NodeIndex, wanted: &str, texts: [&str; 2]) -> bool {
        let is_id = wanted.strip_prefix('n').is_some_and(|digits| digits.parse::<u64>().is_ok());
        if is_id { self.id(node) == wanted } else { texts.iter().any(|text| text.contains(wanted)) }
    }

    pub(super) fn scripts_matching(&self, wanted: &str) -> IndexSet<Link> {
        // A loader's source names the file that it loads, and is not what a URL asks for.
        let is_a_url = self.scripts.values().any(|script| script.url.contains(wanted));
        let source = |node: NodeIndex| if is_a_url { "" } else { self.page.graph[node].text(Key::Source) };
        let matching =
            self.scripts.iter().filter(|(node, script)| self.is_named(**node, wanted, [script.url, source(**node)]));
        matching.map(|(&node, _)| Link::Script(node)).collect()
    }

    /// Gives a function that makes a row, with the keys that all rows share, if the filter lets it through.
    fn row_maker(
        &self,
        filter: &Filter,
    ) -> impl Fn(String, Option<NodeIndex>, Option<Link>, &dyn Fn() -> Row) -> Option<Row> {
        let scripts = filter.script.as_ref().map(|wanted| self.scripts_matching(wanted));
        move |party, frame, actor, make| {
            let is_third_party = party != self.site;
            let is_in_frame = |wanted: &String| {
                frame.is_some_and(|root| self.is_named(root, wanted, [self.page.graph[root].text(Key::Url), ""]))
            };
            let is_by_script = |scripts: &IndexSet<Link>| actor.is_some_and(|actor| scripts.contains(&actor));
            if !(filter.admits(&party, &self.site)
                && filter.frame.as_ref().is_none_or(is_in_frame)
                && scripts.as_ref().is_none_or(is_by_script))
            {
                return None;
            }
            let mut row = make();
            (row["party"], row["third_party"]) = (party.into(), is_third_party.into());
            row["frame"] =
                frame.map(|root| json!({ "id": self.id(root), "url": self.page.graph[root].text(Key::Url) })).into();
            filter.text.as_ref().is_none_or(|text| mentions(&row, &text.to_lowercase())).then_some(row)
        }
    }

    fn reference(&self, link: Option<Link>) -> Value {
        link.map(|link| json!({ "id": self.id_of(link), "name": self.describe(link) })).into()
    }

    pub fn request_rows(&self, filter: &Filter, lists: Option<&FilterLists>) -> Vec<Row> {
        let of_any_party = Filter { party: None, ..filter.clone() };
        let (make_row, verdicts) = (self.row_maker(&of_any_party), lists.map(|lists| lists.judge(self)));
        let row = |(index, request): (usize, &super::analysis::Request)| {
            let (link, start, answer) = (Link::Request(index), request.start(), request.answer);
            let actor = self.actor_behind(link);
            make_row(self.party_of(link), self.frame_of(start), actor, &|| {
                let answered = |key| answer.and_then(|edge: &Edge| edge.data.text(key));
                let mut row = json!({
                    "id": self.id_of(link), "request_id": parsed(start.text(Key::RequestId)), "time": start.timestamp,
                    "type": request.kind(), "method": start.data.text(Key::HttpMethod), "url": request.url(),
                    "redirects": Value::from_iter(request.hops[1..].iter().map(|(_, url)| *url)),
                    "redirected_to": (request.hops.len() > 1).then(|| request.last_url()),
                    "result": answer.map_or("pending", |edge| if edge.kind == EdgeType::RequestError { "error" } else { "complete" }),
                    "status": answer.and_then(|edge| edge.data.int(Key::HttpStatus)), "error": answered(Key::Error),
                    "size": request.size(), "hash": answered(Key::ResponseHash), "cache": answered(Key::Cache),
                    "replay": answered(Key::Replay).or(request.hops.iter().find_map(|(hop, _)| hop.data.text(Key::Replay))),
                    "request_headers": headers_of(start, Key::Headers), "response_headers": answer.map(|edge| headers_of(edge, Key::Headers)),
                    "requester": self.reference(self.cause(link).map(|(_, cause)| cause)), "actor": self.reference(actor),
                });
                if let Some(verdicts) = &verdicts {
                    (row["blocked"], row["blocked_by"]) =
                        verdicts[index].clone().map_or((Value::Null, Value::Null), |(how, by)| (how.into(), by.into()));
                }
                row
            })
        };
        let reaches_party = |(_, request): &(usize, &super::analysis::Request)| {
            let party = |url| site_of_text(url).unwrap_or(self.site.clone());
            filter.party.is_none() || request.hops.iter().any(|(_, url)| filter.admits(&party(url), &self.site))
        };
        self.requests.iter().enumerate().filter(reaches_party).filter_map(row).collect()
    }

    pub fn script_rows(&self, filter: &Filter, with_source: bool) -> Vec<Row> {
        let make_row = self.row_maker(filter);
        let row = |(&index, script): (&NodeIndex, &super::analysis::Script)| {
            let (node, link) = (&self.page.graph[index], Link::Script(index));
            make_row(script.party.clone(), script.frame, Some(link), &|| {
                let (source, executor) = (node.text(Key::Source), self.cause(link).map(|(_, cause)| cause));
                let mut row = json!({
                    "id": self.id(index), "time": node.timestamp, "type": node.text(Key::ScriptType), "name": self.describe(link),
                    "url": Some(script.url).filter(|url| !url.is_empty()), "size": source.len(), "hash": body_hash(source.as_bytes()),
                    "worker": node.data.text(Key::Worker), "executor": self.reference(executor), "actor": self.reference(self.actor_behind(link)),
                });
                if let Some(Link::Element(element, _)) = executor {
                    row["executor"]["attributes"] = json!(self.attributes(element, u64::MAX));
                }
                if with_source {
                    row["source"] = source.into();
                }
                row
            })
        };
        self.scripts.iter().filter_map(row).collect()
    }

    pub fn storage_rows(&self, filter: &Filter) -> Vec<Row> {
        let make_row = self.row_maker(filter);
        let row = |access: &super::stored::Access| {
            make_row(access.party.clone(), self.frame_of(access.edge), Some(access.actor), &|| {
                json!({
                    "id": format!("e{}", access.edge.id), "time": access.edge.timestamp, "area": access.area, "action": access.action,
                    "key": access.key, "value": access.value, "actor": self.reference(Some(access.actor)),
                })
            })
        };
        self.accesses().iter().filter_map(row).collect()
    }

    pub fn call_rows(&self, filter: &Filter) -> Vec<Row> {
        let (make_row, mut rows, mut last_call) = (self.row_maker(filter), Vec::new(), HashMap::new());
        let mut calls = Vec::new();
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
            rows.extend(make_row(self.party_of(actor), self.frame_of(edge), Some(actor), &|| {
                json!({
                    "id": format!("e{}", edge.id), "time": edge.timestamp, "api": api, "args": parsed(edge.text(Key::Args)),
                    "result": result.map(|result: &Edge| parsed(result.data.text(Key::Resolved).unwrap_or(result.text(Key::Value)))),
                    "position": edge.data.int(Key::ScriptPosition), "fingerprinting": technique_of(api), "actor": self.reference(Some(actor)),
                })
            }));
        }
        rows
    }

    /// One row for each document that a frame showed. A row's `frame` is that document itself.
    pub fn frame_rows(&self, filter: &Filter) -> Vec<Row> {
        let (make_row, graph, top) = (self.row_maker(filter), &self.page.graph, self.page.page_root());
        let row = |root: NodeIndex| {
            let (link, owner) = (Link::Document(root), self.owner_of(root).map(|(_, owner)| owner));
            let actor = self.actor_behind(link);
            let placed = owner.and_then(|owner| {
                [EdgeType::InsertNode, EdgeType::CreateNode]
                    .iter()
                    .find_map(|kind| self.page.edges_into(owner, *kind).pop())
            });
            let parent = placed.and_then(|(edge, _)| self.frame_of(&graph[edge]));
            make_row(
                self.party_of(link),
                Some(root).filter(|_| owner.is_some() || top == Some(root)).map(Some)?,
                actor,
                &|| {
                    json!({
                        "id": self.id(root), "time": graph[root].timestamp, "url": graph[root].text(Key::Url),
                        "origin": graph[root].data.text(Key::Origin).or(graph[root].data.text(Key::SecurityOrigin)),
                        "parent": parent.map(|parent| self.id(parent)), "actor": self.reference(actor),
                        "owner": owner.map(|owner| json!({ "id": self.id(owner), "tag": graph[owner].text(Key::TagName), "attributes": self.attributes(owner, u64::MAX) })),
                    })
                },
            )
        };
        self.page.nodes_of(NodeType::DomRoot).filter_map(row).collect()
    }
}
