// `crypto.subtle`, and the classes Crypto and SubtleCrypto.

import { encodeText } from "tenon:prelude";
import { digestOf } from "../crypto/host.js";
import { ALGORITHMS, normalize } from "../crypto/subtle/algorithms.js";
import { slotsOf } from "../crypto/subtle/crypto-key.js";
import { exportKey, failingAs, generateKey, importKey } from "../crypto/subtle/key-management.js";
import { bytes, fail, hash, HASHES, jsonWebKey, keyFormat, unsigned, usageList } from "../crypto/subtle/parameters.js";
import { expose, INTERNAL, requireArguments, requireInternal } from "./webidl.js";

/** Gives the caller a buffer of its own. */
function bufferOf(result) {
  return result.slice().buffer;
}

/** Performs a normalized algorithm's operation, if the key is for that algorithm and has the usage. */
function perform(parameters, key, usage, ...inputs) {
  const { name, operation } = parameters;
  if (key.algorithm.name !== name) fail("InvalidAccessError", `the key is for ${key.algorithm.name}, and not for ${name}`);
  if (!key.usages.includes(usage)) fail("InvalidAccessError", `the key's usages do not include "${usage}"`);
  return failingAs("OperationError", () => ALGORITHMS[name][operation](parameters, key, ...inputs));
}

function checkCall(receiver, name, given) {
  if (receiver !== subtle) throw new TypeError(`call ${name} as a method of crypto.subtle`);
  requireArguments(name, given.length, subtle[name].length);
}

function parseJwk(text) {
  try {
    return jsonWebKey(JSON.parse(new TextDecoder().decode(text)));
  } catch {
    return fail("DataError", "the unwrapped data is not a JWK");
  }
}

// Each method does its work before it returns, so later changes to its arguments do not matter.
class SubtleCrypto {
  constructor(key = undefined) {
    requireInternal(key);
  }

  async encrypt(algorithm, key, data) {
    checkCall(this, "encrypt", arguments);
    return bufferOf(perform(normalize(algorithm, "encrypt"), slotsOf(key), "encrypt", bytes(data)));
  }

  async decrypt(algorithm, key, data) {
    checkCall(this, "decrypt", arguments);
    return bufferOf(perform(normalize(algorithm, "decrypt"), slotsOf(key), "decrypt", bytes(data)));
  }

  async sign(algorithm, key, data) {
    checkCall(this, "sign", arguments);
    return bufferOf(perform(normalize(algorithm, "sign"), slotsOf(key), "sign", bytes(data)));
  }

  async verify(algorithm, key, signature, data) {
    checkCall(this, "verify", arguments);
    return perform(normalize(algorithm, "verify"), slotsOf(key), "verify", bytes(data), bytes(signature));
  }

  async digest(algorithm, data) {
    checkCall(this, "digest", arguments);
    return bufferOf(digestOf(HASHES[hash(algorithm).name].host, bytes(data)));
  }

  async generateKey(algorithm, extractable, usages) {
    checkCall(this, "generateKey", arguments);
    return generateKey(normalize(algorithm, "generateKey"), Boolean(extractable), usageList(usages));
  }

  async deriveKey(algorithm, baseKey, derivedAlgorithm, extractable, usages) {
    checkCall(this, "deriveKey", arguments);
    const [deriving, importing] = [normalize(algorithm, "deriveBits"), normalize(derivedAlgorithm, "importKey")];
    const length = ALGORITHMS[importing.name].keyLength?.(normalize(derivedAlgorithm, "keyLength"));
    if (length === undefined) fail("NotSupportedError", `a ${importing.name} key cannot be derived`);
    const secret = perform(deriving, slotsOf(baseKey), "deriveKey", length);
    return importKey("raw", secret, importing, Boolean(extractable), usageList(usages));
  }

  async deriveBits(algorithm, baseKey, length = null) {
    checkCall(this, "deriveBits", arguments);
    const bits = length === null ? null : unsigned(32)(length);
    return bufferOf(perform(normalize(algorithm, "deriveBits"), slotsOf(baseKey), "deriveBits", bits));
  }

  async importKey(format, data, algorithm, extractable, usages) {
    checkCall(this, "importKey", arguments);
    const [form, parameters] = [keyFormat(format), normalize(algorithm, "importKey")];
    return importKey(form, form === "jwk" ? jsonWebKey(data) : bytes(data), parameters, Boolean(extractable), usageList(usages));
  }

  async exportKey(format, key) {
    checkCall(this, "exportKey", arguments);
    const exported = exportKey(keyFormat(format), slotsOf(key));
    return exported instanceof Uint8Array ? bufferOf(exported) : exported;
  }

  async wrapKey(format, key, wrappingKey, algorithm) {
    checkCall(this, "wrapKey", arguments);
    const parameters = normalize(algorithm, "wrapKey", "encrypt");
    let exported = exportKey(keyFormat(format), slotsOf(key));
    if (!(exported instanceof Uint8Array)) {
      // AES-KW takes only multiples of 8 bytes, and JSON may end in spaces.
      const text = JSON.stringify(exported);
      exported = encodeText(parameters.name === "AES-KW" ? text.padEnd(Math.ceil(text.length / 8) * 8) : text);
    }
    return bufferOf(perform(parameters, slotsOf(wrappingKey), "wrapKey", exported));
  }

  async unwrapKey(format, wrapped, unwrappingKey, algorithm, unwrappedAlgorithm, extractable, usages) {
    checkCall(this, "unwrapKey", arguments);
    const [unwrapping, importing] = [normalize(algorithm, "unwrapKey", "decrypt"), normalize(unwrappedAlgorithm, "importKey")];
    const [form, data] = [keyFormat(format), perform(unwrapping, slotsOf(unwrappingKey), "unwrapKey", bytes(wrapped))];
    return importKey(form, form === "jwk" ? parseJwk(data) : data, importing, Boolean(extractable), usageList(usages));
  }
}

export const subtle = new SubtleCrypto(INTERNAL);
export const webcrypto = globalThis.crypto;

const { getRandomValues, randomUUID } = webcrypto;

class Crypto {
  constructor() {
    requireInternal();
  }

  get subtle() {
    if (this !== webcrypto) throw new TypeError("read subtle from crypto");
    return subtle;
  }

  getRandomValues(array) {
    return getRandomValues(array);
  }

  randomUUID() {
    return randomUUID();
  }
}

// The prelude's `crypto` is a plain object, which becomes the only instance of Crypto.
delete webcrypto.getRandomValues;
delete webcrypto.randomUUID;
Object.setPrototypeOf(webcrypto, Crypto.prototype);

expose({ Crypto, SubtleCrypto });
