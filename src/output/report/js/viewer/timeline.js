// When things happened. A click on a moment lists what happened in it.

import { addressWith } from "../address.js";
import { element, fill, quiet } from "../dom.js";
import { timeInWords } from "../words.js";
import { graph } from "./entries.js";

/**
 * @param {HTMLElement} place
 * @param {import("../address.js").Address} address
 * @param {Entry | undefined} chosen
 */
export function drawTimeline(place, address, chosen) {
  const { timeline: { step, lanes }, consent } = graph;
  const [names, counts] = [Object.keys(lanes), Object.values(lanes)];
  const [bins, most] = [counts[0]?.length ?? 0, counts.map((lane) => Math.max(...lane))];
  const hadFocus = place.contains(document.activeElement);
  const drawBin = (/** @type {number} */ bin) => {
    const [from, until, isChosen] = [`${bin * step}`, `${(bin + 1) * step}`, address.from === `${bin * step}`];
    const amounts = names.flatMap((name, lane) => (counts[lane][bin] ? [`${name}: ${counts[lane][bin]}`] : []));
    const title = `${timeInWords(bin * step)}. ${amounts.join(", ")}`;
    const strength = (/** @type {number} */ lane) => counts[lane][bin] && 0.3 + (0.7 * Math.log(counts[lane][bin] + 1)) / Math.log(most[lane] + 1);
    const href = amounts.length > 0 && addressWith(isChosen ? { from: "", until: "" } : { from, until });
    return element("a", { href, title, "aria-label": title, "aria-current": isChosen }, names.map((_, lane) => element("i", { style: `opacity: ${strength(lane)}` })));
  };
  /** @type {(time: number, kind: string, words?: string) => HTMLElement} */
  const moment = (time, kind, words) => element("span", { class: `moment ${kind}`, style: `left: ${Math.min((100 * time) / (bins * step), 100)}%` }, words);
  fill(place,
    element("div", { class: "quiet" }, names.map((name) => element("div", {}, name))),
    element("div", { class: "bins" }, Array.from({ length: bins }, (_, bin) => drawBin(bin)),
      consent && moment(consent.time, "consent", consent.answer), chosen && "time" in chosen.row && moment(chosen.row.time, "chosen")),
    element("div", { class: "axis" }, [0, 0.25, 0.5, 0.75, 1].map((share) => quiet(timeInWords(share * bins * step)))));
  if (hadFocus) /** @type {HTMLElement | null} */ (place.querySelector('[aria-current="true"]'))?.focus();
}
