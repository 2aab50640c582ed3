// `Intl.Locale`.

import { COLLATIONS } from "./collator.js";
import { HOUR_LETTERS } from "./date-time-format.js";
import { query, supplement } from "./host.js";
import { numberingSystemOf } from "./number-format.js";
import { choice, defined, flag, keyword, parseTag, toOptions, writeTag } from "./options.js";

const KEYWORDS = { calendar: "ca", caseFirst: "kf", collation: "co", hourCycle: "hc", numberingSystem: "nu" };
const SUBTAGS = { language: /^[a-z]{2,3}$/i, script: /^[a-z]{4}$/i, region: /^([a-z]{2}|\d{3})$/i };

function subtagsOf(base) {
  const [, language, script, region, variants] = base.match(/^(\w+)(?:-([A-Z][a-z]{3}))?(?:-([A-Z]{2}|\d{3})\b)?(?:-(.+))?$/);
  return { language, script, region, variants };
}

export class Locale {
  #parsed;

  constructor(tag, given) {
    if (typeof tag !== "string" && Object(tag) !== tag) throw new TypeError("a locale must be a string such as en-US");
    const [parsed, options] = [parseTag(`${tag}`), toOptions(given)];
    const subtags = subtagsOf(parsed.base);
    for (const [name, pattern] of Object.entries(SUBTAGS)) {
      if (options[name] !== undefined && !pattern.test((subtags[name] = `${options[name]}`))) {
        throw new RangeError(`\`${name}\` cannot be "${subtags[name]}"`);
      }
    }
    const chosen = defined({
      ca: keyword(options, "calendar"),
      co: keyword(options, "collation"),
      hc: choice(options, "hourCycle", Object.keys(HOUR_LETTERS)),
      kf: choice(options, "caseFirst", ["upper", "lower", "false"]),
      kn: flag(options, "numeric")?.toString(),
      nu: keyword(options, "numberingSystem"),
    });
    const base = Object.values(defined(subtags)).join("-");
    this.#parsed = parseTag(writeTag({ ...parsed, base, keywords: { ...parsed.keywords, ...chosen } }));
  }

  static {
    const getter = (name, read) => {
      const get = function () {
        return read(this.#parsed);
      };
      Object.defineProperty(this.prototype, name, { get, configurable: true });
    };
    getter("baseName", ({ base }) => base);
    getter("numeric", ({ keywords }) => keywords.kn === "true");
    for (const name of [...Object.keys(SUBTAGS), "variants"]) getter(name, ({ base }) => subtagsOf(base)[name]);
    for (const [name, key] of Object.entries(KEYWORDS)) getter(name, ({ keywords }) => keywords[key]);
  }

  get #info() {
    return query("locale-info", this.#parsed.tag);
  }

  maximize() {
    return new Locale(this.#info.maximal);
  }

  minimize() {
    return new Locale(this.#info.minimal);
  }

  getCalendars() {
    return [this.calendar ?? query("calendar", this.#parsed.tag)];
  }

  getCollations() {
    return this.collation ? [this.collation] : Object.keys(COLLATIONS).filter((name) => COLLATIONS[name].test(this.baseName));
  }

  getHourCycles() {
    return [this.hourCycle ?? (supplement(this.baseName, "dates").hour === "h" ? "h12" : "h23")];
  }

  getNumberingSystems() {
    return [this.numberingSystem ?? numberingSystemOf(this.baseName)];
  }

  getTextInfo() {
    return { direction: this.#info.isRightToLeft ? "rtl" : "ltr" };
  }

  getWeekInfo() {
    const { firstDay, weekend } = this.#info;
    return { firstDay, weekend: weekend.sort() };
  }

  toString() {
    return this.#parsed.tag;
  }
}
