// Reads the rendered page: its HTML, and what only a browser can say about it.

import { hub } from "../core/hub.js";
import {
  COMMENT, DOCTYPE, ELEMENT, SafeMap, SafeSet, XHTML, attributeOf, bare, closest, contentTypeOf, dataOf, firstChildOf,
  forEachMatch, indexOf, lastChildOf, list, listLength, localNameOf, member, namespaceOf, nextSiblingOf, nodeNameOf,
  nodeTypeOf, quote, realmGlobal, selectInElement, shadowRootOf, slice, textContentOf, trim, urlOf, windowAccessor,
} from "../core/natives.js";
import { notWatched } from "../hooks/calls.js";
import { checkVisibility, computedStyleOf, parentElementOf, styleValue, styledElements, wellFormed } from "./looks.js";
import { countPendingTimers } from "./timers.js";

const charsetOf = member("Document", "characterSet");
const innerHtmlOf = member("Element", "getHTML");
const outerHtmlOf = member("Element", "outerHTML");
const shallowCopyOf = member("Node", "cloneNode");
const lastIndexOf = member("String", "lastIndexOf");
const boxOf = member("Element", "getBoundingClientRect");
const boxRight = member("DOMRectReadOnly", "right");
const boxBottom = member("DOMRectReadOnly", "bottom");
const boxWidth = member("DOMRectReadOnly", "width");
const boxHeight = member("DOMRectReadOnly", "height");
const evaluateXPath = member("Document", "evaluate");
const NativeSerializer = realmGlobal.XMLSerializer;
const serializeXml = member("XMLSerializer", "serializeToString");
export const scrolledDown = windowAccessor("scrollY");

/**
 * The shadow roots under a root: the open ones, and those closed ones that we saw being made.
 * @param {Node} root
 * @param {ShadowRoot[]} found
 */
export function collectShadowRoots(root, found) {
  if (hub.observer && !hub.hasShadows) return found;
  forEachMatch(root, "*", (element) => {
    const shadow = shadowRootOf(element) ?? hub.shadows.get(element);
    if (!shadow) return;
    found[found.length] = shadow;
    collectShadowRoots(shadow, found);
  });
  return found;
}

/** A list that the browser can iterate without the page's array iterator. */
function safeSequence(/** @type {unknown[]} */ items) {
  let index = 0;
  const iterator = bare({ next: () => bare(index < items.length ? { done: false, value: items[index++] } : { done: true }) });
  return bare({ [ITERATOR]: () => iterator });
}
const ITERATOR = Symbol.iterator;

/** @param {ShadowRoot[]} shadowRoots */
export function serializeDocument(shadowRoots) {
  if (indexOf(contentTypeOf(document), "xml") >= 0) return serializeXml(new NativeSerializer(), document);
  let html = "";
  for (let node = firstChildOf(document); node; node = nextSiblingOf(node)) {
    const type = nodeTypeOf(node);
    if (type === DOCTYPE) {
      html += `<!DOCTYPE ${nodeNameOf(node)}>`;
    } else if (type === COMMENT) {
      html += `<!--${dataOf(node)}-->`;
    } else if (type === ELEMENT && shadowRoots.length === 0) {
      html += outerHtmlOf(node);
    } else if (type === ELEMENT) {
      const tags = outerHtmlOf(shallowCopyOf(node));
      const end = lastIndexOf(tags, "</");
      html += slice(tags, 0, end) + innerHtmlOf(node, bare({ shadowRoots: safeSequence(shadowRoots) })) + slice(tags, end);
    }
  }
  return html;
}

const VISIBLE = bare({ opacityProperty: true, visibilityProperty: true });
const FAR_OFF_SCREEN = -500;

/** @param {Element} element */
function isShown(element) {
  if (!checkVisibility(element, VISIBLE)) return false;
  const box = boxOf(element);
  if (boxRight(box) < FAR_OFF_SCREEN || boxBottom(box) + scrolledDown() < FAR_OFF_SCREEN) return false;
  if (boxWidth(box) > 1 && boxHeight(box) > 1) return true;
  const style = computedStyleOf?.(element);
  return styleValue(style, "overflow-x") === "visible" && styleValue(style, "font-size") !== "0px";
}

/**
 * Whether an element's own style hides it, whatever its ancestors do.
 * @param {Element} element
 */
function hidesItself(element) {
  const style = computedStyleOf?.(element);
  if (styleValue(style, "display") === "none" || styleValue(style, "opacity") === "0") return true;
  const parent = parentElementOf(element);
  if (styleValue(style, "visibility") !== "visible") {
    return !parent || styleValue(computedStyleOf?.(parent), "visibility") === "visible";
  }
  return styleValue(style, "display") !== "contents" && !isShown(element) && !!parent && isShown(parent);
}

/** Markup that says a hidden box is a menu or tab waiting to be opened. */
const COLLAPSED_CONTENT =
  "details, dialog, [popover], nav, [role=menu], [role=tabpanel], [role=navigation], [role=dialog], " +
  "[class*=menu], [class*=dropdown], [class*=collapse], [class*=tab-pane], [class*=accordion], [class*=modal]";

/**
 * A honeypot hides itself, or is all that a hidden wrapper holds.
 * @param {Element} link
 * @param {Set<Element>} shared wrappers known to hold several links, which it would be slow to count for each
 */
function isHoneypot(link, shared) {
  if (attributeOf(link, "aria-hidden") === "true" && attributeOf(link, "tabindex") === "-1") return true;
  if (localNameOf(link) === "area") return false;
  const parent = parentElementOf(link);
  // Links in a box that clips them to nothing keep their own size.
  if (isShown(link) && (!parent || firstChildOf(parent) !== lastChildOf(parent) || isShown(parent))) return false;
  if (hidesItself(link)) return true;
  const ownText = trim(textContentOf(link)).length;
  for (let wrapper = parent; wrapper && !shared.has(wrapper); wrapper = parentElementOf(wrapper)) {
    if (listLength(selectInElement(wrapper, "a[href]")) > 1) {
      shared.add(wrapper);
      return false;
    }
    if (trim(textContentOf(wrapper)).length > ownText + 20) return false;
    if (hidesItself(wrapper)) return !closest(wrapper, COLLAPSED_CONTENT);
  }
  return false;
}

/**
 * Each honeypot as its `href` and which of the links with that `href` it is.
 * @param {ShadowRoot[]} shadowRoots
 */
function honeypots(shadowRoots) {
  const seen = new SafeMap();
  const shared = new SafeSet();
  let found = "";
  /** @param {Element} link */
  const check = (link) => {
    const href = attributeOf(link, "href");
    const nth = seen.get(href) ?? 0;
    seen.set(href, nth + 1);
    if (isHoneypot(link, shared)) found += `,[${quote(wellFormed(href))},${nth}]`;
  };
  forEachMatch(document, "a[href]", check);
  for (let i = 0; i < shadowRoots.length; i++) forEachMatch(shadowRoots[i], "a[href]", check);
  return `[${slice(found, 1)}]`;
}

const xpathResultType = member("XPathResult", "resultType");
const xpathNode = member("XPathResult", "snapshotItem");
const xpathString = member("XPathResult", "stringValue");
export const renderedTextOf = member("HTMLElement", "innerText");
const XPATH_ANY = 0;
const XPATH_STRING = 2;
const XPATH_BOOLEAN = 3;
const XPATH_ORDERED_NODES = 7;

/** @param {string} expression */
function xpathValues(expression) {
  if (xpathResultType(evaluateXPath(document, expression, document, null, XPATH_ANY)) <= XPATH_BOOLEAN) {
    return `[${quote(wellFormed(xpathString(evaluateXPath(document, expression, document, null, XPATH_STRING))))}]`;
  }
  const nodes = evaluateXPath(document, expression, document, null, XPATH_ORDERED_NODES);
  let values = "";
  for (let i = 0, node; (node = xpathNode(nodes, i)); i++) {
    const rendered = nodeTypeOf(node) === ELEMENT && namespaceOf(node) === XHTML;
    values += `,${quote(wellFormed((rendered ? renderedTextOf(node) : textContentOf(node)) ?? ""))}`;
  }
  return `[${slice(values, 1)}]`;
}

/**
 * Facts about the page as JSON (`Snapshot` in `capture/visit.rs`), a line break, and its HTML.
 * @param {string[]} xpaths
 * @param {string} earlier JSON
 */
export function snapshot(xpaths, earlier) {
  const shadowRoots = collectShadowRoots(document, list());
  let values = "";
  for (let i = 0; i < xpaths.length; i++) values += `,${xpathValues(xpaths[i])}`;
  const facts =
    `{"url":${quote(urlOf(document))},"charset":${quote(charsetOf(document))},"earlier":${earlier},` +
    `"styled":${styledElements()},` +
    `"timers_pending":${countPendingTimers()},"not_watched":${quote(notWatched)},"honeypots":${honeypots(shadowRoots)},"xpath_values":[${slice(values, 1)}]}`;
  return `${facts}\n${wellFormed(serializeDocument(shadowRoots))}`;
}
