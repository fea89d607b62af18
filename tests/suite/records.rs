use serde_json::{Value, json};
use webvac::record::{HtmlPageParser, PageRecordBuilder, ParsedPage};

use crate::support::*;

fn parse_at(html: &str, url: &str) -> ParsedPage {
    HtmlPageParser::default().parse(html, &url.parse().unwrap(), &Default::default())
}

fn content(html: &str) -> Value {
    json!(parse_at(html, "https://www.site.com/a/page").content)
}

fn fixture(name: &str) -> Vec<Value> {
    serde_json::from_slice(&std::fs::read(format!("{}/fixtures/records/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap())
        .unwrap()
}

/// The fixture's labels are model-labelled.
#[test]
fn walls_and_challenges_are_told_from_pages_about_them() {
    let judge = |page: &Value| {
        let barrier = parse_at(page["html"].as_str().unwrap(), page["url"].as_str().unwrap()).barrier;
        PageRecordBuilder::judge(page["http"].as_u64().map(|status| status as u16), barrier, None).0.name()
    };
    let pages = fixture("statuses.json");
    let wrong: Vec<_> = pages
        .iter()
        .filter(|page| page["status"] != judge(page))
        .map(|page| format!("{} {}", judge(page), page["html"]))
        .collect();
    assert!(pages.len() >= 40 && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn panels_match_on_their_markers_and_not_on_mentions() {
    for page in fixture("panels.json") {
        let found = column(&content(page["html"].as_str().unwrap())["default_creds"], "/panel");
        assert_eq!(found, Vec::from_iter(page["panel"].as_str()), "{}", page["html"]);
    }
}

#[test]
fn a_panel_is_found_above_a_long_notice() {
    let page = fixture("panels.json").into_iter().find(|page| page["panel"].is_string()).unwrap();
    let html = format!("{}<p>{}", page["html"].as_str().unwrap(), "Authorised use only. ".repeat(500));
    assert_eq!(content(&html)["default_creds"][0]["panel"], page["panel"]);
}

#[test]
fn text_is_what_a_reader_sees() {
    let page = content(include_str!("../pages/records/text-reader-sees.html"));
    assert_eq!(
        [&page["title"], &page["headings"]["h1"], &page["paragraphs"]],
        [&json!("A title"), &json!(["Head line"]), &json!(["unbroken words here", "in slot"])]
    );
    assert_eq!(column(&page["lists"], "/items"), [r#"["one","two parts"]"#, r#"["inner"]"#, r#"["term","meaning"]"#]);
    assert_eq!(page["code_blocks"], json!([{ "tag": "pre", "language": "rust", "content": "fn main() {\n    1\n}" }]));
    assert_eq!(
        [
            content("<p>state-of-the-art, isn't it? —")["word_count"].clone(),
            content("<p>我喜欢猫。")["word_count"].clone()
        ],
        [3, 4]
    );
}

#[test]
fn urls_follow_the_base_and_lazy_images_give_their_real_source() {
    let page = content(include_str!("../pages/records/urls-follow-base-lazy.html"));
    assert_eq!(
        page["links"][0],
        json!({ "url": "https://www.site.com/b/x", "text": "Logo", "type": "internal", "rel": ["nofollow", "me"] })
    );
    assert_eq!(column(&page["links"], "/type"), ["internal", "internal", "external", "external"]);
    assert_eq!(page["social_links"], json!([{ "platform": "facebook", "url": "https://m.facebook.com/us" }]));
    assert_eq!(column(&page["images"], "/src"), ["https://www.site.com/b/real.png", "https://www.site.com/b/p.webp"]);
    assert_eq!(
        [
            &page["open_graph"]["image"],
            &page["twitter_card"]["card"],
            &page["meta"]["refresh"],
            &page["media"]["videos"][0]
        ],
        ["https://www.site.com/b/og.png", "summary", "9", "https://www.site.com/b/v.mp4"]
    );
    assert_eq!(column(&page["forms"][0]["fields"], "/value"), ["", "2", ""]);
}

#[test]
fn table_spans_are_expanded_within_reason() {
    let page = content(
        "<table><caption>C</caption><tr><th rowspan=2>A<th colspan=2>B<tr><th>x<th>y<tr><td rowspan=0>1<td colspan=2>2<tr><td><table><tr><td>in</table></table>",
    );
    assert_eq!(
        page["tables"][0],
        json!({ "caption": "C", "headers": ["A", "B / x", "B / y"], "rows": [["1", "2", "2"], ["1", "in", ""]] })
    );
    assert_eq!(page["tables"][1]["rows"], json!([["in"]]));
    let bomb = format!("<table>{}", "<tr><td colspan=1000 rowspan=65534>x".repeat(2000));
    assert!(content(&bomb)["tables"].to_string().len() < 8 << 20);
}

#[test]
fn json_ld_is_read_as_far_as_it_is_sound() {
    let deep = format!("{}1{}", "{\"a\":".repeat(100), "}".repeat(100));
    let sources = [
        "<!-- {\"n\":1} -->",
        "//<![CDATA[\n{\"n\":2,}\n//]]>",
        "[{\"n\":3},{\"n\":4}];",
        "{\"n\":5,\"s\":\"a\nb,}\"}{\"n\":6}",
        "[{\"n\":7},{\"n\":",
        "{oops",
        &deep,
    ];
    let page = content(&sources.map(|source| format!("<script type='Application/LD+JSON'>{source}</script>")).concat());
    assert_eq!(column(&page["structured_data"], "/n"), ["1", "2", "3", "4", "5", "6", "7"]);
    assert_eq!(page["structured_data"][4]["s"], "a b,}");
}

#[test]
fn contacts_are_not_dates_prices_ids_or_files() {
    let page = content(include_str!("../pages/records/contacts-not-dates-prices.html"));
    assert_eq!(page["phone_numbers"], json!(["(415) 555-2671", "+44 20 7946 0958", "212-736-5000", "+4930901820"]));
    assert_eq!(page["emails"], json!(["b@site.com", "A@site.org"]));
    assert_eq!(content("<html lang=de><p>Tel. 030 901820")["phone_numbers"], json!(["030 901820"]));
}

#[test]
fn markdown_is_the_main_content_and_its_text_stays_text() {
    let page = content(include_str!("../pages/records/markdown-main-content-text.html"));
    let expected = "## Title\n\nSome **bold** and [a *link*](https://www.site.com/x%281%29).\n\n\\# &lt;img src=x> \\[a\\](javascript:1) `` a`b ``\n\n\
        3. three\n\n   - in\n4. four\n\n> a\n>\n> b\n\n````\n```\nx\n````\n\n| a\\|b |\n| --- |\n| 1 |";
    assert_eq!(page["markdown"], expected);
    assert_eq!(content("Sale!<a href=/x>now</a>")["markdown"], "Sale\\![now](https://www.site.com/x)");
    assert_eq!(
        parse_at("<title>Designing a Blog Index</title><input><button>Go</button>", "https://site.com/").barrier,
        None
    );
}

#[test]
fn no_markup_breaks_the_parser_or_comes_out_as_live_markdown() {
    use proptest::prelude::*;
    let piece = prop_oneof![
        "</?(p|b|i|a href=/x|ul|ol|li|pre|code|table|tr|td|th rowspan=3|blockquote|h2|br|img src=x|slot|template shadowrootmode=open)>",
        "(&lt;script&gt;|&lt;|[`*_!#>|\\\\ \n\u{a0}é1.+-]|\\[|\\]\\(javascript:1\\)|text)",
    ];
    let check = |pieces: Vec<String>| {
        let markdown = parse_at(&pieces.concat(), "https://site.com/").content.markdown;
        for event in pulldown_cmark::Parser::new(&markdown) {
            use pulldown_cmark::{Event, Tag};
            let is_live = matches!(&event, Event::Html(_) | Event::InlineHtml(_))
                || matches!(&event, Event::Start(Tag::Link { dest_url, .. }) if !dest_url.starts_with("https:"));
            prop_assert!(!is_live, "{markdown}");
        }
        Ok(())
    };
    let config = proptest::test_runner::Config { cases: 3000, failure_persistence: None, ..Default::default() };
    let rng = proptest::test_runner::TestRng::deterministic_rng(config.rng_algorithm);
    proptest::test_runner::TestRunner::new_with_rng(config, rng)
        .run(&prop::collection::vec(piece, 0..40), check)
        .unwrap();
    assert_eq!(content(&format!("{}deep", "<div>".repeat(3000)))["markdown"], "deep");
}

#[test]
fn the_browser_supplies_encodings_visibility_and_xpath() {
    let page = b"<meta charset=windows-1251><title>\xcf\xf0\xe8</title><style>.off { display: none }</style><p class=price data-n=7>1<b>0</b></p>
        <a href=/same class=off>trap</a><a href=/same>real</a><img src=/i?\xcc><a href=/attr hidden>trap</a><div style='display:none'><a href=/alone>trap</a></div>
        <a href=/far style='position:absolute;left:-9999px'>trap</a><ul class=off><li><a href=/m1>menu</a><li><a href=/m2>menu</a></ul>
        <div id=host></div><script>host.attachShadow({ mode: 'open' }).innerHTML = '<a href=/same hidden>trap</a><a href=/shadow>shadow</a>'</script>";
    let site = Site::replies(vec![
        ("/", ok(&page[..]).header("content-type", "text/html")),
        ("/401", ok("").status(401).header("www-authenticate", "Basic")),
    ]);
    let extractors = [
        "--extract-css",
        "price=.price",
        "--extract-css",
        "n=p::attr(data-n)",
        "--extract-xpath",
        "count=count(//p)",
        "--extract-xpath",
        "attr=//p/@class",
    ];
    let scan = crawl(&[&[&*site.url("/"), &site.url("/401"), &site.url("/404")], &extractors[..]].concat());
    let record = scan.record("/");
    assert_eq!([&record["title"], &record["images"][0]["src"]], ["При", &site.url("/i?%CC")]);
    assert_eq!(column(&record["links"], "/text"), ["real", "menu", "menu", "shadow"]);
    assert_eq!(record["targeted_data"], json!({ "price": ["10"], "n": ["7"], "count": ["1"], "attr": ["price"] }));
    assert_eq!(scan.record("/401")["status"], "auth_wall");
    let keys =
        |record: &Value| record.as_object().unwrap().keys().filter(|key| *key != "error").cloned().collect::<Vec<_>>();
    assert_eq!(keys(record), keys(scan.record("/404")));
    assert!(record.get("error").is_none());
}

#[test]
fn markdown_keeps_content_that_looks_like_furniture() {
    let prose = format!("<p>{}</p>", "Long text. ".repeat(40));
    for (html, kept) in [
        (format!("<main>{prose}<div class=menu-item><h3>Pizza</h3>12 EUR</div></main>"), "12 EUR"),
        (format!("<main>{prose}<table class=cookie-table><tr><th>Name<tr><td>session</table></main>"), "| session |"),
        (format!("<article>Question</article><article>{prose}</article>"), "Question"),
        (format!("<header><h1>Title</h1><nav>no</nav></header>{prose}"), "# Title\n\nLong"),
        ("<a href=/card><h2>Card</h2><p>teaser</p></a>".into(), "## [Card](https://www.site.com/card)\n\nteaser"),
        ("<a href=/card><h2>Card</h2></a>".into(), "## [Card]"),
        (format!("<table><tr><td>Site<tr><td><p>One{prose}</table>"), "One\n\nLong"),
    ] {
        let markdown = content(&html)["markdown"].as_str().unwrap().to_owned();
        assert!(markdown.contains(kept), "{markdown}");
    }
    let furnished = format!(
        "<header><h1><a href=/>Site</a></h1></header><ul class=dropdown-menu><li>Today</ul><div class=cookie-bar>We do <button>OK</button></div>{prose}"
    );
    assert!(content(&furnished)["markdown"].as_str().unwrap().starts_with("Long"));
}

#[test]
fn numbers_are_not_glued_to_others_that_look_different_or_are_hidden() {
    let page = content(
        "<p>10<sup>2</sup>, 1<sup>st</sup>, <del>$4<b>,</b>0</del><ins>$25</ins><span hidden>7</span></p>
         <table><tr><td><span style='display: none'>0012</span>12</table>",
    );
    assert_eq!([&page["paragraphs"], &page["tables"][0]["rows"]], [&json!(["10^2, 1st, $4,0 $25"]), &json!([["12"]])]);
}

#[test]
fn contacts_and_walls_are_read_in_other_languages() {
    let page = content(
        "<p>お問い合わせはa@site.jpまで<p>邮箱：b@site.cn，谢谢<p>문의는 c@site.kr로<p><b>Email</b><a href=mailto:d@site.com>d@site.com</a>
         <p>nguyễn.an@site.vn <a href=mailto:e@site.com>sales.e@site.com</a> 邮箱f@例子.cn 转发@张三.com",
    );
    assert_eq!(
        page["emails"],
        json!([
            "a@site.jp",
            "b@site.cn",
            "c@site.kr",
            "d@site.com",
            "nguyễn.an@site.vn",
            "sales.e@site.com",
            "e@site.com",
            "f@例子.cn"
        ])
    );
    for (language, number) in
        [("sv", "08-123 456 78"), ("uk", "044 234 5678"), ("he", "03-612-3456"), ("en-UK", "020 7946 0958")]
    {
        assert_eq!(content(&format!("<html lang={language}><p>{number}"))["phone_numbers"], json!([number]));
    }
    let is_wall = |title| {
        parse_at(&format!("<title>{title}</title><input><button>OK</button>"), "https://site.com/").barrier.is_some()
    };
    assert_eq!(["Входные двери", "Entrar em contato", "Harga Tiket Masuk"].map(is_wall), [false; 3]);
    assert_eq!(["Вход в личный кабинет", "Entrar | Loja", "Masuk ke akun"].map(is_wall), [true; 3]);
}
