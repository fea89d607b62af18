// Records calls to the watched APIs, with their arguments and results.

import { callEvent, deferredEvent, settledEvent } from "../core/events.js";
import { holdPage } from "../core/holds.js";
import { hub, originalOf, realm } from "../core/hub.js";
import {
  SafeMap, apply, argument, bare, getProperty, hasOwn, inWindow, isObject, list, member, promiseThen, realmGlobal,
  startsWithAny, withoutItems,
} from "../core/natives.js";
import { actAs, emit, queueFlush } from "../core/stream.js";
import { describeValue, tagOf } from "../core/values.js";
import { constructNative, holderOf, interfaceNamed, onCall, standIn, wrapConstructor, wrapMember } from "../core/wrap.js";
import { baseUrlOf, hrefOf, parseUrl } from "../dom/loads.js";
import { callerOf, callingRealm } from "./caller.js";
import { ALIASES, ANSWERS_SOON, BUILTINS, LOADS_LATER, LOADS_NOW, SETTLES_LATER, WEB_APIS } from "./watched.js";

const MAX_CALLS_PER_PLACE = 1000;
const ANSWER_WAIT_MS = 100;

/**
 * @param {string} name
 * @returns {Api}
 */
export const newApi = (name, builtin = false) => ({
  name, builtin, settlesLater: SETTLES_LATER.has(name), answersSoon: startsWithAny(name, ANSWERS_SOON),
  loadsLater: LOADS_LATER.has(name),
});

/**
 * Past the cap for its place in a script, a site's first call is recorded, and the rest are counted on that one.
 * @param {Site} site
 * @param {Api} api
 */
function isRepeat(site, { name }) {
  if (!site.calls) return false;
  const count = (site.calls.get(name) ?? 0) + 1;
  site.calls.set(name, count);
  if (count <= MAX_CALLS_PER_PLACE) return false;
  const repeats = (site.repeats ??= new SafeMap()).get(name);
  if (repeats) {
    repeats.count++;
    hub.repeats.add(repeats);
    queueFlush();
  } else {
    site.repeats.set(name, { call: hub.lastCall + 1, count: 0 });
  }
  return repeats !== undefined;
}

/**
 * @param {Site} site
 * @param {Api} api
 * @param {unknown[]} args
 * @param {unknown} outcome the result, or what was thrown
 * @param {boolean} threw
 * @returns {number} the call's number, or 0 if it was not recorded
 */
export function reportCall(site, api, args, outcome, threw) {
  try {
    if (hub.stopped || isRepeat(site, api)) return 0;
    const cutBefore = hub.losses.values;
    let written = "";
    for (let i = 0; i < args.length; i++) written += `${i ? "," : ""}${describeValue(args[i], api.builtin)}`;
    const result = threw || outcome === undefined ? null : describeValue(outcome, api.builtin);
    const wasCut = hub.losses.values > cutBefore;
    actAs(site);
    const call = ++hub.lastCall;
    emit(callEvent(call, realm.documentId, api.name, api.builtin, `[${written}]`, result, threw, wasCut));
    return call;
  } catch {
    hub.losses.faults++;
    return 0;
  }
}

/**
 * Hands the page a chained promise. Listening on the browser's own would hide unhandled rejections.
 * @param {Promise<unknown>} promise
 * @param {(value: any) => void} fulfilled
 */
export function whenSettled(promise, fulfilled) {
  const release = holdPage();
  return promiseThen(
    promise,
    (/** @type {unknown} */ value) => {
      release();
      try {
        fulfilled(value);
      } catch {
        hub.losses.faults++;
      }
      return value;
    },
    (/** @type {unknown} */ error) => {
      release();
      throw error;
    },
  );
}

/** @type {Record<string, AnyFunction | undefined>} */
const URL_READERS = bare({ URL: hrefOf, Request: member("Request", "url"), TrustedScriptURL: member("TrustedScriptURL", "toString") });

/**
 * Names the actor of a request that will have no stack.
 * @param {Site} site
 * @param {unknown} given
 */
export function reportLaterLoad(site, given) {
  try {
    const text = isObject(given) ? URL_READERS[tagOf(given)]?.(given) : given;
    if (typeof text !== "string") return;
    const url = hrefOf(parseUrl(text, inWindow ? baseUrlOf(document) : workerUrl));
    actAs(site);
    emit(deferredEvent("load", realm.documentId, url));
  } catch {
    // Not a URL, or a page's object posing as one.
  }
}
const workerUrl = location.href;

/**
 * @param {Function} trap
 * @param {Api} api
 * @param {any[]} args
 * @param {() => any} run
 */
function watchedCall(trap, api, args, run) {
  realm.noticeDocument();
  const site = callerOf(trap, args);
  let result;
  let threw = true;
  let call;
  try {
    result = run();
    threw = false;
    // Before the call's own report: what an act asks for counts as asked since the act before it, and the request has left.
    if (api.loadsLater || (hub.registrar && LOADS_NOW.has(api.name))) reportLaterLoad(site, args[0]);
  } finally {
    try {
      call = reportCall(site, api, args, result, threw);
    } catch {
      hub.losses.events++;
    }
  }
  if (api.answersSoon) holdPage(ANSWER_WAIT_MS);
  if (!api.settlesLater || !call) return result;
  return whenSettled(result, (value) => emit(settledEvent(call, describeValue(value, false))));
}

/** The proxy handler of a watched member. Every document makes a thousand, and calls few. */
class Watcher {
  /** @type {Api | null} */
  api = null;

  /** @param {string} name */
  constructor(name, builtin = false) {
    this.name = name;
    this.builtin = builtin;
  }

  /** @type {(native: AnyFunction, receiver: unknown, args: any[]) => unknown} */
  apply(native, receiver, args) {
    // Through the caller's realm, as `postMessage` takes its sender from the innermost frame.
    const run = () => callingRealm(args).invoke(native, originalOf(receiver), args);
    return watchedCall(this.apply, (this.api ??= newApi(this.name, this.builtin)), args, run);
  }
}
bare(Watcher.prototype);

/**
 * @param {string} owner
 * @param {Api} api
 */
function watchConstructor(owner, api) {
  /** @type {(native: any, args: any[], newTarget: any) => object} */
  const constructing = (native, args, newTarget) => watchedCall(constructing, api, args, () => constructNative(native, args, newTarget));
  /** @type {(native: any, receiver: unknown, args: any[]) => unknown} */
  const calling = (native, receiver, args) => watchedCall(calling, api, args, () => apply(native, receiver, args));
  wrapConstructor(owner, constructing, calling);
}

/** @type {string[]} The paths that the user gave, and that this realm lacks. */
export const notWatched = list();
/** @type {Set<string>} */
const watchedPaths = new Set();

/**
 * @param {string} owner
 * @param {string} name
 */
export function watchWebApi(owner, name) {
  const path = `${owner}.${name}`;
  if (watchedPaths.has(path)) return;
  watchedPaths.add(path);
  if (name === "constructor") {
    watchConstructor(owner, newApi(path));
  } else if (name !== "*") {
    wrapMember(owner, name, { value: new Watcher(path), get: new Watcher(`${path}.get`), set: new Watcher(`${path}.set`) });
  } else {
    const found = interfaceNamed(owner);
    for (const each of Object.getOwnPropertyNames(found?.prototype ?? found ?? {})) {
      if (each !== "constructor") watchWebApi(owner, each);
    }
  }
}

/**
 * @param {string} owner
 * @param {string} name
 */
function watchBuiltin(owner, name) {
  const onPrototype = name !== "constructor" && holderOf(owner, name) !== realmGlobal[owner];
  const v8Name = `${owner}${onPrototype ? "Prototype" : ""}${name[0].toUpperCase()}${name.slice(1)}`;
  const apiName = v8Name.replaceAll("JSON", "Json");
  if (name === "constructor") watchConstructor(owner, newApi(apiName, true));
  else wrapMember(owner, name, { value: new Watcher(apiName, true) });
}

const { call: nativeCall, apply: nativeApply } = Function.prototype;
const relayedCall = standIn(nativeCall, onCall((_, method, args) => callingRealm(args).invoke(method, argument(args, 0), withoutItems(args, 0, 1))));
const relayedApply = standIn(nativeApply, onCall((_, method, args) => callingRealm(args).invoke(method, argument(args, 0), argument(args, 1) ?? [])));

/** The `call` and `apply` of another frame's `postMessage` are that frame's, and would hide the sender from our hook. */
const keepsSender = bare({
  /** @type {(method: Function, key: string | symbol, receiver: unknown) => unknown} */
  get(method, key, receiver) {
    const value = getProperty(method, key, receiver);
    if (hub.realms.length === 1) return value;
    return value === nativeCall ? relayedCall : value === nativeApply ? relayedApply : value;
  },
});

export function hookWatchedApis() {
  for (const [owner, names] of Object.entries(WEB_APIS)) {
    if (interfaceNamed(owner)) for (const name of names.split(" ")) watchWebApi(owner, name);
  }
  for (const path of settings.watch) {
    const dot = path.lastIndexOf(".");
    const [owner, name] = [path.slice(0, dot), path.slice(dot + 1)];
    const holder = holderOf(owner, name);
    if (!holder || !(name === "*" || name === "constructor" || hasOwn(holder, name))) notWatched[notWatched.length] = path;
    watchWebApi(owner, name);
  }
  for (const [owner, names] of Object.entries(BUILTINS)) for (const name of names.split(" ")) watchBuiltin(owner, name);
  for (const [holder, alias, name] of ALIASES) if (hasOwn(holder, alias)) holder[alias] = holder[name];
  wrapMember("Window", "postMessage", { value: keepsSender });
}
