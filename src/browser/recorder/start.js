// Installs the recorder in this realm, and makes the controls that Rust calls.

const isTop = inWindow && window.top === window;

/** @type {Realm} */
const realm = {
  get eldest() { return eldest ?? realm; },
  document: inWindow ? document : null,
  documentId: 0,
  secluded: false,
  send,
  trace,
  callSites,
  noticeDocument,
  currentDocument: () => document,
  invoke: (native, receiver, args) => apply(native, receiver, args),
  adopt: (callback) => (event) => callback(event),
  standIn,
  later: nativeQueueMicrotask,
  mayReopen,
};
hub.realms[hub.realms.length] = realm;
hub.realmOfPrototype.set(Array.prototype, realm).set(Object.prototype, realm);
// A frame's `window` is the same object after it navigates, but has lost its listeners.
hub.listeners.delete(realmGlobal);

/**
 * The window is navigating, so this is our last look at its document.
 * @param {Event} event
 */
function onPageHide(event) {
  if (hub.stopped || !event.isTrusted) return;
  noticeDocument();
  if (isTop) {
    catchUp();
    append([EVENT.lastHtml, wellFormed(serializeDocument(collectShadowRoots(document, list())))]);
  } else {
    drain();
  }
  flush();
}

function listenToWindow() {
  addListener(realmGlobal, settings.secret, () => { probeHeard = true; });
  addListener(realmGlobal, "pagehide", onPageHide, true);
}

/** Reports all that is still owed, so that the graph matches the DOM as it is now. */
function catchUp() {
  if (inWindow) {
    for (let i = 0; i < hub.realms.length; i++) hub.realms[i].noticeDocument();
    drain();
    reconcile();
    reportUnfinishedLoads();
  }
  append([EVENT.totals, countPendingTimers(), 0, 0, 0, 0]);
}

hideStandIns();
hideFrames();
blockPopUps();
hookTimers();
if (settings.graph) {
  wrapIndirections();
  hookListeners();
  if (inWindow) {
    hookMutators();
    hookStyles();
  }
  hookStorage();
  hookWatchedApis();
  if (inWindow) {
    listenToWindow();
    recordDocuments();
  }
}

const controls = bare({
  /** Resolves when nothing is due. The hub's home answers for all its realms. */
  settle: () => new NativePromise((resolve) => (homeRealm() === realm ? whenIdle(() => resolve("")) : resolve(""))),

  /** Answers as soon as the thread is free. */
  ping: () => "",
  locate,
  scrollOn,
  forgetSession,

  /** @param {Element} element */
  identify(element) {
    drain();
    return `[${hub.id},${idOf(element)}]`;
  },

  /**
   * Ends the recording and reads the page in the same task, so that the two agree.
   * @param {string[] | null} xpaths null for no snapshot
   */
  finish(xpaths) {
    if (!hub.stopped && homeRealm() === realm) {
      hub.acting = null;
      if (hub.observer || (settings.graph && !inWindow)) catchUp();
      flush();
      hub.stopped = true;
    }
    return xpaths ? snapshot(xpaths) : "";
  },
});
