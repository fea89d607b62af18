// Records calls to the watched APIs, with their arguments and results.

const MAX_CALLS_PER_SITE = 1000;
const ANSWER_WAIT_MS = 100;

/** @typedef {{name: string, builtin: boolean, settlesLater: boolean, answersSoon: boolean, loadsLater: boolean}} Api */

/**
 * @param {string} name
 * @returns {Api}
 */
const newApi = (name, builtin = false) => ({
  name, builtin, settlesLater: SETTLES_LATER.has(name), answersSoon: startsWithAny(name, ANSWERS_SOON),
  loadsLater: LOADS_LATER.has(name),
});

/**
 * @param {Site} site
 * @param {Api} api
 */
function isUnderCap(site, { name }) {
  if (!site.calls) return true;
  const count = (site.calls.get(name) ?? 0) + 1;
  site.calls.set(name, count);
  if (count <= MAX_CALLS_PER_SITE) return true;
  hub.losses.calls++;
  if (count === MAX_CALLS_PER_SITE + 1) queueFlush();
  return false;
}

/**
 * @param {Site} site
 * @param {Api} api
 * @param {unknown[]} args
 * @param {unknown} outcome the result, or what was thrown
 * @param {boolean} threw
 * @returns {number} the call's number, or 0 if it was not recorded
 */
function reportCall(site, api, args, outcome, threw) {
  try {
    if (hub.stopped || !isUnderCap(site, api)) return 0;
    valueWasCut = false;
    let written = "";
    for (let i = 0; i < args.length; i++) written += `${i ? "," : ""}${describeValue(args[i], api.builtin)}`;
    const result = threw || outcome === undefined ? null : describeValue(outcome, api.builtin);
    if (valueWasCut) hub.losses.values++;
    actAs(site);
    const call = ++hub.lastCall;
    emit(EVENT.call, call, realm.documentId, api.name, api.builtin, `[${written}]`, result, threw, valueWasCut);
    return call;
  } catch {
    fault();
    return 0;
  }
}

/**
 * Hands the page a chained promise. Listening on the browser's own would hide unhandled rejections.
 * @param {Promise<unknown>} promise
 * @param {(value: any) => void} fulfilled
 */
function whenSettled(promise, fulfilled) {
  const release = holdPage();
  return promiseThen(
    promise,
    (/** @type {unknown} */ value) => {
      release();
      try {
        fulfilled(value);
      } catch {
        fault();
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
function reportLaterLoad(site, given) {
  try {
    const text = isObject(given) ? URL_READERS[tagOf(given)]?.(given) : given;
    if (typeof text !== "string") return;
    const url = hrefOf(parseUrl(text, inWindow ? baseUrlOf(document) : workerUrl));
    actAs(site);
    emit(EVENT.queuedCode, "load", url);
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
  noticeDocument();
  const site = callerOf(trap, args);
  let result;
  let threw = true;
  let call;
  try {
    result = run();
    threw = false;
  } finally {
    call = reportCall(site, api, args, result, threw);
  }
  if (api.loadsLater || (hub.registrar && LOADS_NOW.has(api.name))) reportLaterLoad(site, args[0]);
  if (api.answersSoon) holdPage(ANSWER_WAIT_MS);
  if (!api.settlesLater || !call) return result;
  return whenSettled(result, (value) => emit(EVENT.settled, call, describeValue(value, false)));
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

/** @type {Set<string>} */
const watchedPaths = new Set();

/**
 * @param {string} owner
 * @param {string} name
 */
function watchWebApi(owner, name) {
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

function hookWatchedApis() {
  for (const [owner, names] of Object.entries(WEB_APIS)) {
    if (interfaceNamed(owner)) for (const name of names.split(" ")) watchWebApi(owner, name);
  }
  for (const path of settings.watch) {
    const dot = path.lastIndexOf(".");
    watchWebApi(path.slice(0, dot), path.slice(dot + 1));
  }
  for (const [owner, names] of Object.entries(BUILTINS)) for (const name of names.split(" ")) watchBuiltin(owner, name);
  for (const [holder, alias, name] of ALIASES) if (hasOwn(holder, alias)) holder[alias] = holder[name];
  wrapMember("Window", "postMessage", { value: keepsSender });
}
