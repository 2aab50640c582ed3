// `Intl.ListFormat`.

import { query } from "./host.js";
import { choice, joinParts, resolveLocale, Service, toOptions, WIDTHS } from "./options.js";

export class ListFormat extends Service {
  #options;

  constructor(locales, given) {
    super();
    const options = toOptions(given);
    const { locale } = resolveLocale(locales, options);
    const type = choice(options, "type", ["conjunction", "disjunction", "unit"], "conjunction");
    this.#options = { locale, type, style: choice(options, "style", WIDTHS, "long") };
  }

  formatToParts(list = []) {
    const items = [...list];
    if (items.some((item) => typeof item !== "string")) throw new TypeError("every item of the list must be a string");
    const { locale, type, style } = this.#options;
    // An item's ends can change the word beside it, as Spanish `y` becomes `e`. The rest of it need not cross.
    const ends = items.map((item) => (item.length > 32 ? item.slice(0, 24) + item.slice(-8) : item).toWellFormed());
    let next = 0;
    return query("list", locale, type, style, ends).map(([type, value]) => ({ type, value: type === "element" ? items[next++] : value }));
  }

  format(list) {
    return joinParts(this.formatToParts(list));
  }

  resolvedOptions() {
    return { ...this.#options };
  }
}
