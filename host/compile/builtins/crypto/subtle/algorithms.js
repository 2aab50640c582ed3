// The algorithms of `crypto.subtle`.
//
// `parameters` names each operation that an algorithm has, with the members that the operation reads. `usages` lists
// what each type of key may do. `describe` checks a key's material, and gives the members of the key's `algorithm`.

import { digestOf, fillRandomly, isEqual, newSeed, NO_BYTES, run } from "../host.js";
import { generateMaterial, NIST_CURVES, rsaDetails, signWith, verifyWith } from "../keys.js";
import { slotsOf } from "./crypto-key.js";
import { bytes, fail, hash, HASHES, membersOf, nameAmong, unsigned } from "./parameters.js";

const [octet, short, long] = [8, 16, 32].map(unsigned);
const AES_LENGTHS = [128, 192, 256];
const CIPHER_USAGES = ["encrypt", "decrypt", "wrapKey", "unwrapKey"];
const DERIVING_USAGES = ["deriveKey", "deriveBits"];
const SIGNING = { use: "sig", usages: { private: ["sign"], public: ["verify"] } };

const hostHash = (algorithm) => HASHES[algorithm.hash.name].host;
const hashNumber = (algorithm) => HASHES[algorithm.hash.name].number;

function firstBits(source, length) {
  const kept = source.slice(0, Math.ceil(length / 8));
  if (length % 8) kept[kept.length - 1] &= 0xff << (8 - (length % 8));
  return kept;
}

/** `apply` gives the host's options, the IV and the additional data. */
function aes(mode, members, apply) {
  const [forward, backward] = mode === "KW" ? ["wrapKey", "unwrapKey"] : ["encrypt", "decrypt"];
  const keyLength = ({ length }) => (AES_LENGTHS.includes(length) ? length : fail("OperationError", "an AES key has 128, 192 or 256 bits"));
  const cipher = (decrypt) => (parameters, key, data) => {
    const [options, ...inputs] = apply(parameters, decrypt);
    return run("aes", { mode: mode.toLowerCase(), ...options }, key.material.secret, data, ...inputs);
  };
  return {
    parameters: { generateKey: { length: short }, keyLength: { length: short }, importKey: {}, [forward]: members, [backward]: members },
    usages: { secret: mode === "KW" ? [forward, backward] : CIPHER_USAGES },
    formats: ["raw", "jwk"],
    use: "enc",
    jwkAlgorithms: ({ length }) => [`A${length}${mode}`],
    keyLength,
    generateKey: (parameters) => ({ secret: fillRandomly(new Uint8Array(keyLength(parameters) / 8)) }),
    describe({ secret }) {
      if (!AES_LENGTHS.includes(secret.length * 8)) fail("DataError", "an AES key has 16, 24 or 32 bytes");
      return { length: secret.length * 8 };
    },
    [forward]: cipher(false),
    [backward]: cipher(true),
  };
}

const HMAC_MEMBERS = { hash, "length?": long };
const hmac = {
  parameters: { generateKey: HMAC_MEMBERS, keyLength: HMAC_MEMBERS, importKey: HMAC_MEMBERS, sign: {}, verify: {} },
  usages: { secret: ["sign", "verify"] },
  formats: ["raw", "jwk"],
  use: "sig",
  jwkAlgorithms: (algorithm) => [`HS${hashNumber(algorithm)}`],
  keyLength(parameters) {
    if (parameters.length === 0) throw new TypeError("an HMAC key cannot be empty");
    return parameters.length ?? HASHES[parameters.hash.name].blockBits;
  },
  generateKey(parameters) {
    const length = parameters.length === 0 ? fail("OperationError", "an HMAC key cannot be empty") : hmac.keyLength(parameters);
    return { secret: firstBits(fillRandomly(new Uint8Array(Math.ceil(length / 8))), length) };
  },
  describe({ secret }, parameters) {
    const { length = secret.length * 8 } = parameters;
    if (!secret.length) fail("DataError", "an HMAC key cannot be empty");
    if (Math.ceil(length / 8) !== secret.length) fail("DataError", `the key has ${secret.length * 8} bits, and not ${length}`);
    return { hash: parameters.hash, length };
  },
  sign: (_, key, data) => run("hmac", { hash: hostHash(key.algorithm) }, key.material.secret, data),
  verify: (parameters, key, data, signature) => isEqual(hmac.sign(parameters, key, data), signature),
};

/** `apply` gives the host's options, and its inputs after the key. */
function derivation(operation, members, apply) {
  return {
    parameters: { importKey: {}, keyLength: {}, deriveBits: { hash, salt: bytes, ...members } },
    usages: { secret: DERIVING_USAGES },
    formats: ["raw"],
    isNeverExtractable: true,
    keyLength: () => null,
    describe: () => ({}),
    deriveBits(parameters, key, length) {
      if (length === null || length % 8) fail("OperationError", "the length must be a multiple of 8 bits");
      const [options, ...inputs] = apply(parameters);
      return run(operation, { hash: hostHash(parameters), length: length / 8, ...options }, key.material.secret, ...inputs);
    },
  };
}

/** `schemeOf` gives the host's options for a signature. */
function signing(schemeOf) {
  const signed = (scheme, data) => (scheme.hash ? digestOf(scheme.hash, data) : data);
  return {
    ...SIGNING,
    sign(parameters, key, data) {
      const scheme = schemeOf(parameters, key);
      return signWith(key.material, scheme, signed(scheme, data));
    },
    verify(parameters, key, data, signature) {
      const scheme = schemeOf(parameters, key);
      return verifyWith(key.material, scheme, signed(scheme, data), signature);
    },
  };
}

const AGREEMENT_MEMBERS = { public: slotsOf };
const agreeing = {
  use: "enc",
  usages: { private: DERIVING_USAGES, public: [] },
  deriveBits({ public: peer }, key, length) {
    if (peer.material.pkcs8 || peer.algorithm.name !== key.algorithm.name || peer.material.type !== key.material.type) {
      fail("InvalidAccessError", '"public" must be a public key of the same algorithm and curve');
    }
    const secret = run("agree", {}, key.material.pkcs8, peer.material.spki);
    if (length > secret.length * 8) fail("OperationError", `this curve gives at most ${secret.length * 8} bits`);
    return length === null ? secret : firstBits(secret, length);
  },
};

function requireType(material, type) {
  if (material.type !== type) fail("DataError", `the key is for ${material.type}, and not for ${type}`);
}

function rsa(jwkAlgorithm, parameters, operations) {
  return {
    parameters: { generateKey: { hash, modulusLength: long, publicExponent: bytes }, importKey: { hash }, ...parameters },
    formats: ["spki", "pkcs8", "jwk"],
    keyType: () => "RSA",
    jwkAlgorithms: (algorithm) => [jwkAlgorithm(hashNumber(algorithm))],
    generateKey({ modulusLength, publicExponent }) {
      const exponent = publicExponent.reduce((number, byte) => number * 256 + byte, 0);
      if (exponent >= 2 ** 32) fail("OperationError", "the public exponent is too large; use 65537");
      return generateMaterial({ type: "RSA", bits: modulusLength, exponent });
    },
    describe(material, given) {
      requireType(material, "RSA");
      return { ...rsaDetails(material), hash: given.hash };
    },
    ...operations,
  };
}

function nistCurve(parameters, operations) {
  const keyType = ({ namedCurve }) => (namedCurve in NIST_CURVES ? namedCurve : fail("NotSupportedError", "use the curve P-256, P-384 or P-521"));
  return {
    parameters: { generateKey: { namedCurve: String }, importKey: { namedCurve: String }, ...parameters },
    formats: ["raw", "spki", "pkcs8", "jwk"],
    keyType,
    generateKey: (given) => generateMaterial({ type: keyType(given) }),
    describe(material, given) {
      requireType(material, keyType(given));
      return { namedCurve: material.type };
    },
    ...operations,
  };
}

function curve25519(type, parameters, operations) {
  return {
    parameters: { generateKey: {}, importKey: {}, ...parameters },
    formats: ["raw", "spki", "pkcs8", "jwk"],
    keyType: () => type,
    generateKey: () => generateMaterial({ type }),
    describe: (material) => requireType(material, type),
    ...operations,
  };
}

function oaep(operation, form) {
  return ({ label = NO_BYTES }, key, data) => run(operation, { oaep: hostHash(key.algorithm) }, key.material[form], data, label, newSeed());
}

export const ALGORITHMS = {
  "AES-CBC": aes("CBC", { iv: bytes }, ({ iv }, decrypt) => [{ decrypt, padding: true }, iv]),
  "AES-CTR": aes("CTR", { counter: bytes, length: octet }, ({ counter, length }) => [{ counter_bits: length, offset: 0 }, counter]),
  "AES-GCM": aes("GCM", { "additionalData?": bytes, iv: bytes, "tagLength?": octet }, (parameters, decrypt) => {
    const { iv, additionalData = NO_BYTES, tagLength = 128 } = parameters;
    if (tagLength % 8) fail("OperationError", "the tag's length must be a multiple of 8 bits");
    return [{ decrypt, tag_bytes: tagLength / 8 }, iv, additionalData];
  }),
  "AES-KW": aes("KW", {}, (_, decrypt) => [{ decrypt }]),
  HMAC: hmac,
  HKDF: derivation("hkdf", { info: bytes }, ({ salt, info }) => [{}, salt, info]),
  PBKDF2: derivation("pbkdf2", { iterations: long }, ({ salt, iterations }) => [{ iterations }, salt]),
  "RSASSA-PKCS1-v1_5": rsa(
    (number) => `RS${number}`,
    { sign: {}, verify: {} },
    signing((_, key) => ({ hash: hostHash(key.algorithm) })),
  ),
  "RSA-PSS": rsa(
    (number) => `PS${number}`,
    { sign: { saltLength: long }, verify: { saltLength: long } },
    // No key has room for the longest salt that the host can be told of.
    signing(({ saltLength }, key) => ({ hash: hostHash(key.algorithm), pss: true, salt_length: Math.min(saltLength, 0xffff) })),
  ),
  "RSA-OAEP": rsa(
    (number) => (number === "1" ? "RSA-OAEP" : `RSA-OAEP-${number}`),
    { encrypt: { "label?": bytes }, decrypt: { "label?": bytes } },
    {
      use: "enc",
      usages: { private: ["decrypt", "unwrapKey"], public: ["encrypt", "wrapKey"] },
      encrypt: oaep("encrypt", "spki"),
      decrypt: oaep("decrypt", "pkcs8"),
    },
  ),
  ECDSA: nistCurve(
    { sign: { hash }, verify: { hash } },
    {
      ...signing((parameters) => ({ hash: hostHash(parameters) })),
      jwkAlgorithms: ({ namedCurve }) => [undefined, `ES${namedCurve.slice(2).replace("521", "512")}`],
    },
  ),
  ECDH: nistCurve({ deriveBits: AGREEMENT_MEMBERS }, agreeing),
  Ed25519: curve25519("Ed25519", { sign: {}, verify: {} }, { ...signing(() => ({})), jwkAlgorithms: () => ["Ed25519", "EdDSA"] }),
  X25519: curve25519("X25519", { deriveBits: AGREEMENT_MEMBERS }, agreeing),
};

const NAMES_BY_OPERATION = {};
for (const [name, { parameters }] of Object.entries(ALGORITHMS)) {
  for (const operation of Object.keys(parameters)) (NAMES_BY_OPERATION[operation] ??= []).push(name);
}

/** Gives an algorithm's `name` and members, for the first of `operations` that it has, and that `operation`. */
export function normalize(algorithm, ...operations) {
  const name = nameAmong(operations.flatMap((operation) => NAMES_BY_OPERATION[operation]), algorithm, operations[0]);
  const { parameters } = ALGORITHMS[name];
  const operation = operations.find((candidate) => parameters[candidate]);
  return { ...membersOf(algorithm, name, parameters[operation]), operation };
}
