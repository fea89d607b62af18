// Names the script behind a call: the one that defines the innermost frame on the stack.

import { STACK_DEPTH } from "../core/errors.js";
import { scriptNameEvent, siteEvent, tracedSiteEvent } from "../core/events.js";
import { UNKNOWN, homeRealm, hub, idOf, isAlive, realm } from "../core/hub.js";
import {
  SafeMap, argument, currentScriptOf, currentTargetOf, eventTypeOf, functionText, getPrototypeOf, isObject, realmGlobal, slice,
  startsWith, windowAccessor,
} from "../core/natives.js";
import { MAX_EVENTS, emit, flushIfDue } from "../core/stream.js";
import { onCall } from "../core/wrap.js";
import { drain } from "../dom/tree.js";

/** For hooks inside hooks, whose own frames can fill the usual depth. */
const NESTED_STACK_DEPTH = 100;
/** Past this many, a script that may have a twin is named by its hash all the same, as traces are slow. */
const MAX_TWIN_TRACES = 5000;

const currentEvent = windowAccessor("event");

/** The element whose script or handler attribute is running. It ties identical scripts to their elements. */
function runningContext(/** @type {Realm} */ running) {
  if (running.document === null) return 0;
  const event = currentEvent();
  if (event && hub.hasHandlerAttributes) {
    const target = currentTargetOf(event);
    const handler = hub.listeners.get(target)?.get(`on${eventTypeOf(event)}`)?.get(null);
    if (handler?.fromAttribute) return handler.fromAttribute;
  }
  const script = currentScriptOf(running.document);
  return script ? idOf(script) : 0;
}

/**
 * The slow, sure way: the browser reports the stack of a `console.trace` with script ids.
 * @param {Realm} running
 * @param {string} place what the call cap counts by
 * @returns {Site}
 */
function tracedSite(running, place) {
  const site = { id: ++hub.lastSite, calls: callCountsAt(place), repeats: null };
  // A frame's own session reports its scripts, and only there is the trace sure to come after them.
  (isAlive(running) ? running : homeRealm()).trace(`${settings.secret}[${hub.id},${site.id}]`);
  emit(tracedSiteEvent(site.id, runningContext(running), hub.registrar?.id ?? 0));
  return site;
}

/** @param {string} place */
function callCountsAt(place) {
  let counts = hub.callCounts.get(place);
  if (!counts) hub.callCounts.set(place, (counts = new SafeMap()));
  return counts;
}

/**
 * Cross-origin scripts have no hash, only the URL that they were loaded from. No `sourceURL`
 * comment changes either.
 * @param {string} hash
 * @param {string} url
 */
function scriptKey(hash, url) {
  let ofUrl = hub.scriptKeys.get(url);
  if (!ofUrl) hub.scriptKeys.set(url, (ofUrl = new SafeMap()));
  let key = ofUrl.get(hash);
  if (key === undefined) {
    ofUrl.set(hash, (key = ++hub.lastScriptKey));
    emit(scriptNameEvent(key, hash, url));
  }
  return key;
}

/**
 * The realm that made a call. A proxy's trap gets its argument list from that realm.
 * @param {unknown[]} args
 */
export const callingRealm = (args) => hub.realmOfPrototype.get(/** @type {object} */ (getPrototypeOf(args))) ?? realm;

/**
 * The realm that made an object. If its prototypes do not tell, one in which it is sure to go on running.
 * @param {unknown} value
 */
export function realmOf(value) {
  for (let link = value; hub.realms.length > 1 && isObject(link); link = getPrototypeOf(link)) {
    const found = hub.pageProxies.get(link) ?? hub.realmOfPrototype.get(link);
    if (found) return found;
  }
  return realm.eldest;
}

/**
 * The browser drops a callback when the frame that registered it goes. A call on another object than this
 * window only seems to be this frame's if it comes through a borrowed native's `call`.
 * @param {unknown} receiver
 * @param {unknown[]} args
 * @param {unknown} callback
 */
export function registeringRealm(receiver, args, callback = argument(args, 0)) {
  const calling = callingRealm(args);
  return calling === realm && isObject(receiver) && receiver !== realmGlobal ? realmOf(callback) : calling;
}

/**
 * @param {Function} trap our function that the page's code called
 * @param {unknown[] | null} args the trap's argument list, if it has one
 * @returns {Site}
 */
export function callerOf(trap, args, depth = STACK_DEPTH) {
  if (hub.stopped || hub.events > MAX_EVENTS) return UNKNOWN;
  // The caller may be a script that the running hook has only just inserted.
  if (hub.acting) drain();
  flushIfDue();
  const running = args ? callingRealm(args) : realm;
  // A frame's first act may be on another frame's node, so that none of its own hooks has run.
  running.noticeDocument();
  if (running.secluded && running !== realm) hub.secludedCaller = true;
  if (!args && (realm.secluded || hub.secludedCaller)) return tracedSite(running, "");
  const frames = running.callSites(trap, depth);
  if (!frames) return tracedSite(running, "");

  /** Each script's key, line and column, innermost first. */
  let stack = "";
  let place = "";
  let position = 0;
  let previous = 0;
  /** @type {string | null} The URL of the last frame, if that is a whole script. */
  let previousFile = null;
  for (let i = 0; i < frames.length; i++) {
    const frame = frames[i];
    const url = frame.getFileName() || "";
    if (url === previousFile) continue;
    const hash = frame.getScriptHash();
    // Built-ins and the recorder have neither. Nor has an `eval` by a cross-origin script.
    if (hash === "" && url === "") {
      if (place === "" && frame.isEval()) return tracedSite(running, `@${frame.getPosition()}`);
      continue;
    }
    if (frame.isAsync()) break;
    if (startsWith(url, "wasm:")) continue;
    if (place === "" && (url === "" || hub.scriptUrls.get(url)?.repeated) && hub.twinTraces++ < MAX_TWIN_TRACES) {
      return tracedSite(running, `${hash}${url}@${frame.getPosition()}`);
    }
    const key = scriptKey(hash, url);
    previousFile = hub.scriptUrls.has(url) ? url : null;
    if (key === previous) continue;
    previous = key;
    // Lines are slow to find, and only tell apart scripts that share a file.
    stack += previousFile === null ? `,[${key},${frame.getLineNumber()},${frame.getColumnNumber()}]` : `,[${key},0,0]`;
    if (place === "") {
      position = frame.getPosition();
      place = `${position}${stack}`;
    }
  }
  if (place === "" && frames.length === STACK_DEPTH && depth === STACK_DEPTH) return callerOf(trap, args, NESTED_STACK_DEPTH);
  if (place === "") return hub.realms.length > 1 ? tracedSite(running, "") : (hub.registrar ?? UNKNOWN);

  const context = runningContext(running);
  const identity = `${running.documentId},${context},${position}${stack}`;
  let site = hub.sites.get(identity);
  if (!site) {
    hub.sites.set(identity, (site = { id: ++hub.lastSite, calls: callCountsAt(place), repeats: null }));
    emit(siteEvent(site.id, running.documentId, context, position, `[${slice(stack, 1)}]`));
  }
  return site;
}

/**
 * A native that runs as a callback has no script frame, so it acts for whoever registered it.
 * @param {Function} callback
 * @param {Site} registrar
 * @param {Realm} registering
 * @returns {Function}
 */
export function onBehalfOf(callback, registrar, registering = realm) {
  if (!isNative(callback)) return callback;
  return registering.standIn(callback, onCall((native, receiver, args) => {
    const outer = hub.registrar;
    hub.registrar ??= registrar;
    try {
      return callingRealm(args).invoke(native, receiver, args);
    } finally {
      hub.registrar = outer;
    }
  }));
}

/** @param {Function} callback */
export function unbound(callback) {
  let target = callback;
  for (let next; (next = hub.boundTargets.get(target)); ) target = next;
  return target;
}

/** @param {Function} callback */
export function isNative(callback) {
  return slice(functionText(unbound(callback)), -17) === "{ [native code] }";
}
