// `node:zlib`, for gzip and DEFLATE.

import { Buffer } from "node:buffer";
import { Transform } from "node:stream";
import { bytesOf, joinBytes } from "tenon:prelude";
import { NO_BYTES } from "../compression/codec.js";
import { codes, constants, Engine, flushOf } from "../compression/engine.js";
import { run } from "../crypto/host.js";
import { fail, integer, toBytes, toOutput, wrongType } from "../node-arguments.js";

const KINDS = {
  Deflate: { format: "zlib", decompress: false },
  DeflateRaw: { format: "raw", decompress: false },
  Gzip: { format: "gzip", decompress: false },
  Inflate: { format: "zlib", decompress: true },
  InflateRaw: { format: "raw", decompress: true },
  Gunzip: { format: "gzip", decompress: true },
  Unzip: { decompress: true },
};
const CRC_PIECE_BYTES = 256 << 10;

/** `flush` writes an empty chunk, so that it waits its turn. This holds the kind of flush for each such chunk. */
const flushRequests = new WeakMap();

// Packages subclass these streams with `call`, as Node allows, so they are functions and not classes.
function Zlib(kind, options) {
  Transform.call(this, options);
  this._engine = new Engine(kind, options);
}

Object.setPrototypeOf(Zlib, Transform);
Zlib.prototype = {
  __proto__: Transform.prototype,

  get bytesWritten() {
    return this._engine.bytesWritten;
  },

  _transform(chunk, _encoding, callback) {
    this._pump(this._engine.process(bytesOf(chunk), flushRequests.get(chunk) ?? this._engine.flush), callback);
  },

  _flush(callback) {
    this._pump(this._engine.process(NO_BYTES, this._engine.finishFlush), callback, true);
  },

  /** Waits whenever the reader is behind, because a small chunk can hold far more than the body's memory. */
  _pump(pieces, callback, isLast = false) {
    while (!this.destroyed) {
      let step;
      try {
        step = pieces.next();
      } catch (error) {
        return callback(error);
      }
      if (step.done) return callback();
      // A listener may read while the piece is pushed, so the wait begins only once the piece is in the queue.
      if (!this.push(toOutput(step.value)) && !isLast && this.readableLength) {
        this._resume = () => this._pump(pieces, callback);
        return;
      }
    }
  },

  _read(size) {
    const resume = this._resume;
    this._resume = undefined;
    if (resume) resume();
    if (!this._resume) Transform.prototype._read.call(this, size);
  },

  _destroy(error, callback) {
    this._engine.reset();
    callback(error);
  },

  flush(...values) {
    const callback = typeof values.at(-1) === "function" ? values.pop() : undefined;
    const request = Buffer.alloc(0);
    flushRequests.set(request, flushOf(values[0] ?? constants.Z_FULL_FLUSH, "kind"));
    if (!this.writableEnded) this.write(request, callback);
    else if (callback && this.readableEnded) queueMicrotask(callback);
    else if (callback) this.once("end", callback);
  },

  reset() {
    this._engine.reset();
  },

  close(callback) {
    if (callback && this.closed) queueMicrotask(callback);
    else if (callback) this.once("close", callback);
    this.destroy();
  },
};

function processWhole(engine, bytes, options) {
  const [pieces, limit] = [[], options?.maxOutputLength ?? Infinity];
  let length = 0;
  try {
    for (const piece of engine.process(bytes, engine.finishFlush)) {
      length += piece.length;
      if (length > limit) fail("ERR_BUFFER_TOO_LARGE", `Cannot create a Buffer larger than ${limit} bytes`, RangeError);
      pieces.push(piece);
    }
  } finally {
    engine.reset();
  }
  const buffer = Buffer.from(joinBytes(pieces).buffer);
  return options?.info ? { buffer, engine } : buffer;
}

function crc32(data, value = 0) {
  const bytes = toBytes(data, "data");
  let crc = integer(value, "value", 0, 2 ** 32 - 1);
  for (let at = 0; at < bytes.length; at += CRC_PIECE_BYTES) {
    crc = parseInt(run("crc32", { initial: crc }, bytes.subarray(at, at + CRC_PIECE_BYTES)).toHex(), 16);
  }
  return crc;
}

const zlib = {
  ...constants,
  constants: Object.freeze(constants),
  codes: { ...codes, ...Object.fromEntries(Object.entries(codes).map(([name, code]) => [code, name])) },
  crc32,
};

for (const [name, kind] of Object.entries(KINDS)) {
  const { [name]: Stream } = {
    [name]: function (options) {
      return this instanceof Stream ? Zlib.call(this, kind, options) : new Stream(options);
    },
  };
  Object.setPrototypeOf(Stream, Zlib);
  Object.setPrototypeOf(Stream.prototype, Zlib.prototype);

  const method = name[0].toLowerCase() + name.slice(1);
  zlib[name] = Stream;
  zlib[`create${name}`] = (options) => new Stream(options);
  zlib[`${method}Sync`] = (data, options) => processWhole(new Engine(kind, options), toBytes(data, "buffer"), options);
  zlib[method] = (data, ...rest) => {
    const [callback, options] = [rest.pop(), ...rest];
    if (typeof callback !== "function") wrongType("callback", "a function");
    const [engine, bytes] = [new Engine(kind, options), toBytes(data, "buffer")];
    try {
      const result = processWhole(engine, bytes, options);
      queueMicrotask(() => callback(null, result));
    } catch (error) {
      queueMicrotask(() => callback(error));
    }
  };
}

export default zlib;
