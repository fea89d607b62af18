// What the measurements on recorded sites share.

import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { PARTS, WEBVAC, run } from "./common.mjs";

/** Two loads of a page differ in their parameters, in long numbers such as the time, and in which of a site's numbered hosts they pick. */
export const resourceOf = (/** @type {string} */ url) => url.split(/[?;#]/)[0].replace(/\d{9,}|(?<=\/\/[a-z]+)\d+(?=\.)/g, "N");

const NO_UDP = ["--force-webrtc-ip-handling-policy=disable_non_proxied_udp", "--webrtc-ip-handling-policy=disable_non_proxied_udp"];

/** Starts webvac's replay proxies for a browser that is not webvac's. */
export async function startProxies(/** @type {string} */ archives) {
  const child = spawn(PARTS, ["replay", archives], { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const nextLine = async () => /** @type {string} */ ((await lines.next()).value);
  const [keyHash, pages] = [await nextLine(), /** @type {string[]} */ (JSON.parse(await nextLine()))];
  const proxyFor = async (/** @type {string} */ url) => (child.stdin.write(`${url}\n`), `http://${await nextLine()}`);
  const contextFor = async (/** @type {string} */ url) => ({ proxyServer: await proxyFor(url), proxyBypassList: "<-loopback>" });
  const trust = `--ignore-certificate-errors-spki-list=${keyHash}`;
  return { pages, trust, switches: [trust, ...NO_UDP], proxyFor, contextFor, close: () => child.kill() };
}

/** @type {(scan: string, record: any, listing: string) => Promise<any[]>} The rows of all of a page's graphs. */
export async function rowsOf(scan, { graph, files }, listing) {
  const graphs = [graph, ...files.filter((/** @type {any} */ file) => file.kind === "graph")];
  const listed = await Promise.all(graphs.map(({ path }) => run(WEBVAC, ["graph", listing, join(scan, path), "--json"])));
  return listed.flatMap(({ stdout }) => JSON.parse(stdout));
}
