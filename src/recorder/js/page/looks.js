// Finds the elements that their style takes out of a page's content.

import { SafeMap, SafeSet, attributeOf, forEachMatch, inWindow, localNameOf, member, quote, realmGlobal, setOf, slice } from "../core/natives.js";

export const bodyOf = member("Document", "body");
const firstElementIn = member("Element", "firstElementChild");
const nextElementOf = member("Element", "nextElementSibling");
export const parentElementOf = member("Node", "parentElement");
export const checkVisibility = member("Element", "checkVisibility");
export const styleValue = member("CSSStyleDeclaration", "getPropertyValue");
export const computedStyleOf = inWindow ? getComputedStyle.bind(window) : null;
export const wellFormed = member("String", "toWellFormed");
const escapeName = realmGlobal.CSS?.escape;

/** Most of a large page's elements are inside these, and few of those hide anything. */
const UNSEARCHED_TAGS = setOf("p pre code svg select table details h1 h2 h3 h4 h5 h6 dt a");
const FIXABLE_TAGS = setOf("div section aside header footer nav form");
const TEXTLESS_TAGS = setOf("script style link meta template noscript input img source br iframe");

/** @param {Element} element @param {string} tag */
function looksOf(element, tag) {
  if (TEXTLESS_TAGS.has(tag)) return "";
  // What is only transparent or invisible is often waiting to fade in.
  if (!checkVisibility(element)) return styleValue(computedStyleOf?.(element), "display") === "none" ? "hidden" : "";
  return FIXABLE_TAGS.has(tag) && styleValue(computedStyleOf?.(element), "position") === "fixed" ? "fixed" : "";
}

/** As JSON: `Styled` in `capture/visit.rs`. */
export function styledElements() {
  const body = bodyOf(document);
  const looks = new SafeMap();
  const tags = new SafeSet();
  for (let element = body && firstElementIn(body); element; ) {
    const tag = localNameOf(element);
    const own = looksOf(element, tag);
    if (own) looks.set(element, own);
    if (own) tags.add(tag);
    let next = own === "hidden" || UNSEARCHED_TAGS.has(tag) ? null : firstElementIn(element);
    for (; !next && element !== body; element = parentElementOf(element)) next = nextElementOf(element);
    element = next;
  }
  let found = "";
  tags.forEach((tag) => {
    const seen = new SafeMap();
    forEachMatch(document, escapeName(tag), (element) => {
      const name = attributeOf(element, "class") ?? "";
      const nth = seen.get(name) ?? 0;
      seen.set(name, nth + 1);
      if (looks.has(element)) found += `,[${quote(wellFormed(tag))},${quote(wellFormed(name))},${nth},"${looks.get(element)}"]`;
    });
  });
  return `[${slice(found, 1)}]`;
}
