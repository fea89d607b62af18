//! Writes a visit as HAR 1.2, one entry at a time so that only one body is in memory.

use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::bodies::{stored_bytes, time, truncation};
use crate::capture::{Capture, Exchange, Hop, Outcome, Response, split_cookie};
use crate::secrets::Secrets;

pub fn write_har(capture: &Capture, browser: &str, secrets: &Secrets, out: &mut impl Write) -> io::Result<()> {
    let page = |(number, document): (usize, &crate::capture::DocumentLog)| {
        json!({
            "id": format!("page_{number}"),
            "startedDateTime": format!("{:.3}", time(document.started_at)),
            "title": secrets.text(&document.url),
            "pageTimings": { "onContentLoad": -1, "onLoad": -1 },
        })
    };
    let (name, version) = browser.split_once('/').unwrap_or((browser, ""));
    write!(
        out,
        r#"{{"log":{{"version":"1.2","creator":{},"browser":{},"pages":{},"entries":["#,
        json!({ "name": "webvac", "version": env!("CARGO_PKG_VERSION") }),
        json!({ "name": name, "version": version }),
        Value::from_iter(capture.documents.iter().enumerate().map(page)),
    )?;
    let in_documents = capture
        .documents
        .iter()
        .enumerate()
        .flat_map(|(number, log)| log.exchanges.iter().map(move |exchange| (Some(number), exchange)));
    let mut separator = "\n";
    for (document, exchange) in in_documents.chain(capture.dead_end.iter().map(|exchange| (None, exchange))) {
        for (number, hop) in exchange.hops.iter().enumerate() {
            let mut entry = entry(exchange, hop, exchange.hops.get(number + 1));
            if let Some(document) = document {
                entry["pageref"] = format!("page_{document}").into();
            }
            secrets.json(&mut entry);
            add_bodies(
                &mut entry,
                hop,
                (number + 1 == exchange.hops.len() && hop.served_response().is_some()).then_some(exchange),
                secrets,
            )?;
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            serde_json::to_writer(&mut *out, &entry)?;
        }
    }
    out.write_all(b"\n]}}\n")
}

fn entry(exchange: &Exchange, hop: &Hop, next: Option<&Hop>) -> Value {
    let unanswered = Response { received_at: hop.sent_at, ..Response::default() };
    let response = hop.served_response().unwrap_or(&unanswered);
    let pair = |(name, value): (&str, &str)| json!({ "name": name, "value": value });
    let query = url::Url::parse(&hop.url)
        .map(|url| url.query_pairs().map(|(name, value)| pair((&name, &value))).collect::<Vec<_>>());
    let ended_at = match (next, &exchange.outcome) {
        (Some(next), _) => next.sent_at,
        (None, Outcome::Complete { at, .. } | Outcome::Failed { at, .. }) => *at,
        (None, Outcome::Unanswered) => response.received_at,
    };
    let (total, timings) = timings(response, ended_at - hop.sent_at);
    let protocol = response.protocol.to_uppercase().replace('H', "HTTP/").replace("HTTP/TTP", "HTTP");
    let unfollowed = response.headers.get("location").filter(|_| (300..400).contains(&response.status));
    let mut entry = json!({
        "startedDateTime": format!("{:.3}", time(hop.sent_at)),
        "time": total,
        "request": {
            "method": hop.method, "url": strict_url(&hop.url), "httpVersion": protocol,
            "cookies": Value::from_iter(hop.headers.all("cookie").flat_map(|line| line.split(';')).map(split_cookie).map(pair)),
            "headers": hop.headers, "queryString": query.unwrap_or_default(),
            "headersSize": -1, "bodySize": hop.body.as_ref().map_or(0, |body| body.size),
        },
        "response": {
            "status": response.status, "statusText": response.status_text, "httpVersion": protocol,
            "cookies": Value::from_iter(response.cookies.iter().map(|cookie| pair((&cookie.name, &cookie.value)))),
            "headers": response.headers, "content": { "size": 0, "mimeType": response.mime_type },
            "redirectURL": next.map(|next| &*next.url).or(unfollowed).unwrap_or_default(), "headersSize": -1, "bodySize": -1,
        },
        "cache": {},
        "timings": timings,
        "_requestId": exchange.id,
        "_resourceType": json!(exchange.kind).as_str().map(str::to_lowercase),
    });
    if let Some(address) = response.address {
        entry["serverIPAddress"] = address.ip().to_string().into();
    }
    if let Some(server) = response.served_by {
        entry["_cache"] = server.name().into();
    }
    if let (None, Outcome::Failed { error, .. }) = (next, &exchange.outcome) {
        entry["_error"] = (&**error).into();
    }
    entry
}

/// Browsers leave some characters bare that RFC 3986, and so HAR's schema, does not allow.
fn strict_url(url: &str) -> String {
    const NOT_ALLOWED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS
        .add(b' ')
        .add(b'"')
        .add(b'<')
        .add(b'>')
        .add(b'\\')
        .add(b'^')
        .add(b'`')
        .add(b'{')
        .add(b'|')
        .add(b'}');
    percent_encoding::utf8_percent_encode(url, NOT_ALLOWED).to_string()
}

/// The steps add up to the total, as HAR requires.
fn timings(response: &Response, elapsed: f64) -> (f64, Value) {
    let round = |milliseconds: f64| (milliseconds * 1000.0).round() / 1000.0;
    let timing = response.timing.unwrap_or_default();
    let step = |start: f64, end: f64| {
        if start < 0.0 || response.timing.is_none() { -1.0 } else { round((end - start).max(0.0)) }
    };
    let (dns, connect) =
        (step(timing.dns_start, timing.dns_end), step(timing.connect_start.max(timing.dns_end), timing.connect_end));
    let (send, wait) =
        (step(timing.send_start, timing.send_end).max(0.0), step(timing.send_end, timing.receive_headers_end).max(0.0));
    let blocked = round((timing.send_start - dns.max(0.0) - connect.max(0.0)).max(0.0));
    let before_body = blocked + dns.max(0.0) + connect.max(0.0) + send + wait;
    let receive = round((elapsed - before_body).max(0.0));
    let ssl = step(timing.ssl_start, timing.ssl_end);
    (
        round(before_body + receive),
        json!({ "blocked": blocked, "dns": dns, "connect": connect, "ssl": ssl, "send": send, "wait": wait, "receive": receive }),
    )
}

fn add_bodies(entry: &mut Value, hop: &Hop, ended: Option<&Exchange>, secrets: &Secrets) -> io::Result<()> {
    let fill = |holder: &mut Value, body, encoding_key: &str| {
        let (bytes, is_redacted) = stored_bytes(Some(body), secrets)?;
        holder["text"] = match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => text.into(),
            other => {
                holder[encoding_key] = "base64".into();
                BASE64_STANDARD.encode(other.map_or_else(|error| error.into_bytes(), String::into_bytes)).into()
            }
        };
        if is_redacted {
            holder["_redacted"] = true.into();
        }
        io::Result::Ok(())
    };
    if let Some(body) = &hop.body {
        entry["request"]["postData"] = json!({ "mimeType": hop.headers.get("content-type").unwrap_or_default() });
        fill(&mut entry["request"]["postData"], body, "_encoding")?;
    }
    let content = &mut entry["response"]["content"];
    if let Some(body) = ended.and_then(Exchange::body) {
        (content["size"], content["_hash"]) = (body.size.into(), (&*body.hash).into());
        fill(content, body, "encoding")?;
    } else if let Some(reason) = ended.and_then(truncation) {
        content["_truncated"] = reason.into();
    }
    Ok(())
}
