// `node:crypto`. One side makes keys, signatures and ciphertexts with `produce`, and both sides `consume` them.

import crypto from "node:crypto";
import { Readable } from "node:stream";
import { isDeepStrictEqual, promisify, types } from "node:util";
import { collect, outcomes, sample } from "./outcomes.mjs";

const CERTIFICATE = `-----BEGIN CERTIFICATE-----
MIIBczCCARmgAwIBAgIUf5sEwJ6xIzFY53cILGzp/vdB7y8wCgYIKoZIzj0EAwIw
DzENMAsGA1UEAwwEdGVzdDAeFw0yNzAxMDIxODA1MzlaFw0yNzAxMDMxODA1Mzla
MA8xDTALBgNVBAMMBHRlc3QwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAASdyxso
8RS51L3FmMWZtS6NfeTwYsfkbBhgGQQEZ+26T6P/tIMvg+Btptrbm6oUcasZmhon
n+10ZZ8ElUyhC7wxo1MwUTAdBgNVHQ4EFgQULylenegLn35YEzPFvYuAnQ01mAcw
HwYDVR0jBBgwFoAULylenegLn35YEzPFvYuAnQ01mAcwDwYDVR0TAQH/BAUwAwEB
/zAKBggqhkjOPQQDAgNIADBFAiBz62dGlEBcOgyNaASM4yr9XqMhivvQf7lQcGLO
+73WtAIhANXAF1KgX6iB4vB1dwpXK0RTl5mzmsdwO1d1GowhGmqd
-----END CERTIFICATE-----`;
const HASHES = ["md5", "sha1", "sha224", "SHA256", "sha-384", "RSA-SHA512", "sha512-224", "sha512-256", "sha3-224", "sha3-256", "sha3-384", "sha3-512"];
const KEY_TYPES = {
  rsa: ["rsa", { modulusLength: 2048 }],
  p256: ["ec", { namedCurve: "P-256" }],
  p384: ["ec", { namedCurve: "secp384r1" }],
  p521: ["ec", { namedCurve: "secp521r1" }],
  ed25519: ["ed25519", {}],
  x25519: ["x25519", {}],
};
const { RSA_PKCS1_PSS_PADDING: PSS, RSA_PSS_SALTLEN_DIGEST } = crypto.constants;
const SIGNATURES = [
  ["rsa", "sha256", {}],
  ["rsa", "sha1", { padding: PSS }],
  ["rsa", "sha512", { padding: PSS, saltLength: RSA_PSS_SALTLEN_DIGEST }],
  ["p256", "sha256", {}],
  ["p384", "sha512", { dsaEncoding: "ieee-p1363" }],
  ["p521", "sha1", {}],
  ["ed25519", null, {}],
];
const PADDINGS = [{}, { oaepHash: "sha256", oaepLabel: Buffer.from([0xff, 0]) }];
const TEXT = "Zwölf Boxkämpfer jagen Viktor quer über den großen Sylter Deich 🙂";
const [KEY, IV] = [sample(32), sample(16)];
const pem = (type, more) => ({ type, format: "pem", ...more });

export async function produce() {
  const keys = {};
  for (const [name, [type, options]] of Object.entries(KEY_TYPES)) {
    const encodings = { publicKeyEncoding: pem("spki"), privateKeyEncoding: pem("pkcs8") };
    keys[name] = await promisify(crypto.generateKeyPair)(type, { ...options, ...encodings });
  }
  const ecdh = crypto.createECDH("prime256v1");
  return {
    keys,
    signatures: SIGNATURES.map(([name, hash, options]) => crypto.sign(hash, Buffer.from(TEXT), { key: keys[name].privateKey, ...options }).toString("hex")),
    sealed: PADDINGS.map((options) => crypto.publicEncrypt({ key: keys.rsa.publicKey, ...options }, Buffer.from(TEXT)).toString("hex")),
    encrypted: crypto.createPrivateKey(keys.p256.privateKey).export(pem("pkcs8", { cipher: "aes-256-cbc", passphrase: "open" })),
    peers: { p256: ecdh.generateKeys("hex", "compressed"), x25519: crypto.generateKeyPairSync("x25519").publicKey.export({ format: "jwk" }) },
  };
}

/** Feeds `data` in uneven pieces, and gives what each piece made. */
function inPieces(cipher, data) {
  const cuts = [0, 1, 16, 16, 37, 64, data.length];
  return [...cuts.slice(1).map((end, index) => cipher.update(data.subarray(cuts[index], end))), cipher.final()];
}

function roundTrip(name, key, iv, options) {
  const [cipher, decipher] = [crypto.createCipheriv, crypto.createDecipheriv].map((create) => create(name, key, iv, options));
  const isGcm = name.endsWith("gcm");
  if (isGcm) for (const each of [cipher, decipher]) each.setAAD(Buffer.from("header"));
  const pieces = inPieces(cipher, Buffer.from(TEXT));
  if (isGcm) decipher.setAuthTag(cipher.getAuthTag());
  return [pieces, isGcm && cipher.getAuthTag(), inPieces(decipher, Buffer.concat(pieces))];
}

function formsOf(privatePem) {
  const key = crypto.createPrivateKey(privatePem);
  const [half, jwk] = [crypto.createPublicKey(key), key.export({ format: "jwk" })];
  const older = { rsa: [[key, "pkcs1"], [half, "pkcs1"]], ec: [[key, "sec1"]] }[key.asymmetricKeyType] ?? [];
  const forms = [[key, "pkcs8"], [half, "spki"], ...older].map(([object, type]) => {
    const create = object === key ? crypto.createPrivateKey : crypto.createPublicKey;
    const [text, der] = [object.export(pem(type)), object.export({ type, format: "der" })];
    return [text, create(text).equals(object), create({ key: der, format: "der", type }).equals(object)];
  });
  const fromJwk = crypto.createPrivateKey({ key: jwk, format: "jwk" });
  return [forms, jwk, fromJwk.equals(key), key.type, half.type, key.asymmetricKeyType, { ...key.asymmetricKeyDetails }];
}

export function consume({ keys, signatures, sealed, encrypted, peers }) {
  const verifyAll = (text) =>
    SIGNATURES.map(([name, hash, options], index) => {
      return crypto.verify(hash, Buffer.from(text), { key: keys[name].publicKey, ...options }, Buffer.from(signatures[index], "hex"));
    });
  return outcomes({
    hashes: () => HASHES.map((name) => [crypto.createHash(name).update(TEXT).digest(), crypto.createHmac(name, "key").update(TEXT).digest("base64url")]),
    "a long hash": () => crypto.createHash("sha256").update("a").update(sample(600_000)).update("6162", "hex").copy().digest("base64"),
    "a chunk that changes afterwards"() {
      const chunk = Buffer.from("one");
      const digesters = [crypto.createHash("md5").update(chunk), crypto.createHmac("md5", chunk).update(chunk)];
      chunk.fill(0);
      return digesters.map((digester) => digester.digest("hex"));
    },
    "a hash in one call": () => [crypto.hash("sha1", TEXT), crypto.hash("sha1", KEY, "buffer")],
    "a hash as a stream": () => collect(Readable.from(["a", "b"]).pipe(crypto.createHash("sha1"))),
    "an HMAC that is read": () => crypto.createHmac("sha256", crypto.createSecretKey("6b", "hex")).end(TEXT).read(),
    "an empty HMAC key": () => crypto.createHmac("sha256", "").digest("hex"),
    derivations: async () => [
      crypto.pbkdf2Sync("password", "salt", 1000, 70, "sha512"),
      await promisify(crypto.pbkdf2)(KEY, IV, 2, 20, "sha1"),
      await promisify(crypto.scrypt)("password", "salt", 64, { N: 1024, r: 4, p: 2 }),
      crypto.scryptSync("", "", 16),
      crypto.hkdfSync("sha256", KEY, "", "info", 42),
    ],
    ciphers: () => [
      roundTrip("aes-256-cbc", KEY, IV),
      roundTrip("aes-192-ctr", KEY.subarray(8), Buffer.alloc(16, 0xff)),
      roundTrip("aes-128-ecb", IV, null),
      roundTrip("aes-256-gcm", KEY, IV.subarray(4)),
      roundTrip("aes-128-gcm", IV, IV, { authTagLength: 12 }),
    ],
    "ciphers with text"() {
      const [cipher, decipher] = [crypto.createCipheriv("aes256", KEY, IV), crypto.createDecipheriv("aes256", KEY, IV)];
      const text = cipher.update(TEXT, "utf8", "base64") + cipher.final("base64");
      return [text, decipher.update(text, "base64", "utf8") + decipher.final("utf8")];
    },
    "a cipher without padding": () => inPieces(crypto.createCipheriv("aes-256-cbc", KEY, IV).setAutoPadding(false), sample(80)),
    "a cipher as a stream": () => collect(Readable.from([sample(20), sample(30)]).pipe(crypto.createCipheriv("aes-256-cbc", KEY, IV))),
    wrapping: () => crypto.createCipheriv("aes256-wrap", KEY, Buffer.alloc(8, 0xa6)).update(IV),
    "the forms of keys": () => Object.values(keys).map(({ privateKey }) => formsOf(privateKey)),
    "a key among other text": () => crypto.createPublicKey(`Bag Attributes\r\n${keys.p256.privateKey.replaceAll("\n", "\r\n")}`).export(pem("spki")),
    "equal keys": () => [keys.p256, keys.p384].map(({ publicKey }) => isDeepStrictEqual(...[publicKey, keys.p256.privateKey].map(crypto.createPublicKey))),
    "a certificate": () => crypto.createPublicKey(Buffer.from(CERTIFICATE)).export({ format: "jwk" }),
    "an encrypted key": () => crypto.createPrivateKey({ key: encrypted, passphrase: "open" }).export(pem("pkcs8")) === keys.p256.privateKey,
    "a CryptoKey": async () => {
      const key = await crypto.webcrypto.subtle.importKey("raw", KEY, "AES-GCM", true, ["encrypt"]);
      const object = crypto.KeyObject.from(key);
      return [object.export(), object.symmetricKeySize, types.isKeyObject(object), types.isCryptoKey(key), types.isKeyObject(key)];
    },
    signatures: () => [verifyAll(TEXT), verifyAll("another text")],
    "signatures without chance": () => [
      crypto.createSign("RSA-SHA256").update(TEXT).sign(keys.rsa.privateKey, "base64"),
      crypto.sign(null, KEY, keys.ed25519.privateKey),
      crypto.createVerify("sha256").end(TEXT).verify(keys.p256.publicKey, signatures[3], "hex"),
      crypto.createVerify("sha256").update(TEXT).verify(keys.p256.publicKey, "00", "hex"),
    ],
    decryption: () => PADDINGS.map((options, index) => crypto.privateDecrypt({ key: keys.rsa.privateKey, ...options }, Buffer.from(sealed[index], "hex"))),
    agreement() {
      const [ecdh, publicKey] = [crypto.createECDH("prime256v1"), crypto.createPublicKey({ key: peers.x25519, format: "jwk" })];
      ecdh.setPrivateKey(KEY);
      const shared = crypto.diffieHellman({ privateKey: crypto.createPrivateKey(keys.x25519.privateKey), publicKey });
      return [ecdh.computeSecret(peers.p256, "hex"), ecdh.getPublicKey("base64"), shared];
    },
    randomness: async () => [
      (await promisify(crypto.randomBytes)(70_000)).subarray(-64).some(Boolean),
      [...new Set(Array.from({ length: 200 }, () => crypto.randomInt(-1, 2)))].sort(),
      Array.from(crypto.randomFillSync(new BigUint64Array(3), 1, 1), Boolean),
      /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab]/.test(crypto.randomUUID()),
    ],
    comparing: () => [crypto.timingSafeEqual(KEY, sample(32)), crypto.timingSafeEqual(KEY, Buffer.alloc(32))],
    "refuses to compare unequal lengths": () => crypto.timingSafeEqual(KEY, IV),
    "refuses a number as data": () => crypto.createHash("md5").update(1),
    "refuses a second digest": () => [crypto.createHash("md5")].map((hash) => [hash.digest(), hash.digest()]),
    "refuses an unknown hash somehow": () => crypto.createHash("constructor"),
    "refuses a short key": () => crypto.createCipheriv("aes-256-cbc", IV, IV),
    "refuses a short IV": () => crypto.createCipheriv("aes-256-cbc", KEY, "short"),
    "refuses bad padding somehow": () => inPieces(crypto.createDecipheriv("aes-256-cbc", KEY, IV), sample(80)),
    "refuses a forged tag somehow": () => inPieces(crypto.createDecipheriv("aes-256-gcm", KEY, IV).setAuthTag(IV), sample(80)),
    "refuses a missing tag somehow": () => inPieces(crypto.createDecipheriv("aes-256-gcm", KEY, IV), sample(80)),
    "refuses a secret as a key somehow": () => crypto.createPrivateKey("secret"),
    "refuses to sign with a public key somehow": () => crypto.sign("sha256", KEY, keys.rsa.publicKey),
    "refuses a public key for HMAC": () => crypto.createHmac("sha256", crypto.createPublicKey(keys.rsa.publicKey)),
    "refuses a wrong passphrase somehow": () => crypto.createPrivateKey({ key: encrypted, passphrase: "shut" }),
    "refuses scrypt past maxmem": () => crypto.scryptSync("a", "b", 8, { N: 32_768 }),
    "refuses an empty range": () => crypto.randomInt(3, 3),
  });
}
