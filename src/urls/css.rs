//! Finds the URLs that CSS names.

use cssparser::{ParseError, Parser, Token};
use url::Url;

pub fn css_urls(css: &str, base: &str) -> Vec<Url> {
    let Ok(base) = Url::parse(base) else { return Vec::new() };
    let mut urls = Vec::new();
    read_block(&mut Parser::new(css), false, &mut |written| {
        urls.extend((!written.starts_with("data:")).then(|| base.join(written).ok()).flatten());
    });
    urls
}

fn read_block(parser: &mut Parser, holds_urls: bool, found: &mut dyn FnMut(&str)) {
    let mut follows_import = false;
    while let Ok(token) = parser.next() {
        let is_one_of = |name: &str, names: &[&str]| names.iter().any(|other| other.eq_ignore_ascii_case(name));
        let mut block_holds_urls = None;
        match token {
            Token::UnquotedUrl(url) => found(url),
            Token::QuotedString(url) if holds_urls || follows_import => found(url),
            Token::Function(name) => {
                block_holds_urls = Some(is_one_of(name, &["url", "image-set", "-webkit-image-set"]))
            }
            Token::CurlyBracketBlock | Token::ParenthesisBlock => block_holds_urls = Some(false),
            _ => {}
        }
        follows_import = matches!(token, Token::AtKeyword(name) if is_one_of(name, &["import"]));
        if let Some(holds_urls) = block_holds_urls {
            let _ = parser.parse_nested_block(|block| {
                read_block(block, holds_urls, found);
                Ok::<_, ParseError<()>>(())
            });
        }
    }
}

#[test]
fn urls_are_read_as_the_browser_reads_them() {
    let css = r#"@import "a"; /* url(comment) */ @media all { p { background: URL( b\31 ), image-set("c" 1x, url('d') 2x);
        content: "url(text)"; mask: url(data:,x) } }"#;
    let paths: Vec<_> = css_urls(css, "http://host/").iter().map(|url| url.path().to_owned()).collect();
    assert_eq!(paths, ["/a", "/b1", "/c", "/d"]);
}
