// Shows a stretch of a script's source, with one place marked.

import { element, fill } from "../dom.js";
import { keptPart } from "../parts.js";
import { linesOf } from "./readable.js";

const LINES_AT_ONCE = 150;
const MAX_INDENT = 16;

/** @type {Map<string, import("./readable.js").Line[]>} */
const laidOut = new Map();

/** @type {(script: Entry) => Promise<string>} */
export const sourceOf = async ({ row }) => row.source ?? keptPart(row.source_part);

/**
 * @param {HTMLElement} place
 * @param {Entry} script
 * @param {{position?: number | null, word?: string}} marked a call's position, or else a word of the search
 */
export async function showSource(place, script, { position, word }) {
  const source = await sourceOf(script);
  const lines = laidOut.get(script.id) ?? linesOf(source);
  laidOut.set(script.id, lines);
  const start = position ?? (word ? source.search(new RegExp(word.replace(/\W/g, "\\$&"), "i")) : -1);
  const end = start + (position === null || position === undefined ? (word?.length ?? 0) : (source.slice(start, start + 80).match(/^\W?[\w$]*/)?.[0].length ?? 1));
  const markedLine = start < 0 ? -1 : lines.findLastIndex((line) => line.start <= start);

  const drawLine = (/** @type {number} */ index) => {
    const [from, to] = [lines[index].start, lines[index + 1]?.start ?? source.length];
    const text = (/** @type {number} */ first, /** @type {number} */ last) => source.slice(first, last).replace(/\r?\n$/, "");
    const pieces = index === markedLine ? [text(from, start), element("mark", {}, text(start, Math.min(end, to))), text(end, to)] : [text(from, to) || " "];
    return element("div", { style: `padding-left: ${2 * Math.min(lines[index].depth, MAX_INDENT)}ch`, "aria-current": index === markedLine }, pieces);
  };
  const draw = (/** @type {number} */ first, /** @type {number} */ last) => {
    [first, last] = [Math.max(first, 0), Math.min(last, lines.length)];
    const button = (/** @type {string} */ words, /** @type {() => void} */ onclick) => Object.assign(element("button", {}, words), { onclick });
    fill(place,
      first > 0 && button(`Show more of the ${first.toLocaleString("en")} lines above`, () => draw(first - 4 * LINES_AT_ONCE, last)),
      Array.from({ length: last - first }, (_, index) => drawLine(first + index)),
      last < lines.length && button(`Show more of the ${(lines.length - last).toLocaleString("en")} lines below`, () => draw(first, last + 4 * LINES_AT_ONCE)));
  };
  draw(markedLine - LINES_AT_ONCE, Math.max(markedLine, 0) + LINES_AT_ONCE);
  place.scrollTop = (place.querySelector("mark")?.offsetTop ?? 0) - place.clientHeight / 2;
}
