//! Writes a page's main content as Markdown, in which the page's text is only ever text.

use std::fmt::Write;

use super::fields::{code_language, image_source};
use super::main_content::Selection;
use super::outline::{Part, is_block};
use super::tables::{self, is_data_table};

/// Below this, an element is written as its bare text.
const MAX_DEPTH: usize = 200;
pub fn write(selection: &Selection) -> String {
    let mut writer = Writer {
        selection,
        out: String::new(),
        indent: String::new(),
        marker: None,
        breaks: 0,
        space: false,
        opening: String::new(),
        emphases: Vec::new(),
        card: None,
        card_has_image: false,
    };
    writer.children(selection.root, 0);
    writer.out
}

/// Line breaks, spaces and opening marks are owed until some text comes, so empty elements leave nothing.
struct Writer<'a> {
    selection: &'a Selection<'a>,
    out: String,
    indent: String,
    /// The indent with a list item's bullet, for its first line.
    marker: Option<String>,
    breaks: usize,
    space: bool,
    opening: String,
    emphases: Vec<&'static str>,
    /// The end of a link around several blocks, which goes on their first text and an image before it.
    card: Option<String>,
    card_has_image: bool,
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
        let mut previous = None;
        for child in part.children() {
            self.space |= previous.replace(child).is_some_and(|previous| are_set_apart(previous, child));
            self.part(child, depth + 1);
        }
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

    /// Markdown reads no emphasis inside the same emphasis, between punctuation and a letter, or that touches another.
    fn emphasised(&mut self, mark: &'static str, part: Part, write: impl FnOnce(&mut Self)) {
        let (text, (before, after)) = (part.span(), part.neighbouring_text());
        let has_markup =
            part.subtree().skip(1).any(|inner| matches!(inner.name(), "a" | "img" | "code" | "kbd" | "samp"));
        let is_open = |edge: Option<char>, outside: Option<char>| {
            edge.is_some_and(|edge| edge.is_alphanumeric() && !has_markup || edge == ' ')
                || !outside.is_some_and(char::is_alphanumeric)
        };
        let is_readable = text.contains(char::is_alphanumeric)
            && is_open(text.chars().next(), before)
            && is_open(text.chars().next_back(), after)
            && (self.space || self.breaks > 0 || text.starts_with(' ') || !self.out.ends_with('*'));
        if !is_readable || self.emphases.contains(&mark) {
            return write(self);
        }
        self.emphases.push(mark);
        self.wrapped(mark, mark, write);
        self.emphases.pop();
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
        // A line break between the marks would leave them as text.
        let can_be_wrapped = || !part.span().contains('\n');
        match part.name() {
            "br" => self.breaks = (self.breaks + 1).min(2),
            // It still keeps apart the text on its two sides.
            name if !self.selection.has(part) && is_block(name) => self.block(2, |_| {}),
            name if !self.selection.has(part) => self.space |= matches!(name, "button" | "input") || part.span() == " ",
            "" => match self.card.take_if(|_| !part.span().trim().is_empty()) {
                Some(close) => self.wrapped("[", &close, |this| this.text(part.span())),
                None => self.text(part.span()),
            },
            _ if depth > MAX_DEPTH => self.text(&self.selection.text_of(part)),
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let marks = &"###### "[usize::from(b'6' - name.as_bytes()[1])..];
                self.block(2, |this| {
                    this.wrapped(marks, "", |this| {
                        if is_inline() { inside(this) } else { this.text(&this.selection.text_of(part)) }
                    })
                });
            }
            "strong" | "b" if can_be_wrapped() => self.emphasised("**", part, inside),
            "em" | "i" if can_be_wrapped() => self.emphasised("*", part, inside),
            "a" => {
                let url = part.url("href").filter(|url| matches!(url.scheme(), "http" | "https" | "mailto" | "tel"));
                match url.map(|url| ["](", &destination(url.as_str()), ")"].concat()) {
                    Some(close) if can_be_wrapped() => self.wrapped("[", &close, inside),
                    close => {
                        (self.card, self.card_has_image) = (close, false);
                        inside(self);
                        self.card = None;
                    }
                }
            }
            "img" => {
                if let Some(url) = image_source(part).filter(|url| matches!(url.scheme(), "http" | "https")) {
                    let image = format!("![{}]({})", escape(&part.attr_text("alt")), destination(url.as_str()));
                    match self.card.clone().filter(|_| !std::mem::replace(&mut self.card_has_image, true)) {
                        Some(close) => self.wrapped("[", &close, |this| this.put(&image)),
                        None => self.put(&image),
                    }
                }
            }
            "code" | "kbd" | "samp" => self.code_span(part),
            "pre" => self.block(2, |this| this.code_block(part)),
            "blockquote" => self.block(2, |this| this.indented("> ", inside)),
            "ul" | "ol" | "menu" => {
                self.block(if self.indent.ends_with("  ") { 1 } else { 2 }, |this| this.list(part, depth))
            }
            "table" if is_data_table(part) => self.block(2, |this| this.table(part)),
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
            if !self.selection.has(item) {
                continue;
            }
            if item.name() != "li" {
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

/// Whether two elements that touch are labels with a gap from their style, and not the pieces of one word.
fn are_set_apart(one: Part, next: Part) -> bool {
    match (one.name(), next.name()) {
        ("a", "a") => one.attr("href") != next.attr("href"),
        ("a" | "span" | "label" | "time", "a" | "span" | "label" | "time") => {
            one.span().len() > 1
                && one.span().ends_with(|last: char| last.is_lowercase() || last.is_numeric())
                && next.span().starts_with(|first: char| first.is_uppercase() || "$€£".contains(first))
        }
        _ => false,
    }
}

fn fence_for(code: &str, shortest: usize) -> String {
    let longest_run =
        if code.contains('`') { code.split(|character| character != '`').map(str::len).max() } else { None };
    "`".repeat(shortest.max(longest_run.unwrap_or_default() + 1))
}

pub fn destination(url: &str) -> String {
    let (mut safe, mut from) = (String::with_capacity(url.len()), 0);
    for (at, byte) in url.bytes().enumerate() {
        if matches!(byte, b'(' | b')' | b'<' | b'>' | b'\\' | b'`' | b'|' | b'\0'..=b' ') {
            let _ = write!(safe, "{}%{byte:02X}", &url[from..at]);
            from = at + 1;
        }
    }
    safe + &url[from..]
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
