// Node's rules for zlib, which its functions and its streams share.

import { bytesOf } from "tenon:prelude";
import { integer, isBinary, wrongType } from "../node-arguments.js";
import { Codec, CodecError, NO_BYTES } from "./codec.js";

export const codes = {
  Z_OK: 0,
  Z_STREAM_END: 1,
  Z_NEED_DICT: 2,
  Z_ERRNO: -1,
  Z_STREAM_ERROR: -2,
  Z_DATA_ERROR: -3,
  Z_MEM_ERROR: -4,
  Z_BUF_ERROR: -5,
  Z_VERSION_ERROR: -6,
};

export const constants = {
  ...codes,
  Z_NO_FLUSH: 0,
  Z_PARTIAL_FLUSH: 1,
  Z_SYNC_FLUSH: 2,
  Z_FULL_FLUSH: 3,
  Z_FINISH: 4,
  Z_BLOCK: 5,
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
  Z_DEFAULT_STRATEGY: 0,
  Z_FILTERED: 1,
  Z_HUFFMAN_ONLY: 2,
  Z_RLE: 3,
  Z_FIXED: 4,
  Z_MIN_WINDOWBITS: 8,
  Z_MAX_WINDOWBITS: 15,
  Z_DEFAULT_WINDOWBITS: 15,
  Z_MIN_CHUNK: 64,
  Z_DEFAULT_CHUNK: 16_384,
  Z_MIN_MEMLEVEL: 1,
  Z_MAX_MEMLEVEL: 9,
  Z_DEFAULT_MEMLEVEL: 8,
  Z_MIN_LEVEL: -1,
  Z_MAX_LEVEL: 9,
  Z_DEFAULT_LEVEL: -1,
};

/** The host's name for each of zlib's flushes. A sync flush does all that a partial or a block flush does. */
const FLUSHES = ["none", "sync", "sync", "full", "finish", "sync"];
const GZIP_FIRST_BYTE = 0x1f;

export function flushOf(value, name) {
  return FLUSHES[integer(value, name, 0, FLUSHES.length - 1)];
}

function zlibError(code, message) {
  return Object.assign(new Error(message), { errno: codes[code], code });
}

export class Engine {
  /** How many bytes of input have been read. */
  bytesWritten = 0;
  #settings;
  #dictionary;
  #codec;

  /** Without a `format`, the data's first byte chooses between gzip and zlib. */
  constructor({ format, decompress }, options) {
    const { level = -1, windowBits, dictionary, flush = constants.Z_NO_FLUSH, finishFlush = constants.Z_FINISH } = options ?? {};
    if (dictionary !== undefined && !isBinary(dictionary)) wrongType("options.dictionary", "a Buffer, a typed array or an ArrayBuffer");
    this.#dictionary = dictionary ? bytesOf(dictionary).slice() : NO_BYTES;
    this.#settings = {
      format,
      decompress,
      level: integer(level, "options.level", -1, 9) < 0 ? undefined : level,
      window_bits: Math.max(9, integer(windowBits || 15, "options.windowBits", 8, 15)),
    };
    this.flush = flushOf(flush, "options.flush");
    this.finishFlush = flushOf(finishFlush, "options.finishFlush");
  }

  /** Yields the output for `bytes`, in pieces. */
  *process(bytes, flush) {
    const { decompress } = this.#settings;
    try {
      let rest = bytes;
      do {
        // A gzip file may have several members, and may end in zeros. What follows other formats is ignored.
        if (this.#codec?.hasEnded && !(decompress && this.#settings.format === "gzip" && rest[0])) return;
        if (decompress && !rest.length) break;
        this.#settings.format ??= rest[0] === GZIP_FIRST_BYTE ? "gzip" : "zlib";
        if (!this.#codec || this.#codec.hasEnded) this.#codec = new Codec(this.#settings, this.#dictionary);
        const before = rest.length;
        rest = yield* this.#codec.process(rest, flush);
        this.bytesWritten += before - rest.length;
      } while (rest.length);
    } catch (error) {
      if (!(error instanceof CodecError)) throw error;
      throw zlibError(error.message.endsWith("dictionary") ? "Z_NEED_DICT" : "Z_DATA_ERROR", error.message);
    }
    if (flush === "finish" && !this.#codec?.hasEnded) throw zlibError("Z_BUF_ERROR", "unexpected end of file");
  }

  reset() {
    this.#codec?.abort();
    this.#codec = undefined;
  }
}
