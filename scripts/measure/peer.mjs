// Loads a list of pages and reads their HTML, as one of webvac's peers. Prints its seconds and each page's length.
// Usage: peer.mjs crawlee|bare|radar BROWSER CONCURRENCY LIST [SWITCH]...

import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

import { inParallel, launch } from "./browser.mjs";
import { offlineSwitches, scratch } from "./common.mjs";

const [peer, executable, concurrency, list, ...extraSwitches] = process.argv.slice(2);
const urls = readFileSync(list, "utf8").split("\n");
const switches = [...offlineSwitches(extraSwitches), ...extraSwitches, ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])];
/** @type {Record<string, number>} The length of each page's HTML. */
const pages = {};

async function crawlee() {
  const load = createRequire(`${process.env.WEBVAC_CACHE}/crawlee/`);
  const { Configuration, PlaywrightCrawler, log } = load("crawlee");
  const { chromium } = load("playwright");
  log.setLevel(log.LEVELS.ERROR);
  // Crawlee always names its local proxy, which would slow it and go around the resolver rules.
  const launcher = Object.assign(Object.create(chromium), {
    launch: (/** @type {object} */ options) => chromium.launch({ ...options, proxy: undefined }),
    launchPersistentContext: (/** @type {string} */ folder, /** @type {object} */ options) => chromium.launchPersistentContext(folder, { ...options, proxy: undefined }),
  });
  const options = {
    minConcurrency: Number(concurrency),
    maxConcurrency: Number(concurrency),
    launchContext: { launcher, launchOptions: { executablePath: executable, args: switches, viewport: { width: 1366, height: 768 } } },
    sessionPoolOptions: { blockedStatusCodes: [] },
    browserPoolOptions: { useFingerprints: false },
    requestHandler: async (/** @type {any} */ { page, request }) => (pages[request.url] = (await page.content()).length),
  };
  const crawler = new PlaywrightCrawler(options, new Configuration({ persistStorage: false }));
  const began = performance.now();
  await crawler.run(urls);
  return began;
}

/** Reused tabs that paint almost nothing, with no clearing between pages and no wait past the load event. */
async function bare() {
  const began = performance.now();
  const browser = launch(executable, [...extraSwitches, "--disable-features=BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance,PaintHolding"]);
  const left = urls.values();
  const work = async () => {
    const tab = await browser.openTab({ width: 16, height: 16 }, { dontSetVisibleSize: true });
    for (const url of left) {
      await tab.load(url);
      pages[url] = (await tab.call("Runtime.evaluate", { expression: "document.documentElement.outerHTML" })).result.value.length;
    }
  };
  await Promise.all(Array.from({ length: Math.min(Number(concurrency), urls.length) }, work));
  await browser.close();
  return began;
}

/** tracker-radar-collector as its own command runs it, with its request, cookie and API collectors. A page's figure is the length of its report. */
async function radar() {
  const load = createRequire(`${process.env.TRACKER_RADAR_COLLECTOR}/`);
  const [crawl, collectors] = [load("./crawler"), ["Request", "Cookie", "APICall"].map((name) => load(`./collectors/${name}Collector`))];
  const executablePath = `${scratch}/browser`;
  writeFileSync(executablePath, `#!/bin/sh\nexec '${executable}' "$@" ${switches.map((name) => `'${name}'`).join(" ")}`, { mode: 0o755 });
  const began = performance.now();
  await inParallel(urls, Number(concurrency), async (url) => {
    const options = { collectors: collectors.map((Collector) => new Collector()), executablePath, runInEveryFrame: load("./helpers/notABot"), collectorFlags: {} };
    const { data } = await crawl(new URL(url), options);
    pages[url] = data.requests.length && JSON.stringify(data).length;
  });
  return began;
}

const began = await /** @type {Record<string, () => Promise<number>>} */ ({ bare, crawlee, radar })[peer]();
process.stdout.write(JSON.stringify({ seconds: (performance.now() - began) / 1000, pages }), () => process.exit());
