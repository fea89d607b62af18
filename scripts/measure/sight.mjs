// Compares what the default sees on recorded sites with what 30 s of real waiting does.

import assert from "node:assert/strict";

import { resourceOf, rowsOf } from "./archives.mjs";
import { WEBVAC, crawlArgs, recordsOf, run } from "./common.mjs";

const DEFAULT_RUNS = 5;

/**
 * Each page's distinct requests, third parties and cookies, as "page item".
 * @param {string} scan
 */
async function factsOf(scan) {
  /** @type {Record<string, Set<string>>} */
  const facts = { requests: new Set(), "third parties": new Set(), cookies: new Set() };
  for (const record of recordsOf(scan)) {
    const add = (/** @type {string} */ kind, /** @type {string} */ item) => facts[kind].add(`${record.url} ${item}`);
    for (const { url } of await rowsOf(scan, record, "requests")) if (url.startsWith("http")) add("requests", resourceOf(url));
    for (const party of record.third_parties) add("third parties", party);
    for (const { area, action, key } of await rowsOf(scan, record, "storage")) if (area === "cookie" && action === "set") add("cookies", key);
  }
  return facts;
}

/**
 * Adverts and their addresses are chosen at random. So only what every real wait has counts as missed, and only what
 * none has counts as extra.
 * @param {Set<string>} seen
 * @param {Set<string>[]} waited
 */
function compare(seen, waited) {
  const steady = [...waited[0]].filter((item) => waited.every((other) => other.has(item)));
  const missed = steady.filter((item) => !seen.has(item));
  const extra = [...seen].filter((item) => waited.every((other) => !other.has(item)));
  const percent = (/** @type {number} */ share) => `${(100 * share).toFixed(1)}%`;
  return `${percent(1 - missed.length / steady.length)} of ${steady.length}, and ${percent(extra.length / seen.size)} extra`;
}

export async function sight() {
  const archives = process.env.RECORDINGS;
  if (!archives) return console.log("sight: skipped, as RECORDINGS is not set");
  const crawl = async (/** @type {string[]} */ ...args) => factsOf((await run(WEBVAC, crawlArgs(["--replay", archives, ...args]))).stdout.trim());
  const wait = () => crawl("--dwell", "30s", "--timeout", "90s", "-j", "15");
  const waited = [await wait(), await wait()];
  assert.ok(waited[0].requests.size > 0);
  /** @type {[string, () => ReturnType<typeof factsOf>][]} Now and then a page loads a whole other set of adverts or prefetches. */
  const sides = [...Array(DEFAULT_RUNS).fill(["the default", crawl]), ["--fast-forward 0", () => crawl("--fast-forward", "0")], ["a third real wait", wait]];
  for (const [side, visit] of sides) {
    const facts = await visit();
    const figures = Object.keys(facts).map((kind) => `${kind}: ${compare(facts[kind], waited.map((each) => each[kind]))}`);
    console.log(`sight, ${side}: ${figures.join("; ")}`);
  }
}
