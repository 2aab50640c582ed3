// The names of hashes in `node:crypto`.

import { fail, wrongType } from "../../node-arguments.js";

/** The length of each hash's digest, by the host's name for the hash. */
export const DIGEST_BYTES = {
  __proto__: null,
  md5: 16,
  sha1: 20,
  sha224: 28,
  sha256: 32,
  sha384: 48,
  sha512: 64,
  "sha512-224": 28,
  "sha512-256": 32,
  "sha3-224": 28,
  "sha3-256": 32,
  "sha3-384": 48,
  "sha3-512": 64,
};

/** The host's name for one of OpenSSL's names of a hash, such as `SHA-256` or `RSA-SHA256`. */
export function hashName(name) {
  if (typeof name !== "string") wrongType("algorithm", "a string");
  if (name in DIGEST_BYTES) return name;
  const plain = name.toLowerCase().replace(/^(rsa-|ecdsa-with-)|withrsaencryption$/, "").replace(/^sha2?-/, "sha").replace("/", "-");
  return plain in DIGEST_BYTES ? plain : fail("ERR_CRYPTO_INVALID_DIGEST", `there is no hash "${name}"; use ${Object.keys(DIGEST_BYTES).join(", ")}`);
}
