// The built-ins that the recorder needs, saved before any page code runs. Code that runs later uses
// only these, and no iterators, so that a page which replaces or pollutes them neither sees nor breaks us.
// No code uses a regular expression, as a match would change the page's `RegExp.$1`.

/** @type {any} */
export const realmGlobal = globalThis;
export const inWindow = typeof document !== "undefined";
export const isTop = inWindow && window.top === window;
export const {
  apply, construct, defineProperty, deleteProperty, getOwnPropertyDescriptor, getPrototypeOf, has: hasProperty,
  get: getProperty, ownKeys, preventExtensions, set: setProperty, setPrototypeOf,
} = Reflect;
export const { getOwnPropertyNames: ownNames, hasOwn } = Object;
export const { isArray } = Array;
export const { stringify: quote } = JSON;
export const { ceil, floor, max, min } = Math;
export const { isFinite: isFiniteNumber } = Number;
export const NativeDate = Date;
export const NativeProxy = Proxy;
export const NativePromise = Promise;
export const NativeWeakRef = WeakRef;
export const toText = String;

/** @type {(method: Function) => AnyFunction} */
export const uncurry = Function.prototype.bind.bind(Function.prototype.call);

/**
 * A native method or accessor as a function of its receiver, if this realm has it.
 * @param {string} owner
 * @param {string} name
 * @param {"get" | "set"} part
 * @returns {AnyFunction}
 */
export function member(owner, name, part = "get") {
  const prototype = realmGlobal[owner]?.prototype;
  const descriptor = prototype && getOwnPropertyDescriptor(prototype, name);
  return descriptor && uncurry(descriptor[part] ?? descriptor.value);
}

/**
 * A subclass that owns its methods, out of the page's reach.
 * @template {new (...args: any[]) => any} T
 * @param {T} Base
 * @returns {T}
 */
function sealedClass(Base) {
  const Sealed = class extends Base {
    // The default constructor would spread its arguments through the page's array iterator.
    /** @param {any[]} _ */
    constructor(..._) { super(); }
  };
  for (const key of ownKeys(Base.prototype)) {
    defineProperty(Sealed.prototype, key, /** @type {PropertyDescriptor} */ (getOwnPropertyDescriptor(Base.prototype, key)));
  }
  return Sealed;
}
export const SafeMap = sealedClass(Map);
export const SafeSet = sealedClass(Set);
export const SafeWeakMap = sealedClass(WeakMap);
export const SafeWeakSet = sealedClass(WeakSet);

/**
 * Cuts an object or array off from the prototypes that a page can pollute.
 * @template {object} T
 * @param {T} value
 * @returns {T}
 */
export function bare(value) {
  setPrototypeOf(value, null);
  return value;
}

/** @type {(...items: any[]) => any[]} */
export const list = (...items) => bare(items);

/**
 * An argument, without falling through to `Array.prototype` when it is missing.
 * @param {any[]} args
 * @param {number} index
 */
export const argument = (args, index) => (index < args.length ? args[index] : undefined);

/**
 * @param {unknown} value
 * @returns {value is object}
 */
export const isObject = (value) => (typeof value === "object" ? value !== null : typeof value === "function");

/**
 * For tables that are made before the page runs.
 * @param {string} words
 * @returns {Set<string>}
 */
export function setOf(words) {
  const set = new SafeSet();
  for (const word of words.split(" ")) set.add(word);
  return set;
}

export const slice = member("String", "slice");
export const indexOf = member("String", "indexOf");
export const startsWith = member("String", "startsWith");
export const endsWith = member("String", "endsWith");
export const lowerCase = member("String", "toLowerCase");
export const trim = member("String", "trim");
export const arrayIncludes = member("Array", "includes");
export const indexOfItem = member("Array", "indexOf");
export const sorted = member("Array", "sort");
export const withoutItems = member("Array", "toSpliced");
export const functionText = member("Function", "toString");
export const promiseThen = member("Promise", "then");
export const deref = member("WeakRef", "deref");
export const addListener = member("EventTarget", "addEventListener");
export const removeListener = member("EventTarget", "removeEventListener");
export const dispatch = member("EventTarget", "dispatchEvent");
export const nativeSetTimeout = setTimeout.bind(realmGlobal);
export const nativeQueueMicrotask = queueMicrotask.bind(realmGlobal);
const elapsed = performance.now.bind(performance);
export const { timeOrigin } = performance;
/** The real time, whatever has been skipped. */
export const now = () => timeOrigin + elapsed();

/**
 * @param {string} text
 * @param {string[]} starts
 */
export function startsWithAny(text, starts) {
  for (let i = 0; i < starts.length; i++) if (startsWith(text, starts[i])) return true;
  return false;
}

/**
 * A getter or setter of this window, as a function.
 * @param {string} name
 * @param {"get" | "set"} part
 * @returns {AnyFunction}
 */
export const windowAccessor = (name, part = "get") => inWindow && /** @type {any} */ (getOwnPropertyDescriptor(window, name))[part].bind(window);

export const originOf = windowAccessor("origin");
export const nodeTypeOf = member("Node", "nodeType");
export const nodeNameOf = member("Node", "nodeName");
export const parentOf = member("Node", "parentNode");
export const firstChildOf = member("Node", "firstChild");
export const lastChildOf = member("Node", "lastChild");
export const nextSiblingOf = member("Node", "nextSibling");
export const ownerDocumentOf = member("Node", "ownerDocument");
export const rootOf = member("Node", "getRootNode");
export const textContentOf = member("Node", "textContent");
export const dataOf = member("CharacterData", "data");
export const listLength = member("NodeList", "length");
export const attributeOf = member("Element", "getAttribute");
export const closest = member("Element", "closest");
export const shadowRootOf = member("Element", "shadowRoot");
export const urlOf = member("Document", "URL");
export const defaultViewOf = member("Document", "defaultView");
export const readyStateOf = member("Document", "readyState");
export const contentTypeOf = member("Document", "contentType");
export const currentScriptOf = member("Document", "currentScript");
export const currentTargetOf = member("Event", "currentTarget");
export const eventTypeOf = member("Event", "type");
export const localNameOf = member("Element", "localName");
export const namespaceOf = member("Element", "namespaceURI");
export const firstMatch = member("Document", "querySelector");
const selectInDocument = member("Document", "querySelectorAll");
export const selectInElement = member("Element", "querySelectorAll");
const selectInFragment = member("DocumentFragment", "querySelectorAll");

export const XHTML = "http://www.w3.org/1999/xhtml";
export const ELEMENT = 1;
export const ATTRIBUTE = 2;
export const INSTRUCTION = 7;
export const COMMENT = 8;
export const DOCUMENT = 9;
export const DOCTYPE = 10;
export const FRAGMENT = 11;

/**
 * Calls `visit` with each element under `root` that matches.
 * @param {Node} root
 * @param {string} selector
 * @param {(element: Element) => void} visit
 */
export function forEachMatch(root, selector, visit) {
  const type = nodeTypeOf(root);
  const select = type === DOCUMENT ? selectInDocument : type === FRAGMENT ? selectInFragment : selectInElement;
  const found = select(root, selector);
  for (let i = 0, count = listLength(found); i < count; i++) visit(found[i]);
}
