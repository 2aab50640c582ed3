// A run whose journal has format 1 began before guests had locales. It must format and sort as it did then, or a
// resumed call would not repeat the effects that are recorded for it.

import { runLocale } from "./host.js";

const compareCodePoints = String.prototype.localeCompare;

/** Whether the run has format 1, and the call has no arguments that were refused then. */
export function isFormat1Call(locales, options) {
  return locales === undefined && options === undefined && runLocale() === null;
}

/** Compares letters first, then accents, then case. */
export function compareAsFormat1(a, other) {
  const b = String(other);
  const [lowerA, lowerB] = [a, b].map((text) => text.toLowerCase().normalize("NFD"));
  const [lettersA, lettersB] = [lowerA, lowerB].map((text) => text.replace(/\p{M}/gu, ""));
  const compare = (left, right) => (left > right) - (left < right);
  return compare(lettersA, lettersB) || compare(lowerA, lowerB) || Math.sign(compareCodePoints.call(b, a));
}
