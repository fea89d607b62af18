// A long value that a page writes or reads again and again is sent as its difference from the last time, so that
// the events grow with the changes and not with the value.

import { hub } from "./hub.js";
import { SafeMap, floor, list, member, min, slice } from "./natives.js";

const LONG_VALUE_CHARS = 1024;
const isWellFormed = member("String", "isWellFormed");
const codeUnitAt = member("String", "charCodeAt");

/** @type {(text: string, at: number) => boolean} Whether a cut here would part the halves of a character. */
const splitsPair = (text, at) => (codeUnitAt(text, at) & 0xfc00) === 0xdc00;

/**
 * The longest run from 0 of which `isSame` holds. It compares whole stretches, which V8 does far faster than a loop.
 * @param {number} limit
 * @param {(from: number, to: number) => boolean} isSame
 */
function longestRun(limit, isSame) {
  if (isSame(0, limit)) return limit;
  let low = 0;
  for (let high = limit; high - low > 1;) {
    const middle = floor((low + high) / 2);
    if (isSame(low, middle)) low = middle;
    else high = middle;
  }
  return low;
}

/**
 * The field for a value: see `Rewritable` in `rewritable.rs`.
 * @param {object} holder a node or a storage area
 * @param {string} name which of its values this is
 * @param {string | null} value
 * @returns {Field}
 */
export function rewritable(holder, name, value) {
  let slots = hub.longValues.get(holder);
  if (value === null || value.length < LONG_VALUE_CHARS || !isWellFormed(value)) {
    slots?.delete(name);
    return value;
  }
  if (!slots) hub.longValues.set(holder, (slots = new SafeMap()));
  const { id, value: old } = slots.get(name) ?? { id: ++hub.lastSlot, value: "" };
  slots.set(name, { id, value });
  const limit = min(old.length, value.length);
  let head = longestRun(limit, (from, to) => slice(old, from, to) === slice(value, from, to));
  if (splitsPair(value, head)) head--;
  let tail = longestRun(limit - head, (from, to) =>
    slice(old, old.length - to, old.length - from) === slice(value, value.length - to, value.length - from));
  if (splitsPair(value, value.length - tail)) tail--;
  return list(id, head, tail, slice(value, head, value.length - tail));
}
