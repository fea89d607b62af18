// A browser with nothing of webvac's in it, driven over the DevTools pipe.

import { spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";

import { offlineSwitches, scratch } from "./common.mjs";

const VIEWPORT = { width: 1366, height: 768, deviceScaleFactor: 1, mobile: false };

/** @typedef {(method: string, params?: object, sessionId?: string) => Promise<any>} Call */

/**
 * @param {string} executable
 * @param {string[]} switches
 */
export function launch(executable, switches) {
  const own = ["--headless", "--remote-debugging-pipe", `--user-data-dir=${mkdtempSync(join(scratch, "profile-"))}`, "--disable-background-networking", "--disable-dev-shm-usage"];
  const sandbox = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
  const offline = offlineSwitches(switches);
  const child = spawn(executable, [...offline, ...sandbox, ...own, ...switches], { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"], detached: true });
  const [input, output] = /** @type {import("node:stream").Duplex[]} */ (/** @type {unknown} */ (child.stdio.slice(3)));
  /** @type {Map<number, (result: any) => void>} */
  const waiting = new Map();
  /** @type {Map<string, (method: string, params: any) => void>} By session. */
  const listeners = new Map();
  let [partial, lastCall] = ["", 0];
  output.setEncoding("utf8").on("data", (text) => {
    const messages = text.split("\0");
    messages[0] = partial + messages[0];
    partial = messages.pop();
    for (const { id, method, params, sessionId, result } of messages.map(JSON.parse)) {
      if (method) listeners.get(sessionId)?.(method, params);
      else waiting.get(id)?.(result);
    }
  });
  /** @type {Call} */
  const call = (method, params, sessionId) => new Promise((resolve) => {
    waiting.set(++lastCall, resolve);
    input.write(`${JSON.stringify({ id: lastCall, method, params, sessionId })}\0`);
  });

  /**
   * @param {object} target for `Target.createTarget`
   * @param {object} metrics beside the usual viewport
   */
  async function openTab(target, metrics = {}) {
    const { targetId } = await call("Target.createTarget", { url: "about:blank", ...target });
    const { sessionId } = await call("Target.attachToTarget", { targetId, flatten: true });
    const tab = {
      /** @type {Call} */ call: (method, params) => call(method, params, sessionId),
      /** @type {(method: string, params: any) => void} */ onEvent: () => {},
      /** @type {(value?: unknown) => void} */ onLoad: () => {},
      load: (/** @type {string} */ url) => Promise.all([new Promise((resolve) => (tab.onLoad = resolve)), tab.call("Page.navigate", { url })]),
    };
    listeners.set(sessionId, (method, params) => {
      if (method === "Page.loadEventFired") tab.onLoad();
      if (method === "Page.javascriptDialogOpening") tab.call("Page.handleJavaScriptDialog", { accept: params.type === "beforeunload" });
      tab.onEvent(method, params);
    });
    await Promise.all([tab.call("Page.enable"), tab.call("Emulation.setDeviceMetricsOverride", { ...VIEWPORT, ...metrics })]);
    return tab;
  }

  /**
   * Gives `use` a tab in a new context, and disposes of that afterwards.
   * @template T
   * @param {object} context for `Target.createBrowserContext`
   * @param {(tab: Awaited<ReturnType<typeof openTab>>) => Promise<T>} use
   */
  async function inNewContext(context, use) {
    const { browserContextId } = await call("Target.createBrowserContext", context);
    const tab = await openTab({ browserContextId, newWindow: true }, { screenWidth: VIEWPORT.width, screenHeight: VIEWPORT.height });
    await tab.call("Emulation.setFocusEmulationEnabled", { enabled: true });
    const result = await use(tab);
    await call("Target.disposeBrowserContext", { browserContextId });
    return result;
  }

  function close() {
    process.kill(-Number(child.pid), "SIGKILL");
    return new Promise((resolve) => child.on("exit", resolve));
  }
  return { call, openTab, inNewContext, close };
}

/**
 * Calls `visit` with each item, `width` at a time.
 * @template T
 * @param {T[]} items
 * @param {number} width
 * @param {(item: T) => Promise<unknown>} visit
 */
export async function inParallel(items, width, visit) {
  const left = items.values();
  await Promise.all(Array.from({ length: width }, async () => { for (const item of left) await visit(item); }));
}
