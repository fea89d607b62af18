//! Holds each paused request and each WebSocket against the lists of `--block`, and hands the rest to the tab's policy.

use serde_json::json;
use url::Url;

use super::Tab;
use super::policy::is_icon;
use crate::browser::cdp::commands;
use crate::browser::cdp::protocol::{OwnerFacts, RequestPaused};
use crate::browser::cdp::{Purpose, Reply, SessionId, parse_reply};
use crate::browser::collect::RealmKey;
use crate::capture::ResourceKind;
use crate::filters::{Asker, Filtered};

impl Tab {
    /// `owner` is the kind of element that holds the request's frame, once the browser has been asked for that.
    pub(super) fn on_paused(&mut self, session: &SessionId, paused: RequestPaused, owner: Option<Asker>) {
        let rule_as = |asker| self.blocking_rule(&paused, asker);
        let rule = match (paused.resource_type, owner) {
            (_, Some(owner)) => rule_as(owner),
            (ResourceKind::Document, None) if rule_as(Asker::Other) != rule_as(Asker::Object) => {
                let ask = commands::get_frame_owner(&paused.frame_id);
                self.link.send(session, ask, Purpose::FrameOwner(paused.into()));
                return;
            }
            // The browser does not say what is behind a request of no kind, so the rules for each that it can be count.
            (ResourceKind::Other, None) => [Asker::Other, Asker::Script, Asker::Object].into_iter().find_map(rule_as),
            _ => rule_as(Asker::Other),
        };
        self.network.left_out.extend(paused.network_id.clone().filter(|_| is_icon(&paused)));
        let in_top_frame = paused.frame_id == self.frame;
        let Some(rule) = rule else { return self.policy.decide(&self.link, session, paused, in_top_frame) };
        self.network.note_blocked(paused.network_id, rule);
        self.link.tell(session, commands::fail_request(&paused.request_id, "BlockedByClient"));
    }

    /// The first reply has the owner's id, and the second its name.
    pub(super) fn on_frame_owner(&mut self, session: &SessionId, paused: Box<RequestPaused>, reply: Reply) {
        let OwnerFacts { backend_node_id, node } = parse_reply(reply).unwrap_or_default();
        if let Some(id) = backend_node_id {
            let ask = commands::describe_node(id);
            self.link.send(session, ask, Purpose::FrameOwner(paused));
            return;
        }
        let is_object = Asker::is_object_tag(&node.node_name);
        self.on_paused(session, *paused, Some(if is_object { Asker::Object } else { Asker::Other }));
    }

    /// The realm waits in the debugger for this answer.
    pub(super) fn on_socket(&mut self, realm: &RealmKey, mut url: Url, origin: &str) {
        // The constructor also takes `http` and `https`.
        let _ = url.set_scheme(&url.scheme().replace("http", "ws"));
        let rule = self.context.settings.blocks.as_ref().zip(self.log.current()).and_then(|(lists, current)| {
            let (page, kind) = (&self.log.documents[current].url, ResourceKind::WebSocket);
            let source = if origin.starts_with("http") { origin } else { page };
            lists.rule_for(&Filtered { url: url.as_str(), method: "GET", kind, asker: Asker::Other, source, page })
        });
        let verdict = rule.map(|rule| json!({ "url": url, "standIn": self.network.block_socket(&url, rule) }));
        let call = self.control_call(realm, "setSocketVerdict(a)", &[json!(verdict)]);
        self.link.tell(&realm.0, call);
    }

    /// The page that the user asked for is not the list's to block.
    fn blocking_rule(&self, paused: &RequestPaused, asker: Asker) -> Option<String> {
        let (lists, page) = (self.context.settings.blocks.as_ref()?, &self.log.documents[self.log.current()?]);
        let is_document = paused.resource_type == ResourceKind::Document;
        if is_document && paused.frame_id == page.frame || paused.response_status_code.is_some() {
            return None;
        }
        let outward = std::iter::successors(page.frames.get(&paused.frame_id), |frame| page.frames.get(&frame.parent));
        let mut urls = outward.skip(usize::from(is_document)).filter_map(|frame| Some(&frame.navigations.last()?.url));
        let source = urls.find(|url| url.starts_with("http")).unwrap_or(&page.url);
        let (url, method, kind) = (&paused.request.url, &paused.request.method, paused.resource_type);
        lists.rule_for(&Filtered { url, method, kind, asker, source, page: &page.url })
    }
}
