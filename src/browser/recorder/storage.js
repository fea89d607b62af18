// Records every way to read and write cookies, local storage and session storage.

const storedItem = member("Storage", "getItem");

const { storageAreas } = hub;

/**
 * @param {Site} site
 * @param {string} area
 * @param {number} owner the document whose storage it is
 * @param {string} access
 * @param {string} key
 * @param {string | null} value
 */
function reportAccess(site, area, owner, access, key, value = null) {
  actAs(site);
  emit(EVENT.storage, area, access, owner, key, value);
}

/**
 * @param {Function} trap
 * @param {any[] | null} args
 * @param {object} storage
 * @param {string} access
 * @param {string} key
 */
function reportStorage(trap, args, storage, access, key) {
  const known = storageAreas.get(storage);
  if (!known) return;
  noticeDocument();
  const value = access === "set" || access === "read" ? storedItem(storage, key) : null;
  reportAccess(callerOf(trap, args), known.area, known.realm.documentId, access, key, value);
}

/** @type {(storage: object, key: string | symbol) => key is string} */
const namesItem = (storage, key) => typeof key === "string" && !hasProperty(/** @type {object} */ (getPrototypeOf(storage)), key);

/** `Object.keys` asks for each key's descriptor, without the script ever seeing the value. */
let keysBeingListed = new SafeSet();
const LISTING_KEYS = newApi("Storage.ownKeys");

const STORAGE_PROPERTIES = forwarding({
  get: function get({ original: storage }, key, receiver) {
    if (namesItem(storage, key)) reportStorage(get, null, storage, "read", key);
    return getProperty(storage, key, originalOf(receiver));
  },
  has: function has({ original: storage }, key) {
    if (namesItem(storage, key)) reportStorage(has, null, storage, "read", key);
    return hasProperty(storage, key);
  },
  getOwnPropertyDescriptor: function describe({ original: storage }, key) {
    if (namesItem(storage, key) && !keysBeingListed.delete(key)) reportStorage(describe, null, storage, "read", key);
    return describeOwn(storage, key);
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
    const done = setProperty(storage, key, value, target);
    if (typeof key === "string" && target === storage) reportStorage(set, null, storage, "set", key);
    return done;
  },
  defineProperty: function define({ original: storage }, key, descriptor) {
    const done = defineProperty(storage, key, bare(descriptor));
    if (done && typeof key === "string") reportStorage(define, null, storage, "set", key);
    return done;
  },
  deleteProperty: function remove({ original: storage }, key) {
    if (namesItem(storage, key)) reportStorage(remove, null, storage, "delete", key);
    return deleteProperty(storage, key);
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
    const result = apply(native, storage, args);
    reportStorage(trap, args, storage, access, key);
    return result;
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
  wrapMember("Document", "cookie", {
    get: onCall(function trap(native, receiver, args) {
      const cookies = apply(native, receiver, args);
      noticeDocument();
      reportAccess(callerOf(trap, args), "cookie", idOf(receiver), "read", urlOf(receiver), cookies);
      return cookies;
    }),
    set: onCall(function trap(native, receiver, args) {
      const text = textArgument(args);
      apply(native, receiver, args);
      noticeDocument();
      const equals = indexOf(text, "=");
      const key = equals < 0 ? "" : slice(text, 0, equals);
      reportAccess(callerOf(trap, args), "cookie", idOf(receiver), "set", key, slice(text, equals + 1));
    }),
  });
}

/**
 * @param {unknown} options a name, or an object that has one
 * @param {string} field
 */
function cookieField(options, field) {
  const value = isObject(options) ? dataProperty(options, field) : field === "name" ? options : undefined;
  return value === undefined || value === null || isObject(value) ? "" : toText(value);
}

const NativeDate = Date;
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
    noticeDocument();
    const site = callerOf(trap, args);
    const key = cookieField(argument(args, 0), "name");
    const written = access === "set" ? cookieText(args) : null;
    return whenSettled(apply(native, receiver, args), (found) =>
      reportAccess(site, "cookie", realm.documentId, access, key, access === "read" ? cookiesAsText(found) : written));
  });

function hookStorage() {
  if (inWindow) {
    hookWebStorage();
    hookDocumentCookie();
  }
  for (const [name, access] of [["get", "read"], ["getAll", "read"], ["set", "set"], ["delete", "delete"]]) {
    wrapMember("CookieStore", name, { value: cookieStoreMethod(access) });
  }
}
