// `Intl.DisplayNames`.

import { query, supplement } from "./host.js";
import { choice, defined, parseTag, resolveLocale, Service, toOptions, WIDTHS } from "./options.js";

const CODES = {
  language: /^[a-z]{2,3}(-[a-z\d]{2,8})*$/i,
  region: /^([a-z]{2}|\d{3})$/i,
  script: /^[a-z]{4}$/i,
  currency: /^[a-z]{3}$/i,
  calendar: /^[a-z\d]{3,8}(-[a-z\d]{3,8})*$/i,
  dateTimeField: /^(era|year|quarter|month|weekOfYear|weekday|day|dayPeriod|hour|minute|second|timeZoneName)$/,
};
/** The codes that CLDR spells differently. */
const CLDR_KEYS = { __proto__: null, gregory: "gregorian", ethioaa: "ethiopic-amete-alem", weekOfYear: "week", dayPeriod: "dayperiod", timeZoneName: "zone" };

function canonical(type, code) {
  if (!CODES[type].test(code)) throw new RangeError(`"${code}" is not the code of a ${type}`);
  if (type === "language") return parseTag(code).tag;
  if (type === "script") return code[0].toUpperCase() + code.slice(1).toLowerCase();
  return type === "calendar" ? code.toLowerCase() : type === "dateTimeField" ? code : code.toUpperCase();
}

export class DisplayNames extends Service {
  #options;

  constructor(locales, given) {
    super();
    const options = toOptions(given);
    const { locale } = resolveLocale(locales, options);
    const [style, type] = [choice(options, "style", WIDTHS, "long"), choice(options, "type", Object.keys(CODES))];
    if (!type) throw new TypeError(`DisplayNames needs a \`type\`, which is one of ${Object.keys(CODES).join(", ")}`);
    const fallback = choice(options, "fallback", ["code", "none"], "code");
    const languageDisplay = choice(options, "languageDisplay", ["dialect", "standard"], "dialect");
    this.#options = { locale, style, type, fallback, languageDisplay: type === "language" ? languageDisplay : undefined };
  }

  #name(code) {
    const { locale, style, type, languageDisplay } = this.#options;
    if (type !== "calendar" && type !== "dateTimeField") return query("display-name", locale, type, code, style, languageDisplay === "dialect");
    const [names, key] = [supplement(locale, "names"), CLDR_KEYS[code] ?? code];
    return (style !== "long" && names[`${key}-short`]) || names[key];
  }

  of(given) {
    const code = canonical(this.#options.type, `${given}`);
    return this.#name(code) ?? (this.#options.fallback === "code" ? code : undefined);
  }

  resolvedOptions() {
    return defined(this.#options);
  }
}
