// Finds elements through shadow roots, and the points at which a person could click them.

/** @type {WeakMap<Element, ShadowRoot>} No script can reach these, so Rust hands them in. */
const closedRoots = new WeakMap();

/** @param {Node} inside */
export function learnRootOf(inside) {
  for (let root = inside.getRootNode(); root instanceof ShadowRoot; root = root.host.getRootNode()) closedRoots.set(root.host, root);
}

/** @param {Element} host */
export const shadowOf = (host) => host.shadowRoot ?? closedRoots.get(host) ?? null;

/**
 * A tree, and all the shadow trees in it.
 * @param {ParentNode} top
 * @returns {ParentNode[]}
 */
export function treesUnder(top) {
  const hosts = [...(top instanceof Element ? [top] : []), ...top.querySelectorAll("*")];
  return [top, ...hosts.flatMap((host) => { const root = shadowOf(host); return root ? treesUnder(root) : []; })];
}

/** @type {(trees: ParentNode[], css: string) => Element[]} */
export const selectIn = (trees, css) => trees.flatMap((tree) => [...tree.querySelectorAll(css)]);

/**
 * An element and all that holds it as it is drawn, from the inside out.
 * @param {Element} element
 */
export function outwardFrom(element) {
  const path = [];
  /** @type {Node | null} */
  let node = element;
  for (; node; node = node instanceof ShadowRoot ? node.host : (/** @type {Element} */ (node).assignedSlot ?? node.parentNode)) {
    if (node instanceof Element) path.push(node);
  }
  return path;
}

/** @param {Element} element */
export function isShown(element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 1 && height > 1 && element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
}

/** @param {Element} element */
export function isOnScreen(element) {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  return right > 1 && bottom > 1 && left < innerWidth - 1 && top < innerHeight - 1;
}

/** @param {Element} element */
export function textOf(element) {
  const tops = treesUnder(element).flatMap((tree) => (tree === element ? [element] : [...tree.children]));
  return tops.map((top) => (top instanceof HTMLElement && !top.matches("style, script") ? top.innerText : "")).join(" ");
}

/** @type {(element: Element, x: number, y: number) => boolean} Whether a click at this point would reach it. */
function isAt(element, x, y) {
  const hit = /** @type {Document | ShadowRoot} */ (element.getRootNode()).elementFromPoint?.(x, y);
  // A slotted text is hit as its host.
  const isSlottedText = hit && hit === /** @type {ShadowRoot} */ (element.getRootNode()).host && element.querySelector("slot");
  return Boolean(hit && (isSlottedText || outwardFrom(hit).includes(element)));
}

/**
 * Where a click reaches the element, once it is scrolled to. Null if it is covered.
 * @param {Element} element
 * @returns {number[] | null}
 */
function pointOn(element) {
  const points = () => [...element.getClientRects()].flatMap(({ x, y, width, height }) =>
    [0.5, 0.15, 0.85].map((share) => [x + share * width, y + share * height]));
  const find = () => points().find(([x, y]) => isAt(element, x, y));
  return find() ?? (element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" }), find()) ?? null;
}

/** The point on the first of them that a click can reach. @param {Element[]} elements */
export const pointOnAny = (elements) => elements.reduce((/** @type {number[] | null} */ found, element) => found ?? pointOn(element), null);

/**
 * A point in a frame as its owner's document has it. Null if the frame is hidden or covered there.
 * @param {Element} owner
 * @param {number} x
 * @param {number} y
 */
export function outOfFrame(owner, x, y) {
  const [box, style] = [owner.getBoundingClientRect(), getComputedStyle(owner)];
  const point = [box.x + owner.clientLeft + parseFloat(style.paddingLeft) + x, box.y + owner.clientTop + parseFloat(style.paddingTop) + y];
  return isShown(owner) && isAt(owner, point[0], point[1]) ? point : null;
}
