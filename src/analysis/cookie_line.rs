//! What a line that sets a cookie really does: its attributes can make it a deletion, or void.

use jiff::civil::DateTime;
use url::{Host, Url};

use crate::capture::cookie_in;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Chromium keeps no cookie for longer.
const MAX_LIFETIME_SECONDS: i64 = 400 * 86_400;
const MAX_COOKIE_BYTES: usize = 4096;

/// The last of a name counts.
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
    Some(date.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs())
}

/// A cookie as the jar would hold it.
#[derive(Clone, Debug)]
pub struct CookieLine {
    /// With a leading dot if subdomains get it too.
    pub domain: String,
    pub path: String,
    /// In seconds. A session cookie has none.
    pub lifetime: Option<i64>,
    pub secure: bool,
    pub http_only: bool,
    pub same_site: Option<&'static str>,
    pub partitioned: bool,
}

/// Where a script sets a cookie.
pub struct Setting {
    pub url: Url,
    /// Whether another site holds its frame.
    pub is_cross_site: bool,
    pub blocks_third_parties: bool,
}

impl CookieLine {
    /// `now` is in Unix seconds, by the clock of whoever wrote the line.
    pub fn read(line: &str, url: &Url, now: f64) -> Self {
        let has = |name| attribute(line, name).is_some();
        let domain = attribute(line, "domain").filter(|domain| !domain.is_empty());
        let domain = domain.map(|domain| domain.strip_prefix('.').unwrap_or(domain).to_ascii_lowercase());
        let folder = url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
        let host = url.host_str().unwrap_or_default();
        // An address or a public suffix has no subdomains to share a cookie with.
        let is_shared =
            |domain: &String| domain != host || url.domain().and_then(crate::urls::registrable_domain).is_some();
        let until = |expiry: i64| expiry - now as i64;
        let age = attribute(line, "max-age").and_then(|age| age.parse::<i128>().ok());
        let age = age.map(|age| age.clamp(0, MAX_LIFETIME_SECONDS.into()) as i64);
        let same_site = attribute(line, "samesite").unwrap_or_default();
        Self {
            domain: domain.filter(is_shared).map_or(host.into(), |domain| format!(".{domain}")),
            path: attribute(line, "path").filter(|path| path.starts_with('/')).or(folder).unwrap_or("/").into(),
            lifetime: age
                .or_else(|| attribute(line, "expires").and_then(date).map(until))
                .map(|age| age.min(MAX_LIFETIME_SECONDS)),
            secure: has("secure"),
            http_only: has("httponly"),
            same_site: ["Strict", "Lax", "None"].into_iter().find(|rule| rule.eq_ignore_ascii_case(same_site)),
            partitioned: has("partitioned"),
        }
    }

    pub fn is_deletion(&self) -> bool {
        self.lifetime.is_some_and(|seconds| seconds <= 0)
    }

    pub fn host(&self) -> &str {
        self.domain.strip_prefix('.').unwrap_or(&self.domain)
    }

    /// Why the browser refuses this from a script. The reasons have the names that it gives to a header's.
    pub fn refusal(
        &self,
        line: &str,
        Setting { url, is_cross_site, blocks_third_parties }: &Setting,
    ) -> Option<&'static str> {
        let ((name, value), host) = (cookie_in(line), url.host_str().unwrap_or_default());
        let has_prefix =
            |prefix: &str| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        // Scripts try one domain after another to find the widest that is allowed.
        let is_above = host.ends_with(&self.domain)
            && crate::urls::public_suffix(self.host()) != Some(self.host())
            && url.domain().is_some();
        let goes_anywhere = self.same_site == Some("None");
        let reasons = [
            ("InvalidDomain", self.host() != host && !is_above),
            ("NameValuePairExceedsMaxSize", name.len() + value.len() > MAX_COOKIE_BYTES),
            ("HttpOnly", self.http_only),
            ("SecureOnly", self.secure && !is_trusted(url) || self.partitioned && !self.secure),
            ("InvalidPrefix", has_prefix("__Secure-") && !self.secure),
            (
                "InvalidPrefix",
                has_prefix("__Host-") && (!self.secure || self.domain != host || attribute(line, "path") != Some("/")),
            ),
            ("SameSiteNoneInsecure", goes_anywhere && !self.secure),
            ("SameSiteLax", *is_cross_site && !goes_anywhere),
            ("UserPreferences", *is_cross_site && *blocks_third_parties && !self.partitioned),
        ];
        reasons.into_iter().find(|(_, holds)| *holds).map(|(reason, _)| reason)
    }
}

pub fn is_trusted(origin: &Url) -> bool {
    origin.scheme() == "https"
        || origin.host().is_some_and(|host| match host {
            Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        })
}

#[test]
fn a_past_expiry_in_any_spelling_deletes_unless_an_age_overrides_it() {
    let deletes = |attributes| {
        CookieLine::read(&format!("a=1; {attributes}"), &"http://a.test".parse().unwrap(), 1e9).is_deletion()
    };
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

#[test]
fn no_cookie_lasts_longer_than_the_browser_allows() {
    for endless in ["expires=Fri, 31 Dec 9999 23:59:59 GMT", "max-age=99999999999999999999"] {
        let cookie = CookieLine::read(&format!("a=1; {endless}"), &"http://a.test".parse().unwrap(), 1e9);
        assert_eq!(cookie.lifetime, Some(MAX_LIFETIME_SECONDS));
    }
}
