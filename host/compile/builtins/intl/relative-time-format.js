// `Intl.RelativeTimeFormat`.

import { toText } from "tenon:prelude";
import { forPlural, toDecimal } from "./digits.js";
import { query } from "./host.js";
import { numberWriter, wantedDigits } from "./number-format.js";
import { choice, fill, joinParts, resolveLocale, Service, toOptions, WIDTHS } from "./options.js";

export class RelativeTimeFormat extends Service {
  #options;
  #numbers;

  constructor(locales, given) {
    super();
    const options = toOptions(given);
    const { locale, dataTag } = resolveLocale(locales, options, { nu: wantedDigits(options) });
    const [style, numeric] = [choice(options, "style", WIDTHS, "long"), choice(options, "numeric", ["always", "auto"], "always")];
    this.#numbers = numberWriter(dataTag);
    this.#options = { locale, style, numeric, numberingSystem: this.#numbers.options.numberingSystem };
  }

  formatToParts(value, units) {
    const [number, unit] = [+value, toText(units).replace(/s$/, "")];
    if (!Number.isFinite(number)) throw new RangeError(`${number} is not a finite number of ${units}`);
    const decimal = toDecimal(number);
    const rounded = this.#numbers.scale(decimal);
    const offset = this.#options.numeric === "auto" && Number.isInteger(number) && Math.abs(number) < 9 ? number : null;
    const [past, future, word] = query("relative-time", this.#numbers.tag, unit, this.#options.style, forPlural(rounded), offset);
    const digits = this.#numbers.digitParts(rounded).map((part) => ({ ...part, unit }));
    return fill(word ?? (decimal.isNegative ? past : future), "literal", digits);
  }

  format(value, unit) {
    return joinParts(this.formatToParts(value, unit));
  }

  resolvedOptions() {
    return { ...this.#options };
  }
}
