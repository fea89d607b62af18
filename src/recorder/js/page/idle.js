// Lets the page do all that is due, and tells Rust how much time can be skipped before there is more.

import { hub, isAlive } from "../core/hub.js";
import { NativePromise, isTop, max, min, nativeSetTimeout, now, quote } from "../core/natives.js";
import { pageNow } from "./clock.js";
import { guardContent, refusedNavigation } from "./content.js";
import { draw, nextFrameAt, noteChange } from "./frames.js";
import {
  SELF_ARMING_RUNS, armDueTimers, disarmTimers, freezeTimers, holdForPolls, lastAwaitedTimer, markCostlyRuns,
} from "./timers.js";

const POLL_MS = 25;
/** After the first time, a page that never rests gets only this many turns of its event loop. */
const LATER_BUSY_TURNS = 3;

let hasSettled = false;

/** @param {number} skipped all that is to have been skipped, so far */
function skipTo(skipped) {
  if (skipped <= hub.skipped) return;
  disarmTimers();
  for (let i = 0; i < hub.realms.length; i++) if (isAlive(hub.realms[i])) hub.realms[i].beforeSkip(skipped - hub.skipped);
  hub.skipped = skipped;
  hub.skips[hub.skips.length] = { at: now(), skipped };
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
 * Skips, and resolves once nothing is due. It gives `Settled` in `visit/idle.rs` as JSON.
 * @param {number} skipped all that is to have been skipped in this tab
 * @param {number} left how much of the page's time is still to be watched, or -1 to wait for the timers of the next second
 * @param {boolean} wasBusy whether there have been requests since the last call
 * @param {boolean} guardsContent whether the page has had the time in which it usually makes its content
 * @returns {Promise<string>}
 */
export function settle(skipped, left, wasBusy, guardsContent) {
  const canSkip = left >= 0;
  const end = now() + skipped + left;
  return new NativePromise((resolve) => {
    let busyTurns = hasSettled && canSkip ? LATER_BUSY_TURNS : SELF_ARMING_RUNS;
    let isDrawn = false;
    hasSettled = true;
    if (wasBusy) {
      noteChange();
      markCostlyRuns();
    }
    if (guardsContent && isTop) guardContent();
    skipTo(skipped);
    armDueTimers();
    if (!canSkip) holdForPolls();
    const heldBefore = hub.holdsMade;

    const answer = () => {
      const stop = canSkip ? freezeTimers() : Infinity;
      const frame = nextFrameAt();
      const next = hub.wantsFrame && canSkip ? min(stop, frame) : stop;
      if (isDrawn || frame === Infinity || (next <= end && frame > pageNow() + 1)) return report(next);
      isDrawn = true;
      armDueTimers();
      return draw(check);
    };
    const report = (/** @type {number} */ stop) => {
      const hasAsked = hub.holdsMade > heldBefore;
      if (hasAsked) markCostlyRuns();
      const stopIn = stop < Infinity ? max(stop - pageNow(), 0) : null;
      resolve(`{"stop_in":${stopIn},"has_asked":${hasAsked},"refused_navigation":${quote(refusedNavigation())}}`);
    };
    const check = () => {
      const wait = timeToIdle(canSkip);
      if (wait > 0) return nativeSetTimeout(check, min(wait + 1, POLL_MS));
      const doings = hub.events + hub.timersStarted;
      // One more turn of the event loop, so that timers which are just due have run.
      return nativeSetTimeout(() => {
        const isBusy = timeToIdle(canSkip) > 0 || (hub.events + hub.timersStarted !== doings && busyTurns-- > 0);
        (isBusy ? check : answer)();
      }, 0);
    };
    check();
  });
}
