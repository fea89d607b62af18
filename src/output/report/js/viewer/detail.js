// The pane that says all about one entry, with its chain of causes first.

import { definitions, element, fill, folded, longList, quiet } from "../dom.js";
import { counted, lifetimeInWords, timeInWords } from "../words.js";
import { actionsAndSource } from "./actions.js";
import { LISTINGS, addressOf, causesOf, entries, entryById, entryLink, graph, shortUrl } from "./entries.js";

/** @typedef {import("../dom.js").Child} Child */
/** @typedef {[string, Child | Child[]][]} Facts */

/** @type {(reference: Reference | null | undefined) => Child} */
const linkTo = (reference) =>
  reference && element(entryById.has(reference.id ?? "") ? "a" : "span", { href: addressOf(reference.id ?? ""), title: reference.name }, shortUrl(reference.name));

/** @type {(id: string | null) => Reference} */
const referenceTo = (id) => ({ id, name: entryById.get(id ?? "")?.name ?? "an unknown actor" });
const wholeValue = (/** @type {string} */ text) => element("pre", { class: "value" }, text);
const bytesInWords = (/** @type {number | null} */ size) => (size === null ? "unknown" : counted(size, "byte"));

/** A hop of a redirect and a message on a socket have edges of their own. @param {any} flow */
const requestOf = ({ id, url, time }) =>
  entryById.get(id) ?? entries.findLast(({ listing, row }) => listing === "requests" && row.time <= time && (row.url === url || row.redirects.includes(url)));

/** @type {(entry: Entry) => Cause[]} */
function chainOf({ id, listing, row }) {
  /** @type {(relation: string, reference: Reference) => Cause[]} */
  const from = (relation, reference) => [{ relation, ...reference }, ...causesOf(reference.id)];
  switch (listing) {
    case "cookies":
    case "storage": {
      const relation = row.blocked_reason ? "tried by" : "set by";
      return row.actor.id === row.wanted_by.id ? from(relation, row.actor) : [{ relation, ...row.actor }, ...from("on behalf of", row.wanted_by)];
    }
    case "findings":
      return from(row.cause[0].split(" ", 2).join(" "), referenceTo(row.cause_id));
    case "flows":
      return from("sent in", referenceTo(requestOf(row)?.id ?? null));
    case "parties": {
      const isIts = (/** @type {string} */ url) => `.${URL.parse(url)?.hostname}`.endsWith(`.${id}`);
      const first = entries.find((other) => other.listing === "requests" && [other.row.url, ...other.row.redirects].some(isIts));
      return first && row.third_party ? from("first contacted for", first) : [];
    }
    default:
      return causesOf(id);
  }
}

/** @param {{name: string, value: string}[] | null} headers */
const headerList = (headers) => headers?.length && folded([counted(headers.length, "header")], () => wholeValue(headers.map(({ name, value }) => `${name}: ${value}`).join("\n")));

/** @param {string} edge */
function evidenceLink(edge) {
  const [place, action] = graph.evidence[edge] ?? [];
  const script = entries.find(({ listing, row }) => listing === "scripts" && place >= row.actions[0] && place < row.actions[0] + row.actions[1]);
  const own = entries.find(({ listing, row }) => row.id === edge && ["requests", "cookies", "storage"].includes(listing));
  const href = own ? addressOf(own.id) : script && addressOf(script.id, place);
  const words = own?.name ?? (action ? `${action[2]} ${action[3]}` : "a response or a redirect");
  return element("a", { class: "entry", href }, quiet(edge), element("span", { class: "one-line link" }, words));
}

/** @type {Record<Listing, (row: any) => Facts>} */
const FACTS = {
  findings: (row) => [["Rule", row.rule], ["Evidence", row.evidence.map(evidenceLink)]],
  parties: (row) => [["Category", row.categories.join(", ")], ["Received", bytesInWords(row.bytes || null)], ["DOM changes", row.dom_changes], ["Fingerprinting", row.techniques.join(", ")]],
  cookies: (row) => [
    ["Value", wholeValue(row.value)],
    ["Outcome", row.blocked_reason ? `refused by the browser (${row.blocked_reason})` : row.kept ? "kept" : "deleted or expired during the visit"],
    ["Lasts", lifetimeInWords(row.lifetime)],
    ["Purpose", row.purpose],
    ["Path", row.path],
    ["Attributes", [row.secure && "Secure", row.http_only && "HttpOnly", row.same_site && `SameSite=${row.same_site}`, row.partitioned && "Partitioned"].filter(Boolean).join(", ")],
  ],
  flows: (row) => [
    ["Identifier", wholeValue(row.token)], ["Held in", `the ${row.source} ${row.key} of ${row.from}`], ["Sent in", `${row.where}, as ${row.encoding}`],
    ["Read by", linkTo(row.read_by)], ["Sent by", linkTo(row.sent_by)], ["URL", wholeValue(row.url)],
  ],
  storage: (row) => [["Last value", wholeValue(row.value ?? "")]],
  scripts: (row) => [["URL", row.url && wholeValue(row.url)], ["Came by", row.request && linkTo(referenceTo(row.request))], ["Size", bytesInWords(row.size)], ["Worker", row.worker]],
  requests: (row) => [
    ["URL", wholeValue(row.url)],
    ["Redirected to", row.redirects.map(wholeValue)],
    ["Request", `${row.method ?? ""} for ${row.type}`],
    ["Answer", row.blocked_by ? `blocked by ${row.blocked_by}` : (row.error ?? (row.status ? `HTTP ${row.status}` : row.result))],
    // A stream or an opaque answer has the size 0 and no hash.
    ["Size", bytesInWords(row.size || row.hash ? row.size : null)],
    ["Cache", row.cache],
    ["Sent", headerList(row.request_headers) || null],
    ["Received", headerList(row.response_headers) || null],
  ],
  frames: (row) => [["URL", wholeValue(row.url)], ["Origin", row.origin]],
};

/** The entries that came of this one. @type {(entry: Entry) => Entry[]} */
function effectsOf({ id, listing, row: own }) {
  /** @type {(entry: Entry) => boolean} */
  const isEffect = ({ row }) => {
    if (listing === "parties") return row.party === id;
    if (listing === "cookies" || listing === "storage") return "token" in row && row.key === (own.name ?? own.key);
    return [row.wanted_by?.id, row.actor?.id, row.sent_by?.id, row.cause_id].includes(id) || ("token" in row && row.id === id);
  };
  return entries.filter((other) => other.id !== id && isEffect(other));
}

/**
 * Gives a function that marks one of the entry's actions.
 * @param {HTMLElement} pane
 * @param {Entry} entry
 * @param {import("../address.js").Address} address
 */
export function showDetail(pane, entry, address) {
  const [{ listing, name, row }, chain, effects] = [entry, chainOf(entry), effectsOf(entry)];
  const script = listing === "scripts" ? actionsAndSource(entry, address) : null;
  const party = listing !== "parties" && linkTo({ id: row.party, name: entryById.get(row.party)?.name ?? row.party });
  const when = "time" in row && `${timeInWords(row.time)}, ${row.phase}`;
  fill(pane,
    element("h2", {}, quiet(`${LISTINGS[listing].one} `), name),
    element("ol", { class: "chain" }, chain.map((cause) => element("li", {}, quiet(`${cause.relation} `), linkTo(cause)))),
    definitions([["Party", party], ["When", when], ...FACTS[listing](row)]),
    effects.length > 0 && folded([element("b", {}, listing === "parties" ? "What it did " : "What came of it "), quiet(effects.length)], () => longList(effects, (effect) => entryLink(effect)), !script),
    script?.sections);
  pane.scrollTop = 0;
  return script?.choose;
}
