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

/// URLs, user agents, dates, and the keys of JSON.
static NOT_IDENTIFYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(https?:)?(//|\\/\\/)[a-z0-9-]+[.:][^\s"'|]*|https?(:|%3A|%253A)[^\s"'|&]*|Mozilla/[^"|&]*|"[^"]*" ?:"#,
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
/// These look random and are the same for many: strings of consent choices, and cookies with only a hash of the site.
static SAME_FOR_MANY: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)eu(pub)?consent|addtl_consent|tc_?string|gpp|FCCDCF|^__utm[bcz]$"));

/// Such an id has hyphens and underscores anywhere, and can fall apart into pieces that are too short to judge.
fn is_base64_id(field: &str) -> bool {
    let [capitals, small] = [char::is_uppercase, char::is_lowercase].map(|case| field.matches(case).count());
    field.len() >= 16 && !field.contains('.') && 3 * capitals >= field.len() && 5 * small >= field.len()
}

/// A form writes a space as a plus.
pub fn spellings(value: &str) -> [String; 2] {
    [value.into(), value.replace(' ', "+")]
}

/// The Unix times that a visit had. They differ for a page that was replayed from an archive.
pub struct Clocks(pub Vec<f64>);

impl Clocks {
    /// Whether digits read as a time of the visit or an expiry soon after, in any unit, or as a date.
    fn is_time(&self, digits: &str) -> bool {
        let seconds = digits.get(..10).and_then(|start| start.parse::<f64>().ok()).unwrap_or_default();
        let is_date = || digits.starts_with("20") && jiff::civil::Date::strptime("%Y%m%d", &digits[..8]).is_ok();
        match digits.len() {
            8 | 12 | 14 => is_date(),
            10 => is_date() || self.0.iter().any(|now| (now - 30.0 * DAY..now + 800.0 * DAY).contains(&seconds)),
            13 | 16 => (1.2e9..2.2e9).contains(&seconds),
            _ => false,
        }
    }

    fn is_random(&self, part: &str) -> bool {
        let kinds: Vec<_> = part.bytes().map(|byte| (byte.is_ascii_digit(), byte.is_ascii_uppercase())).collect();
        let switches = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let digits = kinds.iter().filter(|(is_digit, _)| *is_digit).count();
        let vowels = part.bytes().filter(|letter| b"aeiouyAEIOUY".contains(letter)).count();
        let is_varied = part.bytes().collect::<IndexSet<_>>().len() > 3;
        is_varied
            && match digits {
                _ if digits == part.len() => digits >= 8 && !self.is_time(part),
                0 => part.len() >= 10 && (2 * switches >= part.len() || 6 * vowels < part.len()),
                _ => {
                    part.len() >= SHORTEST
                        && (digits >= 5 || switches >= 3 && 4 * switches >= part.len() || part.len() >= 20)
                }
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
        found.extend(whole.filter(is_id).map(String::from));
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
        for reading in readings(value) {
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
        found.retain(|token| !key.contains(&**token));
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
        "1799096239.1799096240",
        "2027-01-04T20:57:18.123Z",
        "Mon%2C%2004%20Jan%202027%2020:57:18%20GMT",
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0 Safari/537.36",
        "https%3A%2F%2Fwww.example.com%2Fitem%2Fa8f3k2l9x7",
        "1366x768",
        "Europe/Amsterdam",
        "52.37021570",
        "undefinedCookieQuickTest",
    ] {
        assert_eq!(ids(plain), [""; 0], "{plain}");
    }
}
