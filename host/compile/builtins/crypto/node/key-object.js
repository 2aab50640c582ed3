// KeyObject, and the forms in which `node:crypto` reads and writes keys.

import { refuseAsJson } from "tenon:prelude";
import { isEqual, newSeed, run } from "../host.js";
import { fromJwk, materialFromDer, publicHalf, rsaDetails, toJwk, visibilityOf } from "../keys.js";
import { isCryptoKey, slotsOf } from "../subtle/crypto-key.js";
import { fail, isBinary, toBytes, toOutput, wrongType, wrongValue } from "../../node-arguments.js";

/** OpenSSL's name for each NIST curve. */
export const CURVE_NAMES = { __proto__: null, "P-256": "prime256v1", "P-384": "secp384r1", "P-521": "secp521r1" };

/** The host's format for each label of PEM. */
const PEM_FORMATS = {
  "PUBLIC KEY": "spki",
  "RSA PUBLIC KEY": "pkcs1",
  CERTIFICATE: "certificate",
  "PRIVATE KEY": "pkcs8",
  "RSA PRIVATE KEY": "pkcs1",
  "EC PRIVATE KEY": "sec1",
  "ENCRYPTED PRIVATE KEY": "encrypted",
};
const DER_TYPES = { public: ["spki", "pkcs1"], private: ["pkcs8", "pkcs1", "sec1"] };

const materials = new WeakMap();

export class KeyObject {
  static from(key) {
    return isCryptoKey(key) ? keyObjectOf(slotsOf(key).material) : wrongType("key", "a CryptoKey");
  }

  get [Symbol.toStringTag]() {
    return "KeyObject";
  }

  get type() {
    return visibilityOf(materials.get(this));
  }

  /** The upstream `node:util` compares two keys by passing this to `export`. Without it, all keys would be equal. */
  get _handle() {
    return { format: "jwk" };
  }

  get symmetricKeySize() {
    return materials.get(this).secret?.length;
  }

  get asymmetricKeyType() {
    const { type } = materials.get(this);
    return type in CURVE_NAMES ? "ec" : type?.toLowerCase();
  }

  get asymmetricKeyDetails() {
    const material = materials.get(this);
    if (material.type !== "RSA") return material.type in CURVE_NAMES ? { namedCurve: CURVE_NAMES[material.type] } : material.type && {};
    const { modulusLength, publicExponent } = rsaDetails(material);
    return { modulusLength, publicExponent: BigInt(`0x${publicExponent.toHex()}`) };
  }

  equals(other) {
    if (!materials.has(other)) wrongType("otherKeyObject", "a KeyObject");
    const [own, theirs] = [this, other].map((key) => materials.get(key)).map(({ secret, pkcs8, spki }) => secret ?? pkcs8 ?? spki);
    return this.type === other.type && isEqual(own, theirs);
  }

  export(options) {
    const material = materials.get(this);
    if (options?.format === "jwk") {
      if (options.passphrase !== undefined) fail("ERR_CRYPTO_INCOMPATIBLE_KEY_OPTIONS", "a JWK cannot have a passphrase");
      return toJwk(material);
    }
    if (!material.secret) return encode(material, options ?? wrongType("options", "an object"));
    return (options?.format ?? "buffer") === "buffer" ? toOutput(material.secret) : wrongValue("options.format", "buffer or jwk");
  }
}

refuseAsJson(KeyObject.prototype, "a KeyObject", 'write key.export({ format: "jwk" })');

export function keyObjectOf(material) {
  const key = new KeyObject();
  materials.set(key, material);
  return key;
}

function encode(material, { format, type, cipher, passphrase }) {
  const visibility = visibilityOf(material);
  if (format !== "pem" && format !== "der") wrongValue("options.format", "pem, der or jwk");
  if (!DER_TYPES[visibility].includes(type)) wrongValue("options.type", DER_TYPES[visibility].join(" or "));
  let [form, der] = [type, material[type]];
  if (visibility === "private" && (cipher ?? passphrase) !== undefined) {
    if (type !== "pkcs8" || cipher?.toLowerCase() !== "aes-256-cbc") wrongValue("options.cipher", "aes-256-cbc, with the type pkcs8");
    form = "encrypted";
    der = run("export_key", { format: form }, material.pkcs8, toBytes(passphrase, "options.passphrase"), newSeed());
  }
  der ??= run("export_key", { format: form }, material.pkcs8 ?? material.spki);
  if (format === "der") return toOutput(der);
  const label = Object.keys(PEM_FORMATS).find((name) => PEM_FORMATS[name] === form && name.includes(visibility.toUpperCase()));
  return `-----BEGIN ${label}-----\n${der.toBase64().replace(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`;
}

/** The format and the content of the block in `text` that best gives a key of this visibility. */
function findPem(text, visibility) {
  const labels = Object.keys(PEM_FORMATS).filter((label) => visibility === "public" || label.includes("PRIVATE"));
  const label = labels.find((name) => text.includes(`-----BEGIN ${name}-----`));
  const body = label && text.split(`-----BEGIN ${label}-----`, 2)[1].split(`-----END ${label}-----`, 1)[0];
  const unreadable = (problem) => fail("ERR_OSSL_UNSUPPORTED", `the key ${problem}`);
  if (!label) unreadable(`is not a ${visibility} key in PEM, which begins with "-----BEGIN"`);
  if (body.includes("DEK-Info")) unreadable("is encrypted in an old way; convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`");
  if (body.includes("\\n")) unreadable('has "\\n" as two characters; replace them with line breaks');
  try {
    return [PEM_FORMATS[label], Uint8Array.fromBase64(body)];
  } catch {
    return unreadable("is not valid PEM, because its base64 is damaged or its last line is missing");
  }
}

function decode({ key, format = "pem", type, encoding, passphrase }, visibility) {
  if (format === "jwk") return fromJwk(Object(key) === key ? key : wrongType("key.key", "an object"));
  if (format !== "pem" && format !== "der") wrongValue("options.format", "pem, der or jwk");
  if (format === "der" && !Object.values(DER_TYPES).flat().includes(type)) wrongValue("options.type", "spki, pkcs8, pkcs1 or sec1");
  const bytes = toBytes(key, "key", encoding);
  const derFormat = type === "pkcs8" && passphrase !== undefined ? "encrypted" : type;
  const [form, der] = format === "der" ? [derFormat, bytes] : findPem(toOutput(bytes, "latin1"), visibility);
  if (form !== "encrypted") return materialFromDer(form, der);
  if (passphrase === undefined) fail("ERR_MISSING_PASSPHRASE", "the key is encrypted; give it as {key, passphrase}", TypeError);
  return materialFromDer(form, der, toBytes(passphrase, "key.passphrase", encoding));
}

function knownMaterial(key) {
  return isCryptoKey(key) ? slotsOf(key).material : materials.get(key);
}

/** The material of a key in any form that Node takes. A private key also serves as a public one. */
export function asymmetricOf(key, visibility) {
  const options = typeof key === "string" || isBinary(key) || knownMaterial(key) ? { key } : (key ?? {});
  const material = knownMaterial(options.key) ?? decode(options, visibility);
  if (material.secret || (visibility === "private" && !material.pkcs8)) {
    fail("ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE", `this needs a ${visibility} key, and not a ${visibilityOf(material)} one`, TypeError);
  }
  return visibility === "public" ? publicHalf(material) : material;
}

/** The bytes of a secret key, which the caller cannot change afterwards. */
export function secretOf(key, encoding) {
  const material = knownMaterial(key);
  if (!material) return new Uint8Array(toBytes(key, "key", encoding));
  return material.secret ?? fail("ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE", `this needs a secret key, and not a ${visibilityOf(material)} one`, TypeError);
}
