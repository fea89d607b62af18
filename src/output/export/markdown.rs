//! `report.md`: each page's facts and main content, under a heading of its own.

use std::io::{self, Write};

use pulldown_cmark::{Event, Parser, Tag};

use super::exporter::{Exporter, Output, Record, plain};
use crate::output::findings::write_list;
use crate::record::{escape_markdown as escape, markdown_destination};
use crate::scan::Meta;

struct Markdown(Output);

pub fn start(mut out: Output, meta: &Meta) -> io::Result<Box<dyn Exporter>> {
    let pages = meta.counts.pages;
    writeln!(
        out,
        "# {}\n\nCrawled by webvac on {}.\n",
        escape(&meta.domain),
        meta.started_at.strftime("%Y-%m-%d at %H:%M UTC")
    )?;
    writeln!(out, "| Pages | Success | Auth wall | Failed |\n| ---: | ---: | ---: | ---: |")?;
    writeln!(out, "| {} | {} | {} | {} |", pages.total, pages.success, pages.auth_wall, pages.failed)?;
    Ok(Box::new(Markdown(out)))
}

impl Exporter for Markdown {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        let (out, url, title) = (&mut self.0, record.text("url"), record.text("title"));
        writeln!(out, "\n---\n\n## {}\n", escape(if title.is_empty() { &url } else { &title }))?;
        match url.starts_with("http") {
            true => writeln!(out, "- **URL:** <{}>", markdown_destination(&url))?,
            false => writeln!(out, "- **URL:** {}", escape(&url))?,
        }
        let facts = [
            ("Status", "status"),
            ("Cause", "error"),
            ("E-mail", "emails"),
            ("Phone", "phone_numbers"),
            ("Third parties", "third_parties"),
        ];
        let facts = facts.map(|(label, key)| (label.to_owned(), record.text(key)));
        let landed = Some(("Redirected to".into(), record.text("final_url"))).filter(|(_, landed)| *landed != url);
        let panels = record
            .items("default_creds")
            .iter()
            .map(|login| ("Panel with a factory login".into(), plain(&login["panel"])));
        for (label, value) in landed
            .into_iter()
            .chain(facts)
            .chain(panels)
            .chain(record.extras().map(|(name, value)| (name.clone(), plain(value))))
        {
            if !value.is_empty() {
                writeln!(out, "- **{}:** {}", escape(&label), escape(&value))?;
            }
        }
        let digests = record.digests();
        for gap in digests.iter().flat_map(|digest| &digest.gaps) {
            writeln!(out, "- **The graph is incomplete:** {}", escape(gap))?;
        }
        let findings: Vec<_> = digests.into_iter().flat_map(|digest| digest.findings).collect();
        if !findings.is_empty() {
            writeln!(out, "\n### Findings\n")?;
            write_list(&findings, out)?;
            writeln!(out, "\n### Content")?;
        }
        writeln!(out, "\n{}", nested(&record.text("markdown")))
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.0.flush()
    }
}

/// Puts a page's headings below the report's own, and turns its images into links, so that opening the report fetches nothing.
fn nested(markdown: &str) -> String {
    let (mut nested, mut from) = (String::new(), 0);
    for (event, at) in Parser::new(markdown).into_offset_iter() {
        let insertion = match event {
            Event::Start(Tag::Heading { level, .. }) if markdown[at.start..].starts_with('#') => {
                &"##"[..(6 - level as usize).min(2)]
            }
            Event::Start(Tag::Image { .. }) => {
                nested.extend([&markdown[from..at.start], "[image: "]);
                from = at.start + "![".len();
                continue;
            }
            _ => continue,
        };
        nested.extend([&markdown[from..at.start], insertion]);
        from = at.start;
    }
    nested + &markdown[from..]
}
