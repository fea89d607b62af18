// Crawls a generated site while things are killed, and checks that every URL ends with exactly one record.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { BROWSER_ARGS, WEBVAC, crawlArgs, freePort, median, megabytes, processTree, recordsOf, run, runNamed, scratch, start, startRedis, startServer } from "./common.mjs";
import { forward, serve } from "./server.mjs";

const KILLS = 20;
const OUTAGE_MS = 8000;
let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

/** Page N links to pages 2N and 2N + 1. */
async function treeSite(/** @type {number} */ usualSize) {
  const size = Number(process.env.PAGES ?? usualSize);
  const page = (/** @type {number} */ number) =>
    `<title>Page ${number}</title>${[1, 2 * number, 2 * number + 1].filter((other) => other <= size).map((other) => `<a href=${other}>${other}</a>`)}
     <script>localStorage.seen = ${number}; document.body.append("Made by script")</script>`;
  const server = await serve(scratch, { generate: (path) => (/^\/\d+$/.test(path) ? page(Number(path.slice(1))) : undefined) });
  // The site is away for a while in every soak.
  void until(() => server.log.length > 0.4 * size).then(() => server.goAway(OUTAGE_MS));
  /** @param {string} scan */
  const check = (scan) => {
    const records = recordsOf(scan);
    assert.deepEqual(records.map(({ title, status }) => `${title} ${status}`).sort(), Array.from({ length: size }, (_, index) => `Page ${index + 1} success`).sort());
    assert.equal(readdirSync(join(scan.trim(), "graphs")).length, size);
  };
  return { ...server, size, check, args: [`http://localhost:${server.port}/1`, "--depth", "99"] };
}

/** @param {() => unknown} holds */
async function until(holds) {
  while (!(await holds())) await sleep(20);
}

async function kills() {
  const site = await treeSite(5000);
  const args = crawlArgs([...site.args, "-q", "--warc"]);
  const scans = () => join(args[2], readdirSync(args[2])[0], "scans");
  const scan = () => join(scans(), readdirSync(scans())[0]);
  let running = start(WEBVAC, args);
  const victims = { crawler: 0, browser: 0, renderer: 0 };
  for (let kill = 0; kill < KILLS; kill++) {
    const due = ((kill + random()) / KILLS) * site.size * 0.95 + 5;
    const role = /** @type {keyof typeof victims} */ (Object.keys(victims)[Math.floor(random() * 3)]);
    await until(() => {
      assert.equal(running.child.exitCode, null, `it ended before kill ${kill}, of a ${role}\n${running.stderr()}`);
      return site.log.length > due && processTree(running.pid).find((entry) => entry.role === role && process.kill(entry.pid, "SIGKILL"));
    });
    victims[role]++;
    if (role !== "crawler") continue;
    await running.ended;
    running = start(WEBVAC, ["resume", scan(), "-q", ...BROWSER_ARGS]);
  }
  assert.equal((await running.ended).code, 0, running.stderr());
  site.check(scan());
  await run(WEBVAC, ["graph", "validate", scan()]);
  console.log(`kills: ${site.size} pages exactly once, after killing ${JSON.stringify(victims)}; ${site.log.filter((url) => /\d$/.test(url)).length - site.size} loads were repeated`);
  site.close();
}

async function steady() {
  const site = await treeSite(5000);
  const running = start(WEBVAC, crawlArgs([...site.args, "-q", "-j", "3"]));
  /** @type {{page: number, own: number, browser: number}[]} */
  const samples = [];
  const timer = setInterval(() => {
    const browser = processTree(running.pid).slice(1).reduce((sum, { pid }) => sum + megabytes(pid, "status", "RssAnon"), 0);
    samples.push({ page: site.log.length, own: megabytes(running.pid, "status", "VmRSS"), browser });
  }, 1000);
  const { stdout, seconds } = await running.ended;
  clearInterval(timer);
  site.check(stdout);
  // Memory rises and falls as tabs and browsers are replaced, so each stretch is a whole round of both.
  const [early, late] = [0.1, 0.7].map((from) => {
    const stretch = samples.filter(({ page }) => page / site.size >= from && page / site.size <= from + 0.3);
    return { own: Math.round(median(stretch.map(({ own }) => own))), browser: Math.round(median(stretch.map(({ browser }) => browser))) };
  });
  const peak = Math.max(...samples.map(({ own }) => own));
  console.log(`steady: ${site.size} pages in ${seconds.toFixed(0)} s; MB early ${JSON.stringify(early)}, late ${JSON.stringify(late)}; webvac's peak ${peak.toFixed(0)}`);
  assert.ok(peak < 200 && late.own < 1.1 * early.own && late.browser < 1.1 * early.browser);
  site.close();
}

/**
 * Three workers, of which two are killed and replaced, while `disrupt` takes a server away once, and Redis fails over.
 * @param {number} size
 * @param {string} store
 * @param {Record<string, string>} env
 * @param {() => Promise<void>} [disrupt] by default, a restart of Redis
 */
async function runFleet(size, store, env, disrupt) {
  const [site, port] = [await treeSite(size), await freePort()];
  let redis = await startRedis(port);
  const [sparePort, address] = [await freePort(), await forward(port)];
  const spare = await startRedis(sparePort);
  const tell = (/** @type {number} */ to, /** @type {string} */ words) => run("redis-cli", ["-p", `${to}`, ...words.split(" ")]);
  await tell(sparePort, `replicaof 127.0.0.1 ${port}`);
  const queue = (/** @type {string[]} */ ...args) => ["queue", ...args, "--queue", `redis://127.0.0.1:${address.port}`, "--name", "soak"];
  await run(WEBVAC, queue("submit", "--store", store, "--lease", "5s", "--per-host", "6", ...site.args), env);
  const startWorker = () => start(WEBVAC, queue("work", "-q", "-j", "1", ...BROWSER_ARGS), { ...env, TMPDIR: scratch });
  const workers = [startWorker(), startWorker(), startWorker()];
  for (const step of [0, 1, 2]) {
    await until(() => site.log.length > ((step + 1) * site.size) / 4);
    if (step !== 1) {
      workers[step].child.kill("SIGKILL");
      workers[step] = startWorker();
    } else if (disrupt) {
      await disrupt();
    } else {
      redis.child.kill("SIGKILL");
      await redis.ended;
      redis = await startRedis(port);
    }
  }
  await until(async () => (await tell(sparePort, "info replication")).stdout.includes("master_link_status:up"));
  assert.ok(workers.every(({ child }) => child.exitCode === null), "the crawl ended before the failover");
  await tell(port, `replicaof 127.0.0.1 ${sparePort}`);
  await tell(sparePort, "replicaof no one");
  address.target = sparePort;
  for (const worker of workers) assert.equal((await worker.ended).code, 0, worker.stderr());
  const scan = (await run(WEBVAC, queue("collect", "-o", mkdtempSync(join(scratch, "out-"))), env)).stdout.trim();
  site.check(scan);
  for (const { child } of [redis, spare]) child.kill("SIGKILL");
  return { site, scan };
}

async function fleet() {
  const { site, scan } = await runFleet(2000, join(scratch, "store"), {});
  await run(WEBVAC, ["diff", (await run(WEBVAC, crawlArgs(site.args))).stdout.trim(), scan]);
  console.log(`fleet: ${site.size} pages equal a local crawl's, after two workers and Redis were killed, and Redis failed over`);
  site.close();
}

async function s3() {
  const [folder, port] = [join(scratch, "seaweed"), await freePort()];
  mkdirSync(folder);
  const ports = [];
  for (const service of ["master.port", "volume.port", "filer.port", "master.port.grpc", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc"]) ports.push(`-${service}=${await freePort()}`);
  const env = { AWS_ENDPOINT: `http://127.0.0.1:${port}`, AWS_ACCESS_KEY_ID: "soak", AWS_SECRET_ACCESS_KEY: "soak-secret", AWS_REGION: "us-east-1" };
  Object.assign(process.env, env);
  const args = ["server", `-dir=${folder}`, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", `-s3.port=${port}`, "-master.volumeSizeLimitMB=64", "-master.telemetry=false", ...ports];
  let weed = await startServer("weed", args, port);
  await run("sh", ["-c", `echo 's3.bucket.create -name scans' | weed shell -master=127.0.0.1:${ports[0].split("=")[1]}.${ports[3].split("=")[1]}`]);
  const restart = async () => {
    weed.child.kill("SIGTERM");
    await weed.ended;
    weed = await startServer("weed", args, port);
  };
  const { site } = await runFleet(200, "s3://scans/soak", env, restart);
  console.log(`s3: ${site.size} pages exactly once, after two workers were killed and the store was restarted`);
  weed.child.kill("SIGKILL");
  site.close();
}

await runNamed({ kills, steady, fleet, s3 });
