// Generates the expressions on which `Intl` is compared with Node's: every locale with every set of options.

export const LOCALES = `en-US en-GB en-CA en-AU en-IN de-DE de-CH fr-FR fr-CA es-ES es-MX it-IT pt-BR nl-NL sv-SE pl-PL ru-RU
  uk-UA tr-TR ar-EG he-IL hi-IN th-TH vi-VN id-ID ja-JP ko-KR zh-CN zh-TW`.split(/\s+/);

const json = JSON.stringify;
/** Every combination of the options' values. */
const product = (table) =>
  Object.entries(table).reduce((sets, [name, values]) => sets.flatMap((set) => values.map((value) => ({ ...set, [name]: value }))), [{}]);
/** Goes round a list, so that each locale and each set of options meets different values. */
let turn = 0;
const next = (list) => list[(turn += 7) % 1009 % list.length];

const WIDTHS = ["long", "short", "narrow"];
const STYLES = [undefined, "full", "long", "medium", "short"];
const MOMENTS = ["2025-01-05T03:04:05.678Z", "2025-07-19T15:30:00Z", "1999-12-31T23:59:59Z", "2031-03-09T12:00:09Z", "2024-10-27T00:15:00Z"].map(Date.parse);
const ZONES = ["UTC", "America/New_York", "Europe/Berlin", "Asia/Tokyo", "Australia/Sydney", "America/Sao_Paulo", "Europe/London"];
const NUMBERS = [0, 1, -1, 2, 0.5, 1.005, 21, 999.995, 1234.5678, -98765.4321, 1500000, 999999, 2.5e9, 0.000123, 1e21];
const YMD = { year: "numeric", month: "short", day: "numeric" };
const HM = { hour: "numeric", minute: "2-digit" };

const DATE_OPTIONS = [
  ...product({ dateStyle: STYLES, timeStyle: STYLES }),
  ...product({ weekday: [undefined, "long", "short"], year: [undefined, "numeric"], month: ["numeric", "2-digit", "short", "long"], day: ["numeric"] }),
  ...product({ year: ["numeric", "2-digit"], month: [undefined, "2-digit", "long"], day: [undefined, "2-digit"] }).filter(({ month, day }) => month || !day),
  ...product({ weekday: WIDTHS }),
  ...product({ month: WIDTHS }),
  ...product({ hour: ["numeric", "2-digit"], minute: [undefined, "2-digit"], hour12: [undefined, true, false] }),
  ...product({ hourCycle: ["h11", "h12", "h23", "h24"] }).map((cycle) => ({ ...HM, second: "2-digit", ...cycle })),
  ...product({ timeZoneName: ["short", "long", "shortOffset", "longOffset", "shortGeneric", "longGeneric"] }).map((name) => ({ ...HM, ...name })),
  ...["short", "long"].map((month) => ({ ...YMD, ...HM, month })),
  { ...YMD, ...HM, weekday: "long", month: "long" },
  { ...HM, weekday: "short" },
  { ...YMD, era: "short" },
  { ...YMD, timeZoneName: "short" },
  { minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 },
  { hour: "numeric", dayPeriod: "long" },
  { timeStyle: "short", hourCycle: "h23" },
  { timeStyle: "medium", hourCycle: "h12" },
  { dateStyle: "long", calendar: "japanese" },
  { dateStyle: "long", calendar: "islamic-umalqura" },
  { ...YMD, numberingSystem: "deva" },
];

const NUMBER_OPTIONS = [
  {},
  ...product({ minimumFractionDigits: [0, 2], maximumFractionDigits: [2, 4] }),
  { maximumSignificantDigits: 3 },
  { minimumSignificantDigits: 5 },
  { minimumIntegerDigits: 4 },
  { maximumFractionDigits: 2, minimumFractionDigits: 2, roundingIncrement: 5 },
  { minimumFractionDigits: 2, trailingZeroDisplay: "stripIfInteger" },
  ...product({ roundingMode: ["ceil", "floor", "trunc", "halfEven"], maximumFractionDigits: [0] }),
  ...product({ useGrouping: [false, "always", "min2"] }),
  ...product({ signDisplay: ["always", "exceptZero", "never"], style: ["decimal", "percent"] }),
  ...product({ style: ["percent"], maximumFractionDigits: [undefined, 1] }),
  ...product({ style: ["currency"], currency: ["USD", "EUR", "JPY", "BRL"], currencyDisplay: ["symbol", "narrowSymbol", "code", "name"] }),
  ...product({ style: ["currency"], currency: ["GBP"], currencySign: ["standard", "accounting"], signDisplay: ["auto", "always"] }),
  ...product({ notation: ["compact"], compactDisplay: ["short", "long"], maximumFractionDigits: [undefined, 2] }),
  { notation: "compact", style: "currency", currency: "USD" },
  ...product({ notation: ["scientific", "engineering"] }),
  ...product({ style: ["unit"], unit: ["kilometer", "hour", "liter", "megabyte", "celsius", "kilometer-per-hour", "gram-per-day"], unitDisplay: WIDTHS }),
  { numberingSystem: "arab" },
];

const WORDS = "a B b A ä Z z é e E ñ n o ö ß ss å ch c d ı i I İ ł l item10 item2 _x -x 1 я Я ї 中 阿 あ ア 가 ก أ א".split(" ");
const TEXTS = ["Hello, world! It's 3.14. Is it?", "👩‍👩‍👧 é 🇵🇹 नमस्ते", "今日は天気がいいですね。散歩しましょう。", "สวัสดีครับยินดีต้อนรับ", "Привет, мир. Как дела?"];
const NAMES = {
  language: ["fr", "de-CH", "en-GB", "zh-Hant", "pt-BR", "ja"],
  region: ["US", "DE", "GB", "419", "KR"],
  script: ["Latn", "Cyrl", "Arab"],
  currency: ["USD", "EUR", "INR"],
  calendar: ["gregory", "buddhist"],
  dateTimeField: ["year", "weekday"],
};

const make = (service, locale, options) => `new Intl.${service}("${locale}", ${json(options)})`;

const CASES = {
  DateTimeFormat: (locale) => [
    ...DATE_OPTIONS.map((options) => `${make("DateTimeFormat", locale, { ...options, timeZone: next(ZONES) })}.format(${next(MOMENTS)})`),
    ...[{}, { dateStyle: "full", timeStyle: "long" }, { ...YMD, ...HM }].flatMap((options) => [
      `${make("DateTimeFormat", locale, options)}.formatToParts(${next(MOMENTS)})`,
      `${make("DateTimeFormat", locale, options)}.resolvedOptions()`,
    ]),
    ...[{}, YMD, { dateStyle: "long" }, HM, { ...YMD, ...HM }].flatMap((options) =>
      [2, 72, 1500].map((hours) => `${make("DateTimeFormat", locale, options)}.formatRange(${MOMENTS[1]}, ${MOMENTS[1] + hours * 36e5})`),
    ),
    `${make("DateTimeFormat", locale, YMD)}.formatRangeToParts(${MOMENTS[0]}, ${MOMENTS[1]})`,
  ],
  NumberFormat: (locale) => [
    ...NUMBER_OPTIONS.flatMap((options) => [0, 1].map(() => `${make("NumberFormat", locale, options)}.format(${next(NUMBERS)})`)),
    ...[{}, { style: "percent" }, { style: "currency", currency: "EUR" }, { notation: "compact" }, { style: "unit", unit: "meter" }].flatMap((options) =>
      ["formatToParts(-12345.678)", "formatRange(3, 5000)", "resolvedOptions()", `format(${next(["NaN", "-Infinity", "-0"])})`].map(
        (method) => `${make("NumberFormat", locale, options)}.${method}`,
      ),
    ),
  ],
  Collator: (locale) =>
    [{}, ...product({ sensitivity: ["base", "accent", "case"] }), { numeric: true }, { caseFirst: "upper" }, { ignorePunctuation: true }]
      .map((options) => `${json(WORDS)}.sort(${make("Collator", locale, options)}.compare).join()`)
      .concat(`${make("Collator", locale, {})}.resolvedOptions()`),
  PluralRules: (locale) =>
    [{}, { type: "ordinal" }, { minimumFractionDigits: 1 }].flatMap((options) => [
      `[0, 1, 2, 3, 5, 11, 21, 22, 100, 103, 1.5, 1e6].map((n) => ${make("PluralRules", locale, options)}.select(n))`,
      `${make("PluralRules", locale, options)}.resolvedOptions().pluralCategories.sort()`,
    ]).concat(`${make("PluralRules", locale, {})}.selectRange(1, 2)`),
  RelativeTimeFormat: (locale) =>
    product({ style: WIDTHS, numeric: ["always", "auto"] }).flatMap((options) =>
      ["second", "minute", "hour", "day", "week", "month", "quarter", "year"].map(
        (unit) => `${make("RelativeTimeFormat", locale, options)}.${next(["format", "format", "formatToParts"])}(${next([-2, -1, 0, 1, 2, 5, -21, 1234.5])}, "${unit}")`,
      ),
    ),
  ListFormat: (locale) =>
    product({ type: ["conjunction", "disjunction", "unit"], style: WIDTHS }).flatMap((options) => [
      `${make("ListFormat", locale, options)}.format(["Ana", "Igor"])`,
      `${make("ListFormat", locale, options)}.formatToParts(["a", "b", "c", "Otto"])`,
    ]),
  DisplayNames: (locale) =>
    Object.entries(NAMES).flatMap(([type, codes]) => [
      ...codes.map((code) => `${make("DisplayNames", locale, { type })}.of("${code}")`),
      `${make("DisplayNames", locale, { type, style: "short", languageDisplay: "standard" })}.of("${next(codes)}")`,
    ]),
  Segmenter: (locale) =>
    ["grapheme", "word", "sentence"].map(
      (granularity) => `[...${make("Segmenter", locale, { granularity })}.segment(${json(next(TEXTS))})].map((s) => [s.segment, s.index, s.isWordLike])`,
    ),
  Locale: (locale) => [
    `new Intl.Locale("${locale}").maximize().toString()`,
    `new Intl.Locale("${locale}").minimize().toString()`,
    `((l) => [l.language, l.script, l.region, l.baseName, l.hourCycle, l.numeric, "" + l])(new Intl.Locale("${locale}-u-kn", { hourCycle: "h23" }))`,
    `Intl.getCanonicalLocales(["${locale.toUpperCase()}", "iw", "${locale}-u-nu-latn-ca-gregory"])`,
    `Intl.NumberFormat.supportedLocalesOf(["tlh", "${locale}"])`,
  ],
  "toLocale… methods": (locale) => [
    ...["String", "DateString", "TimeString"].flatMap((method) =>
      [0, 1].map(() => `new Date(${next(MOMENTS)}).toLocale${method}("${locale}", { timeZone: "${next(ZONES)}" })`),
    ),
    `(${next(NUMBERS)}).toLocaleString("${locale}")`,
    `123456789012345678901234567890n.toLocaleString("${locale}")`,
    `[1234.5, null, new Date(0)].toLocaleString("${locale}", { timeZone: "UTC" })`,
    `["Iİıiß ΟΔΟΣ".toLocaleLowerCase("${locale}"), "Iİıiß".toLocaleUpperCase("${locale}")]`,
    `${json(WORDS)}.sort((a, b) => a.localeCompare(b, "${locale}")).join()`,
  ],
};

export const TABLE = Object.fromEntries(Object.entries(CASES).map(([service, cases]) => [service, LOCALES.flatMap(cases)]));
