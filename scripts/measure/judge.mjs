// Crawls real sites, and has readers that share no code with webvac check the results.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

import { SITES, WEBVAC, crawlArgs, freePort, listOf, pagesOf, recordsOf, run, runNamed, scratch, start, startServer } from "./common.mjs";
import { consent } from "./consent.mjs";
import { findings } from "./findings.mjs";
import { recordings } from "./recordings.mjs";
import { replayweb } from "./replayweb.mjs";
import { serve } from "./server.mjs";
import { wpt } from "./wpt.mjs";

const PEER = process.env.PAGEGRAPH_QUERY;
const FINGERPRINTING = `<script src=/fingerprint/dist/fp.min.js></script>
  <script>FingerprintJS.load({ monitoring: false }).then((agent) => agent.get()).then(({ visitorId }) => (document.title = document.body.id = visitorId))</script><body>`;
const server = await serve(SITES, { generate: (path) => (path === "/fingerprint.html" ? FINGERPRINTING : undefined) });
const dashboards = pagesOf("adminlte", /^(pages\/.*|[^/]*)\.html$/);
const documents = pagesOf("pydocs", /^library\/.*html$/).filter((_, index) => index % 7 === 1).slice(0, 40);
const apps = [...pagesOf("todomvc", /^examples\/[^/]*\/index.html$/), "/swagger/index.html", "/reveal/demo.html"];

const filesIn = (/** @type {string} */ folder, /** @type {string} */ ending) => readdirSync(folder).filter((name) => name.endsWith(ending)).map((name) => join(folder, name));
const json = async (/** @type {string} */ program, /** @type {string[]} */ ...args) => JSON.parse((await run(program, args)).stdout);
const python = (/** @type {string} */ code, /** @type {string[]} */ ...args) => json("python", "-c", `import sys, json\n${code}`, ...args);

/** @type {(paths: string[], ...args: string[]) => Promise<{scan: string, stderr: string, records: any[]}>} */
async function crawl(paths, ...args) {
  const { stdout, stderr } = await run(WEBVAC, crawlArgs(["-i", listOf(paths.map((path) => `http://localhost:${server.port}${path}`)), ...args]));
  return { scan: stdout.trim(), stderr, records: recordsOf(stdout) };
}

/** Checks that both tools list the same requests, scripts and frames. */
async function compareAnswers(/** @type {string} */ peer, /** @type {string} */ graph) {
  const both = async (/** @type {string} */ ours, /** @type {string} */ theirs) => {
    const [own, other] = await Promise.all([json(WEBVAC, "graph", ours, graph, "--json"), json(peer, theirs, graph)]);
    return /** @type {any[][]} */ ([own, other.report]);
  };
  const [requests, theirRequests] = await both("requests", "requests");
  assert.deepEqual(requests.map(({ id, url }) => `${id} ${url}`).sort(), theirRequests.map(({ request: { request } }) => `${request.id} ${request.url}`).sort(), graph);
  const [scripts, theirScripts] = await both("scripts", "scripts");
  assert.deepEqual(scripts.map(({ id, hash }) => `${id} ${hash}`).sort(), theirScripts.map(({ script }) => `${script.id} ${script.hash}`).sort(), graph);
  const [frames, theirFrames] = await both("frames", "subframes");
  const framed = frames.filter(({ owner }) => owner?.tag === "IFRAME").map(({ id }) => id);
  assert.deepEqual(framed.sort(), theirFrames.flatMap((report) => report["child frames"].map((/** @type {any} */ { id }) => id)).sort(), graph);
  return frames[0].id;
}

async function graphs() {
  const paths = [...dashboards, ...documents, ...apps];
  const [recorded, plain] = [await crawl(paths, "-vv"), await crawl(paths, "-vv", "--no-graph")];
  const thrown = (/** @type {string} */ log) => new Set(log.match(/the page threw .*/g));
  assert.deepEqual([...thrown(recorded.stderr)].filter((error) => !thrown(plain.stderr).has(error)), []);
  await run(WEBVAC, ["graph", "validate", recorded.scan]);
  for (const { url, graph, html } of recorded.records) {
    assert.equal(graph.unattributed, 0, url);
    assert.ok((await run(WEBVAC, ["graph", "html", join(recorded.scan, graph.path)])).stdout === readFileSync(join(recorded.scan, html), "utf8"), `${url} does not replay`);
  }
  console.log(`graphs: ${paths.length} replay to the saved DOM with nothing unattributed, and no page throws more than it does unrecorded`);

  const [probed, unprobed] = [await crawl(["/fingerprint.html"], "--wait-for", "body[id]"), await crawl(["/fingerprint.html"], "--wait-for", "body[id]", "--no-graph")];
  assert.equal(probed.records[0].title, unprobed.records[0].title);
  const techniques = new Set((await json(WEBVAC, "graph", "calls", probed.scan, "--json", "--script", "fp.min.js")).map((/** @type {any} */ call) => call.fingerprinting));
  assert.ok(["canvas", "webgl", "audio"].every((technique) => techniques.has(technique)));
  console.log("graphs: FingerprintJS gives the same visitor id, and its probes are under its script");

  const files = recorded.records.map(({ graph }) => join(recorded.scan, graph.path));
  const loading = python("import networkx\nprint([networkx.read_graphml(path, force_multigraph=True).number_of_edges() for path in sys.argv[1:]])", ...files);
  for (const [index, graph] of PEER ? files.entries() : []) {
    await run(`${PEER}`, ["validate", graph]);
    // It takes seconds for each query.
    if (index % 10 > 0) continue;
    const frame = await compareAnswers(`${PEER}`, graph);
    await Promise.all([["js-calls", "-f", frame], ["html"]].map((query) => run(`${PEER}`, [...query, graph])));
  }
  assert.deepEqual(await loading, recorded.records.map(({ graph }) => graph.edges));
  console.log(`graphs: all load in networkx; pagegraph-query ${PEER ? "validates them, and agrees on the requests, scripts and frames of every tenth" : "was skipped"}`);
}

async function brave() {
  if (!PEER || !process.env.BRAVE_GRAPHS) return console.log("brave: skipped, as PAGEGRAPH_QUERY or BRAVE_GRAPHS is not set");
  const [files, unread] = [filesIn(process.env.BRAVE_GRAPHS, ".graphml"), /** @type {string[]} */ ([])];
  for (const graph of files) {
    await run(WEBVAC, ["graph", "validate", graph]);
    if ((await start(PEER, ["requests", graph]).ended).code === 0) await compareAnswers(PEER, graph);
    else unread.push(graph);
  }
  console.log(`brave: ${files.length} files are valid, and the answers agree on all but ${unread.length} that pagegraph-query itself cannot list`);
}

async function exports() {
  const { scan, records } = await crawl([...dashboards, ...documents], "--format", "all", "--no-graph");
  const reader = `import csv, glob, sqlite3
folder = sys.argv[1] + "/scrape/"
count = lambda table: sqlite3.connect(glob.glob(folder + "*.db")[0]).execute("select count(*) from " + table).fetchone()[0]
report = json.loads(open(folder + "report.html").read().split('type="application/json">')[1].split("</script>")[0])
rows = list(csv.DictReader(open(folder + "data.csv", encoding="utf-8-sig", newline="")))
pages = [len(json.load(open(folder + "data.json"))), len(rows), count("pages"), len(report["pages"]), open(folder + "report.md").read().count("\\n- **URL:** ")]
print([pages, [count("links"), sum(int(row["links_count"]) for row in rows)]])`;
  const links = records.reduce((sum, record) => sum + record.links.length, 0);
  assert.deepEqual(await python(reader, scan), [Array(5).fill(records.length), [links, links]]);
  console.log(`exports: five formats each read back ${records.length} pages, and ${links} links where they count them`);
}

async function archives() {
  server.log.length = 0;
  const { scan } = await crawl([...dashboards, ...documents, ...apps], "--warc", "--har", "--format", "json,wacz");
  const [warc] = filesIn(join(scan, "archive"), ".warc.gz");
  await run("warcio", ["check", warc]);
  await run("wacz", ["validate", "-f", filesIn(join(scan, "scrape"), ".wacz")[0]]);
  const validator = createRequire(`${process.env.WEBVAC_CACHE}/har/`)("har-validator");
  /** @type {Record<string, string[]>} The requests that reached the server, as each source has them. */
  const seen = { har: [] };
  for (const file of filesIn(join(scan, "archive"), ".har")) {
    const har = JSON.parse(readFileSync(file, "utf8"));
    await validator.har(har).catch((/** @type {any} */ error) => assert.fail(`${file}: ${JSON.stringify(error.errors[0])}`));
    seen.har.push(...har.log.entries.filter((/** @type {any} */ entry) => entry.response.status && !entry._cache).map((/** @type {any} */ entry) => entry.request.url));
  }
  const reader = `from warcio import ArchiveIterator
records = (record.rec_headers for record in ArchiveIterator(open(sys.argv[1], "rb")) if record.rec_type in ("response", "revisit"))
print(json.dumps([record["WARC-Target-URI"] for record in records if not record["WebVac-Cache"] and bool(record["WebVac-Supplement"]) == (sys.argv[2] == "own")]))`;
  seen.warc = await python(reader, warc, "pages");
  const supplements = await python(reader, warc, "own");
  const requests = /** @type {any[]} */ (await json(WEBVAC, "graph", "requests", scan, "--json"));
  seen.graph = requests.filter(({ status, cache }) => status && !cache).flatMap(({ url, redirects }) => [url, ...redirects]);
  // The server may or may not have seen a request that was in flight when its page ended.
  const inFlight = new Set(requests.filter(({ result }) => result === "pending").map(({ url }) => url));
  const sorted = (/** @type {string[]} */ urls) => urls.filter((url) => url.startsWith("http://localhost") && !inFlight.has(url)).map(decodeURI).sort();
  for (const [source, urls] of Object.entries(seen)) assert.deepEqual(sorted([...urls, ...supplements]), sorted(server.log), source);
  console.log(`archives: warcio, har-validator and py-wacz accept them; graph, HAR, WARC and the server agree on ${server.log.length} requests, ${supplements.length} of them webvac's own`);
}

async function replay() {
  const origin = await serve(SITES);
  const url = `http://localhost:${origin.port}/adminlte/index.html`;
  const live = (await run(WEBVAC, crawlArgs([url, "--warc", "--dwell", "2s"]))).stdout.trim();
  origin.close();
  const [folder, port] = [mkdtempSync(join(scratch, "pywb-")), await freePort()];
  const setUp = 'cd "$0" && wb-manager init c && cp "$1"/archive/*.gz collections/c/archive && cp "$1"/archive/index.cdxj collections/c/indexes';
  await run("sh", ["-c", `${setUp} && printf 'framed_replay: false\\nbanner_html: none' > config.yaml`, folder, live]);
  const pywb = await startServer("wayback", ["-d", folder, "-b", "127.0.0.1", "-p", `${port}`], port);
  const replayed = (await run(WEBVAC, crawlArgs([`http://127.0.0.1:${port}/c/${url}`, "--dwell", "3s"]))).stdout.trim();
  pywb.child.kill("SIGKILL");
  const shown = async (/** @type {string} */ scan) => {
    const images = /** @type {any[]} */ (await json(WEBVAC, "graph", "requests", scan, "--json")).filter(({ type, status, url }) => type === "Image" && status === 200 && url.includes("adminlte"));
    const [{ title, paragraphs, headings, tables }] = recordsOf(scan);
    return { title, paragraphs, headings, tables, images: [...new Set(images.map(({ hash }) => hash))].sort() };
  };
  assert.deepEqual(await shown(replayed), await shown(live));
  console.log(`replay: pywb shows the dashboard's text and its ${(await shown(live)).images.length} images from webvac's own index, with the origin stopped`);
}

async function content() {
  if (!process.env.WCXB || !process.env.TRAFILATURA) return console.log("content: skipped, as WCXB or TRAFILATURA is not set");
  const { code, stdout, stderr } = await start("python", ["scripts/content/judge.py", `${process.env.WEBVAC_CACHE}/rs-trafilatura/bin/extract_stdin`]).ended;
  process.stdout.write(stdout);
  assert.equal(code, 0, stderr);
}

await runNamed({ graphs, brave, exports, archives, replay, replayweb, recordings, wpt, consent, findings, content });
server.close();
