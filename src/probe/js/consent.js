// Chooses the next click that answers a banner. Rust makes the click, lets the page react, and asks again.

import { findBanners, hasFloatingFrame, leavesPage } from "./banners.js";
import { isShown, outwardFrom, pointOnAny, selectIn, treesUnder } from "./elements.js";
import { applies, runSteps } from "./rules.js";
import { namesOf } from "./selectors.js";
import { NAMES_ALL, isNeeded, isRefusal, roleOf } from "./words.js";

/** @typedef {import("./banners.js").Banner} Banner */
/** @typedef {import("./rules.js").Rule} Rule */
/** @typedef {{kind: "answer" | "open" | "toggle", point: number[]} | {kind: "wait"} | {kind: "stuck", reason: string}} Move */

const SWITCHES = "input[type=checkbox], input[type=radio], [role=switch], [role=checkbox]";
const SWITCHED_ON = ":checked, [aria-checked=true], [aria-checked=mixed]";

/** @type {WeakSet<Element>} */
const clicked = new WeakSet();
/** @type {Rule[]} Those that have yet to be tried. */
let rules = [];
/** @type {{rule: Rule, run: ReturnType<typeof runSteps>} | null} */
let running = null;

export function useRules(/** @type {Rule[]} */ given) {
  rules = given;
}

/**
 * It gives `Survey` in `visit/consent.rs`.
 * @param {boolean} isSecondLayer
 */
export function survey(isSecondLayer) {
  const banners = findBanners(isSecondLayer);
  const rule = running?.rule ?? rules.find(applies);
  const answer = banners.flatMap(({ controls }) => controls).find(({ role }) => role !== "settings");
  const { x, y, width, height } = (answer ?? banners[0])?.element.getBoundingClientRect() ?? new DOMRect(0, 0, innerWidth, innerHeight);
  const middle = (/** @type {number} */ start, /** @type {number} */ size, /** @type {number} */ limit) => Math.min(Math.max(start + size / 2, 1), limit - 1);
  return {
    banner: banners.map(({ name }) => name).find((name) => name !== "generic") ?? rule?.name ?? banners[0]?.name ?? null,
    asks: Boolean(answer ?? rule),
    point: [middle(x, width, innerWidth), middle(y, height, innerHeight)],
    has_floating_frame: banners.length === 0 && hasFloatingFrame(),
  };
}

/**
 * A styled switch hides its input behind a label.
 * @param {Element} element
 */
function pointFor(element) {
  const faces = element instanceof HTMLInputElement && /checkbox|radio/.test(element.type) ? [element, ...(element.labels ?? [])] : [element];
  return pointOnAny(faces);
}

/** @type {(kind: "answer" | "open" | "toggle", elements: Element[]) => Move | null} */
function clickFirst(kind, elements) {
  for (const element of elements.filter((each) => !clicked.has(each))) {
    const point = pointFor(element);
    if (!point) continue;
    clicked.add(element);
    return { kind, point };
  }
  return null;
}

/**
 * @param {"accept" | "reject"} choice
 * @returns {Move | null}
 */
function moveByRule(choice) {
  const rule = running ? null : rules.find(applies);
  if (rule) running = { rule, run: runSteps(choice === "accept" ? rule.optIn : rule.optOut, !rule.intermediate) };
  rules = rules.filter((other) => other !== rule);
  const wish = running?.run.next().value;
  if (wish === "wait") return { kind: "wait" };
  const point = typeof wish === "object" && !(choice === "reject" && roleOf(namesOf(wish.element)[0] ?? "") === "accept") && pointFor(wish.element);
  if (point && typeof wish === "object") return { kind: wish.isLast ? "answer" : "open", point };
  running = null;
  return rule || wish !== undefined ? moveByRule(choice) : null;
}

/**
 * The switches that would give consent if the banner were saved as it stands.
 * @param {Banner} banner
 */
function grantsIn(banner) {
  return selectIn(treesUnder(banner.element), SWITCHES).filter((control) => {
    const [label = ""] = namesOf(control).filter((name) => name !== control.getAttribute("value"));
    if (control.matches(":disabled, [aria-disabled=true], [readonly]") || isNeeded(label)) return false;
    // "Do not sell" grants while it is off.
    return control.matches(SWITCHED_ON) !== isRefusal(label);
  });
}

/**
 * @param {Banner} banner
 * @returns {Move | null}
 */
function moveToSaveNothing(banner) {
  const saves = banner.controls.filter(({ role }) => role === "save").map(({ element }) => element);
  const choices = selectIn(treesUnder(banner.element), SWITCHES);
  // With nothing to choose, "Confirm" can only mean yes.
  const hasRejected = banner.controls.some(({ role, element }) => role === "reject" && clicked.has(element));
  if (saves.length === 0 || (choices.length === 0 && !hasRejected)) return null;
  const grants = grantsIn(banner);
  const toggle = clickFirst("toggle", grants.filter((grant) => !grant.matches("[type=radio]:checked")));
  if (toggle || grants.length === 0) return toggle ?? clickFirst("answer", saves);
  const isFolded = (/** @type {Element} */ element) => isShown(element) && !outwardFrom(element).some((outer) => outer.matches("a[href^=http]"));
  return clickFirst("open", selectIn(treesUnder(banner.element), "[aria-expanded=false], details:not([open]) > summary").filter(isFolded));
}

/**
 * @param {"accept" | "reject"} choice
 * @param {boolean} isSecondLayer
 * @returns {Move}
 */
export function nextMove(choice, isSecondLayer) {
  const byRule = moveByRule(choice);
  if (byRule) return byRule;
  const banners = findBanners(isSecondLayer);
  const controls = banners.flatMap((banner) => banner.controls).sort((one, other) => Number(leavesPage(one.element)) - Number(leavesPage(other.element)));
  const withRole = (/** @type {string} */ wanted) => controls.filter(({ role }) => role === wanted);
  const forAll = withRole(choice).filter(({ label }) => NAMES_ALL.test(label));
  // Many alike are the buttons of single purposes, and no answer to the whole.
  const isWhole = (/** @type {{label: string}} */ { label }) => withRole(choice).filter((other) => other.label === label).length <= 2;
  const move = clickFirst("answer", [...forAll, ...withRole(choice).filter(isWhole)].map(({ element }) => element)) ??
    banners.reduce((/** @type {Move | null} */ found, banner) => found ?? (choice === "reject" ? moveToSaveNothing(banner) : null), null) ??
    clickFirst("open", withRole("settings").slice(0, isSecondLayer ? 2 : undefined).map(({ element }) => element));
  if (move) return move;
  const isCovered = withRole(choice).some((control) => !clicked.has(control.element) && isWhole(control));
  const hasGrants = choice === "reject" && withRole("save").length > 0 && banners.some((banner) => grantsIn(banner).length > 0);
  const reason = isCovered ? "something covers the banner" : hasGrants ? "a purpose could not be switched off" : "";
  return { kind: "stuck", reason };
}
