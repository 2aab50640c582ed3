// `createCipheriv` and `createDecipheriv`.

import { StringDecoder } from "node:string_decoder";
import { joinBytes } from "tenon:prelude";
import { isEqual, NO_BYTES, run } from "../host.js";
import { fail, toBytes, toOutput } from "../../node-arguments.js";
import { secretOf } from "./key-object.js";
import { LazyTransform, settle } from "./lazy-transform.js";

const BLOCK_BYTES = 16;
const TAG_LENGTHS = [4, 8, 12, 13, 14, 15, 16];
const WRAP_IV = new Uint8Array(8).fill(0xa6);

/** The bits of the key and the host's mode, for each of OpenSSL's names. */
export const CIPHERS = new Map(
  [128, 192, 256].flatMap((bits) => [
    ...["cbc", "ctr", "ecb", "gcm"].map((mode) => [`aes-${bits}-${mode}`, [bits, mode]]),
    [`aes${bits}`, [bits, "cbc"]],
    [`aes${bits}-wrap`, [bits, "kw"]],
    [`id-aes${bits}-wrap`, [bits, "kw"]],
  ]),
);

// Each mode below has `update` and `final`, which give bytes. The modes share the `settings` of their Cipher.

/** CBC and ECB hold back what is not yet a whole block, and the last block that may have padding. */
function blockMode(settings) {
  const { mode, key, decrypt } = settings;
  let [iv, held] = [settings.iv, NO_BYTES];
  return {
    update(bytes) {
      const all = held.length ? joinBytes([held, bytes]) : bytes;
      const ready = Math.max(0, Math.floor((all.length - (decrypt && settings.padding ? 1 : 0)) / BLOCK_BYTES)) * BLOCK_BYTES;
      held = all.slice(ready);
      if (!ready) return NO_BYTES;
      const output = run("aes", { mode, decrypt, padding: false }, key, all.subarray(0, ready), iv);
      iv = (decrypt ? all : output).slice(ready - BLOCK_BYTES, ready);
      return output;
    },
    final: () => run("aes", { mode, decrypt, padding: settings.padding }, key, held, iv),
  };
}

function streamMode({ key, iv }, options) {
  let offset = 0;
  return {
    update(bytes) {
      const output = run("aes", { ...options, offset }, key, bytes, iv);
      offset += bytes.length;
      return output;
    },
    final: () => NO_BYTES,
  };
}

/** GCM gives its output at once, and keeps its input, from which `final` makes or checks the tag. */
function gcmMode(settings) {
  const { key, iv, decrypt } = settings;
  const [stream, inputs] = [streamMode(settings, { mode: "gcm_part" }), []];
  return {
    update(bytes) {
      inputs.push(bytes.slice());
      return stream.update(bytes);
    },
    final() {
      if (decrypt) inputs.push(settings.tag ?? fail("ERR_CRYPTO_INVALID_STATE", "unable to authenticate data; call setAuthTag first"));
      const tagBytes = settings.tag?.length ?? settings.tagBytes ?? BLOCK_BYTES;
      const [data, associated] = [joinBytes(inputs.splice(0)), joinBytes(settings.associated)];
      settings.tag = run("aes", { mode: "gcm", decrypt, tag_bytes: tagBytes }, key, data, iv, associated).slice(-tagBytes);
      return NO_BYTES;
    },
  };
}

const MODES = {
  cbc: { fitsIv: (iv) => iv.length === BLOCK_BYTES, start: blockMode },
  ecb: { fitsIv: (iv) => !iv.length, start: blockMode },
  ctr: { fitsIv: (iv) => iv.length === BLOCK_BYTES, start: (settings) => streamMode(settings, { mode: "ctr", counter_bits: 128 }) },
  gcm: { fitsIv: (iv) => iv.length > 0, start: gcmMode },
  kw: {
    fitsIv: (iv) => isEqual(iv, WRAP_IV),
    start: ({ key, decrypt }) => ({ update: (bytes) => run("aes", { mode: "kw", decrypt }, key, bytes), final: () => NO_BYTES }),
  },
};

function checkTagLength(length, allowed) {
  if (!allowed.includes(length)) fail("ERR_CRYPTO_INVALID_AUTH_TAG", `Invalid authentication tag length: ${length}`, TypeError);
  return length;
}

class Cipher extends LazyTransform {
  #settings;
  #mode;
  #decoder;

  constructor(decrypt, name, key, iv, options) {
    super(options);
    const unknown = () => fail("ERR_CRYPTO_UNKNOWN_CIPHER", `Unknown cipher "${name}"; use AES in the mode gcm, cbc, ctr or ecb, as in aes-256-gcm`);
    const [bits, mode] = CIPHERS.get(String(name).toLowerCase()) ?? unknown();
    const settings = { mode, decrypt, key: secretOf(key, options?.encoding), padding: true, associated: [] };
    settings.iv = iv === null ? NO_BYTES : toBytes(iv, "iv").slice();
    if (settings.key.length * 8 !== bits) fail("ERR_CRYPTO_INVALID_KEYLEN", `Invalid key length: ${name} needs ${bits / 8} bytes`, RangeError);
    if (!MODES[mode].fitsIv(settings.iv)) fail("ERR_CRYPTO_INVALID_IV", "Invalid initialization vector", TypeError);
    if (mode === "gcm" && options?.authTagLength !== undefined) settings.tagBytes = checkTagLength(options.authTagLength, TAG_LENGTHS);
    this.#settings = settings;
    this.#mode = MODES[mode].start(settings);
  }

  #requireState(isValid, operation) {
    if (!isValid) fail("ERR_CRYPTO_INVALID_STATE", `Invalid state for operation ${operation}`);
  }

  /** Text may be cut in the middle of a character or of a group of base64, so one decoder makes all of it. */
  #output(bytes, encoding, isLast) {
    if (!encoding || encoding === "buffer") return toOutput(bytes);
    this.#decoder ??= new StringDecoder(encoding);
    return this.#decoder[isLast ? "end" : "write"](toOutput(bytes));
  }

  update(data, inputEncoding, outputEncoding) {
    this.#requireState(this.#mode, "update");
    return this.#output(this.#mode.update(toBytes(data, "data", inputEncoding)), outputEncoding, false);
  }

  final(outputEncoding) {
    const mode = this.#mode;
    this.#requireState(mode, "final");
    this.#mode = undefined;
    return this.#output(mode.final(), outputEncoding, true);
  }

  setAutoPadding(padding) {
    this.#requireState(this.#mode, "setAutoPadding");
    this.#settings.padding = Boolean(padding);
    return this;
  }

  setAAD(data, options) {
    this.#requireState(this.#mode && this.#settings.mode === "gcm", "setAAD");
    this.#settings.associated.push(toBytes(data, "aadbuf", options?.encoding).slice());
    return this;
  }

  getAuthTag() {
    const { decrypt, tag } = this.#settings;
    this.#requireState(!decrypt && tag, "getAuthTag");
    return toOutput(tag);
  }

  setAuthTag(tag, encoding) {
    const settings = this.#settings;
    this.#requireState(this.#mode && settings.decrypt && settings.mode === "gcm" && !settings.tag, "setAuthTag");
    const bytes = toBytes(tag, "buffer", encoding).slice();
    checkTagLength(bytes.length, settings.tagBytes ? [settings.tagBytes] : TAG_LENGTHS);
    settings.tag = bytes;
    return this;
  }

  _transform(chunk, encoding, callback) {
    settle(callback, () => this.update(chunk, encoding));
  }

  _flush(callback) {
    settle(callback, () => this.final());
  }
}

export class Cipheriv extends Cipher {
  constructor(...values) {
    super(false, ...values);
  }
}

export class Decipheriv extends Cipher {
  constructor(...values) {
    super(true, ...values);
  }
}
