use webvac::graph::Key;

use crate::support::*;

#[test]
fn each_kind_of_script_has_its_true_executor() {
    let page = r#"<body onload="/*handler*/ mark('handler')"><script id=first>/*inline*/ var mark = (name) => name</script>
        <script id=ext src=own.js></script><script id=far src="http://other.localhost:{port}/far.js"></script>
        <script id=mod type=module>/*module*/ import "./static.js"; await import("./dynamic.js"); localStorage.module = 1</script>
        <a id=link href="javascript:/*url*/ void (localStorage.url = 1)">x</a>
        <script>/*maker*/
          eval("/*eval*/ localStorage.eval = 1");
          new Function("/*function*/ localStorage.function = 1")();
          setTimeout("/*timer*/ localStorage.timer = 1");
          document.write("<script id=wrote>/*written*/ localStorage.written = 1<\/script>");
          document.head.append(Object.assign(document.createElement("script"), { id: "made", text: "/*generated*/ Date.now()" }));
          document.head.append(Object.assign(document.createElement("script"), { id: "late", src: "late.js" }));
          try { JSON.parse("not a script") } catch {}
          onload = ((old) => () => { old(); link.click() })(onload);
        </script><img id=i src=none onerror="/*error*/ localStorage.error = 1">"#;
    let far = "localStorage.far = 1; eval('/' + '*far eval*' + '/ localStorage.farEval = 1')";
    let site = Site::pages(&[
        ("/", page),
        ("/own.js", "1"),
        ("/far.js", far),
        ("/late.js", "2"),
        ("/static.js", "localStorage.static = 1"),
        ("/dynamic.js", "3"),
    ]);
    let graph = record(&site, &[]);
    graph.has(
        "script#first > execute > inline
         script#ext > execute > own.js
         script#far > execute > far.js
         far.js > execute > far eval
         far eval > storage set ~ farEval
         far.js > storage set ~ key=far
         script#mod > execute > module
         module > execute > static.js
         module > execute > dynamic.js
         static.js > storage set
         maker > execute > eval
         maker > execute > function
         maker > execute > timer
         maker > execute > url
         script#wrote > execute > written
         script#made > execute > generated
         generated > js call > DateNow
         script#late > execute > late.js
         body > execute from attribute > handler ~ attr name=onload
         img#i > execute from attribute > error",
    );
    let types = [
        ("inline", "inline"),
        ("own.js", "external file"),
        ("module", "module"),
        ("dynamic.js", "module"),
        ("eval", "eval"),
        ("function", "eval"),
        ("timer", "eval for scheduled action"),
        ("url", "javascript url"),
        ("written", "inline inside document write"),
        ("generated", "inline inside generated element"),
        ("error", "unknown"),
    ];
    for (name, kind) in types {
        assert_eq!(graph.script_type(name), kind, "{name}");
    }
    for name in ["eval", "function", "timer", "url", "written", "module", "error"] {
        graph.has(&format!("{name} > storage set ~ key={name} "));
    }
    assert_eq!(graph.scripts(Key::Source).len(), 17, "{:#?}", graph.scripts(Key::Source));
}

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
    let page = "<script>/*app*/ navigator.plugins; const pen = document.createElement('canvas').getContext('2d'); pen.fillText('hi', 1, 2);
        pen.canvas.toDataURL(); Intl.DateTimeFormat().resolvedOptions(); navigator.permissions.query({ name: 'camera' }); JSON.stringify({ nested: new Date() });
        indexedDB.open('db'); postMessage({ a: 1 }, '*'); new OfflineAudioContext(1, 1, 44100).createOscillator(); console.log('said'); open('popup');
        document.createElement('canvas').getContext('webgl').getParameter(7936); navigator.userAgentData.getHighEntropyValues(['model']);
        new RTCPeerConnection().createDataChannel('d'); document.fonts.check('1px x'); Math.random(); document.documentElement.getClientRects()</script>";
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
    let page = r#"<body><script src=ad.js></script><p id=own>own</p><script async src=ignored.js></script>
        <script src=slow.js></script><div id=after></div><script>/*framer*/
          const inner = document.body.appendChild(document.createElement("iframe")).contentDocument;
          inner.write("<script src=one.js><\/script><script id=second src=two.js><\/script>"); inner.write("<h1 id=framed></h1>");
          inner.close()</script>"#;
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
    let page = r#"<link rel=modulepreload href=early.js><link rel=modulepreload href=lazy.js><body>
        <script id=idle type=module>/*idle*/</script><script id=one type=module>/*one*/ import "./a.js"; import "./early.js"</script><script id=two type=module>/*two*/ import "./to-b.js"</script>
        <script id=moved type=module src=to-c.js></script>
        <script>/*app*/ new Worker("worker.js"); new Worker("to-other.js"); import("./lazy.js"); for (const id of "de") {
          document.body.append(Object.assign(document.createElement("script"), { id, type: "module", text: "imp" + `ort "./${id}.js"` })) }</script>"#;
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
fn a_deferred_script_is_not_taken_for_its_blocking_twin() {
    let page = "<script id=deferred defer src=a.js></script><script id=blocking src=a.js></script>";
    let twin = "// It calls no hook, which would say which element is running.";
    let graph = record(&Site::pages(&[("/", page), ("/a.js", twin)]), &[]);
    let runners: Vec<_> = graph.matching(" ~ > execute >").iter().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(runners, ["script#blocking", "script#deferred"]);
}

#[test]
fn written_markup_ends_where_the_pages_own_begins() {
    let page = r#"<body><script>/*a*/ document.write("<link rel=stylesheet href=a.css><h1 id=a></h1>")</script><h1 id=page></h1>
        <script>/*b*/ document.write("<script src=1.js><\/script><template><img></template><img id=b>")</script><p id=page></p><img id=page>
        <form><script>/*c*/ document.write("<script async src=2.js><\/script><form>")</script><a id=page></a></form><form id=page></form>
        <script>/*d*/ document.writeln("<script src=3.js><\/script>")</script>article<hr id=page>
        <script>/*e*/ document.write("<script src=4.js><\/script><tr><td>")</script><b id=page></b>"#;
    let graph = record(&Site::new(move |seen| ok(if seen.path == "/" { page } else { "" })), &[]);
    graph.has("a > create node > h1#a\n b > create node > img#b\n parser > create node ~ article");
    assert_eq!(graph.matching("parser > create node ~ #page ").len(), 7);
}

#[test]
fn timers_with_one_text_from_two_scripts_are_all_in_doubt() {
    let graph = record_page("<script>/*a*/ setTimeout('1', 50)</script><script>/*b*/ setTimeout('1', 10)</script>");
    assert_eq!(graph.matching(" ~ > execute > ~ attribution=ambiguous").len(), 2);
}
