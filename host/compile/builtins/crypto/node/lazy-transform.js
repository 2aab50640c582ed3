// The base of Hash, Hmac and Cipher, which are streams but are seldom used as such.

import { Transform } from "node:stream";

/** A Transform that sets itself up when it is first used as a stream. */
export function LazyTransform(options) {
  this._options = options;
}

Object.setPrototypeOf(LazyTransform, Transform);
Object.setPrototypeOf(LazyTransform.prototype, Transform.prototype);

for (const name of ["_readableState", "_writableState"]) {
  Object.defineProperty(LazyTransform.prototype, name, {
    get() {
      if (!Object.hasOwn(this, "_options")) return undefined;
      Transform.call(this, this._options);
      return this[name];
    },
    set(value) {
      Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
    },
  });
}

/** Passes what `work` gives or throws to the callback of a stream's `_transform` or `_flush`. */
export function settle(callback, work) {
  let output;
  try {
    output = work();
  } catch (error) {
    return callback(error);
  }
  callback(null, output);
}
