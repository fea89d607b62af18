// Says which element wants which URL, so that Rust can name the element behind a request.

import { loadedEvent, styleTextEvent, wantsUrlEvent } from "../core/events.js";
import { PARSER, hub, idOf } from "../core/hub.js";
import {
  SafeMap, XHTML, addListener, attributeOf, currentTargetOf, eventTypeOf, indexOf, lastChildOf, localNameOf, member,
  namespaceOf, nodeNameOf, slice, startsWith, textContentOf,
} from "../core/natives.js";
import { actAs, emit } from "../core/stream.js";
import { drain } from "./tree.js";

export const baseUrlOf = member("Node", "baseURI");
export const parseUrl = /** @type {AnyFunction} */ (URL.parse).bind(URL);
export const hrefOf = member("URL", "href");
const imageSourceOf = member("HTMLImageElement", "currentSrc");
const mediaSourceOf = member("HTMLMediaElement", "currentSrc");

/**
 * The attributes that load something, as `element attribute`. Each has the getter that gives its
 * absolute URL, which alone knows the document's encoding, or null for SVG.
 * @type {Map<string, AnyFunction | null>}
 */
const LOADING_ATTRIBUTES = new SafeMap();
for (const [tag, attribute, owner] of [
  ["img", "src", "HTMLImageElement"], ["script", "src", "HTMLScriptElement"], ["link", "href", "HTMLLinkElement"],
  ["video", "src", "HTMLMediaElement"], ["audio", "src", "HTMLMediaElement"], ["video", "poster", "HTMLVideoElement"],
  ["source", "src", "HTMLSourceElement"], ["track", "src", "HTMLTrackElement"], ["input", "src", "HTMLInputElement"],
  ["embed", "src", "HTMLEmbedElement"], ["object", "data", "HTMLObjectElement"],
]) LOADING_ATTRIBUTES.set(`${tag} ${attribute}`, member(owner, attribute));
for (const tag of ["image", "use", "feImage", "script"]) {
  LOADING_ATTRIBUTES.set(`${tag} href`, null).set(`${tag} xlink:href`, null);
}
for (const tag of ["body", "table", "td", "th"]) LOADING_ATTRIBUTES.set(`${tag} background`, null);

/**
 * @param {Element} element
 * @param {string} name
 * @returns {string}
 */
function loadedUrlOf(element, name) {
  const getter = LOADING_ATTRIBUTES.get(`${localNameOf(element)} ${name}`);
  if (getter === undefined) return "";
  if (getter && namespaceOf(element) === XHTML) return attributeOf(element, name) ? getter(element) : "";
  const value = attributeOf(element, name) ?? attributeOf(element, `xlink:${name}`);
  const url = value && !startsWith(value, "#") ? parseUrl(value, baseUrlOf(element)) : null;
  return url ? hrefOf(url) : "";
}

/** The URL that an element has settled on, which for `srcset` only the browser knows. */
function chosenUrlOf(/** @type {Element} */ element) {
  const tag = namespaceOf(element) === XHTML ? localNameOf(element) : "";
  if (tag === "img") return imageSourceOf(element);
  if (tag === "video" || tag === "audio") return mediaSourceOf(element);
  return loadedUrlOf(element, "src") || loadedUrlOf(element, "href") || loadedUrlOf(element, "data");
}

/**
 * @param {Element} element
 * @param {string} outcome
 */
function reportLoad(element, outcome) {
  const url = chosenUrlOf(element);
  if (!url || startsWith(url, "data:")) return;
  actAs(PARSER);
  emit(loadedEvent(idOf(element), url, outcome));
}

/** @param {Event} event */
function onLoadEvent(event) {
  // A page's own `dispatchEvent` proves no load.
  if (!event.isTrusted) return;
  const element = currentTargetOf(event);
  hub.unloaded.delete(element);
  drain();
  reportLoad(element, eventTypeOf(event));
}

/** @param {Element} element */
function followLoads(element) {
  hub.unloaded.add(element);
  addListener(element, "load", onLoadEvent);
  addListener(element, "error", onLoadEvent);
}

/**
 * Two elements that load one URL give two scripts, which only a trace can tell apart.
 * @param {string} url
 * @param {number} element
 */
function noteScriptUrl(url, element) {
  const hash = indexOf(url, "#");
  const key = hash < 0 ? url : slice(url, 0, hash);
  const first = hub.scriptUrls.get(key);
  if (first) first.repeated ||= first.element !== element;
  else hub.scriptUrls.set(key, { element, repeated: false });
}

export function reportUnfinishedLoads() {
  hub.unloaded.forEach((element) => reportLoad(element, "pending"));
}

export const namesUrl = (/** @type {string} */ css) => indexOf(css, "url(") >= 0 || indexOf(css, "@import") >= 0 || indexOf(css, "image-set(") >= 0;

/**
 * @param {Element} element
 * @param {string} text CSS
 */
function noticeStyleText(element, text) {
  if (namesUrl(text)) emit(styleTextEvent(idOf(element), text, baseUrlOf(element)));
}

/**
 * @param {Element} element
 * @param {string} name
 */
export function noticeLoadingElement(element, name) {
  // A `<source>` beside it may name its URL.
  if (name === "IMG" && attributeOf(element, "src") === null) followLoads(element);
  else if (name === "STYLE" || name === "style") noticeStyleText(element, textContentOf(element));
}

/** @param {Node | null} node */
export function noticeStyleChange(node) {
  if (!node || nodeNameOf(node) !== "STYLE") return;
  // Only the newest text, or a sheet that grows rule by rule would be sent again and again.
  const last = lastChildOf(node);
  if (last) noticeStyleText(/** @type {Element} */ (node), textContentOf(last));
}

/**
 * @param {Element} element
 * @param {string} name
 */
export function noticeUrlAttribute(element, name) {
  switch (name) {
    case "style":
      return noticeStyleText(element, attributeOf(element, name) ?? "");
    case "srcset":
      if (localNameOf(element) === "img") followLoads(element);
      return;
    case "href":
      if (localNameOf(element) === "a") return;
    // falls through
    case "src": case "xlink:href": case "poster": case "data": case "background": {
      const url = loadedUrlOf(element, name);
      if (url === "" || (startsWith(url, "data:") && localNameOf(element) !== "script")) return;
      emit(wantsUrlEvent(idOf(element), url));
      if (localNameOf(element) === "script") noteScriptUrl(url, idOf(element));
      return followLoads(element);
    }
  }
}
