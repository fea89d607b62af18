// SVG's value objects, as in `rect.x.baseVal.value = 4`, change attributes without a mutation record.
// So follow each object from its element, and read that element's attributes after a change.

import { hub } from "../core/hub.js";
import { apply, getPrototypeOf, hasOwn, indexOf, isObject, ownNames, startsWith } from "../core/natives.js";
import { actAs } from "../core/stream.js";
import { tagOf } from "../core/values.js";
import { onCall, unwatched, wrapProperty } from "../core/wrap.js";
import { noticeUrlAttribute } from "../dom/loads.js";
import { drain, reportAttributes } from "../dom/tree.js";
import { acting, plainMutator } from "./acting.js";

/**
 * @param {unknown} value
 * @param {any} source the element, or the value object, that it came from
 */
function inheritSvgOwner(value, source) {
  if (!isObject(value) || hub.nodeIds.has(/** @type {Node} */ (value))) return;
  const owner = hub.nodeIds.has(source) ? source : hub.svgOwners.get(source);
  if (!owner) return;
  hookSvgValue(value);
  hub.svgOwners.set(value, owner);
  if (!hasOwn(value, 0)) return;
  hub.lastSvgList = owner;
  const item = /** @type {unknown[]} */ (value)[0];
  if (isObject(item)) hookSvgValue(item);
}

const svgGetter = onCall((native, receiver, args) => {
  const value = apply(native, receiver, args);
  inheritSvgOwner(value, receiver);
  return value;
});

const svgMutator = onCall(function trap(native, receiver, args) {
  // `list[0]` has no getter to wrap. Reading the wrong element does no harm, as only differences become edges.
  const owner = hub.svgOwners.get(receiver) ?? hub.lastSvgList;
  if (!owner) return apply(native, receiver, args);
  return acting(trap, args, "", (site) => {
    const result = apply(native, receiver, args);
    inheritSvgOwner(result, receiver);
    drain();
    actAs(site);
    reportAttributes(owner);
    noticeUrlAttribute(owner, "href");
    return result;
  });
});

export const SVG_ACCESSOR = { get: svgGetter, set: plainMutator };
const SVG_VALUE = { get: svgGetter, set: svgMutator, value: svgMutator };
const SVG_ITEM = { value: svgGetter };

/** @param {object} value */
function hookSvgValue(value) {
  const prototype = getPrototypeOf(value);
  if (!prototype || hub.hooked.has(prototype)) return;
  const owner = tagOf(prototype);
  if (!startsWith(owner, "SVG") || indexOf(owner, "Element") > 0) return;
  hub.hooked.add(prototype);
  const names = ownNames(prototype);
  for (let i = 0; i < names.length; i++) {
    if (names[i] !== "constructor" && !unwatched.has(`${owner}.${names[i]}`)) wrapProperty(prototype, names[i], names[i] === "getItem" ? SVG_ITEM : SVG_VALUE);
  }
}
