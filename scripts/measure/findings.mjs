// Judges the audit on real libraries and on recorded sites, and has DuckDB read the tables.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

import { WEBVAC, crawlArgs, listOf, recordsOf, run, scratch } from "./common.mjs";
import { serve } from "./server.mjs";

const MODULES = join(process.env.WEBVAC_CACHE ?? "", "trackers/node_modules");
/** The recorded sites whose scripts fingerprint, by a model's reading of those scripts. */
const FINGERPRINTERS = ["reddit.com", "taobao.com", "tmall.com", "vk.com"];

const json = async (/** @type {string[]} */ ...args) => /** @type {any[]} */ (JSON.parse((await run(WEBVAC, [...args, "--json"])).stdout));
/** @type {(url: string) => string} */
const partyOf = (url) => createRequire(`${MODULES}/`)("tldts").getDomain(url, { allowPrivateDomains: true });

const UPLOAD = `(body) => fetch("/upload", { method: "POST", body })`;
/** @type {Record<string, {file: string, use: string, finds: string[]}>} Each is served first-party, as `bundle.js`. */
const LIBRARIES = {
  fingerprintjs: { file: "@fingerprintjs/fingerprintjs/dist/fp.min.js", use: "FingerprintJS.load({ monitoring: false }).then((agent) => agent.get())", finds: ["fingerprinting"] },
  rrweb: {
    file: "rrweb/dist/rrweb.umd.min.cjs",
    use: `const events = []; rrweb.record({ emit: (event) => events.push(event) }); setTimeout(() => (${UPLOAD})(JSON.stringify(events)), 2000)`,
    finds: ["session-replay"],
  },
  clarity: { file: "clarity-js/build/clarity.min.js", use: `clarity("start", { projectId: "test", upload: "/upload", lean: false, content: true, track: false })`, finds: ["session-replay"] },
  chartjs: {
    file: "chart.js/dist/chart.umd.js",
    use: `const data = { labels: ["The first quarter", "The second quarter"], datasets: [{ label: "Revenue by product", data: [3, 5] }] };
      (${UPLOAD})(new Chart(document.body.appendChild(document.createElement("canvas")), { type: "bar", data, options: { animation: false } }).toBase64Image())`,
    finds: [],
  },
  mixpanel: { file: "mixpanel-browser/dist/mixpanel.umd.js", use: `mixpanel.init("token", { api_host: location.origin, autocapture: true }); mixpanel.track("view")`, finds: [] },
  posthog: { file: "posthog-js/dist/array.js", use: `posthog.init("token", { api_host: location.origin, opt_out_useragent_filter: true }); posthog.capture("view")`, finds: [] },
};

async function libraries() {
  const sites = process.env.SITES ?? "";
  const generate = (/** @type {string} */ path) => {
    const [, name, file] = path.match(/^\/sbadmin\/(\w+)\.(bundle\.js|page\.html)$/) ?? [];
    if (file === "bundle.js") return readFileSync(join(MODULES, LIBRARIES[name].file), "utf8");
    const scripts = file && `<script>window.clarity = () => {}</script><script src="${name}.bundle.js"></script><script>${LIBRARIES[name].use}</script>`;
    return scripts ? readFileSync(join(sites, "sbadmin/index.html"), "utf8") + scripts : path === "/upload" ? " " : undefined;
  };
  const server = await serve(sites, { generate });
  const urls = Object.keys(LIBRARIES).map((name) => `http://localhost:${server.port}/sbadmin/${name}.page.html`);
  const scan = (await run(WEBVAC, crawlArgs(["-i", listOf(urls)]))).stdout.trim();
  server.close();
  const [found, requests] = [await json("audit", scan), await json("graph", "requests", scan)];
  for (const [name, { finds }] of Object.entries(LIBRARIES)) {
    const isIts = (/** @type {any} */ row) => row.page.includes(`/${name}.`);
    assert.ok(name === "fingerprintjs" || requests.some((row) => isIts(row) && row.method === "POST"), `${name} sent nothing`);
    assert.deepEqual(found.filter((row) => isIts(row) && ["fingerprinting", "session-replay"].includes(row.rule)).map(({ rule }) => rule), finds, name);
  }
  console.log(`findings: renamed and first-party, ${Object.keys(LIBRARIES).join(", ")} each get the right verdict`);
}

/**
 * A search that shares no code with webvac's, and reads no graph: each long part of each cookie in a HAR, in the URLs
 * and bodies that went to other parties. It gives "page cookie receiver".
 * @param {string} page
 * @param {any[]} entries
 */
function flowsInHar(page, entries) {
  const isTime = (/** @type {string} */ part) => /^1[5-8]\d{8}(\d{3})?$|^20\d{6}$/.test(part);
  const decoded = (/** @type {string} */ text) => unescape(unescape(text));
  const cookies = entries.flatMap(({ request, response }) => [...request.cookies, ...response.cookies].map((cookie) => ({ ...cookie, holder: partyOf(request.url) })));
  const sent = entries.map(({ request }) => ({ party: partyOf(request.url), text: decoded(`${request.url} ${request.postData?.text ?? ""}`) }));
  return cookies.flatMap(({ name, value, holder }) => {
    const parts = decoded(value).replace(/https?:\S*/g, "").split(/[^\w-]/).filter((part) => part.length >= 8 && /\d/.test(part) && !isTime(part));
    return sent.filter(({ party, text }) => party !== holder && parts.some((part) => text.includes(part))).map(({ party }) => `${page} ${name} ${party}`);
  });
}

async function recordedSites() {
  const archives = process.env.RECORDINGS;
  if (!archives) return console.log("findings on recorded sites: skipped, as RECORDINGS is not set");
  const scan = (await run(WEBVAC, crawlArgs(["--replay", archives, "--har", "--format", "json,parquet"]))).stdout.trim();
  const flagged = [...new Set((await json("audit", scan)).filter(({ rule }) => rule === "fingerprinting").map(({ page }) => partyOf(page)))];
  const falseAlarms = flagged.filter((site) => !FINGERPRINTERS.includes(site));
  console.log(`findings: fingerprinting on ${flagged.join(", ")}; false alarms: ${falseAlarms.length}`);
  assert.ok(FINGERPRINTERS.every((site) => flagged.includes(site)) && falseAlarms.length <= 2);

  const [theirs, ours] = [new Set(), new Set()];
  for (const { url, graph, files } of recordsOf(scan)) {
    const pathsOf = (/** @type {string} */ kind) => files.filter((/** @type {any} */ file) => file.kind === kind).map((/** @type {any} */ file) => join(scan, file.path));
    flowsInHar(url, JSON.parse(readFileSync(pathsOf("har")[0], "utf8")).log.entries).forEach((flow) => theirs.add(flow));
    for (const path of [join(scan, graph.path), ...pathsOf("graph")]) for (const { key, party } of await json("graph", "flows", path)) ours.add(`${url} ${key} ${party}`);
  }
  const missed = [...theirs].filter((flow) => !ours.has(flow));
  console.log(`flows: ${theirs.size - missed.length} of the ${theirs.size} that a search of the HARs finds, and ${ours.size} in all; missed: ${missed.join("; ")}`);
  assert.ok(theirs.size > 0 && missed.length <= 0.1 * theirs.size);
  await queryWithDuckDb(scan);
}

/** @param {string} scan */
async function queryWithDuckDb(scan) {
  const folder = join(scan, "scrape/tables");
  const views = readdirSync(folder).map((file) => `CREATE VIEW ${file.split(".")[0]} AS FROM '${join(folder, file)}'`);
  const queries = readFileSync("docs/tables.md", "utf8").split("```sql")[1].split("```")[0].split(";\n").slice(0, -1);
  const program = "import duckdb, sys; print([len(duckdb.execute(sql).fetchall()) for sql in sys.argv[1:]])";
  const counts = /** @type {number[]} */ (JSON.parse((await run("python3", ["-c", program, ...views, ...queries], { HOME: scratch })).stdout)).slice(views.length);
  assert.ok(counts.length === 5 && counts.every((count) => count > 0));
  console.log(`tables: DuckDB runs the five queries of the docs on the Parquet files, and gets ${counts.join(", ")} rows`);
}

export async function findings() {
  await libraries();
  await recordedSites();
}
