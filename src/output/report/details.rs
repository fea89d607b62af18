//! All that the report shows of one page, and searches.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::analysis::Digest;
use crate::output::export::exporter::{Record, items, members, plain};
use crate::scan::{Scan, view_of};

/// A heading, and lines that each have a text and may have an address.
type List = (&'static str, Vec<(String, String)>);

/// From the report to a file of its scan, if that is there.
fn link_to(scan: &Scan, path: &str) -> Option<String> {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte));
    (is_plain && scan.file(path).is_ok_and(|file| file.is_file())).then(|| format!("../{path}"))
}

pub fn view_link(scan: &Scan, digest: &Digest) -> Option<String> {
    link_to(scan, &view_of(&digest.graph))
}

/// A saved page would run its scripts if opened, so it is named and not linked.
pub fn details_of(scan: &Scan, record: &Record, digests: &[Digest]) -> Value {
    let files = record.items("files").iter().filter(|file| file["kind"] != "graph");
    let files = files.map(|file| (plain(&file["kind"]).to_uppercase(), plain(&file["path"])));
    let files = [("GraphML".into(), plain(&record.value()["graph"]["path"]))].into_iter().chain(files);
    let graph = |digest: &Digest| json!({ "view": view_link(scan, digest), "gaps": digest.gaps, "findings": digest.findings, "cookies": digest.cookies, "parties": digest.third_parties });
    json!({
        "live": record.text("final_url"),
        "files": Vec::from_iter(files.filter_map(|(label, path)| Some((label, link_to(scan, &path)?)))),
        "screenshot": link_to(scan, &record.text("screenshot")),
        "graphs": Value::from_iter(digests.iter().map(graph)),
        "facts": facts(record),
        "content": render(record.value()["markdown"].as_str().unwrap_or_default()),
        "lists": lists(record),
    })
}

fn facts(record: &Record) -> Vec<(String, String)> {
    let named = [
        ("Cause", "/error"),
        ("HTTP status", "/http_status"),
        ("Description", "/meta/description"),
        ("Author", "/author"),
        ("Published", "/published_at"),
        ("Language", "/language"),
        ("Words", "/word_count"),
        ("Consent banner", "/consent/outcome"),
        ("E-mail", "/emails"),
        ("Phone", "/phone_numbers"),
        ("Graph edges", "/graph/edges"),
        ("Saved HTML", "/html"),
    ];
    let named = named.map(|(label, at)| (label.to_owned(), record.value().pointer(at).map(plain).unwrap_or_default()));
    let login = |login: &Value| {
        let [panel, username, password, reference] =
            ["panel", "username", "password", "reference"].map(|key| plain(&login[key]));
        (
            "Factory login".to_owned(),
            format!("{panel} ships with “{username}” / “{password}” ({reference}). Check that it was changed."),
        )
    };
    let all = named
        .into_iter()
        .chain(record.items("default_creds").iter().map(login))
        .chain(record.extras().map(|(name, value)| (name.clone(), plain(value))));
    all.filter(|(_, value)| !value.is_empty()).collect()
}

fn lists(record: &Record) -> Vec<List> {
    let pairs = |key, text: &str, url: &str| {
        record.items(key).iter().map(|item| (plain(&item[text]), plain(&item[url]))).collect()
    };
    let form = |form: &Value| {
        let names: Vec<_> =
            items(&form["fields"]).iter().map(|field| plain(&field["name"])).filter(|name| !name.is_empty()).collect();
        (format!("{} {}: {}", plain(&form["method"]), plain(&form["action"]), names.join(", ")), String::new())
    };
    let meta =
        members(&record.value()["meta"]).map(|(name, value)| (format!("{name}: {}", plain(value)), String::new()));
    let mut lists: Vec<List> = vec![
        ("Links", pairs("links", "text", "url")),
        ("Images", pairs("images", "alt", "src")),
        ("Forms", record.items("forms").iter().map(form).collect()),
        ("Meta tags", meta.collect()),
    ];
    lists.retain(|(_, lines)| !lines.is_empty());
    lists
}

/// Raw HTML becomes text, images become their descriptions, and only web links stay links.
fn render(markdown: &str) -> String {
    let mut is_link = false;
    let lower = |level: HeadingLevel| HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6);
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            is_link = dest_url.starts_with("http://") || dest_url.starts_with("https://");
            is_link.then_some(event)
        }
        Event::End(TagEnd::Link) => std::mem::take(&mut is_link).then_some(event),
        Event::Start(Tag::Heading { level, id, classes, attrs }) => {
            Some(Event::Start(Tag::Heading { level: lower(level), id, classes, attrs }))
        }
        Event::End(TagEnd::Heading(level)) => Some(Event::End(TagEnd::Heading(lower(level)))),
        other => Some(other),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}
