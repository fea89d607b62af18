// Archives pages as WACZ, and has ReplayWeb.page replay them at a desktop's and a phone's width.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { startProxies } from "./archives.mjs";
import { launch } from "./browser.mjs";
import { WEBVAC, browserPath, crawlArgs, recordsOf, run, start } from "./common.mjs";

const APP = join(process.env.WEBVAC_CACHE ?? "", "replayweb/node_modules/replaywebpage");
const SCREENS = { desktop: {}, phone: { width: 390, height: 844, deviceScaleFactor: 3 } };
const QUIET_MS = 1200;
/** Adverts, clocks and carousels differ between any two loads. */
const LEAST_SHARE_OF_WORDS = 0.9;
/** ReplayWeb.page cannot run every script, such as one that waits for a message from another site's frame. */
const MOST_SHARE_OF_PAGES = 0.05;
const REPLAYED = 'document.querySelector("iframe").contentDocument';

/** @type {(answer: import("node:http").RequestListener) => Promise<{origin: string, close: () => void}>} */
function listen(answer) {
  const server = createServer(answer);
  return new Promise((resolve) => server.listen(0, "127.0.0.1", () => {
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    resolve({ origin: `http://localhost:${port}`, close: () => server.close().closeAllConnections() });
  }));
}

/** Opens a scan's WACZ in ReplayWeb.page, whose service worker then answers for the archived pages. */
async function openArchive(/** @type {string} */ scan) {
  const wacz = readFileSync(join(scan, "scrape", readdirSync(join(scan, "scrape")).find((name) => name.endsWith(".wacz")) ?? ""));
  const server = await listen(({ url = "", headers }, response) => {
    const path = url.split("?")[0];
    if (path.endsWith(".js")) return response.setHeader("content-type", "text/javascript").end(readFileSync(join(APP, path.endsWith("sw.js") ? "sw.js" : "ui.js")));
    if (path === "/") return response.setHeader("content-type", "text/html").end('<script src=ui.js></script><replay-web-page source=/scan.wacz coll=scan url="page:0"></replay-web-page>');
    if (path === "/replay/frame") return response.setHeader("content-type", "text/html").end('<body style="margin: 0"><iframe style="border: 0; width: 100vw; height: 100vh"></iframe>');
    if (path !== "/scan.wacz") return response.writeHead(404).end();
    const [from, to] = (headers.range ?? "bytes=0-").slice("bytes=".length).split("-");
    const first = from ? Number(from) : Math.max(0, wacz.length - Number(to));
    const piece = wacz.subarray(first, from && to ? Number(to) + 1 : undefined);
    const range = `bytes ${first}-${first + piece.length - 1}/${wacz.length}`;
    return response.writeHead(headers.range ? 206 : 200, { "accept-ranges": "bytes", "content-range": range, "content-length": piece.length }).end(piece);
  });
  const browser = launch(browserPath(), ["--disable-site-isolation-trials"]);
  const app = await browser.openTab({});
  await app.load(`${server.origin}/`);
  /** @type {(tab: typeof app, expression: string) => Promise<any>} */
  const evaluate = async (tab, expression) => (await tab.call("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true }))?.result.value;
  const frame = await browser.openTab({});
  /** @type {{url: string, title: string, text: string, ts: string}[] | undefined} */
  let pages;
  for (let tries = 0; !pages?.length; tries++) {
    assert.ok(tries < 200, "ReplayWeb.page did not open the WACZ");
    await sleep(200);
    await frame.load(`${server.origin}/replay/frame`);
    pages = await evaluate(frame, 'fetch("w/api/c/scan?all=1").then((answer) => answer.json()).then(({ pages }) => pages)');
  }

  /** Gives the page's text, and the URLs that it asked for in vain, with their types. @type {(url: string, screen: object) => Promise<{text: string, missed: [string, string][]}>} */
  async function replay(url, screen) {
    const [tab, missed] = [await browser.openTab({ newWindow: true }, screen), /** @type {Map<string, string>} */ (new Map())];
    await tab.load(`${server.origin}/replay/frame`);
    let lastAnswer = performance.now();
    tab.onEvent = (method, { response, type }) => {
      if (method !== "Network.responseReceived") return;
      lastAnswer = performance.now();
      if (response.status === 404) missed.set(response.url.replace(/^.*?\/w\/scan\/.*?_\/(?=\w*:?\/\/)/, ""), type);
    };
    await tab.call("Network.enable");
    await evaluate(tab, `document.querySelector("iframe").src = ${JSON.stringify(`w/scan/mp_/${url}`)}`);
    const state = `${REPLAYED}?.URL !== "about:blank" && ${REPLAYED}?.readyState`;
    for (const end = performance.now() + 20_000; performance.now() < end; await sleep(100)) {
      if (performance.now() - lastAnswer > QUIET_MS && (await evaluate(tab, state)) === "complete") break;
    }
    const text = await evaluate(tab, `${REPLAYED}?.body.innerText + " " + ${REPLAYED}?.body.textContent`);
    await tab.call("Page.close");
    return { text, missed: [...missed] };
  }
  const hasPicture = (/** @type {string} */ url) =>
    evaluate(frame, `fetch(${JSON.stringify(`w/scan/id_/urn:thumbnail:${url}`)}).then((answer) => answer.blob()).then(createImageBitmap).then(() => true, () => false)`);
  return { pages, replay, hasPicture, close: () => (server.close(), browser.close()) };
}

const archive = async (/** @type {string[]} */ ...args) => (await run(WEBVAC, crawlArgs([...args, "--warc", "--format", "json,wacz"]))).stdout.trim();

/** Requests that differ only in their method or body, whose answers the page shows. */
async function requestsWithBodies() {
  const script = `(async () => {
    const other = location.origin.replace("localhost", "other.localhost");
    const json = (value) => ({ method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(value) });
    const fields = new FormData();
    fields.set("name", "in parts");
    const requests = [["/api", json({ page: 1, of: { kinds: ["a b", null, 1.5] } })], ["/api", json({ page: 2 })], ["/api", { method: "POST", body: new URLSearchParams({ q: "x&y é" }) }],
      ["/api", { method: "POST", body: new URLSearchParams({ q: "z" }) }], ["/api", { method: "POST", body: fields }], ["/api", { method: "PUT", body: new Uint8Array([1, 255]) }],
      [other + "/api", { headers: { "x-key": "1" } }], ["/a//%7eb/?u=http%3A%2F%2Fc.test%2F%3Fd%3D1%26e&a-b=1&a=2", {}]];
    for (const request of requests) document.body.append(await (await fetch(...request)).text(), " ");
  })()`;
  let answers = 0;
  const origin = await listen(({ url, method }, response) => {
    response.setHeaders(new Headers({ "access-control-allow-origin": "*", "access-control-allow-headers": "*", "content-type": "text/html" }));
    response.end(url === "/" ? `<meta charset=utf-8><title>API</title><body><script>${script}</script>` : method === "OPTIONS" ? "" : `answer${++answers}`);
  });
  const scan = await archive(`${origin.origin}/`);
  origin.close();
  const opened = await openArchive(scan);
  const { text } = await opened.replay(`${origin.origin}/`, {});
  await opened.close();
  assert.match(text, /answer1 answer2 answer3 answer4 answer5 answer6 answer7 answer8/);
  return scan;
}

/** Those of a scan's index that pywb's own indexer writes otherwise. */
async function keysUnlikePywbs(/** @type {string} */ scan) {
  const folder = join(scan, "archive");
  const warcs = readdirSync(folder).filter((name) => name.endsWith(".gz")).map((name) => join(folder, name));
  const keysIn = (/** @type {string} */ index) => index.trim().split("\n").map((line) => [JSON.parse(line.slice(line.indexOf(" {"))).offset, line.split(" ")[0]]);
  const theirs = new Map(/** @type {[string, string][]} */ (keysIn((await run("cdx-indexer", ["--cdxj", "--postappend", ...warcs])).stdout)));
  const own = keysIn(readFileSync(join(folder, "index.cdxj"), "utf8"));
  return { count: own.length, unlike: own.filter(([offset, key]) => theirs.get(offset) !== key).map(([offset, key]) => `${key} for ${theirs.get(offset)}`) };
}

export async function replayweb() {
  assert.deepEqual((await keysUnlikePywbs(await requestsWithBodies())).unlike, []);
  console.log("replayweb: POSTs and a preflighted GET each get their own answer, and the index has pywb's keys");
  const source = process.env.RECORDINGS;
  if (!source) return console.log("replayweb: real sites were skipped, as RECORDINGS is not set");
  const scan = await archive("--replay", source);
  const [keys, opened, proxies] = [await keysUnlikePywbs(scan), await openArchive(scan), await startProxies(source)];
  const proxy = await proxies.proxyFor("any");
  const isInSource = async (/** @type {string} */ url) => {
    const { stdout } = await start("curl", ["-skg", "--noproxy", "", "--proxy", proxy, "-o", "/dev/null", "-w", "%{http_code}%header{webvac-replay}", "--url", url]).ended;
    return stdout === "200";
  };
  const [faults, otherTexts, otherScripts] = [keys.unlike, new Set(), new Set()];
  const asked = new Set(JSON.parse((await run(WEBVAC, ["graph", "requests", scan, "--json"])).stdout).map((/** @type {{url: string}} */ { url }) => url));
  assert.equal(opened.pages.length, recordsOf(scan).length);
  for (const { url, title, text } of opened.pages) {
    if (!title || !(await opened.hasPicture(url))) faults.push(`${url} lacks its title or screenshot`);
    const words = [...new Set(text.split(/\s+/))];
    await Promise.all(Object.entries(SCREENS).map(async ([name, screen]) => {
      const replayed = await opened.replay(url, screen);
      const share = words.filter((word) => replayed.text?.includes(word)).length / words.length;
      if (share < LEAST_SHARE_OF_WORDS) otherTexts.add(`${url} has ${(100 * share).toFixed(0)}% of its ${words.length} words`);
      for (const [missed, type] of replayed.missed) {
        if (!(await isInSource(missed))) continue;
        // ReplayWeb.page has its own clock and random numbers, so scripts can choose what no visit to the page did.
        if (["Script", "Document"].includes(type) && !asked.has(missed)) otherScripts.add(`${url} asks only in the replay for ${missed}`);
        else faults.push(`${url} on a ${name} lacks ${missed}`);
      }
    }));
  }
  proxies.close();
  await opened.close();
  console.log(`replayweb: ${opened.pages.length} pages with ${keys.count} keys were replayed at two widths, with ${faults.length} faults`);
  for (const line of [...faults, ...otherTexts, ...otherScripts]) console.log(`replayweb: ${line}`);
  assert.ok(faults.length === 0 && otherTexts.size <= MOST_SHARE_OF_PAGES * opened.pages.length);
}
