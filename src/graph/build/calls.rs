//! Draws storage accesses, API calls and console messages.

use foldhash::HashMap;
use serde_json::json;

use super::dom::DomId;
use super::scripts::script_id;
use super::{Builder, Patience};
use crate::capture::{Entry, HubId, NodeRef, StorageAccess, StorageArea, Text};
use crate::graph::{Data, EdgeIndex, EdgeType, Key, NodeType};

pub struct Call<'a> {
    pub name: &'a str,
    pub is_builtin: bool,
    pub args: &'a Text,
    pub result: Option<&'a Text>,
    pub threw: bool,
    pub cut: bool,
}

#[derive(Default)]
pub struct Calls {
    /// The result edges of calls that gave a promise.
    promises: HashMap<(HubId, u32), EdgeIndex>,
}

impl Builder<'_> {
    /// A worker has no document of its own.
    fn acted_on(&self, document: NodeRef) -> DomId {
        self.node(document).or_else(|| self.document_of_realm(self.realm)).unwrap_or(self.frames.top())
    }

    pub(super) fn add_storage(
        &mut self,
        area: StorageArea,
        access: StorageAccess,
        document: NodeRef,
        key: &Text,
        value: Option<Text>,
    ) {
        let area = self.out.only(match area {
            StorageArea::Cookie => NodeType::CookieJar,
            StorageArea::Local => NodeType::LocalStorage,
            StorageArea::Session => NodeType::SessionStorage,
        });
        let document = self.acted_on(document);
        let keyed = Data::default().with_text(Key::Key, key);
        let json = value.map_or_else(|| "null".into(), |value| value.to_json());
        let valued = keyed.clone().with_text(Key::Value, &Text::from(&*json));
        match access {
            StorageAccess::Set => drop(self.act(EdgeType::StorageSet, area, document, valued)),
            StorageAccess::Delete => drop(self.act(EdgeType::DeleteStorage, area, document, keyed)),
            StorageAccess::Clear => drop(self.act(EdgeType::ClearStorage, area, document, keyed)),
            StorageAccess::Read => {
                let (reader, _) = self.act(EdgeType::ReadStorageCall, area, document, keyed);
                self.out.edge(
                    area,
                    EdgeType::StorageReadResult,
                    reader,
                    valued.with(Key::FrameId, self.dom.node_id(document)),
                );
            }
        }
    }

    pub(super) fn add_call(&mut self, number: u32, document: NodeRef, call: &Call) {
        let result = self.draw_call(self.acted_on(document), call);
        if let Some(edge) = result.filter(|_| call.result.is_some_and(|result| result.contains("\"Promise\""))) {
            self.calls.promises.insert((self.hub, number), edge);
        }
    }

    fn draw_call(&mut self, document: DomId, call: &Call) -> Option<EdgeIndex> {
        let kind = if call.is_builtin { NodeType::JsBuiltin } else { NodeType::WebApi };
        let api = self.out.named(kind, Some(Key::Method), call.name);
        let data = Data::default()
            .with_text(Key::Args, call.args)
            .with(Key::ScriptPosition, i64::from(self.actor.position.unwrap_or_default()))
            .with_flag(Key::Threw, call.threw)
            .with_flag(Key::Cut, call.cut);
        let (caller, _) = self.act(EdgeType::JsCall, api, document, data);
        // No result may lead to the unknown actor.
        let result = call.result.filter(|_| self.out.graph[caller].kind == NodeType::Script)?;
        let data = Data::default().with_text(Key::Value, result).with(Key::FrameId, self.dom.node_id(document));
        Some(self.out.edge(api, EdgeType::JsResult, caller, data))
    }

    pub(super) fn settle_call(&mut self, number: u32, value: &Text) -> Option<()> {
        let edge = self.calls.promises.remove(&(self.hub, number))?;
        self.out.graph[edge].data.set(Key::Resolved, value.shared());
        Some(())
    }

    /// Gives none while the calling script is not yet in the graph.
    pub(super) fn add_console_message(&mut self, entry: usize, patience: Patience) -> Option<()> {
        let Entry::Console { realm, level, message, caller: Some(caller), .. } = &self.log.entries[entry] else {
            return Some(());
        };
        self.place_script(caller.script, None, patience)?;
        let location = json!({
            "url": self.log.scripts[caller.script.0].url,
            "line": caller.line + 1,
            "column": caller.column + 1,
            "script_id": script_id(caller.script),
        });
        let args = json!([{ "source": "ConsoleAPI", "level": level, "message": message, "location": location }]);
        let args = Text::from(&*args.to_string());
        let call = Call {
            name: "ConsoleMessageAdded",
            is_builtin: false,
            args: &args,
            result: None,
            threw: false,
            cut: false,
        };
        let (actor, document) = (self.actor_from_frames(&[*caller]), self.document_of_realm(*realm)?);
        self.acting_as(actor, |this| this.draw_call(document, &call));
        Some(())
    }
}
