// The material behind a CryptoKey and a KeyObject, and its form as a JWK.
//
// A secret key is `{secret}`. Any other is `{type, spki, pkcs8}`, with the host's name for its type, and with `pkcs8`
// only if it is private.

import { joinBytes } from "tenon:prelude";
import { CryptoError, newSeed, NO_BYTES, run, runForAll } from "./host.js";

/** The length of a coordinate, for each curve that has two. */
export const NIST_CURVES = { __proto__: null, "P-256": 32, "P-384": 48, "P-521": 66 };
const RSA_PARTS = ["n", "e", "d", "p", "q", "dp", "dq", "qi"];

function materialOf([type, spki, pkcs8]) {
  return { type: String.fromCharCode(...type), spki, pkcs8 };
}

export function generateMaterial(options) {
  return materialOf(runForAll("generate_key", options, newSeed()));
}

export function materialFromDer(format, der, passphrase = NO_BYTES) {
  return materialOf(runForAll("import_key", { format }, der, passphrase));
}

export function materialFromParts(type, ...parts) {
  return materialOf(runForAll("assemble_key", { type }, ...parts));
}

export function publicHalf({ type, spki }) {
  return { type, spki };
}

export function visibilityOf(material) {
  return material.secret ? "secret" : material.pkcs8 ? "private" : "public";
}

export function partsOf(material) {
  return runForAll("export_key", { format: "parts" }, material.pkcs8 ?? material.spki);
}

export function rsaDetails(material) {
  const [modulus, publicExponent] = partsOf(publicHalf(material));
  return { modulusLength: modulus.length * 8 + 24 - Math.clz32(modulus[0]), publicExponent };
}

/** Only RSA needs randomness to sign. */
export function signWith(material, scheme, data) {
  return run("sign", scheme, material.pkcs8, data, material.type === "RSA" ? newSeed() : NO_BYTES);
}

export function verifyWith(material, scheme, data, signature) {
  return run("verify", scheme, material.spki, data, signature)[0] === 1;
}

/** The `kty` of a JWK for one of the host's types of key. */
export function familyOf(type) {
  return type === "RSA" ? "RSA" : type in NIST_CURVES ? "EC" : "OKP";
}

export function toJwk(material) {
  const encode = (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true });
  if (material.secret) return { kty: "oct", k: encode(material.secret) };
  const [kty, parts] = [familyOf(material.type), partsOf(material)];
  if (kty === "RSA") return { kty, ...Object.fromEntries(parts.map((part, index) => [RSA_PARTS[index], encode(part)])) };
  const [[point, secret], size] = [parts, NIST_CURVES[material.type]];
  const coordinates = size ? { x: encode(point.subarray(1, 1 + size)), y: encode(point.subarray(1 + size)) } : { x: encode(point) };
  return { kty, ...coordinates, crv: material.type, ...(secret && { d: encode(secret) }) };
}

export function fromJwk(jwk) {
  const decode = (name, length) => {
    let bytes;
    try {
      bytes = Uint8Array.fromBase64(jwk[name].replaceAll("-", "+").replaceAll("_", "/"));
    } catch {
      throw new CryptoError(`the JWK needs "${name}", in base64url`);
    }
    if (length && bytes.length !== length) throw new CryptoError(`the JWK's "${name}" must have ${length} bytes`);
    return bytes;
  };
  const isPrivate = jwk.d !== undefined;
  if (jwk.kty === "oct") return { secret: decode("k") };
  if (jwk.kty === "RSA") {
    // The host works out the other parts.
    const names = RSA_PARTS.slice(0, !isPrivate ? 2 : jwk.p === undefined && jwk.q === undefined ? 3 : 5);
    return materialFromParts("RSA", ...names.map((name) => decode(name)));
  }
  const size = NIST_CURVES[jwk.crv];
  if (jwk.kty !== familyOf(jwk.crv) || !(size || jwk.crv === "Ed25519" || jwk.crv === "X25519")) {
    throw new CryptoError("the JWK is not a key of RSA, P-256, P-384, P-521, Ed25519 or X25519");
  }
  const point = size ? joinBytes([Uint8Array.of(4), decode("x", size), decode("y", size)]) : decode("x", 32);
  return materialFromParts(jwk.crv, point, ...(isPrivate ? [decode("d", size ?? 32)] : []));
}
