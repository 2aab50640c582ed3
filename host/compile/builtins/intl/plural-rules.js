// `Intl.PluralRules`.

import { forPlural, readDigitOptions, round, toDecimal } from "./digits.js";
import { query } from "./host.js";
import { choice, defined, resolveLocale, Service, toOptions } from "./options.js";

export class PluralRules extends Service {
  #options;

  constructor(locales, given) {
    super();
    const options = toOptions(given);
    const { locale } = resolveLocale(locales, options);
    this.#options = { locale, type: choice(options, "type", ["cardinal", "ordinal"], "cardinal"), ...readDigitOptions(options, 0, 3) };
  }

  #category(...numbers) {
    if (!numbers.every(Number.isFinite)) return "other";
    const [start, end = null] = numbers.map((number) => forPlural(round(toDecimal(number), this.#options)));
    return query("plural", this.#options.locale, this.#options.type === "ordinal", start, start === end ? null : end);
  }

  select(value) {
    return this.#category(Number(value));
  }

  selectRange(start, end) {
    if (start === undefined || end === undefined) throw new TypeError("a range needs a start and an end");
    if (Number.isNaN(Number(start)) || Number.isNaN(Number(end))) throw new RangeError("a range cannot begin or end with NaN");
    return this.#category(Number(start), Number(end));
  }

  resolvedOptions() {
    const { locale, type } = this.#options;
    return defined({ ...this.#options, pluralCategories: query("plural-categories", locale, type === "ordinal") });
  }
}
