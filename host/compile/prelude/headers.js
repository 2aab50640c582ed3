// Headers.

import { define, toText } from "./core.js";
import { PairList, pairsOf } from "./url.js";

export class Headers extends PairList {
  /** Lists of values, by lower-case name. */
  #values = new Map();

  constructor(init) {
    super();
    if (init) for (const [name, value] of pairsOf(init)) this.append(name, value);
  }

  append(name, value) {
    const key = toText(name).toLowerCase();
    if (!this.#values.has(key)) this.#values.set(key, []);
    this.#values.get(key).push(toText(value).trim());
  }

  set(name, value) {
    this.delete(name);
    this.append(name, value);
  }

  delete(name) {
    this.#values.delete(toText(name).toLowerCase());
  }

  get(name) {
    return this.#values.get(toText(name).toLowerCase())?.join(", ") ?? null;
  }

  getSetCookie() {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name) {
    return this.get(name) !== null;
  }

  entries() {
    const pairs = Array.from(this.#values, ([name, values]) => [name, values.join(", ")]);
    return pairs.sort((a, b) => (a[0] > b[0] ? 1 : -1)).values();
  }
}

define({ Headers });
