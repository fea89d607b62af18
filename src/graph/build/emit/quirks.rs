//! What pagegraph-query needs of a graph, where that differs from what happened. No resolver knows of these.

use crate::capture::ScriptIndex;
use crate::graph::EdgeType;
use crate::graph::build::index::NodeId;
use crate::graph::build::resolve::{Actor, Answers};

/// It accepts the unknown actor on only some edges. The others leave the parser, and are marked.
pub fn may_leave_unknown_actor(kind: EdgeType) -> bool {
    use EdgeType::*;
    matches!(
        kind,
        CreateNode | InsertNode | RemoveNode | JsCall | StorageSet | ReadStorageCall | DeleteStorage | ClearStorage
    )
}

/// It finds a module's URL among the requests of the element at the head of its importer's chain of executors.
pub fn heading_element(mut script: ScriptIndex, answers: &Answers) -> Option<NodeId> {
    loop {
        match answers.origins[script.0].as_ref()?.executor.get()? {
            Actor::Element(element) => return Some(*element),
            actor => script = actor.script()?,
        }
    }
}

/// It takes a document's origin to be its URL's scheme and authority as written, if the URL has both.
pub fn origin_in(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once(':')?;
    let authority = rest.strip_prefix("//")?.split(['/', '?', '#']).next().filter(|authority| !authority.is_empty())?;
    Some(&url[..scheme.len() + "://".len() + authority.len()])
}
