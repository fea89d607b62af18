//! A record's main content, byline and count of words.

use serde_json::{Value, json};
use webvac::record::{Content, HtmlPageParser};

use crate::support::*;

fn parse(html: &str) -> Content {
    HtmlPageParser::default().parse(html, &"https://site.com/page".parse().unwrap(), &Default::default()).content
}

#[test]
fn an_article_keeps_its_form_and_loses_what_stands_around_it() {
    let page = parse(&page_file("records/article.html"));
    let kept = [
        "# How tides work\n\n",
        "far side.\n\nThat difference",
        "## Springs and neaps\n\nWhen the Sun",
        "- New moon\n- First quarter\n- Full moon\n\n| Harbour | Range |\n| --- | --- |\n| Dover | 6 m |\n\n## Working it out",
        "```python\nrise = [1, 2, 3, 3, 2, 1]\n```",
        "read the [printed tables](https://site.com/tables), and",
    ];
    assert!(
        kept.iter().all(|text| page.markdown.contains(text)) && !page.markdown.contains("DROPPED"),
        "{}",
        page.markdown
    );
    assert_eq!(
        json!([page.language, page.author, page.published_at]),
        json!(["en-GB", "Ana Lima", "2024-03-05T09:30:00+01:00"])
    );
}

#[test]
fn a_manual_is_kept_to_its_end_however_long_it_is() {
    let prose = "This option sets how many entries the cache keeps. A larger value takes more memory, and saves time. ";
    let section = |number| {
        let option = format!("<dl><dt><code>--option-{number}</code></dt><dd><p>{}</p></dd></dl>", prose.repeat(3));
        format!("<div class=sect1><h2>Section {number}</h2><p>{}</p>{option}</div>", prose.repeat(2))
    };
    for count in [10, 100, 1000] {
        let sections = String::from_iter((0..count).map(section));
        let markdown = parse(&format!("<title>Manual</title><div><h1>Manual</h1>{sections}</div>")).markdown;
        let kept = ["## Section", "--option", "This option"].map(|text| markdown.matches(text).count());
        assert_eq!(kept, [count, count, 5 * count]);
    }
}

#[test]
fn a_shop_a_forum_and_a_front_page_keep_each_item() {
    let items: [fn(usize) -> String; 4] = [
        |n| {
            format!(
                "<div class=ad-item><h3>Item {n} for sale</h3><p>Hardly used, and to be collected from the station. {n}0 euros.</div>"
            )
        },
        |n| {
            format!(
                "<div class=product-card><a href=/p{n}><img src={n}.jpg><h3>Item {n} walking boot</h3></a><p>Waterproof leather, in sizes {n} to 47.<p>${n}9.00</div>"
            )
        },
        |n| {
            format!(
                "<div class=post><div class=author>user{n}</div><div class=message>Item {n} was the part that failed in mine, so I would check that first.</div></div>"
            )
        },
        |n| {
            format!(
                "<article><h2><a href=/s{n}>Item {n} opens after a year of work</a></h2><p>The council says that {n}00 people came on the first day.</article>"
            )
        },
    ];
    for item in items {
        let all: String = (1..=20).map(item).collect();
        let markdown =
            parse(&format!("<nav><a href=/>Home</a></nav><main><h1>All</h1>{all}</main><footer>Legal</footer>"))
                .markdown;
        assert!(
            (1..=20).all(|n| markdown.contains(&format!("Item {n} "))) && !markdown.contains("Legal"),
            "{markdown}"
        );
    }
}

#[test]
fn links_and_emphasis_are_valid_markdown() {
    for (html, expected) in [
        ("这是<b><a href=/x>链接</a></b>文字", "这是[链接](https://site.com/x)文字"),
        ("<p>Text<div class=advert><a href=/x><img src=i.png></a></div>", "Text"),
        (
            "<a href=/x><div><img src=i.png alt=A></div><p>B</a>",
            "[![A](https://site.com/i.png)](https://site.com/x)\n\n[B](https://site.com/x)",
        ),
        ("<b>Note:</b>then <b><b>twice</b></b> <i>one</i><i>two</i>", "Note:then **twice** *one*two"),
        (
            "<h1>Title</h1><div class=masthead>All that it says.</div><p>And some more words of little weight.",
            "# Title\n\nAll that it says.\n\nAnd some more words of little weight.",
        ),
    ] {
        assert_eq!(parse(html).markdown, expected);
    }
}

#[test]
fn a_byline_is_read_in_its_usual_forms_or_is_null() {
    let linked = r#"{"@graph": [{"author": [{"@id": "a"}, {"name": "Bo Li"}], "datePublished": "2020-01-02"}, {"@id": "a", "name": "Al Ng"}]}"#;
    for (html, expected) in [
        (format!("<script type=application/ld+json>{linked}</script>"), json!(["Al Ng, Bo Li", "2020-01-02"])),
        ("<p class=autor>Von Eva Roth am 3. März 2021<p>Text".into(), json!(["Eva Roth", "2021-03-03"])),
        ("<meta name=author content=https://x.com/a><time>1/2/2020</time>".into(), json!([null, null])),
    ] {
        let page = parse(&html);
        assert_eq!(json!([page.author, page.published_at]), expected);
    }
}

#[test]
fn social_links_are_profiles() {
    let others = "facebook.com/sharer/sharer.php?u=a twitter.com/intent/tweet?text=a linkedin.com/shareArticle?url=a \
        pinterest.com/pin/create/button wa.me/?text=a t.me/share/url?url=a youtube.com/watch?v=a x.com/a/status/1";
    let profiles = ["https://x.com/shared_desk", "https://youtube.com/@a", "https://wa.me/31612345678"];
    let urls = others.split_whitespace().map(|url| format!("https://{url}")).chain(profiles.map(String::from));
    let found = parse(&urls.map(|url| format!("<a href='{url}'>a</a>")).collect::<String>()).social_links;
    assert_eq!(Vec::from_iter(found.iter().map(|link| &link.url)), profiles);
}

#[test]
fn a_long_form_with_a_password_is_a_wall_only_if_it_registers() {
    let fields = "<input><input type=email><input type=tel><input type=password><input><textarea></textarea>";
    let is_wall = |label| {
        let html = format!("<title>Dashboard</title><form>{fields}<button>{label}</button></form>");
        HtmlPageParser::default()
            .parse(&html, &"https://site.com/".parse().unwrap(), &Default::default())
            .barrier
            .is_some()
    };
    assert_eq!(["Save", "Create account"].map(is_wall), [false, true]);
}

#[test]
fn what_a_style_sheet_hides_or_fixes_is_no_content_and_bytes_are_no_page() {
    let noise: Vec<u8> = (0..20_000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
    let site = Site::replies(vec![("/", ok(page_file("records/rendered.html"))), ("/bytes", ok(noise))]);
    let scan = crawl(&[&site.url("/"), &site.url("/bytes")]);
    assert_eq!(
        [&scan.record("/")["markdown"], &scan.record("/")["word_count"]],
        [&json!("Shown first.\n\nShown second."), &json!(6)]
    );
    scan.has_failed("/bytes", "no text");
    assert_eq!(scan.record("/bytes")["word_count"], 0);
}

#[test]
fn what_an_advertisers_script_puts_in_is_no_content() {
    let script = |host, text| {
        har_entry(
            host,
            "text/javascript",
            &format!("own.innerHTML += ''; own.insertAdjacentHTML('afterend', '<p>{text}')"),
        )
    };
    let page = "<p id=own>Own words</p><script src=//cdn.taboola.com/a.js></script><script src=//widgets.example/b.js></script>";
    let entries = [
        har_entry("https://news.example/", "text/html", page),
        script("https://cdn.taboola.com/a.js", "Buy now"),
        script("https://widgets.example/b.js", "Forecast"),
    ];
    let desk = Desk::new();
    let scan = desk.crawl(&["--replay", &desk.file("a.har", har(&entries))]);
    assert_eq!([&scan.records[0]["markdown"], &scan.records[0]["paragraphs"][2]], ["Own words\n\nForecast", "Buy now"]);
}

#[test]
fn scrolling_keeps_every_row_of_a_list_that_recycles_them() {
    let site = Site::replies(vec![("/", ok(page_file("records/recycling.html")))]);
    let record = &crawl(&[&site.url("/"), "--scroll"]).records[0];
    assert_eq!(record["paragraphs"], Value::from_iter((0..200).map(|number| format!("row {number}"))));
    assert_eq!(record["lists"][0]["items"], json!(["a 160", "b 160", "c 160"]));
}

#[test]
fn a_record_ends_at_a_million_tags() {
    assert_eq!(parse(&format!("<p>first{}<p>last", "</i>".repeat(1_000_000))).paragraphs, ["first"]);
}
