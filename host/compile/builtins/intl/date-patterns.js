// Chooses a locale's pattern for a set of date and time fields, by the rules of Unicode's LDML.
//
// A pattern such as `MMM d, y` writes each field as a run of one letter. Its skeleton is those runs alone, and is
// held here as an object with each run under the field's usual letter.

import { query, remembering, supplement } from "./host.js";

export const DATE_FIELDS = "GyMEd";
export const TIME_FIELDS = "ahmsSv";
const USUAL_LETTERS = { L: "M", c: "E", e: "E", Y: "y", r: "y", U: "y", b: "a", B: "a", H: "h", K: "h", k: "h", z: "v", O: "v" };
const RUNS = /'[^']*'|([a-zA-Z])\1*/g;
/** Each of these is a pattern in every locale. */
const LONE_FIELDS = ["G", "y", "M", "E", "d", "a", "H", "m", "s", "S", "v"];
const MISSING = 0x1000;
const EXTRA = 0x10000;

/** Replaces each field of a pattern. `replace` gets the run, its usual letter and its position. */
export function mapFields(pattern, replace) {
  return pattern.replace(RUNS, (run, letter, at) => (letter ? replace(run, USUAL_LETTERS[letter] ?? letter, at) : run));
}

export function skeletonOf(pattern) {
  const skeleton = {};
  mapFields(pattern, (run, field) => (skeleton[field] ??= run));
  return skeleton;
}

export function only(skeleton, fields) {
  const kept = {};
  for (const field of fields) if (skeleton[field]) kept[field] = skeleton[field];
  return kept;
}

const keyOf = (skeleton) => Object.values(only(skeleton, DATE_FIELDS + TIME_FIELDS)).join("");
export const isEmpty = (skeleton) => !Object.keys(skeleton).length;
const isNumeric = (run) => /^([ydhHKkmsSr]+|[ML]{1,2})$/.test(run);

/** Runs that look more alike get closer numbers. */
function rank(run) {
  const variant = /^[LcBHkzO]/.test(run) ? 16 : 0;
  return isNumeric(run) ? 0x100 + run.length + variant : -0x100 - variant - ([3, 3, 3, 3, 4, 1][run.length] ?? 2);
}

/** A 12-hour clock implies a period of the day, and a 24-hour clock has none. */
function withPeriod(skeleton) {
  if (!skeleton.h) return skeleton;
  const { a = "a", ...rest } = skeleton;
  return /[hK]/.test(skeleton.h) ? { ...rest, a } : rest;
}

export function distance(wanted, offered) {
  let sum = 0;
  for (const field in offered) if (!wanted[field]) return EXTRA;
  for (const field in wanted) sum += offered[field] ? Math.abs(rank(wanted[field]) - rank(offered[field])) : MISSING;
  return sum;
}

/** Gives a pattern's fields the wanted lengths, except where the locale has chosen a length for that skeleton. */
export function adjust(pattern, wanted, listedAs) {
  return mapFields(pattern, (run, field) => {
    const asked = wanted[field];
    if (!asked || field === "m" || field === "s" || run[0] === "U") return run;
    const isChosen = listedAs?.[field] && (listedAs[field].length === asked.length || isNumeric(run) !== isNumeric(asked));
    const keepsLetter = "hMEy".includes(field);
    const length = isChosen || (isNumeric(run) && !isNumeric(asked)) ? run.length : asked.length;
    return (keepsLetter ? run : asked)[0].repeat(field === "E" && run[0] !== "E" ? Math.max(length, 3) : length);
  });
}

export const isGregorian = (calendar) => calendar === "gregory" || calendar === "iso8601";

/** A locale's patterns in one calendar. */
class Patterns {
  #offers;

  constructor(tag, calendar) {
    this.named = supplement(tag, "dates");
    this.listed = supplement(tag, "skeletons");
    if (isGregorian(calendar)) return;
    this.ofCalendar = query("date-patterns", tag, calendar);
    const [[full], [long, medium, short]] = this.ofCalendar;
    this.named = { ...this.named, "date-full": full, "date-long": long, "date-medium": medium, "date-short": short };
    this.listed = Object.fromEntries(Object.entries(this.listed).filter(([skeleton]) => /[hHms]/.test(skeleton)));
  }

  get offers() {
    if (this.#offers) return this.#offers;
    const offer = (pattern) => ({ pattern, skeleton: skeletonOf(pattern) });
    const styles = Object.keys(this.named).filter((name) => /^(date|time)-/.test(name)).map((name) => this.named[name]);
    const others = [...LONE_FIELDS, ...(this.ofCalendar?.flat() ?? []), ...styles].map(offer);
    const listed = Object.keys(this.listed).sort().map((key) => ({ pattern: this.listed[key], skeleton: withPeriod(skeletonOf(key)), isListed: true }));
    // Other calendars write their era with every year, whether or not it was asked for.
    const withEra = this.ofCalendar ? others.filter(({ skeleton }) => skeleton.G && skeleton.y) : [];
    const implied = withEra.map(({ pattern, skeleton }) => ({ pattern, skeleton: only(skeleton, "yMEd") }));
    // Of two offers that are equally near the earlier wins, and a listed pattern replaces one with its skeleton.
    const offers = new Map([...implied, ...others, ...listed].map((each) => [keyOf(each.skeleton), each]));
    return (this.#offers = [...offers.values()]);
  }

  #nearest(wanted) {
    let [nearest, least] = [undefined, Infinity];
    for (const offer of this.offers) {
      const away = distance(wanted, offer.skeleton);
      if (away < least) [nearest, least] = [offer, away];
    }
    const pattern = adjust(nearest.pattern, wanted, nearest.isListed ? nearest.skeleton : undefined);
    return { pattern, missing: Object.keys(wanted).filter((field) => !nearest.skeleton[field]) };
  }

  /** Appends the fields that no pattern of the locale has together with the others. */
  #whole(wanted) {
    const { pattern, missing } = this.#nearest(wanted);
    if (!missing.length) return pattern;
    if (missing.length === Object.keys(wanted).length) return Object.values(wanted).join(" ");
    return combine(this.named[missing[0]] ?? "{0} {1}", pattern, this.#whole(only(wanted, missing)));
  }

  best(skeleton) {
    if (skeleton.S && skeleton.s) {
      const { S, ...rest } = skeleton;
      return mapFields(this.best(rest), (run, field) => (field === "s" ? `${run}.${S}` : run));
    }
    // Most skeletons are listed as they are, and then no others need to be read.
    const listed = this.listed[keyOf(skeleton)];
    if (listed && !listed.includes("B")) return listed;
    const wanted = withPeriod(skeleton);
    const [date, time] = [only(skeleton, DATE_FIELDS), only(skeleton, TIME_FIELDS)];
    if (isEmpty(date) || isEmpty(time)) return this.#whole(wanted);
    if (!date.y && !date.M) {
      const { pattern, missing } = this.#nearest(wanted);
      if (!missing.length) return pattern;
    }
    const style = date.M?.length === 4 ? (date.E ? "full" : "long") : date.M?.length === 3 ? "medium" : "short";
    return combine(this.named[`join-${style}`], this.best(time), this.best(date));
  }

  styled(dateStyle, timeStyle) {
    const [date, time] = [this.named[`date-${dateStyle}`], this.named[`time-${timeStyle}`]];
    return date && time ? combine(this.named[`join-${dateStyle}`], time, date) : (date ?? time);
  }
}

export function combine(join, ...patterns) {
  return join.replace(/\{(\d)\}/g, (_, index) => patterns[index]);
}

export const patternsOf = remembering((tag, calendar) => new Patterns(tag, calendar));
