// Shows the view that the report's address names.

import { addressWith, currentAddress, followAddress, wordsOf } from "../address.js";
import { byId, fill } from "../dom.js";
import { pageNamed, pages } from "./data.js";
import { showPage } from "./page.js";
import { searchPages } from "./search.js";
import { filtersInWords, otherTables, pagesTable, passesFilters } from "./tables.js";

const [ROWS_ON_SCREEN, ROWS_IN_PRINT] = [50, 2000];
const statusFilter = /** @type {HTMLSelectElement} */ (byId("status"));

let isPrinting = false;
/** Draws the tables again as they last were. */
let drawTables = () => {};

/** @param {import("../address.js").Address} address */
function showOverview(address) {
  statusFilter.value = address.status ?? "";
  searchPages(wordsOf(address.q), (found, remark) => {
    const numbers = [...pages.keys()].filter((number) => found.has(number) && passesFilters(pages[number], address));
    drawTables = () => {
      const [rows, focused] = [isPrinting ? ROWS_IN_PRINT : ROWS_ON_SCREEN, document.activeElement?.id];
      byId("shown").ariaBusy = `${remark.startsWith("Searching")}`;
      fill(byId("shown"), filtersInWords(numbers.length, address), remark);
      for (const [name, table] of Object.entries({ pages: pagesTable(numbers, rows), ...otherTables(rows) })) fill(byId(`${name}-table`), table);
      if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    };
    drawTables();
  });
  if (address.to) document.getElementById(address.to)?.scrollIntoView();
}

let shownPage = -1;

followAddress(/** @type {HTMLInputElement} */ (byId("search")), (address) => {
  const number = address.page ? pageNamed(address.page) : -1;
  const isOfAPage = number in pages;
  [byId("overview").hidden, byId("page").hidden] = [isOfAPage, !isOfAPage];
  if (isOfAPage) showPage(byId("page"), number);
  else showOverview(address);
  if (isOfAPage && number !== shownPage) {
    byId("page").focus();
    scrollTo(0, 0);
  }
  shownPage = number;
});
statusFilter.addEventListener("change", () => (location.hash = addressWith({ status: statusFilter.value, to: "" })));
addEventListener("pageshow", () => (statusFilter.value = currentAddress().status ?? ""));

/** @type {HTMLDetailsElement[]} */
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...byId("overview").querySelectorAll("details")].filter(({ open }) => !open);
  setPrinting(true);
});
addEventListener("afterprint", () => setPrinting(false));

/** @param {boolean} isOn */
function setPrinting(isOn) {
  isPrinting = isOn;
  for (const details of openedForPrint) details.open = isOn;
  drawTables();
}
