// `console`, which writes to the run's log.

import log from "tenon:plugin/log@0.1.0";
import { define, isBlob, toText } from "./core.js";

const MAX_SHOWN_DEPTH = 4;
const MAX_SHOWN_ITEMS = 100;

export function inspect(value, parents = []) {
  if (typeof value === "string") return parents.length ? JSON.stringify(value) : value;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Error || value instanceof RegExp || value instanceof URL) return String(value);
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (/^Temporal\.(?!Now)/.test(value[Symbol.toStringTag])) return `${value[Symbol.toStringTag]} ${value}`;
  if (isBlob(value)) return `${value.name === undefined ? "Blob" : `File ${value.name}`} (${value.size} bytes)`;
  if (parents.includes(value)) return "[Circular]";
  if (parents.length > MAX_SHOWN_DEPTH) return "[…]";

  const show = (member) => inspect(member, [...parents, value]);
  const kind = Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
  const isList = Symbol.iterator in value && typeof value.next !== "function";
  const members = isList ? [...value] : Object.entries(value);
  const shown = members.slice(0, MAX_SHOWN_ITEMS).map((member) => {
    if (value instanceof Map) return `${show(member[0])} => ${show(member[1])}`;
    return isList ? show(member) : `${member[0]}: ${show(member[1])}`;
  });
  if (members.length > shown.length) shown.push(`… ${members.length - shown.length} more`);
  const inside = shown.length ? ` ${shown.join(", ")} ` : "";
  return (kind === "Object" || kind === "Array" ? "" : `${kind} `) + (isList && !(value instanceof Map || value instanceof Set) ? `[${inside}]` : `{${inside}}`);
}

const conversions = { s: inspect, d: Number, i: parseInt, f: parseFloat, j: JSON.stringify, o: inspect, O: inspect };

function format(values) {
  if (typeof values[0] === "string" && values.length > 1) {
    const [pattern, ...rest] = values;
    const filled = pattern.replace(/%([sdifjoO%])/g, (placeholder, letter) => {
      if (letter === "%") return "%";
      return rest.length ? conversions[letter](rest.shift()) : placeholder;
    });
    values = [filled, ...rest];
  }
  return values.map((value) => inspect(value)).join(" ");
}

function writer(level) {
  return (...values) => log.write(level, toText(format(values)));
}

const counts = new Map();
const startTimes = new Map();

const console = {
  debug: writer("debug"),
  trace: writer("debug"),
  log: writer("info"),
  info: writer("info"),
  dir: writer("info"),
  dirxml: writer("info"),
  table: writer("info"),
  group: writer("info"),
  groupCollapsed: writer("info"),
  groupEnd() {},
  clear() {},
  warn: writer("warn"),
  error: writer("error"),
  assert(condition, ...values) {
    if (!condition) console.error("Assertion failed:", ...values);
  },
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    console.log(`${label}: ${counts.get(label)}`);
  },
  countReset(label = "default") {
    counts.delete(label);
  },
  time(label = "default") {
    startTimes.set(label, Date.now());
  },
  timeLog(label = "default", ...values) {
    console.log(`${label}: ${Date.now() - startTimes.get(label)} ms`, ...values);
  },
  timeEnd(label) {
    console.timeLog(label);
  },
};

define({ console });
