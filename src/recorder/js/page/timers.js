// Follows the page's timers, and brings them forward when time is skipped. The browser still runs each callback:
// a skip only cancels its timer and sets another.

import { deferredEvent } from "../core/events.js";
import { HORIZON_MS, holdPage } from "../core/holds.js";
import { UNKNOWN, hub, isAlive, realm } from "../core/hub.js";
import {
  SafeMap, apply, argument, bare, ceil, functionText, isObject, list, max, member, min, nativeSetTimeout, realmGlobal, slice,
  sorted,
} from "../core/natives.js";
import { actAs, emit } from "../core/stream.js";
import { tagOf } from "../core/values.js";
import { GLOBAL_INTERFACE, onCall, wrapMember } from "../core/wrap.js";
import { callerOf, onBehalfOf, realmOf, registeringRealm, unbound } from "../hooks/caller.js";
import { newApi, reportCall, watchWebApi } from "../hooks/calls.js";
import { pageNow } from "./clock.js";

const SELF_ARMING_MS = 300;
export const SELF_ARMING_RUNS = 20;
/** An interval this quick may be polling for a response, for as long as a silent request holds the page. */
const QUICK_INTERVAL_MS = 100;
const POLLING_MS = 3000;
/** The clock is too coarse to say whether a timer that is due this soon has fired. */
const MARGIN_MS = 1;
/** Timers that are due later than this are left with us, so that a skip costs nothing for them. */
const ARM_AHEAD_MS = 250;
/** Rust's next word comes well within this, unless it is waiting for the network. */
const FREEZE_MS = 50;

/** So many requests in a row can be one piece of work, with a deadline. So many runs can be a count of tries. */
const [FREE_COSTLY_RUNS, COUNTED_RUNS] = [10, 25];

const natives = /** @type {Record<string, AnyFunction>} */ (bare({ setTimeout, setInterval, clearTimeout }));
const trustedScriptText = member("TrustedScript", "toString");

/** @type {Map<string, Chain>} By the callback's text and the delay. */
const chains = new SafeMap();
/** @type {Map<number, Timer>} By the id that the page has. */
const timers = new SafeMap();
let timerLimit = 1024;

/**
 * @param {unknown} callback
 * @param {number} delay
 * @param {number} time
 */
function chainOf(callback, delay, time) {
  const key = `${delay} ${typeof callback === "function" ? slice(functionText(unbound(callback)), 0, 200) : ""}`;
  let chain = chains.get(key);
  if (!chain) chains.set(key, (chain = { links: 0, due: Infinity, runs: 0, costlyRuns: 0, lastRun: 0 }));
  if (chain.due <= time + MARGIN_MS) chain.links++;
  chain.due = time + delay;
  return chain;
}

/**
 * @param {number} id
 * @param {Timer} timer
 */
function noteTimer(id, timer) {
  if (timers.size >= timerLimit) {
    timers.forEach((old, oldId) => { if (!old.repeats && old.ids && old.due + HORIZON_MS < timer.since) timers.delete(oldId); });
    timerLimit = max(1024, 2 * timers.size);
  }
  timers.set(id, timer);
  hub.timersStarted++;
}

/** @param {string} name */
function timerStarter(name) {
  const api = newApi(`${GLOBAL_INTERFACE}.${name}`);
  const repeats = name === "setInterval";
  return onCall(function trap(native, receiver, args) {
    // Both are converted here, so that the page's `toString` and `valueOf` run once and we learn what they give.
    if (isObject(argument(args, 0)) && typeof args[0] !== "function" && tagOf(args[0]) !== "TrustedScript") args[0] = `${args[0]}`;
    if (isObject(argument(args, 1))) args[1] = +args[1];
    const handler = argument(args, 0);
    const given = argument(args, 1);
    const delay = typeof given === "symbol" || typeof given === "bigint" ? 0 : max(given | 0, 0);
    realm.noticeDocument();
    const site = settings.graph ? callerOf(trap, args) : UNKNOWN;
    const registering = registeringRealm(receiver, args);
    if (settings.graph && typeof handler === "function") args[0] = onBehalfOf(handler, site, registering);
    const since = pageNow();
    // Whatever is due before this one must be with the browser before it.
    if (since + delay >= hub.nextHeldTimer) armDueTimers(delay);
    const id = /** @type {number} */ (registering.invoke(native, receiver, args));
    // Through a borrowed native, the timer and its id are another window's.
    if (!isObject(receiver) || receiver === realmGlobal) {
      const chain = chainOf(handler, delay, since);
      noteTimer(id, { due: since + delay, delay, repeats, since, chain, ids: list(id), args, natives, registering });
    }
    if (!settings.graph) return id;

    const extras = list();
    for (let i = 2; i < args.length; i++) extras[i - 2] = args[i];
    reportCall(site, api, [handler, delay, extras], id, false);
    const code = isObject(handler) && tagOf(handler) === "TrustedScript" ? trustedScriptText(handler) : handler;
    if (typeof code === "string") {
      actAs(site);
      emit(deferredEvent(repeats ? "interval" : "timeout", (isObject(receiver) ? realmOf(receiver) : realm).documentId, code));
    }
    return id;
  });
}

/**
 * Takes a timer away from the browser.
 * @param {Timer} timer
 */
function disarm(timer) {
  for (let i = 0; timer.ids && i < timer.ids.length; i++) apply(timer.natives.clearTimeout, undefined, [timer.ids[i]]);
  timer.ids = null;
}

const timerStopper = onCall((native, receiver, args) => {
  if (isObject(argument(args, 0))) args[0] = +args[0];
  const result = apply(native, receiver, args);
  const id = argument(args, 0) | 0;
  const timer = !isObject(receiver) || receiver === realmGlobal ? timers.get(id) : undefined;
  if (!timer) return result;
  // A timer that is cleared and set again, as a debounce does, has not re-armed itself.
  if (timer.due > pageNow()) timer.chain.due = Infinity;
  if (timer.ids?.[0] !== id) disarm(timer);
  timers.delete(id);
  return result;
});

export function hookTimers() {
  hub.timers[hub.timers.length] = { realm, timers };
  for (const name of ["setTimeout", "setInterval"]) wrapMember(GLOBAL_INTERFACE, name, { value: timerStarter(name) });
  for (const name of ["clearTimeout", "clearInterval"]) {
    wrapMember(GLOBAL_INTERFACE, name, { value: timerStopper });
    if (settings.graph) watchWebApi(GLOBAL_INTERFACE, name);
  }
}

/**
 * Calls `visit` with each timer of the hub's live realms that has yet to fire.
 * @param {(timer: Timer) => void} visit
 */
function forEachPendingTimer(visit, margin = 0) {
  const time = pageNow() + margin;
  for (let i = 0; i < hub.timers.length; i++) {
    if (!isAlive(hub.timers[i].realm)) continue;
    hub.timers[i].timers.forEach((timer) => { if (timer.repeats || !timer.ids || timer.due > time) visit(timer); });
  }
}

export function countPendingTimers() {
  let count = 0;
  forEachPendingTimer(() => count++);
  return count;
}

/**
 * The page's time at which the last timer is due that is worth waiting for in real time, or 0. A timer that keeps
 * re-arming itself soon stops being so.
 * @param {boolean} canSkip
 */
export function lastAwaitedTimer(canSkip) {
  const horizon = pageNow() + (canSkip ? 2 * MARGIN_MS : HORIZON_MS);
  let last = 0;
  forEachPendingTimer(({ due, repeats, delay, ids, chain: { links } }) => {
    if (ids && !repeats && due <= horizon && links < SELF_ARMING_RUNS && links * delay <= SELF_ARMING_MS) last = max(last, due);
  });
  return last;
}

/** Gives each young, quick interval one more run, in which to find what has just arrived. */
export function holdForPolls() {
  const time = pageNow();
  forEachPendingTimer(({ repeats, delay, since }) => {
    if (repeats && delay <= QUICK_INTERVAL_MS && time - since < POLLING_MS) holdPage(delay + 1);
  });
}

/** @param {Timer} timer */
const isRepeater = ({ repeats, chain }) => repeats || chain.links > 0;

/** When a timer is to run. One that keeps causing requests is put off, so that a server gets no burst of them. */
function runsAt(/** @type {Timer} */ timer) {
  const { costlyRuns, lastRun } = timer.chain;
  return isRepeater(timer) && costlyRuns > FREE_COSTLY_RUNS ? max(timer.due, lastRun + min(500 * 2 ** (costlyRuns - FREE_COSTLY_RUNS), 4000)) : timer.due;
}

/**
 * When a skip has to stop for a timer. A quick one that repeats gets ever fewer stops, and so misses runs as in a tab
 * in the background.
 * @param {Timer} timer
 */
function stopFor(timer) {
  const { runs, lastRun } = timer.chain;
  const lateRuns = runs - (timer.delay >= QUICK_INTERVAL_MS ? COUNTED_RUNS : 0);
  return max(runsAt(timer), isRepeater(timer) && timer.delay < 1000 ? lastRun + min(25 * 1.6 ** lateRuns, 4000) : 0);
}

/** @type {Chain[]} Those that the last skip made due. */
let justRun = list();
let wakeUp = 0;

/** The last skip has led to a request or a message. */
export function markCostlyRuns() {
  for (let i = 0; i < justRun.length; i++) justRun[i].costlyRuns++;
  justRun = list();
}

/** @param {number} delay */
function armAfter(delay) {
  apply(natives.clearTimeout, undefined, [wakeUp]);
  wakeUp = delay < Infinity ? nativeSetTimeout(armDueTimers, min(delay, 2 ** 30)) : 0;
}

/**
 * Stops all timers for a moment, so that none can start something before Rust has skipped.
 * @returns {number} the page's time at which to stop next
 */
export function freezeTimers() {
  const time = pageNow();
  let stop = Infinity;
  forEachPendingTimer((timer) => {
    if (timer.repeats && timer.ids && timer.due <= time) {
      const period = max(timer.delay, 1);
      timer.due += ceil((time - timer.due) / period) * period;
    }
    disarm(timer);
    stop = min(stop, stopFor(timer));
  }, MARGIN_MS);
  armAfter(stop < Infinity ? FREEZE_MS : Infinity);
  hub.nextHeldTimer = 0;
  return stop;
}

/**
 * @param {Timer} timer
 * @param {number} delay
 */
function arm(timer, delay) {
  const { args, natives: { setTimeout, setInterval }, registering } = timer;
  const start = (/** @type {Function} */ native, /** @type {number} */ after) => {
    const own = list(args[0], after);
    for (let i = 2; i < args.length; i++) own[i] = args[i];
    return registering.invoke(native, undefined, own);
  };
  const ids = (timer.ids = list());
  if (!isAlive(registering)) return;
  if (timer.repeats) ids[0] = apply(setTimeout, undefined, [() => (ids[2] = start(setInterval, timer.delay)), delay]);
  ids[ids.length] = start(setTimeout, delay);
}

/** Gives the browser back the timers that are due soon, in their order. */
export function armDueTimers(ahead = 0) {
  const time = pageNow();
  const due = list();
  let next = Infinity;
  forEachPendingTimer((timer) => {
    if (timer.ids) return;
    if (runsAt(timer) > time + max(ahead, ARM_AHEAD_MS)) next = min(next, runsAt(timer));
    else due[due.length] = timer;
  });
  sorted(due, (/** @type {Timer} */ one, /** @type {Timer} */ other) => runsAt(one) - runsAt(other) || one.since - other.since);
  for (let i = 0; i < due.length; i++) {
    const timer = due[i];
    // The browser takes whole milliseconds.
    const delay = ceil(max(runsAt(timer) - time, 0));
    timer.due = time + delay;
    arm(timer, delay);
    if (delay > MARGIN_MS || timer.chain.lastRun === time) continue;
    timer.chain.runs++;
    timer.chain.lastRun = time;
    justRun[justRun.length] = timer.chain;
  }
  hub.nextHeldTimer = next;
  armAfter(next - time - ARM_AHEAD_MS / 2);
}

/** The last skip has led to neither. */
export function markCheapRuns() {
  for (let i = 0; i < justRun.length; i++) justRun[i].costlyRuns = 0;
  justRun = list();
}
