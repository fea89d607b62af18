// Runs web-platform-tests recorded and unrecorded, and checks that recording loses no subtest.
// WPT names a checkout, and WPT_FILTER a regular expression for the paths to run.

import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { inParallel, launch } from "./browser.mjs";
import { WEBVAC, browserPath, crawlArgs, listOf, recordsOf, start } from "./common.mjs";
import { serve } from "./server.mjs";

const FOLDERS = [
  "dom", "domparsing", "custom-elements", "shadow-dom", "webstorage", "css/cssom", "svg", "webmessaging",
  "html/dom", "html/semantics", "html/syntax", "html/webappapis",
];
/** These need wptserve's handlers, its other hosts, or a driver for input. */
const NEEDS_MORE = /\.py\b|\.sub\.|\.https\.|\?pipe=|get-host-info|testdriver|name=.?timeout.? content=.?long|-manual\./;
const TIMEOUT_S = 15;
/** A subtest that fails once may be flaky by itself, so its file is run this many times more on both sides. */
const RERUNS = 6;

/** Takes the place of testharnessreport.js. The element is for `--wait-for`. */
const REPORTER = `setup({ output: false });
  if (window === top) ((send, stringify, path) => add_completion_callback((tests) => {
    const passed = tests.filter((test) => test.status === test.PASS).map((test) => test.name);
    send("/results", { method: "POST", body: stringify({ path, passed }) }).then(() =>
      (document.documentElement ?? document.appendChild(document.createElement("html"))).setAttribute("data-wpt-done", ""));
  }))(fetch.bind(window), JSON.stringify, location.pathname);`;

/** @param {string} root */
function testsIn(root) {
  const files = FOLDERS.filter((folder) => existsSync(join(root, folder)))
    .flatMap((folder) => readdirSync(join(root, folder), { recursive: true, encoding: "utf8" }).map((path) => `/${folder}/${path}`));
  return files.filter((path) => /\.(html?|xhtml|svg)$/.test(path) && !/\/(resources|support)\//.test(path)).filter((path) => {
    const text = readFileSync(join(root, path), "latin1");
    return text.includes("testharnessreport.js") && !NEEDS_MORE.test(path + text) && new RegExp(process.env.WPT_FILTER ?? "").test(path);
  }).sort();
}

export async function wpt() {
  const root = process.env.WPT;
  if (!root) return console.log("wpt: skipped, as WPT is not set");
  /** @type {(path: string, passed: string[]) => void} */
  let onResult = () => {};
  const server = await serve(root, {
    generate: (path) => (path === "/resources/testharnessreport.js" ? REPORTER : undefined),
    receive: (path, body) => path === "/results" && onResult(JSON.parse(body).path, JSON.parse(body).passed),
    htmlType: "text/html",
  });
  const urlOf = (/** @type {string} */ path) => new URL(path, `http://localhost:${server.port}`).href;

  /** @typedef {Map<string, string[]>} Passed The subtests that passed, by URL. */
  /** @type {(urls: string[]) => Promise<Passed>} */
  async function runPlain(urls) {
    const [passed, waiting] = [new Map(), new Map()];
    onResult = (path, names) => (passed.set(urlOf(path), names), waiting.get(urlOf(path))?.());
    const browser = launch(browserPath(), ["--disable-field-trial-config", "--block-new-web-contents", "--disable-features=BackForwardCache"]);
    await inParallel(urls, 6, (url) => browser.inNewContext({}, (tab) =>
      Promise.race([new Promise((resolve) => (waiting.set(url, resolve), tab.load(url))), sleep(TIMEOUT_S * 1000, null, { ref: false })])));
    await browser.close();
    return passed;
  }

  /** @type {(urls: string[]) => Promise<{passed: Passed, records: any[], scan: string}>} */
  async function runRecorded(urls) {
    const passed = new Map();
    onResult = (path, names) => passed.set(urlOf(path), names);
    const options = ["--wait-for", "[data-wpt-done]", "--timeout", `${TIMEOUT_S}`, "--retries", "0", "--per-host", "99", "--format", "json", "-q"];
    const { stdout } = await start(WEBVAC, crawlArgs(["-i", listOf(urls), ...options])).ended;
    return { passed, records: recordsOf(stdout), scan: stdout.trim() };
  }

  const plain = await runPlain(testsIn(root).map(urlOf));
  const urls = [...plain].filter(([, names]) => names.length > 0).map(([url]) => url);
  assert.ok(urls.length > 0, "no test passes in the unrecorded browser");
  const { passed, records, scan } = await runRecorded(urls);
  /** @type {(names: string[], other: string[] | undefined, isIn: boolean) => string[]} */
  const keep = (names, other, isIn) => ((set) => names.filter((name) => set.has(name) === isIn))(new Set(other));
  let lost = urls.map((url) => ({ url, names: keep(plain.get(url) ?? [], passed.get(url), false) })).filter(({ names }) => names.length > 0);
  const suspects = lost;
  for (let rerun = 0; rerun < RERUNS && lost.length > 0; rerun++) {
    const again = lost.map(({ url }) => url);
    const [unrecorded, recorded] = [await runPlain(again), (await runRecorded(again)).passed];
    lost = lost.map(({ url, names }) => ({ url, names: keep(keep(names, unrecorded.get(url), true), recorded.get(url), false) })).filter(({ names }) => names.length > 0);
  }
  server.close();

  const flawed = records.filter(({ graph }) => !graph || graph.partial || graph.unattributed > 0);
  for (const { url, graph, error } of flawed) console.log(`wpt: ${new URL(url).pathname}: ${graph?.partial ? "partial, " : ""}${graph?.unattributed} unattributed ${error ?? ""}`);
  console.log(`wpt: ${records.length - flawed.length} of ${records.length} graphs are whole, with no unknown actor`);
  for (const { url } of suspects.filter(({ url }) => !lost.some((other) => other.url === url))) console.log(`wpt: ${new URL(url).pathname} is flaky`);
  for (const { url, names } of lost) console.log(`wpt: ${new URL(url).pathname} loses ${names.length}: ${names.slice(0, 3).join(" | ").slice(0, 300)}`);
  const validation = await start(WEBVAC, ["graph", "validate", scan]).ended;
  rmSync(scan, { recursive: true });
  assert.equal(validation.code, 0, validation.stdout.split("\n").filter((line) => !line.startsWith("valid")).join("\n"));
  assert.equal(lost.length, 0);
  console.log(`wpt: recording loses none of the ${[...plain.values()].flat().length} subtests that pass unrecorded, in ${urls.length} files`);
}
