// What a script did, and its source at the action that is chosen.

import { wordsOf } from "../address.js";
import { element, fill, longList, quiet } from "../dom.js";
import { keptPart } from "../parts.js";
import { counted, timeInWords } from "../words.js";
import { addressOf, graph } from "./entries.js";
import { showSource } from "./source.js";

const ACTIONS_AT_ONCE = 200;

/** @type {(script: Entry) => Promise<Action[]>} */
export async function actionsOf({ row: { actions: [first, count] } }) {
  const size = graph.actions_in_a_part;
  const firstPart = Math.floor(first / size);
  const parts = Array.from({ length: count ? Math.ceil((first + count) / size) - firstPart : 0 }, (_, index) => keptPart(`actions/${firstPart + index}`));
  return /** @type {Action[]} */ ([]).concat(...(await Promise.all(parts))).slice(first % size, (first % size) + count);
}

export const textOfAction = (/** @type {Action} */ [, , verb, detail]) => `${verb} ${detail}`.toLowerCase();

/**
 * Gives the two sections, and a function that marks one action, by its place among all of the graph's.
 * @param {Entry} script
 * @param {import("../address.js").Address} address
 */
export function actionsAndSource(script, { q, from, until }) {
  const [list, source, heading] = [element("div", { id: "actions" }), element("pre", { id: "source" }), element("h3", {}, "Actions")];
  const [words, first] = [wordsOf(q), script.row.actions[0]];
  const loaded = actionsOf(script);
  let chosen = NaN;

  const link = (/** @type {Action} */ [, time, verb, detail, position], /** @type {number} */ place) =>
    element("a", { class: "entry", href: addressOf(script.id, place), "data-action": place, "aria-current": place === chosen, title: detail },
      quiet(timeInWords(time)), element("span", { class: "one-line" }, `${verb} ${detail}`), position !== null && quiet("in source"));
  const drawList = (/** @type {Action[]} */ actions) => {
    const isInTime = (/** @type {Action} */ [, time]) => !from || (time >= Number(from) && time < Number(until));
    const all = [...actions.keys()];
    const matching = words.length > 0 || from ? all.filter((index) => isInTime(actions[index]) && words.every((word) => textOfAction(actions[index]).includes(word))) : [];
    const shown = matching.length > 0 && (Number.isNaN(chosen) || matching.includes(chosen - first)) ? matching : all;
    const start = shown.indexOf(chosen - first) >= ACTIONS_AT_ONCE ? shown.indexOf(chosen - first) - ACTIONS_AT_ONCE / 2 : 0;
    fill(heading, "Actions ", quiet(shown === all ? counted(all.length, "action") : `${shown.length.toLocaleString("en")} of ${all.length.toLocaleString("en")} match`));
    fill(list,
      start > 0 && element("a", { href: addressOf(script.id, first + shown[0]) }, `Go to the first of ${counted(start, "earlier action")}`),
      longList(shown.slice(start), (index) => link(actions[index], first + index), ACTIONS_AT_ONCE));
  };

  /** @param {number} place */
  async function choose(place) {
    chosen = place;
    const actions = await loaded;
    if (!list.querySelector(`[data-action="${place}"]`)) drawList(actions);
    for (const each of list.querySelectorAll("[data-action]")) each.ariaCurrent = `${each.getAttribute("data-action") === `${place}`}`;
    list.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
    await showSource(source, script, { position: actions[place - first]?.[4], word: Number.isNaN(place) ? words[0] : undefined }).catch((error) => fill(source, error.message));
    if (!Number.isNaN(place)) source.scrollIntoView({ block: "nearest" });
  }
  return { sections: [heading, list, element("h3", {}, "Source"), source], choose };
}
