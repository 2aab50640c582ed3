// CryptoKey.

import { extensions, refuseAsJson } from "tenon:prelude";
import { expose, INTERNAL, requireInternal } from "../../web/webidl.js";
import { visibilityOf } from "../keys.js";

/** Each key's `material`, `algorithm`, `extractable` and `usages`. Its getters give copies, which a body may change. */
const slots = new WeakMap();

export class CryptoKey {
  #algorithm;
  #usages;

  constructor(key = undefined) {
    requireInternal(key);
  }

  get type() {
    return visibilityOf(slotsOf(this).material);
  }

  get extractable() {
    return slotsOf(this).extractable;
  }

  get algorithm() {
    return (this.#algorithm ??= structuredClone(slotsOf(this).algorithm));
  }

  get usages() {
    return (this.#usages ??= [...slotsOf(this).usages]);
  }
}

export function newCryptoKey(values) {
  const key = new CryptoKey(INTERNAL);
  slots.set(key, values);
  return key;
}

export function isCryptoKey(value) {
  return slots.has(value);
}

export function slotsOf(key) {
  if (!isCryptoKey(key)) throw new TypeError("expected a CryptoKey, such as `importKey` gives");
  return slots.get(key);
}

extensions.cloneCryptoKey = (value) => (isCryptoKey(value) ? newCryptoKey(slotsOf(value)) : undefined);
refuseAsJson(CryptoKey.prototype, "a CryptoKey", 'write await crypto.subtle.exportKey("jwk", key)');

expose({ CryptoKey });
