// Starts the record of each document that a window shows.

const frameElementOf = windowAccessor("frameElement");
const originOf = windowAccessor("origin");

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

function reportDocument() {
  const current = document;
  drain();
  const owner = frameElementOf();
  const site = hub.acting?.site ?? PARSER;
  realm.document = current;
  realm.secluded = urlOf(current) === "about:blank";
  hub.realmOfDocument.set(current, realm);
  // Rust knows the frame by the binding that this batch comes through, so no other may be in it.
  flush();
  actAs(site);
  realm.documentId = assignId(current);
  emit(EVENT.windowDocument, realm.documentId, originOf(), owner ? idOf(owner) : 0);
  flush(realm);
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
function mayReopen(run) {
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
function noticeDocument() {
  if (beforeCall) noticeReopening(beforeCall);
  if (isReused(realm)) {
    const { acting } = hub;
    drain();
    hub.acting = null;
    reportDocument();
    hub.acting = acting;
  }
}

function recordDocuments() {
  hub.observer ??= new MutationObserver((records) => {
    drain(records);
    pruneObserved();
  });
  reportDocument();
}
