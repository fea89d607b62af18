// Runs the rules of `--consent-rules`, which are in autoconsent's format. Its steps that hide or restyle are no answer,
// and its `eval` steps are code that we do not have, so each of those fails.

import { isShown } from "./elements.js";
import { select } from "./selectors.js";

/** @typedef {Record<string, any>} RuleStep */
/** @typedef {{name: string, intermediate: boolean, detectCmp: RuleStep[], detectPopup: RuleStep[], optIn: RuleStep[], optOut: RuleStep[]}} Rule */
/** @typedef {{element: Element, isLast: boolean} | "wait"} Wish */

/** Each wait lets some seconds of the page's time pass. */
const WAITS = 2;

/** @param {string | string[]} path */
function matches(path) {
  try {
    return select(path, false);
  } catch {
    return [];
  }
}

/** @type {(path: string | string[], check: string) => boolean} */
function areShown(path, check) {
  const shown = matches(path).map(isShown);
  return check === "none" ? !shown.includes(true) : shown.includes(true) && (check === "any" || !shown.includes(false));
}

/** @type {(steps: RuleStep[] | undefined) => boolean} */
const mustClick = (steps = []) =>
  steps.some((step) => !step.optional && (step.click || step.waitForThenClick || mustClick(step.any) || mustClick(step.then) || mustClick(step.else)));

/**
 * @param {() => boolean} holds
 * @returns {Generator<Wish, boolean>}
 */
function* waitUntil(holds) {
  for (let waits = 0; waits < WAITS && !holds(); waits++) yield "wait";
  return holds();
}

/**
 * @param {RuleStep} step
 * @param {boolean} isLast whether no click has to follow
 * @returns {Generator<Wish, boolean>}
 */
function* runStep(step, isLast) {
  const clicked = step.click ?? step.waitForThenClick;
  if (step.exists) return matches(step.exists).length > 0;
  if (step.visible) return areShown(step.visible, step.check ?? "all");
  if (step.cookieContains) return document.cookie.includes(step.cookieContains);
  if (step.waitFor) return yield* waitUntil(() => matches(step.waitFor).length > 0);
  if (step.waitForVisible) return yield* waitUntil(() => areShown(step.waitForVisible, step.check ?? "any"));
  if (step.wait) return true;
  if (step.if) return yield* runSteps((yield* runSteps([step.if], false)) ? step.then : (step.else ?? []), isLast);
  for (const each of step.any ?? []) if (yield* runSteps([each], isLast)) return true;
  if (!clicked) return false;
  if (step.waitForThenClick) yield* waitUntil(() => matches(clicked).some(isShown));
  const found = matches(clicked);
  for (const element of step.all ? found : [found.find(isShown) ?? found[0]].filter(Boolean)) yield { element, isLast };
  return found.length > 0;
}

/**
 * @param {RuleStep[]} steps
 * @param {boolean} isLast
 * @returns {Generator<Wish, boolean>}
 */
export function* runSteps(steps, isLast) {
  for (const [index, step] of steps.entries()) {
    const passed = yield* runStep(step, isLast && !mustClick(steps.slice(index + 1)));
    if (passed === Boolean(step.negated) && !step.optional) return false;
  }
  return true;
}

/** @param {Rule} rule */
export function applies(rule) {
  const run = runSteps([...rule.detectCmp, ...rule.detectPopup], false);
  let step = run.next();
  while (step.value === "wait") step = run.next();
  return step.value === true && rule.detectCmp.length > 0;
}
