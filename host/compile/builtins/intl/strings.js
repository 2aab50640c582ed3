// `localeCompare`, `toLocaleLowerCase` and `toLocaleUpperCase`.

import { collatorFor } from "./collator.js";
import { compareAsFormat1, isFormat1Call } from "./format1.js";
import { query } from "./host.js";
import { defaultTag, defineMembers, requestedTags } from "./options.js";

/** The languages whose letters change case by rules of their own. */
const SPECIAL_CASING = /^(az|el|hy|lt|tr)\b/;
/** The host takes text in windows, which end between words where they can. */
const WINDOWS = /[^]{1,1000}(?:\s|$)|[^]{1,1000}/gu;

function textOf(value) {
  if (value === undefined || value === null) throw new TypeError(`${value} is not a string`);
  return `${value}`;
}

function changeCase(text, locales, toUpper) {
  const { base } = requestedTags(locales)[0] ?? defaultTag();
  if (SPECIAL_CASING.test(base) && !isFormat1Call()) {
    return text.toWellFormed().replace(WINDOWS, (window) => query("change-case", base, toUpper, window));
  }
  return toUpper ? text.toUpperCase() : text.toLowerCase();
}

/** A sort passes the same locale for every pair, so that collator is kept at hand. */
let last = { locales: null };

defineMembers(String.prototype, {
  localeCompare(other, locales, options) {
    if (options !== undefined || typeof locales === "object") return collatorFor(locales, options).compare(textOf(this), other);
    if (locales !== last.locales) last = { locales, compare: isFormat1Call() ? compareAsFormat1 : collatorFor(locales).compare };
    return last.compare(textOf(this), other);
  },
  toLocaleLowerCase(locales) {
    return changeCase(textOf(this), locales, false);
  },
  toLocaleUpperCase(locales) {
    return changeCase(textOf(this), locales, true);
  },
});
