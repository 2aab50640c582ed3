// Key pairs, signatures, RSA encryption and key agreement for `node:crypto`.

import { Writable } from "node:stream";
import { joinBytes } from "tenon:prelude";
import { digestOf, Hasher, newSeed, NO_BYTES, run } from "../host.js";
import { generateMaterial, materialFromParts, NIST_CURVES, partsOf, publicHalf, signWith, verifyWith } from "../keys.js";
import { callBack, fail, integer, toBytes, toOutput, wrongValue } from "../../node-arguments.js";
import { DIGEST_BYTES, hashName } from "./hash-names.js";
import { asymmetricOf, CURVE_NAMES, keyObjectOf } from "./key-object.js";

export const constants = Object.freeze({
  RSA_PKCS1_PADDING: 1,
  RSA_NO_PADDING: 3,
  RSA_PKCS1_OAEP_PADDING: 4,
  RSA_PKCS1_PSS_PADDING: 6,
  RSA_PSS_SALTLEN_DIGEST: -1,
  RSA_PSS_SALTLEN_MAX_SIGN: -2,
  RSA_PSS_SALTLEN_AUTO: -2,
});

function curveOf(name) {
  const curve = Object.keys(CURVE_NAMES).find((type) => type === name || CURVE_NAMES[type] === name);
  return curve ?? fail("ERR_CRYPTO_INVALID_CURVE", `there is no curve "${name}"; use ${Object.values(CURVE_NAMES).join(", ")}`, TypeError);
}

function generateOfType(type, { modulusLength, publicExponent = 65_537, namedCurve }) {
  if (type === "ec") return generateMaterial({ type: curveOf(namedCurve) });
  if (type === "ed25519" || type === "x25519") return generateMaterial({ type: type[0].toUpperCase() + type.slice(1) });
  if (type !== "rsa") wrongValue("type", "rsa, ec, ed25519 or x25519");
  const [bits, exponent] = [integer(modulusLength, "options.modulusLength"), integer(publicExponent, "options.publicExponent")];
  return generateMaterial({ type: "RSA", bits, exponent });
}

export function generateKeyPairSync(type, options = {}) {
  const material = generateOfType(type, options);
  const output = (half, encoding) => (encoding ? keyObjectOf(half).export(encoding) : keyObjectOf(half));
  return { publicKey: output(publicHalf(material), options.publicKeyEncoding), privateKey: output(material, options.privateKeyEncoding) };
}

export function generateKeyPair(...values) {
  callBack(values.pop(), () => Object.values(generateKeyPairSync(...values)));
}

generateKeyPair[Symbol.for("nodejs.util.promisify.custom")] = async (type, options) => generateKeyPairSync(type, options);

/** The host's options for a signature. `options` is the key as it was given, which may be an object with more. */
function schemeOf(hash, options) {
  const { padding = constants.RSA_PKCS1_PADDING, saltLength = constants.RSA_PSS_SALTLEN_AUTO, dsaEncoding = "der" } = options;
  const pss = padding === constants.RSA_PKCS1_PSS_PADDING;
  if (!pss && padding !== constants.RSA_PKCS1_PADDING) wrongValue("options.padding", "RSA_PKCS1_PADDING or RSA_PKCS1_PSS_PADDING");
  if (dsaEncoding !== "der" && dsaEncoding !== "ieee-p1363") wrongValue("options.dsaEncoding", "der or ieee-p1363");
  const lengths = { [constants.RSA_PSS_SALTLEN_DIGEST]: DIGEST_BYTES[hash], [constants.RSA_PSS_SALTLEN_AUTO]: undefined };
  const length = saltLength in lengths ? lengths[saltLength] : integer(saltLength, "options.saltLength", 0, 0xffff);
  return { hash, pss, salt_length: length, der: dsaEncoding === "der" };
}

function refuseHashForEd25519(material) {
  if (material.type === "Ed25519") {
    fail("ERR_CRYPTO_UNSUPPORTED_OPERATION", "Ed25519 takes no hash; call `sign` or `verify` with null as the algorithm");
  }
}

/** The scheme, and what the key signs: Ed25519 signs the data, and other keys sign its digest. */
function prepare(algorithm, data, key, material) {
  const bytes = toBytes(data, "data");
  if (algorithm) refuseHashForEd25519(material);
  if (material.type === "Ed25519") return [{}, bytes];
  const hash = hashName(algorithm ?? "sha256");
  return [schemeOf(hash, key), digestOf(hash, bytes)];
}

export function sign(algorithm, data, key, callback) {
  if (callback !== undefined) return callBack(callback, () => [sign(algorithm, data, key)]);
  const material = asymmetricOf(key, "private");
  return toOutput(signWith(material, ...prepare(algorithm, data, key, material)));
}

export function verify(algorithm, data, key, signature, callback) {
  if (callback !== undefined) return callBack(callback, () => [verify(algorithm, data, key, signature)]);
  const material = asymmetricOf(key, "public");
  return verifyWith(material, ...prepare(algorithm, data, key, material), toBytes(signature, "signature"));
}

class SignedData extends Writable {
  #hasher;

  constructor(algorithm, options) {
    super(options);
    this.#hasher = new Hasher(hashName(algorithm));
  }

  update(data, encoding) {
    this.#hasher.update(toBytes(data, "data", encoding));
    return this;
  }

  _write(chunk, encoding, callback) {
    this.update(chunk, encoding);
    callback();
  }

  /** The key's material, the scheme and the digest. */
  _prepare(key, visibility) {
    const material = asymmetricOf(key, visibility);
    refuseHashForEd25519(material);
    return [material, schemeOf(this.#hasher.hash, key), this.#hasher.digest()];
  }
}

export class Sign extends SignedData {
  sign(key, encoding) {
    return toOutput(signWith(...this._prepare(key, "private")), encoding);
  }
}

export class Verify extends SignedData {
  verify(key, signature, encoding) {
    return verifyWith(...this._prepare(key, "public"), toBytes(signature, "signature", encoding));
  }
}

function rsaCipher(operation, der, options, data) {
  const { padding = constants.RSA_PKCS1_OAEP_PADDING, oaepHash = "sha1", oaepLabel = NO_BYTES, encoding } = options;
  const isOaep = padding === constants.RSA_PKCS1_OAEP_PADDING;
  if (!isOaep && padding !== constants.RSA_PKCS1_PADDING) wrongValue("options.padding", "RSA_PKCS1_OAEP_PADDING or RSA_PKCS1_PADDING");
  const inputs = [der, toBytes(data, "buffer", encoding), toBytes(oaepLabel, "options.oaepLabel", encoding), newSeed()];
  return toOutput(run(operation, { oaep: isOaep ? hashName(oaepHash) : undefined }, ...inputs));
}

export function publicEncrypt(key, data) {
  return rsaCipher("encrypt", asymmetricOf(key, "public").spki, key, data);
}

export function privateDecrypt(key, data) {
  return rsaCipher("decrypt", asymmetricOf(key, "private").pkcs8, key, data);
}

export function diffieHellman({ privateKey, publicKey }) {
  return toOutput(run("agree", {}, asymmetricOf(privateKey, "private").pkcs8, asymmetricOf(publicKey, "public").spki));
}

export class ECDH {
  #curve;
  #material;

  constructor(curve) {
    this.#curve = curveOf(curve);
  }

  get #key() {
    return this.#material ?? fail("ERR_CRYPTO_INVALID_KEYPAIR", "there is no key yet; call generateKeys or setPrivateKey");
  }

  generateKeys(encoding, format) {
    this.#material = generateMaterial({ type: this.#curve });
    return this.getPublicKey(encoding, format);
  }

  setPrivateKey(key, encoding) {
    // Node leaves out a secret's leading zeros.
    const secret = toBytes(key, "key", encoding);
    const zeros = new Uint8Array(Math.max(0, NIST_CURVES[this.#curve] - secret.length));
    this.#material = materialFromParts(this.#curve, NO_BYTES, joinBytes([zeros, secret]));
    return this;
  }

  getPrivateKey(encoding) {
    return toOutput(partsOf(this.#key)[1], encoding);
  }

  getPublicKey(encoding, format = "uncompressed") {
    const [point] = partsOf(this.#key);
    if (format === "uncompressed") return toOutput(point, encoding);
    if (format !== "compressed") wrongValue("format", "compressed or uncompressed");
    return toOutput(Uint8Array.of(2 + (point.at(-1) & 1), ...point.subarray(1, 1 + NIST_CURVES[this.#curve])), encoding);
  }

  computeSecret(key, inputEncoding, outputEncoding) {
    const peer = materialFromParts(this.#curve, toBytes(key, "key", inputEncoding));
    return toOutput(run("agree", {}, this.#key.pkcs8, peer.spki), outputEncoding);
  }
}
