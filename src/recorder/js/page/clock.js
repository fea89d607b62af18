// The page's clock, which is the real one plus the time that has been skipped. Rust gives every hub the same skips.

import { hub, realm } from "../core/hub.js";
import {
  NativeDate, apply, argument, bare, construct, inWindow, indexOf, isObject, list, lowerCase, member, now, realmGlobal, slice,
  timeOrigin,
} from "../core/natives.js";
import { constructNative, onCall, wrapConstructor, wrapMember } from "../core/wrap.js";

const { now: realDateNow, parse: parseDate } = Date;
const localDateText = member("Date", "toString");
const entryTypeOf = member("PerformanceEntry", "entryType");
const entryStartOf = member("PerformanceEntry", "startTime");
const animationsIn = member("Document", "getAnimations");
const playStateOf = member("Animation", "playState");
const animationTimeOf = member("Animation", "currentTime");
const setAnimationTime = member("Animation", "currentTime", "set");
const playbackRateOf = member("Animation", "playbackRate");

/** What had been skipped when this realm began, and so is in its `timeOrigin` and not in its `performance.now()`. */
let skippedAtBirth = hub.skipped;

export const pageNow = () => now() + hub.skipped;
const pageDateNow = () => realDateNow() + hub.skipped;

/**
 * A real time that counts from this realm's origin, as the page is to see it.
 * @param {unknown} time
 */
function shifted(time) {
  if (typeof time !== "number" || time === 0) return time;
  let index = hub.skips.length - 1;
  while (index >= 0 && hub.skips[index].at > timeOrigin + time) index--;
  return index < 0 || hub.skips[index].skipped < skippedAtBirth ? time : time + hub.skips[index].skipped - skippedAtBirth;
}

/** For a time that is the present, though it may have been read before the last skip. */
export const shiftedNow = (/** @type {number} */ time) => time + hub.skipped - skippedAtBirth;

/** @param {(value: any, receiver: any) => unknown} change */
const changing = (change) => onCall((native, receiver, args) => change(apply(native, receiver, args), receiver));

/** @param {object} entry */
const isPagesOwn = (entry) => entryTypeOf(entry) === "mark" || entryTypeOf(entry) === "measure";

const TIMING_FIELDS = list(
  "workerStart", "redirectStart", "redirectEnd", "fetchStart", "domainLookupStart", "domainLookupEnd", "connectStart", "connectEnd",
  "secureConnectionStart", "requestStart", "responseStart", "responseEnd",
);

function hookTimingEntries() {
  wrapMember("PerformanceEntry", "startTime", { get: changing((time, entry) => (isPagesOwn(entry) ? time : shifted(time))) });
  for (let i = 0; i < TIMING_FIELDS.length; i++) wrapMember("PerformanceResourceTiming", TIMING_FIELDS[i], { get: changing(shifted) });
  wrapMember("PerformanceResourceTiming", "toJSON", {
    value: changing((json, entry) => {
      json.startTime = shifted(entryStartOf(entry));
      for (let i = 0; i < TIMING_FIELDS.length; i++) json[TIMING_FIELDS[i]] = shifted(json[TIMING_FIELDS[i]]);
      return json;
    }),
  });
}

function hookAnimationTimes() {
  const shiftedUnlessIdle = changing((time) => (typeof time === "number" ? shiftedNow(time) : time));
  wrapMember("AnimationTimeline", "currentTime", { get: shiftedUnlessIdle });
  wrapMember("Animation", "startTime", {
    get: shiftedUnlessIdle,
    set: onCall((native, receiver, args) => apply(native, receiver, typeof args[0] === "number" ? [args[0] - shiftedNow(0)] : args)),
  });
}

function hookCalendars() {
  const orPageNow = onCall((native, receiver, args) => apply(native, receiver, argument(args, 0) === undefined ? [pageDateNow()] : args));
  wrapMember("Intl.DateTimeFormat", "formatToParts", { value: orPageNow });
  wrapMember("Intl.DateTimeFormat", "format", { get: changing((format) => realm.standIn(format, orPageNow)) });
  const later = { value: changing((time) => time.add({ milliseconds: hub.skipped })) };
  const clocks = list("instant", "zonedDateTimeISO", "plainDateTimeISO", "plainTimeISO");
  for (let i = 0; i < clocks.length; i++) wrapMember("Temporal.Now", clocks[i], later);
}

let hasHookedRareClocks = false;

/** Pages keep no copies of these, so they are left alone until there is a skip to hide. */
function hookRareClocks() {
  if (hasHookedRareClocks) return;
  hasHookedRareClocks = true;
  try {
    wrapMember("Event", "timeStamp", { get: changing(shifted) });
    hookTimingEntries();
    hookAnimationTimes();
    hookCalendars();
  } catch {
    // The page has put something of its own in an interface's place.
  }
}

/**
 * For a realm that starts after time has been skipped, before any of its code runs.
 * @param {number} skipped
 */
export function startAt(skipped) {
  if (hub.realms.length === 1) hub.skipped = skipped;
  skippedAtBirth = hub.skipped;
  if (hasHookedRareClocks) return;
  hookRareClocks();
  wrapMember("Performance", "timeOrigin", { get: changing((time) => time + skippedAtBirth) });
  if (!inWindow) return;
  for (const name of Object.getOwnPropertyNames(realmGlobal.PerformanceTiming.prototype)) {
    wrapMember("PerformanceTiming", name, { get: changing((time) => time && time + skippedAtBirth) });
  }
}

/**
 * Readies this realm for the hub's clock to be put forward.
 * @param {number} span
 */
export function beforeSkip(span) {
  hookRareClocks();
  const animations = inWindow ? animationsIn(document) : list();
  for (let i = 0; i < animations.length; i++) {
    const time = playStateOf(animations[i]) === "running" && animationTimeOf(animations[i]);
    if (typeof time === "number") setAnimationTime(animations[i], time + span * playbackRateOf(animations[i]));
  }
}

/** A page deletes a cookie by a date in its past, which can still lie ahead of the browser. */
const settingCookie = onCall((native, receiver, args) => {
  const line = argument(args, 0);
  const start = hub.skipped > 0 && typeof line === "string" ? indexOf(lowerCase(line), "expires=", indexOf(line, ";")) : -1;
  if (start < 0 || indexOf(line, ";") < 0 || indexOf(lowerCase(line), "max-age=") >= 0) return apply(native, receiver, args);
  const expires = parseDate(slice(line, start + "expires=".length, indexOf(`${line};`, ";", start)));
  return apply(native, receiver, expires <= pageDateNow() ? [`${line}; max-age=0`] : args);
});

/** These lie under the graph's hooks, so that the graph has the times that the page saw. */
export function hookClocks() {
  const { now: elapsed } = Performance.prototype;
  const pageElapsed = (/** @type {unknown} */ performance) => shiftedNow(apply(elapsed, performance, []));
  wrapMember("Performance", "now", { value: changing(shiftedNow) });
  wrapMember("Date", "now", { value: changing((time) => time + hub.skipped) });
  wrapConstructor(
    "Date",
    (native, args, newTarget) => constructNative(native, args.length === 0 && hub.skipped > 0 ? [pageDateNow()] : args, newTarget),
    () => localDateText(construct(NativeDate, [pageDateNow()])),
  );
  wrapMember("Performance", "mark", {
    value: onCall((native, receiver, args) => {
      const given = argument(args, 1);
      if (hub.skipped === 0 || args.length === 0 || given?.startTime !== undefined) return apply(native, receiver, args);
      return apply(native, receiver, [args[0], bare({ detail: given?.detail, startTime: pageElapsed(receiver) })]);
    }),
  });
  wrapMember("Performance", "measure", {
    value: onCall((native, receiver, args) => {
      const given = /** @type {any} */ (isObject(argument(args, 1)) ? args[1] : bare({ start: argument(args, 1), end: argument(args, 2) }));
      if (hub.skipped === 0 || args.length === 0 || given.end !== undefined || given.duration !== undefined) return apply(native, receiver, args);
      return apply(native, receiver, [args[0], bare({ detail: given.detail, start: given.start ?? 0, end: pageElapsed(receiver) })]);
    }),
  });
  if (inWindow) wrapMember("Document", "cookie", { set: settingCookie });
  if (hub.skipped > 0) startAt(hub.skipped);
}
