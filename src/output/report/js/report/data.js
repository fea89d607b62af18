// The report's rows, and the way to each page's details.

import { embeddedData, keptPart } from "../parts.js";

export const { pages, tables } = /** @type {ReportData} */ (embeddedData);

/** @type {number[]} The number of each part's first page. */
export const firstPages = [];
pages.forEach(({ part }, number) => (firstPages[part] ??= number));

/** @type {(number: number) => Promise<PageDetails>} */
export const detailsOf = async (number) => (await keptPart(`report/${pages[number].part}`))[number - firstPages[pages[number].part]];

/** A page is named by its number, or by the file of one of its viewers. @param {string} name */
export const pageNamed = (name) => (/^\d+$/.test(name) ? Number(name) : pages.findIndex(({ views }) => views.includes(name)));
