// Says what changed in the DOM. One MutationObserver watches every tree, and each drain of it is
// credited to one actor. Records are read after the fact, so a node met for the first time is
// reported as it stands now, and the records that built it are skipped.

import {
  attributeEvent, attributesEvent, childrenEvent, detachedDocumentEvent, elementEvent, fragmentEvent, insertEvent, leafEvent,
  removeEvent, textEditEvent,
} from "../core/events.js";
import { PARSER, UNKNOWN, hub, idOf, realm } from "../core/hub.js";
import {
  ATTRIBUTE, DOCTYPE, DOCUMENT, ELEMENT, FRAGMENT, INSTRUCTION, NativeWeakRef, SafeSet, XHTML, arrayIncludes, attributeOf, bare,
  contentTypeOf, currentScriptOf, dataOf, deref, endsWith, firstChildOf, forEachMatch, indexOf, list, listLength, localNameOf,
  max, member, namespaceOf, nextSiblingOf, nodeNameOf, nodeTypeOf, ownerDocumentOf, parentOf, readyStateOf, realmGlobal, rootOf,
  shadowRootOf, startsWith, startsWithAny, urlOf,
} from "../core/natives.js";
import { rewritable } from "../core/rewrites.js";
import { actAs, emit } from "../core/stream.js";

const OBSERVED = bare({ childList: true, subtree: true, attributes: true, characterData: true });
const MEDIA_TYPES = ["image/", "video/", "audio/"];
const SVG = "http://www.w3.org/2000/svg";

export const NativeObserver = /** @type {typeof MutationObserver} */ (realmGlobal.MutationObserver);
export const observeNode = member("MutationObserver", "observe");
const takeRecords = member("MutationObserver", "takeRecords");
export const disconnect = member("MutationObserver", "disconnect");
const recordType = member("MutationRecord", "type");
const recordTarget = member("MutationRecord", "target");
const recordAdded = member("MutationRecord", "addedNodes");
const recordRemoved = member("MutationRecord", "removedNodes");
const recordPrevious = member("MutationRecord", "previousSibling");
const recordAttribute = member("MutationRecord", "attributeName");
const recordNamespace = member("MutationRecord", "attributeNamespace");
const hasAttributes = member("Element", "hasAttributes");
const attributeNamesOf = member("Element", "getAttributeNames");
const namespacedAttributeOf = member("Element", "getAttributeNS");
const templateContentOf = member("HTMLTemplateElement", "content");
const shadowModeOf = member("ShadowRoot", "mode");
const newWalker = member("Document", "createTreeWalker");
const moveWalker = member("TreeWalker", "currentNode", "set");
const walkToChild = member("TreeWalker", "firstChild");
const walkToSibling = member("TreeWalker", "nextSibling");

/** What else is done as nodes are reported. It calls back into this file, so `start.js` fills it in. */
export const followers = /** @type {TreeFollowers} */ (bare({}));

/** @type {Set<Node> | null} Parents whose children the current drain may have reported out of order. */
let tangled = null;

/** @param {Node} node */
export function assignId(node) {
  hub.nodeIds.set(node, ++hub.lastNode);
  return hub.lastNode;
}

/** @param {Node} root */
export function observe(root) {
  observeNode(hub.observer, root, OBSERVED);
  hub.observed[hub.observed.length] = new NativeWeakRef(root);
}

/** The browser calls an observer only while the realm that made it lives, so another may have to take its place. */
export function observeFromThisRealm() {
  drain();
  if (hub.observer) disconnect(hub.observer);
  hub.observer = new NativeObserver((records) => {
    drain(records);
    pruneObserved();
  });
  hub.observingRealm = realm;
  hub.observedLimit = 0;
  pruneObserved();
}

/** Each delivery costs the browser a pass over all registrations, so drop those that a parent now covers. */
function pruneObserved() {
  if (hub.observed.length < hub.observedLimit) return;
  const before = hub.observed;
  const kept = new SafeSet();
  hub.observed = list();
  disconnect(hub.observer);
  for (let i = 0; i < before.length; i++) {
    const root = deref(before[i]);
    if (!root || parentOf(root) || kept.has(root)) continue;
    kept.add(root);
    observe(root);
  }
  hub.observedLimit = max(256, 2 * hub.observed.length);
}

/** @param {Document} owner */
export function documentId(owner) {
  return idOf(owner) || reportRoot(owner);
}

/**
 * `getAttribute` lower-cases the name, and so misses `setAttributeNS(null, "viewBox")` on HTML.
 * @type {(element: Element, name: string) => string}
 */
const valueOfAttribute = (element, name) => attributeOf(element, name) ?? namespacedAttributeOf(element, null, name) ?? "";

/** @param {Element} element */
export function reportAttributes(element) {
  const names = attributeNamesOf(element);
  const attributes = list();
  for (let i = 0; i < names.length; i++) attributes[i] = list(names[i], valueOfAttribute(element, names[i]));
  emit(attributesEvent(idOf(element), attributes));
}

/**
 * Reports one new node, without its children.
 * @param {Node} node
 * @param {number} parent 0 if it has none
 * @param {number} previous
 */
function reportNode(node, parent, previous) {
  const type = nodeTypeOf(node);
  const owner = parent ? 0 : documentId(ownerDocumentOf(node));
  const id = assignId(node);
  if (type === ELEMENT) {
    const name = nodeNameOf(node);
    const namespace = namespaceOf(node);
    const shortNamespace = namespace === XHTML ? "" : namespace === SVG ? "svg" : (namespace ?? "none");
    emit(elementEvent(id, owner, parent, previous, name, indexOf(name, ":") < 0 ? "" : localNameOf(node), shortNamespace));
    reportElementParts(/** @type {Element} */ (node), id, name, namespace);
  } else if (type === FRAGMENT) {
    emit(fragmentEvent(id, owner, 0, ""));
  } else {
    emit(leafEvent(id, owner, parent, previous, type, textOfLeaf(node, type)));
  }
  return id;
}

/** @type {(node: Node, type: number) => string} */
const textOfLeaf = (node, type) =>
  type === DOCTYPE ? nodeNameOf(node) : type === INSTRUCTION ? `${nodeNameOf(node)} ${dataOf(node)}` : dataOf(node);

/**
 * Reports what a new element has besides its children.
 * @param {Element} element
 * @param {number} id
 * @param {string} name
 * @param {string | null} namespace
 */
function reportElementParts(element, id, name, namespace) {
  followers.newElement(element, name);
  if (hasAttributes(element)) {
    const names = attributeNamesOf(element);
    for (let i = 0; i < names.length; i++) emit(attributeEvent(id, names[i], valueOfAttribute(element, names[i])));
    for (let i = 0; i < names.length; i++) followers.attribute(element, names[i]);
  }
  if (namespace === XHTML && (name === "TEMPLATE" || name === "template")) {
    reportHosted(templateContentOf(element), element, "template");
  }
  const shadow = shadowRootOf(element);
  if (shadow) reportShadowRoot(shadow, element);
}

/**
 * @param {ShadowRoot} shadow
 * @param {Element} host
 */
export function reportShadowRoot(shadow, host) {
  if (idOf(shadow)) return;
  hub.shadows.set(host, shadow);
  hub.hasShadows = true;
  reportHosted(shadow, host, shadowModeOf(shadow));
}

/**
 * @param {DocumentFragment} fragment
 * @param {Element} host
 * @param {string} kind
 */
function reportHosted(fragment, host, kind) {
  const owner = documentId(ownerDocumentOf(fragment));
  hub.hosts.set(fragment, host);
  emit(fragmentEvent(assignId(fragment), owner, idOf(host), kind));
  observe(fragment);
  reportDescendants(fragment);
}

/**
 * Reports all that is under a new node. It loops, as trees can be deeper than the stack.
 * @param {Node} top
 */
export function reportDescendants(top) {
  let parent = top;
  let parentId = idOf(top);
  let previous = 0;
  let node = firstChildOf(top);
  while (node) {
    let id = idOf(node);
    let child = null;
    if (id) {
      emit(insertEvent(id, parentId, previous));
      markTangled(parent);
    } else {
      id = reportNode(node, parentId, previous);
      child = firstChildOf(node);
    }
    if (child) {
      parent = node;
      parentId = id;
      previous = 0;
      node = child;
      continue;
    }
    previous = id;
    node = nextSiblingOf(node);
    while (!node && parent !== top) {
      previous = parentId;
      node = nextSiblingOf(parent);
      parent = parentOf(parent);
      parentId = idOf(parent);
    }
  }
}

/**
 * Reports a new tree that has no parent, and watches it from now on.
 * @param {Node} root
 */
function reportRoot(root) {
  if (nodeTypeOf(root) === DOCUMENT) emit(detachedDocumentEvent(assignId(root), urlOf(root), realm.documentId));
  else reportNode(root, 0, 0);
  observe(root);
  reportDescendants(root);
  return idOf(root);
}

/**
 * Reports the tree that holds a node, if it is new to us.
 * @param {Node} node
 * @param {Site} site
 * @param {string} via
 */
export function discover(node, site, via = "") {
  if (idOf(node) || nodeTypeOf(node) === ATTRIBUTE) return;
  const root = rootOf(node);
  if (idOf(root)) return;
  actAs(site, via);
  reportRoot(root);
}

/** @param {Node | null} parent */
function markTangled(parent) {
  if (parent) (tangled ??= new SafeSet()).add(parent);
}

/** @param {Node} parent */
function reportChildren(parent) {
  const ids = list();
  for (let child = firstChildOf(parent); child; child = nextSiblingOf(child)) ids[ids.length] = idOf(child);
  emit(childrenEvent(idOf(parent), ids));
}

/**
 * @param {MutationRecord} record
 * @param {Node} target
 * @param {number} lastOldNode
 */
function reportChildList(record, target, lastOldNode) {
  const parent = idOf(target);
  const removed = recordRemoved(record);
  for (let i = 0, count = listLength(removed); i < count; i++) {
    const node = removed[i];
    if (!idOf(node)) continue;
    emit(removeEvent(idOf(node), parent));
    if (!parentOf(node)) observe(node);
  }
  const added = recordAdded(record);
  const count = listLength(added);
  if (count === 0) return;
  const sibling = recordPrevious(record);
  if (hub.realms.length > 1) reachChildren(target, sibling, count);
  let previous = sibling ? idOf(sibling) : 0;
  for (let i = 0; i < count; i++) {
    const node = added[i];
    let id = idOf(node);
    if (!id && wasPassedIn(node)) id = reportUnknownOrigin(node);
    if (id) {
      if (id > lastOldNode) markTangled(parentOf(node));
      emit(insertEvent(id, parent, previous));
      hub.parserMade.delete(node);
    } else {
      id = reportNode(node, parent, previous);
      reportDescendants(node);
    }
    previous = id;
  }
  followers.children(target);
}

/**
 * A node gets its prototype from the realm of whatever first hands it out. The record and the parent
 * may both be another frame's, so new nodes are first reached by a walker of their own document.
 * @param {Node} parent
 * @param {Node | null} previous
 * @param {number} count
 */
function reachChildren(parent, previous, count) {
  const walker = newWalker(ownerDocumentOf(parent) ?? parent, parent);
  const follows = previous && parentOf(previous) === parent;
  if (follows) moveWalker(walker, previous);
  let node = follows ? walkToSibling(walker) : walkToChild(walker);
  for (let i = 1; node && i < count; i++) node = walkToSibling(walker);
}

/** A new node that the caller passed in was made before this call, in a way that we did not see. */
const wasPassedIn = (/** @type {Node} */ node) => hub.acting?.args && arrayIncludes(hub.acting.args, node);

/** @param {Node} node */
function reportUnknownOrigin(node) {
  const { site, via } = /** @type {NonNullable<typeof hub.acting>} */ (hub.acting);
  actAs(UNKNOWN);
  const id = reportNode(node, 0, 0);
  reportDescendants(node);
  actAs(site, via);
  return id;
}

/**
 * Rust keeps each value of a few attributes, so all of those must count towards the page's budget.
 * @param {Element} element
 * @param {string} name
 */
function attributeField(element, name) {
  const value = namespacedAttributeOf(element, null, name);
  return name === "src" || name === "rel" || startsWith(name, "on") ? value : rewritable(element, name, value);
}

/**
 * @param {MutationRecord} record
 * @param {Element} element
 */
function reportAttribute(record, element) {
  const name = recordAttribute(record);
  // The record lacks the prefix, which a removed attribute can no longer give.
  if (recordNamespace(record) !== null) reportAttributes(element);
  else emit(attributeEvent(idOf(element), name, attributeField(element, name)));
  followers.attribute(element, name);
}

/** The document whose parser could write to a node, also inside a template or shadow root. */
function parsedDocumentOf(/** @type {Node} */ node) {
  let root = rootOf(node);
  for (let host; (host = hub.hosts.get(root)); ) root = rootOf(host);
  return nodeTypeOf(root) === DOCUMENT ? root : ownerDocumentOf(root);
}

/**
 * Whether the parser can have made a change that no hook saw. It is never running while a script
 * is, as it lets us drain before each. It adds nodes and text, gives `html` and `body` attributes,
 * and moves nodes to mend misnested tags.
 * @param {MutationRecord} record
 * @param {Node} target
 */
function parserCanHaveMade(record, target) {
  const owner = parsedDocumentOf(target);
  // The browser lays out an image or a video that is opened as a document, also after it has loaded.
  if (recordType(record) === "attributes" && startsWithAny(contentTypeOf(owner), MEDIA_TYPES) && !endsWith(contentTypeOf(owner), "xml")) return true;
  if (!hub.parsing.has(owner) && readyStateOf(owner) !== "loading") return false;
  if (currentScriptOf(owner) && contentTypeOf(owner) === "text/html") return false;
  const type = recordType(record);
  if (type === "characterData") return true;
  if (type === "attributes") {
    const name = nodeNameOf(target);
    return name === "HTML" || name === "BODY" || hub.parserMade.has(target);
  }
  const removed = recordRemoved(record);
  return listLength(removed) === 0 || parentOf(removed[0]) !== null || nodeNameOf(removed[0]) === "BODY";
}

/**
 * `select[i] = new Option(…)` cannot be hooked. It goes to the option's maker, marked as inferred,
 * if nothing else was hooked in between.
 * @param {MutationRecord} record
 * @param {Node} target
 */
function actForNoHook(record, target) {
  const { justMade } = hub;
  if (justMade && nodeNameOf(target) === "SELECT" && parentOf(justMade.node) === target) actAs(justMade.site, "inferred");
  else actAs(parserCanHaveMade(record, target) ? PARSER : UNKNOWN);
}

/** @param {MutationRecord[]} records */
function report(records) {
  const { acting, lastNode: lastOldNode } = hub;
  tangled = null;
  if (acting) actAs(acting.site, acting.via);
  for (let i = 0; i < records.length; i++) {
    const record = records[i];
    const target = recordTarget(record);
    const id = idOf(target);
    if (id === 0 || id > lastOldNode) continue;
    if (!acting) actForNoHook(record, target);
    const type = recordType(record);
    if (type === "childList") {
      reportChildList(record, target, lastOldNode);
    } else if (type === "attributes") {
      reportAttribute(record, target);
    } else if (i + 1 === records.length || recordTarget(records[i + 1]) !== target || recordType(records[i + 1]) !== type) {
      // Each of a run of edits would give the same text, which is the one that the node has now.
      emit(textEditEvent(id, rewritable(target, "", textOfLeaf(target, nodeTypeOf(target)))));
      followers.children(parentOf(target));
    }
  }
  if (tangled) reportTangled(tangled, records, lastOldNode);
}

/**
 * Reports the children of the tangled parents, and of all others that gained or lost some.
 * @param {Set<Node>} parents
 * @param {MutationRecord[]} records
 * @param {number} lastOldNode
 */
function reportTangled(parents, records, lastOldNode) {
  for (let i = 0; i < records.length; i++) {
    const target = recordTarget(records[i]);
    if (recordType(records[i]) === "childList" && idOf(target) <= lastOldNode) parents.add(target);
  }
  parents.forEach((parent) => { if (idOf(parent)) reportChildren(parent); });
  tangled = null;
}

/**
 * Credits the changes so far to the running hook's caller, or else to the parser or to nobody.
 * @param {MutationRecord[]} records
 */
export function drain(records = hub.observer ? takeRecords(hub.observer) : []) {
  if (records.length === 0 || hub.stopped) return;
  try {
    report(records);
  } catch {
    hub.losses.faults++;
  }
}

/** Reports what makes no mutation record: SVG values, and declarative shadow roots that came late. */
export function reconcile() {
  const roots = hub.observed;
  for (let i = 0; i < roots.length; i++) {
    const root = deref(roots[i]);
    if (!root || (nodeTypeOf(root) !== DOCUMENT && !hub.hosts.has(root))) continue;
    forEachMatch(root, "*", (element) => {
      const shadow = shadowRootOf(element);
      if (shadow && !idOf(shadow) && idOf(element)) {
        actAs(PARSER);
        reportShadowRoot(shadow, element);
      }
    });
    actAs(UNKNOWN);
    forEachMatch(root, "svg, svg *", reportAttributes);
  }
}
