//! Tells a page from what stands in front of one: a login wall or a bot challenge. Both are judged
//! by what the page offers, not by the words it mentions.

use std::sync::LazyLock;

use scraper::{Html, Selector};
use url::Url;

use super::Content;
use super::fields::field_type;
use super::furniture::{is_cookie_notice, is_furniture};
use super::outline::Part;
use super::words::count_words;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Barrier {
    Login,
    /// By the vendor's name.
    Challenge(&'static str),
}

/// No challenge page says more than this.
const MAX_CHALLENGE_WORDS: usize = 250;
/// What a login page may say besides its form, navigation and footer.
const MAX_WORDS_AROUND_LOGIN: usize = 60;
/// A name, a password, and such as a company and a code.
const MAX_LOGIN_FIELDS: usize = 4;

/// Elements of the challenge itself, and not of the passive scripts that these vendors put in ordinary pages.
const CHALLENGE_ELEMENTS: &[(&str, &str)] = &[
    (
        "Cloudflare",
        "script[src*='/orchestrate/chl_page'], script[src*='/orchestrate/managed'], #challenge-form, #challenge-running, #challenge-error-text, #cf-error-details, #cf-challenge-running, .cf-browser-verification",
    ),
    ("Akamai", "#sec-if-cpt-container, #sec-cpt-if"),
    ("Imperva", "iframe[src*='_Incapsula_Resource']"),
    ("DataDome", "iframe[src*='captcha-delivery.com'], script[src*='captcha-delivery.com']"),
    ("PerimeterX", "#px-captcha"),
    ("AWS WAF", "head:has(script[src*='awswaf.com']) + body :is(#challenge-container, #captcha-container)"),
    ("DDoS-Guard", "script[src*='ddos-guard/js-challenge'], #ddg-l10n-title"),
    ("Anubis", "#anubis_challenge"),
    ("Google", "form#captcha-form"),
    ("Amazon", "form[action*='validateCaptcha']"),
];

/// The start of a title, and words that only the real page has with it. Both are in lower case.
const CHALLENGE_TEXTS: &[(&str, &str, &str)] = &[
    ("Cloudflare", "just a moment", "checking your browser"),
    ("Cloudflare", "just a moment", "enable javascript and cookies"),
    ("Cloudflare", "just a moment", "you are human"),
    ("Cloudflare", "just a moment", "connection is secure"),
    ("Cloudflare", "attention required", "cloudflare"),
    ("Akamai", "access denied", "reference #"),
    ("Imperva", "pardon our interruption", "bot"),
    ("Imperva", "", "request unsuccessful. incapsula incident id"),
    ("PerimeterX", "access to this page has been denied", ""),
    ("Sucuri", "sucuri website firewall", ""),
    ("F5", "request rejected", "support id"),
    ("Vercel", "vercel security checkpoint", ""),
];

const SIGN_IN_WORDS: &[&str] = &[
    "log in",
    "login",
    "log-in",
    "logon",
    "sign in",
    "signin",
    "sign-in",
    "sign on",
    "single sign",
    "anmelden",
    "anmeldung",
    "einloggen",
    "se connecter",
    "iniciar sesión",
    "inicia sesión",
    "accedi",
    "inloggen",
    "logga in",
    "logg inn",
    "kirjaudu",
    "zaloguj",
    "logowanie",
    "přihlá",
    "войти",
    "увійти",
    "ログイン",
    "サインイン",
    "登录",
    "登入",
    "로그인",
    "تسجيل الدخول",
    "התחבר",
    "đăng nhập",
    "เข้าสู่ระบบ",
    "लॉग इन",
];

/// These also mean an entrance or a connection, so they count only alone or beside a word for an account.
const EVERYDAY_SIGN_IN_WORDS: [&str; 6] = ["connexion", "acceder", "entrar", "giriş", "вход", "masuk"];
const ACCOUNT_WORDS: [&str; 12] = [
    "compte",
    "espace",
    "cuenta",
    "conta",
    "hesabınıza",
    "yap",
    "yapın",
    "аккаунт",
    "кабинет",
    "систему",
    "сайт",
    "akun",
];

pub fn barrier(document: &Html, root: Part, content: &Content, url: &Url) -> Option<Barrier> {
    let is_short = content.word_count <= MAX_CHALLENGE_WORDS;
    let vendor = is_short.then(|| challenge_vendor(document, root, &content.title)).flatten();
    vendor
        .map(Barrier::Challenge)
        .or_else(|| is_login_wall(root, content, url).then_some(Barrier::Login))
        .or_else(|| is_bare_captcha(document, root, content).then_some(Barrier::Challenge("captcha")))
}

fn challenge_vendor(document: &Html, root: Part, title: &str) -> Option<&'static str> {
    static SELECTORS: LazyLock<Vec<Selector>> = LazyLock::new(|| {
        CHALLENGE_ELEMENTS.iter().map(|(_, css)| Selector::parse(css).expect("it is valid")).collect()
    });
    let by_element = SELECTORS
        .iter()
        .position(|selector| document.select(selector).next().is_some())
        .map(|index| CHALLENGE_ELEMENTS[index].0);
    let (title, text) = (
        title.to_lowercase(),
        root.text_without(|part| matches!(part.name(), "pre" | "code" | "blockquote" | "q")).to_lowercase(),
    );
    by_element.or_else(|| {
        Some(CHALLENGE_TEXTS.iter().find(|(_, start, words)| title.starts_with(start) && text.contains(words))?.0)
    })
}

fn is_bare_captcha(document: &Html, root: Part, content: &Content) -> bool {
    static WIDGET: LazyLock<Selector> =
        LazyLock::new(|| Selector::parse(".g-recaptcha, .h-captcha, .cf-turnstile").expect("it is valid"));
    let is_the_captchas = |field: Part| field.attr("name").is_some_and(|name| name.ends_with("-response"));
    content.word_count <= MAX_WORDS_AROUND_LOGIN
        && document.select(&WIDGET).next().is_some()
        && typed_fields(root).all(is_the_captchas)
}

fn typed_fields<'a>(part: Part<'a>) -> impl Iterator<Item = Part<'a>> {
    let is_typed =
        |field: &Part| matches!(&*field_type(*field), "text" | "email" | "tel" | "password" | "number" | "textarea");
    part.subtree().filter(|field| matches!(field.name(), "input" | "textarea")).filter(is_typed)
}

fn says_sign_in(text: &str) -> bool {
    let text = text.to_lowercase();
    // "Designing" holds "signin", while scripts without spaces have no word starts to look for.
    let starts_word = |(at, words): (usize, &str)| !words.is_ascii() || !text[..at].ends_with(char::is_alphabetic);
    let is_everyday_sign_in = |phrase: &str| {
        let words: Vec<_> =
            phrase.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        words.iter().any(|word| EVERYDAY_SIGN_IN_WORDS.contains(word))
            && (words.len() == 1 || words.iter().any(|word| ACCOUNT_WORDS.contains(word)))
    };
    SIGN_IN_WORDS.iter().any(|words| text.match_indices(words).any(starts_word))
        || text.split(['|', '-', '–', '—', ':', '·', '/']).any(is_everyday_sign_in)
}

fn says_register(text: &str) -> bool {
    const WORDS: &str = "regist|rejestr|sign up|signup|sign-up|create a|create your|join|inscri|cadastr|konto erstellen|aanmeld|регистр|注册|登録|가입";
    let text = text.to_lowercase();
    WORDS.split('|').any(|words| text.contains(words))
}

fn is_login_wall(root: Part, content: &Content, url: &Url) -> bool {
    let is_aside = |part: Part| {
        let is_modal = part.attr("aria-hidden") == Some("true")
            || part.attr("class").is_some_and(|class| class.split(' ').any(|name| name == "modal"));
        !part.name().is_empty() && (part.is_hidden() || is_modal || is_cookie_notice(part) || is_furniture(part, root))
    };
    // Room for a footer that lists every country.
    if content.word_count > 1500 {
        return false;
    }
    let is_central = |part: &Part| !is_aside(*part) && !part.ancestors().any(is_aside);
    let fields: Vec<_> = typed_fields(root).filter(is_central).collect();
    let passwords: Vec<_> = fields.iter().filter(|field| field_type(**field) == "password").collect();
    let form = passwords
        .first()
        .copied()
        .or(fields.first())
        .and_then(|field| field.ancestors().find(|above| above.name() == "form"));
    let is_form = |part: Part| {
        form.is_some_and(|form| form.index == part.index && count_words(form.span()) <= 2 * MAX_WORDS_AROUND_LOGIN)
    };
    let words_around = count_words(&root.text_without(|part| is_aside(part) || is_form(part)));
    if words_around > MAX_WORDS_AROUND_LOGIN {
        return false;
    }
    let heading = root
        .subtree()
        .filter(|part| matches!(part.name(), "h1" | "h2" | "h3"))
        .find(is_central)
        .map(Part::text)
        .unwrap_or_default();
    let is_titled = says_sign_in(&content.title) || says_sign_in(&heading);
    let has_content = root
        .named("article")
        .chain(root.named("pre"))
        .any(|part| is_central(&part) && !fields.iter().any(|field| part.contains(*field)));
    if !passwords.is_empty() {
        let submits =
            |part: Part| matches!(part.name(), "button" | "input") && matches!(&*field_type(part), "submit" | "image");
        let asks_who = fields.len() > passwords.len();
        // A registration can be long too, but says that it is one.
        let buttons = form.into_iter().flat_map(|form| form.subtree().filter(|part| submits(*part)));
        let mut labels =
            buttons.map(|button| button.text() + &button.attr_text("value")).chain([content.title.clone(), heading]);
        if fields.len() > MAX_LOGIN_FIELDS && !is_titled && !labels.any(|label| says_register(&label)) {
            return false;
        }
        // With no name to give, it changes or rates a password, unless it is one that unlocks the page.
        return !has_content
            && (asks_who
                || passwords.len() == 1 && (is_titled || form.is_some_and(|form| form.subtree().any(submits))));
    }
    let is_provider = |part: &Part| {
        let leads = part.attr("href").or(part.attr("action")).unwrap_or_default().to_lowercase();
        matches!(part.name(), "a" | "button" | "form")
            && (["oauth", "sso", "saml", "/auth", "oidc"].iter().any(|word| leads.contains(word))
                || part.name() == "button")
    };
    let names_user = |field: &Part| field.keyword("autocomplete").is_some_and(|hint| hint.starts_with("username"));
    match fields.len() {
        0 => {
            is_titled
                && !has_content
                && words_around <= 40
                && root.subtree().filter(is_provider).any(|part| is_central(&part))
        }
        1 | 2 => {
            !has_content
                && fields.iter().all(|field| field.name() == "input")
                && (is_titled || fields.iter().any(names_user) || says_sign_in(url.path()))
        }
        _ => false,
    }
}
