// Draws the viewer from the JSON beside it. Recorded text only ever becomes text nodes.

/** @typedef {[time: number, kind: string, text: string, position: number | null]} Action */
/**
 * @typedef {object} Item
 * @property {"document" | "script" | "request"} kind
 * @property {string} name
 * @property {string} party
 * @property {boolean} third
 * @property {number | null} parent
 * @property {string[]} chain
 * @property {number} time
 * @property {boolean} drawn
 * @property {string} facts
 * @property {Action[]} [actions]
 * @property {string} [source]
 * @property {boolean} [cut]
 */

const ROWS_AT_ONCE = 300;
const SOURCE_AT_ONCE = 100_000;
const MAX_BOXES = 400;
const BOX = { width: 218, height: 22, across: 243, down: 27, characters: 29 };

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {{items: Item[], timeline: Record<string, number[]>, duration: number}} */
const { items, timeline, duration } = JSON.parse(byId("data").textContent ?? "");
const query = /** @type {HTMLInputElement} */ (byId("search"));

/**
 * @param {string} tag with an `svg:` prefix for a picture's
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function make(tag, attributes = {}, ...children) {
  const element = tag.startsWith("svg:") ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4)) : document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.append(...children);
  return element;
}

/**
 * A table that grows on request, as a script may have acted a million times.
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => Element} render
 */
function pagedTable(rows, render) {
  const table = make("table");
  const more = make("button", {}, "Show more");
  const grow = () => {
    table.append(...rows.slice(table.children.length, table.children.length + ROWS_AT_ONCE).map(render));
    more.toggleAttribute("hidden", table.children.length === rows.length);
  };
  more.addEventListener("click", grow);
  grow();
  return make("div", {}, table, more);
}

const contains = (/** @type {string} */ text) => text.toLowerCase().includes(query.value.toLowerCase());

/**
 * @param {Element} holder
 * @param {string} source
 * @param {number} position
 */
function showSource(holder, source, position) {
  const start = Math.max(0, position - SOURCE_AT_ONCE / 2);
  const end = position + SOURCE_AT_ONCE;
  const mark = make("mark", {}, source.slice(position, position && position + 20));
  holder.replaceChildren(source.slice(start, position), mark, source.slice(position && position + 20, end));
  if (end < source.length) {
    const more = holder.appendChild(make("button", {}, "Show more"));
    more.addEventListener("click", () => showSource(holder, source, end));
  }
  if (position) mark.scrollIntoView({ block: "center" });
}

/** @param {Item} item */
function showDetail(item) {
  const chain = item.chain.map((cause, depth) => `${"  ".repeat(depth)}└ ${cause}`).join("\n");
  const detail = byId("detail");
  detail.replaceChildren(make("b", {}, item.name), make("p", { class: "quiet" }, `${item.party} · at ${item.time} ms · ${item.facts}`));
  if (chain) detail.append(make("pre", {}, chain));
  if (item.cut) detail.append(make("p", { class: "auth_wall" }, "This is the start only. `webvac graph view` on the GraphML file gives every action and the whole source."));
  if (item.actions) {
    const source = make("pre", { id: "source" });
    const matching = item.actions.filter(([, kind, text]) => contains(`${kind} ${text}`));
    const actions = pagedTable(matching.length ? matching : item.actions, ([time, kind, text, position]) => {
      const row = make("tr", position === null ? {} : { "data-position": position }, ...[`${time} ms`, kind, text].map((cell) => make("td", {}, cell)));
      if (position !== null) row.addEventListener("click", () => showSource(source, item.source ?? "", position));
      return row;
    });
    showSource(source, item.source ?? "", 0);
    detail.append(make("h2", {}, "Actions"), actions, make("h2", {}, "Source"), source);
  }
  for (const box of byId("picture").querySelectorAll("g")) box.classList.toggle("chosen", items[Number(box.dataset.item)] === item);
}

function showList() {
  const matches = (/** @type {Item} */ item) =>
    contains(item.name) || contains(item.source ?? "") || item.actions?.some(([, kind, text]) => contains(`${kind} ${text}`));
  const found = items.filter(matches).sort((one, other) => one.time - other.time);
  byId("shown").textContent = `${found.length} of ${items.length}`;
  byId("list").replaceChildren(pagedTable(found, (item) => {
    const row = make("tr", {}, make("td", { class: "quiet" }, `${item.time} ms`), make("td", { class: item.third ? "failed" : "" }, item.name));
    row.addEventListener("click", () => showDetail(item));
    return row;
  }));
}

/** Each item's children to draw. Plain requests to one party share a box. */
function groupChildren() {
  /** @type {Map<number | null, Map<string, number[]>>} */
  const children = new Map();
  const parents = new Set(items.map((item) => item.parent));
  for (const [index, item] of items.entries()) {
    if (!item.drawn || (item.name.endsWith(" about:blank") && !parents.has(index))) continue;
    const groups = children.get(item.parent) ?? new Map();
    const key = item.kind === "request" && !parents.has(index) ? item.party : `#${index}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(index);
    children.set(item.parent, groups);
  }
  return children;
}

/** @param {number[]} group */
function labelOf(group) {
  const item = items[group[0]];
  const short = item.name.replace(/^(script|the HTML of|.* request for) /, "").replace(/https?:\/\/([^/]+)(\/[^?#]*(?=\/))?/, "$1").replace(/\?.*/, "");
  const label = group.length > 1 ? `${group.length} requests to ${item.party}` : short;
  return label.length > BOX.characters ? `${label.slice(0, BOX.characters)}…` : label;
}

function drawPicture() {
  const children = groupChildren();
  const picture = byId("picture");
  let [row, columns, boxes] = [0, 1, 0];
  /** @type {(parent: number | null, column: number) => void} */
  const drawChildren = (parent, column) => {
    const [top, x] = [row, column * BOX.across + 10];
    for (const [number, group] of [...(children.get(parent)?.values() ?? [])].entries()) {
      if (++boxes > MAX_BOXES) return;
      if (number > 0) row++;
      const [item, y, middle] = [items[group[0]], row * BOX.down + 10, BOX.height / 2];
      const label = make("svg:text", { x: x + 7, y: y + 15 }, labelOf(group));
      const frame = make("svg:rect", { x, y, width: BOX.width, height: BOX.height, rx: 5 });
      const box = make("svg:g", { class: `${item.kind} ${item.third ? "third" : ""}`, "data-item": group[0] }, make("svg:title", {}, item.name), frame, label);
      box.addEventListener("click", () => {
        showDetail(item);
        byId("detail").scrollIntoView({ block: "nearest" });
      });
      if (column > 0) picture.append(make("svg:path", { d: `M${x - BOX.across + BOX.width} ${top * BOX.down + 10 + middle}H${x - 15}V${y + middle}H${x}` }));
      picture.append(box);
      columns = Math.max(columns, column + 1);
      drawChildren(group[0], column + 1);
    }
  };
  drawChildren(null, 0);
  picture.setAttribute("width", String(columns * BOX.across));
  picture.setAttribute("height", String((row + 1) * BOX.down + 15));
  if (boxes > MAX_BOXES) byId("legend").append(`; the first ${MAX_BOXES} are drawn, and the list has them all`);
}

function drawTimeline() {
  const lanes = Object.entries(timeline);
  const chart = byId("timeline");
  const [left, step, height] = [80, 9.3, 24];
  chart.setAttribute("viewBox", `0 0 1220 ${lanes.length * height + 30}`);
  for (const [lane, [label, counts]] of lanes.entries()) {
    const base = (lane + 1) * height + 4;
    chart.append(make("svg:text", { x: 10, y: base - 4 }, label));
    for (const [bin, count] of counts.entries()) {
      const bar = 3 + (17 * Math.log(count)) / Math.log(Math.max(2, ...counts));
      if (count) chart.append(make("svg:rect", { x: left + bin * step, y: base - bar, width: step - 1, height: bar }, make("svg:title", {}, `${count}`)));
    }
  }
  for (let tick = 0; tick < 6; tick++) {
    chart.append(make("svg:text", { x: left + tick * 20 * step, y: lanes.length * height + 22 }, `${Math.round((duration * tick) / 6)} ms`));
  }
}

query.addEventListener("input", showList);
drawPicture();
drawTimeline();
showList();
const first = items.find((item) => item.kind === "script" && item.third) ?? items.find((item) => item.kind === "script") ?? items[0];
if (first) showDetail(first);
