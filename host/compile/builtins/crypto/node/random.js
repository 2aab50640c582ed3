// Random values for `node:crypto`.

import { Buffer } from "node:buffer";
import { bytesOf, hostContext } from "tenon:prelude";
import { fillRandomly } from "../host.js";
import { callBack, integer, isBinary, wrongType } from "../../node-arguments.js";

const INT_RANGE = 2 ** 48;

export function randomBytes(size, callback) {
  const work = () => fillRandomly(Buffer.alloc(integer(typeof size === "number" ? Math.floor(size) : size, "size")));
  return callback === undefined ? work() : callBack(callback, () => [work()]);
}

/** `offset` and `size` count the array's elements. */
export function randomFillSync(target, offset = 0, size = undefined) {
  if (!isBinary(target)) wrongType("buf", "a Buffer, a typed array or an ArrayBuffer");
  const width = target.BYTES_PER_ELEMENT ?? 1;
  const room = target.byteLength / width - integer(offset, "offset", 0, target.byteLength / width);
  fillRandomly(bytesOf(target).subarray(offset * width, (offset + integer(size ?? room, "size", 0, room)) * width));
  return target;
}

export function randomInt(...values) {
  const callback = typeof values.at(-1) === "function" ? values.pop() : undefined;
  const [min, max] = values[1] === undefined ? [0, values[0]] : values;
  if (!Number.isSafeInteger(min) || !Number.isSafeInteger(max)) wrongType(Number.isSafeInteger(min) ? "max" : "min", "a safe integer");
  const range = integer(max - min, "max - min", 1, INT_RANGE - 1);
  // Numbers past the last whole multiple of the range would favour small results.
  let drawn;
  do drawn = hostContext.random(6).reduce((number, byte) => number * 256 + byte, 0);
  while (drawn >= INT_RANGE - (INT_RANGE % range));
  const result = min + (drawn % range);
  return callback ? callBack(callback, () => [result]) : result;
}
