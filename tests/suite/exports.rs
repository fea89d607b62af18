use serde_json::json;

use crate::support::*;

const ATTACK: &str =
    "=1+1</script></template><img src=//localhost:{port}/beacon onerror=top.hit=1>[x](javascript:top.hit=1)";

fn hostile_site() -> Site {
    let text = ATTACK.replace('<', "&lt;");
    let page = format!(
        "<title>{text}</title><meta name=description content='{text}'><h1>{text}</h1><p>Καλημέρα needle {text} <img src=i.svg alt='{text}'>
         <a href='javascript:top.hit=1'>{text}</a><a href='data:text/html,x'>d</a><a href=gone>gone</a><form action='javascript:top.hit=1'><input name='{text}'></form>
         <img src='http://tracker.localhost:{{port}}/i.svg'><p>{}",
        "long ".repeat(9000)
    );
    Site::pages(&[("/", &page), ("/i.svg", PIXEL)])
}

#[test]
fn every_format_is_written_later_and_reads_back() {
    let site = hostile_site();
    let scan = crawl(&[&site.url("/"), "--depth", "1", "--format", "json", "--extract-css", "head=h1"]);
    assert_eq!(run(&["export", scan.path(), "--format", "ALL"]).expect(0, "").stdout.lines().count(), 5);

    let text = scan.read("scrape/data.csv");
    let mut csv = csv::Reader::from_reader(text.strip_prefix('\u{feff}').unwrap().as_bytes());
    assert!(csv.headers().unwrap().iter().any(|name| name == "targeted_data.head"));
    let rows: Vec<_> = csv.records().map(Result::unwrap).collect();
    assert!(rows.len() == 2 && rows[0][7].starts_with("'=1+1") && text.contains("Καλημέρα"));
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@']) && cell.chars().count() < 32_767));

    let database = rusqlite::Connection::open(scan.root.join("scrape/localhost.db")).unwrap();
    let count = |query: &str| {
        database.query_row(&format!("SELECT count(*) FROM {query}"), [], |row| row.get::<_, i64>(0)).unwrap()
    };
    let queries = [
        "pages",
        "pages WHERE http_status = 404",
        "images JOIN pages ON id = page_id",
        "pages_fts('needle')",
        "third_parties WHERE domain = 'tracker.localhost'",
    ];
    assert_eq!(queries.map(count), [2, 1, 2, 1, 1]);

    use pulldown_cmark::{Event, HeadingLevel, Tag};
    let markdown = scan.read("scrape/report.md");
    let events: Vec<_> = pulldown_cmark::Parser::new(&markdown).collect();
    assert_eq!(
        events
            .iter()
            .filter(|event| matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H2, .. })))
            .count(),
        2
    );
    assert!(
        !events
            .iter()
            .any(|event| matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. })))
    );
}

#[test]
fn the_report_searches_and_neither_runs_nor_fetches_what_pages_say() {
    let site = hostile_site();
    let poison = r#"jq -c --unbuffered '.final_url = "javascript:top.hit=1" | .markdown += "<img src=x onerror=top.hit=1> [a](javascript:1)" | .added = .title'"#;
    let scan = crawl(&[&site.url("/"), "--depth", "1", "--screenshot", "--pipeline", poison]);
    let mut report = Window::open(&scan.root.join("scrape/report.html"));
    report
        .sees("#failed", "HTTP 404")
        .search("NEEDLE")
        .sees("#shown", "1 of 2")
        .click("#pages-table a", "=1+1</script>");
    report.sees("#page a", "Explore the graph").until("document.images[0].naturalWidth");
    let seen = report.value(
        "[window.hit, document.images.length, [...document.links].some((link) => link.protocol === 'javascript:')]",
    );
    assert_eq!(seen, json!([null, 1, false]));
    assert!(report.requests.iter().all(|url| url.starts_with("file:")), "{:?}", report.requests);
}

#[test]
fn assets_are_saved_with_the_pages_cookies_under_distinct_names() {
    let site = Site::new(|seen| {
        match seen.path.as_str() {
        "/" => ok("<div style='height:20000px'></div><script src=app.js></script><a href=a/doc.pdf>1</a><a href=b/doc.pdf>2</a><a href=huge.pdf>3</a>
                   <a href='..%2F..%2Fx.pdf'>4</a><a href=hidden>5</a><a href=fake.pdf>6</a>").header("set-cookie", "session=1"),
        "/app.js" => ok("//# sourceMappingURL=app.js.map"),
        "/app.js.map" => ok(r#"{"version":3}"#),
        "/hidden" => ok("%PDF-hidden").header("content-type", "application/pdf"),
        "/huge.pdf" => ok("%PDF-".repeat(1000)).ending(Ending::Endless),
        "/fake.pdf" => ok("<html>Log in"),
        path if path.ends_with(".pdf") && seen.header("cookie") == "session=1" => ok(format!("%PDF-{path}")),
        _ => missing(),
    }
    });
    let scan = crawl(&[
        &site.url("/"),
        "--depth",
        "1",
        "--screenshot",
        "--download-pdfs",
        "--sourcemaps",
        "--max-download",
        "1",
    ]);
    scan.run.expect(0, "over --max-download");
    let saved =
        |path| column(&scan.record(path)["files"], "/path").iter().map(|file| scan.read(file)).collect::<Vec<_>>();
    assert_eq!(saved("/"), [r#"{"version":3}"#, "%PDF-/a/doc.pdf", "%PDF-/b/doc.pdf", "%PDF-/..%2F..%2Fx.pdf"]);
    assert_eq!(saved("/hidden"), ["%PDF-hidden"]);
    let picture = std::fs::read(scan.root.join(scan.record("/")["screenshot"].as_str().unwrap())).unwrap();
    let (width, height) = png::Decoder::new(std::io::Cursor::new(picture)).read_info().unwrap().info().size();
    assert!(width == 1366 && height > 20_000);
    crawl(&[&site.url("/hidden")]).has_failed("/hidden", "--download-pdfs");
}
