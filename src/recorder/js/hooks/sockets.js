// The browser lets nobody intercept a WebSocket. So for `--block`, the page waits in the debugger while Rust holds
// the URL against the lists. A socket that is blocked goes to a port that the browser itself refuses.

import { SafeWeakMap, apply, argument, inWindow, isObject, list, now, quote, realmGlobal } from "../core/natives.js";
import { constructNative, onCall, wrapConstructor, wrapMember } from "../core/wrap.js";
import { baseUrlOf, hrefOf, parseUrl } from "../dom/loads.js";

const VERDICT_WAIT_MS = 5000;
const { origin: ownOrigin, location: { href: firstUrl } } = realmGlobal;

/** @typedef {{url: string, standIn: string} | null | undefined} Verdict Null allows it, and undefined is none yet. */

/** @type {Verdict} */
let socketVerdict;
/** @type {WeakMap<object, string>} */
const blockedSocketUrls = new SafeWeakMap();

/** @param {Verdict} verdict */
export function setSocketVerdict(verdict) {
  socketVerdict = verdict;
}

/** @param {unknown} given */
function askAboutSocket(given) {
  let url;
  try {
    url = hrefOf(parseUrl(given, inWindow ? baseUrlOf(document) : firstUrl));
  } catch {
    return null;
  }
  socketVerdict = undefined;
  send(`socket ${quote(list(url, ownOrigin))}`);
  // eslint-disable-next-line no-debugger
  for (const limit = now() + VERDICT_WAIT_MS; socketVerdict === undefined && now() < limit; ) debugger;
  return /** @type {Verdict} */ (socketVerdict);
}

/** @param {string} name */
function hookSocket(name) {
  wrapConstructor(name, (native, args, newTarget) => {
    if (isObject(argument(args, 0))) args[0] = `${args[0]}`;
    const verdict = askAboutSocket(argument(args, 0));
    if (verdict) args[0] = verdict.standIn;
    const socket = constructNative(native, args, newTarget);
    if (verdict) blockedSocketUrls.set(socket, verdict.url);
    return socket;
  });
  wrapMember(name, "url", { get: onCall((native, receiver, args) => blockedSocketUrls.get(receiver) ?? apply(native, receiver, args)) });
}

export function hookSockets() {
  for (const name of ["WebSocket", "WebSocketStream"]) hookSocket(name);
}
