// `style.color = …` and `dataset.x = …` have no setter to wrap, so the page gets a stand-in for
// the whole object. Style sheets are hooked only for the URLs that a script puts in them.

import { ruleTextEvent } from "../core/events.js";
import { originalOf, realm } from "../core/hub.js";
import { apply, argument, bare, defineProperty, deleteProperty, member, setProperty } from "../core/natives.js";
import { actAs, emit } from "../core/stream.js";
import {
  constructNative, forwarding, onCall, passThrough, sharedStandIn, wrapConstructor, wrapMember, wrapProperty,
} from "../core/wrap.js";
import { baseUrlOf, namesUrl } from "../dom/loads.js";
import { acting, plainMutator } from "./acting.js";
import { callerOf } from "./caller.js";

/** @type {(key: unknown) => string} */
const styleVia = (key) => (typeof key === "string" && key !== "cssText" ? `style ${key}` : "");

/**
 * @param {(key: unknown) => string} via
 * @returns {ProxyHandler<any>}
 */
function writesAttributes(via) {
  return forwarding({
    set: function set({ original: target }, key, value, receiver) {
      return acting(set, null, via(key), () => setProperty(target, key, value, originalOf(receiver)));
    },
    defineProperty: function define({ original: target }, key, descriptor) {
      return acting(define, null, via(key), () => defineProperty(target, key, bare(descriptor)));
    },
    deleteProperty: function remove({ original: target }, key) {
      return acting(remove, null, via(key), () => deleteProperty(target, key));
    },
  });
}

/** @param {ProxyHandler<any>} handler */
const givesStandIn = (handler) => onCall((native, receiver, args) => sharedStandIn(apply(native, receiver, args), handler));

/** @param {(args: any[]) => unknown} propertyOf */
const styleMutator = (propertyOf) =>
  onCall(function trap(native, receiver, args) {
    return acting(trap, args, styleVia(propertyOf(args)), () => apply(native, originalOf(receiver), args));
  });

export const ATTRIBUTE_OBJECTS = {
  style: { get: givesStandIn(writesAttributes(styleVia)), set: plainMutator },
  dataset: { get: givesStandIn(writesAttributes(() => "")) },
};

/**
 * Rules and fonts that a script makes are in no element, and their requests come with no stack.
 * @param {Function} trap
 * @param {any[]} args
 * @param {() => string | null} sheetUrl
 */
function noticeRules(trap, args, sheetUrl) {
  for (let i = 0; i < args.length; i++) {
    if (typeof args[i] !== "string" || !namesUrl(args[i])) continue;
    realm.noticeDocument();
    actAs(callerOf(trap, args));
    emit(ruleTextEvent(realm.documentId, args[i], sheetUrl() ?? baseUrlOf(document)));
  }
}

const sheetUrlOf = member("StyleSheet", "href");
const sheetOf = member("CSSRule", "parentStyleSheet");

/** @param {(receiver: any) => string | null} baseOf */
const addsRules = (baseOf) =>
  onCall(function trap(native, receiver, args) {
    const result = apply(native, receiver, args);
    noticeRules(trap, args, () => baseOf(receiver));
    return result;
  });

export function hookStyles() {
  for (const name of ["insertRule", "addRule"]) wrapMember("CSSStyleSheet", name, { value: addsRules(sheetUrlOf) });
  for (const name of ["replace", "replaceSync"]) wrapMember("CSSStyleSheet", name, { value: addsRules(() => null) });
  wrapMember("CSSGroupingRule", "insertRule", { value: addsRules((rule) => sheetOf(rule) && sheetUrlOf(sheetOf(rule))) });
  wrapConstructor("FontFace", function trap(native, args, newTarget) {
    noticeRules(trap, args, () => null);
    return constructNative(native, args, newTarget);
  });
  const ofFirstArgument = styleMutator((args) => argument(args, 0));
  const ofWholeStyle = styleMutator(() => null);
  const float = styleMutator(() => "float");
  const { prototype } = CSSStyleDeclaration;
  for (const name of Object.getOwnPropertyNames(prototype)) {
    if (name === "constructor") continue;
    const value = name === "setProperty" || name === "removeProperty" ? ofFirstArgument : passThrough;
    wrapProperty(prototype, name, { value, get: passThrough, set: name === "cssFloat" ? float : ofWholeStyle });
  }
  for (const name of ["set", "append", "delete"]) wrapMember("StylePropertyMap", name, { value: ofFirstArgument });
  wrapMember("StylePropertyMap", "clear", { value: ofWholeStyle });
}
