// `crypto.subtle`, with one job for each algorithm. The web-platform tests cover the rest, and are too slow for CI.

import { outcomes, sample } from "./outcomes.mjs";

const { subtle } = crypto;
const [DATA, IV] = [sample(32), sample(16)];
const RSA = { modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1), hash: "SHA-256" };
const hex = (buffer) => Buffer.from(buffer).toString("hex");

/** Each object has the members for all of an algorithm's operations, by the usages that it gets. */
const ALGORITHMS = {
  "sign verify": [
    { name: "HMAC", hash: "SHA-1" },
    { name: "RSASSA-PKCS1-v1_5", ...RSA },
    { name: "RSA-PSS", ...RSA, saltLength: 32 },
    { name: "ECDSA", namedCurve: "P-384", hash: "SHA-256" },
    { name: "Ed25519" },
  ],
  "encrypt decrypt": [
    { name: "AES-CBC", length: 256, iv: IV },
    { name: "AES-CTR", length: 128, counter: IV },
    { name: "AES-GCM", length: 192, iv: IV, additionalData: DATA, tagLength: 96 },
    { name: "RSA-OAEP", ...RSA, label: IV },
  ],
  deriveBits: [{ name: "ECDH", namedCurve: "P-521" }, { name: "X25519" }],
};
const ALL = Object.entries(ALGORITHMS).flatMap(([usages, algorithms]) => algorithms.map((algorithm) => [algorithm, usages.split(" ")]));

export async function produce() {
  const made = {};
  for (const [algorithm, usages] of ALL) {
    const generated = await subtle.generateKey(algorithm, true, usages);
    const { privateKey = generated, publicKey = generated } = generated;
    const [use, key] = usages[0] === "sign" ? ["sign", privateKey] : ["encrypt", publicKey];
    made[algorithm.name] = {
      jwks: [await subtle.exportKey("jwk", privateKey), await subtle.exportKey("jwk", publicKey)],
      output: usages.includes(use) ? hex(await subtle[use](algorithm, key, DATA)) : "",
    };
  }
  return made;
}

async function useKeys(algorithm, { jwks, output }) {
  const [privateKey, publicKey] = await Promise.all(jwks.map((jwk) => subtle.importKey("jwk", jwk, algorithm, true, jwk.key_ops)));
  const bytes = Buffer.from(output, "hex");
  const exported = privateKey.type === "secret" ? [subtle.exportKey("raw", privateKey)] : [subtle.exportKey("pkcs8", privateKey), subtle.exportKey("spki", publicKey)];
  const results = [{ ...structuredClone(privateKey).algorithm }, ...(await Promise.all(exported))];
  if (publicKey.usages.includes("verify")) results.push(await subtle.verify(algorithm, publicKey, bytes, DATA), await subtle.verify(algorithm, publicKey, bytes, IV));
  else if (output) results.push(await subtle.decrypt(algorithm, privateKey, bytes));
  else results.push(await subtle.deriveBits({ ...algorithm, public: publicKey }, privateKey, 128));
  return results;
}

export function consume(made) {
  const secret = (algorithm, ...usages) => subtle.importKey("raw", DATA, algorithm, false, usages);
  return outcomes({
    ...Object.fromEntries(ALL.map(([algorithm]) => [algorithm.name, () => useKeys(algorithm, made[algorithm.name])])),
    digests: () => Promise.all(["SHA-1", "sha-256", "SHA-384", "SHA-512"].map((name) => subtle.digest(name, sample(300_000)))),
    HKDF: async () => subtle.deriveBits({ name: "HKDF", hash: "SHA-512", salt: IV, info: DATA }, await secret("HKDF", "deriveBits"), 800),
    async "a key that is wrapped under a password"() {
      const stretching = { name: "PBKDF2", hash: "SHA-256", salt: IV, iterations: 1000 };
      const wrapper = await subtle.deriveKey(stretching, await secret("PBKDF2", "deriveKey"), { name: "AES-KW", length: 256 }, false, ["wrapKey", "unwrapKey"]);
      const wrapped = await subtle.wrapKey("raw", await subtle.importKey("raw", IV, "AES-GCM", true, ["encrypt"]), wrapper, "AES-KW");
      return [wrapped, await subtle.exportKey("raw", await subtle.unwrapKey("raw", wrapped, wrapper, "AES-KW", "AES-GCM", true, ["encrypt"]))];
    },
    "refuses to export a key that forbids it somehow": async () => subtle.exportKey("raw", await secret("AES-GCM", "encrypt")),
    "refuses a usage that the key lacks": async () => subtle.decrypt({ name: "AES-GCM", iv: IV }, await secret("AES-GCM", "encrypt"), DATA),
    "refuses a forgery": async () => subtle.decrypt({ name: "AES-GCM", iv: IV }, await secret("AES-GCM", "decrypt"), DATA),
    "refuses a damaged key": () => subtle.importKey("spki", DATA, "Ed25519", true, ["verify"]),
    "refuses MD5": () => subtle.digest("MD5", DATA),
  });
}
