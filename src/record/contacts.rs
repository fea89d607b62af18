//! Finds e-mail addresses, phone numbers and links to social platforms.

use std::sync::LazyLock;

use indexmap::IndexMap;
use linkify::{LinkFinder, LinkKind};
use percent_encoding::percent_decode_str;
use regex::Regex;
use rlibphonenumber::Region;
use rlibphonenumber::phonenumber_matcher::{Leniency, PHONE_MATCHER_FACTORY};
use url::Url;

use super::outline::Part;
use super::{Link, SocialLink};

const PLATFORMS: &[(&str, &[&str])] = &[
    ("bluesky", &["bsky.app"]),
    ("discord", &["discord.com", "discord.gg"]),
    ("facebook", &["facebook.com", "fb.com", "fb.me"]),
    ("github", &["github.com"]),
    ("instagram", &["instagram.com"]),
    ("linkedin", &["linkedin.com"]),
    ("mastodon", &["mastodon.social"]),
    ("pinterest", &["pinterest.com"]),
    ("reddit", &["reddit.com"]),
    ("snapchat", &["snapchat.com"]),
    ("telegram", &["t.me", "telegram.me"]),
    ("threads", &["threads.net", "threads.com"]),
    ("tiktok", &["tiktok.com"]),
    ("twitch", &["twitch.tv"]),
    ("twitter", &["twitter.com", "x.com"]),
    ("vimeo", &["vimeo.com"]),
    ("vk", &["vk.com"]),
    ("weibo", &["weibo.com"]),
    ("whatsapp", &["wa.me", "whatsapp.com"]),
    ("youtube", &["youtube.com", "youtu.be"]),
];

/// Languages whose code is not that of the country where most speak them.
const HOME_COUNTRIES: &str = "af:za ar:sa be:by bn:bd bs:ba ca:es cs:cz cy:gb da:dk el:gr et:ee eu:es fa:ir ga:ie gl:es he:il \
    hi:in hy:am ja:jp ka:ge kk:kz ko:kr ms:my nb:no nn:no sl:si sq:al sr:rs sv:se ta:in tl:ph uk:ua ur:pk vi:vn zh:cn";

/// Text and links are merged by where in the page's text they stand, and the first spelling of each wins.
fn in_page_order(mut found: Vec<(*const u8, String)>, identity: impl Fn(&str) -> String) -> Vec<String> {
    found.sort_by_key(|(position, _)| *position);
    let mut distinct = IndexMap::new();
    for (_, text) in found {
        distinct.entry(identity(&text)).or_insert(text);
    }
    distinct.into_values().collect()
}

/// What links with this scheme lead to, each with its own text.
fn linked<'a>(root: Part<'a>, scheme: &'static str) -> impl Iterator<Item = (&'a str, String)> {
    root.named("a").filter_map(move |link| {
        let (given, rest) = link.attr("href")?.trim().split_at_checked(scheme.len())?;
        let target = rest.split(['?', ';']).next().filter(|_| given.eq_ignore_ascii_case(scheme))?;
        Some((link.span(), percent_decode_str(target).decode_utf8_lossy().trim().into()))
    })
}

fn end_of(text: &str) -> *const u8 {
    text.as_bytes().as_ptr_range().end
}

/// Thai to Burmese, Khmer, and Chinese, Japanese and Korean with their punctuation.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{d7af}' | '\u{ff00}'..='\u{ffef}')
}

/// The address, if its domain is in such a script, without the words that touch its start.
fn with_unspaced_domain(found: &str) -> Option<&str> {
    let (before, domain) = found.split_once('@')?;
    let name = before.rsplit(is_unspaced).next().filter(|name| !name.is_empty() && domain.starts_with(is_unspaced))?;
    Some(&found[before.len() - name.len()..])
}

fn lines_with(wanted: u8, mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (before, after) = text.split_at(memchr::memchr(wanted, text.as_bytes())?);
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let (line, rest) = text.split_at(before.len() + after.find('\n').unwrap_or(after.len()));
        text = rest;
        Some(&line[start..])
    })
}

pub fn emails(text: &str, root: Part) -> Vec<String> {
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Email]);
    // In scripts without spaces, an address touches the words around it.
    let lines = Vec::from_iter(lines_with(b'@', text));
    let in_text = lines.iter().flat_map(|line| line.split(is_unspaced)).flat_map(|run| finder.links(run));
    let mut in_text: Vec<_> = in_text.map(|email| email.as_str()).collect();
    in_text.extend(
        lines.iter().flat_map(|line| finder.links(line)).filter_map(|email| with_unspaced_domain(email.as_str())),
    );
    in_text.sort_by_key(|email| email.as_ptr());
    let mut found = Vec::new();
    for (label, addresses) in linked(root, "mailto:") {
        for email in finder.links(&addresses).map(|email| email.as_str()) {
            // The link's text is the address, and a word outside it touches it.
            let at = in_text.partition_point(|written| written.as_ptr() < end_of(label)).checked_sub(1);
            if let Some(at) = at.filter(|&at| label == email && end_of(in_text[at]) == end_of(label)) {
                in_text[at] = label;
            }
            found.push((end_of(label), email.to_owned()));
        }
    }
    found.extend(in_text.into_iter().map(|email| (email.as_ptr(), email.to_owned())));
    found.retain(|(_, email)| has_mail_domain(&email.to_lowercase()));
    in_page_order(found, str::to_lowercase)
}

/// Not `logo@2x.png` or `left-pad@1.3.0`.
fn has_mail_domain(email: &str) -> bool {
    let domain = email.rsplit('@').next().unwrap_or_default();
    let suffix = domain.rsplit('.').next().unwrap_or_default();
    let is_file = matches!(suffix, "zip" | "mov" | "py" | "md" | "sh")
        && domain.starts_with(|first: char| first.is_ascii_digit());
    matches!(suffix, "test" | "example") || !is_file && crate::urls::has_known_suffix(domain)
}

pub fn phone_numbers(text: &str, root: Part, url: &Url) -> Vec<String> {
    static CANDIDATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\+?\(?[0-9](?:[ .()/\-‐‑–]{0,3}[0-9]){6,30}").expect("it is valid"));
    let mut found = Vec::new();
    for candidate in CANDIDATE.find_iter(text) {
        if stands_alone(&text[..candidate.start()], &text[candidate.end()..]) {
            found.extend(
                numbers_in(candidate.as_str(), root, url)
                    .into_iter()
                    .map(|number| (candidate.as_str().as_ptr(), number)),
            );
        }
    }
    found.extend(
        linked(root, "tel:")
            .map(|(label, number)| (end_of(label), number))
            .filter(|(_, number)| number.chars().filter(char::is_ascii_digit).count() >= 3),
    );
    // The last nine digits are the same with and without a country code.
    in_page_order(found, |number| number.chars().rev().filter(char::is_ascii_digit).take(9).collect())
}

/// Not a price, a piece of a longer code, or a number that its label says is something else.
fn stands_alone(before: &str, after: &str) -> bool {
    const LABELS: [&str; 12] =
        ["id", "isbn", "order", "invoice", "sku", "ref", "iban", "serial", "account", "tracking", "ticket", "version"];
    let is_glued = |character: char| character.is_ascii_alphanumeric() || "$€£¥%_#/=@".contains(character);
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(24))..];
    let mut words = near.rsplit('\n').next().unwrap_or_default().rsplit(|character: char| !character.is_alphanumeric());
    let label = words.find(|word| !["", "no", "nr", "number"].contains(&&*word.to_lowercase())).unwrap_or_default();
    !(before.ends_with(is_glued)
        || before.ends_with('-')
        || after.starts_with(is_glued)
        || before.trim_end_matches(' ').ends_with(['$', '€', '£', '¥'])
        || after.trim_start_matches(' ').starts_with(['€', '₽'])
        || LABELS.iter().any(|name| name.eq_ignore_ascii_case(label)))
}

fn numbers_in(candidate: &str, root: Part, url: &Url) -> Vec<String> {
    let shape: String =
        candidate.chars().map(|character| if character.is_ascii_digit() { '9' } else { character }).collect();
    if shape.trim_start_matches("+9 ").trim_start_matches("+9-") == "(999) 999-9999"
        || ["+9-999-999-9999", "+9 999 999 9999", "+9 999-999-9999"].contains(&&*shape)
    {
        return vec![candidate.into()];
    }
    let groups = shape.split(|character| character != '9').filter(|group| !group.is_empty()).count();
    let is_date = ["9999-99-99", "99.99.9999", "99/99/9999", "99-99-9999", "9999/99/99", "9999.99.99"]
        .iter()
        .any(|date| shape.starts_with(date));
    // A national number is told from an id or a decimal only by how it is written.
    let is_national = candidate.starts_with('(')
        || candidate.starts_with('0') && groups > 1 && !candidate.starts_with("0.")
        || groups > 2;
    if is_date || !(candidate.starts_with('+') || is_national) || candidate.parse::<std::net::Ipv4Addr>().is_ok() {
        return Vec::new();
    }
    let leniency = if candidate.starts_with(['+', '0']) { Leniency::Valid } else { Leniency::StrictGrouping };
    let matcher =
        PHONE_MATCHER_FACTORY.matcher_builder(candidate).leniency(leniency).preferred_region(region(root, url));
    matcher.build().map(|found| found.raw_string.to_owned()).collect()
}

/// From the page's language tag, else its domain, else its language.
fn region(root: Part, url: &Url) -> Region {
    let tag = root.keyword("lang").unwrap_or_default();
    let (language, country) = tag.split_once('-').unwrap_or((&tag, ""));
    let domain = url
        .domain()
        .and_then(|domain| domain.rsplit('.').next())
        .filter(|suffix| !["io", "co", "ai", "tv", "me"].contains(suffix));
    let [country, domain] = [country, domain.unwrap_or_default()].map(|name| if name == "uk" { "gb" } else { name });
    let home = HOME_COUNTRIES.split(' ').find_map(|pair| pair.strip_prefix(language)?.strip_prefix(':'));
    [country, domain, home.unwrap_or(language)]
        .iter()
        .find_map(|name| name.to_uppercase().parse().ok())
        .unwrap_or(Region::US)
}

/// As opposed to a button that shares the page, a single post or video, or the platform's own pages.
fn is_profile(url: &Url) -> bool {
    const NO_PROFILES: [&str; 44] = [
        "share",
        "sharer",
        "sharearticle",
        "sharing",
        "share-offsite",
        "intent",
        "submit",
        "dialog",
        "plugins",
        "pin",
        "compose",
        "scan",
        "home",
        "login",
        "signup",
        "join",
        "search",
        "hashtag",
        "explore",
        "status",
        "statuses",
        "posts",
        "post",
        "p",
        "reel",
        "watch",
        "shorts",
        "embed",
        "video",
        "photo",
        "comments",
        "pulse",
        "feed",
        "tr",
        "policy",
        "policies",
        "privacy",
        "legal",
        "terms",
        "help",
        "issues",
        "pull",
        "blob",
        "commit",
    ];
    let segments: Vec<_> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
    let is_action =
        |segment: &&str| NO_PROFILES.iter().any(|name| segment.trim_end_matches(".php").eq_ignore_ascii_case(name));
    let has_parameter = |name: &str| url.query_pairs().any(|(other, value)| other == name && !value.is_empty());
    match (url.domain().unwrap_or_default().trim_start_matches("www."), &segments[..]) {
        (_, []) | ("youtu.be", _) => false,
        ("vimeo.com", [video]) => video.parse::<u64>().is_err(),
        (_, ["send"]) => has_parameter("phone"),
        _ => !segments.iter().any(is_action) && !has_parameter("url") && !has_parameter("u"),
    }
}

pub fn social_links(links: &[Link]) -> Vec<SocialLink> {
    let mut found = IndexMap::new();
    for links in links.chunk_by(|one, next| one.url.domain() == next.url.domain()) {
        let Some(host) = links[0].url.domain() else { continue };
        let is_under =
            |domain: &&str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let Some((platform, _)) = PLATFORMS.iter().find(|(_, domains)| domains.iter().any(is_under)) else { continue };
        found.extend(links.iter().filter(|link| is_profile(&link.url)).map(|link| (link.url.as_str(), *platform)));
    }
    found.into_iter().map(|(url, platform)| SocialLink { platform, url: url.into() }).collect()
}
