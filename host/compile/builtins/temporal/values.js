// Turns the arguments of `Temporal`'s methods into JSON for the host, and the host's answers into objects.
//
// An object holds only its type and its `slots`, which are the arguments that would construct it.

import { toText } from "tenon:prelude";
import { DURATION_UNITS } from "../intl/duration-format.js";
import { query } from "../intl/host.js";

/** The classes by name. */
export const classes = {};
/** The type and the slots of each object. */
export const records = new WeakMap();

const NO_OPTIONS = {};
const isObject = (value) => Object(value) === value;

export function toInteger(value, name = "a number") {
  if (Number.isFinite(+value)) return Math.trunc(+value) || 0;
  throw new RangeError(`${name} must be finite`);
}

function toPositive(value, name) {
  if (toInteger(value, name) > 0) return toInteger(value);
  throw new RangeError(`${name} must be at least 1`);
}

export function toCount(value = 0) {
  if (Number.isInteger(+value)) return +value || 0;
  throw new RangeError(`the fields of a duration must be integers, which ${value} is not`);
}

export function toString(value, name) {
  if (typeof value === "string") return toText(value);
  throw new TypeError(`${name} must be a string`);
}

const anyText = (value) => toText(`${value}`);
const onlyText = (value, name) => toString(isObject(value) ? `${value}` : value, name);

export function toZone(value) {
  const record = records.get(value);
  return record?.type === "ZonedDateTime" ? record.slots[1] : toString(value, "a time zone");
}

export function toCalendar(value) {
  return (records.has(value) && value.calendarId) || toString(value, "a calendar");
}

const YEAR_MONTH = { era: anyText, eraYear: toInteger, year: toInteger, month: toPositive, monthCode: onlyText };
const DATE = { ...YEAR_MONTH, day: toPositive };
const TIME = Object.fromEntries(DURATION_UNITS.slice(4).map((unit) => [unit.slice(0, -1), toInteger]));

/** The fields that an object may give for each type, and how each is read. */
export const FIELDS = {
  ZonedDateTime: { ...DATE, ...TIME, offset: onlyText },
  PlainDateTime: { ...DATE, ...TIME },
  PlainDate: DATE,
  PlainTime: TIME,
  PlainYearMonth: YEAR_MONTH,
  PlainMonthDay: DATE,
};

export function readFields(object, readers) {
  if (!isObject(object)) throw new TypeError(`give an object with fields such as \`${Object.keys(readers).at(-1)}\``);
  const fields = {};
  for (const name in readers) {
    const value = object[name];
    if (value !== undefined) fields[name] = readers[name](value, `\`${name}\``);
  }
  return fields;
}

/** The slots of a duration, in which the fields that `object` lacks come from `base`. */
export function readDuration(object, base = []) {
  const given = isObject(object) ? DURATION_UNITS.map((unit) => object[unit]) : [];
  if (given.every((count) => count === undefined)) throw new TypeError("a duration needs a field such as `hours`, which is plural");
  return given.map((count, index) => toCount(count === undefined ? base[index] : count));
}

/** The slots, the text or the fields from which the host reads a value of `type`. */
export function encode(type, value) {
  const record = records.get(value);
  if (record?.type === type) return record.slots;
  if (record?.type === "ZonedDateTime" || record?.type === "PlainDateTime") {
    if (["Instant", "PlainDateTime", "PlainDate", "PlainTime"].includes(type) && `to${type}` in value) return ask(record, `to${type}`).slots;
  }
  if (!isObject(value) || type === "Instant") return onlyText(value, `a ${type} that is not an object`);
  if (type === "Duration") return readDuration(value);
  const fields = readFields(value, FIELDS[type]);
  if (type === "PlainTime") return fields;
  const calendar = record ? value.calendarId : value.calendar;
  if (calendar !== undefined) fields.calendar = toCalendar(calendar);
  if (type === "ZonedDateTime") fields.timeZone = toZone(value.timeZone);
  return fields;
}

function toRelativeTo(value) {
  const type = records.get(value)?.type;
  return encode(type === "ZonedDateTime" || (!type && value?.timeZone !== undefined) ? "ZonedDateTime" : "PlainDate", value);
}

function toDigits(value, name) {
  if (typeof value === "number" ? value >= 0 && value < 10 : `${value}` === "auto") return typeof value === "number" ? Math.floor(value) : undefined;
  throw new RangeError(`${name} must be "auto" or from 0 to 9`);
}

const OPTIONS = {
  ...Object.fromEntries(
    "overflow disambiguation offset largestUnit smallestUnit unit roundingMode calendarName timeZoneName direction".split(" ").map((name) => [name, anyText]),
  ),
  roundingIncrement: toInteger,
  fractionalSecondDigits: toDigits,
  relativeTo: toRelativeTo,
  timeZone: toZone,
};

export function readOptions(options) {
  if (options === undefined) return NO_OPTIONS;
  if (!isObject(options)) throw new TypeError("the options must be an object");
  return readFields(options, OPTIONS);
}

/** Calls a method on the host, which answers with a record or with a plain value. */
export function ask({ type, slots }, method, argument = null, options = NO_OPTIONS) {
  const answer = query("temporal", type, method, slots, argument, options);
  if (answer?.type === "Duration") answer.slots = answer.slots.map(Number);
  return answer;
}

/** Like `ask`, but a record becomes an object. */
export function call(record, method, argument, options) {
  const answer = ask(record, method, argument, options);
  if (!answer?.slots) return answer;
  const object = Object.create(classes[answer.type].prototype);
  records.set(object, answer);
  return object;
}
