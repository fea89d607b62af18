// What webvac itself does in a page. It goes through saved natives, so none of it is recorded.

import { NativePromise, bare, firstMatch, inWindow, member, originOf, realmGlobal, windowAccessor } from "../core/natives.js";
import { onCall, wrapMember } from "../core/wrap.js";
import { callingRealm } from "../hooks/caller.js";
import { afterFrames } from "./frames.js";
import { boxHeight, boxOf, boxWidth, isShown, scrolledDown } from "./snapshot.js";

const scrollIntoView = member("Element", "scrollIntoView");
const boxLeft = member("DOMRectReadOnly", "left");
const boxTop = member("DOMRectReadOnly", "top");
const scrollWindowBy = inWindow ? scrollBy.bind(window) : null;
const viewHeight = windowAccessor("innerHeight");
const clearStorage = member("Storage", "clear");
const sessionStorageOf = windowAccessor("sessionStorage");
const setWindowName = windowAccessor("name", "set");

/**
 * The centre of the first match as JSON, or "" if there is none.
 * @param {string} selector
 * @param {boolean} toClick whether it has to be visible, and is scrolled to
 */
export function locate(selector, toClick) {
  const element = firstMatch(document, selector);
  if (!element || (toClick && !isShown(element))) return "";
  if (toClick) scrollIntoView(element, bare({ block: "center", inline: "center", behavior: "instant" }));
  const box = boxOf(element);
  return `[${boxLeft(box) + boxWidth(box) / 2},${boxTop(box) + boxHeight(box) / 2}]`;
}

/** Scrolls down by most of a screen and lets the page react. Resolves to "" at the bottom. */
export function scrollOn() {
  const before = scrolledDown();
  scrollWindowBy?.(bare({ top: 0.9 * viewHeight(), behavior: /** @type {const} */ ("instant") }));
  return new NativePromise((resolve) => afterFrames(2, () => resolve(scrolledDown() > before ? "moved" : "")));
}

/** Clears the two things that a tab carries from page to page and that the browser cannot clear for us. */
export function forgetSession() {
  setWindowName("");
  if (originOf() !== "null") clearStorage(sessionStorageOf());
  return "";
}

/** The full browser lets a click open a window, which Rust then closes. The page gets `null`, as from a pop-up blocker. */
export function blockPopUps() {
  wrapMember("Window", "open", {
    value: onCall((native, receiver, args) => {
      const opened = callingRealm(args).invoke(native, receiver, args);
      return opened && /** @type {Window} */ (opened).top === realmGlobal.top ? opened : null;
    }),
  });
}
