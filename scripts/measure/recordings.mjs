// Judges the graphs of recorded sites. RECORDINGS names the archives, as for `--replay`.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { resourceOf, rowsOf, startProxies } from "./archives.mjs";
import { inParallel, launch } from "./browser.mjs";
import { PARTS, WEBVAC, browserPath, crawlArgs, recordsOf, run } from "./common.mjs";

/** The unrecorded browser stays this long after a page has loaded. A recorded page runs slower, and gets longer. */
const [PLAIN_MS, DWELL] = [1500, "5s"];
/** Two loads can pick the same advert by chance, so a page that lacks one is loaded this many times more on both sides. */
const RERUNS = 3;

/**
 * What each page asks for in a browser with no recorder, in both of two loads, as adverts are chosen at random.
 * @param {string} archives
 * @param {string[]} urls
 * @param {string} userAgent
 */
async function plainRequests(archives, urls, userAgent) {
  const proxies = await startProxies(archives);
  const browser = launch(browserPath(), [
    ...proxies.switches, `--user-agent=${userAgent}`, "--disable-blink-features=AutomationControlled",
    "--disable-features=LocalNetworkAccessChecks,HttpsUpgrades", "--disable-site-isolation-trials", "--enable-unsafe-swiftshader",
  ]);
  /** @type {Map<string, string[]>} */
  const requests = new Map();
  await inParallel([...urls, ...urls], 3, async (url) => {
    const seen = await browser.inNewContext(await proxies.contextFor(url), async (tab) => {
      const asked = new Set();
      // What the browser asks for itself, such as its tab's icon, is of type Other.
      tab.onEvent = (method, event) => method === "Network.requestWillBeSent" && event.type !== "Other" && asked.add(resourceOf(event.request.url));
      await tab.call("Network.enable");
      await Promise.race([tab.load(url), sleep(30_000, null, { ref: false })]);
      await sleep(PLAIN_MS);
      return asked;
    });
    requests.set(url, (requests.get(url) ?? [...seen]).filter((resource) => seen.has(resource) && resource.startsWith("http")));
  });
  await browser.close();
  proxies.close();
  return requests;
}

/**
 * For each page that lacks any, those of its wanted resources that its graphs have no request for.
 * @param {string} scan
 * @param {Map<string, string[]>} wanted
 */
async function lackedBy(scan, wanted) {
  /** @type {Map<string, string[]>} */
  const lacking = new Map();
  for (const record of recordsOf(scan)) {
    const recorded = new Set((await rowsOf(scan, record, "requests")).flatMap(({ url, redirects }) => [url, ...redirects]).map(resourceOf));
    const resources = (wanted.get(record.url) ?? []).filter((resource) => !recorded.has(resource));
    if (resources.length > 0) lacking.set(record.url, resources);
  }
  return lacking;
}

export async function recordings() {
  const archives = process.env.RECORDINGS;
  if (!archives) return console.log("recordings: skipped, as RECORDINGS is not set");
  const crawl = async (/** @type {string[]} */ ...args) => (await run(WEBVAC, crawlArgs(["--replay", archives, ...args]))).stdout.trim();
  const [usual, watched] = [await crawl(), await crawl("--dwell", DWELL, "-j", "4", "--save-captures")];
  for (const scan of [usual, watched]) {
    await run(WEBVAC, ["graph", "validate", scan]);
    for (const { url, graph, html } of recordsOf(scan)) {
      const path = join(scan, graph.path);
      assert.ok((await run(WEBVAC, ["graph", "html", path])).stdout === readFileSync(join(scan, html), "utf8"), `${url} does not replay`);
      if (process.env.PAGEGRAPH_QUERY && scan === usual) await run(process.env.PAGEGRAPH_QUERY, ["validate", path]);
      const flaws = [graph.partial && "is partial", graph.unattributed > 0 && `has ${graph.unattributed} edges with an unknown actor`].filter(Boolean);
      if (flaws.length > 0) console.log(`recordings: ${scan === usual ? "" : `with --dwell ${DWELL}, `}the graph of ${url} ${flaws.join(" and ")}`);
    }
  }
  const captures = readdirSync(join(watched, "captures")).map((name) => join(watched, "captures", name));
  process.stdout.write((await run(PARTS, ["graph", ...captures])).stdout);
  const records = recordsOf(watched);
  console.log(`recordings: the graphs of ${records.length} pages are valid and replay to their DOM; pagegraph-query ${process.env.PAGEGRAPH_QUERY ? "validates them" : "was skipped"}`);

  const [{ request_headers: headers }] = await rowsOf(watched, records[0], "requests");
  const userAgent = headers.find((/** @type {any} */ { name }) => name === "user-agent").value;
  const plain = await plainRequests(archives, records.map(({ url }) => url), userAgent);
  for (const { url } of records) assert.ok(plain.get(url)?.length, `the unrecorded browser did not load ${url}`);
  let lacking = await lackedBy(watched, plain);
  for (let rerun = 0; rerun < RERUNS && lacking.size > 0; rerun++) {
    console.log(`recordings: loading ${[...lacking.keys()].join(" ")} again, for ${[...lacking.values()].flat().length} resources`);
    const again = await plainRequests(archives, [...lacking.keys()], userAgent);
    const steady = [...lacking].map(([url, resources]) => /** @type {const} */ ([url, resources.filter((resource) => again.get(url)?.includes(resource))]));
    lacking = await lackedBy(await crawl("--dwell", DWELL, ...lacking.keys()), new Map(steady));
  }
  assert.deepEqual([...lacking], []);
  console.log(`recordings: of ${[...plain.values()].flat().length} resources, they lack none that an unrecorded browser asks for in every load`);
}
