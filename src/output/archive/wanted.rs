//! Finds the files that a replay can need and a visit did not bring: those for another width, a later click or a scroll.

use std::collections::HashSet;

use indexmap::IndexMap;
use scraper::ElementRef;
use url::Url;

use crate::capture::{ABORTED, Capture, Exchange, Outcome, ResourceKind};
use crate::record::{LAZY_ATTRIBUTES, parse_html};
use crate::urls::{css_urls, is_web, without_fragment};

const BACKGROUND_ATTRIBUTES: [&str; 3] = ["data-bg", "data-background", "data-background-image"];

/// Each URL that is named gets a copy of its base.
const MAX_BASE_BYTES: usize = 2048;
const MAX_PER_FILE: usize = 20_000;

pub type Wanted = (Url, ResourceKind);

/// A URL in a `srcset` may hold commas. One ends a candidate only at the URL's end, or after its size.
fn candidates(mut set: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = set.trim_start_matches(|character: char| character.is_ascii_whitespace() || character == ',');
        let (url, after) = rest.split_once(|character: char| character.is_ascii_whitespace()).unwrap_or((rest, ""));
        set = if url.ends_with(',') { after } else { after.split_once(',').map_or("", |(_, next)| next) };
        (!url.is_empty()).then(|| url.trim_end_matches(','))
    })
}

fn named_by_element(element: ElementRef, base: &Url) -> Vec<Wanted> {
    let (name, rel) = (element.value().name(), element.attr("rel").unwrap_or_default().to_ascii_lowercase());
    let values = |names: &'static [&str]| names.iter().filter_map(|name| element.attr(name));
    let is_picture = name == "img" || name == "source" && element.attr("src").is_none();
    let mut images: Vec<_> = values(&BACKGROUND_ATTRIBUTES).chain(values(&["poster"])).collect();
    let mut media = Vec::new();
    match name {
        _ if is_picture => {
            images.extend(values(&["src"]).chain(values(&LAZY_ATTRIBUTES)));
            images.extend(values(&["srcset", "data-srcset", "data-lazy-srcset"]).flat_map(candidates));
        }
        "video" | "audio" | "source" | "track" => media.extend(values(&["src", "data-src"])),
        "link" if rel.contains("icon") => images.extend(values(&["href"])),
        "link" => images.extend(values(&["imagesrcset"]).flat_map(candidates)),
        _ => {}
    }
    let kinds = images
        .into_iter()
        .map(|url| (url, ResourceKind::Image))
        .chain(media.into_iter().map(|url| (url, ResourceKind::Media)));
    // Pages also keep colours, flags and templates in such attributes.
    let written =
        kinds.filter(|(url, _)| url.contains(['.', '/']) && !url.contains(['{', '<']) && !url.starts_with("url("));
    let mut found: Vec<_> =
        written.take(MAX_PER_FILE).filter_map(|(url, kind)| Some((base.join(url).ok()?, kind))).collect();
    for css in element.attr("style").into_iter().chain(element.text().take(usize::from(name == "style"))) {
        found.extend(named_by_css(css, base.as_str()));
    }
    found
}

fn named_by_css(css: &str, base: &str) -> impl Iterator<Item = Wanted> + use<> {
    let kind_of = |url: &Url| match url.path().rsplit('.').next() {
        Some("css") => ResourceKind::Stylesheet,
        Some("woff" | "woff2" | "ttf" | "otf") => ResourceKind::Font,
        _ => ResourceKind::Image,
    };
    // Only Internet Explorer reads these.
    let urls =
        css_urls(css, base).into_iter().filter(|url| ![".eot", ".htc"].iter().any(|end| url.path().ends_with(end)));
    urls.map(move |url| (url.clone(), kind_of(&url)))
}

fn named_by_html(html: &str, url: &Url) -> Vec<Wanted> {
    let document = parse_html(html);
    let elements = || document.root_element().descendent_elements();
    let base = elements()
        .filter(|element| element.value().name() == "base")
        .find_map(|base| url.join(base.attr("href")?).ok());
    let Some(base) = base.or(Some(url.clone())).filter(|base| base.as_str().len() <= MAX_BASE_BYTES) else {
        return Vec::new();
    };
    elements().flat_map(|element| named_by_element(element, &base)).take(MAX_PER_FILE).collect()
}

/// The files that a style sheet or a document names.
pub fn named_by(exchange: &Exchange) -> Vec<Wanted> {
    let named = || {
        let (hop, body) = (exchange.last_hop(), exchange.body()?.spooled.as_ref()?);
        let mime = &hop.served_response().filter(|response| response.status == 200)?.mime_type;
        let text = || body.read().ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        match exchange.kind {
            ResourceKind::Document if mime == "text/html" => Some(named_by_html(&text()?, &hop.url.parse().ok()?)),
            ResourceKind::Stylesheet if hop.url.len() <= MAX_BASE_BYTES => {
                Some(named_by_css(&text()?, &hop.url).take(MAX_PER_FILE).collect())
            }
            _ => None,
        }
    };
    named().unwrap_or_default()
}

/// Also gives the URLs that the page asked for, which need not be fetched.
pub fn wanted_for(capture: &Capture) -> (Vec<Wanted>, HashSet<String>) {
    use ResourceKind::{Font, Image, Media, Script, Stylesheet};
    let is_cut_short = |exchange: &&Exchange| {
        let is_served = match (exchange.last_hop().served_response(), &exchange.outcome) {
            (Some(response), _) => matches!(response.status, 200 | 206),
            (None, Outcome::Failed { error, .. }) => error == ABORTED,
            (None, _) => exchange.last_hop().response.is_none(),
        };
        matches!(exchange.kind, Font | Image | Media | Script | Stylesheet) && is_served && !exchange.is_whole()
    };
    let settled = capture.exchanges().filter(|exchange| !is_cut_short(exchange)).flat_map(|exchange| &exchange.hops);
    let asked: HashSet<_> = settled.map(|hop| without_fragment(&hop.url).to_owned()).collect();
    let cut_short = capture.exchanges().filter(is_cut_short);
    let cut_short = cut_short.filter_map(|exchange| Some((exchange.last_hop().url.parse().ok()?, exchange.kind)));
    let rendered = capture.html().zip(capture.final_url()).map(|(html, url)| named_by_html(html, &url));
    let all = cut_short.chain(rendered.into_iter().flatten()).chain(capture.exchanges().flat_map(named_by));
    let distinct: IndexMap<_, _> = all.filter(|(url, _)| is_web(url)).take(5 * MAX_PER_FILE).collect();
    (distinct.into_iter().collect(), asked)
}

#[test]
fn a_srcsets_urls_keep_their_commas() {
    assert_eq!(Vec::from_iter(candidates(" a,b.png 1x,c.png, d.png 200w ,e")), ["a,b.png", "c.png", "d.png", "e"]);
}
