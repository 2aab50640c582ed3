// `setImmediate`. Its callbacks run between the host's tasks, and are no effects.

import { define, extensions, jobs } from "tenon:prelude";

/** The host cannot be polled, so a loop that waits for a task would never end unless it sometimes slept. */
const ROUNDS_BETWEEN_SLEEPS = 1000;

/** Each pending Immediate, with the function that runs it. */
const pending = new Map();
let rounds = 0;
let isSleeping = false;

class Immediate {
  ref() {
    return this;
  }

  unref() {
    return this;
  }

  hasRef() {
    return pending.has(this);
  }
}

export function setImmediate(callback, ...values) {
  if (typeof callback !== "function") throw new TypeError("setImmediate needs a function to call");
  const immediate = new Immediate();
  pending.set(immediate, () => callback(...values));
  return immediate;
}

export function clearImmediate(immediate) {
  pending.delete(immediate);
}

extensions.runImmediates = (hasTasks) => {
  if (!pending.size || (isSleeping && hasTasks)) return false;
  if (hasTasks && ++rounds % ROUNDS_BETWEEN_SLEEPS === 0) {
    isSleeping = true;
    setTimeout(() => (isSleeping = false));
    return false;
  }
  for (const [immediate, run] of [...pending]) {
    if (!pending.delete(immediate)) continue;
    run();
    jobs.drain();
  }
  return true;
};

setImmediate[Symbol.for("nodejs.util.promisify.custom")] = (value) => new Promise((resolve) => setImmediate(resolve, value));

define({ setImmediate, clearImmediate });
