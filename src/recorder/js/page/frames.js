// Knows when the page needs a frame to be drawn, and waits for that. The browser may draw only when Rust says so.

import { HORIZON_MS, holdPage } from "../core/holds.js";
import { homeRealm, hub } from "../core/hub.js";
import { apply, argument, bare, firstMatch, inWindow, isTop, min, nativeSetTimeout } from "../core/natives.js";
import { onCall, wrapMember } from "../core/wrap.js";
import { NativeObserver, disconnect, observeNode } from "../dom/tree.js";
import { registeringRealm } from "../hooks/caller.js";
import { pageNow, shiftedNow } from "./clock.js";
import { SELF_ARMING_RUNS } from "./timers.js";

const FRAME_WAIT_MS = 250;
const [FIRST_FRAME_GAP_MS, LONGEST_FRAME_GAP_MS] = [100, 8000];
const MAX_FRESH_STARTS = 4;
const ANY_CHANGE = bare({ childList: true, subtree: true, attributes: true });

const nativeRequestFrame = inWindow ? requestAnimationFrame.bind(window) : null;
const nativeRequestIdle = inWindow ? requestIdleCallback.bind(window) : null;

let hasAskedForFrame = false;

function askForFrame() {
  if (hasAskedForFrame) return;
  hasAskedForFrame = true;
  nativeRequestFrame?.(() => { hasAskedForFrame = false; });
  homeRealm().send("draw");
}

/** @type {(native: AnyFunction, receiver: any, args: any[]) => unknown} */
function needingFrame(native, receiver, args) {
  hub.wantsFrame = true;
  // Once time is being skipped, frames go by the page's clock, which `draw` keeps to.
  if (hub.skips.length === 0) askForFrame();
  return registeringRealm(receiver, args).invoke(native, receiver, args);
}

const onPagesClock = onCall((callback, receiver, args) => apply(callback, receiver, [shiftedNow(args[0])]));

const requestingFrame = onCall((native, receiver, args) => {
  if (settings.skipsTime && typeof argument(args, 0) === "function") args[0] = registeringRealm(receiver, args).standIn(args[0], onPagesClock);
  return needingFrame(native, receiver, args);
});

/** What these start goes on only when a frame is drawn. */
const NEED_FRAMES = [
  ["PerformanceObserver", "observe"], ["HTMLImageElement", "decode"], ["Element", "animate"], ["Document", "startViewTransition"],
];

const watchingLayout = onCall((native, receiver, args) => {
  hub.watchesLayout = true;
  return needingFrame(native, receiver, args);
});

let idleCallbacks = 0;

/** Idle time starts only once a frame that is due has been drawn. Our callback runs after the page's. */
const needsIdleTime = onCall((native, receiver, args) => {
  const id = registeringRealm(receiver, args).invoke(native, receiver, args);
  askForFrame();
  if (idleCallbacks++ < SELF_ARMING_RUNS) nativeRequestIdle?.(holdPage());
  return id;
});

export function hookFrames() {
  for (const name of ["requestAnimationFrame", "webkitRequestAnimationFrame"]) wrapMember("Window", name, { value: requestingFrame });
  for (const [owner, name] of NEED_FRAMES) wrapMember(owner, name, { value: onCall(needingFrame) });
  for (const owner of ["IntersectionObserver", "ResizeObserver"]) wrapMember(owner, "observe", { value: watchingLayout });
  wrapMember("Window", "requestIdleCallback", { value: needsIdleTime });
}

/** A frame that is hidden is never drawn. */
let isHidden = false;

/**
 * Lazy images and observers act only when frames are drawn.
 * @param {number} count
 * @param {() => void} done
 */
export function afterFrames(count, done) {
  let isDone = false;
  const once = (/** @type {boolean} */ wasDrawn) => {
    if (isDone) return;
    isDone = true;
    isHidden = !wasDrawn && !isTop;
    done();
  };
  nativeSetTimeout(once, isTop ? HORIZON_MS : FRAME_WAIT_MS, false);
  const next = () => {
    if (count-- === 0) return nativeSetTimeout(once, 0, true);
    askForFrame();
    return nativeRequestFrame?.(next);
  };
  next();
}

/** The page's time at the last frame that we waited for, what had been skipped by then, how long the next may take, and whether it asked for more. */
const lastFrame = { at: -Infinity, skipped: 0, gap: FIRST_FRAME_GAP_MS, wasAnimating: false };
let freshStarts = 0;
let hasChanged = true;

export function noteChange() {
  hasChanged = true;
}

/**
 * The page's time at which it is next to be drawn. While time is skipped, frames get ever rarer.
 * @param {boolean} isLast whether its time is up
 */
export function nextFrameAt(isLast) {
  if (!inWindow || isHidden || !(hub.wantsFrame || hasChanged)) return Infinity;
  if (hub.wantsFrame && !lastFrame.wasAnimating && freshStarts < MAX_FRESH_STARTS) return 0;
  const isTopsTurn = isTop && (isLast || lastFrame.at === -Infinity);
  const isOwed = hub.wantsFrame || isTopsTurn || hub.watchesLayout || firstMatch(document, "[loading=lazy]") !== null;
  return isOwed ? lastFrame.at + lastFrame.gap : Infinity;
}

/** It stops at the first change, so that a busy page pays for one record. */
const changeObserver = inWindow && new NativeObserver(() => {
  hasChanged = true;
  disconnect(changeObserver);
});

/** @param {() => void} done */
export function draw(done) {
  const isFirst = lastFrame.at === -Infinity;
  if (hub.skipped > lastFrame.skipped) lastFrame.gap = min(4 * lastFrame.gap, LONGEST_FRAME_GAP_MS);
  lastFrame.at = pageNow();
  lastFrame.skipped = hub.skipped;
  // Much waits for just the next frame or two, so a page that starts to ask anew gets those with no skip between.
  const count = isFirst || (hub.wantsFrame && !lastFrame.wasAnimating && freshStarts++ < MAX_FRESH_STARTS) ? 2 : 1;
  hub.wantsFrame = hasChanged = false;
  observeNode(changeObserver, document, ANY_CHANGE);
  afterFrames(count, () => {
    lastFrame.wasAnimating = hub.wantsFrame;
    if (hub.wantsFrame && count === 2) lastFrame.gap = FIRST_FRAME_GAP_MS;
    done();
  });
}
