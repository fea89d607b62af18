// Knows what the page is still waiting for, so that a visit can end as soon as nothing is due.

import { deferredEvent } from "../core/events.js";
import { HORIZON_MS, holdPage, pruneHolds, timers } from "../core/holds.js";
import { UNKNOWN, homeRealm, hub, isAlive, realm } from "../core/hub.js";
import {
  SafeMap, apply, argument, functionText, inWindow, isObject, isTop, list, listLength, max, member, min, nativeSetTimeout, now,
  selectInDocument, slice,
} from "../core/natives.js";
import { actAs, emit } from "../core/stream.js";
import { tagOf } from "../core/values.js";
import { GLOBAL_INTERFACE, onCall, wrapMember } from "../core/wrap.js";
import { callerOf, onBehalfOf, realmOf, registeringRealm, unbound } from "../hooks/caller.js";
import { newApi, reportCall, watchWebApi } from "../hooks/calls.js";

/** A timer that keeps re-arming stops holding the page once its chain has run this long, or this often. */
const CHAIN_MS = 300;
const CHAIN_LINKS = 20;
/** An interval this quick may be polling for a response, for as long as a silent request holds the page. */
const QUICK_INTERVAL_MS = 100;
const POLLING_MS = 3000;
const POLL_MS = 25;
const FRAME_WAIT_MS = 250;

const nativeRequestFrame = inWindow ? requestAnimationFrame.bind(window) : null;
const nativeRequestIdle = inWindow ? requestIdleCallback.bind(window) : null;
const trustedScriptText = member("TrustedScript", "toString");

/** @type {Map<string, {links: number, due: number}>} Timers with the same callback text and delay. */
const chains = new SafeMap();

/**
 * @param {number} id
 * @param {unknown} callback
 * @param {number} delay
 */
function noteTimeout(id, callback, delay) {
  const time = now();
  const key = `${delay} ${typeof callback === "function" ? slice(functionText(unbound(callback)), 0, 200) : ""}`;
  let chain = chains.get(key);
  if (!chain) chains.set(key, (chain = { links: 0, due: Infinity }));
  if (chain.due <= time + 1) chain.links++;
  chain.due = time + delay;
  pruneHolds();
  const holds = chain.links < CHAIN_LINKS && chain.links * delay <= CHAIN_MS;
  timers.set(id, { due: chain.due, chain, holds, period: Infinity, since: time });
}

/** @param {string} name */
function timerStarter(name) {
  const api = newApi(`${GLOBAL_INTERFACE}.${name}`);
  return onCall(function trap(native, receiver, args) {
    // Converted here, so that its `toString` runs once and we learn the code.
    if (isObject(argument(args, 0)) && typeof args[0] !== "function" && tagOf(args[0]) !== "TrustedScript") args[0] = `${args[0]}`;
    const handler = argument(args, 0);
    const given = argument(args, 1);
    const delay = isObject(given) || typeof given === "symbol" || typeof given === "bigint" ? 0 : max(+given || 0, 0);
    realm.noticeDocument();
    const site = settings.graph ? callerOf(trap, args) : UNKNOWN;
    const registering = registeringRealm(receiver, args);
    if (settings.graph && typeof handler === "function") args[0] = onBehalfOf(handler, site, registering);
    const id = registering.invoke(native, receiver, args);
    if (name === "setTimeout") noteTimeout(/** @type {number} */ (id), handler, delay);
    else timers.set(/** @type {number} */ (id), { due: Infinity, holds: false, chain: { due: 0 }, period: delay, since: now() });
    if (!settings.graph) return id;

    const extras = list();
    for (let i = 2; i < args.length; i++) extras[i - 2] = args[i];
    reportCall(site, api, [handler, delay, extras], id, false);
    const code = isObject(handler) && tagOf(handler) === "TrustedScript" ? trustedScriptText(handler) : handler;
    if (typeof code === "string") {
      actAs(site);
      emit(deferredEvent(name === "setTimeout" ? "timeout" : "interval", (isObject(receiver) ? realmOf(receiver) : realm).documentId, code));
    }
    return id;
  });
}

const timerStopper = onCall((native, receiver, args) => {
  const timer = timers.get(argument(args, 0));
  // A timer that is cleared and set again, as a debounce does, has not re-armed itself.
  if (timer && timer.due > now()) timer.chain.due = Infinity;
  timers.delete(argument(args, 0));
  return apply(native, receiver, args);
});

let hasAskedForFrame = false;

/** The browser may draw only when Rust says so. */
function askForFrame() {
  if (hasAskedForFrame) return;
  hasAskedForFrame = true;
  nativeRequestFrame?.(() => { hasAskedForFrame = false; });
  homeRealm().send("draw");
}

const needsFrame = onCall((native, receiver, args) => {
  hub.wantsFrame = true;
  askForFrame();
  return registeringRealm(receiver, args).invoke(native, receiver, args);
});

/** What these start goes on only when a frame is drawn. */
const NEED_FRAMES = [
  ["Window", "requestAnimationFrame"], ["Window", "webkitRequestAnimationFrame"], ["IntersectionObserver", "observe"],
  ["ResizeObserver", "observe"], ["PerformanceObserver", "observe"], ["HTMLImageElement", "decode"], ["Element", "animate"],
  ["Document", "startViewTransition"],
];

let idleCallbacks = 0;

/** Idle time starts only once a frame that is due has been drawn. Our callback runs after the page's. */
const needsIdleTime = onCall((native, receiver, args) => {
  const id = registeringRealm(receiver, args).invoke(native, receiver, args);
  askForFrame();
  if (idleCallbacks++ < CHAIN_LINKS) nativeRequestIdle?.(holdPage());
  return id;
});

export function hookTimers() {
  hub.timers[hub.timers.length] = { realm, timers };
  for (const name of ["setTimeout", "setInterval"]) wrapMember(GLOBAL_INTERFACE, name, { value: timerStarter(name) });
  for (const name of ["clearTimeout", "clearInterval"]) {
    wrapMember(GLOBAL_INTERFACE, name, { value: timerStopper });
    if (settings.graph) watchWebApi(GLOBAL_INTERFACE, name);
  }
  if (!inWindow) return;
  for (const [owner, name] of NEED_FRAMES) wrapMember(owner, name, { value: needsFrame });
  wrapMember("Window", "requestIdleCallback", { value: needsIdleTime });
}

/**
 * Calls `visit` with each timer of the hub's live realms that has yet to fire.
 * @param {(timer: Timer) => void} visit
 */
function forEachPendingTimer(visit) {
  const time = now();
  for (let i = 0; i < hub.timers.length; i++) {
    if (!isAlive(hub.timers[i].realm)) continue;
    hub.timers[i].timers.forEach((timer) => { if (timer.due > time) visit(timer); });
  }
}

export function countPendingTimers() {
  let count = 0;
  forEachPendingTimer(() => count++);
  return count;
}

/** Milliseconds until the last thing that holds the page is due. */
function timeToIdle() {
  const time = now();
  let last = time;
  forEachPendingTimer(({ due, holds }) => { if (holds && due <= time + HORIZON_MS) last = max(last, due); });
  hub.holds.forEach(({ due }) => { last = max(last, due); });
  return last - time;
}

/** Gives each young, quick interval one more run, in which to find what has just arrived. */
function holdForPolls() {
  const time = now();
  forEachPendingTimer(({ period, since }) => {
    if (period <= QUICK_INTERVAL_MS && time - since < POLLING_MS) holdPage(period + 1);
  });
}

/**
 * Lazy images and observers act only when frames are drawn. Hidden frames never draw, hence the limit.
 * @param {() => void} done
 */
export function afterTwoFrames(done) {
  let called = false;
  const once = () => {
    if (!called) done();
    called = true;
  };
  nativeSetTimeout(once, isTop ? HORIZON_MS : FRAME_WAIT_MS);
  onNextFrame(() => onNextFrame(() => nativeSetTimeout(once, 0)));
}

/** @param {() => void} callback */
function onNextFrame(callback) {
  askForFrame();
  nativeRequestFrame?.(callback);
}

/** @param {() => void} done is called once nothing is due */
export function whenIdle(done) {
  let drawn = !inWindow;
  let busyTurns = 0;
  if (isTop) askForFrame();
  holdForPolls();
  const check = () => {
    const { events } = hub;
    const wait = timeToIdle();
    if (wait > 0) return nativeSetTimeout(check, min(wait + 1, POLL_MS));
    if (!drawn && (isTop || hub.wantsFrame || listLength(selectInDocument(document, "[loading=lazy]")) > 0)) {
      drawn = true;
      return afterTwoFrames(check);
    }
    // One more turn of the event loop, so that timers which are just due have run.
    return nativeSetTimeout(() => {
      const busy = timeToIdle() > 0 || (hub.events !== events && busyTurns++ < CHAIN_LINKS);
      if (busy) check();
      else done();
    }, 0);
  };
  check();
}
