// `fetchLater` leaves a request with the browser, which sends it once the page has gone and reports it to nobody.
// So the browser's copy is cancelled, and the request goes as a plain `fetch` when it is due or the page ends.

import { hub, realm } from "../core/hub.js";
import {
  SafeWeakSet, apply, argument, bare, isObject, member, nativeSetTimeout, promiseThen, realmGlobal,
} from "../core/natives.js";
import { onCall, wrapMember } from "../core/wrap.js";
import { callerOf } from "./caller.js";
import { reportLaterLoad } from "./calls.js";

const NativeRequest = realmGlobal.Request;
const NativeAbortController = AbortController;
const nativeFetch = fetch.bind(realmGlobal);
const abort = member("AbortController", "abort");
const signalOfController = member("AbortController", "signal");
const signalOfRequest = member("Request", "signal");
const hasAborted = member("AbortSignal", "aborted");

/** @type {WeakSet<object>} What `fetchLater` gave for the requests that have been sent. */
const activated = new SafeWeakSet();

const deferring = onCall(function trap(native, receiver, args) {
  const given = /** @type {any} */ (argument(args, 1));
  const site = callerOf(trap, args);
  const request = new NativeRequest(argument(args, 0), { __proto__: isObject(given) ? given : null, keepalive: true });
  const stop = new NativeAbortController();
  const isCancelled = () => hasAborted(signalOfRequest(request));
  const { activateAfter } = given ?? bare({});
  const options = bare({ activateAfter, signal: isCancelled() ? signalOfRequest(request) : signalOfController(stop) });
  // The browser still checks the URL and the quota. With no delay it would send the request at once.
  if (activateAfter >= 0) options.activateAfter = undefined;
  const result = /** @type {object} */ (apply(native, receiver, [cloneRequest(request), options]));
  abort(stop);
  const sendNow = () => {
    if (!hub.deferredFetches.delete(sendNow) || isCancelled()) return;
    activated.add(result);
    reportLaterLoad(site, request);
    promiseThen(nativeFetch(request), undefined, () => {});
  };
  hub.deferredFetches.set(sendNow, realm);
  if (activateAfter >= 0) nativeSetTimeout(sendNow, activateAfter);
  return result;
});
const cloneRequest = member("Request", "clone");

/** @param {Realm} [leaving] only this one's */
export function sendDeferredFetches(leaving) {
  hub.deferredFetches.forEach((owner, sendNow) => { if (!leaving || owner === leaving) sendNow(); });
}

export function hookFetchLater() {
  wrapMember("Window", "fetchLater", { value: deferring });
  wrapMember("FetchLaterResult", "activated", { get: onCall((native, receiver, args) => apply(native, receiver, args) || activated.has(receiver)) });
}
