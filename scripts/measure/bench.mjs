// Runs the benchmarks that are named, or all. Those that race other crawlers are in `races.mjs`.

import assert from "node:assert/strict";
import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { PARTS, SITES, WEBVAC, crawlArgs, freePort, listOf, median, pagesOf, recordsOf, run, runNamed, runWatched, scratch, startRedis } from "./common.mjs";
import { timePage } from "./pages.mjs";
import { RACES } from "./races.mjs";
import { serve } from "./server.mjs";
import { sight } from "./sight.mjs";

/** @type {Record<string, (size: number) => string>} */
const GENERATED = {
  nodes: (size) => "<p>x</p>".repeat(size / 2),
  links: (size) => `<div hidden>${'<a href="/a">x</a>'.repeat(size)}</div>`,
  mutations: (size) => `<p id=p></p><script>for (let i = 0; i < ${size}; i++) p.title = i</script>`,
  spaces: (size) => `<p>a${" ".repeat(size)}b`,
  appends: (size) => `<p id=p>a</p><script>for (let i = 0; i < ${size}; i++) p.firstChild.appendData("thirty characters more of text")</script>`,
  styles: (size) => `<p id=p></p><script>for (let i = 0; i < ${size}; i++) p.style.setProperty("--property-" + i, i)</script>`,
  reads: (size) => `<script>localStorage.a = "x".repeat(1e6); for (let i = 0; i < ${size}; i++) localStorage.a</script>`,
  logs: (size) => `<script>for (let i = 0; i < ${size}; i++) console.log("x".repeat(1e6))</script>`,
};

async function growth() {
  const server = await serve(SITES, { generate: (path) => GENERATED[path.split("/")[1]]?.(Number(path.split("/")[2])) });
  const sizes = { nodes: 10_000, links: 2000, mutations: 100_000, spaces: 5e6, appends: 2000, styles: 300, reads: 1000, logs: 100 };
  for (const path of Object.entries(sizes).flatMap(([kind, size]) => [`${kind}/${size}`, `${kind}/${10 * size}`])) {
    const { stdout, seconds, peak } = await runWatched(WEBVAC, crawlArgs([`http://localhost:${server.port}/${path}`]));
    const [{ graph }] = recordsOf(stdout);
    assert.ok(!graph.partial && (path.startsWith("spaces") || graph.edges > Number(path.split("/")[1])), path);
    const megabytes = statSync(join(stdout.trim(), graph.path)).size / 2 ** 20;
    console.log(`${path}: ${seconds.toFixed(1)} s, webvac's peak ${peak.toFixed(0)} MB, ${graph.edges} edges in ${megabytes.toFixed(0)} MB`);
  }
  server.close();
}

/** Fills a scan's journal with copies of real records. */
async function exports() {
  const server = await serve(SITES);
  const urls = pagesOf("pydocs", /^c-api\/.*html$/).slice(0, 20).map((path) => `http://localhost:${server.port}${path}`);
  const scan = (await run(WEBVAC, crawlArgs(["-i", listOf(urls)]))).stdout.trim();
  server.close();
  const [journal, meta] = ["meta/journal.jsonl", "meta/meta.json"].map((path) => join(scan, path));
  const entries = readFileSync(journal);
  writeFileSync(meta, JSON.stringify({ ...JSON.parse(readFileSync(meta, "utf8")), completed_at: null }));
  for (const count of [1000, 10_000]) {
    while (statSync(journal).size < (entries.length * count) / urls.length) appendFileSync(journal, entries);
    const { seconds, peak } = await runWatched(WEBVAC, ["export", scan, "--format", "all"]);
    assert.equal(readFileSync(join(scan, "scrape/report.html"), "utf8").split('"part":').length - 1, count);
    console.log(`export of ${count} records in five formats: ${seconds.toFixed(1)} s, peak ${peak.toFixed(0)} MB`);
  }
  const clicks = /** @type {[string, string][]} */ ([["#pages-table th a", '#pages-table [aria-sort="ascending"]'], ["#pages-table tbody tr:last-child a", "#page dd"], ["#page a", "#overview:not([hidden])"]]);
  console.log(`the report of 10,000 pages ${await timePage(join(scan, "scrape/report.html"), "#pages-table td", clicks, ["interpreter lock", '#shown[aria-busy="false"] a'])}`);
}

async function viewer() {
  const server = await serve(SITES, { generate: () => GENERATED.mutations(500_000) });
  const scan = (await run(WEBVAC, crawlArgs([`http://localhost:${server.port}/`]))).stdout.trim();
  server.close();
  const file = join(scan, recordsOf(scan)[0].graph.path.replace("graphs/", "views/").replace("graphml", "html"));
  const clicks = /** @type {[string, string][]} */ ([['#tabs a[href*="scripts"]', "#list > div > div > a:only-child"], ["#list a", "#actions a"], ["#actions a:nth-child(9)", '#actions [aria-current="true"]']]);
  console.log(`the viewer of 500,000 edges ${await timePage(file, "#list a", clicks, ["499999", '#shown[aria-busy="false"] a'])}`);
}

/** The commands that answer from a scan, on one of recorded sites and on ten times as many pages. */
async function answers() {
  if (!process.env.RECORDINGS) return console.log("answers: skipped, as RECORDINGS is not set");
  const scan = (await run(WEBVAC, crawlArgs(["--replay", process.env.RECORDINGS, "--format", "json"]))).stdout.trim();
  const [journal, pages] = [join(scan, "meta/journal.jsonl"), recordsOf(scan).length];
  const entries = readFileSync(journal, "utf8");
  const commands = [
    ...["summary", "requests", "cookies", "flows", "calls"].map((query) => ["graph", query, scan, "--json"]), ["graph", "why", scan, "--cookie", "_ga"],
    ["audit", scan], ["diff", scan, scan], ...["parquet", "sqlite"].map((format) => ["export", scan, "--format", format]),
  ];
  for (const copies of [1, 10]) {
    writeFileSync(journal, entries.repeat(copies));
    for (const command of commands) {
      const { seconds, peak } = await runWatched(WEBVAC, command);
      console.log(`${command.filter((word) => word !== scan).join(" ")}, ${copies * pages} pages: ${((copies * pages) / seconds).toFixed(0)} a second, peak ${peak.toFixed(0)} MB`);
    }
  }
}

async function queries() {
  const peer = process.env.PAGEGRAPH_QUERY;
  if (!peer) return console.log("queries: skipped, as PAGEGRAPH_QUERY is not set");
  const server = await serve(SITES);
  const scan = (await run(WEBVAC, crawlArgs([`http://localhost:${server.port}/pydocs/library/stdtypes.html`]))).stdout.trim();
  server.close();
  const graph = join(scan, recordsOf(scan)[0].graph.path);
  const size = statSync(graph).size / 2 ** 20;
  for (const query of ["requests", "scripts"]) {
    const theirs = await run(peer, [query, graph]);
    const ours = [];
    for (let round = 0; round < 3; round++) ours.push(await runWatched(WEBVAC, ["graph", query, graph, "--json"]));
    assert.equal(JSON.parse(ours[0].stdout).length, JSON.parse(theirs.stdout).report.length);
    const seconds = median(ours.map((each) => each.seconds));
    console.log(`${query} on ${size.toFixed(0)} MB: ${seconds.toFixed(2)} s, ${(theirs.seconds / seconds).toFixed(0)}x as fast as pagegraph-query, in ${(ours[0].peak / size).toFixed(1)}x the file's size`);
  }
}

async function queue() {
  const port = await freePort();
  const redis = await startRedis(port);
  const [url, list] = [`redis://127.0.0.1:${port}`, listOf(Array.from({ length: 1e6 }, (_, index) => `${index + 1},s${index}.localhost`))];
  const { seconds } = await run(WEBVAC, ["queue", "submit", "--queue", url, "--name", "bench", "--store", join(scratch, "store"), "-i", list]);
  const used = (await run("redis-cli", ["-p", `${port}`, "info", "memory"])).stdout.match(/used_memory_human:(\S+)/)?.[1];
  console.log(`a million URLs submitted in ${seconds.toFixed(0)} s take ${used} in Redis\n${(await run(PARTS, ["queue", url])).stdout.trim()}`);
  redis.child.kill("SIGKILL");
}

const parser = async () => console.log((await run(PARTS, ["parser", join(SITES, "pydocs")])).stdout.trim());

await runNamed({ ...RACES, sight, growth, parser, export: exports, viewer, answers, queries, queue });
