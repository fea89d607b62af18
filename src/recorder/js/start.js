// Installs the recorder in this realm, and makes the controls that Rust calls.

import { callSites, hideFrames } from "./core/errors.js";
import { homeRealm, hub, idOf, realm } from "./core/hub.js";
import { apply, bare, getPrototypeOf, inWindow, nativeQueueMicrotask, realmGlobal, startsWith } from "./core/natives.js";
import { announce, flush } from "./core/stream.js";
import { hideStandIns, onCall, standIn, wrapMember } from "./core/wrap.js";
import { catchUp, followFrame, mayReopen, noticeDocument, recordDocuments, reportFrameHtml } from "./dom/documents.js";
import { noticeLoadingElement, noticeStyleChange, noticeUrlAttribute } from "./dom/loads.js";
import { drain, followers, observeFromThisRealm } from "./dom/tree.js";
import { hookWatchedApis } from "./hooks/calls.js";
import { hookFetchLater, sendDeferredFetches } from "./hooks/fetch_later.js";
import { wrapIndirections } from "./hooks/indirections.js";
import { callbacksAsListeners, hookListeners, noticeHandlerAttribute } from "./hooks/listeners.js";
import { hookMutators, hookPrototypes } from "./hooks/mutators.js";
import { hookSockets, setSocketVerdict } from "./hooks/sockets.js";
import { hookStorage } from "./hooks/storage.js";
import { hookStyles } from "./hooks/styles.js";
import { blockPopUps, forgetSession, holdsUnrecorded, scrollOn, tcfString } from "./page/actions.js";
import { beforeSkip, hookClocks, startAt } from "./page/clock.js";
import { lostContent, releaseContent } from "./page/content.js";
import { nameFilesOfErrors } from "./page/error_events.js";
import { hookFrames } from "./page/frames.js";
import { settle } from "./page/idle.js";
import { snapshot } from "./page/snapshot.js";
import { hookTimers } from "./page/timers.js";

Object.assign(realm, /** @satisfies {Partial<Realm>} */ ({
  trace: console.trace,
  callSites,
  noticeDocument,
  reportFrameHtml,
  currentDocument: () => document,
  invoke: (native, receiver, args) => apply(native, receiver, args),
  adopt: (callback) => (event) => callback(event),
  standIn,
  later: nativeQueueMicrotask,
  mayReopen,
  observeFromThisRealm,
  beforeSkip,
  settle,
}));
hub.realms[hub.realms.length] = realm;
hub.realmOfPrototype.set(Array.prototype, realm).set(Object.prototype, realm);
// A frame's `window` is the same object after it navigates, but has lost its listeners.
hub.listeners.delete(realmGlobal);

followers.newElement = (element, name) => {
  hookPrototypes(getPrototypeOf(element));
  noticeLoadingElement(element, name);
  if (name === "IFRAME") followFrame(element);
};
followers.attribute = (element, name) => (startsWith(name, "on") ? noticeHandlerAttribute : noticeUrlAttribute)(element, name);
followers.children = noticeStyleChange;

hideStandIns();
hideFrames();
blockPopUps();
if (settings.skipsTime) hookClocks();
if (settings.platform) wrapMember(inWindow ? "Navigator" : "WorkerNavigator", "platform", { get: onCall(() => settings.platform) });
if (settings.asksAboutSockets) hookSockets();
hookTimers();
if (inWindow) hookFrames();
if (settings.graph) {
  wrapIndirections();
  if (inWindow) nameFilesOfErrors();
  hookListeners();
  if (inWindow) {
    hookMutators();
    hookStyles();
    hookFetchLater();
  }
  hookStorage();
  hookWatchedApis();
}
if (settings.graph && inWindow) recordDocuments();
else announce();

export const controls = bare({
  /** @type {(...args: Parameters<typeof settle>) => unknown} The hub's home answers for all its realms. */
  settle: (...args) => apply(homeRealm().settle, undefined, args),
  startAt,
  setSocketVerdict,

  /** Answers as soon as the thread is free. */
  ping: () => "",
  holdsUnrecorded,
  tcfString,
  releaseContent,
  scrollOn,
  forgetSession,
  callbacksAsListeners,

  /** @param {Element} element */
  identify(element) {
    drain();
    return idOf(element) ? `[${hub.id},${idOf(element)}]` : "null";
  },

  /**
   * Ends the recording and reads the page in the same task, so that the two agree.
   * @param {string[] | null} xpaths null for no snapshot
   */
  finish(xpaths) {
    if (!hub.stopped && homeRealm() === realm) {
      hub.acting = null;
      sendDeferredFetches();
      if (hub.observer || (settings.graph && !inWindow)) catchUp();
      flush();
      hub.stopped = true;
    }
    return xpaths ? snapshot(xpaths, lostContent()) : "";
  },
});
