// The `Headers` class.

import { define, toText } from "./core.js";
import { PairList, pairsOf } from "./url.js";

function keyOf(name) {
  return toText(name).toLowerCase();
}

function headerOf(name, value) {
  return [keyOf(name), toText(value).trim()];
}

/** Pairs of a lower-case name and a trimmed value, from Headers, pairs or an object. */
export function headersOf(init) {
  return init ? pairsOf(init).map((pair) => headerOf(pair[0], pair[1])) : [];
}

/** Sorts and merges headers, so that the same request is always journaled the same way. */
export function merged(headers) {
  if (headers.length < 2) return headers;
  const pairs = [];
  for (const [name, value] of headers.toSorted((a, b) => (a[0] > b[0]) - (a[0] < b[0]))) {
    if (pairs.at(-1)?.[0] === name) pairs.at(-1)[1] += `, ${value}`;
    else pairs.push([name, value]);
  }
  return pairs;
}

export class Headers extends PairList {
  #headers;

  constructor(init) {
    super();
    this.#headers = headersOf(init);
  }

  append(name, value) {
    this.#headers.push(headerOf(name, value));
  }

  set(name, value) {
    this.delete(name);
    this.append(name, value);
  }

  delete(name) {
    const key = keyOf(name);
    this.#headers = this.#headers.filter((header) => header[0] !== key);
  }

  get(name) {
    const values = this.#valuesOf(name);
    return values.length ? values.join(", ") : null;
  }

  getSetCookie() {
    return this.#valuesOf("set-cookie");
  }

  has(name) {
    return this.get(name) !== null;
  }

  entries() {
    return merged(this.#headers.map((header) => [...header])).values();
  }

  #valuesOf(name) {
    const key = keyOf(name);
    return this.#headers.filter((header) => header[0] === key).map((header) => header[1]);
  }
}

define({ Headers });
