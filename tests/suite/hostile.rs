use serde_json::Value;
use webvac::graph::Key;

use crate::support::*;

/// What a page can see of its browser. The unrecorded side of each comparison is a plain `--dump-dom`.
const PROBE: &str = r#"<body><pre id=out></pre><script>
    const facts = { globals: Object.getOwnPropertyNames(window).length, symbols: Object.getOwnPropertySymbols(window).length };
    const describe = (f) => typeof f === "function" ? [f.name, f.length, String(f), Object.getOwnPropertyNames(f), "prototype" in f].join() : typeof f;
    for (const name of Object.getOwnPropertyNames(window).filter((name) => /^[A-Z]/.test(name))) {
        for (const holder of [window[name], window[name]?.prototype].filter((holder) => Object(holder) === holder)) {
            const members = Object.entries(Object.getOwnPropertyDescriptors(holder));
            const text = members.map(([key, d]) => [key, d.enumerable, d.configurable, d.writable, describe(d.value), describe(d.get), describe(d.set)]).join();
            facts[name] = [...text + facts[name]].reduce((hash, character) => (hash * 31 + character.charCodeAt()) | 0, 0);
        }
    }
    const attempts = [
        () => out.appendChild(null), () => out.append(document.body), () => Node.prototype.appendChild.call({}), () => new HTMLElement(), () => Image(),
        () => localStorage.setItem("a"), () => out.addEventListener(), () => out.setAttribute("", ""), () => new out.append(), () => Storage.prototype.length,
        () => out.style === out.style && out.dataset === out.dataset && localStorage === localStorage, () => `${out.style}${out.dataset}${localStorage}`,
        () => new Image() instanceof HTMLImageElement && out.constructor === HTMLPreElement && Object.getPrototypeOf(HTMLPreElement) === HTMLElement,
        () => JSON.stringify(Object.assign(out.dataset, { a: 1 })), () => typeof Date() + new Date(0).getTime() + (new Date().constructor === Date),
        () => Error.stackTraceLimit + typeof Error.prepareStackTrace, () => new (class extends Date {})(5).getTime(), () => Object.keys(out.style).length,
        () => { let reads = 0; postMessage({ get a() { reads++ }, toJSON: 1 }, "*"); navigator.sendBeacon("/x", { toJSON() { reads += 10 } }); return reads },
        () => { let traps = 0; clearTimeout(setTimeout(() => {}, 0, new Proxy({}, new Proxy({}, { get() { traps++ } })))); return traps },
        () => { const before = RegExp.input; /(kept)/.test("kept"); document.createElement("table"); customElements.define("x-a", class extends HTMLElement {}); return before + RegExp.$1 },
        () => { Error.stackTraceLimit = 50; const stacks = [], note = (run) => { try { run() } catch (error) { error.message = "edited"; stacks.push(error.stack.replaceAll(location.port, "")) } };
            out.onclick = () => note(() => { throw new (class extends Error {})("in a listener") }); out.click();
            note(() => out.appendChild(null)); note(() => JSON.parse("{")); note(() => out.append(document.body)); note(() => { throw Error("called") });
            Error.prepareStackTrace = (_, frames) => `${frames.map((frame) => frame.getLineNumber())}`; note(() => localStorage.setItem());
            stacks.push(Reflect.ownKeys(Error).join()); delete Error.prepareStackTrace;
            return [stacks, "prepareStackTrace" in TypeError, Object.getPrototypeOf(TypeError) === Error, new Error().constructor === Error] },
        () => [webkitRTCPeerConnection === RTCPeerConnection, Date.prototype.toGMTString === Date.prototype.toUTCString],
        () => { out.innerHTML = "<svg><a rel=x systemLanguage=en>"; const link = out.querySelector("a"); return [link.relList[0], link.systemLanguage[0]] },
        () => { const event = new StorageEvent("a", { key: "k", storageArea: localStorage }); return new StorageEvent("b", event).storageArea === localStorage },
        () => { const order = []; document.body.onhashchange = () => {}; addEventListener("hashchange", () => order.push(2));
            document.body.onhashchange = () => { order.push(1) }; dispatchEvent(new Event("hashchange")); return order },
        () => { const given = []; class Tagged extends HTMLElement { set online(value) { given.push(value) } } Object.defineProperty(Tagged.prototype, Symbol.toStringTag, { value: "Tagged" });
            customElements.define("x-b", Tagged); new Tagged().online = true; return given },
        () => { class Kept extends HTMLElement {} const members = { run: new Proxy(() => {}, {}), add: Element.prototype.append }; Object.assign(Kept.prototype, members);
            Object.defineProperty(Kept.prototype, Symbol.toStringTag, { value: "Kept" }); customElements.define("x-c", Kept); const made = new Kept(); return [made.run === members.run, made.add === members.add] },
    ];
    attempts.forEach((attempt, number) => { try { facts[number] = attempt() } catch (error) { facts[number] = `${error}` } });
    out.textContent = JSON.stringify(facts);
</script>"#;

#[test]
fn wrapped_natives_look_and_behave_as_they_do_unrecorded() {
    let (site, profile) = (Site::pages(&[("/", PROBE)]), Desk::new());
    let browser = browser_path();
    let switches = BROWSER_ARGS.map(|arg| arg.trim_start_matches("--browser-arg="));
    let profile = format!("--user-data-dir={}", profile.path(""));
    let plain = std::process::Command::new(browser)
        .args(switches)
        .args(["--headless", "--no-sandbox", "--disable-field-trial-config", "--dump-dom", &profile, &site.url("/")])
        .output()
        .unwrap();
    let facts = |html: &str| {
        serde_json::from_str::<Value>(
            html.split("</pre>")
                .next()
                .unwrap()
                .split_once("{")
                .map(|(_, rest)| format!("{{{rest}"))
                .as_deref()
                .unwrap(),
        )
        .unwrap()
    };
    let scan = crawl(&[&site.url("/")]);
    let (plain, recorded) =
        (facts(&String::from_utf8_lossy(&plain.stdout)), facts(&scan.read(scan.records[0]["html"].as_str().unwrap())));
    let differences: Vec<_> = plain
        .as_object()
        .unwrap()
        .iter()
        .filter(|(name, fact)| recorded[name] != **fact)
        .map(|(name, fact)| (name, fact, &recorded[name]))
        .collect();
    assert!(plain.as_object().unwrap().len() > 500);
    assert_eq!(differences, []);
}

#[test]
fn worklets_run() {
    let site = Site::folder("unchanged");
    let scan = crawl(&[&site.url("/worklets.html"), "--wait-for", "#done", "--timeout", "20"]);
    scan.graph("/worklets.html").has("app > request start > /tracked");
}

#[test]
fn a_screenshot_shows_the_page_as_it_is_with_scripts_on() {
    let site = Site::folder("unchanged");
    let scan = crawl(&[&site.url("/painted.html"), "--screenshot"]);
    let file = std::fs::read(scan.root.join(scan.records[0]["screenshot"].as_str().unwrap())).unwrap();
    let mut picture = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let samples = picture.output_color_type().0.samples();
    for _ in 0..100 {
        let row = picture.next_row().unwrap().unwrap();
        let is_right = |(x, pixel): (usize, &[u8])| pixel[..3] == if x < 200 { [0, 255, 0] } else { [255; 3] };
        assert!(row.data().chunks(samples).enumerate().all(is_right));
    }
}

/// These are the ones that `docs/graph.md` lists.
#[test]
fn the_known_differences_are_still_there() {
    let page = "<p id=p></p><script>
        const caught = (attempt) => { try { attempt() } catch (error) { return error } };
        p.textContent = [
            caught(() => Object.setPrototypeOf(p.append, Object.create(p.append))) === undefined,
            !caught(() => structuredClone(p.dataset)).message.includes('DOMStringMap'),
        ]</script>";
    let site = Site::pages(&[("/", page)]);
    let seen = |args: &[&str]| crawl(&[&[&*site.url("/")], args].concat()).records[0]["paragraphs"][0].clone();
    assert_eq!([seen(&[]), seen(&["--no-graph"])], ["true,true", "false,false"]);
}

#[test]
fn recording_survives_pages_that_fight_it() {
    let fights = [
        "for (const type of [Object, Array, Function, String, Map, WeakMap, Promise, Error, Node, Element]) { Object.freeze(type); Object.freeze(type.prototype) }",
        "for (const key of ['0', 'get', 'value', 'id', 'toJSON', 'then', 'apply', 'site', 'stack']) Object.defineProperty(Object.prototype, key, { __proto__: null, get() { throw 1 }, set() { throw 1 } })",
        "for (const holder of [Array.prototype, String.prototype, Map.prototype, WeakMap.prototype, Set.prototype, JSON, Reflect, MutationObserver.prototype])
           for (const key of Object.getOwnPropertyNames(holder)) if (key != 'size' && typeof holder[key] == 'function') holder[key] = () => { throw 1 };
         Array.prototype[Symbol.iterator] = Function.prototype.call = Function.prototype.apply = window.MutationObserver = null",
        "Object.defineProperty(Error, 'prepareStackTrace', { value: () => { throw 1 } }); Error.stackTraceLimit = 0; Error.captureStackTrace = null",
        "for (const name in console) console[name] = null; debugger; onbeforeunload = () => 'stay'",
    ];
    let acts = "/*actor*/ document.body.append('\\ud800\\0\\x1b\\r'); document.body.setAttribute('a', '\\udc00\\uffff'); localStorage.k = '\\ud800'; navigator.userAgent; document.body.addEventListener('x', () => {})";
    for fight in fights {
        record_page(&format!("<body><script>{fight}</script><script>{acts}</script><hr>")).has(
            r#"actor > insert node ~ |
               actor > set attribute > body ~ exact={"value":"\udc00\uffff"}
               actor > storage set ~ value="\ud800"
               actor > js call > Navigator.userAgent.get
               actor > add event listener
               parser > insert node > hr"#,
        );
    }
}

#[test]
fn a_strict_policy_and_trusted_types_do_not_stop_the_recorder() {
    let policy = "default-src 'none'; script-src 'nonce-n'; require-trusted-types-for 'script'; sandbox allow-scripts";
    let page = "<body><script nonce=n>/*app*/ document.body.innerHTML = trustedTypes.createPolicy('p', { createHTML: (html) => html }).createHTML('<hr>')</script><script>/*refused*/</script>";
    let graph = record(&Site::replies(vec![("/", ok(page).header("content-security-policy", policy))]), &[]);
    graph.has("app > insert node > hr");
    assert_eq!(graph.scripts(Key::Source).len(), 1);
}

#[test]
fn a_page_that_wraps_the_same_natives_or_reopens_its_document_is_still_followed() {
    record_page(
        "<body><script>/*wrapper*/ const native = Element.prototype.append; Element.prototype.append = function (...all) { return native.apply(this, all) }</script>
         <script>/*app*/ document.body.append('wrapped'); onload = () => setTimeout(() => { document.open(); document.write('<p id=new>'); document.close(); document.body.title = 1 })</script>",
    )
    .has("wrapper > insert node > 'wrapped' ~ stack=[2]\n app > create node > p#new\n app > set attribute > body ~ key=title");
}

#[test]
fn losses_past_a_cap_are_counted() {
    let site = Site::pages(&[(
        "/",
        "<script>for (let i = 0; i < 1500; i++) screen.width; postMessage('x'.repeat(1e5), '*')</script>",
    )]);
    let graph = crawl(&[&site.url("/")]).graph("/");
    assert_eq!(
        (graph.page.count("calls_dropped"), graph.page.count("values_cut"), graph.page.is_partial()),
        (500, 1, true)
    );
}

#[test]
fn a_large_page_and_a_busy_one_are_recorded_whole() {
    let busy = "<p id=p></p><script>for (let i = 0; i < 50000; i++) p.title = i</script>";
    let site = Site::pages(&[("/large", &"<p>x</p>".repeat(20_000)), ("/busy", busy)]);
    let scan = crawl(&[&site.url("/large"), &site.url("/busy"), "--compress", "zstd", "--timeout", "120"]);
    assert_eq!(scan.graph("/large").matching("parser > insert node > 'x'").len(), 20_000);
    assert_eq!(scan.graph("/busy").matching(" > set attribute > p#p").len(), 50_000);
}
