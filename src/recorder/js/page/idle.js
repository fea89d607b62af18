// Lets the page do all that is due, and tells Rust how much time can be skipped before there is more.

import { hub, isAlive } from "../core/hub.js";
import { NativePromise, ceil, isTop, list, max, min, nativeSetTimeout, now, quote } from "../core/natives.js";
import { pageNow } from "./clock.js";
import { guardContent, refusedNavigation } from "./content.js";
import { draw, nextFrameAt, noteChange } from "./frames.js";
import {
  SELF_ARMING_RUNS, armDueTimers, freezeTimers, holdForPolls, lastAwaitedTimer, markCheapRuns, markCostlyRuns,
} from "./timers.js";

const POLL_MS = 25;
/** After the first time, a page that never rests gets only this many turns of its event loop. */
const LATER_BUSY_TURNS = 3;
const MAX_TIME = Number.MAX_VALUE;

let hasSettled = false;

/**
 * The timers must be frozen.
 * @param {number} span
 */
function skip(span) {
  for (let i = 0; i < hub.realms.length; i++) if (isAlive(hub.realms[i])) hub.realms[i].beforeSkip(span);
  hub.skipped += span;
  hub.skips[hub.skips.length] = { at: now(), skipped: hub.skipped };
}

/** @param {boolean} canSkip */
function timeToIdle(canSkip) {
  let wait = lastAwaitedTimer(canSkip) - pageNow();
  const time = now();
  hub.holds.forEach((hold) => {
    if (hold.due <= time) hub.holds.delete(hold);
    wait = max(wait, hold.due - time);
  });
  return wait;
}

/**
 * @param {boolean} canSkip
 * @param {() => void} done is called once nothing is due
 */
function whenIdle(canSkip, done) {
  let busyTurns = hasSettled && canSkip ? LATER_BUSY_TURNS : SELF_ARMING_RUNS;
  hasSettled = true;
  armDueTimers();
  const check = () => {
    const wait = timeToIdle(canSkip);
    if (wait > 0) return nativeSetTimeout(check, min(wait + 1, POLL_MS));
    const doings = hub.events + hub.timersStarted;
    // One more turn of the event loop, so that timers which are just due have run.
    return nativeSetTimeout(() => {
      const isBusy = timeToIdle(canSkip) > 0 || (hub.events + hub.timersStarted !== doings && busyTurns-- > 0);
      (isBusy ? check : done)();
    }, 0);
  };
  check();
}

/**
 * Skips, and resolves once nothing is due. It gives `Settled` in `visit/idle.rs` as JSON.
 * @param {number} skipped all that is to have been skipped in this tab
 * @param {number} left how much of the page's time is still to be watched, or -1 to wait for the timers of the next second
 * @param {boolean} wasBusy whether there have been requests since the last call
 * @param {boolean} guards whether the page has had the time in which it makes its content
 * @returns {Promise<string>}
 */
export function settle(skipped, left, wasBusy, guards) {
  const canSkip = left >= 0;
  const end = now() + skipped + left;
  const oldHolds = hub.holdsMade - hub.holds.size;
  if (wasBusy) {
    noteChange();
    markCostlyRuns();
  }
  if (guards && isTop) guardContent();
  if (skipped > hub.skipped) {
    markCheapRuns();
    // A timer that was set since the last freeze would still run on the old clock.
    freezeTimers();
    skip(skipped - hub.skipped);
  }
  if (!canSkip) holdForPolls();

  return new NativePromise((resolve) => {
    const goOn = (/** @type {boolean} */ isDrawn) => whenIdle(canSkip, () => {
      const nextTimer = canSkip ? freezeTimers() : Infinity;
      const stop = hub.wantsFrame && canSkip ? min(nextTimer, nextFrameAt(false)) : nextTimer;
      if (!isDrawn && nextFrameAt(stop > end) <= (stop > end ? MAX_TIME : pageNow() + 1)) {
        armDueTimers();
        return draw(() => goOn(true));
      }
      const stopIn = max(ceil(stop - pageNow()), 1);
      const hasAsked = hub.holdsMade > oldHolds;
      if (hasAsked) markCostlyRuns();
      return resolve(quote(list(stop < Infinity ? stopIn : null, hasAsked, refusedNavigation())));
    });
    goOn(false);
  });
}
