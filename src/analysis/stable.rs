//! Takes out of URLs, names, code and text what differs between two crawls of an unchanged site.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::scan::Meta;
use crate::text::pattern;
use crate::urls::without_query;

/// The origins of the folders that a scan served, whose ports are a matter of chance.
pub struct Ports(Vec<String>);

impl Ports {
    pub fn of(meta: &Meta) -> Self {
        Self(meta.served.iter().map(|(_, port)| format!(":{port}")).collect())
    }

    pub fn remove(&self, text: &str) -> String {
        self.0.iter().enumerate().fold(text.into(), |text, (index, port)| text.replace(port, &format!(":{index}")))
    }
}

/// Ids, hashes and timestamps: long runs of digits, or of letters mixed with digits.
pub fn name(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9]+\.[0-9]{5,}|[0-9A-Za-z]{6,}")
    });
    static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9A-Za-z_-]{16,}"));
    let replace = |found: &Captures| {
        let token = &found[0];
        // IIS ends this cookie's name with random letters.
        if token.starts_with("ASPSESSIONID") {
            return "ASPSESSIONID*".into();
        }
        let stem = token.trim_end_matches(|character: char| character.is_ascii_digit());
        let digits = token.len() - stem.len();
        let is_versioned_name = digits <= 4 && is_word(stem);
        let is_random = token.len() >= 8 && stem.contains(|character: char| character.is_ascii_digit())
            || digits >= 6
            || token.len() >= 10 && digits > 0 && !is_versioned_name;
        if is_random { "*".to_owned() } else { token.to_owned() }
    };
    TOKEN.replace_all(&BASE64.replace_all(text, |found: &Captures| without_base64(&found[0])), replace).into_owned()
}

/// Hyphens and underscores are letters of an id, but also join it to words, which stay.
fn without_base64(run: &str) -> String {
    static BETWEEN_WORDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[-_]*(?:[a-z]{3,}|[A-Z][a-z]{3,})[-_])*(.*?)(?:[-_][A-Za-z][a-z]{3,})*$"));
    let id = BETWEEN_WORDS.captures(run).and_then(|found| found.get(1)).map_or("", |id| id.as_str());
    let is_name = |part: &str| part.len() >= 3 && is_word(&format!("{}{}", part[..1].to_lowercase(), &part[1..]));
    let is_readable = |part: &&str| is_name(part) || part.bytes().all(|byte| byte.is_ascii_digit());
    let readable: usize = id.split(['-', '_']).filter(is_readable).map(str::len).sum();
    if id.len() >= 16 && 3 * readable < id.len() && is_base64(id) { run.replacen(id, "*", 1) } else { run.into() }
}

/// Such as the `fingerprint` of `fingerprint2`. Chance seldom gives so many vowels, except in hexadecimal.
fn is_word(stem: &str) -> bool {
    let vowels = stem.bytes().filter(|letter| b"aeiouy".contains(letter)).count();
    stem.bytes().all(|letter| letter.is_ascii_lowercase())
        && 4 * vowels >= stem.len()
        && stem.contains(|letter| letter > 'f')
}

/// Names in camel case have fewer capitals, and constants change case less often.
fn is_base64(token: &str) -> bool {
    let capitals = token.bytes().filter(u8::is_ascii_uppercase).count();
    let kind = |byte: u8| (byte.is_ascii_uppercase(), byte.is_ascii_lowercase());
    let switches = token.as_bytes().windows(2).filter(|pair| kind(pair[0]) != kind(pair[1])).count();
    let least_capitals =
        if token.contains(|digit: char| digit.is_ascii_digit()) { token.len() / 6 } else { token.len() / 3 };
    capitals >= least_capitals && token.contains(char::is_lowercase) && 3 * switches >= token.len()
}

pub fn query_of(url: &str) -> String {
    url.split_once('?').map_or(url.into(), |(path, query)| format!("{path}?{}", name(query)))
}

/// The query is where cache-busters go.
pub fn script_url(url: &str) -> String {
    name(without_query(url))
}

/// An inline script is its code. Its strings and numbers hold the nonces and times.
pub fn code(source: &str) -> String {
    static LITERAL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[0-9][0-9.]*|\s+"#));
    crate::text::sha256_hex(&*LITERAL.replace_all(&name(source).replace('*', ""), ""))
}

pub fn text(markdown: &str) -> String {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        let (weekday, month) =
            ("(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? ", "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*");
        let date = format!(
            r"({weekday})?([0-9]{{1,4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,4}}|{month} +[0-9]{{1,2}},?( [0-9]{{4}})?|[0-9]{{1,2}} {month} [0-9]{{4}})"
        );
        pattern(&format!(r"({date}(T|,? | at ))?[0-9]{{1,2}}:[0-9]{{2}}(:[0-9]{{2}}(\.[0-9]+)?)?( ?[AaPp][Mm])?"))
    });
    static LINK_QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\]\([^ ?)]*)\?[^ )]*\)"));
    name(&TIME.replace_all(&LINK_QUERY.replace_all(markdown, "$1)"), "*"))
}

#[test]
fn ids_are_masked_and_names_are_not() {
    for id in ["Zk3_aQ-xTb9LmNo-PqRsTw", "kYx-WmPa_QzRbNeLuVcJdH", "deadbeefab12", "1767225600000", "xkqzbwrtp7"] {
        assert_eq!(name(id), "*", "{id}");
    }
    for word in
        ["fingerprint2", "adnetwork24", "getElementsByTagName", "jquery-3.7.1-slim-min", "NEXT_PUBLIC_BUILD_KEY"]
    {
        assert_eq!(name(word), word);
    }
    for title in ["iPhone-15-Pro-Max", "Galaxy-S24-Ultra-5G", "Top-10-Best-Phones-Of-2026"] {
        assert_eq!(name(title), title);
    }
    for id in ["Bx7Kq2Zp", "c4f9k2ab", "Pq7RsTw2XyZa", "Zk3_aQ-xTb9LmNo-PqRsTw"] {
        for words in ["tracker-pixel", "chunk", "scripts", "gtm", "_cdn", "Track"] {
            assert_eq!(name(&format!("{words}-{id}.js")), format!("{words}-*.js"));
            assert_eq!(name(&format!("{words}-{id}-chunk.js")), format!("{words}-*-chunk.js"));
        }
    }
    assert_eq!(text("(data?Never) [a](/b?c=1)"), "(data?Never) [a](/b)");
}

#[test]
fn nearly_every_random_id_is_masked_whole() {
    use base64::prelude::{BASE64_URL_SAFE, Engine};
    let id = |seed: u32| BASE64_URL_SAFE.encode(<sha2::Sha256 as sha2::Digest>::digest(seed.to_le_bytes()));
    let missed = (0..2000).filter(|&seed| name(&id(seed)[..21]) != "*").count();
    // Some start or end like a word by chance. Masking those too would hide a script's name.
    assert!(missed < 30, "{missed}");
}
