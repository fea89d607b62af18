// Starts and ends the record of each document that a window shows.

import { frameHtmlEvent, lastHtmlEvent, totalsEvent, windowDocumentEvent } from "../core/events.js";
import { PARSER, UNKNOWN, hub, idOf, isAlive, isReused, realm } from "../core/hub.js";
import {
  addListener, contentTypeOf, dispatch, forEachMatch, inWindow, isTop, list, member, originOf, readyStateOf, realmGlobal, urlOf,
  windowAccessor,
} from "../core/natives.js";
import { actAs, announce, append, emit, flush } from "../core/stream.js";
import { reportUnfinishedLoads } from "./loads.js";
import { assignId, drain, observe, observeFromThisRealm, reconcile, reportDescendants } from "./tree.js";
import { sendDeferredFetches } from "../hooks/fetch_later.js";
import { forgetListeners } from "../hooks/listeners.js";
import { wellFormed } from "../page/looks.js";
import { collectShadowRoots, serializeDocument } from "../page/snapshot.js";
import { countPendingTimers } from "../page/timers.js";

const frameElementOf = windowAccessor("frameElement");

function onReadyStateChange() {
  noticeDocument();
  drain();
  const current = /** @type {Document} */ (realm.document);
  if (readyStateOf(current) !== "loading") hub.parsing.delete(current);
}

/** `document.open` erases these listeners, so they are added again after it. */
function followParser() {
  const current = /** @type {Document} */ (realm.document);
  if (readyStateOf(current) === "loading") hub.parsing.add(current);
  addListener(realmGlobal, "readystatechange", onReadyStateChange, true);
}

/** Markup gives a frame its blank document before the observer hears of the frame's element. */
let awaitsOwner = false;

function adoptDocument() {
  realm.document = document;
  realm.secluded = urlOf(document) === "about:blank";
  hub.realmOfDocument.set(document, realm);
}

function reportDocument() {
  const current = document;
  drain();
  const owner = frameElementOf();
  const site = hub.acting?.site ?? PARSER;
  awaitsOwner = false;
  adoptDocument();
  realm.documentId = assignId(current);
  announce();
  actAs(site);
  emit(windowDocumentEvent(realm.documentId, originOf(), owner ? idOf(owner) : 0));
  actAs(site, realm.secluded ? "blank" : "");
  observe(current);
  reportDescendants(current);
  followParser();
}

const NativeEvent = Event;
const rootElementOf = member("Document", "documentElement");
let probeHeard = false;
/** @type {{root: Element | null} | null} What the document held before the running call, which may reopen it. */
let beforeCall = null;

/**
 * Runs `open` or `write`. A script that they write must find the old listeners forgotten already.
 * @param {() => unknown} run
 */
export function mayReopen(run) {
  const before = (beforeCall = { root: rootElementOf(document) });
  try {
    return run();
  } finally {
    noticeReopening(before);
  }
}

/** @param {{root: Element | null}} before */
function noticeReopening({ root }) {
  beforeCall = null;
  // Only a call that really started over has erased our listener.
  probeHeard = false;
  dispatch(realmGlobal, new NativeEvent(settings.secret));
  if (probeHeard) return;
  // Changes count as made since the act before theirs, and a written script's request has left already.
  drain();
  actAs(hub.acting?.site ?? UNKNOWN);
  forgetListeners(realmGlobal);
  forgetListeners(document);
  if (root) {
    forgetListeners(root);
    const trees = collectShadowRoots(root, list(root));
    for (let i = 0; i < trees.length; i++) forEachMatch(trees[i], "*", forgetListeners);
  }
  followParser();
  listenToWindow();
}

/** A frame's first real document can take over its initial one's window, where we already ran. */
export function noticeDocument() {
  if (beforeCall) noticeReopening(beforeCall);
  if (awaitsOwner || isReused(realm)) {
    const { acting } = hub;
    drain();
    hub.acting = null;
    reportDocument();
    hub.acting = acting;
  }
}

/**
 * The window is navigating, so this is our last look at its document.
 * @param {Event} event
 */
function onPageHide(event) {
  if (hub.stopped || !event.isTrusted) return;
  noticeDocument();
  sendDeferredFetches(realm);
  if (isTop) {
    catchUp();
    append(lastHtmlEvent(currentHtml()));
  } else {
    drain();
    for (let i = 0; hub.observingRealm === realm && i < hub.realms.length; i++) {
      if (hub.realms[i] !== realm && isAlive(hub.realms[i])) hub.realms[i].observeFromThisRealm();
    }
  }
  flush();
}

function listenToWindow() {
  addListener(realmGlobal, settings.secret, () => { probeHeard = true; });
  addListener(realmGlobal, "pagehide", onPageHide, true);
}

export function reportFrameHtml() {
  if (!isTop && isAlive(realm) && contentTypeOf(document) === "text/html") append(frameHtmlEvent(realm.documentId, currentHtml()));
}

const currentHtml = () => wellFormed(serializeDocument(collectShadowRoots(document, list())));

/** Reports all that is still owed, so that the graph matches the DOM as it is now. */
export function catchUp() {
  if (inWindow) {
    for (let i = 0; i < hub.realms.length; i++) hub.realms[i].noticeDocument();
    drain();
    reconcile();
    reportUnfinishedLoads();
    for (let i = 0; settings.frameHtml && i < hub.realms.length; i++) hub.realms[i].reportFrameHtml();
  }
  append(totalsEvent(countPendingTimers(), 0, 0, 0));
}

export function recordDocuments() {
  listenToWindow();
  if (!hub.observingRealm || !isAlive(hub.observingRealm)) observeFromThisRealm();
  drain();
  const owner = frameElementOf();
  awaitsOwner = hub.acting !== null && owner !== null && !idOf(owner);
  if (!awaitsOwner) return reportDocument();
  adoptDocument();
  hub.afterAct.add(() => awaitsOwner && reportDocument());
}

/** A document with no script of its own has nothing to announce it, and its frame's parent may be about to reach in. */
export function followFrame(/** @type {Element} */ owner) {
  addListener(owner, "load", () => {
    for (let i = 0; i < hub.realms.length; i++) if (isReused(hub.realms[i])) hub.realms[i].noticeDocument();
  });
}
