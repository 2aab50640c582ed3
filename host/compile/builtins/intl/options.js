// What the services of `Intl` share: reading options, choosing a locale, and making parts.

import { toText } from "tenon:prelude";
import { query, remembering, runLocale } from "./host.js";

const FALLBACK_LOCALE = "en-US";
const KEYWORD_VALUE = /^[a-z\d]{3,8}(-[a-z\d]{3,8})*$/i;
export const WIDTHS = ["long", "short", "narrow"];

export function toOptions(options) {
  if (options === null) throw new TypeError("the options must be an object, or be left out");
  return Object(options ?? { __proto__: null });
}

export function choice(options, name, allowed, fallback) {
  const given = options[name];
  if (given === undefined) return fallback;
  const value = `${given}`;
  if (allowed.includes(value)) return value;
  throw new RangeError(`\`${name}\` cannot be "${value}"; use one of ${allowed.join(", ")}`);
}

export function flag(options, name) {
  const given = options[name];
  return given === undefined ? undefined : Boolean(given);
}

export function integer(options, name, least, most, fallback) {
  const given = options[name];
  if (given === undefined) return fallback;
  if (+given >= least && +given <= most) return Math.floor(+given);
  throw new RangeError(`\`${name}\` must be from ${least} to ${most}`);
}

/** An option such as `calendar`, which a language tag can also hold. */
export function keyword(options, name) {
  const given = options[name];
  if (given === undefined) return undefined;
  if (KEYWORD_VALUE.test(`${given}`)) return `${given}`.toLowerCase();
  throw new RangeError(`\`${name}\` cannot be "${given}"`);
}

/** A tag in its canonical form, split into its base name, its Unicode keywords and its other extensions. */
export const parseTag = remembering((text) => {
  // ICU4X refuses a long language code. Scripts write `default`, which means the run's locale by being unknown.
  const [long = ""] = text.match(/^[a-z]{5,8}\b/i) ?? [];
  const [known, isSupported] = query("locale", toText(long ? `und${text.slice(long.length)}` : text));
  const tag = long ? long.toLowerCase() + known.slice(3) : known;
  const [, base, before, unicode = "", after] = tag.match(/^(\w+(?:-\w\w+)*)((?:-[a-t\d](?:-\w\w+)+)*)(?:-u((?:-\w\w+)+))?(.*)$/);
  const keywords = Object.fromEntries([...unicode.matchAll(/-(\w\w)\b((?:-\w{3,})*)/g)].map(([, key, value]) => [key, value.slice(1) || "true"]));
  return { tag, isSupported, base, before, keywords, after };
});

export function writeTag({ base, before = "", keywords, after = "" }) {
  const keys = Object.keys(keywords).filter((key) => keywords[key] !== undefined).sort();
  const unicode = keys.map((key) => (keywords[key] === "true" ? `-${key}` : `-${key}-${keywords[key]}`)).join("");
  return base + before + (unicode && `-u${unicode}`) + after;
}

export function requestedTags(locales) {
  if (locales === undefined) return [];
  if (locales === null) throw new TypeError("a locale cannot be null; leave it out or pass undefined");
  const isOne = typeof locales === "string" || locales[Symbol.toStringTag] === "Intl.Locale";
  const tags = new Map();
  Array.prototype.forEach.call(isOne ? [locales] : Object(locales), (locale) => {
    if (typeof locale !== "string" && Object(locale) !== locale) throw new TypeError("a locale must be a string such as en-US");
    const parsed = parseTag(`${locale}`);
    tags.set(parsed.tag, parsed);
  });
  return [...tags.values()];
}

export function defaultTag() {
  // A run's `en` is American English, and a run may have been given a name in the style of `pt_BR`.
  const locale = runLocale() ?? "en";
  const parsed = parseTag(locale === "en" ? FALLBACK_LOCALE : locale.replaceAll("_", "-"));
  return parsed.isSupported ? parsed : parseTag(FALLBACK_LOCALE);
}

/**
 * Chooses the first supported locale. `wanted` has, for each relevant keyword, the option's value and a test of
 * whether a value is supported. `dataTag` has the chosen `values`, and `locale` only those that the tag gave.
 */
export function resolveLocale(locales, options, wanted = {}) {
  choice(options, "localeMatcher", ["lookup", "best fit"]);
  const { base, keywords } = requestedTags(locales).find((tag) => tag.isSupported) ?? defaultTag();
  const [values, kept] = [{}, {}];
  for (const [key, [option, isSupported]] of Object.entries(wanted)) {
    values[key] = [option, keywords[key]].find((value) => value !== undefined && isSupported(value, base));
    if (values[key] === keywords[key]) kept[key] = values[key];
  }
  return { locale: writeTag({ base, keywords: kept }), dataTag: writeTag({ base, keywords: values }), values };
}

/** Whether the arguments of a formatter can be told apart by their text. */
function arePlain(locales, options) {
  if (locales !== undefined && typeof locales !== "string") return false;
  return options === undefined || (options !== null && Object.getPrototypeOf(options) === Object.prototype);
}

function haveSameMembers(options, names, values) {
  let index = 0;
  for (const name in options) if (name !== names[index] || options[name] !== values[index++]) return false;
  return index === names.length;
}

/** Scripts often build the same formatter in a loop or a sort, so what `make` gives for plain arguments is kept. */
export function reusing(make) {
  const remembered = remembering((_, ...args) => make(...args), (key) => key);
  let last;
  return (locales, options, kind) => {
    if (!arePlain(locales, options)) return make(locales, options, kind);
    if (last && last.locales === locales && last.kind === kind && haveSameMembers(options, last.names, last.values)) return last.made;
    const [names, values] = [Object.keys(options ?? {}), Object.values(options ?? {})];
    if (values.some((value) => Object(value) === value)) return make(locales, options, kind);
    const key = JSON.stringify([locales, kind, names, values.map((value) => `${typeof value} ${String(value)}`)]);
    last = { locales, kind, names, values, made: remembered(key, locales, options, kind) };
    return last.made;
  };
}

/** The base of every service. */
export class Service {
  static supportedLocalesOf(locales) {
    return requestedTags(locales).filter((tag) => tag.isSupported).map(({ tag }) => tag);
  }
}

/** A copy without the members that are undefined. */
export function defined(object) {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}

export function joinParts(parts) {
  let text = "";
  for (const part of parts) text += part.value;
  return text;
}

/** Adds a part, and joins neighbouring literals. */
export function addPart(parts, part) {
  const last = parts.at(-1);
  if (!part.value) return;
  if (part.type !== "literal" || last?.type !== "literal" || last.source !== part.source) parts.push(part);
  else parts[parts.length - 1] = { ...last, value: last.value + part.value };
}

const piecesOf = remembering((pattern, type) =>
  pattern.split(/\{(\d)\}/).flatMap((text, index) => {
    if (index % 2) return Number(text);
    const [, before, core, after] = text.match(/^([\s\u061c\u200e\u200f]*)(.*?)([\s\u061c\u200e\u200f]*)$/);
    return [{ type: "literal", value: before }, { type, value: core }, { type: "literal", value: after }].filter(({ value }) => value);
  }),
);

/** Puts lists of parts in place of `{0}` and `{1}`. The pattern's own words become parts of `type`. */
export function fill(pattern, type, ...values) {
  const parts = [];
  for (const piece of piecesOf(pattern, type)) {
    if (typeof piece !== "number") addPart(parts, { ...piece });
    else for (const part of values[piece]) addPart(parts, part);
  }
  return parts;
}

/** Adds members that, like the built-in ones, do not show in `for…in`. */
export function defineMembers(object, members) {
  for (const key of Reflect.ownKeys(members)) Object.defineProperty(object, key, { value: members[key], writable: true, configurable: true });
  return object;
}
