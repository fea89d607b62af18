//! Asks the browser for what its events leave out: a frame's owner element, and the script behind a callback.

use super::VisitLog;
use crate::browser::cdp::commands;
use crate::browser::cdp::protocol::{Evaluated, EventListeners, FrameOwner, ResolvedNode};
use crate::browser::cdp::{Link, Reply, SessionId, Transfer, parse_reply};
use crate::capture::{FrameId, FunctionRef};
use crate::recorder::Recorder;

pub fn ask_for_owner(link: &mut Link, session: &SessionId, frame: FrameId) {
    link.fetch(session, commands::get_frame_owner(&frame), Transfer::OwnerNode(frame));
}

/// No script can ask where a function was defined. So the recorder makes its callbacks the listeners of one target,
/// and the browser names all their scripts in one reply.
pub fn ask_for_definitions(link: &mut Link, log: &VisitLog, recorder: &Recorder) {
    for (hub, (session, context)) in log.window_hubs() {
        let evaluate = commands::evaluate_in(context, &recorder.control("callbacksAsListeners()"));
        link.fetch(&session, evaluate, Transfer::Callbacks(hub));
    }
}

pub fn on_transfer(
    link: &mut Link,
    log: &mut VisitLog,
    recorder: &Recorder,
    session: &SessionId,
    transfer: Transfer,
    reply: Reply,
) -> Option<()> {
    match transfer {
        Transfer::OwnerNode(frame) => {
            let node = parse_reply::<FrameOwner>(reply).ok()?.backend_node_id;
            link.fetch(session, commands::resolve_node(node, None), Transfer::OwnerObject(frame));
        }
        Transfer::OwnerObject(frame) => {
            let element = parse_reply::<ResolvedNode>(reply).ok()?.object.object_id?;
            let identify = commands::call_on(&element, &recorder.control_function("identify(this)"));
            link.fetch(session, identify, Transfer::OwnerId(frame));
        }
        Transfer::OwnerId(frame) => {
            let json = parse_reply::<Evaluated>(reply).ok()?.result.value?;
            log.frame(&frame)?.owner = serde_json::from_str(json.as_str()?).ok()?;
        }
        Transfer::Callbacks(hub) => {
            let target = parse_reply::<Evaluated>(reply).ok()?.result.object_id?;
            link.fetch(session, commands::get_listeners(&target), Transfer::Definitions(hub));
        }
        Transfer::Definitions(hub) => {
            for listener in parse_reply::<EventListeners>(reply).ok()?.listeners {
                log.function_defined(session, listener.script_id, hub, FunctionRef(listener.r#type.parse().ok()?));
            }
        }
        Transfer::Source { .. } | Transfer::Body { .. } => {}
    }
    Some(())
}
