// Who loaded whom. What each document or script loaded is grouped by party, and opens on demand.

import { element, folded, longList, quiet } from "../dom.js";
import { counted } from "../words.js";
import { LISTINGS, entries, entryById, entryLink, graph } from "./entries.js";

/** A script or a document stands for the request that brought it. */
const bringsScript = new Set(graph.scripts.map(({ request }) => request));
const isInTree = (/** @type {Entry} */ { id, listing, row }) =>
  listing === "scripts" || (listing === "frames" && (row.url !== "about:blank" || !row.parent || isALoader.has(id))) ||
  (listing === "requests" && !bringsScript.has(id) && !(row.type === "Document" && row.result === "complete"));
const isALoader = new Set(Object.values(graph.causes).map((steps) => steps.at(-1)?.id));

/** @type {(entry: Entry) => Entry | undefined} */
function loaderOf({ id }) {
  const loader = entryById.get(graph.causes[id]?.at(-1)?.id ?? "");
  return loader && isInTree(loader) ? loader : undefined;
}

const loadedBy = Map.groupBy(entries.filter(isInTree), loaderOf);

/** The parties of these entries and of all that they led to. @param {Entry[]} loaded */
function partiesUnder(loaded) {
  const all = new Set(loaded);
  for (const entry of all) for (const next of loadedBy.get(entry) ?? []) all.add(next);
  return new Set([...all].map(({ row }) => row.party));
}

/** @type {(loaded: Entry[], path: Set<Entry>, isTop: boolean) => HTMLElement} */
function groupsOf(loaded, path, isTop) {
  const groups = [...Map.groupBy(loaded, ({ row }) => row.party)].sort(([, [one]], [, [other]]) => other.row.third_party - one.row.third_party);
  const drawGroup = (/** @type {[string, Entry[]]} */ [party, members]) => {
    const counts = [...Map.groupBy(members, ({ listing }) => listing)].map(([listing, { length }]) => counted(length, LISTINGS[listing].one));
    const further = partiesUnder(members).size - 1;
    if (further > 0) counts.push(`leading to ${counted(further, "more party", "more parties")}`);
    const loadersFirst = members.toSorted((one, other) => Number(loadedBy.has(other)) - Number(loadedBy.has(one)));
    const [name, chosen] = [entryById.get(party)?.name ?? party, loadersFirst.findIndex((member) => path.has(member))];
    const content = () => longList(loadersFirst, (member) => branchOf(member, path), Math.max(100, chosen + 1));
    return folded([element("b", { class: members[0].row.third_party && "failed" }, name), " ", quiet(counts.join(", "))], content, chosen >= 0 || (groups.length === 1 && !isTop));
  };
  return longList(groups, drawGroup, 1000);
}

/** @type {(entry: Entry, path: Set<Entry>, isTop?: boolean) => HTMLElement} */
function branchOf(entry, path, isTop = false) {
  const loaded = loadedBy.get(entry);
  if (!loaded) return entryLink(entry);
  const parties = partiesUnder(loaded);
  const summary = quiet(`led to ${parties.size > 3 ? counted(parties.size, "party", "parties") : [...parties].join(", ")}`);
  return element("div", {}, entryLink(entry), folded([summary], () => groupsOf(loaded, path, isTop), isTop || loaded.some((each) => path.has(each))));
}

/** With the way to the chosen entry open. @param {Entry | undefined} chosen */
export function drawTree(chosen) {
  /** @type {Set<Entry>} */
  const path = new Set();
  for (let step = chosen; step && !path.has(step); step = loaderOf(step)) path.add(step);
  const [documents, others] = [true, false].map((wanted) => (loadedBy.get(undefined) ?? []).filter(({ listing }) => (listing === "frames") === wanted));
  return element("div", { class: "tree" },
    documents.map((root) => branchOf(root, path, true)),
    others.length > 0 && folded([quiet(`${others.length.toLocaleString("en")} with no known loader`)], () => groupsOf(others, path, false), others.some((each) => path.has(each))));
}
