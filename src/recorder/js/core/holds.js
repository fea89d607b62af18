// The answers that a page waits for and that are no requests. They keep it from counting as idle.

import { hub } from "./hub.js";
import { max, now } from "./natives.js";

export const HORIZON_MS = 1000;
let holdLimit = 1024;

/**
 * Holds the page until the returned function is called, or `limit` passes.
 * @param {number} limit
 */
export function holdPage(limit = HORIZON_MS) {
  const time = now();
  if (hub.holds.size >= holdLimit) {
    hub.holds.forEach((hold) => { if (hold.due < time) hub.holds.delete(hold); });
    holdLimit = max(1024, 2 * hub.holds.size);
  }
  const hold = { due: time + limit };
  hub.holds.add(hold);
  hub.holdsMade++;
  return () => hub.holds.delete(hold);
}
