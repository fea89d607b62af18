// The state that same-origin frames share. Such frames hand nodes to each other, so they need one set of ids
// and one order of events.

import {
  SafeMap, SafeSet, SafeWeakMap, SafeWeakSet, addListener, defaultViewOf, dispatch, getOwnPropertyDescriptor, getPrototypeOf,
  inWindow, list, member, uncurry,
} from "./natives.js";

/** @type {Site} */
export const UNKNOWN = { id: 0, calls: null, repeats: null };
/** @type {Site} */
export const PARSER = { id: 1, calls: null, repeats: null };

function newHub() {
  return {
    id: crypto.getRandomValues(new Uint32Array(1))[0],
    /** @type {Realm[]} */ realms: list(),
    /** @type {WeakMap<object, Realm>} Of arrays and of objects. */ realmOfPrototype: new SafeWeakMap(),
    /** @type {WeakMap<Document, Realm>} */ realmOfDocument: new SafeWeakMap(),
    secludedCaller: false,

    /** The next batch: see `batch.rs`. What lies past `buffered` is an event that was broken off. */
    buffer: list(0),
    buffered: 1,
    bufferedChars: 0,
    sentChars: 0,
    bufferedSince: 0,
    flushQueued: false,
    events: 0,
    stopped: false,
    /** The actor that the stream last named, and when. */
    named: { site: -1, time: 0, via: "" },
    losses: { events: 0, values: 0, faults: 0 },

    /** @type {Map<string, Site>} */ sites: new SafeMap(),
    /** @type {Map<string, Map<string, number>>} */ callCounts: new SafeMap(),
    /** @type {Map<string, Map<string, number>>} By URL, then hash. */ scriptKeys: new SafeMap(),
    /** @type {Map<string, {element: number, repeated: boolean}>} */ scriptUrls: new SafeMap(),
    /** @type {Map<string, number>} */ functionTexts: new SafeMap(),
    /** @type {WeakMap<Function, number>} */ functionIds: new SafeWeakMap(),
    /** @type {Function[]} The callbacks whose scripts the browser will be asked for. */ functions: list(),
    /** @type {Set<Repeats>} Those with a count that is yet to be sent. */ repeats: new SafeSet(),
    lastSite: 1,
    lastCall: 0,
    lastScriptKey: 0,
    twinTraces: 0,
    /** @type {{site: Site, via: string, args: any[] | null} | null} The hook whose native is running. */
    acting: null,
    /** @type {Set<() => unknown>} What is to run once the changes of the running hook are reported. */
    afterAct: new SafeSet(),
    /** @type {{node: Node, site: Site} | null} The node from the last hook in this run of script, if that was a `new`. */
    justMade: null,
    /** @type {Site | null} Who registered the native that is running as a callback. */
    registrar: null,

    /** @type {WeakMap<object, any>} From our stand-in to what it stands for. */ originals: new SafeWeakMap(),
    /** @type {WeakMap<object, any>} */ standIns: new SafeWeakMap(),
    /** @type {WeakSet<object>} Prototypes. */ hooked: new SafeWeakSet(),
    /** @type {WeakMap<Function, Function>} */ boundTargets: new SafeWeakMap(),
    /** @type {WeakMap<object, Realm>} With the realm that made each. */ pageProxies: new SafeWeakMap(),

    /** @type {WeakMap<Node, number>} */ nodeIds: new SafeWeakMap(),
    lastNode: 0,
    /** @type {WeakMap<object, Map<string, {id: number, value: string}>>} See `rewrites.js`. */ longValues: new SafeWeakMap(),
    lastSlot: 0,
    /** @type {MutationObserver | null} */ observer: null,
    /** @type {Realm | null} The one that made it. */ observingRealm: null,
    /** @type {WeakRef<Node>[]} */ observed: list(),
    observedLimit: 0,
    /** @type {WeakMap<Node, Node>} From a shadow root or template content to its element. */ hosts: new SafeWeakMap(),
    /** @type {WeakMap<Element, ShadowRoot>} */ shadows: new SafeWeakMap(),
    hasShadows: false,
    /** @type {Set<Document>} */ parsing: new SafeSet(),
    /** @type {WeakSet<Node>} Custom elements that the parser has made and not yet inserted. */ parserMade: new SafeWeakSet(),
    /** @type {Set<Element>} */ unloaded: new SafeSet(),
    /** @type {WeakMap<object, Element>} */ svgOwners: new SafeWeakMap(),
    /** @type {Element | null} The element whose list of values was read last. */ lastSvgList: null,

    /** @type {WeakMap<object, Map<string, Map<unknown, Listener>>>} */ listeners: new SafeWeakMap(),
    lastListener: 0,
    hasHandlerAttributes: false,

    /** @type {WeakMap<object, {area: string, realm: Realm}>} Keyed by the browser's own object. */
    storageAreas: new SafeWeakMap(),

    /** @type {{realm: Realm, timers: Map<number, Timer>}[]} */ timers: list(),
    /** @type {Set<{due: number}>} */ holds: new SafeSet(),
    timersStarted: 0,
    /** No timer that the browser lacks for the moment is due before this. */
    nextHeldTimer: Infinity,
    holdsMade: 0,
    wantsFrame: false,
    watchesLayout: false,
    /** How far the page's clock is ahead of the real one. */
    skipped: 0,
    /** @type {{at: number, skipped: number}[]} The real time of each skip, and the sum so far. */ skips: list(),
    /** @type {Map<() => void, Realm>} Each sends a request that a realm put off. */ deferredFetches: new SafeMap(),
  };
}

/**
 * Asks the frames that we can reach for their hub, by an event whose name no page knows.
 * It goes to `performance` because `document.open` erases listeners on the window.
 * @returns {{hub?: ReturnType<typeof newHub>, eldest?: Realm}}
 */
function findHub() {
  /** @type {ReturnType<typeof findHub>} */
  const detail = {};
  if (!inWindow || window.parent === window) return detail;
  const performanceOf = uncurry(/** @type {any} */ (getOwnPropertyDescriptor(window, "performance")).get);
  const frameCountOf = uncurry(/** @type {any} */ (getOwnPropertyDescriptor(window, "length")).get);
  const candidates = [window.parent, /** @type {Window} */ (window.top)];
  for (const other of candidates) {
    // A cross-origin window has no prototype. Only such a window's `length` is safe from the page.
    const reachable = getPrototypeOf(other) !== null;
    if (reachable) dispatch(performanceOf(other), new CustomEvent(settings.secret, { detail }));
    if (detail.hub) return other === window.parent || other === window.top ? detail : { hub: detail.hub };
    for (let i = 0, count = reachable ? frameCountOf(other) : other.length; i < count; i++) candidates.push(other[i]);
  }
  return detail;
}

const shared = findHub();
export const hub = shared.hub ?? newHub();

/** This window or worker. `start.js` gives it the methods that other realms call. */
export const realm = /** @type {Realm} */ ({
  get eldest() { return shared.eldest ?? realm; },
  document: inWindow ? document : null,
  documentId: 0,
  secluded: false,
  send,
});
if (inWindow) {
  const detailOf = member("CustomEvent", "detail");
  addListener(performance, settings.secret, (/** @type {Event} */ event) => {
    detailOf(event).hub = hub;
    detailOf(event).eldest = realm.eldest;
  });
}

/** @param {Realm} other */
export const isAlive = (other) => other.document === null || defaultViewOf(other.document) !== null || isReused(other);

/**
 * Whether a frame's first real document has taken over the window of its initial one.
 * @param {Realm} other
 */
export function isReused(other) {
  return other.secluded && other.currentDocument() !== other.document;
}

/** A removed frame can neither send nor run microtasks, so the oldest live realm does both. */
export function homeRealm() {
  for (let i = 0; i < hub.realms.length; i++) if (isAlive(hub.realms[i])) return hub.realms[i];
  return hub.realms[0];
}

/** @param {Node} node */
export const idOf = (node) => hub.nodeIds.get(node) ?? 0;

/** @param {any} value */
export const originalOf = (value) => hub.originals.get(value) ?? value;
