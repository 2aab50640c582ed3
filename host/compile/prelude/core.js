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

let isCrossing = false;

function refuse(what, remedy) {
  throw new TypeError(`${what} cannot be written as JSON; ${remedy}`);
}

// `JSON.stringify` would write each of these as `{}`. It looks for `toJSON` anyway, so other values cost no more.
for (const [type, convert] of [
  [Set, () => refuse("a Set", "write [...set]")],
  [Map, () => refuse("a Map", "write Object.fromEntries(map)")],
  [Promise, () => refuse("a promise", "await it, or for a list of them await Promise.all(list)")],
  [Error, (error) => ({ name: error.name, message: error.message, ...error })],
]) {
  const toJSON = function () {
    return convert(this);
  };
  Object.defineProperty(type.prototype, "toJSON", {
    get: () => (isCrossing ? toJSON : undefined),
    set(value) {
      Object.defineProperty(this, "toJSON", { value, writable: true, configurable: true });
    },
    configurable: true,
  });
}

export function toJson(value) {
  let json;
  try {
    isCrossing = true;
    json = JSON.stringify(value) ?? "null";
  } finally {
    isCrossing = false;
  }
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
