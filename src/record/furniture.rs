//! Tells by their markup the parts of a page that stand around its content.

use super::outline::Part;

const FURNITURE_NAMES: [&str; 12] = [
    "nav",
    "navbar",
    "navigation",
    "menu",
    "sidebar",
    "footer",
    "breadcrumb",
    "breadcrumbs",
    "masthead",
    "topbar",
    "skip",
    "headerlink",
];

/// The element that the markup says holds the content.
pub fn marked_content(root: Part) -> Part {
    let shown =
        |part: &Part| !part.span().trim().is_empty() && !part.is_unread() && !part.ancestors().any(Part::is_unread);
    let main = root
        .subtree()
        .filter(|part| part.name() == "main" || part.name() == "div" && part.attr("role") == Some("main"))
        .take(20)
        .find(shown);
    // Articles side by side are a thread or a feed, however long one of them is.
    let article = || {
        let longest =
            root.named("article").find(|article| 2 * article.span().len() > root.span().len()).filter(shown)?;
        let parent = longest.ancestors().next()?;
        let is_alone = parent.children().filter(|child| child.name() == "article").count() == 1;
        Some(if is_alone { longest } else { parent }).filter(|top| top.name() != "body")
    };
    main.or_else(article).unwrap_or(root)
}

/// A notice has a way to answer it, which a policy's table or a recipe has not.
pub fn is_cookie_notice(part: Part) -> bool {
    const MOST_BYTES: usize = 5000;
    let is_named = |name: &str| {
        let name = name.to_ascii_lowercase();
        ["cookie", "consent", "gdpr"].iter().any(|word| name.contains(word))
            && !["tag-cookie", "category-cookie"].iter().any(|word| name.contains(word))
    };
    // A link is an answer only in a short notice.
    let is_answer = |inner: Part| is_control(inner) && (inner.name() != "a" || part.span().len() < MOST_BYTES / 8);
    matches!(part.name(), "div" | "section" | "aside" | "p" | "form" | "dialog")
        && part.span().len() < MOST_BYTES
        && part.attrs().any(|(key, value)| matches!(key, "class" | "id" | "aria-label") && is_named(value))
        && part.subtree().any(is_answer)
        && part.subtree().all(|inner| !matches!(inner.name(), "h1" | "main" | "article"))
}

/// Navigation, footers and the like. A name such as `has-sidebar` on what holds most of the text says nothing.
pub fn is_furniture(part: Part, top: Part) -> bool {
    let is_named = || {
        let names = [part.attr("class"), part.attr("id")].into_iter().flatten();
        let words = names.flat_map(|names| names.split([' ', '-', '_']));
        let mut known = words.filter_map(|word| FURNITURE_NAMES.iter().find(|name| name.eq_ignore_ascii_case(word)));
        // A restaurant has a menu too, and a masthead may hold a site's name or all that a page says.
        known.any(|name| match *name {
            "menu" => {
                is_mostly_links(part)
                    || part.attr("class").is_some_and(|class| class.contains("dropdown"))
                    || part.span().trim().eq_ignore_ascii_case("menu")
            }
            "masthead" => is_mostly_links(part),
            _ => true,
        }) || part.attr("id").or(part.attr("class")) == Some("header") && top.index == 0
    };
    match part.name() {
        "nav" | "footer" => true,
        "aside" => {
            part.attr("role") != Some("note") && !part.attr("class").is_some_and(|class| class.contains("footnote"))
        }
        "header" => {
            top.index == 0
                && part.ancestors().all(|above| !matches!(above.name(), "article" | "section" | "main"))
                && !holds_title(part, top)
        }
        "div" | "ul" | "a" | "table" | "td" | "form" => {
            matches!(part.attr("role"), Some("navigation" | "banner" | "contentinfo" | "complementary" | "search"))
                || is_named()
                    && (2 * part.span().len() < top.span().len() || is_mostly_links(part))
                    && part.named("h1").next().is_none()
        }
        _ => false,
    }
}

/// As opposed to the site's name, which is a link, or is followed by the page's own heading.
fn holds_title(header: Part, top: Part) -> bool {
    header.named("h1").next().is_some_and(|title| {
        top.named("h1").all(|other| other.index == title.index)
            && title.ancestors().chain(title.subtree()).all(|near| near.name() != "a")
            && !is_mostly_links(header)
    })
}

fn is_control(part: Part) -> bool {
    matches!(part.name(), "a" | "button" | "input") || part.attr("role") == Some("button")
}

fn is_mostly_links(part: Part) -> bool {
    2 * part.subtree().filter(|inner| is_control(*inner)).map(|link| link.span().len()).sum::<usize>()
        > part.span().len()
}
