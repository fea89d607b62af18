//! Writes a page's main content as Markdown, in which the page's text is only ever text.

use std::fmt::Write;

use super::fields::{code_language, image_source};
use super::outline::{Part, is_block};
use super::tables;

/// Below this, an element is written as its bare text.
const MAX_DEPTH: usize = 200;
const FURNITURE_NAMES: [&str; 14] = [
    "nav",
    "navbar",
    "navigation",
    "menu",
    "sidebar",
    "footer",
    "breadcrumb",
    "breadcrumbs",
    "masthead",
    "topbar",
    "cookie",
    "consent",
    "skip",
    "headerlink",
];

pub fn main_content(root: Part) -> String {
    let shown = |part: &Part| !part.span().trim().is_empty() && !part.is_hidden();
    let main = root
        .subtree()
        .filter(|part| part.name() == "main" || part.name() == "div" && part.attr("role") == Some("main"))
        .find(shown);
    // Articles side by side are a thread or a feed, however long one of them is.
    let article = || {
        let longest = root.named("article").find(|article| 2 * article.span().len() > root.span().len())?;
        let parent = longest.ancestors().next()?;
        let is_alone = parent.children().filter(|child| child.name() == "article").count() == 1;
        Some(if is_alone { longest } else { parent }).filter(|top| top.name() != "body")
    };
    let top = main.or_else(article).unwrap_or(root);
    let mut writer = Writer {
        top,
        out: String::new(),
        indent: String::new(),
        marker: None,
        breaks: 0,
        space: false,
        opening: String::new(),
        card: None,
    };
    writer.children(top, 0);
    writer.out
}

/// Navigation, footers and the like. A name such as `has-sidebar` on what holds most of the text says nothing.
pub fn is_furniture(part: Part, top: Part) -> bool {
    let is_named = || {
        let names = [part.attr("class"), part.attr("id")].into_iter().flatten();
        let words = names.flat_map(|names| names.split([' ', '-', '_']));
        let mut known = words.filter_map(|word| FURNITURE_NAMES.iter().find(|name| name.eq_ignore_ascii_case(word)));
        // A restaurant has a menu too, and a policy has a table of cookies.
        known.any(|name| match *name {
            "menu" => {
                is_mostly_links(part)
                    || part.attr("class").is_some_and(|class| class.contains("dropdown"))
                    || part.span().trim().eq_ignore_ascii_case("menu")
            }
            "cookie" | "consent" => part.name() != "table" && part.subtree().any(is_control),
            _ => true,
        }) || part.attr("id").or(part.attr("class")) == Some("header") && top.index == 0
    };
    match part.name() {
        "nav" | "footer" => true,
        "aside" => {
            part.attr("role") != Some("note") && !part.attr("class").is_some_and(|class| class.contains("footnote"))
        }
        "header" => {
            top.index == 0
                && part.ancestors().all(|above| !matches!(above.name(), "article" | "section" | "main"))
                && !holds_title(part, top)
        }
        "div" | "ul" | "a" | "table" | "td" | "form" => {
            matches!(part.attr("role"), Some("navigation" | "banner" | "contentinfo" | "complementary" | "search"))
                || is_named()
                    && (2 * part.span().len() < top.span().len() || is_mostly_links(part))
                    && part.named("h1").next().is_none()
        }
        _ => false,
    }
}

/// As opposed to the site's name, which is a link, or is followed by the page's own heading.
fn holds_title(header: Part, top: Part) -> bool {
    header.named("h1").next().is_some_and(|title| {
        top.named("h1").all(|other| other.index == title.index)
            && title.ancestors().chain(title.subtree()).all(|near| near.name() != "a")
            && !is_mostly_links(header)
    })
}

fn is_control(part: Part) -> bool {
    matches!(part.name(), "a" | "button" | "input") || part.attr("role") == Some("button")
}

fn is_mostly_links(part: Part) -> bool {
    2 * part.subtree().filter(|inner| is_control(*inner)).map(|link| link.span().len()).sum::<usize>()
        > part.span().len()
}

/// Line breaks, spaces and opening marks are owed until some text comes, so empty elements leave nothing.
struct Writer<'a> {
    top: Part<'a>,
    out: String,
    indent: String,
    /// The indent with a list item's bullet, for its first line.
    marker: Option<String>,
    breaks: usize,
    space: bool,
    opening: String,
    /// The end of a link around several blocks, which goes on their first text.
    card: Option<String>,
}

impl<'a> Writer<'a> {
    fn put(&mut self, markup: &str) {
        if self.breaks > 0 || self.out.is_empty() {
            if !self.out.is_empty() {
                self.out.push('\n');
                if self.breaks > 1 {
                    self.out.extend([if self.out.ends_with("\n\n") { "" } else { self.blank_line() }, "\n"]);
                }
            }
            self.out.push_str(self.marker.take().as_deref().unwrap_or(&self.indent));
        } else if self.space {
            self.out.push(' ');
        }
        (self.breaks, self.space) = (0, false);
        if self.opening.starts_with('[') && self.out.ends_with('!') {
            self.out.insert(self.out.len() - 1, '\\');
        }
        self.out.extend([&self.opening, markup]);
        self.opening.clear();
    }

    /// Inside a quotation, a blank line keeps its mark.
    fn blank_line(&self) -> &'static str {
        let last_line = self.out[..self.out.len() - 1].rsplit('\n').next().unwrap_or_default();
        if self.indent.starts_with('>') && last_line.starts_with('>') { ">" } else { "" }
    }

    fn text(&mut self, text: &str) {
        self.space |= text.starts_with([' ', '\n']);
        if !text.trim().is_empty() {
            let starts_line = (self.breaks > 0 || self.out.is_empty()) && self.opening.is_empty();
            self.put("");
            escape_into(text.trim(), starts_line, &mut self.out);
            self.space = text.ends_with([' ', '\n']);
        }
    }

    fn children(&mut self, part: Part<'a>, depth: usize) {
        part.children().for_each(|child| self.part(child, depth + 1));
    }

    fn block(&mut self, breaks: usize, write: impl FnOnce(&mut Self)) {
        if self.marker.is_none() {
            self.breaks = self.breaks.max(breaks);
        }
        write(self);
        self.breaks = self.breaks.max(breaks);
    }

    fn wrapped(&mut self, open: &str, close: &str, write: impl FnOnce(&mut Self)) {
        let owed = self.opening.len();
        self.opening.push_str(open);
        write(self);
        if self.opening.is_empty() { self.out.push_str(close) } else { self.opening.truncate(owed) }
    }

    fn indented(&mut self, by: &str, write: impl FnOnce(&mut Self)) {
        let outer = self.indent.len();
        self.indent.push_str(by);
        write(self);
        self.indent.truncate(outer);
    }

    fn part(&mut self, part: Part<'a>, depth: usize) {
        let inside = |this: &mut Self| this.children(part, depth);
        let is_inline = || !part.span().trim().contains('\n');
        let has_heading = || {
            part.span().contains('\n')
                && part.subtree().any(|inner| matches!(inner.name().as_bytes(), [b'h', b'1'..=b'6']))
        };
        let can_be_wrapped = || is_inline() && !has_heading();
        match part.name() {
            "" => match self.card.take_if(|_| !part.span().trim().is_empty()) {
                Some(close) => self.wrapped("[", &close, |this| this.text(part.span())),
                None => self.text(part.span()),
            },
            _ if depth > MAX_DEPTH => self.text(&part.text()),
            "head" | "select" | "textarea" | "svg" => {}
            _ if part.is_hidden() || is_furniture(part, self.top) => {}
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let marks = &"###### "[usize::from(b'6' - name.as_bytes()[1])..];
                self.block(2, |this| {
                    this.wrapped(marks, "", |this| if is_inline() { inside(this) } else { this.text(&part.text()) })
                });
            }
            "strong" | "b" if can_be_wrapped() => self.wrapped("**", "**", inside),
            "em" | "i" if can_be_wrapped() => self.wrapped("*", "*", inside),
            "a" => {
                let url = part.url("href").filter(|url| matches!(url.scheme(), "http" | "https" | "mailto" | "tel"));
                match url.map(|url| format!("]({})", destination(url.as_str()))) {
                    Some(close) if can_be_wrapped() => self.wrapped("[", &close, inside),
                    close => {
                        self.card = close;
                        inside(self);
                        self.card = None;
                    }
                }
            }
            "img" => {
                if let Some(url) = image_source(part).filter(|url| matches!(url.scheme(), "http" | "https")) {
                    self.put(&format!("![{}]({})", escape(&part.attr_text("alt")), destination(url.as_str())));
                }
            }
            "code" | "kbd" | "samp" => self.code_span(part),
            "pre" => self.block(2, |this| this.code_block(part)),
            "blockquote" => self.block(2, |this| this.indented("> ", inside)),
            "ul" | "ol" | "menu" => {
                self.block(if self.indent.ends_with("  ") { 1 } else { 2 }, |this| this.list(part, depth))
            }
            "table" if is_data_table(part) => self.block(2, |this| this.table(part)),
            "br" => self.breaks = (self.breaks + 1).min(2),
            "hr" => self.block(2, |this| this.put("---")),
            "button" | "input" => {
                self.space = true;
                inside(self);
                self.space = true;
            }
            name if is_block(name) => self.block(2, inside),
            _ => inside(self),
        }
    }

    fn list(&mut self, list: Part<'a>, depth: usize) {
        let mut number = list.attr("start").and_then(|start| start.parse::<u32>().ok()).unwrap_or(1);
        for item in list.children() {
            if item.name() != "li" || item.is_hidden() {
                self.part(item, depth + 1);
                continue;
            }
            let bullet = if list.name() == "ol" { format!("{number}. ") } else { "- ".into() };
            number = number.saturating_add(1);
            self.breaks = self.breaks.max(1);
            let owed = self.marker.clone();
            self.marker = Some(format!("{}{bullet}", owed.as_deref().unwrap_or(&self.indent)));
            self.indented(&" ".repeat(bullet.len()), |this| this.children(item, depth + 1));
            match self.marker {
                Some(_) => self.marker = owed,
                None => self.breaks = 1,
            }
        }
    }

    fn code_span(&mut self, part: Part) {
        let code = part.text();
        self.space |= part.span().starts_with(' ');
        if !code.is_empty() {
            let (fence, pad) = (fence_for(&code, 1), if code.contains('`') { " " } else { "" });
            // Two fences that touch would read as one longer one.
            self.space |= self.out.ends_with('`');
            self.put(&[&fence, pad, &code, pad, &fence].concat());
            self.space = part.span().ends_with(' ');
        }
    }

    fn code_block(&mut self, part: Part) {
        let code = part.verbatim();
        let fence = fence_for(&code, 3);
        let language = code_language(part)
            .unwrap_or_default()
            .replace(|character: char| !character.is_alphanumeric() && !"+#-".contains(character), "");
        if !code.trim().is_empty() {
            self.opening.clear();
            self.put(&format!("{fence}{language}"));
            for line in code.trim_matches('\n').lines().flat_map(|line| line.split('\r')).chain([&*fence]) {
                let _ = write!(self.out, "\n{}{line}", self.indent);
            }
        }
    }

    fn table(&mut self, part: Part) {
        let Some(table) = tables::table(part) else { return };
        self.block(2, |this| this.text(&table.caption));
        let mut rows = std::iter::once(&table.headers).filter(|headers| !headers.is_empty()).chain(&table.rows);
        let line = |cells: &Vec<String>| {
            format!("| {} |", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
        };
        let Some(first) = rows.next() else { return };
        for line in [line(first), format!("|{}", " --- |".repeat(first.len()))].into_iter().chain(rows.map(line)) {
            self.put(&line);
            self.breaks = 1;
        }
    }
}

/// As opposed to one that lays out a page.
fn is_data_table(table: Part) -> bool {
    let holds_the_page = |cell: Part| 2 * cell.span().len() > table.span().len() && cell.named("p").nth(1).is_some();
    table.attr("role") != Some("presentation")
        && table.named("tr").nth(1).is_some()
        && table.subtree().skip(1).all(|part| !matches!(part.name(), "table" | "pre" | "h1" | "h2" | "h3" | "form"))
        && (table.named("th").next().is_some() || !table.named("td").any(holds_the_page))
}

fn fence_for(code: &str, shortest: usize) -> String {
    let longest_run =
        if code.contains('`') { code.split(|character| character != '`').map(str::len).max() } else { None };
    "`".repeat(shortest.max(longest_run.unwrap_or_default() + 1))
}

pub fn destination(url: &str) -> String {
    let mut safe = String::with_capacity(url.len());
    for character in url.chars() {
        if matches!(character, '(' | ')' | '<' | '>' | '\\' | '`' | '|' | '\0'..=' ') {
            let _ = write!(safe, "%{:02X}", character as u32);
        } else {
            safe.push(character);
        }
    }
    safe
}

/// One line of text that Markdown reads as nothing else.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    escape_into(text, true, &mut escaped);
    escaped
}

fn escape_into(text: &str, starts_line: bool, out: &mut String) {
    let bytes = text.as_bytes();
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut from = 0;
    for (at, byte) in bytes.iter().enumerate() {
        let is_word = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_alphanumeric);
        let replacement = match byte {
            b'<' => "&lt;",
            b'&' if is_word(at + 1) || bytes.get(at + 1) == Some(&b'#') => "&amp;",
            b'\0'..=b'\x1f' | b'\x7f' => " ",
            b'\\' | b'`' | b'*' | b'[' | b']' | b'|' | b'~' => "\\",
            b'_' if !is_word(at.wrapping_sub(1)) || !is_word(at + 1) => "\\",
            b'#' | b'>' | b'-' | b'+' | b'=' if starts_line && at == 0 => "\\",
            b'.' | b')' if starts_line && at == digits && at > 0 && !is_word(at + 1) => "\\",
            _ => continue,
        };
        out.extend([&text[from..at], replacement]);
        from = if replacement == "\\" { at } else { at + 1 };
    }
    out.push_str(&text[from..]);
}
