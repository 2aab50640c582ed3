// The `Headers` class.

import { defineInterfaces, toText } from "./core.js";
import { PairList, pairsOf } from "./url.js";

function keyOf(name) {
  const key = toText(name);
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(key)) throw new TypeError(`${JSON.stringify(key)} is not a header name`);
  return key.toLowerCase();
}

function headerOf(name, value) {
  const header = [keyOf(name), toText(value).trim()];
  if (/[\0\r\n]/.test(header[1])) throw new TypeError(`the header ${header[0]} holds a line break or a null character`);
  return header;
}

/** Pairs of a lower-case name and a trimmed value, from Headers, pairs or an object. The host checks them. */
export function headersOf(init) {
  return init ? pairsOf(init).map((pair) => [pair[0].toLowerCase(), pair[1].trim()]) : [];
}

/** Sorts and merges headers, so that the same request is always journaled the same way. */
export function merged(headers, keptApart) {
  if (headers.length < 2) return headers;
  const pairs = [];
  for (const [name, value] of headers.toSorted((a, b) => (a[0] > b[0]) - (a[0] < b[0]))) {
    if (pairs.at(-1)?.[0] === name && name !== keptApart) pairs.at(-1)[1] += `, ${value}`;
    else pairs.push([name, value]);
  }
  return pairs;
}

/** Makes Headers of pairs as they are, since a name from the host may hold `[redacted]`. */
export let headersFrom;

export class Headers extends PairList {
  #headers;

  static {
    headersFrom = (pairs) => {
      const headers = new Headers();
      headers.#headers = pairs;
      return headers;
    };
  }

  constructor(init = undefined) {
    super();
    if (init instanceof Headers) this.#headers = headersOf(init);
    else this.#headers = init ? pairsOf(init).map((pair) => headerOf(pair[0], pair[1])) : [];
  }

  append(name, value) {
    this.#headers.push(headerOf(name, value));
  }

  set(name, value) {
    const header = headerOf(name, value);
    this.delete(name);
    this.#headers.push(header);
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
    return merged(this.#headers.map((header) => [...header]), "set-cookie").values();
  }

  #valuesOf(name) {
    const key = keyOf(name);
    return this.#headers.filter((header) => header[0] === key).map((header) => header[1]);
  }
}

defineInterfaces({ Headers });
