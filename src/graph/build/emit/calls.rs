//! Draws storage accesses, API calls and console messages.

use serde_json::json;

use super::output::{Output, script_id};
use crate::capture::{ConsoleMessage, DocumentLog, Text, cookie_in};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Call, DocumentId};
use crate::graph::build::resolve::Actor;
use crate::graph::{Data, EdgeType, Key, NodeType};
use crate::recorder::{StorageAccess, StorageArea};

pub fn draw_storage(
    out: &mut Output,
    by: &Attribution<Actor>,
    document: DocumentId,
    (area, access): (StorageArea, StorageAccess),
    key: &Text,
    value: Option<&Text>,
) {
    let (key, json) = match (area, access, value) {
        (StorageArea::Cookie, StorageAccess::Set, None) => {
            let ((name, value), attributes) = (cookie_in(key), key.find(';').map_or("", |start| &key[start..]));
            (name.into(), json!(format!("{value}{attributes}")).to_string())
        }
        _ => (key.clone(), value.map_or_else(|| "null".into(), Text::to_json)),
    };
    let area = out.only(match area {
        StorageArea::Cookie => NodeType::CookieJar,
        StorageArea::Local => NodeType::LocalStorage,
        StorageArea::Session => NodeType::SessionStorage,
    });
    let keyed = Data::default().with_text(Key::Key, &key);
    let valued = keyed.clone().with_text(Key::Value, &Text::from(&*json));
    match access {
        StorageAccess::Set => _ = out.act(by, EdgeType::StorageSet, area, document, valued),
        StorageAccess::Delete => _ = out.act(by, EdgeType::DeleteStorage, area, document, keyed),
        StorageAccess::Clear => _ = out.act(by, EdgeType::ClearStorage, area, document, keyed),
        StorageAccess::Read => {
            let reader = out.act(by, EdgeType::ReadStorageCall, area, document, keyed);
            out.edge(area, EdgeType::StorageReadResult, reader, valued.with(Key::FrameId, out.frame_id(document)));
        }
    }
}

pub fn draw_call(out: &mut Output, by: &Attribution<Actor>, document: DocumentId, call: &Call) {
    let api =
        out.named(if call.is_builtin { NodeType::JsBuiltin } else { NodeType::WebApi }, Some(Key::Method), &call.name);
    let position = if let Some(Actor::Script(caller)) = by.get() { caller.position } else { None };
    let data = Data::default()
        .with_text(Key::Args, &call.args)
        .with(Key::ScriptPosition, i64::from(position.unwrap_or_default()))
        .with_flag(Key::Threw, call.threw)
        .with_flag(Key::Cut, call.was_cut)
        .with_some(Key::Repeats, (call.repeats > 0).then_some(call.repeats as i64));
    let caller = out.act(by, EdgeType::JsCall, api, document, data);
    // No result may lead to the unknown actor.
    if let Some(result) = call.result.as_ref().filter(|_| out.graph[caller].kind == NodeType::Script) {
        let data = Data::default().with_text(Key::Value, result).with(Key::FrameId, out.frame_id(document));
        out.edge(
            api,
            EdgeType::JsResult,
            caller,
            data.with_some(Key::Resolved, call.resolved.as_ref().map(Text::shared)),
        );
    }
}

/// Brave has a console message as a call.
pub fn console_call(log: &DocumentLog, message: &ConsoleMessage) -> Call {
    let (script, (line, column)) = (message.caller.script, message.caller.place);
    let location = json!({ "url": log.script(script).url, "line": line + 1, "column": column + 1, "script_id": script_id(script) });
    let args =
        json!([{ "source": "ConsoleAPI", "level": message.level, "message": message.message, "location": location }]);
    Call { name: "ConsoleMessageAdded".into(), args: Text::from(&*args.to_string()), ..Call::default() }
}
