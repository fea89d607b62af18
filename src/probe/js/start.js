// What Rust calls. The probe runs in a world of its own, where the page can neither see nor change it, and the recorder
// has no hooks.

import { nextMove, survey, useRules } from "./consent.js";
import { learnRootOf, outOfFrame, pointOnAny } from "./elements.js";
import { nextField } from "./fields.js";
import { noteRows, recycledLists } from "./rows.js";
import { firstMatches } from "./selectors.js";

/** @typedef {(string | string[])[]} Selectors */

export const controls = {
  learnRootOf,
  outOfFrame,
  survey,
  nextMove,
  nextField,
  noteRows,
  recycledLists,
  useRules,

  /** @type {(selectors: Selectors, mustShow: boolean) => number} */
  count: (selectors, mustShow) => firstMatches(selectors, mustShow).length,

  /** @type {(selectors: Selectors) => number[] | null} */
  aim(selectors) {
    const faces = firstMatches(selectors, false).slice(0, 20).flatMap((element) => [element, ...(/** @type {HTMLInputElement} */ (element).labels ?? [])]);
    return pointOnAny(faces);
  },

  /**
   * Readies a field for its value to be typed, or gives it the value if it takes no typing. Says which.
   * @type {(selectors: Selectors, value: string) => "type" | "set" | null}
   */
  enter(selectors, value) {
    const [field] = /** @type {HTMLInputElement[]} */ (firstMatches(selectors, true));
    field?.focus();
    if (!field?.matches("select, input:is([type=date], [type=time], [type=month], [type=range], [type=color])")) {
      // Typing goes to whatever has the focus, which may still be another field.
      if (!field?.matches(":read-write") || /** @type {Document} */ (field.getRootNode()).activeElement !== field) return null;
      if (field.isContentEditable) getSelection()?.selectAllChildren(field);
      else field.select();
      return "type";
    }
    field.value = value;
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
    return "set";
  },

  /** @type {(selectors: Selectors, x: number, y: number) => true | null} */
  scroll(selectors, left, top) {
    const [box] = selectors.length > 0 ? firstMatches(selectors, true) : [window];
    box?.scrollTo({ left, top, behavior: "instant" });
    return box ? true : null;
  },

  storage: () => ({ origin, local: Object.entries(localStorage), session: Object.entries(sessionStorage) }),
};
