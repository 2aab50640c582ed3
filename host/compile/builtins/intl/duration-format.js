// `Intl.DurationFormat`.

import { ListFormat } from "./list-format.js";
import { numberingSystemOf, numberWriter, wantedDigits } from "./number-format.js";
import { choice, defined, integer, joinParts, resolveLocale, Service, toOptions, WIDTHS } from "./options.js";
import { supplement } from "./host.js";

export const DURATION_UNITS = ["years", "months", "weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"];
const [HOURS, MINUTES, SECONDS] = [4, 5, 6];

const isDigits = (style) => style === "numeric" || style === "2-digit";

function readCounts(duration) {
  const given = Object(duration) === duration ? DURATION_UNITS.map((unit) => duration[unit]) : [];
  if (given.every((count) => count === undefined)) throw new TypeError("a duration needs a field such as `hours`");
  const counts = given.map((count = 0) => +count);
  if (!counts.every(Number.isInteger) || (counts.some((count) => count < 0) && counts.some((count) => count > 0))) {
    throw new RangeError("the fields of a duration must be integers with one sign");
  }
  return counts.map(BigInt);
}

export class DurationFormat extends Service {
  #options;
  #tag;

  constructor(locales, given) {
    super();
    const options = toOptions(given);
    const { locale, dataTag } = resolveLocale(locales, options, { nu: wantedDigits(options) });
    const style = choice(options, "style", [...WIDTHS, "digital"], "short");
    this.#tag = dataTag;
    this.#options = { locale, numberingSystem: numberingSystemOf(dataTag), style };
    DURATION_UNITS.forEach((unit, index) => {
      const followsDigits = isDigits(this.#options[DURATION_UNITS[index - 1]]);
      const digits = index < HOURS ? [] : index <= SECONDS ? ["numeric", "2-digit"] : ["numeric"];
      const chosen = choice(options, unit, followsDigits ? digits : [...WIDTHS, ...digits]);
      const own = chosen ?? (followsDigits ? "numeric" : style !== "digital" ? style : (digits[0] ?? "short"));
      const isShown = isDigits(own) ? index <= SECONDS : chosen !== undefined;
      this.#options[unit] = followsDigits && index <= SECONDS ? "2-digit" : own;
      this.#options[`${unit}Display`] = choice(options, `${unit}Display`, ["auto", "always"], isShown ? "always" : "auto");
    });
    this.#options.fractionalDigits = integer(options, "fractionalDigits", 0, 9);
  }

  formatToParts(duration) {
    const options = this.#options;
    const counts = readCounts(duration);
    let sign = counts.some((count) => count < 0) ? "-" : "";
    const sizes = counts.map((count) => (sign ? -count : count));
    // Below a second, the units that are shown as digits become the fraction of the unit above them.
    const fractionAt = DURATION_UNITS.findIndex((unit, index) => index > SECONDS && isDigits(options[unit]));
    if (fractionAt > 0) {
      const rest = sizes.splice(fractionAt - 1);
      const total = rest.reduce((sum, size) => sum * 1000n + size);
      sizes.push(total && `${total}e-${3 * (rest.length - 1)}`);
    }
    const isShown = sizes.map((size, index) => Boolean(size) || options[`${DURATION_UNITS[index]}Display`] === "always");
    isShown[MINUTES] ||= isDigits(options.hours) && isShown[HOURS] && isShown[SECONDS];
    const separator = supplement(this.#tag, "dates")["time-short"].match(/([:.])mm/)?.[1] ?? ":";
    const groups = [];
    sizes.forEach((size, index) => {
      if (!isShown[index]) return;
      const [style, unit] = [options[DURATION_UNITS[index]], DURATION_UNITS[index].slice(0, -1)];
      const fraction = { minimumFractionDigits: options.fractionalDigits, maximumFractionDigits: options.fractionalDigits ?? 9, roundingMode: "trunc" };
      const look = isDigits(style) ? { minimumIntegerDigits: style === "2-digit" ? 2 : 1, useGrouping: false } : { style: "unit", unit, unitDisplay: style };
      const parts = numberWriter(this.#tag, index === fractionAt - 1 ? { ...look, ...fraction } : look).parts(sign + size);
      sign = "";
      const own = parts.map((part) => ({ ...part, unit }));
      if (isDigits(options[DURATION_UNITS[index - 1]]) && isShown[index - 1]) groups.at(-1).push({ type: "literal", value: separator }, ...own);
      else groups.push(own);
    });
    const list = new ListFormat(this.#tag, { type: "unit", style: options.style === "digital" ? "short" : options.style });
    return list.formatToParts(groups.map(joinParts)).flatMap((part) => (part.type === "element" ? groups.shift() : part));
  }

  format(duration) {
    return joinParts(this.formatToParts(duration));
  }

  resolvedOptions() {
    return defined(this.#options);
  }
}
