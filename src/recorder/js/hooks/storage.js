// Records every way to read and write cookies, local storage and session storage.

import { storageEvent } from "../core/events.js";
import { hub, idOf, originalOf, realm } from "../core/hub.js";
import {
  NativeDate, NativeProxy, SafeSet, apply, argument, bare, defineProperty, deleteProperty, getProperty, getPrototypeOf, hasOwn,
  hasProperty, inWindow, isArray, isObject, member, ownKeys, setProperty, toText, urlOf,
} from "../core/natives.js";
import { rewritable } from "../core/rewrites.js";
import { actAs, emit, thenReport } from "../core/stream.js";
import { dataProperty } from "../core/values.js";
import { constructNative, describeOwn, forwarding, onCall, sharedStandIn, wrapConstructor, wrapMember } from "../core/wrap.js";
import { callerOf } from "./caller.js";
import { newApi, reportCall, watchWebApi, whenSettled } from "./calls.js";

const storedItem = member("Storage", "getItem");

const { storageAreas } = hub;

/**
 * @param {Site} site
 * @param {string} area
 * @param {number} owner the document whose storage it is
 * @param {string} access
 * @param {string} key
 * @param {Field} value
 */
function reportAccess(site, area, owner, access, key, value = null) {
  actAs(site);
  emit(storageEvent(area, access, owner, key, value));
}

/**
 * Names the caller first, as that needs the most stack.
 * @template T
 * @param {Function} trap
 * @param {any[] | null} args
 * @param {object} storage
 * @param {string} access
 * @param {string | symbol | null} key anything but a string makes no access
 * @param {() => T} run
 */
function accessing(trap, args, storage, access, key, run) {
  const known = storageAreas.get(storage);
  if (!known || typeof key !== "string") return run();
  realm.noticeDocument();
  const site = callerOf(trap, args);
  return thenReport(run, () => {
    const value = access === "set" || access === "read" ? storedItem(storage, key) : null;
    reportAccess(site, known.area, known.realm.documentId, access, key, rewritable(storage, key, value));
  });
}

/** @type {(storage: object, key: string | symbol) => string | null} The key, unless it names a method. */
const itemNamed = (storage, key) => (typeof key === "string" && !hasProperty(/** @type {object} */ (getPrototypeOf(storage)), key) ? key : null);

/** `Object.keys` asks for each key's descriptor, without the script ever seeing the value. */
let keysBeingListed = new SafeSet();
const LISTING_KEYS = newApi("Storage.ownKeys");

const STORAGE_PROPERTIES = forwarding({
  get: function get({ original: storage }, key, receiver) {
    return accessing(get, null, storage, "read", itemNamed(storage, key), () => getProperty(storage, key, originalOf(receiver)));
  },
  has: function has({ original: storage }, key) {
    return accessing(has, null, storage, "read", itemNamed(storage, key), () => hasProperty(storage, key));
  },
  getOwnPropertyDescriptor: function describe({ original: storage }, key) {
    const item = keysBeingListed.delete(key) ? null : itemNamed(storage, key);
    return accessing(describe, null, storage, "read", item, () => describeOwn(storage, key));
  },
  ownKeys: function listKeys({ original: storage }) {
    const keys = ownKeys(storage);
    keysBeingListed = new SafeSet();
    for (let i = 0; i < keys.length; i++) keysBeingListed.add(keys[i]);
    reportCall(callerOf(listKeys, null), LISTING_KEYS, [], keys, false);
    return keys;
  },
  set: function set({ original: storage }, key, value, receiver) {
    const target = originalOf(receiver);
    return accessing(set, null, storage, "set", target === storage ? key : null, () => setProperty(storage, key, value, target));
  },
  defineProperty: function define({ original: storage }, key, descriptor) {
    const isData = hasOwn(descriptor, "value") || hasOwn(descriptor, "writable");
    return accessing(define, null, storage, "set", isData ? key : null, () => defineProperty(storage, key, bare(descriptor)));
  },
  deleteProperty: function remove({ original: storage }, key) {
    return accessing(remove, null, storage, "delete", itemNamed(storage, key), () => deleteProperty(storage, key));
  },
});

/** Converts an argument here, so that its `toString` runs once and we learn the result. */
function textArgument(/** @type {any[]} */ args) {
  if (args.length > 0 && typeof args[0] !== "symbol") args[0] = `${args[0]}`;
  return argument(args, 0) ?? "";
}

/** @param {string} access */
const storageMethod = (access) =>
  onCall(function trap(native, receiver, args) {
    const storage = originalOf(receiver);
    const key = access === "clear" ? "" : textArgument(args);
    return accessing(trap, args, storage, access, key, () => apply(native, storage, args));
  });

/** @param {string} area */
const storageGetter = (area) =>
  onCall((native, receiver, args) => {
    const storage = apply(native, receiver, args);
    if (!storage) return storage;
    if (!storageAreas.has(storage)) storageAreas.set(storage, { area, realm });
    return sharedStandIn(storage, STORAGE_PROPERTIES);
  });

function hookWebStorage() {
  wrapMember("Window", "localStorage", { get: storageGetter("local") });
  wrapMember("Window", "sessionStorage", { get: storageGetter("session") });
  for (const [name, access] of [["getItem", "read"], ["setItem", "set"], ["removeItem", "delete"], ["clear", "clear"]]) {
    wrapMember("Storage", name, { value: storageMethod(access) });
  }
  watchWebApi("Storage", "key");
  watchWebApi("Storage", "length");

  // A storage event holds the browser's own object, never our stand-in.
  wrapMember("StorageEvent", "storageArea", {
    get: onCall((native, receiver, args) => {
      const storage = apply(native, receiver, args);
      return storage && sharedStandIn(storage, STORAGE_PROPERTIES);
    }),
  });
  wrapMember("StorageEvent", "initStorageEvent", {
    value: onCall((native, receiver, args) => {
      if (args.length > 7) args[7] = originalOf(args[7]);
      return apply(native, receiver, args);
    }),
  });
  const unwrapping = forwarding({ get: ({ original }, key) => originalOf(original[key]) });
  wrapConstructor("StorageEvent", (native, args, newTarget) => {
    if (isObject(argument(args, 1))) args[1] = new NativeProxy({ original: args[1] }, unwrapping);
    return constructNative(native, args, newTarget);
  });
}

function hookDocumentCookie() {
  /** @param {boolean} writes */
  const cookieAccessor = (writes) =>
    onCall(function trap(native, receiver, args) {
      const line = writes ? textArgument(args) : "";
      realm.noticeDocument();
      const site = callerOf(trap, args);
      return thenReport(() => apply(native, receiver, args), (cookies) => {
        const owner = idOf(receiver) || realm.documentId;
        if (writes) reportAccess(site, "cookie", owner, "set", line);
        else reportAccess(site, "cookie", owner, "read", urlOf(receiver), /** @type {string} */ (cookies));
      });
    });
  wrapMember("Document", "cookie", { get: cookieAccessor(false), set: cookieAccessor(true) });
}

/**
 * @param {unknown} options a name, or an object that has one
 * @param {string} field
 */
function cookieField(options, field) {
  const value = isObject(options) ? dataProperty(options, field) : field === "name" ? options : undefined;
  return value === undefined || value === null || isObject(value) ? "" : toText(value);
}

const dateText = member("Date", "toUTCString");

/** A `cookieStore.set` in the words of `document.cookie`: the value, then its attributes. */
function cookieText(/** @type {any[]} */ args) {
  if (args.length > 1) return cookieField(args[1], "name");
  const attributes = ["domain", "path", "expires", "sameSite", "partitioned"];
  let text = cookieField(args[0], "value");
  for (let i = 0; i < attributes.length; i++) {
    const value = cookieField(args[0], attributes[i]);
    if (value) text += `; ${attributes[i]}=${attributes[i] === "expires" ? dateText(new NativeDate(+value)) : value}`;
    if (attributes[i] === "sameSite" && value === "none") text += "; secure";
  }
  return text;
}

/** @param {any} found one cookie, a list of them, or null */
function cookiesAsText(found) {
  if (!isArray(found)) return found && found.value;
  let text = "";
  for (let i = 0; i < found.length; i++) text += `${i ? "; " : ""}${found[i].name}=${found[i].value}`;
  return text;
}

/** @param {string} access */
const cookieStoreMethod = (access) =>
  onCall(function trap(native, receiver, args) {
    realm.noticeDocument();
    const site = callerOf(trap, args);
    const key = cookieField(argument(args, 0), "name");
    const written = access === "set" ? cookieText(args) : null;
    return whenSettled(apply(native, receiver, args), (found) =>
      reportAccess(site, "cookie", realm.documentId, access, key, access === "read" ? cookiesAsText(found) : written));
  });

export function hookStorage() {
  if (inWindow) {
    hookWebStorage();
    hookDocumentCookie();
  }
  for (const [name, access] of [["get", "read"], ["getAll", "read"], ["set", "set"], ["delete", "delete"]]) {
    wrapMember("CookieStore", name, { value: cookieStoreMethod(access) });
  }
}
