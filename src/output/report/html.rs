//! `report.html`: one offline file. Its policy lets it load the scan's own screenshots and nothing else.

use std::collections::HashMap;
use std::io::{self, Write};

use askama::Template;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use super::offline::{STYLE, policy_for};
use crate::output::export::exporter::{Exporter, Output, Record, items, members, plain, read_back};
use crate::scan::{Meta, Scan, view_of};
use crate::text::shortened;

const SCRIPT: &str = include_str!("report.js");
/// All pages share this many characters of content, so that a large scan's report still opens quickly.
const CONTENT_BUDGET: usize = 10_000_000;
const MAX_LISTED: usize = 200;

struct Html {
    out: Output,
    /// The totals stand above the pages, and are known only after them.
    pages: Output,
    scan: Scan,
    meta: Meta,
    /// The number, URL and cause of the first failures.
    failures: Vec<(usize, String, String)>,
    third_parties: HashMap<String, usize>,
    count: usize,
}

pub fn start(out: Output, pages: Output, scan: &Scan, meta: &Meta) -> Box<dyn Exporter> {
    Box::new(Html {
        out,
        pages,
        scan: scan.clone(),
        meta: meta.clone(),
        failures: Vec::new(),
        third_parties: HashMap::new(),
        count: 0,
    })
}

#[derive(Template)]
#[template(config = "src/askama.toml", path = "output/report/report.html")]
struct Top<'a> {
    policy: String,
    style: &'a str,
    meta: &'a Meta,
    failures: &'a [(usize, String, String)],
    third_parties: &'a [(String, usize)],
    third_party_count: usize,
}

#[derive(Template)]
#[template(config = "src/askama.toml", path = "output/report/report_page.html")]
struct Page<'a> {
    number: usize,
    record: &'a Record<'a>,
    /// Label and target.
    links: Vec<(String, String)>,
    screenshot: Option<String>,
    facts: Vec<(String, String)>,
    content: String,
    lists: Vec<List>,
}

/// A heading, and lines that may each have a target.
type List = (String, Vec<(String, Option<String>)>);

fn web_link(url: &str) -> Option<String> {
    url.parse().ok().filter(crate::urls::is_web).map(String::from)
}

impl Html {
    fn scan_link(&self, path: &str) -> Option<String> {
        let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte));
        (is_plain && self.scan.file(path).is_ok_and(|file| file.is_file())).then(|| format!("../{path}"))
    }

    /// A saved page would run its scripts if opened, so it is named and not linked.
    fn links(&self, record: &Record) -> Vec<(String, String)> {
        let graph = plain(&record.value()["graph"]["path"]);
        let own = [
            ("Live page", web_link(&record.text("final_url"))),
            ("Explore the graph", self.scan_link(&view_of(&graph))),
            ("GraphML", self.scan_link(&graph)),
        ];
        let files = record.items("files").iter().filter(|file| file["kind"] != "graph").take(20);
        let files = files.map(|file| (plain(&file["kind"]).to_uppercase(), self.scan_link(&plain(&file["path"]))));
        own.map(|(label, target)| (label.to_owned(), target))
            .into_iter()
            .chain(files)
            .filter_map(|(label, target)| Some((label, target?)))
            .collect()
    }
}

fn facts(record: &Record, limit: usize) -> Vec<(String, String)> {
    let named = [
        ("Cause", "/error"),
        ("HTTP status", "/http_status"),
        ("Description", "/meta/description"),
        ("Third parties", "/third_parties"),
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
    all.filter(|(_, value)| !value.is_empty())
        .map(|(label, value)| (label, shortened(&value, limit.min(2000))))
        .collect()
}

fn lists(record: &Record, limit: usize) -> Vec<List> {
    let list = |heading: &str, key, line: &dyn Fn(&Value) -> (String, String)| {
        let all = record.items(key);
        let lines = all
            .iter()
            .take(limit)
            .map(line)
            .map(|(text, url)| (shortened(if text.is_empty() { &url } else { &text }, 150), web_link(&url)));
        let rest = (all.len() > limit).then(|| (format!("… {} more in the JSON export", all.len() - limit), None));
        (format!("{heading} ({})", all.len()), lines.chain(rest).collect::<Vec<_>>())
    };
    let form = |form: &Value| {
        let names: Vec<_> =
            items(&form["fields"]).iter().map(|field| plain(&field["name"])).filter(|name| !name.is_empty()).collect();
        (format!("{} {}: {}", plain(&form["method"]), plain(&form["action"]), names.join(", ")), String::new())
    };
    let meta = members(&record.value()["meta"])
        .take(limit)
        .map(|(name, value)| (shortened(&format!("{name}: {}", plain(value)), 300), None));
    let mut lists = vec![
        list("Links", "links", &|link| (plain(&link["text"]), plain(&link["url"]))),
        list("Images", "images", &|image| (plain(&image["alt"]), plain(&image["src"]))),
        list("Forms", "forms", &form),
        ("Meta tags".into(), meta.collect()),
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

impl Exporter for Html {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        self.count += 1;
        if record.value()["status"] == "failed" && self.failures.len() < MAX_LISTED {
            self.failures.push((self.count, record.text("url"), record.text("error")));
        }
        for party in record.items("third_parties") {
            *self.third_parties.entry(plain(party)).or_default() += 1;
        }
        let share = (CONTENT_BUDGET / self.meta.counts.pages.total.max(1) as usize).clamp(300, 30_000);
        let page = Page {
            number: self.count,
            record,
            links: self.links(record),
            screenshot: self.scan_link(&record.text("screenshot")),
            facts: facts(record, share),
            content: render(&shortened(record.value()["markdown"].as_str().unwrap_or_default(), share)),
            lists: lists(record, share / 400),
        };
        page.write_into(&mut self.pages)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let mut parties = Vec::from_iter(self.third_parties);
        parties.sort_by(|one, other| other.1.cmp(&one.1).then(one.0.cmp(&other.0)));
        let top = Top {
            policy: policy_for(SCRIPT),
            style: STYLE,
            meta: &self.meta,
            failures: &self.failures,
            third_parties: &parties[..parties.len().min(MAX_LISTED)],
            third_party_count: parties.len(),
        };
        top.write_into(&mut self.out)?;
        io::copy(&mut read_back(self.pages)?, &mut self.out)?;
        writeln!(self.out, "</div></main><script>{SCRIPT}</script></body></html>")?;
        self.out.flush()
    }
}
