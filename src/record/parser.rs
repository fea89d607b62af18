//! Turns rendered HTML into a record's content.

use std::collections::HashMap;
use std::str::FromStr;

use scraper::{ElementRef, Html, Selector};
use url::Url;

use super::html::parse_html;
use super::main_content::{self, BlockFacts, Model, Selection};
use super::outline::{Outline, Part};
use super::status::{self, Barrier};
use super::words::count_words;
use super::{Content, byline, contacts, fields, markdown, panels, tables};
use crate::capture::Snapshot;
use crate::text::collapse;

/// A page with fewer words has not been drawn by its scripts, if it has a fallback with more.
const LEAST_WORDS_OF_AN_APP: usize = 50;

/// `NAME=SELECTOR`, perhaps ending in `::attr(name)`.
#[derive(Clone, Debug)]
pub struct CssExtractor {
    pub name: String,
    selector: Selector,
    attribute: Option<String>,
}

impl FromStr for CssExtractor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_name = |name: &str| !name.trim().is_empty() && !name.contains('[');
        let (name, css) = text
            .split_once('=')
            .filter(|(name, _)| is_name(name))
            .ok_or("expected NAME=SELECTOR, such as price=.price")?;
        let css = css.trim().trim_end_matches("::text");
        let (css, attribute) = match css.strip_suffix(')').and_then(|css| css.rsplit_once("::attr(")) {
            Some((css, attribute)) => (css, Some(attribute.trim().to_ascii_lowercase())),
            None => (css, None),
        };
        let selector =
            Selector::parse(css).map_err(|_| format!("`{css}` is not a CSS selector that webvac supports"))?;
        Ok(Self { name: name.trim().into(), selector, attribute })
    }
}

#[derive(Debug, Default)]
pub struct ParsedPage {
    pub content: Content,
    pub barrier: Option<Barrier>,
}

#[derive(Debug, Default)]
pub struct HtmlPageParser {
    pub extractors: Vec<CssExtractor>,
}

impl HtmlPageParser {
    /// `snapshot` has what only the browser can see, such as hidden links.
    pub fn parse(&self, html: &str, url: &Url, snapshot: &Snapshot) -> ParsedPage {
        let document = parse_html(html);
        let outline = Outline::new(&document, url, snapshot);
        let root = outline.root();
        let mut content =
            Content { word_count: count_words(&root.span_without(Part::is_unread)), ..Content::default() };
        for part in root.subtree() {
            read_element(part, url, &mut content);
        }
        content.forms = fields::forms(root, url);
        let selection = Selection::new(root, &content, &snapshot.advert_texts);
        content.markdown = markdown::write(&selection);
        if content.word_count < LEAST_WORDS_OF_AN_APP {
            content.markdown = fallback_content(root, url, &content).unwrap_or(content.markdown);
        }
        byline::read(root, selection.start, url, &mut content);
        content.emails = contacts::emails(&outline.text, root);
        content.phone_numbers = contacts::phone_numbers(&outline.text, root, url);
        content.social_links = contacts::social_links(&content.links);
        content.default_creds = panels::default_logins(&document, &content.title);
        self.extract(&document, root, &mut content);
        let barrier = status::barrier(&document, root, &content, url);
        ParsedPage { content, barrier }
    }

    /// What a model is trained on.
    pub fn describe_blocks(html: &str, url: &Url, model: &Model) -> Vec<BlockFacts> {
        let document = parse_html(html);
        let (outline, mut content) = (Outline::new(&document, url, &Snapshot::default()), Content::default());
        outline.root().subtree().for_each(|part| read_element(part, url, &mut content));
        main_content::describe_blocks(outline.root(), &content, model)
    }

    fn extract(&self, document: &Html, root: Part, content: &mut Content) {
        if self.extractors.is_empty() {
            return;
        }
        let parts: HashMap<_, _> = root.subtree().map(|part| (part.node().id(), part)).collect();
        for CssExtractor { name, selector, attribute } in &self.extractors {
            let value = |element: ElementRef| {
                let part = parts.get(&element.id())?;
                match (attribute, part.name()) {
                    (Some(attribute), _) => part.attr(attribute).map(String::from),
                    (None, "meta") => Some(part.attr_text("content")),
                    (None, "title" | "script" | "style") => Some(collapse(part.source())),
                    (None, _) => Some(part.text()),
                }
            };
            content.targeted_data.entry(name.clone()).or_default().extend(document.select(selector).filter_map(value));
        }
    }
}

/// The main content of what a page offers to browsers that run no scripts.
fn fallback_content(root: Part, url: &Url, content: &Content) -> Option<String> {
    let document = parse_html(root.named("noscript").map(Part::source).max_by_key(|html| html.len())?);
    let outline = Outline::new(&document, url, &Snapshot::default());
    (count_words(&outline.text) > 2 * LEAST_WORDS_OF_AN_APP)
        .then(|| markdown::write(&Selection::new(outline.root(), content, &[])))
}

/// All that a reader sees on a page, with a line for each block.
pub fn readable_text(html: &str, url: &Url) -> String {
    let document = parse_html(html);
    let text = Outline::new(&document, url, &Snapshot::default()).root().span_without(Part::is_unread);
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn read_element(part: Part, url: &Url, content: &mut Content) {
    let text = || Some(part.text()).filter(|text| !text.is_empty());
    match part.name() {
        "title" if content.title.is_empty() && part.ancestors().all(|above| above.name() != "svg") => {
            content.title = collapse(part.source())
        }
        "meta" => fields::read_meta(part, content),
        "script" => content.structured_data.extend(fields::linked_data(part)),
        name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
            content.headings.0[usize::from(name.as_bytes()[1] - b'1')].extend(text())
        }
        "p" => content.paragraphs.extend(Some(part.shown_text()).filter(|text| !text.is_empty())),
        "a" | "area" => content.links.extend(fields::link(part, "href", url)),
        "img" => content.images.extend(fields::image(part)),
        "table" => content.tables.extend(tables::table(part)),
        "ul" | "ol" | "dl" => content.lists.extend(fields::list(part)),
        "pre" | "code" => content.code_blocks.extend(fields::code_block(part)),
        "video" => content.media.videos.extend(fields::media_sources(part)),
        "audio" => content.media.audios.extend(fields::media_sources(part)),
        "iframe" => content.media.iframes.extend(fields::media_sources(part)),
        // A frameset has no content but the pages that it leads to.
        "frame" => {
            content.media.iframes.extend(fields::media_sources(part));
            content.links.extend(fields::link(part, "src", url));
        }
        _ => {}
    }
}
