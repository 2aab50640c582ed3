// Hashes, HMAC and key derivation for `node:crypto`.

import { bytesOf, joinBytes, refuseAsJson } from "tenon:prelude";
import { digestOf, Hasher, isEqual, NO_BYTES, run } from "../host.js";
import { fail, integer, isBinary, toBytes, toOutput, wrongType } from "../../node-arguments.js";
import { DIGEST_BYTES, hashName } from "./hash-names.js";
import { secretOf } from "./key-object.js";
import { LazyTransform, settle } from "./lazy-transform.js";

class Digester extends LazyTransform {
  _transform(chunk, encoding, callback) {
    settle(callback, () => void this.update(chunk, encoding));
  }
}

refuseAsJson(Digester.prototype, "a hash that has not ended", 'write hash.digest("hex")');

function finalized() {
  fail("ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
}

export class Hash extends Digester {
  #hasher;
  #digest;
  #isFinal = false;

  constructor(algorithm, options) {
    super(options);
    this.#hasher = algorithm instanceof Hasher ? algorithm : new Hasher(hashName(algorithm));
  }

  update(data, encoding) {
    if (this.#isFinal || this.#digest) finalized();
    this.#hasher.update(toBytes(data, "data", encoding));
    return this;
  }

  copy(options) {
    return this.#isFinal ? finalized() : new Hash(this.#hasher.copy(), options);
  }

  digest(encoding) {
    if (this.#isFinal) finalized();
    this.#isFinal = true;
    return toOutput(this.#digest ?? this.#hasher.digest(), encoding);
  }

  // `digest` may still be called after the stream has ended.
  _flush(callback) {
    settle(callback, () => toOutput((this.#digest = this.#hasher.digest())));
  }
}

export class Hmac extends Digester {
  #hash;
  #key;
  #chunks = [];

  constructor(algorithm, key, options) {
    super(options);
    this.#hash = hashName(algorithm);
    this.#key = secretOf(key, options?.encoding);
  }

  update(data, encoding) {
    (this.#chunks ?? finalized()).push(new Uint8Array(toBytes(data, "data", encoding)));
    return this;
  }

  digest(encoding) {
    const mac = this.#chunks ? run("hmac", { hash: this.#hash }, this.#key, joinBytes(this.#chunks)) : NO_BYTES;
    this.#chunks = undefined;
    return toOutput(mac, encoding);
  }

  _flush(callback) {
    settle(callback, () => this.digest());
  }
}

export function hash(algorithm, data, encoding = "hex") {
  return toOutput(digestOf(hashName(algorithm), toBytes(data, "data")), encoding);
}

export function timingSafeEqual(a, b) {
  if (!isBinary(a) || !isBinary(b)) wrongType(isBinary(a) ? "buf2" : "buf1", "a Buffer, a typed array or an ArrayBuffer");
  if (a.byteLength !== b.byteLength) {
    fail("ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length", RangeError);
  }
  return isEqual(bytesOf(a), bytesOf(b));
}

export function pbkdf2Sync(password, salt, iterations, length, digest) {
  const options = { hash: hashName(digest), iterations: integer(iterations, "iterations", 1), length: integer(length, "keylen") };
  return toOutput(run("pbkdf2", options, toBytes(password, "password"), toBytes(salt, "salt")));
}

export function hkdfSync(digest, key, salt, info, length) {
  const name = hashName(digest);
  if (integer(length, "keylen") > 255 * DIGEST_BYTES[name]) fail("ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length", RangeError);
  return run("hkdf", { hash: name, length }, secretOf(key), toBytes(salt, "salt"), toBytes(info, "info")).slice().buffer;
}

export function scryptSync(password, salt, length, options) {
  const n = integer(options?.N || options?.cost || 16_384, "N");
  const r = integer(options?.r || options?.blockSize || 8, "r");
  const p = integer(options?.p || options?.parallelization || 1, "p");
  if (n < 2 || n & (n - 1) || 128 * r * (n + p + 2) > (options?.maxmem || 32 << 20)) {
    fail("ERR_CRYPTO_INVALID_SCRYPT_PARAMS", "Invalid scrypt params: N must be a power of two, and 128 * N * r less than maxmem", RangeError);
  }
  return toOutput(run("scrypt", { n, r, p, length: integer(length, "keylen") }, toBytes(password, "password"), toBytes(salt, "salt")));
}
