// `structuredClone`.

import { define, extensions, isBlob } from "./core.js";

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
  } else if (!ArrayBuffer.isView(value) && !(value instanceof String)) {
    if (value instanceof Error && Object.hasOwn(value, "cause")) copy.cause = clone(value.cause, copies);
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
  if (value instanceof DOMException) return new DOMException(value.message, value.name);
  if (value instanceof Error) return copyOfError(value);
  if (value instanceof ArrayBuffer) return copyOfBuffer(value);
  if (isBlob(value)) return extensions.cloneBlob(value);
  if ([Boolean, Number, String, BigInt].some((type) => value instanceof type)) return Object(value.valueOf());
  if (!ArrayBuffer.isView(value)) return extensions.cloneCryptoKey?.(value) ?? {};
  // The tag names the built-in type, also for a subclass such as Buffer.
  const type = globalThis[value[Symbol.toStringTag]];
  return new type(clone(value.buffer, copies), value.byteOffset, value.length ?? value.byteLength);
}

function copyOfError(error) {
  const type = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError].find(({ name }) => name === error.name);
  const copy = new (type ?? Error)(error.message || undefined);
  if (copy.name !== error.name) copy.name = error.name;
  return Object.defineProperty(copy, "stack", { value: error.stack, writable: true, configurable: true });
}

function copyOfBuffer(buffer) {
  if (buffer.detached) throw new DOMException("a detached ArrayBuffer cannot be cloned", "DataCloneError");
  const copy = new ArrayBuffer(buffer.byteLength, buffer.resizable ? { maxByteLength: buffer.maxByteLength } : undefined);
  new Uint8Array(copy).set(new Uint8Array(buffer));
  return copy;
}

/** Clones `value`, and detaches the buffers in `transfer`. Any other object in `transfer` passes as itself. */
export function cloneWithTransfer(value, transfer) {
  const buffers = transfer.filter((item) => item instanceof ArrayBuffer);
  if (buffers.some((buffer) => buffer.detached) || new Set(transfer).size < transfer.length) {
    throw new DOMException("an object can be transferred only once", "DataCloneError");
  }
  const copy = clone(value, new Map(transfer.filter((item) => !(item instanceof ArrayBuffer)).map((item) => [item, item])));
  for (const buffer of buffers) buffer.transfer(0);
  return copy;
}

function structuredClone(value, options = undefined) {
  return options?.transfer ? cloneWithTransfer(value, [...options.transfer]) : clone(value, new Map());
}

define({ structuredClone });
