// CompressionStream and DecompressionStream.

import { bytesOf } from "tenon:prelude";
import { Codec, CodecError, NO_BYTES } from "../compression/codec.js";
import { TransformStream } from "./streams.js";
import { expose } from "./webidl.js";

const FORMATS = { __proto__: null, gzip: "gzip", deflate: "zlib", "deflate-raw": "raw" };

function transformOf(name, decompress) {
  const format = FORMATS[`${name}`];
  if (!format) throw new TypeError(`"${name}" is no format of compression here; use ${Object.keys(FORMATS).join(", ")}`);
  const codec = new Codec({ format, decompress });

  function pass(chunk, flush, controller) {
    try {
      const pieces = codec.process(bytesOf(chunk), flush);
      let step;
      while (!(step = pieces.next()).done) controller.enqueue(step.value.slice());
      if (step.value.length) throw new TypeError("there is more input after the end of the compressed data");
      if (flush === "finish" && !codec.hasEnded) throw new TypeError("the compressed data is cut short");
    } catch (error) {
      codec.abort();
      throw error instanceof CodecError ? new TypeError(`the compressed data is damaged: ${error.message}`) : error;
    }
  }

  return new TransformStream({
    transform: (chunk, controller) => pass(chunk, "none", controller),
    flush: (controller) => pass(NO_BYTES, "finish", controller),
    cancel: () => codec.abort(),
  });
}

export class CompressionStream {
  #transform;

  constructor(format) {
    this.#transform = transformOf(format, false);
  }

  get readable() {
    return this.#transform.readable;
  }

  get writable() {
    return this.#transform.writable;
  }
}

export class DecompressionStream {
  #transform;

  constructor(format) {
    this.#transform = transformOf(format, true);
  }

  get readable() {
    return this.#transform.readable;
  }

  get writable() {
    return this.#transform.writable;
  }
}

expose({ CompressionStream, DecompressionStream });
