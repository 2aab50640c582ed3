// Converts the arguments of `crypto.subtle`, as Web IDL does.

import { bytesOf } from "tenon:prelude";
import { sequence } from "../../web/webidl.js";
import { NO_BYTES } from "../host.js";

const USAGES = [
  ...["encrypt", "decrypt", "sign", "verify", "deriveKey", "deriveBits", "wrapKey", "unwrapKey"],
  // No algorithm here has these, but they are valid names.
  ...["encapsulateKey", "encapsulateBits", "decapsulateKey", "decapsulateBits"],
];
const FORMATS = ["raw", "spki", "pkcs8", "jwk"];
const JWK_TEXTS = ["alg", "crv", "d", "dp", "dq", "e", "k", "kty", "n", "p", "q", "qi", "use", "x", "y"];

/** The host's name for each hash, its number in a JWK's `alg`, and its block size. */
export const HASHES = {
  "SHA-1": { host: "sha1", number: "1", blockBits: 512 },
  "SHA-256": { host: "sha256", number: "256", blockBits: 512 },
  "SHA-384": { host: "sha384", number: "384", blockBits: 1024 },
  "SHA-512": { host: "sha512", number: "512", blockBits: 1024 },
};

export function fail(name, message) {
  throw new DOMException(message, name);
}

/** The entry of `names` that an algorithm's name means. Only ASCII letters may differ in case. */
export function nameAmong(names, algorithm, purpose) {
  const name = Object(algorithm) === algorithm ? algorithm.name : `${algorithm}`;
  if (name === undefined) throw new TypeError("an algorithm needs a name");
  const upper = `${name}`.replace(/[a-z]+/g, (letters) => letters.toUpperCase());
  const known = names.find((candidate) => candidate.toUpperCase() === upper);
  return known ?? fail("NotSupportedError", `"${name}" is no algorithm for ${purpose}; use ${names.join(", ")}`);
}

/** Reads the members that `converters` names. A name that ends in `?` is optional. */
export function membersOf(algorithm, name, converters) {
  const members = { name };
  for (const [label, convert] of Object.entries(converters)) {
    const key = label.replace("?", "");
    const value = Object(algorithm) === algorithm ? algorithm[key] : undefined;
    if (value !== undefined) members[key] = convert(value);
    else if (key === label) throw new TypeError(`${name} needs "${key}" here`);
  }
  return members;
}

export function hash(algorithm) {
  return { name: nameAmong(Object.keys(HASHES), algorithm, "a hash") };
}

export function bytes(source) {
  return (source?.buffer ?? source)?.detached ? NO_BYTES : bytesOf(source);
}

export function unsigned(bits) {
  return (value) => {
    const number = Math.trunc(Number(value));
    if (!(number >= 0 && number < 2 ** bits)) throw new TypeError(`${value} is not a number from 0 to ${2 ** bits - 1}`);
    return number;
  };
}

function oneOf(choices, value) {
  const text = `${value}`;
  if (!choices.includes(text)) throw new TypeError(`"${text}" is not one of ${choices.join(", ")}`);
  return text;
}

export function keyFormat(value) {
  return oneOf(FORMATS, value);
}

export function usageList(values) {
  const given = Array.from(sequence(values), (value) => oneOf(USAGES, value));
  return USAGES.filter((usage) => given.includes(usage));
}

export function jsonWebKey(value) {
  if (Object(value) !== value || ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
    throw new TypeError('the format "jwk" needs an object');
  }
  const jwk = Object.fromEntries(JWK_TEXTS.filter((name) => value[name] !== undefined).map((name) => [name, `${value[name]}`]));
  if (value.ext !== undefined) jwk.ext = Boolean(value.ext);
  if (value.key_ops !== undefined) jwk.key_ops = Array.from(sequence(value.key_ops), String);
  return jwk;
}
