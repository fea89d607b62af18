// Follows the ways in which a page calls a native without being on the stack, or hides a function behind another.

import { hub, realm } from "../core/hub.js";
import { NativeProxy, apply, construct } from "../core/natives.js";
import { onCall, wrapConstructor, wrapMember, wrapProperty } from "../core/wrap.js";
import { callerOf, callingRealm, onBehalfOf } from "./caller.js";

/** Remembers what `bind` and `Proxy` hide, which no script can ask afterwards. */
export function wrapIndirections() {
  wrapMember("Function", "bind", {
    value: onCall(function bind(native, receiver, args) {
      // When a promise calls a bound hook, its binder is the only registrar that we can see.
      const isHook = typeof receiver === "function" && hub.originals.has(receiver);
      const bound = apply(native, isHook ? onBehalfOf(receiver, callerOf(bind, args)) : receiver, args);
      hub.boundTargets.set(bound, receiver);
      return bound;
    }),
  });
  // Async stacks would name the same script, at a cost on every promise.
  wrapMember("Promise", "then", {
    value: onCall(function then(native, receiver, args) {
      for (let i = 0; i < args.length; i++) if (hub.originals.has(args[i])) args[i] = onBehalfOf(args[i], callerOf(then, args));
      return callingRealm(args).invoke(native, receiver, args);
    }),
  });
  wrapConstructor("Proxy", (native, args) => {
    const proxy = construct(native, args);
    hub.pageProxies.set(proxy, realm);
    return proxy;
  });
  wrapProperty(NativeProxy, "revocable", {
    value: onCall((native, receiver, args) => {
      const made = apply(native, receiver, args);
      hub.pageProxies.set(made.proxy, realm);
      return made;
    }),
  });
}
