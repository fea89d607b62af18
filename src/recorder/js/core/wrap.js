// Puts proxies in place of natives. A proxy keeps the native's name, length and lack of a prototype.

import { hub, originalOf, realm } from "./hub.js";
import {
  NativeProxy, SafeSet, apply, bare, construct, defineProperty, getOwnPropertyDescriptor, getProperty, getPrototypeOf, hasOwn,
  hasProperty, inWindow, isObject, ownKeys, realmGlobal, setPrototypeOf,
} from "./natives.js";

/** @type {Set<string>} */
export const unwatched = new SafeSet();
for (const path of settings.unwatch) unwatched.add(path);

/**
 * @template {object} T
 * @param {T} original
 * @param {ProxyHandler<any>} handler
 * @returns {T}
 */
export function standIn(original, handler) {
  const proxy = new NativeProxy(original, handler);
  hub.originals.set(proxy, hub.originals.get(original) ?? original);
  return proxy;
}

/**
 * The one stand-in for an object that the page reaches again and again, such as `element.style`.
 * Its target is only a holder: V8 checks each trap's result against the target, which on these
 * objects is slow and reads `Object.prototype`.
 * @param {object} original
 * @param {ProxyHandler<Holder>} handler from {@link forwarding}
 */
export function sharedStandIn(original, handler) {
  let proxy = hub.standIns.get(original);
  if (!proxy) {
    hub.standIns.set(original, (proxy = new NativeProxy({ original }, handler)));
    hub.originals.set(proxy, original);
  }
  return proxy;
}

/**
 * @param {ProxyHandler<Holder>} traps
 * @returns {ProxyHandler<Holder>} with all other operations passed to the original
 */
export const forwarding = (traps) =>
  bare({
    get: ({ original }, key, receiver) => getProperty(original, key, originalOf(receiver)),
    has: ({ original }, key) => hasProperty(original, key),
    ownKeys: ({ original }) => ownKeys(original),
    getOwnPropertyDescriptor: ({ original }, key) => describeOwn(original, key),
    getPrototypeOf: ({ original }) => getPrototypeOf(original),
    setPrototypeOf: ({ original }, prototype) => setPrototypeOf(original, prototype),
    preventExtensions: () => false,
    ...traps,
  });

/** A holder lacks the property, so it must be said to be configurable. */
export function describeOwn(/** @type {object} */ original, /** @type {string | symbol} */ key) {
  const descriptor = getOwnPropertyDescriptor(original, key);
  if (descriptor) descriptor.configurable = true;
  return descriptor && bare(descriptor);
}

/**
 * @param {(native: AnyFunction, receiver: any, args: any[]) => unknown} trap
 * @returns {ProxyHandler<any>}
 */
export const onCall = (trap) => bare({ apply: trap });

/**
 * Wraps whichever parts of a property have a handler. Its attributes stay as they are.
 * @param {object} holder
 * @param {string} name
 * @param {Handlers} handlers
 */
export function wrapProperty(holder, name, handlers) {
  const descriptor = getOwnPropertyDescriptor(holder, name);
  if (descriptor) wrapDescriptor(holder, name, descriptor, handlers);
}

/**
 * @param {object} holder
 * @param {string} name
 * @param {PropertyDescriptor} descriptor
 * @param {Handlers} handlers
 */
export function wrapDescriptor(holder, name, descriptor, handlers) {
  if (hasOwn(descriptor, "value")) {
    if (!hasOwn(handlers, "value") || typeof descriptor.value !== "function") return;
    descriptor.value = standIn(descriptor.value, /** @type {ProxyHandler<any>} */ (handlers.value));
  } else {
    const get = descriptor.get && hasOwn(handlers, "get") && standIn(descriptor.get, /** @type {ProxyHandler<any>} */ (handlers.get));
    const set = descriptor.set && hasOwn(handlers, "set") && standIn(descriptor.set, /** @type {ProxyHandler<any>} */ (handlers.set));
    if (!get && !set) return;
    if (get) descriptor.get = get;
    if (set) descriptor.set = set;
  }
  // Cutting each descriptor loose is slow, and needless until the page has run.
  defineProperty(holder, name, realm.documentId === 0 && inWindow ? descriptor : bare(descriptor));
}

/**
 * @param {string} path such as `Navigator` or `Intl.DateTimeFormat`
 * @returns {any}
 */
export const interfaceNamed = (path) => realmGlobal[path] ?? path.split(".").reduce((parent, key) => parent?.[key], realmGlobal);

/**
 * Where an interface keeps a member: on its prototype, on the global object, or on itself.
 * @param {string} owner
 * @param {string} name
 * @returns {object | undefined}
 */
export function holderOf(owner, name) {
  const found = interfaceNamed(owner);
  if (!isObject(found)) return undefined;
  const { prototype } = /** @type {any} */ (found);
  if (prototype && hasOwn(prototype, name)) return prototype;
  return prototype && realmGlobal instanceof /** @type {Function} */ (found) && hasOwn(realmGlobal, name) ? realmGlobal : found;
}

/**
 * @param {string} owner
 * @param {string} name
 * @param {Handlers} handlers
 */
export function wrapMember(owner, name, handlers) {
  const holder = holderOf(owner, name);
  if (holder && !unwatched.has(`${owner}.${name}`)) wrapProperty(holder, name, handlers);
}

/**
 * Replaces a constructor, also where its prototype names it.
 * @param {string} path
 * @param {(native: any, args: any[], newTarget: any) => object} trap
 * @param {ProxyHandler<any>["apply"]} [callTrap]
 */
export function wrapConstructor(path, trap, callTrap) {
  const [first, second] = path.split(".");
  const holder = second ? realmGlobal[first] : realmGlobal;
  const name = second ?? first;
  const native = holder?.[name];
  if (typeof native !== "function" || unwatched.has(`${path}.constructor`)) return;
  const proxy = standIn(native, bare({ construct: trap, apply: callTrap }));
  hub.standIns.set(native, proxy);
  defineProperty(holder, name, { value: proxy });
  if (native.prototype?.constructor === native) defineProperty(native.prototype, "constructor", { value: proxy });
}

/** @type {(native: any, args: any[], newTarget: any) => any} */
export const constructNative = (native, args, newTarget) =>
  construct(native, args, hub.standIns.get(native) === newTarget ? native : newTarget);

/** The global object's interface, whose name differs between windows and workers. */
export const GLOBAL_INTERFACE = inWindow ? "Window" : "WorkerGlobalScope";

/** Lets a native accept our stand-in as its receiver. */
export const passThrough = onCall((native, receiver, args) => apply(native, originalOf(receiver), args));

export function hideStandIns() {
  wrapMember("Function", "toString", { value: passThrough });
}
