// `node:crypto`.

import { fillRandomly } from "../crypto/host.js";
import { integer, withCallback, wrongValue } from "../node-arguments.js";
import { DIGEST_BYTES } from "../crypto/node/hash-names.js";
import { Cipheriv, CIPHERS, Decipheriv } from "../crypto/node/cipher.js";
import { Hash, hash, hkdfSync, Hmac, pbkdf2Sync, scryptSync, timingSafeEqual } from "../crypto/node/hash.js";
import { asymmetricOf, CURVE_NAMES, KeyObject, keyObjectOf, secretOf } from "../crypto/node/key-object.js";
import * as publicKey from "../crypto/node/public-key.js";
import { randomBytes, randomFillSync, randomInt } from "../crypto/node/random.js";
import { subtle, webcrypto } from "../web/crypto.js";

function generateKeySync(type, { length }) {
  if (type !== "hmac" && type !== "aes") wrongValue("type", "hmac or aes");
  if (type === "aes" && ![128, 192, 256].includes(length)) wrongValue("options.length", "128, 192 or 256");
  return keyObjectOf({ secret: fillRandomly(new Uint8Array(integer(length, "options.length", 8) >> 3)) });
}

export default {
  ...publicKey,
  Cipheriv,
  Decipheriv,
  Hash,
  Hmac,
  KeyObject,
  createCipheriv: (...values) => new Cipheriv(...values),
  createDecipheriv: (...values) => new Decipheriv(...values),
  createECDH: (curve) => new publicKey.ECDH(curve),
  createHash: (algorithm, options) => new Hash(algorithm, options),
  createHmac: (algorithm, key, options) => new Hmac(algorithm, key, options),
  createPrivateKey: (key) => keyObjectOf(asymmetricOf(key, "private")),
  createPublicKey: (key) => keyObjectOf(asymmetricOf(key, "public")),
  createSecretKey: (key, encoding) => keyObjectOf({ secret: secretOf(key, encoding) }),
  createSign: (algorithm, options) => new publicKey.Sign(algorithm, options),
  createVerify: (algorithm, options) => new publicKey.Verify(algorithm, options),
  generateKey: withCallback(generateKeySync),
  generateKeySync,
  getCiphers: () => [...CIPHERS.keys()].sort(),
  getCurves: () => Object.values(CURVE_NAMES),
  getFips: () => 0,
  getHashes: () => Object.keys(DIGEST_BYTES).flatMap((name) => [name, `RSA-${name.toUpperCase().replace("512-", "512/")}`]).sort(),
  getRandomValues: (array) => webcrypto.getRandomValues(array),
  hash,
  hkdf: withCallback(hkdfSync),
  hkdfSync,
  pbkdf2: withCallback(pbkdf2Sync),
  pbkdf2Sync,
  pseudoRandomBytes: randomBytes,
  randomBytes,
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  randomInt,
  randomUUID: () => webcrypto.randomUUID(),
  scrypt: withCallback(scryptSync),
  scryptSync,
  subtle,
  timingSafeEqual,
  webcrypto,
};
