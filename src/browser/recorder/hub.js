// The state that same-origin frames share, and the stream of events to Rust. Such frames hand nodes
// to each other, so they need one set of ids and one order. `capture/event.rs` defines the events.

const MAX_EVENTS = 5_000_000;
/** A script that spins or crashes the renderer loses no more than this of what it did. */
const BATCH_CHARS = 256 * 1024;
const BATCH_MS = 100;

/** Each event's place in `Event`. */
const EVENT = {
  act: 0, scriptName: 1, site: 2, tracedSite: 3, windowDocument: 4, detachedDocument: 5, element: 6, leaf: 7,
  fragment: 8, insert: 9, remove: 10, children: 11, adopt: 12, attribute: 13, attributes: 14, textEdit: 15,
  written: 16, wantsUrl: 17, styleText: 18, loaded: 19, queuedCode: 20, callbackText: 21, listenerAdded: 22,
  listenerRemoved: 23, listenerFired: 24, storage: 25, call: 26, settled: 27, lastHtml: 28, totals: 29,
};

/** @type {Site} */
const UNKNOWN = { id: 0, calls: null };
/** @type {Site} */
const PARSER = { id: 1, calls: null };

function newHub() {
  return {
    id: crypto.getRandomValues(new Uint32Array(1))[0],
    /** @type {Realm[]} */ realms: list(),
    /** @type {WeakMap<object, Realm>} Of arrays and of objects. */ realmOfPrototype: new SafeWeakMap(),
    /** @type {WeakMap<Document, Realm>} */ realmOfDocument: new SafeWeakMap(),
    secludedCaller: false,

    /** The next batch: see `capture/batch.rs`. What lies past `buffered` is an event that was broken off. */
    buffer: list(0),
    buffered: 1,
    bufferedChars: 0,
    bufferedSince: 0,
    flushQueued: false,
    events: 0,
    stopped: false,
    /** The actor that the stream last named, and when. */
    named: { site: -1, time: 0, via: "" },
    losses: { events: 0, calls: 0, values: 0, faults: 0 },

    /** @type {Map<string, Site>} */ sites: new SafeMap(),
    /** @type {Map<string, Map<string, number>>} */ callCounts: new SafeMap(),
    /** @type {Map<string, Map<string, number>>} By URL, then hash. */ scriptKeys: new SafeMap(),
    /** @type {Map<string, {element: number, repeated: boolean}>} */ scriptUrls: new SafeMap(),
    /** @type {Map<string, number>} */ functionTexts: new SafeMap(),
    lastSite: 1,
    lastCall: 0,
    lastScriptKey: 0,
    twinTraces: 0,
    /** @type {{site: Site, via: string, args: any[] | null} | null} The hook whose native is running. */
    acting: null,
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
    /** @type {MutationObserver | null} */ observer: null,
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

    /** @type {{realm: Realm, timers: typeof timers}[]} */ timers: list(),
    /** @type {Set<{due: number}>} */ holds: new SafeSet(),
    wantsFrame: false,
  };
}
/** @typedef {ReturnType<typeof newHub>} Hub */

/**
 * Asks the frames that we can reach for their hub, by an event whose name no page knows.
 * It goes to `performance` because `document.open` erases listeners on the window.
 * @returns {{hub?: Hub, eldest?: Realm}}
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

const { hub = newHub(), eldest } = findHub();
if (inWindow) {
  const detailOf = member("CustomEvent", "detail");
  addListener(performance, settings.secret, (/** @type {Event} */ event) => {
    detailOf(event).hub = hub;
    detailOf(event).eldest = realm.eldest;
  });
}

/** @param {Realm} other */
const isAlive = (other) => other.document === null || defaultViewOf(other.document) !== null || isReused(other);

/**
 * Whether a frame's first real document has taken over the window of its initial one.
 * @param {Realm} other
 */
function isReused(other) {
  return other.secluded && other.currentDocument() !== other.document;
}

/** A removed frame can neither send nor run microtasks, so the oldest live realm does both. */
function homeRealm() {
  for (let i = 0; i < hub.realms.length; i++) if (isAlive(hub.realms[i])) return hub.realms[i];
  return hub.realms[0];
}

/** @param {Realm} sender */
function flush(sender = homeRealm()) {
  // With every batch, as a frame or worker can go at any time.
  const { events, calls, values, faults } = hub.losses;
  if (events + calls + values + faults > 0) {
    append([EVENT.totals, 0, events, calls, values, faults]);
    hub.losses = { events: 0, calls: 0, values: 0, faults: 0 };
  }
  const { buffer, buffered } = hub;
  if (buffered === 1) return;
  buffer[0] = hub.id;
  buffer.length = buffered;
  const payload = quote(buffer);
  hub.buffer = list(0);
  hub.buffered = 1;
  hub.bufferedChars = 0;
  hub.named.site = -1;
  sender.send(payload);
}

/**
 * About how long these are as JSON. A batch must stay far below the longest string that V8 can make.
 * @param {Field[]} fields
 */
function charsIn(fields) {
  let chars = 0;
  for (let i = 0; i < fields.length; i++) {
    const field = fields[i];
    chars += typeof field === "string" ? field.length + 3 : typeof field === "object" && field ? charsIn(field) : 4;
  }
  return chars;
}

/**
 * Adds an event, even past the cap.
 * @param {Field[]} fields one of {@link EVENT}, then its fields
 */
function append(fields) {
  const { buffer } = hub;
  hub.bufferedChars += charsIn(fields);
  let end = hub.buffered;
  for (let i = 0; i < fields.length; i++) buffer[end++] = fields[i];
  hub.buffered = end;
}

/** @param {Field[]} fields */
function emit(...fields) {
  if (hub.stopped) return;
  if (++hub.events > MAX_EVENTS) hub.losses.events++;
  else append(fields);
  if (hub.events <= MAX_EVENTS + 1) queueFlush();
}

function queueFlush() {
  if (hub.flushQueued) return;
  hub.flushQueued = true;
  hub.bufferedSince = now();
  homeRealm().later(() => {
    hub.flushQueued = false;
    if (hub.justMade) drain();
    hub.justMade = null;
    flush();
  });
}

function flushIfDue() {
  if (hub.bufferedChars <= BATCH_CHARS && !(hub.flushQueued && hub.named.time - hub.bufferedSince > BATCH_MS)) return;
  hub.bufferedSince = hub.named.time;
  flush();
}

/**
 * Names the actor of the events that follow.
 * @param {Site} site
 * @param {string} via how it acts, where that matters: see `Via` in `capture/event.rs`
 */
function actAs(site, via = "") {
  // Rust takes a request for an element's only if no batch comes between the two.
  if (!hub.acting) flushIfDue();
  const time = now();
  const named = hub.named;
  if (named.site === site.id && named.via === via && time - named.time < 0.25) return;
  named.site = site.id;
  named.via = via;
  named.time = time;
  emit(EVENT.act, site.id, floor(time * 10), via);
}

/** A fault of ours is counted, and never reaches the page. */
function fault() {
  hub.losses.faults++;
}
