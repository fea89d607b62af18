// Makes elements. A string that is a child is always text, and never markup.

/** @typedef {Node | string | number | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined>} attributes
 * @param {(Child | Child[])[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined) made.setAttribute(name, `${value}`);
  }
  return fill(made, ...children);
}

/**
 * @template {HTMLElement} Parent
 * @param {Parent} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat()) if (child || child === 0) parent.append(typeof child === "number" ? child.toLocaleString("en") : child);
  return parent;
}

export const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
export const quiet = (/** @type {Child[]} */ ...children) => element("span", { class: "quiet" }, children);

/** @param {[string, Child | Child[]][]} facts of which the empty ones are left out */
export function definitions(facts) {
  const given = facts.filter(([, value]) => value === 0 || (Array.isArray(value) ? value.length > 0 : value));
  return element("dl", {}, given.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

/**
 * A disclosure whose content is made when it is first opened.
 * @param {Child[]} summary
 * @param {() => Child | Child[]} content
 */
export function folded(summary, content, isOpen = false) {
  const inside = element("div");
  const details = element("details", { open: isOpen }, element("summary", {}, summary), inside);
  const fillOnce = () => inside.hasChildNodes() || fill(inside, content());
  if (isOpen) fillOnce();
  else details.addEventListener("toggle", fillOnce);
  return details;
}

/**
 * Adds the first items to `parent`, and gives a button that says how many are left and adds more.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Node} draw
 * @param {number} first
 */
export function inBatches(parent, items, draw, first) {
  const more = element("button");
  let shown = 0;
  const add = (/** @type {number} */ count) => {
    const from = shown;
    shown = Math.min(from + count, items.length);
    parent.append(...items.slice(from, shown).map((item, index) => draw(item, from + index)));
    more.hidden = shown === items.length;
    more.textContent = `${shown.toLocaleString("en")} of ${items.length.toLocaleString("en")} are shown. Show more`;
  };
  more.addEventListener("click", () => add(500));
  add(first);
  return more;
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Node} draw
 */
export function longList(items, draw, first = 200) {
  const list = element("div");
  return element("div", {}, list, inBatches(list, items, draw, first));
}
