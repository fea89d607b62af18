// Searches all that the pages say, one part at a time, and none of the report's own words.

import { readPart } from "../parts.js";
import { firstPages, pages } from "./data.js";

/** Of text that is kept for the next search. Past it, parts are read again. */
const MAX_KEPT_CHARACTERS = 200_000_000;
/** @type {Record<string, string>} */
const ESCAPES = { "&lt;": "<", "&gt;": ">", "&quot;": '"', "&amp;": "&" };

/** @type {string[][]} */
const textsOfParts = [];
let keptCharacters = 0;
let lastSearch = 0;

/** @type {(details: PageDetails, page: PageRow) => string} */
function textOf({ live, facts, content, lists, graphs }, { url, title }) {
  const plain = content.replace(/<[^>]*>/g, "").replace(/&(lt|gt|quot|amp);/g, (escape) => ESCAPES[escape]);
  const names = graphs.flatMap(({ cookies, parties }) => [...cookies.map(({ name }) => name), ...parties.map(({ party }) => party)]);
  const own = facts.filter(([label]) => label !== "Consent banner").map(([, value]) => value);
  return [url, title, live, plain, own, names, lists.map(([, lines]) => lines)].flat(3).join("\n").toLowerCase();
}

/** @param {number} part */
async function textsOf(part) {
  if (textsOfParts[part]) return textsOfParts[part];
  const texts = /** @type {PageDetails[]} */ (await readPart(`report/${part}`)).map((details, index) => textOf(details, pages[firstPages[part] + index]));
  keptCharacters += texts.reduce((sum, text) => sum + text.length, 0);
  if (keptCharacters < MAX_KEPT_CHARACTERS) textsOfParts[part] = texts;
  return texts;
}

/**
 * Reports the pages that have every word, and what it has yet to search, now and then and at the end. A later search stops it.
 * @param {string[]} words
 * @param {(found: Set<number>, remark: string) => void} report
 */
export async function searchPages(words, report) {
  const search = ++lastSearch;
  const hasAll = (/** @type {string} */ text) => words.every((word) => text.includes(word));
  const found = new Set(pages.flatMap(({ url, title }, number) => (hasAll(`${url}\n${title}`.toLowerCase()) ? [number] : [])));
  let [reportedAt, remark] = [-Infinity, ""];
  for (let part = 0; words.length > 0 && part < firstPages.length; part++) {
    if (!textsOfParts[part] && performance.now() - reportedAt > 300) {
      report(found, `Searching: ${Math.round((100 * part) / firstPages.length)}% done.`);
      reportedAt = performance.now();
    }
    const texts = await textsOf(part).catch(() => ((remark = "Some files of scrape/report are missing, so not all content was searched."), []));
    if (search !== lastSearch) return;
    texts.forEach((text, index) => hasAll(text) && found.add(firstPages[part] + index));
  }
  report(found, remark);
}
