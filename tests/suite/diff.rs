use crate::support::*;

#[test]
fn an_unchanged_site_is_equal_and_a_new_tracker_is_named_with_its_cause() {
    let desk = Desk::new();
    let page = include_str!("../pages/diff/unchanged-site-equal-new.html");
    for (name, content) in
        [("index.html", page), ("a.html", "Price: 10"), ("b.html", "b"), ("app.js", ""), ("busted.js", "1")]
    {
        desk.file(&format!("site/{name}"), content);
    }
    let scan = || desk.crawl(&[&desk.path("site"), "--depth", "1"]);
    let first = scan();
    run(&["diff", first.path()]).expect(2, "no earlier scan");
    run(&["diff", scan().path()]).expect(0, "no change");

    desk.file(
        "site/app.js",
        "new Image().src = `http://ads.localhost:${location.port}/p`; document.cookie = 'track=1';
         const canvas = document.createElement('canvas'); canvas.getContext('2d').fillText('Sphinx of black quartz', 0, 9); canvas.toDataURL()",
    );
    desk.file("site/a.html", "Price: 12");
    std::fs::remove_file(desk.path("site/b.html")).unwrap();
    let changed = scan();
    let changes = run(&["diff", first.path(), changed.path(), "--json"]).expect(1, "").json();
    assert_eq!(column(&changes, "/kind"), ["third_party", "cookie", "fingerprinting", "page", "page"]);
    assert_eq!(column(&changes, "/change"), ["added", "added", "added", "changed", "failed"]);
    assert!(changes[0]["name"] == "ads.localhost" && changes[0]["cause"].to_string().contains("app.js"));
    for (kinds, code) in [("third-parties", 1), ("scripts,removed,vanished", 0)] {
        run(&["diff", changed.path(), "--fail-on", kinds]).expect(code, "changes: 5");
    }
    run(&["diff", changed.path(), first.path(), "--fail-on", "third-parties"]).expect(0, "");
}
