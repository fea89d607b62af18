// Goes through the fields that a person could type into.

import { isShown, selectIn, treesUnder } from "./elements.js";

const FIELDS = "textarea, input:is(:not([type]), [type=text], [type=email], [type=password], [type=tel])";
/** A search is sent as it is typed, and the visitor means it to be. */
const SEARCH_FIELDS = "[role=search] *, [role=searchbox], [role=combobox], [name=q], [name*=search i], [id*=search i]";

/** @type {Set<HTMLInputElement>} */
const triedFields = new Set();

/** @param {HTMLInputElement} field */
function kindOfField({ type, name, id, autocomplete, placeholder }) {
  const hints = `${type} ${name} ${id} ${autocomplete} ${placeholder}`;
  if (type === "password") return "password";
  if (/mail|@/i.test(hints)) return "email";
  return /\btel\b|phone|mobile/i.test(hints) ? "phone" : "text";
}

/**
 * Leaves the last field, and if there is to be another, gives that the focus and says what it takes.
 * @param {boolean} wantsMore
 */
export function nextField(wantsMore) {
  [...triedFields].at(-1)?.blur();
  for (const field of /** @type {HTMLInputElement[]} */ (wantsMore ? selectIn(treesUnder(document), FIELDS) : [])) {
    if (triedFields.has(field) || !field.matches(":read-write") || field.matches(SEARCH_FIELDS) || !isShown(field)) continue;
    triedFields.add(field);
    field.focus();
    if (/** @type {Document} */ (field.getRootNode()).activeElement !== field) continue;
    field.select();
    return kindOfField(field);
  }
  return null;
}
