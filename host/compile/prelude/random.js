// `Math.random` and `crypto`. The engine's own generator would be frozen into the snapshot.

import hostContext from "tenon:plugin/context@0.1.0";
import { define } from "./core.js";
import { progress } from "./loop.js";
import { bytesOf } from "./text.js";

export { hostContext };

let a, b, c, counter;
let seededAt = -1;

/** Chris Doty-Humphrey's sfc32. */
function nextWord() {
  const word = (a + b + counter) | 0;
  counter = (counter + 1) | 0;
  a = b ^ (b >>> 9);
  b = (c + (c << 3)) | 0;
  c = (((c << 21) | (c >>> 11)) + word) | 0;
  return word;
}

Math.random = function random() {
  // A retry gets the same random numbers only up to the last effect that it must not repeat.
  if (seededAt !== progress.effects) {
    seededAt = progress.effects;
    [a, b, c, counter] = new Int32Array(hostContext.random(16).slice().buffer);
  }
  return ((nextWord() >>> 5) * 2 ** 26 + (nextWord() >>> 6)) / 2 ** 53;
};

/** `builtins/web/crypto.js` adds `subtle`. */
const crypto = {
  getRandomValues(array) {
    if (ArrayBuffer.isView(array) && !/int/i.test(array[Symbol.toStringTag])) {
      throw new DOMException("use an array of integers, such as a Uint8Array", "TypeMismatchError");
    }
    if (array.byteLength > 65536) throw new DOMException("ask for at most 65,536 bytes", "QuotaExceededError");
    bytesOf(array).set(hostContext.random(array.byteLength));
    return array;
  },

  randomUUID() {
    const bytes = hostContext.random(16);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};

let timeOrigin;
const performance = {
  get timeOrigin() {
    return (timeOrigin ??= Date.now());
  },
  now: () => -performance.timeOrigin + Date.now(),
};

define({ crypto, performance });
