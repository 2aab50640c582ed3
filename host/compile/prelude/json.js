// JSON that never silently changes a value. The engine's own parser and writer do the work, and call `hooks` for the
// rare value that needs a second pass.

import { hooks } from "./core.js";
import { web } from "./text.js";

const { parse: nativeParse, stringify: nativeStringify, rawJSON, isRawJSON } = JSON;

/** A body is unlikely to compute a double this long by chance, so such a double identifies its decimal. */
const DISTINCTIVE_LENGTH = 15;

/** The digits of each long decimal, by its double and then by `scopeOf`. Null means that several share the double. */
const decimals = new Map();
/** The original digits of each long decimal, by the object and the key at which it was parsed. */
const arrivals = new WeakMap();

// Every call uses JSON, and each object touched may be a page to reset, so the fast path reads only these flags.
let hasDecimals = false;
let hasReadInexact = false;
let hasWrittenInvalid = false;
/** Whether the JSON being written goes to the host. */
let isCrossing = false;

hooks.readInexact = () => void (hasReadInexact = true);
hooks.wroteNonFinite = () => void (hasWrittenInvalid = true);

/** A double such as 1 or 0.5 stands for a long decimal only under the key at which that arrived. */
function scopeOf(key, number) {
  return String(number).length >= DISTINCTIVE_LENGTH ? "" : key;
}

function remember(holder, key, number, digits) {
  hasDecimals = true;
  if (!decimals.has(number)) decimals.set(number, new Map());
  const [scopes, scope] = [decimals.get(number), scopeOf(key, number)];
  scopes.set(scope, scopes.has(scope) && scopes.get(scope) !== digits ? null : digits);
  if (!arrivals.has(holder)) arrivals.set(holder, new Map());
  arrivals.get(holder).set(key, digits);
}

/** The digits of the long decimal that `number` stands for, if any. */
function digitsOf(holder, key, number) {
  const digits = decimals.get(number)?.get(scopeOf(key, number));
  if (digits !== null) return digits;
  const arrived = arrivals.get(holder)?.get(key);
  if (Number(arrived) === number) return arrived;
  throw new TypeError(
    `several numbers arrived that JS holds as ${number}, so the digits of the one at \`${key}\` are unknown; leave each in the object in which it came, or send them as text`,
  );
}

function parseExactly(text, reviver) {
  return nativeParse(text, function (key, member, context) {
    if (typeof member === "number" && context.source) {
      const { source } = context;
      const isShort = source.length <= DISTINCTIVE_LENGTH && !source.includes("e") && !source.includes("E");
      if (isShort || web.fitsDouble(source)) {
        if (reviver) rememberLookAlike(this, key, member);
      } else if (/^-?\d+$/.test(source)) member = BigInt(source);
      else remember(this, key, member, source);
    } else if (!reviver && typeof member === "number" && Math.abs(member) > Number.MAX_SAFE_INTEGER) {
      // The engine keeps no source for the later of two equal keys.
      throw new SyntaxError(`the key \`${key}\` appears twice, so the digits of its number are unknown`);
    }
    return reviver ? reviver.call(this, key, member, context) : member;
  });
}

/** A plain 0.1 must not leave with the digits of a 0.10000000000000000001 beside it. */
function rememberLookAlike(holder, key, number) {
  if (decimals.get(number)?.has(scopeOf(key, number)) && !arrivals.get(holder)?.has(key)) {
    remember(holder, key, number, String(number));
  }
}

function rememberLookAlikes(holder) {
  const visit = (member, key) => {
    if (typeof member === "number") {
      if (decimals.has(member)) rememberLookAlike(holder, String(key), member);
    } else if (typeof member === "object" && member !== null) rememberLookAlikes(member);
  };
  if (Array.isArray(holder)) holder.forEach(visit);
  else for (const key of Object.keys(holder)) visit(holder[key], key);
}

/** `JSON.parse`, with a `BigInt` for an integer that a number cannot hold. */
export function parse(text, reviver) {
  hasReadInexact = false;
  let value = nativeParse(text);
  if (hasReadInexact) value = parseExactly(text);
  if (hasDecimals && typeof value === "object" && value !== null) rememberLookAlikes(value);
  else if (hasDecimals && !hasReadInexact) rememberLookAlike({}, "", value);
  // A reviver may change what it is given, so it runs only once the long decimals are known.
  return typeof reviver === "function" ? parseExactly(text, reviver) : value;
}

/** A replacer that keeps only these keys, as a list in its place does. */
function picking(keys) {
  return (_, member) => {
    const isRecord = typeof member === "object" && member !== null && !Array.isArray(member) && !isRawJSON(member);
    const isBoxed = [Number, String, Boolean].some((type) => member instanceof type);
    return isRecord && !isBoxed ? Object.fromEntries(keys.map((key) => [key, member[key]])) : member;
  };
}

/** `JSON.stringify`, with the digits of each `BigInt` and long decimal. */
function stringify(value, replacer, space) {
  if (typeof replacer !== "function") {
    try {
      if (!hasDecimals) return nativeStringify(value, replacer, space);
    } catch (error) {
      // The engine does not call `toJSON` on a `BigInt` that another `toJSON` has returned.
      if (!String(error?.message).startsWith("BigInt are forbidden")) throw error;
    }
    replacer = Array.isArray(replacer) ? picking(replacer) : undefined;
  }
  function exactly(key, member) {
    // A replacer expects the `BigInt` itself, and not what its `toJSON` gave.
    if (replacer) member = replacer.call(this, key, isRawJSON(member) && typeof this[key] === "bigint" ? this[key] : member);
    const digits = typeof member === "number" ? digitsOf(this, key, member) : typeof member === "bigint" && String(member);
    return digits ? rawJSON(digits) : member;
  }
  return nativeStringify(value, exactly, space);
}

function defineMethod(object, name, value) {
  Object.defineProperty(object, name, { value, writable: true, configurable: true });
}

defineMethod(JSON, "parse", parse);
defineMethod(JSON, "stringify", stringify);
defineMethod(BigInt.prototype, "toJSON", function () {
  return rawJSON(String(this));
});

/** A placeholder for a value that JSON cannot hold, used until the value's path is known. */
class Invalid {
  constructor(what, remedy) {
    hasWrittenInvalid = true;
    this.what = what;
    this.remedy = remedy;
  }
}

/** Gives a type a `toJSON` that applies only to JSON for the host, so the body's own JSON stays standard. */
export function whenCrossing(prototype, toJSON) {
  const standard = prototype.toJSON;
  Object.defineProperty(prototype, "toJSON", {
    configurable: true,
    get: () => (isCrossing ? toJSON : standard),
    set(value) {
      Object.defineProperty(this, "toJSON", { value, writable: true, enumerable: true, configurable: true });
    },
  });
}

/** The types that are written as `{}`, each with the `toJSON` that refuses it. */
const opaque = [];

/** Refuses a type that would be written as `{}`. */
export function refuseAsJson(prototype, what, remedy) {
  opaque.push([prototype, () => new Invalid(what, remedy)]);
}

refuseAsJson(Set.prototype, "a Set", "write [...set]");
refuseAsJson(Map.prototype, "a Map", "write Object.fromEntries(map)");
refuseAsJson(Promise.prototype, "a promise", "await it, or for a list of them await Promise.all(list)");
refuseAsJson(Iterator.prototype, "an iterator", "write [...iterator]");
refuseAsJson(RegExp.prototype, "a regular expression", "write String(pattern)");
refuseAsJson(ArrayBuffer.prototype, "an ArrayBuffer", "write new File([buffer], NAME), or new Uint8Array(buffer).toBase64()");
refuseAsJson(DataView.prototype, "a DataView", "write new Uint8Array(view.buffer).toBase64()");
whenCrossing(Object.getPrototypeOf(Uint8Array.prototype), () => {
  return new Invalid("a typed array", "write [...array], or for bytes new File([array], NAME) or array.toBase64()");
});
whenCrossing(Error.prototype, function () {
  return { name: this.name, message: this.message, ...this };
});
const dateToJson = Date.prototype.toJSON;
whenCrossing(Date.prototype, function () {
  return dateToJson.call(this) ?? new Invalid("an invalid Date", "check what it was made from, or write null");
});

/** Throws for the first invalid value, with its path. */
function refuseInvalid(value, whole) {
  const paths = new Map();
  nativeStringify(value, function (key, member) {
    const path = paths.get(this) ? `${paths.get(this)}.${key}` : key;
    const isNumber = typeof member === "number" || member instanceof Number;
    if (isNumber && !isFinite(member) && !digitsOf(this, key, member)) {
      member = new Invalid(String(member), "check the arithmetic that gave it, or write null");
    }
    if (member instanceof Invalid) {
      throw new TypeError(`${member.what} cannot be written as JSON, ${path ? `at \`${path}\` in` : "as"} ${whole}; ${member.remedy}`);
    }
    if (typeof member === "object") paths.set(member, path);
    return member;
  });
}

/** Sets `toJSON` on the opaque types only briefly, because libraries call a `toJSON` whenever they find one. */
function refuseOpaque(value, whole) {
  const lacking = opaque.filter(([prototype]) => !Object.hasOwn(prototype, "toJSON"));
  for (const [prototype, toJSON] of lacking) defineMethod(prototype, "toJSON", toJSON);
  try {
    stringify(value);
    if (hasWrittenInvalid) refuseInvalid(value, whole);
  } finally {
    for (const [prototype] of lacking) delete prototype.toJSON;
  }
}

/** Serializes a value for the host. `whole` names the value in an error. */
export function toJson(value, whole = "the result") {
  // A getter or a `toJSON` may itself call the host.
  const wasCrossing = isCrossing;
  const hadWrittenInvalid = hasWrittenInvalid;
  let json;
  isCrossing = true;
  hasWrittenInvalid = false;
  try {
    json = stringify(value) ?? "null";
    if (hasWrittenInvalid) refuseInvalid(value, whole);
    if (json.includes("{}")) refuseOpaque(value, whole);
  } finally {
    isCrossing = wasCrossing;
    hasWrittenInvalid = hadWrittenInvalid;
  }
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (escape) => (escape === "\\\\" ? escape : "\ufffd"));
}
