use crate::support::*;

#[test]
fn a_parent_that_acts_in_its_child_is_the_actor() {
    let page = include_str!("../pages/frames/parent-acts-child-actor.html");
    record(&Site::pages(&[("/", page), ("/child", "<p>child")]), &[]).has(
        "parent > create node > document(about:blank)
         parent > insert node > 'reached' ~ frame id=document(about:blank)
         parent > storage set > local storage ~ frame id=document(about:blank)
         parent > storage set > cookie jar ~ frame id=document(about:blank)
         parent > create node > p#w
         child > create node > title
         parent > insert node > 'late' ~ frame id=document(child)
         parent > remove node > iframe#gone",
    );
}

#[test]
fn client_side_redirects_give_a_graph_for_each_document() {
    let site = Site::pages(&[
        ("/", "<script>/*first*/ document.cookie = 'a=1'; location = 'http://other.localhost:{port}/refresh'</script>"),
        ("/refresh", "<meta http-equiv=refresh content='0; url=/end'>"),
        ("/end", "<title>End</title>"),
    ]);
    let scan = crawl_graphs(&[&site.url("/")]);
    let record = scan.record("/");
    assert_eq!(
        (&record["title"], &record["final_url"]),
        (&"End".into(), &site.url_on("other.localhost", "/end").into())
    );
    let earlier = column(&record["files"], "/path");
    assert_eq!(earlier.len(), 2);
    Graph::read(&scan.root.join(&earlier[0])).has("first > storage set > cookie jar");
    scan.graph("/").has("parser > request start > /end").lacks("first");
}

#[test]
fn a_frames_initial_document_is_made_by_the_script_that_inserted_it() {
    let page = "<body><script>/*app*/ for (const host of ['localhost', 'other.localhost'])
        document.body.append(Object.assign(document.createElement('iframe'), { src: `http://${host}:{port}/child` }))</script>";
    let graph = record(&Site::pages(&[("/", page), ("/child", "child")]), &[]);
    assert_eq!(graph.matching("app > create node > body ~ frame id=document(about:blank)").len(), 2);
}

#[test]
fn natives_of_a_removed_frame_still_register_callbacks() {
    let page = include_str!("../pages/frames/natives-removed-frame-still.html");
    let graph = record_page(page);
    for name in ["before", "borrowed", "after", "handler", "drawn", "timer", "promise", "proxy", "bare", "later"] {
        graph.has(&format!("borrower > storage set > local storage ~ key={name} "));
    }
    assert_eq!(graph.matching("button > event listener > borrower").len(), 5);
}

#[test]
fn frames_know_who_sent_a_message_and_which_storage_changed() {
    let page = "<script>/*top*/ onmessage = ({ data, source }) => localStorage[data] = source === frames[0];
        onstorage = ({ storageArea }) => document.title = storageArea === sessionStorage</script><iframe src=child></iframe>";
    let child = "<script>sessionStorage.changed = 1; parent.postMessage('direct', '*');
        parent.postMessage.call(parent, 'call', '*'); parent.postMessage.apply(parent, ['apply', '*'])</script>";
    let graph = record(&Site::pages(&[("/", page), ("/child", child)]), &[]);
    for form in ["direct", "call", "apply"] {
        graph.has(&format!("top > storage set ~ key={form} value=\"true\""));
    }
    graph.has("top > create node > 'true'");
}

#[test]
fn a_frame_keeps_its_own_prototypes_base_url_and_errors() {
    let child = include_str!("../pages/frames/frame-keeps-prototypes-base.html");
    let site =
        Site::pages(&[("/", "<iframe src=sub/child></iframe>"), ("/sub/child", child), ("/sub/landed", "there")]);
    crawl_graphs(&[&site.url("/")]).graph("/").has("checker > storage set ~ key=foreign value=\"0\"");
    assert_eq!(site.hits("/sub/landed"), 1);
}

#[test]
fn nodes_that_a_frame_puts_in_its_parent_have_the_parents_prototypes() {
    let page = "<div id=box></div><iframe src=child></iframe><script>/*top*/
        onload = () => localStorage.own = [...box.querySelectorAll('p, b, i')].map((node) => node instanceof Node)</script>";
    let child = "<script>const widget = parent.box.appendChild(document.createElement('div'));
        widget.innerHTML = '<p><b></b></p>'; widget.insertAdjacentHTML('beforeend', '<i></i><i></i>')</script>";
    record(&Site::pages(&[("/", page), ("/child", child)]), &[])
        .has("top > storage set ~ key=own value=\"true,true,true,true\"");
}

#[test]
fn a_listener_has_an_edge_for_just_the_runs_that_outlive_a_frame() {
    let page = include_str!("../pages/frames/listener-edge-runs-outlive.html");
    let child = include_str!("../pages/frames/listener-edge-runs-outlive-2.html");
    let outer = "<iframe src='http://other.localhost:{port}/'></iframe>";
    let site = Site::pages(&[("/", page), ("/child", child), ("/outer", outer)]);
    let scan = crawl_graphs(&[&site.url("/"), &site.url("/outer")]);
    let runs = |path, id| scan.graph(path).matching(&format!("p#{id} > event listener")).len();
    for path in ["/", "/outer"] {
        assert_eq!(
            ["replaced", "taken", "moved", "used", "dead", "proxied"].map(|id| runs(path, id)),
            [1, 1, 1, 1, 0, 0],
            "{path}"
        );
    }
}

#[test]
fn a_frames_next_document_starts_with_no_listeners() {
    let page = "<script>/*top*/ function shared() {}</script><iframe src=first></iframe>";
    let listens = "addEventListener('load', parent.shared); onload = () =>";
    let first = format!("<script>/*first*/ {listens} location = 'second'</script>");
    let second = format!("<script>/*second*/ {listens} 'done'</script>");
    record(&Site::pages(&[("/", page), ("/first", &first), ("/second", &second)]), &[])
        .has("document(second) > event listener > second \n document(second) > event listener > top")
        .lacks("second > remove event listener");
}

#[test]
fn what_a_frames_second_document_loads_and_runs_is_its_own() {
    let page =
        "<script>/*top*/ function listen(target, callback) { target.addEventListener('load', callback) }</script>
        <iframe src=first></iframe>";
    let document = |name: &str, then: &str| {
        ok(format!(
            "<link id={name} rel=stylesheet href=sheet.css><script type=module src={name}.js></script><script>/*{name}*/
            setTimeout('/' + '*timer*' + '/ 1'); parent.listen(window, () => {{ /* the same text */ }});
            Promise.allSettled([new FontFace('f', 'url(font)').load(), new Promise((done) => onload = done),
                new Promise((done) => new Worker('worker.js').onmessage = done)]).then(() => setTimeout(() => {then}))</script>"
        ))
    };
    let file = |kind: &str, text: &str| ok(text).header("content-type", kind).header("cache-control", "no-store");
    let site = Site::replies(vec![
        ("/", ok(page)),
        ("/first", document("first", "location = 'second'")),
        ("/second", document("second", "0")),
        ("/sheet.css", file("text/css", "@import 'imported.css';")),
        ("/first.js", file("text/javascript", "import './shared.js'")),
        ("/second.js", file("text/javascript", "import './shared.js'")),
        ("/shared.js", file("text/javascript", "1")),
        ("/worker.js", file("text/javascript", "fetch('/ping').then(() => postMessage(1))")),
    ]);
    let graph = record(&site, &[]);
    for name in ["first", "second"] {
        graph.has(&format!(
            "link#{name} > request start > /imported.css ~ frame id=document({name})
             {name}.js > execute > shared.js
             {name} > execute > timer
             {name} > request start > /font
             {name} > request start > /worker.js
             {name} > execute > worker.js
             worker.js > request start > /ping ~ frame id=document({name})"
        ));
        assert_eq!(graph.matching(&format!("document({name}) > event listener > {name} | key=load")).len(), 2);
    }
}

#[test]
fn a_javascript_url_replaces_a_document() {
    let page = include_str!("../pages/frames/javascript-url-replaces-document.html");
    let site = Site::pages(&[
        ("/", page),
        ("/top", r#"<p>old<script>onload = () => location = 'javascript:"<p id=new>"'</script>"#),
    ]);
    let scan = crawl_graphs(&[&site.url("/"), &site.url("/top")]);
    let graph = scan.graph("/");
    let frame_of =
        |claim| graph.page.edges().nth(graph.place_of(claim)).unwrap().1.data.int(webvac::graph::Key::FrameId);
    let [first, second] = ["parser > create node > p#first", "parser > create node > p#second"].map(frame_of);
    assert_ne!(first, second);
    assert_eq!(["img > request start > /first", "img > request start > /second"].map(frame_of), [first, second]);
    scan.graph("/top").has("parser > create node > p#new \n parser > remove node > html");
}

#[test]
fn reopening_a_document_removes_just_the_listeners_that_it_had() {
    let page = include_str!("../pages/frames/reopening-document-removes-listeners.html");
    let graph = record_page(page);
    graph.has("document(about:blank) > event listener > written").lacks("app > remove event listener ~ key=ping");
    let counts = ["button > event listener > app", "app > remove event listener > button ~ cause=document.open"];
    assert_eq!(counts.map(|claim| graph.matching(claim).len()), [4, 4]);
}

#[test]
fn what_a_parent_asks_of_its_frame_is_drawn_in_its_turn_and_not_given_to_the_frame() {
    let page = include_str!("../pages/frames/parent-asks-frame-drawn.html");
    let child = "<script>/*child*/ setTimeout(parent.code)</script>";
    let graph = record(&Site::pages(&[("/", page), ("/child", child)]), &[]);
    assert!(graph.place_of("top > request start > /font") < graph.place_of("top > storage set"));
    let runs = graph.matching("child > execute > timer");
    assert_eq!(runs.iter().filter(|run| !run.contains("attribution=ambiguous")).count(), 1);
}

#[test]
fn nested_embedded_and_data_frames_are_recorded_under_their_owners() {
    let page = "<iframe src='http://other.localhost:{port}/outer'></iframe><embed id=embed src=inner?embed type=text/html><iframe src='data:text/html,<p id=data>'></iframe>";
    let outer = "<iframe id=nested src='http://third.localhost:{port}/inner?nested'></iframe>";
    let site =
        Site::pages(&[("/", page), ("/outer", outer), ("/inner", "<script>/*inner*/ document.title = 1</script>")]);
    record(&site, &[]).has(
        "iframe#nested > cross DOM > document(inner?nested)
         inner > create node > title ~ frame id=document(inner?nested)
         embed#embed > cross DOM > document(inner?embed)
         parser > create node > p#data",
    );
}

#[test]
fn sibling_frames_in_a_process_of_their_own_keep_their_scripts() {
    let frame = |name: &str| format!("<script>eval('/*{name}*/ document.title = 1; onload = () => {{}}')</script>");
    let page =
        "<iframe src=http://other.localhost:{port}/a></iframe><iframe src=http://other.localhost:{port}/b></iframe>";
    let site = Site::pages(&[("/", page), ("/a", &frame("a")), ("/b", &frame("b"))]);
    record(&site, &["-H", "X-Key: isolates-sites"]).lacks("unknown actor").has(
        "a > create node > title
         b > create node > title
         document(a) > event listener > a
         document(b) > event listener > b",
    );
}

#[test]
fn frames_of_another_origin_are_followed_after_the_first_of_them_has_gone() {
    assert_eq!(record(&Site::folder("adverts"), &[]).matching("parser > create node > p").len(), 3);
}
