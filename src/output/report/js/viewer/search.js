// Finds the entries that have every word of a search, in their rows, their actions or their source.

import { actionsOf, textOfAction } from "./actions.js";
import { entries } from "./entries.js";
import { sourceOf } from "./source.js";

/** Every row has these, so they would match every search for the page's own name. */
const NOT_SEARCHED = ["frame", "phase", "request_headers", "actor", "wanted_by", "requester", "executor", "cause", "source_part", "hash"];

/** @type {Map<Entry, string>} */
const rowTexts = new Map();
/** @type {Map<Entry, string>} */
const scriptTexts = new Map();
let lastEntrySearch = 0;

/** @type {(value: unknown) => string} */
function textIn(value) {
  if (typeof value !== "object" || value === null) return typeof value === "string" ? value : "";
  return Object.entries(value).map(([key, member]) => (NOT_SEARCHED.includes(key) ? "" : textIn(member))).join("\n");
}

/** @param {Entry} script */
async function learnScript(script) {
  const [source, actions] = await Promise.all([sourceOf(script).catch(() => ""), actionsOf(script)]);
  scriptTexts.set(script, `${source.toLowerCase()}\n${actions.map(textOfAction).join("\n")}`);
}

/**
 * Reports the matches in rows at once, and again when all scripts have been read. A later search stops it.
 * @param {string[]} words
 * @param {(found: Entry[], isDone: boolean) => void} report
 */
export async function searchEntries(words, report) {
  const search = ++lastEntrySearch;
  if (words.length === 0) return report(entries, true);
  if (rowTexts.size === 0) for (const entry of entries) rowTexts.set(entry, `${entry.name}\n${textIn(entry.row)}`.toLowerCase());
  const matching = () => entries.filter((entry) => words.every((word) => rowTexts.get(entry)?.includes(word) || scriptTexts.get(entry)?.includes(word)));
  const unread = entries.filter((entry) => entry.listing === "scripts" && !scriptTexts.has(entry));
  if (unread.length > 0) report(matching(), false);
  for (const script of unread) {
    await learnScript(script);
    if (search !== lastEntrySearch) return undefined;
  }
  return report(matching(), true);
}
