// TextEncoder and TextDecoder.

import web from "tenon:plugin/web@0.1.0";
import { define, toText } from "./core.js";

export { web };

export function bytesOf(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  throw new TypeError("expected an ArrayBuffer or a typed array");
}

export function encodeText(text) {
  return web.encodeText(toText(text));
}

export function withoutMark(text) {
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return encodeText(text);
  }

  encodeInto(text, target) {
    const bytes = encodeText(text);
    const whole = bytes.subarray(0, bytes.length <= target.length ? bytes.length : wholeLength(bytes, target.length));
    target.set(whole);
    return { read: web.decodeText(whole, "utf-8", false).length, written: whole.length };
  }
}

/** How many of the first `length` bytes of UTF-8 make whole characters. */
function wholeLength(bytes, length) {
  for (let start = length - 1; start >= Math.max(0, length - 3); start--) {
    const leadingOnes = Math.clz32(~(bytes[start] << 24));
    if (leadingOnes !== 1) return start + leadingOnes > length ? start : length;
  }
  return length;
}

export class TextDecoder {
  #held = [];
  #isUnderWay = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    const encoding = toText(label).trim().toLowerCase().replace(/^utf8$/, "utf-8");
    if (encoding !== "utf-8" && web.decodeText(new Uint8Array(), encoding, false) === null) {
      throw new RangeError(`there is no encoding "${label}"`);
    }
    Object.assign(this, { encoding, fatal, ignoreBOM });
  }

  decode(source = new Uint8Array(), { stream = false } = {}) {
    const bytes = this.#held.length ? Uint8Array.from([...this.#held, ...bytesOf(source)]) : bytesOf(source);
    // Character boundaries are easy to find only in UTF-8, so other encodings wait for the last chunk.
    const ready = !stream ? bytes.length : this.encoding === "utf-8" ? wholeLength(bytes, bytes.length) : 0;
    const text = web.decodeText(bytes.subarray(0, ready), this.encoding, Boolean(this.fatal));
    if (text === null) throw new TypeError(`the bytes are not valid ${this.encoding}`);
    const dropsMark = !this.#isUnderWay && !this.ignoreBOM;
    this.#held = bytes.slice(ready);
    this.#isUnderWay = stream && (this.#isUnderWay || ready > 0);
    return dropsMark ? withoutMark(text) : text;
  }
}

define({ TextEncoder, TextDecoder });
