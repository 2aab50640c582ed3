// The classes of `Temporal`, as tables of what each one asks the host.

import { dateWriter, temporal } from "../intl/date-time-format.js";
import { DURATION_UNITS, DurationFormat } from "../intl/duration-format.js";
import { defineMembers } from "../intl/options.js";
import { ask, call, classes, encode, FIELDS, readDuration, readFields, readOptions, records, toCalendar, toCount, toInteger, toString, toZone } from "./values.js";

const YEAR_MONTH = "calendarId era eraYear year month monthCode daysInMonth daysInYear monthsInYear inLeapYear";
const DATE = `${YEAR_MONTH} day dayOfWeek dayOfYear weekOfYear yearOfWeek daysInWeek`;
const TIME = "hour minute second millisecond microsecond nanosecond";
const ARITHMETIC = "add subtract until since equals";

const orZero = (value = 0) => toInteger(value);
const calendar = (value = "iso8601") => toString(value, "a calendar");
const nanoseconds = (value) => `${BigInt.asIntN(4096, value)}`;
const zone = (value) => toString(value, "a time zone");
const times = Array(6).fill(orZero);

/** For each type: how its constructor reads each argument, the getters that the host fills, and its methods. */
const TYPES = {
  Instant: [[nanoseconds], "", `${ARITHMETIC} round toZonedDateTimeISO`],
  ZonedDateTime: [
    [nanoseconds, zone, calendar],
    `${DATE} ${TIME} offset offsetNanoseconds`,
    `${ARITHMETIC} round with withPlainTime withTimeZone withCalendar startOfDay getTimeZoneTransition toInstant toPlainDate toPlainTime toPlainDateTime`,
  ],
  PlainDateTime: [
    [toInteger, toInteger, toInteger, ...times, calendar],
    `${DATE} ${TIME}`,
    `${ARITHMETIC} round with withPlainTime withCalendar toZonedDateTime toPlainDate toPlainTime`,
  ],
  PlainDate: [
    [toInteger, toInteger, toInteger, calendar],
    DATE,
    `${ARITHMETIC} with withCalendar toZonedDateTime toPlainDateTime toPlainYearMonth toPlainMonthDay`,
  ],
  PlainTime: [times, TIME, `${ARITHMETIC} round with`],
  PlainYearMonth: [[toInteger, toInteger, calendar, (day = 1) => toInteger(day)], YEAR_MONTH, `${ARITHMETIC} with toPlainDate`],
  PlainMonthDay: [[toInteger, toInteger, calendar, (year = 1972) => toInteger(year)], "calendarId monthCode day", "equals with toPlainDate"],
  Duration: [Array(10).fill(toCount), "", "add subtract round total negated abs with"],
};

/** Options of which one is required, and may be given alone as a string. */
function shorthand(name, options) {
  if (options === undefined) throw new TypeError(`give a \`${name}\`, alone or in an object of options`);
  return readOptions(typeof options === "string" ? { [name]: options } : options);
}

const optionalTime = (time) => (time === undefined ? null : encode("PlainTime", time));
const withDuration = (record, method, duration, options) => call(record, method, encode("Duration", duration), readOptions(options));
const withOther = (record, method, other, options) => call(record, method, encode(record.type, other), readOptions(options));
const withZone = (record, method, timeZone, options) => call(record, method, toZone(timeZone), readOptions(options));
const withTime = (record, method, time) => call(record, method, optionalTime(time));

/** How each method passes its arguments. The methods that are not listed have none. */
const METHODS = {
  add: withDuration,
  subtract: withDuration,
  until: withOther,
  since: withOther,
  equals: (record, method, other) => withOther(record, method, other),
  round: (record, method, options) => call(record, method, null, shorthand("smallestUnit", options)),
  total: (record, method, options) => Number(call(record, method, null, shorthand("unit", options))),
  getTimeZoneTransition: (record, method, options) => call(record, method, null, shorthand("direction", options)),
  withCalendar: (record, method, value) => call(record, method, toCalendar(value)),
  withPlainTime: withTime,
  withTimeZone: withZone,
  toZonedDateTimeISO: withZone,
  toPlainDateTime: withTime,
  toString: (record, method, options) => call(record, method, null, readOptions(options)),
  toJSON: (record) => call(record, "toString"),

  with(record, method, changes, options) {
    if (record.type === "Duration") return new classes.Duration(...readDuration(changes, record.slots));
    if (records.has(changes) || changes?.calendar !== undefined || changes?.timeZone !== undefined) {
      throw new TypeError("`with` takes a plain object of fields; for the rest use withCalendar, withTimeZone or withPlainTime");
    }
    const fields = readFields(changes, FIELDS[record.type]);
    if (!Object.keys(fields).length) throw new TypeError(`\`with\` needs one of ${Object.keys(FIELDS[record.type]).join(", ")}`);
    return call(record, method, fields, readOptions(options));
  },

  toPlainDate(record, method, missing) {
    const { day, era, eraYear, year } = FIELDS.PlainDate;
    const readers = { PlainYearMonth: { day }, PlainMonthDay: { era, eraYear, year } }[record.type];
    return call(record, method, readers && readFields(missing, readers));
  },

  toZonedDateTime(record, method, place, options) {
    if (record.type !== "PlainDate") return withZone(record, method, place, options);
    const { timeZone, plainTime } = place?.timeZone === undefined ? { timeZone: place } : place;
    return call(record, method, { timeZone: toZone(timeZone), plainTime: optionalTime(plainTime) });
  },

  toLocaleString(record, _, locales, options) {
    const { type, slots } = record;
    const value = call(record, "from");
    if (type === "Duration") return new DurationFormat(locales, options).format(value);
    if (type !== "ZonedDateTime") return dateWriter(locales, options, { PlainDate: "date", PlainTime: "time" }[type] ?? "any").format(value);
    if (options?.timeZone !== undefined) throw new TypeError("a ZonedDateTime is shown in its own time zone; use withTimeZone to change it");
    return dateWriter(locales, { ...options, timeZone: slots[1] }, type).format(value);
  },

  valueOf({ type }) {
    throw new TypeError(`a ${type} cannot be used with < or +; use Temporal.${type}.compare, or toString`);
  },
};

function milliseconds({ slots }) {
  const exact = BigInt(slots[0]);
  return Number(exact / 1_000_000n) - (exact % 1_000_000n < 0n);
}

const ofInstant = { epochMilliseconds: milliseconds, epochNanoseconds: ({ slots }) => BigInt(slots[0]) };

/** The getters that the host does not fill together with the others. */
const GETTERS = {
  Instant: ofInstant,
  ZonedDateTime: { ...ofInstant, timeZoneId: ({ slots }) => slots[1], hoursInDay: (record) => Number(ask(record, "hoursInDay")) },
  Duration: {
    ...Object.fromEntries(DURATION_UNITS.map((unit, index) => [unit, ({ slots }) => slots[index]])),
    sign: ({ slots }) => Math.sign(slots.find(Boolean) ?? 0),
    blank: ({ slots }) => !slots.some(Boolean),
  },
};

for (const [type, [readers, getters, methods]] of Object.entries(TYPES)) {
  const recordOf = (object) => {
    const record = records.get(object);
    if (record?.type !== type) throw new TypeError(`this is not a Temporal.${type}`);
    return record;
  };
  const { [type]: Class } = {
    [type]: class {
      constructor(...args) {
        records.set(this, ask({ type, slots: readers.map((read, index) => read(args[index])) }, "from"));
      }

      static from(value, options) {
        return call({ type, slots: encode(type, value) }, "from", null, readOptions(options));
      }

      static compare(one, other, options) {
        return call({ type, slots: encode(type, one) }, "compare", encode(type, other), readOptions(type === "Duration" ? options : undefined));
      }
    },
  };
  const filled = getters.match(/\w+/g)?.map((name) => [name, (record) => (record.fields ??= ask(record, "fields"))[name] ?? undefined]);
  for (const [name, read] of [...(filled ?? []), ...Object.entries(GETTERS[type] ?? {})]) {
    const get = function () {
      return read(recordOf(this));
    };
    Object.defineProperty(Class.prototype, name, { get, configurable: true });
  }
  for (const name of `${methods} toString toJSON toLocaleString valueOf`.split(" ")) {
    const pass = METHODS[name] ?? ((record) => call(record, name));
    defineMembers(Class.prototype, {
      [name](argument, options) {
        return pass(recordOf(this), name, argument, options);
      },
    });
  }
  defineMembers(Class.prototype, { [Symbol.toStringTag]: `Temporal.${type}` });
  classes[type] = Class;
}

delete classes.PlainMonthDay.compare;

defineMembers(classes.Instant, {
  fromEpochMilliseconds: (count) => new classes.Instant(BigInt(+count) * 1_000_000n),
  fromEpochNanoseconds: (count) => new classes.Instant(count),
});

/** The ISO fields of a plain value, from the year down to the millisecond. */
function isoFields({ type, slots }) {
  if (type === "PlainTime") return [1970, 1, 1, ...slots];
  if (type === "PlainDateTime") return slots;
  return type === "PlainDate" ? slots.slice(0, 3) : type === "PlainYearMonth" ? [slots[0], slots[1], slots[3]] : [slots[3], slots[0], slots[1]];
}

temporal.describe = (value) => {
  const record = records.get(value);
  if (!record || record.type === "Duration") return undefined;
  const about = { kind: record.type, calendar: value.calendarId };
  if (record.type in GETTERS) return { ...about, moment: milliseconds(record) };
  const [year, month, day, hour = 12, minute = 0, second = 0, millisecond = 0] = isoFields(record);
  return { ...about, moment: new Date(Date.UTC(1970, 0, 1, hour, minute, second, millisecond)).setUTCFullYear(year, month - 1, day) };
};

export { classes };
