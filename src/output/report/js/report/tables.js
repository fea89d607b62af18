// The tables of pages, owners, parties and cookies. A name in one leads to exactly the pages that have it.

import { addressWith } from "../address.js";
import { element, quiet } from "../dom.js";
import { sortableTable } from "../table.js";
import { counted, lifetimeInWords } from "../words.js";
import { pages, tables } from "./data.js";

/** @typedef {import("../address.js").Address} Address */

/** @type {Record<string, string>} */
const STATUS_WORDS = { success: "loaded", auth_wall: "behind a login", failed: "failed", incomplete: "incomplete graph" };
const NO_FILTERS = { q: "", status: "", party: "", owner: "", cookie: "", finding: "" };

/** @type {(filter: Address, text: string) => HTMLElement} */
const pagesWith = (filter, text) => element("a", { href: addressWith({ ...NO_FILTERS, ...filter, to: "pages" }) }, text);
const statusOf = (/** @type {PageRow} */ { status, incomplete }) => (incomplete && status === "success" ? "incomplete" : status);

/** @type {(page: PageRow, address: Address) => boolean} */
export const passesFilters = (page, { status, party, owner, cookie, finding }) =>
  (!status || (status === "incomplete" ? page.incomplete : page.status === status)) &&
  (!party || page.parties.some((index) => tables.parties[index].party === party)) &&
  (!owner || page.parties.some((index) => tables.parties[index].owner === owner)) &&
  (!cookie || page.cookies.includes(Number(cookie))) &&
  (!finding || page.findings.includes(Number(finding)));

/** @type {(count: number, address: Address) => import("../dom.js").Child[]} */
export function filtersInWords(count, address) {
  const { party, owner, cookie, finding } = address;
  const words = [
    party && ` that contact ${party}`,
    owner && ` that contact ${owner}`,
    cookie && ` with the cookie ${tables.cookies[Number(cookie)]?.name}`,
    finding && ` with the finding “${tables.findings[Number(finding)]}”`,
  ];
  const isFiltered = Object.keys(NO_FILTERS).some((key) => address[key]);
  return [isFiltered && `${count.toLocaleString("en")} of `, counted(pages.length, "page"), ...words, ". ", isFiltered && pagesWith({}, "Show all"), " "];
}

/** @type {(numbers: number[], first: number) => HTMLElement} */
export function pagesTable(numbers, first) {
  const title = (/** @type {number} */ number) => pages[number].title || pages[number].url;
  return sortableTable("pages", [
    { heading: "Page", kind: "long", value: title, show: (number) => element("a", { href: addressWith({ page: `${number}`, to: "" }), dir: "auto" }, title(number)) },
    { heading: "Address", kind: "long", value: (number) => pages[number].url, show: (number) => quiet(pages[number].url) },
    { heading: "Status", value: (number) => statusOf(pages[number]), show: (number) => element("span", { class: statusOf(pages[number]) }, STATUS_WORDS[statusOf(pages[number])]) },
    { heading: "Consent", value: (number) => pages[number].consent },
    { heading: "Findings", kind: "number", value: (number) => pages[number].findings.length },
    { heading: "Third parties", kind: "number", value: (number) => pages[number].parties.length },
    { heading: "Cookies", kind: "number", value: (number) => pages[number].cookies.length },
  ], numbers, { order: "-Findings", first });
}

/** @type {(first: number) => Record<string, HTMLElement>} */
export function otherTables(first) {
  const options = { order: "-Pages", first };
  /** @type {import("../table.js").Column<{pages: number}>} */
  const pageCount = { heading: "Pages", kind: "number", value: ({ pages }) => pages };
  const domains = Map.groupBy(tables.parties, ({ owner }) => owner);
  return {
    owners: sortableTable("owners", [
      { heading: "Owner", value: ({ owner }) => owner, show: ({ owner }) => pagesWith({ owner }, owner) },
      { heading: "Its domains", kind: "long", value: ({ owner }) => (domains.get(owner) ?? []).map(({ party }) => party).join(", ") },
      pageCount,
    ], tables.owners, options),
    parties: sortableTable("parties", [
      { heading: "Party", kind: "long", value: ({ party }) => party, show: ({ party }) => pagesWith({ party }, party) },
      { heading: "Owner", value: ({ owner }) => owner ?? "" },
      { heading: "Category", value: ({ categories }) => categories.join(", ") },
      { heading: "Requests", kind: "number", value: ({ requests }) => requests },
      pageCount,
    ], tables.parties, options),
    cookies: sortableTable("cookies", [
      { heading: "Name", kind: "long", value: ({ name }) => name, show: ({ name, index }) => pagesWith({ cookie: `${index}` }, name || "(no name)") },
      { heading: "Set by", value: ({ party }) => party },
      { heading: "Owner", value: ({ owner }) => owner ?? "" },
      { heading: "Purpose", value: ({ purpose }) => purpose ?? "" },
      { heading: "Lasts", kind: "number", value: ({ lifetime }) => lifetime ?? 0, show: ({ lifetime }) => lifetimeInWords(lifetime) },
      pageCount,
    ], tables.cookies.map((cookie, index) => ({ ...cookie, index })), options),
  };
}
