// Writes down arguments and results as JSON without running any of the page's code: no getter,
// `toJSON`, `toString` or proxy trap.

import { hub, originalOf } from "./hub.js";
import {
  bare, functionText, getOwnPropertyDescriptor, getPrototypeOf, hasOwn, isArray, isFiniteNumber, isObject, max, member, ownKeys,
  quote, slice, toText, uncurry,
} from "./natives.js";

const MAX_VALUE_CHARS = 32 * 1024;
const MAX_BUILTIN_CHARS = 1024;
const MAX_VALUE_DEPTH = 4;
const MAX_VALUE_ITEMS = 100;

export const TO_STRING_TAG = Symbol.toStringTag;
const typedArrayTag = uncurry(/** @type {any} */ (getOwnPropertyDescriptor(/** @type {object} */ (getPrototypeOf(Int8Array.prototype)), TO_STRING_TAG)).get);
const typedArrayLength = uncurry(/** @type {any} */ (getOwnPropertyDescriptor(/** @type {object} */ (getPrototypeOf(Int8Array.prototype)), "length")).get);

/** @type {Record<string, [string, AnyFunction][]>} What to read from the browser's own objects. */
const NATIVE_FIELDS = bare({});
for (const [owner, fields] of Object.entries({
  URL: ["href"],
  Request: ["url", "method"],
  TextMetrics: ["width"],
  ImageData: ["width", "height"],
  Blob: ["size", "type"],
  PermissionStatus: ["name", "state"],
  MediaQueryList: ["media", "matches"],
  MediaDeviceInfo: ["kind", "label", "deviceId"],
  RTCIceCandidate: ["candidate"],
  WebGLShaderPrecisionFormat: ["precision", "rangeMin", "rangeMax"],
})) {
  NATIVE_FIELDS[owner] = fields.map((name) => [name, member(owner, name)]);
}

/**
 * A property's value, if it can be had without a getter or a proxy.
 * @param {object} object
 * @param {string | symbol} key
 */
export function dataProperty(object, key) {
  for (let /** @type {object | null} */ holder = object; holder && !hub.pageProxies.has(holder); holder = getPrototypeOf(holder)) {
    const descriptor = getOwnPropertyDescriptor(originalOf(holder), key);
    if (descriptor) return hasOwn(descriptor, "value") ? descriptor.value : undefined;
  }
  return undefined;
}

/**
 * The interface that an object says it has, or "" for a plain one.
 * @param {object} object
 * @returns {string}
 */
export function tagOf(object) {
  if (hub.pageProxies.has(object)) return "Proxy";
  try {
    const tag = dataProperty(object, TO_STRING_TAG);
    return typeof tag === "string" ? tag : "";
  } catch {
    return "Window";
  }
}

/** What is left of the current value's allowance. Below zero, the value was cut short. */
let charsLeft = 0;
let hasLeftItemsOut = false;

/** @param {string} text */
function writeText(text) {
  const kept = text.length > charsLeft ? slice(text, 0, max(charsLeft, 0)) : text;
  charsLeft -= text.length;
  return quote(kept);
}

/**
 * @param {any} value
 * @param {number} depth
 * @returns {string}
 */
function writeValue(value, depth) {
  switch (typeof value) {
    case "string": return writeText(value);
    case "number": return isFiniteNumber(value) ? `${value}` : `"${value}"`;
    case "boolean": return `${value}`;
    case "undefined": return "null";
    case "function": return writeText(functionText(originalOf(value)));
    case "object": return value === null ? "null" : writeObject(value, depth);
    default: return writeText(toText(value));
  }
}

/**
 * @param {number} count
 * @param {number} depth
 * @param {(index: number) => string} writeItem gives "" to leave an item out
 */
function writeItems(count, depth, writeItem) {
  let text = "";
  for (let i = 0; i < count; i++) {
    if (i >= MAX_VALUE_ITEMS || depth >= MAX_VALUE_DEPTH || charsLeft < 0) {
      hasLeftItemsOut = true;
      break;
    }
    charsLeft -= 8;
    const item = writeItem(i);
    if (item) text += text ? `,${item}` : item;
  }
  return text;
}

/**
 * @param {any} object
 * @param {number} depth
 */
function writeObject(object, depth) {
  const tag = tagOf(object);
  if (tag !== "Proxy" && isArray(object)) {
    return `[${writeItems(object.length, depth, (i) => writeValue(dataProperty(object, `${i}`), depth + 1))}]`;
  }
  if (typedArrayTag(object)) return `[${writeItems(typedArrayLength(object), depth, (i) => writeValue(object[i], depth + 1))}]`;
  if (tag) return `{"Symbol(Symbol.toStringTag)":${quote(tag)}${writeNativeFields(object, tag)}}`;
  const keys = ownKeys(object);
  const fields = writeItems(keys.length, depth, (i) => {
    const key = keys[i];
    // V8 formats an error's `stack` on first sight, through the page's `prepareStackTrace`.
    const descriptor = typeof key === "string" && key !== "stack" ? getOwnPropertyDescriptor(object, key) : undefined;
    if (!descriptor?.enumerable) return "";
    return `${writeText(/** @type {string} */ (key))}:${hasOwn(descriptor, "value") ? writeValue(descriptor.value, depth + 1) : '"[getter]"'}`;
  });
  return `{${fields}}`;
}

/**
 * @param {object} object
 * @param {string} tag
 */
function writeNativeFields(object, tag) {
  const fields = NATIVE_FIELDS[tag];
  let text = "";
  try {
    for (let i = 0; fields && i < fields.length; i++) text += `,"${fields[i][0]}":${writeValue(fields[i][1](object), 0)}`;
  } catch {
    // The page's own object, posing as one of the browser's.
  }
  return text;
}

/**
 * As Brave writes a built-in's values: each as a string, and an object as only its kind.
 * @param {any} value
 */
function writeBriefly(value) {
  if (!isObject(value)) return writeText(toText(value));
  if (typeof value === "function") return writeText(functionText(originalOf(value)));
  return quote(`#<${tagOf(value) || (isArray(value) ? "Array" : "Object")}>`);
}

/**
 * A value as JSON text. One that is cut short is counted among the losses.
 * @param {unknown} value
 * @param {boolean} briefly
 */
export function describeValue(value, briefly) {
  charsLeft = briefly ? MAX_BUILTIN_CHARS : MAX_VALUE_CHARS;
  hasLeftItemsOut = false;
  const text = briefly ? writeBriefly(value) : writeValue(value, 0);
  if (charsLeft < 0 || hasLeftItemsOut) hub.losses.values++;
  return text;
}
