//! A request that is under way, and how the browser's several reports of it become one exchange.

use std::net::{IpAddr, SocketAddr};

use crate::browser::cdp::protocol::{self, ExtraInfo};
use crate::capture::{
    ABORTED, Body, Exchange, Header, Headers, Hop, Millis, Outcome, ResourceKind, Response, ServedBy, SetCookie,
    body_hash, cookie_in,
};

#[derive(Default)]
pub struct Request {
    pub exchange: Exchange,
    /// The top-level document that was shown when it started.
    pub document: Option<usize>,
    pub is_top_navigation: bool,
    pub preflight_for: Option<String>,
    pub blocked_by: Option<String>,
    pub received: u64,
    pub from_memory: bool,
    /// The network process reports the headers that really went and came apart from the rest, and
    /// only for hops that reached it.
    pub hop_has_extra: Vec<bool>,
    pub extra_sent: Vec<ExtraInfo>,
    pub extra_received: Vec<ExtraInfo>,
}

impl Request {
    pub fn has_no_body(&self) -> bool {
        let Hop { method, response, .. } = self.exchange.last_hop();
        response.as_ref().is_some_and(|response| {
            method == "HEAD" || [204, 205, 304].contains(&response.status) || response.length() == Some(0)
        })
    }

    /// None where no response says how long it is.
    pub fn has_whole_body(&self) -> Option<bool> {
        let response = self.exchange.last_hop().response.as_ref()?;
        self.has_no_body().then_some(true).or(response.length().map(|length| length == self.received))
    }

    /// With `redirect: "manual"`, the browser announces the next hop and aborts it unsent.
    pub fn drop_unfollowed_redirect(&mut self) {
        let Exchange { kind, hops, outcome, .. } = &mut self.exchange;
        let was_sent = self.extra_sent.len() > self.hop_has_extra.iter().filter(|has_extra| **has_extra).count();
        let Outcome::Failed { at, ref error } = *outcome else { return };
        if *kind == ResourceKind::Fetch
            && error == ABORTED
            && !was_sent
            && hops.len() > 1
            && hops.pop_if(|hop| hop.response.is_none()).is_some()
        {
            let body = Body { size: 0, hash: body_hash(&[]), spooled: None };
            *outcome = Outcome::Complete { at, size: 0, body: Some(body) };
        }
    }

    pub fn merge_extra_info(&mut self) {
        let (mut sent, mut received) = (self.extra_sent.drain(..), self.extra_received.drain(..));
        for (index, hop) in self.exchange.hops.iter_mut().enumerate() {
            if self.hop_has_extra.get(index) != Some(&false) {
                // A cache hit has extra info too, but no headers that were really sent.
                if let Some(extra) = sent.next().filter(|extra| !extra.headers.is_empty()) {
                    hop.headers = extra.headers.iter().collect();
                }
                if let Some(extra) = received.next() {
                    merge_response(hop, &extra);
                }
            }
            if let Some(response) = hop.response.as_mut().filter(|response| response.served_by == Some(ServedBy::Cache))
            {
                response.cookies.clear();
            }
        }
    }
}

fn merge_response(hop: &mut Hop, extra: &ExtraInfo) {
    let headers: Headers = extra.headers.iter().collect();
    // A response that the page was not allowed to see is known from this alone.
    let unseen = || Response { status: extra.status_code, received_at: hop.sent_at, ..Response::default() };
    let response = hop.response.get_or_insert_with(unseen);
    response.cookies = headers.all("set-cookie").map(|line| set_cookie(line, extra)).collect();
    if extra.status_code == 304 && response.status != 304 {
        response.served_by = Some(ServedBy::Revalidation);
    } else {
        response.headers = headers;
    }
}

fn set_cookie(line: &str, extra: &ExtraInfo) -> SetCookie {
    let (name, value) = cookie_in(line);
    let blocked = extra
        .blocked_cookies
        .iter()
        .find(|blocked| blocked.cookie_line == line || Header::from_browser("", &blocked.cookie_line).value == line);
    let reasons = blocked.map(|blocked| blocked.blocked_reasons.clone());
    SetCookie {
        name: name.into(),
        value: value.into(),
        accepted: reasons.is_none(),
        blocked: reasons.unwrap_or_default(),
    }
}

pub fn response_from(raw: protocol::Response, received_at: Millis, from_memory: bool) -> Response {
    let ip = raw.remote_ip_address.trim_matches(['[', ']']).parse::<IpAddr>();
    let cached = raw.from_disk_cache || raw.from_prefetch_cache || from_memory;
    Response {
        status: raw.status,
        status_text: raw.status_text,
        protocol: raw.protocol,
        mime_type: raw.mime_type,
        headers: raw.headers.iter().collect(),
        received_at,
        address: ip.ok().map(|ip| SocketAddr::new(ip, raw.remote_port)),
        served_by: if raw.from_service_worker {
            Some(ServedBy::ServiceWorker)
        } else {
            cached.then_some(ServedBy::Cache)
        },
        cookies: Vec::new(),
        timing: raw.timing,
        replayed: None,
    }
}
