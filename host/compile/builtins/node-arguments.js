// Checks and converts the arguments and results of `node:crypto` and `node:zlib`, with Node's error codes.

import { Buffer } from "node:buffer";
import { bytesOf, encodeText } from "tenon:prelude";

export function fail(code, message, Type = Error) {
  throw Object.assign(new Type(message), { code });
}

export function wrongType(name, expected) {
  fail("ERR_INVALID_ARG_TYPE", `"${name}" must be ${expected}`, TypeError);
}

export function wrongValue(name, expected) {
  fail("ERR_INVALID_ARG_VALUE", `"${name}" must be ${expected}`, TypeError);
}

export function isBinary(value) {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

/** The bytes of a string or of binary data. They may be the caller's own. */
export function toBytes(value, name, encoding) {
  if (isBinary(value)) return bytesOf(value);
  if (typeof value !== "string") wrongType(name, "a string, a Buffer, a typed array or an ArrayBuffer");
  return !encoding || encoding === "buffer" || encoding === "utf8" ? encodeText(value) : bytesOf(Buffer.from(value, encoding));
}

/** A new Buffer, or text if an encoding is named. */
export function toOutput(bytes, encoding) {
  if (encoding === "hex") return bytes.toHex();
  const buffer = Buffer.from(bytes.slice().buffer);
  return Buffer.isEncoding(encoding) ? buffer.toString(encoding) : buffer;
}

export function integer(value, name, least = 0, most = 2 ** 31 - 1) {
  if (typeof value !== "number") wrongType(name, "a number");
  if (!Number.isInteger(value) || value < least || value > most) {
    fail("ERR_OUT_OF_RANGE", `"${name}" must be an integer from ${least} to ${most}, and is ${value}`, RangeError);
  }
  return value;
}

/** Does the work now, and calls back later. As in Node, an argument of the wrong type or range throws at once. */
export function callBack(callback, work) {
  if (typeof callback !== "function") wrongType("callback", "a function");
  let results;
  try {
    results = [null, ...work()];
  } catch (error) {
    if (error instanceof TypeError || error instanceof RangeError) throw error;
    results = [error];
  }
  queueMicrotask(() => callback(...results));
}

/** The form of a synchronous function that takes a callback as its last argument. */
export function withCallback(synchronous) {
  return (...values) => callBack(values.pop(), () => [synchronous(...values)]);
}
