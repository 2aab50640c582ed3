// TextEncoder and TextDecoder.

import web from "tenon:plugin/web@0.1.0";
import { defineInterfaces, toText } from "./core.js";

export { web };

export function bytesOf(source) {
  if (ArrayBuffer.isView(source)) {
    return source.buffer.detached ? new Uint8Array() : new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  if (source instanceof ArrayBuffer || source instanceof SharedArrayBuffer) return new Uint8Array(source.detached ? 0 : source);
  throw new TypeError("expected an ArrayBuffer or a typed array");
}

export function joinBytes(chunks) {
  const bytes = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, at);
    at += chunk.length;
  }
  return bytes;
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
    if (!(target instanceof Uint8Array)) throw new TypeError("encodeInto writes into a Uint8Array");
    if (!target.length) return { read: 0, written: 0 };
    const bytes = encodeText(String(text).slice(0, target.length + 1));
    const whole = bytes.subarray(0, bytes.length <= target.length ? bytes.length : wholeLength(bytes, target.length));
    target.set(whole);
    return { read: web.decodeText(whole, "utf-8", false).length, written: whole.length };
  }
}

/** How many of the first `length` bytes of UTF-8 make whole characters. */
function wholeLength(bytes, length) {
  for (let start = length - 1; start >= Math.max(0, length - 3); start--) {
    const leadingOnes = Math.clz32(~(bytes[start] << 24));
    if (leadingOnes !== 1) return start + leadingOnes > length && bytes[start] > 0xc1 && bytes[start] < 0xf5 ? start : length;
  }
  return length;
}

/** How many of these bytes can be decoded without the bytes that will follow. */
function readyLength(bytes, encoding) {
  if (encoding === "utf-8") return wholeLength(bytes, bytes.length);
  if (encoding.startsWith("utf-16")) {
    const even = bytes.length & ~1;
    const endsInLeadSurrogate = bytes[even - (encoding === "utf-16le" ? 1 : 2)] >> 2 === 0x36;
    return endsInLeadSurrogate ? even - 2 : even;
  }
  if (encoding === "iso-2022-jp") {
    // This encoding has modes, and a decoder starts in the mode that ESC ( B returns to.
    const escape = bytes.lastIndexOf(0x1b);
    return escape < 0 || (bytes[escape + 1] === 0x28 && bytes[escape + 2] === 0x42) ? bytes.length : 0;
  }
  if (!/^(big5|euc|gb|shift)/.test(encoding)) return bytes.length;
  // In these encodings, no byte below 0x30 is part of a longer character.
  const certain = bytes.findLastIndex((byte) => byte < 0x30) + 1;
  return web.decodeText(bytes.subarray(certain), encoding, true) === null ? certain : bytes.length;
}

export class TextDecoder {
  #encoding;
  #isFatal;
  #keepsMark;
  #held;
  #isUnderWay = false;

  constructor(label = "utf-8", options = undefined) {
    this.#encoding = label === "utf-8" ? label : web.encodingName(toText(label));
    if (!this.#encoding) throw new RangeError(`there is no encoding "${label}"`);
    this.#isFatal = Boolean(options?.fatal);
    this.#keepsMark = Boolean(options?.ignoreBOM);
  }

  get encoding() {
    return this.#encoding;
  }

  get fatal() {
    return this.#isFatal;
  }

  get ignoreBOM() {
    return this.#keepsMark;
  }

  decode(source = new Uint8Array(), options = undefined) {
    const hasMore = Boolean(options?.stream);
    const bytes = this.#held ? joinBytes([this.#held, bytesOf(source)]) : bytesOf(source);
    const ready = hasMore ? readyLength(bytes, this.#encoding) : bytes.length;
    const dropsMark = !this.#isUnderWay && !this.#keepsMark && this.#encoding.startsWith("utf");
    this.#held = ready < bytes.length ? bytes.slice(ready) : undefined;
    this.#isUnderWay = hasMore && (this.#isUnderWay || ready > 0);
    const text = web.decodeText(bytes.subarray(0, ready), this.#encoding, this.#isFatal);
    if (text === null) throw new TypeError(`the bytes are not valid ${this.#encoding}`);
    return dropsMark ? withoutMark(text) : text;
  }
}

defineInterfaces({ TextEncoder, TextDecoder });
