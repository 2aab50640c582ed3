// `node:buffer`. The upstream Buffer converts text byte by byte, so the common encodings are given faster paths.

import { define } from "tenon:prelude";
import { Blob, File } from "../web/blob.js";
import buffer, { Buffer } from "vendor:buffer.js";

const CHARACTERS_AT_ONCE = 8192;

function latin1Of(bytes) {
  const pieces = [];
  for (let at = 0; at < bytes.length; at += CHARACTERS_AT_ONCE) {
    pieces.push(String.fromCharCode.apply(null, bytes.subarray(at, at + CHARACTERS_AT_ONCE)));
  }
  return pieces.join("");
}

function bytesOfLatin1(text) {
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

const toBytes = new Map(Object.entries({
  base64: (text) => Uint8Array.fromBase64(text),
  base64url: (text) => Uint8Array.fromBase64(text, { alphabet: "base64url" }),
  binary: bytesOfLatin1,
  hex: (text) => Uint8Array.fromHex(text),
  latin1: bytesOfLatin1,
}));

const toText = new Map(Object.entries({
  base64url: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }),
  binary: latin1Of,
  hex: (bytes) => bytes.toHex(),
  latin1: latin1Of,
}));

const { from: generalFrom, prototype: { toString: generalToString } } = Buffer;

Buffer.from = function from(value, encoding, length) {
  if (typeof value !== "string" || !toBytes.has(encoding)) return generalFrom(value, encoding, length);
  try {
    const bytes = toBytes.get(encoding)(value);
    return generalFrom(bytes.buffer, 0, bytes.length);
  } catch (error) {
    // Node.js accepts malformed text, which the engine refuses.
    if (error instanceof SyntaxError) return generalFrom(value, encoding);
    throw error;
  }
};

Buffer.prototype.toString = Buffer.prototype.toLocaleString = function toString(...options) {
  return options.length === 1 && toText.has(options[0]) ? toText.get(options[0])(this) : generalToString.apply(this, options);
};

define({ Buffer });

export default Object.assign(buffer, { atob, Blob, btoa, File });
