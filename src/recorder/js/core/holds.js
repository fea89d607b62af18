// What keeps a page from counting as idle: its timers, and answers that it waits for.

import { hub } from "./hub.js";
import { SafeMap, max, now } from "./natives.js";

export const HORIZON_MS = 1000;

/** @type {Map<number, Timer>} By the browser's timer id. */
export const timers = new SafeMap();
let timerLimit = 1024;

/**
 * Keeps the page from counting as idle until the returned function is called, or `limit` passes.
 * @param {number} limit
 */
export function holdPage(limit = HORIZON_MS) {
  const hold = { due: now() + limit };
  pruneHolds();
  hub.holds.add(hold);
  return () => hub.holds.delete(hold);
}

export function pruneHolds() {
  if (hub.holds.size + timers.size < timerLimit) return;
  const time = now();
  hub.holds.forEach((hold) => { if (hold.due < time) hub.holds.delete(hold); });
  timers.forEach((timer, id) => { if (timer.due < time) timers.delete(id); });
  timerLimit = max(1024, 2 * (hub.holds.size + timers.size));
}
