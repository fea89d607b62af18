// Puts proxies in place of natives. A proxy keeps the native's name, length and lack of a prototype.

/** @type {Set<string>} */
const unwatched = new SafeSet();
for (const path of settings.unwatch) unwatched.add(path);

/**
 * @template {object} T
 * @param {T} original
 * @param {ProxyHandler<any>} handler
 * @returns {T}
 */
function standIn(original, handler) {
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
function sharedStandIn(original, handler) {
  let proxy = hub.standIns.get(original);
  if (!proxy) {
    hub.standIns.set(original, (proxy = new NativeProxy({ original }, handler)));
    hub.originals.set(proxy, original);
  }
  return proxy;
}

/** @typedef {{original: any}} Holder */

/**
 * @param {ProxyHandler<Holder>} traps
 * @returns {ProxyHandler<Holder>} with all other operations passed to the original
 */
const forwarding = (traps) =>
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
function describeOwn(/** @type {object} */ original, /** @type {string | symbol} */ key) {
  const descriptor = getOwnPropertyDescriptor(original, key);
  if (descriptor) descriptor.configurable = true;
  return descriptor && bare(descriptor);
}

/** @param {any} value */
const originalOf = (value) => hub.originals.get(value) ?? value;

/**
 * @param {(native: AnyFunction, receiver: any, args: any[]) => unknown} trap
 * @returns {ProxyHandler<any>}
 */
const onCall = (trap) => bare({ apply: trap });

/**
 * @typedef {{value?: ProxyHandler<any>, get?: ProxyHandler<any>, set?: ProxyHandler<any>}} Handlers
 */

/**
 * Wraps whichever parts of a property have a handler. Its attributes stay as they are.
 * @param {object} holder
 * @param {string} name
 * @param {Handlers} handlers
 */
function wrapProperty(holder, name, handlers) {
  const descriptor = getOwnPropertyDescriptor(holder, name);
  if (descriptor) wrapDescriptor(holder, name, descriptor, handlers);
}

/**
 * @param {object} holder
 * @param {string} name
 * @param {PropertyDescriptor} descriptor
 * @param {Handlers} handlers
 */
function wrapDescriptor(holder, name, descriptor, handlers) {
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
const interfaceNamed = (path) => realmGlobal[path] ?? path.split(".").reduce((parent, key) => parent?.[key], realmGlobal);

/**
 * Where an interface keeps a member: on its prototype, on the global object, or on itself.
 * @param {string} owner
 * @param {string} name
 * @returns {object | undefined}
 */
function holderOf(owner, name) {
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
function wrapMember(owner, name, handlers) {
  const holder = holderOf(owner, name);
  if (holder && !unwatched.has(`${owner}.${name}`)) wrapProperty(holder, name, handlers);
}

/**
 * Replaces a constructor, also where its prototype names it.
 * @param {string} path
 * @param {(native: any, args: any[], newTarget: any) => object} trap
 * @param {ProxyHandler<any>["apply"]} [callTrap]
 */
function wrapConstructor(path, trap, callTrap) {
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
const constructNative = (native, args, newTarget) =>
  construct(native, args, hub.standIns.get(native) === newTarget ? native : newTarget);

/** The global object's interface, whose name differs between windows and workers. */
const GLOBAL_INTERFACE = inWindow ? "Window" : "WorkerGlobalScope";

/** Lets a native accept our stand-in as its receiver. */
const passThrough = onCall((native, receiver, args) => apply(native, originalOf(receiver), args));

function hideStandIns() {
  wrapMember("Function", "toString", { value: passThrough });
}

/** Remembers what `bind` and `Proxy` hide, which no script can ask afterwards. */
function wrapIndirections() {
  wrapMember("Function", "bind", {
    value: onCall(function bind(native, receiver, args) {
      // When a promise calls a bound hook, its binder is the only registrar that we can see.
      const isHook = typeof receiver === "function" && hub.originals.has(receiver);
      const bound = apply(native, isHook ? onBehalfOf(receiver, callerOf(bind, args)) : receiver, args);
      hub.boundTargets.set(bound, receiver);
      return bound;
    }),
  });
  wrapConstructor("Proxy", (native, args) => {
    const proxy = construct(native, args);
    hub.pageProxies.set(proxy, realm);
    return proxy;
  });
  wrapProperty(NativeProxy, "revocable", {
    value: onCall((native, receiver, args) => {
      const made = apply(native, receiver, args);
      hub.pageProxies.set(made.proxy, realm);
      return made;
    }),
  });
}
