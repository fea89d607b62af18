// What webvac itself does in a page. It goes through saved natives, so none of it is recorded.

import { hub } from "../core/hub.js";
import {
  NativePromise, bare, inWindow, member, nativeSetTimeout, originOf, promiseThen, realmGlobal, windowAccessor,
} from "../core/natives.js";
import { onCall, wrapMember } from "../core/wrap.js";
import { drain } from "../dom/tree.js";
import { callingRealm } from "../hooks/caller.js";
import { afterFrames } from "./frames.js";
import { scrolledDown } from "./snapshot.js";

const scrollWindowBy = inWindow ? scrollBy.bind(window) : null;
const viewHeight = windowAccessor("innerHeight");
const clearStorage = member("Storage", "clear");
const sessionStorageOf = windowAccessor("sessionStorage");
const setWindowName = windowAccessor("name", "set");

/**
 * Says whether a user's expression is true, and keeps what it does out of the graph.
 * @param {() => unknown} expression
 */
export function holdsUnrecorded(expression) {
  const { stopped } = hub;
  drain();
  hub.stopped = true;
  try {
    return new NativePromise((resolve) => promiseThen(NativePromise.resolve(expression()), (/** @type {unknown} */ value) => resolve(value ? "true" : ""), () => resolve("")));
  } finally {
    hub.stopped = stopped;
  }
}

const TCF_WAIT_MS = 500;

/** The consent string of a platform that follows the IAB's framework, or "". The recording must be over. */
export function tcfString() {
  return new NativePromise((resolve) => {
    if (typeof realmGlobal.__tcfapi !== "function") resolve("");
    nativeSetTimeout(resolve, TCF_WAIT_MS, "");
    realmGlobal.__tcfapi("addEventListener", 2, (/** @type {any} */ data) => resolve(`${data?.tcString ?? ""}`));
  });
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
