// Finds consent banners: those of known platforms by their markup, and others by their place and their words.

import { isOnScreen, isShown, outwardFrom, selectIn, textOf, treesUnder } from "./elements.js";
import { PLATFORMS } from "./platforms.js";
import { namesOf } from "./selectors.js";
import { NAMES_COOKIES, NAMES_PRIVACY, asksToPay, plain, roleOf } from "./words.js";

/** @typedef {import("./words.js").Role} Role */
/** @typedef {{element: Element, role: Role, label: string}} Control */
/** @typedef {{name: string, element: Element, controls: Control[]}} Banner */

const BUTTONS = "button, a, input[type=submit], input[type=button], [role=button]";
const CLICKABLE = `${BUTTONS}, [onclick], [class*=btn i], [class*=button i], [class*=accept i], [id*=accept i], [class*=reject i], [class*=decline i]`;
const DIALOG = "dialog, [role*=dialog], [aria-modal=true]";
const NAMED = ["cookie", "consent", "gdpr"].flatMap((word) => [`[id*=${word} i]`, `[class*=${word} i]`, `[aria-label*=${word} i]`]).join();
/** A longer text is the page itself, unless it is a dialog. */
const LONGEST_TEXT = 4000;
const LONGEST_INLINE_TEXT = 1500;

/**
 * Whether a whole sentence is about the topic. A link to a policy is not, nor is a menu of recipes.
 * @param {Element} element
 * @param {RegExp} topic
 */
function speaksOf(element, topic) {
  const isSentence = (/** @type {string} */ line) => line.split(" ").length >= 3 && line.length >= 10 || /[\u0e00-\u0e7f\u3040-\u9fff].{9}/.test(line);
  /** @type {string[] | undefined} */
  let labels;
  const readLabels = () => selectIn(treesUnder(element), BUTTONS).map((button) => plain(button.textContent));
  const withoutLabels = (/** @type {string} */ line) => plain((labels ??= readLabels()).reduce((rest, label) => rest.replace(label, ""), line));
  return plain(textOf(element).replaceAll("\n", "\0")).split("\0").some((line) => topic.test(line) && isSentence(withoutLabels(line)));
}

/** @param {Element} element */
export const leavesPage = (element) =>
  element instanceof HTMLAnchorElement && /^https?:/.test(element.href) && element.host + element.pathname !== location.host + location.pathname;

/**
 * @param {Element} element
 * @returns {Control[]} none or one
 */
function asControl(element) {
  if (!isShown(element)) return [];
  const [label = ""] = element.textContent.length > 500 ? [] : namesOf(element);
  const role = roleOf(label) ?? (label.length > 70 && element instanceof HTMLElement ? roleOf(element.innerText) : null);
  if (!role || element.matches(":disabled, [role=tab], [role=switch], summary")) return [];
  const isInner = element.matches(BUTTONS) ? false : element.querySelector(CLICKABLE) ?? element.parentElement?.closest(BUTTONS);
  // A link that answers is short. One to the settings would lead off the page that is being recorded.
  return isInner || (leavesPage(element) && (role === "settings" || label.split(" ").length > 4)) ? [] : [{ element, role, label: plain(label) }];
}

/** @param {Element} element */
const floats = (element) => element.matches(DIALOG) || /fixed|sticky/.test(getComputedStyle(element).position);

/** @param {Element} element */
const scrolls = (element) =>
  element !== document.body && element !== document.documentElement && element.scrollHeight > element.clientHeight + 1 &&
  /auto|scroll/.test(getComputedStyle(element).overflowY);

/** Whether it is on the screen, or in a floating box that can be scrolled to it. @param {Element} element */
const isInSight = (element) =>
  isOnScreen(element) || outwardFrom(element).some((outer) => scrolls(outer) && isOnScreen(outer) && outwardFrom(outer).some(floats));

/** @param {Element} element */
function isTopBar(element) {
  const { top, height } = element.getBoundingClientRect();
  return top + scrollY < 5 && height < innerHeight / 3;
}

/** @type {(trees: ParentNode[]) => Banner[]} */
function platformBanners(trees) {
  return PLATFORMS.flatMap((platform) => selectIn(trees, platform.banner).map((element) => {
    const own = treesUnder(element);
    const named = /** @type {Role[]} */ (["accept", "reject", "settings", "save"]).flatMap((role) => {
      const shown = platform[role] ? selectIn(own, platform[role]).filter(isShown) : [];
      const controls = shown.map((control) => ({ element: control, role, label: plain(namesOf(control)[0] ?? "") }));
      // A site can give a platform's button another job, and its label then says so.
      return controls.filter(({ label }) => role === "accept" || (roleOf(label) !== "accept" && !asksToPay(label)));
    });
    const others = selectIn(own, CLICKABLE).filter((control) => named.every(({ element }) => element !== control)).flatMap(asControl);
    return { name: platform.name, element, controls: [...named, ...others] };
  })).filter(({ controls }) => controls.some(({ element }) => isInSight(element)));
}

/**
 * The banner that holds a control, if there is one.
 * @param {Control} control
 * @param {Control[]} all
 * @param {RegExp} topic
 */
function bannerAround(control, all, topic) {
  const path = outwardFrom(control.element).slice(1);
  // A floating control is about what floats with it, and not about the page beneath.
  const outermost = path.findLastIndex((outer) => floats(outer) || (floats(control.element) && outer.matches(NAMED)));
  const core = (outermost < 0 && !floats(control.element) ? path : path.slice(0, outermost + 1)).find((outer) => outer.textContent.length < 200_000 && speaksOf(outer, topic));
  if (!core || (textOf(core).length > LONGEST_TEXT && !path.slice(0, outermost + 1).some((outer) => outer.matches(`${DIALOG}, ${NAMED}`)))) return null;
  const outward = outwardFrom(core).filter((outer) => outer !== document.body && outer !== document.documentElement);
  const placed = outward.find(floats) ?? outward.findLast((outer) => outer.matches(NAMED) && textOf(outer).length <= LONGEST_TEXT);
  const isPeer = (/** @type {Control} */ { element }) => !leavesPage(element) && outwardFrom(element).includes(core) && !outwardFrom(element).some(floats);
  const roles = all.filter(isPeer).map(({ role }) => role);
  // In a frame, or on a page that is only the question, nothing needs to float.
  const isAllThereIs = textOf(document.body).length <= LONGEST_TEXT && roles.includes("accept") && (window !== top || new Set(roles).size > 1);
  const isInline = textOf(core).length <= LONGEST_INLINE_TEXT && roles.includes("accept") && roles.includes("reject");
  const banner = placed ?? (isInline ? core : isAllThereIs || (window !== top && roles.includes("save")) ? document.body : null);
  const isForm = selectIn(treesUnder(core), "input[type=password], input[type=email]").some(isShown);
  // A page whose whole layout is fixed is no banner.
  return isForm || !banner ? null : textOf(banner).length > 10 * LONGEST_TEXT && !banner.matches(NAMED) ? core : banner;
}

/** @type {Set<Element>} What was once a banner stays one while it shows. */
const found = new Set();

/**
 * @param {boolean} isSecondLayer whether a banner's settings have been opened, which need not speak of cookies
 * @returns {Banner[]}
 */
export function findBanners(isSecondLayer) {
  const trees = treesUnder(document);
  const known = platformBanners(trees);
  if (known.length > 0 || !document.body) return known;
  // Labels are slow to read, and most pages say nothing of the topic.
  const topic = isSecondLayer ? NAMES_PRIVACY : NAMES_COOKIES;
  if (found.size === 0 && !speaksOf(document.body, topic)) return [];
  const controls = selectIn(trees, CLICKABLE).flatMap(asControl);
  const answers = controls.filter(({ role, element }) => role !== "settings" && isInSight(element)).slice(0, 40);
  const asking = answers.map((control) => bannerAround(control, controls, topic));
  const isNotice = (/** @type {Element} */ element) =>
    element !== document.body && isShown(element) && isOnScreen(element) && (floats(element) || isTopBar(element)) &&
    textOf(element).length < LONGEST_INLINE_TEXT && speaksOf(element, NAMES_COOKIES);
  const elements = asking.some(Boolean) ? asking.filter((element) => element !== null) : selectIn(trees, NAMED).filter(isNotice);
  const stillOpen = [...found].filter((element) => element !== document.body && isShown(element) && isOnScreen(element));
  for (const element of elements) found.add(element);
  return [...new Set([...elements, ...stillOpen])].map((element) =>
    ({ name: "generic", element, controls: controls.filter((control) => outwardFrom(control.element).includes(element)) }));
}

export const hasFloatingFrame = () =>
  selectIn(treesUnder(document), "iframe").some((frame) => isShown(frame) && isOnScreen(frame) && outwardFrom(frame).some(floats));
