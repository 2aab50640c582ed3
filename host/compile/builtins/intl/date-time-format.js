// `Intl.DateTimeFormat`.

import { toText } from "tenon:prelude";
import { DATE_FIELDS, isEmpty, mapFields, only, patternsOf, skeletonOf, TIME_FIELDS } from "./date-patterns.js";
import { rangeParts } from "./date-ranges.js";
import { query, remembering } from "./host.js";
import { numberingSystemOf, numberWriter, wantedDigits } from "./number-format.js";
import { choice, defined, flag, integer, joinParts, keyword, resolveLocale, reusing, Service, toOptions } from "./options.js";

export const CALENDARS = `buddhist chinese coptic dangi ethioaa ethiopic gregory hebrew indian islamic islamic-civil islamic-tbla
  islamic-umalqura iso8601 japanese persian roc`.split(/\s+/);
export const HOUR_LETTERS = { h11: "K", h12: "h", h23: "H", h24: "k" };
const STYLES = ["full", "long", "medium", "short"];
const MAX_MOMENT = 8.64e15;

const words = (letter) => ({ short: letter, long: letter.repeat(4), narrow: letter.repeat(5) });
const numbers = (letter) => ({ numeric: letter, "2-digit": letter + letter });
/** Each option's field, and the run for each of its values. */
const COMPONENTS = {
  weekday: ["E", words("E")],
  era: ["G", words("G")],
  year: ["y", numbers("y")],
  month: ["M", { ...numbers("M"), ...words("M"), short: "MMM" }],
  day: ["d", numbers("d")],
  dayPeriod: ["a", words("B")],
  hour: ["h", numbers("h")],
  minute: ["m", numbers("m")],
  second: ["s", numbers("s")],
  fractionalSecondDigits: ["S", { 1: "S", 2: "SS", 3: "SSS" }],
  timeZoneName: ["v", { short: "z", long: "zzzz", shortOffset: "O", longOffset: "OOOO", shortGeneric: "v", longGeneric: "vvvv" }],
};

/** For each kind of value: the fields that it has, those of which one must be asked for, and the defaults. */
const KINDS = {
  any: ["GyMEdahmsSv", "yMEdahmsS", "yMd"],
  all: ["GyMEdahmsSv", "yMEdahmsS", "yMdhms"],
  date: ["GyMEdahmsSv", "yMEd", "yMd"],
  time: ["GyMEdahmsSv", "ahmsS", "hms"],
  Instant: ["GyMEdahmsSv", "yMEdahmsS", "yMdhms"],
  ZonedDateTime: ["GyMEdahmsSv", "yMEdahmsS", "yMdhmsz"],
  PlainDateTime: ["GyMEdahmsS", "yMEdahmsS", "yMdhms"],
  PlainDate: ["GyMEd", "yMEd", "yMd"],
  PlainTime: ["ahmsS", "ahmsS", "hms"],
  PlainYearMonth: ["GyM", "yM", "yM"],
  PlainMonthDay: ["Md", "Md", "Md"],
};

/** `Temporal` sets `describe`, which gives the `kind`, `moment` and `calendar` of one of its values. */
export const temporal = { describe: () => undefined };

const zoneNamed = remembering((name) => query("time-zone", toText(name)));

/** The work behind a `DateTimeFormat`, which formatters with equal arguments share. */
class DateWriter {
  #layouts = {};

  /** `kind` says which fields a `Date` gets by default. */
  constructor(locales, options, kind) {
    const hour12 = flag(options, "hour12");
    const hourCycle = choice(options, "hourCycle", Object.keys(HOUR_LETTERS));
    const { locale, dataTag, values } = resolveLocale(locales, options, {
      ca: [keyword(options, "calendar"), (calendar) => CALENDARS.includes(calendar)],
      hc: [hourCycle, (cycle) => hour12 === undefined && Object.hasOwn(HOUR_LETTERS, cycle)],
      nu: wantedDigits(options),
    });
    Object.assign(this, { locale, kind, tag: dataTag, calendar: values.ca ?? query("calendar", dataTag) });
    this.zone = options.timeZone === undefined ? "UTC" : zoneNamed(`${options.timeZone}`);
    this.patterns = patternsOf(dataTag, this.calendar);
    const twelve = /^ja\b/.test(locale) ? "K" : "h";
    this.hour = hour12 === undefined ? (HOUR_LETTERS[values.hc] ?? this.patterns.named.hour) : hour12 ? twelve : "H";

    this.asked = {};
    for (const [name, [field, runs]] of Object.entries(COMPONENTS)) {
      const value = field === "S" ? integer(options, name, 1, 3) : choice(options, name, Object.keys(runs));
      if (value) this.asked[field] = runs[value];
    }
    this.dateStyle = choice(options, "dateStyle", STYLES);
    this.timeStyle = choice(options, "timeStyle", STYLES);
    if ((this.dateStyle || this.timeStyle) && !isEmpty(this.asked)) {
      throw new TypeError("`dateStyle` and `timeStyle` cannot be used with options for single fields, such as `year`");
    }
    if ((kind === "date" && this.timeStyle) || (kind === "time" && this.dateStyle)) {
      throw new TypeError("use toLocaleString to show both a date and a time");
    }
  }

  #best(skeleton) {
    const letter = /[hK]/.test(this.hour) ? "h" : "H";
    return this.patterns.best(skeleton.h ? { ...skeleton, h: letter.repeat(skeleton.h.length) } : skeleton);
  }

  #pattern(kind) {
    const [fields, required, defaults] = KINDS[kind];
    const nothingToShow = () => new TypeError(`the options ask for no field that a ${kind} has`);
    if (this.dateStyle || this.timeStyle) {
      const has = (group) => [...group].some((field) => fields.includes(field));
      const pattern = this.patterns.styled(has(DATE_FIELDS) && this.dateStyle, has(TIME_FIELDS) && this.timeStyle);
      if (!pattern) throw nothingToShow();
      const skeleton = skeletonOf(pattern);
      const hasOtherClock = skeleton.h && /[hK]/.test(skeleton.h) !== /[hK]/.test(this.hour);
      const fits = !hasOtherClock && Object.keys(skeleton).every((field) => fields.includes(field));
      return fits ? pattern : this.#best(only(skeleton, fields));
    }
    const asked = only(this.asked, fields);
    if (!isEmpty(only(asked, required))) return this.#best(asked);
    if (kind.startsWith("Plain") && !isEmpty(only(this.asked, KINDS.any[1]))) throw nothingToShow();
    return this.#best({ ...skeletonOf(defaults), ...asked });
  }

  /** The pattern and the time zone for one kind of value. A plain value is written as it is. */
  layout(kind = this.kind) {
    return (this.#layouts[kind] ??= { pattern: this.#pattern(kind), zone: kind.startsWith("Plain") ? "UTC" : this.zone });
  }

  write(pattern, zone, moment) {
    const clock = this.hour === "k" ? "H" : this.hour;
    const withClock = /[hHKk]/.test(pattern) ? mapFields(pattern, (run, field) => (field === "h" ? clock.repeat(run.length) : run)) : pattern;
    const parts = [];
    for (const [type, value] of query("format-date", this.tag, this.calendar, withClock, zone, moment)) {
      const [, second, point, fraction] = (type === "second" && value.match(/^(\p{L}+|\p{N}+)([^\p{L}\p{N}])(.+)$/u)) || [];
      if (fraction) parts.push({ type, value: second }, { type: "literal", value: point }, { type: "fractionalSecond", value: fraction });
      else parts.push({ type, value: type === "hour" && this.hour === "k" ? this.#hourFromOne(value) : value });
    }
    return parts;
  }

  /** ICU4X has no clock that counts from 1 to 24. */
  #hourFromOne(hour) {
    const digits = numberWriter(this.tag);
    return hour.replaceAll(digits.localDigits("0"), "") ? hour : digits.localDigits("24");
  }

  /** The layout for a value, and the value in milliseconds. */
  read(value) {
    const { kind, moment = value === undefined ? Date.now() : Math.trunc(value), calendar = this.calendar } = temporal.describe(value) ?? {};
    if (!(Math.abs(moment) <= MAX_MOMENT)) throw new RangeError("Invalid time value");
    if (kind === "ZonedDateTime" && this.kind !== kind) throw new TypeError("format a ZonedDateTime with its own toLocaleString");
    if (calendar !== this.calendar && (calendar !== "iso8601" || /YearMonth|MonthDay/.test(kind))) {
      throw new RangeError(`a value in the calendar ${calendar} cannot be shown in ${this.calendar}; pass { calendar: "${calendar}" }`);
    }
    return [this.layout(kind), moment];
  }

  parts(value) {
    const [{ pattern, zone }, moment] = this.read(value);
    return this.write(pattern, zone, moment);
  }

  /** Like the browsers, this writes a plain space before AM and PM, because scripts parse the text. */
  format(value) {
    return joinParts(this.parts(value)).replaceAll("\u202f", " ");
  }

  rangeParts(start, end) {
    if (start === undefined || end === undefined) throw new TypeError("a range needs a start and an end");
    const [[layout, from], [other, to]] = [this.read(start), this.read(end)];
    if (layout !== other) throw new TypeError("both ends of a range must have the same type");
    return rangeParts(this, layout, from, to);
  }

  resolvedOptions() {
    const { locale, calendar, dateStyle, timeStyle } = this;
    const skeleton = skeletonOf(this.layout().pattern);
    const hourCycle = skeleton.h && Object.keys(HOUR_LETTERS).find((cycle) => HOUR_LETTERS[cycle] === this.hour);
    const options = { locale, calendar, numberingSystem: numberingSystemOf(this.tag), timeZone: this.zone, hourCycle };
    options.hour12 = hourCycle && /[hK]/.test(this.hour);
    for (const [name, [field, runs]] of dateStyle || timeStyle ? [] : Object.entries(COMPONENTS)) {
      const run = skeleton[field];
      if (!run || run[0] === "a") continue;
      const value = Object.keys(runs).find((key) => (field === "v" ? runs[key] === run : runs[key].length === run.length));
      options[name] = field === "S" ? run.length : (value ?? (runs.short ? "short" : "numeric"));
    }
    return defined({ ...options, dateStyle, timeStyle });
  }
}

export const dateWriter = reusing((locales, options, kind) => new DateWriter(locales, toOptions(options), kind));

export class DateTimeFormat extends Service {
  #writer;
  #format;

  constructor(locales, options) {
    super();
    this.#writer = dateWriter(locales, options, "any");
  }

  get format() {
    return (this.#format ??= (value) => this.#writer.format(value));
  }

  formatToParts(value) {
    return this.#writer.parts(value);
  }

  formatRange(start, end) {
    const parts = this.#writer.rangeParts(start, end);
    return parts.every(({ source }) => source === "shared") ? this.#writer.format(start) : joinParts(parts);
  }

  formatRangeToParts(start, end) {
    return this.#writer.rangeParts(start, end);
  }

  resolvedOptions() {
    return this.#writer.resolvedOptions();
  }
}
