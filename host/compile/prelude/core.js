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

/** What the engine calls from within its own code. The modules that listen fill these in. */
export const hooks = { trackRejection: undefined, wroteNonFinite: undefined, readInexact: undefined };

/** `glue.wat` has no other way to get a function, so it keeps the reasons of the first three rejections. */
export function installHooks() {
  for (const hook of Object.values(hooks)) Promise.reject(hook);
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
