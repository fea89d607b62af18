// Shows the view that the viewer's address names.

import { addressWith, followAddress, wordsOf } from "../address.js";
import { byId, element, fill, longList, quiet } from "../dom.js";
import { counted, timeInWords } from "../words.js";
import { showDetail } from "./detail.js";
import { LISTINGS, entries, entryById, entryLink, graph } from "./entries.js";
import { searchEntries } from "./search.js";
import { drawTimeline } from "./timeline.js";
import { drawTree } from "./tree.js";

/** @typedef {import("../address.js").Address} Address */

const [list, pane] = [byId("list"), byId("detail")];
const usualTab = graph.findings.length > 0 ? "findings" : "tree";

/** @type {(tab: string, isNarrowed: boolean) => void} */
function drawTabs(tab, isNarrowed) {
  const listings = Object.entries(LISTINGS).map(([name, { heading }]) => ({ name, heading, count: graph[/** @type {Listing} */ (name)].length }));
  const hadFocus = byId("tabs").contains(document.activeElement);
  const links = [{ name: "tree", heading: "Who loaded whom", count: null }, ...listings].filter(({ count }) => count !== 0).map(({ name, heading, count }) =>
    element("a", { href: addressWith({ tab: name, q: "", from: "", until: "" }), "aria-current": name === tab && !isNarrowed }, heading, " ", quiet(count)));
  fill(byId("tabs"), links);
  if (hadFocus) links.find(({ ariaCurrent }) => ariaCurrent)?.focus();
}

/** A search or a moment shows its entries of every kind. @type {(address: Address, tab: string, isNarrowed: boolean) => void} */
function drawList({ q, from, until, at }, tab, isNarrowed) {
  searchEntries(wordsOf(q), (found, isDone) => {
    const isInTime = (/** @type {Entry} */ { row }) => !from || (row.time >= Number(from) && row.time < Number(until));
    const shown = found.filter((entry) => (isNarrowed ? isInTime(entry) : entry.listing === tab));
    const chosen = shown.findIndex(({ id }) => id === at);
    fill(list, !isNarrowed && tab === "tree" ? drawTree(entryById.get(at)) : longList(shown, (entry) => entryLink(entry, isNarrowed), Math.max(200, chosen + 1)));
    byId("shown").ariaBusy = `${!isDone}`;
    fill(byId("shown"), isNarrowed && [
      counted(shown.length, "match", "matches"), from && ` from ${timeInWords(Number(from))} to ${timeInWords(Number(until))}`,
      isDone ? ". " : ". Searching the scripts… ", element("a", { href: addressWith({ q: "", from: "", until: "" }) }, "Clear"),
    ]);
    list.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  });
}

let [drawnList, drawnDetail] = ["", ""];
/** @type {((place: number) => unknown) | undefined} */
let chooseAction;

followAddress(/** @type {HTMLInputElement} */ (byId("search")), (address) => {
  const { tab = usualTab, q, from, at, action } = address;
  const [isNarrowed, chosen] = [wordsOf(q).length > 0 || Boolean(from), entryById.get(at)];
  const links = [.../** @type {NodeListOf<HTMLAnchorElement>} */ (list.querySelectorAll("[data-id]"))];
  drawTabs(tab, isNarrowed);
  drawTimeline(byId("timeline"), address, chosen);
  // A list that stays keeps its focus and its open groups.
  const staysAsItIs = drawnList === `${[tab, q, from]}` && (!chosen || links.some((link) => link.dataset.id === at && link.checkVisibility()));
  if (staysAsItIs) for (const link of links) link.ariaCurrent = `${link.dataset.id === at}`;
  else drawList(address, tab, isNarrowed);
  drawnList = `${[tab, q, from]}`;

  if (drawnDetail !== `${[at, q, from, tab]}`) {
    const [isNew, hadFocus] = [!drawnDetail.startsWith(`${at},`), pane.contains(document.activeElement)];
    chooseAction = chosen ? showDetail(pane, chosen, address) : void fill(pane, quiet(`Choose any of ${counted(entries.length, "entry", "entries")} to see who caused it.`));
    if (hadFocus) pane.focus({ preventScroll: true });
    if (chosen && isNew) pane.scrollIntoView({ block: "nearest" });
  }
  drawnDetail = `${[at, q, from, tab]}`;
  chooseAction?.(action ? Number(action) : NaN);
});

// The arrow keys move through a list, as Tab does.
addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const within = document.activeElement?.closest("#browse, #actions");
  if (!step || !within) return;
  const stops = [.../** @type {NodeListOf<HTMLElement>} */ (within.querySelectorAll("input, a, summary, button"))].filter((stop) => stop.checkVisibility());
  stops[stops.indexOf(/** @type {HTMLElement} */ (document.activeElement)) + step]?.focus();
  event.preventDefault();
});
