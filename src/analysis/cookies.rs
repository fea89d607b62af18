//! What a line that sets a cookie really does: its attributes can make it a deletion, or void.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use url::{Host, Url};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// `line` starts with the cookie, or with just its value. The last of a name counts.
fn attribute<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let attributes = line.split(';').skip(1).map(|attribute| attribute.split_once('=').unwrap_or((attribute, "")));
    attributes.filter(|(given, _)| given.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim()).last()
}

/// Unix seconds, by RFC 6265, which takes a date's parts in nearly any order and spelling.
pub fn date(text: &str) -> Option<i64> {
    let parts = || text.split(|character: char| !character.is_ascii_alphanumeric() && character != ':');
    let time: Vec<_> = parts().find(|part| part.contains(':'))?.split(':').map(str::parse).collect();
    let [Ok(hour), Ok(minute), Ok(second)] = time[..] else { return None };
    let month = parts().find_map(|part| (1..).zip(MONTHS).find(|(_, name)| part.to_lowercase().starts_with(name)))?.0;
    let mut numbers = parts().filter_map(|part| part.parse::<i16>().ok());
    let (day, year) = (numbers.next()?.try_into().ok()?, numbers.next()?);
    let century = match year {
        ..70 => 2000,
        70..100 => 1900,
        _ => 0,
    };
    let date = DateTime::new(century + year, month, day, hour, minute, second, 0).ok()?;
    Some(TimeZone::UTC.to_timestamp(date).ok()?.as_second())
}

pub fn is_deletion(line: &str, now: f64) -> bool {
    match attribute(line, "max-age").and_then(|age| age.parse::<i64>().ok()) {
        Some(age) => age <= 0,
        None => attribute(line, "expires").and_then(date).is_some_and(|expiry| expiry as f64 <= now),
    }
}

/// Whether the browser is sure to refuse this line from a script of that origin.
pub fn is_refused(line: &str, origin: &Url, is_cross_site: bool) -> bool {
    let has = |name| attribute(line, name).is_some();
    let goes_anywhere = attribute(line, "samesite").is_some_and(|rule| rule.eq_ignore_ascii_case("none"));
    has_foreign_domain(line, origin)
        || has("httponly")
        || attribute(line, "partitioned") == Some("") && !has("secure")
        || has("secure") && !is_trusted(origin)
        || if goes_anywhere { !has("secure") } else { is_cross_site }
}

fn is_trusted(origin: &Url) -> bool {
    origin.scheme() == "https"
        || origin.host().is_some_and(|host| match host {
            Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        })
}

/// Scripts try one domain after another to find the widest that is allowed.
fn has_foreign_domain(line: &str, origin: &Url) -> bool {
    let Some(given) = attribute(line, "domain").filter(|domain| !domain.is_empty()) else { return false };
    let domain = given.strip_prefix('.').unwrap_or(given).to_ascii_lowercase();
    let host = origin.host_str().unwrap_or_default();
    let is_above = host.ends_with(&format!(".{domain}")) && psl::suffix_str(&domain) != Some(&domain);
    domain != host && !is_above
}

#[test]
fn a_past_expiry_in_any_spelling_deletes_unless_an_age_overrides_it() {
    let deletes = |attributes| is_deletion(&format!("a=1; {attributes}"), 1e9);
    for past in [
        "Max-Age=0",
        "max-age=-99; expires=Fri, 01 Jan 2100 00:00:00 GMT",
        "expires=Thu, 01 Jan 1970 00:00:00 UTC",
        "Expires=Thursday, 01-Jan-70 00:00:01 GMT",
        "expires=Thu Jan 01 1970 01:00:00 GMT+0100 (CET)",
    ] {
        assert!(deletes(past), "{past}");
    }
    for lasting in
        ["path=/", "expires=0", "expires=Fri, 01-Jan-38 00:00:00 GMT", "expires=1 Jan 1970 00:00:00; max-age=9"]
    {
        assert!(!deletes(lasting), "{lasting}");
    }
}
