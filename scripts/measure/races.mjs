// Alternates webvac and its peers on the same pages, and checks that each did the work.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

import { startProxies } from "./archives.mjs";
import { SITES, WEBVAC, browserPath, busySeconds, crawlArgs, listOf, median, megabytes, pagesOf, processTree, recordsOf, run, start } from "./common.mjs";
import { serve } from "./server.mjs";

const ROUNDS = Number(process.env.ROUNDS ?? 3);
const browser = browserPath();
const everyNth = (/** @type {string[]} */ paths, /** @type {number} */ count) => Array.from({ length: count }, (_, index) => paths[Math.floor((index * paths.length) / count)]);
const repeated = (/** @type {string[]} */ paths, /** @type {number} */ times) => Array.from({ length: times }, (_, turn) => paths.map((path) => `${path}?${turn}`)).flat();
const pydocs = () => everyNth(pagesOf("pydocs", /^library\/.*html$/), 120);
const adminlte = () => repeated(pagesOf("adminlte", /^(pages\/.*|[^/]*)\.html$/), 3);

/** @typedef {{name: string, paths?: string[], archives?: string, latency?: number, manySites?: boolean, isPublic?: boolean, sides?: string[], rounds?: number}} Race */
/** @type {Record<string, string[]>} The sides that are webvac, by their options. */
const OWN_SIDES = { webvac: [], "no-graph": ["--no-graph"], archive: ["--warc", "--har"] };

/** One TodoMVC app, with a script that types 1,000 items into it. */
function busyTodos(/** @type {string} */ path) {
  if (!path.endsWith("/busy.html")) return undefined;
  const typing = `<script>addEventListener("load", () => { const box = document.getElementById("new-todo");
    for (let item = 0; item < 1000; item++) { box.value = "item " + item; box.dispatchEvent(new Event("change"));
      for (const type of ["keypress", "keyup"]) box.dispatchEvent(new KeyboardEvent(type, { keyCode: 13, which: 13, bubbles: true })) } })</script>`;
  return readFileSync(join(SITES, path.replace("busy", "index")), "utf8") + typing;
}

/** A dashboard that goes on after it has loaded, as many do: a clock, a slide show, a counter and a late widget. */
function livelyDashboard(/** @type {string} */ path) {
  if (!path.endsWith(".lively.html")) return undefined;
  const script = `<script>$(() => { const box = $("<div><b></b><i></i><u>slide</u></div>").prependTo("body");
    setInterval(() => box.find("b").text(new Date().toLocaleTimeString()), 1000);
    setInterval(() => box.find("u").fadeToggle(400), 5000);
    $({ count: 0 }).animate({ count: 999 }, { duration: 700, step: (count) => box.find("i").text(Math.round(count)) });
    setTimeout(() => box.append("<p>late widget</p>"), 3000) })</script>`;
  return readFileSync(join(SITES, path.replace(".lively", "")), "utf8") + script;
}

/** @typedef {{urls: string[], switches: string[], options: string[], asked?: string[], close: () => unknown}} Course What one run loads, and how. */

/**
 * @param {string} side
 * @param {Course} course
 * @param {number} concurrency for a peer
 * @returns {[string, string[]]}
 */
function commandFor(side, { urls, switches, options }, concurrency) {
  if (!(side in OWN_SIDES)) return ["node", ["scripts/measure/peer.mjs", side, browser, `${concurrency}`, listOf(urls), ...switches]];
  return [WEBVAC, crawlArgs(["-i", listOf(urls), "--per-host", "999", "-q", ...OWN_SIDES[side], ...options])];
}

/** @type {(race: Omit<Race, "name">) => Promise<Course>} */
async function localCourse({ paths = [], latency, manySites, isPublic }) {
  const { port, log, close } = await serve(SITES, { latency, generate: (path) => busyTodos(path) ?? livelyDashboard(path) });
  const switches = isPublic ? [`--ip-address-space-overrides=127.0.0.1:${port}=public`] : [];
  const urls = paths.map((path, index) => `http://${manySites ? `s${index}.` : ""}localhost:${port}${path}`);
  return { urls, switches, options: switches.map((name) => `--browser-arg=${name}`), asked: log, close };
}

/** Every side goes through the same replay proxy, which is no part of webvac's process. @type {(archives: string) => Promise<Course>} */
async function recordedCourse(archives) {
  const { pages, trust, switches, proxyFor, close } = await startProxies(archives);
  const proxy = await proxyFor("any");
  return { urls: pages, switches: [`--proxy-server=${proxy}`, ...switches], options: ["--proxy", proxy, `--browser-arg=${trust}`, "--allow-private"], close };
}

/**
 * Runs one side, and gives its seconds on the clock and on the processors.
 * @param {string} side
 * @param {Course} course
 * @param {number} concurrency
 */
async function timeSide(side, course, concurrency) {
  const { urls, asked } = course;
  const before = busySeconds();
  const { stdout, seconds } = await run(...commandFor(side, course, concurrency));
  const processor = busySeconds() - before;
  course.close();
  assert.ok(!asked || urls.every((url) => asked.includes(url)), `${side} did not ask for every page`);
  if (!(side in OWN_SIDES)) {
    const report = JSON.parse(stdout);
    assert.deepEqual(urls.filter((url) => !(report.pages[url] > 200)), [], `${side} did not read every page`);
    return { seconds: /** @type {number} */ (report.seconds), processor };
  }
  const lastWords = (/** @type {string} */ url) => (url.includes("busy.html") ? "item 999" : url.includes(".lively.") ? "<p>late widget</p></div>" : "");
  const isWhole = (/** @type {any} */ record) => {
    const html = readFileSync(join(stdout.trim(), record.html), "utf8");
    return html.length > 200 && html.includes(lastWords(record.url)) && (side === "no-graph" || record.graph.edges > 50);
  };
  const records = recordsOf(stdout);
  assert.ok(records.length === urls.length && records.every(isWhole), `${side} did not record every page`);
  rmSync(stdout.trim(), { recursive: true });
  return { seconds, processor };
}

/** @param {Race} race */
async function runRace(race) {
  const { name, archives, latency, sides = ["webvac", "no-graph", "crawlee", "bare"], rounds = ROUNDS } = race;
  const layOut = () => (archives ? recordedCourse(archives) : localCourse(race));
  /** @type {Record<string, {concurrency: number, times: {seconds: number, processor: number}[]}>} */
  const results = {};
  for (const side of sides) {
    const trials = [];
    for (const concurrency of side in OWN_SIDES || race.paths?.length === 1 ? [] : latency || side === "radar" ? [6, 12] : [3, 5]) {
      const course = await layOut();
      const urls = everyNth(course.urls, Math.min(course.urls.length, 24));
      trials.push({ concurrency, ...(await timeSide(side, { ...course, urls }, concurrency)) });
    }
    results[side] = { concurrency: trials.sort((one, other) => one.seconds - other.seconds)[0]?.concurrency ?? 1, times: [] };
  }
  let count = 0;
  for (let round = 0; round < rounds; round++) {
    for (const side of sides) {
      const course = await layOut();
      count = course.urls.length;
      results[side].times.push(await timeSide(side, course, results[side].concurrency));
    }
  }
  /** @type {(side: string, kind: "seconds" | "processor") => string} */
  const ratio = (side, kind) => median(results[side].times.map((time, round) => time[kind] / results[sides[0]].times[round][kind])).toFixed(2);
  const describe = (/** @type {string} */ side) =>
    `${side} ${(count / median(results[side].times.map(({ seconds }) => seconds))).toFixed(1)}/s` +
    (side === sides[0] ? "" : ` (${ratio(side, "seconds")}x the time, ${ratio(side, "processor")}x the processor time)`);
  console.log(`${name}, ${count} pages: ${sides.map(describe).join(", ")}`);
}

async function real() {
  const { RECORDINGS: archives, TRACKER_RADAR_COLLECTOR: radar } = process.env;
  if (!archives) return console.log("real: skipped, as RECORDINGS is not set");
  return runAll({ name: "recorded sites", archives, sides: ["webvac", "no-graph", "crawlee", "bare", ...(radar ? ["radar"] : [])] });
}

/** Peak memory of each side's whole process tree, and where its processor time goes. Sampling slows it, so it is not timed. */
async function memory() {
  for (const [name, paths] of Object.entries({ pydocs: pydocs(), adminlte: adminlte() })) {
    const course = await localCourse({ paths });
    for (const side of (process.env.SIDES ?? "webvac,no-graph,crawlee,bare").split(",")) {
      const running = start(...commandFor(side, course, 3));
      /** @type {Map<number, {role: string, seconds: number}>} */
      const seen = new Map();
      let peak = 0;
      const timer = setInterval(() => {
        const tree = processTree(running.pid);
        for (const entry of tree) if (entry.role !== "other") seen.set(entry.pid, entry);
        peak = Math.max(peak, tree.reduce((sum, { pid }) => sum + megabytes(pid, "smaps_rollup", "Pss"), 0));
      }, 200);
      assert.equal((await running.ended).code, 0);
      clearInterval(timer);
      /** @type {Record<string, number>} */
      const roles = {};
      for (const { role, seconds } of seen.values()) roles[role] = (roles[role] ?? 0) + (1000 * seconds) / paths.length;
      console.log(`${name}, ${side}: peak ${peak.toFixed(0)} MB; processor ms a page: ${Object.entries(roles).map(([role, ms]) => `${role} ${ms.toFixed(0)}`).join(", ")}`);
    }
    course.close();
  }
}

/** @type {(...races: Race[]) => Promise<void>} */
async function runAll(...races) {
  for (const race of races) await runRace({ ...race, sides: process.env.SIDES?.split(",") ?? race.sides });
}
const peers = ["webvac", "crawlee", "bare"];

/** @type {Record<string, () => Promise<void>>} */
export const RACES = {
  crawl: () => runAll({ name: "pydocs", paths: pydocs() }, { name: "adminlte", paths: adminlte() }),
  real,
  lively: () => runAll({ name: "sbadmin with timers", paths: repeated(pagesOf("sbadmin", /^[^/]*\.html$/).map((path) => path.replace(".html", ".lively.html")), 6), sides: peers }),
  cold: () => runAll({ name: "many sites", paths: [...everyNth(pydocs(), 20), ...everyNth(adminlte().slice(0, 38), 20)], manySites: true }),
  latency: () => runAll({ name: "pydocs at 100 ms", paths: pydocs(), latency: 100, sides: peers }),
  public: () => runAll({ name: "pydocs, declared public", paths: pydocs(), isPublic: true, sides: peers }),
  unseen: () => runAll(
    { name: "gitdocs", paths: everyNth(pagesOf("gitdocs", /^git-.*html$/), 120), sides: peers },
    { name: "sbadmin", paths: repeated(pagesOf("sbadmin", /^[^/]*\.html$/), 6), sides: peers },
  ),
  heavy: () => runAll(
    { name: "swagger", paths: ["/swagger/index.html"], sides: ["no-graph", "webvac"] },
    { name: "swagger in warm tabs", paths: repeated(["/swagger/index.html"], 12), sides: ["no-graph", "webvac"] },
    { name: "TodoMVC with 1,000 items", paths: ["/todomvc/examples/backbone/busy.html"], sides: ["no-graph", "webvac"] },
  ),
  single: () => runAll({ name: "one small page", paths: ["/gitdocs/git-var.html"], sides: ["bare", "webvac"], rounds: 5 * ROUNDS }),
  archive: () => runAll({ name: "pydocs", paths: pydocs(), sides: ["webvac", "archive"] }, { name: "adminlte", paths: adminlte(), sides: ["webvac", "archive"] }),
  memory,
};
