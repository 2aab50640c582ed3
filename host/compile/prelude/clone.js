// `structuredClone`.

import { define } from "./core.js";

function clone(value, copies) {
  if (typeof value === "function" || typeof value === "symbol") {
    throw new DOMException(`a ${typeof value} cannot be cloned`, "DataCloneError");
  }
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);

  const copy = emptyCopy(value, copies);
  copies.set(value, copy);
  if (value instanceof Map) {
    for (const [key, member] of value) copy.set(clone(key, copies), clone(member, copies));
  } else if (value instanceof Set) {
    for (const member of value) copy.add(clone(member, copies));
  } else if (!ArrayBuffer.isView(value)) {
    for (const [key, member] of Object.entries(value)) {
      // Assignment would treat a key named `__proto__` as the prototype.
      const field = { value: clone(member, copies), writable: true, enumerable: true, configurable: true };
      Object.defineProperty(copy, key, field);
    }
  }
  return copy;
}

function emptyCopy(value, copies) {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof Error) return Object.assign(new Error(value.message), { name: value.name });
  if (value instanceof ArrayBuffer) return value.slice();
  if (!ArrayBuffer.isView(value)) return {};
  return new value.constructor(clone(value.buffer, copies), value.byteOffset, value.length ?? value.byteLength);
}

define({ structuredClone: (value) => clone(value, new Map()) });
