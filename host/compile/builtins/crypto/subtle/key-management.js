// Making, importing and exporting the keys of `crypto.subtle`.

import { CryptoError } from "../host.js";
import { familyOf, fromJwk, materialFromDer, materialFromParts, partsOf, publicHalf, toJwk, visibilityOf } from "../keys.js";
import { ALGORITHMS } from "./algorithms.js";
import { newCryptoKey } from "./crypto-key.js";
import { fail } from "./parameters.js";

/** Runs `work`, and throws a refusal of the host as the DOMException with this name. */
export function failingAs(name, work) {
  try {
    return work();
  } catch (error) {
    throw error instanceof CryptoError ? new DOMException(error.message, name) : error;
  }
}

function requireUsages(name, usages, allowed) {
  const unfit = usages.find((usage) => !allowed.includes(usage));
  if (unfit) fail("SyntaxError", `this ${name} key cannot have the usage "${unfit}"; it may have ${allowed.join(", ") || "none"}`);
}

function keyOf(material, algorithm, extractable, usages) {
  if (!usages.length && visibilityOf(material) !== "public") fail("SyntaxError", "a secret or private key needs at least one usage");
  return newCryptoKey({ material, algorithm, extractable, usages });
}

export function generateKey(parameters, extractable, usages) {
  const { name } = parameters;
  const rules = ALGORITHMS[name];
  requireUsages(name, usages, Object.values(rules.usages).flat());
  const material = failingAs("OperationError", () => rules.generateKey(parameters));
  const algorithm = { name, ...rules.describe(material, parameters) };
  if (material.secret) return keyOf(material, algorithm, extractable, usages);
  const usagesOf = (visibility) => usages.filter((usage) => rules.usages[visibility].includes(usage));
  return {
    publicKey: keyOf(publicHalf(material), algorithm, true, usagesOf("public")),
    privateKey: keyOf(material, algorithm, extractable, usagesOf("private")),
  };
}

/** `data` is a JWK for that format, and otherwise bytes. */
export function importKey(format, data, parameters, extractable, usages) {
  const { name } = parameters;
  const rules = ALGORITHMS[name];
  if (!rules.formats.includes(format)) fail("NotSupportedError", `a ${name} key is imported from ${rules.formats.join(", ")}`);
  const isPrivate = format === "pkcs8" || (format === "jwk" && data.d !== undefined);
  requireUsages(name, usages, rules.usages.secret ?? rules.usages[isPrivate ? "private" : "public"]);
  if (extractable && rules.isNeverExtractable) fail("SyntaxError", `a ${name} key cannot be extractable`);

  const type = rules.keyType?.(parameters);
  if (format === "jwk") checkJwk(data, type ? familyOf(type) : "oct", rules.use, extractable, usages);
  const material = failingAs("DataError", () => {
    if (format === "jwk") return fromJwk(data);
    if (format !== "raw") return materialFromDer(format, data);
    return type ? materialFromParts(type, data) : { secret: new Uint8Array(data) };
  });
  const algorithm = { name, ...rules.describe(material, parameters) };
  const fitting = format === "jwk" && data.alg !== undefined && rules.jwkAlgorithms?.(algorithm);
  if (fitting && !fitting.includes(data.alg)) fail("DataError", `the JWK's "alg" is ${data.alg}, and not ${fitting.at(-1)}`);
  return keyOf(material, algorithm, extractable, usages);
}

function checkJwk(jwk, kty, use, extractable, usages) {
  const operations = jwk.key_ops ?? usages;
  if (jwk.kty !== kty) fail("DataError", `the JWK's "kty" must be ${kty}`);
  if (usages.length && (jwk.use ?? use) !== use) fail("DataError", `the JWK's "use" must be ${use}`);
  if (jwk.ext === false && extractable) fail("DataError", `the JWK's "ext" forbids an extractable key`);
  if (new Set(operations).size < operations.length || !usages.every((usage) => operations.includes(usage))) {
    fail("DataError", `the JWK's "key_ops" must name each usage once`);
  }
}

export function exportKey(format, { material, algorithm, extractable, usages }) {
  const rules = ALGORITHMS[algorithm.name];
  if (rules.isNeverExtractable) fail("NotSupportedError", `a ${algorithm.name} key cannot be exported`);
  if (!extractable) fail("InvalidAccessError", "the key is not extractable");
  if (!rules.formats.includes(format)) fail("NotSupportedError", `a ${algorithm.name} key is exported to ${rules.formats.join(", ")}`);
  if (format === "jwk") {
    const alg = rules.jwkAlgorithms?.(algorithm)[0];
    return { key_ops: [...usages], ext: true, ...toJwk(material), ...(alg && { alg }) };
  }
  if (material.secret) return material.secret;
  if ((format === "pkcs8") !== Boolean(material.pkcs8)) fail("InvalidAccessError", `a ${visibilityOf(material)} key has no form in ${format}`);
  return format === "raw" ? partsOf(material)[0] : material[format];
}
