use crate::support::*;

const STAGE: &str = include_str!("../pages/dom/stage.html");

const WAYS: &[&str] = &[
    "d.appendChild(new Text('x'))",
    "d.insertBefore(document.createElement('p'), d.firstChild)",
    "d.replaceChild(new Comment('c'), d.lastChild)",
    "d.firstChild.remove()",
    "d.prepend('x', new Image())",
    "d.after('x')",
    "d.replaceChildren()",
    "d.replaceWith(t)",
    "d.moveBefore(l, null)",
    "d.textContent = 'x'",
    "d.innerText = 'a\\nb'",
    "d.firstChild.outerText = 'x'",
    "d.lastChild.data = 'x'",
    "d.lastChild.splitText(2)",
    "d.lastChild.appendData('x')",
    "d.append('a'); d.normalize()",
    "d.cloneNode(true)",
    "d.title = 'x'",
    "d.ariaLabel = 'x'",
    "l.hash = 'x'",
    "d.toggleAttribute('hidden')",
    "d.setAttributeNS('urn:x', 'p:q', '1')",
    "d.attributes[1].value = 'x'",
    "d.attributes.removeNamedItem('class')",
    "d.classList.add('b')",
    "d.classList.toggle('a')",
    "d.classList = 'q'",
    "l.relList.add('x')",
    "d.dataset.fooBar = 1",
    "delete d.dataset.k",
    "d.style.top = '1px'",
    "d.style['background-color'] = 'red'",
    "d.style.setProperty('--x', 1)",
    "d.style.cssText = ''",
    "d.style = 'top:0'",
    "d.attributeStyleMap.set('top', CSS.px(1))",
    "d.innerHTML = '<p a=1>x<i>y'",
    "d.outerHTML = '<hr>'",
    "d.insertAdjacentHTML('afterend', '<hr>')",
    "d.setHTMLUnsafe('<p><template shadowrootmode=open>x</template></p>')",
    "document.write('<p>w</p>')",
    "document.title = 'x'",
    "document.dir = 'rtl'",
    "const q = new Range(); q.selectNodeContents(d); q.surroundContents(document.createElement('u'))",
    "const q = new Range(); q.setStart(d.lastChild, 1); q.setEnd(d.lastChild, 3); q.extractContents()",
    "d.append(new Range().createContextualFragment('<p>x'))",
    "getSelection().selectAllChildren(d); getSelection().deleteFromDocument()",
    "t.insertRow().insertCell()",
    "t.deleteRow(0)",
    "t.createCaption()",
    "s.add(new Option('x'))",
    "s.length = 1",
    "s.options.length = 0",
    "s[2] = new Option('c')",
    "d.contentEditable = true; d.focus(); document.execCommand('insertText', false, 'x')",
    "r.x.baseVal.value = 4",
    "r.className.baseVal = 'x'",
    "r.transform.baseVal.clear()",
    "r.transform.baseVal[0].setScale(3, 3)",
    "g.innerHTML = '<circle/>'",
    "m.content.append('x')",
    "m.innerHTML = '<b>'",
    "d.attachShadow({mode: 'open'}).innerHTML = '<slot></slot>'",
    "d.attachShadow({mode: 'closed'}).append('x')",
    "customElements.define('x-y', class extends HTMLElement { connectedCallback() { this.append('x') } }); d.innerHTML = '<x-y></x-y>'",
    "document.createElement('div').append('never inserted')",
    "d.append(new DOMParser().parseFromString('<p>x', 'text/html').body.firstChild)",
    "document.implementation.createHTMLDocument('x').body.append('y')",
    "o.show()",
    "e.open = true",
    "x.defaultValue = 'x'",
    "i.type = 'hidden'; i.value = 'x'",
    "Promise.resolve('x').then(d.append.bind(d))",
    "setTimeout(d.remove.bind(d))",
    "['a'].forEach(d.append, d)",
];

#[test]
fn every_way_to_change_the_dom_goes_to_its_script() {
    let site = Site::new(|seen| match seen.path[1..].parse::<usize>() {
        Ok(way) => ok(format!(
            "<!doctype html>{STAGE}<script>/*before*/</script><script>/*actor*/ {}</script><script>/*after*/ document.body.dir</script>",
            WAYS[way]
        )),
        Err(_) => missing(),
    });
    let urls: Vec<_> = (0..WAYS.len()).map(|way| site.url(&format!("/{way}"))).collect();
    let scan = crawl_graphs(&[urls.iter().map(String::as_str).collect(), vec!["-vv"]].concat());
    assert!(!scan.run.stderr.contains("the page threw"), "{}", scan.run.stderr);
    let is_wrong = |(number, _): &(usize, &&str)| {
        let graph = scan.graph(&format!("/{number}"));
        let changes = |actor: &str| {
            graph.matching(&format!("{actor} > ~ node >")).len()
                + graph.matching(&format!("{actor} > ~ attribute >")).len()
        };
        changes("actor") == 0 || changes("before") + changes("after") > 0 || graph.page.count("unattributed") > 0
    };
    assert_eq!(WAYS.iter().enumerate().filter(is_wrong).collect::<Vec<_>>(), []);
}

/// Calls every method and setter that the browser has on a node of each kind, and on the objects that hang off it.
const SWEEP: &str = include_str!("../pages/dom/sweep.html");

#[test]
fn no_member_of_the_browsers_interfaces_mutates_without_a_hook() {
    let site = Site::pages(&[("/", SWEEP)]);
    let scan = crawl_graphs(&[&site.url("/"), "--format", "json", "--timeout", "120"]);
    assert!(scan.records[0]["title"].as_str().unwrap().parse::<u32>().unwrap() > 5000);
    scan.graph("/").lacks("unknown actor");
}

#[test]
fn taking_a_hook_away_raises_unattributed() {
    let site = Site::pages(&[("/", "<p id=p></p><script>/*actor*/ p.setAttribute('a', 1); p.append('x')</script>")]);
    let scan = crawl_graphs(&[&site.url("/"), "--unwatch", "Element.setAttribute"]);
    assert_eq!(scan.records[0]["graph"]["unattributed"], 1);
    scan.graph("/")
        .has("unknown actor parser > set attribute > p#p ~ key=a\n actor > insert node > 'x'")
        .lacks("actor > set attribute");
}

#[test]
fn the_parser_and_scripts_each_get_their_own_changes() {
    record_page(include_str!("../pages/dom/parser-scripts-get-changes.html"))
        .has(
            "parser > create node > p#p
         parser > set attribute > body ~ key=lang
         parser > insert node > hr
         parser > insert node > 'in'
         library > create node > aside#loose ~ stack=[2]
         app > set attribute > aside#loose
         app > set attribute > p#p ~ key=style ~ style property=background-color
         app > remove node > ' text'
         app > insert node > 'edited'
         p#p > document > 'edited'",
        )
        .lacks(" ~ insert node > aside#loose");
}
