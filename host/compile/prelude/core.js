// What every part of the prelude needs: crossing to the host, and its failures as exceptions.

/** Adds globals that, like the built-in ones, do not show in `for…in`. */
export function define(globals) {
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

/** The host takes only valid Unicode, which half of a sliced emoji is not. */
export function toText(value) {
  return String(value).toWellFormed();
}

function refuse(what, remedy) {
  throw new TypeError(`${what} cannot be written as JSON; ${remedy}`);
}

/** What `JSON.stringify` writes as `{}`, and what becomes of it instead. */
const OPAQUE = [
  [Set.prototype, () => refuse("a Set", "write [...set]")],
  [Map.prototype, () => refuse("a Map", "write Object.fromEntries(map)")],
  [Promise.prototype, () => refuse("a promise", "await it, or for a list of them await Promise.all(list)")],
  [Error.prototype, (error) => ({ name: error.name, message: error.message, ...error })],
];

/** Lends those types a `toJSON` for a moment, since a replacer would be called for every value. */
function stringifyOpaque(value) {
  const lacking = OPAQUE.filter(([prototype]) => !prototype.toJSON);
  for (const [prototype, convert] of lacking) {
    prototype.toJSON = function () {
      return convert(this);
    };
  }
  try {
    return JSON.stringify(value);
  } finally {
    for (const [prototype] of lacking) delete prototype.toJSON;
  }
}

export function toJson(value) {
  let json = JSON.stringify(value) ?? "null";
  if (json.includes("{}")) json = stringifyOpaque(value);
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (escape) => (escape === "\\\\" ? escape : "\ufffd"));
}

/** Calls an import that returns a WIT `result`. A failure is thrown as `error`, with its `kind`. */
export function fallible(call, error) {
  try {
    return call();
  } catch (thrown) {
    const { kind, message } = thrown.payload ?? thrown;
    throw Object.assign(error ?? new Error(), { kind, message });
  }
}
