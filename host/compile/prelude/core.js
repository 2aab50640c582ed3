// Helpers for the rest of the prelude: calling the host, and throwing its failures as exceptions.

/** Adds globals that, like the built-in ones, do not show in `for…in`. */
export function define(globals) {
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

/** Adds classes as globals, with the enumerable members and the tag that Web IDL gives an interface. */
export function defineInterfaces(classes) {
  for (const [name, type] of Object.entries(classes)) {
    for (const [holder, hidden] of [[type, ["length", "name", "prototype"]], [type.prototype, ["constructor"]]]) {
      for (const key of Object.getOwnPropertyNames(holder)) {
        if (hidden.includes(key)) continue;
        Object.defineProperty(holder, key, { enumerable: true });
        const { get, set } = Object.getOwnPropertyDescriptor(holder, key);
        if (get) Object.defineProperty(get, "name", { value: `get ${key}` });
        if (set) Object.defineProperty(set, "name", { value: `set ${key}` });
      }
    }
    Object.defineProperty(type, "prototype", { writable: false });
    Object.defineProperty(type.prototype, Symbol.toStringTag, { value: name, configurable: true });
  }
  define(classes);
}

/** The functions by which built-in modules extend the prelude. Each is undefined unless its module is loaded. */
export const extensions = {
  /** Gives the bytes and the type of a FormData, and undefined for any other value. */
  encodeForm: undefined,
  /** Wraps a stream or an async iterable as the content of a request or a response. */
  streamedBody: undefined,
  streamOfBytes: undefined,
  cloneBlob: undefined,
  /** Gives a copy of a CryptoKey, and undefined for any other value. */
  cloneCryptoKey: undefined,
  /** Runs the callbacks of `setImmediate`, and returns whether there were any. */
  runImmediates: undefined,
  /** Returns whether a listener has dealt with an unhandled rejection. */
  handleRejection: undefined,
};

/** The content of every Blob and File. It is here so that the prelude knows one without loading their module. */
export const blobContents = new WeakMap();

export function isBlob(value) {
  return blobContents.has(value);
}

/** A Blob's own bytes, which the caller must not change. */
export function bytesOfBlob(blob) {
  if (!isBlob(blob)) throw new TypeError("expected a Blob");
  return blobContents.get(blob);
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
