// Amounts and findings as people read them.

import { element } from "./dom.js";

/** @type {(count: number, one: string, many?: string) => string} */
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")}\u00a0${count === 1 ? one : many}`;

/** @param {number | null} seconds */
export function lifetimeInWords(seconds) {
  if (seconds === null) return "session";
  if (seconds < 7200) return counted(Math.round(seconds / 60), "minute");
  return seconds < 86_000 ? counted(Math.round(seconds / 3600), "hour") : counted(Math.round(seconds / 86_400), "day");
}

/** @param {number} milliseconds */
export const timeInWords = (milliseconds) => `${(milliseconds / 1000).toFixed(2)}\u00a0s`;

/** @param {string} phase */
export const phaseLabel = (phase) => element("span", { class: "phase" }, phase);
