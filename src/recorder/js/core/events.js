// Written from `schema.rs` by its test. Each function gives an event as the fields that go into a batch.

/** @type {(site: number, tenths: number, via: string) => Field[]} */
export const actEvent = (site, tenths, via) => [0, site, tenths, via];

/** @type {(id: number, hash: string, url: string) => Field[]} */
export const scriptNameEvent = (id, hash, url) => [1, id, hash, url];

/** @type {(id: number, document: number, running: number, position: number, stack: string) => Field[]} */
export const siteEvent = (id, document, running, position, stack) => [2, id, document, running, position, stack];

/** @type {(id: number, running: number, fallback: number) => Field[]} */
export const tracedSiteEvent = (id, running, fallback) => [3, id, running, fallback];

/** @type {(id: number, origin: string, owner: number) => Field[]} */
export const windowDocumentEvent = (id, origin, owner) => [4, id, origin, owner];

/** @type {(id: number, url: string, maker: number) => Field[]} */
export const detachedDocumentEvent = (id, url, maker) => [5, id, url, maker];

/** @type {(id: number, document: number, parent: number, previous: number, name: string, localName: string, namespace: string) => Field[]} */
export const elementEvent = (id, document, parent, previous, name, localName, namespace) => [6, id, document, parent, previous, name, localName, namespace];

/** @type {(id: number, document: number, parent: number, previous: number, nodeType: number, data: string) => Field[]} */
export const leafEvent = (id, document, parent, previous, nodeType, data) => [7, id, document, parent, previous, nodeType, data];

/** @type {(id: number, document: number, host: number, kind: string) => Field[]} */
export const fragmentEvent = (id, document, host, kind) => [8, id, document, host, kind];

/** @type {(node: number, parent: number, previous: number) => Field[]} */
export const insertEvent = (node, parent, previous) => [9, node, parent, previous];

/** @type {(node: number, parent: number) => Field[]} */
export const removeEvent = (node, parent) => [10, node, parent];

/** @type {(parent: number, children: number[]) => Field[]} */
export const childrenEvent = (parent, children) => [11, parent, children];

/** @type {(node: number, document: number) => Field[]} */
export const adoptEvent = (node, document) => [12, node, document];

/** @type {(element: number, name: string, value: Field) => Field[]} */
export const attributeEvent = (element, name, value) => [13, element, name, value];

/** @type {(element: number, attributes: string[][]) => Field[]} */
export const attributesEvent = (element, attributes) => [14, element, attributes];

/** @type {(node: number, data: Field) => Field[]} */
export const textEditEvent = (node, data) => [15, node, data];

/** @type {(document: number, running: number, text: string) => Field[]} */
export const writtenEvent = (document, running, text) => [16, document, running, text];

/** @type {(element: number, url: string) => Field[]} */
export const wantsUrlEvent = (element, url) => [17, element, url];

/** @type {(element: number, css: string, base: string) => Field[]} */
export const styleTextEvent = (element, css, base) => [18, element, css, base];

/** @type {(document: number, css: string, base: string) => Field[]} */
export const ruleTextEvent = (document, css, base) => [19, document, css, base];

/** @type {(element: number, url: string, outcome: string) => Field[]} */
export const loadedEvent = (element, url, outcome) => [20, element, url, outcome];

/** @type {(kind: string, document: number, text: string) => Field[]} */
export const deferredEvent = (kind, document, text) => [21, kind, document, text];

/** @type {(id: number, text: string) => Field[]} */
export const callbackTextEvent = (id, text) => [22, id, text];

/** @type {(id: number, node: number, target: string, event: string, text: number, callback: number, element: number) => Field[]} */
export const listenerAddedEvent = (id, node, target, event, text, callback, element) => [23, id, node, target, event, text, callback, element];

/** @type {(id: number, cause: string) => Field[]} */
export const listenerRemovedEvent = (id, cause) => [24, id, cause];

/** @type {(id: number, isTrusted: boolean) => Field[]} */
export const listenerFiredEvent = (id, isTrusted) => [25, id, isTrusted];

/** @type {(area: string, access: string, document: number, key: string, value: Field) => Field[]} */
export const storageEvent = (area, access, document, key, value) => [26, area, access, document, key, value];

/** @type {(id: number, document: number, name: string, isBuiltin: boolean, args: string, result: string | null, threw: boolean, wasCut: boolean) => Field[]} */
export const callEvent = (id, document, name, isBuiltin, args, result, threw, wasCut) => [27, id, document, name, isBuiltin, args, result, threw, wasCut];

/** @type {(call: number, value: string) => Field[]} */
export const settledEvent = (call, value) => [28, call, value];

/** @type {(call: number, count: number) => Field[]} */
export const repeatedEvent = (call, count) => [29, call, count];

/** @type {(html: string) => Field[]} */
export const lastHtmlEvent = (html) => [30, html];

/** @type {(document: number, html: string) => Field[]} */
export const frameHtmlEvent = (document, html) => [31, document, html];

/** @type {(timersPending: number, eventsDropped: number, valuesCut: number, faults: number) => Field[]} */
export const totalsEvent = (timersPending, eventsDropped, valuesCut, faults) => [32, timersPending, eventsDropped, valuesCut, faults];
