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

/** A frame's first real document can take over its initial one's window, where we already ran. */
function noticeDocument() {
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
