// Calls the host's cryptography. `wit/plugin.wit` lists the operations.

import { hostContext, hostCrypto, joinBytes } from "tenon:prelude";

export const NO_BYTES = new Uint8Array();
const MAX_RANDOM_BYTES = 65_536;
/** The host hashes this much without leaving its thread. */
const HASH_PIECE_BYTES = 255 << 10;

/** The host refused an operation. Each API turns this into its own kind of error. */
export class CryptoError extends Error {
  code = "ERR_CRYPTO_OPERATION_FAILED";
}

export function runForAll(operation, options, ...inputs) {
  try {
    return hostCrypto.run(JSON.stringify({ [operation]: options }), inputs);
  } catch (thrown) {
    throw typeof thrown.payload === "string" ? new CryptoError(thrown.payload) : thrown;
  }
}

export function run(operation, options, ...inputs) {
  return runForAll(operation, options, ...inputs)[0];
}

export function isEqual(a, b) {
  return run("equal", {}, a, b)[0] === 1;
}

/** No bytes are kept for later, because a snapshot would repeat them in every call. */
export function fillRandomly(bytes) {
  for (let at = 0; at < bytes.length; at += MAX_RANDOM_BYTES) {
    bytes.set(hostContext.random(Math.min(MAX_RANDOM_BYTES, bytes.length - at)), at);
  }
  return bytes;
}

export function newSeed() {
  return hostContext.random(32);
}

/** Hashes data of any length. Short data takes one call to the host. */
export class Hasher {
  #state = NO_BYTES;
  #pending = [];
  #pendingBytes = 0;

  constructor(hash) {
    this.hash = hash;
  }

  update(bytes) {
    if (this.#pendingBytes + bytes.length <= HASH_PIECE_BYTES) {
      this.#pending.push(new Uint8Array(bytes));
      this.#pendingBytes += bytes.length;
      return this;
    }
    this.#absorb(joinBytes(this.#pending));
    [this.#pending, this.#pendingBytes] = [[], 0];
    for (let at = 0; at < bytes.length; at += HASH_PIECE_BYTES) this.#absorb(bytes.subarray(at, at + HASH_PIECE_BYTES));
    return this;
  }

  #absorb(bytes) {
    this.#state = run("absorb", { hash: this.hash }, bytes, this.#state);
  }

  copy() {
    const copy = new Hasher(this.hash);
    [copy.#state, copy.#pending, copy.#pendingBytes] = [this.#state, [...this.#pending], this.#pendingBytes];
    return copy;
  }

  digest() {
    return run("digest", { hash: this.hash }, joinBytes(this.#pending), this.#state);
  }
}

export function digestOf(hash, bytes) {
  return bytes.length <= HASH_PIECE_BYTES ? run("digest", { hash }, bytes) : new Hasher(hash).update(bytes).digest();
}
