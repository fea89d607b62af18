// A static server on loopback for the measurements, with a log of what it was asked.

import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { extname, join, normalize } from "node:path";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";

/** @type {Record<string, string>} */
const TYPES = {
  ".html": "text/html; charset=utf-8", ".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css", ".json": "application/json",
  ".svg": "image/svg+xml", ".png": "image/png", ".jpg": "image/jpeg", ".gif": "image/gif", ".woff2": "font/woff2",
  ".xhtml": "application/xhtml+xml", ".xml": "application/xml", ".txt": "text/plain",
};

/**
 * Assets may be cached for an hour, as on most sites.
 * @param {string} root
 * @param {{latency?: number, port?: number, htmlType?: string, generate?: (path: string) => string | undefined,
 *   receive?: (path: string, body: string) => unknown}} options
 */
export async function serve(root, { latency = 0, port = 0, htmlType = TYPES[".html"], generate, receive } = {}) {
  /** @type {string[]} */
  const log = [];
  /** @type {Map<string, Buffer>} */
  const files = new Map();
  const server = createServer((request, response) => {
    log.push(`http://${request.headers.host}${request.url}`);
    const answer = () => {
      const { pathname } = new URL(request.url ?? "/", "http://localhost");
      const generated = generate?.(pathname);
      if (generated !== undefined) return response.writeHead(200, { "content-type": pathname.endsWith(".js") ? TYPES[".js"] : htmlType }).end(generated);
      try {
        const path = join(root, normalize(decodeURIComponent(pathname)).replace(/\/$/, "/index.html"));
        if (!files.has(path) && statSync(path).isFile()) files.set(path, readFileSync(path));
        const caching = path.endsWith(".html") ? "no-cache" : "max-age=3600";
        const body = /** @type {Buffer} */ (files.get(path));
        const type = /\.html?$/.test(path) ? htmlType : (TYPES[extname(path)] ?? "application/octet-stream");
        return response.writeHead(200, { "content-type": type, "content-length": body.length, "cache-control": caching }).end(body);
      } catch {
        return response.writeHead(404, { "content-type": "text/plain" }).end("Not found");
      }
    };
    if (receive && request.method === "POST") text(request).then((body) => (receive(request.url ?? "", body), response.end()), () => {});
    else if (latency) setTimeout(answer, latency);
    else answer();
  });
  await new Promise((resolve) => server.listen(port, "127.0.0.1", () => resolve(null)));
  const close = () => server.close().closeAllConnections();
  const ownPort = portOf(server);
  const goAway = (/** @type {number} */ ms) => (close(), setTimeout(() => server.listen(ownPort, "127.0.0.1"), ms));
  return { port: ownPort, log, close, goAway };
}

const portOf = (/** @type {import("node:net").Server} */ server) => /** @type {import("node:net").AddressInfo} */ (server.address()).port;

/**
 * An address that leads each new connection to its `target` port, while the older ones stay open.
 * @param {number} target
 */
export async function forward(target) {
  const address = { port: 0, target };
  const server = createTcpServer((client) => pipeline(client, connect(address.target, "127.0.0.1"), client, () => {})).unref();
  await new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(null)));
  return Object.assign(address, { port: portOf(server) });
}
