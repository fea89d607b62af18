// Credits the DOM changes that a native makes to the script that called it.

import { hub, realm } from "../core/hub.js";
import { apply } from "../core/natives.js";
import { thenReport } from "../core/stream.js";
import { onCall } from "../core/wrap.js";
import { drain } from "../dom/tree.js";
import { callerOf } from "./caller.js";

/**
 * Runs a native between two drains, so that exactly its changes go to its caller.
 * @template T
 * @param {Function} trap
 * @param {any[] | null} args
 * @param {string} via
 * @param {(site: Site) => T} run
 * @returns {T}
 */
export function acting(trap, args, via, run) {
  realm.noticeDocument();
  drain();
  hub.justMade = null;
  const outer = hub.acting;
  const site = callerOf(trap, args);
  hub.acting = { site, via, args };
  try {
    return run(site);
  } finally {
    drain();
    if (hub.afterAct.size > 0 && outer === null) hub.afterAct.forEach(runOnce);
    hub.acting = outer;
  }
}

/** @param {() => unknown} task */
function runOnce(task) {
  hub.afterAct.delete(task);
  task();
}

/**
 * @param {string} via
 * @param {(result: any, receiver: any, site: Site, args: any[]) => void} [after] runs once the changes are reported
 */
export function mutator(via, after) {
  return onCall(function trap(native, receiver, args) {
    const run = () => apply(native, receiver, args);
    return acting(trap, args, via, !after ? run : (site) => thenReport(run, (result) => {
      drain();
      after(result, receiver, site, args);
    }));
  });
}

export const plainMutator = mutator("");
