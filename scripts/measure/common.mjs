// What the measuring scripts share: running programs, watching their processes, and reading scans.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const WEBVAC = process.env.WEBVAC ?? "";
export const PARTS = join(dirname(WEBVAC), "examples/parts");
export const SITES = process.env.SITES ?? "";
const SWITCHES = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1"];
export const BROWSER_ARGS = SWITCHES.map((name) => `--browser-arg=${name}`);
/** @type {(others: string[]) => string[]} The switches that keep a browser to loopback, beside these others. */
export const offlineSwitches = (others) => SWITCHES.slice(others.some((name) => name.startsWith("--proxy-server")) ? 1 : 0);
export const scratch = mkdtempSync(join(tmpdir(), "webvac-measure-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export const browserPath = () => execFileSync(WEBVAC, ["doctor", ...BROWSER_ARGS], { encoding: "utf8" }).match(/^browser +(.*)/m)?.[1] ?? "";
export const median = (/** @type {number[]} */ values) => values.toSorted((one, other) => one - other)[values.length >> 1];

/** @typedef {{code: number | null, stdout: string, stderr: string, seconds: number}} Ended */

/**
 * @param {string} program
 * @param {string[]} args
 * @param {Record<string, string>} env
 */
export function start(program, args, env = {}) {
  const began = performance.now();
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  let [stdout, stderr] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
  /** @type {Promise<Ended>} */
  const ended = new Promise((resolve) => child.on("close", (code) => resolve({ code, stdout, stderr, seconds: (performance.now() - began) / 1000 })));
  return { child, ended, pid: child.pid ?? 0, stderr: () => stderr };
}

/** Runs a program that must succeed. @type {(...args: Parameters<typeof start>) => Promise<Ended>} */
export async function run(...args) {
  const ended = await start(...args).ended;
  assert.equal(ended.code, 0, `${args[0]} ${args[1].join(" ")}\n${ended.stderr.slice(-2000)}`);
  return ended;
}

/** @param {string[]} urls */
export function listOf(urls) {
  const path = join(mkdtempSync(join(scratch, "list-")), "urls.txt");
  writeFileSync(path, urls.join("\n"));
  return path;
}

export const crawlArgs = (/** @type {string[]} */ args) => ["crawl", "-o", mkdtempSync(join(scratch, "out-")), ...BROWSER_ARGS, ...args];

/** @type {(scan: string) => any[]} */
export const recordsOf = (scan) => readFileSync(join(scan.trim(), "scrape/data.json")).toString().split("\n").slice(1, -2).map((line) => JSON.parse(line.replace(/,$/, "")));

/** @type {(site: string, pattern: RegExp) => string[]} The paths of a site's files that match. */
export const pagesOf = (site, pattern) =>
  readdirSync(join(SITES, site), { recursive: true, encoding: "utf8" }).filter((path) => pattern.test(path)).sort().map((path) => `/${site}/${path}`);

/** @type {(pid: number | string, file: string) => string} Empty once the process is gone. */
export function procFile(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** The processor seconds that the whole machine has spent. */
export const busySeconds = () => [1, 2, 3, 6, 7].reduce((sum, field) => sum + Number(procFile(".", "stat").split(/\s+/)[field]), 0) / 100;

/** @type {(pid: number, file: string, field: string) => number} */
export const megabytes = (pid, file, field) => Number(procFile(pid, file).match(new RegExp(`^${field}:\\s+(\\d+)`, "m"))?.[1] ?? 0) / 1024;

/**
 * A process and all under it, each with its role and its processor seconds so far.
 * @param {number} root
 */
export function processTree(root) {
  const all = readdirSync("/proc").filter((name) => /^\d+$/.test(name)).map((pid) => ({ pid: Number(pid), stat: procFile(pid, "stat").split(") ")[1]?.split(" ") ?? [] }));
  const tree = all.filter(({ pid }) => pid === root);
  for (const parent of tree) tree.push(...all.filter(({ stat }) => Number(stat[1]) === parent.pid));
  return tree.map(({ pid, stat }) => {
    const line = procFile(pid, "cmdline");
    const role = pid === root ? "crawler" : (line.match(/--type=([a-z]+)/)?.[1] ?? (line.includes("--remote-debugging") && !line.startsWith("/bin/") ? "browser" : "other"));
    return { pid, role, seconds: (Number(stat[11]) + Number(stat[12])) / 100 };
  });
}

/**
 * Runs a program that must succeed, and gives its own peak memory too.
 * @param {string} program
 * @param {string[]} args
 */
export async function runWatched(program, args) {
  const running = start(program, args);
  let peak = 0;
  const timer = setInterval(() => (peak = Math.max(peak, megabytes(running.pid, "status", "VmHWM"))), 4);
  const ended = await running.ended;
  clearInterval(timer);
  assert.equal(ended.code, 0, ended.stderr.slice(-2000));
  return { ...ended, peak };
}

/** @returns {Promise<number>} */
export function freePort() {
  const server = createServer();
  return new Promise((resolve) => server.listen(0, "127.0.0.1", () => {
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    server.close(() => resolve(port));
  }));
}

/** @type {(program: string, args: string[], port: number) => Promise<ReturnType<typeof start>>} Ends when this script does. */
export async function startServer(program, args, port) {
  const server = start(program, args);
  process.on("exit", () => server.child.kill("SIGKILL"));
  const listens = () => new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(socket.end())).on("error", () => resolve(null));
  });
  while (!(await listens())) {
    assert.equal(server.child.exitCode, null, server.stderr());
    await sleep(50);
  }
  return server;
}

/** @type {(port: number) => ReturnType<typeof startServer>} */
export const startRedis = (port) =>
  startServer("redis-server", ["--bind", "127.0.0.1", "--port", `${port}`, "--appendonly", "yes", "--save", "", "--dir", scratch, "--appendfilename", `${port}.aof`], port);

/** @param {Record<string, () => Promise<void>>} parts of which those on the command line run, or all */
export async function runNamed(parts) {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) {
    assert.ok(name in parts, `the parts are ${Object.keys(parts).join(" ")}`);
    await parts[name]();
  }
}
