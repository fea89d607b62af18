//! What a line that sets a cookie really does: its attributes can make it a deletion, or void.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use url::Url;

use crate::capture::split_cookie;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// `line` starts with the cookie, or with just its value. The last of a name counts.
fn attribute<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let attributes = line.split(';').skip(1).map(split_cookie);
    attributes.filter(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value).last()
}

/// Unix seconds, by RFC 6265, which takes a date's parts in nearly any order and spelling.
fn date(text: &str) -> Option<i64> {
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

/// Scripts try one domain after another to find the widest that is allowed.
pub fn has_foreign_domain(line: &str, document_url: &str) -> bool {
    let domain = attribute(line, "domain").unwrap_or_default().trim_start_matches('.').to_ascii_lowercase();
    let url = Url::parse(document_url).ok();
    url.as_ref().and_then(Url::host_str).is_some_and(|host| {
        let is_above = host.ends_with(&format!(".{domain}")) && psl::suffix_str(&domain) != Some(&domain);
        !domain.is_empty() && domain != host && !is_above
    })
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
