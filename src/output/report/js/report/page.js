// One page's own details.

import { addressWith } from "../address.js";
import { definitions, element, fill, folded, longList, quiet } from "../dom.js";
import { sortableTable } from "../table.js";
import { lifetimeInWords, phaseLabel } from "../words.js";
import { detailsOf, pages } from "./data.js";

/** @typedef {import("../dom.js").Child} Child */

/** Only an address on the web becomes a link. @type {(url: string, text?: string) => Child} */
const webLink = (url, text = url) => (/^https?:\/\//.test(url) ? element("a", { href: url }, text) : text);

/** @type {(view: string | null, tab: string, id: string, text: string) => Child} */
const intoViewer = (view, tab, at, text) => (view ? element("a", { href: `${view}#${new URLSearchParams({ tab, at })}` }, text) : text);

/** @param {PageDetails["graphs"]} graphs */
function audit(graphs) {
  const findings = graphs.flatMap(({ findings, view }) => findings.map(({ phase, summary, cause }, index) =>
    element("li", {}, phaseLabel(phase), ` ${summary} `, view && intoViewer(view, "findings", `f${index}`, "Evidence"), folded([quiet("Cause")], () => element("ol", {}, cause.map((step) => element("li", {}, step)))))));
  const parties = graphs.flatMap(({ parties, view }) => parties.map((party) => ({ ...party, view })));
  const cookies = graphs.flatMap(({ cookies, view }) => cookies.map((cookie) => ({ ...cookie, view })));
  return [
    element("h2", {}, "Findings"),
    findings.length > 0 ? element("div", { class: "card" }, element("ul", {}, findings)) : element("p", { class: "quiet" }, "None."),
    element("h2", {}, "Third parties"),
    sortableTable("own parties", [
      { heading: "Party", value: ({ party }) => party, show: ({ view, party }) => intoViewer(view, "parties", party, party) },
      { heading: "Owner", value: ({ owner }) => owner ?? "" },
      { heading: "Category", value: ({ categories }) => categories.join(", ") },
      { heading: "Requests", kind: "number", value: ({ requests }) => requests },
    ], parties),
    element("h2", {}, "Cookies"),
    sortableTable("own cookies", [
      { heading: "Name", kind: "long", value: ({ name }) => name, show: ({ view, id, name }) => intoViewer(view, "cookies", `${id} ${name}`, name || "(no name)") },
      { heading: "Domain", value: ({ domain }) => domain },
      { heading: "Set by", value: ({ party }) => party },
      { heading: "Purpose", value: ({ purpose }) => purpose ?? "" },
      { heading: "Lasts", kind: "number", value: ({ lifetime }) => lifetime ?? 0, show: ({ lifetime }) => lifetimeInWords(lifetime) },
      { heading: "Phase", value: ({ phase }) => phase },
    ], cookies),
  ];
}

/** @type {(details: PageDetails) => Child[]} */
function drawDetails({ live, files, screenshot, graphs, facts, content, lists }) {
  const viewers = graphs.map(({ view }, index) => view && element("a", { href: view }, index === graphs.length - 1 ? "Explore the graph" : "The graph before a redirect"));
  const gaps = graphs.flatMap(({ gaps }) => gaps);
  const line = (/** @type {string[]} */ [text, url]) => element("div", {}, text, " ", url && quiet(webLink(url)));
  return [
    element("p", { class: "chips on-screen" }, viewers.reverse(), live.startsWith("http") && webLink(live, "Live page"), files.map(([label, href]) => element("a", { href }, label))),
    screenshot && element("a", { class: "shot", href: screenshot }, element("img", { alt: "Screenshot", src: screenshot })),
    gaps.length > 0 && element("p", { class: "incomplete" }, `The graph is incomplete, so this page may have done more: ${gaps.join("; ")}.`),
    definitions(facts),
    ...(graphs.length > 0 ? audit(graphs) : []),
    content && element("h2", {}, "Content"),
    content && Object.assign(element("div", { class: "card content", dir: "auto" }), { innerHTML: content }),
    ...lists.map(([heading, lines]) => element("div", { class: "card" }, folded([heading, " ", quiet(lines.length)], () => longList(lines, line, 1000)))),
  ];
}

/** @type {(place: HTMLElement, number: number) => Promise<void>} */
export async function showPage(place, number) {
  const { title, url } = pages[number];
  const rest = element("div");
  const back = element("a", { class: "on-screen", href: addressWith({ page: "", to: "pages" }) }, "← All pages");
  fill(place, back, element("h1", { dir: "auto" }, title || url), element("p", { class: "quiet" }, url), rest);
  fill(rest, await detailsOf(number).then(drawDetails, (error) => [error.message]));
}
