// Times the report and the viewer in a browser, from `file://`.

import { createRequire } from "node:module";
import { join } from "node:path";

import { browserPath, offlineSwitches } from "./common.mjs";

/**
 * Opens a file, and then clicks each first selector in turn and waits for the second.
 * @param {string} file
 * @param {string} ready a selector that matches once the page is drawn
 * @param {[string, string][]} clicks
 * @param {[string, string]} search words, and a selector that matches once the search has ended
 */
export async function timePage(file, ready, clicks, [words, found]) {
  const { chromium } = createRequire(join(process.env.WEBVAC_CACHE ?? "", "crawlee/node_modules/"))("playwright");
  const browser = await chromium.launch({ executablePath: browserPath(), args: offlineSwitches([]) });
  const page = await browser.newPage();
  /** @type {(act: () => Promise<unknown>, shown: string) => Promise<string>} */
  const seconds = async (act, shown) => {
    const began = performance.now();
    await act();
    await page.waitForFunction((/** @type {string} */ css) => document.querySelector(css), shown, { timeout: 300_000 });
    return `${((performance.now() - began) / 1000).toFixed(2)} s`;
  };
  const times = [`opens in ${await seconds(() => page.goto(`file://${file}`), ready)}`];
  for (const [target, shown] of clicks) times.push(`a click ${await seconds(() => page.evaluate((/** @type {string} */ css) => /** @type {HTMLElement} */ (document.querySelector(css)).click(), target), shown)}`);
  times.push(`a search of everything ${await seconds(() => page.fill("#search", words), found)}`);
  await browser.close();
  return times.join(", ");
}
