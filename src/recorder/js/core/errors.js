// Keeps the recorder's frames out of the stacks that a page reads. V8 formats every stack through the real `Error`'s
// `prepareStackTrace`, so ours stays there, and the page gets a stand-in for `Error` that does not show it.

import { hub } from "./hub.js";
import {
  apply, bare, defineProperty, deleteProperty, endsWith, getOwnPropertyDescriptor, getProperty, hasOwn, hasProperty,
  indexOfItem, isArray, ownKeys, preventExtensions, realmGlobal, setProperty, setPrototypeOf, slice, uncurry, withoutItems,
} from "./natives.js";
import { standIn } from "./wrap.js";

const NativeError = /** @type {any} */ (Error);
/** V8's own default, so that the setting seldom has to be changed and put back. */
export const STACK_DEPTH = 10;
const { captureStackTrace } = NativeError;
const FORMATTER = "prepareStackTrace";
const stackTextOf = uncurry(/** @type {any} */ (getOwnPropertyDescriptor(new NativeError(), "stack")).get);

/** Holds the page's own `prepareStackTrace`, if it has set one. */
const pagesSettings = bare(/** @type {{prepareStackTrace?: unknown}} */ ({}));
/** False once the page has locked `Error`, which a proxy cannot do while it hides a property. */
let formatsStacks = true;
/** @type {object | null} The object whose frames the recorder itself is asking for. */
let stackHolder = null;

/** Built-ins have no line. A page's script has a hash or a URL, unless it is another origin's `eval`. */
const isRecordersFrame = (/** @type {CallSite} */ frame) =>
  !frame.getFileName() && frame.getScriptHash() === "" && !frame.isEval() && frame.getLineNumber() !== null;

/** @param {CallSite[]} frames */
function frameLines(frames) {
  let lines = "";
  for (let i = 0; i < frames.length; i++) lines += `\n    at ${frames[i].toString()}`;
  return lines;
}

/** @type {(error: object, frames: CallSite[]) => unknown} */
function formatStack(error, frames) {
  if (error === stackHolder) return frames;
  let own = frames;
  for (let i = frames.length - 1; i >= 0; i--) if (isRecordersFrame(frames[i])) own = withoutItems(own, i, 1);
  const pagesFormatter = pagesSettings.prepareStackTrace;
  if (typeof pagesFormatter === "function") return apply(pagesFormatter, hub.standIns.get(NativeError), [error, own]);
  // Asked from inside a formatter, V8 gives its own text.
  const text = stackTextOf(error);
  if (own === frames) return text;
  const allLines = frameLines(frames);
  return endsWith(text, allLines) ? slice(text, 0, -allLines.length) + frameLines(own) : text;
}

/**
 * The frames above a function, or null where the page has locked `Error` against us.
 * @param {Function} above
 * @param {number} depth
 * @returns {CallSite[] | null}
 */
export function callSites(above, depth = STACK_DEPTH) {
  if (!formatsStacks) return null;
  const limit = getOwnPropertyDescriptor(NativeError, "stackTraceLimit");
  const setsLimit = !(limit && hasOwn(limit, "value") && limit.value === depth);
  if (setsLimit && !defineProperty(NativeError, "stackTraceLimit", bare({ value: depth, configurable: true }))) return null;
  try {
    /** @type {{stack?: unknown}} */
    const holder = (stackHolder = {});
    captureStackTrace(holder, above);
    const frames = holder.stack;
    return isArray(frames) ? frames : null;
  } finally {
    if (setsLimit && limit) defineProperty(NativeError, "stackTraceLimit", bare(limit));
    else if (setsLimit) deleteProperty(NativeError, "stackTraceLimit");
  }
}

function stopFormatting() {
  const descriptor = getOwnPropertyDescriptor(pagesSettings, FORMATTER);
  if (!formatsStacks) return;
  formatsStacks = false;
  deleteProperty(NativeError, FORMATTER);
  if (descriptor) defineProperty(NativeError, FORMATTER, bare(descriptor));
}

/** @type {(key: string | symbol) => object} */
const holderOfSetting = (key) => (key === FORMATTER && formatsStacks ? pagesSettings : NativeError);

/** @type {ProxyHandler<any>} */
const HIDES_FORMATTER = bare({
  get: (_, key, receiver) => getProperty(holderOfSetting(key), key, receiver),
  set: (_, key, value, receiver) => setProperty(holderOfSetting(key), key, value, receiver),
  has: (_, key) => hasProperty(holderOfSetting(key), key),
  deleteProperty: (_, key) => deleteProperty(holderOfSetting(key), key),
  getOwnPropertyDescriptor(_, key) {
    const descriptor = getOwnPropertyDescriptor(holderOfSetting(key), key);
    return descriptor && bare(descriptor);
  },
  defineProperty(_, key, descriptor) {
    if (key === FORMATTER && !(bare(descriptor).configurable ?? hasOwn(pagesSettings, key))) stopFormatting();
    return defineProperty(holderOfSetting(key), key, bare(descriptor));
  },
  ownKeys() {
    const keys = ownKeys(NativeError);
    return formatsStacks && !hasOwn(pagesSettings, FORMATTER) ? withoutItems(keys, indexOfItem(keys, FORMATTER), 1) : keys;
  },
  preventExtensions() {
    stopFormatting();
    return preventExtensions(NativeError);
  },
});

export function hideFrames() {
  const proxy = standIn(NativeError, HIDES_FORMATTER);
  hub.standIns.set(NativeError, proxy);
  NativeError[FORMATTER] = formatStack;
  realmGlobal.Error = NativeError.prototype.constructor = proxy;
  const { CompileError, LinkError, RuntimeError, SuspendError } = realmGlobal.WebAssembly ?? {};
  const kinds = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, AggregateError, realmGlobal.SuppressedError];
  for (const kind of [...kinds, CompileError, LinkError, RuntimeError, SuspendError]) if (kind) setPrototypeOf(kind, proxy);
}
