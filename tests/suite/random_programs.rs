//! Random DOM programs, split over scripts and frames. Before each step its script writes its own name
//! to storage, which tells the test who the next edges must come from.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;

const SCRIPTS: [&str; 5] = ["inline", "own", "foreign", "framed", "blank"];
/// `a`, `b` and `c` are nodes from a pool that all scripts share.
const STEPS: [&str; 24] = [
    "keep(document.createElement('div'))",
    "keep(document.createTextNode('t'))",
    "keep(document.createDocumentFragment())",
    "keep(a.cloneNode(true))",
    "a.appendChild(b)",
    "a.appendChild(b)",
    "a.append(b, 'x', c)",
    "a.insertBefore(b, a.firstChild)",
    "a.replaceWith(b, c)",
    "a.after(b)",
    "a.remove()",
    "a.replaceChildren(c, b)",
    "a.innerHTML = '<p>1<b>2</b></p>3'; keep(a.firstChild)",
    "a.textContent = 'y'",
    "a.setAttribute('k', pool.length)",
    "a.removeAttribute('k')",
    "a.classList.toggle('on')",
    "a.style.top = pool.length + 'px'",
    "keep(a.attachShadow({ mode: 'closed' }))",
    "a.normalize()",
    "keep(document.adoptNode(a))",
    "const r = new Range(); r.setStart(a, 0); r.setEndAfter(a.lastChild.firstChild); keep(r.extractContents())",
    "top.document.body.append(a)",
    "document.body.append(a)",
];

type Step = (usize, usize, [usize; 3]);

fn script(name: &str, program: &[Step]) -> String {
    let own = program.iter().enumerate().filter(|(_, step)| SCRIPTS[step.0] == name);
    let steps = own.map(|(turn, (_, step, picks))| {
        let names = format!("const {{ pool }} = top, keep = (node) => node && pool.push(node), [a, b, c] = {picks:?}.map((pick) => pool[pick % pool.length]);");
        format!("top.steps[{turn}] = () => {{ {names} top.sessionStorage.by = '{name}'; try {{ {} }} catch {{}} }};\n", STEPS[*step])
    });
    format!("/*{name}*/\n{}", steps.collect::<String>())
}

#[test]
fn random_programs_replay_and_name_each_actor() {
    let mut runner = TestRunner::deterministic();
    let strategy = prop::collection::vec((0..SCRIPTS.len(), 0..STEPS.len(), [0..999usize, 0..999, 0..999]), 150);
    let programs: Vec<Vec<Step>> = (0..16).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    let site = Site::new(move |seen| {
        let Some((number, file)) = seen.path[1..].split_once('/') else { return missing() };
        let script = |name| script(name, &programs[number.parse::<usize>().unwrap()]);
        ok(match file {
            "" => format!(
                "<div></div><div></div><script>var steps = [], pool = [...document.querySelectorAll('div')]</script><script>{}</script><script src=own.js></script>
                 <script src='http://other.localhost:{{port}}/{number}/foreign.js'></script><iframe src=frame></iframe><iframe></iframe>
                 <script>frames[1].eval(atob('{}')); onload = () => steps.forEach((step) => step())</script>",
                script("inline"),
                base64::Engine::encode(&base64::prelude::BASE64_STANDARD, script("blank")),
            ),
            "frame" => format!("<body><script>{}</script>", script("framed")),
            _ => script(file.trim_end_matches(".js")),
        })
    });
    let urls: Vec<_> = (0..16).map(|number| site.url(&format!("/{number}/"))).collect();
    let scan = crawl_graphs(&urls.iter().map(String::as_str).collect::<Vec<_>>());
    for path in scan.paths() {
        let (graph, mut expected, mut checked) = (scan.graph(&path), None, 0);
        for line in &graph.lines {
            let [actor, kind, rest] = line.splitn(3, " > ").collect::<Vec<_>>()[..] else { unreachable!() };
            if kind == "storage set" {
                expected = rest.split('"').nth(1);
            }
            if expected.is_some() && (kind.ends_with(" node") || kind.ends_with(" attribute") || kind == "storage set")
            {
                assert_eq!(Some(actor), expected, "{path}: {line}");
                checked += 1;
            }
        }
        assert!(checked > 200, "{path} has only {checked} edges to check");
    }
}
