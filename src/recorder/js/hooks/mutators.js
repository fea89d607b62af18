// Says who changes the DOM. The members to hook come from the browser's own interfaces: every
// setter, and every method that is not known only to read.

import { callSites } from "../core/errors.js";
import { adoptEvent, deferredEvent, writtenEvent } from "../core/events.js";
import { PARSER, UNKNOWN, homeRealm, hub, idOf, realm } from "../core/hub.js";
import {
  apply, attributeOf, bare, closest, currentScriptOf, endsWith, getOwnPropertyDescriptor, getPrototypeOf, hasOwn, isObject,
  lowerCase, member, nodeNameOf, nodeTypeOf, ownNames, ownerDocumentOf, realmGlobal, setOf, setPrototypeOf, slice, startsWith,
  startsWithAny, trim,
} from "../core/natives.js";
import { actAs, emit } from "../core/stream.js";
import { TO_STRING_TAG, dataProperty, tagOf } from "../core/values.js";
import { constructNative, onCall, unwatched, wrapConstructor, wrapDescriptor, wrapMember } from "../core/wrap.js";
import { discover, documentId, drain, reportShadowRoot } from "../dom/tree.js";
import { acting, mutator, plainMutator } from "./acting.js";
import { callerOf, isNative } from "./caller.js";
import { HANDLER_PROPERTY } from "./listeners.js";
import { ATTRIBUTE_OBJECTS } from "./styles.js";
import { SVG_ACCESSOR } from "./svg.js";

/**
 * Hooked before the page runs, as scripts keep and wrap these natives. Making every element interface would
 * cost more than most pages do, so each of the others is hooked when its first element is reported.
 */
const EARLY_INTERFACES = [
  "Node", "Element", "Document", "DocumentFragment", "DocumentType", "ShadowRoot", "CharacterData", "Text", "Attr",
  "ProcessingInstruction", "DOMImplementation", "DOMParser", "DOMTokenList", "NamedNodeMap", "Range", "Selection",
  "HTMLOptionsCollection", "HTMLElement", "HTMLAnchorElement", "HTMLIFrameElement", "HTMLImageElement",
  "HTMLInputElement", "HTMLLinkElement", "HTMLScriptElement",
];
/** The first words of methods that only read, and the other such methods. */
const READING_VERBS = setOf(
  "constructor get has is query contains matches closest compare lookup item named check scroll supports entries keys values " +
  "for to element elements caret computed evaluate intersects substring",
);
const READING_METHODS = setOf("webkitMatchesSelector createEvent createRange createTreeWalker createNodeIterator createExpression createNSResolver");
/** The first words of methods that hand back a node which they may have just made. */
const MAKING_VERBS = setOf("create clone import parse extract split");
/** Scripts that these parse never run. */
const INERT_PARSERS = setOf("insertAdjacentHTML setHTML setHTMLUnsafe parseFromString parseHTML parseHTMLUnsafe");

/** @param {string} via */
const maker = (via) =>
  mutator(via, (result, _, site) => {
    if (isObject(result) && isNode(result)) discover(result, site, via);
  });

/** @type {(value: object) => value is Node} */
function isNode(value) {
  try {
    return nodeTypeOf(value) > 0;
  } catch {
    return false;
  }
}

const NOTHING = bare({});
const PLAIN = { value: plainMutator };
const MAKER = { value: maker("") };
const MARKUP = { value: maker("markup"), set: mutator("markup") };

/** @type {(native: AnyFunction, receiver: any, args: any[]) => unknown} */
function callOpener(native, receiver, args) {
  const owner = hub.realmOfDocument.get(receiver);
  const run = () => apply(native, receiver, args);
  return owner ? owner.mayReopen(run) : run();
}

const reopening = onCall(function trap(native, receiver, args) {
  return acting(trap, args, "write", () => callOpener(native, receiver, args));
});
const trustedHtmlText = member("TrustedHTML", "toString");

/**
 * What `document.write` makes of an argument, where that runs none of the page's code.
 * @param {unknown} given
 */
function writtenText(given) {
  try {
    return isObject(given) ? trustedHtmlText(given) : `${given}`;
  } catch {
    return "";
  }
}

/**
 * Markup behind a blocking script is parsed after the call has returned, and only its text says whose it is.
 * @param {string} ending
 */
function writer(ending) {
  return onCall(function trap(native, receiver, args) {
    acting(trap, args, "write", (site) => {
      let text = "";
      for (let i = 0; i < args.length; i++) text += writtenText(args[i]);
      actAs(site, "write");
      if (idOf(receiver)) emit(writtenEvent(idOf(receiver), idOf(currentScriptOf(receiver)), text + ending));
      callOpener(native, receiver, args);
    });
  });
}

const formActionOf = member("HTMLFormElement", "action");
/** The navigation starts later, with no stack. */
const submitting = mutator("", (_, form, site) => {
  actAs(site);
  emit(deferredEvent("form", realm.documentId, formActionOf(form)));
});

const internalShadowOf = member("ElementInternals", "shadowRoot");

/** @type {Record<string, Handlers>} Members that need more than a drain. */
const SPECIAL_MUTATORS = bare({
  "Document.write": { value: writer("") },
  "Document.writeln": { value: writer("\n") },
  "Document.open": { value: reopening },
  "Document.close": { value: mutator("write") },
  "Document.adoptNode": {
    value: mutator("", (node, receiver, site) => {
      actAs(site);
      if (idOf(node)) emit(adoptEvent(idOf(node), documentId(receiver)));
    }),
  },
  "Element.attachShadow": {
    value: mutator("", (shadow, host, site) => {
      discover(host, UNKNOWN);
      actAs(site);
      reportShadowRoot(shadow, host);
    }),
  },
  // The only way to a closed shadow root that the parser made.
  "HTMLElement.attachInternals": {
    value: mutator("", (internals, host) => {
      const shadow = internalShadowOf(internals);
      if (!shadow || !idOf(host)) return;
      actAs(PARSER);
      reportShadowRoot(shadow, host);
    }),
  },
  "HTMLFormElement.submit": { value: submitting },
  // A click on a `javascript:` link runs later, with no stack.
  "HTMLElement.click": {
    value: mutator("", (_, element, site) => {
      const link = closest(element, "a[href], area[href]");
      if (link && startsWith(lowerCase(trim(attributeOf(link, "href"))), "javascript:")) {
        actAs(site);
        emit(deferredEvent("url", idOf(link) || realm.documentId, attributeOf(link, "href")));
      }
    }),
  },
});

const SETTER_ONLY = bare({ set: plainMutator });

/**
 * @param {string} owner
 * @param {string} name
 * @param {PropertyDescriptor} descriptor
 * @returns {Handlers}
 */
function handlersFor(owner, name, descriptor) {
  if (startsWith(name, "on")) return HANDLER_PROPERTY;
  if (name === "style" || name === "dataset") return ATTRIBUTE_OBJECTS[name];
  if (!hasOwn(descriptor, "value")) {
    if (name === "innerHTML" || name === "outerHTML") return MARKUP;
    return name === "cookie" ? NOTHING : startsWith(owner, "SVG") ? SVG_ACCESSOR : SETTER_ONLY;
  }
  if (INERT_PARSERS.has(name)) return MARKUP;
  const verb = firstWordOf(name);
  if (READING_VERBS.has(verb) || READING_METHODS.has(name) || startsWith(name, "createSVG")) return NOTHING;
  return SPECIAL_MUTATORS[`${owner}.${name}`] ?? (MAKING_VERBS.has(verb) ? MAKER : PLAIN);
}

/** @param {string} name in camel case */
function firstWordOf(name) {
  let end = 0;
  while (end < name.length && name[end] >= "a") end++;
  return slice(name, 0, end);
}

/**
 * Hooks a prototype of the browser's, and those above it. The page may already be running.
 * @param {object | null} first
 */
export function hookPrototypes(first) {
  for (let prototype = first; prototype && !hub.hooked.has(prototype); prototype = getPrototypeOf(prototype)) {
    hub.hooked.add(prototype);
    const owner = hasOwn(prototype, TO_STRING_TAG) ? tagOf(prototype) : "";
    if (owner === "" || owner === "EventTarget") continue;
    const type = dataProperty(prototype, "constructor");
    // A page's own class can have a tag too.
    const mayBeThePages = typeof type === "function" && !isNative(type);
    inheritFromStandIn(type);
    const names = ownNames(prototype);
    for (let i = 0; i < names.length; i++) {
      if (unwatched.size > 0 && unwatched.has(`${owner}.${names[i]}`)) continue;
      const descriptor = /** @type {PropertyDescriptor} */ (getOwnPropertyDescriptor(prototype, names[i]));
      if (mayBeThePages && !isNativeMember(descriptor)) continue;
      wrapDescriptor(prototype, names[i], descriptor, handlersFor(owner, names[i], descriptor));
    }
  }
}

/** @param {PropertyDescriptor} descriptor */
function isNativeMember(descriptor) {
  const code = hasOwn(descriptor, "value") ? descriptor.value : (descriptor.set ?? descriptor.get);
  return typeof code === "function" && !hub.pageProxies.has(code) && !hub.originals.has(code) && isNative(code);
}

/** Customized built-in elements run the page's code before we have seen one of their kind. */
function hookEveryElement() {
  const names = ownNames(realmGlobal);
  for (let i = 0; i < names.length; i++) {
    const isElement = endsWith(names[i], "Element") && startsWithAny(names[i], ["HTML", "SVG", "MathML"]);
    const type = isElement ? dataProperty(realmGlobal, names[i]) : undefined;
    const prototype = isObject(type) ? dataProperty(type, "prototype") : undefined;
    if (isObject(prototype)) hookPrototypes(prototype);
  }
}

/** @type {(native: any, args: any[], newTarget: any) => object} */
function constructNode(native, args, newTarget) {
  return acting(constructNode, args, "", (site) => {
    const node = constructNative(native, args, newTarget);
    discover(node, site);
    if (nodeNameOf(node) !== "OPTION") return node;
    hub.justMade = { node, site };
    homeRealm().later(() => {
      drain();
      hub.justMade = null;
    });
    return node;
  });
}

/**
 * A custom element's `super()`. The element's maker is whoever asked for it: the running hook's
 * caller, the parser if only constructors are on the stack, or else the script that said `new`.
 * @type {(native: any, args: any[], newTarget: any) => object}
 */
function constructCustomElement(native, args, newTarget) {
  realm.noticeDocument();
  drain();
  const element = constructNative(native, args, newTarget);
  if (idOf(element)) return element;
  if (hub.acting) {
    discover(element, hub.acting.site, hub.acting.via);
  } else if (hub.parsing.has(ownerDocumentOf(element)) && onlyConstructors(callSites(constructCustomElement))) {
    hub.parserMade.add(element);
    discover(element, PARSER);
  } else {
    discover(element, callerOf(constructCustomElement, args));
  }
  return element;
}

/** @param {CallSite[] | null} frames */
function onlyConstructors(frames) {
  if (!frames) return false;
  for (let i = 0; i < frames.length; i++) {
    if (!frames[i].isConstructor() && frames[i].getLineNumber() !== null) return false;
  }
  return true;
}

const defining = onCall(function trap(native, receiver, args) {
  if (!hasCustomElements) hookEveryElement();
  hasCustomElements = true;
  return acting(trap, args, "", () => apply(native, receiver, args));
});
let hasCustomElements = false;

export function hookMutators() {
  for (const owner of EARLY_INTERFACES) hookPrototypes(realmGlobal[owner].prototype);
  for (const name of ["transformToFragment", "transformToDocument"]) wrapMember("XSLTProcessor", name, MAKER);
  wrapMember("EventTarget", "dispatchEvent", PLAIN);
  wrapMember("CustomElementRegistry", "define", { value: defining });
  wrapMember("Document", "parseHTML", MARKUP);
  wrapMember("Document", "parseHTMLUnsafe", MARKUP);
  wrapMember("XMLHttpRequest", "responseXML", { get: MARKUP.value });
  wrapMember("XMLHttpRequest", "response", { get: parsedResponse });

  for (const name of ["Image", "Audio", "Option", "Text", "Comment", "DocumentFragment", "Document"]) {
    wrapConstructor(name, constructNode);
  }
  wrapConstructor("HTMLElement", constructCustomElement);
  for (const name of [...EARLY_INTERFACES, "CDATASection", "HTMLDocument", "XMLDocument"]) inheritFromStandIn(realmGlobal[name]);
}

/** @param {unknown} type a constructor whose parent the page may know by our stand-in */
function inheritFromStandIn(type) {
  const parent = isObject(type) && hub.standIns.get(/** @type {object} */ (getPrototypeOf(type)));
  if (parent) setPrototypeOf(/** @type {object} */ (type), parent);
}

const responseTypeOf = member("XMLHttpRequest", "responseType");
const parsedResponse = onCall(function trap(native, receiver, args) {
  const response = apply(native, receiver, args);
  if (response && responseTypeOf(receiver) === "document" && !idOf(response)) {
    discover(response, callerOf(trap, args), "markup");
  }
  return response;
});
