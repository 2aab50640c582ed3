// URL and URLSearchParams. The host does the parsing.

import { defineInterfaces, toText } from "./core.js";
import { web } from "./text.js";

function encodeFormText(text) {
  const escape = (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text).replace(/[!'()~]/g, escape).replaceAll("%20", "+");
}

function decodeFormText(text) {
  const decode = (escapes) => web.decodeText(Uint8Array.fromHex(escapes.replaceAll("%", "")), "utf-8", false);
  return text.replaceAll("+", " ").replace(/(?:%[0-9a-f]{2})+/gi, decode);
}

function parseQuery(query) {
  return query
    .replace(/^\?/, "")
    .split("&")
    .filter(Boolean)
    .map((pair) => {
      const equals = pair.includes("=") ? pair.indexOf("=") : pair.length;
      return [decodeFormText(pair.slice(0, equals)), decodeFormText(pair.slice(equals + 1))];
    });
}

/** Name and value pairs, from pairs or from an object. */
export function pairsOf(init) {
  return (Symbol.iterator in init ? [...init] : Object.entries(init)).map((pair) => {
    if (!Array.isArray(pair) && typeof pair === "object") pair = [...pair];
    if (pair.length !== 2 || typeof pair === "string") throw new TypeError("each entry must be a name and a value");
    return [toText(pair[0]), toText(pair[1])];
  });
}

/** What URLSearchParams and Headers share, given their `entries`. */
export class PairList {
  [Symbol.iterator]() {
    return this.entries();
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  forEach(callback, self = undefined) {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }
}

/** Gives parameters the query of their URL, and what to call when they change. */
let attach;

export class URLSearchParams extends PairList {
  #pairs;
  #onChange;

  static {
    attach = (parameters, query, onChange) => {
      parameters.#pairs = parseQuery(query);
      parameters.#onChange = onChange;
    };
  }

  constructor(init = "") {
    super();
    this.#pairs = Object(init) === init ? pairsOf(init) : parseQuery(toText(init));
  }

  get size() {
    return this.#pairs.length;
  }

  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  get(name) {
    return this.#pairs.find(matching(name))?.[1] ?? null;
  }

  getAll(name) {
    return this.#pairs.filter(matching(name)).map(([, value]) => value);
  }

  has(name, value = undefined) {
    return this.#pairs.some(matching(name, value));
  }

  append(name, value) {
    this.#pairs.push([toText(name), toText(value)]);
    this.#onChange?.();
  }

  delete(name, value = undefined) {
    const matches = matching(name, value);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#onChange?.();
  }

  set(name, value) {
    const matches = matching(name);
    const first = this.#pairs.findIndex(matches);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#pairs.splice(first < 0 ? this.size : first, 0, [toText(name), toText(value)]);
    this.#onChange?.();
  }

  sort() {
    this.#pairs.sort(([a], [b]) => (a > b) - (a < b));
    this.#onChange?.();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(encodeFormText).join("=")).join("&");
  }
}

function matching(name, value) {
  return (pair) => pair[0] === toText(name) && (value === undefined || pair[1] === toText(value));
}

const PUNYCODE_MARK = "0tenon0";

/** The standard accepts an ASCII host that is not valid Punycode, but the host's parser does not, so `xn--` is hidden. */
function despitePunycode(parse, ...texts) {
  if (!/xn--/i.test(texts.join()) || texts.join().toLowerCase().includes(PUNYCODE_MARK)) return null;
  const parts = parse(...texts.map((text) => text && text.replace(/xn(?=--)/gi, `$&${PUNYCODE_MARK}`)));
  // If the parser wrote Punycode itself, the host was not ASCII.
  if (!parts || parts.hostname.includes("xn--")) return null;
  return Object.fromEntries(Object.entries(parts).map(([name, text]) => [name, text.replaceAll(PUNYCODE_MARK, "")]));
}

function parseUrl(input, base) {
  input = toText(input);
  base = base === undefined ? null : toText(base);
  return web.parseUrl(input, base) ?? despitePunycode(web.parseUrl, input, base);
}

export function invalidUrl(input) {
  throw Object.assign(new TypeError(`Invalid URL: ${input}`), { code: "ERR_INVALID_URL" });
}

export class URL {
  #parts;
  #searchParams;

  static {
    for (const part of ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"]) {
      Object.defineProperty(this.prototype, part, {
        configurable: true,
        get() {
          return this.#parts[part];
        },
        set(value) {
          this.#set(part, value);
          if (part === "search") this.#attach();
        },
      });
    }
  }

  static canParse(input, base = undefined) {
    return parseUrl(input, base) !== null;
  }

  static parse(input, base = undefined) {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  constructor(input, base = undefined) {
    this.#parts = parseUrl(input, base) ?? invalidUrl(input);
  }

  get href() {
    return this.#parts.href;
  }

  set href(value) {
    this.#parts = new URL(value).#parts;
    this.#attach();
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    if (!this.#searchParams) {
      this.#searchParams = new URLSearchParams();
      this.#attach();
    }
    return this.#searchParams;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  #set(part, value) {
    const texts = [this.href, part, toText(value)];
    this.#parts = web.setUrlPart(...texts) ?? despitePunycode(web.setUrlPart, ...texts) ?? this.#parts;
  }

  #attach() {
    if (this.#searchParams) attach(this.#searchParams, this.search, () => this.#set("search", this.#searchParams));
  }
}

defineInterfaces({ URL, URLSearchParams });
