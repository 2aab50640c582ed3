// Headers.

import { define, toText } from "./core.js";
import { PairList, pairsOf } from "./url.js";

export class Headers extends PairList {
  /** Lists of values, by lower-case name. */
  #values = new Map();

  constructor(init) {
    super();
    for (const [name, value] of pairsOf(init ?? [])) this.append(name, value);
  }

  append(name, value) {
    const key = toText(name).toLowerCase();
    this.#values.set(key, [...(this.#values.get(key) ?? []), toText(value).trim()]);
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
    return [...this.#values.keys()]
      .sort()
      .map((name) => [name, this.get(name)])
      .values();
  }
}

define({ Headers });
