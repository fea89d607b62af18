// Records listeners as they are added, fired and removed. The page's callback stays in place, and a
// spy of ours is registered just before it, so the browser decides when and whether both run.

import { callbackTextEvent, listenerAddedEvent, listenerFiredEvent, listenerRemovedEvent } from "../core/events.js";
import { PARSER, hub, idOf, isAlive, realm } from "../core/hub.js";
import {
  DOCUMENT, ELEMENT, FRAGMENT, SafeMap, SafeSet, addListener, apply, argument, arrayIncludes, attributeOf, bare,
  currentTargetOf, defaultViewOf, functionText, inWindow, isObject, member, nodeTypeOf, ownerDocumentOf, realmGlobal,
  removeListener, slice,
} from "../core/natives.js";
import { actAs, emit } from "../core/stream.js";
import { dataProperty, tagOf } from "../core/values.js";
import { onCall, wrapMember, wrapProperty } from "../core/wrap.js";
import { drain } from "../dom/tree.js";
import { callerOf, isNative, onBehalfOf, realmOf, registeringRealm, unbound } from "./caller.js";

/** Past this many, and where the browser cannot be asked, Rust finds a callback's script by the start of its text. */
const MAX_KEPT_CALLBACKS = 5000;
const CALLBACK_TEXT_CHARS = 2000;
const CONTAINERS = [ELEMENT, DOCUMENT, FRAGMENT];
const EVENT_TARGETS_WITH_HANDLERS = [
  "XMLHttpRequestEventTarget", "XMLHttpRequest", "WebSocket", "EventSource", "Worker", "SharedWorker", "MessagePort",
  "BroadcastChannel", "ServiceWorkerContainer", "RTCPeerConnection", "FileReader", "IDBRequest", "IDBOpenDBRequest",
  "IDBTransaction", "MediaQueryList", "OfflineAudioContext", "AbortSignal", "CookieStore",
];

const NativeEventTarget = EventTarget;
const isAborted = member("AbortSignal", "aborted");
const matches = member("Element", "matches");

/** @type {Set<string>} Handlers that `<body>` and `<frameset>` pass on to the window. */
const WINDOW_HANDLERS = new SafeSet();
/** @type {Set<string>} */
const ELEMENT_HANDLERS = new SafeSet();

/**
 * The listeners in one slot of a target: an event type and phase, or a handler property.
 * @param {object} target
 * @param {string} slot
 */
function listenersIn(target, slot) {
  let slots = hub.listeners.get(target);
  if (!slots) hub.listeners.set(target, (slots = new SafeMap()));
  let found = slots.get(slot);
  if (!found) slots.set(slot, (found = new SafeMap()));
  return found;
}

/**
 * The function that runs for a callback, or null for a native.
 * @param {any} callback
 * @returns {Function | null}
 */
function functionBehind(callback) {
  const run = typeof callback === "function" ? callback : dataProperty(callback, "handleEvent");
  return typeof run === "function" && !isNative(run) ? unbound(run) : null;
}

/** @param {Function} run */
function textIdOf(run) {
  const text = slice(functionText(run), 0, CALLBACK_TEXT_CHARS);
  let id = hub.functionTexts.get(text);
  if (!id) {
    hub.functionTexts.set(text, (id = hub.functionTexts.size + 1));
    emit(callbackTextEvent(id, text));
  }
  return id;
}

/** @param {Function} run */
function functionIdOf(run) {
  if (!hub.functionIds.has(run) && inWindow && hub.functions.length < MAX_KEPT_CALLBACKS) {
    hub.functions[hub.functions.length] = run;
    hub.functionIds.set(run, hub.functions.length);
  }
  return hub.functionIds.get(run) ?? 0;
}

/** The browser tells Rust where a target's listeners were defined. Here each one's event type is its id. */
export function callbacksAsListeners() {
  if (hub.functions.length === 0) return undefined;
  const target = new NativeEventTarget();
  for (let i = 0; i < hub.functions.length; i++) addListener(target, `${i + 1}`, hub.functions[i]);
  return target;
}

/** @param {any} target */
const realmShowing = (target) => (idOf(target) && hub.realmOfDocument.get(ownerDocumentOf(target))) || realmOf(target);

/**
 * @param {Realm} home
 * @param {(listener: Listener) => void} [afterFiring]
 * @returns {Listener}
 */
function newListener(home, afterFiring) {
  /** @type {Listener} */
  const listener = {
    id: 0, installed: null, fromAttribute: 0, needs: null, home,
    spy: home.adopt((event) => {
      // An attribute is compiled when it first runs, in the document where its element then is.
      if (listener.fromAttribute && !listener.needs) {
        const compiler = realmShowing(currentTargetOf(event));
        listener.needs = [compiler, compiler];
      }
      const { needs } = listener;
      if (needs && !(isAlive(needs[0]) && isAlive(needs[1]))) return;
      realm.noticeDocument();
      drain();
      actAs(PARSER);
      emit(listenerFiredEvent(listener.id, event.isTrusted));
      afterFiring?.(listener);
    }),
  };
  return listener;
}

/**
 * A listener on anything but a node that can have children hangs on a document.
 * @param {Listener} listener
 * @param {any} target
 * @param {string} type
 * @param {unknown} callback none for an attribute
 */
function reportAdded(listener, target, type, callback = null) {
  listener.id = ++hub.lastListener;
  const isLeaf = idOf(target) && !arrayIncludes(CONTAINERS, nodeTypeOf(target));
  const tag = idOf(target) && !isLeaf ? "" : tagOf(target);
  const node = idOf(isLeaf ? ownerDocumentOf(target) : inWindow && tag === "Window" ? target.document : target) || realm.documentId;
  const run = isObject(callback) && functionBehind(callback);
  emit(listenerAddedEvent(listener.id, node, tag, type, run ? textIdOf(run) : 0, run ? functionIdOf(run) : 0, listener.fromAttribute));
}

/**
 * @param {Listener} listener
 * @param {string} cause what removed it, if no call did
 */
function reportRemoved(listener, cause = "") {
  emit(listenerRemovedEvent(listener.id, cause));
}

/**
 * Reads the options once, in the browser's order, as pages detect features by their getters.
 * @param {any} options
 * @param {boolean} adding
 */
function readOptions(options, adding) {
  if (!isObject(options)) return bare({ capture: !!options, once: false, passive: undefined, signal: undefined });
  const given = /** @type {any} */ (options);
  const capture = !!given.capture;
  if (!adding) return bare({ capture, once: false, passive: undefined, signal: undefined });
  return bare({ capture, once: !!given.once, passive: given.passive, signal: given.signal });
}

const addingListener = onCall(function trap(native, receiver, args) {
  const callback = argument(args, 1);
  if (!isObject(callback) || typeof args[0] === "symbol") return apply(native, receiver, args);
  const target = receiver ?? realmGlobal;
  if (!isObject(target)) return apply(native, receiver, args);
  const type = `${args[0]}`;
  const options = readOptions(argument(args, 2), true);
  const { capture, once, signal } = options;
  realm.noticeDocument();
  const slot = listenersIn(target, `${capture ? "capture" : "bubble"} ${type}`);
  const existing = slot.get(callback);
  const registering = registeringRealm(target, args, callback);
  const { invoke } = registering;
  if (existing) return invoke(native, target, [type, existing.installed, options]);

  drain();
  const site = callerOf(trap, args);
  /** @param {Site} remover */
  const forget = (remover, /** @type {string} */ cause) => {
    if (slot.get(callback) !== listener) return;
    slot.delete(callback);
    actAs(remover);
    reportRemoved(listener, cause);
  };
  const listener = newListener(realmOf(callback), once ? () => forget(site, "once") : undefined);
  listener.installed = typeof callback === "function" ? onBehalfOf(callback, site, registering) : callback;
  invoke(native, target, [type, listener.spy, bare({ capture, once, signal, passive: true })]);
  invoke(native, target, [type, listener.installed, options]);
  if (signal && isAborted(signal)) return undefined;

  slot.set(callback, listener);
  actAs(site);
  reportAdded(listener, target, type, callback);
  if (signal) {
    addListener(signal, "abort", function onAbort() {
      if (isAborted(signal)) forget(callerOf(onAbort, null), "signal");
    });
  }
  return undefined;
});

const removingListener = onCall(function trap(native, receiver, args) {
  const callback = argument(args, 1);
  const target = receiver ?? realmGlobal;
  if (!isObject(callback) || !hub.listeners.has(target) || typeof args[0] === "symbol") return apply(native, receiver, args);
  const type = `${args[0]}`;
  const { capture } = readOptions(argument(args, 2), false);
  const slot = listenersIn(target, `${capture ? "capture" : "bubble"} ${type}`);
  const listener = slot.get(callback);
  apply(native, target, [type, listener?.installed ?? callback, capture]);
  if (!listener) return undefined;
  removeListener(target, type, listener.spy, capture);
  slot.delete(callback);
  actAs(callerOf(trap, args));
  reportRemoved(listener);
  return undefined;
});

/** @type {Record<string, string | undefined>} */
const PREFIXED_TYPES = bare({
  onwebkitanimationstart: "webkitAnimationStart", onwebkitanimationiteration: "webkitAnimationIteration",
  onwebkitanimationend: "webkitAnimationEnd", onwebkittransitionend: "webkitTransitionEnd",
});
const eventTypeFor = (/** @type {string} */ handler) => PREFIXED_TYPES[handler] ?? slice(handler, 2);

/**
 * @param {any} element
 * @param {string} name
 * @returns {object | null}
 */
function handlerTarget(element, name) {
  if (!WINDOW_HANDLERS.has(name) || !idOf(element) || nodeTypeOf(element) !== ELEMENT) return element;
  return matches(element, "body, frameset") ? defaultViewOf(ownerDocumentOf(element)) : element;
}

/**
 * Puts a new listener, or none, in a handler's one slot. Like the handler, its spy keeps its place.
 * @param {object | null} target
 * @param {string} name such as `onclick`
 * @param {Function | boolean} handler true for an attribute
 */
function replaceHandler(target, name, handler) {
  if (!target) return null;
  const slot = listenersIn(target, name);
  const type = eventTypeFor(name);
  const old = slot.get(null);
  if (old) reportRemoved(old);
  const home = (typeof handler === "function" ? realmOf(handler) : realmShowing(target)).eldest;
  if (old && handler && old.home === home) return old;
  if (old) removeListener(target, type, old.spy);
  if (!handler) {
    slot.delete(null);
    return null;
  }
  const listener = newListener(home);
  home.invoke(addListener, null, [target, type, listener.spy, bare({ passive: true })]);
  slot.set(null, listener);
  return listener;
}

/** @type {Handlers} */
export const HANDLER_PROPERTY = {
  set: onCall(function trap(native, receiver, args) {
    const name = slice(native.name, "set ".length);
    const callback = argument(args, 0);
    realm.noticeDocument();
    drain();
    const target = handlerTarget(receiver ?? realmGlobal, name);
    const isReplaced = typeof callback === "function" && target && hub.listeners.get(target)?.get(name)?.has(null);
    // Throws for a wrong receiver before we note anything, and lets the spy go in first.
    if (!isReplaced) apply(native, receiver, [null]);
    const site = callerOf(trap, args);
    actAs(site);
    const registering = registeringRealm(receiver, args);
    const listener = replaceHandler(target, name, typeof callback === "function" && callback);
    if (listener && target) {
      listener.fromAttribute = 0;
      listener.needs = [realmOf(callback), registering];
      reportAdded(listener, target, eventTypeFor(name), callback);
    }
    return registering.invoke(native, receiver, args);
  }),
};

/**
 * @param {Element} element
 * @param {string} name
 */
export function noticeHandlerAttribute(element, name) {
  if (!ELEMENT_HANDLERS.has(name) && !(WINDOW_HANDLERS.has(name) && matches(element, "body, frameset"))) return;
  const target = handlerTarget(element, name);
  const listener = replaceHandler(target, name, attributeOf(element, name) !== null);
  if (!listener || !target) return;
  hub.hasHandlerAttributes = true;
  listener.fromAttribute = idOf(element);
  listener.needs = null;
  reportAdded(listener, target, eventTypeFor(name));
}

/**
 * `document.open` erases listeners without a word.
 * @param {object} target
 */
export function forgetListeners(target) {
  hub.listeners.get(target)?.forEach((slot) => slot.forEach((listener) => reportRemoved(listener, "document.open")));
  hub.listeners.delete(target);
}

/** @param {object | undefined} holder */
const handlerNames = (holder) => Object.getOwnPropertyNames(holder ?? {}).filter((name) => name.startsWith("on"));

export function hookListeners() {
  wrapMember("EventTarget", "addEventListener", { value: addingListener });
  wrapMember("EventTarget", "removeEventListener", { value: removingListener });
  for (const holder of [realmGlobal, ...EVENT_TARGETS_WITH_HANDLERS.map((owner) => realmGlobal[owner]?.prototype)]) {
    for (const name of handlerNames(holder)) wrapProperty(holder, name, HANDLER_PROPERTY);
  }
  if (!inWindow) return;
  for (const name of handlerNames(HTMLBodyElement.prototype)) WINDOW_HANDLERS.add(name);
  for (const { prototype } of [Element, HTMLElement, HTMLMediaElement, SVGAnimationElement]) {
    for (const name of handlerNames(prototype)) ELEMENT_HANDLERS.add(name);
  }
  ELEMENT_HANDLERS.add("onfocusin").add("onfocusout");
}
