// `Intl.Collator`.

import { hostIntl } from "tenon:prelude";
import { query } from "./host.js";
import { choice, flag, keyword, resolveLocale, reusing, Service, toOptions } from "./options.js";

/** The orders that a locale may have besides its usual one, with the languages that have them. */
export const COLLATIONS = {
  compat: /^ar\b/, dict: /^si\b/, emoji: /./, eor: /./, phonebk: /^de\b/, pinyin: /^zh\b/,
  stroke: /^zh\b/, trad: /^(bn|es|fi|kn|sv|vi)\b/, unihan: /^(ja|ko|zh)\b/, zhuyin: /^zh\b/,
};

export const collatorFor = reusing((locales, given) => {
  const options = toOptions(given);
  const usage = choice(options, "usage", ["sort", "search"], "sort");
  const cases = ["upper", "lower", "false"];
  const { locale, dataTag, values } = resolveLocale(locales, options, {
    co: [keyword(options, "collation"), (name, base) => Object.hasOwn(COLLATIONS, name) && COLLATIONS[name].test(base)],
    kf: [choice(options, "caseFirst", cases), (value) => cases.includes(value)],
    kn: [flag(options, "numeric")?.toString(), (value) => value === "true" || value === "false"],
  });
  const sensitivity = choice(options, "sensitivity", ["base", "accent", "case", "variant"], "variant");
  const key = `${dataTag} ${sensitivity} ${flag(options, "ignorePunctuation")}`;
  return {
    compare(left, right) {
      const order = hostIntl.compare(key, `${left}`.toWellFormed(), `${right}`.toWellFormed());
      if (order === null) throw new RangeError("text of more than 4 MiB cannot be compared by locale; compare a slice of it");
      return order;
    },
    resolvedOptions() {
      const { ignorePunctuation, caseFirst } = query("collator", key);
      return { locale, usage, sensitivity, ignorePunctuation, collation: values.co ?? "default", numeric: values.kn === "true", caseFirst };
    },
  };
});

export class Collator extends Service {
  #collator;

  constructor(locales, options) {
    super();
    this.#collator = collatorFor(locales, options);
  }

  get compare() {
    return this.#collator.compare;
  }

  resolvedOptions() {
    return this.#collator.resolvedOptions();
  }
}
