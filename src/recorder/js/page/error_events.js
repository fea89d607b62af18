// Once the browser keeps stacks for Rust, an uncaught error in code with no URL has no file name. Without the
// recorder, it has the document's.

import { originalOf } from "../core/hub.js";
import { apply, argument, member, urlOf } from "../core/natives.js";
import { onCall, wrapMember } from "../core/wrap.js";
import { realmOf, registeringRealm } from "../hooks/caller.js";

const lineOfError = member("ErrorEvent", "lineno");

/** @type {(file: unknown, line: unknown) => unknown} Another origin's error has no line either. */
const fileOrDocument = (file, line) => (file === "" && typeof line === "number" && line > 0 ? urlOf(document) : file);

const namingFile = onCall((handler, receiver, args) => {
  if (args.length > 2) args[1] = fileOrDocument(args[1], args[2]);
  return apply(handler, receiver, args);
});

export function nameFilesOfErrors() {
  wrapMember("ErrorEvent", "filename", {
    get: onCall((native, event, args) => {
      const file = apply(native, event, args);
      return event.isTrusted ? fileOrDocument(file, lineOfError(event)) : file;
    }),
  });
  wrapMember("Window", "onerror", {
    get: onCall((native, receiver, args) => originalOf(apply(native, receiver, args))),
    set: onCall((native, receiver, args) => {
      const handler = argument(args, 0);
      return registeringRealm(receiver, args).invoke(native, receiver, typeof handler === "function" ? [realmOf(handler).standIn(handler, namingFile)] : args);
    }),
  });
}
