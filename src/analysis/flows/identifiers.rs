//! Which parts of a stored value could tell one visitor from another.

use std::sync::LazyLock;

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::encodings::readings;
use crate::secrets::MARK;
use crate::text::pattern;

const SHORTEST: usize = 6;
const LONGEST_PART: usize = 100;
/// A value that is longer is mostly a cache of content, whose ids are not the visitor's.
const LONGEST_WHOLE: usize = 1000;
const LONGEST_SEARCHED: usize = 64 << 10;
const DAY: f64 = 86_400.0;

/// URLs and paths, user agents, dates and other times, versions, and the keys of JSON.
static NOT_IDENTIFYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(https?:)?(//|\\/\\/)[a-z0-9-]+[.:][^\s"'|]*|https?(:|%3A|%253A)[^\s"'|&]*|Mozilla/[^"|&]*"#,
        r#"|(^|")/[a-z-]+/[^\s"]*|\bv?[0-9]+\.[0-9]+\.[0-9]+[-+][0-9a-f]{7,8}\b"#,
        r#"|"(?i:ts?|[^"]*(time|date|stamp|expir|last|first|_at)[^"]*)" ?: ?"?1[0-9]{9}\b|"[^"]*" ?:"#,
        r"|\b20[0-9]{2}[-/][0-9]{2}[-/][0-9]{2}([T -][0-9:.]+Z?)?|[0-9]{2}:[0-9]{2}:[0-9]{2}[ +]GMT|GMT[ +-][0-9]{4}|\b[0-9]{3,4}x[0-9]{3,4}\b"
    ))
});
const UUID: &str = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
const CLIENT_ID: &str = r"GA[0-9]\.[0-9]+\.(?<client>[0-9]{3,}\.[0-9]{3,})";
/// Parts that must stay in one piece: a UUID, an e-mail address, Google's client id, and a number with the time at which it was drawn.
static WHOLE_PARTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"{UUID}|[\w.+-]+@[\w-]+(\.[a-z]{{2,}})+|{CLIENT_ID}|\b[0-9]{{5,10}}\.[0-9]{{9,10}}\b"))
});
const VISITOR: &str = "(?i:user|visitor|client|device|distinct|anonymous|session|browser)[_-]?(?i:id)|(?i:u?uid|guid)";
static VISITORS_MEMBER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"(?:{VISITOR})" ?: ?"?([^",}}]+)"#)));
static NAMES_AN_ID: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{VISITOR}|(?i:(^|[_.-])[sv]?id$|visitor$)")));
static NAMES_A_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)time|date|stamp|expir|last|first|since|[_.-](ts|at)$"));
/// These look random and are the same for many: strings of consent choices, and cookies with only a hash of the site.
static SAME_FOR_MANY: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)eu(pub)?consent|addtl_consent|tc_?string|gpp|FCCDCF|^__utm[bcz]$"));

/// Such an id has hyphens and underscores anywhere, and can fall apart into pieces that are too short to judge.
fn is_base64_id(field: &str) -> bool {
    let [capitals, small] = [char::is_uppercase, char::is_lowercase].map(|case| field.matches(case).count());
    field.len() >= 16 && !field.contains('.') && 3 * capitals >= field.len() && 5 * small >= field.len()
}

/// Words have vowels, no long runs of consonants and few rare letters, and change their case seldom.
fn reads_as_words(part: &str) -> bool {
    let letters = part.trim_matches(|digit: char| digit.is_ascii_digit());
    let is_vowel = |letter: char| "aeiouyAEIOUY".contains(letter);
    let switches =
        letters.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_uppercase() != pair[1].is_ascii_uppercase());
    4 * letters.matches(is_vowel).count() >= letters.len()
        && letters.split(is_vowel).all(|consonants| consonants.len() < 5)
        && 8 * letters.matches(|letter| "jqxzJQXZ".contains(letter)).count() <= letters.len()
        && 2 * switches.count() < letters.len()
}

/// A form writes a space as a plus, and a UUID is often sent without its hyphens.
pub fn spellings(value: &str) -> [String; 3] {
    let is_uuid = value.len() == 36 && value.matches('-').count() == 4;
    [value.into(), value.replace(' ', "+"), if is_uuid { value.replace('-', "") } else { value.into() }]
}

/// The Unix times that a visit had. They differ for a page that was replayed from an archive.
pub struct Clocks(pub Vec<f64>);

impl Clocks {
    /// Whether a text is a time of the visit, an expiry that is whole days later, any time in a finer unit, or a date.
    fn is_time(&self, digits: &str) -> bool {
        let Some(seconds) = digits.parse::<u64>().ok().and(digits.get(..10).unwrap_or(digits).parse::<f64>().ok())
        else {
            return false;
        };
        let is_date = || digits.starts_with("20") && jiff::civil::Date::strptime("%Y%m%d", &digits[..8]).is_ok();
        let is_expiry =
            |now: &f64| (0.0..800.0 * DAY).contains(&(seconds - now)) && (seconds - now + 120.0) % DAY < 240.0;
        match digits.len() {
            8 | 12 | 14 => is_date(),
            10 => self.is_now(digits) || self.0.iter().any(is_expiry),
            13 | 16 => (1.2e9..2.2e9).contains(&seconds),
            _ => false,
        }
    }

    fn is_random(&self, part: &str) -> bool {
        let digits = part.bytes().filter(u8::is_ascii_digit).count();
        let has_digit_inside =
            part.trim_end_matches(|digit: char| digit.is_ascii_digit()).contains(|digit: char| digit.is_ascii_digit());
        let is_varied = part.bytes().collect::<IndexSet<_>>().len() > 3;
        // As `Date.now().toString(36)` writes it.
        let millis = u64::from_str_radix(part, 36).unwrap_or_default();
        is_varied
            && !self.0.iter().any(|now| (millis as f64 / 1000.0 - now).abs() < DAY)
            && match part.len() {
                length if digits == length => length >= 8 && !self.is_time(part),
                ..SHORTEST => false,
                SHORTEST..8 => digits >= 5 || digits >= 2 && has_digit_inside,
                _ if digits >= 5
                    || has_digit_inside
                    || digits > 0 && part.bytes().all(|byte| byte.is_ascii_hexdigit()) =>
                {
                    true
                }
                length => length >= 10 && !reads_as_words(part),
            }
    }

    fn is_now(&self, number: &str) -> bool {
        number.parse().is_ok_and(|time: f64| self.0.iter().any(|now| (time - now).abs() < 30.0 * DAY))
    }

    /// A measure, such as a latitude or a time with its fraction.
    fn is_decimal(&self, field: &str) -> bool {
        let whole = field.split_once('.').filter(|_| field.parse::<f64>().is_ok()).map(|(whole, _)| whole);
        whole.is_some_and(|whole| whole.len() > 1 && (whole.len() < 5 || self.is_time(whole)))
    }

    fn add_parts(&self, text: &str, found: &mut IndexSet<String>) {
        let text = NOT_IDENTIFYING.replace_all(text, " ");
        let whole =
            WHOLE_PARTS.captures_iter(&text).map(|part| part.name("client").unwrap_or(part.get_match()).as_str());
        let is_id = |part: &&str| !part.split('.').all(|number| self.is_now(number)) && !part.starts_with("00000000");
        found.extend(whole.filter(is_id).flat_map(spellings));
        let rest = WHOLE_PARTS.replace_all(&text, " ");
        let fields = rest.split(|character: char| !character.is_ascii_alphanumeric() && !"._+/-".contains(character));
        for field in fields.filter(|field| !self.is_decimal(field)) {
            let atoms: Vec<_> = field.split(['.', '_', '+', '/', '-']).filter(|atom| self.is_random(atom)).collect();
            if !atoms.is_empty() || is_base64_id(field) {
                found.extend(
                    [field].into_iter().chain(atoms).filter(|part| part.len() <= LONGEST_PART).map(String::from),
                );
            }
        }
    }

    /// The whole value, if it is one or holds one, and then its parts. A user who asks for one value means it.
    pub fn identifiers_in(&self, key: &str, value: &str, is_asked_for: bool) -> IndexSet<String> {
        let (value, mut found) = (value.trim_matches('"'), IndexSet::new());
        if value.len() < SHORTEST
            || value.len() > LONGEST_SEARCHED
            || value.contains(MARK)
            || SAME_FOR_MANY.is_match(key)
        {
            return found;
        }
        let readings = readings(value);
        let is_said_to_be_a_time = NAMES_A_TIME.is_match(key) && value.len() == 10 && value.parse::<u32>().is_ok();
        if is_said_to_be_a_time
            || readings
                .iter()
                .any(|reading| ["http://", "https://"].iter().any(|scheme| reading.text.starts_with(scheme)))
        {
            return found;
        }
        for reading in readings {
            // Random bytes hold short runs of letters by chance, and escapes make parts of words look like numbers.
            let is_chance = reading.layers.contains(&"base64") && !reading.text.contains(['{', '=', '|', ':']);
            if is_chance || reading.text.contains("%2") || reading.text.contains("%3") || reading.text.contains("%7") {
                continue;
            }
            if value.len() <= LONGEST_WHOLE {
                self.add_parts(&reading.text, &mut found);
            } else {
                VISITORS_MEMBER.captures_iter(&reading.text).for_each(|member| self.add_parts(&member[1], &mut found));
            }
        }
        let plain = percent_decode_str(value).decode_utf8_lossy();
        let plain = plain.trim_matches('"');
        let is_word = plain.len() < 12 && !plain.contains(|digit: char| digit.is_ascii_digit());
        let is_said_to_be_one = if is_asked_for { plain.len() >= 8 } else { NAMES_AN_ID.is_match(key) && !is_word };
        let is_one = is_said_to_be_one && !self.is_time(plain) && !NOT_IDENTIFYING.is_match(plain);
        if value.len() <= LONGEST_WHOLE && (is_one || !found.is_empty()) {
            found = [value]
                .into_iter()
                .chain(spellings(plain).iter().map(String::as_str))
                .map(String::from)
                .chain(found)
                .collect();
        }
        found.retain(|token| token.len() >= SHORTEST && !key.contains(&**token));
        found
    }
}

#[test]
fn ids_are_found_in_their_parts_and_times_agents_and_urls_are_none() {
    let clocks = Clocks(vec![1_799_096_239.0]);
    let ids = |value| Vec::from_iter(clocks.identifiers_in("key", value, false));
    assert_eq!(ids("GA1.2.1533389031.1799096239"), ["GA1.2.1533389031.1799096239", "1533389031.1799096239"]);
    assert!(ids("MCMID%7C18530238028557389295").contains(&"18530238028557389295".into()));
    assert!(
        ids(r#"{"id":"5f06002a-bd07-4b4a-b0ca-035776bd7517"}"#)
            .contains(&"5f06002a-bd07-4b4a-b0ca-035776bd7517".into())
    );
    for plain in [
        "1799096239",
        "1799096239123",
        "myhrg6j7",
        "1799096239.1799096240",
        "2027-01-04T20:57:18.123Z",
        "Mon%2C%2004%20Jan%202027%2020:57:18%20GMT",
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0 Safari/537.36",
        "https%3A%2F%2Fwww.example.com%2Fitem%2Fa8f3k2l9x7",
        "1366x768",
        "2027年度",
        "/products/12345678",
        "v2.14.0-9f3ab21",
        "aHR0cHM6Ly93d3cuZXhhbXBsZS5jb20vaXRlbS9hOGYzazJsOXg3",
        r#"{"lastVisit":1790000000}"#,
        "subscriptions",
        "Europe/Amsterdam",
        "52.37021570",
        "undefinedCookieQuickTest",
    ] {
        assert_eq!(ids(plain), [""; 0], "{plain}");
    }
}

#[test]
fn nearly_every_id_of_the_usual_generators_is_found() {
    let clocks = Clocks(vec![1_799_096_239.0]);
    let generators = [(36, 11), (16, 8), (16, 32), (10, 10), (62, 16), (64, 21)];
    for (base, length) in generators {
        let letter = |byte: &u8| {
            b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"[*byte as usize % base] as char
        };
        let id = |seed: u32| {
            String::from_iter(<sha2::Sha256 as sha2::Digest>::digest(seed.to_le_bytes())[..length].iter().map(letter))
        };
        let missed = (0..1000).filter(|&seed| clocks.identifiers_in("key", &id(seed), false).is_empty()).count();
        assert!(missed <= 10, "{missed} of {length} characters in base {base}");
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_value_of_any_text_gives_only_tokens_that_are_long_enough(value in "(20|1[0-9]|[年é😀%=.\"]|[a-zA-Z0-9+/]){0,16}") {
        assert!(Clocks(vec![1.8e9]).identifiers_in("user_id", &value, false).iter().all(|token| token.len() >= SHORTEST));
    }
}
