// The rules of Web IDL that the classes of the web's APIs share.

import { defineInterfaces } from "tenon:prelude";

/** The first argument of a constructor that only the built-in modules may call. */
export const INTERNAL = Symbol("internal");

export function requireInternal(key) {
  if (key !== INTERNAL) throw new TypeError("Illegal constructor");
}

export function requireArguments(name, given, needed) {
  if (given < needed) throw new TypeError(`${name} needs ${needed} argument${needed === 1 ? "" : "s"}`);
}

/** An optional object of options. */
export function dictionary(value) {
  if (value === undefined || value === null) return {};
  if (Object(value) !== value) throw new TypeError("the options must be an object");
  return value;
}

export function sequence(value) {
  if (Object(value) !== value || !(Symbol.iterator in value)) throw new TypeError("expected a list");
  return value;
}

export function usvString(value) {
  return `${value}`.toWellFormed();
}

/** Defines classes as globals, whose methods refuse to be called with too few arguments. */
export function expose(classes) {
  for (const type of Object.values(classes)) {
    for (const holder of [type, type.prototype]) {
      for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(holder))) {
        const isPlainMethod = name !== "constructor" && Object.getPrototypeOf(value ?? 0) === Function.prototype;
        if (isPlainMethod && value.length) holder[name] = countingArguments(name, value);
      }
    }
  }
  defineInterfaces(classes);
}

function countingArguments(name, method) {
  const { [name]: counting } = {
    [name](...values) {
      requireArguments(name, values.length, method.length);
      return method.apply(this, values);
    },
  };
  return Object.defineProperty(counting, "length", { value: method.length });
}
