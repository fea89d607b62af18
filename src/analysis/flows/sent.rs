//! All that a page sent, place by place.

use foldhash::HashMap;

use super::encodings::{Reading, readings};
use crate::analysis::joined::{body_of, headers_of};
use crate::analysis::{Analysis, Link};
use crate::capture::ResourceKind;
use crate::graph::{Edge, EdgeType, Key};
use crate::urls::host_of_text;

/// The browser fills these in, with nothing that a page chose.
const BROWSERS_HEADERS: [&str; 9] =
    ["accept", "user-agent", "sec-", "host", "origin", "connection", "content-", "priority", ":"];

/// One hop of a request, or one message on a socket.
pub struct Sent<'a> {
    pub request: usize,
    pub edge: &'a Edge,
    pub url: &'a str,
    pub host: String,
    /// For a redirect, the request that was redirected.
    pub sender: Link,
    pub body: &'a str,
}

impl Sent<'_> {
    /// Each place with all that can be read in it.
    pub fn places(&self) -> Vec<(&'static str, Vec<Reading>)> {
        let url = match self.edge.kind {
            EdgeType::RequestRedirect => ("location", self.url.into()),
            EdgeType::RequestStart => ("url", self.url.into()),
            _ => ("url", String::new()),
        };
        let mut texts = vec![url, ("body", self.body.to_owned())];
        for header in headers_of(self.edge, Key::Headers) {
            match &*header.name {
                "cookie" => texts.push(("cookie", header.value)),
                "referer" => texts.push(("referer", header.value)),
                name if BROWSERS_HEADERS.iter().any(|start| name.starts_with(start)) => {}
                _ => texts.push(("header", header.value)),
            }
        }
        texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(place, text)| (place, readings(&text))).collect()
    }
}

impl<'a> Analysis<'a> {
    /// In the order sent.
    pub(in crate::analysis) fn all_sent(&self) -> Vec<Sent<'a>> {
        let (mut sent, mut sockets) = (Vec::new(), HashMap::<Link, Vec<usize>>::default());
        for (index, request) in self.requests.iter().enumerate() {
            let (link, is_shared) = (Link::Request(index), request.start().text(Key::Cache) == "shared");
            let requester = self.actor_behind(link).unwrap_or(link);
            for (hop, &(edge, url)) in request.sent_hops().iter().enumerate().filter(|_| !is_shared) {
                let sender = if hop == 0 { requester } else { link };
                sent.extend(host_of_text(url).map(|host| Sent {
                    request: index,
                    edge,
                    url,
                    host,
                    sender,
                    body: body_of(edge),
                }));
            }
            if request.kind() == ResourceKind::WebSocket && request.blocked_by().is_none() {
                sockets.entry(requester.innermost()).or_default().push(index);
            }
        }
        // A call does not name its socket, so a message counts only if all of its script's sockets lead to one host.
        for (source, edge, api) in self.calls().filter(|(.., api)| *api == "WebSocket.send") {
            let Some(&[first, ref others @ ..]) = sockets.get(&Link::Script(source)).map(Vec::as_slice) else {
                continue;
            };
            let (url, host_at) = (self.requests[first].url(), |index: usize| host_of_text(self.requests[index].url()));
            if let Some(host) =
                host_at(first).filter(|host| others.iter().all(|&other| host_at(other).as_ref() == Some(host)))
            {
                let sender = self.actor_on(source, edge, api);
                sent.push(Sent { request: first, edge, url, host, sender, body: edge.text(Key::Args) });
            }
        }
        sent.sort_by_key(|sent| sent.edge.id);
        sent
    }
}
