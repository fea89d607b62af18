use crate::support::*;

#[test]
fn identical_scripts_are_separate_actors() {
    let twin = "document.currentScript.title = 1; setTimeout(() => document.body.append('x'))";
    let page = format!(
        "<body><script>{twin}</script><script>{twin}</script><script src=a.js></script><script src=a.js></script>"
    );
    let graph = record(&Site::pages(&[("/", &page), ("/a.js", twin)]), &[]);
    let of_kind = |kind| graph.page.edges().filter(move |(_, edge, _)| edge.kind.name() == kind);
    for (element, _, script) in of_kind("execute") {
        assert_eq!(
            of_kind("set attribute")
                .filter(|(source, _, _)| *source == script)
                .map(|(_, _, target)| target)
                .collect::<Vec<_>>(),
            [element]
        );
        assert_eq!(of_kind("insert node").filter(|(source, _, _)| *source == script).count(), 1);
    }
    assert_eq!(of_kind("execute").count(), 4);
}

#[test]
fn an_empty_eval_is_a_script_and_a_source_url_disguises_nothing() {
    let page = "<script src=good.js></script><script src='http://other.localhost:{port}/bad.js'></script><script>/*app*/ eval('')</script>";
    let bad = "localStorage.bad = 1\n//# sourceURL=http://localhost:{port}/good.js";
    let graph = record(&Site::pages(&[("/", page), ("/good.js", "1"), ("/bad.js", bad)]), &[]);
    graph.has("bad.js > storage set\n app > execute >  |").lacks("good.js > storage set");
}

#[test]
fn api_calls_have_arguments_results_and_positions() {
    let page = include_str!("../pages/scripts/api-calls-have-arguments.html");
    record(&Site::pages(&[("/", page)]), &["--watch", "Math.random,Element.getClientRects"]).has(
        r#"app > js call > Navigator.plugins.get ~ args=[] ~ script position=18
           app > js call > CanvasRenderingContext2D.fillText ~ args=["hi",1,2]
           HTMLCanvasElement.toDataURL > js result > app ~ value="data:image/png
           Intl.DateTimeFormat.resolvedOptions > js result > app ~ timeZone
           Permissions.query > js result > app ~ resolved= ~ state
           NavigatorUAData.getHighEntropyValues > js result > app ~ resolved= ~ model
           WebGLRenderingContext.getParameter > js result > app ~ WebKit
           app > js call > JsonStringify ~ #<Object>
           app > js call > DatePrototypeToISOString
           app > js call > IDBFactory.open
           app > js call > Window.postMessage ~ {"a":1}
           app > js call > BaseAudioContext.createOscillator
           app > js call > RTCPeerConnection.createDataChannel
           app > js call > FontFaceSet.check
           app > js call > ConsoleMessageAdded ~ said
           app > js call > Window.open ~ popup
           app > js call > Math.random
           app > js call > Element.getClientRects"#,
    );
}

#[test]
fn written_markup_is_its_writers_also_behind_a_blocking_script() {
    let page = include_str!("../pages/scripts/written-markup-writers-behind.html");
    let ad = r#"document.write("<script src=nested.js></scr"); document.write("ipt><iframe id=frame></iframe>text<!--note-->");
        document.writeln("<td><table><tr id=row><td></table><script id=late>/" + "*late*" + "/ 1</script><img id=pixel src=pixel.svg>")"#;
    let site = Site::pages(&[
        ("/", page),
        ("/ad.js", ad),
        ("/nested.js", r#"document.write("<script src=zero.js></script><p id=nested>deep</p>")"#),
        ("/ignored.js", r#"document.write("<div></div><script></script><div></div>")"#),
        ("/pixel.svg", PIXEL),
        ("/slow.js", "1"),
        ("/zero.js", "0"),
        ("/one.js", "1"),
        ("/two.js", "2"),
    ]);
    let graph = record(&site, &[]);
    graph.has(
        "nested.js > create node > p#nested
         nested.js > create node > 'deep'
         ad.js > create node > iframe#frame
         ad.js > create node > 'text'
         ad.js > create node > 'note'
         ad.js > create node > tbody
         ad.js > insert node > tr#row
         ad.js > create node > script#late
         ad.js > set attribute > img#pixel ~ key=src
         img#pixel > request start > /pixel.svg
         parser > create node > p#own
         parser > create node > 'own'
         parser > create node > div#after
         framer > create node > script#second
         script#second > request start > /two.js
         framer > create node > h1#framed",
    );
    graph.lacks("ignored.js > create node").lacks(" ~ cache=shared");
    assert_eq!(graph.script_type("late"), "inline inside document write");
}

#[test]
fn a_module_has_its_true_importer_also_if_inline_preloaded_or_redirected() {
    let page = include_str!("../pages/scripts/module-true-importer-inline.html");
    let site = Site::new(move |seen| match seen.path.strip_prefix("/to-") {
        Some(target) => redirect(target),
        None => ok(if seen.path == "/" { page } else { "postMessage(1)" }),
    });
    let graph = record(&site, &[]);
    graph
        .has(
            "one > execute > a.js
             script#one > request start > /a.js
             one > execute > early.js
             script#one > request start > /early.js ~ cache=shared
             app > execute > lazy.js ~ attribution=ambiguous
             two > execute > b.js
             script#moved > execute > c.js
             script#d > request start > /d.js
             script#e > request start > /e.js
             app > request start > /worker.js
             app > execute > other.js",
        )
        .lacks("script#idle > request start");
    assert_eq!(graph.matching(" ~ attribution=").len(), 1);
}

#[test]
fn written_markup_ends_where_the_pages_own_begins() {
    let page = include_str!("../pages/scripts/written-markup-ends-where.html");
    let graph = record(&Site::new(move |seen| ok(if seen.path == "/" { page } else { "" })), &[]);
    graph.has("a > create node > h1#a\n b > create node > img#b\n parser > create node ~ article");
    assert_eq!(graph.matching("parser > create node ~ #page ").len(), 7);
}

#[test]
fn each_script_has_its_type() {
    let types = [
        ("inline-and-external-scripts", "inline", "inline"),
        ("inline-and-external-scripts", "own.js", "external file"),
        ("static-and-dynamic-imports", "dynamic.js", "module"),
        ("eval-and-function", "function", "eval"),
        ("timer-string", "timer", "eval for scheduled action"),
        ("javascript-link", "url", "javascript url"),
        ("written-script", "written", "inline inside document write"),
        ("generated-scripts", "generated", "inline inside generated element"),
        ("handler-attributes", "clicked", "unknown"),
    ];
    for (case, script, expected) in types {
        assert_eq!(crate::captures::graph_of(case).script_type(script), expected, "{case}");
    }
}

#[test]
fn a_written_script_has_its_request_however_long_the_write_takes() {
    let page = r#"<body><script>const inner = document.body.appendChild(document.createElement("iframe")).contentDocument;
        inner.write(`<link id=sheet rel=stylesheet href=a.css>${"<p>".repeat(5000)}`); inner.close()</script>"#;
    let graph = record(&Site::pages(&[("/", page), ("/a.css", "")]), &[]);
    graph.has("link#sheet > request start > /a.css").lacks(" ~ cache=shared");
}
