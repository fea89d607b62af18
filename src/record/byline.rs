//! Reads a page's language, author and date from what it says of itself.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;
use serde_json::Value;
use url::Url;

use super::Content;
use super::outline::Part;
use crate::text::collapse;

/// A byline stands within this many parts before and after the start of the main content.
const REACH: (usize, usize) = (250, 120);
const MAX_ITEMS: usize = 200;
const MAX_NAME_WORDS: usize = 10;

const AUTHOR_TAGS: &str =
    "citation_author dc.creator dcterms.creator parsely-author sailthru.author author article:author byl";
const DATE_TAGS: &str = "article:published_time og:article:published_time og:published_time citation_publication_date \
    citation_date dc.date.issued dcterms.issued parsely-pub-date sailthru.date publish-date publishdate publish_date \
    pubdate date dc.date dcterms.date dcterms.created";
/// The starts of each month's name in English, German, French, Spanish, Italian, Dutch and Portuguese.
const MONTHS: [&str; 12] = [
    "jan jän ene gen",
    "feb fév fev",
    "mar mär maa",
    "apr avr abr",
    "may mai mag mei",
    "jun juin giu",
    "jul juil lug",
    "aug aoû ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez déc dic",
];

/// The things that a JSON-LD value describes.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    let listed = value["@graph"].as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    listed.iter().flat_map(|item| [item, &item["mainEntity"]]).filter(|item| item.is_object())
}

/// `start` is the index of the main content's first part.
pub fn read(root: Part, start: usize, url: &Url, content: &mut Content) {
    let described: Vec<_> = content.structured_data.iter().flat_map(items).take(MAX_ITEMS).collect();
    let is_about_page =
        |item: &&&Value| !["Review", "Comment", "ImageObject", "VideoObject"].iter().any(|kind| item["@type"] == *kind);
    let values = |key: &'static str| described.iter().filter(is_about_page).map(move |item| &item[key]);
    let tags =
        |names: &'static str| names.split_whitespace().filter_map(|name| content.meta.get(name)).map(String::as_str);
    // The bylines on a front page are those of other pages.
    let reach = if url.path() == "/" && url.query().is_none() { 0 } else { start + REACH.1 };
    let near = || root.subtree().take(reach).skip(start.saturating_sub(REACH.0)).filter(|part| !part.name().is_empty());

    let stated =
        root.attr("lang").or(root.attr("xml:lang")).into_iter().chain(tags("content-language og:locale dc.language"));
    let language = stated.chain(values("inLanguage").filter_map(Value::as_str)).find_map(language_tag);

    let site = content.open_graph.get("site_name");
    let linked = values("author").map(|author| names_in(author, &described).join(", "));
    let written = linked.chain(tags(AUTHOR_TAGS).map(String::from)).chain(near().filter_map(marked_author));
    let authors: Vec<_> = written.filter_map(|text| author_name(&text)).collect();
    let author = authors.iter().find(|name| Some(*name) != site).or(authors.first()).cloned();

    let is_marked = |part: &Part| part.attr("itemprop").is_some_and(|name| name.contains("datePublished"));
    let published_at = values("datePublished")
        .filter_map(Value::as_str)
        .chain(tags(DATE_TAGS))
        .chain(root.subtree().filter(|part| part.span().len() < 120).filter(is_marked).map(date_text))
        .chain(near().filter(|part| is_dated(*part)).map(date_text))
        .chain([url.path()])
        .find_map(date_in)
        .or_else(|| near().filter(|part| part.span().len() < 80).find_map(|part| date_in(part.span())));
    (content.language, content.author, content.published_at) = (language, author, published_at);
}

/// In BCP 47's usual case.
fn language_tag(text: &str) -> Option<String> {
    let mut subtags = text.trim().split([',', ' ']).next()?.split(['-', '_']);
    let is_subtag =
        |subtag: &&str| (2..=8).contains(&subtag.len()) && subtag.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let language = subtags.next().filter(|language| language.len() <= 3).filter(is_subtag)?.to_lowercase();
    let cased = |subtag: &str| match subtag.len() {
        2 => subtag.to_uppercase(),
        4 => subtag[..1].to_uppercase() + &subtag[1..].to_lowercase(),
        _ => subtag.to_lowercase(),
    };
    Some(subtags.take(3).take_while(is_subtag).fold(language, |tag, subtag| format!("{tag}-{}", cased(subtag))))
}

fn names_in<'a>(author: &'a Value, described: &[&'a Value]) -> Vec<&'a str> {
    let name_of = |one: &'a Value| {
        let by_id =
            || described.iter().find(|item| !one["@id"].is_null() && item["@id"] == one["@id"])?["name"].as_str();
        one.as_str().or(one["name"].as_str()).or_else(by_id)
    };
    let all = author.as_array().map_or(std::slice::from_ref(author), Vec::as_slice);
    all.iter().take(MAX_NAME_WORDS).filter_map(name_of).collect()
}

fn has_name(part: Part, words: &[&str]) -> bool {
    let mut names = part.attrs().filter(|(key, _)| matches!(*key, "class" | "itemprop" | "rel" | "data-testid"));
    names.any(|(_, name)| {
        let name = name.to_ascii_lowercase();
        words.iter().any(|word| name.contains(word))
    })
}

fn marked_author(part: Part) -> Option<String> {
    let is_marked = |part: Part| {
        part.span().len() < 120
            && (has_name(part, &["author", "autor", "byline", "username"])
                || part.attr("href").is_some_and(|href| href.contains("/author") || href.contains("/autor")))
    };
    let mut inside = part.subtree().skip(1);
    let is_innermost = is_marked(part) && !inside.any(|inner| is_marked(inner) && author_name(inner.span()).is_some());
    is_innermost.then(|| part.span().trim().lines().find(|line| author_name(line).is_some()).map(String::from))?
}

/// Without the words around it in a byline.
fn author_name(text: &str) -> Option<String> {
    static AROUND: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"^(?:(?:written|posted|words|story|geschrieben|verfasst) )?(?:by|von|par|por|door|author|autor(?:in)?|text)\b[: ]*";
        Regex::new(&format!(r"(?i){before}|\s*(?:[|•·(]| [-–—/] |\b(?:on|am|updated|published|posted)\b|\b\d).*"))
            .expect("it is valid")
    });
    let name = AROUND.replace_all(&collapse(text), "").trim_matches([' ', ',', ':', '@']).to_owned();
    let is_name = name.contains(char::is_alphabetic)
        && !name.contains(['/', '<', '{'])
        && name.split(", ").all(|one| one.split(' ').count() <= MAX_NAME_WORDS / 2 + 1);
    is_name.then_some(name)
}

fn is_dated(part: Part) -> bool {
    part.span().len() < 120
        && (part.name() == "time" || has_name(part, &["date", "datum", "publish"]))
        && (!has_name(part, &["modif", "update"]) || has_name(part, &["publish"]))
}

fn date_text(part: Part<'_>) -> &str {
    part.attr("datetime").or(part.attr("content")).unwrap_or(part.span())
}

/// A time with its offset in RFC 3339, or else a date. `1/2/2020` could be either of two, and is none.
fn date_in(text: &str) -> Option<String> {
    static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        let (year, day, name) =
            ("(?<year>(?:19|20)[0-9]{2})", "(?<day>[0-9]{1,2})", r"(?<month>[a-zA-Zäéûç]{3,10})\.?");
        [
            format!("(?:^|[^0-9]){year}[-/.年](?<month>[0-9]{{1,2}})[-/.月]{day}(?:$|[^0-9])"),
            format!(r"(?:^|[^0-9]){day}\. ?(?<month>[0-9]{{1,2}})\. ?{year}"),
            format!(r"(?:^|[^0-9]){day}(?:\.|st|nd|rd|th|er| de)? {name},? (?:de )?{year}"),
            format!("{name} {day}(?:st|nd|rd|th)?,? {year}"),
        ]
        .map(|form| Regex::new(&form).expect("it is valid"))
    });
    if !text.contains("19") && !text.contains("20") {
        return None;
    }
    let date = FORMS.iter().find_map(|form| {
        let found = form.captures(text)?;
        let name = found["month"].to_lowercase();
        let named =
            || Some(MONTHS.iter().position(|starts| starts.split(' ').any(|start| name.starts_with(start)))? as i8 + 1);
        Date::new(found["year"].parse().ok()?, name.parse().ok().or_else(named)?, found["day"].parse().ok()?).ok()
    });
    // Systems write the start of Unix time where they have no date.
    let date = date.filter(|date| date.year() != 1970)?;
    let with_time = || {
        let offset = jiff::fmt::temporal::Pieces::parse(text.trim()).ok()?.to_numeric_offset()?;
        Some(format!("{:.0}", text.trim().parse::<jiff::Timestamp>().ok()?.display_with_offset(offset)))
    };
    Some(with_time().unwrap_or_else(|| date.to_string()))
}
