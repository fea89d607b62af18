use webvac::capture::body_hash;

use crate::support::*;

fn site_with(page: &'static str, others: Vec<(&'static str, Reply)>) -> Site {
    Site::new(move |seen| match (seen.path.as_str(), others.iter().find(|(path, _)| *path == seen.path)) {
        ("/", _) => ok(page),
        (_, Some((_, reply))) => reply.clone(),
        (path, None) if path.ends_with(".svg") => ok(PIXEL),
        _ => ok("1"),
    })
}

#[test]
fn requests_name_the_element_or_script_behind_them() {
    let page = "<link id=sheet rel=stylesheet href=a.css><link id=early rel=preload as=image href=early.svg><style id=inline>p { background: url(inline.svg) }</style>
        <img id=one src=shared.svg><img id=two src=shared.svg><img id=set srcset='small.svg 1x, big.svg 2x'><p>text</p>
        <div id=styled style='background: url(styled.svg)'>x</div><img id=broken src='http://nowhere.invalid/x.svg'><video id=video poster=poster.svg></video>
        <script>/*app*/ fetch('fetched', { method: 'POST', body: 'abc' }); navigator.sendBeacon('beacon'); Object.assign(new Image(), { id: 'pixel', src: 'pixel.svg' });
          const call = new XMLHttpRequest(); call.open('GET', 'xhr'); call.send(); new EventSource('events');
          const socket = new WebSocket('ws://localhost:{port}/socket'); socket.onopen = () => socket.send('hello')</script>
        <script>/*registrar*/ setTimeout(fetch, 0, 'bare')</script>";
    let css = "@import 'b.css'; @font-face { font-family: f; src: url(f.woff) } body { font-family: f; background: url(back.svg) }";
    let events = ok("data: 1\n\n").header("content-type", "text/event-stream").ending(Ending::Stall);
    record(&site_with(page, vec![("/a.css", ok(css)), ("/events", events)]), &[]).has(
        "link#sheet > request start > /a.css ~ CSS stylesheet
         link#sheet > request start > /b.css ~ initiator= ~ a.css
         link#sheet > request start > /back.svg
         link#sheet > request start > /f.woff ~ resource type=Font
         link#early > request start > /early.svg
         style#inline > request start > /inline.svg
         img#one > request start > /shared.svg
         img#two > request start > /shared.svg ~ cache=shared
         img#set > request start > /small.svg
         div#styled > request start > /styled.svg
         video#video > request start > /poster.svg
         /x.svg > request error > img#broken ~ size=-1 ~ NAME_NOT_RESOLVED
         app > request start > /fetched ~ size=3 http method=POST
         app > request start > /beacon
         img#pixel > request start > /pixel.svg
         /xhr > request complete > app ~ XMLHttpRequest
         app > request start > /events
         /socket > request complete > app ~ http status=101
         registrar > request start > /bare",
    );
}

#[test]
fn redirects_keep_their_own_headers_and_cookies() {
    let hops = vec![("/a", redirect("/b").header("set-cookie", "hop=1")), ("/b", redirect("/c.svg"))];
    record(&site_with("<img id=i src=a>", hops), &[]).has(
        r#"img#i > request start > /a
           /a > request redirect > /b ~ {"name":"cookie","value":"hop=1"} ~ cookies=[{"name":"hop"
           /b > request redirect > /c.svg ~ http status=302
           /c.svg > request complete > img#i ~ http status=200"#,
    );
}

#[test]
fn hashes_are_of_the_bytes_before_any_charset_decoding() {
    let bodies: [(&str, &[u8]); 3] =
        [("/latin.js", b"// caf\xe9\r\n"), ("/marked.css", b"\xef\xbb\xbfp {}"), ("/binary", b"\x00\xff\xfe")];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut gzip, b"// packed").unwrap();
    let mut replies = bodies.map(|(path, body)| (path, ok(body))).to_vec();
    replies.push(("/packed.js", ok(gzip.finish().unwrap()).header("content-encoding", "gzip")));
    let page = "<script src=latin.js></script><script src=packed.js></script><link rel=stylesheet href=marked.css><script>fetch('binary').then((r) => r.blob())</script>";
    let graph = record(&site_with(page, replies), &[]);
    for (path, body) in bodies.into_iter().chain([("/packed.js", &b"// packed"[..])]) {
        graph.has(&format!("{path} > request complete ~ size={} response hash={}", body.len(), body_hash(body)));
    }
}

#[test]
fn a_script_has_the_hash_of_its_bytes_whatever_its_source_and_also_once_its_page_has_left() {
    let scripts: [(&str, &[u8], &str); 5] = [
        ("/plain.js", b"// plain", "utf-8"),
        ("/wide.js", "// \u{d7}".as_bytes(), "utf-8"),
        // These two decode to other bytes of the same length.
        ("/japanese.js", b"// \x81\x7e", "shift_jis"),
        ("/broken.js", b"// \xf0\x9f\x98 ", "utf-8"),
        ("/unparsable.js", b"(", "utf-8"),
    ];
    let tags: String = scripts.iter().map(|(path, ..)| format!("<script src={path}></script>")).collect();
    let page = format!("{tags}<script>onload = () => location = 'http://other.localhost:{{port}}/next'</script>");
    let reply =
        |(path, body, charset)| (path, ok(body).header("content-type", &format!("text/javascript; charset={charset}")));
    let scan =
        crawl(&[
            &site_with(page.leak(), [scripts.map(reply).to_vec(), vec![("/next", ok("<p>next"))]].concat()).url("/")
        ]);
    let left = Graph::read(&scan.root.join(&column(&scan.record("/")["files"], "/path")[0]));
    for (path, body, _) in scripts {
        left.has(&format!("{path} > request complete ~ size={} response hash={}", body.len(), body_hash(body)));
    }
}

#[test]
fn workers_of_each_kind_are_recorded() {
    let page = "<script>/*app*/ const done = (id) => () => document.documentElement.classList.add(id);
        new Worker('dedicated.js').onmessage = done('a'); new SharedWorker('shared.js').port.onmessage = done('b');
        navigator.serviceWorker.register('service.js'); navigator.serviceWorker.ready.then(done('c'))</script>";
    let workers = vec![
        (
            "/dedicated.js",
            ok("importScripts('imported.js'); navigator.userAgent; fetch('from-dedicated').then(() => postMessage(1))"),
        ),
        ("/shared.js", ok("onconnect = (event) => fetch('from-shared').then(() => event.ports[0].postMessage(1))")),
        ("/service.js", ok("oninstall = (event) => event.waitUntil(fetch('from-service'))")),
    ];
    record(&site_with(page, workers), &["--wait-for", ".a.b.c"]).has(
        "app > execute > dedicated.js
         app > execute > shared.js
         app > execute > service.js
         app > request start > /dedicated.js
         dedicated.js > execute > imported.js
         dedicated.js > js call > WorkerNavigator.userAgent.get
         dedicated.js > request start > /from-dedicated
         shared.js > request start > /from-shared
         service.js > request start > /from-service",
    );
}

#[test]
fn an_element_that_loaded_nothing_takes_no_request() {
    let page = "<body><script id=consent type=text/plain src=imported.js></script><script id=old nomodule src=imported.js></script>
        <img id=lazy loading=lazy src=lazy.svg style='position: absolute; top: 90000px'><template><img id=inert src=inert.svg></template>
        <div id=lazy-twin style='background: url(lazy.svg)'>x</div><div id=inert-twin style='background: url(inert.svg)'>x</div>
        <script>/*holder*/ const script = (id, src) => Object.assign(document.createElement('script'), { id, src });
          script('never', 'imported.js'); const held = script('held', 'twice.js');
          document.body.insertAdjacentHTML('beforeend', '<script id=markup src=imported.js><\\/script>');
          Object.assign(new Image(), { id: 'moved', src: 'first.svg' }).src = 'second.svg'</script>
        <script id=app>/*app*/ import('./imported.js'); const first = script('first', 'twice.js'); document.body.append(first);
          first.onload = () => setTimeout(() => {
            document.body.append(held);
            document.body.insertAdjacentHTML('beforeend', '<p id=later style=\"background: url(first.svg)\">x');
          }, 150)</script>";
    let graph = record(&site_with(page, vec![("/twice.js", ok("1").header("cache-control", "no-store"))]), &[]);
    graph.has(
        "script#app > request start > /imported.js
         app > execute > imported.js
         div#lazy-twin > request start > /lazy.svg
         div#inert-twin > request start > /inert.svg
         script#first > request start > /twice.js
         script#held > request start > /twice.js
         img#moved > request start > /second.svg
         p#later > request start > /first.svg",
    );
    graph.lacks(" ~ cache=shared").lacks(" ~ attribution=");
}

#[test]
fn a_request_keeps_its_element_however_busy_its_script() {
    let page = "<body><script>/*app*/ for (let i = 0; i < 40; i++) {
          const script = Object.assign(document.createElement('script'), { src: i + '.js', id: 'made' });
          script.title = 'x'.repeat(300000); document.body.append(script) }</script>";
    let graph = record(&site_with(page, vec![]), &[]);
    assert_eq!(graph.matching("script#made > request start").len(), 40);
    graph.lacks(" ~ cache=shared");
}

#[test]
fn css_requests_go_to_the_script_that_made_the_rule_or_are_marked() {
    let page = "<link id=early rel=preload as=style href=a.css><link id=sheet rel=stylesheet href=a.css>
        <style id=unused>.none { background: url(tie.svg) }</style><style id=own></style>
        <p id=a>a<p id=b>b<p id=c>c<p id=d style='background: url(tie.svg)'>d<p id=e>e<p id=f>f<p id=g>g
        <script>/*app*/ own.sheet.insertRule('#a { background: url(rule.svg) }');
          const adopted = new CSSStyleSheet(); adopted.replaceSync('#b { background: url(adopted.svg) }');
          document.adoptedStyleSheets = [adopted]; new FontFace('f', 'url(f.woff)').load().catch(() => {});
          sheet.sheet.insertRule('#f { background: url(added.svg) }'); own.sheet.insertRule('.none { background: url(sheet.svg) }');
          own.sheet.insertRule('@media all {}'); own.sheet.cssRules[0].insertRule('#g { background: url(nested.svg) }');
          c.animate({ backgroundImage: ['url(animated.svg)', 'url(animated.svg)'] }, 5000)</script>
        <script>/*bystander*/ document.body.offsetHeight</script>";
    crawl(&[&site_with(page, vec![("/a.css", ok("#e { background: url(sheet.svg) }"))]).url("/")]).graph("/").has(
        "app > request start > /rule.svg
         app > request start > /adopted.svg
         app > request start > /added.svg ~ attribution=ambiguous
         app > request start > /nested.svg
         app > request start > /f.woff
         link#sheet > request start > /sheet.svg
         unknown actor parser > request start > /animated.svg
         style#unused > request start > /tie.svg ~ attribution=ambiguous",
    );
}

#[test]
fn a_request_from_a_native_callback_goes_to_its_own_registrar_or_to_none() {
    let page = "<script>/*promise*/ Promise.resolve('a').then(fetch)</script>
        <script>/*slow*/ setTimeout(fetch, 100, new Request('b'))</script>
        <script>/*fast*/ setTimeout(fetch.bind(window, 'c')); setTimeout(navigator.sendBeacon.bind(navigator, 'd'))</script>";
    crawl(&[&site_with(page, vec![]).url("/")]).graph("/").has(
        "unknown actor parser > request start > /a
         slow > request start > /b
         fast > request start > /c
         fast > request start > /d",
    );
}

#[test]
fn a_fetch_that_was_answered_is_no_error_unless_it_was_cut_short() {
    let page = "<script>/*app*/ fetch('none', { method: 'POST', keepalive: true }); fetch('empty'); fetch('moved', { redirect: 'manual' });
        fetch('http://other.localhost:{port}/opaque.json', { mode: 'no-cors' });
        const stop = new AbortController(); fetch('long', { signal: stop.signal }).then(() => stop.abort())</script>";
    let replies = vec![
        ("/none", ok("").status(204)),
        ("/empty", ok("")),
        ("/moved", redirect("/never")),
        ("/opaque.json", ok("{}").header("content-type", "application/json")),
        ("/long", ok("start").header("content-length", "1000").ending(Ending::Stall)),
    ];
    record(&site_with(page, replies), &[])
        .has(&format!(
            "/none > request complete > app ~ http status=204
         /empty > request complete > app ~ size=0 response hash={}
         /opaque.json > request complete > app
         /moved > request complete > app ~ http status=302
         /long > request error > app",
            body_hash(b"")
        ))
        .lacks(" ~ > /never");
}

#[test]
fn a_request_of_a_sheet_that_was_loaded_twice_is_in_doubt() {
    let page = "<link rel=stylesheet href=sheet.css><body><script>onload = () => {
        const link = Object.assign(document.createElement('link'), { rel: 'stylesheet', media: 'print', href: 'sheet.css' });
        link.onload = () => { document.body.innerHTML = '<p>x'; document.body.offsetHeight }; document.head.append(link) }</script>";
    let sheet =
        ok("p { background: url(back) }").header("content-type", "text/css").header("cache-control", "no-store");
    record(&Site::replies(vec![("/", ok(page)), ("/sheet.css", sheet)]), &[])
        .has("link > request start > /back ~ attribution=ambiguous");
}
