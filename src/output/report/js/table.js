// A table that can be sorted by any column. Its order is in the address.

import { addressWith, currentAddress } from "./address.js";
import { element, inBatches } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => string | number} value what it is sorted by
 * @property {(row: Row) => import("./dom.js").Child | import("./dom.js").Child[]} [show]
 * @property {"number" | "long"} [kind]
 */

const collator = new Intl.Collator("en", { numeric: true });

/**
 * @template Row
 * @param {string} name its key in the address
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {{order?: string, first?: number}} options `order` is a heading, with a minus before it for the largest first
 */
export function sortableTable(name, columns, rows, { order: usualOrder = "", first = 50 } = {}) {
  if (rows.length === 0) return element("p", { class: "quiet" }, "None.");
  const order = currentAddress()[name] ?? usualOrder;
  const [sign, sortedBy] = [order.startsWith("-") ? -1 : 1, columns.find(({ heading }) => heading === order.replace(/^-/, ""))];
  const keyed = rows.map((row) => ({ row, key: sortedBy?.value(row) ?? 0 }));
  keyed.sort(({ key: one }, { key: other }) => sign * (typeof one === "number" ? one - Number(other) : collator.compare(one, `${other}`)));

  const headingOf = (/** @type {Column<Row>} */ column) => {
    const goesDown = column === sortedBy ? sign > 0 : column.kind === "number";
    const link = element("a", { id: `${name} ${column.heading}`, href: addressWith({ [name]: `${goesDown ? "-" : ""}${column.heading}`, to: "" }) }, column.heading);
    return element("th", { class: column.kind, "aria-sort": column === sortedBy && (sign > 0 ? "ascending" : "descending") }, link);
  };
  const cell = (/** @type {Row} */ row, /** @type {Column<Row>} */ { kind, value, show = value }) =>
    element("td", { class: kind, title: kind === "long" && value(row) }, show(row));
  const body = element("tbody");
  const more = inBatches(body, keyed, ({ row }) => element("tr", {}, columns.map((column) => cell(row, column))), first);
  return element("div", { class: "sheet" }, element("table", {}, element("thead", {}, element("tr", {}, columns.map(headingOf))), body), more);
}
