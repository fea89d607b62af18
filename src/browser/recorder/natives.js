// The built-ins that the recorder needs, saved before any page code runs. Code that runs later uses
// only these, and no iterators, so that a page which replaces or pollutes them neither sees nor breaks us.
// No code uses a regular expression, as a match would change the page's `RegExp.$1`.

/** @type {any} */
const realmGlobal = globalThis;
const inWindow = typeof document !== "undefined";
const {
  apply, construct, defineProperty, deleteProperty, getOwnPropertyDescriptor, getPrototypeOf, has: hasProperty,
  get: getProperty, ownKeys, preventExtensions, set: setProperty, setPrototypeOf,
} = Reflect;
const { getOwnPropertyNames: ownNames, hasOwn } = Object;
const { isArray } = Array;
const { stringify: quote } = JSON;
const { floor, max, min } = Math;
const { isFinite: isFiniteNumber } = Number;
const NativeProxy = Proxy;
const NativePromise = Promise;
const NativeWeakRef = WeakRef;
const toText = String;

/** @type {(method: Function) => AnyFunction} */
const uncurry = Function.prototype.bind.bind(Function.prototype.call);

/**
 * A native method or accessor as a function of its receiver, if this realm has it.
 * @param {string} owner
 * @param {string} name
 * @param {"get" | "set"} part
 * @returns {AnyFunction}
 */
function member(owner, name, part = "get") {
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
const SafeMap = sealedClass(Map);
const SafeSet = sealedClass(Set);
const SafeWeakMap = sealedClass(WeakMap);
const SafeWeakSet = sealedClass(WeakSet);

/**
 * Cuts an object or array off from the prototypes that a page can pollute.
 * @template {object} T
 * @param {T} value
 * @returns {T}
 */
function bare(value) {
  setPrototypeOf(value, null);
  return value;
}

/** @type {(...items: any[]) => any[]} */
const list = (...items) => bare(items);

/**
 * An argument, without falling through to `Array.prototype` when it is missing.
 * @param {any[]} args
 * @param {number} index
 */
const argument = (args, index) => (index < args.length ? args[index] : undefined);

/** @type {(value: unknown) => value is object} */
const isObject = (value) => (typeof value === "object" ? value !== null : typeof value === "function");

/**
 * For tables that are made before the page runs.
 * @param {string} words
 * @returns {Set<string>}
 */
function setOf(words) {
  const set = new SafeSet();
  for (const word of words.split(" ")) set.add(word);
  return set;
}

const slice = member("String", "slice");
const indexOf = member("String", "indexOf");
const startsWith = member("String", "startsWith");
const endsWith = member("String", "endsWith");
const lowerCase = member("String", "toLowerCase");
const trim = member("String", "trim");
const arrayIncludes = member("Array", "includes");
const indexOfItem = member("Array", "indexOf");
const withoutItems = member("Array", "toSpliced");
const functionText = member("Function", "toString");
const promiseThen = member("Promise", "then");
const deref = member("WeakRef", "deref");
const addListener = member("EventTarget", "addEventListener");
const removeListener = member("EventTarget", "removeEventListener");
const dispatch = member("EventTarget", "dispatchEvent");
const nativeSetTimeout = setTimeout.bind(realmGlobal);
const nativeQueueMicrotask = queueMicrotask.bind(realmGlobal);
const elapsed = performance.now.bind(performance);
const timeOrigin = performance.timeOrigin;
const now = () => timeOrigin + elapsed();

/**
 * @param {string} text
 * @param {string[]} starts
 */
function startsWithAny(text, starts) {
  for (let i = 0; i < starts.length; i++) if (startsWith(text, starts[i])) return true;
  return false;
}

/**
 * A getter or setter of this window, as a function.
 * @param {string} name
 * @param {"get" | "set"} part
 * @returns {AnyFunction}
 */
const windowAccessor = (name, part = "get") => inWindow && /** @type {any} */ (getOwnPropertyDescriptor(window, name))[part].bind(window);

const nodeTypeOf = member("Node", "nodeType");
const nodeNameOf = member("Node", "nodeName");
const parentOf = member("Node", "parentNode");
const firstChildOf = member("Node", "firstChild");
const lastChildOf = member("Node", "lastChild");
const nextSiblingOf = member("Node", "nextSibling");
const ownerDocumentOf = member("Node", "ownerDocument");
const rootOf = member("Node", "getRootNode");
const textContentOf = member("Node", "textContent");
const dataOf = member("CharacterData", "data");
const listLength = member("NodeList", "length");
const attributeOf = member("Element", "getAttribute");
const closest = member("Element", "closest");
const shadowRootOf = member("Element", "shadowRoot");
const urlOf = member("Document", "URL");
const defaultViewOf = member("Document", "defaultView");
const readyStateOf = member("Document", "readyState");
const contentTypeOf = member("Document", "contentType");
const currentScriptOf = member("Document", "currentScript");
const selectInDocument = member("Document", "querySelectorAll");
const selectInElement = member("Element", "querySelectorAll");
const selectInFragment = member("DocumentFragment", "querySelectorAll");

const ELEMENT = 1;
const ATTRIBUTE = 2;
const INSTRUCTION = 7;
const COMMENT = 8;
const DOCUMENT = 9;
const DOCTYPE = 10;
const FRAGMENT = 11;

/**
 * Calls `visit` with each element under `root` that matches.
 * @param {Node} root
 * @param {string} selector
 * @param {(element: Element) => void} visit
 */
function forEachMatch(root, selector, visit) {
  const type = nodeTypeOf(root);
  const select = type === DOCUMENT ? selectInDocument : type === FRAGMENT ? selectInFragment : selectInElement;
  const found = select(root, selector);
  for (let i = 0, count = listLength(found); i < count; i++) visit(found[i]);
}
