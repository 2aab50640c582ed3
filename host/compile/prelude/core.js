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

export function toJson(value) {
  const json = JSON.stringify(value) ?? "null";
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
