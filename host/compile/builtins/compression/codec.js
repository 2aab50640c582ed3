// One stream of the host's DEFLATE, for `node:zlib` and the web's compression streams.

import { hostCompression } from "tenon:prelude";

export const NO_BYTES = new Uint8Array();
/** The most that the host reads or writes in one step. */
const STEP_BYTES = 64 << 10;

/** The ids are chosen here, so that a stream from before the snapshot is never taken for a new one. */
let lastId = 0;

/** The compressed data is damaged, or needs another dictionary. */
export class CodecError extends Error {}

function attempt(call) {
  try {
    return call();
  } catch (thrown) {
    throw typeof thrown.payload === "string" ? new CodecError(thrown.payload) : thrown;
  }
}

export class Codec {
  /** Whether the compressed data has ended. */
  hasEnded = false;
  #id;
  #options;
  #dictionary;

  constructor(options, dictionary = NO_BYTES) {
    this.#options = JSON.stringify(options);
    this.#dictionary = dictionary;
  }

  /** Yields the output for `bytes` in pieces, and returns the bytes that lie beyond the end of the compressed data. */
  *process(bytes, flush) {
    if (!this.#id) attempt(() => hostCompression.open((this.#id = ++lastId), this.#options, this.#dictionary));
    let rest = bytes;
    while (!this.hasEnded) {
      const [input, mode] = rest.length > STEP_BYTES ? [rest.subarray(0, STEP_BYTES), "none"] : [rest, flush];
      const { output, consumed, ended } = attempt(() => hostCompression.advance(this.#id, input, mode));
      [rest, this.hasEnded] = [rest.subarray(consumed), ended];
      if (output.length) yield output;
      if (!rest.length && output.length < STEP_BYTES) break;
    }
    return rest;
  }

  /** Frees the host's memory for a stream that will not reach its end. */
  abort() {
    if (this.#id && !this.hasEnded) hostCompression.advance(this.#id, NO_BYTES, "abort");
    this.hasEnded = true;
  }
}
