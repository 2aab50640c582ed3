// Prints the CLDR data that `Intl` needs and ICU4X lacks, for the locales that CLDR covers fully.
// A row has a locale, a section, and a JSON object of what differs from the locale's parent.

import { existsSync, readFileSync } from "node:fs";

/** @typedef {Record<string, any>} Table */

const UNITS = /^(digital-\w+|temperature-(celsius|fahrenheit)|angle-degree|concentr-percent|speed-\w+-per-\w+|consumption-mile-per-gallon)$/;
const DIVISORS = /^(duration-(second|minute|hour|day|week|month|year)|length-((kilo|centi)?meter|foot|inch)|mass-((kilo)?gram|pound|ounce)|volume-(liter|gallon))$/;
const FIELDS = ["era", "year", "quarter", "month", "week", "weekday", "day", "dayperiod", "hour", "minute", "second", "zone"];

/** @type {(path: string) => Table} */
const read = (path) => JSON.parse(readFileSync(`${process.argv[2]}/cldr-${path}.json`, "utf8"));
/** @type {(table: Table, change: (key: string, value: any) => [string, unknown] | false) => Table} */
const pick = (table, change) => Object.fromEntries(Object.entries(table).map(([key, value]) => change(key, value)).filter(Boolean));
/** @type {(prefix: string, table: Table) => Table} */
const styles = (prefix, table) => pick(table, (key, value) => /^(full|long|medium|short)$/.test(key) && [`${prefix}-${key}`, value._value ?? value]);

const { parentLocale } = read("core/supplemental/parentLocales").supplemental.parentLocales;
const { timeData } = read("core/supplemental/timeData").supplemental;
const coverage = read("core/coverageLevels").effectiveCoverageLevels;

/** @type {(locale: string) => string} */
const parentOf = (locale) => parentLocale[locale] ?? (locale.includes("-") ? locale.replace(/-\w+$/, "") : "und");

/**
 * Lists the patterns of each unit, and those that divide by a unit, as short, long and narrow.
 * A pattern that equals the short one is 0, and a plural form that equals `other` is left out.
 * @type {(units: Table) => Table}
 */
function unitPatterns(units) {
  const widths = (key, patternOf) => {
    const [short, ...others] = [units.short, units.long, units.narrow].map((width) => patternOf(width[key] ?? units.short[key]));
    return [short, ...others.map((pattern) => (JSON.stringify(pattern) === JSON.stringify(short) ? 0 : pattern))];
  };
  const plurals = (unit) => {
    const other = unit["unitPattern-count-other"];
    const forms = pick(unit, (key, text) => key.startsWith("unitPattern-count-") && text !== other && [key.split("-")[2], text]);
    return Object.keys(forms).length ? { ...forms, other } : other;
  };
  const name = (key) => key.replace(/^\w+-/, "");
  return {
    ...pick(units.short, (key) => UNITS.test(key) && [name(key), widths(key, plurals)]),
    ...pick(units.short, (key) => DIVISORS.test(key) && [`per-${name(key)}`, widths(key, (unit) => unit.perUnitPattern)]),
    per: widths("per", (unit) => unit.compoundUnitPattern),
  };
}

/** @type {(locale: string) => Table} */
function symbolsIn(locale) {
  const { currencies } = read(`numbers-full/main/${locale}/currencies`).main[locale].numbers;
  return pick(currencies, (code, { symbol = code }) => symbol !== code && [code, symbol]);
}

/** @type {(locale: string) => Record<string, Table>} */
function sections(locale) {
  const main = (kind, file) => read(`${kind}-full/main/${locale}/${file}`).main[locale];
  const { dateFormats, timeFormats, dateTimeFormats, ...calendar } = main("dates", "ca-gregorian").dates.calendars.gregorian;
  const { availableFormats, appendItems, intervalFormats } = dateTimeFormats;
  const { language, region } = new Intl.Locale(locale).maximize();
  const { numbers } = main("numbers", "numbers");
  const system = `numberSystem-${numbers.defaultNumberingSystem}`;
  const { nan, exponential, approximatelySign, percentSign } = numbers[`symbols-${system}`];
  const symbols = symbolsIn(locale);
  const { fields } = main("dates", "dateFields").dates;
  const shortName = (field) => (fields[`${field}-short`].displayName === fields[field].displayName ? 0 : fields[`${field}-short`].displayName);
  const hasNames = existsSync(`${process.argv[2]}/cldr-localenames-full/main/${locale}/localeDisplayNames.json`);
  return {
    skeletons: pick(availableFormats, (key, value) => /^[GyMEdhHmsvB]+$/.test(key) && [key, value._value ?? value]),
    dates: {
      ...styles("date", dateFormats),
      ...styles("time", timeFormats),
      ...styles("join", calendar["dateTimeFormats-atTime"].standard),
      "join-range": dateTimeFormats.medium,
      range: intervalFormats.intervalFormatFallback,
      G: appendItems.Era,
      E: appendItems["Day-Of-Week"],
      v: appendItems.Timezone,
      hour: (timeData[`${language}-${region}`] ?? timeData[region] ?? timeData["001"])._preferred,
    },
    ranges: pick(intervalFormats, (key, value) => /^[yMEdhHmv]+$/.test(key) && [key, pick(value, (field, text) => field.length === 1 && [field, text])]),
    numbers: {
      nan, exponential, approximatelySign, percentSign,
      range: numbers[`miscPatterns-${system}`].range,
      writtenAsCodes: Object.keys(symbolsIn("und")).filter((code) => !symbols[code]).join(" "),
    },
    units: unitPatterns(main("units", "units").units),
    names: {
      ...(hasNames && pick(main("localenames", "localeDisplayNames").localeDisplayNames.types?.calendar ?? {}, (key, name) => typeof name === "string" && key !== "core" && [key, name])),
      ...Object.fromEntries(FIELDS.map((field) => [field, fields[field].displayName])),
      ...Object.fromEntries(FIELDS.map((field) => [`${field}-short`, shortName(field)])),
    },
  };
}

const locales = new Set(Object.keys(coverage).filter((locale) => coverage[locale] === "modern" && locale.split("-").at(-1).length < 5));
for (const locale of locales) locales.add(parentOf(locale));
console.log(`# From CLDR ${read("core/package").version}, under the LICENSE beside this file. scripts/update-locales rewrites it.`);
for (const locale of [...locales].sort()) {
  const inherited = locale === "und" ? {} : sections(parentOf(locale));
  if (locale !== "und") console.log(`${locale}\tparent\t${parentOf(locale)}`);
  for (const [name, table] of Object.entries(sections(locale))) {
    const own = pick(table, (key, value) => JSON.stringify(value) !== JSON.stringify(inherited[name]?.[key]) && [key, value]);
    if (Object.keys(own).length) console.log(`${locale}\t${name}\t${JSON.stringify(own)}`);
  }
}
