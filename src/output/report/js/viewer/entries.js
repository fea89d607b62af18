// The rows of a graph's listings as one set of entries, each with an id for the address.

import { addressWith, currentAddress } from "../address.js";
import { element, quiet } from "../dom.js";
import { embeddedData } from "../parts.js";
import { counted, timeInWords } from "../words.js";

export const graph = /** @type {ViewerData} */ (embeddedData);

/** @type {Record<Listing, {heading: string, one: string, id?: (row: any, index: number) => string, name: (row: any) => string}>} */
export const LISTINGS = {
  findings: { heading: "Findings", one: "finding", id: (_, index) => `f${index}`, name: ({ summary }) => summary },
  parties: { heading: "Parties", one: "party", id: ({ party }) => party, name: ({ party, owner }) => (owner ? `${party} (${owner})` : party) },
  // One response can set several cookies.
  cookies: { heading: "Cookies", one: "cookie", id: ({ id, name }) => `${id} ${name}`, name: ({ name, domain }) => `${name || "(no name)"} on ${domain}` },
  flows: { heading: "Flows", one: "flow", id: (_, index) => `w${index}`, name: ({ key, party }) => `${key} → ${party}` },
  storage: { heading: "Storage", one: "item", name: ({ key, area }) => `${key} in ${area} storage` },
  scripts: { heading: "Scripts", one: "script", name: ({ url, name }) => shortUrl(url ?? name) },
  requests: { heading: "Requests", one: "request", name: ({ url }) => shortUrl(url) },
  frames: { heading: "Frames", one: "document", name: ({ url }) => shortUrl(url) },
};

/** Without its scheme and query, and with the middle of a long path left out. Other text stays as it is. @param {string} text */
export function shortUrl(text) {
  return text.replace(/(?:https?|wss?):\/\/([^/?#\s]*)([^?#\s]*)(\S*)/, (_, host, path, query) => {
    const end = path.length > 45 ? `/…${path.slice(-35)}` : path.replace(/^\/$/, "");
    return `${host}${end}${query ? "?…" : ""}`;
  }).slice(0, 200);
}

/** @type {Entry[]} */
export const entries = /** @type {Listing[]} */ (Object.keys(LISTINGS)).flatMap((listing) => {
  const { id = (/** @type {any} */ row) => row.id, name } = LISTINGS[listing];
  const rows = graph[listing].map((row, index) => ({ id: id(row, index), listing, name: name(row), row }));
  return listing === "parties" ? rows.sort((one, other) => other.row.third_party - one.row.third_party) : rows;
});
export const entryById = new Map(entries.map((entry) => [entry.id, entry]));

/** A link that selects an entry. @type {(id: string, action?: number) => string} */
export const addressOf = (at, action) => addressWith({ at, action: `${action ?? ""}` });

/** @type {(entry: Entry, showsKind?: boolean) => HTMLElement} */
export function entryLink({ id, listing, name, row }, showsKind = true) {
  return element("a", { class: "entry", href: addressOf(id), "data-id": id, "aria-current": currentAddress().at === id, title: row.url },
    showsKind && element("span", { class: "quiet kind" }, LISTINGS[listing].one),
    element("span", { class: listing === "findings" ? "wraps" : "one-line" }, name),
    quiet(listing === "parties" ? counted(row.requests, "request") : timeInWords(row.time)));
}

/** The chain of causes behind a request, a script or a document, nearest first. @param {string | null | undefined} id */
export function causesOf(id) {
  /** @type {Cause[]} */
  const chain = [];
  for (const seen = new Set(); id && !seen.has(id) && graph.causes[id]?.length; id = chain.at(-1)?.id) {
    seen.add(id);
    chain.push(...graph.causes[id]);
  }
  return chain;
}
