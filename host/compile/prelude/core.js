// Helpers for the rest of the prelude: calling the host, and throwing its failures as exceptions.

/** Adds globals that, like the built-in ones, do not show in `for…in`. */
export function define(globals) {
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

/** Replaces lone surrogates, such as half of a sliced emoji, because the host takes only valid Unicode. */
export function toText(value) {
  return String(value).toWellFormed();
}

/** The callbacks that the engine calls from its own code. Other modules of the prelude set them. */
export const hooks = { trackRejection: undefined, wroteNonFinite: undefined, readInexact: undefined };

/** Passes the hooks to `glue.wat` as the reasons of the first three rejections, its only way to get a function. */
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
