//! Decides which links are followed. It is a pure function of the link, its page and the options.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use crate::config::{CrawlConfig, Scope};
use crate::scan::Entry;
use crate::task::{Skip, Task};
use crate::urls::{UrlKey, route};
use crate::urls::{host_without_www, is_web, party_of};

const MAX_URL_BYTES: usize = 4096;
const MAX_SEGMENT_REPEATS: usize = 4;
const NOT_PAGES: [&str; 44] = [
    "7z", "apk", "avi", "avif", "bin", "bmp", "bz2", "csv", "deb", "dmg", "doc", "docx", "epub", "exe", "gif", "gz",
    "ico", "iso", "jar", "jpeg", "jpg", "mkv", "mov", "mp3", "mp4", "msi", "ogg", "pdf", "png", "ppt", "pptx", "rar",
    "rpm", "svg", "tar", "tgz", "wav", "webm", "webp", "woff2", "xls", "xlsx", "xz", "zip",
];

/// As patterns, in which a space stands for any separator or none.
const LOG_OUT: [&str; 8] = [
    "(log|sign) (out|off)|abmelden|abmeldung|ausloggen|afmelden|uitloggen|logga ut|logg ut|log ud|kirjaudu ulos",
    "d[eé]connexion|se d[eé]connecter|cerrar sesi[oó]n|desconectar|sair|(terminar|encerrar) sess[aã]o|esci|disconnetti|deconectare",
    "wyloguj( si[eę])?|odhl[aá]sit( se)?|odhl[aá]si[tť]( sa)?|odjava|kijelentkez[eé]s|atsijungti|izrakst[iī]ties|logi v[aä]lja",
    "выйти|выход|вийти|изход|αποσύνδεση|[cç][iı]k[iı][sş] yap|oturumu kapat",
    "تسجيل الخروج|خروج|התנתק(ות)?",
    "लॉग आउट|ออกจากระบบ|[dđ][aă]ng xu[aấ]t|keluar",
    "ログアウト|サインアウト|로그아웃",
    "退出(登[录錄入])?|登出|注销",
];

/// The links of one page, or of its site's sitemaps.
pub struct Links<'a> {
    config: &'a CrawlConfig,
    task: Task,
    page: Url,
    anchor: Url,
    from_public: bool,
    seen: HashSet<UrlKey>,
}

pub fn extension(url: &Url) -> String {
    url.path()
        .rsplit('/')
        .next()
        .and_then(|name| name.rsplit_once('.'))
        .map(|(_, extension)| extension.to_ascii_lowercase())
        .unwrap_or_default()
}

/// `/logout` or `?action=sign_out`, and not an article on `/how-to-log-out-safely`.
pub fn logs_out(url: &Url, text: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words = LOG_OUT.join("|").replace(' ', "[-_ ]?");
        Regex::new(&format!(r"(^|[/?&=#])(do|user|account|auth|session|saml|sso|wp)?[-_]?({words})($|[/?&=.;#])"))
            .expect("it is valid")
    });
    WORDS.is_match(
        &percent_encoding::percent_decode_str(&url[url::Position::BeforePath..]).decode_utf8_lossy().to_lowercase(),
    ) || text.len() < 40 && WORDS.is_match(&text.to_lowercase())
}

/// A path with no extension counts as a folder.
fn is_under(url: &Url, anchor: &Url) -> bool {
    let folder = if extension(anchor).is_empty() {
        anchor.path().trim_end_matches('/')
    } else {
        anchor.path().rsplit_once('/').map_or("", |(folder, _)| folder)
    };
    url.path().strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a page is still on the site that was asked for, as after a redirect to `https` or `www`.
pub fn stayed_on_site(asked: &Url, page: &Url) -> bool {
    party_of(page) == party_of(asked)
        && (page.port() == asked.port() || (asked.scheme(), page.scheme()) == ("http", "https"))
}

fn without_numbers(url: &Url) -> String {
    url.path().split(|character: char| character.is_ascii_digit()).filter(|piece| !piece.is_empty()).collect()
}

impl<'a> Links<'a> {
    /// A seed that redirects within its site takes the scope with it.
    pub fn new(config: &'a CrawlConfig, task: &Task, asked: &Url, page: &Url, from_public: bool) -> Self {
        let mut own = if stayed_on_site(asked, page) { page.clone() } else { asked.clone() };
        let is_in_folder = page.path().ends_with('/') || !extension(page).is_empty();
        let has_moved = is_in_folder && !is_under(page, asked) && !is_under(asked, page);
        if config.options.scope == Scope::Prefix && page.path() != format!("{}/", asked.path()) && !has_moved {
            own.set_path(asked.path());
        }
        let anchor = task.anchor.as_ref().and_then(|anchor| anchor.parse().ok()).unwrap_or(own);
        Self {
            config,
            task: task.clone(),
            page: page.clone(),
            anchor,
            from_public,
            seen: HashSet::from([UrlKey::of(asked), UrlKey::of(page)]),
        }
    }

    fn is_in_scope(&self, url: &Url) -> bool {
        let same_host = host_without_www(url) == host_without_www(&self.anchor) && url.port() == self.anchor.port();
        match self.config.options.scope {
            Scope::Host => same_host,
            Scope::Domain => party_of(url) == party_of(&self.anchor),
            Scope::Prefix => same_host && is_under(url, &self.anchor),
        }
    }

    /// What keeps a URL from being fetched at all, as a page or as a file.
    pub fn objection(config: &CrawlConfig, url: &Url, text: &str) -> Option<Skip> {
        match () {
            _ if !is_web(url) => Some(Skip::NotHttp),
            _ if config.exclude.is_match(url.as_str()) => Some(Skip::Excluded),
            _ if logs_out(url, text) => Some(Skip::LogOut),
            _ if !url.username().is_empty() || config.secrets.occur_in(url.as_str()) => Some(Skip::HoldsSecret),
            _ => None,
        }
    }

    fn judge(&self, url: &Url, text: &str, is_listed: bool) -> Result<Task, Skip> {
        let (options, include) = (&self.config.options, &self.config.include);
        if is_web(url) && !self.is_in_scope(url) {
            return Err(Skip::OutOfScope);
        }
        Self::objection(self.config, url, text).map_or(Ok(()), Err)?;
        let is_alike = !is_listed && without_numbers(url) == without_numbers(&self.page);
        let run = if is_alike { self.task.run + 1 } else { 0 };
        let segments = || url.path().split('/').filter(|segment| !segment.is_empty());
        let repeats =
            || segments().any(|segment| segments().filter(|other| *other == segment).count() > MAX_SEGMENT_REPEATS);
        match () {
            _ if !include.is_empty() && !include.is_match(url.as_str()) => Err(Skip::Excluded),
            _ if NOT_PAGES.contains(&&*extension(url)) => Err(Skip::NotAPage),
            _ if !is_listed && self.task.depth >= options.depth => Err(Skip::TooDeep),
            _ if run > options.max_variants || url.as_str().len() > MAX_URL_BYTES || repeats() => Err(Skip::Trap),
            _ => Ok(Task {
                url: if route(url).is_some() { url.as_str() } else { &url[..url::Position::AfterQuery] }.into(),
                depth: self.task.depth + 1,
                anchor: Some(self.anchor[..url::Position::AfterPath].into()),
                from_public: self.from_public,
                run,
                is_variant: is_alike
                    && url.path() == self.page.path()
                    && url.query().is_some()
                    && url.query() != self.page.query(),
                ..Task::default()
            }),
        }
    }

    /// A URL that a sitemap lists is followed whatever `--depth` says.
    pub fn add(&mut self, url: &Url, text: &str, is_listed: bool, entry: &mut Entry) {
        let key = UrlKey::of(url);
        if self.seen.insert(key) {
            match self.judge(url, text, is_listed) {
                Ok(task) => entry.found.push(task),
                Err(reason) => entry.skipped.push((key, reason)),
            }
        }
    }
}

#[test]
fn a_log_out_link_is_known_in_many_languages_and_an_article_about_it_is_not() {
    let logs_out = |path: &str| logs_out(&format!("https://a.test{path}").parse().unwrap(), "");
    assert_eq!(["/afmelden", "/wyloguj-sie", "/выйти", "/?do=logga_ut", "/sair"].map(logs_out), [true; 5]);
    assert_eq!(["/how-to-log-out-safely", "/corsair", "/escitalopram"].map(logs_out), [false; 3]);
}
