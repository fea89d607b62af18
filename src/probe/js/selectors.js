// The selectors that DevTools' Recorder writes: CSS, or one that starts with `aria/`, `text/`, `xpath/` or `pierce/`.

import { isShown, selectIn, shadowOf, treesUnder } from "./elements.js";

const CONTROLS = "a, button, input, select, textarea, summary, img, [role], [aria-label], [aria-labelledby], h1, h2, h3, h4, h5, h6";
/** @type {Record<string, string>} */
const ROLES = { button: "button, input[type=submit], input[type=button]", link: "a", textbox: "input, textarea", checkbox: "input", combobox: "select, input" };

const squeezed = (/** @type {string | null | undefined} */ text) => (text ?? "").replace(/\s+/g, " ").trim();

/** The texts that could be an element's accessible name. @param {Element} element */
export function namesOf(element) {
  const root = /** @type {Document} */ (element.getRootNode());
  const named = element.getAttribute("aria-labelledby")?.split(" ").map((id) => root.getElementById(id)?.textContent).join(" ");
  const labels = [...(/** @type {HTMLInputElement} */ (element).labels ?? [])].map((label) => label.textContent);
  const slotted = [...element.querySelectorAll("slot")].flatMap((slot) => slot.assignedNodes()).map((node) => node.textContent).join(" ");
  const attributes = ["value", "aria-label", "alt", "title", "placeholder"].map((name) => element.getAttribute(name));
  return [element.textContent, slotted, named, ...labels, ...attributes].map(squeezed).filter(Boolean);
}

/**
 * @param {string} expression
 * @param {Node} within
 */
function byXPath(expression, within) {
  const found = document.evaluate(expression, within, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  return Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index)).filter((node) => node instanceof Element);
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @param {boolean} pierces whether plain CSS reaches into shadow roots
 * @returns {Element[]}
 */
function matchesOf(selector, within, pierces) {
  const [, kind, rest] = selector.match(/^(aria|text|xpath|pierce)\/(.*)/s) ?? [];
  if (kind === "xpath") return byXPath(rest, within);
  if (kind === "aria") {
    const [, name, role] = rest.match(/^(.*?)(?:\[role=["']?(\w+)["']?\])?$/s) ?? [];
    const candidates = selectIn(treesUnder(within), role ? `[role=${role}], ${ROLES[role] ?? CONTROLS}` : CONTROLS);
    return candidates.filter((element) => !name || namesOf(element).includes(squeezed(name)));
  }
  if (kind === "text") {
    const has = (/** @type {Element} */ element) => !element.matches("script, style") && squeezed(element.textContent).includes(squeezed(rest));
    return selectIn(treesUnder(within), "*").filter((element) => has(element) && ![...element.children].some(has));
  }
  return selectIn(kind || pierces ? treesUnder(within) : [within], rest ?? selector);
}

/**
 * @param {string | string[]} path with several parts, each is looked for in what the one before it found
 * @param {boolean} pierces
 */
export function select(path, pierces) {
  /** @type {Element[]} */
  let found = [];
  for (const [index, part] of [path].flat().entries()) {
    const within = index === 0 ? document : found[0] && (shadowOf(found[0]) ?? found[0]);
    found = within ? matchesOf(part, within, pierces) : [];
  }
  return found;
}

/**
 * The matches of the first selector that has any. The Recorder gives several, as each can go stale.
 * @param {(string | string[])[]} selectors
 * @param {boolean} mustShow
 */
export function firstMatches(selectors, mustShow) {
  for (const path of selectors) {
    try {
      const found = select(path, true).filter((element) => !mustShow || isShown(element));
      if (found.length > 0) return found;
    } catch {
      // Not one that this browser can parse.
    }
  }
  return [];
}
