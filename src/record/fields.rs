//! Reads single elements into record fields.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;
use serde_json::Value;
use url::Url;

use super::outline::Part;
use super::{CodeBlock, Content, Field, Form, Image, Link, List};
use crate::urls::host_without_www;

/// JSON readers give up at 128 levels, and the record adds some of its own.
const MAX_JSON_DEPTH: usize = 64;
pub const LAZY_ATTRIBUTES: [&str; 4] = ["data-src", "data-lazy-src", "data-original", "data-lazy"];

pub fn read_meta(meta: Part, content: &mut Content) {
    for name in ["name", "property", "http-equiv"].iter().filter_map(|attribute| meta.keyword(attribute)) {
        for (prefix, map) in
            [("", &mut content.meta), ("og:", &mut content.open_graph), ("twitter:", &mut content.twitter_card)]
        {
            let Some(key) = name.strip_prefix(prefix) else { continue };
            let is_url =
                !prefix.is_empty() && matches!(key, "url" | "image" | "image:url" | "image:src" | "video" | "audio");
            let absolute = meta.url("content").filter(|_| is_url).map(String::from);
            map.entry(key.into()).or_insert_with(|| absolute.unwrap_or_else(|| meta.attr_text("content")));
        }
    }
}

/// Takes what can be had from JSON-LD that is wrapped in comments, has stray commas or raw line breaks, or breaks off.
pub fn linked_data(script: Part) -> Vec<Value> {
    static STRING_OR_STRAY_COMMA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*"?)|,\s*([}\]])"#).expect("it is valid"));
    if !script.keyword("type").is_some_and(|kind| kind.starts_with("application/ld+json")) {
        return Vec::new();
    }
    let source =
        script.source().replacen("<![CDATA[", "", 1).replace(|character: char| character.is_ascii_control(), " ");
    let mended = STRING_OR_STRAY_COMMA.replace_all(&source, "$1$2");
    let mut values = Vec::new();
    let mut rest = &*mended;
    while let Some(start) = rest.find(['{', '[']) {
        let mut stream = serde_json::Deserializer::from_str(&rest[start..]).into_iter();
        match stream.next() {
            Some(Ok(Value::Array(items))) => values.extend(items),
            Some(Ok(value)) => values.push(value),
            // The items before the fault are whole.
            _ if rest[start..].starts_with('[') && values.is_empty() && rest.len() == mended.len() => {
                rest = &rest[start + 1..];
                continue;
            }
            _ => break,
        }
        rest = &rest[start + stream.byte_offset()..];
    }
    values.retain(|value| depth(value) <= MAX_JSON_DEPTH);
    values
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or_default(),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or_default(),
        _ => 0,
    }
}

pub fn link(anchor: Part, attribute: &str, page: &Url) -> Option<Link> {
    let url = anchor.resolve(anchor.attr(attribute)?).filter(|url| url.scheme() != "javascript")?;
    let mut text = anchor.text();
    if text.is_empty() {
        let labels = anchor.subtree().flat_map(|part| ["aria-label", "alt", "title"].map(|name| part.attr_text(name)));
        text = labels.into_iter().find(|label| !label.is_empty()).unwrap_or_default();
    }
    let is_internal = host_without_www(&url) == host_without_www(page) && url.port() == page.port();
    let rel = anchor.keyword("rel").unwrap_or_default().split_whitespace().map(String::from).collect();
    Some(Link { url, text, r#type: if is_internal { "internal" } else { "external" }, rel })
}

/// A lazy image holds a placeholder in `src` until it is scrolled to.
pub fn image_source(image: Part) -> Option<Url> {
    let first_of_set = |part: Part| {
        let set = part.attr("data-srcset").or(part.attr("srcset"))?;
        part.resolve(set.split_whitespace().next()?.trim_end_matches(','))
    };
    let lazy = LAZY_ATTRIBUTES.iter().find_map(|name| image.url(name));
    let picture = image.ancestors().next().filter(|parent| parent.name() == "picture");
    lazy.or_else(|| image.url("src").filter(|url| url.scheme() != "data"))
        .or_else(|| first_of_set(image))
        .or_else(|| picture?.named("source").find_map(first_of_set))
        .or_else(|| image.url("src"))
}

pub fn image(image: Part) -> Option<Image> {
    let pixels = |name| image.attr(name)?.trim().trim_end_matches("px").parse().ok();
    let (alt, title) = (image.attr_text("alt"), image.attr_text("title"));
    Some(Image { src: image_source(image)?.into(), alt, title, width: pixels("width"), height: pixels("height") })
}

pub fn media_sources(media: Part) -> IndexSet<String> {
    let sources = std::iter::once(media).chain(media.named("source"));
    sources
        .filter_map(|source| source.url("data-src").or(source.url("src")))
        .filter(|url| url.scheme() != "about")
        .map(String::from)
        .collect()
}

/// A nested list is a list of its own, and no part of its parent's item.
pub fn list(list: Part) -> Option<List> {
    let is_list = |part: Part| matches!(part.name(), "ul" | "ol" | "dl");
    let is_item = |part: &Part| matches!(part.name(), "li" | "dt" | "dd");
    let unwrapped = list.children().filter(|child| !is_list(*child)).flat_map(|child| {
        let wrapped = (!is_item(&child)).then(|| child.children());
        std::iter::once(child).chain(wrapped.into_iter().flatten())
    });
    let items: Vec<_> =
        unwrapped.filter(is_item).map(|item| item.text_without(is_list)).filter(|item| !item.is_empty()).collect();
    (!items.is_empty()).then(|| List { r#type: list.name().into(), items })
}

pub fn code_language(code: Part) -> Option<String> {
    let mut holders = std::iter::once(code)
        .chain(code.children().filter(|child| child.name() == "code"))
        .chain(code.ancestors().take(2));
    holders
        .find_map(|part| {
            part.attr("class")?
                .split_whitespace()
                .find_map(|class| class.strip_prefix("language-").or(class.strip_prefix("lang-")))
        })
        .map(str::to_lowercase)
}

pub fn code_block(code: Part) -> Option<CodeBlock> {
    if code.ancestors().any(|above| matches!(above.name(), "pre" | "code")) {
        return None;
    }
    let content = code.verbatim().trim_matches('\n').to_owned();
    let tag = if code.name() == "pre" { "pre" } else { "code" };
    (!content.trim().is_empty()).then(|| CodeBlock { tag, language: code_language(code), content })
}

pub fn forms(root: Part, page: &Url) -> Vec<Form> {
    let new_form = |form: Part| Form {
        action: form.url("action").unwrap_or_else(|| page.clone()).into(),
        method: form
            .keyword("method")
            .filter(|method| method == "post" || method == "dialog")
            .unwrap_or("get".into())
            .to_uppercase(),
        enctype: form.keyword("enctype").unwrap_or("application/x-www-form-urlencoded".into()),
        fields: Vec::new(),
    };
    let mut forms: IndexMap<_, _> = root.named("form").map(|form| (form.index, new_form(form))).collect();
    let by_id: HashMap<_, _> = root.named("form").filter_map(|form| Some((form.attr("id")?, form.index))).collect();
    for control in root.subtree().filter(|part| matches!(part.name(), "input" | "select" | "textarea" | "button")) {
        let owner = match control.attr("form") {
            Some(id) => by_id.get(id).copied(),
            None => control.ancestors().find(|above| above.name() == "form").map(|form| form.index),
        };
        if let Some(owner) = owner {
            forms[&owner].fields.push(field(control));
        }
    }
    forms.into_values().collect()
}

pub fn field_type(control: Part) -> String {
    let unstated = match control.name() {
        "input" => "text",
        "button" => "submit",
        other => other,
    };
    control.keyword("type").unwrap_or(unstated.into())
}

fn field(control: Part) -> Field {
    let kind = field_type(control);
    // A "show password" button turns the field into a text one.
    let is_password =
        kind == "password" || control.keyword("autocomplete").is_some_and(|hint| hint.ends_with("-password"));
    let value = match control.name() {
        _ if is_password => String::new(),
        "textarea" => control.verbatim(),
        "select" => {
            let chosen = control
                .named("option")
                .find(|option| option.attr("selected").is_some())
                .or(control.named("option").next());
            chosen.map(|option| option.attr("value").map_or_else(|| option.text(), String::from)).unwrap_or_default()
        }
        _ => control.attr("value").unwrap_or_default().into(),
    };
    let [name, id, placeholder] = ["name", "id", "placeholder"].map(|name| control.attr_text(name));
    Field {
        tag: control.name().into(),
        r#type: kind,
        name,
        id,
        value,
        placeholder,
        required: control.attr("required").is_some(),
    }
}
