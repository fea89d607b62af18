//! What an element's tag and names say that it is for, and what a short text's words say.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::record::outline::Part;

/// Each role's tags, and its words in a `class`, `id`, `role` or the like.
const ROLES: [(&str, &str); 34] = [
    ("nav", "navigation"),
    ("footer", "contentinfo"),
    ("header", ""),
    ("aside", "complementary"),
    ("main", ""),
    ("article", ""),
    ("form fieldset", "form search login signin"),
    ("figure figcaption", "caption credit figure photo image gallery video bildunter"),
    ("ul ol", ""),
    ("table", ""),
    ("details", "faq accordion question answer"),
    ("dialog", "dialog modal popup overlay drawer offcanvas flyout tooltip dropdown lightbox"),
    ("", "nav menu navbar toolbar topbar subnav"),
    ("", "foot footer colophon copyright legal disclaimer disclosure"),
    ("", "header masthead banner hero"),
    ("", "side sidebar aside rail secondary widget marginal"),
    ("", "main content primary inhalt"),
    (
        "",
        "articlebody article-body article__body article-content article__content article-text entry-content post-content post-body post__content story-body prose markdown rich-text richtext wysiwyg rte bodytext",
    ),
    ("", "article post entry story blog text body"),
    ("", "comment kommentar reply replies respond disqus discussion"),
    ("", "message thread topic forum postbody bbwrapper crawler-post"),
    (
        "",
        "related recommend similar popular trending more teaser upsell cross-sell recent latest next prev previous yarpp",
    ),
    ("", "share sharing social follow shariff print"),
    ("", "newsletter subscri signup sign-up cta promo paywall donat optin contact"),
    ("", "author byline bio profile user autor signature avatar"),
    ("", "meta date time tag categor info stats breadcrumb crumb"),
    ("", "toc table-of-contents tableofcontents pagination pager paging jump"),
    ("", "product description detail spec specification feature pdp"),
    ("", "review rating testimonial"),
    ("", "filter facet sort cart refine variant shipping"),
    ("", "card item tile grid list result"),
    ("", "carousel slide swiper slick marquee"),
    ("", "hidden hide mobile sticky fixed collapse"),
    ("", "title headline heading lead intro summary excerpt subtitle standfirst dek"),
];
pub const ROLE_COUNT: usize = ROLES.len();
/// Those whose share of a page says what kind of page it is: `main`, `article`, an article's body, comments, a forum, a product.
pub const TELLING_ROLES: [usize; 6] = [4, 5, 17, 19, 20, 27];

/// Names of what is put into a page and is never its content.
const INTRUDERS: &str = "ad ads adslot adunit adbox adsense adsbygoogle advert advertisement advertising dfp werbung \
    anzeige sponsored taboola outbrain survey feedback onetrust cookiebot didomi usercentrics sr-only visually-hidden \
    visuallyhidden screen-reader-text headerlink";

/// Words of texts that stand around content, in the languages that have most pages.
const PHRASES: [&str; 7] = [
    "related|you may also|you might also|also like|recommended|more from|read next|read more|popular|latest|recent|trending|see also|similar|ähnliche|auch interess|mehr zum|lesen sie|weiterlesen|weitere|meistgelesen|lire aussi|relacionad|leggi anche|zobacz",
    "comment|reply|replies|responses|kommentar|antwort|comentario|komentarz",
    "subscribe|newsletter|sign up|inbox|email|e-mail|log in|sign in|register|abonn|anmeld|suscr|donat|spende",
    "share|facebook|twitter|instagram|linkedin|whatsapp|pinterest|follow us|teilen|partager|compartir",
    "©|copyright|rights reserved|privacy|cookie|terms of|javascript|browser|affiliate|datenschutz|impressum",
    "posted|published|updated|min read|written by|about the author|tags|tagged|categor|filed under|veröffentlicht|schlagw|kategorie|photo|foto|bild:|image:|credit|getty|source:|quelle",
    "$|€|£|add to cart|add to bag|in stock|warenkorb",
];
pub const PHRASE_COUNT: usize = PHRASES.len();

/// Finds words, and gives a bit for each group that has one.
struct Finder {
    words: AhoCorasick,
    groups: Vec<usize>,
}

impl Finder {
    fn new<'a, W: Iterator<Item = &'a str>>(groups: impl Iterator<Item = W>) -> Self {
        let (groups, words): (Vec<_>, Vec<_>) =
            groups.enumerate().flat_map(|(group, words)| words.map(move |word| (group, word))).unzip();
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).kind(Some(aho_corasick::AhoCorasickKind::DFA));
        Self { words: builder.build(words).expect("they are few"), groups }
    }

    /// `counts` is asked whether a word at a range of the text is one.
    fn find(&self, text: &str, counts: impl Fn(usize, usize, usize) -> bool) -> u64 {
        let found = self.words.find_overlapping_iter(text).map(|found| (self.groups[found.pattern()], found));
        found.filter(|(group, at)| counts(*group, at.start(), at.end())).fold(0, |bits, (group, _)| bits | 1 << group)
    }
}

/// As `ad` is in `top-ad` and `topAd`, and not in `thread`.
fn is_whole_word(name: &[u8], start: usize, end: usize) -> bool {
    let starts = start == 0
        || !name[start - 1].is_ascii_alphanumeric()
        || name[start].is_ascii_uppercase() && name[start - 1].is_ascii_lowercase();
    let end = end + usize::from(name.get(end) == Some(&b's'));
    starts && !name.get(end).is_some_and(u8::is_ascii_lowercase)
}

/// A bit for each of the roles.
#[derive(Clone, Copy, Default)]
pub struct Roles(u64);

/// Remembers what each name says, and whether it may be an intruder's, as a page uses a few many times.
#[derive(Default)]
pub struct RoleReader<'a>(foldhash::HashMap<(&'a str, bool), u64>);

impl<'a> RoleReader<'a> {
    pub fn roles_of(&mut self, element: Part<'a>) -> Roles {
        /// A shorter word is too often part of another.
        const SHORTEST_STEM: usize = 5;
        const MOST_NAME_BYTES: usize = 400;
        static NAMES: LazyLock<Finder> = LazyLock::new(|| {
            Finder::new(ROLES.iter().map(|(_, names)| *names).chain([INTRUDERS]).map(str::split_whitespace))
        });
        static TAGS: LazyLock<foldhash::HashMap<&str, u64>> = LazyLock::new(|| {
            let tags = ROLES.iter().enumerate();
            tags.flat_map(|(role, (tags, _))| tags.split_whitespace().map(move |tag| (tag, 1 << role))).collect()
        });
        let mut bits = TAGS.get(element.name()).copied().unwrap_or_default();
        let is_name = |key: &str| matches!(key, "class" | "id" | "role" | "itemprop" | "data-testid");
        let names = element.attrs().filter(|(key, _)| is_name(key));
        for (key, name) in names.chain(element.name().bytes().any(|byte| byte == b'-').then(|| ("tag", element.name())))
        {
            let name = &name[..name.floor_char_boundary(MOST_NAME_BYTES)];
            // The ids of sections and headings are made from their words.
            let may_intrude = key != "id" || matches!(element.name(), "div" | "aside" | "ins");
            let counts = |role, start, end| match role < ROLE_COUNT {
                true => end - start >= SHORTEST_STEM || is_whole_word(name.as_bytes(), start, end),
                false => may_intrude && names_an_intruder(name, start, end),
            };
            bits |= *self.0.entry((name, may_intrude)).or_insert_with(|| NAMES.find(name, counts));
        }
        Roles(bits)
    }
}

impl Roles {
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn each(self) -> impl Iterator<Item = usize> {
        let without_lowest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
        let lowest_bits =
            std::iter::successors(Some(self.0), without_lowest).map(|bits| bits.trailing_zeros() as usize);
        lowest_bits.take_while(|role| *role < ROLE_COUNT)
    }

    pub fn is_intruder(self) -> bool {
        self.0 >> ROLE_COUNT == 1
    }
}

/// As in `top-ad` and `adSlot`, and not in a generated name such as `kAdXq` or `ad3f`. A class such as `has-ads` or
/// `tag-survey` tells of what an element holds.
fn names_an_intruder(names: &str, start: usize, end: usize) -> bool {
    let before = names[..start].rsplit(' ').next().unwrap_or_default();
    let ends = match &names.as_bytes()[end..] {
        [b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', ..] | [] => true,
        [next, ..] => !next.is_ascii_alphanumeric(),
    };
    ends && !before.ends_with(char::is_alphanumeric)
        && !["has-", "no-", "with-", "tag-", "category-"].iter().any(|prefix| before.contains(prefix))
}

/// A bit for each group of phrases that a text has one of.
pub fn phrases_in(text: &str) -> u64 {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(PHRASES.iter().map(|group| group.split('|'))));
    FINDER.find(text, |_, _, _| true)
}
