// Compares `Temporal` with the polyfill of the proposal's authors, on generated calls.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Temporal, toTemporalInstant } from "@js-temporal/polyfill";
import { differences } from "./tenon.mjs";

globalThis.Temporal = Temporal;
Date.prototype.toTemporalInstant = toTemporalInstant;

const json = JSON.stringify;
const each = (list, make) => list.flatMap(make);

const VALUES = {
  Instant: ["2024-03-10T06:59:59.999999999Z", "1969-07-20T20:17:40.5-05:00", "2038-01-19T03:14:08Z"],
  ZonedDateTime: [
    "2024-03-09T02:30[America/New_York]", "2024-10-27T02:30+01:00[Europe/Berlin]", "2011-12-29T23:00:00.25[Pacific/Apia]",
    "1890-01-31T12:00[Europe/Lisbon]", "2020-02-29T00:00[Asia/Kolkata]",
  ],
  PlainDateTime: ["2024-01-31T23:59:30.5", "1999-12-31T00:00", "2024-03-31T02:30"],
  PlainDate: ["2024-02-29", "2021-01-03", "-000044-03-15"],
  PlainTime: ["00:00", "13:45:30.123456789", "23:59:59.9995"],
  PlainYearMonth: ["2024-02", "1999-12"],
  PlainMonthDay: ["02-29", "12-01"],
  Duration: ["P1Y2M3W4DT5H6M7.008009010S", "-PT36H", "P40D", "PT0S", "PT90M0.5S"],
};
const DURATIONS = ['"P1M"', "{ days: 1 }", "{ hours: -25, minutes: -1 }", "{ years: 1, weeks: 2 }", "{ nanoseconds: 1e18 }", "{ day: 1 }", "{ hours: 1.5 }", "{ days: 1, hours: -1 }"];
const UNITS = ["year", "months", "week", "days", "hour", "minutes", "second", "millisecond", "fortnight"];
const FIELDS = [{ day: 31 }, { month: 2 }, { monthCode: "M04" }, { year: 2023 }, { hour: 2, minute: 61 }, { second: -1 }, { month: 0 }, { hours: 3 }, { offset: "+02:00" }, {}, { calendar: "iso8601" }];
const ZONES = ['"Asia/Kolkata"', '"europe/berlin"', '"-03:00"', '"Mars/Base"', "5"];
const RELATIVE = [undefined, "2024-01-31", "2024-03-09T12:00[America/New_York]", { year: 2023, month: 2, day: 1 }, { year: 2024, month: 10, day: 26, timeZone: "Europe/Berlin" }];
const TO_STRING = [{ smallestUnit: "minute" }, { fractionalSecondDigits: 2, roundingMode: "ceil" }, { calendarName: "always" }, { offset: "never", timeZoneName: "critical" }, { timeZone: "Asia/Tokyo" }];

const from = (type, text) => `Temporal.${type}.from(${json(text)})`;
const ALL = each(Object.entries(VALUES), ([type, texts]) => from(type, texts[0]));
const names = (object) => Object.getOwnPropertyNames(object).filter((name) => !["constructor", "length", "name", "prototype"].includes(name)).sort();

/** The arguments with which each method is tried. */
function argumentsOf(type, method) {
  const others = VALUES[type].map((text) => json(text));
  const rounding = each(UNITS, (unit) => [json(unit), json({ smallestUnit: unit, roundingIncrement: 2, roundingMode: "floor" })]);
  const relative = (name) => each(UNITS, (unit) => RELATIVE.map((relativeTo) => json({ [name]: unit, relativeTo })));
  const differences = each(others, (other) => [other, ...each(UNITS, (unit) => [`${other}, { largestUnit: "${unit}" }`, `${other}, { smallestUnit: "${unit}", roundingMode: "halfExpand" }`])]);
  // The standard now refuses to add days to a month, and the polyfill predates that.
  const sums = type === "PlainYearMonth" ? ['"P1M"', '"-P1Y13M"'] : each(DURATIONS, (duration) => [duration, `${duration}, { overflow: "reject" }`]);
  return {
    __proto__: null,
    add: sums, subtract: sums, until: differences, since: differences,
    equals: [...others, ...ALL],
    round: ["", ...rounding, ...(type === "Duration" ? [...relative("largestUnit"), ...relative("smallestUnit")] : [])],
    total: ["", '"hours"', ...relative("unit")],
    with: each(FIELDS, (fields) => [json(fields), `${json(fields)}, { overflow: "reject", disambiguation: "later" }`]),
    withPlainTime: ["", '"02:30"', "{ hour: 25 }"],
    withCalendar: ['"gregory"', '"japanese"', '"none"'],
    withTimeZone: ZONES,
    toZonedDateTimeISO: ZONES,
    toZonedDateTime: [...ZONES, '{ timeZone: "Europe/Berlin", plainTime: "12:00" }', ...["earlier", "reject"].map((way) => `"Europe/Berlin", { disambiguation: "${way}" }`)],
    toPlainDate: ["", "{ day: 31, year: 2023 }"],
    toPlainDateTime: ["", '"12:30"'],
    getTimeZoneTransition: ['"next"', '{ direction: "previous" }', '"up"', ""],
    toString: ["", ...TO_STRING.map((options) => json(options))],
    // The polyfill's text comes from Node's `Intl`, which has no `DurationFormat` before Node 23.
    toLocaleString: type === "Duration" ? [] : ['"de-DE"', '"en-GB", { month: "long" }', '"fr", { hour: "numeric" }'],
  }[method] ?? [""];
}

for (const [type, texts] of Object.entries(VALUES)) {
  test(`${type} agrees with the polyfill`, (context) => {
    const { prototype } = Temporal[type];
    const members = each(names(prototype), (name) =>
      Object.getOwnPropertyDescriptor(prototype, name).get ? name : argumentsOf(type, name).map((args) => `${name}(${args})`),
    );
    const bags = [{ year: 2023, month: 14, day: 40, hour: 24, timeZone: "UTC" }, { year: 2024, monthCode: "M03", day: 31, hour: 2, timeZone: "Europe/Berlin" }, { month: 1 }, "nonsense", 5, null];
    const expressions = [
      ...[`Temporal.${type}`, `Temporal.${type}.prototype`].map((object) => `(${names})(${object})`),
      ...each(texts, (text) => members.map((member) => `${from(type, text)}.${member}`)),
      ...each([...ALL, ...bags.map((bag) => json(bag))], (value) => [`Temporal.${type}.from(${value})`, `Temporal.${type}.from(${value}, { overflow: "reject" })`]),
      ...each(texts, (text) => `Temporal.${type}.compare(${json(text)}, ${json(texts[0])}, { relativeTo: "2024-01-01" })`),
      ...["", "2024, 2, 30", "2, 3, 4", "12, 31", '1n, "UTC"', "-1, 1, 1"].map((args) => `new Temporal.${type}(${args})`),
      `Object.prototype.toString.call(${from(type, texts[0])})`,
    ];
    context.diagnostic(`${type}: ${expressions.length} calls`);
    const differing = differences(expressions);
    if (process.env.SHOW_DIFFERENCES) for (const { code, node, tenon } of differing) console.log(`${code}\n  node  ${node}\n  tenon ${tenon}`);
    assert.deepEqual(differing.slice(0, 5), []);
  });
}

test("instants convert from dates and numbers", () => {
  const made = ["new Date(-1).toTemporalInstant()", "new Date(NaN).toTemporalInstant()", "Temporal.Instant.fromEpochMilliseconds(1.5)", "Temporal.Instant.fromEpochNanoseconds(-1n)"];
  assert.deepEqual(differences([...each(made, (code) => [code, `${code}.epochMilliseconds`]), `(${names})(Temporal.Now)`]), []);
});

test("local times around transitions agree with the polyfill", () => {
  const around = (zone, year) => {
    const seen = [];
    let transition = Temporal.PlainDate.from({ year, month: 1, day: 1 }).toZonedDateTime(zone);
    for (let count = 0; count < 2 && (transition = transition.getTimeZoneTransition("next")); count++) {
      for (const hours of [-150, -100, -50, -25, -1, -0.5, 0, 0.5, 1, 25, 50, 100, 150]) {
        const local = transition.toPlainDateTime().add({ minutes: hours * 60 });
        const zoned = local.toZonedDateTime(zone);
        seen.push(`${zoned} ${local.toZonedDateTime(zone, { disambiguation: "earlier" })} ${zoned.startOfDay()} ${zoned.hoursInDay}`);
      }
      seen.push(transition.add({ nanoseconds: 1 }).getTimeZoneTransition("previous"), transition.getTimeZoneTransition("previous"));
    }
    return seen;
  };
  const zones = "America/New_York Europe/Berlin Europe/Dublin America/Santiago America/Havana Africa/Cairo Asia/Jerusalem Australia/Lord_Howe America/Nuuk Asia/Tokyo";
  const places = each(zones.split(" "), (zone) => [1969, 2024, 2037, 12345].map((year) => `(${around})("${zone}", ${year})`));
  assert.deepEqual(differences(places), []);
});

test("a zone may be an offset, and a date may be in another calendar", () => {
  const calendars = each(["hebrew", "persian", "islamic-umalqura", "buddhist"], (calendar) =>
    ["monthCode", "day", "daysInYear", "add({ months: 7 })", 'until("2031-01-01[u-ca=CALENDAR]", { largestUnit: "years" })'].map((member) =>
      `Temporal.PlainDate.from("2024-03-20[u-ca=CALENDAR]").${member}`.replaceAll("CALENDAR", calendar),
    ),
  );
  assert.deepEqual(differences([...calendars, 'Temporal.ZonedDateTime.from("2020-02-29T00:00[+05:30]").add({ years: 1 })']), []);
});
